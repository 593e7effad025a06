"""An environment's random generators, watched for numbers that serve more than one step.

A generator's state fixes all its numbers to come. So two steps that draw from one state share their luck, and would
count it twice. An environment that draws nothing moves no generator, and is never suspected.
"""

import hashlib
import pickle
import random
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from . import _spaces
from ._extras import is_a

REPEATS = (
    "the environment drew random numbers that it had drawn before, so the same luck would count twice. Seed it only "
    "once, by reset(seed=...): take any fixed seed out of its own `reset` and `step`, and give each copy its own seed"
)

#: An episode is watched until this many of its steps have drawn.
_DRAWS = 8
#: Reading the generators costs more than a toy environment's step. So only this many steps are watched, some more
#: for each environment, and then one for every so many episodes.
_FIRST_STEPS = 1024
_STEPS_FOR_EACH = 32
_EPISODES_FOR_A_STEP = 256
#: The global generators cost the most to read. They are given up once this many watched steps have left them alone.
_IDLE_STEPS = 256

_KINDS = (np.random.Generator, np.random.RandomState, random.Random)
_GLOBAL = (("global numpy.random", np.random), ("global random", random))

#: By a generator's `id`: where it is kept, itself, and its fingerprint.
Found = dict[int, tuple[str, Any, str]]


def _fingerprint(place: str, generator: Any) -> str:
    """The same for the same state, in any process."""
    state: object
    if isinstance(generator, np.random.Generator):
        state = generator.bit_generator.state
    elif isinstance(generator, random.SystemRandom):
        state = None
    elif generator is random or isinstance(generator, random.Random):
        state = hash(generator.getstate()[1])
    else:
        legacy = generator.get_state(legacy=False)["state"]
        state = [np.asarray(part).tobytes() if np.ndim(part) else part for part in legacy.values()]
    return f"{place} {hashlib.blake2b(pickle.dumps(state, 4), digest_size=12).hexdigest()}"


def _find(envs: Iterable[Any]) -> Found:
    """The generators that environments or their wrappers keep as attributes."""
    holders = (holder for env in envs for holder in (*_spaces.wrappers(env), env.unwrapped))
    kept = [
        (f"{type(holder).__name__}.{name}", value)
        for holder in holders
        for name, value in vars(holder).items()
        if isinstance(value, _KINDS)
    ]
    return _described(kept)


def _described(generators: Iterable[tuple[str, Any]]) -> Found:
    return {id(it): (place, it, _fingerprint(place, it)) for place, it in generators}


class Before:
    """The generators of some environments in this process, before a step."""

    def __init__(self, envs: Sequence[Any], watch: "Watch") -> None:
        self._envs = envs
        self._found = _find(envs) | _described(_GLOBAL if watch.reads_globals else ())

    def drawn_from(self, has_restarted: bool) -> list[str]:
        """The states that the step drew from. A generator that the step made itself is known by how it left it."""
        moved = [was for place, it, was in self._found.values() if _fingerprint(place, it) != was]
        found = {} if has_restarted else _find(self._envs)
        return moved + [f"new {now}" for key, (_, _, now) in found.items() if key not in self._found]


class BeforeElsewhere:
    """The same in other processes, of which only a copy of `np_random` can be had."""

    def __init__(self, vector: Any, lanes: Sequence[int]) -> None:
        self._vector = vector
        self._lanes = lanes
        self._states = self._read()

    def _read(self) -> list[str]:
        generators = self._vector.get_attr("np_random")
        return [_fingerprint("np_random", generators[lane]) for lane in self._lanes]

    def drawn_from(self, has_restarted: bool) -> list[str]:
        """As for `Before`."""
        now = self._read()
        # A reset within the step may have put a generator back where it was. Then only twins show it.
        has_twins = has_restarted and len(set(now)) < len(now)
        return now if has_twins else [was for was, state in zip(self._states, now, strict=True) if state != was]


def before_vector_step(vector: Any, lanes: Sequence[int], watch: "Watch") -> Before | BeforeElsewhere:
    """The generators of these environments of a vector."""
    inner = vector.unwrapped
    if is_a(inner, "gymnasium.vector", "AsyncVectorEnv"):
        return BeforeElsewhere(inner, lanes)
    if is_a(inner, "gymnasium.vector", "SyncVectorEnv"):
        return Before([inner.envs[lane] for lane in lanes], watch)
    return Before([inner], watch)


class Watch:
    """The states that watched steps drew from, and whether the next step is to be watched."""

    def __init__(self, lanes: int) -> None:
        #: A set, in the order in which they came.
        self.used: dict[str, None] = {}
        self.is_due = True
        self._lanes = lanes
        self._steps = 0
        self._has_used_globals = False
        self._draws_left = _DRAWS
        self._steps_left = float(_FIRST_STEPS + _STEPS_FOR_EACH * lanes)

    @property
    def reads_globals(self) -> bool:
        return self._has_used_globals or self._steps < _IDLE_STEPS

    def start(self) -> None:
        """An episode begins."""
        self._draws_left = _DRAWS
        self._steps_left += 1 / _EPISODES_FOR_A_STEP
        self.is_due = self._steps_left >= self._lanes

    def is_fresh(self, drawn_from: Sequence[str]) -> bool:
        """Notes a watched step, and says whether all that it drew was new."""
        expected = len(self.used) + len(drawn_from)
        self.used.update(dict.fromkeys(drawn_from))
        self._steps += 1
        self._has_used_globals |= any(state.startswith(place) for state in drawn_from for place, _ in _GLOBAL)
        self._draws_left -= bool(drawn_from)
        self._steps_left -= self._lanes
        self.is_due = self._draws_left > 0 and self._steps_left >= self._lanes
        return len(self.used) == expected
