"""Time two ways to bound the best values from counts: Numba sweeps of the bracket, and Storm.

    bracket.py OUTCOMES CASES

OUTCOMES holds six doubles for each possible outcome, sorted by state and action: the state, the action,
the next state, how often it came up, its reward and its true probability. No episode ends. CASES is a JSON
list, from the easiest to the hardest. Each has the `discount`, the range of `rewards`, `delta`, each pair's
`share` of it, the `tolerance` of a sweep, and the `limit` in seconds after which a method is dropped for good.

The output is a JSON list with each case's `seconds` by method. A time is the best of a few runs, without
compiling or building the model. Each method that finished leaves its lower bounds and then its upper bounds,
as doubles, in the file OUTCOMES.CASE.METHOD.
"""

import contextlib
import json
import math
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray
from scipy import special

Array = NDArray[Any]
Bounds = tuple[Array, Array]

# The search for a pair's best bet stops this near its distance, which loses about 1e-4 of its width.
SETTLED = 0.03
# About how many outcomes are swept between two looks at the clock.
BATCH = 2_000_000
# A run is repeated for this many seconds.
REPEATS = 0.4
# With fewer outcomes, one side is not shared between threads.
OUTCOMES_PER_THREAD = 10_000
# About how many outcomes a thread sweeps before it waits for the others.
OUTCOMES_PER_RUN = 500_000


class Counts(NamedTuple):
    """`first[s]` is state s's first pair, and `ptr[q]` pair q's first outcome. The end is one past the last state."""

    first: Array
    ptr: Array
    to: Array
    weight: Array
    reward: Array
    samples: Array


def lay_out(state: Array, action: Array, to: Array, count: Array, reward: Array) -> Counts:
    """Take outcomes that are sorted by state and action. A next state of -1 is the end."""
    states = int(max(state.max(), to.max())) + 1
    ptr = np.flatnonzero(np.r_[True, (np.diff(state) != 0) | (np.diff(action) != 0), True])
    first = np.searchsorted(state[ptr[:-1]], np.arange(states + 1))
    samples = np.add.reduceat(count.astype(float), ptr[:-1])
    weight = count / np.repeat(samples, np.diff(ptr))
    # Numba checks a signed index for being negative.
    indices = [column.astype(np.uint32) for column in (first, ptr, np.where(to < 0, states, to))]
    return Counts(indices[0], indices[1], indices[2], weight, np.ascontiguousarray(reward, float), samples)


@numba.njit(fastmath=True, error_model="numpy", inline="always")
def upper_mean(gaps: Array, weight: Array, start: int, size: int, distance: float, lift: float) -> tuple[float, float]:
    """How far the bound on a mean lies below the top, and how far the best pole lies above it.

    `gaps` are the targets' distances below the top. Every pole gives a true bound, and the search begins at `lift`.
    """
    nearest = gaps[0]
    for j in range(1, size):
        nearest = min(nearest, gaps[j])
    least = 1e-12 if nearest < 1e-12 else 0.0
    best = 0.0
    for _ in range(30):
        lift = max(lift, least)
        logs = inverse = square = 0.0
        for j in range(size):
            share, height = weight[start + j], gaps[j] + lift
            logs += share * math.log(height)
            inverse += share / height
            square += share / (height * height)
        geometric = math.exp(logs - distance)
        best = max(best, geometric - lift)
        surplus = geometric * inverse - 1
        if abs(surplus) < SETTLED * distance or (surplus < 0 and lift <= least):
            break
        # Newton's method on the logarithms of the tilt's distance and of the pole's height.
        tilt = max(logs + math.log(inverse), 1e-300)
        slope = min((inverse - square / inverse) * (nearest + lift) / tilt, -1e-3)
        step = min(max(math.log(distance / tilt) / slope, -8.0), 8.0)
        lift = (nearest + lift) * math.exp(step) - nearest
    return best, lift


@numba.njit(fastmath=True, error_model="numpy")
def sweep_part(
    counts: Counts,
    distances: Array,
    discount: float,
    sign: float,
    top: float,
    begin: int,
    end: int,
    values: Array,
    lifts: Array,
    gaps: Array,
) -> float:
    """One sweep of some states, in place, on one side that is turned to be the upper. Returns the largest fall."""
    first, ptr, to, weight, reward, _ = counts
    fall = 0.0
    for state in range(begin, end):
        if first[state] == first[state + 1]:
            continue
        best = -1e300
        for pair in range(first[state], first[state + 1]):
            start, size = ptr[pair], ptr[pair + 1] - ptr[pair]
            for j in range(size):
                gaps[j] = max(top - sign * reward[start + j] - discount * values[to[start + j]], 0.0)
            below, lifts[pair] = upper_mean(gaps, weight, start, size, distances[pair], lifts[pair])
            best = max(best, sign * (top - below))
        bound = min(sign * best, values[state])
        fall = max(fall, values[state] - bound)
        values[state] = bound
    return fall


@numba.njit(fastmath=True)
def top_of(values: Array, discount: float, limits: Array) -> float:
    """The largest target, given the largest reward, the largest return, and the largest value outside the counts."""
    peak = limits[2]
    for state in range(len(values) - 1):
        peak = max(peak, values[state])
    return min(limits[0] + discount * peak, limits[1])


@numba.njit(parallel=True)
def sweep_sides(
    counts: Counts,
    distances: Array,
    discount: float,
    limits: Array,
    tolerance: float,
    most: int,
    threads: int,
    values: Array,
    lifts: Array,
    falls: Array,
    gaps: Array,
) -> None:
    """At most so many sweeps of each side that still `falls`. Threads may race, as every value is a bound."""
    states = len(counts.first) - 1
    while most > 0:
        sides = np.flatnonzero(falls >= tolerance)
        if len(sides) == 0:
            return
        parts = max(1, min(threads // len(sides), len(counts.to) // OUTCOMES_PER_THREAD))
        # A thread that has a whole side need not wait for the others after each sweep.
        run = 1 if parts > 1 else min(most, 1 + OUTCOMES_PER_RUN // len(counts.to))
        most -= run
        fallen = np.zeros((2, parts))
        for job in numba.prange(len(sides) * parts):
            side, part = sides[job // parts], job % parts
            begin, end = states * part // parts, states * (part + 1) // parts
            for _ in range(run):
                top = top_of(values[side], discount, limits[side])
                fallen[side, part] = sweep_part(
                    counts, distances, discount, 2.0 * side - 1, top, begin, end, values[side], lifts[side], gaps[job]
                )
                if fallen[side, part] < tolerance:
                    break
        for side in sides:
            falls[side] = max(fallen[side])


def sweeps(
    counts: Counts,
    discount: float,
    rewards: tuple[float, float],
    share: float,
    tolerance: float,
    *,
    can_end: bool = True,
    all_seen: bool = False,
    limit: float = math.inf,
) -> Bounds:
    """Lower and upper bounds on the best values, by sweeps inwards until none moves a value by `tolerance`.

    Each pair fails with probability `share`. Unless the states were `all_seen`, others may exist.
    Raises TimeoutError after `limit` seconds.
    """
    deadline = time.perf_counter() + limit
    samples = counts.samples
    regret = special.gammaln(0.5) + special.gammaln(samples + 1) - special.gammaln(samples + 0.5)
    distances = (regret - math.log(share)) / samples
    highest = np.array([-rewards[0], rewards[1]], float)
    returns = (np.maximum(highest, 0) if can_end else highest) / (1 - discount)
    outside = np.full(2, 0.0 if can_end else -1e300) if all_seen else returns
    limits = np.stack([highest, returns, outside], axis=1)

    values = np.repeat(returns[:, None], len(counts.first), axis=1)
    values[:, -1] = 0
    lifts = np.zeros((2, len(samples)))
    falls = np.full(2, math.inf)
    threads = numba.get_num_threads()
    # The padding keeps the threads' rows in different cache lines.
    gaps = np.empty((max(2, threads), int(np.diff(counts.ptr).max()) + 32))
    most = 1 + BATCH // len(counts.to)
    while falls.max() >= tolerance:
        sweep_sides(counts, distances, float(discount), limits, tolerance, most, threads, values, lifts, falls, gaps)
        if time.perf_counter() > deadline:
            raise TimeoutError
    return -values[0, :-1], values[1, :-1]


def best_time(run: Callable[[], Any]) -> tuple[float, Any]:
    """The least time of a few runs, and the answer."""
    deadline = time.perf_counter() + REPEATS
    times = []
    for _ in range(7):
        begun = time.perf_counter()
        answer = run()
        times.append(time.perf_counter() - begun)
        if time.perf_counter() > deadline:
            break
    return min(times), answer


def with_numba(table: Array, request: dict[str, Any]) -> tuple[float, Bounds]:
    """Time the sweeps, which are told only what came up."""
    counts = lay_out(*table[table[:, 3] > 0, :5].T)
    tiny = lay_out(*np.array([[0, 0, 0, 1, 0]], float).T)
    sweeps(tiny, 0.5, (0, 1), 0.5, 1.0)
    given = [request[key] for key in ("discount", "rewards", "share", "tolerance")]
    return best_time(lambda: sweeps(counts, *given, can_end=False, all_seen=True, limit=request["limit"]))


def interval_mdp(table: Array, request: dict[str, Any]) -> Any:
    """Storm's model: a Clopper-Pearson interval for each probability, and a last state that stands for the discount.

    It is told every possible outcome and each pair's true mean reward, and holds at one sample size only.
    """
    import stormpy

    state, action, to, count, reward, probability = table.T
    counts = lay_out(state, action, to, count, reward)
    lengths = np.diff(counts.ptr)
    total = np.repeat(counts.samples, lengths)
    tail = request["delta"] / (2 * len(count))
    # Few different counts come up, and the quantiles are slow.
    cases, case_of = np.unique(count + 1j * total, return_inverse=True)
    hits, misses = cases.real, cases.imag - cases.real
    # Storm needs a known support, so no probability may be 0.
    low = np.fmax(special.betaincinv(hits, misses + 1, tail), 1e-12)
    high = np.fmin(special.betainccinv(hits + 1, misses, tail), 1.0)
    discount, sink = request["discount"], len(counts.first) - 1
    interval = stormpy.Interval
    intervals = [interval(discount * a, discount * b) for a, b in zip(low, high, strict=True)]
    sure, leak, stay = range(len(intervals), len(intervals) + 3)
    intervals += [interval(discount), interval(1 - discount), interval(1.0)]

    pairs = len(lengths)
    rows = np.r_[np.repeat(np.arange(pairs), lengths), np.arange(pairs + 1)]
    columns = np.r_[counts.to, np.full(pairs + 1, sink)]
    kinds = np.r_[np.where(np.repeat(lengths, lengths) > 1, case_of, sure), np.full(pairs, leak), stay]
    order = np.argsort(rows * (sink + 1) + columns, kind="stable")
    builder = stormpy.datastructures.SparseMatrixBuilder[interval](
        pairs + 1, sink + 1, len(rows), has_custom_row_grouping=True, row_groups=sink + 1
    )
    entries = np.array(intervals, object)[kinds[order]].tolist()
    builder.add_next_values(rows[order].tolist(), columns[order].tolist(), entries, counts.first.tolist())

    labels = stormpy.models.StateLabeling(sink + 1)
    for label, marked in (("init", 0), ("sink", sink)):
        labels.add_label(label)
        labels.add_label_to_state(label, marked)
    means = np.append(np.add.reduceat(probability * reward, counts.ptr[:-1]), 0)
    paid = stormpy.models.SparseRewardModel[interval](None, [interval(mean) for mean in means.tolist()])
    parts = stormpy.models.SparseModelComponents[interval](builder.build(), labels, {"": paid})
    return stormpy.models.SparseMdp[interval](parts)


def serve_storm(model: Any, side: int, parent: Connection) -> None:
    """In a child: report the time and the values of the lower side (0) or the upper (1)."""
    import stormpy

    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    formula = stormpy.parse_properties('Rmax=? [F "sink"]')[0]
    modes = stormpy.UncertaintyResolutionMode
    # Plain value iteration is its quickest method, though it does not bound its own error.
    environment = stormpy.Environment()
    environment.solver().min_max().method = stormpy.environments.MinMaxMethod.VALUE_ITERATION
    options = {"uncertainty_resolution_mode": modes.MAXIMIZE if side else modes.MINIMIZE, "environment": environment}
    seconds, result = best_time(lambda: stormpy.model_checking(model, formula, **options))
    parent.send((seconds, np.array(result.get_value_vector()[:-1])))


def with_storm(table: Array, request: dict[str, Any]) -> tuple[float, Bounds]:
    """Time Storm, which uses one thread, with a process for each side. Raises TimeoutError after the limit."""
    model = interval_mdp(table, request)
    context = multiprocessing.get_context("fork")
    receivers, children = [], []
    for side in range(2):
        receiver, sender = context.Pipe(duplex=False)
        receivers.append(receiver)
        children.append(context.Process(target=serve_storm, args=(model, side, sender)))
        children[side].start()
        sender.close()
    deadline = time.perf_counter() + request["limit"] + REPEATS
    try:
        if not all(receiver.poll(max(deadline - time.perf_counter(), 0)) for receiver in receivers):
            raise TimeoutError
        (low_time, low), (high_time, high) = (receiver.recv() for receiver in receivers)
    finally:
        for child in children:
            child.kill()
            child.join()
    return max(low_time, high_time), (low, high)


def main() -> None:
    """Time both methods on each case, and print the report."""
    path, cases = sys.argv[1], json.loads(sys.argv[2])
    table = np.fromfile(path).reshape(-1, 6)
    report: list[dict[str, dict[str, float]]] = [{"seconds": {}} for _ in cases]
    for name, method in (("storm", with_storm), ("numba", with_numba)):
        with contextlib.suppress(TimeoutError):
            for place, case in enumerate(cases):
                report[place]["seconds"][name], bounds = method(table, case)
                np.concatenate(bounds).tofile(f"{path}.{place}.{name}")
    print(json.dumps(report))


if __name__ == "__main__":
    main()
