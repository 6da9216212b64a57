"""glum. It matches a data frame's columns by position, and names the terms that it made of them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fairtwin.adapters.base import Adapted, as_chances, columns_of, numbers_for, then
from fairtwin.adapters.formulas import design_levels, is_mentioned
from fairtwin.adapters.levels import Levels
from fairtwin.tables import frames


def adapt(model: Any) -> Adapted | None:
    from glum import BinomialDistribution

    if not hasattr(model, "coef_"):
        return None
    layout: dict[str, Any]
    if design := getattr(model, "X_model_spec_", None):
        call = partial(then, frames.as_frame, model.predict)
        layout = {"reads": partial(is_mentioned, str(design.formula)), "levels": partial(design_levels, design)}
    elif hasattr(model, "categorical_levels_"):  # it was fitted on a data frame
        names = tuple(dict.fromkeys(model.term_names_))
        call = partial(then, partial(_inputs, names, model.categorical_levels_), model.predict)
        layout = {"names": names, "levels": partial(_levels, model.categorical_levels_)}
    else:
        call = model.predict
        layout = {"width": model.n_features_in_}
    call = partial(then, call, np.atleast_1d)  # glum 3.2 gives one row a bare number
    if isinstance(model.family_instance, BinomialDistribution):
        return Adapted(model, chances=partial(then, call, as_chances), **layout)
    return Adapted(model, call, gives_numbers=True, **layout)


def _levels(stored: dict[str, list[Any]], _: Sequence[pd.DataFrame]) -> dict[str, Levels]:
    return Levels.by_name(stored.items())


def _inputs(names: tuple[str, ...], stored: dict[str, list[Any]], X: Any) -> pd.DataFrame:
    columns: dict[str, pd.Categorical | np.ndarray] = {}
    for name, cells in zip(names, columns_of(X), strict=True):
        columns[name] = pd.Categorical(cells) if name in stored else numbers_for("glum", cells)
    return pd.DataFrame(columns)
