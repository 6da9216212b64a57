"""The leave-last-out split."""

from typing import Any

import numpy as np

from fairtwin.recommend.interactions import checked_frame, read_interactions
from fairtwin.tables.frames import rebuild


def leave_last_out(log: Any) -> tuple[Any, Any]:
    """The log without each user's last interaction, and those last ones, as tables of the log's type.

    Ties in time go by row order, as does a log with no `time`. A repeated pair keeps its latest row
    only, so a held-out item is never in the user's history. A user with one item is not held out.
    Split the first part again to get a validation item.
    """
    frame = checked_frame(log, "The log")
    found, names = read_interactions(frame), list(frame.columns)
    last = (found.ages == 0) & (found.user_counts[found.users] > 1)
    earlier, held_out = (rebuild(log, names, np.sort(found.rows[part]), {}, names) for part in (~last, last))
    return earlier, held_out
