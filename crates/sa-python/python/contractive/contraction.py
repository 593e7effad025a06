"""Any operator on NumPy arrays: its bounds and plans, the audit, and runs by ask and tell."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _call, _ids, _native
from . import keywords as kw
from ._samplers import Sample, Sampler, flat
from .errors import DataError, NoGuaranteeError, SettingError
from .results import Audit, Floats, Plan


def _finite(point: Floats, what: str) -> Floats:
    if not point.size or not np.isfinite(point).all():
        raise DataError(f"{what} must have entries, and all must be finite")
    return point.copy()


def _start_of(keywords: dict[str, Any], usual: Floats) -> Floats:
    """Takes the start out of a call's keywords."""
    return _finite(flat(keywords.pop("start", usual), usual.shape, "`start`"), "`start`").reshape(usual.shape)


def _on_vectors(f: Callable[[Floats], ArrayLike], shape: tuple[int, ...]) -> Callable[[Floats], Floats]:
    def image(x: Floats) -> Floats:
        try:
            # An audit tries points far out, and copes with an overflow there.
            with np.errstate(all="ignore"):
                return flat(f(x.reshape(shape)), shape, "what `f` returned")
        except OverflowError:
            return np.full(x.size, np.inf)

    return image


class Operator:
    """The iteration `x += stepsize * (sample(x, rng) - x)`, known only by its samples and the point that it goes to.

    `bound` and `plan` take one, and measure its distance from `fixed_point` in `norm`: "max" or a number p.

    `sample` is given the points of all simulated runs in one array, of shape `(runs, *start.shape)`, and returns a
    sample for each. It keeps no state, and draws each run's noise separately from `rng`. With `batched=False` it is
    given one point at a time, which is far slower.
    """

    def __init__(
        self,
        sample: Sample,
        *,
        start: ArrayLike,
        fixed_point: ArrayLike,
        norm: str | float = "max",
        batched: bool = True,
    ) -> None:
        self._sample, self._batched, self._exponent = sample, batched, _exponent(norm)
        self._start = _finite(_ids.floats(start, "`start`"), "`start`")
        self._point = _finite(flat(fixed_point, self._start.shape, "`fixed_point`"), "`fixed_point`")

    @property
    def fixed_point(self) -> Floats:
        """The point from which errors are measured."""
        return self._point.reshape(self._start.shape).copy()

    def _ask(self, command: str, keywords: dict[str, Any]) -> _native.Answer:
        start = _start_of(keywords, self._start)
        sampler = Sampler(self._sample, self._batched, start, self._point).checked()
        with _call.calling(keywords) as caller:
            question, sampling = (command, _call.keys(keywords)), (sampler.seeded, sampler.batched)
            return _native.measure(question, sampling, (start.ravel(), self._point), self._exponent, caller)


class Contraction:
    """A map `f` that shrinks distances by `lambda_`, and can be sampled with noise. `bound` and `plan` take one.

    `sample(x, rng)` returns `f(x)` plus noise of mean zero, for one point or, if `batched`, as for an `Operator`. With
    it, errors are measured as well as proved. `sigma` bounds that noise in the sense of `noise`, `order` and `hurst`,
    as for `bound`. `norm` is "max" or a number p. Points have the shape of `start`. Unless `fixed_point` is given, it
    is found by iterating `f`.

    The first bound or plan audits these constants, and raises `NoGuaranteeError` if one is refuted. `audit=False`
    takes them on trust.
    """

    def __init__(
        self,
        f: Callable[[Floats], ArrayLike],
        sample: Sample | None = None,
        *,
        start: ArrayLike,
        lambda_: float,
        sigma: float,
        noise: kw.Noise = "additive",
        order: float | None = None,
        hurst: float | None = None,
        norm: str | float = "max",
        fixed_point: ArrayLike | None = None,
        batched: bool = False,
        audit: bool = True,
    ) -> None:
        if batched and sample is None:
            raise SettingError("`batched` has no use without `sample`")
        self._start = _ids.floats(start, "`start`").copy()
        # A function that keeps no state cannot draw noise that depends on its past.
        self._sample = None if noise == "long-range" else sample
        self._batched, self._audits = batched, audit
        self._audit_by_start: dict[bytes, str] = {}
        shape = self._start.shape
        constants: dict[str, Any] = {"lambda_": lambda_, "sigma": sigma, "noise": noise, "dim": self._start.size}
        constants |= {"norm": _exponent(norm), "order": order, "hurst": hurst}
        keys = _call.keys(constants | {"initial_error": 1, "fixed_point_norm": 1})
        point = None if fixed_point is None else flat(fixed_point, shape, "`fixed_point`")
        self._operator = _native.Operator(_on_vectors(f, shape), keys, point)

    @property
    def fixed_point(self) -> Floats:
        """The point that `f` leaves where it is."""
        return self._operator.fixed_point().reshape(self._start.shape)

    def _sampler(self, start: Floats) -> Sampler | None:
        if self._sample is None:
            return None
        return Sampler(self._sample, self._batched, start, self._operator.fixed_point()).checked()

    def _ask(self, command: str, keywords: dict[str, Any]) -> _native.Answer:
        start = _start_of(keywords, self._start)
        sampler = self._sampler(start)
        if sampler is None and "effort" in keywords:
            raise SettingError("`effort` has no use without `sample`, or with long-range noise: nothing is simulated")
        if sampler is None and isinstance(epsilon := keywords.get("epsilon"), str) and epsilon.strip().endswith("%"):
            keywords["epsilon"] = self._share_of_the_largest_entry(epsilon)
        with _call.calling(keywords) as caller:
            question = command, _call.keys(keywords)
            audit = self._audit(sampler, start.ravel()) if self._audits else None
            sampling = None if sampler is None else (sampler.seeded, sampler.batched)
            return self._operator.ask(question, sampling, start.ravel(), audit, caller)

    def _audit(self, sampler: Sampler | None, start: Floats) -> str:
        key = start.tobytes()
        if key not in self._audit_by_start:
            draw = None if sampler is None else sampler.seeded(0)
            try:
                self._audit_by_start[key] = self._operator.audit_before_a_bound(draw, start)
            except NoGuaranteeError as error:
                error.add_note("audit() gives the point that refutes it. Contraction(..., audit=False) skips this.")
                if "sure size" in str(error):
                    error.add_note('For noise with no sure limit, as a Gaussian has none, give noise="sub-gaussian".')
                raise
            except Exception as error:
                error.add_note("This is from the audit, which also tries points far away. audit=False skips it.")
                raise
        return self._audit_by_start[key]

    def _share_of_the_largest_entry(self, percentage: str) -> float:
        try:
            share = float(percentage.strip().removesuffix("%")) / 100
        except ValueError:
            raise SettingError(f'`epsilon` must be a number or a percentage such as "1%", not {percentage!r}') from None
        largest = float(np.abs(self.fixed_point).max()) - self._operator.fixed_point_error()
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

    Without `sample`, the noise is not tested. A false claim comes with the point that refutes it. Passing is
    evidence, and not proof.
    """
    if not isinstance(contraction, Contraction):
        raise TypeError(f"audit() takes a Contraction, not {type(contraction).__name__}")
    start, seed = contraction._start, _call.whole("seed", seed, 0, 2**63)
    sampler = contraction._sampler(start)
    draw = None if sampler is None else sampler.seeded(seed)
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
        self._run.tell(flat(sample, self._shape, "`sample`"))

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
        self._run.tell(flat(sample, self._shape, "`sample`"))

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
