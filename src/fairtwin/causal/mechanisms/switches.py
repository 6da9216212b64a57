"""What the mechanisms that are made of other mechanisms share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fairtwin.arrays import Flags, Floats
from fairtwin.causal.mechanisms.base import Learned
from fairtwin.tables.features import side_by_side
from fairtwin.tables.rows import Rows


@dataclass(frozen=True, eq=False)
class Composite(ABC):
    """A mechanism whose values come from one or another of its parts."""

    @property
    @abstractmethod
    def parts(self) -> dict[str, Learned]:
        """The mechanisms within it, under their fields' names, in the order in which they are redrawn."""

    @property
    def reads(self) -> set[str]:
        return {name for part in self.parts.values() for name in part.reads}

    def features(self, noise: Floats) -> Floats:
        return noise

    def redrawn(self, rng: np.random.Generator, sign: float) -> Self:
        return replace(self, **{name: part.redrawn(rng, sign) for name, part in self.parts.items()})


class Switch(Composite):
    """The first part is a yes/no mechanism, which chooses between two branches.

    The noise is that of the choice, and then that of the branches, which they share.
    """

    @abstractmethod
    def choices(self, parents: Rows, values: Floats) -> Floats:
        """1 where a value comes from the first branch, 0 where from the second, and NaN where it does not tell."""

    @abstractmethod
    def branch_noise(self, parents: Rows, values: Floats, is_first: Flags, uniforms: Floats) -> Floats:
        """Abduction within each value's own branch."""

    @abstractmethod
    def branch_values(self, parents: Rows, noise: Floats, is_first: Flags) -> Floats:
        """What each row's branch gives for this noise."""

    @property
    def uniforms(self) -> int:
        _, *branches = self.parts.values()
        # A twin may take a branch that the person did not, whose noise is then drawn from its prior.
        return 1 + max(1, *(branch.uniforms for branch in branches))

    def abduct(self, parents: Rows, values: Floats, uniforms: Floats) -> Floats:
        choices = self.choices(parents, values)
        of_choice = self._chooser.abduct(parents, choices, uniforms[..., :1])
        of_branch = self.branch_noise(parents, values, choices == 1, uniforms[..., 1:])
        return side_by_side([of_choice, of_branch])

    def replay(self, parents: Rows, noise: Floats) -> Floats:
        is_first = self._chooser.replay(parents, noise[..., :1]) > 0
        return self.branch_values(parents, noise[..., 1:], is_first)

    @cached_property
    def _chooser(self) -> Learned:
        return next(iter(self.parts.values()))


def either(is_first: Flags, first: Callable[[], Floats], second: Callable[[], Floats]) -> Floats:
    """As `np.where`, without working out a branch that no row takes."""
    count = np.count_nonzero(is_first)
    return np.where(is_first, first() if count else 0.0, 0.0 if 0 < count == is_first.size else second())
