"""Choose and fit each column's mechanism."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Protocol

import numpy as np

from fairtwin.arrays import Flags, Floats, Integers
from fairtwin.assumptions import Assumptions
from fairtwin.causal.derivation import find_derived
from fairtwin.causal.effects import irrelevant_parents, narrowed_for
from fairtwin.causal.engine import Engine
from fairtwin.causal.mechanisms.amounts import fit_amount
from fairtwin.causal.mechanisms.base import Constant, Learned, Mechanism
from fairtwin.causal.mechanisms.continuous import fit_additive_noise
from fairtwin.causal.mechanisms.derived import Derived
from fairtwin.causal.mechanisms.grids import on_grid
from fairtwin.causal.mechanisms.missing import WithMissing
from fairtwin.causal.mechanisms.nested import fit_category
from fairtwin.causal.mechanisms.threshold import fit_latent_threshold
from fairtwin.causal.ordering import guess_order
from fairtwin.causal.structure import Structure, resolve
from fairtwin.errors import DataError
from fairtwin.gam.design import Design
from fairtwin.running import each
from fairtwin.tables.columns import Column
from fairtwin.tables.persons import one_row_each
from fairtwin.tables.rows import Rows
from fairtwin.tables.schema import Schema, Table
from fairtwin.tables.weights import representative

MOST_COLUMNS = 500
FEW_BLANKS = 30


class Recipe(Protocol):
    """What a user gives in place of a column's default mechanism."""

    def fit(self, design: Design, values: Floats, column: Column, schema: Schema, seed: int) -> Mechanism: ...


def design_of(table: Table) -> Design:
    if len(table.values) > MOST_COLUMNS:
        raise DataError(
            f"The table has {len(table.values):,} columns to model, and the limit is {MOST_COLUMNS:,}. "
            "Drop some, or turn a set of indicators back into one category."
        )
    return Design.of(Rows(table.values), table.schema.categories, table.schema.protected)


def learned_from(
    table: Table, members: Integers, seed: int, weight: Floats | None, among: Flags | bool = True
) -> Integers:
    """One row of each person, resampled by weight. A causal model would take more for further evidence."""
    once = np.isin(np.arange(len(table)), one_row_each(table.person, members, seed))
    return representative(once & among, members, weight, seed)


def independent_rows(table: Table, design: Design, seed: int = 0, weight: Floats | None = None) -> tuple[Table, Design]:
    """The rows that a causal model is `learned_from`, with the whole table's bases."""
    if table.person is None and weight is None:
        return table, design
    index = learned_from(table, design.groups(), seed, weight)
    return table.take(index), design.select(design.rows, index)


def structure_of(stated: Assumptions, schema: Schema, design: Design) -> Structure:
    return resolve(stated, [column.name for column in schema], partial(guess_order, design, schema))


def fit_engine(
    structure: Structure,
    schema: Schema,
    design: Design,
    recipes: Mapping[str, Recipe],
    seed: int,
    allowed: Collection[str] = (),
) -> Engine:
    """`allowed` names the columns that the engine may later be told to hold."""
    design = design.select(design.rows).capped()[0]
    design.always_encoded = True
    parents = {name: structure.parents[name] for name in structure.moving if name not in recipes}
    functions = find_derived(design.rows, schema, parents)
    noisy = {name: causes for name, causes in parents.items() if name not in functions}
    held = {*allowed, *(name for name in design.rows if name not in structure.moving)}
    # A linear design comes with a learned graph, whose every edge has been tested already.
    irrelevant = {} if design.linear else irrelevant_parents(design, noisy, held)

    def fit(name: str) -> Learned:
        values = design.rows[name].ravel()
        if name in functions:
            derived = Derived(functions[name], has_blanks=bool(np.isnan(values).any()))
            return on_grid(derived, values, closed=False)
        return fit_mechanism(design.select(parents[name]).without(irrelevant.get(name, ())), values, schema[name], seed)

    learned = dict(zip(parents, each(fit, list(parents), "Fitting mechanisms"), strict=True))
    mechanisms: dict[str, Mechanism] = dict(learned)
    for name in (name for name in structure.moving if name in recipes):
        causes = design.select(structure.parents[name])
        mechanisms[name] = recipes[name].fit(causes, design.rows[name].ravel(), schema[name], schema, seed)
    return Engine(
        structure,
        mechanisms,
        causes={name: tuple(sorted(mechanism.reads)) for name, mechanism in learned.items()},
        derived={name: functions[name].sources for name in parents if name in functions},
        stand_ins=imputation_quantiles(design.rows, schema, structure.moving),
    )


def imputation_quantiles(rows: Rows, schema: Schema, moving: Collection[str]) -> dict[str, Floats]:
    """Quantiles of each number with too few blanks to learn from. A moving category, which needs none, has none."""
    found: dict[str, Floats] = {}
    for column in schema:
        values = rows[column.name]
        if column.kind == "category":
            found |= {column.name: np.empty(0)} if column.name in moving else {}
        elif np.isnan(values).sum() < min(FEW_BLANKS, 0.02 * len(values)):
            found[column.name] = np.nanquantile(values, (np.arange(64) + 0.5) / 64, method="inverted_cdf")
    return found


def fit_mechanism(design: Design, values: Floats, column: Column, seed: int) -> Learned:
    missing = np.isnan(values)
    if missing.any() and not missing.all():
        flags = missing.astype(float)
        return WithMissing(
            fit_latent_threshold(narrowed_for(design, flags), flags, seed),
            fit_mechanism(design.among(~missing), values[~missing], column, seed),
        )
    if missing.all() or np.ptp(values) == 0:
        return Constant(float(values[0]))
    if column.kind == "category":
        return fit_category(design, values)
    if column.kind not in ("continuous", "heaped"):
        return fit_latent_threshold(design, values, seed, levels=True)
    if not design.linear:
        return fit_amount(design, values, seed, heaped=column.kind == "heaped")
    return fit_latent_threshold(design, values, seed) if column.discrete else fit_additive_noise(design, values)
