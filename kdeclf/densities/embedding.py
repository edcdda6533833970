"""Coordinates for categories, so that two different levels lie 2 apart and equal ones coincide.

Two is the distance between the values of a balanced, standardised yes/no column. A column with many
levels gets pseudo-random corners of a cube, which are about that far apart at a bounded width.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.hashing import scramble

WIDEST = 32


def owners(levels: Ints) -> Ints:
    """For each coordinate, the column it belongs to."""
    return np.repeat(np.arange(len(levels)), np.where(levels <= 2, 1, np.minimum(levels, WIDEST)))


@lru_cache(64)
def _layout(key: bytes) -> tuple[Ints, Floats, Floats, list[int]]:
    """Each coordinate's column; the level that it marks, or NaN; its factor; and the wide columns."""
    sources = owners(levels := np.frombuffer(key, np.int64))
    own, places = levels[sources], np.arange(len(sources)) - sources.searchsorted(sources)
    factors = np.where(own > 2, 0.0, np.where(own, 2.0, 1.0))
    return sources, np.where(own > 2, places, np.nan), factors, np.flatnonzero(levels > WIDEST).tolist()


def embed(points: Floats, levels: Ints) -> Floats:
    if not levels.any():
        return points
    sources, marked, factors, wide = _layout(levels.astype(np.int64, copy=False).tobytes())
    embedded = points.take(sources, axis=1)
    held = embedded == marked
    # NaN times zero stays NaN, so an unknown level is unknown in all its coordinates.
    embedded *= factors
    np.copyto(embedded, 2**0.5, where=held)
    for j in wide:
        start, known = sources.searchsorted(j), ~np.isnan(points[:, j])
        embedded[known, start : start + WIDEST] = _coordinates(points[known, j], int(levels[j]))
    return embedded


def _coordinates(column: Floats | Ints, levels: int) -> Floats:
    if levels <= 2:
        return column[:, None] * (2.0 if levels else 1.0)
    if levels <= WIDEST:
        return np.where(np.equal(column[:, None], np.arange(levels)), 2**0.5, 0.0)
    bits = scramble(column.astype(np.uint64))[:, None] >> np.arange(WIDEST, dtype=np.uint64)
    return np.where(bits & np.uint64(1), (8 / WIDEST) ** 0.5, 0.0)


@dataclass(frozen=True)
class Renumbering:
    """Columns that have gained or lost levels."""

    before: Ints
    after: Ints
    """Each column's number of levels."""
    numbers: dict[int, Ints]
    """By column, each earlier level's number, or -1 if it is gone."""

    def columns(self, keep: Ints) -> "Renumbering":
        numbers = {place: self.numbers[j] for place, j in enumerate(keep.tolist()) if j in self.numbers}
        return Renumbering(self.before[keep], self.after[keep], numbers)

    def linear(self) -> tuple[Floats, Floats]:
        """The least T, and b, by which the levels that stay get their earlier coordinates: before = after @ T + b."""
        old, new = owners(self.before), owners(self.after)
        matrix, offsets = np.zeros((len(new), len(old))), np.zeros(len(old))
        matrix[np.flatnonzero(~np.isin(new, [*self.numbers])), np.flatnonzero(~np.isin(old, [*self.numbers]))] = 1
        for j, numbers in self.numbers.items():
            if len(kept := np.flatnonzero(numbers >= 0)):
                was, now = _coordinates(kept, int(self.before[j])), _coordinates(numbers[kept], int(self.after[j]))
                block = np.linalg.pinv(now - now.mean(axis=0), 1e-9) @ (was - was.mean(axis=0))
                matrix[np.ix_(new == j, old == j)], offsets[old == j] = block, (was - now @ block).mean(axis=0)
        return matrix, offsets
