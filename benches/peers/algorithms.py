"""Numba baselines for SARSA, Expected SARSA, double Q-learning and TD(λ), on a model that never ends.

They are written from the textbook's updates and find their own fixed points, so their errors check the product's.
Each has one number of lanes, that which is fastest for its like in `q_learning.py` and `trajectory.py`.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
import pandas as pd
from models import GOLDEN, Array, Mdp, Run, U, mix
from q_learning import flat, thresholds, with_numba_lanes
from trajectory import cell_of, long_run_shares, outcomes

LANES, IN_TURN = 64, 4
LOW = U(0xFFFFFFFF)


@cache
def control_kernel(algorithm: str, actions: int, epsilon: float) -> Any:
    """Along an ε-greedy trajectory. `q` is the table or, for double Q-learning, the mean of the two."""
    sarsa, double = algorithm == "sarsa", algorithm == "double-q-learning"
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
        for block in numba.prange(replicates // IN_TURN):
            q, both = np.zeros((IN_TURN, d)), np.zeros((IN_TURN, d if double else 0, 2))
            holder = np.full(IN_TURN, np.argmax(np.abs(star)), U)
            error, peak = np.full(IN_TURN, np.abs(star).max()), np.zeros(IN_TURN)
            pair, drawn, state = np.empty(IN_TURN, U), np.empty(IN_TURN, U), mix(U(block + 1))
            for j in range(IN_TURN):
                state += GOLDEN
                pair[j] = mix(state) % U(d)
            for k in range(steps):
                step = beta / (k + 2 * beta)
                for j in range(IN_TURN):
                    state += GOLDEN
                    z = mix(state)
                    cell = table[cell_of(ptr[pair[j]], ptr[pair[j] + U(1)], z)]
                    drawn[j] = cell.pick[U((z & LOW) >= cell.keep)]
                for j in range(IN_TURN):
                    outcome = table[drawn[j]]
                    i, t = pair[j], U(outcome.to)
                    state += GOLDEN
                    z = mix(state)
                    if sarsa:
                        pair[j] = choose(q, j, t, z)
                        q[j, i] += step * (outcome.reward + gamma * q[j, pair[j]] - q[j, i])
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
                        value = (1 - epsilon) * best + epsilon / actions * total
                        q[j, i] += step * (outcome.reward + gamma * value - q[j, i])
                    if not sarsa:
                        pair[j] = choose(q, j, t, z)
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
            last[block * IN_TURN : (block + 1) * IN_TURN], worst[block * IN_TURN : (block + 1) * IN_TURN] = error, peak
        return last, worst

    return kernel


@numba.njit(parallel=True, fastmath=True)
def double_kernel(
    first: Array, ptr: Array, to: Array, reward: Array, threshold: Array,
    star: Array, gamma: float, beta: float, steps: int, replicates: int,
) -> tuple[Array, Array]:  # fmt: skip
    """Double Q-learning on every pair, with one coin a step for the table that moves."""
    n, d = len(first) - 1, len(ptr) - 1
    last, worst = np.zeros(replicates), np.zeros(replicates)
    for block in numba.prange(replicates // LANES):
        one, two, v = np.zeros((d, LANES)), np.zeros((d, LANES)), np.empty((n, LANES))
        target, best, error, peak = np.empty(LANES), np.empty(LANES), np.zeros(LANES), np.zeros(LANES)
        draw, coin, state = np.empty(LANES, U), np.empty(LANES, U), np.empty(LANES, U)
        for j in range(LANES):
            state[j] = mix(U(block * LANES + j + 1))
        for k in range(steps):
            for j in range(LANES):
                state[j] += GOLDEN
                coin[j] = mix(state[j]) >> U(63)
            for s in range(n):
                best[:] = -1e300
                for i in range(first[s], first[s + 1]):
                    for j in range(LANES):
                        a, b, kept = one[i, j], two[i, j], v[s, j]
                        mine, other = (a if coin[j] else b), (b if coin[j] else a)
                        v[s, j] = other if mine > best[j] else kept
                        best[j] = max(best[j], mine)
            step = beta / (k + 2 * beta)
            error[:] = 0.0
            for i in range(d):
                r, t = reward[ptr[i]], to[ptr[i]]
                for j in range(LANES):
                    state[j] += GOLDEN
                    draw[j] = mix(state[j]) >> U(32)
                    target[j] = r + gamma * v[t, j]
                for o in range(ptr[i] + U(1), ptr[i + 1]):
                    r, t, cut = reward[o], to[o], threshold[o]
                    for j in range(LANES):
                        y = r + gamma * v[t, j]
                        target[j] = y if draw[j] >= cut else target[j]
                exact = star[i]
                for j in range(LANES):
                    a = one[i, j] + (step if coin[j] else 0.0) * (target[j] - one[i, j])
                    b = two[i, j] + (0.0 if coin[j] else step) * (target[j] - two[i, j])
                    one[i, j], two[i, j], error[j] = a, b, max(error[j], abs(0.5 * (a + b) - exact))
            for j in range(LANES):
                peak[j] = max(peak[j], error[j])
        last[block * LANES : (block + 1) * LANES], worst[block * LANES : (block + 1) * LANES] = error, peak
    return last, worst


@cache
def trace_kernel(dim: int, linear: bool) -> Any:
    """TD(λ) with accumulating traces. Errors are Euclidean with features, and otherwise in the max norm."""

    @numba.njit(parallel=True, fastmath=True)
    def kernel(
        ptr: Array, table: Array, phi: Array, star: Array,
        gamma: float, decay: float, rate: float, h: float, steps: int, replicates: int,
    ) -> tuple[Array, Array]:  # fmt: skip
        last, worst = np.zeros(replicates), np.zeros(replicates)
        for block in numba.prange(replicates // IN_TURN):
            theta, trace = np.zeros((IN_TURN, dim)), np.zeros((IN_TURN, dim))
            error, peak = np.zeros(IN_TURN), np.zeros(IN_TURN)
            here, drawn, state = np.empty(IN_TURN, U), np.empty(IN_TURN, U), mix(U(block + 1))
            for j in range(IN_TURN):
                state += GOLDEN
                here[j] = mix(state) % U(len(phi))
            for k in range(steps):
                step = rate / (k + h)
                for j in range(IN_TURN):
                    state += GOLDEN
                    z = mix(state)
                    cell = table[cell_of(ptr[here[j]], ptr[here[j] + U(1)], z)]
                    drawn[j] = cell.pick[U((z & LOW) >= cell.keep)]
                for j in range(IN_TURN):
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
                        kept = decay * trace[j, f] + phi[s, f]
                        weight = theta[j, f] + delta * kept
                        trace[j, f], theta[j, f] = kept, weight
                        size = size + (weight - star[f]) ** 2 if linear else max(size, abs(weight - star[f]))
                    here[j], error[j], peak[j] = t, size, max(peak[j], size)
            last[block * IN_TURN : (block + 1) * IN_TURN], worst[block * IN_TURN : (block + 1) * IN_TURN] = error, peak
        return (np.sqrt(last), np.sqrt(worst)) if linear else (last, worst)

    return kernel


def td_lambda(chain: Mdp, beta: float, request: dict[str, Any]) -> Run:
    """Its fixed point solves `Φ'D(I − γλP)⁻¹(r + γPΦθ − Φθ) = 0`."""
    linear, decay = "features" in request, chain.gamma * request["trace"]
    phi = np.eye(chain.d)
    if linear:
        phi = np.ascontiguousarray(pd.read_csv(request["features"], index_col="state").to_numpy())
    moves = np.stack([chain.mean(chain.to == state) for state in range(chain.d)], 1)
    weighted = phi.T * long_run_shares(chain) @ np.linalg.inv(np.eye(chain.d) - decay * moves)
    star = np.linalg.solve(weighted @ (phi - chain.gamma * moves @ phi), weighted @ chain.mean(chain.reward))
    rate, h = float(request["alpha"] * beta), float(request["delay"] * beta)
    tables = (*outcomes(chain, chain.ptr, chain.prob), phi, star, chain.gamma, decay, rate, h)
    return lambda steps, replicates: trace_kernel(len(star), linear)(*tables, steps, replicates)


def peer(mdp: Mdp, beta: float, request: dict[str, Any]) -> dict[str, Run]:
    """The baseline for the request's `algorithm`, by name. With an `epsilon` it follows a trajectory."""
    algorithm, in_turn, in_lanes = request["algorithm"], f"numba, {IN_TURN} in turn", f"numba, {LANES} lanes"
    if algorithm == "td-lambda":
        return {in_turn: td_lambda(mdp, beta, request)}
    if "epsilon" in request:
        (actions,) = np.unique(np.diff(mdp.first)).tolist()
        kernel, drawn = control_kernel(algorithm, actions, request["epsilon"]), outcomes(mdp, mdp.ptr, mdp.prob)
        return {in_turn: lambda steps, replicates: kernel(*drawn, mdp.star, mdp.gamma, beta, steps, replicates)}
    if algorithm == "double-q-learning":
        tables = (*flat(mdp), thresholds(mdp), mdp.star, mdp.gamma, beta)
        return {in_lanes: lambda steps, replicates: double_kernel(*tables, steps, replicates)}
    return {in_lanes: with_numba_lanes(mdp, beta, LANES)}
