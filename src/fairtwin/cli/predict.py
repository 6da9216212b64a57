"""`fairtwin predict`."""

from pathlib import Path

from fairtwin.cli.options import NO_FILE_OPTIONS, FileOptions, Prefix, Words
from fairtwin.cli.printing import deliver
from fairtwin.cli.reporting import showing_progress


def predict(
    model: Path,
    data: Path,
    /,
    *,
    out: Path | None = None,
    prefix: Prefix = "",
    trust: Words = (),
    file: FileOptions = NO_FILE_OPTIONS,
) -> None:
    """Copy a table, adding `score`, and `decision` for a classifier.

    Parameters
    ----------
    model
        A file that `fairtwin fit` or `fairtwin.save` wrote.
    data
        A CSV or Parquet file that holds the model's columns. Only `blind` and `unaware` need no protected ones.
    out
        The CSV or Parquet file to write. Without it, CSV goes to standard output.
    trust
        A type in the model file that may be loaded, although it can run code. It repeats.
    """
    from fairtwin.tables.writing import check_table_output
    from fairtwin.workflows.inputs import read_for_model
    from fairtwin.workflows.scoring import load_predictor, with_scores

    reading = file.reading()
    if out is not None:
        check_table_output(out, model, data)
    with showing_progress():
        predictor = load_predictor(model, trust)
        scored = with_scores(predictor, read_for_model(data, predictor.scoring_schema, reading), prefix)
    deliver(scored, out)
