"""SGD on a data set, against NumPy, SciPy and plain loops."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import contractive as sa

rng = np.random.default_rng(0)
A = rng.normal(size=(200, 5)) * [1, 1, 1, 1.2, 1.5]
Y = A[:, 0] + rng.normal(size=200)
GRAM = A.T @ A / len(A)


def test_the_constants_are_numpys_and_scipys():
    flattest, *_, steepest = np.linalg.eigvalsh(GRAM)
    ridge = sa.Regression(np.asfortranarray(A), list(Y), ridge=0.3)
    np.testing.assert_allclose(ridge.fixed_point, np.linalg.solve(GRAM + 0.3 * np.eye(5), A.T @ Y / len(A)))
    np.testing.assert_allclose([ridge.strong_convexity, ridge.smoothness], [flattest + 0.3, steepest + 0.3])
    assert ridge.strong_convexity <= flattest + 0.3 and ridge.smoothness >= steepest + 0.3

    logistic = sa.Regression(A, Y > 0, loss="logistic", ridge=0.1)
    best = minimize(lambda w: np.logaddexp(0, -np.sign(Y) * (A @ w)).mean() + 0.05 * w @ w, np.zeros(5), tol=1e-9)
    np.testing.assert_allclose(logistic.fixed_point, best.x, atol=1e-6)
    np.testing.assert_allclose([logistic.strong_convexity, logistic.smoothness], [0.1, steepest / 4 + 0.1])


@pytest.mark.parametrize(("loss", "ridge"), [("squared", 0), ("squared", 0.3), ("logistic", 0.1)])
def test_a_plan_holds_for_a_plain_loop(loss, ridge):
    """Of 400 runs, more than 50 end beyond a bound at δ = 0.05 with probability under 1e-8."""
    targets, predict = (Y > 0, expit) if loss == "logistic" else (Y, np.positive)
    sgd = sa.Regression(A, targets, loss=loss, ridge=ridge)
    start = np.ones(5)
    in_mean = sa.plan(sgd, steps=3000, start=start, mean_square=True, worst_case=True)
    measured = sa.plan(sgd, steps=3000, start=start, effort=0.02)

    def errors(plan):
        draws, w = np.random.default_rng(1), np.tile(start, (400, 1))
        for k in range(plan.steps):
            rows = draws.integers(len(A), size=len(w))
            gradients = (predict((A[rows] * w).sum(axis=1)) - targets[rows])[:, None] * A[rows] + ridge * w
            w -= plan.scale * plan.beta / (k + plan.h) ** plan.power * gradients
        return np.linalg.norm(w - sgd.fixed_point, axis=1)

    squares = errors(in_mean) ** 2
    assert squares.mean() - 6 * squares.std() / 20 <= in_mean.error**2 < 0.25 * ((start - sgd.fixed_point) ** 2).sum()
    assert (errors(measured) > measured.error).sum() <= 50 and measured.error < 0.5


@pytest.mark.parametrize(
    ("features", "targets", "given", "error", "words"),
    [
        (A[:, 0], Y, {}, sa.DataError, "shapes"),
        (A, Y[:, None], {}, sa.DataError, "shapes"),
        (A, Y[1:], {}, sa.DataError, "199 targets"),
        (A * np.nan, Y, {}, sa.DataError, "row 0 and column 0"),
        ([["a"]], [1], {}, sa.DataError, "real numbers"),
        (A, Y, dict(loss="hinge"), sa.SettingError, "loss"),
        (A, Y, dict(ridge=-1), sa.SettingError, "ridge"),
        (A, Y, dict(loss="logistic", ridge=1), sa.DataError, "two values"),
        (A, Y > 0, dict(loss="logistic"), sa.SettingError, "ridge"),
        (A[:, [0, 0]], Y, {}, sa.NoGuaranteeError, "flat"),
    ],
)
def test_bad_data_are_refused(features, targets, given, error, words):
    with pytest.raises(error, match=words):
        sa.Regression(features, targets, **given)


def test_what_has_no_use_is_refused():
    sgd = sa.Regression(A, Y)
    with pytest.raises(sa.SettingError, match="discount"):
        sa.bound(sgd, discount=0.9)
    with pytest.raises(sa.DataError, match="shape"):
        sa.bound(sgd, start=[0, 0])
    with pytest.raises(TypeError, match="bound"):
        sa.solve(sgd)
