"""Every source of a log. A seeded bound at `delta` 1e-6 is wrong with at most that probability."""

import sys

import gymnasium as gym
import minari
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import command, iterate_values, random_model
from minari.data_collector import EpisodeBuffer

import contractive as sa

P, R = random_model()
Q = iterate_values(P, R, 0.9)
KNOWN = dict(discount=0.9, reward_range=(0, 1), states=5, actions=3, delta=1e-6)


def walk(steps):
    rng, states = np.random.default_rng(0), [0]
    actions = rng.integers(3, size=steps)
    for action, draw in zip(actions, rng.random(steps), strict=True):
        states.append(np.searchsorted(P[states[-1], action].cumsum(), draw))
    state, after = np.array(states[:-1]), np.array(states[1:])
    return dict(state=state, action=actions, reward=R[state, actions], next_state=after)


LOG = walk(20_000)


def test_every_source_gives_the_commands_answer():
    frame = pd.DataFrame(LOG)
    frame.to_csv("log.csv", index=False)
    expected = command(*"certify log.csv --discount 0.9 --reward-range 0,1 --states 5 --actions 3 --delta 1e-6".split())
    sources = [
        "log.csv",
        LOG,
        {heading: column.tolist() for heading, column in LOG.items()},
        LOG | {"state": LOG["state"][:, None].astype(np.float32), "action": LOG["action"].astype(">u2")},
        frame,
        frame.convert_dtypes(),
        frame.astype({"state": "category", "action": str}),
        frame.to_records(index=False),
        pl.DataFrame(LOG).lazy(),
        pl.DataFrame(LOG).with_columns(pl.col("action").cast(str).cast(pl.Categorical), pl.col("state").cast(str)),
        pa.table(LOG),
    ]
    for source in sources:
        assert sa.certify(source, **KNOWN).to_dict() == expected
    result = sa.certify(frame, **KNOWN)
    assert (result.q_lower <= Q).all() and (Q <= result.q_upper).all() and (result.upper - result.lower).max() < 3


def test_no_loop_in_python_runs_over_the_rows():
    def lines_run(rows):
        frame = pd.DataFrame(LOG)[:rows].assign(action=lambda log: "a" + log.action.astype(str))
        sources = frame, pl.from_pandas(frame), frame.to_dict("list")
        lines = []

        def trace(frame, *_):
            lines.append(None)
            return trace

        sys.settrace(trace)
        try:
            for source in sources:
                sa.certify(source, **KNOWN)
        finally:
            sys.settrace(None)
        return len(lines)

    assert lines_run(20_000) < lines_run(2_000) + 18_000


def test_every_form_of_a_q_table():
    wrong = Q.copy()
    wrong[2, 1] += 5
    by_pair = {pair: wrong[pair] for pair in np.ndindex(5, 3)}
    frame = pd.DataFrame([(*pair, value) for pair, value in by_pair.items()], columns=["state", "action", "value"])
    np.save("q.npy", wrong)
    expected = sa.certify(LOG, q="q.npy", **KNOWN)
    assert 3 < expected.q_error.at_least <= 5 <= expected.q_error.at_most and expected.policy[2] == 1
    for form in (wrong, by_pair, dict(enumerate(wrong)), frame):
        assert sa.certify(LOG, q=form, **KNOWN).to_dict() == expected.to_dict()


def test_every_form_of_a_policy():
    policy = np.array([2, 0, 1, 1, 0])
    true = iterate_values(P, R, 0.9, policy)[np.arange(5), policy]
    for form in (policy, np.eye(3)[policy], dict(enumerate(policy))):
        result = sa.certify(LOG, fixed_policy=form, start_states=[0, 1, 0, 0, 0], **KNOWN)
        assert result.start.lower <= true[1] <= result.start.upper < Q[1].max()


def test_declarations_by_pair():
    ranges = {pair: (R[pair], R[pair]) for pair in np.ndindex(5, 3)}
    known = KNOWN | dict(actions=dict.fromkeys(range(5), range(3)))
    wide, narrow = sa.certify(LOG, **known), sa.certify(LOG, pair_ranges=ranges, **known)
    assert (narrow.upper - narrow.lower).max() < (wide.upper - wide.lower).max()
    ended = {"state": ["a"] * 50, "action": [0] * 50, "reward": [1] * 50, "next_state": ["b"] * 50}
    assert sa.certify(ended, discount=0.9, reward_range=(0, 1), ends=["b"]).values.tolist() == [1]


def test_tuples_and_spaces_keep_states_apart():
    expected = sa.certify(LOG, **KNOWN).values
    boards = np.array(["X  ", " X ", "  X", "XO ", " XO"])
    cells = np.array([(0, 0), (0, 1), (1, 0), (1, 1), (2, 0)])
    for ids, form in (boards, np.array), (cells, np.array), (cells, lambda rows: pd.Series(rows.tolist())):
        result = sa.certify(LOG | {key: form(ids[LOG[key]]) for key in ("state", "next_state")}, **KNOWN)
        np.testing.assert_allclose(result.values[[result.index(state) for state in ids]], expected)


def test_minari(monkeypatch, tmp_path):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = sa.Monitor(gym.make("Blackjack-v1", max_episode_steps=2), discount=0.9, reward_range=(-1, 1))
    env.reset(seed=0)
    rng, episodes = np.random.default_rng(0), []
    for _ in range(60):
        seen, steps = [env.reset()[0]], []
        while not steps or not any(steps[-1][2:]):
            action = int(rng.random() < 0.8)
            observation, *outcome, _ = env.step(action)
            seen.append(observation)
            steps.append((action, *outcome))
        parts = dict(
            zip(["actions", "rewards", "terminations", "truncations"], map(list, zip(*steps, strict=True)), strict=True)
        )
        episodes.append(EpisodeBuffer(observations=tuple(map(list, zip(*seen, strict=True))), **parts))
    spaces = dict(observation_space=env.observation_space, action_space=env.action_space)
    with pytest.warns(UserWarning):
        dataset = minari.create_dataset_from_buffers("cards/test-v0", episodes, **spaces)

    logged, live = sa.certify(dataset, discount=0.9, reward_range=(-1, 1)), env.certify()
    assert logged.samples == live.samples == dataset.total_steps
    assert logged.start == pytest.approx(live.start, nan_ok=True)
    assert all(logged.visits[logged.index(state)] == live.visits[live.index(state)] for state in logged.states)


def test_a_withdrawn_certificate_gives_no_number():
    drifting = LOG | {"reward": np.repeat([0.0, 1.0], 10_000)}
    with pytest.warns(sa.Note, match="withdrawn"):
        result = sa.certify(drifting, **KNOWN)
    assert result.withdrawn and not result.certified
    for name in ("policy_loss", "values", "states"):
        with pytest.raises(sa.NoGuaranteeError, match="withdrawn"):
            getattr(result, name)


def test_saved_counts_certify_again():
    first = sa.certify(LOG, out="day", **KNOWN)
    np.testing.assert_allclose(sa.certify("day/counts.json", **KNOWN).lower, first.lower)


@pytest.mark.parametrize(
    ("change", "given", "error", "words"),
    [
        ({"action": LOG["action"] / 2}, {}, sa.DataError, "whole number"),
        ({"state": pd.array([None, *LOG["state"][1:]], "Int64")}, {}, sa.DataError, "`state`"),
        ({"action": pl.Series([None, *map(str, LOG["action"][1:])])}, {}, sa.DataError, "`action`"),
        ({"reward": np.ma.masked_less(LOG["reward"], 0.5)}, {}, sa.DataError, "`reward`"),
        ({"reward": LOG["reward"][:-5]}, {}, sa.DataError, "`reward`"),
        ({"reward": LOG["reward"] + 1}, {}, sa.DataError, "row 1"),
        ({}, {"reward_range": None}, sa.SettingError, "`reward_range`"),
        ({}, {"reward_range": (1, 0)}, sa.SettingError, "`reward_range`"),
        ({}, {"q": Q[0]}, sa.DataError, "`q`"),
        ({}, {"q": Q * np.nan}, sa.DataError, "`q`"),
        ({}, {"policy": [0.5] * 5}, sa.DataError, "`policy`"),
        ({}, {"policy": [0] * 5, "q": Q}, sa.SettingError, "`q`"),
    ],
)
def test_a_bad_log_is_refused(change, given, error, words):
    with pytest.raises(error, match=words):
        sa.certify(LOG | change, **KNOWN | given)


def test_a_frame_with_copies_of_its_rows_is_refused():
    frame = pd.DataFrame(LOG)
    for copies in [frame.sample(50_000, replace=True, random_state=0), pd.concat([frame] * 3)]:
        with pytest.raises(sa.DataError, match="replay buffer"):
            sa.certify(copies, **KNOWN)
    halves = pd.concat([frame[:10_000], frame[10_000:].reset_index(drop=True)])
    assert np.array_equal(sa.certify(halves, **KNOWN).upper, sa.certify(frame, **KNOWN).upper)
