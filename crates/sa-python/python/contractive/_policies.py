"""A policy as something that acts: a function, or a table of the states of a discrete space."""

import bisect
import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _call, _ids, _native, _sides
from ._tables import is_path
from .errors import DataError

#: Random numbers are drawn this many at a time.
_DRAWS = 4096


def name(policy: Any, otherwise: str) -> str:
    """What an answer calls a policy."""
    if is_path(policy):
        return "the uniform policy" if policy == "uniform" else os.fsdecode(policy)
    own = getattr(policy, "__name__", None) if callable(policy) else None
    return f"`{own}`" if isinstance(own, str) and own.isidentifier() else otherwise


class Table:
    """Looks up the action for a state, and draws it if there are several.

    `actions` has the actions in the order of `action_axis`, and `name_of` gives the id of a state.
    """

    def __init__(
        self,
        key: str,
        policy: Any,
        state_axis: _sides.Axis | None,
        action_axis: _sides.Axis,
        actions: Sequence[Any],
        name_of: Callable[[Any], str],
        order: _ids.KeyOrder | None,
        rng: np.random.Generator,
    ) -> None:
        self._key, self._name_of = key, name_of
        if is_path(policy):
            self.source = _native.Source.path(policy)
        else:
            self.source = _sides.for_a_log(key, policy, state_axis, action_axis, order)
        self.any_action = actions[0]
        by_name = dict(zip(action_axis.names, actions, strict=True))
        #: By step, or `None` for every step, and state: the actions, and their probabilities summed from the first.
        self._rows: dict[tuple[int | None, str], tuple[list[Any], list[float]]] = {}
        for step, state, action, share in _native.policy_rows(self.source, _call.keys({})):
            if share > 0:
                if action not in by_name:
                    raise DataError(f"`{key}` takes the action {action} in state {state}, but there is no such action")
                choices, sums = self._rows.setdefault((step, state), ([], []))
                choices.append(by_name[action])
                sums.append(share + (sums[-1] if sums else 0))
        self._has_steps = any(step is not None for step, _ in self._rows)
        self._names: dict[Any, str] = {}
        self._draws = itertools.chain.from_iterable(rng.random(_DRAWS).tolist() for _ in itertools.count())

    def __call__(self, state: Any, step: int) -> Any:
        try:
            state_name = self._names[state]
        except KeyError:
            state_name = self._names[state] = self._name_of(state)
        except TypeError:
            state_name = self._name_of(state)
        row = self._rows.get((step if self._has_steps else None, state_name))
        if row is None:
            when = f" at step {step}" if self._has_steps else ""
            raise DataError(f"`{self._key}` has no action for state {state_name}{when}, which an episode reached")
        choices, sums = row
        return (
            choices[0]
            if len(choices) == 1
            else choices[bisect.bisect(sums, next(self._draws) * sums[-1], hi=len(sums) - 1)]
        )


def merged(is_second: Any, first: Any, second: Any) -> Any:
    """Two batches of actions as one, which takes some lanes from the second."""
    if isinstance(first, Mapping):
        return {key: merged(is_second, part, second[key]) for key, part in first.items()}
    if isinstance(first, tuple):
        return tuple(merged(is_second, *parts) for parts in zip(first, second, strict=True))
    return np.where(is_second, np.asarray(second).T, np.asarray(first).T).T
