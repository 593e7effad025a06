"""Data frames and arrays as columns. No loop in Python runs over their rows."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray

from . import _call, _ids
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
        levels = [level for level in value.index.names if level is not None and level not in value.columns]
        return _by_heading([*((level, value.index.get_level_values(level)) for level in levels), *value.items()])
    if is_a(value, "pyarrow", "Table", "RecordBatch"):
        return _by_heading(zip(value.column_names, value.columns, strict=True))
    if isinstance(value, np.ndarray) and value.dtype.names:
        return {heading: value[heading] for heading in value.dtype.names}
    return None


def _by_heading(columns: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """A key of several levels becomes a heading with dots."""
    named = [
        (".".join(str(level) for level in key if level != "") if isinstance(key, tuple) else str(key), column)
        for key, column in columns
    ]
    for heading, times in Counter(heading for heading, _ in named).items():
        if times > 1:
            raise DataError(f"there are two columns `{heading}`")
    return dict(named)


def flattened(columns: Mapping[Any, Any]) -> dict[str, Any]:
    """Nested columns, under headings such as `next.observation`."""
    flat: list[tuple[Any, Any]] = []
    for heading, column in _by_heading(columns.items()).items():
        inner = column if isinstance(column, Mapping) else _fields_of_a_step(column)
        if inner is None:
            flat.append((heading, column))
        else:
            flat += [((heading, key), part) for key, part in flattened(inner).items()]
    return _by_heading(flat)


def _fields_of_a_step(column: Any) -> dict[str, Any] | None:
    """The fields of a column of structures that hold a reward, as TorchRL's `next` does. Any other is an id."""
    fields: dict[str, Any] = {}
    if is_a(column, "pyarrow", "Array", "ChunkedArray") and extra("pyarrow").types.is_struct(column.type):
        fields = dict(zip((field.name for field in column.type), column.flatten(), strict=True))
    elif is_a(column, "polars", "Series") and str(column.dtype).startswith("Struct"):
        fields = column.struct.unnest().to_dict()
    return fields if "reward" in fields else None


def table(
    name: str, columns: Mapping[Any, Any], order: _ids.KeyOrder | None = None, numbered: Sequence[str] = ()
) -> Source:
    """Columns of any library, ready for the readers. The ids of those in `numbered` are only an array's indices."""
    return Source.columns(name, list(_all_cells(name, columns, order or _ids.KeyOrder()).items()), numbered)


def log_table(name: str, columns: Mapping[str, Any], order: _ids.KeyOrder) -> Source:
    """The same for the arrays of a log, which may have further axes for environments or for the parts of an id."""
    is_side_by_side = all(_has_further_axes(column) for column in columns.values() if not np.isscalar(column))
    flat, shapes = {}, {}
    for heading, column in columns.items():
        if np.isscalar(column) or column is None or hasattr(column, "shape") and len(column.shape) == 0:
            column = np.asarray(column)
        elif is_side_by_side and isinstance(column, list | tuple):
            column = np.stack(column)
        elif hasattr(column, "__array__") and len(getattr(column, "shape", ())) > 1:
            column = np.asanyarray(column)
        # Rows of text stay whole where they can, as the spaces in them may matter.
        if isinstance(column, np.ndarray) and (is_side_by_side or column.ndim == 0 or column.dtype.kind in "biuf"):
            shapes[heading], column = column.shape, column.reshape(-1)
        flat[heading] = column
    cells = _all_cells(name, flat, order)
    source, notes = Source.log(name, [(heading, column, shapes.get(heading)) for heading, column in cells.items()])
    for note in notes:
        _call.warn(note)
    return source


def _has_further_axes(column: Any) -> bool:
    if isinstance(column, list | tuple):
        is_of_arrays = set(map(type, column)) == {np.ndarray}
        return is_of_arrays and column[0].ndim > 0 and len({(row.shape, row.dtype) for row in column}) == 1
    return len(getattr(column, "shape", ())) > 1


def _all_cells(name: str, columns: Mapping[Any, Any], order: _ids.KeyOrder) -> dict[str, Any]:
    named = _by_heading(columns.items()).items()
    cells = {heading: _cells(column, f"{name}: the column `{heading}`", order) for heading, column in named}
    distinct = [column.values for column in cells.values() if isinstance(column, _Distinct)]
    # As in a file, spaces around a cell do not count, unless they are all that tells two cells apart.
    spell = _ids.spell if any(map(_differ_by_spaces, distinct)) else _spell_trimmed
    for heading, column in cells.items():
        if isinstance(column, _Distinct):
            cells[heading] = Coded(column.codes, [spell(value, order) for value in column.values])
    return cells


def _differ_by_spaces(values: Sequence[object]) -> bool:
    texts = {value for value in values if isinstance(value, str)}
    return len({text.strip() for text in texts}) < len(texts)


def _spell_trimmed(value: object, order: _ids.KeyOrder | None = None) -> str:
    return value if isinstance(value, str) else _ids.spell(value, order)


def _cells(column: Any, what: str, order: _ids.KeyOrder) -> Any:
    if isinstance(column, Coded):
        return column
    if is_a(getattr(column, "dtype", None), "pandas", "ArrowDtype"):
        column = extra("pyarrow").array(column.array)
    # NumPy would lose the nulls of a dictionary, and round the whole numbers of a list that has one.
    if is_a(column, "pyarrow", "Array", "ChunkedArray"):
        types = extra("pyarrow").types
        if types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if types.is_nested(column.type):
            return _distinct(column.to_pylist(), order)
    if is_a(column, "polars", "Series") and str(column.dtype).startswith(("Struct", "List")):
        return _distinct(column.to_list(), order)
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
        return (
            _cells(rows[:, 0], what, order) if rows.shape[1] == 1 else _distinct(list(map(tuple, rows.tolist())), order)
        )
    match array.dtype.kind:
        case "b":
            return array != 0
        case "i" | "u" if array.dtype != np.uint64 or array.max(initial=0) < 2**63:
            return np.require(array, np.int64, "A")
        case "f" if not _may_be_rounded(column, array):
            return np.require(array, np.float64, "A")
        case "f":
            return _distinct(column.to_pylist() if hasattr(column, "to_pylist") else column.to_list(), order)
        case "M":
            return Coded(np.where(np.isnat(array), -1, np.arange(len(array))), np.datetime_as_string(array).tolist())
        case "m":
            return array / np.timedelta64(1, "s")
        case "S":
            return _distinct(np.char.decode(array).tolist(), order)
    return _distinct(array.tolist(), order)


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


def _distinct(cells: list[Any], order: _ids.KeyOrder) -> _Distinct:
    try:
        places = dict.fromkeys(cells, 0)
    except TypeError:
        cells = [_ids.spell(cell, order) for cell in cells]
        places = dict.fromkeys(cells, 0)
    places = dict(zip(places, range(len(places)), strict=True))
    return _Distinct(np.fromiter(map(places.__getitem__, cells), np.int64, len(cells)), list(places))
