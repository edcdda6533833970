"""Coordinates for categories, so that two different levels lie 2 apart and equal ones coincide.

Two is the distance between the values of a balanced, standardised yes/no column. A column with many
levels gets pseudo-random corners of a cube, which are about that far apart at a bounded width.
"""

from functools import lru_cache

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, has_any
from kdeclf.numerics.hashing import Hashes, scramble

WIDEST = 32
MOST_ADDED_COORDINATES = 2048


def owners(levels: Ints) -> Ints:
    """For each coordinate, the column it belongs to."""
    return np.repeat(np.arange(len(levels)), np.where(levels <= 2, 1, np.minimum(levels, WIDEST)))


def is_wide(levels: Ints) -> bool:
    """Returns whether embedding would add so many coordinates that the rows should not all be embedded at once."""
    return len(owners(levels)) - len(levels) > MOST_ADDED_COORDINATES


@lru_cache(64)
def _layout(key: bytes) -> tuple[Ints, Floats, Floats, list[int]]:
    """Each coordinate's column; the level that it marks, or NaN; its factor; and the wide columns."""
    sources = owners(levels := np.frombuffer(key, np.int64))
    own, places = levels[sources], np.arange(len(sources)) - sources.searchsorted(sources)
    factors = np.where(own > 2, 0.0, np.where(own, 2.0, 1.0))
    return sources, np.where(own > 2, places, np.nan), factors, np.flatnonzero(levels > WIDEST).tolist()


def embed(points: Floats, levels: Ints) -> Floats:
    if not has_any(levels > 0):
        return points
    sources, marked, factors, wide = _layout(levels.astype(np.int64, copy=False).tobytes())
    embedded = points.take(sources, axis=1)
    held = embedded == marked
    # NaN times zero stays NaN, so an unknown level is unknown in all its coordinates.
    embedded *= factors
    np.copyto(embedded, 2**0.5, where=held)
    for j in wide:
        start, known = sources.searchsorted(j), ~np.isnan(points[:, j])
        embedded[known, start : start + WIDEST] = _corners(points[known, j])
    return embedded


def corner_bits(numbers: np.ndarray) -> Hashes:
    """Returns a word for each level number, whose lowest WIDEST bits say which corner of the cube it gets."""
    return scramble(numbers.astype(np.uint64))


def _corners(column: Floats) -> Floats:
    bits = corner_bits(column)[:, None] >> np.arange(WIDEST, dtype=np.uint64)
    return np.where(bits & np.uint64(1), (8 / WIDEST) ** 0.5, 0.0)
