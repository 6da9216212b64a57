"""Whole numbers that are names, such as zip codes.

Read as a quantity, such a column would seem to have no tie to the group. Twins would keep it, and a model that
redlines by it would pass for fair.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairtwin.arrays import Floats
from fairtwin.assumptions import Assumptions
from fairtwin.errors import notify
from fairtwin.tables.columns import Column, as_numbers
from fairtwin.tables.inference import MOST_LEVELS, infer_column

LEAST_CODES, MOST_GROUPS = 12, 8
LEAST_STATISTIC = 4.0
LEAST_TOLD = 0.02  # of a group's variance
MOST_PURE, MOST_ROWS_EACH = 0.85, 40
LEAST_ROUGH = 0.3  # of all that the values tell


def with_codes_as_categories(columns: Sequence[Column], frame: pd.DataFrame, stated: Assumptions) -> list[Column]:
    numbers = [c for c in columns if c.whole and not (c.levels or c.cuts or c.dates or c.name in stated.kinds)]
    memberships = _memberships(columns, frame, stated) if numbers else []
    codes = [column.name for column in numbers if are_codes(as_numbers(frame[column.name]), memberships)]
    features = [column.name for column in columns if not (column.protected or column.within)]
    codes = [name for name in codes if are_codes(_without_copies(frame[features], name), memberships)]
    for name in codes:
        notify(
            f"The numbers in {name!r} are taken for codes, with no order: neighbouring ones lean toward different "
            f'groups. If they are a quantity, state kinds={{{name!r}: "continuous"}} (--kind {name}=continuous).'
        )
    return [infer_column(frame[column.name], "category") if column.name in codes else column for column in columns]


def _without_copies(features: pd.DataFrame, name: str) -> Floats:
    """A column, blank where a row repeats a person. Every amount would otherwise seem to belong to one group.

    Equal rows are one person only if the other columns mostly tell people apart.
    """
    copies, others = features.duplicated().to_numpy(), features.drop(columns=name)
    tell_apart = others.shape[1] and 2 * len(others.drop_duplicates()) > np.sum(~copies)
    return np.where(copies & bool(tell_apart), np.nan, as_numbers(features[name]))


def _memberships(columns: Sequence[Column], frame: pd.DataFrame, stated: Assumptions) -> list[Floats]:
    """A flag for each of the largest groups, or each probability."""
    found = [as_numbers(frame[name]) for name in stated.probability_columns]
    for column in (column for column in columns if column.protected):
        group = pd.Series(column.encode(frame[column.name])[0])
        found += [(group == code).to_numpy(float) for code in group.value_counts().index[:MOST_GROUPS]]
    return found


def are_codes(values: Floats, memberships: Sequence[Floats]) -> bool:
    """Whether values that repeat tell of a group, and the next value up tells something else altogether.

    Each of `memberships` is a flag, or a probability, of being in one group.
    """
    present = ~np.isnan(values)
    distinct, place, counts = np.unique(values[present], return_inverse=True, return_counts=True)
    if not LEAST_CODES <= len(distinct) <= MOST_LEVELS or np.sum(counts == 1) > 0.25 * len(place):
        return False
    if counts.max() > 0.3 * len(place) or not (distinct % 100).any():  # amounts have heaps, and are often round
        return False
    return any(_is_rough(place, counts, each[present]) for each in memberships)


def _is_rough(place: np.ndarray, counts: np.ndarray, membership: Floats) -> bool:
    if not membership.std() > 0:
        return False
    means = np.bincount(place, (membership - membership.mean()) / membership.std()) / counts
    if np.average(means**2, weights=counts) > MOST_PURE and counts.mean() < MOST_ROWS_EACH:
        return False  # each value is one person's, on several rows, as in monthly statements
    bends, noise = np.diff(means, 2) ** 2, np.convolve(1 / counts, [1, 4, 1], "valid")
    excess = bends / noise - 1
    rough = excess.sum() / np.sum(6 / noise)  # the variance of effects that neighbours do not share
    told = np.average(means**2 - 1 / counts, weights=counts)
    return bool(
        excess.sum() > LEAST_STATISTIC * np.sqrt(4 * len(excess)) and rough > max(LEAST_TOLD, LEAST_ROUGH * told)
    )
