"""Fit, batch scoring, one-row latency and peak memory, beside plain LightGBM and DoWhy's gcm in the same run.

    python benchmarks/speed.py

Each contender runs in a fresh process. Adult is read from FAIRTWIN_DATA, or downloaded.
Needs the extra `benchmarks`, and Linux or macOS.
"""

import resource
import subprocess
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import networkx as nx
import numpy as np
import pandas as pd
from joblib.externals.loky import get_reusable_executor
from lightgbm import LGBMClassifier

import fairtwin
from fairtwin import datasets

ADULT_ROOTS = ["sex", "age", "race", "native_country"]
ADULT_CHAIN = ["marital_status", "education_num", "workclass", "occupation", "hours_per_week"]
Case = tuple[pd.DataFrame, pd.Series, pd.DataFrame, fairtwin.Assumptions]
Score = Callable[[pd.DataFrame], np.ndarray]


def skewed() -> Case:
    """Three skewed, curved columns that the group affects."""
    train = datasets.simulate("skewed", 20_000, 1)
    return train.X, train.y, datasets.simulate("skewed", 10_000, 2).X, train.assumptions


def adult() -> Case:
    """Nine of Adult's columns, five of them affected and discrete."""
    train, test, columns = datasets.load_adult("train"), datasets.load_adult("test"), ADULT_ROOTS + ADULT_CHAIN
    stated = fairtwin.Assumptions("sex", unaffected=ADULT_ROOTS[1:], tiers=[ADULT_ROOTS, *([c] for c in ADULT_CHAIN)])
    return train.X[columns], train.y, test.X[columns], stated


def with_categories(X: pd.DataFrame) -> pd.DataFrame:
    return X.astype(dict.fromkeys(X.select_dtypes(exclude=[np.number, "category"]), "category"))


def fit_lightgbm(X: pd.DataFrame, y: pd.Series, stated: fairtwin.Assumptions) -> Score:
    model = LGBMClassifier(verbose=-1).fit(X, y)
    return lambda table: model.predict_proba(table)[:, 1]


def fit_fairtwin(X: pd.DataFrame, y: pd.Series, stated: fairtwin.Assumptions) -> Score:
    model = fairtwin.FairClassifier(stated).fit(X, y)
    return lambda table: model.predict_proba(table)[:, 1]


def fit_dowhy(X: pd.DataFrame, y: pd.Series, stated: fairtwin.Assumptions) -> Score:
    """Only the mechanisms are fitted, and timed, here. The score is our mixture, of LightGBM over DoWhy's twins."""
    from dowhy import gcm

    gcm.config.disable_progress_bars()
    (group,), fitted = stated.protected, {}
    model = gcm.InvertibleStructuralCausalModel(nx.DiGraph([e for e in stated.graph if e[1] != stated.target]))
    gcm.auto.assign_causal_mechanisms(model, X.astype({group: object}))
    gcm.fit(model, X.astype({group: object}))

    def score(table: pd.DataFrame) -> np.ndarray:
        outcome = fitted.get("outcome") or fitted.setdefault("outcome", fit_lightgbm(X, y, stated))
        total = 0.0
        for level, share in X[group].value_counts(normalize=True).items():
            change = {group: lambda _, level=level: level}
            twins = gcm.counterfactual_samples(model, change, observed_data=table.astype({group: object}))
            total = total + share * outcome(twins[X.columns].astype(X.dtypes))
        return total

    return score


def seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return median(times)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure(case: Callable[[], Case], fit: Callable[..., Score], repeats: int) -> list[float]:
    warnings.simplefilter("ignore")
    X, y, new, stated = case()
    X, new, scores = with_categories(X), with_categories(new), []
    fit(X[:300], y[:300], stated)  # pays for imports
    fitting = seconds(lambda: scores.append(fit(X, y, stated)), repeats)
    score, gap = scores[-1], np.nan
    score(new[:1])
    times = [fitting, seconds(lambda: score(new), 3 * repeats), seconds(lambda: score(new[:1]), 21)]
    if case is skewed:
        world = datasets.simulate("skewed", 10_000, 2)
        gap = world.twin_gap(lambda table: score(table.astype(X.dtypes))) / world.twin_gap(world.outcome)
    peak = peak_megabytes()
    get_reusable_executor().shutdown(kill_workers=True)  # DoWhy leaves workers that would hold this process open
    return [*times, peak, gap]


def report(name: str, case: Callable[[], Case], contenders: dict[str, tuple[Callable[..., Score], int]]) -> None:
    base = None
    for contender, (fit, repeats) in contenders.items():
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            *times, peak, gap = process.submit(measure, case, fit, repeats).result()
        base = base or times
        cells = [f"{1000 * mine:,.0f} ms ({mine / peer:.1f})" for mine, peer in zip(times, base, strict=True)]
        print(
            f"| {name} | {contender} | {' | '.join(cells)} | {peak:.0f} MB | {'' if gap != gap else f'{gap:.1%}'} |",
            flush=True,
        )


if __name__ == "__main__":
    print(f"| Table | Model | Fit | Score all | Score one row | Peak memory | True gap left |\n|{' --- |' * 7}")
    both = {"LightGBM": (fit_lightgbm, 9), "fairtwin": (fit_fairtwin, 3)}
    report("skewed", skewed, both | {"DoWhy gcm": (fit_dowhy, 1)})
    report("Adult", adult, both)  # DoWhy cannot recover the noise of a category, so it has no twins here
    demo = [sys.executable, "-m", "fairtwin", "demo", "--out", "demo.html"]
    with TemporaryDirectory() as folder:
        waited = seconds(lambda: subprocess.run(demo, cwd=folder, capture_output=True, check=True), 1)
    print(f"\nfairtwin demo: {waited:.1f} s")
