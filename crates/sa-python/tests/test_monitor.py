"""The monitors. A seeded bound at `delta` 1e-6 is wrong with at most that probability."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from conftest import arrays_of, iterate_values
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

import contractive as sa

KNOWN = dict(discount=0.9, reward_range=(0, 1), return_range=(0, 1), delta=1e-6)


def lake():
    return gym.make("FrozenLake-v1", max_episode_steps=5)


def play(env, steps, choose=None, seed=0):
    env.action_space.seed(seed)
    _, info = env.reset(seed=seed)
    for _ in range(steps):
        _, _, terminated, truncated, info = env.step(choose(info) if choose else env.action_space.sample())
        if terminated or truncated:
            _, info = env.reset()
    return env


class Diary(gym.Wrapper):
    """Writes down every true step, apart from any monitor."""

    def __init__(self, env):
        super().__init__(env)
        self.rows = []

    def reset(self, **keywords):
        self.state, info = self.env.reset(**keywords)
        return self.state, info

    def step(self, action):
        after, reward, terminated, truncated, info = self.env.step(action)
        self.rows.append((self.state, action, reward, after, terminated))
        self.state = after
        return after, reward, terminated, truncated, info


def assert_counts(result, rows):
    """The result's visits and values are those of the model that the rows count."""
    counts, P, R = np.zeros((16, 4)), np.zeros((16, 4, 16)), np.zeros((16, 4))
    for state, action, reward, after, terminated in rows:
        counts[state, action] += 1
        P[state, action, after] += not terminated
        R[state, action] += reward
    tried = np.maximum(counts, 1)
    values = iterate_values(P / tried[:, :, None], R / tried, 0.9).max(axis=1)
    np.testing.assert_array_equal(result.visits, counts.sum(axis=1))
    np.testing.assert_allclose(result.to_dict()["counted_values"]["0"], values[0], rtol=1e-4)
    assert values[0] > 0.1


def paying_lake():
    """Every state pays, so that a wrong next state changes the values."""
    return Diary(gym.wrappers.TransformReward(lake(), lambda reward: 0.05))


def test_a_time_limit_is_no_ending():
    env = play(sa.Monitor(paying_lake(), **KNOWN), 20_000)
    assert env.samples == 20_000
    assert_counts(env.certify(), env.env.rows)


def test_the_loop_is_unchanged_and_the_bounds_hold():
    bare = play(Diary(gym.make("FrozenLake-v1")), 30_000)
    env = play(Diary(sa.Monitor(gym.make("FrozenLake-v1"), **KNOWN)), 30_000)
    assert env.rows == bare.rows
    Q = iterate_values(*arrays_of(env), 0.9)
    result = env.env.certify(q=Q + 0.5)
    live = result.visits > 0
    assert (result.lower <= Q.max(axis=1))[live].all() and (Q.max(axis=1) <= result.upper)[live].all()
    assert 0.3 < result.q_error.at_least <= 0.5 <= result.q_error.at_most
    assert env.env.certify(q=lambda state: Q[state] + 0.5).q_error.at_least == result.q_error.at_least


@pytest.mark.parametrize("kind", [SyncVectorEnv, AsyncVectorEnv])
@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_a_vector_counts_the_true_steps(kind, mode):
    inner = kind([paying_lake] * 3, autoreset_mode=mode)
    # This one overwrites the mode in the metadata that both share.
    SyncVectorEnv([lake], autoreset_mode=next(other for other in AutoresetMode if other != mode))
    env = sa.Monitor(inner, **KNOWN)
    env.action_space.seed(0)
    env.reset(seed=0)
    for _ in range(1500):
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
        if mode == AutoresetMode.DISABLED and (terminated | truncated).any():
            env.reset(options={"reset_mask": terminated | truncated})
    assert_counts(env.certify(), [row for rows in inner.get_attr("rows") for row in rows])
    env.close()


def test_a_single_environment_that_resets_itself():
    diary = paying_lake()
    env = sa.Monitor(gym.wrappers.Autoreset(diary), **KNOWN)
    env.action_space.seed(0)
    env.reset(seed=0)
    for _ in range(5000):
        env.step(env.action_space.sample())
    assert_counts(env.certify(), diary.rows)


class Doors(gym.Env):
    """One state. Door 2 pays best, but is masked."""

    observation_space = gym.spaces.Discrete(1, start=7)
    action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 7, {"action_mask": np.array([1, 1, 0], np.int8)}

    def step(self, action):
        return 7, [0.1, 0.5, 1.0][action], True, False, {}


def test_masks_say_what_best_means():
    env = sa.Monitor(Doors(), **KNOWN)
    play(env, 4000, lambda info: env.action_space.sample(info["action_mask"]))
    masked = env.certify(q=[[0, 1, 2]])
    assert masked.action(7) == 1 and masked.start.lower <= 0.5 <= masked.start.upper < 0.6
    assert any("mask" in fact for fact in masked.assumes)
    # An agent that ignores the mask would take door 2, so that is its greedy policy.
    env.step(2)
    assert env.certify(q=[[0, 1, 2]]).action(7) == 2 and env.certify().start.upper == 1

    blind = play(sa.Monitor(Doors(), mask=False, **KNOWN), 4000, lambda _: 1)
    assert blind.certify().start.upper == 1


def test_a_mask_that_changes_is_refused():
    masks = iter([[1, 1, 0], [1, 0, 0]] * 10)
    env = play(sa.Monitor(Doors(), mask=lambda *_: next(masks), **KNOWN), 5, lambda _: 0)
    with pytest.raises(sa.DataError, match="two different action masks"):
        env.certify()


def test_learning_heeds_masks():
    result = sa.learn(Doors(), epsilon=0.05, **KNOWN)
    assert result.certified and result.action(7) == 1 and result.start.upper < 0.6


def test_the_average_reward_with_only_a_moment():
    class Endless(Doors):
        def step(self, action):
            return 7, action + self.np_random.normal(), False, False, {}

    known = dict(average=True, reward_moment=(2, 1.5, 1), mask=False, delta=1e-6)
    for result in play(sa.Monitor(Endless(), **known), 20_000).certify(), sa.learn(Endless(), epsilon=0.9, **known):
        assert 1 < result.start.lower <= 2 <= result.start.upper and result.action(7) == 2


def test_tuples():
    env = play(sa.Monitor(gym.make("Blackjack-v1"), discount=1, reward_range=(-1, 1), return_range=(-1, 1)), 3000)
    Q = np.zeros((32, 11, 2, 2))
    Q[:17, :, :, 1] = 1
    result = env.certify(q=Q)
    assert (result.action((16, 10, 0)), result.action((17, 10, False))) == (1, 0)
    assert env.certify(policy=Q.argmax(axis=3)).policy.tolist() == result.policy.tolist()
    with pytest.raises(sa.DataError, match=r"`q` has the shape"):
        env.certify(q=Q[:22])


def test_a_function_gives_the_state():
    with pytest.raises(sa.SettingError, match="`state`"):
        sa.Monitor(gym.make("CartPole-v1"), **KNOWN).certify()
    with pytest.raises(sa.SettingError, match="action space"):
        sa.Monitor(gym.make("Pendulum-v1"), state=tuple, **KNOWN)
    with pytest.raises(sa.DataError, match="`state` returned"):
        sa.Monitor(gym.make("CartPole-v1"), state=lambda x: x[0], **KNOWN).reset(seed=0)
    diary = paying_lake()
    env = sa.Monitor(gym.wrappers.FlattenObservation(diary), state=lambda x: divmod(x.argmax(), 4), **KNOWN)
    result = play(env, 500).certify()
    assert result.visits[result.index((0, 1))] == sum(row[0] == 1 for row in diary.rows) > 0


def test_a_seed_that_repeats_adds_no_evidence():
    env = play(sa.Monitor(lake(), **KNOWN), 100)
    with pytest.warns(sa.Note, match="used before"):
        play(env, 100)
    assert env.samples == 100
    assert play(env, 100, seed=1).samples == 200


def test_a_step_that_was_missed_makes_no_false_one():
    class Interrupted(gym.Wrapper):
        def step(self, action):
            outcome = self.env.step(action)
            if outcome[0] == 1:
                raise KeyboardInterrupt
            return outcome

    env = sa.Monitor(Interrupted(gym.make("FrozenLake8x8-v1", is_slippery=False)), **KNOWN)
    env.reset(seed=0)
    with pytest.raises(KeyboardInterrupt):
        env.step(2)
    env.step(2)
    env.step(2)
    assert np.flatnonzero(env.certify().visits).tolist() == [2]


@pytest.mark.parametrize(("reward", "words"), [(np.nan, "could not be counted"), (3, "reward")])
def test_a_bad_reward_stops_the_certificate_and_not_the_loop(reward, words):
    env = play(sa.Monitor(gym.wrappers.TransformReward(lake(), lambda _: reward), **KNOWN), 10)
    with pytest.raises(sa.DataError, match=words):
        env.certify()


def test_monitors_are_copied_and_pooled():
    first, second = (play(sa.Monitor(lake(), **KNOWN), 500, seed=seed) for seed in (0, 1))
    for twin in copy.deepcopy(first), pickle.loads(pickle.dumps(first)):
        assert twin.certify().to_dict() == first.certify().to_dict()
        assert play(twin, 10, seed=5).samples == 510 and first.samples == 500
    assert sa.certify([first, second]).samples == 1000
    with pytest.raises(sa.DataError, match="twice"):
        sa.certify(first, first)


def test_a_slip_is_refused_before_the_training():
    with pytest.raises(sa.SettingError, match="`reward_range`"):
        sa.Monitor(lake(), discount=0.9, reward_range=(1, 0))
    with pytest.raises(TypeError, match="discount"):
        sa.Monitor(lake(), gamma=0.9)
