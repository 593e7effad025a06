"""Numba baselines along one trajectory of a model that never ends, under uniform or ε-greedy actions.

Each step waits for the one before, so several replicates take turns in one loop. Their number, and that of
the actions or features, is a constant when a kernel is compiled.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
from models import GOLDEN, Array, Mdp, Run, U, mix, pick_tables, read_features

LOW = U(0xFFFFFFFF)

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
def control_kernel(algorithm: str, lanes: int, actions: int, epsilon: float) -> Any:
    """The alias tables have a row for each pair or, for Q-learning under uniform actions, for each state.

    `q` is the table of Q-values or, for double Q-learning, the mean of the two.
    """
    sarsa, double = algorithm == "sarsa", algorithm == "double-q-learning"
    averages, by_pair = algorithm == "expected-sarsa", epsilon < 1
    explore, width = U(epsilon * 2**32), U(actions)

    @numba.njit(inline="always")
    def choose(q: Array, j: int, state: np.uint64, z: np.uint64) -> np.uint64:
        """Ties go to the first best action from a random one on."""
        any_action = ((z >> U(32)) * width) >> U(32)
        action, best = any_action, q[j, state * width + any_action]
        for a in range(actions):
            value = q[j, state * width + U(a)]
            action = U(a) if value > best else action
            best = max(best, value)
        return state * width + (any_action if (z & LOW) < explore else action)

    @numba.njit(parallel=True, fastmath=True)
    def kernel(
        ptr: Array, table: Array, star: Array, gamma: float, beta: float, steps: int, replicates: int
    ) -> tuple[Array, Array]:
        d = len(star)
        last, worst = np.zeros(replicates), np.zeros(replicates)
        for block in numba.prange(replicates // lanes):
            q, both = np.zeros((lanes, d)), np.zeros((lanes, d if double else 0, 2))
            holder = np.full(lanes, np.argmax(np.abs(star)), U)
            error, peak = np.full(lanes, np.abs(star).max()), np.zeros(lanes)
            row, drawn, state = np.empty(lanes, U), np.empty(lanes, U), mix(U(block + 1))
            for j in range(lanes):
                state += GOLDEN
                row[j] = mix(state) % U(len(ptr) - 1)
            for k in range(steps):
                step = beta / (k + 2 * beta)
                for j in range(lanes):
                    state += GOLDEN
                    z = mix(state)
                    cell = table[cell_of(ptr[row[j]], ptr[row[j] + U(1)], z)]
                    drawn[j] = cell.pick[U((z & LOW) >= cell.keep)]
                for j in range(lanes):
                    outcome = table[drawn[j]]
                    i, t = row[j] if by_pair else U(outcome.pair), U(outcome.to)
                    if by_pair:
                        state += GOLDEN
                        z = mix(state)
                    else:
                        row[j] = t
                    if sarsa:
                        row[j] = choose(q, j, t, z)
                        q[j, i] += step * (outcome.reward + gamma * q[j, row[j]] - q[j, i])
                    elif double:
                        own = (z >> U(32)) & U(1)
                        best, value = both[j, t * width, own], both[j, t * width, own ^ U(1)]
                        for a in range(1, actions):
                            mine, other = both[j, t * width + U(a), own], both[j, t * width + U(a), own ^ U(1)]
                            value = other if mine > best else value
                            best = max(best, mine)
                        both[j, i, own] += step * (outcome.reward + gamma * value - both[j, i, own])
                        q[j, i] = 0.5 * (both[j, i, 0] + both[j, i, 1])
                    else:
                        best = total = q[j, t * width]
                        for a in range(1, actions):
                            best, total = max(best, q[j, t * width + U(a)]), total + q[j, t * width + U(a)]
                        value = (1 - epsilon) * best + epsilon / actions * total if averages else best
                        q[j, i] += step * (outcome.reward + gamma * value - q[j, i])
                    if by_pair and not sarsa:
                        row[j] = choose(q, j, t, z)
                    # The largest error is scanned for only when the pair that has it improves.
                    distance = abs(q[j, i] - star[i])
                    if distance > error[j]:
                        holder[j], error[j], peak[j] = i, distance, max(peak[j], distance)
                    elif i == holder[j]:
                        top, at = 0.0, 0
                        for any_pair in range(d):
                            if abs(q[j, any_pair] - star[any_pair]) > top:
                                top, at = abs(q[j, any_pair] - star[any_pair]), any_pair
                        holder[j], error[j] = at, top
            last[block * lanes : (block + 1) * lanes], worst[block * lanes : (block + 1) * lanes] = error, peak
        return last, worst

    return kernel


def control(mdp: Mdp, beta: float, request: dict[str, Any], lanes: int) -> Run:
    """Every state must have as many actions. With one, Q-learning is tabular TD(0)."""
    (actions,) = np.unique(np.diff(mdp.first)).tolist()
    epsilon = float(request.get("epsilon", 1))
    tables = outcomes(mdp, mdp.ptr, mdp.prob) if epsilon < 1 else outcomes(mdp, mdp.ptr[mdp.first], mdp.prob / actions)
    kernel = control_kernel(request.get("algorithm", "q-learning"), lanes, actions, epsilon)
    return lambda steps, replicates: kernel(*tables, mdp.star, mdp.gamma, beta, steps, replicates)


@cache
def td_kernel(lanes: int, dim: int, linear: bool, has_traces: bool) -> Any:
    """TD(0), or TD(λ) with accumulating traces. Errors are Euclidean with features, and otherwise in the max norm."""

    @numba.njit(parallel=True, fastmath=True)
    def kernel(
        ptr: Array, table: Array, phi: Array, star: Array,
        gamma: float, decay: float, rate: float, h: float, steps: int, replicates: int,
    ) -> tuple[Array, Array]:  # fmt: skip
        last, worst = np.zeros(replicates), np.zeros(replicates)
        for block in numba.prange(replicates // lanes):
            theta, trace = np.zeros((lanes, dim)), np.zeros((lanes, dim))
            error, peak = np.zeros(lanes), np.zeros(lanes)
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
                    drawn[j] = cell.pick[U((z & LOW) >= cell.keep)]
                for j in range(lanes):
                    outcome = table[drawn[j]]
                    s, t, delta, size = here[j], U(outcome.to), outcome.reward, 0.0
                    if linear:
                        for f in range(dim):
                            delta += (gamma * phi[t, f] - phi[s, f]) * theta[j, f]
                    else:
                        delta += gamma * theta[j, t] - theta[j, s]
                    delta *= step
                    # Without features `phi` is the identity. Adding its row spares a store that a vector waits for.
                    for f in range(dim):
                        kept = phi[s, f]
                        if has_traces:
                            kept = trace[j, f] = decay * trace[j, f] + kept
                        weight = theta[j, f] = theta[j, f] + delta * kept
                        size = size + (weight - star[f]) ** 2 if linear else max(size, abs(weight - star[f]))
                    here[j], error[j], peak[j] = t, size, max(peak[j], size)
            last[block * lanes : (block + 1) * lanes], worst[block * lanes : (block + 1) * lanes] = error, peak
        return (np.sqrt(last), np.sqrt(worst)) if linear else (last, worst)

    return kernel


def long_run_shares(chain: Mdp) -> Array:
    shares = np.full(chain.d, 1 / chain.d)
    while True:
        shares, old = np.bincount(chain.to, chain.prob * np.repeat(shares, np.diff(chain.ptr)), chain.d), shares
        if np.abs(shares - old).sum() < 1e-12:
            return shares


def td(chain: Mdp, beta: float, request: dict[str, Any], lanes: int) -> Run:
    """The first stepsize is 1/delay, which keeps many features stable."""
    linear, decay = "features" in request, chain.gamma * request.get("trace", 0)
    phi = read_features(request["features"]) if linear else np.eye(chain.d)
    star = chain.linear_fixed_point(phi, long_run_shares(chain), decay)
    rate, h = float(request["alpha"] * beta), float(request["delay"] * beta)
    tables = (*outcomes(chain, chain.ptr, chain.prob), phi, star, chain.gamma, decay, rate, h)
    return lambda steps, replicates: td_kernel(lanes, len(star), linear, decay > 0)(*tables, steps, replicates)
