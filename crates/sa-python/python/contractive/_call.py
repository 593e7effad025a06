"""What every call shares: its keywords, its progress line and its notes."""

import difflib
import json
import math
import numbers
import os
import shutil
import sys
import time
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from . import _native
from .errors import Note, SettingError

#: Seconds before a call shows its progress unasked.
_PATIENCE = 1.0
_MOST_THREADS = 1024
#: What other libraries call some keywords.
_USUAL_NAMES = {"gamma": "discount", "alpha": "constant", "lr": "constant", "learning_rate": "constant"}


def _keyword(option: str) -> str:
    return "lambda_" if option == "lambda" else option.replace("-", "_")


def option(keyword: str) -> str:
    return keyword.rstrip("_").replace("_", "-")


#: The keywords of each command. They are the command line's own list, so the two cannot drift apart.
KEYWORDS = {command: frozenset(_keyword(key) for key, _, _ in options) for command, options in _native.options()}


def _hint(key: str, known: Collection[str]) -> str:
    if key == "confidence" and "delta" in known:
        return ". Give the probability of failure: delta=0.05 is 95% confidence"
    close = difflib.get_close_matches(_USUAL_NAMES.get(key, key.lower()), known, n=1)
    return f". Did you mean {close[0]!r}?" if close else ""


def check_keywords(function: str, given: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    """The keywords that are not `None`. `threads` and `progress` are known everywhere."""
    known = {*known, "threads", "progress"}
    checked = {"lambda_" if key == "lambda" else key: value for key, value in given.items()}
    for key in checked.keys() - known:
        raise TypeError(f"{function}() got an unexpected keyword argument {key!r}{_hint(key, known)}")
    return {key: value for key, value in checked.items() if value is not None}


def keys(keywords: Mapping[str, Any]) -> str:
    """Keywords as the JSON that the compiled module takes. A flag that is false is not given."""
    given = {key: value for key, value in keywords.items() if value is not None and value is not False}
    if isinstance(given.get("column"), Mapping):
        roles = given["column"].items()
        given["column"] = [f"{role}={it if isinstance(it, str) else '+'.join(map(str, it))}" for role, it in roles]
    if given.get("norm") == math.inf:
        given["norm"] = "max"
    return json.dumps({option(key): _plain(key, value) for key, value in given.items()})


def _plain(key: str, value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        path = os.fsdecode(value)
        # A path is a file, even if it is spelt as a built-in problem or as `uniform` is.
        return os.path.join(os.curdir, path) if path.isalnum() and key != "out" else path
    if isinstance(value, bool | str):
        return value
    if isinstance(value, list | tuple | range):
        return [_plain(key, item) for item in value]
    if isinstance(value, int) and abs(value) < 2**64:
        return value
    return number(key, value)


def number(key: str, value: object) -> float:
    """A keyword's value as a finite number."""
    if not isinstance(value, numbers.Real):
        raise SettingError(f"`{key}` cannot be {value!r}")
    if isinstance(value, int) and value.bit_length() > 1023 or not math.isfinite(value):
        raise SettingError(f"`{key}` must be finite, not {value}")
    return float(value)


def whole(key: str, value: object, least: int, most: int) -> int:
    """A keyword's value as a whole number."""
    count = int(value) if isinstance(value, numbers.Integral) else number(key, value)
    if isinstance(value, bool) or count != int(count) or not least <= count <= most:
        raise SettingError(f"`{key}` must be a whole number from {least} to {most}, not {value}")
    return int(count)


def warn(message: str) -> None:
    """Gives a note, as coming from the line that called into the package."""
    frame: Any = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, Note, stacklevel=level)


class _Line:
    """One line on standard error, which is written over."""

    def __init__(self, delay: float) -> None:
        self._due = time.monotonic() + delay
        self._shown = ""

    def show(self, status: str) -> None:
        status = status[: shutil.get_terminal_size().columns - 1]
        if status != self._shown and time.monotonic() >= self._due:
            print(f"\r{status:{len(self._shown)}}", end="" if status else "\r", file=sys.stderr, flush=True)
            self._shown = status


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or sys.stderr is not None and sys.stderr.isatty()


@contextmanager
def calling(keywords: dict[str, Any]) -> Iterator[_native.Caller]:
    """Takes `threads` and `progress` out of the keywords, and stands by for one call."""
    threads = keywords.pop("threads", None)
    threads = 0 if threads is None else whole("threads", threads, 1, _MOST_THREADS)
    progress = keywords.pop("progress", None)
    if progress is None:
        line = _Line(_PATIENCE if _is_watched() else math.inf)
    elif isinstance(progress, bool) or callable(progress):
        line = _Line(0.0 if progress is True else math.inf)
    else:
        raise SettingError(f"`progress` must be True, False or a function, not {progress!r}")

    def note(message: str) -> None:
        line.show("")
        warn(message)

    def forecast(message: str) -> None:
        # It comes by the clock, so it is progress: as a warning, it would fail strict programs at random.
        line.show("")
        if callable(progress):
            progress(message)
        elif progress or progress is None and _is_watched():
            print(message, file=sys.stderr)

    status: Callable[[str], object] = progress if callable(progress) else line.show
    try:
        yield _native.Caller(threads, status, forecast, note)
    finally:
        line.show("")
