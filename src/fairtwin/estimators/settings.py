"""An estimator's settings, checked against its method and its table."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from fairtwin.errors import FairtwinError, listing, suggestion
from fairtwin.methods import METHODS
from fairtwin.methods.constrained.ratio import RatioGoal
from fairtwin.methods.constrained.search import TOLERANCE, Tolerance
from fairtwin.tables.schema import Schema


def checked_strength(name: str, strength: Any) -> float | None:
    dial = METHODS[name].dial
    if strength is None:
        return dial.default if dial else None
    if dial is None:
        dialled = listing(other for other, method in METHODS.items() if method.dial)
        raise FairtwinError(f"method={name!r} has no strength. Leave it out, or use one of {dialled}.")
    if not isinstance(strength, Real) or not (0 <= float(strength) <= dial.most and np.isfinite(float(strength))):
        raise FairtwinError(f"The strength of {name!r} runs from 0 to {dial.most}, and is {strength!r}.")
    return float(strength)


def checked_tolerance(name: str, tolerance: Any, strength: float | None) -> Tolerance:
    if isinstance(tolerance, str) and tolerance == "auto":
        return "auto"
    if not isinstance(tolerance, Real) or not 0 <= float(tolerance) <= 1:
        raise FairtwinError(
            f'tolerance is "auto" or a rank gap from 0 to 1, and is {tolerance!r}. For 3 percentile points, write 0.03.'
        )
    if tolerance != TOLERANCE:  # which a model of an earlier release holds, whatever its method
        _require_search(name, "tolerance")
        if strength is not None:
            raise FairtwinError("`strength` sets the tolerance, so the two cannot both be given. Leave one out.")
    return float(tolerance)


def checked_monotone(name: str, monotone: Any, schema: Schema) -> dict[str, int]:
    if monotone is None:
        return {}
    if not isinstance(monotone, Mapping) or not all(sign in (-1, 0, 1) for sign in monotone.values()):
        raise FairtwinError(f'monotone must be like {{"income": 1, "debt": -1}}, and is {monotone!r}.')
    signs = {str(column): int(sign) for column, sign in monotone.items() if sign}
    usable = schema.ordinary
    for column in signs:
        _require_search(name, "monotone")
        if column not in usable:
            raise FairtwinError(
                f"`monotone` names {column!r}, which is protected, ignored or absent. {suggestion(column, usable)}"
            )
        if schema[column].kind == "category":
            raise FairtwinError(
                f"`monotone` names {column!r}, whose levels have no order. List them in order in `kinds` (--kind)."
            )
    return signs


def checked_without(name: str, without: Any, schema: Schema) -> tuple[str, ...]:
    names = (without,) if isinstance(without, str) else tuple(without or ())
    usable = schema.ordinary
    if names and name != "blind":
        raise FairtwinError('`without` is for method="blind". With another, name the columns in `ignore`.')
    for column in names:
        if column not in usable:
            raise FairtwinError(
                f"`without` names {column!r}, which is protected, ignored or absent. {suggestion(column, usable)}"
            )
    if names and set(names) == set(usable):
        raise FairtwinError("`without` names every column, which leaves nothing to score by. Keep one.")
    return names


def checked_goal(model: Any, name: str, outputs: int, *, is_binding: bool) -> RatioGoal | None:
    ratio = model.impact_ratio
    if ratio is None:
        if model.reference is not None:
            raise FairtwinError("`reference` is the control group of `impact_ratio`. State that too, or leave it out.")
        return None
    if not isinstance(ratio, Real) or not 0 < float(ratio) <= 1:
        raise FairtwinError(f"impact_ratio is above 0 and at most 1, and is {ratio!r}. For four fifths, write 0.8.")
    if name != "blind" or model.strength is not None:
        raise FairtwinError('`impact_ratio` is for method="blind" (--method blind), with no `strength`.')
    if model.selection_rate is None or outputs > 1:
        raise FairtwinError("An impact ratio holds at one share selected. State `selection_rate` (--selection-rate).")
    return RatioGoal(float(ratio), float(model.selection_rate), model.reference, is_binding)


def _require_search(name: str, setting: str) -> None:
    if METHODS[name].search is None:
        able = listing(other for other, method in METHODS.items() if method.search)
        raise FairtwinError(f"method={name!r} cannot hold to `{setting}`. Leave it out, or use one of {able}.")
