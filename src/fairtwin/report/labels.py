"""Where a chart's labels go, clear of its marks and of one another. Sizes are in pixels, and y runs down."""

from collections.abc import Sequence

import numpy as np

from fairtwin.arrays import Flags, Floats

LETTER, LINE, MARK, STEP = 7.0, 16.0, 9.0, 4.0


def anchors(
    marks: Floats, texts: Sequence[str], joins: Sequence[tuple[int, int]], width: float, height: float
) -> list[tuple[float, float, bool]]:
    """For each mark, where its text is anchored, and whether that lies to the left. `joins` are lines between marks."""
    lines = np.vstack([marks, *(np.linspace(marks[one], marks[other], 12) for one, other in joins)])
    boxes = _boxes(marks, texts, width, height, lines)
    ends = _leader_ends(marks, boxes).tolist()
    return [(x, y, x > left) for (x, y), left in zip(ends, boxes[:, 0].tolist(), strict=True)]


def _boxes(marks: Floats, texts: Sequence[str], width: float, height: float, lines: Floats) -> Floats:
    """A box (left, top, right, bottom) for each mark's text. `lines` are points that are better left uncovered."""
    taken, boxes = np.hstack([marks - MARK, marks + MARK]), np.zeros((len(marks), 4))
    crowding = (np.linalg.norm(marks[:, None] - marks, axis=-1) < 5 * MARK).sum(axis=1)
    for place in np.argsort(-crowding, kind="stable"):
        if not texts[place]:
            continue
        mark, size = marks[place], np.array([LETTER * len(texts[place]) + 6, LINE])
        across, down = np.arange(2, max(width - size[0], 3), STEP), np.arange(0, max(height - LINE, 1), STEP)
        corners = np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2)
        options = np.hstack([corners, corners + size])
        ends = _leader_ends(mark, options)
        cost = np.linalg.norm(ends - mark, axis=1) + 0.2 * np.abs(ends[:, 1] - mark[1])
        cost += 1e6 * _overlap(options, taken) + 25 * _overlap(options, np.hstack([lines - 1, lines + 1]))
        for share in (0.25, 0.5, 0.75):  # a leader should not run through an earlier label
            passed = mark + share * (ends - mark)
            cost += 40 * _overlap(np.hstack([passed, passed]), boxes)
        boxes[place] = options[best := cost.argmin()]
        taken, lines = np.vstack([taken, boxes[place]]), np.vstack([lines, np.linspace(mark, ends[best], 8)])
    return boxes


def _leader_ends(marks: Floats, boxes: Floats) -> Floats:
    """The middle of each box's nearer side, where its text is anchored, so that a wider chart keeps them together."""
    on_left = boxes[:, 0] + boxes[:, 2] < 2 * marks[..., 0]
    return np.column_stack([np.where(on_left, boxes[:, 2], boxes[:, 0]), boxes[:, 1] + LINE / 2])


def _overlap(boxes: Floats, others: Floats) -> Flags:
    left, top, right, bottom = boxes.T[..., None]
    return ((left < others[:, 2]) & (right > others[:, 0]) & (top < others[:, 3]) & (bottom > others[:, 1])).any(axis=1)
