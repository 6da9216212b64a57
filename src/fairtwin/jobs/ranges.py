"""Stopping before a column is scored in other units than training's."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from fairtwin.arrays import Floats
from fairtwin.errors import DataError
from fairtwin.tables.columns import Column
from fairtwin.tables.schema import Schema

_ENOUGH = 20
_SIZEABLE = 100  # fewer people could all be unusual by choice, or by chance
_DRIFT = 0.1  # a year, or a price, may pass the end of training's values by this share of it


def check_ranges(schema: Schema, rows: pd.DataFrame, accepted: Collection[str] = ()) -> None:
    """Raise if most values of a column, zeros aside, are far outside training's range, or its middle is unusual."""
    for column in schema:
        if column.levels or column.within or column.kind == "constant" or column.name in accepted:
            continue
        cells = rows[column.name]
        values = column.encode(cells[~cells.isin([np.inf, -np.inf])])[0]
        values = values[~np.isnan(values)]
        # Zero is the same in every unit, so it says nothing. A few others among many zeros may be true extremes.
        telling = values[values != 0] if np.count_nonzero(values) >= _ENOUGH else values
        if len(telling) and (column.far_outside(telling).mean() > 0.5 or _has_shrunk(column, values[values != 0])):
            raise DataError(
                f"Column {column.name!r} runs from {_range(column, values.min(), values.max())} here, and ran from "
                f"{_range(column, column.low, column.high)} in training. {_likely_cause(column, telling)} "
                f"Correct the column or, if its values are right, pass --extrapolate {column.name}."
            )
        if _has_moved(column, values[values != 0]):
            raise DataError(
                f"The middle value of {column.name!r} is {np.median(values[values != 0]):,.6g} here, and nearly all in "
                f"training ran from {_range(column, *column.usual)}. It may be in other units, or for another period, "
                f"such as a month. Correct the column or, if its values are right, pass --extrapolate {column.name}."
            )


def _has_moved(column: Column, values: Floats) -> bool:
    """Amounts for a month in place of a year can all lie inside training's range, and yet below nearly everyone's."""
    if column.dates or not column.usual or len(values) < _SIZEABLE:
        return False
    low, high = column.usual
    return not low - _DRIFT * abs(low) <= np.median(values) <= high + _DRIFT * abs(high)


def _has_shrunk(column: Column, values: Floats) -> bool:
    """Where training's range reaches down to zero, thousands and fractions lie inside it, all at its very foot."""
    if column.dates or len(values) < _ENOUGH:
        return False
    largest = np.abs(values).max()
    in_fractions = (column.whole and largest < column.high / 300) or (largest <= 1 and 20 <= column.high <= 1000)
    return bool(largest < column.typical / 10 or (in_fractions and np.mean(values % 1 != 0) >= 0.5))


def _range(column: Column, low: float, high: float) -> str:
    if column.dates:
        return " to ".join(str(np.datetime64(int(days), "D")) for days in (low, high))
    return " to ".join(f"{value:,.0f}" if abs(value) >= 1e5 else f"{value:,.6g}" for value in (low, high))


def _likely_cause(column: Column, values: Floats) -> str:
    if column.dates:
        return "The dates may be written in another way, or be no dates."

    def fit(factor: float) -> float:
        """The share that would be in range, and a little less for being far from its middle."""
        scaled, middle = values * factor, (column.low + column.high) / 2
        inside = np.mean((column.low <= scaled) & (scaled <= column.high))
        return float(inside - 0.01 * abs(np.log((abs(np.median(scaled)) + 1e-300) / (abs(middle) + 1e-300))))

    factor = max((1e-6, 1e-3, 1e-2, 1e2, 1e3, 1e6), key=fit)
    if fit(factor) > 0.5 and factor in (1e-2, 1e2):
        return "One may be a percentage and the other a fraction, or one may be in cents."
    if fit(factor) > 0.5 and factor in (1e-3, 1e3):
        return "One may be in thousands, or the decimal mark may be misread, which --decimal settles."
    return "It may be in other units."
