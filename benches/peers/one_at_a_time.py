"""Numba baselines for the algorithms that draw one pair or state at each step, uniformly."""

import numba
import numpy as np
from models import GOLDEN, Array, Mdp, Run, U, mix, pick_tables, read_features


def moves(mdp: Mdp) -> tuple[Array, Array, Array, Array, Array]:
    """One alias table over the outcomes of all pairs, then each outcome's pair, next state and reward."""
    keep, pick = pick_tables(np.array([0, len(mdp.prob)]), mdp.prob / mdp.d)
    return keep, pick, np.repeat(np.arange(mdp.d), np.diff(mdp.ptr)).astype(U), mdp.to.astype(U), mdp.reward


@numba.njit(inline="always")
def draw(keep: Array, pick: Array, z: np.uint64) -> np.uint64:
    cell = ((z >> U(32)) * U(len(keep))) >> U(32)
    return U(pick[cell, U((z & U(0xFFFFFFFF)) >= keep[cell])])


@numba.njit(parallel=True, fastmath=True)
def one_pair_kernel(
    keep: Array, pick: Array, pair: Array, to: Array, reward: Array,
    first: Array, star: Array, gamma: float, beta: float, steps: int, replicates: int,
) -> tuple[Array, Array]:  # fmt: skip
    """The largest error is scanned for only when the pair that has it improves."""
    last, worst = np.zeros(replicates), np.zeros(replicates)
    for r in numba.prange(replicates):
        q, state = np.zeros(len(star)), mix(U(r + 1))
        holder = U(np.argmax(np.abs(star)))
        error, peak = abs(star[holder]), 0.0
        for k in range(steps):
            state += GOLDEN
            o = draw(keep, pick, mix(state))
            i, t = pair[o], to[o]
            best = q[first[t]]
            for j in range(first[t] + U(1), first[t + U(1)]):
                best = max(best, q[j])
            q[i] += beta / (k + 2 * beta) * (reward[o] + gamma * best - q[i])
            distance = abs(q[i] - star[i])
            if distance >= error:
                holder, error = i, distance
            elif i == holder:
                error = 0.0
                for j in range(len(star)):
                    if abs(q[j] - star[j]) > error:
                        holder, error = U(j), abs(q[j] - star[j])
            peak = max(peak, error)
        last[r], worst[r] = error, peak
    return last, worst


def one_pair(mdp: Mdp, beta: float) -> Run:
    tables = (*moves(mdp), mdp.first.astype(U), mdp.star, mdp.gamma, beta)
    return lambda steps, replicates: one_pair_kernel(*tables, steps, replicates)


@numba.njit(parallel=True, fastmath=True)
def td_kernel(
    keep: Array, pick: Array, here: Array, to: Array, reward: Array,
    phi: Array, star: Array, gamma: float, alpha: float, beta: float, h: float, steps: int, replicates: int,
) -> tuple[Array, Array]:  # fmt: skip
    last, worst = np.zeros(replicates), np.zeros(replicates)
    for r in numba.prange(replicates):
        theta, state = np.zeros(len(star)), mix(U(r + 1))
        squares, peak = 0.0, 0.0
        for k in range(steps):
            state += GOLDEN
            o = draw(keep, pick, mix(state))
            s, t, delta = here[o], to[o], reward[o]
            for j in range(len(star)):
                delta += (gamma * phi[t, j] - phi[s, j]) * theta[j]
            delta, squares = delta * alpha * beta / (k + h), 0.0
            for j in range(len(star)):
                theta[j] += delta * phi[s, j]
                squares += (theta[j] - star[j]) ** 2
            peak = max(peak, squares)
        last[r], worst[r] = np.sqrt(squares), np.sqrt(peak)
    return last, worst


def linear_td(chain: Mdp, beta: float, features: str, alpha: float, delay: float) -> Run:
    """The first stepsize is 1/delay, which keeps many features stable."""
    phi = read_features(features)
    star = chain.linear_fixed_point(phi, np.ones(chain.d))
    tables = (*moves(chain), phi, star, chain.gamma, alpha, beta, delay * beta)
    return lambda steps, replicates: td_kernel(*tables, steps, replicates)
