"""Public data sets, read into tables with a starting set of assumptions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from fairtwin.assumptions import Assumptions
from fairtwin.datasets import sources
from fairtwin.errors import DataError, suggestion

_ADULT_COLUMNS = {
    "age": "int64",
    "workclass": str,
    "fnlwgt": "int64",
    "education": str,
    "education_num": "int64",
    "marital_status": str,
    "occupation": str,
    "relationship": str,
    "race": str,
    "sex": str,
    "capital_gain": "int64",
    "capital_loss": "int64",
    "hours_per_week": "int64",
    "native_country": str,
    "income": str,
}
_ADULT_BINARY_COLUMNS = (
    "Age Workclass Education Marital_Status Occupation Relationship Race Sex Hours_Per_Week Native_Country Income"
)
_ADULT_UNAFFECTED = ("age", "race", "native_country")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features with the protected columns among them, the target, and assumptions to start from."""

    X: pd.DataFrame = field(repr=False)
    y: pd.Series = field(repr=False)
    assumptions: Assumptions


def load_adult(part: Literal["train", "test"] = "train") -> Dataset:
    """UCI Adult (Becker and Kohavi, 1996), with its missing cells kept.

    It has 32,561 rows, or 16,281 for "test". The target is `income`, ">50K" or "<=50K".
    Left out are `fnlwgt`, a survey weight, and `education`, which `education_num` repeats in order.
    """
    if part not in sources.ADULT:
        raise DataError(f"Adult has no part {part!r}. {suggestion(str(part), sources.ADULT)}")
    # UCI's own test file opens with a line that starts with "|".
    options = {"names": list(_ADULT_COLUMNS), "skipinitialspace": True, "na_values": "?", "comment": "|"}
    table = _read(sources.ADULT[part], _ADULT_COLUMNS, **options).drop(columns=["fnlwgt", "education"])
    table["income"] = table["income"].str.removesuffix(".")
    return _split(table, Assumptions("sex", "income", unaffected=_ADULT_UNAFFECTED, favourable=">50K"))


def load_adult_binary() -> Dataset:
    """Adult as 65,123 rows of 0/1 columns, as released by Zuo, Khalili and Zhang. `sex` is 1 for male."""
    names = _ADULT_BINARY_COLUMNS.split()
    table = _read(
        sources.ADULT_BINARY, dict.fromkeys(names, "int64"), sep="\t", header=None, skiprows=1, names=["row", *names]
    )
    stated = Assumptions("sex", "income", unaffected=_ADULT_UNAFFECTED, favourable=1)
    return _split(table.rename(columns=str.lower), stated)


def load_law_school() -> Dataset:
    """The LSAC National Longitudinal Bar Passage Study (Wightman, 1998).

    It has the `sex`, `race`, `LSAT` and `UGPA` of 21,791 students. The target, `ZFYA`, is the first-year average.
    """
    table = _read(sources.LAW_SCHOOL, {"sex": "int64", "race": str, "LSAT": float, "UGPA": float, "ZFYA": float})
    table["sex"] = table["sex"].map({1: "female", 2: "male"})
    return _split(table, Assumptions("sex", "ZFYA", unaffected="race"))


def load_movielens() -> pd.DataFrame:
    """MovieLens 100K (Harper and Konstan, 2015): user, item, rating, and time in Unix seconds."""
    names = ["user", "item", "rating", "time"]
    return _read(sources.MOVIELENS, dict.fromkeys(names, "int64"), sep="\t", names=names)


def _read(source: sources.PublicFile, dtypes: Mapping[str, object], **options: Any) -> pd.DataFrame:
    path = sources.locate(source)
    try:
        return pd.read_csv(path, dtype=dtypes, **options)[list(dtypes)]
    except (ValueError, KeyError) as error:
        raise DataError(f"{path} is not in the published layout. Replace it from {source.url}.") from error


def _split(table: pd.DataFrame, stated: Assumptions) -> Dataset:
    return Dataset(table.drop(columns=stated.target), table[stated.target], stated)
