"""What a comparison tries: each method, at each setting of its dial."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sklearn.base import clone

from fairtwin.adapters.growing import grows_trees
from fairtwin.estimators.settings import checked_strength, checked_tolerance
from fairtwin.methods import METHODS, method_name
from fairtwin.methods.constrained.search import TOLERANCE, Tolerance

TOLERANCES = (0.1, 0.05, TOLERANCE, 0.015)
_SUMMARIES = {
    "constrained": "The most accurate model whose rank gap is within the tolerance.",
    "mixture": "An ordinary model, averaged over a person's twins in every group.",
    "representation": "A model of what a person and their twins share.",
    "noise": "A model of the unaffected columns, and of what the group does not explain in the others.",
    "cgf": "Learns a linear graph, and cuts its unfair edges when scoring. The dial is how much is cut.",
    "blind": "The most accurate model within the tolerance that scores without the protected columns.",
    "scorecard": "Points for each column but the protected ones. "
    "After = is the impact ratio that it aims at, and after @ the most rank gap that it may have.",
    "trees": "Your own booster's settings, without the protected columns, and held to a ratio or a gap likewise.",
    "dropping": "No limit on the gap, but without the columns whose change in a twin moves people's ranks most.",
    "in_service": "The model in service, as it is. It is not refitted.",
    "unconstrained": "An ordinary model of every column.",
    "unaware": "An ordinary model without the protected columns, which other columns can still reveal.",
    "augmentation": "An ordinary model, trained on everyone as rebuilt in every group.",
    "improved_augmentation": "An ordinary model, trained on the real rows and their twins.",
    "regulariser": "A linear model with a penalty on the twin gap. The dial is the penalty's weight.",
}


@dataclass(frozen=True)
class Candidate:
    method: str
    strength: float | None = None
    tolerance: Tolerance = TOLERANCE
    without: tuple[str, ...] = field(default=(), kw_only=True)  # columns that it may not read

    @property
    def goal(self) -> float | None:
        """The impact ratio that it is fitted to reach."""
        return None

    @property
    def held_monotone(self) -> dict[str, int]:
        """Beyond what the user stated."""
        return {}

    @property
    def family(self) -> str:
        """What its other settings have in common with it."""
        return self.method

    @property
    def name(self) -> str:
        if self.strength is not None:
            return f"{self.method}:{self.strength:.12g}"
        setting = self.tolerance if self.tolerance == "auto" else f"{self.tolerance:.12g}"
        return self.method if self.tolerance == TOLERANCE else f"{self.method}@{setting}"

    def model(self, template: Any) -> Any:
        """An unfitted copy of `template` that uses this method, without the settings that it cannot take."""
        model = clone(template).set_params(method=self.method, strength=self.strength, tolerance=self.tolerance)
        model.set_params(selection_rate=None, reference=None)
        method = METHODS[self.method]
        if not method.takes_estimator or (self.method == "blind" and not grows_trees(model.estimator)):
            model.set_params(estimator=None)
        return model if method.search else model.set_params(monotone=None)


REFERENCE, UNAWARE, IN_SERVICE = Candidate("unconstrained"), Candidate("unaware"), Candidate("in_service")


def candidates_of(names: Iterable[str] | None, reference: Candidate = REFERENCE) -> list[Candidate]:
    """The candidates that `names` ask for, and the one that the others are measured against.

    >>> [each.name for each in candidates_of(["ce", "blind:0.60"])]
    ['noise', 'blind:0.6', 'unconstrained']
    """
    found = []
    for name in METHODS if names is None else names:
        one = candidate_of(name)
        method = METHODS[one.method]
        if ":" in name or "@" in name or not (method.search or method.dial):
            found.append(one)
        elif method.search:
            found += [Candidate(one.method, None, tolerance) for tolerance in TOLERANCES]
        elif method.dial:
            found += [Candidate(one.method, strength) for strength in method.dial.tried]
    return list({each.name: each for each in [*found, reference]}.values())


def candidate_of(name: str) -> Candidate:
    """One candidate, from "method", "method:strength" or "method@tolerance". What is not set is at its default."""
    text, mark, setting = [*re.split("([:@])", str(name), maxsplit=1), "", ""][:3]
    method = method_name(text)
    try:
        value: Any = float(setting)
    except ValueError:
        value = setting
    if mark == "@":
        return Candidate(method, None, checked_tolerance(method, value, None))
    return Candidate(method, checked_strength(method, value if mark else None))


def summary_of(method: str) -> str:
    return _SUMMARIES.get(method, "")
