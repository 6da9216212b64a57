"""The columns that most lowered a score, against people just above the cut-off. This part works for any model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairtwin.arrays import Flags, Floats, Integers, differs
from fairtwin.running import batches
from fairtwin.tables.columns import Column
from fairtwin.tables.rows import Rows
from fairtwin.tables.schema import Table

BAND, LEAST_IN_BAND, MOST_IN_BAND = 0.1, 30, 400
QUANTILES = 8
NEGLIGIBLE = 1e-9
# For rows of a table, perhaps with other cells, a number that is higher for a better score.
Merit = Callable[[Table, Rows], Floats]


def just_above(margins: Floats) -> Integers:
    """The tenth of the people who cleared the cut-off most narrowly. If too few did, the nearest others join them."""
    size = int(np.clip(BAND * len(margins), LEAST_IN_BAND, MOST_IN_BAND))
    order = np.argsort(margins, kind="stable")
    start = min(int(np.sum(margins <= 0)), max(len(margins) - size, 0))
    return order[start : start + size]


def profile_of(rows: Rows, columns: Sequence[str]) -> Floats:
    """Evenly spaced quantiles of each column, of shape (columns, quantiles). Each is sorted alone: no row is kept."""
    places = ((np.arange(QUANTILES) + 0.5) / QUANTILES * rows.shape[0]).astype(int)
    return np.array([np.sort(rows[name].ravel())[places] for name in columns])


class Effects(NamedTuple):
    """Both are of shape (rows, columns)."""

    sizes: Floats  # a negative one made the score worse
    sides: Floats  # 1 where lower values would do better, -1 where higher ones would, and otherwise 0


def column_effects(merit: Merit, table: Table, columns: Sequence[str], profile: Floats) -> Effects:
    """Each row's merit, less its mean with one column set to the profile's values.

    Whoever fails two knock-out rules gains nothing from one swap. Where the swaps leave most of a row's shortfall
    unexplained, a column that made no difference is judged again, with the row's other faults mended.
    """
    effects, own = swap_effects(merit, table, columns, profile)
    cells = np.hstack([table.values[name] for name in columns])
    is_idle = (effects.sizes == 0) & differs(cells[..., None], profile).any(axis=-1)
    doubtful = np.flatnonzero(is_idle.any(axis=1))
    if not len(doubtful):
        return effects
    everywhere = np.ones((len(doubtful), len(columns)), dtype=bool)
    shortfall = _mended(merit, table.take(doubtful), columns, profile, everywhere).mean(axis=1) - own[doubtful]
    masked = doubtful[-effects.sizes[doubtful].sum(axis=1) < shortfall / 2 - NEGLIGIBLE]
    if len(masked):
        # The second round clears a column that would count only against someone unlike this person.
        some, everywhere = table.take(masked), everywhere[: len(masked)]
        faults = _unmasked(merit, some, columns, profile, everywhere, is_idle[masked]).sizes < -NEGLIGIBLE
        others = faults.any(axis=1, keepdims=True) & ~is_idle[masked]
        faults |= _unmasked(merit, some, columns, profile, everywhere, others).sizes < -NEGLIGIBLE
        again = _unmasked(merit, some, columns, profile, faults, faults & is_idle[masked])
        for found, hidden in zip(effects, again, strict=True):
            found[masked] = np.where(is_idle[masked], hidden, found[masked])
    return effects


def swap_effects(merit: Merit, table: Table, columns: Sequence[str], profile: Floats) -> tuple[Effects, Floats]:
    """The effects of swapping one column at a time, and each row's own merit."""
    found = [np.unique(values, return_counts=True) for values in profile]
    swapped = np.repeat(np.arange(len(columns)), [len(values) for values, _ in found])
    values, counts = (np.concatenate(each) for each in zip(*found, strict=True))
    shares = np.eye(len(columns))[swapped] * counts[:, None] / profile.shape[1]
    effects = Effects(*np.empty((2, len(table), len(columns))))
    own = np.empty(len(table))
    for part in batches(len(table), (len(values) + 1) * len(table.values), "Finding reasons"):
        copies = table.take(np.repeat(np.arange(len(table))[part], len(values) + 1))
        cells = {name: column.reshape(-1, len(values) + 1).copy() for name, column in copies.values.items()}
        for place, name in enumerate(columns):
            cells[name][:, 1 + np.flatnonzero(swapped == place)] = values[swapped == place]
        merits = merit(copies, Rows({name: column.reshape(-1, 1) for name, column in cells.items()}))
        merits = merits.reshape(-1, len(values) + 1)
        gains = merits[:, 1:] - merits[:, :1]
        excess = np.hstack([table.values[name][part] for name in columns])[:, swapped] - values
        own[part] = merits[:, 0]
        effects.sizes[part] = -gains @ shares + 0.0
        effects.sides[part] = np.sign(_votes(gains, excess) @ shares)
    return effects, own


def _votes(gains: Floats, excess: Floats) -> Floats:
    """Each value that would do better speaks for its side of the person's own, by how much better."""
    return np.maximum(gains, 0) * np.sign(np.nan_to_num(excess))


def _unmasked(
    merit: Merit, table: Table, columns: Sequence[str], profile: Floats, mended: Flags, wanted: Flags
) -> Effects:
    """The effect of each `wanted` column, where the row's other `mended` columns have the profile's values."""
    effects = Effects(*np.zeros((2, *mended.shape)))
    if not wanted.any():
        return effects
    best = _mended(merit, table, columns, profile, mended)
    for place, name in enumerate(columns):
        if len(rows := np.flatnonzero(wanted[:, place])):
            others = mended[rows] & (np.arange(len(columns)) != place)
            gains = best[rows] - _mended(merit, table.take(rows), columns, profile, others)
            effects.sizes[rows, place] = np.minimum(-gains.mean(axis=1), 0)
            effects.sides[rows, place] = np.sign(_votes(gains, table.values[name][rows] - profile[place]).sum(axis=1))
    return effects


def _mended(merit: Merit, table: Table, columns: Sequence[str], profile: Floats, mended: Flags) -> Floats:
    """Of shape (rows, quantiles): the merit with each row's `mended` columns at each of the profile's quantiles."""
    merits = np.empty((len(table), profile.shape[1]))
    for part in batches(len(table), profile.shape[1] * len(table.values), ""):
        copies = table.take(np.repeat(np.arange(len(table))[part], profile.shape[1]))
        cells = {
            name: np.where(mended[part, place, None], profile[place], table.values[name][part]).reshape(-1, 1)
            for place, name in enumerate(columns)
        }
        merits[part] = merit(copies, Rows(copies.values | cells)).reshape(-1, profile.shape[1])
    return merits


def leading_places(sizes: Floats, top: int) -> Integers:
    """Of shape (rows, top): the places of the most negative effects, and then -1 where no more lowered the score."""
    padded = np.pad(sizes, ((0, 0), (0, top)))
    order = np.argsort(padded, axis=1, kind="stable")[:, :top]
    return np.where(np.take_along_axis(padded, order, axis=1) > -NEGLIGIBLE, -1, order)


def leading_factors(effects: Effects, table: Table, columns: Sequence[str], top: int) -> pd.DataFrame:
    """`factor_1` onward, the columns with the most negative effects, and then the `direction_1` onward of each."""
    places = leading_places(effects.sizes, top)
    factors = np.array([*columns, None], dtype=object)[places]
    directions = np.full(places.shape, None, dtype=object)
    for place, name in enumerate(columns):
        rows, ranks = np.nonzero(places == place)
        directions[rows, ranks] = _in_words(table.schema[name], table.values[name][rows, 0], effects.sides[rows, place])
    return pd.DataFrame(np.hstack([factors, directions]), columns=reason_names(top), dtype=object)


def reason_names(top: int) -> list[str]:
    return [f"{kind}_{rank + 1}" for kind in ("factor", "direction") for rank in range(top)]


def _in_words(column: Column, values: Floats, sides: Floats) -> np.ndarray:
    """Labels that have no order are neither high nor low."""
    words = ["too early", None, "too late"] if column.dates else ["too low", None, "too high"]
    has_order = not column.levels or column.kind == "ordered"
    found = np.array(words, dtype=object)[(sides * has_order).astype(int) + 1]
    found[np.isnan(values)] = "missing"
    if None in column.levels:
        found[values == column.levels.index(None)] = "missing"
    return found
