"""`fairtwin demo`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from fairtwin.cli.options import Seed
from fairtwin.cli.printing import deliver, say, show_commands, show_table
from fairtwin.cli.reporting import showing_progress

if TYPE_CHECKING:
    from fairtwin.workflows.demo import Demo


def demo(*, data: Path | None = None, seed: Seed = 0) -> None:
    """Compare three models on simulated loans, where the true twins are known.

    Parameters
    ----------
    data
        Also write the simulated table to this CSV or Parquet file, to try the other commands on.
    """
    from fairtwin.tables.writing import check_table_output
    from fairtwin.workflows.demo import run_demo

    if data is not None:
        check_table_output(data)
    with showing_progress():
        result = run_demo(seed)
    if data is not None:
        deliver(result.training, data)
    _show_models(result)
    _show_applicant(result)
    _show_next(data)


def _show_models(result: "Demo") -> None:
    say(
        "A person's twin is the same person had they been of the other sex, with the job, income and savings that "
        "would have followed. These loans are simulated, so the true twins are known.",
        "",
        f"Three models learn from {len(result.training):,} applicants, and are tested on as many new ones. "
        "fairtwin is given the causal graph, and never sees a true twin.",
    )
    rows = [
        (name, f"{100 * each.twin_gap:.1f} points", f"{each.flipped:.1%}", f"{each.accuracy:.1%}")
        for name, each in result.outcomes.items()
    ]
    show_table(["Model", "True twin gap", "Decisions that flip", "Accuracy"], rows)
    say(
        "The gap is the mean difference in the chance of approval between a person and their twin. Dropping sex "
        "leaves most of it, because other columns carry it. Accuracy is against past decisions, which were unfair."
    )


def _show_applicant(result: "Demo") -> None:
    say("A typical woman among those whom the ordinary model refuses while approving their twin:")
    cells = [(name, value, result.twin[name]) for name, value in result.applicant.items()]
    scores = [(f"Score: {name}", *(f"{score:.0%}" for score in each.example)) for name, each in result.outcomes.items()]
    show_table(["", "Applicant", "Her true twin"], [*cells, *scores])


def _show_next(data: Path | None) -> None:
    table = shlex.quote(str(data or "loans.csv"))
    stated = "--target approved --protected sex --unaffected age"
    print("Try next:")
    if data is None:
        show_commands(f"fairtwin demo --data {table}")
    show_commands(
        f"fairtwin fit {table} {stated} --out loans.fairtwin",
        f"fairtwin predict loans.fairtwin {table} --out scored.csv",
        f"fairtwin twins {table} {stated} --out twins.csv",
    )
