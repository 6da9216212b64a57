"""Simulated logs of users and items, in which what makes an item popular is known."""

from typing import Any

import numpy as np
import pandas as pd

from fairtwin.running import check_count, seed_of

GENRES = 12
OWN_GENRE, DRIFT = 0.75, 0.04  # chances, at each interaction
LARGE_SHARE, LARGE_REACH = 0.2, 4.0


def make_interactions(rows: int = 20_000, users: int = 500, items: int = 600, random_state: Any = 0) -> pd.DataFrame:
    """A log of `user`, `item` and `time`, with the truth behind each row. Some pairs repeat.

    A user mostly picks from the genre that is their `taste`, which changes now and then. Items are
    picked in proportion to their `reach`, which is unrelated to their `genre`, and is four times as
    high where the `seller` is "large".
    """
    for name, count in {"rows": rows, "users": users, "items": items}.items():
        check_count(count, name)
    rng, genres = np.random.default_rng(seed_of(random_state)), min(GENRES, items)
    genre, large = rng.permutation(items) % genres, rng.random(items) < LARGE_SHARE
    reach = rng.lognormal(0, 0.8, items) * np.where(large, LARGE_REACH, 1)
    user = rng.integers(users, size=rows)
    taste = _tastes(user, genres, rng)
    picked, item = np.where(rng.random(rows) < OWN_GENRE, taste, rng.integers(genres, size=rows)), np.empty(rows, int)
    for each in range(genres):
        shelf, buyers = np.flatnonzero(genre == each), picked == each
        item[buyers] = rng.choice(shelf, buyers.sum(), p=reach[shelf] / reach[shelf].sum())
    truth = {"seller": np.where(large, "large", "small")[item], "reach": reach[item], "genre": genre[item]}
    return pd.DataFrame({"user": user, "item": item, "time": np.arange(rows), **truth, "taste": taste})


def _tastes(user: np.ndarray, genres: int, rng: np.random.Generator) -> np.ndarray:
    order, taste = np.argsort(user, kind="stable"), np.empty(len(user), int)
    spell = np.cumsum((np.diff(user[order], prepend=-1) > 0) | (rng.random(len(user)) < DRIFT))
    taste[order] = rng.integers(genres, size=spell[-1] + 1)[spell]
    return taste
