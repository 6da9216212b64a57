"""A learned graph as text that can be edited and stated, and as a picture."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import networkx as nx

from fairtwin.assumptions import Assumptions
from fairtwin.assumptions.graph_text import quoted_name
from fairtwin.atomic import replacing
from fairtwin.errors import DataError, listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def write_graph(graph: nx.DiGraph, path: str | os.PathLike[str], assumptions: Assumptions | None = None) -> None:
    """Write a graph as `a -> b` text or, if the name ends in .svg, .png or .pdf, draw it.

    `assumptions` say which edges to mark as unfair.
    """
    content = graph_text(graph, assumptions).encode() if image_format(path) is None else None
    with replacing(path) as scratch:
        scratch.write_bytes(content or graph_image(graph, assumptions, path))


def image_format(path: str | os.PathLike[str]) -> str | None:
    suffix = Path(path).suffix.lower().removeprefix(".")
    return suffix if suffix in ("svg", "png", "pdf") else None


def graph_image(graph: nx.DiGraph, stated: Assumptions | None, path: str | os.PathLike[str]) -> bytes:
    from fairtwin.report.learned_graph import draw_learned_graph  # matplotlib is slow to import

    return draw_learned_graph(*_drawable(graph, stated), image_format(path) or "svg")


def plot_graph(graph: nx.DiGraph, assumptions: Assumptions | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """Draw a graph on matplotlib axes, by default new ones of the size that it needs, and return them.

    `assumptions` say which edges to mark as unfair.
    """
    from fairtwin.report.learned_graph import plot_learned_graph

    return plot_learned_graph(*_drawable(graph, assumptions), ax)


def _drawable(graph: nx.DiGraph, stated: Assumptions | None) -> tuple[nx.DiGraph, tuple[str, ...], str | None]:
    if not len(graph) or not nx.is_directed_acyclic_graph(graph):
        raise DataError("Only a graph with nodes and no cycle can be drawn. Remove or reverse an edge.")
    protected, target = (tuple(stated.protected), stated.target) if stated else ((), None)
    return _marked(graph, stated), protected, target


def graph_text(graph: nx.DiGraph, stated: Assumptions | None) -> str:
    marked = _marked(graph, stated)
    edges = {edge: " -> ".join(map(quoted_name, edge)) for edge in marked.edges}
    width = min(max(map(len, edges.values()), default=0), 50)
    comments = ["One edge to a line, from cause to effect. Edit it, and pass it as --graph."]
    if alone := list(nx.isolates(marked)):
        comments.append(f"No edge was found for {listing(alone, len(alone))}. A column left out counts as affected.")
    comments += graph.graph.get("questions", [])
    lines = [f"# {' '.join(comment.splitlines())}" for comment in comments]
    lines += [
        f"{text:{width}}  # {_remarks(marked.edges[edge])}".removesuffix("  # ").rstrip()
        for edge, text in edges.items()
    ]
    return "\n".join(lines) + "\n"


def _remarks(details: dict) -> str:
    stability = details.get("stability")
    remarks = {
        f"stability {stability or 0:.0%}": stability is not None,
        "unfair": details["unfair"],
        "direction not settled": not details.get("settled", True),
        "stated, but not found in the data": not details.get("found", True),
    }
    return ", ".join(remark for remark, applies in remarks.items() if applies)


def _marked(graph: nx.DiGraph, stated: Assumptions | None) -> nx.DiGraph:
    marked = nx.relabel_nodes(graph, str)
    for cause, effect, details in marked.edges(data=True):
        details.setdefault("unfair", stated is not None and stated.is_unfair(cause, effect))
    return marked
