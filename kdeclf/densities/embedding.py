"""Coordinates for categories, so that two different levels lie 2 apart and equal ones coincide.

Two is the distance between the values of a balanced, standardised yes/no column. A column with many
levels gets pseudo-random corners of a cube, which are about that far apart at a bounded width.
"""

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.hashing import scramble

WIDEST = 32


def owners(levels: Ints) -> Ints:
    """For each coordinate, the column it belongs to."""
    return np.repeat(np.arange(len(levels)), np.where(levels <= 2, 1, np.minimum(levels, WIDEST)))


def embed(points: Floats, levels: Ints) -> Floats:
    if not levels.any():
        return points
    sources, unknown = owners(levels), np.isnan(points)
    embedded = points.take(sources, axis=1)
    for j in np.flatnonzero(levels):
        block = _coordinates(np.where(unknown[:, j], 0, points[:, j]), int(levels[j]))
        block[unknown[:, j]] = np.nan
        start = sources.searchsorted(j)
        embedded[:, start : start + block.shape[1]] = block
    return embedded


def _coordinates(column: Floats, levels: int) -> Floats:
    if levels <= 2:
        return column[:, None] * (2.0 if levels else 1.0)
    if levels <= WIDEST:
        return np.where(np.equal(column[:, None], np.arange(levels)), 2**0.5, 0.0)
    bits = scramble(column.astype(np.uint64))[:, None] >> np.arange(WIDEST, dtype=np.uint64)
    return np.where(bits & np.uint64(1), (8 / WIDEST) ** 0.5, 0.0)
