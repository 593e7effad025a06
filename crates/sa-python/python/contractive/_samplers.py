"""A user's `sample(x, rng)` as the compiled module calls it: on the points of many runs, end to end in one array."""

import math
from collections.abc import Callable
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _call, _ids
from .errors import DataError
from .results import Floats

Sample: TypeAlias = Callable[[Floats, np.random.Generator], ArrayLike]

#: Beyond this many times the problem's scale, a sample that is not finite marks a run that has diverged.
_FAR = 10
#: The calls and the rows with which a batched function is tried at a point.
_CALLS, _ROWS = 16, 64
#: Rows share noise if their mean varies this many times as much as it should. By chance that is rarer than 1e-12.
_SHARED = 16
#: The calls with which a function that does not repeat is tried for a state, and the most entries that are followed.
_STATE_CALLS, _STATE_ENTRIES = 64, 1024
#: The most probability with which independent samples are taken for dependent ones.
_FALSE_ALARM = 1e-9


def flat(value: ArrayLike, shape: tuple[int, ...], what: str) -> Floats:
    array = _ids.floats(value, what)
    if array.shape != shape and not array.size == math.prod(shape) == 1:
        raise DataError(f"{what} has the shape {array.shape}, but the start has {shape}")
    return array.ravel()


class Sampler:
    """`start` has the shape of a point, and `fixed_point` is flat."""

    def __init__(self, sample: Sample, batched: bool, start: Floats, fixed_point: Floats) -> None:
        self._sample, self.batched, self._shape = sample, batched, start.shape
        self._points = start.ravel(), fixed_point
        self._reach = _FAR * max(1.0, np.abs(fixed_point).max(), np.abs(start.ravel() - fixed_point).max())

    def seeded(self, seed: int) -> Callable[[Floats], Floats]:
        """A function from points to their samples, with a generator of its own."""
        rng, dim = np.random.default_rng(seed), self._points[0].size
        return lambda points: self._draw(points.reshape(-1, dim), rng).ravel()

    def _draw(self, rows: Floats, rng: np.random.Generator) -> Floats:
        # The function may write to its argument, or return the same array each time.
        x = rows.reshape(-1, *self._shape).copy()
        what = "what `sample` returned"
        if self.batched:
            drawn = _ids.floats(self._sample(x, rng), what)
            if drawn.shape != x.shape and not drawn.shape == (x.size,) == x.shape[:1]:
                raise DataError(
                    f"{what} has the shape {drawn.shape}, but it was given {x.shape}: a point for each run. "
                    "For a function of one point, give `batched=False`"
                )
            drawn = drawn.reshape(rows.shape).copy()
        else:
            drawn = np.empty_like(rows)
            for run in range(len(x)):
                drawn[run] = flat(self._sample(x[run, ...], rng), self._shape, what)
        if not np.isfinite(drawn).all():
            is_near = np.abs(rows - self._points[1]).max(axis=1) <= self._reach
            for run in np.flatnonzero(is_near & ~np.isfinite(drawn).all(axis=1))[:1]:
                raise DataError(f"`sample` returned {drawn[run]} at {rows[run]}, and a sample must be finite")
        return drawn

    def checked(self) -> Self:
        """Looks for the mistakes that would make runs depend on each other, or on more than the seed."""
        rows = np.tile(self._points[0], (_ROWS, 1))
        # The call between shows a function that remembers its last point, as momentum does.
        halfway = rows / 2 + self._points[1] / 2
        try:
            first, _, again = (self._draw(it, np.random.default_rng(0)) for it in (rows, halfway, rows))
        except Exception as error:
            if self.batched and not isinstance(error, DataError):
                error.add_note("`sample(x, rng)` gets a point for each run. For one point, give `batched=False`.")
            raise
        is_repeatable = np.allclose(first, again, rtol=1e-6, atol=0)
        if not is_repeatable:
            self._check_order(rows)
            _call.warn(
                "`sample` has a state, or randomness that is not from `rng`, so `seed` will not repeat it. "
                "If it has a state, the simulated runs share it, and the answer may be false"
            )
        if not self.batched:
            return self
        for point in self._points:
            self._check_independence(np.tile(point, (_ROWS, 1)))
        if is_repeatable and any(self._mixes_rows(*points) for points in (self._points, self._points[::-1])):
            _call.warn("the first row of `sample` changed when only the other rows did: is an `axis` missing?")
        return self

    def _check_order(self, rows: Floats) -> None:
        """A sign test, entry by entry, of whether a sample depends on the one before it.

        Take two successive samples `a` and `b`, and two much later, `c` and `d`. If all are independent, swapping `a`
        and `c` shows that `(a - c) * (b - d)` is as often positive as negative. Hoeffding's inequality does the rest.
        """
        rng, stride = np.random.default_rng(0), math.ceil(rows.shape[1] / _STATE_ENTRIES)
        drawn = np.stack([self._draw(rows, rng)[:, ::stride].copy() for _ in range(_STATE_CALLS)])
        entries = drawn.shape[-1]
        early, late = drawn.reshape(2, -1, 2, entries)
        signs = np.sign(early - late).prod(axis=1)
        if (signs.sum(axis=0) ** 2 > 2 * math.log(2 * entries / _FALSE_ALARM) * np.abs(signs).sum(axis=0)).any():
            raise DataError(
                "each of `sample`'s draws depends on the one before, so it has a state, which the simulated runs would "
                "share: draw afresh from `rng` at each call"
            )

    def _check_independence(self, rows: Floats) -> None:
        """An analysis of variance, entry by entry."""
        rng = np.random.default_rng(0)
        batches = (self._draw(rows, rng) for _ in range(_CALLS))
        means, variances = zip(*((drawn.mean(axis=0), drawn.var(axis=0, ddof=1)) for drawn in batches), strict=True)
        between, within = _ROWS * np.var(means, axis=0, ddof=1), np.mean(variances, axis=0)
        rounding = (1e-12 * np.abs(means).max(axis=0)) ** 2
        if (between > _SHARED * within + rounding).any():
            raise DataError(
                "`sample` gives its rows the same noise, but they are independent runs: draw for each row, as with "
                "size=x.shape. For a function of one point, give `batched=False`"
            )

    def _mixes_rows(self, point: Floats, other: Floats) -> bool:
        rngs = np.random.default_rng(0), np.random.default_rng(0)
        alone, beside = self._draw(np.stack([point, point]), rngs[0]), self._draw(np.stack([point, other]), rngs[1])
        # Where the points decide how much is drawn, the first row may fairly get other numbers.
        drew_alike = rngs[0].bit_generator.state == rngs[1].bit_generator.state
        return drew_alike and not np.allclose(alone[0], beside[0])
