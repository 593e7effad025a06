"""Data frames and arrays as columns. No loop in Python runs over their rows."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray

from . import _ids
from ._extras import extra, is_a
from ._native import Source
from .errors import DataError


class Coded(NamedTuple):
    """A column of text. Each row has its place in `names`, or -1 if it is missing."""

    codes: NDArray[np.int64]
    names: Sequence[str]


class _Distinct(NamedTuple):
    """The same, before the values are spelt."""

    codes: NDArray[np.int64]
    values: Sequence[object]


def is_path(value: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(value, str | os.PathLike)


def columns_of(value: Any) -> dict[Any, Any] | None:
    """The columns of a data frame, an Arrow table or a structured array, or `None` for anything else."""
    if is_a(value, "polars", "LazyFrame"):
        value = value.collect()
    if is_a(value, "polars", "DataFrame"):
        return dict(value.to_dict())
    if is_a(value, "pandas", "DataFrame"):
        if value.columns.has_duplicates:
            raise DataError(f"the data frame has two columns `{value.columns[value.columns.duplicated()][0]}`")
        levels = [level for level in value.index.names if level is not None and level not in value.columns]
        return {level: value.index.get_level_values(level) for level in levels} | dict(value.items())
    if is_a(value, "pyarrow", "Table", "RecordBatch"):
        return dict(zip(value.column_names, value.columns, strict=True))
    if isinstance(value, np.ndarray) and value.dtype.names:
        return {heading: value[heading] for heading in value.dtype.names}
    return None


def table(name: str, columns: Mapping[Any, Any]) -> Source:
    """Columns of any library, ready for the readers."""
    cells = {str(heading): _cells(column, f"{name}: the column `{heading}`") for heading, column in columns.items()}
    distinct = [column.values for column in cells.values() if isinstance(column, _Distinct)]
    # As in a file, spaces around a cell do not count, unless they are all that tells two cells apart.
    spell = _ids.spell if any(map(_differ_by_spaces, distinct)) else _spell_trimmed
    for heading, column in cells.items():
        if isinstance(column, _Distinct):
            cells[heading] = Coded(column.codes, list(map(spell, column.values)))
    return Source.columns(name, list(cells.items()))


def _differ_by_spaces(values: Sequence[object]) -> bool:
    texts = {value for value in values if isinstance(value, str)}
    return len({text.strip() for text in texts}) < len(texts)


def _spell_trimmed(value: object) -> str:
    return value if isinstance(value, str) else _ids.spell(value)


def _cells(column: Any, what: str) -> Any:
    if isinstance(column, Coded):
        return column
    if is_a(column, "polars", "Series") and str(column.dtype).startswith(("String", "Categorical", "Enum")):
        column = column.cast(str)
        values = column.drop_nulls().unique(maintain_order=True).to_list()
        codes = column.cast(extra("polars").Enum(values)).to_physical().cast(int).fill_null(-1)
        return _Distinct(codes.to_numpy(), values)
    if is_a(column, "pandas", "Series", "Index") and column.dtype.kind == "O":
        try:
            codes, values = column.factorize()
            return _Distinct(codes.astype(np.int64, copy=False), list(values))
        except (TypeError, NotImplementedError):
            pass  # Its cells are lists or arrays.
    array = _array(column)
    if array.ndim == 0:
        raise DataError(f"{what} must have a cell for each row, but is {column!r}")
    if array.ndim > 1:
        rows = array.reshape(len(array), int(np.prod(array.shape[1:])))
        return _cells(rows[:, 0], what) if rows.shape[1] == 1 else _distinct(list(map(tuple, rows.tolist())))
    match array.dtype.kind:
        case "b":
            return array != 0
        case "i" | "u" if array.dtype != np.uint64 or array.max(initial=0) < 2**63:
            return np.require(array, np.int64, "A")
        case "f" if not _may_be_rounded(column, array):
            return np.require(array, np.float64, "A")
        case "f":
            return _distinct(column.to_pylist() if hasattr(column, "to_pylist") else column.to_list())
        case "M":
            return Coded(np.where(np.isnat(array), -1, np.arange(len(array))), np.datetime_as_string(array).tolist())
        case "m":
            return array / np.timedelta64(1, "s")
        case "S":
            return _distinct(np.char.decode(array).tolist())
    return _distinct(array.tolist())


def _array(column: Any) -> NDArray[Any]:
    if isinstance(column, list | tuple):
        # NumPy would turn a mixture into text, and large integers into floats.
        kinds = set(map(type, column))
        if len(kinds) > 1 or not all(issubclass(kind, bool | float | np.generic) for kind in kinds):
            return _ids.objects(column)
    if isinstance(column, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(column), np.array(None), column.data.astype(object))
    return np.asarray(column)


def _may_be_rounded(column: Any, array: NDArray[Any]) -> bool:
    """Whether it held integers, which became floats to make room for a missing value, and lost digits."""
    kind = str(getattr(column, "dtype", getattr(column, "type", ""))).lower()
    return "int" in kind and bool((np.abs(array) >= 2.0**53).any())


def _distinct(cells: list[Any]) -> _Distinct:
    try:
        places = dict.fromkeys(cells, 0)
    except TypeError:
        cells = list(map(_ids.spell, cells))
        places = dict.fromkeys(cells, 0)
    places = dict(zip(places, range(len(places)), strict=True))
    return _Distinct(np.fromiter(map(places.__getitem__, cells), np.int64, len(cells)), list(places))
