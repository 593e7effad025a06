"""Whole episodes, replay and comparisons from logs. Each interval is seeded, and wrong with a probability of 0.05."""

import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import contractive as sa

SIDES = 40
KNOWN = {"discount": 1, "reward_range": (0, 1), "return_range": (0, 3)}
BOLD, MEEK = np.ones(3 * SIDES, int), np.zeros(3 * SIDES, int)


class Corridor(gym.Env):
    """Three steps, each on one of many sides. Action 1 pays 1 with probability 0.7, and action 0 with 0.4."""

    observation_space = gym.spaces.Discrete(3 * SIDES)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return int(self.np_random.integers(SIDES)), {}

    def step(self, action):
        self.time += 1
        state = self.time % 3 * SIDES + int(self.np_random.integers(SIDES))
        return state, float(self.np_random.random() < 0.4 + 0.3 * action), self.time == 3, False, {}


def play(env, episodes, boldness, seed):
    rng, rows = np.random.default_rng(seed + 100), []
    for episode in range(episodes):
        state, _ = env.reset(seed=None if episode else seed)
        for _ in range(3):
            action = int(rng.random() < boldness)
            after, reward, ended, _, _ = env.step(action)
            rows.append((episode, state, action, reward, after, ended))
            state = after
    return pd.DataFrame(rows, columns=["episode", "state", "action", "reward", "next_state", "terminated"])


def holds(interval, truth, width):
    return interval.lower <= truth <= interval.upper and interval.upper - interval.lower <= width


def test_two_policies_are_compared_from_a_frame():
    log = play(Corridor(), 2000, 0.5, 0)
    result = sa.compare(log, fixed_policy=BOLD, baseline=dict(enumerate(MEEK)), **KNOWN)
    assert result.verdict == "better" and holds(result.difference, 0.9, 0.8)
    assert sa.compare(log, fixed_policy=MEEK, baseline="logged", **KNOWN).verdict == "worse"

    other = play(Corridor(), 2000, 0.9, 1).groupby("episode").reward.sum().to_frame("return")
    result = sa.compare(other, baseline_log=log, **KNOWN)
    assert result.verdict == "better" and holds(result.difference, 0.36, 0.35)

    with pytest.raises(sa.SettingError, match="learnt"):
        sa.compare(log, fixed_policy=BOLD, baseline=sa.certify(log, **KNOWN), **KNOWN)


def test_a_monitor_replays_its_steps_and_keeps_them_in_a_pickle():
    env = sa.Monitor(Corridor(), **KNOWN)
    log = play(env, 2000, 0.5, 2)
    for policy, truth, method in [(BOLD, 2.1, "replay"), ("logged", 1.65, "episodes")]:
        result = env.certify(fixed_policy=policy)
        assert holds(result.start, truth, 0.35) and result.methods.lower == method
        assert sa.certify(log, fixed_policy=policy, **KNOWN).start.lower == pytest.approx(result.start.lower)
        assert pickle.loads(pickle.dumps(env)).certify(fixed_policy=policy).start.lower == result.start.lower
    assert sa.compare(env, fixed_policy=BOLD, baseline="logged").verdict == "better"


def test_a_vector_monitor_follows_each_of_its_episodes():
    env = sa.Monitor(gym.vector.SyncVectorEnv([Corridor] * 8), **KNOWN)
    env.reset(seed=0)
    for actions in np.random.default_rng(50).integers(2, size=(1002, 8)):
        env.step(actions)
    result = env.certify(fixed_policy="logged")
    assert holds(result.start, 1.65, 0.16) and result.methods.upper == "episodes"


def test_the_behaviour_needs_no_discrete_states():
    log = play(Corridor(), 2000, 0.5, 3).assign(truncated=False).drop(columns=["state", "action", "next_state"])
    measured = log.assign(obs0=np.random.default_rng(0).random(len(log)), obs1=0.5)
    assert holds(sa.certify(measured, fixed_policy="logged", **KNOWN).start, 1.65, 0.16)

    # A win comes only at the end, so every first row looks as idle as a reset.
    log["reward"] *= log.terminated
    assert holds(sa.certify(log, fixed_policy="logged", **KNOWN).start, 0.55, 0.08)
