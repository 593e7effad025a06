"""Reading an environment: its states, its actions and its action masks."""

import copy
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from . import _ids, _spaces
from ._sides import Axis
from .errors import DataError, SettingError

#: `mask(observation, info)` says which actions are available. By default the environment is searched for one.
Mask = Callable[[Any, dict[str, Any]], Any] | bool | None


class Reading:
    """How an environment's observations and actions become ids."""

    def __init__(
        self, observation_space: Any, action_space: Any, state: Callable[[Any], Any] | None, mask: Mask
    ) -> None:
        if state is not None and not callable(state):
            raise SettingError(f"`state` must be a function from an observation to a state, not {state!r}")
        if not (mask is None or isinstance(mask, bool) or callable(mask)):
            raise SettingError(f"`mask` must be False, or a function of an observation and its info, not {mask!r}")
        if state is None and _spaces.size(observation_space) is None:
            raise SettingError(
                f"the observation space {observation_space} is not discrete: give `state`, a function from an "
                "observation to a state"
            )
        self.key_order = _ids.KeyOrder()
        for space in observation_space, action_space:
            _spaces.note_keys(space, self.key_order)
        actions = _spaces.axis(action_space, self.key_order)
        if actions is None:
            raise SettingError(f"the action space {action_space} of `env` is not discrete, or is too large to try")
        self.state = state
        self.mask = mask
        self.actions = actions
        self.states = None if state else _spaces.axis(observation_space, self.key_order)
        self.sizes = _spaces.sizes(None if state else observation_space, action_space)
        #: By id: each state that was met, as it was first given.
        self.met: dict[str, Any] = {}
        #: By id: which actions a state has, as a byte for each.
        self.masks: dict[str, bytes] = {}
        self._known_states = set(self.states.names) if self.states else None
        self._known_actions = set(actions.names)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "key_order" not in state:
            self.key_order = _ids.KeyOrder(is_sorted=True)
            for met in self.met.values():
                _ids.spell(met, self.key_order)

    def state_name(self, state: Any) -> str:
        name = _ids.name(state, "`state` returned" if self.state else "the observation is", self.key_order)
        if name not in self.met:
            if self._known_states is not None and name not in self._known_states:
                raise DataError(f"the observation {state!r} is not in the environment's observation space")
            self.met[name] = copy.deepcopy(state)
        return name

    def action_name(self, action: Any) -> str:
        name = _ids.name(action, "the action is", self.key_order)
        if name not in self._known_actions:
            raise DataError(f"the action {action!r} is not in the environment's action space")
        return name

    def find_mask(self, observation: Any, info: dict[str, Any], method: Callable[[], Any] | None) -> Any:
        """The mask of the state that an environment is in, if it has one. `method` is its `action_masks`."""
        if callable(self.mask):
            return self.mask(observation, info)
        if self.mask is False:
            return None
        for place in (info, observation):
            if isinstance(place, dict) and "action_mask" in place:
                return place["action_mask"]
        return method() if method else None

    def _flags(self, mask: Any) -> bytes:
        """A byte for each action. The mask of an action in parts may have flags for each part's values instead."""
        sizes, count = self.actions.shape, len(self.actions.names)
        if isinstance(mask, Mapping):
            mask = tuple(self.key_order.values(mask))
        if len(sizes) > 1 and isinstance(mask, tuple | list) and tuple(map(np.size, mask)) == sizes:
            is_a_table = isinstance(mask, list) and sizes == (2, 2)
            if not is_a_table:
                return _combined(mask)
        try:
            flags = np.asarray(mask, dtype=bool)
        except ValueError:
            raise DataError(f"the action mask {mask!r} does not fit actions of the shape {sizes}") from None
        if len(sizes) > 1 and flags.shape == (sum(sizes),):
            # Stable-Baselines3 lays the masks of the parts end to end.
            combined = _combined(np.split(flags, np.cumsum(sizes)[:-1]))
            if len(flags) == count and combined != flags.tobytes():
                raise DataError(
                    f"the action mask {flags.astype(int)} may have a flag for each action, or for each value of each "
                    f"part: give `mask`, a function to a tuple of the parts' masks or to an array of the shape {sizes}"
                )
            return combined
        if flags.size != count:
            raise DataError(
                f"the action mask has {flags.size} entries for {count} actions: give `mask`, as a function or as False"
            )
        return flags.tobytes()

    def note_mask(self, state: str, mask: Any) -> None:
        flags = self._flags(mask)
        if self.masks.get(state) == flags:
            return
        if state in self.masks:
            raise DataError(
                f"state {state} came with two different action masks, so it does not tell all that matters: give a "
                "finer `state`, or `mask=False`"
            )
        if not any(flags):
            raise DataError(f"the action mask allows nothing in state {state}, though the episode has not ended")
        self.masks[state] = flags


class NoReading(Reading):
    """For spaces that are not discrete, where only the returns are kept."""

    def __init__(self) -> None:
        self.key_order = _ids.KeyOrder()
        self.state = self.states = None
        self.mask = False
        self.actions = Axis.counting([1])
        self.sizes, self.met, self.masks = {}, {}, {}


def for_a_monitor(observation_space: Any, action_space: Any, state: Callable[[Any], Any] | None, mask: Mask) -> Reading:
    """A monitor keeps only the returns, if the spaces are not discrete and nothing says how to read them."""
    is_discrete = _spaces.size(observation_space) is not None and _spaces.size(action_space) is not None
    return Reading(observation_space, action_space, state, mask) if is_discrete or state or mask else NoReading()


def _combined(parts: Any) -> bytes:
    """The actions whose every part is allowed."""
    return functools.reduce(np.logical_and.outer, [np.asarray(part, dtype=bool).ravel() for part in parts]).tobytes()


def mask_method(env: Any) -> Callable[[], Any] | None:
    """An environment's `action_masks`, which is where Stable-Baselines3 looks for masks."""
    return env.get_wrapper_attr("action_masks") if env.has_wrapper_attr("action_masks") else None
