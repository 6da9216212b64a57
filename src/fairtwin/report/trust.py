"""How far to trust an audit, in sentences: its checks, and its stand-in."""

from collections.abc import Iterator

from fairtwin.report import groups
from fairtwin.report.views import views
from fairtwin.report.wording import (
    MOST_NAMED,
    RATIO,
    SHARE,
    Data,
    counted,
    name_of,
    quoted,
    series,
    visible,
)


def checks_with(data: Data, status: str) -> list[Data]:
    return [check for check in data["checks"] if check["status"] == status]


def failed_checks(data: Data) -> list[tuple[Data, str]]:
    """Each failure once, with words that say in which columns' audits it came up, if there are several."""
    found: dict[tuple[str, ...], list[Data]] = {}
    for check in (check for check in checks_with(data, "failed") if not is_usual_for_pay(data, check)):
        found.setdefault((check["name"], str(check["bears_on_figures"]), *check["columns"]), []).append(check)
    names = (series([quoted(name) for check in same for name in check["protected"]]) for same in found.values())
    where = [f" for {each}" if data["attributes"] else "" for each in names]
    return [(same[0], each) for same, each in zip(found.values(), where, strict=True)]


def is_usual_for_pay(data: Data, check: Data) -> bool:
    """A table never explains most of pay, and the gaps that lead a report on pay do not need it to."""
    return check["name"] == "faithful stand-in" and groups.is_pay(data)


def failures(data: Data) -> list[str]:
    return [
        visible(f"A check failed{where} ({check['name']}), so {_in_doubt(check)} may mislead. {check['finding']}")
        for check, where in failed_checks(data)
        if check["bears_on_figures"]
    ]


def _in_doubt(check: Data) -> str:
    return "the stand-in's figures" if check["name"] == "faithful stand-in" else "the figures"


def stand_in(data: Data) -> list[str]:
    found = data["model"]["stand_in"]
    if not found:
        return []
    match = (
        f"it matches {SHARE.full(found['fidelity'])} of the recorded decisions"
        if found["measure"] == "agreement"
        else f"its R squared is {RATIO.full(found['fidelity'])}, where 1 is a perfect match"
    )
    if any(is_usual_for_pay(data, check) for check in checks_with(data, "failed")):
        match += ". That is usual for pay, and no gap in percent depends on it. The rank gap does, so it is rough"
    return [
        f"No model was given, so twins are scored by a stand-in fitted to imitate {quoted(found['column'])}. "
        f"On rows that it had not seen, {match}."
    ]


def confidence(data: Data) -> Iterator[str]:
    counts = {word: len(checks_with(data, word)) for word in ("passed", "warning", "failed")}
    yield f"{counts['passed']} of {counted(sum(counts.values()), 'check')} passed."
    if counts["warning"]:
        names = series(list(dict.fromkeys(quoted(check["name"]) for check in checks_with(data, "warning"))))
        yield f"{'There is a warning' if counts['warning'] == 1 else 'There are warnings'} from {names}."
    if harmless := [quoted(check["name"]) for check in checks_with(data, "failed") if not check["bears_on_figures"]]:
        yield f"What failed in {series(list(dict.fromkeys(harmless)))} does not reach this model's scores."
    rows = [row for view in views(data) for row in view["twins"] if not row["unknown"]]
    if unjudged := [name_of(row) for row in rows if not row["judged"]]:
        names = series(unjudged) if len(unjudged) <= 2 * MOST_NAMED else counted(len(unjudged), "group")
        yield f"Too small to judge, and left out of the figures for everyone: {names}."
    if small := sum(row["small"] and row["judged"] for row in rows):
        yield f"{counted(small, 'group is', 'groups are')} too small for firm figures."
    if not data["graph"]["stated"]:
        yield "No graph of causes was stated, so one was filled in."
    yield "Every figure about twins rests on the stated assumptions, and no interval covers their being wrong."
