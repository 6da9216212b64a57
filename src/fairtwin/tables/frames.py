"""Tables of any library in, and the same type out. In between they are pandas frames with text names."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from fairtwin.arrays import Integers
from fairtwin.errors import DataError, listing


def is_named(source: Any) -> bool:
    return nw.dependencies.is_into_dataframe(source)


def as_frame(source: Any, mentioned: Collection[str] = ()) -> pd.DataFrame:
    """View a table as a pandas frame.

    An array's columns are named "0", "1", ..., or "x0", "x1", ... if `mentioned` names them so.
    """
    if isinstance(source, pd.DataFrame):
        frame = source
    elif is_named(source):
        frame = _arrow(source).to_pandas(date_as_object=False, ignore_metadata=True)
        if nw.dependencies.is_polars_dataframe(source):  # an Enum lists its levels, and says nothing of an order
            frame = frame.assign(**{name: frame[name].cat.as_unordered() for name in frame.select_dtypes("category")})
    else:
        frame = _from_array(source)
        if any(f"x{place}" in mentioned for place in frame.columns):
            frame = frame.add_prefix("x")
    names = [str(name) for name in frame.columns.tolist()]
    if len(set(names)) < len(names):
        repeated = sorted({name for name in names if names.count(name) > 1})
        raise DataError(f"The table has more than one column named {listing(repeated)}. Rename or drop the copies.")
    return frame if names == frame.columns.tolist() else frame.set_axis(names, axis=1)


def _from_array(source: Any) -> pd.DataFrame:
    if sparse.issparse(source):
        raise DataError("A sparse matrix is not supported. Pass a data frame, or call .toarray() first.")
    array = _as_array(source)
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim != 2:
        raise DataError(
            f"Expected a table of rows and columns, and got {type(source).__name__} with {array.ndim} dimension(s). "
            "Reshape your data, or pass a pandas, polars or Arrow table (collect a lazy one first)."
        )
    if not array.shape[1]:
        raise DataError(f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required. Add its columns.")
    frame = pd.DataFrame(array)
    if array.dtype.kind in "OUS":  # one text column makes NumPy store the numbers as text too
        for place in frame.columns:
            frame[place] = _numbers_if_possible(frame[place])
    return frame


def _as_array(source: Any) -> np.ndarray:
    # Left to itself, NumPy would turn a list's numbers and missing cells into text.
    return np.asarray(source, dtype=object if isinstance(source, list | tuple) else None)


def _numbers_if_possible(cells: pd.Series) -> pd.Series:
    held = pd.api.types.infer_dtype(cells)
    if held == "boolean" or (held == "string" and cells.str.match(r"0\d", na=False).any()):  # codes, as in 02139
        return cells
    with suppress(ValueError, TypeError):
        return pd.to_numeric(cells.replace("nan", None))
    return cells


def as_series(values: Any, name: str) -> pd.Series:
    if isinstance(values, pd.Series):
        return values
    if nw.dependencies.is_into_series(values):
        values = nw.from_native(values, series_only=True).to_frame().to_native()
    if is_named(values) and (frame := as_frame(values)).shape[1] == 1:
        return frame.iloc[:, 0].rename(frame.columns[0] or None)
    array = _as_array(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise DataError(f"{name} should be a 1d array, with one value for each row, and has shape {array.shape}.")
    return pd.Series(array).infer_objects()


def taken(cells: pd.Series, index: Integers) -> pd.Series:
    """The cells at some places, numbered from 0. It is quicker than `iloc`, which takes their labels too."""
    return pd.Series(cells.array.take(index), dtype=cells.dtype, name=cells.name, copy=False)


def rebuild(
    source: Any, names: Sequence[str], index: Integers, changed: Mapping[str, pd.Series], keep: Sequence[str]
) -> Any:
    """The rows `index` and columns `keep` of `source`, whose columns are called `names`, with some replaced."""
    place_of = {name: place for place, name in enumerate(names)}
    places = [place_of[name] for name in keep]
    if isinstance(source, pd.DataFrame):
        columns = []
        for name, at in zip(keep, places, strict=True):
            cells = changed[name].array if name in changed else source.iloc[:, at].array.take(index)
            # pandas would guess a dtype for a bare array of objects.
            columns.append(pd.Series(cells, dtype=object) if pd.api.types.is_object_dtype(cells) else cells)
        result = pd.DataFrame(dict(enumerate(columns)), index=pd.RangeIndex(len(index)), copy=False)
        result.index, result.columns = source.index[index], source.columns[places]
        return result
    if is_named(source):
        return _rebuild_through_arrow(source, index, changed, keep)
    array = _as_array(source)
    if array.dtype.names:
        return rebuild(pd.DataFrame(array), names, index, changed, keep).to_records(index=False)
    fresh = {at: changed[name].to_numpy() for at, name in enumerate(keep) if name in changed}
    wide = object if array.dtype.kind in "OUS" else np.result_type(array, *fresh.values())
    result = array[np.ix_(index, np.array(places, dtype=int))].astype(wide)
    for at, values in fresh.items():
        result[:, at] = values
    return result


def _arrow(source: Any) -> pa.Table:
    return nw.from_native(source, eager_only=True).to_arrow()


def _rebuild_through_arrow(source: Any, index: Integers, changed: Mapping[str, pd.Series], keep: Sequence[str]) -> Any:
    original = nw.from_native(source, eager_only=True).select(list(keep))
    result = original[index]
    for name in set(keep) & set(changed):
        values = pa.array(changed[name], from_pandas=True)
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if isinstance(source, pa.Table):
            values = _cast_losslessly(values, source.schema.field(name).type)
        column = nw.from_arrow(pa.table({name: values}), backend=original.implementation)[name]
        if not isinstance(source, pa.Table) and _fits(changed[name], original.schema[name]):
            column = _cast_like(column, original[name])
        result = result.with_columns(column)
    return result.to_native()


def _cast_like(column: nw.Series, model: nw.Series) -> nw.Series:
    if model.implementation.is_polars():  # narwhals has no name for some of polars' dtypes
        return nw.from_native(column.to_native().cast(model.to_native().dtype), series_only=True)
    return column.cast(model.dtype)


def _cast_losslessly(values: pa.Array, kind: pa.DataType) -> pa.Array:
    with suppress(pa.ArrowException):
        if pa.types.is_dictionary(kind):
            return values.cast(kind.value_type).dictionary_encode().cast(kind)
        return values.cast(kind)
    return values


def _fits(values: pd.Series, dtype: Any) -> bool:
    if isinstance(dtype, nw.Enum):
        return set(values.dropna()) <= set(dtype.categories)
    if dtype.is_integer():
        return pd.api.types.is_numeric_dtype(values) and fits_integers(values.dropna().to_numpy(float), str(dtype))
    return bool(dtype != nw.Unknown)  # a column of nothing but nulls


def fits_integers(values: np.ndarray, dtype: str) -> bool:
    limits = np.iinfo(dtype.lower().replace("128", "64"))
    return bool(np.all((np.rint(values) == values) & (values >= limits.min) & (values <= limits.max)))


def with_column(source: Any, name: str, values: Any, series: pd.Series) -> Any:
    """A named table with one more column: `values`, which `series` holds too."""
    if isinstance(source, pd.DataFrame):
        return pd.concat([source, pd.Series(series.array, source.index, series.dtype, name)], axis=1)
    table = nw.from_native(source, eager_only=True)
    column = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(column, nw.Series) or column.implementation != table.implementation:
        column = nw.from_arrow(pa.table({name: pa.array(series, from_pandas=True)}), backend=table.implementation)[name]
    return table.with_columns(column.alias(name)).to_native()


def like(source: Any, values: np.ndarray, names: Sequence[str]) -> Any:
    """A table of numbers with the type of `source`, and its index."""
    if isinstance(source, pd.DataFrame):
        return pd.DataFrame(values, index=source.index, columns=list(names))
    if is_named(source):
        backend = nw.from_native(source, eager_only=True).implementation
        return nw.from_numpy(values, schema=list(names), backend=backend).to_native()
    return values


def name_rows(frame: pd.DataFrame | pd.Series, flagged: np.ndarray) -> str:
    """For a message: "row 3", or "lines 4, 9" if the index has a name such as "line"."""
    labels = frame.index[flagged].tolist()
    word = frame.index.name if frame.index.name == "line" else "row"
    return f"{word}{'s' * (len(labels) > 1)} {listing(labels, 5)}"
