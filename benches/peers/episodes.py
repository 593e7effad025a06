"""The episodes that `evaluate` takes to reach ε, against PyDSMC's sound methods, and its time against a bare loop."""

import logging
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from pydsmc.property import select_statistical_method

import contractive as sa

LAKE_POLICY = np.maximum(sa.solve(gym.make("FrozenLake-v1"), discount=0.99).policy, 0).tolist()
CASES: list[tuple[str, Callable[[Any], int], tuple[int, int], float | str]] = [
    ("CartPole-v1", lambda x: int(x[2] > 0), (0, 500), 10),
    ("CartPole-v1", lambda x: int(x[2] > 0), (0, 500), "1%"),
    ("CartPole-v1", lambda x: int(x[2] + x[3] > 0), (0, 500), 10),
    ("Blackjack-v1", lambda x: int(x[0] < 17), (-1, 1), 0.05),
    ("FrozenLake-v1", LAKE_POLICY.__getitem__, (0, 1), "5%"),
    ("FrozenLake-v1", LAKE_POLICY.__getitem__, (0, 1), 0.015),
]


def play(env: Any, policy: Callable[[Any], int], steps: int) -> list[float]:
    """The returns of the episodes that a bare loop finishes in so many steps."""
    returns, total = [], 0.0
    observation, _ = env.reset(seed=1)
    for _ in range(steps):
        observation, reward, terminated, truncated, _ = env.step(policy(observation))
        total += reward
        if terminated or truncated:
            returns.append(total)
            total, (observation, _) = 0.0, env.reset()
    return returns


def peer(returns: list[float], bounds: tuple[int, int], epsilon: float | str) -> tuple[str, int]:
    """PyDSMC's method and its episodes, to within ten, when it draws from these returns."""
    is_relative = isinstance(epsilon, str)
    error = float(str(epsilon)[:-1]) / 100 if is_relative else epsilon
    is_binomial = set(returns) <= {0, 1}
    method = select_statistical_method(
        error, 0.05, bounds, relative_error=is_relative, binomial=is_binomial, sound=True
    )
    pool, rng = np.array(returns), np.random.default_rng(0)
    while method.count == 0 or not method.get_interval()[0]:
        for total in rng.choice(pool, 10):
            method.add_sample(float(total))
    return type(method).__name__, method.count


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for name, policy, bounds, epsilon in CASES:
        began = time.process_time()
        answer = sa.evaluate(gym.make(name), policy, return_range=bounds, epsilon=epsilon)
        middle = time.process_time()
        returns = play(gym.make(name), policy, answer.samples)
        seconds = f"{middle - began:.2f} s, and {time.process_time() - middle:.2f} s bare"
        print(
            name, f"{answer.start.estimate:.3g} ± {epsilon}:", answer.episodes, peer(returns, bounds, epsilon), seconds
        )
