"""No draw counts twice. A seeded bound at `delta` 1e-6 is wrong with at most that probability."""

import copy
import pickle
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from minari.data_collector import EpisodeBuffer
from toys import Coin, Grid, play

import contractive as sa

KNOWN = dict(discount=0.9, reward_range=(0, 1), return_range=(0, 1), delta=1e-6)
SOURCES = ["np_random", "own", "numpy", "random"]


def assert_holds(result, truth, width=0.5):
    assert result.start.lower <= truth <= result.start.upper < result.start.lower + width


def play_vector(vector, seed=0):
    env = sa.Monitor(vector, **KNOWN)
    env.reset(seed=seed)
    for _ in range(200):
        env.step(np.zeros(env.num_envs, int))
    env.close()
    return env


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("route", ["monitor", "autoreset", "learn"])
def test_an_environment_that_seeds_itself_is_refused(source, route):
    def ask(env):
        if route == "learn":
            return sa.learn(env, epsilon=0.1, max_samples=2000, **KNOWN)
        if route == "monitor":
            return play(sa.Monitor(env, **KNOWN), 500).certify()
        env = sa.Monitor(gym.wrappers.Autoreset(env), **KNOWN)
        env.reset(seed=0)
        for _ in range(1000):
            env.step(0)
        return env.certify()

    assert_holds(ask(Coin(source)), 0.5, width=1 if route == "learn" else 0.5)
    with pytest.raises(sa.DataError, match="drawn before"):
        ask(Coin(source, fixed_seed=42))


def test_a_few_seeds_in_turn_and_a_seed_in_step_are_refused():
    class Levels(Coin):
        def reset(self, *, seed=None, options=None):
            return super().reset(seed=int(self.own.integers(100)) if seed is None else seed)

    class SeedsInStep(Coin):
        def step(self, action):
            self.own = np.random.default_rng(3)
            return super().step(action)

    for env in Levels(), SeedsInStep("own"):
        with pytest.raises(sa.DataError, match="drawn before"):
            play(sa.Monitor(env, **KNOWN), 500).certify()


class Swing(Coin):
    """Goes to and fro between two states, and pays 1 on the way there."""

    observation_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.state = 0
        return super().reset(seed=seed)

    def step(self, action):
        self.state = 1 - self.state
        return self.state, self.state, False, False, {}


def test_an_environment_that_draws_nothing_may_seed_itself():
    monitors = [play(sa.Monitor(Coin(None, fixed_seed=42), **KNOWN), 200, seed) for seed in (0, 1)]
    assert sa.certify(monitors).samples == 400
    walks = [
        play(sa.Monitor(gym.wrappers.TimeLimit(Swing(), 5), discount=0.9, reward_range=(0, 1)), 200, seed)
        for seed in (0, 1)
    ]
    assert sa.certify(walks).samples == 400
    assert_holds(sa.learn(Coin(None, fixed_seed=42), epsilon=0.1, max_samples=2000, **KNOWN), 1, width=1)
    for mode in AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP:
        assert_holds(play_vector(SyncVectorEnv([lambda: Coin(None, 42)] * 3, autoreset_mode=mode)).certify(), 1)


@pytest.mark.parametrize("kind", [SyncVectorEnv, AsyncVectorEnv])
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_a_vector_of_twins_is_refused(kind, mode):
    seeded = Coin()
    seeded.reset(seed=7)
    copies = [lambda: copy.deepcopy(seeded)] * 3
    assert_holds(play_vector(kind(copies, autoreset_mode=mode)).certify(), 0.5)
    for makers, seed in (copies, None), ([lambda: Coin(fixed_seed=42)] * 3, 0):
        with pytest.raises(sa.DataError, match="drawn before"):
            play_vector(kind(makers, autoreset_mode=mode), seed).certify()


def test_environments_may_share_one_generator():
    vector = SyncVectorEnv([Coin] * 3)
    vector.set_attr("np_random", np.random.default_rng(0))
    assert_holds(play_vector(vector, None).certify(), 0.5)


@pytest.mark.parametrize("source", ["np_random", None])
def test_checkpoints_and_copies_are_not_pooled(source):
    monitor = play(sa.Monitor(Coin(source), **KNOWN), 50, seed=None)
    monitor.certify(out="early")
    early = pickle.loads(pickle.dumps(monitor))
    play(monitor, 50, seed=None)
    for other in early, copy.deepcopy(monitor), "early/counts.json":
        with pytest.raises(sa.DataError, match="twice"):
            sa.certify(monitor, other)


def test_copies_of_a_monitor_without_steps_need_seeds_of_their_own():
    seeded = Coin()
    seeded.reset(seed=7)
    template = sa.Monitor(seeded, **KNOWN)
    assert sa.certify([play(copy.deepcopy(template), 100, seed) for seed in (0, 1)]).samples == 200
    with pytest.raises(sa.DataError, match="twice"):
        sa.certify([play(copy.deepcopy(template), steps, None) for steps in (100, 150)])


def test_equal_counts_show_a_generator_that_is_out_of_sight():
    class Hidden(Coin):
        def __init__(self):
            super().__init__(None)
            self.rewards = iter(np.random.default_rng(0).random(100))

        def step(self, action):
            return 0, next(self.rewards), True, False, {}

    with pytest.raises(sa.DataError, match="twice"):
        sa.certify([play(sa.Monitor(Hidden(), **KNOWN), 100, None) for _ in range(2)])


@pytest.mark.filterwarnings("ignore:.*None")
def test_minari_counts_each_seed_once(monkeypatch, tmp_path):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))

    def dataset(name, seeds):
        step = dict(observations=[0, 0], actions=[0], rewards=[1.0], terminations=[True], truncations=[False])
        spaces = dict(observation_space=Coin.observation_space, action_space=Coin.action_space)
        return minari.create_dataset_from_buffers(name, [EpisodeBuffer(seed=seed, **step) for seed in seeds], **spaces)

    first = dataset("first-v0", [0, None, 1, 2])
    assert sa.certify(first, **KNOWN).samples == 4
    with pytest.warns(sa.Note, match="seed was used before.*: 3"):
        assert sa.certify(dataset("again-v0", [0, None, 0, None, 1, 1]), **KNOWN).samples == 3
    with pytest.raises(sa.DataError, match="twice"):
        sa.certify(first, dataset("other-v0", [2, 1]), **KNOWN)


@pytest.mark.parametrize(
    "step",
    [
        lambda s, a, rng: (s, np.random.default_rng(3).random(len(s)) < 0.5),
        lambda s, a, rng: (np.random.RandomState(3).randint(2, size=len(s)), rng.random(len(s))),
        lambda s, a, rng: (rng.integers(2, size=len(s)), np.random.default_rng(3).random(len(s))),
    ],
)
def test_a_simulator_with_a_constant_seed_is_refused(step):
    with pytest.raises(sa.DataError, match="constant seed"):
        sa.learn(sa.Simulator(step, states=2, actions=1), discount=0.9, reward_range=(0, 1), epsilon=0.05)


def test_a_simulator_may_keep_a_generator_of_its_own():
    own = np.random.default_rng(3)
    simulator = sa.Simulator(lambda s, a, rng: (s, own.random(len(s)) < 0.5, True), states=1, actions=1)
    result = sa.learn(simulator, epsilon=0.05, **KNOWN)
    assert abs(result.values[0] - 0.5) <= result.radius <= 0.05


def test_a_fixed_policy_stays_fixed():
    env = play(sa.Monitor(Grid(), **KNOWN), 2)
    env.certify(fixed_policy=lambda cell: cell["row"])
    play(env, 500, seed=1)
    table = np.array([[0, 0, 0], [1, 1, 1]])
    for same in (lambda cell: cell["row"]), table, np.eye(2)[table]:
        assert_holds(env.certify(fixed_policy=same), 1)
    for monitor in env, pickle.loads(pickle.dumps(env)):
        with pytest.raises(sa.SettingError, match="earlier look"):
            monitor.certify(fixed_policy=1 - table)
    assert env.certify(policy=1 - table).policy_lower <= 0

    growing = play(sa.Monitor(Grid(), **KNOWN), 100)
    growing.certify(fixed_policy={(0, 0): 0})
    with pytest.raises(sa.SettingError, match="earlier look"):
        growing.certify(fixed_policy={(0, 0): 0, (1, 0): 1})


@pytest.mark.filterwarnings("ignore")
def test_a_monitor_keeps_gymnasiums_contract():
    env = sa.Monitor(gym.make("FrozenLake-v1"), **KNOWN)
    check_env(env, skip_render_check=True)
    assert play(gym.make(env.spec), 10).certify().samples == 10


def test_infos_may_be_a_list():
    def lakes():
        return SyncVectorEnv([lambda: gym.make("FrozenLake-v1", max_episode_steps=3)] * 3, autoreset_mode="SameStep")

    listed = play_vector(gym.wrappers.vector.DictInfoToList(lakes()))
    assert listed.certify().to_dict() == play_vector(lakes()).certify().to_dict()


def test_pickles_of_the_first_release_open():
    """They hold 300 steps of `Grid`, whose ids then had their keys sorted, and the certificate of those."""
    saved = Path(__file__).with_name("first_release.pickle").read_bytes()
    monitor, result = pickle.loads(saved)
    cell = {"row": 1, "col": 2}
    assert result.samples == 300 and result.states[result.index(cell)] == (2, 1) and result.action(cell) == 1
    again = play(monitor, 100, seed=1).certify()
    assert again.samples == 400 and len(again.states) == 6 and again.action(cell) == 1
    with pytest.raises(sa.DataError, match="twice"):
        sa.certify(monitor, pickle.loads(saved)[0])


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_rounding_is_no_noise(kind):
    """As in a product of matrices, an entry's last digit depends on its place in the batch."""

    def step(s, a, rng):
        reward = np.full(len(s), 0.3, kind)
        return s, np.where(np.arange(len(s)) % 4 == len(s) % 3, np.nextafter(reward, kind(1)), reward), True

    result = sa.learn(sa.Simulator(step, states=2, actions=2), epsilon=0.01, **KNOWN)
    assert result.certified and result.values == pytest.approx(0.3, abs=0.01)
