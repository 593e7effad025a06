"""Policies and Q-tables in the forms that pandas gives them, and with truth values for ids."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from toys import Coin, play

import contractive as sa

KNOWN = dict(discount=0.9, reward_range=(0, 1), return_range=(0, 1))


def choices(states, actions):
    """Episodes of one step, in which the action pays 1 if it has the state's place."""
    state, action = np.random.default_rng(0).integers(2, size=(2, 2000))
    ids = dict(state=[states[it] for it in state], action=[actions[it] for it in action])
    return pd.DataFrame(dict(**ids, reward=(state == action) * 1.0, terminated=True, step=0))


@pytest.mark.parametrize("logged", [(False, True), (0, 1), ("FALSE", "TRUE")])
@pytest.mark.parametrize("given", [(False, True), (0, 1)])
def test_a_truth_value_is_one_id_with_its_number(logged, given):
    policy = {it: it for it in given}
    for form in policy, {state: {action: 1.0} for state, action in policy.items()}, pd.Series(policy):
        assert sa.certify(choices(logged, logged), fixed_policy=form, **KNOWN).start.estimate == 1
    model = choices(logged, logged).drop(columns="step").drop_duplicates().assign(probability=1.0, next_state=logged[0])
    assert sa.solve(model, discount=0.9, policy=policy).values.tolist() == [1, 1]


def test_a_monitor_takes_truth_values_too():
    monitor = play(sa.Monitor(Coin(None), **KNOWN), 100)
    for policy in {False: False}, {False: {False: 1.0}}:
        assert monitor.certify(fixed_policy=policy).start.estimate == 1


@pytest.mark.parametrize(("states", "actions"), [((3, 7), (0, 1)), ("xy", "ab"), (((0, 1), (1, 0)), ("in", "out"))])
def test_series_of_pairs_and_wide_frames(states, actions):
    log = choices(states, actions)
    shares = [[0.75, 0.25], [0.25, 0.75]]
    wide = pd.DataFrame(shares, index=list(states), columns=list(actions))
    if isinstance(states[0], tuple):
        wide.index = pd.MultiIndex.from_tuples(states)
    series = wide.rename_axis(columns="action").stack()
    forms = [wide, wide.iloc[:, ::-1], series, series.swaplevel(0, -1) if wide.index.nlevels == 1 else series]
    forms += [series.rename_axis([None] * series.index.nlevels), wide.assign(state=list(states)).reset_index(drop=True)]
    for form in forms:
        assert sa.certify(log, fixed_policy=form, **KNOWN).start.estimate == pytest.approx(0.75)
        error = sa.certify(log, q=form, **KNOWN).q_error
        assert 0.15 < error.at_least <= 0.25 <= error.at_most
    by_state = pd.Series(list(actions), index=wide.index)
    assert sa.certify(log, fixed_policy=by_state, **KNOWN).start.estimate == 1
    with pytest.raises(sa.DataError, match="twice"):
        sa.certify(log, fixed_policy=pd.concat([by_state, by_state]), **KNOWN)


def test_a_long_frame_of_floats_is_not_wide():
    long = pd.DataFrame([[0, 0, 1], [0, 1, 0], [1, 0, 0], [1, 1, 1]], columns=["s", "a", "q"], dtype=float)
    assert sa.certify(choices((0, 1), (0, 1)), q=long, **KNOWN).q_error.at_least == 0


def test_a_model_keeps_what_its_environment_tells_of_episodes():
    class Elsewhere(gym.Wrapper):
        def reset(self, **keywords):
            self.env.reset(**keywords)
            self.unwrapped.s = 14
            return 14, {}

    lake, run = gym.make("FrozenLake-v1"), dict(discount=0.9, trajectory=True, epsilon=0.5, worst_case=True)
    steps = sa.plan(lake, **run).steps
    for source in Elsewhere(lake), lake.unwrapped.P:
        for model in source, sa.Model(source), sa.Model(sa.Model(source)):
            with pytest.raises(sa.DataError, match="start_states"):
                sa.plan(model, **run)
            assert sa.solve(model, discount=0.9).values[14] > 0.6
    assert sa.plan(sa.Model(lake), **run).steps == steps
    assert sa.plan(sa.Model(lake.unwrapped.P, start_states={0: 1}), **run).steps == steps
    assert sa.plan(lake.unwrapped.P, start_states="uniform", **run).steps < steps
    with pytest.warns(sa.Note, match="after 5 steps"):
        sa.plan(sa.Model(gym.make("FrozenLake-v1", max_episode_steps=5)), **run)
