"""The BIC of a node given its parents, under a normal model of the features.

It depends on correlations alone, so no change of units can move it, and it is equal for graphs
that imply the same independences. Sets of nodes are bit masks.
"""

from functools import cache
from math import log

import numpy as np
from scipy.linalg.lapack import dposv

from fairtwin.arrays import Flags, Floats
from fairtwin.causal.discovery.knowledge import Knowledge
from fairtwin.causal.discovery.moments import Moments

# Times the BIC's penalty. An edge out of a protected column pays less, as missing one hides unfairness.
PENALTY, PROTECTED_PENALTY = 2.0, 1.0


def mask_of(flags: Flags) -> int:
    return sum(1 << int(node) for node in np.flatnonzero(flags))


def nodes_of(mask: int) -> list[int]:
    return [node for node in range(mask.bit_length()) if mask >> node & 1]


class ParentSearch:
    """One node's best parents among any set of candidates, by growing and then shrinking. Every step is kept."""

    def __init__(self, node: int, moments: Moments, knowledge: Knowledge) -> None:
        self.moments, self.half, self.variances = moments, moments.rows / 2, moments.correlation.diagonal()
        self.features = [block.tolist() for block in moments.blocks]
        widths = np.array([len(block) for block in self.features])
        self.own = slice(int(widths[:node].sum()), int(widths[: node + 1].sum()))
        penalty = np.where(knowledge.protected, PROTECTED_PENALTY, PENALTY)
        self.costs: list[float] = (penalty * widths * widths[node] * np.log(moments.rows) / 2).tolist()
        self.candidates: list[int] = np.flatnonzero(knowledge.permitted[:, node] * widths * widths[node]).tolist()
        self.required = mask_of(knowledge.required[:, node])
        self._wide = []  # for each width over 1, such candidates' features, and the correlations within each
        for width in set(widths[self.candidates].tolist()) - {1}:
            blocks = np.array([self.features[other] for other in self.candidates if widths[other] == width])
            self._wide.append((blocks, moments.correlation[blocks[:, :, None], blocks[:, None]]))
        self._growth: dict[int, list[int]] = {}
        self._shrunk: dict[int, tuple[float, int]] = {}

    def best(self, candidates: int) -> tuple[float, int]:
        """The score, and the parents."""
        parents = self.required
        while True:
            if parents not in self._growth:
                self._growth[parents] = self._improvements(parents)
            for bit in self._growth[parents]:
                if bit & candidates:
                    parents |= bit
                    break
            else:
                return self.shrink(parents)

    def shrink(self, parents: int) -> tuple[float, int]:
        if parents not in self._shrunk:
            score, losses = self._losses(parents)
            weakest = min(losses, key=losses.__getitem__, default=None)
            drop = weakest is not None and losses[weakest] < 0
            self._shrunk[parents] = self.shrink(parents ^ 1 << (weakest or 0)) if drop else (score, parents)
        return self._shrunk[parents]

    def _regress(self, members: list[int]) -> tuple[Floats, Floats, Floats]:
        """The parents' precision, their correlations with every feature, and every feature's slopes on them."""
        inputs = [feature for parent in members for feature in self.features[parent]]
        cross = self.moments.correlation.take(inputs, axis=0)
        # LAPACK is called directly, since at these sizes NumPy's checks cost more than the sums.
        precision = dposv(cross.take(inputs, axis=1), _identity(len(inputs)))[1] if inputs else np.empty((0, 0))
        return precision, cross, precision @ cross

    def _improvements(self, parents: int) -> list[int]:
        """The nodes whose addition raises the score, the best first."""
        if not self.candidates:
            return []
        correlation, (_, cross, slopes) = self.moments.correlation, self._regress(nodes_of(parents))
        shared = correlation[self.own] - slopes[:, self.own].T @ cross
        own = shared[:, self.own]
        shared = shared / np.sqrt(own) if len(own) == 1 else np.linalg.solve(np.linalg.cholesky(own), shared)
        left = np.maximum(self.variances - (cross * slopes).sum(axis=0), 1e-12)
        change = np.log(np.maximum(1 - (shared * shared).sum(axis=0) / left, 1e-12))
        for blocks, among in self._wide:
            before = among - cross.T[blocks] @ slopes.T[blocks].swapaxes(1, 2)
            after = before - (part := shared.T[blocks]) @ part.swapaxes(1, 2)
            with np.errstate(invalid="ignore"):  # a parent's own block is singular, and is passed over
                change[blocks[:, 0]] = np.linalg.slogdet(after)[1] - np.linalg.slogdet(before)[1]
        changes, gains = change.tolist(), []
        for node in self.candidates:
            if not parents >> node & 1 and (loss := self.half * changes[self.features[node][0]] + self.costs[node]) < 0:
                gains.append((round(loss, 5), 1 << node))
        return [bit for _, bit in sorted(gains)]

    def _losses(self, parents: int) -> tuple[float, dict[int, float]]:
        """The score, and what dropping each parent that is not required would take from it."""
        members, losses, start = nodes_of(parents), {}, 0
        precision, cross, slopes = self._regress(members)
        slopes = slopes[:, self.own]
        residual = self.moments.correlation[self.own, self.own] - cross[:, self.own].T @ slopes
        fit = _log_det(residual)
        added = (slopes[:, 0] ** 2 / precision.diagonal() + residual[0, 0]).tolist() if len(residual) == 1 else []
        for node in members:
            part = slice(start, start := start + len(self.features[node]))
            if not self.required >> node & 1:
                if added and len(self.features[node]) == 1:
                    without = log(added[part.start])
                else:
                    without = _log_det(residual + slopes[part].T @ np.linalg.solve(precision[part, part], slopes[part]))
                losses[node] = round(self.half * (without - fit) - self.costs[node], 5)
        return -self.half * fit - sum(self.costs[node] for node in members), losses


@cache
def _identity(size: int) -> Floats:
    return np.eye(size)


def _log_det(matrix: Floats) -> float:
    return log(max(matrix[0, 0], 1e-300)) if len(matrix) == 1 else float(np.linalg.slogdet(matrix)[1])
