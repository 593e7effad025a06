"""Finding and reading an environment's random generators. The compiled module decides what the readings show.

A generator's state fixes all its numbers to come. So the generators are read before and after some steps and resets,
and two calls that draw their way to the same state are refused. An environment that draws nothing may seed itself,
unless it seeds a generator in place within a `step`, as it does with a global one under autoreset.

These are read: the global generators of NumPy and `random`, unless the first 128 watched calls leave them alone; those
in local variables, in the first 16 steps and resets; and those that an environment or a wrapper reaches within its 400
nearest objects, in attributes, spaces, containers, closures and the globals of its methods. The workers of an
`AsyncVectorEnv` read their own.

About the first 250 resets are watched, and the first 8 steps that draw in each episode up to about 1,000 in all; then
one of each for every 256 episodes.

A generator that is kept elsewhere, as in compiled code, or that is never named, as in `default_rng(0).random()`, is
not seen. Environments that share such a generator's luck are refused only if they begin with the same steps, in which
48 outcomes differ from their pair's last.
"""

import hashlib
import itertools
import pickle
import random
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from types import FrameType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from . import _call, _native, _spaces
from ._extras import is_a

_KINDS = (np.random.Generator, np.random.RandomState, random.Random)
_NEVER_SEARCHED = (int, float, str, np.generic, np.ndarray, type(None), type, ModuleType, random.SystemRandom)
#: A search goes through this many objects of an environment, the nearest first, and this many items of a container.
_MOST_OBJECTS = 400
_MOST_ITEMS = 16
#: It is made again after these readings, as an environment may make its generators late.
_SEARCHES = (1, 2, 4, 16, 64, 256)
#: The global generators cost the most to read. One that this many calls have left alone is given up.
_IDLE_CALLS = 128
#: In this many steps, and as many resets, the local variables of each function are searched as it returns.
_TRACED_CALLS = 16

#: The fields of the compiled module's `GeneratorReading`.
Reading = tuple[int | None, str, int, bool | None, bool]


class _State(NamedTuple):
    digest: int
    #: Of a Mersenne Twister: its first word, which the digest leaves out, and whether it has just been seeded.
    first_word: int | None = None
    is_unused: bool = False


def _digest(state: object) -> int:
    """The same for the same state, in any process."""
    return int.from_bytes(hashlib.blake2b(pickle.dumps(state, 4), digest_size=8).digest())


def _state(generator: Any) -> _State:
    if isinstance(generator, np.random.Generator):
        return _State(_digest(generator.bit_generator.state))
    if isinstance(generator, random.Random):
        words = generator.getstate()[1]
        return _State(_digest(hash(words[1:])), words[0], words[-1] == 624)
    state = generator.get_state(legacy=False)["state"]
    if "pos" not in state:
        return _State(_digest(state))
    return _State(_digest((state["key"][1:].tobytes(), state["pos"])), int(state["key"][0]), state["pos"] >= 623)


def _is_unused(generator: Any, state: _State) -> bool:
    if not isinstance(generator, np.random.Generator):
        return state.is_unused
    bits: Any = generator.bit_generator
    return _digest(type(bits)(bits.seed_seq).state) == state.digest


def _flip(twister: Any) -> None:
    """Flips the lowest bit of its first word. No number to come depends on that, and seeding overwrites it."""
    if isinstance(twister, random.Random):
        version, (first, *words), gauss = twister.getstate()
        twister.setstate((version, (first ^ 1, *words), gauss))
    else:
        state = twister.get_state(legacy=False)
        state["state"]["key"][0] ^= 1
        twister.set_state(state)


def _members(holder: Any) -> Mapping[Any, Any]:
    """What an object holds, or a function refers to."""
    if isinstance(holder, dict):
        return holder
    if isinstance(holder, list | tuple):
        return dict(enumerate(holder[:_MOST_ITEMS]))
    if isinstance(holder, MethodType):
        return {"self": holder.__self__}
    try:
        if isinstance(holder, FunctionType):
            used = {name: holder.__globals__.get(name) for name in holder.__code__.co_names}
            return used | {str(place): cell.cell_contents for place, cell in enumerate(holder.__closure__ or ())}
        return getattr(holder, "__dict__", None) or {name: getattr(holder, name, None) for name in holder.__slots__}
    except Exception:
        return {}


def _search(env: Any) -> Iterator[tuple[str, Any, tuple[Any, ...]]]:
    """The place of each generator that an environment can reach, with a root and the keys that lead there from it."""
    layers = [env.unwrapped, *_spaces.wrappers(env)]
    classes = [kind for kind in type(env.unwrapped).__mro__[:-1] if not kind.__module__.startswith("gymnasium.")]
    queue: deque[Any] = deque((root, (), root) for root in (*layers, *classes))
    met = set(map(id, layers))
    for _ in range(_MOST_OBJECTS):
        if not queue:
            return
        root, keys, holder = queue.popleft()
        most = _MOST_ITEMS if isinstance(holder, dict) else None
        for key, member in list(itertools.islice(_members(holder).items(), most)):
            if isinstance(member, _NEVER_SEARCHED) or id(member) in met:
                continue
            met.add(id(member))
            if isinstance(member, _KINDS):
                yield ".".join(map(str, (type(root).__name__, *keys, key))), root, (*keys, key)
            else:
                queue.append((root, (*keys, key), member))


class _Probe:
    """Reads the generators of this process: the global ones, and those of some environments, each with its lane."""

    def __init__(self, envs: Sequence[tuple[int | None, Any]], global_lane: int | None = None) -> None:
        self._envs, self._global_lane = envs, global_lane
        self._paths: list[tuple[int | None, str, Any, tuple[Any, ...]]] | None = None
        self._readings = 0
        #: By `id`: a generator's lane, its place and itself.
        self._found: dict[int, tuple[int | None, str, Any]] = {}
        #: By `id`: its state before the call, and that in which a call last left it after moving it.
        self._before: dict[int, _State] = {}
        self._left: dict[int, _State] = {}
        self._flipped: set[int] = set()
        #: The generators that were met in local variables, and how many calls of each kind were traced for them.
        self._locals: dict[int, tuple[int | None, str, Any]] = {}
        self._traced: Counter[bool] = Counter()
        self._earlier_locals = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._envs, self._global_lane)

    def _find(self) -> dict[int, tuple[int | None, str, Any]]:
        if self._paths is None:
            self._paths = [(lane, *path) for lane, env in self._envs for path in _search(env)]
        shared = {"numpy.random": np.random.mtrand._rand, "random": random.random.__self__}  # type: ignore[attr-defined]
        found = {id(it): (self._global_lane, place, it) for place, it in shared.items()}
        found = {key: it for key, it in found.items() if self._readings < _IDLE_CALLS or key in self._left}
        for lane, place, member, keys in self._paths:
            for key in keys:
                member = _members(member).get(key)
            if isinstance(member, _KINDS):
                owner, place, _ = found.setdefault(id(member), (lane, place, member))
                if owner != lane and lane is not None:
                    found[id(member)] = None, place, member
        return found

    def before(self, may_reset: bool, has_reset: bool) -> None:
        """Before a call. If an unwatched step `has_reset`, the generators that it made are put down to this call."""
        earlier, self._found = self._found, self._find()
        if has_reset:
            self._found = {key: found for key, found in self._found.items() if key in earlier}
        self._before = {key: _state(generator) for key, (_, _, generator) in self._found.items()}
        # A reset that seeds in place and then draws leaves a twister just where the last one did.
        stayed = (key for key, state in self._before.items() if may_reset and state == self._left.get(key))
        self._flipped = {key for key in stayed if self._before[key].first_word is not None}
        for key in self._flipped:
            _flip(self._found[key][2])
        self._traced[may_reset] += 1
        self._earlier_locals = len(self._locals)
        if self._traced[may_reset] <= _TRACED_CALLS and sys.getprofile() is None:
            sys.setprofile(self._trace)

    def _trace(self, frame: FrameType, event: str, _: object) -> None:
        if event == "return" and frame.f_globals.get("__package__") != __package__:
            for name, value in list(frame.f_locals.items()):
                if issubclass(type(value), _KINDS) and not isinstance(value, _NEVER_SEARCHED):
                    self._locals.setdefault(id(value), (self._global_lane, f"{frame.f_code.co_name}.{name}", value))

    def stop_tracing(self) -> None:
        if sys.getprofile() == self._trace:
            sys.setprofile(None)

    def after(self) -> list[Reading]:
        self.stop_tracing()
        self._readings += 1
        if self._readings in _SEARCHES:
            self._paths = None
        now, readings = self._find(), []
        made = dict(itertools.islice(self._locals.items(), self._earlier_locals, None))
        for key, (lane, place, generator) in (made | now | self._found).items():
            state, before = _state(generator), self._before.get(key)
            is_reseeded = key in self._flipped and state == before
            if before and key in self._flipped and state.first_word == (before.first_word or 0) ^ 1:
                _flip(generator)
                state = state._replace(first_word=before.first_word)
            has_moved = None if before is None else is_reseeded or state != before
            if has_moved is not False and state.first_word is not None:
                self._left[key] = state
            is_unused = has_moved is not False and _is_unused(generator, state)
            readings.append((lane, place, state.digest, has_moved, is_unused))
        self._found, self._left = now, {key: state for key, state in self._left.items() if key in now}
        return readings


class _InWorker:
    """A probe that is sent to a worker of an `AsyncVectorEnv`, and takes the environment of the loop that calls it."""

    def __init__(self, lane: int) -> None:
        self._lane = lane
        self._probe: _Probe | None = None

    def __call__(self, method: str, *arguments: Any) -> Any:
        if self._probe is None:
            envs = [it for it in sys._getframe(1).f_locals.values() if is_a(it, "gymnasium", "Env")]
            self._probe = _Probe([(self._lane, env) for env in envs], self._lane)
        return getattr(self._probe, method)(*arguments)


class Guard:
    """Resets and steps an environment or a vector of them, and refuses random numbers that serve twice.

    If it is given its `luck`, to check that is left to the caller.
    """

    def __init__(self, env: Any, luck: _native.Luck | None = None) -> None:
        self._env, inner = env, env.unwrapped
        self._is_vector = is_a(env, "gymnasium.vector", "VectorEnv")
        self._lanes = env.num_envs if self._is_vector else 1
        self.luck, self._checks = luck or _native.Luck(self._lanes, [], None), luck is None
        self._resets_itself = self._is_vector or _spaces.resets_itself(env)
        self._resets_within_step = getattr(getattr(inner, "autoreset_mode", None), "name", "") == "SAME_STEP"
        self._has_reset = False
        #: Whether the environment may be stepped directly until its next reset, which spares a toy one a tenth.
        self.is_idle = False
        lanes = enumerate(inner.envs) if is_a(inner, "gymnasium.vector", "SyncVectorEnv") else ()
        self._probe = _Probe([*lanes, (None if self._is_vector else 0, env)])
        self._workers = inner if is_a(inner, "gymnasium.vector", "AsyncVectorEnv") else None
        if self._workers:
            self._workers.set_attr("_contractive_probe", [_InWorker(lane) for lane in range(self._lanes)])

    def _probes(self, method: str, *arguments: Any) -> list[Any]:
        elsewhere = self._workers.call("_contractive_probe", method, *arguments) if self._workers else ()
        return [getattr(self._probe, method)(*arguments), *elsewhere]

    def _watched(self, call: Callable[[], Any], may_reset: bool, has_reset: bool = False) -> tuple[Any, list[Reading]]:
        try:
            self._probes("before", may_reset, has_reset)
            outcome = call()
        finally:
            self._probe.stop_tracing()
        return outcome, list(itertools.chain(*self._probes("after")))

    def seeds(self, seed: Any, options: dict[str, Any] | None) -> list[tuple[int, str | None]]:
        """The lanes that a reset is of, each with its seed."""
        if not self._is_vector and (seed is None or isinstance(seed, int)):
            return [(0, None if seed is None else str(int(seed)))]
        is_reset = (options or {}).get("reset_mask") if self._is_vector else None
        lanes = range(self._lanes) if is_reset is None else np.flatnonzero(is_reset).tolist()
        seeds = [seed if seed is None else seed[lane] if np.ndim(seed) else int(seed) + lane for lane in lanes]
        return [(lane, None if seed is None else str(int(seed))) for lane, seed in zip(lanes, seeds, strict=True)]

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        seeds = self.seeds(seed, options)
        self.is_idle = False
        if self.luck.begin_reset(seeds):
            outcome, readings = self._watched(partial(self._env.reset, seed=seed, options=options), may_reset=True)
        elif seed is None:
            return self._env.reset(seed=seed, options=options)
        else:
            outcome, readings = self._env.reset(seed=seed, options=options), []
        for repeated in self.luck.end_reset(seeds, readings)[:1]:
            _call.warn(
                f"the seed {repeated} was used before, so an environment repeats its random numbers. Its steps are "
                "not counted until it has a new seed. Give a seed to the first reset only"
                + (", as the environments of a vector get seed, seed + 1 and so on" if self._is_vector else "")
            )
        return outcome

    def step(self, action: Any) -> Any:
        if self.luck.begin_step():
            outcome, readings = self._watched(partial(self._env.step, action), self._resets_itself, self._has_reset)
            self.luck.end_step(readings)
        else:
            self.is_idle = not self._resets_itself
            outcome = self._env.step(action)
        if self._resets_itself:
            is_over = bool(np.any(outcome[2:4]) if self._is_vector else outcome[2] or outcome[3])
            self._has_reset = is_over and self._resets_within_step
            if is_over:
                self.luck.end_episode()
        if self._checks:
            self.luck.check()
        return outcome
