"""Time QuantEcon and mdpsolver on one model, at the accuracy of `sa solve`.

    solve.py MODEL.csv DISCOUNT [--from-file] [--limit SECONDS]

The CSV has the header idstatefrom,idaction,idstateto,probability,reward, with ids from 0. The
output is one JSON object: `seconds` by method, the first 100 `values`, and why any method was
`dropped`. A time is the best of a few runs, without compiling or converting the model. With
--from-file it is that of reading, building and solving, by QuantEcon's quickest method.
"""

import argparse
import json
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import mdpsolver
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from quantecon.markov import DiscreteDP
from scipy import sparse

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
# Solves once, and returns the values.
Run = Callable[[], Floats]

# The error asked for, as a share of the largest value.
TOLERANCE = 1e-10
# An answer counts unless its error is proved to be this many times larger.
LENIENCY = 10
QUANTECON = ["quantecon-mpi", "quantecon-pi"]
MDPSOLVER = ["mdpsolver-mpi", "mdpsolver-mpi-serial", "mdpsolver-mpi-gs", "mdpsolver-pi"]


@dataclass
class Model:
    """A model in state-action form. Pairs are sorted by state."""

    states: Integers
    actions: Integers
    rewards: Floats
    transitions: Any
    discount: float

    def first_pairs(self) -> Integers:
        """The index of each state's first pair."""
        return np.flatnonzero(np.diff(self.states, prepend=-1))

    def least_error(self, values: Floats) -> float:
        """A lower bound on the error of `values`, from their Bellman residual."""
        q_values = self.rewards + self.discount * (self.transitions @ values)
        residual = np.maximum.reduceat(q_values, self.first_pairs()) - values
        return float(np.abs(residual).max() / (1 + self.discount))


@dataclass
class Result:
    """The best time of a method, and its answer."""

    seconds: float
    values: Floats


def read(path: str, discount: float) -> Model:
    """Read a transition table. A state without rows loops at reward 0."""
    table = pd.read_csv(path)
    names = ["idstatefrom", "idaction", "idstateto", "probability", "reward"]
    columns = [table[name].to_numpy() for name in names]
    count = int(max(columns[0].max(), columns[2].max())) + 1
    ends = np.flatnonzero(np.bincount(columns[0], minlength=count) == 0)
    if len(ends):
        loops = [ends, 0 * ends, ends, np.ones(len(ends)), np.zeros(len(ends))]
        columns = [np.concatenate(parts) for parts in zip(columns, loops, strict=True)]
    key = columns[0] * (int(columns[1].max()) + 1) + columns[1]
    if (key[1:] < key[:-1]).any():
        order = np.argsort(key, kind="stable")
        key, columns = key[order], [column[order] for column in columns]
    state, action, successor, probability, reward = columns
    first = np.flatnonzero(np.diff(key, prepend=-1))
    rows = (probability.astype(float, copy=False), successor, np.append(first, len(key)))
    transitions = sparse.csr_matrix(rows, shape=(len(first), count))
    rewards = np.add.reduceat(rows[0] * reward, first)
    return Model(state[first], action[first], rewards, transitions, discount)


def quantecon(model: Model, method: str, error: float) -> Run:
    """Build QuantEcon's form of a model."""
    problem = DiscreteDP(model.rewards, model.transitions, model.discount, model.states, model.actions)
    # Its values are within epsilon / 2.
    return lambda: problem.solve(method.split("-")[1], epsilon=2 * error, max_iter=10**9).v


def mdp_solver(model: Model, method: str, error: float) -> Run:
    """Build mdpsolver's form of a model: lists by state and action."""

    def split(items: list[Any], starts: list[int]) -> list[Any]:
        return [items[a:b] for a, b in zip(starts, [*starts[1:], len(items)], strict=True)]

    matrix = model.transitions.copy()
    matrix.sum_duplicates()
    by_pair, by_state = matrix.indptr[:-1].tolist(), model.first_pairs().tolist()
    lists = {
        "rewards": split(model.rewards.tolist(), by_state),
        "tranMatProbs": split(split(matrix.data.tolist(), by_pair), by_state),
        "tranMatColumns": split(split(matrix.indices.tolist(), by_pair), by_state),
    }
    _, algorithm, *variant = method.split("-")
    solver = mdpsolver.model()
    # A discount of 1 stands for the average, which ignores the one that it is given.
    average = model.discount == 1
    solver.mdp(discount=0.5 if average else model.discount, **lists)

    def run() -> Floats:
        solver.solve(
            algorithm=algorithm,
            tolerance=2 * error,
            criterion="average" if average else "discounted",
            update="gs" if "gs" in variant else "standard",
            parallel=not variant,
        )
        return np.array(solver.getValueVector())

    return run


def from_file(path: str, discount: float, method: str, error: float) -> Run:
    """Everything that a user of pandas and QuantEcon waits for."""
    return lambda: quantecon(read(path, discount), method, error)()


def compile_quantecon(model: Model) -> None:
    """Have Numba compile for the model's types, on one state. Children inherit the code."""
    loop = sparse.csr_matrix(np.ones((1, 1)))
    tiny = Model(model.states[:1] * 0, model.actions[:1] * 0, np.ones(1), loop, 0.5)
    for method in QUANTECON:
        quantecon(tiny, method, 1e-3)()


def serve(prepare: Callable[[], Run], parent: Connection) -> None:
    """In the child: report each run, for about a second."""
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    deadline = time.perf_counter() + 1
    for _ in range(7):
        # Prepare afresh, since mdpsolver would start from its last answer.
        run = prepare()
        parent.send(None)
        start = time.perf_counter()
        values = run()
        parent.send(Result(time.perf_counter() - start, values))
        if time.perf_counter() > deadline:
            break


def measure(prepare: Callable[[], Run], limit: float) -> Result | str:
    """The best run of a method in a child process, or why there is none."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=serve, args=(prepare, sender))
    child.start()
    sender.close()
    results: list[Result] = []
    reason = f"took over {limit:.3g} s"
    try:
        # The child sends None as each run starts, so that preparing has no limit.
        while receiver.recv() is None and receiver.poll(limit):
            results.append(receiver.recv())
    except EOFError:
        reason = "failed"
    finally:
        child.kill()
        child.join()
    return min(results, key=lambda result: result.seconds) if results else reason


def largest_value(model: Model, limit: float) -> float:
    """The largest magnitude of a value, roughly. The peers take only absolute tolerances."""
    ceiling = float(np.abs(model.rewards).max()) / (1 - model.discount)
    for method in QUANTECON:
        rough = measure(partial(quantecon, model, method, 1e-6 * ceiling or 1), limit)
        if isinstance(rough, Result):
            return float(np.abs(rough.values).max()) or 1
    return ceiling


def main() -> None:
    """Time every method, and print the report."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("discount", type=float)
    parser.add_argument("--from-file", action="store_true")
    parser.add_argument("--limit", type=float, default=15, help="seconds allowed for one run")
    arguments = parser.parse_args()
    if not 0 < arguments.discount < 1:
        parser.error("the peers need a discount strictly between 0 and 1")

    model = read(arguments.model, arguments.discount)
    compile_quantecon(model)
    error = TOLERANCE * largest_value(model, arguments.limit)
    results: dict[str, Result] = {}
    dropped: dict[str, str] = {}

    def quickest() -> str:
        return min(results, key=lambda name: results[name].seconds)

    def attempt(name: str, prepare: Callable[[], Run], limit: float) -> None:
        result = measure(prepare, limit)
        if isinstance(result, str):
            dropped[name] = result
        elif not model.least_error(result.values) <= LENIENCY * error:
            dropped[name] = "inaccurate"
        else:
            results[name] = result

    for method in QUANTECON if arguments.from_file else QUANTECON + MDPSOLVER:
        build = quantecon if method in QUANTECON else mdp_solver
        # A method that is far behind cannot be the best.
        behind = 3 * results[quickest()].seconds + 0.2 if results else arguments.limit
        attempt(method, partial(build, model, method, error), min(behind, arguments.limit))
    if arguments.from_file and results:
        method = quickest()
        results.clear()
        whole = partial(from_file, arguments.model, arguments.discount, method, error)
        attempt(f"pandas-{method}", whole, 2 * arguments.limit)

    report = {
        "seconds": {name: result.seconds for name, result in results.items()},
        # The first is QuantEcon's, if it finished: its stopping rules bound the error.
        "values": next(iter(results.values())).values[:100].tolist() if results else [],
        "dropped": dropped,
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
