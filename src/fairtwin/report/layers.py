"""Where to put a DAG's nodes and edges: in layers, with long edges routed between the boxes."""

from collections.abc import Hashable, Mapping
from itertools import pairwise

import networkx as nx
import numpy as np

Point = tuple[float, float]
BOX_GAP, EDGE_GAP = 0.22, 0.1  # inches
SWEEPS = 8


def lay_out(graph: nx.DiGraph, widths: Mapping[str, float]) -> tuple[dict[str, Point], dict[tuple, list[Point]]]:
    """Each node's centre, and each edge's route. A point is (inches across, layer)."""
    layer: dict[Hashable, int] = {n: at for at, nodes in enumerate(nx.topological_generations(graph)) for n in nodes}
    for root in (node for node in graph if not graph.in_degree(node) and graph.out_degree(node)):
        layer[root] = min(layer[child] for child in graph[root]) - 1  # beside what it causes, for shorter edges
    routes = {(a, b): [a, *((a, b, at) for at in range(layer[a] + 1, layer[b])), b] for a, b in graph.edges}
    layer |= {stop: stop[2] for route in routes.values() for stop in route[1:-1]}
    steps = nx.Graph(step for route in routes.values() for step in pairwise(route))
    steps.add_nodes_from(graph)
    rows = [[node for node in layer if layer[node] == at] for at in range(max(layer.values()) + 1)]
    room = {node: widths[node] + BOX_GAP if isinstance(node, str) else EDGE_GAP for node in layer}
    across: dict[Hashable, float] = {}
    for row in rows:
        across |= _spread(row, np.zeros(len(row)), room)
    for sweep in range(SWEEPS):
        for row in rows if sweep % 2 else rows[::-1]:
            wanted = {node: np.mean([across[other] for other in steps[node]] or [across[node]]) for node in row}
            row.sort(key=wanted.__getitem__)
            across |= _spread(row, np.array([wanted[node] for node in row]), room)
    points = {node: (across[node], float(layer[node])) for node in layer}
    return {node: points[node] for node in graph}, {edge: [points[s] for s in route] for edge, route in routes.items()}


def _spread(row: list[Hashable], wanted: np.ndarray, room: Mapping[Hashable, float]) -> dict[Hashable, float]:
    """Places near the `wanted` ones, in the same order, with no two overlapping."""
    sizes = np.array([room[node] for node in row])
    packed = np.cumsum(sizes) - sizes / 2
    slack = (np.maximum.accumulate(wanted - packed) + np.minimum.accumulate((wanted - packed)[::-1])[::-1]) / 2
    return dict(zip(row, (packed + slack).tolist(), strict=True))
