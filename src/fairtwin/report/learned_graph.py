"""A learned graph as a picture, with every edge."""

import io
import warnings
from collections.abc import Collection
from itertools import pairwise
from typing import Any

import networkx as nx
import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path

from fairtwin.report.layers import Point, lay_out
from fairtwin.report.wording import visible

LAYER, BOX = 0.85, 0.3  # inches
LONGEST_NAME, MOST_LABELLED, MOST_PIXELS = 28, 45, 6000
NAVY, RED, GREY, PALE = "#1f3a5a", "#b8391f", "#6b7886", "#f1f4f7"
STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "fairtwin", "text.parse_math": False, "font.size": 9}


def draw_learned_graph(graph: nx.DiGraph, protected: Collection[str], target: str | None, form: str) -> bytes:
    """An "svg", "png" or "pdf" image. Edges may carry `unfair`, `settled` and `stability`."""
    labels = {node: _shortened(visible(node)) for node in graph}
    widths = {node: 0.25 + 0.08 * sum(1 + (ord(char) > 0x2E7F) for char in label) for node, label in labels.items()}
    centres, routes = lay_out(graph, widths)
    sides = [x + side * widths[node] / 2 for node, (x, _) in centres.items() for side in (-1, 1)]
    sides += [x for route in routes.values() for x, _ in route]
    width, depth = max(np.ptp(sides) + 0.5, 5.6), max(layer for _, layer in centres.values()) * LAYER
    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # in SVG, the reader's own fonts draw the names
        figure = Figure(figsize=(width, depth + 1.3))
        middle = (min(sides) + max(sides)) / 2
        axes = figure.add_axes((0, 0, 1, 1), xlim=(middle - width / 2, middle + width / 2), ylim=(depth + 0.95, -0.35))
        axes.set_axis_off()
        for edge, route in _attached(routes, centres, widths).items():
            _draw_edge(axes, route, graph.edges[edge], labelled=len(routes) <= MOST_LABELLED)
        for node, (x, layer) in centres.items():
            _draw_box(axes, labels[node], (x, layer * LAYER), widths[node], strong=node in protected or node == target)
        _draw_legend(figure)
        undated = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}.get(form)
        dots = min(150, MOST_PIXELS / max(width, depth + 1.3))
        figure.savefig(image := io.BytesIO(), format=form, dpi=dots, metadata=undated)
    return image.getvalue()


def _shortened(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 9]}…{name[-8:]}"


def _attached(
    routes: dict[tuple, list[Point]], centres: dict[str, Point], widths: dict[str, float]
) -> dict[tuple, list[Point]]:
    """Routes in inches, with their ends spread along the boxes so that no arrowhead hides another."""
    placed = {edge: [(x, layer * LAYER) for x, layer in route] for edge, route in routes.items()}
    for node, (x, layer) in centres.items():
        for end, beside, side in ((0, 1, 1), (-1, -2, -1)):
            mine = sorted((edge for edge in routes if edge[end] == node), key=lambda edge: routes[edge][beside][0])
            for edge, offset in zip(mine, np.linspace(-0.5, 0.5, len(mine) + 2)[1:-1], strict=True):
                placed[edge][end] = (x + offset * widths[node], layer * LAYER + side * BOX / 2)
    return placed


def _draw_edge(axes: Axes, route: list[Point], details: dict, *, labelled: bool) -> None:
    # Each edge passes a layer upright, so that it cannot cut the corner of a box.
    stops = [route[0], *((x, y + side * BOX / 2) for x, y in route[1:-1] for side in (-1, 1))]
    points = [stops[0]]
    for (x0, y0), (x1, y1) in pairwise([*stops, (route[-1][0], route[-1][1] - 0.09), route[-1]]):
        points += [(x0, (y0 + y1) / 2), (x1, (y0 + y1) / 2), (x1, y1)]
    stability, colour = details.get("stability"), RED if details.get("unfair") else GREY
    weight = 0.6 + (1 if stability is None else stability)
    dashes = "-" if details.get("settled", True) else (0, (3, 2))
    path = Path(points, [Path.MOVETO, *[Path.CURVE4] * (len(points) - 1)])
    axes.add_patch(
        FancyArrowPatch(path=path, arrowstyle="-", linestyle=dashes, color=colour, linewidth=weight, fill=False)
    )
    axes.plot(route[-1][0], route[-1][1] - 0.04, marker="v", markersize=5, color=colour, markeredgewidth=0)
    if labelled and stability is not None and stability < 0.995:
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
        x, y = np.mean([points[0], points[3]], axis=0)
        axes.text(x, y, f"{stability:.0%}", color=colour, size=7, ha="center", va="center", bbox=backing)


def _draw_box(axes: Axes, label: str, centre: Point, width: float, *, strong: bool) -> None:
    corner, fill = (centre[0] - width / 2, centre[1] - BOX / 2), NAVY if strong else PALE
    axes.add_patch(FancyBboxPatch(corner, width, BOX, "round,pad=0,rounding_size=0.05", fc=fill, ec=NAVY, lw=0.6))
    axes.text(*centre, label, color="white" if strong else NAVY, ha="center", va="center_baseline")


def _draw_legend(figure: Figure) -> None:
    entries = {
        "unfair": Line2D([], [], color=RED, lw=1.6),
        "direction not settled": Line2D([], [], color=GREY, lw=1.6, ls=(0, (3, 2))),
        "thinner: found in fewer resamples": Line2D([], [], color=GREY, lw=0.7),
    }
    figure.legend(entries.values(), entries, loc="lower center", ncols=3, frameon=False, fontsize=8)
