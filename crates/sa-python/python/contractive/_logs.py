"""Logs of transitions, from wherever they are kept."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._extras import is_a
from ._native import Source
from ._tables import columns_of, is_path, table
from .errors import DataError

_NAME_THE_COLUMNS = 'name its columns, as in pandas.DataFrame(steps, columns=["state", "action", "reward", ...])'


def is_minari(log: object) -> bool:
    return is_a(log, "minari", "MinariDataset")


def each(given: Any) -> Sequence[Any]:
    """The logs in one argument, which may be a list of them."""
    if not isinstance(given, list | tuple):
        return [given]
    if given and _is_row(given[0]):
        raise TypeError(f"a list of steps is no log: {_NAME_THE_COLUMNS}")
    return given


def _is_row(value: object) -> bool:
    if isinstance(value, Mapping):
        return any(isinstance(cell, Real) for cell in value.values())
    return isinstance(value, list | tuple | np.ndarray) and columns_of(value) is None


def source(log: Any, name: str) -> Source:
    if is_path(log):
        return Source.path(log)
    columns = _minari_columns(log) if is_minari(log) else log if isinstance(log, Mapping) else columns_of(log)
    if columns is not None:
        return table(name, {**_repeated_index(log), **columns})
    kind = type(log).__name__
    message = f"a log is a path, a data frame, a dict of arrays, a Minari dataset or a monitor, not {kind}"
    if is_a(log, "gymnasium", "Env") or is_a(log, "gymnasium.vector", "VectorEnv"):
        message += ": wrap the environment in a Monitor before it is stepped, and pass that monitor itself"
    elif isinstance(log, np.ndarray):
        message += f": {_NAME_THE_COLUMNS}"
    raise TypeError(message)


def _repeated_index(log: Any) -> dict[str, Any]:
    """A data frame's row numbers, if some recur. They tell a copy of a row from a step that is only alike."""
    if is_a(log, "pandas", "DataFrame") and log.index.name is None and log.index.dtype.kind in "iu":
        return {} if log.index.is_unique else {"index": log.index}
    return {}


def _minari_columns(dataset: Any) -> dict[str, NDArray[Any]]:
    episodes = []
    for episode in dataset.iterate_episodes():
        # There is one more observation than there are actions.
        states = _by_step(episode.observations)
        episodes.append(
            {
                "episode": np.full(len(episode), episode.id),
                "state": states[:-1],
                "action": _by_step(episode.actions),
                "reward": episode.rewards,
                "next_state": states[1:],
                "terminated": episode.terminations,
                "truncated": episode.truncations,
            }
        )
    if not episodes:
        raise DataError("the Minari dataset has no episodes")
    return {heading: np.concatenate([episode[heading] for episode in episodes]) for heading in episodes[0]}


def _by_step(values: Any) -> NDArray[Any]:
    """Minari keeps the values of a tuple or dict space as one array for each part."""
    if isinstance(values, Mapping):
        values = tuple(values[key] for key in sorted(values))
    return np.column_stack([_by_step(part) for part in values]) if isinstance(values, tuple) else np.asarray(values)
