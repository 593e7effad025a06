"""Baselines for synchronous Q-learning replicates, which track each replicate's error at every step."""

from functools import cache
from typing import Any

import numba
import numpy as np
from models import GOLDEN, Array, Mdp, Run, U, alias_tables, mix, pick_tables

LN_2 = float(np.log(2))


@numba.njit(parallel=True, fastmath=True)
def scalar_kernel(
    first: Array, ptr: Array, to: Array, reward: Array, keep: Array, pick: Array,
    star: Array, scale: Array | None, gamma: float, beta: float, steps: int, replicates: int,
) -> tuple[Array, Array]:  # fmt: skip
    n, d = len(first) - 1, len(ptr) - 1
    last, worst = np.zeros(replicates), np.zeros(replicates)
    for r in numba.prange(replicates):
        q, v, state = np.zeros(d), np.empty(n), mix(U(r + 1))
        error, peak = 0.0, 0.0
        for k in range(steps):
            for s in range(n):
                best = q[first[s]]
                for i in range(first[s] + U(1), first[s + 1]):
                    best = max(best, q[i])
                v[s] = gamma * best
            step, error = beta / (k + 2 * beta), 0.0
            for i in range(d):
                state += GOLDEN
                z = mix(state)
                o = ptr[i] + (((z >> U(32)) * (ptr[i + 1] - ptr[i])) >> U(32))
                o = pick[o, U((z & U(0xFFFFFFFF)) >= keep[o])]
                q[i] += step * (reward[o] + v[to[o]] - q[i])
                error = max(error, abs(q[i] - star[i]) * (1.0 if scale is None else scale[i]))
            peak = max(peak, error)
        last[r], worst[r] = error, peak
    return last, worst


@numba.njit(inline="always", fastmath=True)
def exp(x: float) -> float:
    """For `x ≤ 0`, to 14 digits. Unlike the C library's, it can be vectorised."""
    x = max(x, -700.0)
    twos = np.floor(x / LN_2 + 0.5)
    rest, series = x - twos * LN_2, 1.0
    for n in range(11, 0, -1):
        series = 1 + series * rest * (1 / n)
    return float(series * np.int64((np.int64(twos) + 1023) << 52).view(np.float64))


@numba.njit(inline="always", fastmath=True)
def log(x: float) -> float:
    """The same for `x ≥ 1`, by the series of artanh."""
    twos = (np.float64(x * 2**0.5).view(np.int64) >> 52) - 1023
    rest = x * np.int64((1023 - twos) << 52).view(np.float64)
    ratio, series = (rest - 1) / (rest + 1), 0.0
    for n in range(17, 0, -2):
        series = 1 / n + series * ratio * ratio
    return float(twos * LN_2 + 2 * ratio * series)


@cache
def lane_kernel(lanes: int, relative: bool, temperature: float, averages: bool) -> Any:
    """The kernel vectorised by hand across this many replicates, which is a constant when it is compiled.

    So is `relative`, which makes it RVI Q-learning, with errors in half the span. So are a `temperature` other
    than 0, for soft Q-learning, and `averages`, for Expected SARSA under the uniform policy.
    """

    @numba.njit(parallel=True, fastmath=True)
    def kernel(
        first: Array, ptr: Array, to: Array, reward: Array, threshold: Array,
        star: Array, scale: Array | None, gamma: float, beta: float, steps: int, replicates: int,
    ) -> tuple[Array, Array]:  # fmt: skip
        n, d = len(first) - 1, len(ptr) - 1
        last, worst = np.zeros(replicates), np.zeros(replicates)
        for block in numba.prange(replicates // lanes):
            q, v = np.zeros((d, lanes)), np.empty((n, lanes))
            target, error, peak = np.empty(lanes), np.zeros(lanes), np.zeros(lanes)
            below = np.zeros(lanes)
            draw, state = np.empty(lanes, U), np.empty(lanes, U)
            for j in range(lanes):
                state[j] = mix(U(block * lanes + j + 1))
            for k in range(steps):
                for s in range(n):
                    for j in range(lanes):
                        v[s, j] = q[first[s], j]
                    for i in range(first[s] + U(1), first[s + 1]):
                        for j in range(lanes):
                            v[s, j] = v[s, j] + q[i, j] if averages else max(v[s, j], q[i, j])
                    if averages:
                        share = 1 / (first[s + 1] - first[s])
                        for j in range(lanes):
                            v[s, j] *= share
                    if temperature:
                        target[:] = 0.0
                        for i in range(first[s], first[s + 1]):
                            for j in range(lanes):
                                target[j] += exp((q[i, j] - v[s, j]) / temperature)
                        for j in range(lanes):
                            v[s, j] += temperature * log(target[j])
                step = beta / (k + 2 * beta)
                error[:] = -1e300 if relative else 0.0
                if relative:
                    below[:], target[:] = -1e300, v[0]
                    for s in range(n):
                        for j in range(lanes):
                            v[s, j] -= target[j]
                for i in range(d):
                    r, t = reward[ptr[i]], to[ptr[i]]
                    for j in range(lanes):
                        state[j] += GOLDEN
                        draw[j] = mix(state[j]) >> U(32)
                        target[j] = r + gamma * v[t, j]
                    for o in range(ptr[i] + U(1), ptr[i + 1]):
                        r, t, cut = reward[o], to[o], threshold[o]
                        for j in range(lanes):
                            y = r + gamma * v[t, j]
                            target[j] = y if draw[j] >= cut else target[j]
                    exact, weight = star[i], 1.0 if scale is None else scale[i]
                    for j in range(lanes):
                        x = q[i, j] + step * (target[j] - q[i, j])
                        if relative:
                            q[i, j], error[j], below[j] = x, max(error[j], x - exact), max(below[j], exact - x)
                        else:
                            q[i, j], error[j] = x, max(error[j], abs(x - exact) * weight)
                for j in range(lanes):
                    if relative:
                        error[j] = (error[j] + below[j]) / 2
                    peak[j] = max(peak[j], error[j])
            last[block * lanes : (block + 1) * lanes], worst[block * lanes : (block + 1) * lanes] = error, peak
        return last, worst

    return kernel


def flat(mdp: Mdp) -> tuple[Array, Array, Array, Array]:
    """Unsigned indices spare Numba its test for negative ones."""
    return mdp.first.astype(U), mdp.ptr.astype(U), mdp.to.astype(U), mdp.reward


def with_numba(mdp: Mdp, beta: float) -> Run:
    tables = (*flat(mdp), *pick_tables(mdp.ptr, mdp.prob), mdp.star, mdp.scale, mdp.gamma, beta)
    return lambda steps, replicates: scalar_kernel(*tables, steps, replicates)


def thresholds(mdp: Mdp) -> Array:
    """The 32-bit draw from which each outcome is preferred to those before it."""
    below = np.cumsum(mdp.prob) - mdp.prob
    below -= np.repeat(below[mdp.ptr[:-1]], np.diff(mdp.ptr))
    return np.asarray(below * 2**32).astype(U)


def with_numba_lanes(mdp: Mdp, beta: float, lanes: int) -> Run:
    """The number of replicates must be a multiple of `lanes`."""
    tables = (*flat(mdp), thresholds(mdp), mdp.star, mdp.scale, mdp.gamma, beta)
    kernel = lane_kernel(lanes, mdp.relative, mdp.temperature, mdp.epsilon == 1)
    return lambda steps, replicates: kernel(*tables, steps, replicates)


def with_numpy(mdp: Mdp, beta: float) -> Run:
    keep, other = alias_tables(mdp.ptr, mdp.prob)
    count, star = np.diff(mdp.ptr), mdp.star

    def run(steps: int, replicates: int) -> tuple[Array, Array]:
        rng, q = np.random.default_rng(0), np.zeros((replicates, mdp.d))
        last = worst = np.zeros(replicates)
        for k in range(steps):
            v = np.maximum.reduceat(q, mdp.first[:-1], axis=1)
            x = rng.random(q.shape) * count
            cell = x.astype(np.intp)
            o = mdp.ptr[:-1] + cell
            o = np.where(x - cell < keep[o], o, other[o])
            q += beta / (k + 2 * beta) * (mdp.reward[o] + mdp.gamma * np.take_along_axis(v, mdp.to[o], axis=1) - q)
            last = np.abs(q - star).max(axis=1)
            worst = np.maximum(worst, last)
        return last, worst

    return run


def with_jax(mdp: Mdp, beta: float) -> Run:
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    keep, other = map(jnp.asarray, alias_tables(mdp.ptr, mdp.prob))
    count, start, to, reward, state = map(jnp.asarray, (np.diff(mdp.ptr), mdp.ptr[:-1], mdp.to, mdp.reward, mdp.state))
    star = mdp.star

    def one(key: Any, steps: int) -> Any:
        def body(k: Any, carry: Any) -> Any:
            q, _, worst = carry
            v = jax.ops.segment_max(q, state, len(mdp.first) - 1, indices_are_sorted=True)
            x = jax.random.uniform(jax.random.fold_in(key, k), q.shape, jnp.float32) * count
            cell = jnp.minimum(x.astype(jnp.int32), count - 1)
            o = jnp.where(x - cell < keep[start + cell], start + cell, other[start + cell])
            q += beta / (k + 2 * beta) * (reward[o] + mdp.gamma * v[to[o]] - q)
            last = jnp.abs(q - star).max()
            return q, last, jnp.maximum(worst, last)

        return jax.lax.fori_loop(0, steps, body, (jnp.zeros(mdp.d), 0.0, 0.0))[1:]

    batch = jax.jit(jax.vmap(one, (0, None)))

    def run(steps: int, replicates: int) -> tuple[Array, Array]:
        last, worst = batch(jax.random.split(jax.random.key(0), replicates), steps)
        return np.asarray(last), np.asarray(worst)

    return run
