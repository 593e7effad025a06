"""SGD on a data set, whose constants are derived from the data."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _call, _ids, _native
from .contraction import _start_of
from .errors import DataError, SettingError
from .results import Floats


class Regression:
    """SGD for least squares or logistic regression, on one uniform row at each step. `bound` and `plan` take one.

    It minimises the rows' mean loss plus `ridge * |w|**2 / 2`. A row `a` with the target `y` has the "squared" loss
    `(a @ w - y)**2 / 2`, or the "logistic" loss `log(1 + exp(a @ w)) - y * a @ w`. That one needs a `ridge`, and `y` is
    1 for the greater of two labels and 0 for the other. There is no intercept, unless a column is all ones.

    Errors are Euclidean distances from `fixed_point`. Runs begin at zero, unless `bound` or `plan` is given a `start`.
    """

    #: The loss curves by at least this much everywhere, in every direction.
    strong_convexity: float
    #: And by at most this much.
    smoothness: float
    #: The learning rate at step `k`, from 0, is `scale * beta / (k + h) ** power`.
    scale: float

    def __init__(
        self,
        features: ArrayLike,
        targets: ArrayLike,
        *,
        loss: Literal["squared", "logistic"] = "squared",
        ridge: float = 0,
    ) -> None:
        if loss not in ("squared", "logistic"):
            raise SettingError(f'`loss` must be "squared" or "logistic", not {loss!r}')
        rows, column = _ids.floats(features, "`features`"), _ids.floats(targets, "`targets`")
        if rows.ndim != 2 or column.ndim != 1:
            raise DataError(
                f"`features` and `targets` must have the shapes (rows, columns) and (rows,), "
                f"not {rows.shape} and {column.shape}"
            )
        with _call.calling({}) as caller:
            self._sgd = _native.Regression(rows, column, loss == "logistic", _call.number("ridge", ridge), caller)
        self.strong_convexity, self.smoothness, self.scale = self._sgd.constants()

    @property
    def fixed_point(self) -> Floats:
        """The weights that minimise the loss on these rows."""
        return self._sgd.fixed_point()

    def _ask(self, command: str, keywords: dict[str, Any]) -> _native.Answer:
        start = _start_of(keywords, np.zeros_like(self.fixed_point))
        with _call.calling(keywords) as caller:
            return self._sgd.ask((command, _call.keys(keywords)), start, caller)

    def __repr__(self) -> str:
        curvatures = f"{self.strong_convexity:.4g} to {self.smoothness:.4g}"
        return f"<Regression: {self.fixed_point.size} weights, curvature from {curvatures}>"
