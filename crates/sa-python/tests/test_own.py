"""Bounds and plans for an operator of the user's own. They are seeded, and each is wrong with probability 0.05."""

import signal
import threading

import numpy as np
import pytest

import contractive as sa

RATE = 0.2
QUICK = dict(at=50, constant=RATE)


def halve(x):
    return x / 2 + 1


def normal(x, rng):
    return halve(x) + rng.standard_normal(x.shape)


def bounded(x, rng):
    return halve(x) + rng.uniform(-1, 1, x.shape)


def operator(sample=normal, shape=(3,), **keywords):
    return sa.Operator(sample, start=np.zeros(shape), fixed_point=np.full(shape, 2), **keywords)


def deviation_of_the_mean(steps):
    """Of the first iterates of `normal` from its fixed point, at the constant rate."""
    return np.linalg.norm(2 * (1 - (1 - RATE / 2) ** np.arange(1, steps + 1))) / steps


def test_the_band_holds_the_known_error_of_the_iterate_and_of_the_mean():
    for polyak, deviation in (None, RATE / np.sqrt(1 - 0.9**2)), (0, deviation_of_the_mean(500)):
        bounds = sa.bound(operator(shape=()), at=500, constant=RATE, polyak=polyak, start=2)
        assert bounds.best_from == ["measured-band"] and 2 < bounds.best[0] / deviation < 10
        assert [name for name, bound in bounds.bounds.items() if bound.applies] == ["measured-band"]


def test_a_plan_for_the_mean_keeps_its_promise():
    plan = sa.plan(operator(shape=()), epsilon="10%", constant=RATE, polyak=0, start=2, effort=0.3)
    assert plan.measured and 1.96 < 0.2 / deviation_of_the_mean(plan.steps) < 4
    with pytest.raises(sa.NoGuaranteeError, match="`effort`"):
        sa.plan(operator(), epsilon=1e-6, effort=0.01)


def test_all_runs_come_in_one_array_on_the_callers_thread():
    shapes = []

    def sample(x, rng):
        assert threading.current_thread() is threading.main_thread()
        shapes.append(x.shape)
        return normal(x, rng)

    runs = sa.bound(operator(sample, (2, 3)), delta=0.01, **QUICK).simulation.runs
    assert runs >= 300 and shapes[-50:] == [(runs, 2, 3)] * 50


@pytest.mark.parametrize("batched", [False, True])
def test_a_seed_gives_the_same_answer_on_any_threads(batched):
    def in_place(x, rng):
        x[...] = normal(x, rng)
        return x

    first = sa.bound(operator(batched=batched), seed=1, threads=1, **QUICK).to_dict()
    for same in operator(batched=batched), operator(in_place, batched=batched):
        assert sa.bound(same, seed=1, threads=3, **QUICK).to_dict() == first
    assert sa.bound(operator(batched=batched), seed=2, **QUICK).best[0] != first["best"][0]


def test_either_kind_of_function_makes_the_same_runs():
    """One point at a time is dearer, and gets fewer pilot runs unless there is effort to spare."""
    together, singly = (sa.bound(operator(batched=it), at=5, constant=RATE, effort=100) for it in (True, False))
    assert together.best[0] == singly.best[0]


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (lambda x, rng: normal(x, rng)[0], "batched=False"),
        (lambda x, rng: normal(x, rng).T, "shape"),
        (lambda x, rng: None, "shape"),
        (lambda x, rng: normal(x, rng) * 1j, "real numbers"),
        (lambda x, rng: np.where(abs(x - 1) < 0.01, np.nan, normal(x, rng)), "must be finite"),
        (lambda x, rng: halve(x) + rng.standard_normal(3), "same noise"),
        (lambda x, rng: normal(x, rng) + rng.standard_normal(), "same noise"),
    ],
)
def test_a_bad_sample_is_refused(sample, message):
    with pytest.raises(sa.DataError, match=message):
        sa.bound(operator(sample), **QUICK)


def test_a_doubtful_sample_gets_a_note():
    other = np.random.default_rng(0)
    with pytest.warns(sa.Note, match="not from `rng`"):
        sa.bound(operator(lambda x, _: normal(x, other)), **QUICK)
    with pytest.warns(sa.Note, match="axis"):
        sa.bound(operator(lambda x, rng: halve(x.max()) + rng.standard_normal(x.shape)), **QUICK)


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("correlation", [0.95, 0.5, -0.5])
def test_noise_with_a_state_is_refused(batched, correlation):
    """Runs that took turns at one stream would see it nearly uncorrelated, and their band would be too narrow."""
    noise = 0.0

    def one(x, rng):
        nonlocal noise
        noise = correlation * noise + rng.standard_normal()
        return halve(x) + noise

    def many(points, rng):
        return [one(x, rng) for x in points]

    with pytest.raises(sa.DataError, match="depends on the one before"):
        sa.bound(operator(many if batched else one, (), batched=batched), **QUICK)


@pytest.mark.parametrize("chance", [0.5, 0.01])
def test_independent_draws_that_tie_are_not_taken_for_a_state(chance):
    """The false-alarm rate is 1e-9."""
    other = np.random.default_rng(0)
    with pytest.warns(sa.Note, match="not from `rng`"):
        bounds = sa.bound(operator(lambda x, _: halve(x) + (other.random(x.shape) < chance), (1500,)), at=2)
    assert bounds.best_from == ["measured-band"]


def test_a_sample_that_remembers_its_last_point_gets_a_note():
    last = 0.0

    def with_momentum(x, rng):
        nonlocal last
        move, last = x - last, x
        return normal(x, rng) + move / 2

    with pytest.warns(sa.Note, match="may be false"):
        sa.bound(operator(with_momentum, batched=False), **QUICK)


def test_runs_that_diverge_give_no_number_and_are_not_sampled():
    def explodes(x, rng):
        assert np.isfinite(x).all()
        with np.errstate(all="ignore"):
            return x**3 + 10 + rng.standard_normal(x.shape)

    assert sa.bound(operator(explodes), **QUICK).best[0] == np.inf


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_exception_or_ctrl_c_ends_the_call_at_once(error):
    calls = []

    def sample(x, rng):
        calls.append(None)
        if len(calls) == 500:
            signal.raise_signal(signal.SIGINT) if error is KeyboardInterrupt else 1 / 0
        return normal(x, rng)

    with pytest.raises(error):
        sa.plan(operator(sample), epsilon=0.01)
    assert len(calls) == 500


def test_what_has_no_use_is_refused():
    for keywords in dict(discount=0.9), dict(sigma=1), dict(trajectory=True), dict(order=1.5):
        with pytest.raises(sa.SettingError, match="no use"):
            sa.bound(operator(), **keywords)
    with pytest.raises(sa.NoGuaranteeError, match="only be measured"):
        sa.bound(operator(), worst_case=True)
    with pytest.raises(sa.DataError, match="fixed_point"):
        sa.Operator(normal, start=[0], fixed_point=[np.nan])
    with pytest.raises(sa.SettingError, match="`effort`"):
        sa.bound(sa.Contraction(halve, start=[0], lambda_=0.5, sigma=1), effort=2)


def double_q(x):
    """Two tables, for one state whose two actions pay 0 and 1."""
    return np.array([0, 1]) + 0.9 * np.array([[x[1, x[0].argmax()]], [x[0, x[1].argmax()]]])


def test_double_q_learning_gets_no_proved_answer_unless_the_audit_is_skipped():
    claims = dict(start=np.zeros((2, 2)), lambda_=0.9, sigma=1)
    for ask in sa.bound, lambda problem: sa.plan(problem, epsilon=1):
        with pytest.raises(sa.NoGuaranteeError, match="jump"):
            ask(sa.Contraction(double_q, **claims))
        trusted = ask(sa.Contraction(double_q, audit=False, **claims))
        assert not trusted.audit.audited and "on trust" in str(trusted)


@pytest.mark.parametrize("batched", [False, True])
def test_a_contraction_is_audited_proved_and_measured(batched):
    claims = dict(start=[0, 0], lambda_=0.5, batched=batched)
    bounds = sa.bound(sa.Contraction(halve, bounded, sigma=1, **claims), at=50, polyak=10)
    assert bounds.bounds["measured-band"].applies and bounds.bounds["all-time-envelope"].applies
    assert "sure size of the noise" in bounds.audit.not_refuted and "but not prove" in str(bounds)
    with pytest.raises(sa.NoGuaranteeError, match="size of the noise"):
        sa.plan(sa.Contraction(halve, bounded, sigma=0.9, **claims), epsilon=1)


def test_without_a_sampler_only_the_map_is_audited():
    plan = sa.plan(sa.Contraction(halve, start=[0], lambda_=0.5, sigma=1), epsilon=0.1)
    assert plan.audit.not_refuted == ["contraction factor", "fixed point"]
