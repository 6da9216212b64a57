"""Reproduce Table 1, Figure 6 and Theorem 4.1's claim on Adult. From the repository's root, with the extra `neural`:

    python -m experiments.path_specific

It prints the tables, and leaves them and the figures in `cache/` beside this file. An interrupted
run resumes. Delete that folder to start again, as you must after changing the code.
"""

from experiments.path_specific import figures
from experiments.path_specific.cache import FOLDER, cpu_minutes
from experiments.path_specific.check import check
from experiments.path_specific.tables import all_tables


def main() -> None:
    for reference, (truth, estimate) in check().items():
        print(
            f"In a simulation, with {reference} as reference, an effect of {truth:.3f} is measured as {estimate:.3f}."
        )
    (FOLDER / "tables.md").write_text(text := all_tables(), encoding="utf-8")
    print(f"\n{text}")
    figures.draw_sweeps(FOLDER / "sweeps.png")
    figures.draw_errors(FOLDER / "errors.png")
    print(f"The pieces took {cpu_minutes():.1f} CPU-minutes. The results are in {FOLDER}.")


if __name__ == "__main__":
    main()
