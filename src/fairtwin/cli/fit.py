"""`fairtwin fit`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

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
    group_levels,
)
from fairtwin.cli.printing import inert
from fairtwin.cli.reporting import showing_progress


def fit(
    data: Path,
    /,
    *,
    out: Path,
    task: Literal["classification", "regression"] | None = None,
    method: str = "constrained",
    loss: LossName = "auto",
    power: float | None = None,
    tolerance: str | None = None,
    selection_rate: float | None = None,
    impact_ratio: float | None = None,
    reference: Words = (),
    monotone: Words = (),
    strength: float | None = None,
    causal_model: CausalModelName = "default",
    threshold: float | None = None,
    seed: Seed = 0,
    assumed: AssumptionOptions = NO_ASSUMPTIONS,
    used: UseOptions = NO_USE_OPTIONS,
    file: FileOptions = NO_FILE_OPTIONS,
) -> None:
    """Train a fair model on a table, and save it.

    Parameters
    ----------
    data
        A table file that holds the target and the protected columns.
    out
        The model file to write.
    task
        By default, text or two values are classes, and numbers a quantity. 3 to 10 whole numbers need it stated.
    method
        `constrained` gives up accuracy only until it meets the tolerance, and `blind` does so without the protected
        columns. Any other that `fairtwin compare` lists works too.
    loss
        For a number. `poisson` suits counts, `gamma` positive amounts, and `tweedie` amounts that are often zero.
    power
        The power of `tweedie`, between 1 and 2. The default is 1.5.
    tolerance
        The largest rank gap to accept: the mean distance in rank, from 0 to 1, between a person and their twin.
        The default, `auto`, is 0.03. For `constrained`, it rises if that would cost over a third of the skill.
    selection_rate
        The share of people to select, such as 0.05. It sets the cut-off, and the groups' rates are kept level there.
    impact_ratio
        For `blind`, the least that a group's selection rate may be, as a share of its control group's, such as 0.8.
    reference
        That control group, as `COL=LEVEL`. It repeats. By default, the most selected level of each protected column.
    monotone
        `COL=1` if the score may never fall as the column rises, or `COL=-1` if it may never rise. It repeats.
    strength
        The dial of a method that has one. For `blind`, in place of a tolerance, the share of the rank gap to remove.
    threshold
        With two classes, the score above which the decision is the second. The default is 0.5.
    """
    from fairtwin.cli.summary import show_training
    from fairtwin.comparison.candidates import candidate_of
    from fairtwin.estimators.choosing import loss_of_rates
    from fairtwin.io.writing import check_output
    from fairtwin.jobs.fit import train
    from fairtwin.jobs.inputs import read_training
    from fairtwin.measure.ranks import check_selection_rate
    from fairtwin.storage import save

    stated, reading = assumed.stated(), file.reading()
    check_training(stated, threshold)
    dials = [f"{mark}{value}" for mark, value in ((":", strength), ("@", tolerance)) if value is not None]
    if len(dials) + (":" in method or "@" in method) > 1:
        raise UsageError("Set the method's dial once: with --tolerance, with --strength, or in --method.")
    if threshold is not None and selection_rate is not None:
        raise UsageError("--selection-rate sets the threshold, so the two cannot both be given. Leave one out.")
    with as_usage():
        check_selection_rate(selection_rate)
        chosen = candidate_of("".join([method, *dials]))
    settings: dict[str, Any] = asdict(chosen) | {"power": power}
    settings |= {"monotone": directions(monotone), "causal_model": causal_model_of(causal_model)}
    settings |= {"selection_rate": selection_rate, "impact_ratio": impact_ratio}
    settings["reference"] = group_levels(reference, stated.protected, "--reference") or None
    if tolerance is None and "@" not in method:
        settings["tolerance"] = "auto"
    check_output(out, data, *assumed.files())
    with showing_progress():
        source = read_training(data, stated, reading, used.use())
        settings["loss"] = loss_of_rates(loss, source.table[stated.target], source.weights if used.exposure else None)
        training = train(
            source.table, stated, weights=source.weights, task=task, threshold=threshold, random_state=seed, **settings
        )
        save(training.model, out)
    show_training(training, used.exposure)
    print(inert(f"Saved the model, fitted on all {len(source.table):,} rows, to {out}."))


def directions(texts: Sequence[str]) -> dict[str, int] | None:
    """From `COL=1` and `COL=-1`. A column's name may hold an equals sign."""
    signs = {}
    for text in texts:
        name, _, sign = text.rpartition("=")
        if not name or sign.strip() not in ("1", "+1", "-1"):
            raise UsageError(f"--monotone takes COL=1 or COL=-1, and got {text!r}.")
        signs[name] = int(sign)
    return signs or None
