"""An estimate is an honest best guess, or is absent."""

import numpy as np
import pandas as pd
import pytest

import contractive as sa

KNOWN = dict(discount=0.9, reward_range=(0, 1))
pytestmark = pytest.mark.filterwarnings("ignore::contractive.Note")


@pytest.mark.parametrize("costs", [False, True])
def test_learning_that_stops_early_shows_no_maximum_of_noise(costs):
    """Every action is a fair coin. The best of 20 means is too good by about 1.9 deviations of one."""
    coins = sa.Simulator(lambda s, a, rng: (s, rng.random(len(s)) < 0.5, True), states=5, actions=20)
    run = dict(epsilon=1e-3, costs=costs, return_range=(0, 1), **KNOWN)
    early, later = (sa.learn(coins, max_samples=most, **run) for most in (10, 5000))
    assert np.isnan(early.values).all() and abs(early.counted_values.mean() - 0.5) > 0.15
    assert (abs(early.counted_values - 0.5) <= early.radius).all()
    assert not later.certified and later.values == pytest.approx(0.5, abs=0.04)


def test_an_iterate_that_is_far_from_the_truth_is_no_estimate():
    truth = sa.solve("garnet:20,3,3", discount=0.9).values
    run = dict(discount=0.9, epsilon=1e-4, residual=True)
    early, later = (sa.learn("garnet:20,3,3", max_samples=most, **run) for most in (300, 3000))
    assert np.isnan(early.values).all() and np.isnan(early.q_values).all() and early.to_dict()["values"]["0"] is None
    assert not later.certified and later.values == pytest.approx(truth, rel=0.05)


def two_steps(actions):
    """State 0 leads to state 1, where each episode takes its action and ends."""
    count = len(actions)
    action = np.c_[["go"] * count, actions].ravel()
    steps = dict(state=[0, 1] * count, action=action, reward=1.0, terminated=[False, True] * count)
    return pd.DataFrame(dict(episode=np.repeat(np.arange(count), 2), **steps, truncated=False))


def test_a_single_sample_is_no_estimate():
    def ask(times):
        return sa.certify(two_steps(["usual"] * 50 + ["rare"] * times), fixed_policy={0: "go", 1: "rare"}, **KNOWN)

    assert np.isnan([ask(1).start.estimate, *ask(1).values]).all() and ask(1).counted_values[0] == pytest.approx(1.9)
    assert ask(20).start.estimate == pytest.approx(1.9)
    many = dict(state=np.arange(400), reward=np.arange(400) % 2, terminated=True, step=np.zeros(400, int))
    spread = sa.certify(many | dict(terminated=np.ones(400, bool)), **KNOWN)
    assert spread.start.estimate == pytest.approx(0.5) and np.isnan(spread.values).all()


@pytest.mark.parametrize("question", [dict(fixed_policy={0: "go", 1: {"usual": 0.97, "new": 0.03}}), {}])
def test_no_estimate_ignores_what_is_declared_of_an_untried_pair(question):
    known = dict(discount=0.9, reward_range=(0, 100), actions={0: ["go"], 1: ["usual", "new"]}, **question)
    alike, unlike = (
        sa.certify(two_steps(["usual"] * 500), pair_ranges={(1, "new"): own}, **known) for own in [(0, 2), (100, 100)]
    )
    assert alike.start.estimate == pytest.approx(1.9, abs=0.05) and np.isnan(unlike.start.estimate)
