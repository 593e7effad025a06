"""An inventory with unbounded costs, judged by the average cost of a day.

Poisson demand leaves the costs without a range, so a moment is declared: for every stock and order, the mean of
(cost - 5)**4 is at most 10**4. With `average=True`, `start` holds the best average cost.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import contractive as sa


def day(stock: NDArray[Any], level: NDArray[Any], rng: np.random.Generator) -> tuple[NDArray[Any], NDArray[Any]]:
    ordered, stock = level > stock, np.maximum(stock, level)
    left = stock - rng.poisson(2, len(stock))
    return np.maximum(left, 0), 3 * ordered + np.maximum(left, 0) + 4 * np.maximum(-left, 0)


levels = np.triu(np.ones((6, 6), bool))  # An action is the level to order up to.
store = sa.Simulator(day, states=6, actions=levels)
learnt = sa.learn(store, average=True, costs=True, reward_moment=(4, 10, 5), epsilon="2%")
print(f"The best policy costs about {learnt.start.estimate:.2f} a day.")
print(f"{learnt.policy} costs at most {learnt.policy_loss:.3f} more.")
