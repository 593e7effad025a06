"""Gymnasium's spaces, as ids. Nothing here imports Gymnasium."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _ids
from ._extras import extra, is_a
from ._sides import Axis
from .errors import SettingError

#: A space with more values than this is not listed. An answer then has only the states that were met.
MOST_LISTED = 100_000


def wrappers(env: Any) -> Iterator[Any]:
    while is_a(env, "gymnasium", "Wrapper") or is_a(env, "gymnasium.vector", "VectorWrapper"):
        yield env
        env = env.env


def resets_itself(env: Any) -> bool:
    return any(is_a(wrapper, "gymnasium.wrappers", "Autoreset") for wrapper in wrappers(env))


def time_limit(env: Any) -> int | None:
    """The most steps of an episode, if an environment or a vector of them is known to cut them short."""
    if is_a(env, "gymnasium.vector", "VectorEnv"):
        parts = getattr(env.unwrapped, "envs", None)
        return time_limit(parts[0]) if parts else getattr(env.spec, "max_episode_steps", None)
    limits = [it._max_episode_steps for it in wrappers(env) if is_a(it, "gymnasium.wrappers", "TimeLimit")]
    return min(limits, default=None)


def autoreset_mode(vector: Any) -> str:
    """The name of a vector environment's mode: NEXT_STEP, SAME_STEP or DISABLED."""
    # The metadata is the environment class's own dict, so it has the mode of whichever vector was made last.
    mode = getattr(vector.unwrapped, "autoreset_mode", None) or vector.metadata.get("autoreset_mode")
    if mode is None:
        raise SettingError('`env` does not say how it resets: set env.metadata["autoreset_mode"]')
    return str(extra("gymnasium.vector").AutoresetMode(mode).name)


def _ranges(space: Any) -> list[range] | None:
    """The values of each whole number in a space's elements, or `None` if it is not discrete."""
    if is_a(space, "gymnasium.spaces", "Tuple", "Dict"):
        parts = [_ranges(part) for part in _parts(space)]
        return None if None in parts else [values for part in parts for values in part or []]
    if is_a(space, "gymnasium.spaces", "Discrete"):
        return [range(int(space.start), int(space.start) + int(space.n))]
    if is_a(space, "gymnasium.spaces", "MultiDiscrete"):
        low, high = space.start, space.start + (space.nvec - 1)
    elif is_a(space, "gymnasium.spaces", "MultiBinary"):
        low, high = np.zeros(space.shape), np.ones(space.shape)
    elif is_a(space, "gymnasium.spaces", "Box") and space.dtype.kind in "biu":
        low, high = space.low, space.high
    else:
        return None
    return [range(int(least), int(most) + 1) for least, most in zip(low.flat, high.flat, strict=True)]


def _parts(space: Any) -> list[Any]:
    return list(space.spaces if isinstance(space.spaces, tuple) else space.spaces.values())


def _element(space: Any, numbers: Iterator[int]) -> Any:
    """The element of a space that has the next of these whole numbers."""
    if is_a(space, "gymnasium.spaces", "Discrete"):
        return next(numbers)
    if is_a(space, "gymnasium.spaces", "Tuple"):
        return tuple(_element(part, numbers) for part in space.spaces)
    if is_a(space, "gymnasium.spaces", "Dict"):
        return {key: _element(space[key], numbers) for key in space.spaces}
    return np.fromiter(numbers, space.dtype, math.prod(space.shape)).reshape(space.shape)


def size(space: Any) -> int | None:
    """How many elements a space has, or `None` if it is not discrete."""
    ranges = _ranges(space)
    return None if ranges is None else math.prod(values.stop - values.start for values in ranges)


def elements(space: Any) -> list[Any]:
    """Every element of a small discrete space, with the last number changing fastest."""
    return [_element(space, iter(numbers)) for numbers in itertools.product(*_ranges(space) or [])]


def note_keys(space: Any, order: _ids.KeyOrder) -> None:
    """Makes ids follow the order in which a space has its keys."""
    if is_a(space, "gymnasium.spaces", "Dict"):
        order.values(space.spaces)
    if is_a(space, "gymnasium.spaces", "Tuple", "Dict"):
        for part in _parts(space):
            note_keys(part, order)


def axis(space: Any, order: _ids.KeyOrder) -> Axis | None:
    """The ids of a space's elements, unless there are too many to list."""
    if (size(space) or math.inf) > MOST_LISTED:
        return None
    names = [_ids.name(element, "the space has", order) for element in elements(space)]
    return Axis(names, tuple(map(len, _ranges(space) or [])))


def sizes(observation_space: Any, action_space: Any) -> dict[str, Any]:
    """The keywords `states` and `actions`, as far as spaces of a moderate size settle them."""
    counts = {"states": size(observation_space), "actions": size(action_space)}
    return {key: count for key, count in counts.items() if count is not None and count <= 100_000_000}
