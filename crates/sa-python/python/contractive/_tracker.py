"""What the two monitors share: the counts, and the questions that are put to them."""

import hashlib
import itertools
import math
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from . import _call, _ids, _logs, _native, _sides, _spaces
from ._extras import is_a
from ._reading import NoReading, Reading
from ._tables import is_path
from .errors import DataError, SettingError
from .results import ByState, Certificate, Comparison

#: A monitor sees how each step ended, so it needs none of the keywords that tell a log's rows apart.
KEYWORDS = _call.KEYWORDS["certify"] - {"time_limit", "ends", "autoreset", "propensities", "in_order"}

#: Logs, each after its name.
_Named = Sequence[tuple[str, Any]]


_NO_STATES = (
    'a space is not discrete, so the monitor keeps only returns, and answers for `fixed_policy="logged"`. Any other '
    "answer needs discrete actions and `state`, a function from an observation to a state"
)


def _require_logged(given: Mapping[str, Any]) -> None:
    is_logged = isinstance(given.get("fixed_policy"), str) and given["fixed_policy"] == "logged"
    if not is_logged or given.keys() & {"policy", "q", "start_states", "baseline"}:
        raise SettingError(_NO_STATES)


class Tracker:
    """Counts the steps of some environments, each in a lane of its own."""

    #: The environment's, if it has one.
    time_limit: int | None = None

    def __init__(self, lanes: int, reading: Reading, keywords: Mapping[str, Any]) -> None:
        self.reading = reading
        self.declared = reading.sizes | _call.check_keywords("Monitor", keywords, KEYWORDS)
        if isinstance(reading, NoReading) and not self.declared.get("average"):
            self.declared.setdefault("discount", 1)
        self._lanes = lanes
        self.luck = _native.Luck(lanes, [], None)
        #: What its copies and checkpoints share with it, once it has steps that they could share.
        self._identity: str | None = None
        #: By state and action: the probabilities of the `fixed_policy` of earlier looks, and whether they are all.
        self._fixed_policy: dict[str, dict[str, float]] = {}
        self._is_policy_whole = False
        self.recorder = self._recorder(None)
        if reading.states:
            self.recorder.list_states(reading.states.names)
        # A mistake should not wait until the training is over.
        checked = self.declared.copy()
        for key in ("threads", "progress", "out", "force", *_sides.take(checked, _sides.OF_A_LOG)):
            checked.pop(key, None)
        self.recorder.declare(_call.keys(checked))
        if isinstance(reading, NoReading):
            _require_logged({"fixed_policy": "logged"} | self.declared)
            if not (self.declared.keys() & {"return_range", "reward_range"} and self.recorder.follow_only_returns()):
                raise SettingError(f"`return_range` is needed when it is made: {_NO_STATES}")

    def _recorder(self, saved: bytes | None) -> _native.Recorder:
        costs = bool(self.declared.get("costs"))
        return _native.Recorder(self._lanes, self.reading.state_name, self.reading.action_name, costs, saved)

    def __getstate__(self) -> dict[str, Any]:
        self._identify()
        return self.__dict__ | {"recorder": self.recorder.save(), "_tape": self.recorder.tape()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "luck" not in state:
            # The first release gave a monitor no identity, so only its steps can tell a copy.
            identity = hashlib.sha256(state["recorder"]).hexdigest()
            luck = _native.Luck(state["_lanes"], list(map(str, state["seeds"])), None)
            state = state | {"luck": luck, "_identity": identity, "_fixed_policy": {}, "_is_policy_whole": False}
        self.__dict__.update(state)
        self.recorder = self._recorder(state["recorder"])
        self.recorder.restore_tape(self.__dict__.pop("_tape", b""))
        if self.recorder.steps() == 0:
            self._identity = None

    def _identify(self) -> None:
        """Marks the counts with where their luck came from. Counts that share a mark are never pooled."""
        if self.recorder.steps() > 0:
            self._identity = self._identity or uuid.uuid4().hex
            self.recorder.identify(self._identity, self.luck)

    def counts(self) -> _native.Counts:
        self.luck.check()
        self._identify()
        return self.recorder.counts()

    def check_fixed(self, policy: dict[str, dict[str, float]]) -> None:
        """Refuses a `fixed_policy` other than that of an earlier look. A function may be asked about more states."""
        for state, shares in policy.items():
            earlier = self._fixed_policy.get(state)
            if not self._is_policy_whole if earlier is None else _are_alike(earlier, shares):
                continue
            raise SettingError(
                f"`fixed_policy` differs in state {state} from that of an earlier look, so it may have been learnt "
                "from the steps: give it as `policy`, whose bounds allow for that"
            )

    def keep_fixed(self, policy: dict[str, dict[str, float]], is_whole: bool) -> None:
        self._fixed_policy = policy | self._fixed_policy
        self._is_policy_whole |= is_whole

    def start(self, lane: int, observation: Any, mask: Any, seed: Any = None, is_forced: bool = False) -> None:
        """An episode begins. It `is_forced` if its reset had options, which may have chosen the state."""
        if not self.luck.is_counting(lane):
            self.recorder.replay(lane)
            return
        self.recorder.leave(lane)
        state = self.reading.state(observation) if self.reading.state else observation
        self.recorder.start(lane, state, None if seed is None else str(seed), is_forced)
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
        return _certify([self], [], _call.check_keywords("certify", keywords, KEYWORDS))


def _are_alike(one: Mapping[str, float], other: Mapping[str, float]) -> bool:
    return all(math.isclose(one.get(action, 0), other.get(action, 0), abs_tol=1e-6) for action in {*one, *other})


def _masks(trackers: Sequence[Tracker]) -> _native.Source | None:
    """The actions of each state that has a mask."""
    names = trackers[0].reading.actions.names
    allowed: dict[str, list[str]] = {}
    for tracker in trackers:
        for state, flags in tracker.reading.masks.items():
            actions = list(itertools.compress(names, flags))
            if allowed.setdefault(state, actions) != actions:
                raise DataError(f"the monitors have different action masks for state {state}")
    return _sides.for_a_log("actions", allowed) if allowed else None


def certify(logs: Sequence[Any], given: dict[str, Any]) -> Certificate:
    """What logs and monitors prove together."""
    return _certify(*_split(logs, "log"), given)


def _certify(trackers: Sequence[Tracker], logs: _Named, given: dict[str, Any]) -> Certificate:
    answer, order = _ask(trackers, logs, given)
    limit, declared = (trackers[0].time_limit, trackers[0].declared) if trackers else (None, {})
    return Certificate(answer)._ordered_by(order)._beside_limit(limit, (declared | given).get("horizon"))


def compare(logs: Sequence[Any], given: dict[str, Any]) -> Comparison:
    """What they prove of a policy against a baseline."""
    others = given.pop("baseline_log", None)
    try:
        baseline = _split([] if others is None else _logs.each(others), "baseline log")
    except TypeError as error:
        raise TypeError(f"`baseline_log`: {error}") from None
    return Comparison(_ask(*_split(logs, "log"), given, baseline)[0])


def _split(logs: Sequence[Any], kind: str) -> tuple[list[Tracker], _Named]:
    """The monitors' trackers, and the other logs with their names."""
    named = [(f"the {kind}" if len(logs) == 1 else f"{kind} {number}", log) for number, log in enumerate(logs, 1)]
    return [log.tracker for log in logs if is_monitor(log)], [(name, log) for name, log in named if not is_monitor(log)]


def is_monitor(log: Any) -> bool:
    return is_a(log, f"{__package__}.monitor", "Monitor", "VectorMonitor")


def _ask(
    trackers: Sequence[Tracker],
    logs: _Named,
    given: dict[str, Any],
    baseline: tuple[Sequence[Tracker], _Named] | None = None,
) -> tuple[_native.Answer, _ids.KeyOrder]:
    """A certificate or, with the `baseline`'s inputs, a comparison. The keywords add to the first monitor's."""
    # Ids that were spelt before decide the order of a dict's keys.
    order = _ids.KeyOrder()
    for tracker in trackers:
        order.adopt(tracker.reading.key_order)
    for earlier in (*(log for _, log in logs), *map(given.get, ("policy", "fixed_policy", "q", "baseline"))):
        if isinstance(earlier, ByState) and earlier._key_order:
            order.adopt(earlier._key_order)
        elif is_path(earlier):
            order.adopt(_ids.KeyOrder(_native.key_orders(earlier)))
    results = [it for it in map(given.get, ("fixed_policy", "baseline")) if isinstance(it, ByState)]
    fitted_to = [result._fitted_to for result in results if result._fitted_to]
    counts = [tracker.counts() for tracker in trackers]
    seeds = _logs.Seeds(seed for tracker in (trackers if logs else ()) for seed in tracker.luck.seeds())
    sources = []
    for name, log in logs:
        if _logs.is_minari(log):
            for space in log.observation_space, log.action_space:
                _spaces.note_keys(space, order)
            given = _spaces.sizes(log.observation_space, log.action_space) | given
        sources.append(_logs.source(log, name, order, seeds))

    others = None
    if baseline is not None:
        other_sources = [_logs.source(log, name, order, _logs.Seeds(())) for name, log in baseline[1]]
        others = other_sources, [tracker.counts() for tracker in baseline[0]]

    states = actions = None
    if trackers:
        if given.get("costs") and not trackers[0].declared.get("costs"):
            raise SettingError("`costs` must be given when the monitor is made")
        given = trackers[0].declared | given
        if not (baseline and any(baseline)) and any(isinstance(it.reading, NoReading) for it in trackers):
            _require_logged(given)
        states, actions = trackers[0].reading.states, trackers[0].reading.actions

    is_policy_whole = not callable(given.get("fixed_policy"))
    tables = {}
    for key, value in _sides.take(given, _sides.OF_A_LOG).items():
        if callable(value) and trackers:
            met = {name: state for tracker in trackers for name, state in tracker.reading.met.items()}
            value = {name: value(state) for name, state in met.items()}
        tables[_call.option(key)] = _sides.for_a_log(key, value, states, actions, order)
    if actions and not logs and given.get("actions") == len(actions.names) and (masks := _masks(trackers)):
        tables["masks"] = masks

    fixed = _fixed_policy(tables, given) if trackers else {}
    for tracker in trackers:
        tracker.check_fixed(fixed)
    with _call.calling(given) as caller:
        provenance = fitted_to, order.orders(), seeds.left_out
        answer = _native.certify((sources, counts), others, _call.keys(given), tables, provenance, caller)
    for tracker in trackers if fixed else ():
        tracker.keep_fixed(fixed, is_policy_whole)
    return answer, order


def _fixed_policy(tables: Mapping[str, _native.Source], given: Mapping[str, Any]) -> dict[str, dict[str, float]]:
    """The probability of each action of each state, under the `fixed_policy` if there is one."""
    source, path = tables.get("fixed-policy"), given.get("fixed_policy")
    if path is not None and path != "logged":
        source = _native.Source.path(path)
    policy: dict[str, dict[str, float]] = {}
    if source is not None:
        for step, state, action, share in _native.policy_rows(source, _call.keys({"column": given.get("column")})):
            policy.setdefault(state if step is None else f"{state} at step {step}", {})[action] = share
    return policy
