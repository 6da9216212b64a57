"""Accuracy and exposure of top-k lists."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairtwin.arrays import Integers
from fairtwin.errors import DataError, listing
from fairtwin.recommend.interactions import checked_frame, places
from fairtwin.recommend.model import FairRecommender
from fairtwin.running import check_count


class Quality(NamedTuple):
    """How good and how even a set of lists is.

    Attributes
    ----------
    hit_rate
        The share of users with a held-out item in their list.
    ndcg
        The same, but a hit at rank r counts 1 / log2(r + 1), as a share of the best possible.
    gini
        How unevenly the catalogue's items are listed, from 0 (evenly) to nearly 1.
    popularity_rate
        The share of places that go to popular items.
    """

    hit_rate: float
    ndcg: float
    gini: float
    popularity_rate: float


def evaluate(model: FairRecommender, held_out: Any, k: int = 10, *, influence: float | None = None) -> Quality:
    """Recommend to the users of `held_out` from all their unseen items, and measure the lists."""
    lists = model.recommend(checked_frame(held_out, "held_out")["user"], k, influence=influence)
    return measure(lists, held_out, model.items_, model.items_[model.popular_], k)


def measure(lists: Any, held_out: Any, catalogue: Collection[Any], popular: Collection[Any], k: int = 10) -> Quality:
    """Measure any recommender's rows of `user`, `item` and `rank` (from 1).

    Accuracy is the mean over the users of `held_out`. A user with no list, or whose held-out item is
    outside the catalogue, is a miss. Exposure is over all the lists.
    """
    check_count(k, "k")
    shown, wanted = _top(lists, k), checked_frame(held_out, "held_out")[["user", "item"]].drop_duplicates()
    if wanted.empty:
        raise DataError("Nothing is held out, so nothing can be measured. Some user needs two different items.")
    items = pd.unique(np.fromiter(catalogue, object))
    listed = places(items, shown["item"])
    if (listed < 0).any():
        raise DataError(f"The catalogue lacks item {listing(shown['item'][listed < 0].unique().tolist(), 5)}. Add it.")
    rate = shown["item"].isin(list(popular)).mean() if len(shown) else 0.0
    return Quality(*_accuracy(shown, wanted, k), gini(np.bincount(listed, minlength=len(items))), float(rate))


def gini(exposure: ArrayLike) -> float:
    """0 if all items are shown equally often, and (n - 1) / n if one of n takes every slot.

    >>> gini([0, 0, 0, 8])
    0.75
    """
    ordered = np.sort(np.asarray(exposure, dtype=float))
    size, total = len(ordered), ordered.sum()
    return float((2 * np.arange(size) + 1 - size) @ ordered / (size * total)) if total else 0.0


def _top(lists: Any, k: int) -> pd.DataFrame:
    frame = checked_frame(lists, "lists")
    if "rank" not in frame or not pd.to_numeric(frame["rank"], errors="coerce").ge(1).all():
        raise DataError("lists needs a column 'rank' that counts from 1. Add it.")
    if frame.duplicated(["user", "item"]).any() or frame.duplicated(["user", "rank"]).any():
        raise DataError("A user's list holds the same item or rank twice. Drop the repeats.")
    frame = frame.assign(rank=pd.to_numeric(frame["rank"]))
    return frame[frame["rank"] <= k]


def _accuracy(shown: pd.DataFrame, wanted: pd.DataFrame, k: int) -> tuple[float, float]:
    (users, user_ids), (items, item_ids) = pd.factorize(wanted["user"]), pd.factorize(wanted["item"])
    owners, listed = places(np.asarray(user_ids), shown["user"]), places(np.asarray(item_ids), shown["item"])
    hits = (owners >= 0) & (listed >= 0) & np.isin(owners * len(item_ids) + listed, users * len(item_ids) + items)
    gains = np.bincount(owners[hits], _discount(shown["rank"].to_numpy(int)[hits]), len(user_ids))
    reachable = np.minimum(np.bincount(users), min(k, len(users)))
    ideal = np.cumsum(_discount(np.arange(1, reachable.max() + 1)))[reachable - 1]
    return float(np.mean(gains > 0)), float(np.mean(gains / ideal))


def _discount(ranks: Integers) -> np.ndarray:
    return 1 / np.log2(ranks + 1)
