"""A run's calls of a simulator. The compiled module tests that their draws are fresh."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
#: The next states, the rewards and the endings.
Outcomes = tuple[Integers, NDArray[np.float64], Any]


class Draws:
    """Lends a generator to each batch, and tells how much of it the last one used."""

    def __init__(self, draw: Callable[[np.random.Generator, Integers, Integers], Outcomes], seed: int) -> None:
        self._draw = draw
        self._rng = np.random.default_rng(seed)
        self._state_before = self._rng.bit_generator.state
        self._count = 0
        self._aside: np.random.Generator | None = None

    def draw(self, states: Integers, actions: Integers) -> Outcomes:
        self._state_before, self._count, self._aside = self._rng.bit_generator.state, len(states), None
        return self._draw(self._rng, states, actions)

    def draw_aside(self, states: Integers, actions: Integers) -> Outcomes:
        """From another generator, so that a test leaves the run's numbers as they are."""
        self._aside = self._aside or self._rng.spawn(1)[0]
        return self._draw(self._aside, states, actions)

    def used_no_numbers(self) -> bool:
        return self._state_before == self._rng.bit_generator.state

    def used_few_numbers(self) -> bool:
        replay = copy.deepcopy(self._rng.bit_generator)
        upcoming = replay.random_raw()
        replay.state = self._state_before
        return np.uint64(upcoming) in replay.random_raw(self._count // 2)
