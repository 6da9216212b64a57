"""One column's kind, and its cells as floats and back."""

import re
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import compress
from typing import Literal
from unicodedata import normalize

import numpy as np
import pandas as pd
from pandas.api import types

from fairtwin.arrays import Flags, Floats, Integers, clipped
from fairtwin.errors import DataError
from fairtwin.tables.answers import is_no_answer
from fairtwin.tables.bands import numbers_in_bands
from fairtwin.tables.cells import is_marker
from fairtwin.tables.dates import Span
from fairtwin.tables.frames import fits_integers, name_rows, taken
from fairtwin.tables.ranks import mid_ranks
from fairtwin.tables.survey import typed

Level = str | int | float | bool | None
Kind = Literal["continuous", "heaped", "ordered", "count", "binary", "category", "constant"]
NOT_STATED = "not stated"
UNSEEN = -1.0
_EPOCH = pd.Timestamp("1970-01-01", tz="UTC").as_unit("s")  # nanoseconds would overflow at 9999-12-31


class CellTypeError(DataError, TypeError):
    """A cell that is no single value. scikit-learn's callers expect a TypeError for it."""


def level_key(level: object) -> str:
    """What two spellings of one level share: `Male` and `male `, or 1 and 1.0. Missing is the empty key."""
    if isinstance(level, float | np.floating) and float(level).is_integer():
        return str(int(level))
    return "" if level is None else _text_key(str(level))


@lru_cache(maxsize=4096)
def _text_key(text: str) -> str:
    key = " ".join(normalize("NFKC", text).split()).casefold()
    key = key.replace("\u2019", "'")  # as word processors curl it
    # A full stop after a word does not count: UCI's Adult has `>50K` in one file and `>50K.` in the other.
    return key[:-1] if key.endswith(".") and key[-2:-1].isalpha() else key


def level_number(level: object) -> Decimal | None:
    """The number that a level is under any type, as for "10" and 10.00, or True and 1. A code such as 010 is none."""
    key = level_key(level)
    key = {"false": "0", "true": "1"}.get(key, key)
    return Decimal(key) if re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]*)?(e[+-]?[0-9]{1,3})?", key) else None


def plain(value: object) -> Level:
    """A level as a value that JSON can hold."""
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    return value if value is None or isinstance(value, str | int | float) else str(value)


def spellings(cells: pd.Series) -> tuple[np.ndarray, list[Level]]:
    """Each cell's place in a list of the distinct cells, whose last entry is None, for missing."""
    try:
        codes, distinct = pd.factorize(cells)
    except (TypeError, NotImplementedError) as error:
        raise CellTypeError(
            f"Column {cells.name!r} holds lists or other containers, and each argument must be a string or a number. "
            "Flatten it, or name it in `ignore`."
        ) from error
    return np.where(codes < 0, len(distinct), codes), [*map(plain, distinct.tolist()), None]


@dataclass(frozen=True)
class Column:
    """A column with `levels` is encoded as their places, and any other as its numbers.

    Missing is NaN, except in a category, where it is the level None.
    """

    name: str
    kind: Kind
    levels: tuple[Level, ...] = ()
    low: float = 0.0
    high: float = 0.0
    whole: bool = False
    missing: int = 0
    protected: bool = False
    dates: bool = False
    categorical: bool = False  # pandas' dtype, which some estimators insist on
    cuts: tuple[float, ...] = ()  # of a protected number: where each band after the first starts
    quantiles: tuple[tuple[float, ...], ...] = ()  # of that number, in each band
    typical: float = 0.0  # the median size of its numbers, zeros aside; 0 if that is not known
    usual: tuple[float, ...] = ()  # the range of nearly all its numbers, zeros aside; empty if that is not known
    within: str = ""  # if this is a person's rank within their band, the name of that number
    bands: tuple[Level, ...] = ()  # if that number comes in bands already, their labels
    unknown: tuple[Level, ...] = ()  # of a protected column: the levels that were stated to be no answer
    known: tuple[Level, ...] = ()  # and those that were stated to be one

    @property
    def source(self) -> str:
        """The table's column that it is read from."""
        return self.within or self.name

    @property
    def discrete(self) -> bool:
        """Whether a value can stand for a range of noise, as a level, a count or a heap does."""
        return self.kind not in ("continuous", "constant")

    def far_outside(self, values: Floats) -> Flags:
        """Which encoded values lie far outside training's range.

        That is beyond it by its own width (a quarter of it, for dates), or under a tenth of a least value that is
        well clear of zero, as happens when the units change.
        """
        if self.levels or self.kind == "constant":
            return np.zeros(values.shape, dtype=bool)
        margin = (self.high - self.low) * (0.25 if self.dates else 1)
        far = (values < self.low - margin) | (values > self.high + margin)
        return far | (np.abs(values) < self.low / 10) if 0 < self.high < 1000 * self.low else far

    def label(self, code: float) -> str:
        level = self.levels[int(code)]
        return NOT_STATED if level is None else str(level)

    def is_unknown(self, level: Level) -> bool:
        """Whether a level of a protected column says only that the person did not tell."""
        key = self.key(level)
        if key in map(self.key, self.known):
            return False
        return not key or key in map(self.key, self.unknown) or is_no_answer(key)

    def banded_numbers(self, cells: pd.Series) -> Floats:
        """The cells of a column with `cuts`. A band stands for a number in it, and no answer for a blank."""
        if types.is_numeric_dtype(cells):
            numbers = as_numbers(cells)
            codes = pd.to_numeric(pd.Series(self.unknown, dtype=object), errors="coerce").to_numpy(float)
            return np.where(np.isin(numbers, codes), np.nan, numbers)
        places, found = spellings(cells)
        answers = [level for level in found if not self.is_unknown(level)]
        numbers_of = numbers_in_bands(self.source, answers, self.cuts)
        return np.array([numbers_of.get(level, np.nan) for level in found])[places]

    def key(self, level: object) -> str:
        key = level_key(level)
        return "" if self.protected and key == NOT_STATED else key

    def encode(self, cells: pd.Series) -> tuple[Floats, Flags]:
        """The cells as floats, and which of them hold a level that is not known."""
        if self.cuts:
            bands, places = self._banded(self.banded_numbers(cells))
            return (places, np.zeros(len(cells), dtype=bool)) if self.within else (bands, bands >= len(self.levels))
        if not self.levels:
            span = (self.low, self.high) if self.dates else None
            return as_numbers(cells, span), np.zeros(len(cells), dtype=bool)
        known = {self.key(level): float(code) for code, level in enumerate(self.levels)}
        if self.kind != "category":
            known[""] = np.nan
        places, found = spellings(cells)
        blank = known.get("", UNSEEN)  # a word such as "n/a" means this, unless it is a level
        exact: dict[Level, float] = {x: float(code) for code, x in enumerate(self.levels) if isinstance(x, str)}
        codes = np.array([exact.get(x, known.get(self.key(x), blank if is_marker(x) else UNSEEN)) for x in found])
        if len(new := np.flatnonzero(codes[:-1] == UNSEEN)):
            codes[new] = self._by_number([found[place] for place in new])
        codes = codes[places]
        unseen = codes == UNSEEN
        return (codes if self.kind == "category" else np.where(unseen, np.nan, codes)), unseen

    def _by_number(self, cells: list[Level]) -> list[float]:
        """The code of the one level that is the same number as each cell, which may be stored under another type."""
        numbers = [level_number(level) for level in self.levels]
        lone = {number for number, count in Counter(numbers).items() if count == 1} - {None}
        codes = {number: float(code) for code, number in enumerate(numbers) if number in lone}
        return [codes.get(level_number(cell), UNSEEN) for cell in cells]

    def decode_banded(self, bands: Floats, places: Floats, cells: pd.Series, write: Flags) -> pd.Series:
        """As `decode`, for a column with `cuts`: the number at each place within each band."""
        grid = np.array([*self.quantiles, [np.nan] * len(self.quantiles[0])])
        numbers = grid[bands.astype(int), np.minimum(places * grid.shape[1], grid.shape[1] - 1).astype(int)][write]
        if not self.bands:
            return _write_numbers(cells, numbers, write)
        starts = self.banded_numbers(pd.Series(self.bands, dtype=object))
        return _write_levels(cells, self.bands, np.searchsorted(starts, numbers), write)

    def decode(self, values: Floats, observed: Floats, cells: pd.Series, write: Flags) -> pd.Series:
        """A copy of `cells`, which encode to `observed`, with `values` written where `write` is set."""
        if self.levels:
            return _write_levels(cells, self.levels, values[write], write)
        if self.dates:
            cells = typed(cells, (self.low, self.high))
        return _write_numbers(cells, self.bounded(values[write], observed[write]), write)

    def _banded(self, numbers: Floats) -> tuple[Floats, Floats]:
        """Each number's band, and its mid-rank there. A blank is in the middle of a band of its own."""
        bands = np.where(np.isnan(numbers), len(self.quantiles), np.searchsorted(self.cuts, numbers, side="right"))
        places = np.full(len(numbers), 0.5)
        for band, quantiles in enumerate(self.quantiles):
            places[bands == band] = mid_ranks(numbers[bands == band], np.array(quantiles))
        return bands.astype(float), places

    def bounded(self, values: Floats, observed: Floats) -> Floats:
        """Twins' numbers as a table would hold them: inside training's range, and whole if the column is."""
        # A person beyond the training range shows that its end is no bound; zero always is one.
        floor = np.where(observed < self.low, np.fmin(observed, 0) if self.low >= 0 else -np.inf, self.low)
        floor = np.where((floor == 0) & (self.low > 0), observed / 1000, floor)
        values = clipped(values, floor, np.where(observed > self.high, np.inf, self.high))
        return np.round(values) if self.whole else values


def is_time(cells: pd.Series) -> bool:
    return cells.dtype.kind in "mM" or (cells.dtype == object and types.infer_dtype(cells) in ("date", "datetime"))


def as_numbers(cells: pd.Series, span: Span | None = None) -> Floats:
    """Numbers as they are, and dates or durations as days. `span` is given if the cells must be dates."""
    if span is None and isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
        return _finite(cells, np.asarray(cells.array, float))
    cells = typed(cells, span)
    dates = span is not None
    if cells.dtype.kind == "c":
        raise DataError(f"Complex data not supported: column {cells.name!r} holds complex numbers.")
    if cells.dtype.kind == "m":
        return (cells.astype("timedelta64[us]") / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)
    numbers = cells
    if dates or is_time(cells):
        readable = cells if types.is_datetime64_dtype(cells) else cells.astype(object)
        moments = pd.to_datetime(readable, errors="coerce", utc=True, format="ISO8601").dt.as_unit("us")
        numbers = (moments - _EPOCH) / np.timedelta64(1, "D")
    elif not types.is_numeric_dtype(cells):
        numbers = pd.to_numeric(cells.astype(object), errors="coerce")
    values = numbers.to_numpy(float, na_value=np.nan)
    if numbers is not cells:
        _check_read(cells, np.isnan(values) & cells.notna().to_numpy(), "dates" if dates else "numbers")
    return _finite(cells, values)


def _finite(cells: pd.Series, values: Floats) -> Floats:
    if np.isinf(values).any():
        raise DataError(
            f"Column {cells.name!r} has infinite values, in {name_rows(cells, np.isinf(values))}. "
            "Replace each with a number, or leave it missing."
        )
    return values


def _check_read(cells: pd.Series, lost: Flags, what: str) -> None:
    lost[lost] = [level_key(cell) != "" for cell in cells[lost]]
    if lost.any():
        raise DataError(
            f"Column {cells.name!r} holds {what}, but has the text {cells[lost].iloc[0]!r} in "
            f"{name_rows(cells, lost)}. Correct those cells or leave them missing."
        )


def _write_levels(cells: pd.Series, levels: tuple[Level, ...], codes: Floats, write: Flags) -> pd.Series:
    numbered = np.where(np.isnan(codes), len(levels), codes).astype(int) % (len(levels) + 1)  # an unseen level is blank
    is_used = np.bincount(numbered) > 0
    places = (np.cumsum(is_used) - 1)[numbered]
    labels = [*compress((*levels, None), is_used)]
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return _write_categories(cells.array, labels, places, write)
    try:
        fresh = pd.Series(labels, dtype=object).astype(cells.dtype)
        kept = [None if pd.isna(cell) else cell for cell in fresh] == labels
    except (TypeError, ValueError):
        kept = False
    if not kept:  # the dtype cannot hold these levels, as bool cannot hold a missing cell
        cells, fresh = cells.astype(object), pd.Series(labels, dtype=object)
    return _written(cells, fresh.array.take(places), write)


def _write_categories(cells: pd.Categorical, labels: list[Level], places: Integers, write: Flags) -> pd.Series:
    code_of: dict[Level, int] = {plain(category): code for code, category in enumerate(cells.categories.tolist())}
    code_of[None] = -1
    if new := [label for label in labels if label not in code_of]:
        code_of |= {label: code for code, label in enumerate(new, len(cells.categories))}
        cells = cells.add_categories(new)
    codes = cells.codes.copy()
    codes[write] = np.array([code_of[label] for label in labels], dtype=codes.dtype)[places]
    return pd.Series(pd.Categorical.from_codes(codes, dtype=cells.dtype, validate=False), copy=False)


def _write_numbers(cells: pd.Series, values: Floats, write: Flags) -> pd.Series:
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iuf":
        is_held = cells.dtype.kind == "f" or fits_integers(values, cells.dtype.name)
        numbers = cells.to_numpy(cells.dtype if is_held else float, copy=True)
        numbers[write] = values
        return pd.Series(numbers, copy=False)
    if is_time(cells):
        return _written(cells, _times(values, cells).array, write)
    if cells.dtype.kind in "iu":
        if not fits_integers(values[~np.isnan(values)], cells.dtype.numpy_dtype.name):
            cells = cells.astype(float)
    elif (held := types.infer_dtype(cells)) == "decimal":
        return _written(cells, pd.array(_decimals(values, cells), dtype=cells.dtype), write)
    elif cells.dtype == object and held != "string":
        whole = held == "integer" and not (values % 1 > 0).any()
        fresh = [None if np.isnan(value) else int(value) if whole else value for value in values.tolist()]
        return _written(cells, pd.array(fresh, dtype=object), write)
    elif cells.dtype.kind != "f":
        cells = pd.Series(as_numbers(cells), index=cells.index)
    return _written(cells, pd.Series(values).astype(cells.dtype).array, write)


def _decimals(values: Floats, cells: pd.Series) -> list[Decimal | None]:
    places = max([0, *(-cell.as_tuple().exponent for cell in cells.dropna())])
    return [None if np.isnan(value) else Decimal(f"{value:.{places}f}") for value in values]


def _times(days: Floats, cells: pd.Series) -> pd.Series:
    spans = pd.Series(np.round(days * 86400).astype("timedelta64[s]"))
    if cells.dtype.kind == "m":
        return spans.astype(cells.dtype)
    moments = spans + _EPOCH
    if cells.dtype == object:
        if types.infer_dtype(cells) == "date":
            return moments.dt.date.astype(object).where(moments.notna(), None)
        return moments.dt.tz_convert(cells.dropna().iloc[0].tzinfo).astype(object)
    zoned = getattr(getattr(cells.dtype, "pyarrow_dtype", cells.dtype), "tz", None)
    return (moments if zoned else moments.dt.tz_localize(None)).astype(cells.dtype)


def _written(cells: pd.Series, fresh: pd.api.extensions.ExtensionArray, write: Flags) -> pd.Series:
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
        values = cells.to_numpy(copy=True)
        values[write] = fresh
        return pd.Series(values, copy=False)
    # Joined and taken, since some Arrow arrays cannot be assigned to.
    places = np.where(write, len(cells) + np.cumsum(write) - 1, np.arange(len(cells)))
    both = pd.concat([cells, pd.Series(fresh, dtype=cells.dtype)], ignore_index=True)
    return taken(both, places)
