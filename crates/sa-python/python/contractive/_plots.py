"""The pictures of results, on matplotlib's axes."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from textwrap import fill
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._extras import extra

#: More states than this are not labelled one by one.
_MOST_LABELS = 30


def _axes(ax: Any) -> Any:
    return extra("matplotlib.pyplot").subplots(layout="constrained")[1] if ax is None else ax


def by_state(ax: Any, states: Sequence[str], values: NDArray[Any], interval: tuple[Any, Any] | None) -> Any:
    ax = _axes(ax)
    rows = np.arange(len(states))
    if interval is not None:
        ax.vlines(rows, *interval, alpha=0.4, label="proved interval")
    ax.plot(rows, values, ".", label="value" if interval is None else "estimate")
    labelled = rows[:: -(-len(states) // _MOST_LABELS)]
    labels = [states[row] for row in labelled]
    # An id is the user's text, in which `$` begins no formula.
    ax.set_xticks(labelled, labels, parse_math=False, rotation=90 if sum(map(len, labels)) > 60 else 0)
    ax.set(xlabel="state", ylabel="value")
    ax.legend()
    return ax


def bounds(ax: Any, at: NDArray[Any], curves: Iterable[Any]) -> Any:
    ax = _axes(ax)
    # A bound has its own colour, whichever others apply.
    for place, curve in enumerate(curves):
        if curve["applies"]:
            ax.plot(at[at > 0], curve["error"][at > 0], "--", color=f"C{place}", label=curve["name"])
    ax.set(xscale="log", yscale="log", xlabel="steps", ylabel="error")
    ax.legend(fontsize="small")
    return ax


def case(ax: Any, case: Any) -> Any:
    ax = _axes(ax)
    shown = case.at > 0
    spread = case.quantiles.q05[shown], case.quantiles.q95[shown]
    ax.fill_between(case.at[shown], *spread, color="black", alpha=0.15, linewidth=0, label="90% of runs")
    ax.plot(case.at[shown], case.rms_error[shown], color="black", label="measured, root mean square")
    ax.set_title(case.name, parse_math=False)
    return bounds(ax, case.at, case.bounds)


def race(ax: Any, entrants: Sequence[Any], cases: Sequence[Any]) -> Any:
    """What all the algorithms have in common is said once."""
    ax = _axes(ax)
    norms = {entrant.norm for entrant in entrants}
    origins = [it.error_from + (f", in the {it.norm} norm" if len(norms) > 1 else "") for it in entrants]
    common = len(set(origins)) == 1
    for entrant, case, origin, marker in zip(entrants, cases, origins, cycle("s^oDv")):
        label = entrant.name if common else f"{entrant.name}: error from {origin}"
        (line,) = ax.plot(entrant.samples, case.rms_error, marker=marker, markersize=4, label=label)
        low, high = case.quantiles.q05, case.quantiles.q95
        ax.fill_between(entrant.samples, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    shade = "5% to 95% of runs" + (f"; errors are from {origins[0]}" if common else "")
    ax.fill_between([], [], [], color="grey", alpha=0.15, linewidth=0, label=shade)
    measure = "rms error of the average" if all(it.averaged_after is not None for it in entrants) else "rms error"
    measure += "" if len(norms) > 1 else f" in the {norms.pop()} norm"
    ax.set(xscale="log", yscale="log", xlabel="samples", ylabel=measure)
    # Below the axes, so that it hides no curve.
    legend = ax.legend(fontsize="small", frameon=False, loc="upper left", bbox_to_anchor=(0, -0.15), borderaxespad=0)
    for text in legend.get_texts():
        text.set(text=fill(text.get_text(), 72), parse_math=False)
    return ax
