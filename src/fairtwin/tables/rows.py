"""Encoded rows: what every layer below the estimators computes on."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from fairtwin.arrays import Floats, Integers


class Position:
    """A value lies `fraction` of the way from cell `lower` to cell `upper`; None means on `lower`."""

    def __init__(self, lower: Integers, upper: Integers, fraction: Floats | None) -> None:
        self.lower = lower
        self.upper = upper
        self.fraction = fraction

    @cached_property
    def nearest(self) -> Integers:
        return self.lower if self.fraction is None else np.where(self.fraction > 0.5, self.upper, self.lower)

    @cached_property
    def parts(self) -> tuple[Any, Any, Any, Any]:
        """The two cells and their shares. A lone value's are plain numbers, on which arithmetic is far quicker."""
        lower: Any = self.lower
        upper: Any = self.upper
        fraction: Any = self.fraction
        if lower.size == 1:
            lower, upper, fraction = lower.item(), upper.item(), None if fraction is None else fraction.item()
        return lower, upper, None if fraction is None else 1 - fraction, fraction


class Binning(Protocol):
    """Cells that cover one column's values. Binnings with the same `key` locate values alike."""

    @property
    def name(self) -> str: ...

    @property
    def key(self) -> bytes: ...

    def locate(self, values: Floats) -> Position: ...


class Rows(Mapping[str, Floats]):
    """Encoded columns by name, each of a shape that broadcasts to (rows, draws).

    A column is located on an axis once, however many functions read it.
    """

    def __init__(self, columns: Mapping[str, Floats]) -> None:
        self._columns = dict(columns)
        self._positions: dict[str, dict[bytes, Position]] = {name: {} for name in columns}

    def __getitem__(self, name: str) -> Floats:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*{values.shape for values in self._columns.values()})

    def position(self, axis: Binning) -> Position:
        known, key = self._positions[axis.name], axis.key
        if key not in known:
            known[key] = axis.locate(self._columns[axis.name])
        return known[key]

    def replace(self, columns: Mapping[str, Floats]) -> "Rows":
        changed = Rows(columns)
        changed._columns = self._columns | changed._columns
        changed._positions = self._positions | changed._positions
        return changed

    def take(self, index: Integers | slice) -> "Rows":
        return Rows({name: values[index] for name, values in self._columns.items()})
