"""Generators, seeds and starts of environments. A seeded bound at `delta` 1e-6 is wrong with at most that chance."""

import copy
import functools
import itertools
import pickle
import random
import sys
import types

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from test_draws import KNOWN, SOURCES, assert_holds, play_vector
from toys import Coin, play

import contractive as sa

MODULES_OWN = np.random.default_rng(0)


class EarlyCoin(Coin):
    """Tosses in `reset`, and shows the result after so many steps."""

    def __init__(self, source, fixed_seed=None, length=1):
        super().__init__(source, fixed_seed)
        self.length, self.observation_space = length, gym.spaces.Discrete(length)

    def reset(self, **keywords):
        outcome = super().reset(**keywords)
        self.toss, self.steps = super().step(0)[1], 0
        return outcome

    def step(self, action):
        self.steps += 1
        is_over = self.steps == self.length
        return self.steps % self.length, self.toss * is_over, is_over, False, {}


def by_route(route, make):
    if route == "learn":
        return sa.learn(make(), epsilon=0.1, max_samples=2000, **KNOWN)
    if route == "monitor":
        return play(sa.Monitor(make(), **KNOWN), 400).certify()
    return play_vector(SyncVectorEnv([make] * 2, autoreset_mode=route)).certify()


ROUTES = ["learn", "monitor", "NextStep", "SameStep"]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("route", ROUTES)
def test_a_fixed_seed_is_refused_wherever_the_draw_is(source, route):
    assert_holds(by_route(route, lambda: EarlyCoin(source)), 0.5, width=1)
    for kind in EarlyCoin, Coin:
        with pytest.raises(sa.DataError, match="drawn before"):
            by_route(route, functools.partial(kind, source, 42))


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_reset_is_watched_after_a_long_episode(mode):
    seeds = iter([0, 1] * 3)

    class Long(EarlyCoin):
        def reset(self, **_):
            return super().reset(seed=next(seeds))

    env = sa.Monitor(SyncVectorEnv([lambda: Long("np_random", length=1200)], autoreset_mode=mode), **KNOWN)
    env.reset()
    for _ in range(6000):
        env.step([0])
    with pytest.raises(sa.DataError, match="drawn before"):
        env.certify()


@pytest.mark.parametrize("source", ["numpy", "random"])
def test_watching_leaves_the_global_numbers_as_they_are(source):
    def numbers(wrap):
        env = play(wrap(EarlyCoin(source)), 300)
        state = np.random.get_state()[1].tolist() if source == "numpy" else random.getstate()
        return env.unwrapped.toss, state

    assert numbers(lambda env: sa.Monitor(env, **KNOWN)) == numbers(lambda env: env)


def test_a_map_that_is_drawn_once_is_no_repeat():
    class Maze(Coin):
        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            if seed is not None:
                self.map = np.random.random(), self.np_random.random()
            return 0, {}

        def step(self, action):
            return 0, 1.0, True, False, {}

    assert play(sa.Monitor(Maze("numpy"), **KNOWN), 100).certify().samples == 100


class Nested(Coin):
    """Keeps its generator somewhere else than in an attribute."""

    def __init__(self, place, fixed_seed=None):
        super().__init__(None, fixed_seed)
        self.place = place

    def reset(self, *, seed=None, options=None):
        global MODULES_OWN
        if seed is not None or self.fixed_seed is not None:
            seed = self.fixed_seed or seed
            rng = np.random.default_rng(seed)
            if self.place == "module":
                MODULES_OWN = rng
            self.held = {
                "object": types.SimpleNamespace(parts=[{"rng": rng}]),
                "space": gym.spaces.Discrete(2, seed=seed),
                "closure": lambda: rng.random(),
            }.get(self.place)
        return 0, {}

    def step(self, action):
        if self.place == "space":
            return 0, float(self.held.sample()), True, False, {}
        if self.place == "closure":
            return 0, float(self.held() < 0.5), True, False, {}
        rng = MODULES_OWN if self.place == "module" else self.held.parts[0]["rng"]
        return 0, float(rng.random() < 0.5), True, False, {}


@pytest.mark.parametrize("place", ["object", "space", "closure", "module"])
@pytest.mark.parametrize("route", ROUTES)
def test_generators_are_found_wherever_they_are_kept(place, route):
    assert_holds(by_route(route, lambda: Nested(place)), 0.5, width=1)
    with pytest.raises(sa.DataError, match="drawn before"):
        by_route(route, lambda: Nested(place, 42))


@pytest.mark.parametrize("kind", [np.random.default_rng, np.random.RandomState, random.Random])
@pytest.mark.parametrize("route", ROUTES)
def test_a_generator_in_a_local_variable_is_found(kind, route):
    class Local(EarlyCoin):
        def reset(self, **_):
            rng = kind(next(self.fixed_seed))
            self.toss, self.steps = float(rng.random() < 0.5), 0
            return 0, {}

    fresh = itertools.count()
    assert_holds(by_route(route, lambda: Local(None, fresh)), 0.5, width=1)
    with pytest.raises(sa.DataError, match="drawn before"):
        by_route(route, lambda: Local(None, itertools.repeat(42)))
    assert sys.getprofile() is None


class Deaf(Coin):
    """Seeds only `np_random`, which it does not use."""

    def reset(self, *, seed=None, options=None):
        return gym.Env.reset(self, seed=seed) or (0, {})


@pytest.mark.parametrize("source", ["numpy", "own"])
def test_workers_that_inherit_a_generator_are_refused(source):
    inherited = Deaf(source)
    env = sa.Monitor(AsyncVectorEnv([lambda: inherited] * 2, context="fork"), **KNOWN)
    env.reset(seed=0)
    # Too few steps for the outcomes to show it.
    for _ in range(4):
        env.step([0, 0])
    env.close()
    with pytest.raises(sa.DataError, match="drawn before"):
        env.certify()


def test_lanes_with_the_same_outcomes_show_a_generator_that_is_out_of_sight():
    class Hidden(Coin):
        def __init__(self, seed):
            super().__init__(None)
            self.tosses = iter(np.random.default_rng(seed).integers(2, size=1000).tolist())

        def step(self, action):
            return 0, next(self.tosses), True, False, {}

    assert play_vector(SyncVectorEnv([lambda: Hidden(0), lambda: Hidden(1)])).certify().samples == 200
    with pytest.raises(sa.DataError, match="drawn before"):
        play_vector(SyncVectorEnv([lambda: Hidden(0)] * 2, autoreset_mode="SameStep")).certify()
    with pytest.raises(sa.DataError, match="twice"):
        sa.certify([play(sa.Monitor(Hidden(0), **KNOWN), steps, None) for steps in (200, 300)])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("source", ["numpy", "own"])
def test_an_environment_that_ignores_seeds_loses_no_step(source):
    env = sa.Monitor(Deaf(source), **KNOWN)
    for _ in range(400):
        env.reset(seed=0)
        env.step(0)
    result = env.certify()
    assert (result.samples, result.left_out) == (400, 0)
    assert_holds(result, 0.5)


def test_only_lanes_that_repeat_steps_are_left_out_and_the_answer_says_so():
    def run(steps_between):
        env = sa.Monitor(SyncVectorEnv([Coin] * 3, autoreset_mode="SameStep"), **KNOWN)
        for seed, steps in (0, steps_between), (1, 50):
            env.reset(seed=seed)
            for _ in range(steps):
                env.step([0] * 3)
        return pickle.loads(pickle.dumps(env)).certify()

    assert (run(0).samples, run(0).left_out) == (150, 0)
    with pytest.warns(sa.Note, match="seed 1 was used before"):
        result = run(50)
    assert (result.samples, result.left_out) == (200, 100) and "left out (100)" in str(result)


def test_saved_counts_keep_every_seed():
    def run(seeds):
        env = sa.Monitor(Coin(), **KNOWN)
        for seed in seeds:
            env.reset(seed=seed)
            env.step(0)
        return env

    run(range(2000)).certify(out="first")
    assert sa.certify("first/counts.json", run(range(2000, 2010))).samples == 2010
    with pytest.raises(sa.DataError, match="seed 1999"):
        sa.certify("first/counts.json", run(range(1999, 2010)))


class Lottery(gym.Env):
    """Starts in 0 or 1 with equal chances unless it is told where, and pays that."""

    observation_space = gym.spaces.Discrete(2)
    action_space = gym.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = (options or {}).get("state", int(self.np_random.integers(2)))
        return self.state, {}

    def step(self, action):
        return self.state, self.state, True, False, {}


@pytest.mark.parametrize("how", ["again", "options", "seeds"])
def test_the_start_is_the_environments_own_however_the_user_picks(how):
    env, seeds = sa.Monitor(Lottery(), **KNOWN), iter(range(10**6))
    env.reset(seed=next(seeds))
    for episode in range(1500):
        env.step(0)
        state, _ = env.reset()
        while state == 0 and episode > 100:
            keywords = {"options": dict(options={"state": 1}), "seeds": dict(seed=next(seeds))}.get(how, {})
            state, _ = env.reset(**keywords)
    for monitor in env, copy.deepcopy(env):
        assert_holds(monitor.certify(), 0.5, width=0.3)


def test_a_start_that_is_never_played_is_worth_anything():
    env = sa.Monitor(Lottery(), **KNOWN)
    for episode in range(1000):
        while env.reset(seed=None if episode else 0)[0] == 0:
            pass
        env.step(0)
    env.certify(out="saved")
    for result in env.certify(), sa.certify("saved/counts.json", **KNOWN):
        assert 0.3 < result.start.lower <= 0.5 and result.start.upper > 0.99


def test_forced_starts_are_no_sample():
    env = sa.Monitor(Lottery(), **KNOWN)
    for episode in range(100):
        env.reset(options={"state": int(episode > 10)})
        env.step(0)
    assert env.certify().start_from.kind == "steps"
