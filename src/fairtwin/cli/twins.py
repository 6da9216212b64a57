"""`fairtwin twins`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from fairtwin.cli.options import (
    NO_ASSUMPTIONS,
    NO_FILE_OPTIONS,
    AssumptionOptions,
    FileOptions,
    Prefix,
    Seed,
    UsageError,
    Words,
)
from fairtwin.cli.printing import deliver
from fairtwin.cli.reporting import showing_progress
from fairtwin.errors import listing


def twins(
    data: Path,
    /,
    *,
    out: Path | None = None,
    group: Words = (),
    draws: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 1,
    prefix: Prefix = "",
    seed: Seed = 0,
    assumed: AssumptionOptions = NO_ASSUMPTIONS,
    file: FileOptions = NO_FILE_OPTIONS,
) -> None:
    """Write each row as it would have been in another group.

    Parameters
    ----------
    data
        A CSV or Parquet file. The causal model is fitted on it.
    out
        The CSV or Parquet file to write. Without it, CSV goes to standard output.
    group
        The twins' group, as in `sex=male`, once for each column to change. Without it, every other group.
    draws
        Twins for each row and group. They differ only where noise is discrete.
    """
    from fairtwin.tables.writing import check_table_output
    from fairtwin.workflows.inputs import read_training
    from fairtwin.workflows.twinning import make_twins

    stated, reading = assumed.stated(), file.reading()
    levels = dict(_level(text, stated.protected) for text in group)
    if len(levels) < len(group):
        raise UsageError("--group names a column twice. Give one level for each, or leave it out for every group.")
    if out is not None:
        check_table_output(out, data, *assumed.files())
    with showing_progress():
        made = make_twins(read_training(data, stated, reading), stated, levels, draws=draws, seed=seed, prefix=prefix)
    deliver(made, out)


def _level(text: str, protected: Sequence[str]) -> tuple[str, str]:
    # A name or a level may hold an equals sign, so the known names decide where to cut.
    if named := [name for name in protected if text.startswith(f"{name}=")]:
        name = max(named, key=len)
        return name, text[len(name) + 1 :]
    raise UsageError(f"--group takes COL=LEVEL for a protected column ({listing(protected)}), and got {text!r}.")
