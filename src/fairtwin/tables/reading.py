"""Reading a table from a file, guided by the names and kinds of the columns that are expected."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fairtwin.errors import DataError, listing, suggestion
from fairtwin.tables.cells import TEXT, Spelling, as_text, holds_text, marks_proved, on_rows, present, typed
from fairtwin.tables.delimited import SEPARATORS, decode_lines, find_header, folded, given_header, parse_rows
from fairtwin.tables.writing import PARQUET_SUFFIXES, SEPARATOR_BY_SUFFIX, unguarded

_UCI_SUFFIXES = (".train", ".test")
_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """What to do where a file cannot speak for itself. Each is a command-line flag of the same name.

    Attributes:
        separator: The character between cells, or `tab` or `space`.
        decimal: The decimal mark, `.` or `,`.
        encoding: The text encoding, such as `cp1250`.
        header_row: The line that holds the column names, counted from 1.
        names: Column names for a file that has none. With `header_row`, they replace that line.
        missing: More cell values that mean "no value".
        date_order: `dmy` or `mdy`, for dates such as 03/04/2025.
    """

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    names: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    date_order: str | None = None

    def __post_init__(self) -> None:
        if any(len(separator) != 1 or separator in '"\r\n' for separator in self.separators):
            raise DataError(f"--separator must be one character, 'tab' or 'space', not {self.separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise DataError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.header_row is not None and self.header_row < 1:
            raise DataError(f"--header-row counts lines from 1, so it cannot be {self.header_row}.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise DataError(f"--date-order must be 'dmy' or 'mdy', not {self.date_order!r}.")

    @property
    def separators(self) -> Sequence[str]:
        """The separators that the file may have."""
        return SEPARATORS if self.separator is None else [_SEPARATOR_WORDS.get(self.separator, self.separator)]


@dataclass(frozen=True)
class FileTable:
    """Two views of a file, with the same columns, and indexed by `line` (text) or `row` (Parquet) from 1.

    Attributes:
        cells: Each column as the file had it, to pass through to an output file.
        table: Each column typed for modelling.
    """

    cells: pd.DataFrame
    table: pd.DataFrame


def read_table(
    path: str | os.PathLike[str],
    *,
    expected: Sequence[str] = (),
    numbers: Collection[str] = (),
    texts: Collection[str] = (),
    only_expected: bool = False,
    options: ReadOptions = ReadOptions(),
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
        wanted = [name for name in cells if name in expected or not only_expected]
        return FileTable(cells, _typed_table(cells, wanted, numbers, texts, separator, options))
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


def _typed_table(
    cells: pd.DataFrame,
    wanted: Sequence[str],
    numbers: Collection[str],
    texts: Collection[str],
    separator: str | None,
    options: ReadOptions,
) -> pd.DataFrame:
    written = {name: present(cells[name], options.missing) for name in cells if holds_text(cells[name])}
    marks = marks_proved(values for name, values in written.items() if name not in texts)
    spelling = Spelling(options.decimal, options.date_order, marks, point_is_usual=separator != ";")
    columns = dict(cells.items())
    for name in wanted:
        if name in texts:
            values = written[name] if name in written else present(_printed(cells[name]), options.missing)
            columns[name] = as_text(values, cells.index)
            continue
        if name in written:
            column = typed(written[name], cells.index, spelling, is_number=name in numbers)
        else:
            column = _from_arrow(cells[name], spelling, is_number=name in numbers)
        columns[name] = _without_markers(column, options.missing)
    return pd.DataFrame(columns, index=cells.index)


def _printed(column: pd.Series) -> pd.Series:
    """A Parquet column as the text that a CSV file would have. A code stored as 1.0 is "1"."""
    values = pa.array(column).to_pylist()
    whole = [int(value) if isinstance(value, float) and value.is_integer() else value for value in values]
    return pd.Series([None if value is None else str(value) for value in whole], column.index, TEXT, column.name)


def _from_arrow(column: pd.Series, spelling: Spelling, *, is_number: bool) -> pd.Series:
    """A Parquet column that is not text, in the dtype that modelling uses."""
    stored = column.dtype.pyarrow_dtype
    if pa.types.is_integer(stored) and stored != pa.uint64():
        return on_rows(column.dropna().astype("int64"), column.index)
    if pa.types.is_floating(stored) or pa.types.is_decimal(stored) or pa.types.is_null(stored):
        return pa.array(column).cast(pa.float64(), safe=False).to_pandas().set_axis(column.index)
    if pa.types.is_boolean(stored):
        return column.astype("boolean" if column.hasnans else "bool")
    if (is_number and not pa.types.is_duration(stored)) or stored == pa.uint64():
        return typed(present(_printed(column)), column.index, spelling, is_number=is_number)
    if pa.types.is_nested(stored):
        raise DataError(f"column {column.name!r} holds {stored}, not single values. Pass --ignore {column.name}.")
    if pa.types.is_dictionary(stored) and not stored.ordered:
        return as_text(present(_printed(column)), column.index)
    if pa.types.is_timestamp(stored) and stored.tz:
        column = column.dt.tz_convert(None)
    return pa.array(column).to_pandas(date_as_object=False).set_axis(column.index)


def _without_markers(column: pd.Series, missing: Collection[str]) -> pd.Series:
    """Apply `missing` by value, so that -999 covers -999.0, and a Parquet column too."""
    if not missing:
        return column
    if column.dtype.kind not in "if":
        return column.mask(column.isin(missing)) if column.dtype.kind == "O" else column
    codes = []
    for marker in missing:
        with suppress(ValueError):
            codes.append(float(marker))
    return on_rows(column[~column.isin(codes)], column.index)
