"""A Numba baseline for one certified run: the same rounds, sums, steering and radius."""

from functools import partial

import numba
import numpy as np
from models import GOLDEN, Array, Mdp, Run, U, mix, pick_tables
from q_learning import flat


def kernel(
    first: Array, ptr: Array, to: Array, reward: Array, keep: Array, pick: Array, gamma: float, samples: int
) -> float:
    """Gives the last radius. It takes the best rate in hindsight, which costs the same as a valid one."""
    n, d = len(first) - 1, len(ptr) - 1
    q, sums, squares = np.zeros(d), np.zeros(d), np.zeros(d)
    v, anchor, v_sums = np.zeros(n), np.zeros(n), np.zeros(n)
    drawn, count, radius, bound = 0, 0, np.inf, 0.0
    low, high, level = reward.min(), reward.max(), np.log(2 * d / 0.03)
    while drawn < samples:
        size = 32 * (1 + int(np.sqrt(count)) // 128)
        bound = max(bound, high + gamma * max(v.max(), 0) - q.min(), q.max() - low - gamma * min(v.min(), 0))
        for i in numba.prange(d):
            # The generator is a counter, so each pair can start at its own place.
            state = (U(drawn) * U(d) + U(i) * U(size)) * GOLDEN
            start, outcomes, total, square, x = ptr[i], ptr[i + 1] - ptr[i], 0.0, 0.0, q[i]
            if outcomes == 1:
                y = reward[start] + gamma * v[to[start]] - x
                total, square = size * y, size * y * y
            for _ in range(size if outcomes > 1 else 0):
                state += GOLDEN
                z = mix(state)
                o = start + (((z >> U(32)) * outcomes) >> U(32))
                o = pick[o, U((z & U(0xFFFFFFFF)) >= keep[o])]
                y = reward[o] + gamma * v[to[o]] - x
                total, square = total + y, square + y * y
            sums[i] += total + size * x
            squares[i] += square
        drawn, count, gap = drawn + size, count + size, 0.0
        for s in numba.prange(n):
            v_sums[s] += size * v[s]
            best = sums[first[s]]
            for j in range(first[s] + U(1), first[s + 1]):
                best = max(best, sums[j])
            gap = max(gap, abs(best - v_sums[s]) / count)
            v[s] = anchor[s] + (best - v_sums[s]) / size
            for j in range(first[s], first[s + 1]):
                q[j] = (sums[j] - best) / count + v[s]
        radius = ((np.sqrt(2 * level * squares.max()) + level * bound) / count + gamma * gap) / (1 - gamma)
        if drawn == 2048:
            anchor[:], sums[:], squares[:], v_sums[:], count = v, 0, 0, 0, 0
    return float(radius)


# Only the loops over pairs and states are shared: starting threads for a reduction costs more than it saves.
ONLY_LOOPS = dict.fromkeys(["comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil"], False)
KERNELS = {
    "numba": numba.njit(fastmath=True)(kernel),
    "numba, all threads": numba.njit(fastmath=True, parallel=ONLY_LOOPS)(kernel),
}


def certified(mdp: Mdp) -> dict[str, Run]:
    """The run on one thread, and on all of them."""
    tables = (*flat(mdp), *pick_tables(mdp.ptr, mdp.prob), mdp.gamma)

    def run(name: str, samples: int, _: int) -> tuple[Array, Array]:
        radius = np.array([KERNELS[name](*tables, samples)])
        return radius, radius

    return {name: partial(run, name) for name in KERNELS}
