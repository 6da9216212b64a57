"""Columns as plain numbers, for learners that take no text and no missing cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fairtwin.arrays import Floats
from fairtwin.tables.columns import Column

MOST_INDICATORS = 100


@dataclass(frozen=True, eq=False)
class Features:
    """An indicator for each common level of a category; a number as it is, or its median and a flag if missing."""

    columns: tuple[Column, ...]
    levels: Mapping[str, Floats]
    medians: Mapping[str, float]

    @classmethod
    def of(cls, columns: Sequence[Column], rows: Mapping[str, Floats]) -> "Features":
        levels, medians = {}, {}
        for column in columns:
            values = rows[column.name][~np.isnan(rows[column.name])]
            if column.kind == "category":
                codes, counts = np.unique(values, return_counts=True)
                common = np.sort(codes[np.argsort(-counts, kind="stable")[:MOST_INDICATORS]])
                levels[column.name] = common[1:] if len(common) == 2 else common
            else:
                medians[column.name] = float(np.median(values)) if len(values) else 0.0
        return cls(tuple(columns), levels, medians)

    @property
    def names(self) -> list[str]:
        names = []
        for column in self.columns:
            if column.name in self.levels:
                names += [f"{column.name}={column.label(code)}" for code in self.levels[column.name]]
            else:
                names += [column.name, *[f"{column.name} is missing"] * bool(column.missing)]
        return names

    def __call__(self, rows: Mapping[str, Floats]) -> Floats:
        """The features, of shape (rows, draws, len(names))."""
        parts = []
        for column in self.columns:
            values = rows[column.name][..., None]
            if column.name in self.levels:
                parts.append(values == self.levels[column.name])
            else:
                parts += [
                    np.nan_to_num(values, nan=self.medians[column.name]),
                    *[np.isnan(values)] * bool(column.missing),
                ]
        return side_by_side(parts)


def side_by_side(parts: Sequence[np.ndarray]) -> Floats:
    """Join arrays along their last axis, broadcasting the first two."""
    shapes = {part.shape[:2] for part in parts}
    if len(shapes) == 1:
        return np.concatenate(parts, axis=-1, dtype=float)
    shape = np.broadcast_shapes((1, 1), *shapes)
    wide = [np.broadcast_to(part, (*shape, part.shape[-1])) for part in parts]
    return np.concatenate([np.empty((*shape, 0)), *wide], axis=-1)
