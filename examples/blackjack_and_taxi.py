"""Trains on Blackjack and Taxi until the greedy policy is proved good.

Blackjack has tuples for states, and no model. Taxi has action masks. Here `Q` is a dict.
"""

from collections import defaultdict
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

import contractive as sa


def train(name: str, loss: float, discount: float, **known: Any) -> Any:
    env = sa.Monitor(gym.make(name), discount=discount, **known)
    n, rng = env.action_space.n, np.random.default_rng(0)
    Q: dict[Any, NDArray[Any]] = defaultdict(lambda: np.zeros(n))
    visits: dict[Any, int] = defaultdict(int)
    state, info = env.reset(seed=0)
    for step in range(1, 50_000_000):
        legal = np.flatnonzero(info.get("action_mask", np.ones(n)))
        action = legal[rng.integers(len(legal)) if rng.random() < 0.7 else Q[state][legal].argmax()]
        after, reward, terminated, truncated, info = env.step(action)
        visits[state, action] += 1
        ahead = 0 if terminated else discount * Q[after][info.get("action_mask", np.ones(n)) > 0].max()
        Q[state][action] += (reward + ahead - Q[state][action]) / visits[state, action] ** 0.6
        state, info = env.reset() if terminated or truncated else (after, info)
        if step % 100_000 == 0 and (proof := env.certify(q=Q)).policy_loss <= loss:
            return proof
    raise RuntimeError(f"no policy was proved good on {name}")


blackjack = train("Blackjack-v1", 0.25, discount=1, reward_range=(-1, 1), return_range=(-1, 1))
taxi = train("Taxi-v4", 5, discount=0.95, reward_range=(-1, 20), return_range=(-20, 20))
print(blackjack.action((16, 10, 0)), taxi.start.lower, taxi.start.upper)
