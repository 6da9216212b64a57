"""What the verdict rests on, in plain words."""

from collections.abc import Iterator

from fairtwin.assumptions import Assumptions
from fairtwin.report import groups, trust
from fairtwin.report.lead.lines import Line, Need
from fairtwin.report.lead.verdict import Ruling
from fairtwin.report.views import views
from fairtwin.report.wording import MOST_NAMED, SHARE, Data, counted, favourable, name_of, quoted, series, visible

# What it means that a check failed. {} is for the columns that it names.
FAULTS = {
    "agreement with the table": "the twins disagree with the gaps between real groups",
    "background": "{} may be a proxy for the group, yet counts as fair",
    "faithful stand-in": "the stand-in imitates the record poorly",
    "graph": "the graph lacks causes of {}",
    "group probabilities": "the group probabilities do not fit the table",
    "ignored columns": "unfairness through the ignored {} is missed",
    "independent noise": "the twins keep traces of their old group",
    "overlap": "the groups have too few people who are alike",
    "realistic twins": "the twins do not look like real people",
    "repeatable model": "the model scores one row differently each time",
}


def faults(data: Data) -> Iterator[Line]:
    """The failed checks that bear on the figures. Those that are not named are counted."""
    failed = [check for check, _ in trust.failed_checks(data) if check["bears_on_figures"]]
    if found := list(dict.fromkeys(map(_fault, failed))):
        start = f"{'Failed checks mean' if found[1:] else 'A failed check means'} that the figures may mislead:"
        brief = [*found[:2], f"{len(found) - 2} more"] if found[MOST_NAMED:] else found
        yield {Need.MUST: f"{start} {'; '.join(brief)}.", Need.SHOULD: f"{start} {'; '.join(found)}."}


def _fault(check: Data) -> str:
    names = " or ".join(map(quoted, check["columns"][:2])) or "a column"
    return FAULTS[check["name"]].format(names) if check["name"] in FAULTS else f"see {quoted(check['name'])}"


def basis(data: Data, ruling: Ruling) -> Iterator[Line]:
    yield from _sources(data)
    yield _assumed(data)
    yield from _left_out(data)
    yield from _checks(data)
    yield from _reading(data)
    found = data["sensitivity"]
    is_of_verdict = found and (found["limit"], "rank_gap") == (ruling.limit, ruling.figure)
    if is_of_verdict and any(row["overturns"] for row in found["rows"]):
        yield {Need.CAVEAT: "Some other assumptions would overturn the verdict."}


def _sources(data: Data) -> Iterator[Line]:
    if data["model"]["stand_in"]:
        is_rough = any(trust.is_usual_for_pay(data, check) for check in trust.checks_with(data, "failed"))
        rough = " It is rough, as is usual for pay, which rules out a pass." * is_rough
        yield {Need.MUST: f"No model was given, so a stand-in scored the twins.{rough}"}
    if data["probabilities"]:
        yield {Need.CAVEAT: "Groups are estimated from probabilities."}


def _assumed(data: Data) -> Line:
    # The other protected columns, and a person's place within a band, are held without anyone's saying so.
    given = {*data["reference"], *Assumptions.from_dict(data["assumptions"]).places.values()}
    nodes = [node for view in views(data) for node in view["graph"]["nodes"] if node["name"] not in given]
    roles = {"unaffected": "unaffected by the group", "allowed": "fair to use"}
    held = {
        text: sorted({quoted(node["name"]) for node in nodes if node["role"] == role}) for role, text in roles.items()
    }
    edges = ["only the named edges are unfair"] * (data["assumptions"].get("unfair") is not None)

    def said(most: int) -> str:
        subjects = {
            text: series(names) if len(names) <= most else counted(len(names), "column")
            for text, names in held.items()
            if names
        }
        claims = [f"{subject} {'are' if held[text][1:] else 'is'} {text}" for text, subject in subjects.items()]
        return f"Assumed: {'; '.join([*claims, *edges]) or 'the group may affect every column'}."

    return {Need.CAVEAT: said(1), Need.SHOULD: said(MOST_NAMED)}


def _left_out(data: Data) -> Iterator[Line]:
    if where := data["where"]:
        yield {Need.CAVEAT: f"A condition left out {where['left_out']:,} of {where['rows']:,} rows."}
    rows = [row for view in views(data) for row in view["twins"] if not row["unknown"]]
    if unjudged := [name_of(row) for row in rows if not row["judged"]]:
        line = {Need.CAVEAT: f"{counted(len(unjudged), 'group is', 'groups are')} too small to judge."}
        yield line | ({} if unjudged[MOST_NAMED:] else {Need.SHOULD: f"Too small to judge: {series(unjudged)}."})
    if any(row["small"] and row["judged"] for row in rows):
        yield {Need.CAVEAT: "There are too few people for firm figures."}
    if unknown := " ".join(groups.of_unknown_group(data)):
        yield {Need.SHOULD: unknown}


def _checks(data: Data) -> Iterator[Line]:
    failed = trust.checks_with(data, "failed")
    harmless = [check for check in failed if not check["bears_on_figures"]]
    if count := len(trust.checks_with(data, "warning") + harmless):
        yield {Need.CAVEAT: f"{counted(count, 'check warns', 'checks warn')}."}
    elif not failed and (passed := trust.checks_with(data, "passed")):
        yield {Need.MAY: f"{counted(len(passed), 'check')} found no fault with the audit."}


def _reading(data: Data) -> Iterator[Line]:
    model = data["model"]
    if model["higher_is_better"] is not None:
        good = f"A {'higher' if model['higher_is_better'] else 'lower'} score is better"
        if model["favourable"] is not None and not str(model["favourable"]).endswith("the cut-off"):
            good = f"The favourable decision is {favourable(data)}"
        yield {Need.SHOULD: f"{good}.", Need.MAY: f"{good}, {visible(model['basis'])}."}
    if tied := data["on_cut_off"]:
        yield {Need.CAVEAT: f"{SHARE.number(tied['share'])} score exactly the cut-off, and count as below it."}
