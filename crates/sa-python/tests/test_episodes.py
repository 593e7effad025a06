"""`evaluate` and `compare` on live episodes. The runs are seeded, and each interval is wrong with probability 1e-4."""

import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from conftest import MACHINE, arrays_of, command, iterate_values, random_model
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from toys import Coin

import contractive as sa

SURE = {"delta": 1e-4}
UNIT = {"return_range": (0, 1), **SURE}


def holds(interval, value):
    return interval.lower <= value <= interval.upper


class Race(gym.Env):
    """Each step costs 1. An episode takes one step with the chance that its first action names, and else nine."""

    observation_space = Box(0, 9, (1,))
    action_space = Dict({"chance": Box(0, 1, (1,))})

    def __init__(self):
        self.steps = self.clock = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.clock = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        assert self.clock < 9
        self.steps, self.clock = self.steps + 1, self.clock + 1
        wins = self.clock == 1 and self.np_random.random() < action["chance"][0]
        return np.full(1, self.clock, np.float32), -1, bool(wins), self.clock == 9, {}


def racer(chance):
    return lambda observation: {"chance": np.full_like(observation, chance)}


def races(mode):
    return Race() if mode is None else SyncVectorEnv([Race] * 7, autoreset_mode=mode)


MODES = [None, *AutoresetMode]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("keywords", "value"), [({}, -5), ({"horizon": 3}, -2), ({"discount": 0.5}, -0.5 - (1 - 0.5**9))]
)
def test_the_value_is_that_of_whole_episodes(mode, keywords, value):
    answer = sa.evaluate(races(mode), racer(0.5), return_range=(-9, 0), epsilon="10%", **keywords, **SURE)
    assert answer.certified and holds(answer.start, value)
    assert answer.start.upper - answer.start.lower <= 0.2 * abs(value)


@pytest.mark.parametrize("mode", MODES)
def test_each_policy_gets_its_own_episodes(mode):
    keywords = {"fixed_policy": racer(0.7), "baseline": racer(0.3), "return_range": (-9, 0), **SURE}
    answer = sa.compare(races(mode), **keywords)
    assert answer.verdict == "better" and answer.needs is None
    assert holds(answer.difference, 3.2) and holds(answer.start, -3.4) and holds(answer.baseline, -6.6)
    assert sa.compare(races(mode), costs=True, **keywords).verdict == "worse"
    assert pickle.loads(pickle.dumps(answer)).to_dict() == sa.compare(races(mode), **keywords).to_dict()


def test_a_pair_shares_its_luck():
    keywords = {"fixed_policy": racer(0.55), "baseline": racer(0.5), "return_range": (-9, 0), "max_episodes": 800}
    # Only the policy can win a pair, once in twenty. Independent episodes would need about 3,000 pairs.
    assert sa.compare(Race(), **keywords).verdict == "better"
    apart = sa.compare(races(AutoresetMode.NEXT_STEP), **keywords)
    assert (apart.verdict, apart.episodes, apart.needs.unit) == ("undecided", 800, "episodes")


@pytest.mark.parametrize("mode", MODES)
def test_no_more_steps_are_taken_than_allowed(mode):
    env = races(mode)
    with pytest.warns(sa.Note, match="not reached"):
        answer = sa.evaluate(env, racer(0.5), return_range=(-9, 0), epsilon=0.01, max_samples=1000, **SURE)
    taken = sum(race.steps for race in getattr(env, "envs", [env]))
    assert 1000 - 7 < answer.samples == taken <= 1000
    assert not answer.certified and answer.stopped == "budget" and holds(answer.start, -5)
    assert answer.needs.more > 1e5


def test_ctrl_c_keeps_the_interval():
    env = Race()

    def policy(observation):
        if env.steps == 2000:
            raise KeyboardInterrupt
        return racer(0.5)(observation)

    with pytest.warns(sa.Note, match="interrupted"):
        answer = sa.evaluate(env, policy, return_range=(-9, 0), epsilon=0.01, **SURE)
    assert answer.samples == 2000 and holds(answer.start, -5) and not answer.vacuous


@pytest.mark.parametrize("form", ["result", "array", "dict", "shares", "file", "vector"])
def test_a_table_is_a_policy(form):
    env = gym.make("FrozenLake-v1")
    best = sa.solve(env, discount=0.9)
    actions = np.maximum(best.policy, 0)
    shares = 0.8 * np.eye(4)[actions] + 0.05 if form == "shares" else np.eye(4)[actions]
    best.to_frame().to_csv("best.csv", index=False)
    policy = {"result": best, "dict": dict(enumerate(actions)), "shares": shares, "file": "best.csv"}.get(form, actions)
    P, R = arrays_of(env)
    values = np.zeros(16)
    for _ in range(100):
        values = (shares * (R + P @ values)).sum(axis=1)
    if form == "vector":
        # The holes are only ever seen by a lane that is about to be reset.
        env, policy = (
            gym.make_vec("FrozenLake-v1", 8),
            {s: actions[s] for s in range(16) if s not in (5, 7, 11, 12, 15)},
        )
    answer = sa.evaluate(env, policy, epsilon=0.08, **UNIT)
    assert answer.certified and holds(answer.start, values[0])


@pytest.mark.parametrize(
    "make",
    [
        *(lambda source=source: Coin(source, fixed_seed=1) for source in ("np_random", "own", "numpy", "random")),
        lambda: SyncVectorEnv([lambda: Coin(fixed_seed=1)] * 4),
        lambda: AsyncVectorEnv([lambda: Coin("numpy", fixed_seed=1)] * 2),
    ],
)
def test_luck_that_repeats_is_refused(make):
    for ask in (
        lambda env, policy: sa.evaluate(env, policy, epsilon=0.1, **UNIT),
        lambda env, policy: sa.compare(env, fixed_policy=policy, baseline=policy, **UNIT),
    ):
        env = make()
        with pytest.raises(sa.DataError, match="drawn before"):
            ask(env, lambda observation: observation * 0)
        env.close()


def test_a_start_that_repeats_is_refused():
    class Reseeded(gym.Wrapper):
        def reset(self, **_):
            return self.env.reset(seed=3)

    with pytest.raises(sa.DataError, match="drawn before"):
        sa.evaluate(Reseeded(gym.make("CartPole-v1")), lambda _: 0, return_range=(0, 500), epsilon=50)


@pytest.mark.parametrize(
    ("policy", "keywords", "error", "words"),
    [
        (racer(0), {"return_range": (-5, 0)}, sa.DataError, "episode 1 has a return of -6.*`return_range`"),
        (racer(0), {"return_range": None}, sa.SettingError, "`return_range` is needed"),
        (racer(0), {"reward_range": (0, 1)}, sa.DataError, "reward -1"),
        (racer(0), {"epsilon": None}, sa.SettingError, "`epsilon` is needed"),
        (racer(0), {"epsilon": 0}, sa.SettingError, "ε"),
        (racer(0), {"delta": "small"}, sa.SettingError, "`delta`"),
        (racer(0), {"max_episodes": 0}, sa.SettingError, "`max_episodes`"),
        (racer(0), {"start_states": [1]}, sa.SettingError, "no use with an environment"),
        (racer(0), {"gamma": 0.9}, TypeError, "discount"),
        ([0, 1], {}, sa.SettingError, "must be a function"),
        (None, {}, sa.SettingError, "`policy` is needed"),
    ],
)
def test_mistakes_are_named(policy, keywords, error, words):
    with pytest.raises(error, match=words):
        sa.evaluate(Race(), policy, **{"return_range": (-9, 0), "epsilon": 1} | keywords)


def test_a_policy_must_cover_its_states_and_its_batch():
    with pytest.raises(sa.DataError, match="no action for state 4"):
        sa.evaluate(gym.make("FrozenLake-v1"), {0: 0}, epsilon=0.1, **UNIT)
    with pytest.raises(sa.DataError, match="batch"):
        sa.evaluate(gym.make_vec("FrozenLake-v1", 3), lambda _: 0, epsilon=0.1, **UNIT)


def test_a_policy_may_depend_on_the_step():
    class Echo(Coin):
        action_space = Discrete(2)

        def step(self, action):
            return 0, action, False, False, {}

    policy = {"step": [0, 1, 2], "state": [0, 0, 0], "action": [1, 0, 1]}
    answer = sa.evaluate(Echo(), policy, reward_range=(0, 1), horizon=3, epsilon=0.1)
    assert answer.start.estimate == pytest.approx(2) and answer.return_range.tolist() == [0, 3]


def test_a_comparison_saves_its_report():
    sa.compare(Race(), fixed_policy=racer(1), baseline=racer(0), return_range=(-9, 0), out="answer")
    assert "BETTER" in Path("answer/report.html").read_text("utf-8")


def watch_races(mode, chance, seed=0):
    env = sa.Monitor(races(mode), horizon=9, return_range=(-9, 0), **SURE)
    observation, _ = env.reset(seed=seed)
    for _ in range(7000 // getattr(env, "num_envs", 1)):
        observation, _, terminated, truncated, _ = env.step(racer(chance)(observation))
        if mode in (None, AutoresetMode.DISABLED) and np.any(is_over := terminated | truncated):
            observation, _ = env.reset(options=mode and {"reset_mask": is_over})
    return env


@pytest.mark.parametrize("mode", MODES)
def test_a_monitor_on_continuous_spaces_answers_for_logged(mode):
    env = watch_races(mode, 0.5)
    proof = env.certify(fixed_policy="logged")
    # Hoeffding's interval for 1,000 returns is 1.27 wide.
    assert holds(proof.start, -5) and proof.start.upper - proof.start.lower < 1.5
    assert pickle.loads(pickle.dumps(env.tracker)).certify({"fixed_policy": "logged"}).start == proof.start
    with pytest.raises(sa.SettingError, match="`state`"):
        env.certify()
    with pytest.raises(sa.SettingError, match="`return_range` is needed"):
        sa.Monitor(races(mode))


def test_two_such_monitors_are_compared():
    answer = sa.compare(watch_races(None, 0.7), baseline_log=watch_races(None, 0.3, seed=1))
    assert answer.verdict == "better" and holds(answer.difference, 3.2)


def simulator_of(P, R, one_draw=False):
    def step(states, actions, rng):
        draws = rng.random((1 if one_draw else len(states), 1))
        return (P[states, actions].cumsum(axis=1) < draws).sum(axis=1), R[states, actions]

    return sa.Simulator(step, states=len(P), actions=P.shape[1])


ACTIONS = np.array([2, 0, 1, 1, 0])


@pytest.mark.parametrize("policy", [ACTIONS, lambda states: ACTIONS[states], lambda state: ACTIONS.tolist()[state]])
def test_a_simulator_is_played_from_its_start_states(policy):
    P, R = random_model()
    values = iterate_values(P, R, 0.8, ACTIONS)[range(5), ACTIONS]
    keywords = {"start_states": {1: 0.25, 3: 0.75}, "discount": 0.8, "reward_range": (0, 1), "epsilon": 0.03, **SURE}
    answer = sa.evaluate(simulator_of(P, R), policy, **keywords)
    assert answer.certified and holds(answer.start, 0.25 * values[1] + 0.75 * values[3])
    with pytest.raises(sa.DataError, match="draw of its own"):
        sa.evaluate(simulator_of(P, R, one_draw=True), policy, **keywords)


def test_a_model_gives_the_commands_answer():
    keywords = {"discount": 0.9, "epsilon": "2%", "seed": 3}
    words = [f"--{key}={value}" for key, value in keywords.items()]
    answer = sa.evaluate(MACHINE, "uniform", **keywords)
    assert answer.to_dict() == command("evaluate", MACHINE, "--fixed-policy", "uniform", *words)
    best = sa.solve(MACHINE, discount=0.9)
    assert holds(sa.evaluate(MACHINE, fixed_policy=best, **keywords, **SURE).start, best.values[0])
