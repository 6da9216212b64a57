"""Accuracy against unfairness, on matplotlib axes."""

from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from fairtwin.report.axes import GREY, GRID, STYLE, inches, new_figure
from fairtwin.report.labels import anchors
from fairtwin.report.tradeoff import Mark, Tradeoff
from fairtwin.report.wording import visible

BLUE, AMBER = "#14608c", "#a86e00"
PIXELS = 96  # to an inch, at which a label of 9 points is as wide as on a page
RING: dict[str, Any] = {"marker": "o", "markersize": 13, "markerfacecolor": "none", "color": AMBER, "linestyle": ""}
MARGIN: dict[str, Any] = {"color": AMBER, "linestyle": (0, (6, 4)), "linewidth": 1}


def plot_tradeoff(found: Tradeoff, axes: Axes | None) -> Axes:
    # Not within the style, whose end would undo what a notebook sets up for its first figure.
    axes = axes or new_figure(7.5, 4.8).add_axes((0.1, 0.11, 0.87, 0.82))
    with rc_context(STYLE):
        across, upward = found.across, found.upward
        axes.set(xlim=(across.low, across.high), ylim=(upward.low, upward.high))
        axes.set(xlabel=found.across_name, ylabel=found.skill[1], axisbelow=True)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: found.aimed[2].tick(value)))
        axes.grid(color=GRID)
        axes.spines[["top", "right"]].set_visible(False)
        if found.margin is not None:
            axes.axhline(found.margin, **MARGIN)
        for one, other in found.joins:
            ends = _point(found.marks[one]), _point(found.marks[other])
            axes.plot(*zip(*ends, strict=True), color=_tone(found.marks[one]), linewidth=1.4)
        for mark in found.marks:
            _draw_mark(axes, mark)
        if found.marks:
            _draw_labels(axes, found)
            _draw_legend(axes, found)
    return axes


def _point(mark: Mark) -> tuple[float, float]:
    return mark.x["estimate"], mark.y["estimate"]


def _tone(mark: Mark) -> str:
    return GREY if mark.is_baseline else BLUE


def _shape(mark: Mark) -> dict[str, Any]:
    form = {"marker": "o"} if mark.needs_protected else {"marker": "D", "markerfacecolor": "white"}
    return {**form, "color": _tone(mark), "markersize": 6, "markeredgewidth": 1.4, "linestyle": ""}


def _draw_mark(axes: Axes, mark: Mark) -> None:
    x, y = _point(mark)
    pale: dict[str, Any] = {"color": _tone(mark), "linewidth": 2.2, "alpha": 0.2, "zorder": 1}
    axes.hlines(y, mark.x["low"], mark.x["high"], **pale)
    axes.vlines(x, mark.y["low"], mark.y["high"], **pale)
    axes.plot(x, y, zorder=3, **_shape(mark))
    if mark.is_ringed:
        axes.plot(x, y, **RING)


def _draw_labels(axes: Axes, found: Tradeoff) -> None:
    width, height = (PIXELS * side for side in inches(axes))
    shares = (axes.transData + axes.transAxes.inverted()).transform([_point(mark) for mark in found.marks])
    points = np.column_stack([shares[:, 0] * width, (1 - shares[:, 1]) * height])
    places = anchors(points, [mark.label for mark in found.marks], found.joins, width, height)
    for mark, (x, y, on_left) in zip(found.marks, places, strict=True):
        if mark.label:
            leader = {"arrowstyle": "-", "linestyle": ":", "color": _tone(mark), "relpos": (on_left, 0.5), "lw": 0.8}
            axes.annotate(
                visible(mark.label),
                _point(mark),
                (x / width, 1 - y / height),
                textcoords="axes fraction",
                ha="right" if on_left else "left",
                va="center",
                color=_tone(mark),
                arrowprops=leader,
            )


def _draw_legend(axes: Axes, found: Tradeoff) -> None:
    entries = {}
    for mark in sorted(found.marks, key=lambda mark: mark.is_baseline):
        kind = "Needs the protected columns" if mark.needs_protected else "Scores without the group"
        entries[f"Grey: {found.baseline}" if mark.is_baseline else kind] = _shape(mark)
    entries |= {found.ring: RING} if any(mark.is_ringed for mark in found.marks) else {}
    entries |= {} if found.margin is None else {"The margin": MARGIN}
    handles = [Line2D([], [], **style) for style in entries.values()]
    axes.legend(handles, entries, fontsize=8, labelspacing=0.7, edgecolor=GRID)
