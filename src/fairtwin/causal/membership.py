"""Who is in which group, where a table has only probabilities.

Weighting by the probabilities, or drawing from them, mixes the groups and so shrinks every gap between them: a
person's row says something about their group too. If the probabilities `p` are calibrated, and say nothing about a row
beyond its group, a row's likelihood is the sum over groups of P(group | row) * p / mean(p). That is maximised for
P(group | row), and Bayes' rule joins the two. Groups drawn from the result have the true groups' joint distribution
with the rows.

An address says something about a row beyond its group. At the extreme it says all that the group does, and groups
drawn from `p` alone are then the right ones. Where the group and the address pull the same way, the truth lies between
the two, so intervals span both unless the probabilities are stated to come from names alone. Where they pull opposite
ways, they cancel, and the table is just what a fair world would give. So a verdict must hold for any gap between the
groups among people of equal probabilities.

Where rows were sampled unequally, `p` is calibrated for the people that they stand for, so every sum is weighted.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import rankdata

from fairtwin.arrays import Floats
from fairtwin.assumptions import Assumptions
from fairtwin.errors import DataError
from fairtwin.gam.design import Design
from fairtwin.gam.model import GAM
from fairtwin.gam.predictor import LinearPredictor
from fairtwin.running import progress
from fairtwin.tables.columns import Column
from fairtwin.tables.persons import with_persons
from fairtwin.tables.probabilities import information, read_probabilities
from fairtwin.tables.rows import Rows
from fairtwin.tables.schema import Schema, Table, infer_schema, protected_column
from fairtwin.tables.weights import as_evidence

SEARCHES = (False, False, False, True, False, False, True, False, False)  # one for each Newton step
EXAMPLES = 48  # rows of probabilities from each group, over which a row's information is averaged
MOST_CASES = 12  # values of a figure that each get a term of their own
PRIOR_VARIANCE = 9.0


def unrelated(name: str) -> str:
    return (
        f"Nothing in the table is clearly related to the probabilities of {name!r}, so any model would look fair. "
        "Check that they were joined to the right rows. If they were, it takes more rows or sharper probabilities."
    )


def read_without_groups(
    X: Any, stated: Assumptions, leave_out: Collection[str | None] = (), *, is_written_out: bool = False
) -> Table:
    """The table, less any protected column that only has probabilities. `Membership` adds those.

    Rows that were written out from counts are alike, and yet are different people.
    """
    table = infer_schema(X, stated, leave_out, takes_probabilities=True).encode(X)
    return table if is_written_out else with_persons(table, stated)


@dataclass(frozen=True, eq=False)
class Attribute:
    """One protected column that has probabilities."""

    column: Column
    given: Floats  # (rows, groups), in the order of the column's levels
    logits: tuple[GAM, ...]  # of each group given the row or, of two, of the second
    is_related: bool  # whether the rows are likelier to bear on the probabilities than not

    def chances(self, rows: Rows, terms: Floats, weight: Floats, rng: np.random.Generator | None) -> Floats:
        """P(group | row, probabilities). With `rng`, under one draw of the regression's own error."""
        shares = np.average(self.given, axis=0, weights=weight)
        ratio, count = self.given / shares, len(shares)
        # Each group's logit is drawn as if the others were known, which would count the error of a contrast twice.
        scales = np.sqrt(1 - shares) if count > 2 else np.ones(1)
        logits = np.zeros(self.given.shape)
        for place, (fit, scale) in enumerate(zip(self.logits, scales, strict=True), count - len(self.logits)):
            logits[:, place] = (fit if rng is None else fit.redrawn(rng, scale))(rows).ravel()
        weight = weight if rng is None else weight * rng.exponential(size=len(ratio))  # the Bayesian bootstrap
        return _posterior(softmax(_targeted(logits, ratio, terms, weight), axis=1), ratio)


@dataclass(frozen=True, eq=False)
class Membership:
    table: Table  # without the groups
    attributes: tuple[Attribute, ...]
    rows: Rows  # the table's columns, and the figures
    terms: Floats  # of the figures, whose gaps between groups no prior may shrink
    seed: int
    weight: Floats  # they add up to as many rows of equal weight as would say as much
    may_shape_rows: bool  # whether what the probabilities were made from may also shape the table

    @classmethod
    def of(
        cls, table: Table, stated: Assumptions, figures: Mapping[str, Floats], seed: int, weight: Floats | None = None
    ) -> Self:
        """Fit on a table from `read_without_groups`.

        `figures` holds, by any name, whatever else will be compared between the groups: the outcome, scores, decisions.
        Each is one number a row, or NaN. The gap in one that is left out, and is no function of the row, shrinks.
        """
        rows = Rows(table.values | {f"\0{name}": np.reshape(values, (-1, 1)) for name, values in figures.items()})
        design, index = Design.of(rows, table.schema.categories).capped()
        attributes = []
        weight = np.ones(len(table)) if weight is None else as_evidence(weight)
        for name, columns in stated.probabilities.items():
            given = read_probabilities(table.frame.iloc[table.index], name, columns, weight)
            column = replace(protected_column(name, stated), levels=tuple(columns))
            attributes.append(Attribute(column, given, *_fit_logits(design, given[index], weight[index])))
        return cls(
            table,
            tuple(attributes),
            rows,
            _terms(figures, len(table)),
            seed,
            weight,
            stated.probabilities_from != "names",
        )

    def require_related(self) -> None:
        """Groups that are drawn at random would make any model look fair."""
        for each in (each for each in self.attributes if not each.is_related):
            raise DataError(unrelated(each.column.name))

    def hidden_share(self, names: Collection[str]) -> float:
        """The share of a gap in these columns that lies among people of equal probabilities, and so cannot be seen.

        With names alone it is zero, since the gap there is then the same as that which the probabilities show.
        """
        shown = [information(each.given)[0].min() for each in self.attributes if each.column.name in names]
        return max(1 - float(np.prod(shown)), 0.0) * self.may_shape_rows

    def chances(self, draw: int | None = None) -> dict[str, Floats]:
        """For each such column, P(group | row, probabilities): the best estimate, or under one draw of its error."""
        rng = None if draw is None else np.random.default_rng([self.seed, draw, 1])
        return {each.column.name: each.chances(self.rows, self.terms, self.weight, rng) for each in self.attributes}

    def drawn(self, draw: int | None = None) -> Table:
        """The table with a group for everyone. The user's own model never sees it, as `Table.decode` leaves it out.

        Numbered draws differ as far as the groups are uncertain: pool their figures by Rubin's rules.
        """
        return self.drawn_from(self.chances(draw), draw)

    def drawn_plainly(self, count: int) -> list[Table]:
        """Tables with groups from the probabilities alone, which intervals must span. None, for those from names."""
        given = {each.column.name: each.given for each in self.attributes}
        return [self.drawn_from(given, draw) for draw in range(count * self.may_shape_rows)]

    def drawn_from(self, chances: Mapping[str, Floats], draw: int | None = None) -> Table:
        rng, values = np.random.default_rng([self.seed, 0 if draw is None else draw + 1, 2]), dict(self.table.values)
        for name, each in chances.items():
            codes = (rng.random((len(each), 1)) > each.cumsum(axis=1)[:, :-1]).sum(axis=1)
            # Every group keeps someone, so that all draws have the same groups.
            for group in np.flatnonzero(np.bincount(codes, minlength=each.shape[1]) == 0):
                codes[each[:, group].argmax()] = group
            values[name] = codes[:, None].astype(float)
        columns = sorted([*self.table.schema, *(each.column for each in self.attributes)], key=lambda c: c.name)
        schema = Schema(tuple(columns), self.table.schema.names)
        return replace(self.table, schema=schema, values={column.name: values[column.name] for column in schema})


def _posterior(prior: Floats, ratio: Floats) -> Floats:
    joint = prior * ratio + 1e-300
    return joint / joint.sum(axis=1, keepdims=True)


def _fit_logits(design: Design, given: Floats, weight: Floats) -> tuple[tuple[GAM, ...], bool]:
    """By Fisher scoring, one group at a time, and whether the evidence favours them over constants."""
    shares, count = np.average(given, axis=0, weights=weight), given.shape[1]
    ratio, fitted = given / shares, range(count == 2, count)
    examples, weights = _examples(ratio, weight)
    predictors = {group: LinearPredictor(design, most_variance=PRIOR_VARIANCE) for group in fitted}
    logits = np.tile(np.log(shares / (shares[0] if count == 2 else 1)), (len(given), 1))
    floor = 0.1 * np.sqrt(information(given)[0].mean())
    for step, search in enumerate(SEARCHES):
        for group, predictor in predictors.items():
            prior, predictor.values = softmax(logits, axis=1), logits[:, group].copy()
            gradient = _posterior(prior, ratio)[:, group] - prior[:, group]
            # The variance of the posterior over the probabilities that this row might have had.
            second_moment = (1 / (prior @ examples.T + 1e-300)) @ (weights * examples[:, group] ** 2)
            curvature = prior[:, group] ** 2 * (second_moment - 1)
            curvature = np.maximum(curvature, floor * np.abs(gradient) + 1e-9)
            predictor.step(weight * gradient, weight * curvature, search=search)
            logits[:, group] = predictor.values
        progress("Estimating who is in which group", step + 1, len(SEARCHES))
    likelihood = weight @ np.log((softmax(logits, axis=1) * ratio).sum(axis=1) + 1e-300)
    evidence = likelihood - sum(predictor.complexity for predictor in predictors.values())
    return tuple(predictor.fitted() for predictor in predictors.values()), bool(evidence > 0)


def _examples(ratio: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Rows of `ratio` that are typical of each group, and weights under which they stand for everyone."""
    places = []
    for column in ratio.T:
        order = np.argsort(column, kind="stable")
        reached = (weight * column)[order].cumsum()
        places.append(order[np.searchsorted(reached, (np.arange(EXAMPLES) + 0.5) / EXAMPLES * reached[-1])])
    examples = ratio[np.concatenate(places)]
    weights = 1 / examples.sum(axis=1)
    weights /= weights.sum()
    return examples / (weights @ examples), weights


def _terms(figures: Mapping[str, Floats], rows: int) -> Floats:
    """An orthonormal basis of each figure's cases or, if it has many values, its rank and which half it is in."""
    terms = [np.ones(rows)]
    for values in (np.ravel(each) for each in figures.values()):
        cases, codes = np.unique(values, return_inverse=True)
        if len(cases) <= MOST_CASES:
            terms += [codes == case for case in range(1, len(cases))]
        else:
            ranks = np.nan_to_num(rankdata(values, nan_policy="omit") / np.sum(~np.isnan(values)), nan=0.5)
            terms += [ranks, values > np.nanmedian(values), np.isnan(values)]
    basis, sizes, _ = np.linalg.svd(np.column_stack(terms).astype(float), full_matrices=False)
    return basis[:, sizes > 1e-8 * sizes[0]] * np.sqrt(rows)


def _targeted(logits: Floats, ratio: Floats, terms: Floats, weight: Floats) -> Floats:
    """The logits with the likeliest multiples of `terms` added. That undoes the regression's shrinkage along them."""
    # Groups go on the first axis, where sums over them are fast.
    logits, ratio, terms = (np.ascontiguousarray(each.T) for each in (logits, ratio, terms))
    unit = 1 / np.sqrt(0.1 * len(weight))  # about a coefficient's standard error

    def loss(step: Floats) -> tuple[float, Floats]:
        coefficients = unit * step.reshape(len(logits), -1)
        prior = softmax(logits + coefficients @ terms, axis=0)
        joint = prior * ratio
        likelihood = joint.sum(axis=0) + 1e-300
        value = np.sum(coefficients**2) / (2 * PRIOR_VARIANCE) - weight @ np.log(likelihood)
        gradient = coefficients / PRIOR_VARIANCE - ((joint / likelihood - prior) * weight) @ terms.T
        return float(value), unit * gradient.ravel()

    options = {"gtol": 0.01, "ftol": 1e-10}
    found = minimize(loss, np.zeros(len(logits) * len(terms)), jac=True, method="L-BFGS-B", options=options)
    return (logits + unit * found.x.reshape(len(logits), -1) @ terms).T
