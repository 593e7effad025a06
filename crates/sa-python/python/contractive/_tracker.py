"""What the two monitors share: the counts, and the questions that are put to them."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from . import _call, _native, _sides
from ._reading import Reading
from .errors import DataError, SettingError
from .results import Certificate

#: A monitor sees how each step ended, so it needs none of the keywords that tell a log's rows apart.
KEYWORDS = _call.KEYWORDS["certify"] - {"time_limit", "ends", "autoreset"}


class Tracker:
    """Counts the steps of some environments, each in a lane of its own."""

    def __init__(self, lanes: int, reading: Reading, keywords: Mapping[str, Any]) -> None:
        self.reading = reading
        self.declared = reading.sizes | _call.check_keywords("Monitor", keywords, KEYWORDS)
        self._lanes = lanes
        #: The lanes whose random numbers repeat earlier ones.
        self._replaying: set[int] = set()
        #: By seed: the lane that it was given to, and the steps counted by then.
        self.seeds: dict[int, tuple[int, int]] = {}
        self.recorder = self._recorder(None)
        if reading.states:
            self.recorder.list_states(reading.states.names)
        # A slip should not wait until the training is over.
        checked = self.declared.copy()
        for key in ("threads", "progress", "out", "force", *_sides.take(checked, _sides.OF_A_LOG)):
            checked.pop(key, None)
        _native.check_certify(_call.keys(checked))

    def _recorder(self, saved: bytes | None) -> _native.Recorder:
        costs = bool(self.declared.get("costs"))
        return _native.Recorder(self._lanes, self.reading.state_name, self.reading.action_name, costs, saved)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"recorder": self.recorder.save()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.recorder = self._recorder(state["recorder"])

    def seed(self, lane: int, seed: int | None) -> None:
        """A lane's environment was given this seed."""
        if seed is None:
            return
        use = lane, self.recorder.steps()
        if self.seeds.setdefault(int(seed), use) == use:
            self._replaying.discard(lane)
        else:
            self._replaying.add(lane)
            _call.warn(
                f"the seed {seed} was used before, so the environment repeats its random numbers. Its steps are not "
                "counted until it has a new seed. Give a seed to the first reset only"
            )

    def start(self, lane: int, observation: Any, mask: Any) -> None:
        """An episode begins."""
        self.recorder.leave(lane)
        if lane not in self._replaying:
            state = self.reading.state
            self.recorder.start(lane, state(observation) if state else observation)
            self.note_mask(lane, mask)

    def note_mask(self, lane: int, mask: Any) -> None:
        state = None if mask is None else self.recorder.state(lane)
        if state is not None:
            try:
                self.reading.note_mask(state, mask)
            except DataError as error:
                self.recorder.refuse(str(error))

    def state(self, observation: Any, terminated: Any) -> Any:
        """The state that a step reached."""
        if self.reading.state is None or terminated:
            return observation
        try:
            return self.reading.state(observation)
        except Exception as error:
            self.recorder.refuse(f"`state` raised {error!r}")
            raise

    def certify(self, keywords: Mapping[str, Any]) -> Certificate:
        return certify([self], [], _call.check_keywords("certify", keywords, KEYWORDS))


def _masks(trackers: Sequence[Tracker]) -> _native.Source | None:
    """The actions of each state that has a mask. A mask that an agent has ignored restricts nothing."""
    names = trackers[0].reading.actions.names
    allowed: dict[str, list[str]] = {}
    for tracker in trackers:
        for state, flags in tracker.reading.masks.items():
            actions = list(itertools.compress(names, flags))
            if allowed.setdefault(state, actions) != actions:
                raise DataError(f"the monitors have different action masks for state {state}")
    tried = (pair for tracker in trackers for pair in tracker.recorder.pairs())
    if not allowed or any(action not in allowed.get(state, names) for state, action in tried):
        return None
    return _sides.for_a_log("actions", allowed)


def certify(trackers: Sequence[Tracker], logs: Sequence[_native.Source], given: dict[str, Any]) -> Certificate:
    """What monitors and logs prove together. The keywords add to those of the first monitor."""
    counts = [tracker.recorder.counts() for tracker in trackers]
    for seed, times in Counter(seed for tracker in trackers for seed in tracker.seeds).items():
        if times > 1:
            raise DataError(f"two of the monitors had the seed {seed}, so the same random numbers would count twice")
    states = actions = None
    if trackers:
        if given.get("costs") and not trackers[0].declared.get("costs"):
            raise SettingError("`costs` must be given when the monitor is made")
        given = trackers[0].declared | given
        states, actions = trackers[0].reading.states, trackers[0].reading.actions

    tables = {}
    for key, value in _sides.take(given, _sides.OF_A_LOG).items():
        if callable(value) and trackers:
            met = {name: state for tracker in trackers for name, state in tracker.reading.met.items()}
            value = {name: value(state) for name, state in met.items()}
        tables[_call.option(key)] = _sides.for_a_log(key, value, states, actions)
    if actions and not logs and given.get("actions") == len(actions.names) and (masks := _masks(trackers)):
        tables["masks"] = masks
    with _call.calling(given) as caller:
        return Certificate(_native.certify(logs, counts, _call.keys(given), tables, caller))
