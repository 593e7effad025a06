"""Every source of a model, against value iteration in NumPy."""

import gymnasium as gym
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from conftest import arrays_of, iterate_values, random_model
from quantecon.markov import DiscreteDP

import contractive as sa

P, R = random_model()
Q = iterate_values(P, R, 0.9)
BY_ACTION = P.transpose(1, 0, 2)
STATE, ACTION, NEXT = np.nonzero(P)
COLUMNS = dict(state=STATE, action=ACTION, next_state=NEXT, probability=P[P > 0], reward=R[STATE, ACTION])
ORDER = np.random.default_rng(0).permutation(15)
PAIRS = dict(s_indices=ORDER // 3, a_indices=ORDER % 3)
ROWS = P.reshape(15, 5)[ORDER]

SOURCES = {
    "by state": lambda: (P, R),
    "by action": lambda: (BY_ACTION, R),
    "lists": lambda: (P.tolist(), R.tolist()),
    "rewards by outcome": lambda: (np.asfortranarray(P), np.broadcast_to(R[:, :, None], P.shape)),
    "archive": lambda: {"P": BY_ACTION, "R": R},
    "sparse list": lambda: ([sp.csr_matrix(matrix) for matrix in BY_ACTION], R),
    "sparse rewards": lambda: (
        [sp.csc_array(matrix) for matrix in BY_ACTION],
        [sp.csr_matrix(np.tile(column[:, None], 5)) for column in R.T],
    ),
    "sparse cube": lambda: (sp.coo_array(P), R),
    "stacked": lambda: (sp.csr_array(P.reshape(15, 5)), R),
    "stacked by action": lambda: sa.Model.from_arrays(sp.csr_array(BY_ACTION.reshape(15, 5)), R, layout="pymdptoolbox"),
    "pairs": lambda: sa.Model.from_arrays(ROWS, R.ravel()[ORDER], **PAIRS),
    "quantecon": lambda: sa.Model.from_quantecon(DiscreteDP(R, P, 0.5)),
    "quantecon pairs": lambda: DiscreteDP(R.ravel()[ORDER], sp.csr_matrix(ROWS), 0.5, **PAIRS),
    "columns": lambda: COLUMNS,
    "pandas": lambda: sa.Model.from_frame(pd.DataFrame(COLUMNS)),
    "pandas index": lambda: pd.DataFrame(COLUMNS).set_index(["state", "action"]),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "arrow": lambda: pa.table(COLUMNS),
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_same_model(source):
    result = sa.solve(SOURCES[source](), discount=0.9)
    np.testing.assert_allclose(result.q_values, Q)
    np.testing.assert_array_equal(result.policy, Q.argmax(axis=1))


@pytest.mark.parametrize("name", ["model.parquet", "model.xlsx"])
def test_the_wheel_reads_parquet_and_excel(name):
    frame = pd.DataFrame(COLUMNS)
    (frame.to_parquet if name.endswith("parquet") else frame.to_excel)(name)
    np.testing.assert_allclose(sa.solve(name, discount=0.9).q_values, Q)


def test_costs_and_actions_that_are_not_available():
    costs = -R
    costs[0, Q[0].argmax()] = np.inf
    expected = -iterate_values(P, -costs, 0.9).max(axis=1)
    for transitions in (P, sp.csr_array(P.reshape(15, 5))):
        result = sa.solve(sa.Model.from_arrays(transitions, costs, costs=True, discount=0.9))
        np.testing.assert_allclose(result.values, expected)
        assert np.isnan(result.q_values).sum() == 1


def test_as_many_actions_as_states():
    P, R = random_model(3, 3)
    with pytest.raises(ValueError, match="`layout`"):
        sa.Model.from_arrays(P, R)
    expected = iterate_values(P, R, 0.8)
    np.testing.assert_allclose(sa.solve(DiscreteDP(R, P, 0.8)).q_values, expected)
    np.testing.assert_allclose(sa.solve((P, R), layout="quantecon", discount=0.8).q_values, expected)


@pytest.mark.parametrize("name", ["FrozenLake8x8-v1", "Taxi-v4", "CliffWalking-v1"])
def test_gymnasium(name):
    env = gym.make(name)
    expected = iterate_values(*arrays_of(env), 0.9).max(axis=1)
    for source in (sa.Model.from_gymnasium(env), env, env.unwrapped.P):
        np.testing.assert_allclose(sa.solve(source, discount=0.9).values, expected, atol=1e-9)


def test_every_form_of_a_policy():
    policy = np.array([2, 0, 1, 1, 0])
    expected = iterate_values(P, R, 0.9, policy)[np.arange(5), policy]
    frame = pd.DataFrame({"state": range(5), "action": policy})[::-1]
    shares = {state: {action: 1.0} for state, action in enumerate(policy)}
    for form in (policy, policy.tolist(), np.eye(3)[policy], dict(enumerate(policy)), shares, frame, frame.action):
        np.testing.assert_allclose(sa.solve((P, R), discount=0.9, policy=form).values, expected)


def test_a_policy_with_an_end_goes_back_in():
    rows = dict(state=["a", "a"], action=[0, 1], next_state=["end", "a"], probability=[1, 1], reward=[5, 0.1])
    with pytest.warns(sa.Note, match="taken as the end"):
        model = sa.Model(rows, discount=0.9)
    best = sa.solve(model)
    assert best.policy.tolist() == [0, -1] and best.action("end") is None
    for form in (best, best.policy, best.to_frame()):
        assert sa.solve(model, policy=form).values.tolist() == [5, 0]


def test_features_and_sampling():
    features, shares = np.vander(np.arange(5.0), 2), np.array([0.4, 0.1, 0.2, 0.2, 0.1])
    weighted = features.T * shares
    weights = np.linalg.solve(weighted @ (features - 0.5 * P.mean(axis=1) @ features), weighted @ R.mean(axis=1))
    for form in (np.array, lambda rows: dict(enumerate(rows))):
        result = sa.solve((P, R), discount=0.5, features=form(features), sampling=form(shares))
        np.testing.assert_allclose(result.weights, weights)


@pytest.mark.parametrize(
    ("source", "given", "words"),
    [
        ((P, R[:4]), {}, "shape"),
        ((P[:, :, :4], R), {}, "shape"),
        ((P * 2, R), {}, "sum"),
        ((P + 0j, R), {}, "`transitions`"),
        ((sp.csr_array(ROWS), R[:4]), {}, "`rewards`"),
        ((sp.csr_array(ROWS[:14]), R), {}, "`transitions`"),
        (COLUMNS | {"state": np.where(STATE == 1, np.nan, STATE)}, {}, "`state`"),
        (COLUMNS | {"action": ACTION + 0.5}, {}, "whole number"),
        (COLUMNS | {"reward": R[0]}, {}, "`reward`"),
        ((P, R), {"policy": [0, 1]}, "`policy`"),
        ((P, R), {"policy": [0, 1, 1.7, 0, 0]}, "`policy`"),
        ((P, R), {"policy": [0, 1, np.nan, 0, 0]}, "`policy`"),
        ((P, R), {"features": np.ones((4, 2))}, "`features`"),
        ((P, R), {"start_states": [2, -1, 0, 0, 0]}, "`start_states`"),
        (gym.make("Blackjack-v1"), {}, "no table"),
        (gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), abs), {}, "TransformReward"),
    ],
)
def test_a_bad_model_is_refused(source, given, words):
    with pytest.raises(sa.DataError, match=words):
        sa.solve(source, discount=0.9, **given)


def test_indices_are_not_rounded():
    with pytest.raises(sa.DataError, match="`s_indices`"):
        sa.Model.from_arrays(ROWS, R.ravel(), s_indices=ORDER / 3, a_indices=ORDER % 3)
