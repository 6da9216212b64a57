"""The gate's verdict and its objections, as the report takes them."""

import math
from numbers import Real

from fairtwin.auditing.gate import Data, objections, slices_of, verdict
from fairtwin.errors import FairtwinError, listing
from fairtwin.measure.figures import RANK_GAP, TWIN_GAP
from fairtwin.report.lead.verdict import Reason, Ruling
from fairtwin.report.views import views

DEFAULT_LIMIT = 0.05  # on the rank gap


def ruling(data: Data, limit: float | None = None, figure: str = RANK_GAP.name) -> Ruling:
    """With no `limit`, it is at that of the audit's sensitivity, so that one page has one verdict."""
    if limit is None and figure != RANK_GAP.name:
        raise FairtwinError(f"Only the rank gap has a default limit. Give a `limit` for {figure!r}.")
    is_default = limit is None and not data["sensitivity"]
    if limit is None:
        limit = DEFAULT_LIMIT if is_default else data["sensitivity"]["limit"]
    if not (isinstance(limit, Real) and 0 <= float(limit) < math.inf):
        raise FairtwinError(f"limit must be a number, 0 or more, and is {limit!r}.")
    limit = float(limit)
    reasons = [_reason(data, figure, text) for text in objections(data, limit, figure)]
    if figure != TWIN_GAP.name and limit > 1:
        raise FairtwinError(f"{figure} is a share, so a limit of {limit:g} can never fail. 5% is 0.05.")
    return Ruling(verdict(data, limit, figure), limit, figure, is_default, reasons)


def _reason(data: Data, figure: str, objection: str) -> Reason:
    """An objection opens with its protected column, if there are several, and ends in a remedy or a check's finding."""
    audits = views(data)
    about = next((each for each in audits if objection.startswith(f"for {listing(each['reference'])}, ")), data)
    endings = [text for each in slices_of(about, figure) for text in (each.remedy, each.to_settle)]
    endings += [check["finding"] for check in about["checks"]]
    remedy = max((text for text in endings if objection.endswith(text)), key=len, default="")
    return Reason(list(about["reference"]), objection.removesuffix(remedy).strip(), remedy)
