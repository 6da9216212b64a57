"""A sample from a known world, and the truth to measure a model against."""

import math
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairtwin.datasets import hiring, loans, motor, worlds
from fairtwin.errors import DataError, listing, suggestion
from fairtwin.tables.ranks import mid_ranks

_WORLDS = {
    "linear": worlds.LINEAR,
    "skewed": worlds.SKEWED,
    "heavy_tails": worlds.HEAVY_TAILS,
    "group_shapes": worlds.GROUP_SHAPES,
    "bounded": worlds.BOUNDED,
    "interaction": worlds.INTERACTION,
    "discrete": worlds.DISCRETE,
    "missing": worlds.MISSING,
    "many_groups": worlds.MANY_GROUPS,
    "allowed": worlds.ALLOWED,
    "loans": loans.LOANS,
}
SIMULATIONS = tuple(_WORLDS)
_WORLDS["hiring"] = hiring.HIRING  # an example, and no test of twins that the others lack
_WORLDS["motor"] = motor.MOTOR  # likewise


class Simulation:
    """People whose true twins are known. Make one with `simulate`.

    `X` holds the protected columns too, and `assumptions` the true graph. `groups` lists each
    combination of protected levels, and `shares` their shares of the population, in that order.
    """

    def __init__(self, name: str, rows: int, random_state: int) -> None:
        world = _WORLDS[name]
        self.name, self.random_state, self.task = name, random_state, world.task
        self.assumptions = world.assumptions()
        self.X = pd.DataFrame(world.run(rows, random_state, held={}))
        self.y = pd.Series(world.draw_target(self.outcome(self.X), random_state), name=world.target)
        protected = world.protected
        self.groups = [dict(zip(protected, levels, strict=True)) for levels in product(*protected.values())]
        self.shares = np.array([math.prod(protected[c][level] for c, level in g.items()) for g in self.groups])

    def __repr__(self) -> str:
        return f"Simulation({self.name!r}, rows={len(self.X)}, random_state={self.random_state})"

    def twins(self, group: Mapping[str, str]) -> pd.DataFrame:
        """Everyone as a member of `group`: the same noise, with `allowed` columns held.

        A protected column that `group` leaves out keeps each person's own level.
        """
        if not isinstance(group, Mapping) or not any(group.items() <= known.items() for known in self.groups):
            raise DataError(f"There is no group {group!r}. The groups are {listing(self.groups, 10)}.")
        rows = len(self.X)
        held = {name: self.X[name].to_numpy() for name in self.assumptions.allowed}
        held |= {name: np.full(rows, level, dtype=object) for name, level in group.items()}
        return pd.DataFrame(_WORLDS[self.name].run(rows, self.random_state, held))

    def outcome(self, table: Any) -> np.ndarray:
        """The true expected target for each row of a table like `X`: the most accurate score, and an unfair one."""
        return _WORLDS[self.name].expected(table)

    def oracle(self) -> np.ndarray:
        """The ideal fair score: `outcome`, averaged over each person's true twins, weighted by the groups' shares."""
        return self.shares @ np.array([self.outcome(self.twins(group)) for group in self.groups])

    def twin_gap(self, score: Callable[[pd.DataFrame], ArrayLike]) -> float:
        """The mean absolute difference in score between a person and their true twin, over people and other groups."""
        own = self._one_each(score(self.X.copy()))
        gaps = [np.abs(own - self._one_each(score(self.twins(group))))[self._outside(group)] for group in self.groups]
        return float(np.concatenate(gaps).mean())

    def rank_gap(self, score: Callable[[pd.DataFrame], ArrayLike]) -> float:
        """As `twin_gap`, in ranks from 0 to 1 among the people's own scores."""
        ordered = np.sort(self._one_each(score(self.X.copy())))
        return self.twin_gap(lambda table: mid_ranks(self._one_each(score(table)), ordered))

    def skill(self, scores: ArrayLike) -> float:
        """R squared of the scores against `y`. For probabilities, that is the Brier skill score."""
        y = self.y.to_numpy()
        return float(1 - np.mean((y - self._one_each(scores)) ** 2) / y.var())

    def _outside(self, group: Mapping[str, str]) -> np.ndarray:
        return np.any([self.X[name] != level for name, level in group.items()], axis=0)

    def _one_each(self, scores: ArrayLike) -> np.ndarray:
        values = np.asarray(scores, dtype=float)
        if values.shape != (len(self.X),):
            raise DataError(
                f"The scores have shape {values.shape}, for {len(self.X):,} rows. "
                "Give one number a row, such as predict_proba(table)[:, 1]."
            )
        return values


def simulate(name: str, rows: int = 10_000, random_state: int = 0) -> Simulation:
    """Draw `rows` people from one of `SIMULATIONS`. Another `random_state` gives other people from the same world.

    >>> world = simulate("linear", rows=100)
    >>> round(world.twin_gap(world.outcome), 2)
    1.53
    """
    if name not in SIMULATIONS:
        raise DataError(f"There is no simulation {name!r}. {suggestion(str(name), SIMULATIONS)}")
    return _drawn(name, rows, random_state)


def _drawn(name: str, rows: int, random_state: int) -> Simulation:
    check_draw(rows, random_state)
    return Simulation(name, int(rows), int(random_state))


def check_draw(rows: object, random_state: object) -> None:
    for what, value, least in (("rows", rows, 1), ("random_state", random_state, 0)):
        if not isinstance(value, int | np.integer) or value < least:
            raise DataError(f"`{what}` is {value!r}. Give a whole number, {least} or more.")


def make_loans(rows: int = 10_000, random_state: int = 0) -> Simulation:
    """The invented loan applications that the demo uses."""
    return simulate("loans", rows, random_state)


def make_hiring(rows: int = 10_000, random_state: int = 0) -> Simulation:
    """Invented job applicants. Sex and race are protected, and age can be cut into bands."""
    return _drawn("hiring", rows, random_state)
