"""Bounds and plans are about the run that a user would make, however the model is given."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv

import contractive as sa

ALONG = dict(discount=0.9, trajectory=True, epsilon=0.1, worst_case=True)


def test_every_form_of_the_lake_restarts_at_s():
    steps = sa.plan("frozen-lake", **ALONG).steps
    lake = gym.make("FrozenLake-v1")
    for model, start in (lake, None), (lake.unwrapped.P, {0: 1}), ("frozen-lake", {0: 1}), (sa.Model(lake), None):
        assert sa.plan(model, start_states=start, **ALONG).steps == pytest.approx(steps, rel=0.01)
    assert sa.plan("frozen-lake", start_states="uniform", **ALONG).steps < steps


def test_states_that_no_episode_visits_are_left_out_and_named():
    """Of the cliff's 48 cells, 10 are the cliff and one is the goal."""
    with pytest.warns(sa.Note, match="never reached"):
        bounds = sa.bound(gym.make("CliffWalking-v1"), discount=0.9, trajectory=True, at=10)
    assert bounds.facts["dimension d"] == str(37 * 4)
    assert "states 37, 38" in bounds.run.unreached


def test_tables_in_memory_go_with_a_trajectory(tmp_path):
    model = dict(state=[0, 0], action=[0, 1], next_state=[0, 0], probability=[1, 1], reward=[0, 1])
    (tmp_path / "b.csv").write_text("state,action,probability\n0,0,0.1\n0,1,0.9\n")
    steps = sa.plan(model, behaviour=tmp_path / "b.csv", **ALONG).steps
    assert sa.plan(model, behaviour=np.array([[0.1, 0.9]]), **ALONG).steps == steps
    assert sa.plan(model, **ALONG).steps < steps


def test_a_step_or_a_reset_of_its_own_is_not_taken_for_the_table():
    class Toll(gym.Wrapper):
        def step(self, action):
            state, reward, *rest = super().step(action)
            return state, reward - 1, *rest

    class TolledLake(FrozenLakeEnv):
        def step(self, action):
            state, reward, *rest = super().step(action)
            return state, reward - 1, *rest

    class Elsewhere(gym.Wrapper):
        def reset(self, **keywords):
            super().reset(**keywords)
            self.unwrapped.s = 1
            return 1, {}

    lake = gym.make("FrozenLake-v1", is_slippery=False)
    for changed in Toll(lake), TolledLake():
        with pytest.raises(sa.DataError, match="Toll"):
            sa.solve(changed, discount=0.9)
    for faithful in gym.wrappers.RecordEpisodeStatistics(lake), gym.Wrapper(lake), Elsewhere(lake):
        assert sa.solve(faithful, discount=0.9).values[0] == pytest.approx(0.9**5)
    with pytest.raises(sa.DataError, match="start_states"):
        sa.plan(Elsewhere(lake), **ALONG)


def test_the_average_reward_ignores_a_discrete_dps_discount():
    moves = np.array([[[0.75, 0.25]], [[0.5, 0.5]]])
    ddp = pytest.importorskip("quantecon").markov.DiscreteDP(np.array([[0.0], [3.0]]), moves, 0.9)
    for keywords in dict(average=True), dict(algorithm="rvi-q-learning"):
        assert sa.solve(ddp, **keywords).gain == pytest.approx(1)


def test_a_contractions_percentage_is_of_its_largest_entry():
    halving = sa.Contraction(lambda x: x / 2 + [1, -2], start=[0, 0], lambda_=0.5, sigma=1)
    assert sa.plan(halving, epsilon="5%").epsilon == pytest.approx(0.2)


def test_a_time_limit_that_matters_is_named():
    with pytest.warns(sa.Note, match="after 5 steps"):
        sa.plan(gym.make("FrozenLake-v1", max_episode_steps=5), **ALONG)
