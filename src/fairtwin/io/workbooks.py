"""The sheet of a workbook that holds the table."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import ParseError

import fastexcel
import numpy as np
import pandas as pd
import pyarrow as pa

from fairtwin.errors import DataError, listing, suggestion
from fairtwin.io import limits
from fairtwin.io.grids import Header, choose_header, grid, places_searched
from fairtwin.io.merges import column_number, merged_down
from fairtwin.io.naming import folded, require
from fairtwin.io.options import ReadOptions
from fairtwin.io.sources import Source
from fairtwin.tables.cells import TEXT, matches

_ADVICE = "If that is not the header, pass --header-row or --sheet, or --names if the sheet has none."
# How fastexcel prints number cells and date cells.
_NUMBER_CELL = r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?"
_DATE_CELL = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?"
_DAMAGE = (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, ParseError, KeyError, EOFError, RuntimeError)
_EXTENT = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,9})"')


@dataclass(frozen=True)
class _Sheet:
    name: str
    text: pd.DataFrame
    header: Header


def open_workbook(path: Path, expected: Sequence[str], options: ReadOptions) -> Source:
    with _as_workbook():
        if zipfile.is_zipfile(path):  # The older format is small by design.
            _check_size(path)
        book = fastexcel.read_excel(path.read_bytes())
        sheet = _only_candidate(_sheets(book, expected, options), expected)
        loaded = book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes="float")
        numbers = loaded.to_arrow().to_pandas()
        ranges = merged_down(path, book.sheet_names.index(sheet.name))
        _fill_merged(ranges, loaded.selected_columns[0].absolute_index, sheet, numbers)
    if not sheet.header.holds(expected):
        require(expected, sheet.header.names, _ADVICE)
    below = slice(sheet.header.end, None)
    rows = pd.DataFrame({at: _cells(text[below], numbers.iloc[below, at]) for at, text in sheet.text.items()})
    rows.index = pd.RangeIndex(sheet.header.end + 1, len(sheet.text) + 1, name="row")
    return grid(sheet.header.names, lambda _: iter([rows]))


@contextmanager
def _as_workbook() -> Iterator[None]:
    try:
        yield
    except _DAMAGE:
        raise DataError(
            "it is damaged, has a password, or is not a workbook. Save it again; if it is text, name it .csv."
        ) from None


def _check_size(path: Path) -> None:
    """A sheet is held whole, with every empty cell up to its last row and column."""
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > limits.MOST_WORKBOOK_BYTES:
            raise DataError(f"it unpacks to over {limits.MOST_WORKBOOK_BYTES:,} bytes, the limit. Save it as CSV.")
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(name) as part:
                extent = _EXTENT.search(part.read(4096))
            if extent and column_number(extent[1]) * int(extent[2]) > limits.MOST_CELLS:
                raise DataError(
                    f"a sheet reaches the cell {(extent[1] + extent[2]).decode()}, and the limit is "
                    f"{limits.MOST_CELLS:,} cells. Copy the table to a new workbook, or save it as CSV."
                )


def _fill_merged(ranges: list[tuple[int, int, int]], leftmost: int, sheet: _Sheet, numbers: pd.DataFrame) -> None:
    """A value that is merged down several rows is each row's. A row that is otherwise empty is no one."""
    is_filled = sheet.text.ne("").any(axis=1).to_numpy(bool)
    sources: dict[int, np.ndarray] = {}
    for column, first, last in ranges:
        if first >= sheet.header.end and 0 <= (at := column - leftmost) < numbers.shape[1]:
            if at not in sources:
                sources[at] = np.arange(len(numbers))
            sources[at][first : last + 1] = first
    for at, source in sources.items():
        rows = np.where(is_filled, source, np.arange(len(source)))
        for cells in (sheet.text, numbers):
            cells.isetitem(at, cells.iloc[rows, at].array)


def _sheets(book: fastexcel.ExcelReader, expected: Sequence[str], options: ReadOptions) -> list[_Sheet]:
    """The sheet that is named, or else each visible one that has a header."""
    names = [name for name in book.sheet_names if options.sheet is None or folded(name) == folded(options.sheet)]
    if options.sheet is not None and not names:
        raise DataError(f"there is no sheet {options.sheet!r}. {suggestion(options.sheet, book.sheet_names)}")
    sheets, faults = [], []
    for name in names:
        loaded = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if loaded.width and (options.sheet is not None or loaded.visible == "visible"):
            try:
                limits.check_width(loaded.width)
                text = _text(loaded)
                sheets.append(_Sheet(name, text, choose_header(_top_rows(text, options), expected, options)))
            except DataError as fault:
                faults.append(fault)
    if not sheets:
        raise faults[0] if faults else DataError("the sheet is empty. Name the one that has the table with --sheet.")
    return sheets


def _only_candidate(sheets: list[_Sheet], expected: Sequence[str]) -> _Sheet:
    most = max(sheet.header.holds(expected) for sheet in sheets)
    best = [sheet for sheet in sheets if sheet.header.holds(expected) == most]
    if len(best) > 1:
        names = listing((sheet.name for sheet in best), 20)
        raise DataError(f"the table could be on any of the sheets {names}. Name one with --sheet.")
    return best[0]


def _text(sheet: fastexcel.ExcelSheet) -> pd.DataFrame:
    batch, faults = sheet.to_arrow_with_errors()
    columns = [column.to_numpy(zero_copy_only=False) for column in batch.columns]
    # A formula's error would pass for an empty cell. Only #N/A means that there is no value.
    for fault in faults.errors if faults else ():
        row, at = fault.position
        columns[at][row] = "#N/A" if "Error(NA)" in fault.detail else "#ERROR!"
    return pd.DataFrame(dict(enumerate(columns)), dtype=TEXT).fillna("")


def _top_rows(text: pd.DataFrame, options: ReadOptions) -> list[Header]:
    places = places_searched(options)
    cells = text.iloc[places.start : places.stop].to_numpy().tolist()
    rows = (Header(names, start, start + 1) for start, names in zip(places, cells, strict=False))
    return [row for row in rows if row.filled]


def _cells(text: pd.Series, numbers: pd.Series) -> pd.Series:
    """A column of numbers alone or dates alone has that type, and any other is text."""
    filled, numeric = text.ne("").to_numpy(bool), matches(text, _NUMBER_CELL) & numbers.notna()
    numeric &= ~(text.str.endswith("0") & text.str.contains(".", regex=False)).to_numpy(bool)  # 50.500 was typed
    if filled.any() and numeric[filled].all():
        whole = (numbers[filled] % 1 == 0).all()
        return numbers.astype(pd.ArrowDtype(pa.int64() if whole else pa.float64()))
    if filled.any() and matches(text[filled], _DATE_CELL).all():
        with suppress(pa.ArrowInvalid):  # Text can look like a date, and be none.
            moments = pa.array(text.where(filled)).cast(pa.timestamp("us"))
            days = text[filled].str.endswith(" 00:00:00").all()
            return pd.Series(pd.arrays.ArrowExtensionArray(moments.cast(pa.date32()) if days else moments), text.index)
    # As text, fastexcel rounds numbers to nine places.
    rounded = numeric & (pd.to_numeric(text.where(numeric)).astype(float) != numbers)
    return text.mask(rounded, numbers[rounded].map(str).astype(TEXT))
