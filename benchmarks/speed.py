"""Time to fit and to score, as ratios to plain LightGBM on the same table in the same run.

    python benchmarks/speed.py

Adult is read from FAIRTWIN_DATA, or downloaded.
"""

import subprocess
import sys
from collections.abc import Callable
from statistics import median
from time import perf_counter

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

import fairtwin
from fairtwin import datasets

ADULT_ROOTS = ["sex", "age", "race", "native_country"]
ADULT_CHAIN = ["marital_status", "education_num", "workclass", "occupation", "hours_per_week"]
Case = tuple[pd.DataFrame, pd.Series, pd.DataFrame, fairtwin.Assumptions]


def skewed() -> Case:
    """Three skewed, curved columns that the group affects."""
    train, test = datasets.simulate("skewed", 20_000, 1), datasets.simulate("skewed", 10_000, 2)
    return train.X, train.y, test.X, train.assumptions


def adult() -> Case:
    """Nine of Adult's columns, five of them affected and discrete."""
    train, test, columns = datasets.load_adult("train"), datasets.load_adult("test"), ADULT_ROOTS + ADULT_CHAIN
    stated = fairtwin.Assumptions("sex", unaffected=ADULT_ROOTS[1:], tiers=[ADULT_ROOTS, *([c] for c in ADULT_CHAIN)])
    return train.X[columns], train.y, test.X[columns], stated


def seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats + 1):
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return median(times[1:])  # the first run pays for imports and caches


def with_categories(X: pd.DataFrame) -> pd.DataFrame:
    return X.astype(dict.fromkeys(X.select_dtypes(exclude=np.number), "category"))


def compare(name: str, case: Case) -> None:
    X, y, new, stated = case
    plain, fair = LGBMClassifier(verbose=-1), fairtwin.FairClassifier(stated)
    coded, coded_new = with_categories(X), with_categories(new)
    steps = {
        "fit": (lambda: fair.fit(X, y), lambda: plain.fit(coded, y), 3),
        "score": (lambda: fair.predict_proba(new), lambda: plain.predict_proba(coded_new), 7),
        "score one row": (lambda: fair.predict_proba(new[:1]), lambda: plain.predict_proba(coded_new[:1]), 21),
    }
    for step, (ours, theirs, repeats) in steps.items():
        mine, peer = seconds(ours, repeats), seconds(theirs, 3 * repeats)
        print(f"| {name} | {step} | {mine:.3f} s | {peer:.3f} s | {mine / peer:.1f} |", flush=True)


if __name__ == "__main__":
    print("| Table | Step | fairtwin | LightGBM | Ratio |\n| --- | --- | --- | --- | --- |")
    compare("skewed", skewed())
    compare("Adult", adult())
    demo = seconds(
        lambda: subprocess.run([sys.executable, "-m", "fairtwin", "demo"], capture_output=True, check=True), 1
    )
    print(f"\nfairtwin demo: {demo:.1f} s")
