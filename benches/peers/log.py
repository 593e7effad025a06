"""Writes logs as pandas and polars do, and times those two at counting one.

    log.py write SHAPE ROWS FILE...
    log.py time FILE DISCOUNT

`time` prints one JSON object: the `seconds` that each way of counting takes, and those of the `sweeps` that
then bound the best values. By state, it has the `visits`, the counted model's `values`, and the sweeps' `lower`
and `upper` bounds. A time is the best of a few runs, without imports or compiling.

The peers do less than a certificate does: they take each outcome's mean reward for its only one, read only the
columns that they need, and neither check the rows nor test any assumption.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import bracket
import numba
import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray[Any]
# Each outcome's state, action, next state, count and mean reward.
Outcomes = tuple[Array, Array, Array, Array, Array]

STATES = {"narrow": 100, "wide": 10_000, "huge": 1_000_000}
ACTIONS = 4
SUCCESSORS = 3
TIME_LIMIT = 200
# The chance that a step ends its episode.
ENDING = 0.01
DELTA = 0.05
# The sweeps stop when none moves a value by this share of the range of returns.
TOLERANCE = 1e-6


@numba.njit
def walk(states: int, rows: int) -> tuple[Any, ...]:
    """Random actions in a random model. The state in which episodes end is numbered `states`."""
    np.random.seed(0)
    successors = np.random.randint(0, states, (states, ACTIONS, SUCCESSORS))
    means = np.random.random((states, ACTIONS))
    ids = np.empty((4, rows), np.int64)
    flags = np.empty((2, rows), np.bool_)
    mean = np.empty(rows)
    episode, step, state = 0, 0, 0
    for row in range(rows):
        action = np.random.randint(ACTIONS)
        ends = np.random.random() < ENDING
        reached = states if ends else successors[state, action, np.random.randint(SUCCESSORS)]
        step += 1
        ids[:, row] = episode, state, action, reached
        flags[:, row] = ends, step == TIME_LIMIT
        mean[row] = means[state, action]
        state = reached
        if ends or step == TIME_LIMIT:
            episode, step, state = episode + 1, 0, np.random.randint(10)
    return ids, flags, mean


def write(shape: str, rows: int, paths: list[str]) -> None:
    """pandas writes the `narrow` log, whose rewards are 0 or 1. polars writes the others, with episode ids."""
    (episode, state, action, reached), (ended, cut), mean = walk(STATES[shape], rows)
    noise = np.random.default_rng(0).random(rows)
    reward = (noise < mean).astype(float) if shape == "narrow" else (noise + mean) / 2
    log = {"state": state, "action": action, "reward": reward, "next_state": reached}
    log |= {"terminated": ended, "truncated": cut}
    for path in paths:
        if shape == "narrow":
            frame = pd.DataFrame(log)
            (frame.to_csv if path.endswith(".csv") else frame.to_parquet)(path, index=False)
        else:
            table = pl.DataFrame({"episode": episode, **log})
            (table.write_csv if path.endswith(".csv") else table.write_parquet)(path)


def key_of(column: Callable[[str], Any]) -> Any:
    """One integer for a row's outcome, which both libraries group faster than they do several columns."""
    reached = (column("next_state") + 1) * (1 - column("terminated"))
    return (column("state") * ACTIONS + column("action")) * 2**32 + reached


def outcomes_of(key: Array, count: Array, reward: Array) -> Outcomes:
    """Sorted, with -1 for the end."""
    order = np.argsort(key)
    pair, reached = np.divmod(key[order], 2**32)
    return pair // ACTIONS, pair % ACTIONS, reached - 1, count[order], reward[order]


def with_pandas(path: str, engine: Any) -> Outcomes:
    """`factorize` and `bincount` are faster than `groupby`."""
    used = ["state", "action", "reward", "next_state", "terminated"]
    if path.endswith(".csv"):
        frame = pd.read_csv(path, usecols=used, engine=engine)
    else:
        frame = pd.read_parquet(path, columns=used)
    codes, keys = pd.factorize(key_of(lambda name: frame[name].to_numpy()))
    count = np.bincount(codes)
    return outcomes_of(keys, count, np.bincount(codes, frame["reward"].to_numpy()) / count)


def with_polars(path: str, engine: Any) -> Outcomes:
    """One lazy query."""
    log = pl.scan_csv(path) if path.endswith(".csv") else pl.scan_parquet(path)
    query = log.group_by(key=key_of(pl.col)).agg(pl.len(), pl.col("reward").mean())
    return outcomes_of(*(column.to_numpy() for column in query.collect(engine=engine)))


def bound(outcomes: Outcomes, discount: float) -> bracket.Bounds:
    """The bracket, for rewards from 0 to 1."""
    counts = bracket.lay_out(*outcomes)
    return bracket.sweeps(counts, discount, (0, 1), DELTA / len(counts.samples), TOLERANCE / (1 - discount))


def solve(outcomes: Outcomes, discount: float) -> Array:
    """The counted model's best values, by value iteration."""
    first, ptr, to, weight, reward, _ = bracket.lay_out(*outcomes)
    moves = sparse.csr_array((discount * weight, to, ptr), shape=(len(ptr) - 1, len(first)))
    means = np.add.reduceat(weight * reward, ptr[:-1])
    acting = np.flatnonzero(np.diff(first))
    values = np.zeros(len(first))
    for _ in range(int(np.log(1e-10) / np.log(discount))):
        values[acting] = np.maximum.reduceat(means + moves @ values, first[acting])
    return values[:-1]


def best(work: Callable[[], Any]) -> tuple[float, Any]:
    """The least time of three to seven runs, and the result. The first pay for memory that is new to the process."""
    times: list[float] = []
    while len(times) < 3 or (len(times) < 7 and sum(times) < 2):
        begun = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - begun)
    return min(times), result


def measure(path: str, discount: float) -> dict[str, Any]:
    """Times every way of counting, and then the sweeps."""
    ways = {f"polars, {engine}": partial(with_polars, path, engine) for engine in ("streaming", "in-memory")}
    for engine in ("pyarrow", "c") if path.endswith(".csv") else ("pyarrow",):
        ways[f"pandas, {engine}"] = partial(with_pandas, path, engine)
    seconds, counted = {}, {}
    for name, way in ways.items():
        seconds[name], counted[name] = best(way)
    outcomes, *others = counted.values()
    for other in others:
        np.testing.assert_allclose(other, outcomes, rtol=1e-9)
    bound(outcomes, 0.01)
    sweeps, (lower, upper) = best(partial(bound, outcomes, discount))
    by_state = {"visits": np.bincount(outcomes[0], outcomes[3]), "values": solve(outcomes, discount)}
    by_state |= {"lower": lower, "upper": upper}
    return {"seconds": seconds, "sweeps": sweeps} | {key: column.tolist() for key, column in by_state.items()}


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write(sys.argv[2], int(sys.argv[3]), sys.argv[4:])
        print("{}")
    else:
        print(json.dumps(measure(sys.argv[2], float(sys.argv[3]))))
