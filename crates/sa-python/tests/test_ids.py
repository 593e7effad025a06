"""Ids stay exact and in order by every route, and no part of an input is dropped unnamed."""

import enum
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from gymnasium.spaces import MultiDiscrete
from toys import Coin, Grid, play

import contractive as sa

KNOWN = dict(discount=0.5, reward_range=(0, 1), delta=1e-6)
ROW, COL, ACTION = np.random.default_rng(0).integers(2, size=(3, 2000))
#: Episodes of one step, in which the action `row` pays 1.
CHOICES = dict(action=ACTION, reward=(ACTION == ROW) * 1.0, terminated=ROW >= 0, step=0 * ROW)


def archive(arrays):
    np.savez("log.npz", **arrays)
    return "log.npz"


def parquet(columns):
    pyarrow.parquet.write_table(pa.table(columns), "log.parquet")
    return "log.parquet"


@pytest.mark.parametrize("route", [dict, pd.DataFrame, pl.DataFrame, pa.table, archive, parquet])
@pytest.mark.parametrize(("first", "kind"), [(2**60, "i8"), (2**63 + 2, "u8")])
def test_ids_of_64_bits(route, first, kind):
    state = ROW.astype(kind) + np.array(first, kind)
    result = sa.certify(route(CHOICES | {"state": state}), **KNOWN)
    assert [result.action(first), result.action(first + 1)] == [0, 1]
    with pytest.raises(sa.DataError, match="too large"):
        sa.certify(route(CHOICES | {"state": state.astype(float)}), **KNOWN)


def test_the_parts_of_an_id_keep_their_order():
    cells = [{"row": row, "col": col} for row, col in zip(ROW.tolist(), COL.tolist(), strict=True)]
    mixed = [cells[0], *({"col": cell["col"], "row": cell["row"]} for cell in cells[1:])]
    logs = [route(CHOICES | {"state": cells}) for route in (dict, pd.DataFrame, pl.DataFrame, pa.table, parquet)]
    logs += [CHOICES | {"state": state} for state in (mixed, {"row": ROW, "col": COL})]
    logs += [archive(CHOICES | {"state": np.asfortranarray(np.c_[ROW, COL][:, None])})]
    for log in logs:
        result = sa.certify(log, **KNOWN)
        assert [result.action(cell) for cell in [(0, 1), (1, 0)]] == [0, 1]
    assert sa.certify(logs[0], **KNOWN).action({"col": 0, "row": 1}) == 1


def test_a_dict_space_keeps_its_order():
    Q = np.repeat(np.eye(2)[:, None], 3, axis=1)
    result = play(sa.Monitor(Grid(), **KNOWN), 2000).certify(q=Q)
    assert result.q_error.at_least == 0 and result.action((1, 2)) == result.action({"col": 2, "row": 1}) == 1
    assert sa.learn(Grid(), epsilon=0.2, **KNOWN).action({"col": 0, "row": 1}) == 1


def test_nulls_stay_missing():
    names = np.array(["low", "high"])
    after = pa.array(names[COL], mask=ROW == 1).dictionary_encode()
    table = pa.table(dict(state=names[ROW], reward=ROW * 1.0, next_state=after))
    for log in table, table.to_pandas(types_mapper=pd.ArrowDtype), pl.from_arrow(table):
        with pytest.raises(sa.DataError, match="next"):
            sa.certify(log, **KNOWN)

    flags = [True, False, None, True]
    steps = dict(state=[0] * 4, reward=[1.0] * 4, next_state=[0] * 4, terminated=flags)
    for route in dict, pd.DataFrame, pl.DataFrame, pa.table, parquet:
        with pytest.raises(sa.DataError, match="row 3.*`terminated` is missing"):
            sa.certify(route(steps), **KNOWN)


def ring(steps, workers):
    """Each worker goes round three states, and state 2 pays 1."""
    state = (np.arange(steps)[:, None] + np.arange(workers)) % 3
    zeros = np.zeros((steps, workers), "f4")
    arrays = dict(observations=state, next_observations=(state + 1) % 3, actions=0 * state)
    arrays = {key: array[:, :, None] for key, array in arrays.items()}
    return arrays | dict(rewards=(state == 2).astype("f4"), dones=zeros, timeouts=zeros)


@pytest.mark.parametrize("workers", [1, 4])
def test_a_buffer_of_several_environments(workers):
    arrays = ring(100, workers)
    unfilled = {key: np.concatenate([array, 0 * array]) for key, array in arrays.items()} | dict(pos=100, full=False)
    wrapped = {key: np.roll(array, 40, axis=0) for key, array in arrays.items()} | dict(pos=40, full=True)
    flat = {key: array.ravel() for key, array in arrays.items()} | dict(worker=np.tile(np.arange(workers), 100))
    expected = sa.certify(flat, **KNOWN)
    assert expected.samples == 100 * workers
    np.testing.assert_allclose(expected.values, np.array([1, 2, 4]) / 3.5, rtol=1e-4)
    listed = {key: list(array) for key, array in arrays.items()}
    for log in arrays, listed, unfilled, wrapped, SimpleNamespace(**wrapped, device="cpu", obs_shape=(1,)):
        assert sa.certify(log, **KNOWN).to_dict() == expected.to_dict()
    for log in arrays, unfilled, wrapped:
        assert sa.certify(archive(log), **KNOWN).to_dict() == expected.to_dict()


def test_arrays_that_do_not_fit_are_named():
    arrays = ring(100, 4)
    with pytest.raises(sa.DataError, match="`actions` has the shape"):
        sa.certify(arrays | {"actions": np.zeros(400, int)}, **KNOWN)
    with pytest.raises(sa.DataError, match="which axis is time"):
        sa.certify({key: arrays[key] for key in ("observations", "rewards")}, **KNOWN)
    with pytest.warns(sa.Note, match="`gamma`"):
        sa.certify(archive(arrays | {"gamma": 0.9}), **KNOWN)


def test_nested_keys_become_headings():
    Kind = enum.Enum("Kind", {"LEFT": 0, "RIGHT": 1}, type=int)
    columns = {"state": ROW, "step": 0 * ROW, "action": [Kind(action) for action in ACTION]}
    outcome = {"pay": CHOICES["reward"], "over": CHOICES["terminated"]}
    column = {"reward": "then.pay", "terminated": "then.over"}
    for log in columns | {"then": outcome}, columns | {("then", key): value for key, value in outcome.items()}:
        assert sa.certify(log, column=column, **KNOWN).policy.tolist() == [0, 1]


@pytest.mark.filterwarnings("ignore::contractive.Note")
def test_an_unnamed_index_is_not_dropped():
    """Each unit pays 1 once, and then rests. Joined end to end, the units would pay again and again."""
    units = pd.concat({unit: pd.DataFrame(dict(state=[0, 1, 1, 1], reward=[1, 0, 0, 0])) for unit in range(60)})
    result = sa.certify(units, column={"episode": "level_0", "step": "level_1"}, never_ends=True, **KNOWN)
    assert result.lower[0] <= 1 <= result.upper[0] and result.visits[0] == 60


def test_an_array_is_not_shifted_onto_other_ids():
    log = CHOICES | {"state": ROW + 1}
    best = sa.certify(log, **KNOWN)
    assert sa.certify(log, policy=best, **KNOWN).policy_lower > 0.9
    assert sa.certify(log, policy=[0, 0, 1], **KNOWN).policy_lower > 0.9
    np.save("q.npy", best.q_values)
    for given in dict(policy=best.policy), dict(q=best.q_values), dict(q="q.npy"), dict(start_states=[0.5, 0.5]):
        with pytest.raises(sa.DataError, match="no state 0"):
            sa.certify(log, **given, **KNOWN)
    with pytest.raises(sa.DataError, match="no action 0"):
        sa.certify(CHOICES | {"state": ROW, "action": ACTION + 1}, q=np.eye(2), **KNOWN)


class Dials(Coin):
    """The action (0, 1) pays 1/2, and (1, 1) pays 1."""

    def __init__(self, size, mask):
        super().__init__()
        self.action_space, self.action_masks = MultiDiscrete([2, size]), lambda: mask

    def step(self, action):
        return 0, (action[1] == 1) * (1 + action[0]) / 2, True, False, {}


def test_a_mask_for_each_part_of_an_action():
    parts = np.array([1, 0]), np.array([1, 1, 1])
    masks = [(3, parts), (3, np.concatenate(parts)), (3, np.outer(*parts)), (2, (parts[0], parts[1][:2]))]
    for size, mask in masks:
        result = sa.learn(Dials(size, mask), epsilon=0.05, **KNOWN)
        assert result.action(0) == (0, 1) and result.start.lower <= 0.5 <= result.start.upper < 0.7
    with pytest.raises(sa.DataError, match="each value of each part"):
        sa.learn(Dials(2, np.array([1, 0, 1, 1])), epsilon=0.05, **KNOWN)


@pytest.mark.filterwarnings("ignore::contractive.Note")
def test_parquet_in_folders(tmp_path):
    frame = pd.DataFrame(CHOICES | {"state": np.array(["a b", "c/d"])[ROW]})
    frame.to_parquet("log", partition_cols=["state", "action"], index=False)
    for log in sorted(tmp_path.glob("log/*/*/*.parquet")), "log":
        result = sa.certify(log, **KNOWN)
        assert result.samples == 2000 and [result.action("a b"), result.action("c/d")] == [0, 1]

    # The next row of a file is not the next step.
    pd.DataFrame(dict(state=ROW, action=ACTION, reward=COL)).to_parquet("walk", partition_cols=["action"], index=False)
    with pytest.raises(sa.DataError, match="next"):
        sa.certify(sorted(tmp_path.glob("walk/*/*.parquet")), **KNOWN)


def test_a_result_without_estimates_is_a_q_table():
    """State 2 is reached and never left, so nothing says what any pair is worth."""
    log = dict(state=[0] * 30 + [1], action=[0] * 31, reward=[1] * 31, next_state=[0] * 29 + [1, 2])
    known = KNOWN | dict(discount=0.9)
    best = sa.certify(log, **known)
    assert np.isnan(best.values).all() and np.isnan(best.start.estimate) and best.to_dict()["values"]["0"] is None
    with pytest.warns(sa.Note, match="middle of their intervals: 2"):
        assert sa.certify(log, q=best, **known).q_error.at_least == 0
