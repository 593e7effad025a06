"""What the functions return. Each key of a command's JSON is an attribute of its result."""

import html
import json
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from . import _ids, _native, _plots
from ._extras import extra
from .errors import NoGuaranteeError, SettingError

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

Floats = NDArray[np.float64]

#: How JSON holds the numbers that it has no words for.
_NOT_FINITE = ("inf", "-inf", "NaN")
#: Keys that hold ids or other text, in which "inf" is no number.
_TEXT = frozenset(["state", "action", "name", "title", "facts", "unknown", "study", "problem", "notes"])
#: A longer text is shown without its middle.
_MOST_LINES = 60


class Record(dict[str, Any]):
    """A part of a result: a dict whose keys are also attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name] if name in self else self[name.rstrip("_").replace("_", "-")]
        except KeyError:
            raise AttributeError(f"there is no {name!r} among {list(self)}") from None


def _is_number(value: object) -> bool:
    return type(value) in (int, float) or isinstance(value, str) and value in _NOT_FINITE


def _converted(key: str, value: Any) -> Any:
    """JSON with its objects as records, and its lists of numbers as arrays."""
    if key in _TEXT:
        return value
    if key in ("estimate", "standard_error") and value is None:
        return np.nan
    if isinstance(value, dict):
        return Record((key, _converted(key, item)) for key, item in value.items())
    if isinstance(value, list):
        if value and all(map(_is_number, value)):
            return np.array(value, dtype=None if all(type(item) is int for item in value) else np.float64)
        return [_converted(key, item) for item in value]
    return float(value) if value in _NOT_FINITE else value


class _Unpickled:
    """Stands in for the compiled module's answer, with all its forms made."""

    def __init__(self, answer: "_native.Answer | _Unpickled") -> None:
        self._json = answer.json()
        self._text = answer.text()
        self._table = answer.table()

    def json(self) -> bytes:
        return self._json

    def text(self) -> str:
        return self._text

    def table(self) -> list[tuple[str, Any]]:
        return [(heading, cells.copy()) for heading, cells in self._table]

    def values(self) -> Floats | None:
        return None


class Result:
    """An answer. It prints as the command does, and it pickles."""

    def __init__(self, answer: _native.Answer) -> None:
        self._answer: _native.Answer | _Unpickled = answer
        failure: Any = answer.failure()
        if failure is not None:
            failure.result = self
            failure.add_note("The result was not saved. It is this exception's attribute `result`.")
            raise failure

    def to_dict(self) -> dict[str, Any]:
        """The command's JSON. Ids are text there, and so are "inf" and "-inf"."""
        return json.loads(self._answer.json())

    def columns(self) -> dict[str, Any]:
        """The table that the command saves, by column."""
        return dict(self._answer.table())

    def to_frame(self) -> "pandas.DataFrame":
        """That table, as a pandas data frame."""
        pandas = extra("pandas")
        columns = self.columns()
        for heading in columns.keys() & {"state", "action"}:
            ids = _ids.parse(columns[heading])
            is_missing = np.array([text is None for text in columns[heading]], dtype=bool)
            columns[heading] = (
                pandas.arrays.IntegerArray(ids, is_missing) if is_missing.any() and ids.dtype != object else ids
            )
        return pandas.DataFrame(columns)

    @cached_property
    def _json(self) -> dict[str, Any]:
        return self.to_dict()

    def _attribute(self, key: str) -> Any:
        return _converted(key, self._json[key])

    def _missing(self, name: str) -> Exception:
        return AttributeError(f"this {type(self).__name__} has no {name!r}; it has {', '.join(self._json)}")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        key = name.rstrip("_")
        if key not in self._json:
            raise self._missing(name)
        self.__dict__[name] = self._attribute(key)
        return self.__dict__[name]

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *("lambda_" if key == "lambda" else key for key in self._json)})

    def __getstate__(self) -> dict[str, Any]:
        return {"_answer": _Unpickled(self._answer)}

    def __str__(self) -> str:
        return self._answer.text().rstrip()

    def __repr__(self) -> str:
        lines = str(self).splitlines()
        if len(lines) > _MOST_LINES:
            half = _MOST_LINES // 2
            lines[half:-half] = [f"... {len(lines) - _MOST_LINES} more lines: print() shows them all"]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return f"<div><strong>{type(self).__name__}</strong><pre>{html.escape(repr(self))}</pre></div>"


class ByState(Result):
    """A result with arrays by state. Their rows follow `states`, and their columns `actions`.

    An entry for an action that a state lacks is NaN, and so is an estimate that the data do not give. A state with no
    action has -1 in a `policy` of integers, and otherwise `None`.

    A row's number is its state's id only for a model of arrays, a simulator, and an environment with a `Discrete`
    space from 0 of up to 100,000 states.
    """

    policy: NDArray[Any]
    q_values: Floats
    #: With a `horizon`: the policy's actions by step and then state. `policy` is its first row.
    policy_by_step: NDArray[Any]
    _key_order: _ids.KeyOrder | None = None
    #: The environment's time limit, if the values count steps beyond it.
    _limit_left_out: int | None = None

    def _beside_limit(self, limit: int | None, horizon: float | None) -> Self:
        """Has the text begin by saying so, if the `horizon` leaves an environment's time limit out."""
        if limit is not None and (horizon is None or float(horizon) > limit):
            self._limit_left_out = limit
        return self

    def __str__(self) -> str:
        limit = self._limit_left_out
        preface = (
            f"The environment's time limit of {limit} steps is left out: values are those of episodes that go on past "
            f"it. For the return up to the limit, give horizon={limit}.\n\n"
        )
        return (preface if limit else "") + super().__str__()

    @cached_property
    def _fitted_to(self) -> str | None:
        """The fingerprints of the steps from which the policy may have been learnt."""
        return self._answer.fitted_to() if isinstance(self._answer, _native.Answer) else None

    def _ordered_by(self, order: _ids.KeyOrder) -> Self:
        """Has a state that is a dict looked up by the order of keys that its id was made with."""
        self._key_order = order
        return self

    def __getstate__(self) -> dict[str, Any]:
        kept = ("_key_order", "_fitted_to", "_limit_left_out")
        return super().__getstate__() | {name: getattr(self, name) for name in kept}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update({"_key_order": _ids.KeyOrder(is_sorted=True)} | state)

    def _name(self, state: object) -> str:
        # A table spells a truth value out, and a space has it as a number.
        is_spelt_out = isinstance(state, bool | np.bool_) and str(state) in self._rows
        return str(state) if is_spelt_out else _ids.name(state, "the state is", self._key_order)

    @cached_property
    def values(self) -> Floats:
        """Each state's value."""
        values = self._answer.values()
        return self.__getattr__("values") if values is None else values

    def _by_id(self, key: str) -> dict[str, Any]:
        if key not in self._json:
            raise self._missing(key)
        return self._json[key]

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {state: row for row, state in enumerate(self._by_id("values"))}

    @cached_property
    def _action_names(self) -> list[str]:
        names = list(dict.fromkeys(action for row in self._by_id("q_values").values() for action in row))
        ids = _ids.parse(names)
        is_text = any(isinstance(action, str) for action in ids)
        return names if is_text else [names[place] for place in np.argsort(ids)]

    @cached_property
    def states(self) -> NDArray[Any]:
        """The ids of the states: integers, tuples of integers, or text."""
        return _ids.parse(list(self._rows))

    @cached_property
    def actions(self) -> NDArray[Any]:
        """The ids of the actions."""
        return _ids.parse(self._action_names)

    def index(self, state: object) -> int:
        """The row of a state."""
        try:
            return self._rows[self._name(state)]
        except KeyError:
            raise KeyError(f"the result has no state {state!r}") from None

    def action(self, state: object, step: int | None = None) -> Any:
        """The policy's action in a state, or `None` if it has none there. A `horizon` needs the `step`, from 0."""
        row, by_step = self.index(state), self._json.get("policy_by_step")
        if by_step is None:
            named, actions = self._by_id("policy"), self.policy
        elif step is not None and 0 <= step < len(by_step):
            named, actions = by_step[step], self.policy_by_step[step]
        else:
            raise SettingError(f"with a horizon the action depends on `step`, from 0 to {len(by_step) - 1}, not {step}")
        return None if named[self._name(state)] is None else actions[row : row + 1].tolist()[0]

    def _attribute(self, key: str) -> Any:
        value = self._json[key]
        if key == "policy_by_step":
            return _ids.parse([step[state] for step in value for state in self._rows]).reshape(len(value), -1)
        if not isinstance(value, dict) or "values" not in self._json or value.keys() != self._rows.keys():
            return super()._attribute(key)
        entries = [value[state] for state in self._rows]
        if key == "policy":
            return _ids.parse(entries)
        if all(isinstance(entry, Mapping) for entry in entries):
            rows = [[entry.get(action, np.nan) for action in self._action_names] for entry in entries]
            return np.array(rows, dtype=np.float64)
        is_exact = all(isinstance(entry, int) for entry in entries)
        return np.array(entries, dtype=None if is_exact else np.float64)

    def _errors(self) -> tuple[Floats, Floats] | None:
        if "lower" in self._json:
            return self.lower, self.upper
        return (self.values - self.radius, self.values + self.radius) if "radius" in self._json else None

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws each state's value, with the interval that is proved for it."""
        return _plots.by_state(ax, list(self._rows), self.values, self._errors())


class Solution(ByState):
    """What `solve` returns."""

    error_bound: float
    #: With `average`, by state. `values` is then the bias.
    gain: Floats


class Learnt(ByState):
    """What `learn` returns. All its claims hold together, except with probability `delta`."""

    certified: bool
    radius: float
    #: If a run by counts is not certified: the counted model's values, whether or not they are fair estimates.
    counted_values: Floats
    policy_loss: float
    #: From an environment or from `start_states`: `estimate`, `lower` and `upper`, for the best value from the start.
    start: Record
    proved_optimal: NDArray[np.bool_]
    samples: int
    delta: float


class Certificate(ByState):
    """What `certify` returns. All its bounds hold together, except with probability `delta`.

    If the steps refute an assumption it is `withdrawn`, and to ask for a bound raises `NoGuaranteeError`.
    """

    certified: bool
    withdrawn: bool
    lower: Floats
    upper: Floats
    #: `estimate`, `lower` and `upper`, for the value from the start, and a `standard_error` that is no guarantee.
    start: Record
    policy_lower: float
    policy_loss: float
    #: `at_least` and `at_most`, for the largest error of `q`.
    q_error: Record
    proved_optimal: NDArray[np.bool_]
    samples: int
    #: The values of the model that the steps count, whether or not they are fair estimates.
    counted_values: Floats
    #: The share of the policy's visits that the steps never show.
    uncovered: float
    #: `lower` and `upper`: the method that gave each end of `start`.
    methods: Record
    #: `kind` and `state`: what the start is.
    start_from: Record
    #: How many steps were cut off before their next state.
    cut_offs: int
    #: How many were not counted, as under a seed that was used before.
    left_out: int
    delta: float
    assumes: list[str]

    def _missing(self, name: str) -> Exception:
        if not self._json["withdrawn"]:
            return super()._missing(name)
        return _WithdrawnError(f"the certificate is withdrawn: {self._json['violation']['message']}")


class _WithdrawnError(NoGuaranteeError, AttributeError):
    """It is an `AttributeError` too, for `hasattr` and for a notebook's completion."""


class Evaluation(Result):
    """What `evaluate` returns. Its interval holds except with probability `delta`, even if it is not `certified`."""

    #: Whether `epsilon` was reached.
    certified: bool
    #: `estimate`, `lower` and `upper`, for the mean return.
    start: Record
    #: Until it is certified, `more` and its `unit`: about how many more episodes it would take.
    needs: Record | None
    episodes: int
    samples: int
    delta: float
    assumes: list[str]


class Comparison(Result):
    """What `compare` returns. Its three intervals hold together, except with probability `delta`."""

    #: "better", "worse" or "undecided".
    verdict: str
    #: `estimate`, `lower` and `upper`, for the policy's value less the baseline's.
    difference: Record
    #: The same for the policy's value from the start, and for the baseline's.
    start: Record
    baseline: Record
    #: While it is undecided, `more` and its `unit`: about how much more data would decide.
    needs: Record | None
    #: By state, the policy's action, if it was found from the log.
    policy: Record | None
    #: Those of both policies.
    episodes: int
    samples: int
    delta: float
    assumes: list[str]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the two values, each with its interval."""
        rows = [(it.estimate, it.lower, it.upper) for it in (self.start, self.baseline)]
        estimates, lower, upper = np.array(rows).T
        ax = _plots.by_state(ax, ["policy", "baseline"], estimates, (lower, upper))
        ax.set_xlabel("")
        return ax


class Bounds(Result):
    """What `bound` returns."""

    at: NDArray[np.int64]
    #: At each step, the least bound on the largest error that holds at all steps at once.
    best: Floats
    #: Only for a `Contraction`: whether it was `audited`, and the claims `not_refuted` and `inconclusive`.
    audit: Record
    #: By name. Each `applies` and has an `error` at each step, or has a `reason`. An envelope may have a `split`: its
    #: bounds on the `averaged_noise`, and on the error of the `auxiliary` iterate.
    bounds: Record
    #: What run it is about: its `draws`, `behaviour`, `ties` and `restarts`.
    run: Record
    #: Set if the stepsize stops the learning.
    stall: Record | None

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws each bound that applies against the steps."""
        return _plots.bounds(ax, self.at, self.bounds.values())


class Envelope(Result):
    """What `envelope` returns. Each bound holds in the same sense as the one on the averaged noise."""

    at: NDArray[np.int64]
    error: Floats
    averaged_noise: Floats
    #: On the error of the iterate less its averaged noise.
    auxiliary: Floats


class Plan(Result):
    """What `plan` returns. The learning rate at step `k`, from 0, is `scale * beta / (k + h) ** power`."""

    steps: int
    error: float
    beta: float
    h: float
    power: float
    scale: float
    #: The error in plain values, where it has one.
    plain_error: float | None
    #: Only for a `Contraction`: whether it was `audited`, and the claims `not_refuted` and `inconclusive`.
    audit: Record
    #: A plan for the same goal at the constant rate `beta`, if one was found. It has its own `steps` and `epsilon`.
    constant_rate: Record | None
    #: The same for the mean of the iterates after the step `polyak`.
    averaged: Record | None
    #: What run it is about: its `draws`, `behaviour`, `ties` and `restarts`.
    run: Record
    #: Set if the stepsize stops the learning.
    stall: Record | None


class Validation(Result):
    """What `validate` and `merge` return. `at`, `rms_error` and `bounds` are those of the first case."""

    passed: bool
    at: NDArray[np.int64]
    rms_error: Floats
    bounds: Record
    cases: list[Record]
    #: Only with several algorithms. Its `entrants` have each case's `samples`, `error_from` and `norm`.
    race: Record
    #: What run it is about: its `draws`, `behaviour`, `ties` and `restarts`.
    run: Record
    #: Set if the stepsize stops the learning.
    stall: Record | None

    def plot(self, ax: "Axes | None" = None, case: int | None = None) -> "Axes":
        """Draws one case's measured error against each bound that applies.

        The default is the first case or, for several algorithms, the error of each against its samples.
        """
        race = getattr(self, "race", None)
        if race is not None and case is None:
            return _plots.race(ax, race.entrants, self.cases)
        return _plots.case(ax, self.cases[case or 0])


class Audit(Result):
    """What `audit` returns."""

    passed: bool
    #: Each has a `claim` and a `verdict`. One that fails has the `point` that refutes it.
    findings: list[Record]


class Catalogue(Result):
    """What `problems` returns."""

    problems: list[Record]
