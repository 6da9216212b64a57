"""`fairtwin compare`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter, validators

from fairtwin.cli.fit import directions
from fairtwin.cli.options import (
    NO_ASSUMPTIONS,
    NO_FILE_OPTIONS,
    NO_USE_OPTIONS,
    AssumptionOptions,
    CausalModelName,
    FileOptions,
    LossName,
    Seed,
    UsageError,
    UseOptions,
    Words,
    as_usage,
    causal_model_of,
    check_training,
    command_line,
    group_levels,
    unless_usual,
)
from fairtwin.cli.printing import say, show_commands, show_table, tell
from fairtwin.cli.reporting import showing_progress
from fairtwin.errors import FairtwinError, collected_notices

if TYPE_CHECKING:
    from fairtwin.assumptions import Assumptions
    from fairtwin.comparison.result import Comparison

USUAL_REPORT = Path("compare.html")
Flag = Annotated[bool, Parameter(show_default=False)]


@Parameter(name="*", group=Group("Searching for a less discriminatory alternative", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    in_service: str | None = None
    """The model to find an alternative to, of any kind that `fairtwin audit` takes."""
    blind: Flag = False
    """Try only models that never read the group: scorecards and boosters, and without the gap's drivers."""
    aim: Literal["impact_ratio", "rank_gap"] | None = None
    """What the search improves. The default is the impact ratio."""
    reference: Words = ()
    """The control group, as `COL=LEVEL`. It repeats. By default, the most selected level of each protected column."""
    gain: str | None = None
    """What a good loan earns: an amount, or a column, which no model then reads."""
    loss_given_default: str | None = None
    """What a bad loan loses, in the same way. With `--gain`, it gives each model's profit."""
    margin: str | None = None
    """The most AUC, R squared or Gini that the pick may give up, by default 0.02. Or a share of profit: `2%`."""
    columns: Words = ()
    """For a model in service that was fitted on a bare array, each of its columns, in its order. It repeats."""
    read_as: Words = ()
    """How a column was read to train the model in service: `COL=pandas`, `text`, `trimmed` or `codes`. It repeats."""
    model_missing: float | None = None
    """The `missing=` that an XGBoost model in service was trained with, as in -999, or nan."""
    trust: Words = ()
    """A type in a model file that may be loaded, although it can run code. It repeats."""
    unsafe_pickle: Flag = False
    """Load a pickle or joblib file. That runs code from the file, so you must trust its source."""

    @property
    def is_wanted(self) -> bool:
        return self.blind or self.in_service is not None

    def settings(self, stated: "Assumptions") -> dict[str, Any]:
        """Those of `compare` that were given, and need no table."""
        from fairtwin.comparison.margin import Margin

        margin = None if self.margin is None else _amount(self.margin)
        with as_usage():
            Margin.stated(margin or 0, "")
        reference = group_levels(self.reference, stated.protected, "--reference") or None
        found = {"aim": self.aim, "margin": margin, "reference": reference}
        return {name: value for name, value in found.items() if value is not None}

    @property
    def amounts(self) -> list[float | str]:
        """The gain and the loss, each a number or a column's name. It is empty if they were not given."""
        return [_amount(each) for each in (self.gain, self.loss_given_default) if each is not None]

    def check(self, threshold: float | None) -> None:
        if self.is_wanted and threshold is not None:
            raise UsageError("A search cuts every model off at one --selection-rate. Give that, and no --threshold.")
        if any((self.margin, self.aim, self.reference, self.amounts)) and not self.is_wanted:
            raise UsageError("--margin, --aim, --reference and --gain are for a search. Add --blind or --in-service.")
        if len(self.amounts) == 1:
            raise UsageError("--gain and --loss-given-default go together.")
        if self.columns and self.in_service is None:
            raise UsageError("--columns is for the model given as --in-service. To use some columns, pass --only.")
        if (self.read_as or self.model_missing is not None) and self.in_service is None:
            raise UsageError("--read-as and --model-missing are for the model given as --in-service.")


NO_SEARCH = SearchOptions()


def _amount(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def compare(
    data: Path,
    /,
    *,
    method: Words = (),
    selection_rate: Annotated[float | None, Parameter(validator=validators.Number(gt=0, lt=1))] = None,
    estimator: str | None = None,
    monotone: Words = (),
    folds: Annotated[int, Parameter(validator=validators.Number(gte=2))] = 3,
    task: Literal["classification", "regression"] | None = None,
    loss: LossName = "auto",
    power: float | None = None,
    threshold: float | None = None,
    causal_model: CausalModelName = "default",
    out: Path = USUAL_REPORT,
    json: Path | None = None,
    pick: str | None = None,
    save: Path | None = None,
    seed: Seed = 0,
    search: SearchOptions = NO_SEARCH,
    assumed: AssumptionOptions = NO_ASSUMPTIONS,
    used: UseOptions = NO_USE_OPTIONS,
    file: FileOptions = NO_FILE_OPTIONS,
) -> None:
    """Set the methods' accuracy against their unfairness, or search for a less discriminatory alternative.

    Parameters
    ----------
    data
        A table file that holds the target and the protected columns.
    method
        A method to try, as in `mixture`, one tolerance of it, as in `blind@0.05`, or one strength, as in `cgf:0.6`.
        It repeats. By default, all. A blind search takes `scorecard` or `trees`, to try only that kind.
    selection_rate
        The share of people that every model selects, as in 0.8. By default, that of the model they are set beside.
    estimator
        The ordinary model inside each method, as `module:name`. A blind search takes the settings of LightGBM or
        XGBoost, also from LightGBM's own file, and by default from the model in service.
    monotone
        `COL=1` if the score may never fall as the column rises, or `COL=-1` if it may never rise. It repeats.
    folds
        How many parts the table is cut into. Each is held out once.
    task
        By default, text or two values are classes, and numbers a quantity. 3 to 10 whole numbers need it stated.
    loss
        For a number, as in `fairtwin fit`.
    power
        The power of `tweedie`.
    threshold
        With two classes, the score above which the decision is the second. The default is 0.5.
    out
        The HTML report.
    json
        Also write every finding to this JSON file.
    pick
        The candidate for `--save`, as in `blind@0.05`. After a search, it is by default the confirmed pick.
    save
        Fit that candidate on every row, and write it to this model file.
    """
    from fairtwin.comparison.compare import compare as run_comparison
    from fairtwin.estimators.choosing import loss_of_rates
    from fairtwin.io.writing import check_output
    from fairtwin.jobs.compare import open_models, read_for_comparison
    from fairtwin.jobs.outputs import check_default_report, check_distinct, file_hashes, write_texts

    stated, reading, signs = assumed.stated(), file.reading(), directions(monotone)
    check_training(stated, threshold)
    search.check(threshold)
    methods = _methods(method, pick, save, search)
    models = open_models(
        search.in_service,
        estimator,
        search.columns,
        search.trust,
        unsafe_pickle=search.unsafe_pickle,
        read=search.read_as,
        missing=search.model_missing,
    )
    read = [data, *assumed.files(), *models.files]
    check_distinct(out, json, save)
    for path in filter(None, (out, json, save)):
        check_output(path, *read)
    check_default_report(out, USUAL_REPORT)

    settings: dict[str, Any] = {"task": task, "threshold": threshold, "power": power}
    fitting = asdict(assumed) | asdict(used) | asdict(file) | settings | {"monotone": monotone}
    fitting |= {"causal_model": unless_usual(causal_model, "default"), "seed": unless_usual(seed, 0)}
    fitting["loss"] = unless_usual(loss, "auto")
    settings |= {"methods": methods, "causal_model": causal_model_of(causal_model), "folds": folds, "monotone": signs}
    settings |= {"in_service": models.in_service, "estimator": models.estimator, "blind": search.blind}
    settings |= {"selection_rate": selection_rate} | search.settings(stated)
    with showing_progress():
        with collected_notices() as notices:
            X, y, stated, weights = read_for_comparison(
                data,
                models.in_service,
                stated,
                reading,
                used.use(),
                [each for each in search.amounts if isinstance(each, str)],
            )
        settings["profit"] = tuple(X[each] if isinstance(each, str) else each for each in search.amounts) or None
        settings["loss"] = loss_of_rates(loss, y, weights if used.exposure else None)
        result = run_comparison(X, y, stated, sample_weight=weights, random_state=seed, **settings)
    result.record_notices(notices)
    own = {"method": methods, "folds": folds, "selection_rate": selection_rate, "estimator": estimator}
    result.record_origin(command_line("compare", [data], fitting | asdict(search) | own), file_hashes(read))
    with write_texts({out: result.to_html()} | ({json: result.to_json()} if json else {})):
        pass
    tell(f"Wrote the report to {out}{f', and the findings to {json}' if json else ''}.")
    _show(found := result.to_dict())
    if not search.is_wanted and selection_rate is None and estimator is None:  # `fit` has no such options
        _show_fits(found, data, fitting)
    elif save is None and (result.pick or not search.is_wanted):
        say(f"To keep a model, repeat this with {'' if result.pick else '--pick NAME '}--save model.fairtwin.")
    if save is not None:  # last, so that a failure here does not lose the comparison
        _save(result, pick, save, len(X))


def _methods(
    named: tuple[str, ...], pick: str | None, save: Path | None, search: SearchOptions
) -> tuple[str, ...] | None:
    """What to try. A pick is tried too, where it is another setting of one of the named methods."""
    from fairtwin.comparison.candidates import candidate_of, candidates_of

    if (pick is not None and save is None) or (pick is None and save is not None and not search.is_wanted):
        raise UsageError("--pick and --save go together, as in --pick mixture --save model.fairtwin.")
    if search.is_wanted:  # its candidates' names depend on the table
        return named or None
    with as_usage():
        tried, wanted = candidates_of(named or None), None if pick is None else candidate_of(pick)
    if wanted is None or wanted in tried or not named:
        return named or None
    if all(each.method != wanted.method for each in tried):
        raise UsageError(f"{pick!r} is not in this comparison. Add it with --method.")
    return (*named, wanted.name)


def _save(result: "Comparison", pick: str | None, path: Path, rows: int) -> None:
    if (name := pick or result.pick) is None:
        raise FairtwinError(
            f"No alternative was picked and confirmed, so {path} was not written. "
            "To save a candidate anyway, name it with --pick."
        )
    with showing_progress():
        result.save(name, path)
    tell(f"Saved {name}, fitted on all {rows:,} rows, to {path}.")


def _show(found: Mapping[str, Any]) -> None:
    from fairtwin.report.compare_findings import findings, table_key, text_table

    show_table(*text_table(found), whole_names=not found["search"])
    say(table_key(found))
    say(*findings(found))


def _show_fits(found: Mapping[str, Any], data: Path, fitting: dict[str, Any]) -> None:
    from fairtwin.report.compare_figures import WHOLE_SHARE

    if found["picks"]:
        print("To fit one on every row, smallest gap first:")
    for row in found["candidates"]:
        if row["name"] in found["picks"]:
            own = {key: row[key] for key in ("method", "tolerance", "strength")} | {"out": "model.fairtwin"}
            own |= {} if row["method"] in ("constrained", "blind") else {"monotone": ()}
            left = "" if row["gap_left"] is None else f", which leaves {WHOLE_SHARE.number(row['gap_left'])} of the gap"
            show_commands(f"# {row['name']}{left}", command_line("fit", [data], fitting | own))
