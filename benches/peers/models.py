"""Finite MDPs as flat outcome tables, and what the baselines share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numba
import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[Any]
U = np.uint64
GOLDEN = U(0x9E3779B97F4A7C15)

# Takes steps and replicates, and gives each replicate's last error and its largest.
Run = Callable[[int, int], tuple[Array, Array]]


@numba.njit(inline="always")
def mix(z: np.uint64) -> np.uint64:
    """SplitMix64's output function: faster here than Numba's own generator."""
    z = (z ^ (z >> U(30))) * U(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> U(27))) * U(0x94D049BB133111EB)
    return z ^ (z >> U(31))


@numba.njit
def alias_tables(ptr: Array, prob: Array) -> tuple[Array, Array]:
    """Walker's tables for each run of outcomes: the share that a cell keeps, and who takes the rest."""
    keep, other = np.empty(len(prob)), np.arange(len(prob))
    for i in range(len(ptr) - 1):
        a, b = ptr[i], ptr[i + 1]
        keep[a:b] = prob[a:b] * (b - a)
        small = [o for o in range(a, b) if keep[o] < 1]
        large = [o for o in range(a, b) if keep[o] >= 1]
        while small and large:
            taker, donor = small.pop(), large.pop()
            other[taker] = donor
            keep[donor] -= 1 - keep[taker]
            (small if keep[donor] < 1 else large).append(donor)
    return keep, other


def pick_tables(ptr: Array, prob: Array) -> tuple[Array, Array]:
    """Alias tables for 32-bit draws, with both choices side by side so that no branch is mispredicted."""
    keep, other = alias_tables(ptr, prob)
    return (keep * 2**32).astype(U), np.stack([np.arange(len(other)), other], 1).astype(U)


@dataclass
class Mdp:
    """Pairs are sorted by state; `first[s]` is state s's first pair, `ptr[q]` pair q's first outcome."""

    first: Array
    ptr: Array
    to: Array
    prob: Array
    reward: Array
    gamma: float
    # For the average reward: the first state's value is taken from every target.
    relative: bool = False
    # A state's value is a log-sum-exp at this temperature, unless that is 0.
    temperature: float = 0
    # Or else it is the mean of its Q-values with this weight, and their maximum with the rest.
    epsilon: float = 0

    @property
    def d(self) -> int:
        return len(self.ptr) - 1

    @property
    def state(self) -> Array:
        """The state of each pair."""
        return np.repeat(np.arange(len(self.first) - 1), np.diff(self.first))

    def mean(self, per_outcome: Array) -> Array:
        return np.asarray(np.add.reduceat(self.prob * per_outcome, self.ptr[:-1]))

    def values(self, q: Array) -> Array:
        first = self.first[:-1]
        if self.temperature:
            return np.asarray(self.temperature * np.logaddexp.reduceat(q / self.temperature, first))
        best = np.maximum.reduceat(q, first)
        if not self.epsilon:
            return best
        return np.asarray(best + self.epsilon * (np.add.reduceat(q, first) / np.diff(self.first) - best))

    def solve(self, reward: Array) -> Array:
        """Q* for these rewards by pair, by value iteration."""
        q = np.zeros(self.d)
        while True:
            values = self.values(q)
            q, old = reward + self.gamma * self.mean(values[self.to]) - self.relative * values[0], q
            if np.abs(q - old).max() <= 1e-9 * np.abs(q).max():
                return q

    def linear_fixed_point(self, phi: Array, shares: Array, decay: float = 0) -> Array:
        """Where linear TD settles on a chain with these visits: `Φ'D(I − decay·P)⁻¹(r + γPΦθ − Φθ) = 0`."""
        following = np.stack([self.mean(column[self.to]) for column in phi.T], 1)
        weighted = phi.T * shares
        if decay:
            moves = np.stack([self.mean(self.to == state) for state in range(self.d)], 1)
            weighted = weighted @ np.linalg.inv(np.eye(self.d) - decay * moves)
        return np.linalg.solve(weighted @ (phi - self.gamma * following), weighted @ self.mean(self.reward))

    @cached_property
    def star(self) -> Array:
        return self.solve(self.mean(self.reward))

    @cached_property
    def scale(self) -> Array | None:
        """At discount 1, the inverse of each pair's longest expected time to the end, which is the last pair."""
        if self.gamma < 1 or self.relative:
            return None
        return 1 / np.maximum(self.solve(np.arange(self.d) < self.d - 1), 1)


def read_features(path: str) -> Array:
    return np.ascontiguousarray(pd.read_csv(path, index_col="state").to_numpy())


def read_csv(path: str, gamma: float) -> Mdp:
    """Reads a table whose ids count from 0. A state without rows absorbs at reward 0."""
    table = pd.read_csv(path)
    ends = np.setdiff1d(np.arange(table.idstateto.max() + 1), table.idstatefrom)
    loops = pd.DataFrame({"idstatefrom": ends, "idaction": 0, "idstateto": ends, "probability": 1.0, "reward": 0.0})
    table = pd.concat([table, loops]).sort_values(["idstatefrom", "idaction"], kind="stable")
    state, action, to, prob, reward = (table[column].to_numpy(copy=True) for column in loops.columns)
    ptr = np.flatnonzero(np.r_[True, (np.diff(state) != 0) | (np.diff(action) != 0), True])
    first = np.flatnonzero(np.r_[True, np.diff(state[ptr[:-1]]) != 0, True])
    return Mdp(first, ptr, to, prob, reward, gamma)
