"""What the text in a file's cells stands for: a number, a date, a level or nothing."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from fairtwin.errors import DataError, listing, notify

TEXT = pd.StringDtype("pyarrow")

# "None" and "-" are left out: they are often a level, or mean zero.
MISSING = ("", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n")

_SPACERS = " '\u2019\u00a0\u202f"
_CURRENCY = "[$€£¥₹]"


def _digits(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}{_SPACERS}]\d{{3}})+|[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    return rf"(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"


def _number(decimal: str, thousands: str) -> str:
    digits, sign, gap = _digits(decimal, thousands), "[+\u2212-]?", "[ \u00a0\u202f]?"
    amount = rf"(?:{_CURRENCY}{gap}{sign})?{digits}(?:{gap}(?:{_CURRENCY}|%))?"
    return rf"(?:{sign}(?:{amount}|[iI]nf(?:inity)?)|\({amount}\))"


_NUMBER_BY_MARK = {".": _number(".", ","), ",": _number(",", ".")}
NUMBER = f"(?:{'|'.join(_NUMBER_BY_MARK.values())})"

_TIME = r"(?:[ T]\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[AaPp][Mm]|Z|UTC|[+-]\d\d(?::?\d\d)?)?)?"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLEAR_DATE = rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[ -]{_MONTH}[ -]\d{{4}}|{_MONTH} \d\d?,? \d{{4}}){_TIME}"
_YEAR_LAST = rf"\d\d?[-/.]\d\d?[-/.]\d{{4}}{_TIME}"
_SHORT_YEAR = rf"\d\d?[-/.](?:\d\d?|{_MONTH})[-/.]\d\d{_TIME}"
_DATE = f"(?:{_CLEAR_DATE}|{_YEAR_LAST}|{_SHORT_YEAR})"

# Up to this many values such as "36 months" are levels; more are a measurement with its unit.
_MOST_LEVELS_WITH_UNIT = 20


@dataclass(frozen=True)
class Spelling:
    """How one file writes numbers and dates, as far as that is known."""

    decimal: str | None = None  # stated by the user
    date_order: str | None = None
    marks_seen: frozenset[str] = frozenset()  # decimal marks that some column proves
    point_is_usual: bool = True


def present(column: pd.Series, missing: Collection[str] = ()) -> pd.Series:
    """The cells that hold a value, without their padding."""
    codes, distinct = pd.factorize(column.astype(TEXT))
    text = pd.Series(distinct, name=column.name)
    # A parser keeps the quotes of a cell that has padding before them.
    text = text.str.replace(r'^\s\s+"(.*)"\s*$', r"\1", regex=True).str.strip()
    accented = text.str.contains("[^ -~]")
    text[accented] = text[accented].str.normalize("NFC")
    text = text.mask(text.str.lower().isin([*MISSING, *(marker.strip().lower() for marker in missing)]))
    return pd.Series(text.array.take(codes, allow_fill=True), column.index, name=column.name).dropna()


def holds_text(column: pd.Series) -> bool:
    """Whether a file's column is text, as every one is outside Parquet."""
    if not isinstance(column.dtype, pd.ArrowDtype):
        return True
    return column.dtype.pyarrow_dtype in (pa.string(), pa.large_string())


def marks_proved(columns: Iterable[pd.Series]) -> frozenset[str]:
    """The decimal marks of those columns that are numbers under one mark only."""
    possible = (_possible_marks(values.drop_duplicates()) for values in columns)
    return frozenset(marks[0] for marks in possible if len(marks) == 1)


def as_text(values: pd.Series, index: pd.Index) -> pd.Series:
    """Text on every row of `index`, in the dtype that pandas gives text by default."""
    return pa.array(values.reindex(index)).to_pandas().set_axis(index)


def typed(values: pd.Series, index: pd.Index, spelling: Spelling, *, is_number: bool) -> pd.Series:
    """Turn the `present` cells of a column into numbers, dates or text, on every row of `index`."""
    if values.empty:
        return pd.Series(float("nan"), index=index)
    # Each distinct value is examined once, under the line on which it first appears.
    codes, _ = pd.factorize(values)
    distinct = values.iloc[np.unique(codes, return_index=True)[1]]
    numeric = _matches(distinct, NUMBER)
    if is_number or (_prevails(numeric, codes) and not _are_codes(distinct)):
        _refuse_strays(distinct, numeric, "number", may_be_category=not is_number)
        return on_rows(_numbers(distinct, spelling).iloc[codes].set_axis(values.index), index)
    dated = _matches(distinct, _DATE)
    if _prevails(dated, codes):
        _refuse_strays(distinct, dated, "date", may_be_category=True)
        return _dates(distinct, spelling.date_order).iloc[codes].set_axis(values.index).reindex(index)
    _refuse_units(distinct)
    return as_text(values, index)


def on_rows(numbers: pd.Series, index: pd.Index) -> pd.Series:
    """Numbers on every row of `index`. Whole numbers stay whole where there are gaps."""
    has_gaps = len(numbers) < len(index)
    return (numbers.astype("Int64") if has_gaps and numbers.dtype.kind == "i" else numbers).reindex(index)


def spelt_like(fresh: pd.Series, cells: pd.Series, values: pd.Series) -> list[str]:
    """New values as text that reads back among `cells`, which were read as `values`."""
    if fresh.dtype.kind != "f":
        return fresh.astype(str).tolist()
    text = present(cells[values.notna()])
    scale, unit = (100, "%") if text.str.contains("%", regex=False).any() else (1, "")
    # The marks alone can be ambiguous, so see which one gives the values that were read.
    with_point = pd.to_numeric(_plain(text, "."), errors="coerce").to_numpy(float, na_value=np.nan)
    mark = "." if np.allclose(with_point, scale * values[text.index].to_numpy(float), atol=0) else ","
    digits = (np.format_float_positional(scale * value, 12, fractional=False, trim="-") for value in fresh)
    return [number.replace(".", mark) + unit for number in digits]


def _matches(values: pd.Series, pattern: str) -> pd.Series:
    return values.str.fullmatch(f"(?:{pattern})").astype(bool)


def _first(values: pd.Series) -> str:
    return f"{values.index.name} {values.index[0]} has {values.iloc[0]!r} in column {values.name!r}"


def _prevails(chosen: pd.Series, codes: np.ndarray) -> bool:
    # Distinct values count too, or a sparse column that is mostly "unknown" would pass as text.
    return bool(chosen.to_numpy()[codes].mean() >= 0.5 or chosen.mean() > 0.5)


def _are_codes(values: pd.Series) -> bool:
    """Postcodes and long identifiers, which a number could not hold."""
    coded = _matches(values, r"0\d+|\d{19,}")
    return bool(coded.any() and not values.str.contains(r"\d[.,]\d").any())


def _refuse_strays(values: pd.Series, fitting: pd.Series, kind: str, *, may_be_category: bool) -> None:
    strays = values[~fitting]
    if strays.empty:
        return
    others = strays.unique()[1:]
    raise DataError(
        f"{_first(strays)}, which is not a {kind}{f' (nor is {listing(others, 4)})' if len(others) else ''}. "
        f"Correct the cell, or pass --missing {strays.iloc[0]!r} if it means that there is no value."
        + (f" If the column holds categories, pass --kind {values.name}=category." if may_be_category else "")
    )


def _refuse_units(values: pd.Series) -> None:
    measured = values[_matches(values, rf"{NUMBER} ?[A-Za-z°/]+|[A-Z]{{3}} {NUMBER}")]
    if 2 * len(measured) > len(values) and len(measured) > _MOST_LEVELS_WITH_UNIT:
        raise DataError(
            f"{_first(measured)}, a number with a unit. Remove the unit from the cells, "
            f"or pass --kind {values.name}=category if the column holds categories."
        )


def _possible_marks(values: pd.Series) -> list[str]:
    return [mark for mark, pattern in _NUMBER_BY_MARK.items() if _matches(values, pattern).all()]


def _decimal_mark(values: pd.Series, spelling: Spelling) -> str:
    marked = values[values.str.contains("[.,]")]
    if marked.empty:
        return "."
    possible = [mark for mark in _possible_marks(marked) if spelling.decimal in (None, mark)]
    if not possible:
        mark = spelling.decimal or max(".,", key=lambda mark: _matches(marked, _NUMBER_BY_MARK[mark]).sum())
        odd = marked[~_matches(marked, _NUMBER_BY_MARK[mark])]
        raise DataError(
            f"{_first(odd)}, which is not a number with the decimal mark {mark!r}. "
            "Use one mark throughout the column, the one that --decimal names if you pass it."
        )
    if len(possible) == 1:
        return possible[0]
    usual = spelling.point_is_usual and "." in marked.iloc[0]
    likely = spelling.marks_seen | ({"."} if usual else set())
    if len(likely) != 1:
        raise DataError(
            f"{_first(marked)}, where the mark could set off decimals or thousands. "
            "Name the decimal mark: --decimal . or --decimal ,"
        )
    return next(iter(likely))


def _numbers(values: pd.Series, spelling: Spelling) -> pd.Series:
    mark = _decimal_mark(values, spelling)
    _refuse_mixed_symbols(values)
    plain = _plain(values, mark)
    percent = values.str.contains("%", regex=False).any()
    whole = not percent and _matches(plain, r"-?\d{1,18}").all()
    parsed = pa.array(plain).cast(pa.int64() if whole else pa.float64())
    numbers = pd.Series(parsed.to_numpy(), index=values.index, copy=True)
    if percent:
        notify(f"Column {values.name!r} holds percentages, which are read as fractions: 12% is 0.12.")
        return numbers / 100
    return numbers


def _plain(values: pd.Series, mark: str) -> pd.Series:
    """Numbers as a program writes them: no grouping or symbols, a point, and (3) as -3."""
    if mark == "." and _matches(values, r"-?[\d.]+").all():
        return values
    thousands = "," if mark == "." else "."
    text = values.str.replace(f"[{thousands}{_SPACERS}%)+]|{_CURRENCY}", "", regex=True)
    return text.str.replace("^[(\u2212-]+", "-", regex=True).str.replace(",", ".", regex=False)


def _refuse_mixed_symbols(values: pd.Series) -> None:
    marked = values[values.str.contains(f"{_CURRENCY}|%")]
    if marked.empty:
        return
    symbol = re.findall(f"{_CURRENCY}|%", marked.iloc[0])[0]
    # A bare 12 among dollars is dollars, but among percentages it could be 12% or 1,200%.
    compared = values if symbol == "%" else marked
    odd = compared[~compared.str.contains(symbol, regex=False)]
    if not odd.empty:
        raise DataError(f"{_first(odd)}, where other cells are in {symbol}. Use one unit throughout the column.")


def _dates(values: pd.Series, order: str | None) -> pd.Series:
    short = values[_matches(values, _SHORT_YEAR)]
    if not short.empty:
        raise DataError(
            f"{_first(short)}, a date with no century. Write dates as YYYY-MM-DD, "
            f"or pass --kind {values.name}=category if the column holds categories."
        )
    # Nobody puts the month first in a date with dots.
    order = order or ("dmy" if _matches(values, r"\d\d?\.\d\d?\.\d{4}.*").all() else None)
    readings = [_dates_in_order(values, each) for each in ([order] if order else ["dmy", "mdy"])]
    valid = [dates for dates in readings if dates.notna().all()]
    if not valid:
        best = max(readings, key=pd.Series.count)
        _refuse_strays(values, best.notna(), "date", may_be_category=True)
    unclear = values[valid[0] != valid[-1]]
    if not unclear.empty:
        raise DataError(
            f"{_first(unclear)}, where the day or the month could come first. "
            "Pass --date-order dmy or --date-order mdy."
        )
    return valid[0]


def _dates_in_order(values: pd.Series, order: str) -> pd.Series:
    # Rewritten year first, because pandas treats `dayfirst` as a hint that each cell may overrule.
    year_first = r"\3-\2-\1" if order == "dmy" else r"\3-\1-\2"
    text = values.str.replace(r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", year_first, regex=True)
    text = text.mask(_matches(text, r"\d{4}[-/.](?:1[3-9]|[2-9]\d)[-/.].*"))
    return pd.to_datetime(text, format="mixed", errors="coerce", utc=True).dt.tz_localize(None)
