"""Simulators, live environments and contractions. A seeded bound at `delta` 1e-6 is wrong at most that often."""

import gymnasium as gym
import numpy as np
import pytest
from conftest import arrays_of, iterate_values, random_model

import contractive as sa

P, R = random_model()
Q = iterate_values(P, R, 0.9)
KNOWN = dict(discount=0.9, reward_range=(0, 1), delta=1e-6)


def step(states, actions, rng):
    after = (rng.random((len(states), 1)) > P[states, actions].cumsum(axis=1)[:, :-1]).sum(axis=1)
    return after, R[states, actions], np.zeros(len(states), bool)


def test_a_simulator_is_called_in_batches():
    sizes = []
    simulator = sa.Simulator(lambda *given: sizes.append(len(given[0])) or step(*given), states=5, actions=3)
    result = sa.learn(simulator, epsilon=0.2, seed=1, **KNOWN)
    assert result.certified and abs(result.q_values - Q).max() <= result.radius <= 0.2
    assert sum(sizes) == result.samples > 100 * len(sizes)
    assert sa.learn(simulator, epsilon=0.2, seed=1, **KNOWN).to_dict() == result.to_dict()
    assert sa.learn(simulator, epsilon=0.2, seed=2, **KNOWN).to_dict() != result.to_dict()


def test_a_simulator_with_actions_by_state():
    available = Q < Q.max(axis=1, keepdims=True)
    result = sa.learn(sa.Simulator(step, states=5, actions=available), epsilon=0.3, **KNOWN)
    expected = iterate_values(P, np.where(available, R, -np.inf), 0.9).max(axis=1)
    assert abs(result.values - expected).max() <= result.radius < (Q.max(axis=1) - expected).min()


def test_an_ending_needs_no_next_state():
    simulator = sa.Simulator(lambda s, a, rng: (np.full(len(s), np.nan), a / 2, True), states=1, actions=2)
    result = sa.learn(simulator, epsilon=0.05, **KNOWN)
    assert abs(result.values[0] - 0.5) <= result.radius


def test_a_table_is_audited():
    for source, known in (sa.Simulator(step, states=5, actions=3), KNOWN), ((P, R), dict(discount=0.9, delta=1e-6)):
        for table in (Q + 1, dict(enumerate(Q + 1))):
            error = sa.learn(source, epsilon=0.2, q=table, **known).q_error
            assert 0.5 < error.at_least <= 1 <= error.at_most


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda after, reward, ended: (after + 0.7, reward, ended), "next_states"),
        (lambda after, reward, ended: (after * np.nan, reward, ended), "next_states"),
        (lambda after, reward, ended: (after - 1, reward, ended), "next_states"),
        (lambda after, reward, ended: (after + 1, reward, ended), "next_states"),
        (lambda after, reward, ended: (after, reward[1:], ended), "rewards"),
        (lambda after, reward, ended: (after, reward[0], ended), "rewards"),
        (lambda after, reward, ended: (after, reward + 1, ended), "reward"),
        (lambda after, reward, ended: (after, reward * np.nan, ended), "reward"),
        (lambda after, reward, ended: (after, reward, reward), "terminated"),
        (lambda after, reward, ended: after, "three arrays"),
    ],
)
def test_a_bad_simulator_is_refused(spoil, words):
    with pytest.raises(sa.DataError, match=words):
        sa.learn(sa.Simulator(lambda *given: spoil(*step(*given)), states=5, actions=3), epsilon=1, **KNOWN)


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda s, a, rng: (s, np.full(len(s), rng.random() < 0.5)), "one reward"),
        (lambda s, a, rng: ((s + rng.integers(2)) % 2, rng.random(len(s))), "one next state"),
        (lambda s, a, rng: (s, rng.random(len(s)), rng.random() < 0.5), "one next state"),
    ],
)
def test_one_draw_for_a_whole_batch_is_refused(slip, words):
    with pytest.raises(sa.DataError, match=words):
        sa.learn(sa.Simulator(slip, states=2, actions=1), epsilon=0.1, **KNOWN)


def test_one_draw_of_a_rare_event_is_refused_in_a_short_run():
    # The run itself would see only zeros, and prove a value of about 0 where it is 1.
    rare = sa.Simulator(lambda s, a, rng: (s, np.full(len(s), rng.random() < 0.1)), states=1, actions=1)
    for seed in range(10):
        with pytest.raises(sa.DataError, match="one reward"):
            sa.learn(rare, discount=0.9, reward_range=(0, 1), never_ends=True, epsilon=0.3, seed=seed)


def test_a_step_may_seed_another_generator():
    def seeding(states, actions, rng):
        return states, np.random.default_rng(rng.integers(2**63)).random(len(states)) < 0.001

    result = sa.learn(sa.Simulator(seeding, states=1, actions=1), epsilon=0.05, never_ends=True, **KNOWN)
    assert abs(result.values[0] - 0.01) <= result.radius <= 0.05


def test_a_sure_step_that_changes_its_arguments_is_not_taken_for_that():
    def restart(states, actions, rng):
        rewards = states.astype(float)
        states[:] = 0
        return states, rewards

    result = sa.learn(sa.Simulator(restart, states=2, actions=1), epsilon=0.05, **KNOWN)
    assert abs(result.values - [0, 1]).max() <= result.radius <= 0.05


def test_an_environment_is_explored():
    known = KNOWN | dict(discount=0.95, return_range=(0, 1), epsilon=0.15)
    env = gym.make("FrozenLake-v1")
    result = sa.learn(env, **known)
    best = iterate_values(*arrays_of(env), 0.95)[0].max()
    earned = iterate_values(*arrays_of(env), 0.95, result.policy)[0, result.policy[0]]
    assert result.certified and result.start.lower <= best <= result.start.upper
    assert 0 < result.policy_lower <= earned and best - earned <= result.policy_loss <= 0.15
    assert sa.learn(env, **known).to_dict() == result.to_dict()


def test_what_an_environment_needs_is_named():
    with pytest.raises(sa.SettingError, match="`reward_range`"):
        sa.learn(gym.make("FrozenLake-v1"), discount=0.9, epsilon=1)
    with pytest.raises(sa.SettingError, match="`state`"):
        sa.learn(gym.make("CartPole-v1"), epsilon=1, **KNOWN)
    with pytest.raises(TypeError, match="Monitor"):
        sa.certify(gym.make("FrozenLake-v1"), **KNOWN)
    with pytest.raises(sa.SettingError, match="`features`"):
        sa.learn(gym.make("FrozenLake-v1"), epsilon=1, features=np.eye(16), **KNOWN)


def halve(x):
    return x / 2 + 1


def noisy(x, rng):
    return halve(x) + rng.uniform(-1, 1, x.shape)


def test_a_contraction_has_the_bounds_of_its_constants():
    problem = sa.Contraction(halve, start=np.zeros((2, 2)), lambda_=0.5, sigma=1)
    np.testing.assert_allclose(problem.fixed_point, np.full((2, 2), 2))
    expected = sa.bound(lambda_=0.5, sigma=1, noise="additive", norm="max", dim=4, initial_error=2, fixed_point_norm=2)
    np.testing.assert_allclose(sa.bound(problem).to_frame(), expected.to_frame())


def test_the_audit_refutes_a_false_claim():
    assert sa.audit(sa.Contraction(halve, noisy, start=[0.0], lambda_=0.5, sigma=1)).passed
    audit = sa.audit(sa.Contraction(halve, noisy, start=[0.0], lambda_=0.5, sigma=0.8))
    assert not audit.passed and any(finding.point is not None for finding in audit.findings)
    with pytest.raises(sa.NoGuaranteeError):
        sa.Contraction(halve, start=[0.0], lambda_=0.4, sigma=1)
    with pytest.raises(sa.DataError, match="`f`"):
        sa.Contraction(lambda x: x[:2], start=np.zeros(3), lambda_=0.5, sigma=1)


def test_steps_by_hand():
    run = sa.Iteration([0, 0], beta=1, h=2)
    run.tell([2, 4])
    run.tell([4, 8])
    np.testing.assert_allclose(run.ask(), [2, 4])


@pytest.mark.parametrize("limit", [dict(sample_range=(-10, 10)), dict(sample_bound=lambda x: abs(x).max() / 2 + 2)])
def test_a_certificate_by_ask_and_tell(limit):
    rng = np.random.default_rng(0)
    proof = sa.Certifier(np.zeros(2), lambda_=0.5, epsilon=0.2, affine=True, delta=1e-6, **limit)
    while not proof.certified:
        proof.tell(noisy(proof.ask(), rng))
    assert abs(proof.estimate - 2).max() <= proof.radius <= 0.2
    with pytest.raises(sa.NoGuaranteeError):
        proof.tell([100, 0])
    assert proof.radius == np.inf and not proof.certified


def test_a_certifier_takes_a_moment_in_place_of_a_range():
    """Student's t with 3 degrees of freedom has a mean square of 3, and abs(cos(x) / 2) is at most 0.5."""
    rng = np.random.default_rng(0)
    proof = sa.Certifier([0], lambda_=0.5, epsilon=0.5, sample_moment=(2, 1.81), delta=1e-6)
    while not proof.certified:
        proof.tell(np.cos(proof.ask()) / 2 + rng.standard_t(3))
    assert abs(proof.estimate[0] - 0.450184) <= proof.radius <= 0.5
    proof.tell([1e9])
    assert proof.certified
    with pytest.raises(sa.SettingError, match="sample_moment"):
        sa.Certifier([0], lambda_=0.5, epsilon=1, sample_moment=[2])
