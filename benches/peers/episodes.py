"""Time `evaluate` and `compare` beside PyDSMC's sound methods, and print one JSON list. Times are CPU seconds.

PyDSMC has no comparison. It bounds each policy to half of the difference's error, at half of δ.
"""

import json
import logging
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import pydsmc
from package import Recording, least

import contractive as sa

DELTA = 0.05
#: PyDSMC plays on vectors of these sizes, for at most so many seconds on each, and keeps its best time.
LANES, LIMIT = (1, 25), 1.5

#: It takes one observation, or a batch with a row for each part of them.
Policy = Callable[[Any], Any]
LAKE_POLICY = np.maximum(sa.solve(gym.make("FrozenLake-v1"), discount=0.99).policy, 0)


class Case(NamedTuple):
    env: str
    #: With two, it is a comparison.
    policies: list[Policy]
    bounds: tuple[int, int]
    epsilon: float | str


def tilted(lead: float) -> Policy:
    """Pushes the cart towards where the pole will be after so many seconds."""
    return lambda x: np.int64(x[2] + lead * x[3] > 0)


def sticking(least_sum: int) -> Policy:
    return lambda x: (x[0] < least_sum) * 1


CASES = [
    Case("CartPole-v1", [tilted(0)], (0, 500), 10),
    Case("CartPole-v1", [tilted(0)], (0, 500), "1%"),
    Case("CartPole-v1", [tilted(1)], (0, 500), 10),
    Case("Blackjack-v1", [sticking(17)], (-1, 1), 0.05),
    Case("FrozenLake-v1", [LAKE_POLICY.__getitem__], (0, 1), "5%"),
    Case("FrozenLake-v1", [LAKE_POLICY.__getitem__], (0, 1), 0.015),
    Case("CartPole-v1", [tilted(0.01), tilted(0)], (0, 500), 2),
    Case("Blackjack-v1", [sticking(17), sticking(15)], (-1, 1), 0.01),
]


def ours(case: Case, env: Any) -> tuple[Any, Any]:
    """The answer, and its interval."""
    known: dict[str, Any] = {"return_range": case.bounds, "epsilon": case.epsilon, "delta": DELTA}
    if len(case.policies) == 1:
        evaluation = sa.evaluate(env, case.policies[0], **known)
        return evaluation, evaluation.start
    comparison = sa.compare(env, fixed_policy=case.policies[0], baseline=case.policies[1], **known)
    return comparison, comparison.difference


def theirs(case: Case, policy: Policy, epsilon: float | str, lanes: int) -> tuple[int, float, float, bool]:
    """PyDSMC's episodes, seconds and estimate, and whether it was cut short.

    If it was, its method goes on with draws from the returns so far, and the time is scaled to the episodes.
    """
    is_relative = isinstance(epsilon, str)
    returns: list[float] = []

    def total(_: Any, steps: list[Any]) -> float:
        returns.append(float(sum(step[2] for step in steps)))
        return returns[-1]

    def act(batch: Any, *_: Any) -> tuple[Any, None]:
        return policy(batch.T), None

    new_property = partial(
        pydsmc.create_custom_property,
        "return",
        total,
        epsilon=float(str(epsilon)[:-1]) / 100 if is_relative else float(epsilon),
        kappa=DELTA / len(case.policies),
        bounds=case.bounds,
        relative_error=is_relative,
        binomial=case.bounds == (0, 1),
        sound=True,
    )
    envs: Any = pydsmc.create_eval_envs(1, lanes, 0, case.env, vecenv_cls=gym.vector.SyncVectorEnv)[0]
    if isinstance(envs.observation_space, gym.spaces.Tuple):
        # It needs a row for each lane.
        envs = gym.wrappers.vector.TransformObservation(envs, np.transpose)
    evaluator, played = pydsmc.Evaluator(envs, log_dir=None), new_property()
    # At its limit it would change to another method.
    method = played.st_method
    evaluator.register_property(played)
    begun = time.process_time()
    evaluator.eval(predict_fn=act, time_limit=LIMIT / 60)
    seconds = time.process_time() - begun
    rng = np.random.default_rng(0)
    pool = np.array(returns)
    while not method.get_interval()[0]:
        for drawn in rng.choice(pool, 50).tolist():
            method.add_sample(drawn)
    return method.count, seconds * method.count / len(pool), float(pool.mean()), method.count > len(pool)


def measure(case: Case) -> dict[str, Any]:
    env, recording = gym.make(case.env), Recording(gym.make(case.env))
    calls: list[tuple[Policy, Any]] = []

    def noted(policy: Policy, observation: Any) -> Any:
        calls.append((policy, observation))
        return policy(observation)

    def decide() -> None:
        for policy, observation in calls:
            policy(observation)

    answer, interval = ours(case._replace(policies=[partial(noted, it) for it in case.policies]), recording)
    inside, deciding, whole = least(3, partial(recording.replay, env), decide, partial(ours, case, env))
    # A comparison may be decided before it reaches ε. PyDSMC need then be no closer.
    epsilon = case.epsilon if len(case.policies) == 1 else (interval.upper - interval.lower) / 4
    runs = [min((theirs(case, it, epsilon, n) for n in LANES), key=lambda run: run[1]) for it in case.policies]
    episodes, seconds, estimates, are_scaled = zip(*runs, strict=True)
    return {
        "work": f"`{'evaluate' if len(runs) == 1 else 'compare'}`, {case.env}",
        "epsilon": str(case.epsilon),
        "estimate": interval.estimate,
        "interval": [interval.lower, interval.upper],
        "ours": {"episodes": answer.episodes, "seconds": whole, "environment": inside, "policy": deciding},
        "theirs": {"episodes": sum(episodes), "seconds": sum(seconds), "is_scaled": any(are_scaled)},
        "their_estimate": estimates[0] - sum(estimates[1:]),
    }


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", sa.Note)
    print(json.dumps([measure(case) for case in CASES]))
