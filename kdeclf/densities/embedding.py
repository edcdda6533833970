"""This file gives categories coordinates, so that two different levels lie 2 apart and equal ones coincide.

Two is the distance between the values of a balanced, standardised yes/no column. A column with many
levels gets pseudo-random corners of a cube, which are about that far apart at a bounded width.
"""

from functools import lru_cache

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, has_any
from kdeclf.numerics.hashing import Hashes, scramble

WIDEST = 32
"""A column takes at most this many coordinates."""
MOST_ADDED_COORDINATES = 2048


def owners(levels: Ints) -> Ints:
    """Return, for each embedded coordinate, the column that it belongs to."""
    return np.repeat(np.arange(len(levels)), np.where(levels <= 2, 1, np.minimum(levels, WIDEST)))


def is_wide(levels: Ints) -> bool:
    """Return whether embedding would add so many coordinates that the rows should not all be embedded at once."""
    return len(owners(levels)) - len(levels) > MOST_ADDED_COORDINATES


@lru_cache(64)
def _layout(key: bytes) -> tuple[Ints, Floats, Floats, list[int]]:
    """Return how to embed the columns whose numbers of levels are the int64 bytes in `key`.

    The first three arrays give each coordinate's column, the level that it marks (or NaN), and the factor on its cell.
    The list holds the columns that have more than WIDEST levels.
    """
    levels = np.frombuffer(key, np.int64)
    sources = owners(levels)
    level_counts = levels[sources]
    places = np.arange(len(sources)) - sources.searchsorted(sources)
    factors = np.where(level_counts > 2, 0.0, np.where(level_counts, 2.0, 1.0))
    return sources, np.where(level_counts > 2, places, np.nan), factors, np.flatnonzero(levels > WIDEST).tolist()


def embed(points: Floats, levels: Ints) -> Floats:
    """Return the rows as rows x coordinates. A number is unchanged, and a category of two levels becomes 0 or 2.

    A category of up to WIDEST levels gets a coordinate for each, which is sqrt(2) for the row's level and otherwise 0.

    >>> embed(np.array([[0.5, 1.0, 2.0]]), levels=np.array([0, 2, 3])).round(2).tolist()
    [[0.5, 2.0, 0.0, 0.0, 1.41]]
    """
    if not has_any(levels > 0):
        return points
    sources, marked, factors, wide = _layout(levels.astype(np.int64, copy=False).tobytes())
    embedded = points.take(sources, axis=1)
    is_marked_level = embedded == marked
    # NaN times zero stays NaN, so an unknown level is unknown in all its coordinates.
    embedded *= factors
    np.copyto(embedded, 2**0.5, where=is_marked_level)
    for column in wide:
        start = sources.searchsorted(column)
        known = ~np.isnan(points[:, column])
        embedded[known, start : start + WIDEST] = _corners(points[known, column])
    return embedded


def corner_bits(numbers: np.ndarray) -> Hashes:
    """Return a word for each level number, whose lowest WIDEST bits say which corner of the cube it gets."""
    return scramble(numbers.astype(np.uint64))


def _corners(column: Floats) -> Floats:
    bits = corner_bits(column)[:, None] >> np.arange(WIDEST, dtype=np.uint64)
    return np.where(bits & np.uint64(1), (8 / WIDEST) ** 0.5, 0.0)
