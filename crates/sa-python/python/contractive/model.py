"""Models: finite MDPs, from files, tables, arrays and other libraries."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _call, _ids, _native, _sides, _spaces, _sparse
from . import keywords as kw
from ._extras import is_a
from ._native import Source
from ._tables import columns_of, is_path, table
from .errors import DataError, SettingError

#: Wrappers that pass on every step and every start as it is, by their package and class. A time limit only cuts.
_FAITHFUL_WRAPPERS = {
    "gymnasium": (
        "Wrapper",
        "TimeLimit",
        "OrderEnforcing",
        "PassiveEnvChecker",
        "Autoreset",
        "RecordEpisodeStatistics",
        "RecordVideo",
        "RenderCollection",
        "HumanRendering",
    ),
    "stable_baselines3": ("Monitor",),
    "contractive": ("Monitor",),
}


class Model:
    """A finite MDP, read and checked once. Every function that takes one also takes its source.

    The source is a path, the name of a built-in problem, a data frame with a row for each outcome, a dict of such
    columns, a pair of arrays `(P, R)`, QuantEcon's `DiscreteDP`, or a Gymnasium environment or its `P`.

    An environment also gives its `initial_state_distrib`. Under a wrapper that has a `step` of its own it is refused,
    as `P` knows nothing of that: pass `env.unwrapped`. With `trajectory`, a bare `P` in which episodes end needs
    `start_states`, and so does an environment under a wrapper with a `reset` of its own.
    """

    def __init__(self, source: Any, **keywords: Unpack[kw.Reading]) -> None:
        given = _call.check_keywords("Model", keywords, kw.Reading.__annotations__)
        if source is None:
            raise TypeError("Model() needs a source")
        self._episodes = _episodes_of(source, has_start="start_states" in given)
        built, tables = inputs(source, given)
        with _call.calling(given) as caller:
            self._built: _native.Model = _native.Model.read(_call.keys(given), built, tables, caller)

    @classmethod
    def from_arrays(
        cls,
        transitions: Any,
        rewards: Any,
        *,
        layout: Literal["pymdptoolbox", "quantecon"] | None = None,
        s_indices: ArrayLike | None = None,
        a_indices: ArrayLike | None = None,
        discount: float | None = None,
        costs: bool = False,
    ) -> "Model":
        """From dense or SciPy sparse arrays.

        `transitions` is `P[action, state, next]` (pymdptoolbox's layout, also as a list of sparse matrices),
        `Q[state, action, next]` (QuantEcon's), or a matrix with a row for each pair. `s_indices` and `a_indices` name
        those rows, which by default run over the actions of each state in turn. `rewards` is by state, by state and
        action, by row, or shaped as `transitions`. `layout` is needed only with as many actions as states.
        """
        arrays = {"transitions": transitions, "rewards": rewards, "s_indices": s_indices, "a_indices": a_indices}
        given = {key: array for key, array in arrays.items() if array is not None}
        return cls(_Arrays(given), layout=layout, discount=discount, costs=costs)

    @classmethod
    def from_frame(cls, frame: Any, **keywords: Unpack[kw.Reading]) -> "Model":
        """From the columns `state`, `action`, `next_state`, `probability`, `reward` and perhaps `terminated`."""
        return cls(frame, **keywords)

    @classmethod
    def from_quantecon(cls, ddp: Any, **keywords: Unpack[kw.Reading]) -> "Model":
        """From a `DiscreteDP` in either of its forms, with its `beta` as the discount."""
        return cls(ddp, **keywords)

    @classmethod
    def from_gymnasium(cls, env: Any, **keywords: Unpack[kw.Reading]) -> "Model":
        """From an environment that has a table `P`, or from that table. A time limit is no part of the model."""
        return cls(env, **keywords)

    @cached_property
    def states(self) -> NDArray[Any]:
        """The ids of the states, in the order of every array by state."""
        return _ids.parse(self._built.states())

    @cached_property
    def actions(self) -> NDArray[Any]:
        """The ids of the actions, in the order of an array's columns."""
        return _ids.parse(self._built.actions())

    @property
    def discount(self) -> float | None:
        """The discount that the model holds, if any."""
        return self._built.discount()

    def __repr__(self) -> str:
        states, pairs, outcomes = self._built.sizes()
        discount = "" if self.discount is None else f", discount {self.discount}"
        return f"<Model: {states} states, {pairs} pairs, {outcomes} outcomes{discount}>"


class _Arrays(dict[str, Any]):
    """The arguments of `Model.from_arrays`."""


def inputs(model: Any, keywords: dict[str, Any]) -> tuple[_native.Model | None, dict[str, Source]]:
    """A model and what goes with it, for the compiled module. It changes `keywords` to suit."""
    sides = _sides.take(keywords, _sides.OF_A_MODEL)
    tables = {_call.option(key): _sides.for_a_model(key, value) for key, value in sides.items()}
    if model is None:
        return None, tables
    if is_path(model):
        keywords["model"] = model
        return None, tables
    episodes = _episodes_of(model, has_start="start-states" in tables or "start_states" in keywords)
    if is_a(model, "gymnasium", "Env"):
        model = _from_environment(model)
    needs_start = keywords.get("episodes") or "features" in keywords | tables
    if episodes.why_no_start and (keywords.get("trajectory") or needs_start and episodes.is_changed):
        raise DataError(f"{episodes.why_no_start}, so where episodes start is not known: give `start_states`")
    if keywords.get("trajectory") and episodes.limit:
        is_plain = episodes.own is not None and not {"behaviour", "policy"} & (keywords | tables).keys()
        if not (is_plain and _seldom_lasts(episodes.own, episodes.limit)):
            _call.warn(
                f"the environment cuts episodes off after {episodes.limit} steps, but this answer is for a run that "
                "plays them out. A run that is cut off visits late states less often, and may have a larger error"
            )
    source = model._built if isinstance(model, Model) else _source(model, keywords)
    return (source, tables) if isinstance(source, _native.Model) else (None, tables | {"model": source})


def _source(model: Any, keywords: dict[str, Any]) -> _native.Model | Source:
    if is_a(model, "quantecon.markov.ddp", "DiscreteDP"):
        algorithms = ",".join(map(str, np.atleast_1d(keywords.get("algorithm", "")))).split(",")
        if not (keywords.get("average") or set(algorithms) <= {"rvi-q-learning", "ssp-q-learning"}):
            keywords.setdefault("discount", model.beta)
        arrays = _Arrays(transitions=model.Q, rewards=model.R)
        if model.s_indices is None:
            keywords.setdefault("layout", "quantecon")
        else:
            arrays.update(s_indices=model.s_indices, a_indices=model.a_indices)
        model = arrays
    elif isinstance(model, tuple) and len(model) == 2:
        model = _Arrays(transitions=model[0], rewards=model[1])
    if isinstance(model, _Arrays):
        return _from_arrays(model, keywords)

    columns = columns_of(model)
    if columns is not None:
        return table("the model", columns)
    if not isinstance(model, Mapping):
        raise TypeError(f"a model cannot be made from {type(model).__name__}: see help(contractive.Model)")
    if _is_table_p(model):
        return _from_table_p(model)
    if any(getattr(array, "ndim", 1) > 1 for array in model.values()):
        return _dense(model)
    return table("the model", model)


def _dense(arrays: Mapping[str, Any]) -> Source:
    return Source.arrays("the model", [(key, _ids.floats(array, f"`{key}`")) for key, array in arrays.items()])


def _from_arrays(arrays: _Arrays, keywords: dict[str, Any]) -> _native.Model | Source:
    transitions = arrays.get("transitions")
    if not _sparse.is_sparse(transitions) and _ids.floats(arrays["transitions"], "`transitions`").ndim != 2:
        if arrays.keys() & {"s_indices", "a_indices"}:
            raise SettingError("`s_indices` and `a_indices` have no use unless `transitions` has a row for each pair")
        return _dense(arrays)
    states, ids, numbers = _sparse.outcomes(layout=keywords.pop("layout", None), **arrays)
    return _native.Model.from_outcomes(states, ids, numbers, bool(keywords.get("costs")))


def _from_table_p(table_p: Mapping[Any, Mapping[Any, Any]]) -> Source:
    def plain(value: object) -> object:
        if not isinstance(value, np.generic | np.ndarray):
            raise DataError(f"the model's table P holds {value!r}, which is not a number")
        return value.tolist()

    def outcome(entry: Any) -> Any:
        has_tuple = isinstance(entry, tuple | list) and len(entry) == 4 and isinstance(entry[1], tuple)
        return (entry[0], _ids.spell(entry[1]), *entry[2:]) if has_tuple else entry

    spelt = {
        _ids.spell(state): {_ids.spell(action): list(map(outcome, entries)) for action, entries in actions.items()}
        for state, actions in table_p.items()
    }
    return Source.text("the table P", json.dumps(spelt, default=plain))


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _changer(env: Any, method: str) -> str | None:
    """The class whose `method` may depart from what the environment's tables say, if there is one."""

    def definer(layer: Any) -> type:
        return next(kind for kind in type(layer).__mro__ if method in vars(kind))

    for wrapper in _spaces.wrappers(env):
        if definer(wrapper).__name__ not in _FAITHFUL_WRAPPERS.get(_package(definer(wrapper)), ()):
            return type(wrapper).__name__
    # An environment of your own answers for its table. One that is derived from Gymnasium's only inherits it.
    inner = env.unwrapped
    inherits_table = any(kind.__module__.startswith("gymnasium.envs.") for kind in type(inner).__mro__)
    return type(inner).__name__ if inherits_table and _package(definer(inner)) != "gymnasium" else None


class _Episodes(NamedTuple):
    """What an environment's episodes have that its table does not tell. A `Model` keeps it."""

    why_no_start: str | None = None
    #: Whether that is a `reset` that departs from the environment's own start.
    is_changed: bool = False
    #: The time limit, and the environment itself if the start is its own.
    limit: int | None = None
    own: Any = None


def _episodes_of(source: Any, *, has_start: bool) -> _Episodes:
    episodes = source._episodes if isinstance(source, Model) else _Episodes()
    if is_a(source, "gymnasium", "Env"):
        limit, inner = _spaces.time_limit(source), source.unwrapped
        if getattr(inner, "initial_state_distrib", None) is None:
            episodes = _episodes_of(getattr(inner, "P", None), has_start=False)._replace(limit=limit)
        elif changer := _changer(source, "reset"):
            episodes = _Episodes(f"{changer} has its own reset()", True, limit)
        else:
            episodes = _Episodes(limit=limit, own=inner)
    elif _is_table_p(source):
        outcomes = (outcome for actions in source.values() for entries in actions.values() for outcome in entries)
        if any(isinstance(outcome, tuple | list) and len(outcome) == 4 and outcome[3] for outcome in outcomes):
            episodes = _Episodes("a table `P` has no `initial_state_distrib`")
    return _Episodes(limit=episodes.limit) if has_start else episodes


def _is_table_p(source: Any) -> bool:
    return isinstance(source, Mapping) and all(isinstance(actions, Mapping) for actions in source.values())


def _seldom_lasts(inner: Any, steps: int) -> bool:
    """Whether under one episode in a thousand is still going after so many random actions."""
    going = dict(enumerate(getattr(inner, "initial_state_distrib", [])))
    if going.keys() != inner.P.keys():
        return False
    for _ in range(min(steps, 200)):
        before, going = going, dict.fromkeys(going, 0.0)
        for state, actions in inner.P.items():
            for chance, after, _, ended in (outcome for outcomes in actions.values() for outcome in outcomes):
                if not ended and after in going:
                    going[after] += before[state] * chance / len(actions)
        if sum(going.values()) < 1e-3:
            return True
    return False


def _from_environment(env: Any) -> Model:
    inner = env.unwrapped
    if not hasattr(inner, "P"):
        raise DataError(f"{inner} has no table `P` of its transitions. Without a model, use learn() or Monitor")
    if getattr(inner, "fickle_passenger", False):
        raise DataError("with a fickle passenger, Taxi does not follow its table `P`")
    if changer := _changer(env, "step"):
        raise DataError(
            f"the table `P` knows nothing of {changer}, which has its own step(): "
            "pass env.unwrapped.P if you mean that table, or use learn() or Monitor"
        )
    return Model(
        inner.P, start_states=None if _changer(env, "reset") else getattr(inner, "initial_state_distrib", None)
    )
