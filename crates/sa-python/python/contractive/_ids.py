"""The ids of states and actions: Python's values on one side, and the text of a table on the other."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from .errors import DataError

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,18}")
#: From here on, floats skip whole numbers.
_EXACT_FLOATS = 2.0**53


class KeyOrder:
    """The order in which a dict's values make an id: that of the first dict, or space, that had the same keys."""

    def __init__(self, orders: Iterable[Sequence[str]] = (), is_sorted: bool = False) -> None:
        #: Pickles of the first release sorted the keys.
        self._is_sorted = is_sorted
        self._orders = {frozenset(order): tuple(order) for order in orders}

    def values(self, mapping: Mapping[Any, Any]) -> list[Any]:
        """A dict's values, in order."""
        named = {str(key): mapping[key] for key in (sorted(mapping) if self._is_sorted else mapping)}
        return [named[key] for key in self._orders.setdefault(frozenset(named), tuple(named))]

    def orders(self) -> list[list[str]]:
        return list(map(list, self._orders.values()))

    def adopt(self, other: "KeyOrder") -> None:
        """Takes on another's orders, which must agree with its own."""
        self._is_sorted |= other._is_sorted
        for keys, order in other._orders.items():
            if self._orders.setdefault(keys, order) != order:
                raise DataError(f"one input orders a dict's keys as {self._orders[keys]}, and another as {order}")


def spell(value: object, order: KeyOrder | None = None) -> str:
    """A value as a table would hold it. A missing one is the empty text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str):
        # The readers trim cells, and the spaces of a board such as "X O  " matter.
        return value if value == value.strip() else json.dumps(value, ensure_ascii=False)
    if isinstance(value, Mapping):
        value = (order or KeyOrder()).values(value)
    if isinstance(value, tuple | list):
        text = _native.tuple_id([_part(part, order) for part in value])
        return text[1:-1] if len(value) == 1 else text
    if isinstance(value, float):
        if abs(value) >= _EXACT_FLOATS:
            return f"{value:.16e}"
        return "" if value != value else str(int(value)) if value.is_integer() else repr(value)
    if isinstance(value, Enum) and isinstance(value, int):
        return str(int(value))
    return "" if value is None else str(value)


def _part(part: object, order: KeyOrder | None) -> tuple[str, bool]:
    """A part of a tuple, and whether it is plain text."""
    return (part, True) if isinstance(part, str) else (spell(as_number(part), order), False)


def as_number(value: object) -> object:
    """A truth value as a space has it, and anything else as it is."""
    return int(value) if isinstance(value, bool | np.bool_) else value


def _has_no_name(value: object) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return any(map(_has_no_name, value))
    if isinstance(value, float):
        return not value.is_integer() or abs(value) >= _EXACT_FLOATS
    # The text of any other object need not tell it from the rest: it may be an address, or be cut short.
    return not isinstance(value, int | str | bytes | Enum)


def name(value: object, what: str, order: KeyOrder | None = None) -> str:
    """The id of a live state or action. `what` begins the message if it cannot be one."""
    text = "" if _has_no_name(value) else spell(as_number(value), order)
    if not text:
        raise DataError(f"{what} {value!r}, but an id is a whole number, a text or a tuple of them")
    return text


def parse(names: Sequence[str | None]) -> NDArray[Any]:
    """Ids as integers if they all are, and otherwise as objects: tuples of integers, or text.

    Among integers that are not negative, a missing id is -1. Otherwise it is `None`.
    """
    values = {text: _parse(text) for text in set(names) if text is not None}
    if all(isinstance(value, int) for value in values.values()):
        if None not in names or all(value >= 0 for value in values.values()):
            return np.array([-1 if text is None else values[text] for text in names], dtype=np.int64)
    elif not all(isinstance(value, tuple) for value in values.values()):
        return objects(names)
    return objects(None if text is None else values[text] for text in names)


def _parse(text: str) -> Any:
    if _WHOLE.fullmatch(text) and -(2**63) <= int(text) < 2**63:
        return int(text)
    parts = text[1:-1].split(", ")
    if text[:1] + text[-1:] == "()" and all(map(_WHOLE.fullmatch, parts)):
        return tuple(map(int, parts))
    return text


def objects(values: Iterable[object]) -> NDArray[Any]:
    """A vector of objects, even if they are tuples of one length."""
    return np.fromiter(values, dtype=object)


def floats(value: ArrayLike, what: str) -> NDArray[np.float64]:
    """An array of real numbers."""
    try:
        array = np.asarray(value)
        if array.dtype.kind in "biufO":
            return np.require(array, np.float64, "A")
        reason = f"it holds {array.dtype}"
    except (TypeError, ValueError) as error:
        reason = str(error)
    raise DataError(f"{what} must be an array of real numbers: {reason}")


def indices(value: ArrayLike, what: str, limit: int) -> NDArray[np.int64]:
    """An array of whole numbers from 0 to `limit - 1`. Nothing is rounded."""
    array = value if isinstance(value, np.ndarray) and value.dtype.kind in "iu" else floats(value, what)
    is_good = (array >= 0) & (array < limit)
    if array.dtype.kind == "f":
        is_good &= array == np.floor(array)
    if not is_good.all():
        raise DataError(f"{what} must be whole numbers from 0 to {limit - 1}, not {array[~is_good][0]}")
    return np.require(array, np.int64, "A")
