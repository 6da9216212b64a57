"""Weighted ridge regressions, one for each row of a sparse matrix, against every column.

A row's empty cells all have target 0 and weight 1, so they enter through one shared Gram matrix
(Hu, Koren and Volinsky, 2008). The cost is linear in the filled cells.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fairtwin.arrays import Floats, Integers

BLOCK_CELLS = 3072  # a block's vectors stay in the processor's cache
MOST_PADDING = 1.3


class Block(NamedTuple):
    """Rows of similar length, padded to one length with cells of no weight."""

    rows: Integers
    columns: Integers
    extra: Floats  # a filled cell has target 1 and weight 1 + extra
    pull: Floats  # target times weight


def blocks_of(extra: sparse.csr_array) -> list[Block]:
    lengths = np.diff(extra.indptr)
    blocks = []
    for rows in _similar_lengths(lengths):
        steps = np.arange(lengths[rows[-1]])
        filled = steps < lengths[rows, None]
        cells = np.where(filled, extra.indptr[rows, None] + steps, 0)
        weights = (extra.data[cells] * filled).astype(np.float32)
        blocks.append(Block(rows, extra.indices[cells], weights, weights + filled))
    return blocks


def _similar_lengths(lengths: Integers) -> Iterator[Integers]:
    order = np.argsort(lengths, kind="stable")
    ordered, start = lengths[order], 0
    while start < len(order):
        longest = int(ordered[start] * MOST_PADDING) + 2
        stop = min(int(np.searchsorted(ordered, longest, "right")), start + max(BLOCK_CELLS // longest, 1))
        yield order[start:stop]
        start = stop


def improve(start: Floats, fixed: Floats, blocks: list[Block], ridge: Floats, steps: int) -> Floats:
    """Each row's coefficients on `fixed`, after `steps` of conjugate gradients from `start`."""
    # In the Gram matrix's eigenbasis the shared part is diagonal: cheap to apply, and a good preconditioner.
    spectrum, basis = np.linalg.eigh(fixed.T.astype(float) @ fixed)
    spectrum, basis = np.maximum(spectrum, 0).astype(np.float32), basis.astype(np.float32)
    fixed, solution = fixed.astype(np.float32) @ basis, start.astype(np.float32) @ basis
    for block in blocks:
        diagonal = spectrum + ridge[block.rows, None].astype(np.float32)
        guide = diagonal + block.extra.sum(axis=1, keepdims=True) * spectrum / len(fixed)
        vectors = fixed.take(block.columns, axis=0)
        solution[block.rows] = _descend(solution[block.rows], vectors, block, diagonal, guide, steps)
    return solution @ basis.T


def _descend(at: Floats, vectors: Floats, block: Block, diagonal: Floats, guide: Floats, steps: int) -> Floats:
    def spread(values: Floats) -> Floats:
        return (vectors @ values[:, :, None])[:, :, 0]

    def gather(values: Floats) -> Floats:
        return (values[:, None, :] @ vectors)[:, 0]

    residual = gather(block.pull - block.extra * spread(at)) - diagonal * at
    direction = residual / guide
    size = np.vecdot(residual, direction)
    for _ in range(steps):
        moved = gather(block.extra * spread(direction)) + diagonal * direction
        stride = _ratio(size, np.vecdot(direction, moved))
        at, residual = at + stride * direction, residual - stride * moved
        guided = residual / guide
        previous, size = size, np.vecdot(residual, guided)
        direction = guided + _ratio(size, previous) * direction
    return at


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """Zero for a row that has converged."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 1e-20)[:, None]
