"""Reproduce Tables 1 to 9 and Figures 5 and 9. From the repository's root, with the extra `neural`:

    python -m experiments.representation [--docs] [--engine]

It prints the tables, and leaves the figures and each finished piece in `cache/` beside this file. An
interrupted run resumes. Delete that folder to start again, as you must after changing the code.
"""

import argparse
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

from experiments.representation import engine_tables, figures, tables
from experiments.representation.cache import FOLDER, Piece
from experiments.representation.default_engine import score_engine, score_world
from experiments.representation.protocol import DATA, HELD, SPLITS, VAES, fit_vae, split_of
from experiments.representation.real_data import curves, score_as_released, score_vae
from experiments.representation.synthetic import score_samples, score_synthetic, score_without_noise
from fairtwin.datasets import SIMULATIONS

PROCESSES = 2
HERE = Path(__file__).parent


def engine_pieces() -> list[Piece]:
    """All that needs none of the paper's VAEs."""
    pieces = [Piece(score_samples, ())]
    pieces += [Piece(score_world, (world,)) for world in SIMULATIONS]
    pieces += [Piece(score_engine, (d, split, held)) for d, split in product(DATA, SPLITS) for held in ("", *HELD[d])]
    return pieces + [Piece(score_without_noise, (split,)) for split in SPLITS]


def all_stages() -> list[list[Piece]]:
    """The second stage reads the VAEs that the first saves. The longest pieces lead."""
    first = [Piece(fit_vae, each) for each in product(DATA, VAES, (True, False), SPLITS)]
    first += engine_pieces()
    first += [Piece(score_synthetic, (split,)) for split in SPLITS]
    second = [Piece(score_vae, each) for each in product(DATA, VAES, SPLITS)]
    second += [Piece(score_as_released, each) for each in product(DATA, SPLITS)]
    return [first, second + [Piece(curves, (vae,)) for vae in VAES]]


def run_missing(stages: list[list[Piece]]) -> None:
    # The workers fill the cores, so threads inside them would only wait for one another.
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PJRT_NPROC"), "1"))
    with ProcessPoolExecutor(PROCESSES, get_context("spawn")) as pool:
        for stage in stages:
            missing = [piece for piece in stage if not piece.path.exists()]
            for done, name in enumerate(pool.map(Piece.run, missing), 1):
                print(f"{done} of {len(missing)}: {name}", file=sys.stderr)


def draw_figures(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for number, vae in ((5, "DCEVAE"), (9, "CVAE")):
        figures.draw(vae, folder / f"figure-{number}.png")


def update_docs(sections: dict[str, str]) -> None:
    page = HERE / "README.md"
    text = page.read_text(encoding="utf-8")
    for name, section in sections.items():
        text = re.sub(f"(?s)(?<=<!-- {name} -->).*?(?=<!-- end -->)", f"\n\n{section}\n\n", text)
    page.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--docs", action="store_true", help="also write the tables and figures into README.md")
    parser.add_argument("--engine", action="store_true", help="leave out all that needs the paper's VAEs")
    options = parser.parse_args()
    FOLDER.mkdir(exist_ok=True)
    for data in DATA:
        split_of(data, 0)  # a download happens once, here, and not in both workers
    stages = [engine_pieces()] if options.engine else all_stages()
    run_missing(stages)
    sections = engine_tables.sections()
    if not options.engine:
        sections |= tables.sections()
        draw_figures(HERE / "images" if options.docs else FOLDER)
    print(*sections.values(), sep="\n\n")
    if options.docs:
        update_docs(sections)
    seconds = sum(piece.read("cpu_seconds") for stage in stages for piece in stage)
    print(f"The pieces took {seconds / 60:.1f} CPU-minutes. The results are in {FOLDER}.", file=sys.stderr)


if __name__ == "__main__":
    main()
