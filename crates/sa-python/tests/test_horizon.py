"""Horizons and start states, against backward induction. A seeded bound at `delta` 1e-6 is wrong at most that often."""

import pickle

import gymnasium as gym
import numpy as np
import pandas
import pytest
from conftest import arrays_of, iterate_values, random_model

import contractive as sa

P, R = random_model()
MODEL = sa.Model.from_arrays(P, R, layout="quantecon", discount=0.5)
KNOWN = dict(reward_range=(0, 1), delta=1e-6)


def induce(P, R, steps, discount=1.0, policy=None):
    """The first step's values. `policy` has the actions by step and state."""
    values = np.zeros(len(R))
    for step in reversed(range(steps)):
        q = R + discount * P @ values
        values = q.max(axis=1) if policy is None else q[np.arange(len(R)), policy[step]]
    return values


def step(states, actions, rng):
    after = (rng.random((len(states), 1)) > P[states, actions].cumsum(axis=1)[:, :-1]).sum(axis=1)
    return after, R[states, actions]


def log(episodes, steps):
    """Random actions from state 0. Only `done` marks the time limit."""
    rng, states, parts = np.random.default_rng(0), np.zeros(episodes, int), []
    for day in range(steps):
        actions = rng.integers(3, size=episodes)
        after, rewards = step(states, actions, rng)
        columns = dict(state=states, action=actions, reward=rewards, next_state=after, done=day == steps - 1)
        parts.append(pandas.DataFrame(dict(episode=range(episodes), **columns)))
        states = after
    return pandas.concat(parts).sort_values("episode", kind="stable", ignore_index=True)


def by_step(actions, first=0):
    steps, states = np.indices(actions.shape)
    return dict(step=steps.ravel() + first, state=states.ravel(), action=actions.ravel())


def test_solve_is_backward_induction_and_ignores_the_models_discount():
    best = sa.solve(MODEL, horizon=7)
    assert best.horizon == 7 and abs(best.values - induce(P, R, 7)).max() <= best.error_bound < 1e-12
    assert (best.policy_by_step[-1] == R.argmax(axis=1)).all() and best.action(2, step=6) == R[2].argmax()
    assert induce(P, R, 7, policy=best.policy_by_step) == pytest.approx(best.values)
    assert sa.solve(MODEL, horizon=7, discount=0.8).values == pytest.approx(induce(P, R, 7, 0.8))
    with pytest.raises(sa.SettingError, match="depends on `step`"):
        best.action(2)


def test_a_policy_by_step_is_read_saved_and_read_again(tmp_path):
    actions = np.random.default_rng(0).integers(3, size=(4, 5))
    expected = pytest.approx(induce(P, R, 4, policy=actions))
    assert sa.solve(MODEL, horizon=4, policy=by_step(actions)).values == expected
    with pytest.warns(sa.Note, match="count from 1"):
        assert sa.solve(MODEL, horizon=4, policy=by_step(actions, first=1)).values == expected
    with pytest.raises(sa.DataError, match="at step 4"):
        sa.solve(MODEL, horizon=5, policy=by_step(actions))
    for _ in range(2):
        best = sa.solve("frozen-lake", horizon=20, out=tmp_path / "best.csv")
    assert len(np.unique(best.policy_by_step.astype(str), axis=0)) > 1
    for policy in tmp_path / "best.csv", best:
        assert sa.solve("frozen-lake", horizon=20, policy=policy).values == pytest.approx(best.values)


def test_a_state_that_only_loops_keeps_its_place_in_a_policy():
    stays, pays = P.copy(), R.copy()
    stays[4], pays[4] = np.eye(5)[4], 0
    model, actions = sa.Model.from_arrays(stays, pays, layout="quantecon"), np.arange(20).reshape(4, 5) % 3
    values = sa.solve(model, horizon=4, policy=by_step(actions)).values
    assert values == pytest.approx(induce(stays, pays, 4, policy=actions))
    learnt = sa.learn(model, horizon=4, epsilon=0.1, delta=1e-6)
    assert abs(learnt.values - induce(stays, pays, 4)).max() <= learnt.radius


def test_a_lone_done_at_the_horizon_is_the_time_limit():
    steps, actions = log(2000, 6), np.random.default_rng(1).integers(3, size=(6, 5))
    proof = sa.certify(steps, horizon=6, fixed_policy=by_step(actions), states=5, actions=3, never_ends=True, **KNOWN)
    truth = induce(P, R, 6, policy=actions)
    assert proof.samples == 12_000 and proof.discount == 1 and proof.start.upper - proof.start.lower < 0.5
    assert (proof.lower <= truth).all() and (truth <= proof.upper).all() and (proof.policy_by_step == actions).all()
    with pytest.raises(sa.Error, match="time.limit"):
        sa.certify(steps, horizon=5, **KNOWN)

    best = sa.certify(steps, horizon=6, states=5, actions=3, **KNOWN)
    assert best.policy_lower <= sa.solve(MODEL, horizon=6, policy=best).values[0] <= best.start.upper


def test_a_monitor_and_an_explorer_take_the_time_limit_or_say_that_it_is_left_out():
    env = sa.Monitor(gym.make("FrozenLake-v1", max_episode_steps=12), return_range=(0, 1), **KNOWN)
    env.reset(seed=0)
    for action in np.random.default_rng(0).integers(4, size=20_000):
        if any(env.step(action)[2:4]):
            env.reset()
    truth = induce(*arrays_of(env), 12)[0]
    proof = env.certify(horizon=12)
    learnt = sa.learn(env.env, horizon=12, epsilon=0.1, return_range=(0, 1), **KNOWN)
    for answer in proof, learnt:
        assert answer.start.lower <= truth <= answer.start.upper < 0.9 and "left out" not in str(answer).split("\n")[0]
    assert learnt.certified and sa.solve(env.env, horizon=12).values[0] == pytest.approx(truth)
    short = sa.learn(env.env, discount=0.5, epsilon=1, **KNOWN)
    for answer in env.certify(discount=0.9), sa.solve(env.env, discount=0.9), pickle.loads(pickle.dumps(short)):
        assert str(answer).startswith("The environment's time limit of 12 steps is left out")


def test_a_simulator_and_a_model_learn_every_value_with_the_horizon_to_go():
    simulator = sa.Simulator(step, states=5, actions=3)
    for source, known in (simulator, KNOWN), (MODEL, dict(delta=1e-6)):
        learnt = sa.learn(source, horizon=5, epsilon=0.1, **known)
        assert learnt.certified and abs(learnt.values - induce(P, R, 5)).max() <= learnt.radius <= 0.1
        assert (induce(P, R, 5) - induce(P, R, 5, policy=learnt.policy_by_step)).max() <= learnt.policy_loss


def test_a_simulator_is_drawn_only_where_it_matters_from_the_start():
    drawn = set()

    def far_apart(states, actions, rng):
        drawn.update(np.unique(states).tolist())
        after, rewards = step(states // 1000, actions, rng)
        return after * 1000, rewards

    simulator = sa.Simulator(far_apart, states=5000, actions=3)
    learnt = sa.learn(simulator, start_states={1000: 0.25, 3000: 0.75}, discount=0.9, epsilon="5%", **KNOWN)
    start = np.array([0, 0.25, 0, 0.75, 0])
    best, policy = start @ iterate_values(P, R, 0.9).max(axis=1), learnt.policy[::1000]
    earned = start @ iterate_values(P, R, 0.9, policy)[range(5), policy]
    assert learnt.certified and drawn == set(range(0, 5000, 1000))
    assert learnt.start.lower <= best <= learnt.start.upper <= learnt.start.lower + 0.1 * best
    assert best - earned <= learnt.policy_loss <= 0.05 * best
    modelled = sa.learn(MODEL, start_states=start, discount=0.9, epsilon="5%", delta=1e-6)
    assert modelled.method == "counts" and modelled.start.lower <= best <= modelled.start.upper


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        (dict(horizon=0), "horizon"),
        (dict(horizon=3, average=True), "no use with `average`"),
        (dict(horizon=10**8), "too long"),
        (dict(start_states={7: 1}, discount=0.9), "no state 7"),
        (dict(start_states={0: 1}, average=True), "no use in learning from"),
        (dict(start_states={0: 1}, discount=0.9, q=R), "no use in learning from"),
    ],
)
def test_what_makes_no_sense_is_refused(keywords, message):
    with pytest.raises(sa.Error, match=message):
        sa.learn(sa.Simulator(step, states=5, actions=3), epsilon=0.1, **KNOWN, **keywords)
