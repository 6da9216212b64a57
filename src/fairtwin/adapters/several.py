"""A model with several good labels, as one that chooses between those and the rest."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fairtwin.adapters.base import Call, as_chances
from fairtwin.adapters.rules import Clues, rule_of
from fairtwin.adapters.subject import Audited, subject_of
from fairtwin.arrays import Flags, Floats
from fairtwin.errors import AssumptionsError, dropped_notices
from fairtwin.tables.columns import Level, spellings
from fairtwin.tables.favourable import OTHER, are_named, as_one, check_present
from fairtwin.tables.schema import Table


def subject_with_several(
    model: Any, table: Table, labels: tuple[Level, ...], threshold: float | None, clues: Clues
) -> Audited:
    """The score is the sum of the labels' chances. With no threshold, the decision is still the model's own."""
    audited = _choosing_among(model, table, labels, clues)
    if audited is None:  # then they are labels of the outcomes, or the model was fitted with them as one
        return subject_of(model, table, as_one(labels), threshold, clues)
    check_present(audited.rule.classes, labels)
    good = are_named(audited.rule.classes, labels)
    classes = np.array([OTHER, as_one(labels)], dtype=object)
    rule = rule_of(classes, np.empty((0, 2)), replace(clues, outcomes=None), threshold, hard=bool(audited.labels))
    rule = replace(rule, predicts_outcome=audited.rule.predicts_outcome)
    if audited.labels:
        return replace(audited, call=partial(_merged_labels, audited.call, labels), labels=rule.classes, rule=rule)
    decider = None
    if threshold is None:
        rule = replace(rule, threshold=None)
        decider = partial(_merged_labels, audited.decider or partial(_likeliest, audited), labels)
    return replace(audited, call=partial(_summed, audited.call, good), decider=decider, rule=rule, codes=None)


def _choosing_among(model: Any, table: Table, labels: tuple[Level, ...], clues: Clues) -> Audited | None:
    """The model with its own classes, if any of them is among the labels."""
    for label in labels:
        try:
            with dropped_notices():
                audited = subject_of(model, table, label, None, replace(clues, outcomes=None))
        except AssumptionsError:  # the model never gives this label
            continue
        if are_named(audited.rule.classes, label).any():
            return audited
    return None


def _merged_labels(call: Call, labels: tuple[Level, ...], inputs: Any) -> np.ndarray:
    places, found = spellings(pd.Series(np.ravel(call(inputs))))
    return np.where(are_named(found, labels), str(as_one(labels)), OTHER).astype(object)[places]


def _summed(call: Call, good: Flags, inputs: Any) -> Floats:
    return as_chances(call(inputs))[:, good].sum(axis=1)


def _likeliest(audited: Audited, inputs: Any) -> np.ndarray:
    places = audited.rule.decide(as_chances(audited.call(inputs))).decision
    return np.array(audited.rule.classes, dtype=object)[places.astype(int)]
