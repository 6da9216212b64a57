"""What the fair estimators and the transformer share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fairtwin.assumptions import Assumptions
from fairtwin.causal.model import require_assumptions, require_causal_model
from fairtwin.causal.setting import Setting
from fairtwin.running import check_count, seed_of
from fairtwin.tables import frames
from fairtwin.tables.groups import count_groups
from fairtwin.tables.schema import Table, infer_schema
from fairtwin.tables.target import check_target_absent


class TwinEstimator(BaseEstimator):
    assumptions: Assumptions
    causal_model: Any
    divert: bool
    draws: int
    random_state: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _setting(self, X: Any, y: Any) -> Setting:
        stated = require_assumptions(self.assumptions)
        check_count(self.draws, "draws")
        check_target_absent(X, stated, y)
        table, model = infer_schema(X, stated).encode(X), require_causal_model(self.causal_model, stated)
        stated = stated.diverted() if self.divert else stated
        return Setting(stated, table, count_groups(table), model, seed_of(self.random_state))

    def _note_layout(self, setting: Setting) -> None:
        self.schema_, self.structure_, self.groups_ = setting.table.schema, setting.structure, setting.groups
        self.seed_, self.n_features_in_ = setting.seed, len(self.schema_.names)
        self.__dict__.pop("feature_names_in_", None)
        if frames.is_named(setting.table.source):
            self.feature_names_in_ = np.array(self.schema_.names, dtype=object)

    def _read(self, X: Any) -> Table:
        check_is_fitted(self)
        table = self.schema_.encode(X)
        self.groups_.report_unseen(self.groups_.of(table.values))
        return table
