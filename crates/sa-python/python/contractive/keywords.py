"""The keywords of each function, for editors and type checkers. `sa COMMAND --help` describes them.

An option's keyword has `_` for `-`, and `--lambda` is `lambda_`. `None` means that it is not given.
"""

# Written by tests/write_keywords.py from the options that Rust declares. Do not edit.
# ruff: noqa: E501
# fmt: off

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict

from numpy.typing import ArrayLike

Path: TypeAlias = str | PathLike[str]
#: A whole number, which may be written as `1e6`.
Count: TypeAlias = int | float
Range: TypeAlias = tuple[float, float] | Sequence[float]
#: A path, a data frame, a dict, an array or an earlier result.
Table: TypeAlias = Any
Noise: TypeAlias = Literal["additive", "multiplicative", "additive-in-mean", "multiplicative-in-mean", "sub-gaussian", "heavy-tailed", "long-range"]
Algorithm: TypeAlias = Literal["q-learning", "async-q-learning", "td0", "rvi-q-learning", "ssp-q-learning", "soft-q-learning", "expected-sarsa", "sarsa", "double-q-learning", "td-lambda"]


class Running(TypedDict, total=False):
    """How any call runs. By default it uses every core, and shows its progress in a terminal or a notebook."""

    threads: int | None
    progress: bool | Callable[[str], object] | None


class Reading(Running, total=False):
    """How a model is read."""

    exact_names: bool
    column: str | Sequence[str] | Mapping[str, str | Sequence[str]] | None
    discount: float | None
    costs: bool
    start_states: Table
    outcome: str | float | None
    layout: Literal["pymdptoolbox", "quantecon"] | None
    transitions: str | float | None
    rewards: str | float | None


class Declared(TypedDict, total=False):
    """What is known of an environment or a simulator."""

    reward_range: Range | None
    reward_moment: Sequence[float] | None
    return_range: Range | None
    never_ends: bool
    states: Count | None
    actions: Table


class Live(Declared, total=False):
    """What `learn` takes with those, and not with a model."""

    state: Callable[[Any], Any] | None
    mask: Callable[[Any, dict[str, Any]], Any] | bool | None


class Played(TypedDict, total=False):
    """For playing live episodes."""

    return_range: Range | None
    reward_range: Range | None
    never_ends: bool
    epsilon: str | float | None
    seed: Count | None
    max_samples: Count | None
    max_episodes: Count | None
    state: Callable[[Any], Any] | None


class _Model(TypedDict, total=False):
    """A group of options."""

    discount: float | None
    average: bool
    costs: bool
    reference: str | float | None
    gain_ratio: float | None
    temperature: float | None
    trace: float | None
    policy: Table
    features: Table
    sampling: Table
    start_states: Table
    outcome: str | float | None
    layout: Literal["pymdptoolbox", "quantecon"] | None
    transitions: str | float | None
    rewards: str | float | None
    exact_names: bool
    column: str | Sequence[str] | Mapping[str, str | Sequence[str]] | None


class _Trajectories(TypedDict, total=False):
    """A group of options."""

    trajectory: bool
    behaviour: Table
    ties: Literal["first", "random"] | None
    visit_power: float | None


class _HeavyTails(TypedDict, total=False):
    """A group of options."""

    reward_noise: float | None
    order: float | None


class _Constants(TypedDict, total=False):
    """A group of options."""

    lambda_: float | None
    sigma: float | None
    noise: Literal["additive", "multiplicative", "additive-in-mean", "multiplicative-in-mean", "sub-gaussian", "heavy-tailed", "long-range"] | None
    hurst: float | None
    norm: str | float | None
    dim: Count | None
    initial_error: float | None
    fixed_point_norm: float | None


class _Stepsize(TypedDict, total=False):
    """A group of options."""

    beta: float | None
    h: float | None
    power: float | None
    constant: float | None
    stepsize: Literal["theorem-1", "theorem-2.5", "planned"] | None


class _Averaging(TypedDict, total=False):
    """A group of options."""

    polyak: Count | None


class _Run(TypedDict, total=False):
    """A group of options."""

    start: ArrayLike | None
    delta: float | None
    seed: Count | None


class _Bounds(TypedDict, total=False):
    """A group of options."""

    restart: bool


class _WhatYouKnowBeforehand(TypedDict, total=False):
    """A group of options."""

    discount: float | None
    horizon: Count | None
    average: bool
    reward_range: Range | None
    return_range: Range | None
    reward_moment: Sequence[float] | None
    pair_ranges: Table
    never_ends: bool
    independent_cutoffs: bool
    propensities: str | float | None
    states: Count | None
    actions: Table
    costs: bool


class _WhatToBound(TypedDict, total=False):
    """A group of options."""

    policy: Table
    fixed_policy: Table
    q: Table
    start_states: Table


class _ReadingALog(TypedDict, total=False):
    """A group of options."""

    in_order: bool
    time_limit: str | float | None
    ends: Table
    autoreset: str | float | None
    exact_names: bool
    column: str | Sequence[str] | Mapping[str, str | Sequence[str]] | None


class _WhatToBeat(TypedDict, total=False):
    """A group of options."""

    baseline: Table
    baseline_log: Any


class _Simulation(TypedDict, total=False):
    """A group of options."""

    replicates: Count | None
    steps: Count | None


class Solve(Running, _Model, total=False):
    """The keywords of `solve`."""

    horizon: Count | None
    out: Path | None
    force: bool
    algorithm: Algorithm | None


class Bound(Running, _Model, _Trajectories, _HeavyTails, _Constants, _Stepsize, _Averaging, _Run, _Bounds, total=False):
    """The keywords of `bound`."""

    at: Count | ArrayLike | None
    worst_case: bool
    effort: float | None
    out: Path | None
    force: bool
    algorithm: Algorithm | None


class Plan(Running, _Model, _Trajectories, _HeavyTails, _Constants, _Stepsize, _Averaging, _Run, total=False):
    """The keywords of `plan`."""

    epsilon: str | float | None
    steps: Count | None
    loss: float | None
    mean_square: bool
    worst_case: bool
    effort: float | None
    algorithm: Algorithm | None


class Learn(Running, _Model, _HeavyTails, _Run, Live, total=False):
    """The keywords of `learn`."""

    epsilon: str | float | None
    horizon: Count | None
    episodes: bool
    residual: bool
    q: Table
    max_samples: Count | None
    out: Path | None
    force: bool
    algorithm: Algorithm | None


class Evaluate(Running, Played, total=False):
    """The keywords of `evaluate`."""

    fixed_policy: Table
    epsilon: str | float | None
    horizon: Count | None
    max_samples: Count | None
    max_episodes: Count | None
    out: Path | None
    force: bool
    discount: float | None
    costs: bool
    start_states: Table
    outcome: str | float | None
    layout: Literal["pymdptoolbox", "quantecon"] | None
    transitions: str | float | None
    rewards: str | float | None
    exact_names: bool
    column: str | Sequence[str] | Mapping[str, str | Sequence[str]] | None
    delta: float | None
    seed: Count | None


class Certify(Running, _WhatYouKnowBeforehand, _WhatToBound, _ReadingALog, total=False):
    """The keywords of `certify`."""

    epsilon: str | float | None
    delta: float | None
    all: bool
    out: Path | None
    force: bool


class Compare(Running, _WhatToBeat, _WhatYouKnowBeforehand, _WhatToBound, _ReadingALog, Played, total=False):
    """The keywords of `compare`."""

    epsilon: str | float | None
    delta: float | None
    all: bool
    out: Path | None
    force: bool


class Validate(Running, _Model, _Trajectories, _HeavyTails, _Constants, _Stepsize, _Averaging, _Run, _Bounds, _Simulation, total=False):
    """The keywords of `validate`."""

    algorithm: Algorithm | Sequence[Algorithm] | None
    shard: str | tuple[int, int] | None
    out: Path | None
    force: bool


class Merge(Running, total=False):
    """The keywords of `merge`."""

    out: Path | None
    force: bool
