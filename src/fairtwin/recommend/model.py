"""The recommender that users call."""

import math
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from fairtwin.arrays import Floats, Integers
from fairtwin.errors import DataError, FairtwinError, listing, notify, suggestion
from fairtwin.neural import require_jax
from fairtwin.recommend import gmf
from fairtwin.recommend.attribute import read_attribute
from fairtwin.recommend.interactions import places, read_interactions
from fairtwin.recommend.scorers import Factors, Seen, Settings, best
from fairtwin.running import batches, check_count, seed_of, serial_algebra
from fairtwin.tables.frames import as_frame, as_series, is_named

DIMENSIONS = {"gmf": 64, "mlp": 16}
_LIKE_TIME = ("time", "timestamp", "date", "datetime", "ts", "created_at")


class FairRecommender(BaseEstimator):
    """Top-k recommendations, with one dial for how much an item's popularity may count.

    Each item's vector has two parts: Z_s, which carries its popularity, and Z_y, which is uncorrelated with it.

    Parameters
    ----------
    influence
        How much popularity, or the attribute given to `fit`, may count: from 1 (an ordinary
        recommender) to 0 (the strictest). It acts when scoring, so changing it needs no new fit.
    model
        "gmf", or "mlp", which needs the extra `neural` to fit.
    dimensions
        The length of a user's vector, and of an item's Z_y. By default 64 for GMF, and 16 for the MLP.
    iterations
        Passes over the log.
    regularisation
        A multiple of the usual penalty on the vectors' size. With GMF, a lower one spreads exposure more evenly.
    half_life
        Where the log has `time`, an interaction's extra weight halves with this many later ones by
        the same user. A user's own vector fades with 0.3 of it, since interests move faster than items do.
        None weighs them all alike.
    reconstruction, separation
        The MLP's penalties on Z_s's error about the attribute, and on Z_y's covariance with it.
        GMF makes both exactly zero, and reads neither. A `separation` of 0 also turns off the MLP's last
        projection, and its correction when scoring.
    unknown
        A user who was not in the log gets the "average" user's list, with a notice, or is an "error".

    Attributes
    ----------
    users_, items_
        The identifiers that the log held.
    popular_
        For each item, whether it is in the attribute's top group.
    """

    def __init__(
        self,
        influence: float = 0.2,
        *,
        model: Literal["gmf", "mlp"] = "gmf",
        dimensions: int | None = None,
        iterations: int = 10,
        regularisation: float = 1.0,
        half_life: float | None = 10.0,
        reconstruction: float = 1.0,
        separation: float = 1.0,
        unknown: Literal["average", "error"] = "average",
        random_state: Any = 0,
    ) -> None:
        self.influence = influence
        self.model = model
        self.dimensions = dimensions
        self.iterations = iterations
        self.regularisation = regularisation
        self.half_life = half_life
        self.reconstruction = reconstruction
        self.separation = separation
        self.unknown = unknown
        self.random_state = random_state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scorer_")

    def fit(self, log: Any, attribute: Any = None) -> Self:
        """Learn from a table of `user`, `item` and optional `time`, or a sparse matrix of users by items.

        Parameters
        ----------
        attribute
            What to protect in place of popularity: the name of a column of the log, a dict or pandas
            Series from item to value, or an array with a value for each column of the matrix.
        """
        settings, train = self._settings(), _trainer(self.model)
        found = read_interactions(log)
        if self.half_life is not None and not found.timed and not sparse.issparse(log):
            _point_out_time(as_frame(log).columns)
        with serial_algebra():
            basis, popular = read_attribute(attribute, log, found)
            self.scorer_ = train(found, basis, settings, np.random.default_rng(seed_of(self.random_state)))
        self.users_, self.items_, self.popular_ = found.user_ids, found.item_ids, popular
        self.seen_ = Seen(np.cumsum(np.r_[0, found.user_counts, 0]), found.items.astype(np.int32))
        return self

    def recommend(self, users: Any = None, k: int = 10, *, influence: float | None = None) -> pd.DataFrame:
        """Rows of `user`, `item`, `rank` (from 1) and `score`, for one user, many, or by default all.

        Each distinct user gets one list, in the order asked. It holds no item that the user has seen,
        so it is shorter than `k` if too few remain. `influence` overrides the model's dial.

        Every item is scored for a batch of users at a time, so memory is bounded, and time grows with users
        times items.
        """
        check_is_fitted(self)
        check_count(k, "k")
        influence = self.influence if influence is None else influence
        _check_influence(influence)
        asked = self.users_ if users is None else self._distinct(users)
        known = self._places(asked)
        parts = [(np.empty(0, int), np.empty(0, int), np.empty(0, int), np.empty(0))]
        with serial_algebra():
            for batch in batches(len(known), self.scorer_.cells_per_user, "Recommending"):
                scores = self.scorer_.scores(known[batch], influence)
                scores[self.seen_.cells(known[batch])] = -np.inf
                rows, items, ranks = best(scores, k)
                parts.append((rows + batch.start, items, ranks, scores[rows, items]))
        rows, items, ranks, scores = map(np.concatenate, zip(*parts, strict=True))
        return pd.DataFrame({"user": asked[rows], "item": self.items_[items], "rank": ranks, "score": scores})

    @property
    def z_y_(self) -> Floats:
        """For each of `items_`, the part of its vector that has no covariance with the attribute."""
        return self.scorer_.z_y

    @property
    def z_s_(self) -> Floats:
        """For each of `items_`, the part that reconstructs the attribute."""
        return self.scorer_.z_s

    def _distinct(self, users: Any) -> np.ndarray:
        single = isinstance(users, str | bytes) or not isinstance(users, Iterable)
        if single or (isinstance(users, tuple) and isinstance(self.users_[0], tuple) and users in set(self.users_)):
            users = [users]
        if is_named(users) or hasattr(users, "dtype") or hasattr(users, "type"):
            return np.asarray(as_series(users, "users").unique())
        return np.asarray(pd.Series(np.fromiter(users, object)).infer_objects().unique())

    def _places(self, asked: np.ndarray) -> Integers:
        _check_choice(self.unknown, "unknown", ("average", "error"))
        known = places(self.users_, asked)
        if len(strangers := asked[known < 0].tolist()):
            message = (
                f"The log had no user {listing(strangers, 5)}; its users look like {self.users_[:1].tolist()[0]!r}."
            )
            if self.unknown == "error":
                raise DataError(f"{message} Fit again with them, or set unknown to 'average'.")
            notify(f"{message} An unknown user gets the average user's list.")
        return np.where(known < 0, len(self.users_), known)

    def _settings(self) -> Settings:
        _check_influence(self.influence)
        _check_choice(self.model, "model", ("gmf", "mlp"))
        _check_choice(self.unknown, "unknown", ("average", "error"))
        dimensions = DIMENSIONS[self.model] if self.dimensions is None else self.dimensions
        check_count(dimensions, "dimensions")
        check_count(self.iterations, "iterations")
        _check_size(self.regularisation, "regularisation")
        _check_size(self.reconstruction, "reconstruction", zero=True)
        _check_size(self.separation, "separation", zero=True)
        if self.half_life is not None:
            _check_size(self.half_life, "half_life")
        return Settings(
            dimensions, self.iterations, self.regularisation, self.half_life, self.reconstruction, self.separation
        )


def _check_influence(value: Any) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise FairtwinError(f"influence must be a number from 0 (strictest) to 1 (ordinary), and is {value!r}.")


def _check_size(value: Any, name: str, *, zero: bool = False) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf or (value == 0 and not zero):
        raise FairtwinError(f"{name} must be a number {'of at least' if zero else 'above'} 0, and is {value!r}.")


def _check_choice(value: Any, name: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise FairtwinError(f"{name} cannot be {value!r}. {suggestion(str(value), choices)}")


def _point_out_time(columns: Iterable[str]) -> None:
    if similar := [name for name in columns if name.casefold() in _LIKE_TIME]:
        notify(f"{similar[0]!r} is not used. Name it 'time', and each user's recent interactions will weigh more.")


def _trainer(model: str) -> Callable[..., Factors]:
    if model == "gmf":
        return gmf.train
    require_jax('the MLP, unlike "gmf",')
    from fairtwin.recommend.mlp import train

    return train
