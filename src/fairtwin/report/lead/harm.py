"""Who is harmed and by how much: the first screen's chart, and its sentences."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from fairtwin.measure.intervals import bounded, widened, widening
from fairtwin.report import groups, review
from fairtwin.report.findings import clearest_subgroup, hidden_pair, subgroup
from fairtwin.report.lead.lines import Line, Need
from fairtwin.report.lead.verdict import Ruling
from fairtwin.report.views import own_groups, views
from fairtwin.report.wording import (
    MOST_NAMED,
    POINTS,
    RANKS,
    RATIO,
    SHARE,
    Data,
    Estimate,
    Unit,
    counted,
    name_of,
    quoted,
    score_unit,
    series,
    times,
    visible,
)

MOST_BARS = 6


@dataclass(frozen=True)
class Plight:
    """How one group fares."""

    row: Data
    loss: Estimate  # positive if the group is worse off
    against: str = ""  # the group that it is set against, unless that is its twins
    comparisons: int = 1  # how many could have shown harm by chance

    @property
    def shown(self) -> Estimate:
        """Groups are set against different ones, so then a chart of their losses would mislead."""
        return self.row["value"] if self.against else self.loss

    @property
    def is_clear(self) -> bool:
        return widened(bounded(**self.loss), widening(self.comparisons, 0.05))["low"] > 0


@dataclass(frozen=True)
class Harm:
    caption: str
    shown_in: Unit
    lost_in: Unit
    item: str  # of one group, from its {name}, its {loss} and whom that is {against}
    sentence: str  # of several such items
    plights: list[list[Plight]]  # for each protected column, worst first
    by_twins: bool = True

    @property
    def harmed(self) -> list[Plight]:
        """Each protected column's worst group, where that is clear."""
        worst = (next((plight for plight in each if plight.is_clear), None) for each in self.plights)
        return sorted(filter(None, worst), key=_worst_first)

    @property
    def bars(self) -> list[list[Plight]]:
        """Where not all fit, each column keeps its worst groups, and its best for contrast."""
        columns = sorted(filter(None, self.plights), key=lambda each: _worst_first(each[0]))[:MOST_BARS]
        most = MOST_BARS // max(len(columns), 1)
        kept = (
            each if len(each) <= most else each[: most - 1] + each[-1:] if most > 1 else each[:1] for each in columns
        )
        return [sorted(each, key=lambda plight: -plight.loss["estimate"]) for each in kept]


def _worst_first(plight: Plight) -> tuple[float, float]:
    """By the low end, so that a noisy group does not lead by chance."""
    return -plight.loss["low"], -plight.loss["estimate"]


def harm_in(data: Data, ruling: Ruling) -> Harm:
    """By the first measure that shows any: a model may move ranks far and few decisions, and twins may miss a gap."""
    twins, real = list(_by_twins(data, _firm)), list(_by_real_groups(data))
    # Real groups need neither a stand-in nor twins that the table contradicts.
    measures = real + twins if data["model"]["stand_in"] or data["withheld"] else twins + real
    # Twins that show nothing must not look like an answer where the gate takes them for none.
    unclear = measures if ruling.verdict == "pass" else real + twins
    lesser = () if ruling.verdict == "pass" else _by_twins(data, _gated)
    return next((each for each in (*measures, *lesser) if each.harmed), unclear[0])


def _by_twins(data: Data, rows_of: Callable[[Data], list[Data]]) -> Iterator[Harm]:
    model, each, unit = data["model"], views(data), score_unit(data)

    def plights(key: str, sign: int = 1) -> list[list[Plight]]:
        return _ranked(each, lambda view: [Plight(row, times(row[key], sign)) for row in rows_of(view)])

    def is_given(key: str) -> bool:
        return all(row[key] for view in each for row in rows_of(view))

    if is_given("would_gain"):
        sentence = "{} miss the favourable decision that their twin gets."
        yield Harm(
            "Share who lose out to their twin", SHARE, SHARE, "{loss} of {name}", sentence, plights("would_gain")
        )
    if is_given("shift") and model["higher_is_better"] is not None:
        caption = f"Worse off than their twins, in {_mean_score(data)}"
        sentence, losses = f"{_unformatted(caption)}: {{}}.", plights("shift", _good_sign(data))
        yield Harm(caption + ", points" * bool(unit.word), unit, unit, "{name} by {loss}", sentence, losses)
    elif is_given("rank_gap"):
        sentence = "On average, {} from their twins."
        yield Harm("Rank gap, percentile points", RANKS, RANKS, "{name} is {loss}", sentence, plights("rank_gap"))


def _by_real_groups(data: Data) -> Iterator[Harm]:
    each, unit = views(data), score_unit(data)
    if not all(view["adjusted"]["applicable"] for view in each):
        return
    is_rate = data["adjusted"]["measure"] == "selection rate"
    what, sign = ("selection rate", 1) if is_rate else (_mean_score(data), _good_sign(data))
    held = sorted({quoted(name) for view in each for name in view["adjusted"]["columns"]})
    alike = f"people alike in {'the held columns' if held[2:] or (held and each[1:]) else series(held)}"
    yield Harm(
        f"{what[0].upper()}{what[1:]}" + f" of {alike}" * bool(held),
        SHARE if is_rate or data["model"]["is_chance"] else unit,
        POINTS if is_rate else unit,
        f"{{name}} is {{loss}} {'below' if sign > 0 else 'above'} {{against}}",
        f"{_unformatted(f'Among {alike}') if held else 'Overall'}, {{}} in {_unformatted(what)}.",
        _ranked(each, lambda view: _among_alike(view, sign)),
        by_twins=False,
    )


def _mean_score(data: Data) -> str:
    return f"mean {visible(data['model']['amount'] or 'score')}"


def _good_sign(data: Data) -> int:
    return -1 if data["model"]["higher_is_better"] is False else 1


def _unformatted(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _ranked(each: list[Data], plights: Callable[[Data], list[Plight]]) -> list[list[Plight]]:
    found = [sorted(plights(view), key=_worst_first) for view in each]
    comparisons = sum(len(column[1:]) for column in found)
    return [[replace(plight, comparisons=comparisons) for plight in column] for column in found]


def _firm(view: Data) -> list[Data]:
    return [row for row in view["twins"] if row["judged"] or not (row["small"] or row["unknown"])]


def _gated(view: Data) -> list[Data]:
    """Every group that can stop a pass, however small."""
    is_read = view["direct_use_of_unknown"] and view["direct_use_of_unknown"]["rank_gap"]["low"] > 0
    return [row for row in view["twins"] if is_read or row["judged"] or not row["unknown"]]


def _among_alike(view: Data, sign: int) -> list[Plight]:
    """Each group against the reference, and the reference against the group that most clearly leads it."""
    firm = [row["group"] for row in _firm(view)]
    rows = [row for row in view["adjusted"]["groups"] if row["group"] in firm]
    others = [Plight(row, times(row["gap"], -sign), name_of(view, "reference")) for row in rows if row["gap"]]
    leader = min(others, key=lambda plight: plight.loss["high"])
    return others + [Plight(row, times(leader.loss, -1), name_of(leader.row)) for row in rows if not row["gap"]]


def who(data: Data, harm: Harm, ruling: Ruling) -> Iterator[Line]:
    if data["model"]["higher_is_better"] is None:
        yield {Need.MUST: "Nothing says which way is good."}
    if harm.harmed:
        yield _harmed(harm)
        if more := len(harm.harmed[MOST_NAMED:]):
            yield {Need.MUST: f"So too in {counted(more, 'more protected column')}."}
    else:
        doubt = ", which does not rule out harm" * (ruling.verdict != "pass")
        in_class = " in the favourable class" * (len(data["model"]["classes"]) > 2)
        yield {Need.MUST: f"No whole group is clearly worse off{in_class}{doubt}."}
    yield from _widest_class(data)
    yield from _widest_pair(data)
    yield from _pay_gaps(data) if groups.is_pay(data) else _lowest_ratio(data)
    for row in review.misled_by_pooling(data)[:1]:
        yield {Need.CAVEAT: review.pooling_fault(data, row), Need.MAY: review.pooling(data)[0]}
    if (worst := clearest_subgroup(data)) and not any(worst["where"] in each.finding for each in ruling.reasons[:1]):
        need = Need.SHOULD if harm.harmed and ruling.verdict != "pass" else Need.CAVEAT
        start = "In the favourable class, the" if len(data["model"]["classes"]) > 2 else "The"
        brief = f"{start} gap is clearest in {name_of(worst)} where {visible(worst['where'])}."
        yield {need: brief, Need.MAY: " ".join(subgroup(data))}
    if (money := data["premiums"]) and money["moved"] and money["moved"]["low"] > 0:
        moved = SHARE.number(money["moved"]["estimate"] / money["total"])
        yield {Need.SHOULD: f"Against the twins' prices, {moved} of the premium moves between groups."}
    if worse := sum(row["worse"] for row in (data["since"] or {}).get("figures", ())):
        then = visible(data["since"]["date"])
        yield {Need.CAVEAT: f"{counted(worse, 'figure is', 'figures are')} worse than on {then}."}


def _harmed(harm: Harm) -> Line:
    unit, shown = harm.lost_in, harm.harmed[:MOST_NAMED]
    items = [
        harm.item.format(name=name_of(each.row), loss=unit.amount(each.loss["estimate"]), against=each.against)
        for each in shown
    ]
    brief = harm.sentence.format(series(items))
    return {Need.MUST: brief} | (
        {} if shown[1:] else {Need.SHOULD: f"{brief[:-1]} (95% interval {unit.interval(shown[0].loss)})."}
    )


def _widest_pair(data: Data) -> Iterator[Line]:
    """A group's harm is a mean over its twins in all the others, which thins out a gap between two."""
    pairs = filter(None, (hidden_pair(view) for view in views(data) if not view["withheld"]))
    if pair := max(pairs, key=lambda pair: pair["rank_gap"]["low"], default=None):
        flips = pair["flip_rate"] and pair["flip_rate"]["low"] > 0 and SHARE.number(pair["flip_rate"]["estimate"])
        size = f"{flips} of decisions differ" if flips else f"the rank gap is {pair['rank_gap']['estimate']:.3g}"
        yield {Need.SHOULD: f"Between {name_of(pair)} and {name_of(pair, 'other')}, {size}."}


def _widest_class(data: Data) -> Iterator[Line]:
    """Of several classes, groups may get the favourable one alike, and the worst very differently."""
    found = []
    for view in views(data):
        rows = [row for row in own_groups(view) if row["decision_rates"] and not row["unknown"]]
        for place, label in enumerate(data["model"]["classes"] if rows else ()):
            rates = [(row["decision_rates"][place], name_of(row)) for row in rows]
            most, least = max(rates, key=lambda each: each[0]["low"]), min(rates, key=lambda each: each[0]["high"])
            shares = series([f"{SHARE.number(rate['estimate'])} of {name}" for rate, name in (most, least)])
            found.append((most[0]["low"] - least[0]["high"], f"{quoted(label)} goes to {shares}."))
    if found and max(found)[0] > 0:
        yield {Need.CAVEAT: max(found)[1]}


def _pay_gaps(data: Data) -> Iterator[Line]:
    for view in views(data):
        if row := groups.widest_pay_gap(view):
            gap, reference = row["mean_gap"]["estimate"], name_of(view, "reference")
            size = f"{SHARE.number(abs(gap))} {'more' if gap < 0 else 'less'}"
            yield {Need.CAVEAT: f"Unadjusted, {name_of(row)} averages {size} than {reference}."}


def _lowest_ratio(data: Data) -> Iterator[Line]:
    """The yardstick that needs no twins. A model can pass the gate and still fall short by it."""
    rows = [row for view in views(data) for row in own_groups(view)]
    start = "As recorded, " * bool(data["model"]["stand_in"])
    for key, name in (("impact_ratio", "an impact ratio"), ("scoring_ratio", "a scoring ratio")):
        if row := groups.least(rows, key):
            line = ", below four fifths" * groups.is_below_four_fifths(row[key])
            text = f"{start}{name_of(row)} has {name} of {RATIO.number(row[key]['estimate'])}{line}."
            yield {Need.CAVEAT if line or start else Need.SHOULD: text}
            if other := groups.clearly_under(rows, key, row):
                yield {Need.CAVEAT: f"{name_of(other)} has {RATIO.number(other[key]['estimate'])}."}
            return
