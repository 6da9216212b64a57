"""The limit that makes an audit a step in a release pipeline."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from cyclopts import Group, Parameter

from fairtwin.cli.options import UsageError
from fairtwin.cli.printing import tell
from fairtwin.errors import FairtwinError


class GateError(Exception):
    """The audit is complete, and does not show that its figure is within the limit."""


@Parameter(name="*", group=Group("Release gate", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class GateOptions:
    fail_above: float | None = None
    """Exit with status 3 if the estimate is over this, as in 0.02. The outputs are still written."""
    gate: Literal["twin-gap", "flip-rate"] | None = None
    """The figure that `--fail-above` limits. The default is twin-gap."""

    def check(self) -> None:
        if self.fail_above is None:
            if self.gate is not None:
                raise UsageError("--gate needs a limit. Add --fail-above.")
        elif not 0 <= self.fail_above < math.inf:
            raise UsageError(f"--fail-above must be a number, 0 or more, and is {self.fail_above}.")
        elif self.gate == "flip-rate" and self.fail_above > 1:
            raise UsageError(
                f"The flip rate is a share, so --fail-above {self.fail_above:g} can never fail. 2% is 0.02."
            )

    def figure(self, found: dict[str, Any]) -> float:
        estimate = found["flip_rate" if self.gate == "flip-rate" else "twin_gap"]
        if estimate is None:
            raise FairtwinError(
                "The model makes no decisions, so none can flip. Give a cut-off with --threshold, or gate on twin-gap."
            )
        return float(estimate["estimate"])

    def enforce(self, found: dict[str, Any]) -> None:
        from fairtwin.auditing.checks import FAILED, FIDELITY

        if self.fail_above is None:
            return
        figure = self.figure(found)
        measured = f"the {(self.gate or 'twin-gap').replace('-', ' ')} is {figure:.6g}"
        if not figure <= self.fail_above:
            raise GateError(f"{measured}, over the limit of {self.fail_above:g}.")
        failed = [check["name"] for check in found["checks"] if check["status"] == FAILED]
        if FIDELITY in failed:
            raise GateError(
                f"{measured}, but for a stand-in that does not imitate the past decisions. "
                "Audit the model itself, or add the columns that it read."
            )
        doubt = f" That figure is in doubt, as these checks failed: {', '.join(failed)}." if failed else ""
        tell(f"Gate passed: {measured}, within the limit of {self.fail_above:g}.{doubt}")


NO_GATE = GateOptions()
