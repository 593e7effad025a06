"""Times the Python package, and prints one JSON object. Times are the process's CPU seconds."""

import json
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse

import contractive as sa

LAKE = "FrozenLake8x8-v1"
KNOWN: dict[str, Any] = {"discount": 0.99, "reward_range": (0, 1), "return_range": (0, 1)}


def least(rounds: int, *works: Callable[[], object]) -> list[float]:
    """Each one's best time. They take turns, so that a busy spell slows them all."""
    times = np.zeros((rounds, len(works)))
    for turn, place in np.ndindex(times.shape):
        begun = time.process_time()
        works[place]()
        times[turn, place] = time.process_time() - begun
    return times.min(axis=0).tolist()


def play(env: Any, actions: list[int]) -> None:
    env.reset()
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()


def monitor() -> dict[str, float]:
    actions = np.random.default_rng(0).integers(4, size=5000).tolist()
    bare, watched = gym.make(LAKE), sa.Monitor(gym.make(LAKE), **KNOWN)
    times = least(60, partial(play, bare, actions), partial(play, watched, actions))
    assert watched.samples == 60 * len(actions)
    return {"bare": times[0] / len(actions), "watched": times[1] / len(actions)}


class Recording(gym.Wrapper):  # type: ignore[misc, type-arg]
    """Notes each episode's seed and actions."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.episodes: list[tuple[int | None, list[Any]]] = []

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self.episodes.append((seed, []))
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        self.episodes[-1][1].append(action)
        return self.env.step(action)

    def replay(self, env: Any) -> None:
        """Makes the same calls with nothing around them, which takes the time that was spent in the environment."""
        for seed, actions in self.episodes:
            env.reset(seed=seed)
            for action in actions:
                env.step(action)


def learning() -> dict[str, float]:
    env, recording = gym.make(LAKE), Recording(gym.make(LAKE))
    learnt = sa.learn(recording, epsilon=0.1, **KNOWN)
    inside, whole = least(3, partial(recording.replay, env), partial(sa.learn, env, epsilon=0.1, **KNOWN))
    return {"steps": learnt.samples, "inside": inside, "whole": whole}


def inputs() -> dict[str, float]:
    """Five million rows: a log of 100 states and 4 actions, and a model of 250,000 states."""
    rng, rows = np.random.default_rng(0), 5_000_000
    states = rng.integers(100, size=rows + 1)
    log = {"state": states[:-1], "action": rng.integers(4, size=rows), "reward": rng.random(rows)}
    log["next_state"] = states[1:]
    frame = pd.DataFrame(log)
    named = frame.assign(action=pd.Series(list("abcd"))[frame.action].array)
    logs = {"dict of arrays": log, "pandas": frame, "pandas, text actions": named, "polars": pl.DataFrame(log)}
    works = {
        f"`certify`, {name}": partial(sa.certify, it, discount=0.9, reward_range=(0, 1)) for name, it in logs.items()
    }

    entries = np.full(rows, 0.2), rng.integers(250_000, size=rows), np.arange(0, rows + 1, 5)
    matrix = scipy.sparse.csr_array(entries, shape=(1_000_000, 250_000))
    times = least(3, *works.values(), partial(sa.Model.from_arrays, matrix, rng.random((250_000, 4))))
    return dict(zip([*works, "`Model`, SciPy sparse"], times, strict=True))


if __name__ == "__main__":
    warnings.simplefilter("ignore", sa.Note)
    print(json.dumps({"monitor": monitor(), "learn": learning(), "inputs": inputs()}))
