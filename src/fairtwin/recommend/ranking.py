"""The best unseen items of a batch of users."""

from dataclasses import dataclass

import numpy as np

from fairtwin.arrays import Floats, Integers


@dataclass(frozen=True)
class Seen:
    """User `u` has seen `items[starts[u] : starts[u + 1]]`. The last user is the average one, who has seen none."""

    starts: Integers
    items: Integers

    def cells(self, users: Integers) -> tuple[Integers, Integers]:
        """The seen cells of a matrix with a row for each of `users`."""
        counts = self.starts[users + 1] - self.starts[users]
        offsets = np.repeat(self.starts[users] - (np.cumsum(counts) - counts), counts)
        return np.repeat(np.arange(len(users)), counts), self.items[offsets + np.arange(counts.sum())]


def best(scores: Floats, k: int) -> tuple[Integers, Integers, Integers]:
    """Row, column and rank of each row's `k` highest finite scores. Of equal scores, the first column wins."""
    k = min(k, scores.shape[1])
    least = np.maximum(np.partition(scores, -k, axis=1)[:, -k], np.finfo(scores.dtype).min)
    rows, columns = np.nonzero(scores >= least[:, None])
    columns = columns[np.lexsort((-scores[rows, columns], rows))]
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows) + 1
    return rows[ranks <= k], columns[ranks <= k], ranks[ranks <= k]
