"""Times the baselines on request: one JSON object a line in, and one out. Compilation is not timed."""

import json
import sys
import time
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import algorithms
import models
import numpy as np
import q_learning
import trajectory
from certified import certified
from one_at_a_time import linear_td, one_pair


@lru_cache(maxsize=1)
def load(path: str, discount: float, _version: int) -> models.Mdp:
    return models.read_csv(path, discount)


def peers(request: dict[str, Any]) -> dict[str, models.Run]:
    mdp = load(request["model"], float(request["discount"]), Path(request["model"]).stat().st_mtime_ns)
    if request.get("relative"):
        mdp = replace(mdp, relative=True)
    mdp = replace(mdp, **request["value"]) if "value" in request else mdp
    beta = float(request.get("beta", 0))
    found: dict[str, models.Run] = {}
    for name in request["peers"]:
        if name == "numba-lanes":
            # Comparing with hundreds of thresholds is hopeless, and would take minutes to show it.
            widths = [w for w in (32, 64) if request["replicates"] % w == 0 and len(mdp.prob) <= 50 * mdp.d]
            found |= {f"numba, {w} lanes": q_learning.with_numba_lanes(mdp, beta, w) for w in widths}
        elif name == "numba-td":
            found["numba"] = linear_td(mdp, beta, request["features"], request["alpha"], request["delay"])
        elif name == "numba-trajectory":
            along = trajectory.td if "features" in request else trajectory.control
            found |= {f"numba, {w} in turn": along(mdp, beta, request, w) for w in (4, 16)}
        elif name == "numba-algorithm":
            found |= algorithms.peer(mdp, beta, request)
        elif name == "numba-certified":
            found |= certified(mdp)
        elif name == "numba-one-pair":
            found["numba"] = one_pair(mdp, beta)
        else:
            found[name] = getattr(q_learning, f"with_{name}")(mdp, beta)
    return found


@lru_cache(maxsize=1)
def prepared(text: str, _version: int) -> dict[str, models.Run]:
    """The peers of a request, compiled by one short run."""
    request = json.loads(text)
    found = peers(request)
    for run in found.values():
        run(1, min(request["replicates"], 256 if "jax" in found else 64))
    return found


def measure(request: dict[str, Any]) -> dict[str, Any]:
    """Each peer's time and root-mean-square last error with its standard error, or those of the one named by `only`."""
    seconds, errors, doubts, only = {}, [], [], request.pop("only", None)
    for name, run in prepared(json.dumps(request), Path(request["model"]).stat().st_mtime_ns).items():
        if only in (None, name):
            begun = time.perf_counter()
            last, _ = run(request["steps"], request["replicates"])
            seconds[name] = time.perf_counter() - begun
            errors.append(float(np.sqrt(np.mean(last**2))))
            doubts.append(float(np.std(last**2) / np.sqrt(len(last)) / max(2 * errors[-1], 1e-300)))
    return {"seconds": seconds, "errors": errors, "standard_errors": doubts}


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(measure(json.loads(line))), flush=True)
