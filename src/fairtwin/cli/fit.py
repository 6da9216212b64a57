"""`fairtwin fit`."""

from pathlib import Path
from typing import Literal

from fairtwin.cli.options import NO_ASSUMPTIONS, NO_FILE_OPTIONS, AssumptionOptions, FileOptions, Seed, UsageError
from fairtwin.cli.printing import inert
from fairtwin.cli.reporting import showing_progress


def fit(
    data: Path,
    /,
    *,
    out: Path,
    task: Literal["classification", "regression"] | None = None,
    method: Literal["mixture", "representation"] = "mixture",
    threshold: float | None = None,
    seed: Seed = 0,
    assumed: AssumptionOptions = NO_ASSUMPTIONS,
    file: FileOptions = NO_FILE_OPTIONS,
) -> None:
    """Train a fair model on a table, and save it.

    Parameters
    ----------
    data
        A CSV or Parquet file that holds the target and the protected columns.
    out
        The model file to write.
    task
        By default, text, two values or up to 10 whole numbers are classes, and other numbers a quantity.
    method
        Average a model over each person's twins, or fit it on what the twins share.
    threshold
        With two classes, the score above which the decision is the second. The default is 0.5.
    """
    from fairtwin.cli.summary import show_training
    from fairtwin.storage import save
    from fairtwin.tables.writing import check_output
    from fairtwin.workflows.inputs import read_training
    from fairtwin.workflows.training import train

    stated, reading = assumed.stated(), file.reading()
    if stated.target is None:
        raise UsageError("Name the column to predict with --target, or as `target` in the --assumptions file.")
    if threshold is not None and not 0 <= threshold <= 1:
        raise UsageError(f"--threshold is a probability, so it must be from 0 to 1, and is {threshold}.")
    check_output(out, data, *assumed.files())
    with showing_progress():
        table = read_training(data, stated, reading).table
        training = train(table, stated, task=task, method=method, threshold=threshold, seed=seed)
        save(training.model, out)
    show_training(training)
    print(inert(f"Saved the model, fitted on all {len(table):,} rows, to {out}."))
