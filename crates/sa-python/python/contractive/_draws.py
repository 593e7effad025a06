"""A run's calls of a simulator, watched for one random number that serves a whole batch.

That slip counts one draw many times, and so makes every bound too small.
"""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import DataError

Integers = NDArray[np.int64]
#: The next states, the rewards and the endings.
Outcomes = tuple[Integers, NDArray[np.float64], Any]

#: Two runs of this many fresh draws are each constant, and differ, with probability at most 2 ** -62.
_LONG = 32
#: A probe makes at most this many calls, each with a long run of at most that many pairs.
_PROBE_CALLS = 500
_PROBE_PAIRS = 8


class Draws:
    """Draws each batch that the compiled module asks for. A pair's entries are side by side in it."""

    def __init__(
        self, draw: Callable[[np.random.Generator, Integers, Integers], Outcomes], states: int, actions: int, seed: int
    ) -> None:
        self._draw = draw
        self._states = states
        self._actions = actions
        self._rng = np.random.default_rng(seed)
        #: Whether no call has yet given a pair two different outcomes, and there has been no probe.
        self._is_in_doubt = True

    @cached_property
    def _agreed(self) -> dict[str, NDArray[np.float64]]:
        """By pair, what a long run gave throughout. It is made only after the run has accepted their number."""
        return {part: np.full(self._states * self._actions, np.nan) for part in ("next state", "reward")}

    def __call__(self, states: Integers, actions: Integers) -> Outcomes:
        pairs = states * self._actions + actions
        if not self._is_in_doubt:
            return self._checked(self._rng, pairs)
        before = copy.deepcopy(self._rng.bit_generator)
        outcomes = self._checked(self._rng, pairs)
        distinct, counts = np.unique(pairs, return_counts=True)
        if self._is_in_doubt and counts.max() > 1:
            upcoming = copy.deepcopy(self._rng.bit_generator).random_raw()
            used_few_numbers = np.uint64(upcoming) in before.random_raw(len(pairs) // 2)[1:]
            if used_few_numbers:
                self._probe(distinct)
        return outcomes

    def _probe(self, pairs: Integers) -> None:
        """Tells the slip from a simulator that only seeds another generator. A short run has too few calls for that."""
        rng = self._rng.spawn(1)[0]
        batch = np.repeat(np.sort(rng.permutation(pairs)[:_PROBE_PAIRS]), _LONG)
        for _ in range(_PROBE_CALLS):
            if self._is_in_doubt:
                self._checked(rng, batch)
        self._is_in_doubt = False

    def _checked(self, rng: np.random.Generator, pairs: Integers) -> Outcomes:
        after, rewards, ended = self._draw(rng, *np.divmod(pairs, self._actions))
        firsts = np.flatnonzero(np.diff(pairs, prepend=-1))
        is_long = np.diff(firsts, append=len(pairs)) >= _LONG
        for part, drawn in ("next state", np.where(ended, -1, after)), ("reward", rewards):
            is_constant = np.minimum.reduceat(drawn, firsts) == np.maximum.reduceat(drawn, firsts)
            if not is_constant.all():
                self._is_in_doubt = False
            agreeing = firsts[is_constant & is_long]
            self._compare(part, pairs[agreeing], drawn[agreeing])
        return after, rewards, ended

    def _compare(self, part: str, pairs: Integers, drawn: NDArray[Any]) -> None:
        earlier = self._agreed[part][pairs]
        differs = ~np.isnan(earlier) & (earlier != drawn)
        if differs.any():
            state, action = divmod(pairs[differs][0], self._actions)
            raise DataError(
                f"`step` gave state {state}, action {action} one {part} throughout a call, and another throughout a "
                "later one. Each entry needs a draw of its own, such as rng.random(len(states)) for rng.random()"
            )
        self._agreed[part][pairs] = drawn
