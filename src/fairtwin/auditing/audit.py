"""`audit`: from a model and a table to a result."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from fairtwin.adapters.subject import Audited
from fairtwin.assumptions import Assumptions
from fairtwin.auditing.attributes import about, protecting, together
from fairtwin.auditing.explain.reasons import Reasons
from fairtwin.auditing.findings import findings, rival_findings
from fairtwin.auditing.format import FORMAT, AttributeFindings, Findings, ModelDescription
from fairtwin.auditing.inputs import Inputs
from fairtwin.auditing.observed import Observed, observe
from fairtwin.auditing.people import People
from fairtwin.auditing.result import AuditResult, provenance
from fairtwin.auditing.review.kept import Kept
from fairtwin.auditing.review.profile import profile_of
from fairtwin.auditing.stages import FIRST, begin, in_stages
from fairtwin.auditing.stand_in import Record
from fairtwin.auditing.study import Study, plan_study
from fairtwin.auditing.tables.groups import observed_tables, on_cut_off
from fairtwin.auditing.tables.levels import ByColumn
from fairtwin.auditing.tables.pay import is_amount
from fairtwin.auditing.tables.premiums import check_tariff
from fairtwin.auditing.tables.probable import TWIN_DRAWS, membership_of, probability_check
from fairtwin.auditing.twins import TwinFigures
from fairtwin.causal.membership import Membership
from fairtwin.causal.model import require_assumptions, require_causal_model
from fairtwin.cluster import mapping_on
from fairtwin.errors import DataError, FairtwinError, collected_notices, suggestion
from fairtwin.measure.crossfit import Halves
from fairtwin.measure.pooling import spanned
from fairtwin.measure.ranks import check_selection_rate
from fairtwin.running import Mapper, check_count, seed_of, serial_algebra
from fairtwin.tables.groups import choose_reference, count_groups
from fairtwin.tables.schema import Table


def audit(
    model: Any,
    X: Any,
    assumptions: Assumptions,
    y: Any = None,
    *,
    scores: Any = None,
    reference: Any = None,
    threshold: float | None = None,
    at_least: float | None = None,
    selection_rate: float | None = None,
    sample_weight: Any = None,
    exposure: Any = None,
    counts: Any = None,
    by: Any = None,
    pay: bool = False,
    intersections: bool = False,
    causal_model: Any = None,
    draws: int | None = None,
    random_state: int | None = 0,
    scheduler: Any = None,
) -> AuditResult:
    """Find whose decision would have differed in another group, through which columns, and how sure that is.

    Parameters
    ----------
    model
        A fitted estimator, pipeline or booster, or a function of a table. It is given tables with
        the dtypes of `X`, and is never refitted. None, if there are only past `scores`.
    X
        The people, with the protected columns or their probabilities.
    assumptions
        What you believe about the table.
    y
        True outcomes, for error rates; they may be missing. By default, the target column of `X`, if it has one.
    scores
        In place of a model, past scores or decisions: a column's name, or one value a row.
        A stand-in is fitted to imitate them.
    reference
        The group that others are compared with, as {column: level}. By default, the largest.
    threshold
        The cut-off, which a score must be above. By default, the model's own decisions, or 0.5 for a bare
        probability, unless that selects everyone or no one.
    at_least
        In place of `threshold`, a pass mark: a score that equals it counts with those above.
    selection_rate
        In place of `threshold`, the share of the people to select, as in 0.3.
    sample_weight
        How many people each row stands for: a column's name, or one number a row.
    exposure
        For a tariff, in place of `sample_weight`, how long each policy ran. The score is then a price for one unit of
        it, `y` is each policy's total claims, and the findings are also given in money.
    counts
        For a table with a row for each cell, how many people are in it. The result is that of the people written out.
    by
        A column such as the job, site or period, or one value a row. The tables are also given within each level.
        It changes no other figure, so a column of `X` keeps the role that the assumptions give it.
    pay
        Lead with the gaps in percent, as for a column named salary, whatever the amount is called.
    intersections
        Make twins in every combination of the protected columns. By default, each column is audited separately.
    causal_model
        A `CausalModel`, to supply mechanisms of your own. It is fitted here, on each half of `X`.
    draws
        Twins for each person in each other group, where noise is discrete. By default, up to 16.
    random_state
        Seeds the folds and the draws.
    scheduler
        The address of a Dask scheduler, or a client, to make and score twins on. The result is the same.

    Examples
    --------
    >>> from fairtwin.datasets import simulate
    >>> world = simulate("linear", 2000)
    >>> audit(lambda table: table["z"], world.X, world.assumptions).twin_gap["estimate"]
    0.0
    """
    stated = require_assumptions(assumptions)
    seed = seed_of(random_state)
    _check_options(model, scores, threshold, at_least, selection_rate, draws)
    draws = None if draws is None else int(draws)  # JSON cannot hold NumPy's integers
    audits = [stated.protected] if intersections else [(name,) for name in stated.protected]
    references = _references(reference, audits)
    with collected_notices() as notices, in_stages(len(audits)), serial_algebra(), mapping_on(scheduler) as mapper:
        inputs = Inputs.of(X, stated, y, scores, sample_weight, counts, by, exposure)
        levels = None if inputs.by is None else ByColumn.of(inputs.by)
        audited, observed = observe(model, inputs, threshold, selection_rate, at_least)
        if pay and not is_amount(observed):
            raise DataError("`pay` needs an amount that is never negative, and no cut-off. Leave one of them out.")
        check_tariff(observed)
        membership = membership_of(inputs.table, stated, observed, seed) if stated.probabilities else None
        table = membership.drawn(0) if membership else inputs.table
        causal_model = require_causal_model(causal_model, stated)
        run = _Run(stated, table, audited, observed, membership, causal_model, draws, seed, mapper)
        studies = [run.plan(names, wanted) for names, wanted in zip(audits, references, strict=True)]
        twins, found = zip(*(run.findings(*each) for each in studies), strict=True)
        chosen = {name: level for each in found for name, level in each["reference"].items()}
        tables = observed_tables(observed, table, chosen, membership, levels, crossed=intersections)
        tied = on_cut_off(observed, table, chosen, membership) if threshold is not None else None
        local = tuple(each.study.local() for each in twins)
        kept = Kept(local, stated, observed, run.record, causal_model, inputs.index)
        profile = profile_of(kept)
    options = {"scores": inputs.clues.record, "reference": chosen, "threshold": threshold}
    options |= {"at_least": at_least, "counts": counts if isinstance(counts, str) else None}
    options |= {"selection_rate": selection_rate, "intersections": intersections or None}
    options |= {"by": by if isinstance(by, str) else None, "pay": pay or None}
    options |= {"draws": draws, "random_state": seed}
    arguments = f"{'None' if model is None else 'model'}, X, assumptions{', y' * (y is not None)}"
    arguments += ", sample_weight=sample_weight" * (sample_weight is not None)
    arguments += ", exposure=exposure" * (exposure is not None)
    arguments += ", counts=counts" * (counts is not None and not isinstance(counts, str))
    arguments += ", by=by" * (by is not None and not isinstance(by, str))
    contents = _contents(inputs, twins[0].study, stated, membership)
    origin = provenance("audit", arguments, options, contents, seed=seed, draws=max(each.draws for each in twins))
    is_directed = observed.rule.higher_is_better is not None
    reasons = Reasons(audited, inputs.table, observed) if isinstance(audited, Audited) and is_directed else None
    data: Findings = {
        "format": FORMAT,
        "rows": len(table),
        "persons": len(table if table.person is None else np.unique(table.person)),
        "model": _describe_model(audited, twins[0].study, stated, at_least, is_pay=bool(pay)),
        "where": None,
        "on_cut_off": tied,
        **together(found),
        "reference": chosen,
        "reference_stated": [
            name for names, wanted in zip(audits, references, strict=True) for name in names if wanted is not None
        ],
        "attributes": list(found) if len(found) > 1 else [],
        **tables,
        "profile": profile,
        "sensitivity": None,
        "harmed": None,
        "since": None,
        "assumptions": stated.to_dict(),
        "assumptions_toml": stated.to_toml(),
        "notices": notices,
        "provenance": origin,
    }
    people = People(kept.studies, draws, membership, reasons, inputs.index, counts is not None)
    return AuditResult(data, people, kept)


@dataclass(frozen=True, eq=False)
class _Run:
    """What the audits of all the protected columns share."""

    stated: Assumptions
    table: Table  # with the first draw of any groups that are not known
    audited: Audited | Record
    observed: Observed
    membership: Membership | None
    causal_model: Any
    draws: int | None
    seed: int
    mapper: Mapper

    @property
    def record(self) -> Record | None:
        return self.audited if isinstance(self.audited, Record) else None

    def plan(self, names: Sequence[str], reference: Any) -> tuple[Sequence[str], int]:
        """A misspelt reference should not have to wait for another column's audit."""
        return names, choose_reference(count_groups(protecting(self.table, names)), reference)

    def findings(self, names: Sequence[str], reference: int) -> tuple[TwinFigures, AttributeFindings]:
        begin(FIRST)
        stated = about(self.stated, names)
        study = self._study(self.table, stated, reference)
        begin("Scoring twins")
        twins = TwinFigures.of(study, self.draws)
        drawn = [each for each in self.membership.attributes if each.column.name in names] if self.membership else []
        checks = [probability_check(self.membership, each) for each in drawn] if self.membership else []
        others = self._other_draws(twins, stated) if drawn else ()
        hidden = self.membership.hidden_share(names) if self.membership else 0.0
        found = findings(twins, others, stated, self.observed, self.record, self.causal_model, checks, hidden)
        for table in self.membership.drawn_plainly(1) if self.membership and drawn else ():
            plain = TwinFigures.of(self._study(table, stated, reference, study), self.draws)
            found = spanned(found, rival_findings(plain, found, stated, self.observed))
        return twins, found

    def _other_draws(self, first: TwinFigures, stated: Assumptions) -> Iterator[TwinFigures]:
        """They give only estimates, since the first draw's intervals serve for all."""
        assert self.membership is not None
        for draw in range(1, TWIN_DRAWS):
            yield TwinFigures.of(
                self._study(
                    self.membership.drawn(draw), stated, first.study.reference, first.study, has_intervals=False
                ),
                self.draws,
            )

    def _study(
        self,
        table: Table,
        stated: Assumptions,
        reference: int,
        first: Study | None = None,
        *,
        has_intervals: bool = True,
    ) -> Study:
        table = protecting(table, stated.protected)
        population = self.observed.population
        halves = Halves(table, count_groups(table, quietly=True), self.seed, population.weight)
        structure = first.structure if first else None
        study = plan_study(halves, reference, stated, self.audited, population, self.causal_model, structure)
        alongside = tuple(name for name in self.stated.protected if name not in stated.protected)
        source = replace(study.source, mapper=self.mapper)
        return replace(study, source=source, alongside=alongside, has_intervals=has_intervals)


def _check_options(model: Any, scores: Any, threshold: Any, at_least: Any, rate: Any, draws: int | None) -> None:
    if (model is None) == (scores is None):
        raise FairtwinError("Give either a model, or None and a column of past `scores`, and not both.")
    for name, cut in (("threshold", threshold), ("at_least", at_least)):
        if cut is not None and not (isinstance(cut, Real) and np.isfinite(float(cut))):
            raise FairtwinError(f"{name} must be a number, and is {cut!r}.")
    if at_least is not None and (threshold is not None or rate is not None):
        raise FairtwinError("at_least sets the cut-off, so give no threshold or selection_rate with it.")
    check_selection_rate(rate)
    if rate is not None and threshold is not None:
        raise FairtwinError("selection_rate sets the threshold, so the two cannot both be given. Leave one out.")
    if draws is not None:
        check_count(draws, "draws")


def _references(reference: Any, audits: Sequence[Sequence[str]]) -> list[Any]:
    """What was asked of each audit's reference group."""
    if reference is None or len(audits) == 1:
        return [reference] * len(audits)
    protected = [names[0] for names in audits]
    if not isinstance(reference, Mapping):
        raise DataError(f"Several columns are protected, so name one, as in {{{protected[0]!r}: {reference!r}}}.")
    levels = {str(name): level for name, level in reference.items()}
    for name in levels.keys() - set(protected):
        raise DataError(f"{name!r} is not a protected column. {suggestion(name, protected)}")
    return [{name: levels[name]} if name in levels else None for name in protected]


def _describe_model(
    audited: Audited | Record, study: Study, stated: Assumptions, at_least: float | None, *, is_pay: bool
) -> ModelDescription:
    rule = study.rule
    stand_in = None
    if isinstance(audited, Record):
        name = f"a stand-in for {audited.name}"
        amount = audited.name
        stand_in = audited.fidelity(study.own, study.weight)
    else:
        name = getattr(audited.model, "__name__", type(audited.model).__name__).replace("<lambda>", "a function")
        amount = (stated.target or "") if audited.adapted.gives_numbers else ""
    return {
        "name": name,
        "score": rule.score,
        "amount": amount if amount and not rule.is_chance else None,
        "is_pay": is_pay,
        "is_chance": rule.is_chance,
        "threshold": None if rule.threshold is None else float(rule.threshold if at_least is None else at_least),
        "has_decisions": bool(rule.classes),
        "classes": list(rule.classes),
        "favourable": rule.classes[rule.counted] if rule.selects else None,
        "higher_is_better": rule.higher_is_better,
        "basis": rule.basis,
        "stand_in": stand_in,
    }


def _contents(inputs: Inputs, study: Study, stated: Assumptions, membership: Membership | None) -> dict[str, bytes]:
    """What the report gives fingerprints of."""
    schema = json.dumps([[column.name, column.levels] for column in inputs.table.schema]).encode()
    given = [each.given for each in membership.attributes] if membership else []
    contents = {
        "table": schema + np.hstack([*inputs.table.values.values(), *given]).tobytes(),
        "scores": np.column_stack([study.own.score, study.own.decision]).tobytes(),
        "assumptions": stated.to_toml().encode(),
    }
    return contents | ({} if study.weight is None else {"weights": study.weight.tobytes()})
