"""Policies, Q-tables and the other inputs that the command line takes as side files."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _ids
from ._extras import is_a
from ._native import Source
from ._tables import Coded, columns_of, is_path, table
from .errors import DataError
from .results import Result

#: The keywords that may be given in memory, with a model and with a log.
OF_A_MODEL = ("policy", "behaviour", "features", "sampling", "start_states", "q")
OF_A_LOG = ("policy", "fixed_policy", "baseline", "q", "start_states", "actions", "ends", "pair_ranges")
_POLICIES = ("policy", "fixed_policy", "baseline", "behaviour")


@dataclass(frozen=True)
class Axis:
    """The states or the actions that an array runs over: their ids in order, and the shape that they fill."""

    names: Sequence[str]
    shape: tuple[int, ...]

    @staticmethod
    def counting(shape: Sequence[int]) -> "Axis":
        """Ids that count from 0, or tuples of them."""
        places = itertools.product(*(map(str, range(size)) for size in shape))
        return Axis([place[0] if len(place) == 1 else _ids.spell(place) for place in places], tuple(shape))


def take(keywords: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    """Removes those of the keywords that are given in memory, and returns them."""
    given = [key for key in keys if keywords.get(key) is not None and not is_path(keywords[key])]
    return {key: keywords.pop(key) for key in given if not (key == "actions" and np.isscalar(keywords[key]))}


def for_a_model(key: str, value: Any) -> Source:
    """An array has a row for each of the model's states, in order."""
    name = f"`{key}`"
    if callable(value):
        raise TypeError(f"with a model, {name} cannot be a function: give a dict, an array, a data frame or a path")
    columns = _named(key, value, None)
    if columns is not None:
        return table(name, columns)
    if key in _POLICIES and _dimensions(value) == 1:
        return table(name, {"action": _coded(value)})
    return Source.arrays(name, [(key, _ids.floats(value, name))])


def for_a_log(
    key: str, value: Any, states: Axis | None = None, actions: Axis | None = None, order: _ids.KeyOrder | None = None
) -> Source:
    """An array is indexed by ids that count from 0, unless the axes say otherwise."""
    columns = _named(key, value, actions)
    if columns is not None:
        return table(f"`{key}`", columns, order)
    columns = _indexed(key, value, states, actions, order)
    is_numbered = {
        "state": states is None and key != "ends",
        "action": actions is None and "action" in columns and len(columns) > 2,
    }
    return table(f"`{key}`", columns, order, [heading for heading in is_numbered if is_numbered[heading]])


def _dimensions(value: Any) -> int:
    try:
        return np.ndim(value)
    except ValueError:
        return 1


def _coded(values: Iterable[object]) -> Coded:
    names = list(map(_ids.spell, values))
    return Coded(np.arange(len(names)), names)


def _named(key: str, value: Any, actions: Axis | None) -> Mapping[Any, Any] | None:
    """The columns of whatever names its states itself."""
    if isinstance(value, Result):
        return value.columns()
    if is_a(value, "pandas", "Series") or key in (*_POLICIES, "q") and _is_wide(value):
        value = _from_pandas(key, value)
    if not isinstance(value, Mapping):
        return columns_of(value)
    if "state" in value and _dimensions(value["state"]) > 0:
        return value
    if actions is not None:
        # An environment's ids have truth values as numbers.
        value = {_ids.as_number(state): entry for state, entry in value.items()}
    if key == "features":
        matrix = _ids.floats(list(value.values()), "`features`").reshape(len(value), -1)
        return {"state": _coded(value)} | {f"feature {index}": column for index, column in enumerate(matrix.T)}
    if key == "start_states" or key == "sampling" and not all(isinstance(pair, tuple) for pair in value):
        return {"state": _coded(value), "probability": _ids.floats(list(value.values()), f"`{key}`")}
    if key == "ends":
        return {"state": _coded(value), "terminated": list(value.values())}
    return _by_pair(key, value, actions)


def _is_wide(frame: Any) -> bool:
    """Whether it is a data frame with a column for each action, and not one with a column of actions."""
    if not is_a(frame, "pandas", "DataFrame") or _action_level([*frame.index.names, *frame.columns]) is not None:
        return False
    numbers = frame.drop(columns="state", errors="ignore")
    if _action_level(frame.columns.names) is not None or not any(isinstance(it, str) for it in numbers.columns):
        return True
    if numbers.shape[1] < 2 or any(dtype.kind != "f" for dtype in numbers.dtypes):
        return False
    # Ids that came from one array of floats would be in the first two columns.
    return any(it.dtype.kind != "f" or (it % 1 != 0).any() for _, it in frame.iloc[:, :2].items())


def _action_level(names: Iterable[Any]) -> int | None:
    return next((place for place, name in enumerate(names) if str(name).lower() == "action"), None)


def _from_pandas(key: str, value: Any) -> dict[Any, Any]:
    """A series or a wide frame, by state and then perhaps by action."""
    if value.ndim == 2 and "state" in value.columns:
        value = value.set_index("state")
    if not value.index.is_unique:
        raise DataError(f"`{key}` has the index {value.index[value.index.duplicated()].tolist()[0]!r} twice")
    if value.ndim == 2:
        return {state: row.dropna().to_dict() for state, row in value.iterrows()}
    level = _action_level(value.index.names)
    has_numbers = value.dtype.kind != "O" and (key == "q" or value.dtype.kind == "f" and (value % 1 > 0).any())
    if value.index.nlevels == 1 or key not in (*_POLICIES, "q") or level is None and not has_numbers:
        return value.to_dict()
    nested: dict[Any, Any] = {}
    for (*state,), number in value.items():
        action = state.pop(-1 if level is None else level)
        nested.setdefault(tuple(state), {})[action] = number
    return nested


def _by_pair(key: str, mapping: Mapping[Any, Any], actions: Axis | None) -> dict[str, Any]:
    rows = [row for item in mapping.items() for row in _rows(key, *item, actions)]
    chosen = (row[1] if actions is None else _ids.as_number(row[1]) for row in rows)
    columns: dict[str, Any] = {"state": _coded(row[0] for row in rows), "action": _coded(chosen)}
    if key == "actions":
        return columns
    numbers = _ids.floats([row[2] for row in rows], f"`{key}`")
    if numbers.shape[1:] != ((2,) if key == "pair_ranges" else ()):
        raise DataError(f"`{key}` needs {'a range (low, high)' if key == 'pair_ranges' else 'a number'} for each pair")
    if key == "pair_ranges":
        return columns | {"low": numbers[:, 0], "high": numbers[:, 1]}
    return columns | {"value" if key == "q" else "probability": numbers}


def _rows(key: str, state: Any, entry: Any, actions: Axis | None) -> Iterable[tuple[Any, Any, Any]]:
    """The rows of state, action and number that one item of a dict stands for."""
    if isinstance(entry, Mapping):
        return [(state, action, number) for action, number in entry.items()]
    if key == "actions":
        if not isinstance(entry, Iterable) or isinstance(entry, str):
            raise DataError(f"`actions` must map each state to a list of its actions, not to {entry!r}")
        return [(state, action, None) for action in entry]
    is_policy = key in _POLICIES
    if is_policy and (_dimensions(entry) == 0 or isinstance(entry, tuple) or _is_an_action(entry, actions)):
        return [] if entry is None else [(state, _ids.name(entry, f"`{key}` has the action"), 1.0)]
    if is_policy or key == "q" and _dimensions(entry) > 0:
        numbers = _ids.floats(entry, f"`{key}`").ravel()
        names = (actions or Axis.counting(numbers.shape)).names
        if len(names) != len(numbers):
            raise DataError(
                f"`{key}` has {len(numbers)} numbers for state {state!r}, but there are {len(names)} actions"
            )
        return zip(itertools.repeat(state), names, numbers, strict=False)
    if not isinstance(state, tuple) or len(state) != 2:
        raise DataError(f"`{key}` must map (state, action) to its entry, or a state to one for each action: {state!r}")
    return [(*state, entry)]


def _is_an_action(entry: Any, actions: Axis | None) -> bool:
    """Whether a vector is one action of several parts, and not a probability for each action."""
    return actions is not None and np.size(entry) == len(actions.shape) != len(actions.names)


def _indexed(
    key: str, value: Any, states: Axis | None, actions: Axis | None, order: _ids.KeyOrder | None
) -> dict[str, Any]:
    name = f"`{key}`"
    if key == "ends":
        value = list(value) if isinstance(value, Iterable) else None
        if value is None or any(isinstance(state, bool | np.bool_) for state in value):
            raise DataError('`ends` must be "unseen", a table, or a list of the states that end an episode')
        return {"state": _coded(value)}
    if key in ("actions", "pair_ranges") or _dimensions(value) == 0:
        raise TypeError(f"{name} cannot be given as {type(value).__name__}: give a dict, a data frame or a path")

    is_policy = key in _POLICIES
    shape = (len(value),) if _dimensions(value) == 1 else np.shape(value)
    is_by_state = len(shape) == 1 or states is not None and shape == states.shape
    if key == "start_states" or is_policy and is_by_state:
        states = _fitting(name, shape, states)
        column = Coded(np.arange(len(states.names)), states.names)
        if not is_policy:
            return {"state": column, "probability": _ids.floats(value, name).ravel()}
        chosen = value if len(shape) == 1 else np.ravel(value)
        names = (_ids.name(action, f"{name} has the action", order) for action in chosen)
        return {"state": column, "action": _coded(names)}

    numbers = _ids.floats(value, name)
    if numbers.ndim < 2:
        raise DataError(f"{name} must be an array of states by actions, but has the shape {shape}")
    split = -len(actions.shape) if actions and shape[-len(actions.shape) :] == actions.shape else -1
    states, actions = _fitting(name, shape[:split], states), _fitting(name, shape[split:], actions, "actions")
    state, action = np.divmod(np.arange(numbers.size), len(actions.names))
    columns: dict[str, Any] = {"state": Coded(state, states.names), "action": Coded(action, actions.names)}
    return columns | {"probability" if is_policy else "value": numbers.ravel()}


def _fitting(name: str, shape: tuple[int, ...], axis: Axis | None, what: str = "states") -> Axis:
    if axis is None:
        return Axis.counting(shape)
    if shape not in (axis.shape, (len(axis.names),)):
        raise DataError(f"{name} has the shape {shape} for its {what}, but the environment's is {axis.shape}")
    return axis
