"""A learned graph as a picture, with every edge."""

import warnings
from collections.abc import Callable, Collection
from itertools import pairwise

import networkx as nx
import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path

from fairtwin.report.axes import GREY, NAVY, PALE, RED, STYLE, image_of, inches, new_figure
from fairtwin.report.layers import Point, lay_out
from fairtwin.report.wording import visible

LAYER, BOX = 0.85, 0.3  # inches
HEADROOM = 1.6  # how far a box can be flattened before its name must shrink
LONGEST_NAME, MOST_LABELLED, MOST_PIXELS = 28, 45, 6000


def draw_learned_graph(graph: nx.DiGraph, protected: Collection[str], target: str | None, form: str) -> bytes:
    """An "svg", "png" or "pdf" image."""
    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # in SVG, the reader's own fonts draw the names
        figure = plot_learned_graph(graph, protected, target, None, lambda *size: Figure(size)).figure
        assert isinstance(figure, Figure)
        return image_of(figure, form, min(150, MOST_PIXELS / max(figure.get_size_inches())))


def plot_learned_graph(
    graph: nx.DiGraph,
    protected: Collection[str],
    target: str | None,
    axes: Axes | None,
    figure_of: Callable[[float, float], Figure] = new_figure,
) -> Axes:
    """Edges may carry `unfair`, `settled` and `stability`. On axes that are too small, the text shrinks too."""
    labels = {node: _shortened(visible(node)) for node in graph}
    widths = {node: 0.25 + 0.08 * sum(1 + (ord(char) > 0x2E7F) for char in label) for node, label in labels.items()}
    centres, routes = lay_out(graph, widths)
    sides = [x + side * widths[node] / 2 for node, (x, _) in centres.items() for side in (-1, 1)]
    sides += [x for route in routes.values() for x, _ in route]
    width, height = max(np.ptp(sides) + 0.5, 5.6), max(layer for _, layer in centres.values()) * LAYER + 1.3
    axes = axes or figure_of(width, height).add_axes((0, 0, 1, 1))
    across, down = inches(axes)
    scale, middle = min(1, across / width, HEADROOM * down / height), (min(sides) + max(sides)) / 2
    axes.set(xlim=(middle - width / 2, middle + width / 2), ylim=(height - 0.35, -0.35))
    axes.set_axis_off()
    with rc_context(STYLE | {"font.size": scale * STYLE["font.size"]}):
        for edge, route in _attached(routes, centres, widths).items():
            _draw_edge(axes, route, graph.edges[edge], scale, labelled=len(routes) <= MOST_LABELLED)
        for node, (x, layer) in centres.items():
            _draw_box(axes, labels[node], (x, layer * LAYER), widths[node], strong=node in protected or node == target)
        _draw_legend(axes)
    return axes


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


def _draw_edge(axes: Axes, route: list[Point], details: dict, scale: float, *, labelled: bool) -> None:
    # Each edge passes a layer upright, so that it cannot cut the corner of a box.
    stops = [route[0], *((x, y + side * BOX / 2) for x, y in route[1:-1] for side in (-1, 1))]
    points = [stops[0]]
    for (x0, y0), (x1, y1) in pairwise([*stops, (route[-1][0], route[-1][1] - 0.09), route[-1]]):
        points += [(x0, (y0 + y1) / 2), (x1, (y0 + y1) / 2), (x1, y1)]
    stability, colour = details.get("stability"), RED if details.get("unfair") else GREY
    weight = scale * (0.6 + (1 if stability is None else stability))
    dashes = "-" if details.get("settled", True) else (0, (3, 2))
    path = Path(points, [Path.MOVETO, *[Path.CURVE4] * (len(points) - 1)])
    axes.add_patch(
        FancyArrowPatch(path=path, arrowstyle="-", linestyle=dashes, color=colour, linewidth=weight, fill=False)
    )
    axes.plot(route[-1][0], route[-1][1] - 0.04, marker="v", markersize=5 * scale, color=colour, markeredgewidth=0)
    if labelled and stability is not None and stability < 0.995:
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
        x, y = np.mean([points[0], points[3]], axis=0)
        axes.text(x, y, f"{stability:.0%}", color=colour, size=7 * scale, ha="center", va="center", bbox=backing)


def _draw_box(axes: Axes, label: str, centre: Point, width: float, *, strong: bool) -> None:
    corner, fill = (centre[0] - width / 2, centre[1] - BOX / 2), NAVY if strong else PALE
    axes.add_patch(FancyBboxPatch(corner, width, BOX, "round,pad=0,rounding_size=0.05", fc=fill, ec=NAVY, lw=0.6))
    axes.text(*centre, label, color="white" if strong else NAVY, ha="center", va="center_baseline")


def _draw_legend(axes: Axes) -> None:
    entries = {
        "unfair": Line2D([], [], color=RED, lw=1.6),
        "direction not settled": Line2D([], [], color=GREY, lw=1.6, ls=(0, (3, 2))),
        "thinner: found in fewer resamples": Line2D([], [], color=GREY, lw=0.7),
    }
    axes.legend(entries.values(), entries, loc="lower center", ncols=3, frameon=False, fontsize="small")
