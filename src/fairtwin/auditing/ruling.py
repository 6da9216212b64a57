"""The gate's verdict and its objections, as the report takes them."""

from fairtwin.auditing.gate import Data, all_objections, verdict_of
from fairtwin.errors import FairtwinError
from fairtwin.measure.figures import RANK_GAP
from fairtwin.report.lead.verdict import Reason, Ruling

DEFAULT_LIMIT = 0.05  # on the rank gap


def ruling(data: Data, limit: float | None = None, figure: str = RANK_GAP.name) -> Ruling:
    """With no `limit`, it is at that of the audit's sensitivity, so that one page has one verdict."""
    if limit is None and figure != RANK_GAP.name:
        raise FairtwinError(f"Only the rank gap has a default limit. Give a `limit` for {figure!r}.")
    is_default = limit is None and not data["sensitivity"]
    if limit is None:
        limit = DEFAULT_LIMIT if is_default else data["sensitivity"]["limit"]
    found = all_objections(data, limit, figure)
    reasons = [Reason(list(each.protected), each.finding, each.remedy) for each in found]
    return Ruling(verdict_of(found), float(limit), figure, is_default, reasons)
