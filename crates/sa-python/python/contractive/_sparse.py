"""Transition matrices, sparse or with a row for each pair, as lists of outcomes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _ids
from ._extras import extra, is_a
from .errors import DataError, SettingError

_MOST_ACTIONS = 100_000_000


def _is_matrix(value: object) -> bool:
    return is_a(value, "scipy.sparse", "sparray", "spmatrix")


def is_sparse(value: Any) -> bool:
    """Whether it is a sparse array, or a list with one among its matrices."""
    is_list = isinstance(value, list | tuple) or isinstance(value, np.ndarray) and value.dtype == object
    return _is_matrix(value) or is_list and np.iterable(value) and any(map(_is_matrix, value))


def _stacked(value: Any, name: str) -> tuple[Any, tuple[int, ...]]:
    """One matrix with all the rows, and the shape that they had."""
    if not is_sparse(value):
        array = _ids.floats(value, name)
        return array.reshape(-1, array.shape[-1]) if array.ndim == 3 else array, array.shape
    sparse = extra("scipy.sparse")
    if _is_matrix(value):
        return sparse.csr_array(value.reshape((-1, value.shape[-1]))), value.shape
    matrices = [sparse.csr_array(matrix) for matrix in value]
    shapes = {matrix.shape for matrix in matrices}
    if len(shapes) > 1:
        raise DataError(f"the matrices of {name} have different shapes: {sorted(shapes)}")
    return sparse.csr_array(sparse.vstack(matrices)), (len(matrices), *matrices[0].shape)


def _pairs(shape: tuple[int, ...], layout: str | None, s_indices: Any, a_indices: Any) -> tuple[Any, Any]:
    """The state and the action of each row."""
    states = shape[-1]
    if s_indices is not None or a_indices is not None:
        if len(shape) != 2 or np.shape(s_indices) != shape[:1] or np.shape(a_indices) != shape[:1]:
            raise DataError(f"`s_indices` and `a_indices` must each have an entry for each row of {shape}")
        return _ids.indices(s_indices, "`s_indices`", states), _ids.indices(a_indices, "`a_indices`", _MOST_ACTIONS)
    if layout not in (None, "pymdptoolbox", "quantecon"):
        raise SettingError(f'`layout` must be "pymdptoolbox" or "quantecon", not {layout!r}')
    rows = int(np.prod(shape[:-1]))
    by_action = layout == "pymdptoolbox" if layout else len(shape) == 3 and shape[1] == states
    if not rows or not states or rows % states or len(shape) == 3 and shape[int(by_action)] != states:
        raise DataError(f"`transitions` has the shape {shape}, which has no row for each action of each state")
    if by_action:
        action, state = np.divmod(np.arange(rows), states)
        return state, action
    return np.divmod(np.arange(rows), rows // states)


def outcomes(
    transitions: Any, rewards: Any = None, layout: str | None = None, s_indices: Any = None, a_indices: Any = None
) -> tuple[int, list[NDArray[np.uintp]], list[NDArray[np.float64]]]:
    """The number of states; each outcome's state, action and next state; and its probability and reward."""
    matrix, shape = _stacked(transitions, "`transitions`")
    if len(shape) not in (2, 3):
        raise DataError(f"`transitions` has the shape {shape}, but needs two or three axes")
    if layout is None and _is_matrix(transitions) and len(shape) == 3 and 1 < shape[0] == shape[1]:
        raise SettingError("there are as many actions as states, so give `layout`")
    state, action = _pairs(shape, layout, s_indices, a_indices)
    if _is_matrix(matrix):
        entries = matrix.tocoo()
        row, after, probability = entries.row, entries.col, _ids.floats(entries.data, "`transitions`")
    else:
        row, after = np.nonzero(matrix)
        probability = matrix[row, after]

    numbers, reward_shape = _stacked(rewards, "`rewards`")
    states = shape[-1]
    if reward_shape == state.shape and (s_indices is not None or reward_shape != (states,)):
        reward = _dense(numbers).ravel()[row]
    elif reward_shape == (states,):
        reward = _dense(numbers).ravel()[state[row]]
    elif reward_shape == shape:
        reward = numbers[row, after]
    elif reward_shape == (states, action.max(initial=0) + 1):
        reward = _dense(numbers)[state[row], action[row]]
    else:
        raise DataError(f"`rewards` has the shape {reward_shape}, which does not go with transitions of {shape}")
    ids = [np.asarray(index, dtype=np.uintp) for index in (state[row], action[row], after)]
    return states, ids, [probability, _ids.floats(_dense(reward), "`rewards`").ravel()]


def _dense(value: Any) -> Any:
    return value.toarray() if _is_matrix(value) else value
