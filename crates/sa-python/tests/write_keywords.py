"""Writes `contractive/keywords.py` from the options that Rust declares. Run it after changing an option."""

import re
from pathlib import Path

from contractive import _call, _native

TARGET = Path(__file__).parents[1] / "python" / "contractive" / "keywords.py"

HEAD = '''\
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
Noise: TypeAlias = {noise}
Algorithm: TypeAlias = {algorithm}


class Running(TypedDict, total=False):
    """How any call runs. By default it uses every core, and shows its progress in a terminal or a notebook."""

    threads: int | None
    progress: bool | Callable[[str], object] | None
'''

#: The keywords that take more, or less, than their option's type tells.
TYPES = {
    "at": "Count | ArrayLike | None",
    "baseline_log": "Any",
    "column": "str | Sequence[str] | Mapping[str, str | Sequence[str]] | None",
    "out": "Path | None",
    "return_range": "Range | None",
    "reward_moment": "Sequence[float] | None",
    "reward_range": "Range | None",
    "shard": "str | tuple[int, int] | None",
    "start": "ArrayLike | None",
}
READING = "exact_names column discount costs start_states outcome layout transitions rewards"
DECLARED = "reward_range reward_moment return_range never_ends states actions"
PLAYED = "return_range reward_range never_ends epsilon seed max_samples max_episodes"
LIVE = {"state": "Callable[[Any], Any] | None", "mask": "Callable[[Any, dict[str, Any]], Any] | bool | None"}


def typed_dict(name: str, bases: list[str], doc: str, fields: dict[str, str]) -> str:
    body = "".join(f"    {keyword}: {kind}\n" for keyword, kind in fields.items())
    return f'class {name}({", ".join(bases)}, total=False):\n    """{doc}."""\n' + (body and f"\n{body}")


def source() -> str:
    """The text of the module."""
    groups: dict[str, dict[str, str]] = {}
    commands, types = [], {}
    for command, options in _native.options():
        own, bases = {}, {"Running": None}
        for key, group, kind in options:
            keyword = _call._keyword(key)
            types[keyword] = TYPES.get(keyword, kind)
            if keyword == "algorithm":
                # It is in no group, as one command takes several.
                own[keyword] = "Algorithm | Sequence[Algorithm] | None" if command == "validate" else "Algorithm | None"
            elif group:
                name = "_" + re.split("[,(]", group)[0].title().replace(" ", "")
                groups.setdefault(name, {})[keyword] = types[keyword]
                bases[name] = None
            elif command != "learn" or keyword not in DECLARED.split():
                own[keyword] = types[keyword]
        if options:
            live = {"learn": ["Live"], "evaluate": ["Played"], "compare": ["Played"]}.get(command, [])
            commands.append(typed_dict(command.title(), [*bases, *live], f"The keywords of `{command}`", own))

    def some(keywords: str) -> dict[str, str]:
        return {keyword: types[keyword] for keyword in keywords.split()}

    parts = [
        HEAD.format(**{key: types[key].removesuffix(" | None") for key in ("noise", "algorithm")}),
        typed_dict("Reading", ["Running"], "How a model is read", some(READING)),
        typed_dict("Declared", ["TypedDict"], "What is known of an environment or a simulator", some(DECLARED)),
        typed_dict("Live", ["Declared"], "What `learn` takes with those, and not with a model", LIVE),
        typed_dict("Played", ["TypedDict"], "For playing live episodes", some(PLAYED) | {"state": LIVE["state"]}),
        *(typed_dict(name, ["TypedDict"], "A group of options", fields) for name, fields in groups.items()),
    ]
    return "\n\n".join(parts + commands)


if __name__ == "__main__":
    TARGET.write_text(source(), encoding="utf-8")
