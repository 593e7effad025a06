"""Runs the examples of the READMEs, the manual and `examples/`, and holds what they prove against the truth.

They are seeded. Each certificate is wrong with probability at most 0.05.
"""

import itertools
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from conftest import ROOT, arrays_of, iterate_values
from scipy.stats import poisson

PAGES = [
    "README.md",
    "docs/tour.md",
    "docs/python.md",
    "docs/evaluate.md",
    "docs/compare.md",
    "docs/learn.md",
    "docs/own.md",
    "docs/sgd.md",
    "docs/idea.md",
    "crates/sa-python/README.md",
]
EXAMPLES = {
    section.partition("\n")[0]: code
    for page in PAGES
    for section in re.split(r"^#+ ", (ROOT / page).read_text("utf-8"), flags=re.M)
    for code in re.findall(r"```python\n(.*?)```", section, flags=re.S)
}
SCRIPTS = {path.name: path.read_text("utf-8") for path in sorted((ROOT / "examples").glob("*.py"))}


def check_policy(proof, env, discount, start):
    P, R = arrays_of(env)
    policy = np.maximum(proof.policy, 0)
    best = start @ iterate_values(P, R, discount).max(axis=1)
    earned = start @ iterate_values(P, R, discount, policy)[np.arange(len(R)), policy]
    assert proof.start.lower <= best <= proof.start.upper
    assert proof.policy_lower <= earned and best - earned <= proof.policy_loss


def train(env):
    """The loop that the README leaves to its reader. This one acts at random, and returns the true table."""
    env.reset(seed=0)
    for action in np.random.default_rng(0).integers(4, size=20_000):
        if any(env.step(action)[2:4]):
            env.reset()
    return iterate_values(*arrays_of(env), 0.99)


def readme(env, Q, **_):
    proof = env.certify(q=Q)
    assert proof.policy_loss < 1
    check_policy(proof, env, 0.99, np.eye(16)[0])


def small_lake(proof, env, **_):
    assert proof.policy_loss <= 0.1
    check_policy(proof, env, 0.99, np.eye(16)[0])


def shop(learnt, **_):
    demand = np.arange(60)
    chances = poisson.pmf(demand, 2)
    P, R = np.zeros((11, 5, 11)), np.zeros((11, 5))
    for stock, order in np.ndindex(R.shape):
        held = min(stock + order, 10)
        sold = np.minimum(held, demand)
        P[stock, order] = np.bincount(held - sold, chances, 11)
        R[stock, order] = 3 * chances @ sold - order - 0.2 * held
    values = iterate_values(P, R, 0.99).max(axis=1)
    assert abs(learnt.values - values).max() <= learnt.radius <= 0.01 * values.max()


def cards_and_taxi(blackjack, taxi, **_):
    assert blackjack.policy_loss <= 0.25 and taxi.policy_loss <= 5
    # The best player loses about 0.04 a hand.
    assert blackjack.start.lower < -0.05 and -0.04 < blackjack.start.upper
    env = gym.make("Taxi-v4")
    check_policy(taxi, env, 0.95, env.unwrapped.initial_state_distrib)


def maintenance(rule, best, **_):
    wears = np.diag([0.7, 0.7, 0.7, 1]) + np.diag([0.3] * 3, 1)
    P = np.stack([wears, np.eye(4)[[0] * 4]], axis=1)
    R = np.array([[10, 8, 3, -5], [-10] * 4], float).T
    assert rule.start.lower <= iterate_values(P, R, 0.95, [0, 0, 0, 1])[0, 0] <= rule.start.upper
    Q = iterate_values(P, R, 0.95)
    assert best.policy.tolist() == [["run", "overhaul"][action] for action in Q.argmax(axis=1)]
    assert rule.start.upper < best.policy_lower <= Q[0].max()


def stepsizes(axes, **_):
    assert all(len(ax.lines) >= 2 for ax in axes.flat) and Path("stepsizes.png").exists()


def inventory(learnt, **_):
    demand = np.arange(60)
    chances = poisson.pmf(demand, 2)
    P, costs = np.zeros((6, 6, 6)), np.zeros((6, 6))
    for stock, level in zip(*np.triu_indices(6), strict=True):
        left = level - demand
        cost = 3 * (level > stock) + np.maximum(left, 0) + 4 * np.maximum(-left, 0)
        assert chances @ (cost - 5) ** 4 <= 10**4
        P[stock, level], costs[stock, level] = np.bincount(np.maximum(left, 0), chances, 6), chances @ cost

    def gain(policy):
        return np.linalg.matrix_power(P[range(6), policy], 1024)[0] @ costs[range(6), policy]

    best = min(map(gain, itertools.product(*(range(stock, 6) for stock in range(6)))))
    assert learnt.certified and learnt.start.lower <= best <= learnt.start.upper
    assert gain(learnt.policy) - best <= learnt.policy_loss <= 0.02 * best


def seats(learnt, prices, demands, **_):
    stock, best, earned = np.arange(21), np.zeros(21), np.zeros(21)
    chances = np.diff(poisson.cdf([[-1], [0], [1], [2], [np.inf]], demands), axis=0)
    sold = np.minimum.outer(stock, range(4))
    for actions in learnt.policy_by_step[::-1]:
        best = (sold @ chances * prices + best[stock[:, None] - sold] @ chances).max(axis=1)
        earned = (sold @ chances * prices + earned[stock[:, None] - sold] @ chances)[stock, actions]
    assert learnt.certified and learnt.start.lower <= best[20] <= learnt.start.upper
    assert best[20] - earned[20] <= learnt.policy_loss <= 0.1 * best[20]


def long_queue(learnt, **_):
    # At this discount, lengths beyond 200 add under 1e-8.
    length = np.arange(201)
    P, R = np.zeros((201, 2, 201)), -(length[:, None] + np.array([0.0, 2.0]))
    for fast, leaves in enumerate([0.35, 0.6]):
        for change, chance in (1, 0.3), (-1, leaves), (0, 0.7 - leaves):
            np.add.at(P, (length, fast, (length + change).clip(0, 200)), chance)
    best = -iterate_values(P, R, 0.9)[0].max()
    paid = -iterate_values(P, R, 0.9, learnt.policy[:201])[0, learnt.policy[0]]
    assert learnt.certified and learnt.start.lower <= best <= learnt.start.upper
    assert paid - best <= learnt.policy_loss <= 0.1 * best


def baselines(agent, env, **_):
    assert agent.num_timesteps == env.samples < 1_000_000


def leaning_return():
    """The mean return of `old`, from 4,096 episodes of Gymnasium's other CartPole. Its standard error is 0.14."""
    env = gym.make_vec("CartPole-v1", 4096)
    observations, _ = env.reset(seed=1)
    returns, is_running = np.zeros(4096), np.ones(4096, dtype=bool)
    while is_running.any():
        observations, rewards, terminated, truncated, _ = env.step((observations[:, 2] > 0).astype(int))
        returns += rewards * is_running
        is_running &= ~(terminated | truncated)
    return returns.mean()


def two_agents(comparison, value, **_):
    assert comparison.verdict == "better" and value.certified and value.start.upper - value.start.lower <= 20
    truth = leaning_return()
    assert (
        value.start.lower < truth < value.start.upper and comparison.baseline.lower < truth < comparison.baseline.upper
    )


def own_episodes(proof, **_):
    assert proof.start.lower < leaning_return() < proof.start.upper < proof.start.lower + 20


def sgd_in_100_dimensions(A, y, sgd, plan, averaged, **_):
    best, rng = np.linalg.lstsq(A, y)[0], np.random.default_rng(1)

    def errors(steps, rate, burn_in):
        """Of the last iterate and of the mean, in root mean square over 8 runs."""
        w, total = np.zeros((2, 8, 100))
        for k, rows in enumerate(rng.integers(len(A), size=(steps, 8))):
            w -= rate(k) * ((A[rows] * w).sum(axis=1) - y[rows])[:, None] * A[rows]
            total += w * (k >= burn_in)
        return [np.linalg.norm(end - best) / 8**0.5 for end in (w, total / (steps - burn_in))]

    last, _ = errors(plan.steps, lambda k: plan.scale * plan.beta / (k + plan.h), 0)
    assert plan.steps == 21241 and last <= plan.error <= 0.1 < 2 * last
    last, mean = errors(30_000, lambda _: sgd.scale * 0.002, 3000)
    assert mean <= averaged.best[0] < last / 2 and round(averaged.best[0], 2) == 0.1


def biased_noise(mine, s, **_):
    # With a constant b, the error relaxes from 3 + b to b/(1 − λ).
    b = 0.01 + (s / (2 - s)) ** 0.5
    exact = 2 * b + (3 - b) * (1 - s / 2) ** np.array([1000, 30_000])
    np.testing.assert_allclose(mine.error, exact, rtol=1e-3)
    np.testing.assert_allclose(mine.error, [1.87, 0.065], rtol=5e-3)


CHECKS = {
    "In 100 dimensions, with averaging": sgd_in_100_dimensions,
    "Bring your own bound on ξ": biased_noise,
    "Two agents on CartPole": two_agents,
    "Episodes that you play yourself": own_episodes,
    "Experience: what does my data prove?": readme,
    "An agent in training": small_lake,
    "A simulator": shop,
    "blackjack_and_taxi.py": cards_and_taxi,
    "maintenance_log.py": maintenance,
    "stepsizes.py": stepsizes,
    "inventory.py": inventory,
    "seats.py": seats,
    "long_queue.py": long_queue,
    "Stable-Baselines3": baselines,
}


@pytest.mark.parametrize("heading", EXAMPLES | SCRIPTS | CHECKS)
def test_example(heading, monkeypatch):
    code = (EXAMPLES | SCRIPTS)[heading]
    if "examples/" in code:
        monkeypatch.chdir(ROOT)
    if heading == "Stable-Baselines3":
        pytest.importorskip("stable_baselines3")
    assert heading in SCRIPTS or len(code.splitlines()) < 25
    names = {"train": train}
    exec(code, names)
    if heading in CHECKS:
        CHECKS[heading](**names)
