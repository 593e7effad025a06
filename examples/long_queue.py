"""Learns only what matters from an empty queue. It holds up to 1,000 customers, and fast service costs 2 a step."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import contractive as sa


def step(length: NDArray[Any], fast: NDArray[Any], rng: np.random.Generator) -> tuple[NDArray[Any], NDArray[Any]]:
    draw = rng.random(len(length))
    change = np.where(draw < 0.3, 1, np.where(draw < np.where(fast, 0.9, 0.65), -1, 0))
    return (length + change).clip(0, 1000), length + 2 * fast


queue = sa.Simulator(step, states=1001, actions=2)
learnt = sa.learn(queue, start_states={0: 1}, discount=0.9, costs=True, reward_range=(0, 1002), epsilon="10%")
print(learnt.start, learnt.policy[:5], learnt.policy_loss)
