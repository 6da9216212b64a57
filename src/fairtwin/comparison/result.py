"""What a comparison returns."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairtwin.atomic import written
from fairtwin.auditing.result import Result
from fairtwin.comparison.alternatives import alternative_of
from fairtwin.comparison.candidates import IN_SERVICE, Candidate, candidate_of
from fairtwin.comparison.figures import gain
from fairtwin.comparison.setup import Setup
from fairtwin.errors import FairtwinError, listing, notify
from fairtwin.estimators.predictors import FairClassifier, FairRegressor
from fairtwin.measure.figures import headline_figures
from fairtwin.measure.ranks import NOTABLE_MISS, Ranking
from fairtwin.measure.skill import Predictions
from fairtwin.storage import save
from fairtwin.tables import frames

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KEPT_SKILL = 0.5
_ENDS = {"estimate": "", "low": "_low", "high": "_high"}
_PLAIN = (
    "gap_left", "rank_error", "judge_error", "needs_protected", "baseline", "useless", "pareto", "method", "tolerance",
    "strength", "goal", "verdict",
)  # fmt: skip


class Comparison(Result):
    """The methods side by side. Printed, it gives the findings and a table; in a notebook, it shows the report."""

    def __init__(self, data: dict[str, Any], setup: Setup, ran: list[Candidate], rate: float | None) -> None:
        self._data = data
        self._setup = setup
        self._ran = ran
        self._rate = rate  # the share that a fitted candidate selects

    def __repr__(self) -> str:
        from fairtwin.report.compare_findings import findings, table_key, text_table

        header, rows = text_table(self._data)
        table = pd.DataFrame(rows, columns=header).set_index(header[0]).rename_axis(None)
        return "\n".join([table.to_string(), table_key(self._data), "", *findings(self._data)])

    @property
    def table(self) -> pd.DataFrame:
        """A row for each candidate that ran, smallest rank gap first. `_low` and `_high` end 95% intervals."""
        return pd.DataFrame([self._line(row) for row in self._data["candidates"]]).set_index("name")

    def _line(self, row: dict[str, Any]) -> dict[str, Any]:
        figures = {key: row[key] for key in self._data["measures"]}
        figures |= {figure.name: row[figure.name] for figure in headline_figures() if row[figure.name]}
        if row["flip_rate"]:
            figures["impact_ratio"] = row["impact_ratio"]
        if self._data["search"] or self._setup.template.reference is not None:
            figures |= {key: row[key] for key in ("reference_ratio", "bad_rate", "profit") if row.get(key)}
        if self._data["search"]:
            figures |= {f"{key}_change": found for key, found in row["difference"].items()}
        ends = {key + _ENDS[end]: found[end] if found else np.nan for key, found in figures.items() for end in _ENDS}
        plain = {key: np.nan if row[key] is None else row[key] for key in _PLAIN if key in row}
        return {"name": row["name"]} | ends | plain

    @property
    def pick(self) -> str | None:
        """The alternative that a search found and confirmed, if any."""
        search = self._data["search"]
        return search["pick"] if search and search["outcome"] == "confirmed" else None

    def fit(self, name: str | None = None) -> FairClassifier | FairRegressor:
        """The candidate of this name, such as "blind@0.05", fitted on every row. By default, a search's `pick`.

        After a search, or with a `selection_rate`, its threshold selects that share of these rows.
        """
        setup, X = self._setup, self._setup.whole.table.source
        candidate = self._candidate(name)
        model = candidate.model(setup.template)
        if candidate.goal or setup.has_outcome.all():
            model.fit_table(X, setup.labels, setup.sample_weight, nearest=True)
        else:
            booked = np.flatnonzero(setup.has_outcome)
            names = list(frames.as_frame(X).columns)
            rows = frames.rebuild(X, names, booked, {}, names)
            model.fit(rows, setup.labels.iloc[booked].infer_objects(), setup.weight_of(booked))
        if candidate.name == self.pick:
            self._check_skill(model)
        if (rate := self._rate) and len(setup.rule.classes) == 2 and not candidate.goal:
            scores = model.predict_proba(X)[:, 1]
            high = setup.rule.selects_high
            model.set_params(threshold=Ranking.of(scores, setup.weight).threshold(rate, high=high)).refer_to(X)
            share = np.average((scores > model.threshold) == high, weights=setup.weight)
            if abs(share - rate) > NOTABLE_MISS:
                notify(f"So many scores tie at the cut-off that the model selects {share:.0%}, not {rate:.0%}.")
        return model

    def _check_skill(self, model: FairClassifier | FairRegressor) -> None:
        """A tolerance that can only just be met may, on other rows, leave nothing but a constant."""
        setup, X = self._setup, self._setup.whole.table.source
        outputs = model.predict_proba(X) if isinstance(model, FairClassifier) else model.predict(X)[:, None]
        known = setup.has_outcome
        outputs = setup.rule.decide(outputs[known]).outputs
        found = setup.skill.estimate(Predictions.of(setup.truth[known], outputs, setup.weight[known]))
        row = next(row for row in self._data["search"]["confirmation"] if row["name"] == self.pick)
        if gain({setup.skill.name: found}, setup.skill) < KEPT_SKILL * gain(row, setup.skill):
            raise FairtwinError(
                f"Fitted on every row, {self.pick!r} loses most of the skill that was confirmed, since its tolerance "
                "can only just be met. Pick a candidate with a larger one."
            )

    def _candidate(self, name: str | None) -> Candidate:
        if (name := name or self.pick) is None:
            raise FairtwinError("No alternative was picked and confirmed. To fit a candidate anyway, name it.")
        ran = {each.name: each for each in self._ran if each != IN_SERVICE}
        wanted: Candidate | None = ran.get(name) or alternative_of(name)
        with suppress(FairtwinError):
            wanted = wanted or candidate_of(name)
        for failure in self._data["failed"]:
            if failure["name"] == (wanted.name if wanted else name):
                raise FairtwinError(f"{name!r} could not run, so pick another. {failure['reason']}")
        if wanted is None or all(each.family != wanted.family for each in ran.values()):
            raise FairtwinError(f"{name!r} is not in this comparison. Pick one of {listing(ran, 30)}.")
        if wanted.name not in ran:
            notify(f"The comparison measured other settings of {wanted.family!r}, and not {name!r}.")
        return wanted

    def save(self, name: str | None, path: str | os.PathLike[str]) -> FairClassifier | FairRegressor:
        """Fit the candidate on every row, write it to a model file, and return it."""
        model = self.fit(name)
        save(model, path)
        return model

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the report's chart, of accuracy against unfairness, on matplotlib axes. By default they are new."""
        from fairtwin.report.tradeoff import of_comparison
        from fairtwin.report.tradeoff_plot import plot_tradeoff  # matplotlib is slow to import

        return plot_tradeoff(of_comparison(self._data), ax)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The report, also written to `path` if one is given."""
        from fairtwin.report.compare import compare_html  # slow to import

        return written(compare_html(self._data), path)
