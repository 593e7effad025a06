"""The envelopes' bounds on ξ and z, and an envelope from a bound on ξ that is given."""

import pickle

import numpy as np
import pytest

import contractive as sa

RUN = dict(lambda_=0.5, initial_error=3, beta=1, h=1, at=[10, 1000])


def test_a_running_mean_gives_the_same_parts_both_ways():
    # With the stepsize 1/(k + 1), ξ is the mean of k terms.
    curve = sa.bound(sigma=2, noise="additive", norm=2, dim=1, **RUN).bounds["mean-square-envelope"]
    mine = sa.envelope(lambda k, _: 2 / k**0.5, **RUN)
    np.testing.assert_allclose(mine.averaged_noise, 2 / np.sqrt(RUN["at"]))
    np.testing.assert_allclose(mine.error, mine.averaged_noise + mine.auxiliary)
    np.testing.assert_allclose(curve.split.averaged_noise, mine.averaged_noise, rtol=0.02)
    np.testing.assert_allclose(curve.split.auxiliary, mine.auxiliary, rtol=0.02)
    assert "on trust" in str(pickle.loads(pickle.dumps(mine)))
    assert list(mine.to_frame()) == ["step", "error", "averaged noise", "auxiliary"]


def test_a_bound_that_grows_with_the_error_settles_at_its_closed_form():
    # In the limit r = b/(1 − λ), so b = 0.1 + r/4 gives r = 0.4.
    run = RUN | dict(beta=0.1, power=0, at=1e4)
    assert sa.envelope(lambda _, r: 0.1 + r / 4, **run).error == pytest.approx([0.4])
    lost = sa.envelope(lambda _, r: r, **run, sure_range=5)
    assert lost.error == [5] and lost.vacuous_at == [10_000] and "vacuous" in str(lost)


@pytest.mark.parametrize(
    ("bound", "given", "error", "words"),
    [
        (lambda k, r: -1, {}, sa.Error, "step 1"),
        (lambda k, r: np.nan, {}, sa.Error, "step 1"),
        (lambda k, r: None, {}, TypeError, "NoneType"),
        (lambda k, r: 1 / (5 - k), {}, ZeroDivisionError, "zero"),
        (0.1, {}, TypeError, "function"),
        (min, dict(lambda_=1), sa.Error, "contraction factor"),
        (min, dict(beta=2), sa.Error, "stepsize"),
        (min, dict(at=[]), sa.SettingError, "empty"),
        (min, dict(at=1.5), sa.SettingError, "whole"),
        (min, dict(at=1e12), sa.Error, "step by step"),
    ],
)
def test_bad_input_is_refused(bound, given, error, words):
    with pytest.raises(error, match=words):
        sa.envelope(bound, **RUN | given)
