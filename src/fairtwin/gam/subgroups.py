"""Find the grid, of up to three columns, across whose cells a group's effect varies.

A category enters a grid with all its levels, and a number with one threshold. The search starts from single columns,
and from products of two or three, which may show nothing alone. It adds to the promising ones a column at a time.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from math import comb, prod
from typing import NamedTuple

import numpy as np

from fairtwin.arrays import Floats, Integers
from fairtwin.gam.axes import Axis, cells
from fairtwin.gam.design import Design, Term
from fairtwin.gam.levels import LevelEffects
from fairtwin.gam.varying import FINE_VARIANCES, ROUGH_VARIANCES, Residuals, Scores, VaryingEffects
from fairtwin.tables.rows import Rows

ENTRY = 3.0  # log evidence that a grid needs, beyond the cost of having searched for it
LEAST_GAIN = 0.0003  # more for each row; less is an effect of under a twentieth of the noise
THRESHOLD_COST = 2.5  # a threshold's place was the best of many
MOST_GRIDS = 3  # in one regression
MOST_COLUMNS = 3  # in one grid
MOST_THRESHOLDS = 15
MOST_CODES = 20  # a number with no more values may be a category's codes
MOST_ENTRIES = 500_000  # in a grid's table
SCANNED_CELLS = 4000  # more cells than this are scanned at fewer thresholds
SCANNED_OUTPUTS = 3  # the commonest classes stand for all, until a grid is put to the test
LEAST_CELL = 5  # rows, on average, in a grid of several columns
FOLLOWED = 2  # of the grids that the search starts from
PRODUCT_ROWS = 10_000  # enough to point out a product that matters
IN_TRIPLES = 20  # columns among which every product of three is tried


class Grid(NamedTuple):
    gain: float  # log evidence, less the cost of the search
    axes: tuple[Axis, ...]


class Rival(NamedTuple):
    """A fitted term of the group, which a grid may replace."""

    values: Floats  # (outputs, rows)
    complexity: float


class Finding(NamedTuple):
    gain: float
    axes: tuple[Axis, ...]  # the group's comes first
    replaces: tuple[Term, ...]

    def effects(self, rows: Rows, outputs: int = 1, overlap: float = 1.0) -> tuple[VaryingEffects, list[LevelEffects]]:
        """The group's effects on this grid and, unless it is a plain category, the cells' own levels."""
        grid = self.axes[1:]
        levels = [LevelEffects(grid, rows, outputs)] if len(grid) > 1 or grid[0].numeric else []
        return VaryingEffects(self.axes, rows, outputs, overlap), levels


def find_varying(
    design: Design, gradient: Floats, weight: Floats, rivals: Mapping[Term, Rival], overlap: float = 1.0
) -> Finding | None:
    """The grid that adds most to a fit, beside its `rivals` or in their place. Arrays have shape (outputs, rows)."""
    found: list[Finding] = []
    common = np.argsort(-weight.sum(axis=1), kind="stable")[:SCANNED_OUTPUTS]
    for group in design.group_axes if design.others and not design.linear else ():
        mine = {term: rival for term, rival in rivals.items() if group in term.axes}
        grids = _GridSearch(design, group, gradient[common], weight[common], overlap).promising()
        if products := [term for term in mine if not set(term.axes) <= set(design.group_axes)]:
            # They may have blurred a subgroup's effect, and so hidden it.
            without = gradient + weight * sum(mine[term].values for term in products)
            names = {axis.name for term in products for axis in term.axes}
            grids += _GridSearch(design, group, without[common], weight[common], overlap).promising_among(names)
        for grid in grids:
            found += _GridSearch(design, group, gradient, weight, overlap).contests(grid.axes, mine)
    return max((each for each in found if each.gain > 0), key=lambda each: each.gain, default=None)


class _GridSearch:
    def __init__(self, design: Design, group: Axis, gradient: Floats, weight: Floats, overlap: float) -> None:
        self.rows = design.rows
        self.group = group
        self.overlap = overlap
        self.residuals = Residuals(gradient, weight, self._codes(group), len(group.knots))
        axes = [bases.every_level or bases.axis for bases in design.others if len(bases.axis.knots) > 1]
        self.numbers = [axis for axis in axes if axis.numeric]
        self.categories = [axis for axis in axes if not axis.numeric]
        self.coded = [axis for axis in self.numbers if 2 < len(axis.knots) <= MOST_CODES]
        self.columns = max(len(axes), 1)
        self.entry = ENTRY + np.log(len(design.group_axes)) + LEAST_GAIN * design.size
        self.hopeless = -ENTRY - LEAST_GAIN * design.size / 2  # a gain that another column is unlikely to make good
        self._bands: dict[tuple[tuple[Axis, ...], int], tuple[list[Floats], Integers]] = {}
        self.two_valued = {axis.name for axis in axes if len(axis.knots) == 2}

    def promising(self) -> list[Grid]:
        """Grids that come near to earning their place."""
        starts = [*self._extended((), self.categories + self.coded, self.numbers), *self._products()]
        for place, axis in enumerate(self.categories):
            starts += self._extended((axis,), self.categories[place + 1 :], self.numbers)
        return self._followed(starts)

    def promising_among(self, names: Collection[str]) -> list[Grid]:
        """The same, starting only from single columns of those named."""
        categories = [axis for axis in self.categories + self.coded if axis.name in names]
        return self._followed(self._extended((), categories, [axis for axis in self.numbers if axis.name in names]))

    def contests(self, axes: tuple[Axis, ...], rivals: Mapping[Term, Rival]) -> Iterator[Finding]:
        """What a grid gains beside the fit, in place of the group's products with its columns, and of its shift too."""
        names = {self.group.name, *(axis.name for axis in axes)}
        covered = tuple(term for term in rivals if {axis.name for axis in term.axes} <= names)
        products = tuple(term for term in covered if len(term.factors) > 1)
        cell = self._cell(axes)
        gradient = self.residuals.gradient
        weight = self.residuals.weight
        for replaced in dict.fromkeys([(), products, covered]):
            values = sum((rivals[term].values for term in replaced), np.zeros(weight.shape))
            values = values - _cell_means(values, weight, cell)
            without = Residuals(gradient + weight * values, weight, self.residuals.group, self.residuals.groups)
            scores = Scores.of(without.sums(cell, _size(axes)))
            fit = values * (gradient + weight * values / 2) * scores.trust[:, self.residuals.group, 0, cell]
            lost = self.overlap * (fit.sum() - sum(rivals[term].complexity for term in replaced))
            gain = scores.evidence(FINE_VARIANCES, self.overlap)[0].max() - self._cost(axes)
            yield Finding(float(gain - lost), (self.group, *axes), replaced)

    def _followed(self, starts: Sequence[Grid]) -> list[Grid]:
        best = sorted((grid for grid in starts if grid.gain > self.hopeless), key=lambda grid: -grid.gain)[:FOLLOWED]
        return [grid for grid in map(self._grown, best) if grid.gain > -ENTRY]

    def _grown(self, grid: Grid) -> Grid:
        while len(grid.axes) < MOST_COLUMNS:
            others = [axis for axis in self.categories if axis not in grid.axes]
            best = max(self._extended(grid.axes, others, self.numbers), key=lambda each: each.gain, default=grid)
            if best.gain <= grid.gain:
                break
            grid = best
        for axis in grid.axes if grid.gain > -ENTRY else ():
            if axis.is_step and axis.name not in self.two_valued:
                grid = self._placed(grid, axis)
        return grid

    def _extended(self, axes: tuple[Axis, ...], categories: Sequence[Axis], numbers: Sequence[Axis]) -> list[Grid]:
        """The grid with each of `categories` added, and with each of the best few `numbers`."""
        cell = self._cell(axes)
        found = []
        fitting = [axis for axis in categories if self._fits(axes, axis.size)]
        narrow = [axis for axis in fitting if axis.size <= MOST_CODES + 1]  # are weighed together, at the widest's size
        for batch in filter(None, [narrow, *([axis] for axis in fitting if axis not in narrow)]):
            size = max(axis.size for axis in batch)
            codes = np.column_stack([self._cell([axis]) for axis in batch])
            gains = self._gains(self.residuals.sums(cell[:, None] * size + codes, _size(axes) * size))
            found += [
                Grid(gain - self._cost((*axes, axis)), (*axes, axis)) for gain, axis in zip(gains, batch, strict=True)
            ]
        if not numbers or not self._fits(axes, 3):
            return found
        scanned = len(numbers) * _size(axes) * len(self.residuals.weight) * self.residuals.groups
        count = int(np.clip(SCANNED_CELLS // scanned, 1, MOST_THRESHOLDS))
        edges, bands = self._banded(tuple(numbers), count)
        gains = self._gains(self._split(cell, _size(axes), bands, count)).reshape(len(numbers), count)
        gains -= np.array([[self._threshold_cost(axis.name)] for axis in numbers])
        for best in np.argsort(-gains.max(axis=1))[: 1 if axes else FOLLOWED]:
            name = numbers[best].name
            wider = (*axes, self._step(name, edges[best][gains[best].argmax()]))
            found.append(Grid(gains[best].max() + self._threshold_cost(name) - self._cost(wider), wider))
        return found

    def _banded(self, numbers: tuple[Axis, ...], count: int) -> tuple[list[Floats], Integers]:
        """So many thresholds in each number, and the rows' bands between them, of shape (rows, numbers)."""
        if (numbers, count) not in self._bands:
            edges = []
            bands = np.empty((len(numbers), len(self.residuals.group)), np.int8)
            for axis, band in zip(numbers, bands, strict=True):
                knots = -(-np.arange(1, count + 1) * (len(axis.knots) - 1) // (count + 1))
                of_code = np.append(knots.searchsorted(np.arange(len(axis.knots)), "right"), count + 1)
                of_code.astype(np.int8).take(self._codes(axis), out=band)
                edges.append(axis.knots[knots])
            self._bands[numbers, count] = edges, np.ascontiguousarray(bands.T)
        return self._bands[numbers, count]

    def _products(self) -> Iterator[Grid]:
        """The best two and the best three numbers, each cut in half, by a score test of their product."""
        if len(self.numbers) < 2:
            return
        some = np.sort(np.random.default_rng(0).permutation(len(self.residuals.group))[:PRODUCT_ROWS])
        codes = [self._codes(axis)[some] for axis in self.numbers]
        middles = [_middle(code, axis) for code, axis in zip(codes, self.numbers, strict=True)]
        halves = np.array([code >= middle for code, middle in zip(codes, middles, strict=True)], dtype=np.float32)
        halves -= halves.mean(axis=1, keepdims=True)
        spreads = np.sqrt((halves**2).mean(axis=1))
        halves /= spreads[:, None] + 1e-6
        even = np.sort(np.argsort(-spreads, kind="stable")[:IN_TRIPLES])
        pairs = np.zeros((len(halves),) * 2)
        triples = np.zeros((len(even),) * 3)
        for pull in self._pulls(some):
            pairs += np.triu((halves * pull) @ halves.T, 1) ** 2
            chosen = halves[even]
            for first in range(len(even) - 2):
                later = chosen[first + 1 :]
                triples[first, first + 1 :, first + 1 :] += np.triu((later * (pull * chosen[first])) @ later.T, 1) ** 2
        best = [np.unravel_index(pairs.argmax(), pairs.shape)]
        if len(even) > 2:
            best.append(tuple(even[list(np.unravel_index(triples.argmax(), triples.shape))]))
        for places in best:
            axes = tuple(self._step(self.numbers[i].name, self.numbers[i].knots[middles[i]]) for i in places)
            if self._fits(axes, 1):
                sums = self.residuals.sums(self._cell(axes), _size(axes))
                yield Grid(self._gains(sums).item() - self._cost(axes), axes)

    def _pulls(self, rows: Integers) -> Floats:
        """The gradient times the group's contrast, for the few groups that have most rows to go on."""
        group = self.residuals.group[rows]
        largest = np.argsort(-np.bincount(group), kind="stable")[1:4]
        contrasts = (group == largest[:, None]) - np.bincount(group)[largest, None] / len(group)
        pulls = (contrasts[:, None] * self.residuals.gradient[:, rows]).reshape(-1, len(group))
        return (pulls / (np.linalg.norm(pulls, axis=1, keepdims=True) + 1e-12)).astype(np.float32)

    def _placed(self, grid: Grid, step: Axis) -> Grid:
        """Move a threshold to its best place, by closing in on it."""
        others = tuple(axis for axis in grid.axes if axis is not step)
        cell = self._cell(others)
        values = self.rows[step.name].ravel()
        distinct = np.unique(values[~np.isnan(values)])[1:]
        while len(distinct):
            places = np.unique(np.linspace(0, len(distinct) - 1, MOST_THRESHOLDS).round().astype(int))
            bands = np.where(np.isnan(values), len(places) + 1, np.searchsorted(distinct[places], values, side="right"))
            gains = self._gains(self._split(cell, _size(others), bands[:, None], len(places))) - self._cost(grid.axes)
            best = int(gains.argmax())
            if gains[best] > grid.gain:
                grid = Grid(float(gains[best]), (*others, self._step(step.name, distinct[places[best]])))
            if len(places) == len(distinct):
                break
            distinct = distinct[places[max(best - 1, 0)] : places[min(best + 1, len(places) - 1)] + 1]
        return grid

    def _split(self, cell: Integers, size: int, bands: Integers, thresholds: int) -> Floats:
        """Sums for a grid at each threshold in each column of `bands`: below it, above it, and of blanks."""
        places = np.multiply(bands, size, dtype=np.int32)
        places += cell.astype(np.int32)[:, None]
        sums = self.residuals.sums(places, (thresholds + 2) * size)
        sums = sums.reshape(*sums.shape[:4], thresholds + 2, size)
        running = np.cumsum(sums[..., :-1, :], axis=-2)
        below = running[..., :-1, :]
        blank = np.broadcast_to(sums[..., -1:, :], below.shape)
        return np.concatenate([below, running[..., -1:, :] - below, blank], axis=-1).reshape(
            *sums.shape[:3], -1, 3 * size
        )

    def _gains(self, sums: Floats) -> Floats:
        occupied = sums[-1, 0].any(axis=(0, 1))
        return Scores.of(sums.compress(occupied, axis=-1)).evidence(ROUGH_VARIANCES, self.overlap)[0].max(axis=(0, 1))

    def _cost(self, axes: Sequence[Axis]) -> float:
        choices = comb(self.columns, min(len(axes), self.columns))
        return self.entry + np.log(choices) + sum(self._threshold_cost(axis.name) for axis in axes if axis.is_step)

    def _threshold_cost(self, name: str) -> float:
        return 0.0 if name in self.two_valued else THRESHOLD_COST

    def _fits(self, axes: Sequence[Axis], size: int) -> bool:
        """Whether so many more cells leave a table that can be kept, and people to compare in each."""
        size *= _size(axes)
        entries = size * self.group.size * len(self.residuals.weight)
        return entries <= MOST_ENTRIES and (not axes or size * LEAST_CELL <= len(self.residuals.group))

    def _step(self, name: str, edge: float) -> Axis:
        """The axis that parts the values below `edge` from the rest."""
        values = self.rows[name]
        below = values[values < edge]
        return Axis(name, np.array([below.max() if len(below) else edge - 1, edge]), numeric=True, is_step=True)

    def _codes(self, axis: Axis) -> Integers:
        return self.rows.position(axis).lower.ravel()

    def _cell(self, axes: Sequence[Axis]) -> Integers:
        return cells(self.rows, axes).ravel() if axes else np.zeros_like(self.residuals.group)


def _size(axes: Sequence[Axis]) -> int:
    return prod(axis.size for axis in axes)


def _middle(codes: Integers, axis: Axis) -> int:
    """The knot that parts the values most evenly."""
    below = np.cumsum(np.bincount(codes, minlength=axis.size)[:-1])
    return 1 + int(np.abs(below[:-1] - below[-1] / 2).argmin())


def _cell_means(values: Floats, weight: Floats, cell: Integers) -> Floats:
    means = [np.bincount(cell, w * v) / (np.bincount(cell, w) + 1e-12) for v, w in zip(values, weight, strict=True)]
    return np.array(means)[:, cell]
