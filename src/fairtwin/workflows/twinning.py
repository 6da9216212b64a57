"""The twins of a file's rows, written as the file writes its own."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import clone

from fairtwin.arrays import Integers
from fairtwin.assumptions import Assumptions
from fairtwin.causal.model import CausalModel
from fairtwin.tables.cells import holds_text
from fairtwin.tables.groups import count_groups
from fairtwin.tables.notation import Notation
from fairtwin.tables.reading import FileTable
from fairtwin.tables.schema import infer_schema
from fairtwin.workflows.outputs import check_unused


def make_twins(
    source: FileTable,
    stated: Assumptions,
    group: Mapping[str, str],
    *,
    causal_model: CausalModel | None = None,
    draws: int = 1,
    seed: int = 0,
    prefix: str = "",
) -> pd.DataFrame:
    """Each row's twins in `group`, or in every other group if that is empty, in the order of the rows.

    Unless there is simply one twin for each row, added columns say which twin each is.
    """
    wanted = {"twin_of": not group or draws > 1, "twin_group": not group, "twin_draw": draws > 1}
    added = [name for name, is_wanted in wanted.items() if is_wanted]
    check_unused([prefix + name for name in added], source.cells)
    table = infer_schema(source.table, stated).encode(source.table)
    groups = count_groups(table)
    if group:
        groups.parse(group)  # A misspelt group should not have to wait for the fit.
    model = clone(causal_model or CausalModel()).set_params(assumptions=stated, random_state=seed).fit(source.table)
    if group:
        parts = [_in_group(model, source, np.arange(len(table)), group, draws)]
    else:
        own = groups.of(table.values)
        parts = [_in_group(model, source, np.flatnonzero(own != g), groups.labels(g), draws) for g in groups.seen]
    twins, labels = (pd.concat(frames, ignore_index=True) for frames in zip(*parts, strict=True))
    rows = labels["twin_of"].to_numpy() - 1
    cells = pd.DataFrame({name: _cells(source.cells[name], source.table[name], twins[name], rows) for name in twins})
    return pd.concat([cells, labels[added].add_prefix(prefix)], axis="columns").take(np.argsort(rows, kind="stable"))


def _in_group(
    model: CausalModel, source: FileTable, rows: Integers, group: Mapping[str, str], draws: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    labels = {
        "twin_of": np.repeat(rows + 1, draws),
        "twin_group": ", ".join(group.values()),
        "twin_draw": np.tile(np.arange(draws) + 1, len(rows)),
    }
    return model.twins(source.table.iloc[rows], group, draws=draws), pd.DataFrame(labels)


def _cells(cells: pd.Series, values: pd.Series, twins: pd.Series, rows: Integers) -> pd.Series:
    """The twins' values as cells: the person's own if it is unchanged, else another with that value, else new."""
    codes = pd.factorize(pd.concat([values, twins], ignore_index=True), use_na_sentinel=False)[0]
    own, wanted = codes[: len(values)], codes[len(values) :]
    first = np.unique(codes, return_index=True)[1][wanted]
    is_new = first >= len(values)
    result = cells.take(np.where(is_new | (wanted == own[rows]), rows, first)).reset_index(drop=True)
    if is_new.any():
        result[is_new] = _new_cells(twins[is_new], cells, values)
    return result


def _new_cells(fresh: pd.Series, cells: pd.Series, values: pd.Series) -> pd.api.extensions.ExtensionArray:
    if holds_text(cells):
        text = cells[values.notna()]
        notation = Notation(
            "number", "," if text.str.contains(",").any() else ".", percent=text.str.contains("%").any()
        )
        return pd.array(notation.write(fresh), dtype=cells.dtype)
    return pd.arrays.ArrowExtensionArray(pa.array(fresh).cast(cells.dtype.pyarrow_dtype, safe=False))
