"""A deadline: twenty seats are sold over 30 days, at one of three prices each day. The state is the stock alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import contractive as sa

prices, demands = np.array([60, 100, 150]), np.array([1.2, 0.6, 0.25])


def day(stock: NDArray[Any], action: NDArray[Any], rng: np.random.Generator) -> tuple[NDArray[Any], NDArray[Any]]:
    sold = np.minimum(rng.poisson(demands[action]).clip(max=3), stock)
    return stock - sold, prices[action] * sold


seats = sa.Simulator(day, states=21, actions=3)
learnt = sa.learn(seats, horizon=30, start_states={20: 1}, reward_range=(0, 450), return_range=(0, 3000), epsilon="10%")
print(learnt.start, prices[learnt.action(12, step=5)], prices[learnt.action(12, step=25)])
