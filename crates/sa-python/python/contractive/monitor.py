"""Wrappers that count an environment's steps, so that any training loop can ask what they prove."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, SupportsFloat, Unpack

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import iterate

from . import _spaces
from . import keywords as kw
from ._generators import Guard
from ._reading import Mask, for_a_monitor, mask_method
from ._tracker import Tracker
from .results import Certificate

#: Those of a vector environment: one dict of arrays or, under `DictInfoToList`, a dict for each environment.
_Infos = dict[str, Any] | list[dict[str, Any]]


class Monitor(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Counts every step of an environment, and changes none. `certify` says what they prove.

    The keywords are those of `certify`, and hold for every call of it. It needs `discount` or `average`, and
    `reward_range` or `reward_moment`.

    The actions must be discrete. So must the observations, unless `state` maps each to a whole number, a text or a
    tuple of them. `mask(observation, info)` gives the actions that are available; by default they are found under
    "action_mask" or from `env.action_masks()`, and `mask=False` ignores them.

    On other spaces it keeps only the returns, and answers for `fixed_policy="logged"`. It then needs `return_range`
    when it is made, and is undiscounted unless told.

    On a vector environment it makes a `VectorMonitor`.

    - A seed that `reset` has had before would repeat its random numbers, so steps are not counted until a new one is
      given. `left_out` counts them. They do count if the generators show that the environment ignores its seed.
    - A start that is thrown away by another `reset` still counts as a draw, but for those before the first step of
      all.
    - After `reset(options=...)` the start is no draw. If all resets have options, give `start_states`.
    - Once the agent has taken a masked action, later answers are about all actions. An action in parts may have a mask
      for each part, as a tuple or end to end.
    - After a step that cannot be counted, such as one with a reward of NaN, `certify` raises: to leave it out would
      bias the rest.
    - A monitor is not pooled with its copy, its checkpoint, its saved counts or its log, nor with one that had the
      same seed or drew to the same state.
    """

    def __new__(cls, env: Any = None, **keywords: Any) -> Any:
        return VectorMonitor(env, **keywords) if isinstance(env, VectorEnv) else super().__new__(cls)

    def __init__(
        self,
        env: Any,
        *,
        state: Callable[[Any], Any] | None = None,
        mask: Mask = None,
        **keywords: Unpack[kw.Certify],
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, state=state, mask=mask, _disable_deepcopy=True, **keywords)
        gym.Wrapper.__init__(self, env)
        self.tracker = Tracker(1, for_a_monitor(env.observation_space, env.action_space, state, mask), keywords)
        self.tracker.time_limit = _spaces.time_limit(env)
        #: Whether a step needs only to be counted. A step of a toy environment takes only a few microseconds.
        self._is_plain = False
        self._has_masks = False
        self._mask_method = mask_method(env)
        self._resets_itself = _spaces.resets_itself(env)
        self._is_resetting = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_saved_kwargs" not in state:
            # The first release did not record them.
            reading = self.tracker.reading
            self._saved_kwargs = {"state": reading.state, "mask": reading.mask, **self.tracker.declared}

    @cached_property
    def _guard(self) -> Guard:
        return Guard(self.env, self.tracker.luck)

    def _start(self, observation: Any, info: dict[str, Any], seed: Any = None, is_forced: bool = False) -> None:
        mask = self.tracker.reading.find_mask(observation, info, self._mask_method)
        self._has_masks = mask is not None
        self._is_plain = not (self._has_masks or self._resets_itself or self.tracker.reading.state)
        self._is_resetting = False
        self.tracker.start(0, observation, mask, seed, is_forced)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Resets the environment."""
        self.tracker.recorder.leave(0)
        observation, info = self._guard.reset(seed=seed, options=options)
        self._start(observation, info, seed, bool(options))
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Steps the environment, and counts the step."""
        try:
            outcome = self.env.step(action) if self._guard.is_idle else self._guard.step(action)
            if self._is_plain:
                observation, reward, terminated, _, _ = outcome
                self.tracker.recorder.step(0, action, reward, observation, terminated)
            else:
                self._count(action, *outcome)
        except BaseException:
            self.tracker.recorder.lose_track()
            raise
        return outcome

    def _count(
        self,
        action: Any,
        observation: Any,
        reward: SupportsFloat,
        terminated: bool,
        truncated: bool,
        info: dict[str, Any],
    ) -> None:
        if self._is_resetting:
            self._start(observation, info)
            return
        tracker = self.tracker
        tracker.recorder.step(0, action, reward, tracker.state(observation, terminated), terminated)
        self._is_resetting = self._resets_itself and (terminated or truncated)
        if self._has_masks and not terminated:
            tracker.note_mask(0, tracker.reading.find_mask(observation, info, self._mask_method))

    @property
    def samples(self) -> int:
        """The steps that have been counted."""
        return self.tracker.recorder.steps()

    def certify(self, **keywords: Unpack[kw.Certify]) -> Certificate:
        """What the steps so far prove. Ask as often as you like: the answers to one question all hold together.

        `q`, `policy` and `fixed_policy` may also be functions of the state.
        """
        return self.tracker.certify(keywords)


class VectorMonitor(VectorWrapper):  # type: ignore[type-arg, unused-ignore]
    """A `Monitor` for a vector environment, under any autoreset mode. All its environments must be alike.

    It does not call `action_masks()`. The environments get `seed`, `seed + 1` and so on, so `reset(seed=1)` after
    steps under `reset(seed=0)` repeats all but one.
    """

    def __init__(
        self,
        env: Any,
        *,
        state: Callable[[Any], Any] | None = None,
        mask: Mask = None,
        **keywords: Unpack[kw.Certify],
    ) -> None:
        super().__init__(env)
        self._mode = AutoresetMode[_spaces.autoreset_mode(env)]
        reading = for_a_monitor(env.single_observation_space, env.single_action_space, state, mask)
        self.tracker = Tracker(env.num_envs, reading, keywords)
        self.tracker.time_limit = _spaces.time_limit(env)
        self._is_resetting = np.zeros(env.num_envs, dtype=bool)

    @cached_property
    def _guard(self) -> Guard:
        return Guard(self.env, self.tracker.luck)

    def _mask(self, lane: int, observation: Any, infos: _Infos) -> Any:
        reading = self.tracker.reading
        is_needed = callable(reading.mask) or isinstance(infos, list) or "action_mask" in infos
        return reading.find_mask(observation, _info_of(lane, infos) if is_needed else {}, None)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Resets the environments, or those of `options["reset_mask"]`."""
        # Gymnasium takes the mask out of the options.
        seeds, is_forced = dict(self._guard.seeds(seed, options)), bool((options or {}).keys() - {"reset_mask"})
        try:
            observations, infos = self._guard.reset(seed=seed, options=options)
            for lane, observation in enumerate(iterate(self.observation_space, observations)):
                if lane in seeds:
                    self.tracker.start(lane, observation, self._mask(lane, observation, infos), seeds[lane], is_forced)
                    self._is_resetting[lane] = False
        except BaseException:
            self._lose_track()
            raise
        return observations, infos

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Steps the environments, and counts each step that is a true one."""
        try:
            outcome = self._guard.step(actions)
            self._count(actions, *outcome)
        except BaseException:
            self._lose_track()
            raise
        return outcome

    def _lose_track(self) -> None:
        for lane in range(self.num_envs):
            self.tracker.recorder.leave(lane)
        self._is_resetting[:] = False

    def _count(
        self, actions: Any, observations: Any, rewards: Any, terminated: Any, truncated: Any, infos: _Infos
    ) -> None:
        tracker = self.tracker
        is_over = np.logical_or(terminated, truncated)
        lanes = zip(iterate(self.action_space, actions), iterate(self.observation_space, observations), strict=True)
        for lane, (action, observation) in enumerate(lanes):
            mask = self._mask(lane, observation, infos)
            if self._is_resetting[lane]:
                tracker.start(lane, observation, mask)
                continue
            has_restarted = is_over[lane] and self._mode == AutoresetMode.SAME_STEP
            state = tracker.state(_final_observation(lane, infos) if has_restarted else observation, terminated[lane])
            tracker.recorder.step(lane, action, rewards[lane], state, terminated[lane])
            if has_restarted:
                tracker.start(lane, observation, mask)
            else:
                tracker.note_mask(lane, mask)
        if self._mode == AutoresetMode.NEXT_STEP:
            self._is_resetting = is_over

    @property
    def samples(self) -> int:
        """The steps that have been counted."""
        return self.tracker.recorder.steps()

    def certify(self, **keywords: Unpack[kw.Certify]) -> Certificate:
        """As `Monitor.certify`."""
        return self.tracker.certify(keywords)


def _final_observation(lane: int, infos: _Infos) -> Any:
    return infos[lane]["final_obs"] if isinstance(infos, list) else infos["final_obs"][lane]


def _info_of(lane: int, infos: _Infos) -> dict[str, Any]:
    """One environment's info. Beside each key, `_key` says which environments have it."""
    if isinstance(infos, list):
        return infos[lane]
    keys = [key for key in infos if not key.startswith("_") and (f"_{key}" not in infos or infos[f"_{key}"][lane])]
    return {key: _info_of(lane, infos[key]) if isinstance(infos[key], dict) else infos[key][lane] for key in keys}
