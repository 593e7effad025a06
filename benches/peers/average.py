"""Time mdpsolver and pymdptoolbox on the average reward of one model.

    average.py MODEL.csv GAIN LIMIT

The CSV is as for solve.py. GAIN sets the scale of the tolerance, and a method is dropped once a run has
taken LIMIT seconds. The output is one JSON object: `seconds` by method, the `gain` that the quickest
one's values prove, and why any method was `dropped`.
"""

import json
import sys
from functools import partial

import mdptoolbox.mdp
import mdptoolbox.util
import numpy as np
from solve import LENIENCY, TOLERANCE, Floats, Model, Result, Run, mdp_solver, measure, read

METHODS = ["mdpsolver-mpi", "mdpsolver-mpi-serial", "mdpsolver-pi", "mdpsolver-vi-serial", "pymdptoolbox-rvi"]


def toolbox(model: Model, _method: str, error: float) -> Run:
    """Build pymdptoolbox's form of a model, in which a state with few actions repeats its last."""
    first = model.first_pairs()
    counts = np.diff(first, append=len(model.states))
    pairs = [first + np.minimum(action, counts - 1) for action in range(counts.max())]
    # Its check of the input makes each matrix dense.
    mdptoolbox.util.check = lambda *_: None
    rewards = np.stack([model.rewards[rows] for rows in pairs], axis=1)
    matrices = [model.transitions[rows] for rows in pairs]
    solver = mdptoolbox.mdp.RelativeValueIteration(matrices, rewards, epsilon=2 * error, max_iter=10**9)

    def run() -> Floats:
        solver.run()
        return np.array(solver.V)

    return run


def gain_range(model: Model, values: Floats) -> tuple[float, float]:
    """The range that any values prove for the best gain."""
    best = np.maximum.reduceat(model.rewards + model.transitions @ values, model.first_pairs())
    return float((best - values).min()), float((best - values).max())


def main() -> None:
    """Time every method, and print the report."""
    model = read(sys.argv[1], 1)
    error, limit = TOLERANCE * abs(float(sys.argv[2])), float(sys.argv[3])
    results: dict[str, Result] = {}
    dropped: dict[str, str] = {}
    for method in METHODS:
        build = mdp_solver if method.startswith("mdpsolver") else toolbox
        # A method that is far behind cannot be the best.
        allowed = min([limit, *(3 * result.seconds + 0.2 for result in results.values())])
        result = measure(partial(build, model, method, error), allowed)
        if isinstance(result, str):
            dropped[method] = result
        elif not np.ptp(gain_range(model, result.values)) <= 2 * LENIENCY * error:
            dropped[method] = "inaccurate"
        else:
            results[method] = result
    quickest = min(results.values(), key=lambda result: result.seconds, default=None)
    report = {
        "seconds": {name: result.seconds for name, result in results.items()},
        "gain": gain_range(model, quickest.values)[0] if quickest else None,
        "dropped": dropped,
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
