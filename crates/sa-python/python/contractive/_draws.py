"""A run's calls of a simulator, watched for random numbers that serve more than one draw.

One number may serve a whole batch, or a constant seed may give every batch the same numbers. Either counts one draw
many times, and so makes every bound too small.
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
#: By name: the next states, with -1 for an ending, and the rewards.
Parts = dict[str, NDArray[Any]]

#: Two runs of this many fresh draws are each constant, and differ, with probability at most 2 ** -62.
_LONG = 32
#: A probe makes at most this many calls, each with a long run of at most that many pairs.
_PROBE_CALLS = 500
_PROBE_PAIRS = 8
#: This many calls with noise are looked at for a constant seed.
_NOISY_CALLS = 8
#: Fresh draws that are not all equal come again in the same order with probability at most 1/2.
_REPEATS = 60


def _parts(outcomes: Outcomes) -> Parts:
    after, rewards, ended = outcomes
    # A simulator may write its next rewards into the same array.
    return {"next state": np.where(ended, -1, after), "reward": rewards.copy()}


def _varies(pairs: Integers, drawn: NDArray[Any]) -> NDArray[np.bool_]:
    """Where an entry has the pair of the one before, and another outcome."""
    return (pairs[1:] == pairs[:-1]) & (drawn[1:] != drawn[:-1])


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
        self._noisy_calls_left = _NOISY_CALLS
        #: The pairs and the outcomes of the last call with noise.
        self._last: tuple[Integers, Parts] | None = None

    @cached_property
    def _agreed(self) -> dict[str, NDArray[np.float64]]:
        """By pair, what a long run gave throughout. It is made only after the run has accepted their number."""
        return {part: np.full(self._states * self._actions, np.nan) for part in ("next state", "reward")}

    def __call__(self, states: Integers, actions: Integers) -> Outcomes:
        pairs = states * self._actions + actions
        if not self._is_in_doubt and not self._noisy_calls_left:
            return self._checked(self._rng, pairs)
        before = copy.deepcopy(self._rng.bit_generator)
        outcomes = self._checked(self._rng, pairs)
        if self._noisy_calls_left:
            self._look_for_a_seed(pairs, _parts(outcomes), has_used_rng=before.state != self._rng.bit_generator.state)
        distinct, counts = np.unique(pairs, return_counts=True)
        if self._is_in_doubt and counts.max() > 1:
            upcoming = copy.deepcopy(self._rng.bit_generator).random_raw()
            used_few_numbers = np.uint64(upcoming) in before.random_raw(len(pairs) // 2)[1:]
            if used_few_numbers:
                self._probe(distinct)
        return outcomes

    def _look_for_a_seed(self, pairs: Integers, parts: Parts, has_used_rng: bool) -> None:
        """Noise that does not come from `rng`, or that is as in the last call, is put to the test."""
        noisy = [part for part, drawn in parts.items() if _varies(pairs, drawn).any()]
        if not noisy:
            return
        self._noisy_calls_left -= 1
        suspects = [part for part in noisy if not has_used_rng or self._is_as_before(pairs, part, parts[part])]
        self._last = pairs, parts
        if not suspects:
            return
        rng = self._rng.spawn(1)[0]
        for _ in range(_REPEATS):
            again = _parts(self._draw(rng, *np.divmod(pairs, self._actions)))
            suspects = [part for part in suspects if np.array_equal(again[part], parts[part])]
            if not suspects:
                return
        raise DataError(
            f"`step` gives the same random {suspects[0]}s whenever it is asked the same, as a generator with a "
            "constant seed does. Take all randomness from its argument `rng`"
        )

    def _is_as_before(self, pairs: Integers, part: str, drawn: NDArray[Any]) -> bool:
        """Whether the entries that have the same pair as in the last call have its outcomes too, noise included."""
        if self._last is None:
            return False
        last_pairs, last = self._last
        length = min(len(pairs), len(last_pairs))
        shared = np.flatnonzero(pairs[:length] == last_pairs[:length])
        is_telling = len(shared) >= _LONG and _varies(pairs[shared], drawn[shared]).sum() >= _LONG // 4
        return bool(is_telling) and np.array_equal(drawn[shared], last[part][shared])

    def _probe(self, pairs: Integers) -> None:
        """Tells the slip from a simulator that only seeds another generator. A short run has too few calls for that."""
        rng = self._rng.spawn(1)[0]
        batch = np.repeat(np.sort(rng.permutation(pairs)[:_PROBE_PAIRS]), _LONG)
        for _ in range(_PROBE_CALLS):
            if self._is_in_doubt:
                self._checked(rng, batch)
        self._is_in_doubt = False

    def _checked(self, rng: np.random.Generator, pairs: Integers) -> Outcomes:
        outcomes = self._draw(rng, *np.divmod(pairs, self._actions))
        firsts = np.flatnonzero(np.diff(pairs, prepend=-1))
        is_long = np.diff(firsts, append=len(pairs)) >= _LONG
        for part, drawn in _parts(outcomes).items():
            is_constant = np.minimum.reduceat(drawn, firsts) == np.maximum.reduceat(drawn, firsts)
            if not is_constant.all():
                self._is_in_doubt = False
            agreeing = firsts[is_constant & is_long]
            self._compare(part, pairs[agreeing], drawn[agreeing])
        return outcomes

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
