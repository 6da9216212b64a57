"""The release gate: one table of slices, and one test for all of them.

An audit fails where a slice is clearly over its limit, by its twins or by the bound from real groups. It passes where
everyone, and each group that is large enough to judge, is shown to be within it, and nothing casts doubt on that.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from numbers import Real
from typing import Any, Literal, NamedTuple

from fairtwin.auditing.checks.base import FAILED
from fairtwin.errors import FairtwinError, listing
from fairtwin.measure.figures import FLIP_RATE, RANK_GAP, TWIN_GAP, headline_figures
from fairtwin.measure.intervals import Estimate, widening

Data = Mapping[str, Any]
Verdict = Literal["pass", "fail", "inconclusive"]
End = Literal["low", "estimate", "high"]
FALSE_ALARMS = 0.05  # over all slices, and in both directions
FALSE_PASSES = 0.05  # of a model that is just over the limit
SLIGHT_GAP = 0.02  # in rank. Where twins hardly move, a trace of error must not excuse every slice.
# Multiples of the limit.
NARROW_ROOM = 2.0  # for a subgroup, a class, or a cut-off at either end: each is rough, and the worst of many
UNSEEN_ROOM = 1.5  # for the most that the twins could have missed, which is the worst of many upper limits
DIRECT_ROOM = 0.1  # for what reading the group adds to the gap

_REFIT = "Fit a fair model, or search for an alternative. If you accept a column's influence, name it in `allowed`."
_AT_CUT_OFF = "Fit a fair model with this `selection_rate`, or move the cut-off."
_OTHER_CUT_OFF = "If you use another cut-off, state it with `threshold` or `selection_rate`."
_MORE_ROWS = "Audit more rows, or `ignore` the columns that the model does not read."
_FROM_NAMES = (
    "Probabilities that use the address can hide a gap or invent one, however many rows there are. Use those from "
    "names alone, and state `probabilities_from`."
)


@dataclass(frozen=True)
class GateSlice:
    what: str  # as in "the rank gap in 'female'"
    by_twins: Estimate | None
    bound: Estimate | None = None  # from real groups
    room: float = 1.0
    within: End = "low"  # the end of its interval that a pass needs to be within the limit
    remedy: str = _REFIT
    to_settle: str = _MORE_ROWS


class Objection(NamedTuple):
    verdict: Verdict
    finding: str
    remedy: str
    protected: Sequence[str] = ()

    @property
    def reason(self) -> str:
        return f"{self.finding} {self.remedy}".rstrip()


def require_figure(data: Data, figure: str) -> None:
    names = [each.name for each in headline_figures()]
    if figure not in names:
        raise FairtwinError(f"figure must be one of {listing(names)}, and is {figure!r}.")
    if figure == FLIP_RATE.name and not data["model"]["has_decisions"]:
        raise FairtwinError(
            "The model makes no decisions, or the same one for everyone, so none can flip. "
            "Give a cut-off with --threshold or --selection-rate, or gate on rank-gap."
        )


def verdict(data: Data, limit: float, figure: str = RANK_GAP.name) -> Verdict:
    return verdict_of(all_objections(data, limit, figure))


def verdict_of(found: Sequence[Objection]) -> Verdict:
    return found[0].verdict if found else "pass"


def objections(data: Data, limit: float, figure: str = RANK_GAP.name) -> list[str]:
    """Why the audit in `data` does not pass. Empty if it does."""
    return [each.reason for each in all_objections(data, limit, figure)]


def beside_limit(value: float, limit: float) -> str:
    """To three digits, or as many as tell it from the limit.

    >>> [beside_limit(0.0274656, 0.05), beside_limit(0.050012, 0.05), beside_limit(14480.2, 500)]
    ['0.0275', '0.05001', '14,500']
    """
    rounded = (float(f"{value:.{digits}g}") for digits in range(3, 13))
    on_its_side = (each for each in rounded if (each - limit) * (value - limit) > 0)
    return f"{next(on_its_side, value):,.12g}"


def all_objections(data: Data, limit: float, figure: str) -> list[Objection]:
    """For each protected column, the broadest slice with the worst result, and any doubt. Failures come first."""
    require_figure(data, figure)
    if not (isinstance(limit, Real) and 0 <= float(limit) < inf):
        raise FairtwinError(f"limit must be a number, 0 or more, and is {limit!r}.")
    if figure != TWIN_GAP.name and limit > 1:
        raise FairtwinError(f"{figure} is a share, so a limit of {limit:g} can never fail. 5% is 0.05.")
    audits: list[Data] = [{**data, **each} for each in data["attributes"]] or [data]
    tables = [list(slices_of(audit, figure)) for audit in audits]
    allowance = widening(sum(map(len, tables)), FALSE_ALARMS)
    found = []
    for audit, table in zip(audits, tables, strict=True):
        trust = _trust_in_twins(audit)
        results = (_tested(each, limit, allowance, trust, audit["hidden_gap"][figure]) for each in table)
        tested = sorted(filter(None, results), key=_failures_first)
        doubts = [Objection("inconclusive", *doubt) for doubt in _doubts(audit, figure)]
        about = f"for {listing(audit['reference'])}, " if data["attributes"] else ""
        protected = list(audit["reference"])
        found += [each._replace(finding=about + each.finding, protected=protected) for each in [*tested[:1], *doubts]]
    return sorted(found, key=_failures_first)


def _failures_first(objection: Objection) -> bool:
    return objection.verdict != "fail"


def _trust_in_twins(data: Data) -> float:
    """The share of their gap that cannot be their own error. Twins that miss an effect invent it in a fair model."""
    miss = data["twins_miss"].get(RANK_GAP.name, 0.0)
    gap = data["rank_gap"]["estimate"] if data["rank_gap"] else 0.0
    return 1 - miss / max(gap, miss, SLIGHT_GAP)


def _tested(each: GateSlice, limit: float, allowance: float, trust: float, hidden: float) -> Objection | None:
    most = each.room * limit
    over = f"over the limit of {limit:g}" if each.room == 1 else f"over its limit of {most:g}"
    measures = [(each.by_twins, trust, "is"), (each.bound, 1, "is, going by the gaps between real groups, at least")]
    for found, share, verb in measures:
        if found and share * (found["estimate"] - allowance * (found["estimate"] - found["low"])) - hidden > most:
            return Objection(
                "fail", f"{each.what} {verb} {beside_limit(found['estimate'], most)}, {over}.", each.remedy
            )
    for found, _, verb in measures:
        if found and found["low" if each.within == "low" else "estimate"] > most:
            size = beside_limit(found["estimate"], most)
            return Objection("inconclusive", f"{each.what} {verb} {size}, {over}, but not clearly.", each.to_settle)
    if each.within == "high" and (found := each.by_twins):
        # Every such slice must pass, so this test needs no allowance for their number.
        high = found["estimate"] + widening(1, 2 * FALSE_PASSES) * (found["high"] - found["estimate"]) + hidden
        if high > most:
            seen = f"is {found['estimate']:.3g}, but" if found["estimate"] else "is not seen, but"
            return Objection(
                "inconclusive", f"{each.what} {seen} could be up to {beside_limit(high, most)}.", each.to_settle
            )
    return None


def _doubts(data: Data, figure: str) -> Iterator[tuple[str, str]]:
    """Why figures that are within the limit would show nothing. A withheld figure comes with a failed check."""
    for check in data["checks"]:
        if check["status"] == FAILED and check["bears_on_figures"]:
            yield f"a check failed ({check['name']}).", check["finding"]
    if figure == FLIP_RATE.name and not data["withheld"] and all(cut["cut_off"] != "own" for cut in data["cut_offs"]):
        yield "the cut-off selects everyone or no one, so the flip rate says nothing.", "Correct --threshold."


def slices_of(data: Data, figure: str) -> Iterator[GateSlice]:
    """The table for one protected column, broadest first. People of unknown group are only in its last row."""
    own = data[figure]
    is_hidden = own and data["hidden_gap"][figure] > own["high"] - own["estimate"]
    return (replace(each, to_settle=_FROM_NAMES) if is_hidden else each for each in _slices(data, figure))


def _slices(data: Data, figure: str) -> Iterator[GateSlice]:
    what = f"the {figure.replace('_', ' ')}"
    everyone = GateSlice(what, data[figure], data["lower_bounds"].get(figure), within="high")
    other = data["order"]["other"]
    if other and data[figure] and other[figure]["high"] >= data[figure]["high"]:
        order = f"It is {other[figure]['estimate']:.3g} if {listing(other['columns'])} comes after the other columns."
        everyone = replace(everyone, to_settle=f"{order} State the order with `tiers` or a graph.")
    yield everyone
    for row in (row for row in data["twins"] if not row["unknown"]):
        more = f"Audit more rows of {_name(row['group'])}, or merge it with a like group."
        within: End = "high" if row["judged"] else "low"
        yield GateSlice(f"{what} in {_name(row['group'])}", row[figure], within=within, to_settle=more)
    for pair in data["pairs"]:
        yield GateSlice(f"{_between(pair)}{what}", pair.get(figure), pair["lower_bounds"].get(figure))
    if crossed := data["worst_intersection"]:
        yield GateSlice(f"{what} in {_name(crossed['group'])}", crossed.get(figure))
    if figure == RANK_GAP.name:
        yield from _narrow_slices(data)
    remedy = f"Take {listing(data['reference'])} out of the model, or fit a fair one."
    for key, whose in (("direct_use", ""), ("direct_use_of_unknown", " of those whose group is unknown")):
        if direct := data[key]:
            adds = f"what reading the group adds to {what}{whose}"
            yield GateSlice(adds, direct[figure], room=DIRECT_ROOM, remedy=remedy)
            if figure == RANK_GAP.name:
                adds = f"what reading the group adds to the gap in score{whose}, as a rank gap,"
                yield GateSlice(adds, direct["as_rank_gap"], room=DIRECT_ROOM, remedy=remedy)


def _narrow_slices(data: Data) -> Iterator[GateSlice]:
    """What a mean over all people and all cut-offs can hide."""
    yield from _at_cut_offs(data["cut_offs"], "", own="estimate")
    for pair in data["pairs"]:
        yield from _at_cut_offs(pair["cut_offs"], _between(pair))
    if crossed := data["worst_intersection"]:
        yield from _at_cut_offs(crossed["cut_offs"], f"in {_name(crossed['group'])}, ")
    if unseen := data["unseen_gap"]:
        yield GateSlice(
            f"a gap that varies with {listing(unseen['columns'])} and that the twins miss",
            {"estimate": 0.0, "low": 0.0, "high": unseen["high"] / widening(1, 2 * FALSE_PASSES)},
            room=UNSEEN_ROOM,
            within="high",
            to_settle="Audit more rows, or merge rare levels.",
        )
    for row in data["subgroups"]:
        shift = row["shift"]
        low, high = sorted([abs(shift["low"]), abs(shift["high"])])
        size: Estimate = {"estimate": abs(shift["estimate"]), "low": low, "high": high}
        yield GateSlice(
            f"the shift in rank of {_name(row['group'])} where {row['where']}",
            by_twins=size if row["source"] == "twins" else None,
            bound=None if row["source"] == "twins" else size,
            room=NARROW_ROOM,
            remedy=f"See how the model, and what it reads, treats these {row['count']:,} people, or fit a fair one.",
        )


def _at_cut_offs(cuts: Sequence[Data], among: str, own: End = "low") -> Iterator[GateSlice]:
    for cut in cuts:
        is_own = cut["cut_off"] == "own"
        is_end = cut["cut_off"] in ("bottom", "top")
        where = "the model's cut-off" if is_own else f"{'a cut-off at ' * is_end}the {cut['cut_off']}"
        what = (
            f"{among}{where} sets {cut['share']:.1%} of people apart, and {cut['flip_rate']['estimate']:.1%} of "
            "decisions flip there. As a rank gap, that"
        )
        remedy = _AT_CUT_OFF if is_own else _OTHER_CUT_OFF if is_end else _REFIT
        room = 1.0 if is_own else NARROW_ROOM
        yield GateSlice(what, cut["as_rank_gap"], room=room, within=own if is_own else "low", remedy=remedy)


def _between(pair: Data) -> str:
    return f"between {_name(pair['group'])} and {_name(pair['other'])}, "


def _name(group: Data) -> str:
    return repr(", ".join(group.values()))
