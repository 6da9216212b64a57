"""The columns that a model expects, and tables checked and encoded against them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairtwin.arrays import Flags, Floats, Integers, differs
from fairtwin.assumptions import Assumptions
from fairtwin.errors import AssumptionsError, DataError, listing, notify, suggestion
from fairtwin.tables import frames
from fairtwin.tables.banding import banded_columns
from fairtwin.tables.codes import with_codes_as_categories
from fairtwin.tables.columns import UNSEEN, Column
from fairtwin.tables.inference import infer_column, infer_groups


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]  # in order of name, so that nothing depends on the table's own order
    names: tuple[str, ...]  # every column of the training table, in its order

    def __getitem__(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns)

    @property
    def categories(self) -> list[str]:
        return [column.name for column in self if column.kind == "category"]

    @property
    def protected(self) -> list[str]:
        return [column.name for column in self if column.protected]

    @property
    def places(self) -> list[str]:
        """The columns that hold a rank within a band. They are read from a protected number."""
        return [column.name for column in self if column.within]

    @property
    def ordinary(self) -> list[str]:
        """The columns that are neither protected nor read from one that is."""
        return [column.name for column in self if not column.protected and not column.within]

    @property
    def read(self) -> list[str]:
        """The columns that a table must have. A group that was drawn from probabilities is not among them."""
        return [column.name for column in self if column.name in self.names]

    def encode(self, source: Any) -> "Table":
        frame = self.frame_of(source)
        absent = [column.name for column in self if column.name not in frame.columns and not column.within]
        if absent:
            raise DataError(
                f"The table lacks {listing(absent)}, which the model needs. Add or rename the column. "
                f"The table has {listing(frame.columns, 20)}."
            )
        encoded = {column.name: column.encode(frame[column.source]) for column in self}
        self._report_unseen(frame, {name: unseen for name, (_, unseen) in encoded.items() if unseen.any()})
        values = {name: codes[:, None] for name, (codes, _) in encoded.items()}
        self._report_far(values)
        self._report_blank(values)
        return Table(self, values, np.arange(len(frame)), frame, source)

    def unbounded(self, names: Sequence[str]) -> "Schema":
        """The same, with twins of these columns free to leave the range that training saw."""
        columns = (replace(c, low=-np.inf, high=np.inf) if c.name in names else c for c in self)
        return Schema(tuple(columns), self.names)

    def without(self, *names: str | None) -> "Schema":
        columns = (column for column in self if column.name not in names and column.source not in names)
        return Schema(tuple(columns), tuple(name for name in self.names if name not in names))

    def frame_of(self, source: Any) -> pd.DataFrame:
        """The table as a frame, with an array's columns named as training's were."""
        frame = frames.as_frame(source)
        if frames.is_named(source) or frame.columns[0] != "0":
            return frame
        if frame.shape[1] != len(self.names):
            raise DataError(
                f"X has {frame.shape[1]} features, but fairtwin is expecting {len(self.names)} features as input. "
                "An array's columns are matched by position: pass all of them, or a data frame."
            )
        return frame.set_axis(list(self.names), axis=1)

    def _report_far(self, values: Mapping[str, Floats]) -> None:
        counts = {column.name: int(column.far_outside(values[column.name]).sum()) for column in self}
        if found := [f"{count:,} in {name!r}" for name, count in counts.items() if count]:
            notify(
                f"Some values lie far outside the range that training saw: {'; '.join(found)}. "
                "Check their units and spelling, or fit again on data that cover them."
            )

    def _report_blank(self, values: Mapping[str, Floats]) -> None:
        whole = (column.name for column in self if not column.missing and not column.levels and not column.within)
        if blank := [name for name in whole if np.isnan(values[name]).any()]:
            notify(
                f"There are blanks in {listing(blank)}, where training had none, so those rows are scored without "
                "the value. If they come from a failed join or export, fill them."
            )

    def _report_unseen(self, frame: pd.DataFrame, unseen: Mapping[str, Flags]) -> None:
        found = {
            name: listing([None if pd.isna(cell) else cell for cell in frame[name][rows].drop_duplicates().tolist()], 5)
            for name, rows in unseen.items()
        }
        for name in self.protected:
            if name in unseen:
                known = [self[name].label(code) for code in range(len(self[name].levels))]
                raise DataError(
                    f"The protected column {name!r} has {found[name].replace('None', 'a missing group')} in "
                    f"{frames.name_rows(frame, unseen[name])}, and training never saw that group. It knows "
                    f"{listing(known, 20)}. Correct those rows, or fit again on data that include the group."
                )
        if found:
            levels = "; ".join(f"{levels} in {name!r}" for name, levels in found.items())
            notify(f"Training never saw these levels, so they are scored as an average one: {levels}.")


def infer_schema(
    source: Any, stated: Assumptions, leave_out: Collection[str | None] = (), *, takes_probabilities: bool = False
) -> Schema:
    """Check a training table against the assumptions, and work out what each column is."""
    frame = frames.as_frame(source, stated.columns)
    if not takes_probabilities:
        check_groups_known(stated)
    _check_groups_absent(frame, stated)
    for name in stated.columns:
        if name not in frame.columns and name != stated.target:
            hint = suggestion(name, frame.columns)
            if stated.target is None and any(name == effect for _, effect in stated.graph or ()):
                hint += " If it is the outcome, name it as `target`."
            raise AssumptionsError(f"The assumptions name the column {name!r}, which the table lacks. {hint}")
    if len(frame) < 2:
        raise DataError(f"The table has {len(frame)} sample(s), which is too few rows to learn from.")
    apart = {*stated.ignore, *stated.probability_columns, *stated.bands, *leave_out}
    columns = [
        infer_groups(frame[name], protected_column(name, stated), stated.kinds.get(name))
        if name in stated.protected
        else infer_column(frame[name], stated.kinds.get(name))
        for name in sorted(frame.columns)
        if name not in apart
    ]
    for name, place in stated.places.items():
        if place in frame.columns:
            raise DataError(f"The name {place!r} is needed for the bands of {name!r}. Rename the table's own column.")
        columns += banded_columns(frame[name], protected_column(name, stated), stated.bands[name], place)
    columns = with_codes_as_categories(columns, frame, stated)
    return Schema(tuple(sorted(columns, key=lambda column: column.name)), tuple(frame.columns))


def protected_column(name: str, stated: Assumptions) -> Column:
    """With what was stated of its levels, and none as yet."""
    return Column(
        name, "category", protected=True, unknown=stated.unknown.get(name, ()), known=stated.known.get(name, ())
    )


def check_groups_known(stated: Assumptions) -> None:
    if stated.probabilities:
        raise AssumptionsError(
            f"This needs each person's own {listing(stated.probabilities)}, and there are only probabilities. "
            "Those serve for an audit, a comparison and a blind model."
        )


def _check_groups_absent(frame: pd.DataFrame, stated: Assumptions) -> None:
    for name in stated.probabilities:
        if name in frame.columns:
            raise DataError(
                f"The table has the column {name!r}, and probabilities for it are stated too. Use one or the other. "
                "Where only some people's group is known, give them a probability of 1 and drop the column."
            )


@dataclass(frozen=True, eq=False)
class Table:
    """Encoded rows, which remember the table they came from so that their twins can look like it."""

    schema: Schema
    values: dict[str, Floats]  # each of shape (rows, 1)
    index: Integers  # the rows' places in `frame` and `source`
    frame: pd.DataFrame
    source: Any
    person: Integers | None = None  # a code for each row, where some people have several

    def __len__(self) -> int:
        return len(self.index)

    def take(self, index: Integers) -> "Table":
        values = {name: column[index] for name, column in self.values.items()}
        person = None if self.person is None else self.person[index]
        return Table(self.schema, values, self.index[index], self.frame, self.source, person)

    def decode(
        self, twins: Mapping[str, Floats], keep: Sequence[str] | None = None, *, as_trained: bool = False
    ) -> Any:
        """Twins of shape (rows, draws) as a table like the source, with each row's draws together.

        A cell that did not change is copied, so it is exact. With `as_trained`, levels and
        categorical dtypes are instead as training had them, which is what a fitted estimator knows.
        """
        keep = list(self.frame.columns if keep is None else keep)
        shape = np.broadcast_shapes((len(self), 1), *(values.shape for values in twins.values()))
        index, changed = np.repeat(self.index, shape[1]), {}

        def flat(name: str) -> list[Floats]:
            own = self.values[name]
            return [np.broadcast_to(side, shape).ravel() for side in (twins.get(name, own), own)]

        for column in (column for column in self.schema if column.name in keep):
            if column.cuts:
                bands, places = flat(column.name), flat(next(c.name for c in self.schema if c.within == column.name))
                if (write := differs(*bands) | differs(*places)).any():
                    cells = frames.taken(self.frame[column.name], index)
                    changed[column.name] = column.decode_banded(bands[0], places[0], cells, write)
            elif as_trained or twins[column.name] is not self.values[column.name]:
                values, observed = flat(column.name)
                write = differs(values, observed)
                if as_trained and column.levels:
                    write |= ~np.isnan(values) & (values != UNSEEN)
                if write.any():
                    cells = self.frame[column.name]
                    if as_trained and column.categorical and cells.dtype != "category":
                        cells = cells.astype("category")
                    changed[column.name] = column.decode(values, observed, frames.taken(cells, index), write)
        return frames.rebuild(self.source, list(self.frame.columns), index, changed, keep)
