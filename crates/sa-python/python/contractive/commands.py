"""The commands of `sa`, as functions. Each gives the same numbers for the same seed."""

from types import FunctionType, MethodType
from typing import Any, Unpack

import numpy as np

from . import _call, _episodes, _logs, _native, _spaces, _tracker, live
from . import keywords as kw
from . import model as _model
from ._extras import is_a
from .contraction import Contraction, Operator
from .errors import SettingError
from .regression import Regression
from .results import Bounds, Catalogue, Certificate, Comparison, Evaluation, Learnt, Plan, Solution, Validation


def _ask(command: str, model: Any, given: Any) -> _native.Answer:
    keywords = _call.check_keywords(command, given, _call.KEYWORDS[command])
    if np.isscalar(keywords.get("at")):
        keywords["at"] = [keywords["at"]]
    if isinstance(model, Contraction | Operator | Regression):
        if command not in ("bound", "plan"):
            raise TypeError(f"{command}() takes no {type(model).__name__}: only bound() and plan() do")
        return model._ask(command, keywords)
    if isinstance(model, FunctionType | MethodType) and command in ("bound", "plan"):
        raise TypeError(f"{command}() takes a function as Operator(sample, start=..., fixed_point=...)")
    if isinstance(keywords.get("shard"), tuple):
        keywords["shard"] = "/".join(map(str, keywords["shard"]))
    return _run(command, model, keywords)


def _run(command: str, model: Any, keywords: dict[str, Any]) -> _native.Answer:
    built, tables = _model.inputs(model, keywords)
    with _call.calling(keywords) as caller:
        return _native.ask(command, _call.keys(keywords), built, tables, caller)


def solve(model: Any, **keywords: Unpack[kw.Solve]) -> Solution:
    """The exact values, Q-values and policy, with a bound on their error.

    `model` is a `Model`, or anything that `Model(...)` takes. With `policy`, they are that policy's values.
    With `horizon`, they are those with so many steps to go.
    """
    return Solution(_ask("solve", model, keywords))._beside_limit(_spaces.time_limit(model), keywords.get("horizon"))


def bound(model: Any = None, **keywords: Unpack[kw.Bound]) -> Bounds:
    """How far off the iterate can be after the steps `at`.

    It is for a model, an `Operator`, a `Contraction`, a `Regression` or constants.
    """
    return Bounds(_ask("bound", model, keywords))


def plan(model: Any = None, **keywords: Unpack[kw.Plan]) -> Plan:
    """The stepsize and steps that reach the error `epsilon`, or the least error within `steps`."""
    return Plan(_ask("plan", model, keywords))


def learn(model: Any, **keywords: Unpack[kw.Learn]) -> Learnt:
    """Learns from samples until the error is provably within `epsilon`.

    `model` may also be a `Simulator`, which is drawn from in batches, or a Gymnasium environment, which is only reset
    and stepped. Both need what `certify` needs. For an environment, `epsilon` bounds what the policy loses
    from the start, and `state` and `mask` are as for `Monitor`. A simulator or a model with `start_states` is sampled
    only where that matters from there, and `epsilon` then bounds the loss and the value's error from there.

    If Ctrl-C or `max_samples` ends the run first, it returns its best certificate, with `certified` false.
    """
    if isinstance(model, live.Simulator):
        return Learnt(live.simulate(model, keywords))
    if is_a(model, "gymnasium", "Env"):
        return live.explore(model, keywords)._beside_limit(_spaces.time_limit(model), keywords.get("horizon"))
    if is_a(model, "gymnasium.vector", "VectorEnv"):
        raise TypeError("learn() takes a single environment. A vector environment can have a Monitor")
    if isinstance(model, FunctionType | MethodType):
        raise TypeError("learn() takes a function as Simulator(step, states=..., actions=...)")
    for key in sorted(keywords.keys() & kw.Live.__annotations__.keys() - _call.KEYWORDS["learn"]):
        raise SettingError(f"`{key}` has no use with a model, which tells it")
    return Learnt(_ask("learn", model, keywords))


def evaluate(source: Any, policy: Any = None, **keywords: Unpack[kw.Evaluate]) -> Evaluation:
    """Plays a policy until its mean return is known to within `epsilon`.

    `source` is a Gymnasium environment with any spaces, a vector of them, a `Simulator` with `start_states`, or a
    model. All but a model need `return_range`, and are undiscounted unless told. `policy` is a function from an
    observation to an action (for a vector, from a batch to a batch), a table, an earlier result or "uniform".

    If Ctrl-C or a cap ends the run first, it returns the interval so far, with `certified` false.

    `reward_range` will do for `return_range` with a discount below 1, a `horizon`, or a single environment's time
    limit. A simulator's policy may take one state or an array of them, and a model's may be "optimal".
    """
    given: dict[str, Any] = {**keywords, "policy": policy}
    policy = _episodes.take_policy(given)
    if _episodes.is_environment(source):
        return Evaluation(_episodes.play(source, {"policy": policy}, given))
    if isinstance(source, live.Simulator):
        return Evaluation(_episodes.simulate(source, policy, given))
    if isinstance(source, FunctionType | MethodType):
        raise TypeError("evaluate() takes a function as Simulator(step, states=..., actions=...)")
    if callable(policy):
        raise TypeError(
            "with a model, `policy` is a table, an earlier result or a name, and not a function. "
            "An environment is given as gymnasium.make returns it, and not by its id or its class"
        )
    what = "a model. For a log, use certify()"
    given = _episodes.checked("evaluate", given, {*_call.KEYWORDS["evaluate"], "threads", "progress"}, what)
    return Evaluation(_run("evaluate", source, given | {"policy": policy}))


def compare(*logs: Any, **keywords: Unpack[kw.Compare]) -> Comparison:
    """Whether a policy is better than a `baseline`, from logs or from live episodes.

    Logs and monitors are as for `certify`. An environment and its policies are as for `evaluate`: it plays
    `fixed_policy` and `baseline` until one is proved better, `epsilon` or a cap is reached, or Ctrl-C is pressed.

    On a single environment the two episodes of a pair share a seed. On a vector they are independent, and each policy
    sees every batch and acts in its own lanes.
    """
    given: dict[str, Any] = {**keywords}
    if any(isinstance(it, FunctionType | MethodType | live.Simulator | _model.Model) for it in logs):
        raise TypeError("compare() takes logs or an environment, and the policies as `fixed_policy` and `baseline`")
    if len(logs) == 1 and _episodes.is_environment(logs[0]) and not _tracker.is_monitor(logs[0]):
        policies = {"fixed_policy": _episodes.take_policy(given), "baseline": given.pop("baseline", None)}
        if policies["baseline"] is None:
            raise SettingError("`baseline` is needed, as the policy to compare with")
        return Comparison(_episodes.play(logs[0], policies, given))
    given = _episodes.checked("compare", given, {*_call.KEYWORDS["compare"], "threads", "progress"}, "logs")
    return _tracker.compare([log for some in logs for log in _logs.each(some)], given)


def certify(*logs: Any, **keywords: Unpack[kw.Certify]) -> Certificate:
    """What logs of transitions prove about the best values, a policy or a Q-table.

    Each log is a path, a data frame, a dict of arrays, a Minari dataset or a monitor. It needs `discount` or `average`,
    and `reward_range` or `reward_moment`.

    - Tuples, lists, dicts and structures in a column are ids in parts. A dict's parts follow the keys of its space, or
      of the first such dict. Nested dicts and tuples as keys give headings with dots, such as `next.reward`.
    - The levels of an index are columns, `level_0` and so on if unnamed. Row numbers other than 0, 1, 2, ... are the
      column `index`. `None`, NaN and nulls are missing values.
    - Minari's spaces declare `states` and `actions`. An episode whose seed was used before is left out.
    - A policy or `q` may be a series by state and action, or a frame with a column for each action. An array's indices
      are the ids: it is refused if the log has an id that is no index and lacks one that is. `True` and `False` are
      the ids 1 and 0, unless `exact_names=True`.
    - An earlier result is refused as `fixed_policy` on any of the steps that it was learnt from, but an array or a
      dict that was taken out of it is not known again. As `q`, a pair without an estimate is the middle of its
      interval.
    """
    given = _call.check_keywords("certify", keywords, _call.KEYWORDS["certify"])
    return _tracker.certify([log for some in logs for log in _logs.each(some)], given)


def validate(model: Any = None, **keywords: Unpack[kw.Validate]) -> Validation:
    """Measures the error over many replicates, and tests every bound that applies against it.

    `model` may also be a study file. With `out`, an interrupted call goes on from where it was when it is repeated.
    With a list as `algorithm`, they all run on equal numbers of samples: `plot()` and `to_frame()` then compare them.
    """
    return Validation(_ask("validate", model, keywords))


def merge(*folders: kw.Path, **keywords: Unpack[kw.Merge]) -> Validation:
    """Merges the shards of a validation."""
    given = _call.check_keywords("merge", keywords, _call.KEYWORDS["merge"])
    sources = [folder for some in folders for folder in (some if isinstance(some, list | tuple) else [some])]
    if not sources:
        raise SettingError("`folders` is empty")
    return Validation(_run("merge", None, given | {"sources": sources}))


def problems() -> Catalogue:
    """The built-in problems."""
    return Catalogue(_run("problems", None, {}))
