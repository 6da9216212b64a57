"""How fitting and auditing grow with rows, and fitting with columns and groups.

python benchmarks/scale.py [rows] [columns]
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from speed import peak_megabytes, seconds, with_categories

import fairtwin


def rows() -> None:
    print("| Rows | LightGBM fit | Fit | Audit |\n| --- | --- | --- | --- |")
    for size in (100_000, 1_000_000):
        world, plain = fairtwin.datasets.make_loans(size), LGBMClassifier(verbose=-1)
        X, fair = with_categories(world.X), fairtwin.FairClassifier(world.assumptions)
        steps = [partial(plain.fit, X, world.y), partial(fair.fit, X, world.y)]
        steps.append(partial(fairtwin.audit, plain, X, world.assumptions, world.y))
        print(f"| {size:,} | {' | '.join(f'{seconds(step, 1):.1f} s' for step in steps)} |", flush=True)


def columns(size: int = 20_000) -> None:
    """98 affected columns, each caused by the group and two others; one in five is discrete. No graph is stated."""
    rng = np.random.default_rng(0)
    sex, region, values = rng.integers(0, 2, size), rng.integers(0, 6, size), rng.standard_normal((98, size))
    for place in range(2, 98):
        values[place] += 0.4 * values[rng.choice(place, 2)].sum(axis=0) + rng.normal(0, 0.3, 12)[6 * sex + region]
    X = pd.DataFrame({f"x{k}": column if k % 5 else np.digitize(column, [-1, 0, 1]) for k, column in enumerate(values)})
    X, y = X.assign(sex=sex, region=region), values[::7].sum(axis=0) + 3 * rng.standard_normal(size) > 0
    fair = fairtwin.FairClassifier(fairtwin.Assumptions(["sex", "region"]))
    mine, peer = seconds(lambda: fair.fit(X, y), 1), seconds(lambda: LGBMClassifier(verbose=-1).fit(X, y), 3)
    print(f"100 columns, 12 groups, {size:,} rows: {mine:.0f} s, or {mine / peer:.0f} LightGBM fits")


if __name__ == "__main__":
    warnings.simplefilter("ignore", fairtwin.Notice)
    for part in sys.argv[1:] or ["rows", "columns"]:
        {"rows": rows, "columns": columns}[part]()
    peak = peak_megabytes()
    print(f"Peak memory: {peak:.0f} MB")
