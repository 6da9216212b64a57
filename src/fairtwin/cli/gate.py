"""The limit that makes an audit a step in a release pipeline."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from cyclopts import Group, Parameter

from fairtwin.cli.options import UsageError
from fairtwin.cli.printing import tell
from fairtwin.errors import listing


class GateError(Exception):
    """The audit is complete, and does not show that its figure is within the limit."""


@Parameter(name="*", group=Group("Release gate", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class GateOptions:
    fail_above: float | None = None
    """Exit with status 3 unless the figure is shown to be within this, as in 0.05. The outputs are still written.
    The report's verdict is at this limit, and without one at 0.05."""
    gate: Literal["rank-gap", "twin-gap", "flip-rate"] | None = None
    """The figure that `--fail-above` limits. The default is rank-gap."""

    def check(self) -> None:
        if self.fail_above is None:
            if self.gate is not None:
                raise UsageError("--gate needs a limit. Add --fail-above.")
        elif not 0 <= self.fail_above < math.inf:
            raise UsageError(f"--fail-above must be a number, 0 or more, and is {self.fail_above}.")
        elif self.gate != "twin-gap" and self.fail_above > 1:
            raise UsageError(
                f"The {self._name} is a share, so --fail-above {self.fail_above:g} can never fail. 2% is 0.02. "
                "For a limit in the score's own units, add --gate twin-gap."
            )

    @property
    def _name(self) -> str:
        return (self.gate or "rank-gap").replace("-", " ")

    @property
    def figure(self) -> str:
        return self._name.replace(" ", "_")

    def require_figure(self, found: dict[str, Any]) -> None:
        from fairtwin.auditing.gate import require_figure

        require_figure(found, self.figure)

    def enforce(self, found: dict[str, Any]) -> None:
        from fairtwin.auditing.gate import beside_limit, objections, verdict

        if self.fail_above is None:
            return
        if reasons := objections(found, self.fail_above, self.figure):
            has_failed = verdict(found, self.fail_above, self.figure) == "fail"
            raise GateError(f"Gate {'failed' if has_failed else 'inconclusive'}: {' Also, '.join(reasons)}")
        doubts = [check["name"] for check in found["checks"] if check["status"] in ("failed", "warning")]
        doubt = f" Read what these checks found: {', '.join(doubts)}." if doubts else ""
        measured = f"the {self._name} is {beside_limit(found[self.figure]['estimate'], self.fail_above)}"
        audits = found["attributes"] or [found]
        unjudged = [", ".join(row["group"].values()) for each in audits for row in each["twins"] if not row["judged"]]
        left_out = f" These groups are unknown or too small to judge: {listing(unjudged)}." if unjudged else ""
        tell(f"Gate passed: {measured}, within the limit of {self.fail_above:g}.{left_out}{doubt}")


NO_GATE = GateOptions()
