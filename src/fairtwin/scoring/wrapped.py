"""A user's estimator as a `Learner`. It needs scikit-learn, so only a model that holds one may import this."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairtwin.adapters.base import Adapted
from fairtwin.adapters.fitted import (
    inputs_for,
    predictions,
)
from fairtwin.adapters.libraries import adapted
from fairtwin.arrays import Floats
from fairtwin.errors import DataError, listing
from fairtwin.tables import frames
from fairtwin.tables.columns import Column
from fairtwin.tables.features import Features, side_by_side
from fairtwin.tables.rows import Rows
from fairtwin.tables.schema import Table


@dataclass(frozen=True, eq=False)
class OnNumbers:
    """An estimator that is given standardised numbers, so that it needs no text, missing cells or good units.

    One whose settings point at columns is instead given a number for each column of the user's table, its `layout`.
    """

    estimator: Any
    classes: tuple[int, ...]
    features: Features | None  # None if the rows are numbers already
    centre: Floats
    unit: Floats
    layout: tuple[str, ...] = ()
    categories: bool = False  # whether the layout's categories have pandas' dtype
    threadsafe = False

    @cached_property
    def adapted(self) -> Adapted:
        return adapted(self.estimator)

    def inputs(self, table: Table, rows: Rows) -> Any:
        if self.features and self.layout:
            return laid_out(self.features, self.layout, rows, categories=self.categories)
        matrix = (feature_matrix(self.features, rows) - self.centre) / self.unit
        return matrix.reshape(-1, matrix.shape[-1])

    def __call__(self, table: Table, rows: Rows) -> Floats:
        flat = predictions(self.adapted, self.inputs(table, rows), self.classes)
        return flat.reshape(rows.shape[0], -1, flat.shape[-1])


@dataclass(frozen=True, eq=False)
class OnTable:
    """An estimator that is given the user's own kind of table."""

    estimator: Any
    classes: tuple[int, ...]
    columns: tuple[str, ...]
    layout: tuple[str, ...] = ()  # if it needs the whole table; the columns that it may not read are then zeros
    threadsafe = False

    @cached_property
    def adapted(self) -> Adapted:
        return adapted(self.estimator)

    def inputs(self, table: Table, rows: Rows) -> Any:
        absent = [name for name in self.columns if name not in table.frame.columns]
        if absent:
            raise DataError(f"The table lacks {listing(absent)}, which the estimator reads. Add the column.")
        return padded(inputs_for(self.adapted, table, rows, self.columns), self.columns, self.layout)

    def __call__(self, table: Table, rows: Rows) -> Floats:
        flat = predictions(self.adapted, self.inputs(table, rows), self.classes)
        return flat.reshape(len(table), -1, flat.shape[-1])


def laid_out(features: Features, layout: tuple[str, ...], rows: Rows, *, categories: bool) -> pd.DataFrame:
    """The user's table as numbers. A column that may not be read keeps its place, as zeros."""
    cells = {
        column.name: _cells(column, np.broadcast_to(rows[column.name], rows.shape).ravel(), categories)
        for column in features.columns
    }
    return pd.DataFrame({name: cells.get(name, 0) for name in layout})


def _cells(column: Column, values: Floats, categories: bool) -> Any:
    if column.kind == "category":
        codes = values.astype(int)
        if categories and len(column.levels) > 2:
            return pd.Categorical.from_codes(codes, range(len(column.levels)))
        if not _are_numbers(column):
            return codes
    if column.levels and _are_numbers(column):
        values = np.array([*column.levels, None], dtype=float)[np.nan_to_num(values, nan=-1).astype(int)]
    return np.round(values) if column.whole else values


def _are_numbers(column: Column) -> bool:
    return not any(isinstance(level, str) for level in column.levels)


def padded(inputs: Any, columns: tuple[str, ...], layout: tuple[str, ...]) -> Any:
    """The inputs with zeros for the other columns of `layout`, if there is one."""
    if not layout:
        return inputs
    frame = frames.as_frame(inputs).set_axis(list(columns), axis=1).reindex(columns=list(layout), fill_value=0)
    return frame if frames.is_named(inputs) else frame.to_numpy()


def feature_matrix(features: Features | None, rows: Mapping[str, Floats]) -> Floats:
    return features(rows) if features else side_by_side([values[..., None] for values in rows.values()])
