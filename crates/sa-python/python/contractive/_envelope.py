"""An envelope from a bound on the averaged noise that the user has proved."""

from collections.abc import Callable, Sequence

import numpy as np

from . import _call, _native
from .errors import SettingError
from .results import Envelope


def envelope(
    averaged_noise: Callable[[int, float], float],
    *,
    at: float | Sequence[float],
    lambda_: float,
    initial_error: float,
    beta: float,
    h: float = 1,
    power: float = 1,
    sure_range: float | None = None,
) -> Envelope:
    """The bounds at the steps `at` that follow from your own bound on the averaged noise.

    The iteration is `x += s * (f(x) + M - x)`, where `s = beta / (k + h) ** power` and `f` shrinks distances by
    `lambda_`. The averaged noise follows `xi += s * (M - xi)` from 0, and `M` may have any tails, memory or bias.
    `sure_range` is an error that no run can exceed.

    `averaged_noise(k, r)` is called once for each `k` from 1, in order, and bounds the norm of `xi` after `k` steps.
    `r` is the bound on the error after `k - 1` steps. Your bound may suppose that each earlier iterate was within its
    own `r`, and must not look at the run. It is taken on trust. If it holds in root mean square, or at all steps at
    once except with some probability, then so do the results.
    """
    steps = [_call.whole("at", step, 0, 2**63) for step in np.ravel(np.array(at, dtype=object))]
    if not steps:
        raise SettingError("`at` is empty")
    if not callable(averaged_noise):
        raise TypeError(f"`averaged_noise` must be a function of k and r, not {type(averaged_noise).__name__}")
    reach = None if sure_range is None else _call.number("sure_range", sure_range)
    constants = _call.number("lambda_", lambda_), _call.number("initial_error", initial_error), reach
    stepsize = _call.number("beta", beta), _call.number("h", h), _call.number("power", power)
    return Envelope(_native.envelope(averaged_noise, steps, constants, stepsize))
