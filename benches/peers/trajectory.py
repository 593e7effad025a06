"""Numba baselines along one trajectory of a model that never ends, under uniform or ε-greedy actions.

Each step waits for the one before, so several replicates take turns in one loop. Their number, and that of
the actions or features, is a constant when a kernel is compiled.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
import pandas as pd
from models import GOLDEN, Array, Mdp, Run, U, mix, pick_tables

# One outcome, and the cell of an alias table that it owns: all that a step reads, side by side.
OUTCOME = np.dtype([("keep", "u4"), ("pick", "u4", 2), ("pair", "u4"), ("to", "u4"), ("reward", "f8")], align=True)


def outcomes(mdp: Mdp, ptr: Array, prob: Array) -> tuple[Array, Array]:
    """Alias tables over the runs of outcomes that start at `ptr`."""
    keep, pick = pick_tables(ptr, prob)
    table = np.empty(len(prob), OUTCOME)
    table["keep"], table["pick"] = np.minimum(keep, 2**32 - 1), pick
    table["pair"] = np.repeat(np.arange(mdp.d), np.diff(mdp.ptr))
    table["to"], table["reward"] = mdp.to, mdp.reward
    return ptr.astype(np.uint32), table


@numba.njit(inline="always")
def cell_of(begin: np.uint32, end: np.uint32, z: np.uint64) -> np.uint64:
    return U(begin) + (((z >> U(32)) * (U(end) - U(begin))) >> U(32))


@cache
def q_kernel(lanes: int, actions: int, epsilon: float) -> Any:
    """The tables are by state for uniform actions, which is `epsilon` 1, and otherwise by pair."""
    greedy, explore, width = epsilon < 1, U(min(epsilon, 1) * 2**32), U(actions)

    @numba.njit(parallel=True, fastmath=True)
    def kernel(
        ptr: Array, table: Array, star: Array, gamma: float, beta: float, steps: int, replicates: int
    ) -> tuple[Array, Array]:
        d = len(star)
        last, worst = np.zeros(replicates), np.zeros(replicates)
        for block in numba.prange(replicates // lanes):
            q, peak = np.zeros((lanes, d)), np.zeros(lanes)
            holder = np.full(lanes, np.argmax(np.abs(star)), U)
            error = np.full(lanes, np.abs(star).max())
            here, drawn, state = np.empty(lanes, U), np.empty(lanes, U), mix(U(block + 1))
            for j in range(lanes):
                state += GOLDEN
                here[j] = mix(state) % U(d // actions)
            for k in range(steps):
                step = beta / (k + 2 * beta)
                for j in range(lanes):
                    row = here[j]
                    if greedy:
                        # Ties go to the first best action from a random one on.
                        state += GOLDEN
                        z = mix(state)
                        any_action = ((z >> U(32)) * width) >> U(32)
                        action, best = any_action, q[j, row * width + any_action]
                        for a in range(actions):
                            value = q[j, row * width + U(a)]
                            action = U(a) if value > best else action
                            best = max(best, value)
                        row = row * width + (any_action if (z & U(0xFFFFFFFF)) < explore else action)
                    state += GOLDEN
                    z = mix(state)
                    cell = table[cell_of(ptr[row], ptr[row + U(1)], z)]
                    drawn[j] = cell.pick[U((z & U(0xFFFFFFFF)) >= cell.keep)]
                for j in range(lanes):
                    outcome = table[drawn[j]]
                    i, t = U(outcome.pair), U(outcome.to)
                    here[j], best = t, q[j, t * width]
                    for a in range(1, actions):
                        best = max(best, q[j, t * width + U(a)])
                    q[j, i] += step * (outcome.reward + gamma * best - q[j, i])
                    # The largest error is scanned for only when the pair that has it improves.
                    distance = abs(q[j, i] - star[i])
                    if distance > error[j]:
                        holder[j], error[j], peak[j] = i, distance, max(peak[j], distance)
                    elif i == holder[j]:
                        top, at = 0.0, 0
                        for other in range(d):
                            if abs(q[j, other] - star[other]) > top:
                                top, at = abs(q[j, other] - star[other]), other
                        holder[j], error[j] = at, top
            last[block * lanes : (block + 1) * lanes], worst[block * lanes : (block + 1) * lanes] = error, peak
        return last, worst

    return kernel


def q_learning(mdp: Mdp, beta: float, epsilon: float, lanes: int) -> Run:
    """Every state must have as many actions. With one, this is tabular TD(0)."""
    (actions,) = np.unique(np.diff(mdp.first)).tolist()
    by_pair = epsilon < 1
    tables = outcomes(mdp, mdp.ptr, mdp.prob) if by_pair else outcomes(mdp, mdp.ptr[mdp.first], mdp.prob / actions)
    kernel = q_kernel(lanes, actions, epsilon)
    return lambda steps, replicates: kernel(*tables, mdp.star, mdp.gamma, beta, steps, replicates)


@cache
def td_kernel(lanes: int, features: int) -> Any:
    @numba.njit(parallel=True, fastmath=True)
    def kernel(
        ptr: Array, table: Array, phi: Array, star: Array,
        gamma: float, rate: float, h: float, steps: int, replicates: int,
    ) -> tuple[Array, Array]:  # fmt: skip
        last, worst = np.zeros(replicates), np.zeros(replicates)
        for block in numba.prange(replicates // lanes):
            theta, error, peak = np.zeros((lanes, features)), np.zeros(lanes), np.zeros(lanes)
            here, drawn, state = np.empty(lanes, U), np.empty(lanes, U), mix(U(block + 1))
            for j in range(lanes):
                state += GOLDEN
                here[j] = mix(state) % U(len(phi))
            for k in range(steps):
                step = rate / (k + h)
                for j in range(lanes):
                    state += GOLDEN
                    z = mix(state)
                    cell = table[cell_of(ptr[here[j]], ptr[here[j] + U(1)], z)]
                    drawn[j] = cell.pick[U((z & U(0xFFFFFFFF)) >= cell.keep)]
                for j in range(lanes):
                    outcome = table[drawn[j]]
                    s, t, delta = here[j], U(outcome.to), outcome.reward
                    for f in range(features):
                        delta += (gamma * phi[t, f] - phi[s, f]) * theta[j, f]
                    delta, squares = delta * step, 0.0
                    for f in range(features):
                        theta[j, f] += delta * phi[s, f]
                        squares += (theta[j, f] - star[f]) ** 2
                    here[j], error[j], peak[j] = t, squares, max(peak[j], squares)
            last[block * lanes : (block + 1) * lanes], worst[block * lanes : (block + 1) * lanes] = error, peak
        return np.sqrt(last), np.sqrt(worst)

    return kernel


def long_run_shares(chain: Mdp) -> Array:
    shares = np.full(chain.d, 1 / chain.d)
    while True:
        shares, old = np.bincount(chain.to, chain.prob * np.repeat(shares, np.diff(chain.ptr)), chain.d), shares
        if np.abs(shares - old).sum() < 1e-12:
            return shares


def linear_td(chain: Mdp, beta: float, features: str, alpha: float, delay: float, lanes: int) -> Run:
    """The first stepsize is 1/delay, which keeps many features stable."""
    phi = np.ascontiguousarray(pd.read_csv(features, index_col="state").to_numpy())
    star = chain.linear_fixed_point(phi, long_run_shares(chain))
    tables = (*outcomes(chain, chain.ptr, chain.prob), phi, star, chain.gamma, alpha * beta, delay * beta)
    return lambda steps, replicates: td_kernel(lanes, phi.shape[1])(*tables, steps, replicates)
