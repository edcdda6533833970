"""This file orders rows so that neighbours in the order are neighbours in space, and finds their middle."""

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints


def spatial_order(points: Floats, leaf: int) -> Ints:
    """Return the rows' indices in k-d order. Each run of `leaf` rows is a compact box; only the last may be short."""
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
    """Return roughly the median of each coordinate, which is a centre that outliers cannot drag away."""
    subsample = np.sort(points[:: 1 + len(points) // 256], axis=0)
    # A view would keep the whole subsample in memory.
    centre: Floats = subsample[len(subsample) // 2].copy()
    return centre
