"""`CausalModel`: twins of the rows of an ordinary table."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from fairtwin.arrays import Floats
from fairtwin.assumptions import Assumptions
from fairtwin.causal.draws import row_draws
from fairtwin.causal.engine import Engine, Noise, TwinSource
from fairtwin.causal.fitting import Recipe, design_of, fit_engine, independent_rows, structure_of
from fairtwin.causal.mechanisms.supplied import AdditiveNoise, Equation, Stated
from fairtwin.causal.structure import Structure
from fairtwin.errors import AssumptionsError, DataError, FairtwinError, suggestion
from fairtwin.gam.design import Design
from fairtwin.running import batches, check_count, seed_of, serial_algebra
from fairtwin.tables import frames
from fairtwin.tables.groups import count_groups
from fairtwin.tables.persons import with_persons
from fairtwin.tables.rows import Rows
from fairtwin.tables.schema import Schema, Table, infer_schema
from fairtwin.tables.target import aligned


def require_assumptions(assumptions: object) -> Assumptions:
    if not isinstance(assumptions, Assumptions):
        raise AssumptionsError(f'Expected fairtwin.Assumptions(protected="...", ...), and got {assumptions!r}.')
    return assumptions


def require_causal_model(model: Any, stated: Assumptions) -> Any:
    """What was passed as `causal_model`, checked, or else the default."""
    model = CausalModel() if model is None else model
    if not isinstance(model, CausalModel):
        raise FairtwinError(f"causal_model must be a CausalModel, which is fitted here, and is {model!r}.")
    if model.assumptions not in (None, stated):
        raise AssumptionsError("causal_model has other assumptions than the ones given here. Leave its own out.")
    return model


class CausalModel(BaseEstimator):
    """A causal model of a table, with one mechanism for each affected column.

    Parameters
    ----------
    assumptions
        What you believe about the table. It may be left out when this model is given to an
        estimator as `causal_model`.
    mechanisms
        An `Equation` or `AdditiveNoise` for any column, in place of its default mechanism.
    random_state
        Seeds the fit and the draws of discrete noise.

    Examples
    --------
    >>> from fairtwin.datasets import make_loans
    >>> loans = make_loans(2000)
    >>> twins = CausalModel(loans.assumptions).fit(loans.X).twins(loans.X, {"sex": "male"})
    >>> bool((twins["age"] == loans.X["age"]).all())
    True
    """

    def __init__(
        self,
        assumptions: Assumptions | None = None,
        *,
        mechanisms: Mapping[str, Recipe] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.assumptions = assumptions
        self.mechanisms = mechanisms
        self.random_state = random_state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "engine_")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the mechanisms. The target is modelled too, if it is given as `y` or is a column of `X`."""
        stated = require_assumptions(self.assumptions)
        X = with_target(X, y, stated)
        table = with_persons(infer_schema(X, stated).encode(X), stated)
        groups, seed = count_groups(table), seed_of(self.random_state)
        with serial_algebra():
            engine = self.fit_source(stated, *independent_rows(table, design_of(table), seed), seed)
        equations = [name for name, recipe in (self.mechanisms or {}).items() if isinstance(recipe, Equation)]
        amounts = [name for name in engine.derived if table.schema[name].kind in ("continuous", "heaped")]
        schema = table.schema.unbounded([*equations, *amounts])
        # Set together, so that a fit that fails leaves the last one whole.
        self.groups_, self.seed_, self.engine_, self.schema_ = groups, seed, engine, schema
        return self

    def fit_source(
        self, stated: Assumptions, table: Table, design: Design, seed: int, structure: Structure | None = None
    ) -> TwinSource:
        """Fit on encoded rows that are independent and count equally; estimators and the audit call this."""
        structure, recipes = structure or structure_of(stated, table.schema, design), dict(self.mechanisms or {})
        for name, recipe in recipes.items():
            if name not in structure.parents and name != stated.target:
                hint = suggestion(name, structure.parents)
                raise AssumptionsError(f"A mechanism is given for {name!r}, which is not an affected column. {hint}")
            if not isinstance(recipe, Equation | AdditiveNoise):
                raise AssumptionsError(
                    f"Wrap the mechanism of {name!r} in fairtwin.Equation or fairtwin.AdditiveNoise."
                )
        return fit_engine(structure, table.schema, design, recipes, seed, stated.allowed)

    def twins(
        self, X: Any, group: Any, *, y: Any = None, draws: int = 1, noise: Mapping[str, Any] | None = None
    ) -> Any:
        """Each row, had the person belonged to `group`.

        Parameters
        ----------
        X
            The rows. Columns that the model does not use are passed through.
        group
            {protected column: level}. A protected column that is left out keeps each person's own level.
        y
            The observed target. Its twin is added as a column, if the model was fitted with it.
        draws
            Twins for each row, one after another. They differ only where noise is discrete.
        noise
            Known noise for columns that have an `Equation`, as {column: one value or row of values a row}.

        Returns
        -------
        table
            It has the type, index, columns and dtypes of `X`.
        """
        check_is_fitted(self)
        check_count(draws, "draws")
        stated, codes = require_assumptions(self.assumptions), self.groups_.parse(group)
        if y is not None and stated.target not in self.schema_.names:
            raise DataError("This model was fitted without the target, so it has no twin for y. Use fit(X, y).")
        if y is not None and not frames.is_named(X):
            named = self.schema_.without(stated.target).frame_of(X)
            return self.twins(named, group, y=y, draws=draws, noise=noise).to_numpy()
        X = with_target(X, y, stated)
        table = self._schema_for(X, stated).encode(X)
        self.groups_.report_unseen(self.groups_.of(table.values | codes))
        known = known_noise(noise, self.engine_, len(table))
        features = Rows({name: values for name, values in table.values.items() if name != stated.target})
        twins = {name: np.repeat(values, draws, axis=1) for name, values in table.values.items()}
        for part in batches(len(table), draws * max(self.engine_.uniforms, 8), "Making twins"):
            rows = Rows(table.values).take(part)
            uniforms = row_draws(features.take(part), draws, self.engine_.uniforms, self.seed_)
            twin = self._twins_of(rows, uniforms, {name: values[part] for name, values in known.items()}, codes)
            for name, values in twins.items():
                values[part] = twin[name]
        return table.decode(twins)

    def _twins_of(self, rows: Rows, uniforms: Floats, known: Noise, group: Mapping[str, Floats]) -> Rows:
        """A cell of which training taught nothing stays as it is, and its effects move as a typical value's would."""
        source, unknown = self.engine_, self.engine_.unknown(rows)
        filled = source.filled(rows, uniforms.shape[1])
        twin = source.twin(filled, source.abduct(filled, uniforms, known), group)
        if isinstance(source, Engine) and source.derived:
            sources = {name for names in source.derived.values() for name in names if not self.schema_[name].levels}
            bounded = {
                name: self.schema_[name].bounded(twin[name], filled[name]) for name in sources & set(source.moving)
            }
            twin = source.rederived(twin.replace(bounded), filled)
        return twin.replace({name: np.where(flags, rows[name], twin[name]) for name, flags in unknown.items()})

    def _schema_for(self, X: Any, stated: Assumptions) -> Schema:
        names = frames.as_frame(X).columns
        has_target = stated.target in names if frames.is_named(X) else len(names) == len(self.schema_.names)
        return self.schema_ if has_target else self.schema_.without(stated.target)


def known_noise(noise: Mapping[str, Any] | None, source: TwinSource, rows: int) -> dict[str, Floats]:
    """The user's noise, checked, with shape (rows, 1, values)."""
    known = {}
    for name, values in (noise or {}).items():
        array = np.asarray(values, dtype=float)
        if not isinstance(source, Engine) or not isinstance(source.mechanisms.get(name), Stated):
            raise AssumptionsError(f"Noise is given for {name!r}, but only an affected column's Equation can take it.")
        if array.ndim not in (1, 2) or len(array) != rows:
            raise DataError(f"The noise of {name!r} has shape {array.shape}. Give one entry for each of {rows:,} rows.")
        if not np.isfinite(array).all():
            raise DataError(f"The noise of {name!r} has missing or infinite values. Give a number for every row.")
        known[name] = array[:, None, None] if array.ndim == 1 else array[:, None]
    return known


def with_target(X: Any, y: Any, stated: Assumptions) -> Any:
    if y is None:
        return X
    if stated.target is None:
        raise AssumptionsError("To model y, name it in the assumptions, as in target='approved'.")
    frame, target = frames.as_frame(X, stated.columns), aligned(y, X, "y")
    if stated.target in frame.columns:
        raise DataError(f"The target {stated.target!r} is both a column of X and given as y. Pass it only once.")
    return frames.with_column(X if frames.is_named(X) else frame, stated.target, y, target)
