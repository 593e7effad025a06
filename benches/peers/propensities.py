"""Time an interval for a fixed policy from a log with propensities, beside the confidence sequence of vw-estimators.

It prints one JSON list. Times are CPU seconds, from the same arrays to the interval. vw-estimators takes one example
for each episode, so NumPy first sums its rewards and multiplies its probabilities.
"""

import json
import warnings
from functools import partial
from typing import Any

import numpy as np
from estimators.bandits import cs
from numpy.typing import NDArray
from package import least

import contractive as sa

DELTA = 0.05
ACTIONS = 4
#: The episodes, the steps of each, and the states. A state is the step and a context, which is drawn afresh.
CASES = [(10_000, 1, 10), (500_000, 1, 10), (500_000, 1, 10_000), (100_000, 5, 100)]

Log = dict[str, NDArray[Any]]


def draw(episodes: int, steps: int, states: int) -> tuple[Log, NDArray[Any], float]:
    """A log, a policy that favours the best action, and its true value."""
    rng, rows = np.random.default_rng(0), episodes * steps
    pays = rng.random((states, ACTIONS))
    behaviour = rng.dirichlet(np.full(ACTIONS, 10), states)
    policy = 0.4 / ACTIONS + 0.6 * np.eye(ACTIONS)[pays.argmax(axis=1)]
    state = rng.integers(states // steps, size=rows + 1) * steps + np.arange(rows + 1) % steps
    action = (rng.random((rows, 1)) > behaviour.cumsum(axis=1)[state[:-1], :-1]).sum(axis=1)
    pair = state[:-1], action
    log = {
        "state": state[:-1],
        "action": action,
        "reward": (rng.random(rows) < pays[pair]).astype(float),
        "next_state": state[1:],
        "terminated": state[1:] % steps == 0,
        "propensity": behaviour[pair],
    }
    return log, policy, steps * float((policy * pays).sum(axis=1).mean())


def ours(log: Log, policy: NDArray[Any], steps: int) -> Any:
    known: dict[str, Any] = {"horizon": steps, "reward_range": (0, 1), "time_limit": "none", "delta": DELTA}
    return sa.certify(log, fixed_policy=policy, propensities="exact", **known)


def theirs(log: Log, policy: NDArray[Any], steps: int) -> list[float]:
    logged, wanted = (
        it.reshape(-1, steps).prod(axis=1) for it in (log["propensity"], policy[log["state"], log["action"]])
    )
    returns = log["reward"].reshape(-1, steps).sum(axis=1)
    interval = cs.Interval(rmin=0, rmax=steps)
    for example in zip(logged.tolist(), returns.tolist(), wanted.tolist(), strict=True):
        interval.add_example(*example)
    return interval.get(DELTA)


def measure(episodes: int, steps: int, states: int) -> dict[str, Any]:
    log, policy, value = draw(episodes, steps, states)
    answer, interval = ours(log, policy, steps), theirs(log, policy, steps)
    times = least(3, partial(ours, log, policy, steps), partial(theirs, log, policy, steps))
    return {
        "log": f"{episodes:,} × {steps}, {states:,} states",
        "value": value,
        "methods": " and ".join(dict.fromkeys([answer.methods.lower, answer.methods.upper])),
        "ours": {"seconds": times[0], "interval": [answer.start.lower, answer.start.upper]},
        "theirs": {"seconds": times[1], "interval": interval},
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", sa.Note)
    print(json.dumps([measure(*case) for case in CASES]))
