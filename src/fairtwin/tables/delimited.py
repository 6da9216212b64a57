"""From the bytes of a CSV or TSV file to a grid of text, with each row's line number."""

import csv
import io
import tempfile
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import charset_normalizer
import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from fairtwin.errors import DataError
from fairtwin.tables.cells import TEXT

SEPARATORS = (",", "\t", ";", "|")

# In order of preference: nearly any bytes are valid cp1252, and few are UTF-8 by accident.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_LINES_SEARCHED = 100
_MOST_HEADER_LINES = 20

# With the default `nullstr`, duckdb accepts a row that is too long if it ends in empty cells.
_PARSE = """
    SELECT * FROM read_csv($path, columns = $columns, delim = $separator, quote = '"', escape = '"', header = false,
        auto_detect = false, new_line = '\\n', nullstr = chr(1), store_rejects = true, parallel = false,
        hive_partitioning = false)
"""


@dataclass(frozen=True)
class Header:
    names: Sequence[str]
    separator: str
    end: int  # how many lines come before the data


def folded(name: str) -> str:
    """A column's name without the differences that do not count: case and padding."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def decode_lines(content: bytes, encoding: str | None) -> list[str]:
    """The lines of a text file, whatever ends them."""
    text = _decode_as(content, encoding) if encoding else _decode(content)
    if text is None or "\0" in text:
        raise DataError(
            "this is not text in UTF-8, UTF-16 or cp1252. Save the table as CSV, "
            "or name its encoding, as in --encoding utf-16-le."
        )
    text = text.lstrip("\ufeff").removesuffix("\x1a")
    if not text.strip():
        raise DataError("the file is empty. It needs a header and at least one row.")
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _decode(content: bytes) -> str | None:
    # The threshold is for prose, and would reject a table full of punctuation.
    matches = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    return next((str(match) for name in _ENCODINGS for match in matches if name in match.could_be_from_charset), None)


def _decode_as(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except LookupError:
        raise DataError(f"--encoding {encoding!r} is not known. Try utf-8, utf-16 or cp1252.") from None
    except UnicodeError as error:
        raise DataError(f"this is not {encoding} text ({error}). Change --encoding, or leave it out.") from None


def find_header(
    lines: list[str], expected: Collection[str], separators: Sequence[str], header_row: int | None
) -> Header:
    """The row that holds most of the expected names, or else the first row with several cells."""
    rows = _top_rows(lines, separators, header_row)
    wanted = {folded(name) for name in expected}

    def rank(row: Header) -> tuple[int, bool, int, int]:
        filled = [folded(name) for name in row.names if name.strip()]
        return len(wanted.intersection(filled)), len(filled) > 1, -row.end, len(row.names)

    return max(rows, key=rank)


def given_header(lines: list[str], names: Sequence[str], separators: Sequence[str], header_row: int | None) -> Header:
    """A header of the user's `names`, which replace the row at `header_row` if there is one."""
    rows = _top_rows(lines, separators, header_row)
    first = max(rows, key=lambda row: (len(row.names) > 1, -row.end, len(row.names) == len(names), len(row.names)))
    if len(first.names) != len(names):
        raise DataError(
            f"--names gives {len(names)} names, but line {first.end} has {len(first.names)} cells. "
            "Give one name for each column, or pass --separator."
        )
    is_header = header_row is not None or list(map(folded, first.names)) == list(map(folded, names))
    start = first.end - 1 - sum(cell.count("\n") for cell in first.names)
    return replace(first, names=names, end=first.end if is_header else start)


def _top_rows(lines: list[str], separators: Sequence[str], header_row: int | None) -> list[Header]:
    """Every way to read one of the first lines as a header."""
    starts = [header_row - 1] if header_row else range(min(len(lines), _LINES_SEARCHED))
    rows = []
    for start in starts:
        # The csv module refuses a cell beyond its limit, and no header is that long.
        piece = "\n".join(lines[start : start + _MOST_HEADER_LINES])[: csv.field_size_limit()]
        for separator in separators:
            reader = csv.reader(io.StringIO(piece), delimiter=separator, skipinitialspace=separator != " ")
            rows.append(Header(next(reader, []), separator, start + reader.line_num))
    rows = [row for row in rows if "".join(row.names).strip(" " + "".join(separators))]
    if not rows:
        where = f"line {header_row} is" if header_row else f"the first {_LINES_SEARCHED} lines are"
        raise DataError(f"{where} empty. Pass --header-row with the line that holds the column names.")
    return rows


def parse_rows(lines: list[str], header: Header) -> pd.DataFrame:
    """The text of each row below the header, indexed by line. Blank rows are left out."""
    body, width = lines[header.end :], len(header.names)
    content = ("\n".join(body) + "\n").encode()
    grid, rejects = _parse(content, header.separator, width)
    skipped = {at for at, line in enumerate(body) if not line}
    skipped |= _blank_rejects(content, rejects, body, header)
    starts, end = _first_lines(grid, skipped)
    # duckdb reports nothing for a quote that is still open at the end of the file, and drops those lines.
    for at in range(end, len(body)):
        if at not in skipped:
            raise DataError(_describe("QUOTE", header.end + at + 1, body[at], header))
    grid.index = pd.Index(starts + header.end + 1, name="line")
    filled = np.any([grid[column].str.strip().ne("").to_numpy(bool) for column in grid], axis=0)
    return grid[filled]


def _parse(content: bytes, separator: str, width: int) -> tuple[pd.DataFrame, list[tuple[int, str]]]:
    offline: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=offline) as database:
        # duckdb reads UTF-8 from a path, and takes any * or [ in the user's own path as a pattern.
        path = Path(folder, "rows.csv")
        path.write_bytes(content)
        columns = {str(position): "VARCHAR" for position in range(width)}
        try:
            rows = database.sql(_PARSE, params={"path": str(path), "columns": columns, "separator": separator})
            grid = pa.table(rows).to_pandas(types_mapper=lambda _: TEXT).fillna("")
        except duckdb.Error as error:
            reason = str(error).splitlines()[0]
            raise DataError(f"the rows cannot be parsed ({reason}). Check the quotes, and --separator.") from None
        rejects = database.sql("SELECT line_byte_position, min(error_type) FROM reject_errors GROUP BY 1 ORDER BY 1")
        return grid, rejects.fetchall()


def _blank_rejects(content: bytes, rejects: list[tuple[int, str]], body: list[str], header: Header) -> set[int]:
    """The rejected lines that hold nothing. Any other is an error."""
    breaks = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n"))
    blank = set()
    for position, fault in rejects:
        # duckdb's own line numbers miss the line breaks inside quoted cells.
        at = int(np.searchsorted(breaks, position - 1))
        while at < len(body) - 1 and not body[at]:
            at += 1
        if body[at].replace(header.separator, "").strip():
            raise DataError(_describe(fault, header.end + at + 1, body[at], header))
        blank.add(at)
    return blank


def _describe(fault: str, number: int, line: str, header: Header) -> str:
    shown = repr(line if len(line) <= 60 else line[:60] + "...")
    if "COLUMNS" in fault:
        return (
            f"line {number} has {'more' if 'MANY' in fault else 'fewer'} cells than the {len(header.names)} of the "
            f"header: {shown}. Correct or remove the line, and put quotes around a cell that holds "
            f"{header.separator!r}. If the line is right, pass --separator or --header-row."
        )
    if "SIZE" in fault:
        return f"line {number} is too long to be a row: {shown}. Shorten it, or close its quote."
    return f'line {number} has a quote that is not closed: {shown}. Close it, and write a quote inside a cell as "".'


def _first_lines(grid: pd.DataFrame, skipped: set[int]) -> tuple[np.ndarray, int]:
    """The line on which each row starts, counted from 0, and the line after the last row."""
    spans = np.ones(len(grid), dtype=np.int64)
    for column in grid:
        if grid[column].str.contains("\n", regex=False).any():
            spans += grid[column].str.count("\n").to_numpy(np.int64)
    starts, at = [], 0
    for span in spans.tolist():
        while at in skipped:
            at += 1
        starts.append(at)
        at += span
    return np.array(starts, dtype=np.int64), at
