"""Adding columns to a user's table without losing any of theirs."""

from collections.abc import Iterable

import pandas as pd

from fairtwin.errors import DataError, listing


def check_unused(names: Iterable[str], cells: pd.DataFrame) -> None:
    if taken := [name for name in names if name in cells]:
        raise DataError(
            f"The table already has {listing(taken)}, which the output would replace. "
            "Rename the new columns with --prefix, as in --prefix fair_."
        )
