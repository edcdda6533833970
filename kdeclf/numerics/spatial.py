"""Ordering rows so that neighbours in the order are neighbours in space."""

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints


def spatial_order(points: Floats, leaf: int) -> Ints:
    """A k-d ordering: each run of `leaf` rows is one compact box, and only the last may be short."""
    order = np.arange(len(points))
    pending = [(0, len(points))]
    while pending:
        start, stop = pending.pop()
        leaves = -((start - stop) // leaf)
        if leaves <= 1:
            continue
        rows = order[start:stop]
        subsample = points[rows[:: 1 + len(rows) // 96]]
        axis = (subsample.max(axis=0) - subsample.min(axis=0)).argmax()
        middle = leaves // 2 * leaf
        order[start:stop] = rows[points[rows, axis].argpartition(middle)]
        pending += [(start, start + middle), (start + middle, stop)]
    return order


def middle_of(points: Floats) -> Floats:
    """A central point that outliers cannot drag away."""
    subsample = np.sort(points[:: 1 + len(points) // 256], axis=0)
    # A view would keep the whole subsample in memory.
    centre: Floats = subsample[len(subsample) // 2].copy()
    return centre
