"""What the fair estimators and the transformer share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fairtwin.arrays import Floats
from fairtwin.assumptions import Assumptions
from fairtwin.causal.draws import shared_draws
from fairtwin.causal.engine import TwinSource
from fairtwin.causal.model import require_assumptions, require_causal_model
from fairtwin.regression.design import Design
from fairtwin.running import check_count, seed_of
from fairtwin.tables import frames
from fairtwin.tables.groups import count_groups
from fairtwin.tables.schema import Table, infer_schema
from fairtwin.tables.target import check_target_absent


class TwinEstimator(BaseEstimator):
    assumptions: Assumptions
    causal_model: Any
    draws: int
    random_state: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _read_training(self, X: Any, y: Any) -> Table:
        stated = require_assumptions(self.assumptions)
        check_count(self.draws, "draws")
        check_target_absent(X, stated, y)
        return infer_schema(X, stated).encode(X)

    def _fit_source(self, table: Table, design: Design) -> tuple[TwinSource, Floats]:
        """Fit the causal model and note the table's layout. Returns the model, and the draws that rows share."""
        model = require_causal_model(self.causal_model, self.assumptions)
        self.groups_, self.seed_ = count_groups(table), seed_of(self.random_state)
        source = model.fit_source(self.assumptions, table, design, self.seed_)
        self.schema_, self.structure_, self.n_features_in_ = table.schema, source.structure, len(table.schema.names)
        self.__dict__.pop("feature_names_in_", None)
        if frames.is_named(table.source):
            self.feature_names_in_ = np.array(table.schema.names, dtype=object)
        return source, shared_draws(self.draws, source.uniforms, self.seed_)

    def _read(self, X: Any) -> Table:
        check_is_fitted(self)
        table = self.schema_.encode(X)
        self.groups_.report_unseen(self.groups_.of(table.values))
        return table
