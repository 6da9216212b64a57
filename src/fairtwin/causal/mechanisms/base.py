"""What every mechanism can do."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from fairtwin.arrays import Floats, Integers
from fairtwin.tables.rows import Rows


class Mechanism(Protocol):
    """A fitted equation `value = f(parents, noise)` for one column.

    Values broadcast to (rows, draws), with NaN for a missing cell. Noise has one more axis.
    """

    @property
    def uniforms(self) -> int:
        """How many uniform numbers one draw of the noise takes; 0 if a value fixes its noise."""

    def abduct(self, parents: Rows, values: Floats, uniforms: Floats) -> Floats:
        """The noise behind `values`, or a draw from its posterior. Given a uniform, a blank's is from the prior."""

    def replay(self, parents: Rows, noise: Floats) -> Floats:
        """The values that this noise gives under these parents."""

    def features(self, noise: Floats) -> Floats:
        """The noise on a scale that suits a learner."""

    def redrawn(self, rng: np.random.Generator, sign: float) -> Self:
        """The same, with each regression drawn from its posterior. The opposite `sign` gives the mirror image."""


class Learned(Mechanism, Protocol):
    """One of fairtwin's own mechanisms, which may leave some of its parents out."""

    @property
    def reads(self) -> set[str]: ...


@dataclass(frozen=True)
class Constant:
    """A column that never varied in training, so that nothing is known to move it."""

    value: float

    @property
    def uniforms(self) -> int:
        return 0

    @property
    def reads(self) -> set[str]:
        return set()

    def abduct(self, parents: Rows, values: Floats, uniforms: Floats) -> Floats:
        return (np.nan_to_num(values, nan=self.value) if uniforms.shape[-1] else values)[..., None]

    def replay(self, parents: Rows, noise: Floats) -> Floats:
        return noise[..., 0]

    def features(self, noise: Floats) -> Floats:
        return noise[..., :0]

    def redrawn(self, rng: np.random.Generator, sign: float) -> Self:
        return self


def first_alike(curves: Floats) -> Integers:
    """For each group's row of `curves`, the first group that has the same. Most share the pooled one."""
    first: dict[bytes, int] = {}
    return np.array([first.setdefault(curve.tobytes(), group) for group, curve in enumerate(curves)])


def by_group(curve: Callable[[Floats, int], Floats], values: Floats, groups: Integers) -> Floats:
    """Apply `curve(values, group)` to the rows of each group."""
    present = np.bincount(groups.ravel()).nonzero()[0]
    if len(present) == 1:
        return curve(values, int(present[0]))
    values = np.broadcast_to(values, np.broadcast_shapes(values.shape, groups.shape))
    result = np.empty(values.shape)
    for group in present:
        mine = (
            (..., groups[0] == group)
            if groups.shape == (1, values.shape[1])
            else np.broadcast_to(groups == group, values.shape)
        )
        result[mine] = curve(values[mine], int(group))
    return result
