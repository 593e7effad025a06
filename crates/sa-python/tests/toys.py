"""Small environments whose values are known."""

import random

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Dict, Discrete


class Coin(gym.Env):
    """One step, which pays 1 with chance 1/2. `source` says where its luck comes from."""

    observation_space = Discrete(1)
    action_space = Discrete(1)

    def __init__(self, source="np_random", fixed_seed=None):
        self.source, self.fixed_seed = source, fixed_seed
        self.own = np.random.default_rng()

    def reset(self, *, seed=None, options=None):
        seed = seed if self.fixed_seed is None else self.fixed_seed
        super().reset(seed=seed)
        if seed is not None:
            self.own = np.random.default_rng(seed)
            if self.source in ("numpy", "random"):
                (np.random if self.source == "numpy" else random).seed(seed)
        return 0, {}

    def step(self, action):
        sources = {"np_random": self.np_random, "own": self.own, "numpy": np.random, "random": random}
        return 0, 1.0 if self.source is None else float(sources[self.source].random() < 0.5), True, False, {}


class Grid(gym.Env):
    """One step from a random cell, in which the action `row` pays 1. Its space has `row` before `col`."""

    observation_space = Dict([("row", Discrete(2)), ("col", Discrete(3))])
    action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = {"col": int(self.np_random.integers(3)), "row": int(self.np_random.integers(2))}
        return self.cell, {}

    def step(self, action):
        return self.cell, float(action == self.cell["row"]), True, False, {}


def play(env, steps, seed=0):
    env.action_space.seed(0)
    env.reset(seed=seed)
    for _ in range(steps):
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()
    return env
