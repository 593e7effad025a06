"""Any contraction on NumPy arrays: its bounds and plans, the audit, and runs by ask and tell."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _call, _ids, _native
from . import keywords as kw
from .errors import DataError, SettingError
from .results import Audit, Floats, Plan


def _flat(value: ArrayLike, shape: tuple[int, ...], what: str) -> Floats:
    array = _ids.floats(value, what)
    if array.shape != shape and not array.size == math.prod(shape) == 1:
        raise DataError(f"{what} has the shape {array.shape}, but the start has {shape}")
    return array.ravel()


def _on_vectors(function: Callable[[Floats], ArrayLike], shape: tuple[int, ...], what: str) -> Callable[..., Floats]:
    return lambda x: _flat(function(x.reshape(shape)), shape, f"what {what} returned")


class Contraction:
    """A map `f` that shrinks distances by `lambda_`, and can be sampled with noise. `bound` and `plan` take one.

    `sample(x, rng)` returns `f(x)` plus noise of mean zero, and is needed only for `audit`. `sigma` bounds that
    noise in the sense of `noise`, `order` and `hurst`, as for `bound`. `norm` is "max" or a number p. Points have the
    shape of `start`. Unless `fixed_point` is given, it is found by iterating `f`.
    """

    def __init__(
        self,
        f: Callable[[Floats], ArrayLike],
        sample: Callable[[Floats, np.random.Generator], ArrayLike] | None = None,
        *,
        start: ArrayLike,
        lambda_: float,
        sigma: float,
        noise: kw.Noise = "additive",
        order: float | None = None,
        hurst: float | None = None,
        norm: str | float = "max",
        fixed_point: ArrayLike | None = None,
    ) -> None:
        self._start = _ids.floats(start, "`start`").copy()
        self._sample = sample
        shape = self._start.shape
        self._constants: dict[str, Any] = {"lambda_": lambda_, "sigma": sigma, "noise": noise, "dim": self._start.size}
        self._constants |= {"norm": _exponent(norm), "order": order, "hurst": hurst}
        keys = _call.keys(self._constants | {"initial_error": 1, "fixed_point_norm": 1})
        point = None if fixed_point is None else _flat(fixed_point, shape, "`fixed_point`")
        self._operator = _native.Operator(_on_vectors(f, shape, "`f`"), keys, point)

    @property
    def fixed_point(self) -> Floats:
        """The point that `f` leaves where it is."""
        return self._operator.fixed_point().reshape(self._start.shape)

    def with_constants(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """The keywords of `bound` or `plan`, with this map's constants in place of a model."""
        start = _flat(keywords.get("start", self._start), self._start.shape, "`start`")
        initial_error, fixed_point_norm = self._operator.distances(start)
        constants = self._constants | {"initial_error": initial_error, "fixed_point_norm": fixed_point_norm}
        for key in constants.keys() & keywords.keys():
            raise SettingError(f"`{key}` has no use with a Contraction, which has its own")
        if isinstance(epsilon := keywords.get("epsilon"), str) and epsilon.strip().endswith("%"):
            keywords = keywords | {"epsilon": self._share_of_the_largest_entry(epsilon)}
        return {key: value for key, value in keywords.items() if key != "start"} | constants

    def _share_of_the_largest_entry(self, percentage: str) -> float:
        try:
            share = float(percentage.strip().removesuffix("%")) / 100
        except ValueError:
            raise SettingError(f'`epsilon` must be a number or a percentage such as "1%", not {percentage!r}') from None
        doubt, _ = self._operator.distances(self._operator.fixed_point())
        largest = float(np.abs(self.fixed_point).max()) - doubt
        if largest <= 0:
            raise SettingError("`epsilon` cannot be a percentage where the fixed point is 0")
        return share * largest


def _exponent(norm: str | float) -> float:
    if norm in ("max", math.inf):
        return math.inf
    if isinstance(norm, str) and not norm.replace(".", "", 1).isdecimal():
        raise SettingError(f'`norm` must be "max" or a number p, not {norm!r}')
    return float(norm) if isinstance(norm, str) else _call.number("norm", norm)


def audit(contraction: Contraction, *, seed: int = 0) -> Audit:
    """Tests what a contraction declares: its factor, its fixed point, and the size and zero mean of its noise.

    A false claim comes with the point that refutes it. Passing is evidence, and not proof.
    """
    if not isinstance(contraction, Contraction):
        raise TypeError(f"audit() takes a Contraction, not {type(contraction).__name__}")
    sample, start = contraction._sample, contraction._start
    if sample is None:
        raise SettingError("`sample` is needed for an audit")
    seed = _call.whole("seed", seed, 0, 2**63)
    rng = np.random.default_rng(seed)
    draw = _on_vectors(lambda x: sample(x, rng), start.shape, "`sample`")
    return Audit(contraction._operator.audit(draw, start.ravel(), seed))


class Iteration:
    """The iteration `x += beta / (k + h) ** power * (sample - x)`, on samples that you draw.

    The stepsize is that of a `plan`, or is given by `beta`, `h` and `power`. Power 0 makes it constant.
    """

    def __init__(
        self, start: ArrayLike, plan: Plan | None = None, *, beta: float | None = None, h: float = 1, power: float = 1
    ) -> None:
        if plan is not None and (beta, h, power) == (None, 1, 1):
            beta, h, power = plan.beta, plan.h, plan.power
        elif plan is not None or beta is None:
            raise SettingError("give either `plan`, or `beta` with `h` and `power`")
        point = _ids.floats(start, "`start`")
        self._shape = point.shape
        stepsize = _call.number("beta", beta), _call.number("h", h), _call.number("power", power)
        self._run = _native.Iteration(point.ravel(), *stepsize)

    def ask(self) -> Floats:
        """The iterate, at which the next sample is wanted."""
        return self._run.ask().reshape(self._shape)

    def tell(self, sample: ArrayLike) -> None:
        """Takes a step towards a fresh sample of `f` at that point."""
        self._run.tell(_flat(sample, self._shape, "`sample`"))

    @property
    def steps(self) -> int:
        """The steps taken."""
        return self._run.steps()


class Certifier:
    """Finds a contraction's fixed point from samples alone, until the error is provably within `epsilon`.

    Give `sample_range`, which holds every entry of every sample, or `sample_bound(x)`, which bounds every entry of
    `sample - x`. A sample outside it raises `NoGuaranteeError` and withdraws the certificate. `affine=True` declares
    that the map is affine, which saves most samples. All radii hold together, except with probability `delta`.

    For samples with no bound, give `sample_moment=(p, size, centre)`: the mean of `abs(entry - centre) ** p` is at
    most `size ** p`, at every point. A quarter of the first `epsilon` then stays in the radius for good.
    """

    def __init__(
        self,
        start: ArrayLike,
        *,
        lambda_: float,
        epsilon: float,
        sample_range: kw.Range | None = None,
        sample_bound: Callable[[Floats], float] | None = None,
        sample_moment: Sequence[float] | None = None,
        norm: str | float = "max",
        affine: bool = False,
        delta: float = 0.05,
    ) -> None:
        point = _ids.floats(start, "`start`")
        shape = self._shape = point.shape
        if sum(fact is not None for fact in (sample_range, sample_bound, sample_moment)) != 1:
            raise SettingError("give one of `sample_range`, `sample_bound` and `sample_moment`")
        limits: tuple[float, ...] | Callable[[Floats], Floats]
        if callable(sample_bound):
            limits = lambda x: np.array([_call.number("sample_bound", sample_bound(x.reshape(shape)))])  # noqa: E731
        elif sample_range is not None and np.shape(sample_range) == (2,):
            limits = tuple(_call.number("sample_range", end) for end in sample_range)
        elif sample_moment is not None and np.shape(sample_moment) in [(2,), (3,)]:
            limits = tuple(_call.number("sample_moment", part) for part in [*sample_moment, 0][:3])
        else:
            raise SettingError(
                "give `sample_range` as (low, high), `sample_bound` as a function, "
                "or `sample_moment` as (order, size, centre)"
            )
        factor, goal = _call.number("lambda_", lambda_), _call.number("epsilon", epsilon)
        self._run = _native.Certifier(
            point.ravel(), _exponent(norm), factor, limits, affine, goal, _call.number("delta", delta)
        )

    def ask(self) -> Floats:
        """The point at which the next sample is wanted."""
        return self._run.ask().reshape(self._shape)

    def tell(self, sample: ArrayLike) -> None:
        """Takes a fresh sample of the map at that point."""
        self._run.tell(_flat(sample, self._shape, "`sample`"))

    def aim(self, epsilon: float) -> None:
        """Aims at another error from here on. The samples so far still count."""
        self._run.aim(_call.number("epsilon", epsilon))

    @property
    def certified(self) -> bool:
        """Whether the radius is within `epsilon`."""
        return self._run.is_certified()

    @property
    def estimate(self) -> Floats:
        """The best estimate so far."""
        return self._run.estimate().reshape(self._shape)

    @property
    def radius(self) -> float:
        """A bound on its distance from the fixed point. It is infinite until something is proved."""
        return self._run.radius()

    @property
    def samples(self) -> int:
        """The samples taken."""
        return self._run.samples()

    def __repr__(self) -> str:
        return f"<Certifier: radius {self.radius} after {self.samples} samples>"
