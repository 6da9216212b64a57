"""What a blind search for a less discriminatory alternative tries."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from fairtwin.adapters.growing import grower_of, unfitted_like
from fairtwin.adapters.libraries import adapted
from fairtwin.adapters.settings import column_settings
from fairtwin.comparison.candidates import Candidate
from fairtwin.comparison.contestants import InService
from fairtwin.comparison.folds import Scout
from fairtwin.comparison.setup import Aim
from fairtwin.errors import FairtwinError, notify
from fairtwin.methods.constrained.solver import NO_LIMIT
from fairtwin.tables.schema import Schema

LEARNERS = ("scorecard", "trees")
SHARES = (0.9, 0.75, 0.55, 0.3, 0.1)  # of the gap with no limit. Fixed tolerances would step over the small gains.
LEAST_TOLERANCE = 0.002
MOST_DROPPED = 3
STEPS = 16  # from the ratio in service to parity


@dataclass(frozen=True)
class Alternative(Candidate):
    """A blind model. It is the user's own trees, or else a scorecard."""

    trees: bool = False
    impact_ratio: float | None = None
    monotone: tuple[tuple[str, int], ...] = ()

    @property
    def goal(self) -> float | None:
        return self.impact_ratio

    @property
    def held_monotone(self) -> dict[str, int]:
        return dict(self.monotone)

    @property
    def family(self) -> str:
        return "dropping" if self.without else "trees" if self.trees else "scorecard"

    @property
    def name(self) -> str:
        learner = "trees" if self.trees else "scorecard"
        if self.impact_ratio is not None:
            return f"{learner}={self.impact_ratio:g}{' monotone' * bool(self.monotone)}"
        return f"{learner} without {', '.join(self.without)}" if self.without else f"{learner}@{self.tolerance:g}"

    def model(self, template: Any) -> Any:
        model = super().model(template).set_params(without=(*(template.without or ()), *self.without) or None)
        if self.impact_ratio is not None:
            model.set_params(impact_ratio=self.impact_ratio, selection_rate=template.selection_rate)
            model.set_params(reference=template.reference, monotone=self.held_monotone | (template.monotone or {}))
        return model if self.trees else model.set_params(estimator=None)


@dataclass(frozen=True)
class UsualModel(Candidate):
    """An ordinary model in place of one in service. `own_trees` has named the columns, as only a blind model may."""

    def model(self, template: Any) -> Any:
        model = super().model(template)
        if model.estimator is not None:
            model.estimator.set_params(**dict.fromkeys(column_settings(model.estimator)))
        return model


USUAL_MODEL = UsualModel("unaware")


def alternative_of(name: str) -> Alternative | None:
    """From a name such as "trees@0.05" or "trees=0.8". None for any other."""
    found = re.fullmatch(r"(scorecard|trees)([@=])(0?\.\d+|[01])", name)
    if found is None:
        return None
    trees = found[1] == "trees"
    setting = float(found[3])
    return Alternative("blind", None, setting, trees) if found[2] == "@" else _at_ratio(setting, trees=trees)


def _at_ratio(ratio: float, *, trees: bool) -> Alternative:
    return Alternative("blind", None, "auto", trees, ratio)


def plan(scout: Scout, *, learners: Sequence[str], columns: Sequence[str], aim: Aim) -> Iterator[Candidate]:
    """Each learner with no limit, and along its sweep. Then the last, with no limit, without the strongest drivers."""
    is_of_gap = aim == "rank_gap" or scout.ratio is None
    gap = scout.fitted(Alternative("blind", None, NO_LIMIT)).own_gap if is_of_gap else 0.0
    for learner in learners:
        trees = learner == "trees"
        yield Alternative("blind", None, NO_LIMIT, trees)
        yield from _tolerances(gap, trees=trees) if is_of_gap else _ratios(scout, trees=trees)
    drivers = [name for name in scout.drivers if name in columns]
    for count in range(1, min(len(drivers), MOST_DROPPED, len(columns) - 1) + 1):
        yield Alternative("blind", None, NO_LIMIT, learners[-1] == "trees", without=tuple(drivers[:count]))


def _tolerances(gap: float, *, trees: bool) -> list[Alternative]:
    tolerances = dict.fromkeys(float(f"{max(share * gap, LEAST_TOLERANCE):.2g}") for share in SHARES)
    return [Alternative("blind", None, limit, trees) for limit in tolerances]


def _ratios(scout: Scout, *, trees: bool) -> Iterator[Alternative]:
    """Most lie where the margin runs out, which bisection finds. Scorecards are cheap, so they go on to parity."""
    assert scout.ratio is not None
    ratios = np.linspace(min(scout.ratio, 1 - 0.01 * STEPS), 1, STEPS + 1)[1:]
    grid = [_at_ratio(round(float(ratio), 2), trees=trees) for ratio in ratios]
    last = max(bisect_left(grid, True, hi=STEPS - 1, key=lambda each: not scout.is_affordable(each)) - 1, 1)
    near = [max(last - 2, 0), last - 1, last, last + 1]
    beyond = [] if trees else [min(last + 3, STEPS - 1), (last + STEPS) // 2, STEPS - 1]
    wrong_way = tuple(scout.fitted(grid[last]).wrong_way().items())
    yield from (grid[place] for place in sorted({last // 2, *near, *beyond}))
    if wrong_way:
        yield from (replace(grid[place], monotone=wrong_way) for place in sorted({last // 2, *near[:3]}))


def own_trees(estimator: Any, in_service: InService | None, schema: Schema) -> tuple[Any, dict[str, int]]:
    """The user's booster settings, or else those of the model in service, and apart from them its monotone columns.

    Settings that point at columns are restated by name, so that they hold when some columns are dropped.
    """
    if estimator is not None:
        source, direction = adapted(estimator), 1
    elif in_service is not None:
        source, direction = in_service.audited.adapted, int(np.sign(in_service.slope))
    else:
        return None, {}
    given, estimator = estimator, unfitted_like(source.model)
    if estimator is None and given is not None:
        raise FairtwinError(
            f"A blind search takes the settings of a LightGBM or XGBoost estimator, and this {type(given).__name__} "
            "has none. Leave `estimator` out, or give that model as the one in service."
        )
    if estimator is None:
        return None, {}
    spelt = {(source.respell or str)(name): name for name in schema.names}
    names = [spelt.get(name, name) for name in source.names] or list(schema.names)
    usable = schema.ordinary
    columns = [name for name in names if name in usable]
    try:
        settings = grower_of(estimator, names, columns, (), {}, 0).settings
    except FairtwinError as error:
        notify(f"No trees were tried, only scorecards. {error}")
        return None, {}
    by_name = dict.fromkeys(key for key in column_settings(estimator) if key != "feature_contri")
    if sets := settings.get("interaction_constraints"):
        places = json.loads(sets) if isinstance(sets, str) else sets
        by_name["interaction_constraints"] = [[columns[place] for place in each] for each in places]
    signs = dict(zip(columns, settings["monotone_constraints"], strict=True))
    monotone = {name: direction * int(sign) for name, sign in signs.items() if sign}
    return clone(estimator).set_params(**by_name), monotone
