"""Logs of transitions, from wherever they are kept."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _call, _ids
from ._extras import is_a
from ._native import Luck, Source
from ._tables import columns_of, flattened, is_path, log_table
from .errors import DataError

_NAME_THE_COLUMNS = 'name its columns, as in pandas.DataFrame(steps, columns=["state", "action", "reward", ...])'


class Seeds:
    """The seeds whose random numbers are counted already, and how many steps were left out for repeating them."""

    def __init__(self, used: Iterable[str]) -> None:
        self.luck = Luck(1, list(used), None)
        self.left_out = 0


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


def source(log: Any, name: str, order: _ids.KeyOrder, seeds: Seeds) -> Source:
    """`seeds` gains the log's own."""
    if is_path(log):
        return Source.path(log)
    if is_minari(log):
        return log_table(name, _minari_columns(log, name, order, seeds), order)
    columns = _buffer_arrays(log) or (log if isinstance(log, Mapping) else columns_of(log))
    if columns is not None:
        flat = flattened(columns)
        if isinstance(flat.get("step_type"), list):
            flat["step_type"] = [kind.value if isinstance(kind, Enum) else kind for kind in flat["step_type"]]
        return log_table(name, _unnamed_index(log) | flat, order)
    kind = type(log).__name__
    message = f"a log is a path, a data frame, a dict of arrays, a Minari dataset or a monitor, not {kind}"
    if is_a(log, "gymnasium", "Env") or is_a(log, "gymnasium.vector", "VectorEnv"):
        message += ": wrap the environment in a Monitor before it is stepped, and pass that monitor itself"
    elif isinstance(log, np.ndarray):
        message += f": {_NAME_THE_COLUMNS}"
    raise TypeError(message)


def _buffer_arrays(log: Any) -> dict[str, Any] | None:
    """The arrays of a buffer of Stable-Baselines3 or of its `vars`, with how far it has been written."""
    attributes = log if isinstance(log, dict) else getattr(log, "__dict__", {})
    if not {"rewards", "pos", "full"} <= attributes.keys() or np.ndim(attributes["pos"]) > 0:
        return None

    def holds_steps(value: Any) -> bool:
        return all(map(holds_steps, value.values())) if isinstance(value, dict) else isinstance(value, np.ndarray)

    arrays = {key: value for key, value in attributes.items() if holds_steps(value)}
    return arrays | {"pos": attributes["pos"], "full": attributes["full"]}


def _unnamed_index(log: Any) -> dict[str, Any]:
    """The levels of a data frame's index that have no name, unless they only number its rows from 0."""
    if not is_a(log, "pandas", "DataFrame"):
        return {}
    index = log.index
    if index.names == [None] and index.dtype.kind in "iu":
        # They tell a copy of a row from a step that is only alike, and show a shuffle or a part of another log.
        is_plain = index.is_unique and index.is_monotonic_increasing and (index.empty or index[-1] == len(index) - 1)
        return {} if is_plain else {"index": index}
    return {f"level_{level}": index.get_level_values(level) for level, name in enumerate(index.names) if name is None}


def _fresh_episodes(dataset: Any, name: str, seeds: Seeds) -> Iterator[Any]:
    """The episodes whose random numbers are new. One without a seed goes on with those of the one before."""
    records = dataset.storage.get_episode_metadata(dataset.episode_indices)
    is_replay, replays, met = False, 0, set()
    for episode, record in zip(dataset.iterate_episodes(), records, strict=True):
        if record.get("seed") is not None:
            is_replay = bool(seeds.luck.end_reset([(0, str(int(record["seed"])))], []))
            seeds.luck.begin_step()
        if is_replay or episode.id in met:
            replays, seeds.left_out = replays + 1, seeds.left_out + len(episode)
        else:
            met.add(episode.id)
            yield episode
    if replays and not met:
        raise DataError(f"{name} has only seeds that another log has, so the same random numbers would count twice")
    if replays:
        _call.warn(f"{name}: episodes left out, as their seed was used before and so repeats its luck: {replays}")


def _minari_columns(dataset: Any, name: str, order: _ids.KeyOrder, seeds: Seeds) -> dict[str, NDArray[Any]]:
    episodes = []
    for episode in _fresh_episodes(dataset, name, seeds):
        # There is one more observation than there are actions.
        states = _by_step(episode.observations, order)
        episodes.append(
            {
                "episode": np.full(len(episode), episode.id),
                "state": states[:-1],
                "action": _by_step(episode.actions, order),
                "reward": episode.rewards,
                "next_state": states[1:],
                "terminated": episode.terminations,
                "truncated": episode.truncations,
            }
        )
    if not episodes:
        raise DataError("the Minari dataset has no episodes")
    return {heading: np.concatenate([episode[heading] for episode in episodes]) for heading in episodes[0]}


def _by_step(values: Any, order: _ids.KeyOrder) -> NDArray[Any]:
    """Minari keeps the values of a tuple or dict space as one array for each part."""
    if isinstance(values, Mapping):
        values = tuple(order.values(values))
    if not isinstance(values, tuple):
        return np.asarray(values)
    parts = [_by_step(part, order) for part in values]
    # A type that all the parts share could round some of them.
    kind = parts[0].dtype if len({part.dtype for part in parts}) == 1 else object
    return np.hstack([part.reshape(len(part), -1).astype(kind) for part in parts])
