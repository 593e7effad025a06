"""Ctrl-C, callbacks, progress and threads. The limits on time are only there to end a call that never stops."""

import multiprocessing
import signal
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import contractive as sa

ENDLESS = dict(discount=0.9, reward_range=(0, 1), epsilon=1e-9)


def coin(states, actions, rng):
    return states, rng.random(len(states)), False


def press_ctrl_c_at(words):
    """A `progress` function. The signal comes from another thread, which can run only if the call lets it."""
    presser = threading.Thread(target=signal.raise_signal, args=[signal.SIGINT])

    def progress(status):
        if words in status and presser.ident is None:
            presser.start()

    return progress


@pytest.mark.parametrize(
    ("source", "given", "words"),
    [
        ("garnet:200,4,3", dict(epsilon=1e-4, residual=True), "radius"),
        (sa.Simulator(coin, states=2, actions=2), ENDLESS, "radius"),
        (gym.make("FrozenLake-v1"), ENDLESS, "loss"),
    ],
)
def test_ctrl_c_keeps_the_best_certificate(source, given, words):
    with pytest.warns(sa.Note, match="best certificate so far"):
        result = sa.learn(source, progress=press_ctrl_c_at(words), **given)
    assert not result.certified and result.stopped == "interrupted" and result.samples > 0


def test_ctrl_c_stops_a_validation():
    with pytest.raises(KeyboardInterrupt):
        sa.validate("forest", replicates=1e6, steps=1e6, progress=press_ctrl_c_at("%"))


def test_ctrl_c_stops_the_command():
    words = [Path(sys.executable).with_name("sa"), "learn", "garnet:200,4,3", "--epsilon", "1e-4", "--residual"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert "radius" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "NOT certified" in process.communicate(timeout=60)[0] and process.returncode == 1


class Mine(Exception):
    pass


def failing(function, error, after):
    calls = iter(range(after))

    def wrapped(*given):
        assert threading.current_thread() is threading.main_thread()
        if next(calls, None) is None:
            raise error
        return function(*given)

    return wrapped


@pytest.mark.parametrize(
    "call",
    [
        lambda fail: sa.learn(sa.Simulator(fail(coin, 3), states=2, actions=2), **ENDLESS),
        lambda fail: sa.learn(gym.make("FrozenLake-v1"), state=fail(int, 1000), **ENDLESS),
        lambda fail: sa.learn(gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), fail(abs, 1000)), **ENDLESS),
        lambda fail: sa.learn("garnet:200,4,3", epsilon=1e-4, residual=True, progress=fail(len, 1)),
        lambda fail: sa.Monitor(gym.make("FrozenLake-v1"), state=fail(int, 0)).reset(),
        lambda fail: sa.Contraction(fail(np.cos, 1), start=[0], lambda_=0.9, sigma=1),
        lambda fail: sa.audit(sa.Contraction(np.zeros_like, fail(lambda x, _: x, 5), start=[0], lambda_=0.5, sigma=1)),
        lambda fail: sa.Certifier([0], lambda_=0.5, epsilon=1, sample_bound=fail(len, 0)),
    ],
)
def test_an_exception_comes_through_as_it_is(call):
    error = Mine()
    with pytest.raises(Mine) as caught:
        call(lambda function, after: failing(function, error, after))
    assert caught.value is error


def test_progress_is_shown_when_asked_for(capsys):
    simulator = sa.Simulator(coin, states=2, actions=2)
    sa.learn(simulator, **ENDLESS | dict(epsilon=1))
    assert capsys.readouterr().err == ""
    sa.learn(simulator, **ENDLESS | dict(epsilon=1), progress=True)
    assert "radius" in capsys.readouterr().err


def test_a_note_points_at_the_callers_line():
    with pytest.warns(sa.Note) as notes:
        sa.learn("forest", epsilon=1e-3, max_samples=10)
    assert notes[0].filename == __file__


def measured(seed):
    return sa.validate("forest", replicates=256, steps=100, seed=seed)


def test_a_forked_process_can_work():
    here = measured(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(measured, [0]).get(timeout=120).to_dict() == here.to_dict()


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda env: sa.evaluate("CartPole-v1", abs), "gymnasium.make"),
        (lambda env: sa.evaluate("log.csv", "uniform", reward_range=(0, 1)), "certify"),
        (lambda env: sa.evaluate(env, lambda _: (1, None), return_range=(0, 1), epsilon=0.5), "only the action"),
        (lambda env: sa.compare(env, coin, coin), "as `fixed_policy` and `baseline`"),
        (lambda env: sa.solve("forest", policy=coin), "cannot be a function"),
        (lambda env: sa.bound(coin), "Operator"),
        (lambda env: sa.bound(sa.Operator(lambda x, _: np.eye(2) @ x, start=[1, 1], fixed_point=[0, 0])), "batched"),
    ],
)
def test_a_newcomers_slip_is_told_what_to_give(slip, words):
    with pytest.raises((TypeError, ValueError), match=words):
        slip(gym.make("FrozenLake-v1"))
