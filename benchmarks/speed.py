"""Every public function and command on every kind of table, as ratios to plain LightGBM in the same run.

    OMP_NUM_THREADS=1 python benchmarks/speed.py [TABLE ...] [--only STEP ...]

Times are CPU seconds on one thread. Each table gets a fresh process. Adult and Taiwan are read from FAIRTWIN_DATA.
The VAEs, the recommender and very large files have benchmarks of their own. Linux only.
"""

import argparse
import os
import resource
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from multiprocessing import get_context
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from lightgbm import LGBMClassifier
from sklearn.base import clone
from tables import TABLES, Case

import fairtwin

Step = tuple[str, str, Callable[[], object]]  # its name, the step of LightGBM's that it is set beside, and its work
FIT, SCORE, ROW = "LightGBM's fit", "LightGBM's scoring", "LightGBM's one row"
THOROUGH = ("small", "loans", "taiwan")  # the others get only the main steps
WITH_COMMANDS = ("small", "loans")  # a command costs what its function does, plus starting and reading
REVIEWS = {
    "audit and `sensitivity`": lambda result: result.sensitivity(0.05),
    "`since`": lambda result: result.since(result.to_dict()),
    "`harmed`": lambda result: result.harmed(),
}
MAIN = ("fit", "score", "score one row", "audit")


def cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def seconds(work: Callable[[], object], budget: float = 0.5) -> float:
    """The least of as many runs as the budget allows."""
    times: list[float] = []
    while sum(times) < budget and len(times) < 20:
        start = cpu_seconds()
        work()
        times.append(cpu_seconds() - start)
    return min(times)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def functions(case: Case, plain: LGBMClassifier) -> Iterator[Step]:
    X, y, new, stated = case
    fair, blind = fairtwin.FairClassifier(stated), fairtwin.FairClassifier(stated, method="blind")
    twins, numbers = fairtwin.CausalModel(stated), fairtwin.FairRepresentation(stated)
    group, batch = X[stated.protected[0]].iloc[0], cache(lambda: pa.Table.from_pandas(new, preserve_index=False))
    yield "fit", FIT, lambda: fair.fit(X, y)
    yield "score", SCORE, lambda: fair.predict_proba(new)
    yield "score one row", ROW, lambda: fair.predict_proba(new[:1])
    yield "`score_batch`", SCORE, lambda: fairtwin.score_batch(fair, batch())
    yield "`reasons`, 500 rows", FIT, lambda: fair.reasons(new[:500])
    yield "`save`, `load`", FIT, lambda: (fairtwin.save(fair, "model"), fairtwin.load("model"))
    yield "fit `blind`", FIT, lambda: blind.fit(X, y)
    yield "score `blind`", SCORE, lambda: blind.predict_proba(new)
    yield "`reasons` of `blind`", SCORE, lambda: blind.reasons(new)
    yield "`export`", FIT, lambda: fairtwin.export(blind, "model.sql")
    yield "fit `mixture`", FIT, lambda: fairtwin.FairClassifier(stated, method="mixture").fit(X, y)
    yield "`CausalModel`, fit and twins", FIT, lambda: twins.fit(X).twins(new, group)
    yield "`FairRepresentation`", FIT, lambda: numbers.fit(X).transform(new)
    yield "`learn_graph`", FIT, lambda: fairtwin.learn_graph(X, stated, y)
    yield "audit", FIT, lambda: fairtwin.audit(plain, new, stated).to_html()
    yield "audit of the fair model", FIT, lambda: fairtwin.audit(fair, new, stated).to_html()
    audited = cache(lambda: fairtwin.audit(plain, new, stated))
    parts = cache(lambda: new.assign(part=np.arange(len(new)) % 4))
    yield (
        "audit `by` four parts",
        FIT,
        lambda: fairtwin.audit(plain, parts(), replace(stated, ignore="part"), by="part"),
    )
    for name, review in REVIEWS.items():
        yield name, FIT, lambda review=review: review(audited())
    yield (
        "fit to an `impact_ratio`",
        FIT,
        lambda: clone(blind).set_params(impact_ratio=0.9, selection_rate=0.5).fit(X, y),
    )
    yield (
        "fit a Poisson loss",
        FIT,
        lambda: fairtwin.FairRegressor(replace(stated, favourable=None), loss="poisson").fit(X, y.factorize()[0]),
    )
    yield "`compare`", FIT, lambda: fairtwin.compare(X, y, stated).to_html()
    yield "search for an alternative", FIT, lambda: fairtwin.compare(X, y, stated, in_service=plain, blind=True)


def commands(case: Case, plain: LGBMClassifier) -> Iterator[Step]:
    X, y, new, stated = case
    X.assign(**{stated.target: y}).to_csv("train.csv", index=False)
    new.to_csv("new.csv", index=False)
    stated.write("stated.toml")
    for line in (
        "fit train.csv --assumptions stated.toml --method blind --out blind.fairtwin",
        "predict blind.fairtwin new.csv --reasons 4 --out scored.csv",
        "export blind.fairtwin --out blind.sql",
        "audit blind.fairtwin new.csv --out audit.html",
        "twins train.csv --assumptions stated.toml --out twins.csv",
        "graph train.csv --assumptions stated.toml --out graph.txt",
        "compare train.csv --assumptions stated.toml --blind --out search.html",
    ):
        words = [sys.executable, "-m", "fairtwin", *line.split()]
        yield f"`fairtwin {words[3]}`", FIT, lambda words=words: subprocess.run(words, capture_output=True, check=True)


def measure(name: str, only: list[str]) -> dict[str, str]:
    warnings.simplefilter("ignore")
    case, plain = TABLES[name](), LGBMClassifier(verbose=-1, n_jobs=1)
    X, y, new, stated = case
    small = fairtwin.FairClassifier(stated).fit(X[:300], y[:300])
    fairtwin.audit(small, X[:300], stated, draws=1).to_html()  # pays for imports
    peers = {FIT: lambda: plain.fit(X, y), SCORE: lambda: plain.predict_proba(new)}
    units = {unit: seconds(work) for unit, work in (peers | {ROW: lambda: plain.predict_proba(new[:1])}).items()}
    found = {"rows": f"{len(X):,}", "columns": str(X.shape[1]), f"{FIT}, seconds": f"{units[FIT]:.2f}"}
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        for step, unit, work in [*functions(case, plain), *(commands(case, plain) if name in WITH_COMMANDS else ())]:
            if any(word in step for word in only) if only else name in THOROUGH or step in MAIN:
                ratio = seconds(work) / units[unit]
                found[step] = f"{ratio:.0f}" if ratio >= 10 else f"{ratio:.1f}"
                print(name, step, found[step], file=sys.stderr, flush=True)
    return found | {"peak MB": f"{peak_megabytes():,.0f}"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--only", nargs="+", default=[], help="words in the steps' names")
    options, columns = parser.parse_args(), {}
    for table in options.tables:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            columns[table] = process.submit(measure, table, options.only).result()
    print(f"| | {' | '.join(columns)} |\n| --- |{' ---: |' * len(columns)}")
    for step, *cells in pd.DataFrame(columns).fillna("").itertuples():
        print(f"| {step} | {' | '.join(cells)} |")
