"""Writing a table to a CSV, TSV or Parquet file, and checking the destination beforehand."""

import os
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fairtwin.atomic import replacing
from fairtwin.errors import DataError
from fairtwin.tables.cells import NUMBER, TEXT

PARQUET_SUFFIXES = (".parquet", ".pq")
SEPARATOR_BY_SUFFIX = {".csv": ",", ".tsv": "\t", ".txt": ",", ".data": ","}

# Text that already has apostrophes before the sign gains one more, so that reading can always take one off.
_FORMULA = r"'*\s*[=+@-]"


def check_output(path: str | os.PathLike[str], *inputs: str | os.PathLike[str] | None) -> None:
    """Raise now if `path` could not be written later, or would replace one of `inputs`."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise DataError(f"Cannot write {path}: the folder {target.parent} does not exist. Create it first.")
    if not os.access(target.parent, os.W_OK):
        raise DataError(f"Cannot write {path}: the folder {target.parent} is read-only. Choose another.")
    if not target.exists():
        return
    if not target.is_file():
        raise DataError(f"Cannot write {path}: it is not an ordinary file. Name a file to write.")
    for source in inputs:
        if source is not None and Path(source).exists() and target.samefile(source):
            raise DataError(f"Cannot write {path}: it would replace the input {source}. Choose another name.")


def check_table_output(path: str | os.PathLike[str], *inputs: str | os.PathLike[str] | None) -> None:
    """`check_output`, for a path whose extension must also name a format that `write_table` has."""
    check_output(path, *inputs)
    if Path(path).suffix.lower() not in (*SEPARATOR_BY_SUFFIX, *PARQUET_SUFFIXES):
        raise DataError(f"Cannot write a table to {path}. End the name with .csv, .tsv or .parquet.")


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write `frame` without its index, in the format that the extension names: all of it or nothing."""
    check_table_output(path)
    suffix = Path(path).suffix.lower()
    try:
        with replacing(path) as scratch, scratch.open("wb") as file:
            if suffix in PARQUET_SUFFIXES:
                # pandas cannot read its own description of some Arrow dtypes, such as lists.
                pq.write_table(pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata(), file)
            else:
                write_text(frame, file, SEPARATOR_BY_SUFFIX[suffix])
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from error
    except pa.ArrowException as error:
        raise DataError(f"Cannot write {path}: {error}. Give each column one type, or write a .csv file.") from error


def write_text(frame: pd.DataFrame, file: IO[bytes], separator: str = ",") -> None:
    _for_spreadsheets(frame).to_csv(file, mode="wb", sep=separator, index=False, lineterminator="\n")


def guarded(text: pd.Series) -> pd.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = text.str.match(_FORMULA, na=False) & ~text.str.fullmatch(rf"\s*{NUMBER}\s*", na=False)
    return text.mask(risky, "'" + text)


def unguarded(text: pd.Series) -> pd.Series:
    """Undo `guarded`."""
    if not text.str.startswith("'").any():
        return text
    return text.str.replace(f"^'({_FORMULA})", r"\1", regex=True)


def _for_spreadsheets(frame: pd.DataFrame) -> pd.DataFrame:
    safe = frame.copy(deep=False)
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype.kind not in "biufmM":
            text = column.astype(object).map(str, na_action="ignore").astype(TEXT)
            # The csv module can leave a lone carriage return unquoted, which splits the row.
            text = text.str.replace(r"\r\n?", "\n", regex=True)
            safe.isetitem(position, guarded(text).array)
    return safe.set_axis(guarded(pd.Series(map(str, frame.columns), dtype=TEXT)).tolist(), axis="columns")
