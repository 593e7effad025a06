"""Playing episodes for `evaluate` and `compare`. The compiled module says which to play, and when to stop."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _call, _generators, _ids, _native, _policies, _sides, _spaces, live
from . import keywords as kw
from ._draws import Draws, Integers
from ._extras import is_a
from ._reading import Reading
from .errors import DataError, SettingError

_SHARED = {"return_range", "reward_range", "discount", "horizon", "costs", "epsilon", "delta", "seed"}
_SHARED |= {"max_samples", "max_episodes", "out", "force", "threads", "progress"}
#: An environment's seeds are below this, as some take no larger ones.
_SEEDS = 2**31
#: It is odd, so no two of the first 2³¹ pairs have one seed.
_SEED_STRIDE = 0x61C88647

#: `act(observation, step)` gives an action.
Act = Callable[[Any, Any], Any]


def is_environment(source: Any) -> bool:
    return is_a(source, "gymnasium", "Env") or is_a(source, "gymnasium.vector", "VectorEnv")


def take_policy(keywords: dict[str, Any]) -> Any:
    """New episodes are drawn for it, so any policy is a fixed one."""
    given = [it for it in (keywords.pop("policy", None), keywords.pop("fixed_policy", None)) if it is not None]
    if len(given) != 1:
        raise SettingError("`policy` is needed, or else `fixed_policy`: give one of the two")
    return given[0]


def checked(command: str, given: Any, known: set[str], what: str) -> dict[str, Any]:
    every = _call.KEYWORDS[command] | kw.Played.__annotations__.keys()
    keywords = _call.check_keywords(command, given, every)
    for key in sorted(keywords.keys() - known):
        if keywords.pop(key) is not False:
            raise SettingError(f"`{key}` has no use with {what}")
    return keywords


def _seeds(keywords: dict[str, Any]) -> tuple[int, np.random.Generator]:
    """The environment's seed, and a generator for all else. Neither is the user's own, which a policy may use too."""
    rng = np.random.default_rng([_call.whole("seed", keywords.pop("seed", 0), 0, 2**64 - 1), _SEED_STRIDE])
    return int(rng.integers(_SEEDS // 2)), rng


def _is_uniform(policy: Any) -> bool:
    return isinstance(policy, str) and policy == "uniform"


def play(env: Any, policies: dict[str, Any], given: Any) -> _native.Answer:
    """`policies` has the policy and perhaps the baseline, by their keywords."""
    compares = len(policies) == 2
    keywords = checked("compare" if compares else "evaluate", given, _SHARED | {"state"}, "an environment")
    is_vector = not is_a(env, "gymnasium", "Env")
    seed, rng = _seeds(keywords)
    # A policy may well sample the space.
    env.action_space.seed(int(rng.integers(_SEEDS)))
    state = keywords.pop("state", None)
    acts = [_acting(key, policy, env, state, rng) for key, policy in policies.items()]
    tables = [act.source for act in acts if isinstance(act, _policies.Table)]
    if state is not None and not tables:
        raise SettingError("`state` has no use unless a policy is a table")
    if "return_range" not in keywords and not is_vector and getattr(env.spec, "max_episode_steps", None):
        # The time limit makes a range of rewards one of returns.
        keywords.setdefault("horizon", env.spec.max_episode_steps)

    names = [*map(_policies.name, [*policies.values(), None], ["the policy", "the baseline"])]
    names.append(getattr(env.spec, "id", None) or type(env.unwrapped).__name__)
    with _call.calling(keywords) as caller:
        run = _native.Evaluation(
            _call.keys(keywords), env.num_envs if is_vector else 1, compares, names, tables, caller
        )
        try:
            (_play_side_by_side if is_vector else _play_in_turn)(env, acts, run, seed)
        except KeyboardInterrupt:
            pass
        return run.answer()


def _acting(key: str, policy: Any, env: Any, state: Any, rng: np.random.Generator) -> Act:
    def act(observation: Any, _: Any) -> Any:
        action = policy(observation)
        # An environment that only asks `if action` would play some other policy.
        if is_discrete and (action is None or type(action) is tuple):
            raise DataError(f"`{key}` must return only the action, not {action!r}")
        return action

    is_discrete = is_a(env.action_space, "gymnasium.spaces", "Discrete")
    if callable(policy):
        return act
    if _is_uniform(policy):
        space = copy.deepcopy(env.action_space)
        space.seed(int(rng.integers(_SEEDS)))
        return lambda *_: space.sample()
    if isinstance(policy, str) and policy == "logged":
        raise SettingError(f'`{key}` cannot be "logged" with an environment, which has no log')
    observations = getattr(env, "single_observation_space", env.observation_space)
    actions = getattr(env, "single_action_space", env.action_space)
    if _spaces.size(actions) is None or state is None and _spaces.size(observations) is None:
        raise SettingError(
            f"`{key}` must be a function from an observation to an action. A table needs discrete actions, and "
            "discrete observations or `state`"
        )
    reading = Reading(observations, actions, state, False)
    name_of = (lambda observation: reading.state_name(state(observation))) if state else reading.state_name
    axes = reading.states, reading.actions
    return _policies.Table(key, policy, *axes, _spaces.elements(actions), name_of, reading.key_order, rng)


def _play_in_turn(env: Any, acts: Sequence[Act], run: _native.Evaluation, seed: int) -> None:
    # The two episodes of a pair share their luck, so each policy has its own guard against luck that repeats.
    guards = [_generators.Guard(env) for _ in acts]
    count = run.step
    while turn := run.ask():
        number, is_baseline = turn
        act, guard = acts[is_baseline], guards[is_baseline]
        is_seeded = len(acts) == 2 or number == 0
        observation, _ = guard.reset(seed=(seed + number * _SEED_STRIDE) % _SEEDS if is_seeded else None)
        steps = 0
        while True:
            action = act(observation, steps)
            observation, reward, terminated, truncated, _ = env.step(action) if guard.is_idle else guard.step(action)
            if not count(reward, terminated or truncated):
                break
            steps += 1


def _play_side_by_side(env: Any, acts: Sequence[Act], run: _native.Evaluation, seed: int) -> None:
    mode = _spaces.autoreset_mode(env)
    guard, act = _generators.Guard(env), _batched(env, acts, run)
    seeds: Any = seed
    while run.ask_all():
        observations, _ = guard.reset(seed=seeds)
        seeds, goes_on = None, True
        while goes_on:
            observations, rewards, terminated, truncated, _ = guard.step(act(observations))
            goes_on = run.step_all(rewards, terminated, truncated, mode == "NEXT_STEP")
            if goes_on and mode == "DISABLED" and (is_over := np.logical_or(terminated, truncated)).any():
                observations, _ = guard.reset(options={"reset_mask": is_over})


def _batched(env: Any, acts: Sequence[Act], run: _native.Evaluation) -> Callable[[Any], Any]:
    """A function acts on the whole batch, and a table only in the lanes that it plays."""
    from gymnasium.vector import utils

    space, shape = env.single_action_space, env.action_space.shape
    needs_turns = len(acts) == 2 or isinstance(acts[0], _policies.Table)

    def actions_of(side: int, observations: Any, turns: Any) -> Any:
        act = acts[side]
        if isinstance(act, _policies.Table):
            lanes = zip(utils.iterate(env.observation_space, observations), *turns, strict=True)
            chosen = [act(it, step) if step >= 0 and whose == side else act.any_action for it, whose, step in lanes]
            batch: Any = utils.create_empty_array(space, env.num_envs)
            return utils.concatenate(space, chosen, batch)
        actions = act(observations, None)
        if shape and np.shape(actions)[:1] != shape[:1]:
            raise DataError(
                f"with a vector environment, a policy takes a batch of observations and gives actions of the shape "
                f"{shape}, not {np.shape(actions)}"
            )
        return actions

    def act(observations: Any) -> Any:
        turns: Any = run.turns() if needs_turns else None
        first = actions_of(0, observations, turns)
        return first if len(acts) == 1 else _policies.merged(turns[0], first, actions_of(1, observations, turns))

    return act


class _Player(Draws):
    """A simulator's draws, and its policy's actions."""

    def __init__(self, simulator: live.Simulator, policy: Any, seed: int, rng: np.random.Generator) -> None:
        super().__init__(simulator._draw, seed)
        self._simulator, self._policy, self._choices = simulator, policy, rng
        self._is_vectorised = callable(policy)
        self.table: _policies.Table | None = None
        if not (callable(policy) or _is_uniform(policy)):
            states, actions = _sides.Axis.counting([simulator.states]), _sides.Axis.counting([simulator.actions])
            self.table = _policies.Table("policy", policy, states, actions, range(simulator.actions), str, None, rng)

    def _choose(self, states: Integers, step: int) -> Any:
        if self.table:
            return [self.table(state, step) for state in states.tolist()]
        if _is_uniform(self._policy):
            ranks = self._choices.random((len(states), self._simulator.actions))
            available = self._simulator._available
            return np.argmax(ranks if available is None else ranks + available[states], axis=1)
        if self._is_vectorised:
            try:
                actions = self._policy(states)
                if np.shape(actions) == states.shape:
                    return actions
            except (TypeError, ValueError, LookupError):
                pass
            # It takes one state at a time. Any real fault of its own now comes through.
            self._is_vectorised = False
        return [self._policy(state) for state in states.tolist()]

    def act(self, states: Integers, step: int) -> Integers:
        actions = _ids.indices(self._choose(states, step), "the policy's actions", self._simulator.actions)
        available = self._simulator._available
        if actions.shape != states.shape:
            raise DataError("the policy must give one action for each state")
        if available is not None and not (is_allowed := available[states, actions]).all():
            place = np.argmin(is_allowed)
            raise DataError(f"the policy takes the action {actions[place]} in state {states[place]}, which lacks it")
        return actions


def simulate(simulator: live.Simulator, policy: Any, given: Any) -> _native.Answer:
    keywords = checked("evaluate", given, _SHARED | {"start_states", "never_ends"}, "a Simulator")
    states, actions = _sides.Axis.counting([simulator.states]), _sides.Axis.counting([simulator.actions])
    start = live.side("start_states", keywords.pop("start_states", None), states, actions)
    if start is None:
        raise SettingError("`start_states` is needed with a Simulator, to know where episodes begin")
    seed, rng = _seeds(keywords)
    player = _Player(simulator, policy, seed, rng)
    inputs = [start, player.table.source] if player.table else [start]
    names = [_policies.name(policy, "the policy"), "", "the simulator"]
    with _call.calling(keywords) as caller:
        return _native.play_simulator(player, _call.keys(keywords), names, (simulator.states, seed), inputs, caller)
