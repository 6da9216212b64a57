"""Reading a table from a file, guided by the names and kinds of the columns that are expected."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fairtwin.errors import DataError, listing, suggestion
from fairtwin.tables.cells import TEXT
from fairtwin.tables.delimited import decode_lines, find_header, folded, given_header, parse_rows
from fairtwin.tables.interpreting import Expected, FileTable, interpret
from fairtwin.tables.options import NO_OPTIONS, ReadOptions
from fairtwin.tables.writing import PARQUET_SUFFIXES, SEPARATOR_BY_SUFFIX, unguarded

_UCI_SUFFIXES = (".train", ".test")


def read_table(
    path: str | os.PathLike[str],
    *,
    expected: Sequence[str] = (),
    numbers: Collection[str] = (),
    texts: Collection[str] = (),
    only_expected: bool = False,
    options: ReadOptions = NO_OPTIONS,
) -> FileTable:
    """Read a CSV, TSV or Parquet file, or raise a `DataError` that names the place and the remedy.

    Args:
        path: The file.
        expected: Columns that must be there. They locate the header, and lend it their spelling.
        numbers: Columns known to hold numbers.
        texts: Columns known to hold text, whatever it looks like.
        only_expected: Leave all other columns untyped and unchecked.
        options: Settings for a file that is ambiguous.
    """
    try:
        cells, separator = _read_cells(Path(path), expected, options)
        cells.columns = _column_names(list(cells.columns), [*expected, *numbers, *texts], only_expected)
        _require(expected, list(cells.columns), is_text=separator is not None)
        if cells.empty:
            raise DataError("the table has a header but no rows. It needs at least one.")
        known = Expected(expected, numbers, texts, only=only_expected)
        return interpret([cells], known, options, separator).apply(cells)[0]
    except DataError as error:
        raise DataError(f"Cannot read {path}: {error}") from None
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions.") from None


def _read_cells(path: Path, expected: Sequence[str], options: ReadOptions) -> tuple[pd.DataFrame, str | None]:
    """The cells under the file's own names, and the separator if the file is text."""
    if path.is_dir():
        raise DataError("it is a folder. Name a .csv, .tsv or .parquet file.")
    if not path.exists():
        raise DataError("there is no such file. Check the path.")
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return _read_parquet(path), None
    if path.suffix.lower() not in (*SEPARATOR_BY_SUFFIX, *_UCI_SUFFIXES):
        raise DataError("a table's name must end in .csv, .tsv, .txt, .data or .parquet. Save it as CSV or Parquet.")
    return _read_text(path, expected, options)


def _read_text(path: Path, expected: Sequence[str], options: ReadOptions) -> tuple[pd.DataFrame, str]:
    lines = decode_lines(path.read_bytes(), options.encoding)
    if options.names:
        header = given_header(lines, options.names, options.separators, options.header_row)
    else:
        header = find_header(lines, expected, options.separators, options.header_row)
    names = unguarded(pd.Series(header.names, dtype=TEXT)).tolist()
    if not {folded(name) for name in names} & {folded(name) for name in expected}:
        # Under a row that is not the header, any complaint about the other rows would mislead.
        _require(expected, names, is_text=True)
    grid = parse_rows(lines, header)
    _refuse_totals(grid)
    # Spreadsheets save unused columns around a table.
    kept = {at: name for at, name in enumerate(names) if name.strip() or grid.iloc[:, at].str.strip().ne("").any()}
    cells = pd.DataFrame({at: unguarded(grid.iloc[:, at]) for at in kept})
    return cells.set_axis(list(kept.values()), axis="columns"), header.separator


def _refuse_totals(grid: pd.DataFrame) -> None:
    """A spreadsheet's row of totals would pass for a person with very large values."""
    if len(grid) < 2:
        return
    last = grid.iloc[-1].str.strip()
    filled = last[last != ""]
    labelled = folded(filled.iloc[0]).rstrip(":") in ("total", "totals", "grand total", "sum")
    if labelled and grid[filled.index[0]].str.strip().eq(filled.iloc[0]).sum() == 1:
        raise DataError(f"line {grid.index[-1]} starts with {filled.iloc[0]!r}, so it is a row of totals. Remove it.")


def _read_parquet(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        try:
            stored = pq.ParquetFile(file).read()
        except (pa.ArrowException, OSError, ValueError):
            raise DataError("it is damaged, or is not Parquet. Export it again; if it is text, name it .csv.") from None
    # pandas stores an unnamed index as a column, which the user never saw as one.
    kept = [at for at, name in enumerate(stored.column_names) if not name.startswith("__index_level_")]
    cells = pd.DataFrame({at: pd.arrays.ArrowExtensionArray(_without_views(stored.column(at))) for at in kept})
    cells.index = pd.RangeIndex(1, len(cells) + 1, name="row")
    return cells.set_axis([stored.column_names[at] for at in kept], axis="columns")


def _without_views(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """pandas cannot work with Arrow's view types, which hold the same values as the plain ones."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return column.cast(plain[column.type]) if column.type in plain else column


def _column_names(header: list[str], known: Sequence[str], only_known: bool) -> list[str]:
    """One distinct name for each column, spelt as in `known` where it is one of those."""
    written = [name if name in known else name.strip() or f"column_{at}" for at, name in enumerate(header, 1)]
    respelt = {folded(name): name for name in known if name not in written}
    names = [name if name in known else respelt.get(folded(name), name) for name in written]
    distinct: list[str] = []
    for at, name in enumerate(names, 1):
        if name in distinct and (name in known or not only_known):
            raise DataError(f"columns {names.index(name) + 1} and {at} are both named {name!r}. Rename one of them.")
        unused = name
        while unused in distinct or (unused != name and unused in names):
            unused += f"_{at}"
        distinct.append(unused)
    return distinct


def _require(expected: Sequence[str], names: list[str], *, is_text: bool) -> None:
    absent = [name for name in dict.fromkeys(expected) if name not in names]
    if not absent:
        return
    spare = [name[:60] for name in names if name not in expected]
    hints = dict.fromkeys(suggestion(name, spare).replace("The choices", "The other columns") for name in absent[:3])
    message = f"there is no column {listing(absent)}. {' '.join(hints) if spare else 'Add it to the table.'}"
    if is_text and len(absent) == len(set(expected)):
        message += " If that is not the header, pass --header-row or --separator, or --names if the file has none."
    raise DataError(message)
