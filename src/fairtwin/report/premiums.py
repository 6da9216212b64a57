"""A tariff's audit in money, as sentences."""

from collections.abc import Iterator

from fairtwin.report.wording import MONEY, RATIO, SHARE, Data, excludes_zero, name_of


def in_money(data: Data) -> Iterator[str]:
    """Nothing unless the audit was given an exposure."""
    if not (found := data.get("premiums")):
        return
    if found["moved"]:
        yield from _moved(found, "moved", "over_twins", "the twins' prices")
    ratios = sorted(
        (row for row in found["groups"] if row["loss_ratio"]), key=lambda row: row["loss_ratio"]["estimate"]
    )
    if len(ratios) > 1:
        low, high = (f"{RATIO.full(row['loss_ratio'])} for {name_of(row)}" for row in (ratios[0], ratios[-1]))
        yield f"Claims over premium run from {low} to {high}."
    if found["moved_by_proxy"]:
        yield "The tariff does not read the group."
        yield from _moved(found, "moved_by_proxy", "over_free_price", "the discrimination-free price")


def _moved(found: Data, total: str, key: str, benchmark: str) -> Iterator[str]:
    moved = found[total]
    if not moved["high"]:
        yield f"Against {benchmark}, no money moves between groups."
        return
    most = max(found["groups"], key=lambda row: row[key]["estimate"])
    if not excludes_zero(most[key]):
        yield f"Against {benchmark}, no group clearly pays more."
        yield f"The sum that moves is at most {MONEY.number(moved['high'])}."
        return
    yield f"Against {benchmark}, {MONEY.full(moved)} moves between groups:"
    yield f"{SHARE.number(moved['estimate'] / found['total'])} of the premium."
    over = most[key]["estimate"]
    yield f"{name_of(most)} pays {SHARE.number(over / (most['premium'] - over))} more."
