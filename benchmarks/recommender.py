"""The recommender's training time beside `implicit`'s ALS, and how time and memory grow.

    OMP_NUM_THREADS=1 python benchmarks/recommender.py

Times are processor seconds on one thread, and the least of three runs.
"""

import time
import tracemalloc
from functools import partial

from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse

from fairtwin.datasets import load_movielens, make_interactions
from fairtwin.recommend import FairRecommender


def seconds(*works):
    """The runs take turns, so that a busy spell on the machine slows them all."""
    taken = [[] for _ in works]
    for _ in range(3):
        for work, mine in zip(works, taken, strict=True):
            start = time.process_time()
            work()
            mine.append(time.process_time() - start)
    return [min(mine) for mine in taken]


def megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def fit(log, model="gmf"):
    return FairRecommender(model=model).fit(log)


def fit_als(log):
    matrix = sparse.csr_matrix(([2.0] * len(log), (log["user"], log["item"])), dtype="float32")
    AlternatingLeastSquares(64, 20, random_state=0, num_threads=1).fit(matrix, show_progress=False)


def against_als():
    log = load_movielens()
    times = seconds(partial(fit_als, log), partial(fit, log), partial(fit, log, "mlp"))
    for name, taken in zip(("ALS", "GMF", "MLP, once compiled"), times, strict=True):
        print(f"MovieLens 100k, {name}: {taken:.2f} s, {taken / times[0]:.1f} times ALS")


def distinct(rows):
    """Repeated pairs cost nothing to fit, and a small catalogue has far more of them, so they are not counted."""
    return make_interactions(rows * 3 // 2, rows // 50, rows // 50).drop_duplicates(["user", "item"]).head(rows)


def growth():
    logs = [distinct(rows) for rows in (100_000, 1_000_000)]
    times = seconds(*(partial(fit, log) for log in logs))
    for log, taken in zip(logs, times, strict=True):
        model = FairRecommender()
        fitting, listing = megabytes(partial(model.fit, log)), megabytes(model.recommend)
        print(
            f"{len(log):,} rows, {len(model.users_):,} users, {len(model.items_):,} items: {taken:.2f} s "
            f"({taken / times[0]:.1f} times), {fitting:.0f} MB to fit, {listing:.0f} MB to recommend to all"
        )


if __name__ == "__main__":
    against_als()
    growth()
