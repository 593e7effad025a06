"""Inputs that hold the same steps. Independent ones are refused with a chance below 1%, and these are seeded."""

import json
import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from test_monitor import Diary
from toys import Grid, play

import contractive as sa

KNOWN = dict(discount=0.9, reward_range=(0, 1))
pytestmark = pytest.mark.filterwarnings("ignore::contractive.Note")


def game(episodes, seed=0):
    """Three states and two actions. A step ends the episode with chance 0.3, and pays 1 with chance 0.4."""
    rng, rows = np.random.default_rng(seed), []
    for episode in range(episodes):
        state, step, ended = 0, 0, False
        while not ended:
            after, ended = rng.integers(3), rng.random() < 0.3
            rows.append((episode, step, state, rng.integers(2), float(rng.random() < 0.4), after, ended))
            state, step = after, step + 1
    headings = "episode step state action reward next_state terminated".split()
    return pd.DataFrame(rows, columns=headings).assign(truncated=False)


PARTS = {
    "shuffled": lambda log: log.sample(frac=1, random_state=0),
    "sampled": lambda log: log.sample(frac=0.1, random_state=0),
    "slice": lambda log: log[500:560],
    "one action": lambda log: log[log.action == 1],
    "rewarded": lambda log: log[log.reward > 0],
    "every third episode": lambda log: log[log.episode % 3 == 0],
}
KEYS = {
    "index": lambda log: log.drop(columns=["episode", "step"]),
    "episode and step": lambda log: log.reset_index(drop=True),
    "named episodes": lambda log: log.assign(episode="run " + log.episode.astype(str)).reset_index(drop=True),
}


@pytest.mark.parametrize("keys", KEYS)
@pytest.mark.parametrize("part", PARTS)
def test_a_part_of_a_log_is_refused_beside_it(part, keys):
    whole, own, other = KEYS[keys](game(500)), *(KEYS[keys](PARTS[part](game(500, seed))) for seed in (0, 1))
    known = KNOWN | dict(autoreset="none")
    assert sa.certify(whole, other, **known).samples == len(whole) + len(other)
    sa.certify(whole, out="saved", **known)
    for first in [whole] if part == "slice" else [whole, "saved/counts.json"]:
        with pytest.raises(sa.DataError, match="twice"):
            sa.certify(first, own, **known)


def test_episodes_are_known_by_their_ids_alone():
    def part(seed, every):
        log = game(600, seed).drop(columns=["step", "next_state"])
        return log[log.episode % every == 0].reset_index(drop=True)

    assert sa.certify(part(0, 2), part(1, 3), **KNOWN).samples > 1000
    with pytest.raises(sa.DataError, match="twice"):
        sa.certify(part(0, 2), part(0, 3), **KNOWN)


def test_a_shuffled_copy_without_keys_is_known_by_its_totals():
    def tosses(seed):
        return pd.DataFrame(dict(state=0, reward=np.random.default_rng(seed).random(200), terminated=True, step=0))

    for make in tosses, lambda seed: game(300, seed).drop(columns=["episode", "step"]):
        own, other = (make(seed).sample(frac=1, random_state=0, ignore_index=True) for seed in (0, 1))
        sa.certify(make(0), other, autoreset="none", **KNOWN)
        with pytest.raises(sa.DataError, match="twice"):
            sa.certify(make(0), own, autoreset="none", **KNOWN)


def test_independent_logs_that_are_sorted_alike_are_no_copies():
    logs = [
        pd.DataFrame(dict(state=0, reward=np.repeat([0, 1], [zeros, 200 - zeros]), terminated=True, step=0))
        for zeros in (99, 100, 101)
    ]
    assert sa.certify(logs, **KNOWN).samples == 600


def test_a_file_for_each_episode(tmp_path):
    log = game(300)
    for half in "a", "b":
        (tmp_path / half).mkdir()
    for episode, rows in log.groupby("episode"):
        rows.drop(columns="episode").to_csv(f"{'ab'[episode % 2]}/{episode // 2}.csv", index=False)
    files = {half: sorted(tmp_path.glob(f"{half}/*.csv")) for half in "ab"}
    assert sa.certify(files["a"], files["b"], **KNOWN).samples == len(log)
    sa.certify(files["a"], out="saved", **KNOWN)
    assert sa.certify("saved/counts.json", files["b"], **KNOWN).samples == len(log)
    for again in "saved/counts.json", files["a"]:
        with pytest.raises(sa.DataError, match="twice"):
            sa.certify("saved/counts.json", again, **KNOWN)
    with pytest.raises(sa.DataError, match="twice"):
        sa.certify([log[:30], log[:30].copy()], **KNOWN)


def test_long_episodes_may_be_alike_among_many():
    """A customer pays 1 a month, and leaves with chance 0.02."""
    lives = np.random.default_rng(0).geometric(0.02, 300)
    logs = [
        pd.DataFrame(dict(state=0, reward=1.0, next_state=0, terminated=np.arange(n) == n - 1, truncated=False))
        for n in lives
    ]
    assert sa.certify(logs, **KNOWN).samples == lives.sum()


def logged_lake(seed):
    env = play(sa.Monitor(Diary(gym.make("FrozenLake-v1")), **KNOWN), 4000, seed)
    return env, pd.DataFrame(env.env.rows, columns="state action reward next_state terminated".split())


@pytest.mark.parametrize("part", ["all", "first", "last", "shuffled"])
def test_a_monitor_is_refused_beside_its_own_log(part):
    def cut(log):
        parts = {"first": log[:700], "last": log[-700:], "shuffled": log.sample(frac=1, random_state=0)}
        return parts.get(part, log).reset_index(drop=True)

    (env, own), (_, other) = logged_lake(0), logged_lake(1)
    assert sa.certify(env, cut(other)).samples == 4000 + len(cut(other))
    env.certify(out="saved")
    for counted in [env, "saved/counts.json"] if part in ("all", "shuffled") else [env]:
        with pytest.raises(sa.DataError, match="twice"):
            sa.certify(counted, cut(own), **KNOWN)


def test_a_result_is_no_fixed_policy_for_the_steps_that_it_came_from():
    log = game(600)
    early, late = log[log.episode < 300], log[log.episode >= 300]
    best = sa.certify(early, out="best", **KNOWN)
    for policy in best, pickle.loads(pickle.dumps(best)), "best/certificate.csv":
        assert sa.certify(late, fixed_policy=policy, **KNOWN).samples == len(late)
        assert sa.certify(early, policy=policy, **KNOWN).samples == len(early)
        for same in early, log, log[log.episode % 2 == 0], "best/counts.json":
            with pytest.raises(sa.SettingError, match="learnt from"):
                sa.certify(same, fixed_policy=policy, **KNOWN)
    given = sa.certify(log, fixed_policy={0: 0, 1: 0, 2: 1}, **KNOWN)
    assert sa.certify(log, fixed_policy=given, **KNOWN).start == given.start


def test_nor_is_what_was_learnt_through_a_monitor():
    env = play(sa.Monitor(Grid(), **KNOWN), 100, seed=5)
    for learnt in env.certify(), sa.learn(env, epsilon=0.5, max_samples=200, return_range=(0, 1), **KNOWN):
        assert play(sa.Monitor(Grid(), **KNOWN), 100, seed=6).certify(fixed_policy=learnt).samples == 100
        with pytest.raises(sa.SettingError, match="learnt from"):
            play(env, 100, seed=None).certify(fixed_policy=learnt)


def test_the_order_of_a_dicts_keys_is_saved():
    """`Grid` has `row` before `col`, and these dicts have them the other way round."""
    best = play(sa.Monitor(Grid(), **KNOWN), 2000).certify(out="saved")
    assert json.loads(open("saved/counts.json").read())["past"]["key_orders"] == [["row", "col"]]
    assert sa.certify("saved/counts.json", **KNOWN).action({"col": 0, "row": 1}) == 1

    row, col, action = np.random.default_rng(0).integers([2, 3, 2], size=(2000, 3)).T.tolist()
    cells = [{"col": c, "row": r} for r, c in zip(row, col, strict=True)]
    log = pd.DataFrame(dict(state=cells, action=action, reward=np.equal(action, row) * 1, terminated=True, step=0))
    assert len(sa.certify("saved/counts.json", log, **KNOWN).states) == 6
    for policy in best, "saved/certificate.csv":
        assert sa.certify(log, fixed_policy=policy, **KNOWN).start.estimate == pytest.approx(1)
    sa.certify(log, out="other", **KNOWN)
    with pytest.raises(sa.DataError, match="orders"):
        sa.certify("saved/counts.json", "other/counts.json", **KNOWN)
