"""What an audit returns, and the part of it that a comparison shares."""

import hashlib
import html
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from copy import deepcopy
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairtwin.atomic import written
from fairtwin.auditing.format import Findings
from fairtwin.auditing.gate import Verdict, objections, verdict
from fairtwin.auditing.people import People
from fairtwin.auditing.review.harmed import harmed
from fairtwin.auditing.review.kept import Kept
from fairtwin.auditing.review.sensitivity import sensitivity
from fairtwin.auditing.review.since import earlier_findings, movements_table, since
from fairtwin.errors import DataError, FairtwinError, held_notices, notify
from fairtwin.measure.intervals import Estimate
from fairtwin.running import check_count, serial_algebra
from fairtwin.version import __version__


def provenance(
    function: str, arguments: str, options: dict[str, Any], contents: dict[str, bytes], **settings: int
) -> dict[str, Any]:
    """What a reader needs in order to repeat a call, with a hash of each of its inputs' `contents`."""
    given = "".join(f", {name}={value!r}" for name, value in options.items() if value is not None)
    return {
        "fairtwin": __version__,
        "date": date.today().isoformat(),
        **settings,
        "command": f"fairtwin.{function}({arguments}{given})",
        "hashes": {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()},
    }


class Result(ABC):
    """Findings as plain data, with a report."""

    _data: Any

    def to_dict(self) -> dict[str, Any]:
        """Every finding as plain JSON values. It holds no person's row."""
        return deepcopy(self._data)

    def to_json(self, path: str | os.PathLike[str] | None = None) -> str:
        """The findings of `to_dict`, as JSON text."""
        return written(json.dumps(self._data, indent=1, allow_nan=False) + "\n", path)

    @abstractmethod
    def to_html(self, path: str | os.PathLike[str] | None = None) -> str: ...

    def record_origin(self, command: str, hashes: dict[str, str]) -> None:
        """Say which command and files the findings came from, for the report."""
        self._data["provenance"] |= {"command": command, "hashes": self._data["provenance"]["hashes"] | hashes}

    def record_notices(self, notices: Iterable[str]) -> None:
        """Add what came up in reading the files, such as how many rows were left out."""
        self._data["notices"] = list(dict.fromkeys([*notices, *self._data["notices"]]))

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles and the notebook's apart.
        style, page = "width:100%;height:720px;border:0", html.escape(self.to_html())
        return f'<iframe sandbox title="fairtwin report" style="{style}" srcdoc="{page}"></iframe>'


class AuditResult(Result):
    """An audit's findings. Printed, it gives them in sentences; in a notebook, it shows the report."""

    _data: Findings

    def __init__(self, data: Findings, people: People, kept: Kept) -> None:
        self._data = data
        self._people = people
        self._kept = kept

    def __repr__(self) -> str:
        from fairtwin.auditing.ruling import ruling
        from fairtwin.report.findings import findings

        ruled = ruling(self._data)
        return "\n".join([f"{ruled.word} {ruled.terms}.", *findings(self._data)])

    @property
    def rank_gap(self) -> Estimate | None:
        """The mean distance in percentile rank, from 0 to 1, between a person and their twins.

        Like `twin_gap` and `flip_rate`, it is a dict with `estimate`, and `low` and `high` for its 95% interval. It
        is None where the gaps between real groups contradict it: see `lower_bounds`. Of several protected columns
        that were audited separately, it is that of the worst one.
        """
        return deepcopy(self._data["rank_gap"])

    @property
    def twin_gap(self) -> Estimate | None:
        """The mean absolute difference in score between a person and their twins, given as `rank_gap` is."""
        return deepcopy(self._data["twin_gap"])

    @property
    def flip_rate(self) -> Estimate | None:
        """The share of twins with another decision, given as `rank_gap` is. None if there are no decisions."""
        return deepcopy(self._data["flip_rate"])

    @property
    def lower_bounds(self) -> dict[str, Estimate]:
        """The least that "rank_gap" and "flip_rate" can be, from the gaps between real groups. They need no twins."""
        return deepcopy(self._data["lower_bounds"])

    def verdict(self, limit: float, figure: str = "rank_gap") -> Verdict:
        """The gate at this limit on "rank_gap", "twin_gap" or "flip_rate": "pass", "fail" or "inconclusive"."""
        return verdict(self._data, limit, figure)

    def objections(self, limit: float, figure: str = "rank_gap") -> list[str]:
        """Why the `verdict` is no pass, and what to do about it. Empty only for a pass."""
        return objections(self._data, limit, figure)

    def sensitivity(self, limit: float) -> pd.DataFrame:
        """The rank gap under other assumptions, and whether each `overturns` the verdict at this limit.

        Each row is a `change`, with its `column` or its `share` of hidden causes. It costs two to five audits. Like
        `harmed` and `since`, it also adds its findings to the report and to `to_dict`.
        """
        with held_notices(), serial_algebra():  # the audit has given them
            found = sensitivity(self._kept, self._data, limit)
        self._data["sensitivity"] = found
        return pd.DataFrame(found["rows"]).astype({"share": float})

    def harmed(self) -> pd.DataFrame:
        """The people whose twin in the reference group would more likely than not have done better.

        It has the index of `X`, and each person's `group`, `score`, `twin_score`, `shortfall` and `chance`. For a
        recorded amount such as pay, `score` is the real one.
        """
        with serial_algebra():
            people, self._data["harmed"] = harmed(self._kept)
        if self._data["withheld"]:
            notify("Real groups differ by more than the twins show, so the list of the harmed is too short.")
        return people

    def since(self, earlier: "AuditResult | Mapping[str, Any] | str | os.PathLike[str]") -> pd.DataFrame:
        """What has changed since an earlier audit: its result, its `to_dict()`, or its JSON file.

        Each `figure` has `then`, `now`, the `change` with its `low` and `high`, and the flags `changed` and `worse`.
        The intervals allow for the number of figures. `cause` is "model", "people" or "mix", where the data say.
        """
        then = earlier.to_dict() if isinstance(earlier, AuditResult) else earlier_findings(earlier)
        self._data["since"] = found = since(then, self._data, self._kept)
        return movements_table(found)

    @cached_property
    def people(self) -> pd.DataFrame:
        """A row for each person, with the index of `X`: the score, the twins' scores, and what changed."""
        return self._people.table(np.arange(len(self._people.index)))

    def reasons(self, top: int = 4) -> pd.DataFrame:
        """The columns that most lowered each score, against people just above the cut-off, as `factor_1` onward.

        `direction_1` onward then say whether each value was "too high", "too low" or "missing".
        """
        check_count(top, "top")
        if self._people.reasons is None:
            raise FairtwinError(
                "Reasons need the model itself, since a stand-in's would not be the real ones. Audit the model."
                if self._data["model"]["stand_in"]
                else 'Nothing says which way is good. State `favourable`: a label, "low" or "high", and audit again.'
            )
        return self._people.reasons.factors(np.arange(len(self._people.index)), top).set_axis(self._people.index)

    def person(self, label: Hashable) -> dict[str, Any]:
        """One person's twins, with intervals. `label` is from the index of `X`, or a position if it has none."""
        return self._people.person(self._place(label))

    def to_html(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        people: Iterable[Hashable] = (),
        limit: float | None = None,
        figure: str = "rank_gap",
    ) -> str:
        """The report, also written to `path` if one is given. It shows only the `people` whose labels you list.

        It opens with `verdict(limit, figure)`. With no `limit`, that is the one given to `sensitivity`, or else 0.05.
        """
        from fairtwin.auditing.ruling import ruling
        from fairtwin.report.audit import audit_html  # slow to import, and not every audit needs a page

        places, records = [self._place(label) for label in people], None
        if places:
            shown = self._people.table(np.array(places))
            records = shown.set_axis(shown.index.map(str)).rename_axis("person").reset_index().to_dict("records")
        return written(audit_html(self._data, ruling(self._data, limit, figure), records), path)

    def record_rows(self, condition: str, left_out: int, rows: int) -> None:
        """Say that a condition chose the rows, and how many of a file's `rows` it left out."""
        self._data["where"] = {"condition": condition, "left_out": left_out, "rows": rows}

    def name_model(self, name: str) -> None:
        """Say what the report calls the model."""
        self._data["model"]["name"] = name

    def _place(self, label: Hashable) -> int:
        index = self._people.index
        places = np.flatnonzero(index.isin([label]))
        if len(places) != 1 and not (len(places) and self._people.is_written_out):
            raise DataError(
                f"{len(places)} rows have the label {label!r}, and one is needed. "
                f"Use a label from the index of X, such as {index[:1].tolist()[0]!r}, and make the index unique."
            )
        return int(places[0])
