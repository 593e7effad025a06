import json
import signal
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest

matplotlib.use("Agg")

ROOT = Path(__file__).parents[3]
MACHINE = ROOT / "examples" / "machine.csv"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def ctrl_c_is_heard():
    """A shell starts a background job with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def command(*words):
    """The JSON of the `sa` command that the package installs."""
    done = subprocess.run([Path(sys.executable).with_name("sa"), *map(str, words), "--json"], capture_output=True)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


def iterate_values(P, R, discount, policy=None):
    """Q-values by value iteration on `P[state, action, next]`, where missing mass ends the episode."""
    Q = np.zeros_like(R)
    for _ in range(5000):
        values = Q.max(axis=1) if policy is None else Q[np.arange(len(Q)), policy]
        Q, last = R + discount * P @ values, Q
        if np.allclose(Q, last, rtol=0, atol=1e-13):
            break
    return Q


def arrays_of(env):
    """`P` and `R` of one of Gymnasium's tabular environments."""
    table = env.unwrapped.P
    P, R = np.zeros((len(table), len(table[0]), len(table))), np.zeros((len(table), len(table[0])))
    for state, actions in table.items():
        for action, outcomes in actions.items():
            for probability, after, reward, terminated in outcomes:
                P[state, action, after] += 0 if terminated else probability
                R[state, action] += probability * reward
    return P, R


def random_model(states=5, actions=3):
    rng = np.random.default_rng(1)
    P = rng.random((states, actions, states)) * (rng.random((states, actions, states)) < 0.5)
    P[:, :, 0] += 0.1
    return P / P.sum(axis=2, keepdims=True), rng.random((states, actions))
