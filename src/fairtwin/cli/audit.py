"""`fairtwin audit`."""

import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter, validators

from fairtwin.cli.findings import show_person, show_split, tell_failed_checks
from fairtwin.cli.gate import NO_GATE, GateOptions
from fairtwin.cli.options import (
    NO_ASSUMPTIONS,
    NO_FILE_OPTIONS,
    NO_USE_OPTIONS,
    AssumptionOptions,
    CausalModelName,
    FileOptions,
    Seed,
    UsageError,
    UseOptions,
    Word,
    Words,
    causal_model_of,
    command_line,
    group_levels,
    unless_usual,
)
from fairtwin.cli.printing import deliver, say, tell
from fairtwin.cli.reporting import showing_progress
from fairtwin.cli.review import NO_REVIEW, ReviewOptions, show_levels, show_review

if TYPE_CHECKING:
    from fairtwin.auditing.result import AuditResult
    from fairtwin.jobs.audit import AuditInputs


@Parameter(name="*", group=Group("Outputs", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class Outputs:
    out: Path = Path("audit.html")
    """The HTML report."""
    json: Path | None = None
    """Also write every finding to this JSON file."""
    people: Path | None = None
    """Also write each person's results to this table file."""
    harmed: Path | None = None
    """Also write to this table file the people whose twin in the reference group would probably have done better."""
    person: Words = ()
    """Show one person's twins, here and in the report: a line number, or `COL=VALUE`. It repeats."""

    def check(self, inputs: list[Path]) -> None:
        from fairtwin.io.writing import check_output, check_table_output
        from fairtwin.jobs.outputs import check_default_report, check_distinct

        check_distinct(self.out, self.json, self.people, self.harmed)
        for path in filter(None, (self.out, self.json)):
            check_output(path, *inputs)
        check_default_report(self.out, USUAL_OUTPUTS.out)
        for path in filter(None, (self.people, self.harmed)):
            check_table_output(path, *inputs)

    def write(self, result: "AuditResult", inputs: "AuditInputs", lines: list[int], gate: GateOptions) -> None:
        from fairtwin.jobs.audit import people_export
        from fairtwin.jobs.outputs import write_texts

        # Everything is made before anything is written, so that a failure leaves no part of the set.
        with showing_progress():
            tables = {self.harmed: result.harmed()} if self.harmed else {}  # first, as the report gives its totals
            tables |= {self.people: result.people} if self.people else {}
            texts = {self.out: result.to_html(people=lines, limit=gate.fail_above, figure=gate.figure)}
            texts |= {self.json: result.to_json()} if self.json else {}
        with write_texts(texts):
            for path, table in tables.items():
                deliver(people_export(table, inputs), path)
        tell(f"Wrote the report to {self.out}{f', and the findings to {self.json}' if self.json else ''}.")


USUAL_OUTPUTS = Outputs()


def audit(
    files: Annotated[tuple[str, ...], Parameter(name="[MODEL] DATA")],
    /,
    *,
    model: str | None = None,
    scores: Word = None,
    columns: Words = (),
    read_as: Words = (),
    model_missing: float | None = None,
    reference: Words = (),
    threshold: float | None = None,
    at_least: float | None = None,
    selection_rate: float | None = None,
    counts: Word = None,
    by: Word = None,
    pay: Annotated[bool, Parameter(show_default=False)] = False,
    intersections: Annotated[bool, Parameter(show_default=False)] = False,
    draws: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
    causal_model: CausalModelName = "default",
    seed: Seed = 0,
    scheduler: str | None = None,
    trust: Words = (),
    unsafe_pickle: Annotated[bool, Parameter(show_default=False)] = False,
    outputs: Outputs = USUAL_OUTPUTS,
    assumed: AssumptionOptions = NO_ASSUMPTIONS,
    used: UseOptions = NO_USE_OPTIONS,
    file: FileOptions = NO_FILE_OPTIONS,
    gate: GateOptions = NO_GATE,
    review: ReviewOptions = NO_REVIEW,
) -> None:
    """Find whose decision would have differed in another group, and write a report.

    Parameters
    ----------
    files
        A model, then a table file. The model is a fairtwin, skops or ONNX file, one that LightGBM, XGBoost or CatBoost
        saved, or `module:function`. A fairtwin file brings its own assumptions, unless you state some.
    model
        The model, if it is not given before the table.
    scores
        In place of a model, the column of past scores or decisions.
    columns
        For a model that was fitted on a bare array, each of its columns, in its order. It repeats.
    read_as
        How a column was read for the model's training: `COL=pandas`, `text`, `trimmed` or `codes`. It repeats.
    model_missing
        The `missing=` that an XGBoost model was trained with, as in -999, or nan.
    reference
        The group that others are compared with, as in `sex=male`, once for each column. By default, the largest.
    threshold
        The cut-off, which a score must be above. By default, the model's own, or 0.5 for a bare probability.
    at_least
        In place of `--threshold`, a pass mark: a score that equals it counts with those above.
    selection_rate
        In place of `--threshold`, the share of the people to select, as in 0.3.
    counts
        For a table with a row for each cell, the column that says how many people are in it.
    by
        Also give the tables within each level of this column, such as the job, site or period.
    pay
        Lead with the gaps in percent, as for a column named salary, whatever the amount is called.
    intersections
        Make twins in every combination of the protected columns. By default, each column is audited separately.
    draws
        Twins for each person and group, where noise is discrete. By default, up to 16.
    scheduler
        The address of a Dask scheduler, whose workers then make and score the twins.
    trust
        A type in the model file that may be loaded, although it can run code. It repeats.
    unsafe_pickle
        Load a pickle or joblib file. That runs code from the file, so you must trust its source.
    """
    from fairtwin.auditing.audit import audit as run_audit
    from fairtwin.estimators.predictors import FairPredictor
    from fairtwin.jobs.audit import find_person, read_for_audit
    from fairtwin.jobs.model_sources import open_model
    from fairtwin.jobs.outputs import file_hashes

    named, data = _model_and_data(files, model, scores)
    _check_options(threshold, at_least, selection_rate, outputs.person)
    gate.check()
    review.check()
    reading, given = file.reading(), None if replace(assumed, divert=False) == NO_ASSUMPTIONS else assumed.stated()
    source = None if named is None else open_model(named, trust, unsafe_pickle=unsafe_pickle)
    subject = source.as_stated(columns, read_as, model_missing) if source else None
    stated = given or (subject.assumptions if isinstance(subject, FairPredictor) else assumed.stated())
    levels = group_levels(reference, stated.protected, "--reference")
    read = [*([source.file] if source and source.file else []), data, *assumed.files()]
    read += filter(None, [review.baseline])
    outputs.check(read)
    earlier = review.earlier()

    with showing_progress():
        use = replace(used.use(), counts=counts, by=by)
        if used.exposure is not None:  # the audit divides the target itself
            use = replace(use, weights=used.exposure, exposure=None)
        inputs = read_for_audit(data, subject, given, scores, reading, use, divert=assumed.divert)
        hashes = file_hashes(read)
        lines = list(dict.fromkeys(find_person(inputs.cells, wanted) for wanted in outputs.person))
        settings: dict[str, Any] = {"scores": scores, "threshold": threshold, "draws": draws}
        settings |= {"at_least": at_least, "selection_rate": selection_rate, "intersections": intersections}
        settings["pay"] = pay
        settings["causal_model"] = causal_model_of(causal_model)
        result = run_audit(
            subject,
            inputs.X,
            inputs.stated,
            inputs.y,
            reference=levels or None,
            sample_weight=inputs.weights if used.exposure is None else None,
            exposure=None if used.exposure is None else inputs.weights,
            counts=inputs.counts,
            by=inputs.by,
            random_state=seed,
            scheduler=scheduler,
            **settings,
        )
        review.ask(result, earlier)
        people = {f"{str(inputs.cells.index.name).title()} {line}": result.person(line) for line in lines}
    options = asdict(assumed) | asdict(used) | asdict(file) | asdict(review) | settings
    options |= {"causal_model": unless_usual(causal_model, "default")}
    options |= {
        "counts": counts,
        "by": by,
        "columns": columns,
        "read_as": read_as,
        "model_missing": model_missing,
        "reference": reference,
        "seed": seed,
        "trust": trust,
        "unsafe_pickle": unsafe_pickle,
    }
    command = command_line("audit", [*filter(None, [named]), data], options)
    result.record_origin(command, hashes)
    if used.where is not None:
        result.record_rows(used.where, inputs.left_out, inputs.left_out + len(inputs.cells))
    if source:
        result.name_model(source.name)
    gate.require_figure(found := result.to_dict())  # a gate on a figure that is absent must leave no output
    outputs.write(result, inputs, lines, gate)
    _show(result, people)
    gate.enforce(found)
    review.enforce(found)


def _model_and_data(files: tuple[str, ...], model: str | None, scores: str | None) -> tuple[str | None, Path]:
    models = [*files[:-1], *([] if model is None else [model])]
    if not files or len(models) + (scores is not None) != 1:
        raise UsageError("Give one model and a table, as in `audit MODEL DATA`, or a table and --scores COL.")
    return models[0] if models else None, Path(files[-1])


def _check_options(
    threshold: float | None, at_least: float | None, rate: float | None, people: tuple[str, ...]
) -> None:
    if rate is not None and not 0 < rate < 1:
        raise UsageError(f"--selection-rate is a share between 0 and 1, and is {rate:g}. For 30%, write 0.3.")
    if rate is not None and threshold is not None:
        raise UsageError("--selection-rate sets the threshold, so leave out one of it and --threshold.")
    if at_least is not None and (rate is not None or threshold is not None):
        raise UsageError("--at-least sets the cut-off, so leave out --threshold and --selection-rate.")
    for option, cut in (("--threshold", threshold), ("--at-least", at_least)):
        if cut is not None and not math.isfinite(cut):
            raise UsageError(f"{option} must be a number, and is {cut}.")
    for wanted in people:
        if not wanted.isdecimal() and "=" not in wanted:
            raise UsageError(f"--person takes a line number or COL=VALUE, and got {wanted!r}.")


def _show(result: "AuditResult", people: dict[str, dict[str, object]]) -> None:
    from fairtwin.cli.disparities import show_disparities

    found = result.to_dict()
    show_disparities(found)
    show_levels(found)
    say(*repr(result).split("\n"))
    show_split(found)
    show_review(found)
    for where, person in people.items():
        show_person(where, person, found)
    tell_failed_checks(found)
