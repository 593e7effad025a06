"""Numba baselines for SARSA, Expected SARSA, double Q-learning and TD(λ), on a model that never ends.

They are written from the textbook's updates and find their own fixed points, so their errors check the product's.
Each has one number of lanes, that which is fastest for its like in `q_learning.py` and `trajectory.py`.
"""

from typing import Any

import numba
import numpy as np
import trajectory
from models import GOLDEN, Array, Mdp, Run, U, mix
from q_learning import flat, thresholds, with_numba_lanes

LANES, IN_TURN = 64, 4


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


def peer(mdp: Mdp, beta: float, request: dict[str, Any]) -> dict[str, Run]:
    """The baseline for the request's `algorithm`, by name. With an `epsilon` it follows a trajectory."""
    algorithm, in_turn, in_lanes = request["algorithm"], f"numba, {IN_TURN} in turn", f"numba, {LANES} lanes"
    if algorithm == "td-lambda":
        return {in_turn: trajectory.td(mdp, beta, request, IN_TURN)}
    if "epsilon" in request:
        return {in_turn: trajectory.control(mdp, beta, request, IN_TURN)}
    if algorithm == "double-q-learning":
        tables = (*flat(mdp), thresholds(mdp), mdp.star, mdp.gamma, beta)
        return {in_lanes: lambda steps, replicates: double_kernel(*tables, steps, replicates)}
    return {in_lanes: with_numba_lanes(mdp, beta, LANES)}
