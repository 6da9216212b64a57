"""The gate's verdict, in words. The gate itself decides it."""

from collections.abc import Iterator
from dataclasses import dataclass

from fairtwin.report.lead.lines import Line, Need
from fairtwin.report.wording import Data, quoted, series, visible

_WORDS = {"pass": "Passes", "fail": "Fails", "inconclusive": "Inconclusive"}
_MEANINGS = {
    "rank_gap": "Rank gap: the mean distance in rank between twins, from 0 to 1.",
    "twin_gap": "Twin gap: the mean difference in score between twins.",
    "flip_rate": "Flip rate: the share of twins who get another decision.",
}


@dataclass(frozen=True)
class Reason:
    """One of the gate's objections."""

    protected: list[str]
    finding: str
    remedy: str

    @property
    def sentence(self) -> str:
        return visible(self.finding[:1].upper() + self.finding[1:])


@dataclass(frozen=True)
class Ruling:
    verdict: str
    limit: float
    figure: str
    is_default: bool  # whether nobody stated the limit
    reasons: list[Reason]  # failures first

    @property
    def word(self) -> str:
        return _WORDS[self.verdict]

    @property
    def figure_name(self) -> str:
        return self.figure.replace("_", " ")

    @property
    def terms(self) -> str:
        whose = "the default" if self.is_default else "a"
        return f"at {whose} limit of {self.limit:g} on the {self.figure_name}"


def why(data: Data, ruling: Ruling) -> Iterator[Line]:
    if ruling.verdict == "pass":
        size = data[ruling.figure]["estimate"]
        size = f"{size:,.0f}" if size >= 1000 else f"{size:.3g}"
        yield {Need.MUST: f"The {'largest ' * bool(data['attributes'])}{ruling.figure_name} is {size}."}
        yield {Need.MUST: "A pass holds only as far as the assumptions do, and is no legal finding."}
    else:
        first, *others = ruling.reasons
        yield from [{Need.MUST: "This is not a pass."}] * (ruling.verdict == "inconclusive")
        yield {Need.MUST: first.sentence}
        columns = dict.fromkeys(name for each in others for name in each.protected if name not in first.protected)
        if columns:
            yield {Need.CAVEAT: f"Nor does it pass for {series(list(map(quoted, columns)))}."}
        if ruling.verdict == "inconclusive" and first.remedy not in [check["finding"] for check in data["checks"]]:
            yield {Need.SHOULD: visible(first.remedy)}
    yield {Need.SHOULD: _MEANINGS[ruling.figure]}
