"""Learning with no model: from a simulator, or from a live environment."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _call, _generators, _ids, _native, _sides, _spaces, _tracker
from . import keywords as kw
from ._draws import Draws, Integers, Outcomes
from ._reading import Reading, mask_method
from ._tables import is_path
from .errors import DataError, SettingError
from .results import Learnt

_MOST = 100_000_000
_SHARED = {"discount", "average", "costs", "epsilon", "delta", "seed", "max_samples", "out", "force"}
_SHARED |= {"horizon", "start_states"}
_SHARED |= kw.Declared.__annotations__.keys() - {"states", "actions"}


class Simulator:
    """A vectorised function that draws the outcome of any state and action, for `learn`.

    `step(states, actions, rng)` takes two arrays of integers and a NumPy generator. It returns the arrays
    `(next_states, rewards, terminated)`, with a fresh draw for each entry. If nothing ever ends, `terminated` may be
    left out. States count from 0. `actions` is their number, or a boolean array of states by actions that marks
    those available; a state with none is the end.

    `step` is called with up to 65,536 pairs at once. A run is refused if 32 or more draws of a pair all agree in one
    call, and all agree on something else in another. If `step` takes only a few numbers from `rng` and shows no noise,
    up to 500 small calls are added to look for that; `samples` does not count them. A shared draw can still pass if it
    seldom matters, or is mixed with other noise.

    Noise that does not come from `rng`, or that repeats the last call's, is tested by making the call again, up to 60
    times. It is refused if it never changes, as with a constant seed. Rounding does not count as noise. A seed that is
    set anew for each entry looks like no noise at all, so take all randomness from `rng`.
    """

    def __init__(
        self, step: Callable[[Integers, Integers, np.random.Generator], Any], *, states: int, actions: int | ArrayLike
    ) -> None:
        if not callable(step):
            raise TypeError(f"`step` must be a function, not {type(step).__name__}")
        self.step = step
        self.states = _call.whole("states", states, 1, _MOST)
        self._available: NDArray[np.bool_] | None = None
        if np.ndim(actions) == 0:
            self.actions = _call.whole("actions", actions, 1, _MOST)
            return
        self._available = np.array(actions)
        if self._available.dtype != bool or self._available.shape[:-1] != (self.states,):
            raise SettingError(f"`actions` must be a number, or a boolean array with {states} rows")
        self.actions = self._available.shape[1]

    def __repr__(self) -> str:
        return f"<Simulator: {self.states} states, {self.actions} actions>"

    def _draw(self, rng: np.random.Generator, states: Integers, actions: Integers) -> Outcomes:
        count = len(states)
        outcome = self.step(states, actions, rng)
        if not isinstance(outcome, tuple | list) or len(outcome) not in (2, 3):
            raise DataError("`step` must return the three arrays (next_states, rewards, terminated)")
        after, rewards, ended = (*outcome, False)[:3]
        for what, array in ("next_states", after), ("rewards", rewards), ("terminated", ended):
            # One reward or next state for a whole batch is most likely one draw, used again and again.
            if np.shape(array) != (count,) and (what != "terminated" or np.ndim(array) or count == 0):
                raise DataError(f"`step` returned {what} of shape {np.shape(array)} for {count} states")
        ended = np.broadcast_to(_ids.indices(ended, "the `terminated` of `step`", 2) == 1, count)
        after = _ids.indices(np.where(ended, 0, after), "the next_states of `step`", self.states)
        if self._available is not None:
            ended = ended | ~np.asarray(self._available.any(axis=1))[after]
        return after, _ids.floats(rewards, "the rewards of `step`"), ended


def _seed(keywords: dict[str, Any]) -> int:
    return _call.whole("seed", keywords.get("seed", 0), 0, 2**64 - 1)


def _check(given: Any, known: set[str], what: str) -> dict[str, Any]:
    keywords = _call.check_keywords("learn", given, kw.Learn.__annotations__.keys() | _call.KEYWORDS["learn"])
    keywords = {key: value for key, value in keywords.items() if value is not False or key in ("mask", "progress")}
    for key in sorted(keywords.keys() - known - {"threads", "progress"}):
        raise SettingError(f"`{key}` has no use with {what}")
    return keywords


def side(key: str, value: Any, states: _sides.Axis | None, actions: _sides.Axis) -> _native.Source | None:
    if value is None:
        return None
    return _native.Source.path(value) if is_path(value) else _sides.for_a_log(key, value, states, actions)


def simulate(simulator: Simulator, given: Any) -> _native.Answer:
    keywords = _check(given, _SHARED | {"q"}, "a Simulator")
    keywords |= {"states": simulator.states, "actions": simulator.actions}
    q = keywords.pop("q", None)
    if q is not None:
        q = side("q", q, _sides.Axis.counting([simulator.states]), _sides.Axis.counting([simulator.actions]))
    start = side("start_states", keywords.pop("start_states", None), None, _sides.Axis.counting([simulator.actions]))
    available = simulator._available
    sets = None if available is None else [np.flatnonzero(row).tolist() for row in available]
    draw = Draws(simulator._draw, _seed(keywords))
    with _call.calling(keywords) as caller:
        return _native.simulate(draw, _call.keys(keywords), sets, q, start, caller)


class _Driver:
    """What the compiled module needs in order to step an environment."""

    def __init__(self, env: Any, reading: Reading, seed: int) -> None:
        guard = self._guard = _generators.Guard(env)
        self.step = guard.step
        self._reading = reading
        self._mask_method = mask_method(env)
        observation, info = guard.reset(seed=seed)
        self._first: tuple[Any, Any] | None = observation, info
        self.actions = _spaces.elements(env.action_space)
        self.action_names = reading.actions.names
        self.listed_states = reading.states.names if reading.states else []
        self.state = reading.state
        self.state_name = reading.state_name
        has_masks = reading.find_mask(observation, info, self._mask_method) is not None
        self.new_mask = self._new_mask if has_masks else None

    def reset(self) -> Any:
        first, self._first = self._first, None
        return first or self._guard.reset()

    def _new_mask(self, state: str, observation: Any, info: dict[str, Any]) -> list[int] | None:
        is_new = state not in self._reading.masks
        mask = self._reading.find_mask(observation, info, self._mask_method)
        if mask is None:
            return None
        self._reading.note_mask(state, mask)
        return np.flatnonzero(list(self._reading.masks[state])).tolist() if is_new else None


def explore(env: Any, given: Any) -> Learnt:
    keywords = _check(given, _SHARED | {"state", "mask", "states", "episodes"}, "an environment")
    keywords.pop("episodes", None)
    reading = Reading(env.observation_space, env.action_space, keywords.pop("state", None), keywords.pop("mask", None))
    start = side("start_states", keywords.pop("start_states", None), reading.states, reading.actions)
    keywords = reading.sizes | keywords
    with _call.calling(keywords) as caller:
        answer = _native.explore(_Driver(env, reading, _seed(keywords)), _call.keys(keywords), start, caller)
    learnt = Learnt(answer)._ordered_by(reading.key_order)
    for monitor in filter(_tracker.is_monitor, _spaces.wrappers(env)):
        learnt._fitted_to = monitor.tracker.counts().fingerprints()
    return learnt
