"""Coordinates for categories, so that two different levels lie 2 apart and equal ones coincide.

Two is the distance between the values of a balanced, standardised yes/no column. A column with many
levels gets pseudo-random corners of a cube, which are about that far apart at a bounded width.
"""

from dataclasses import dataclass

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
