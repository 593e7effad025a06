"""The keywords of each function, for editors and type checkers. `sa COMMAND --help` describes them.

An option's keyword has `_` for `-`, and `--lambda` is `lambda_`. `None` means that it is not given.
"""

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
Noise: TypeAlias = Literal[
    "additive",
    "multiplicative",
    "additive-in-mean",
    "multiplicative-in-mean",
    "sub-gaussian",
    "heavy-tailed",
    "long-range",
]


class Running(TypedDict, total=False):
    """How any call runs. By default it uses every core, and shows its progress in a terminal or a notebook."""

    threads: int | None
    progress: bool | Callable[[str], object] | None


class Saving(TypedDict, total=False):
    """Where to save the result."""

    out: Path | None
    force: bool


class Tables(TypedDict, total=False):
    """How every table is read."""

    exact_names: bool
    column: str | Sequence[str] | Mapping[str, str | Sequence[str]] | None


class Reading(Running, Tables, total=False):
    """How a model is read."""

    discount: float | None
    costs: bool
    start_states: Table
    outcome: int | str | None
    layout: Literal["pymdptoolbox", "quantecon"] | None
    transitions: str | None
    rewards: str | None


class OfAModel(Reading, total=False):
    """A model, and the algorithm to run on it."""

    average: bool
    algorithm: str | None
    reference: str | int | None
    gain_ratio: float | None
    policy: Table
    features: Table
    sampling: Table


class OfARun(TypedDict, total=False):
    """One run."""

    delta: float | None
    start: ArrayLike | None
    seed: int | None
    beta: float | None
    h: float | None


class OfAnIteration(OfAModel, OfARun, total=False):
    """A model or its constants, and a stepsize."""

    lambda_: float | None
    sigma: float | None
    noise: Noise | None
    order: float | None
    hurst: float | None
    trajectory: bool
    behaviour: Table
    ties: Literal["first", "random"] | None
    visit_power: float | None
    reward_noise: float | None
    norm: str | float | None
    dim: Count | None
    initial_error: float | None
    fixed_point_norm: float | None
    power: float | None
    constant: float | None
    stepsize: Literal["theorem-1", "theorem-2.5", "planned"] | None


class Declared(TypedDict, total=False):
    """What is known beforehand of a log, an environment or a simulator."""

    reward_range: Range | None
    reward_moment: Sequence[float] | None
    return_range: Range | None
    never_ends: bool
    states: Count | None
    actions: Count | Table


class Solve(OfAModel, Saving, total=False):
    """The keywords of `solve`."""


class Bound(OfAnIteration, Saving, total=False):
    """The keywords of `bound`."""

    at: Count | ArrayLike | None
    restart: bool


class Plan(OfAnIteration, total=False):
    """The keywords of `plan`."""

    epsilon: float | str | None
    steps: Count | None
    mean_square: bool
    worst_case: bool


class Live(Declared, total=False):
    """What `learn` takes with an environment or a simulator, and not with a model."""

    state: Callable[[Any], Any] | None
    mask: Callable[[Any, dict[str, Any]], Any] | bool | None


class Learn(OfAModel, OfARun, Live, Saving, total=False):
    """The keywords of `learn`."""

    epsilon: float | str
    max_samples: Count | None
    episodes: bool
    residual: bool
    reward_noise: float | None
    order: float | None
    q: Table


class Certify(Running, Tables, Declared, Saving, total=False):
    """The keywords of `certify`."""

    discount: float | None
    average: bool
    costs: bool
    pair_ranges: Table
    epsilon: float | str | None
    delta: float | None
    policy: Table
    fixed_policy: Table
    q: Table
    start_states: Table
    time_limit: Count | Literal["none"] | None
    ends: Table
    autoreset: Literal["next-step", "same-step", "none"] | None
    independent_cutoffs: bool


class Validate(OfAnIteration, Saving, total=False):
    """The keywords of `validate`."""

    replicates: Count | None
    steps: Count | None
    restart: bool
    shard: str | tuple[int, int] | None


class Merge(Running, Saving, total=False):
    """The keywords of `merge`."""
