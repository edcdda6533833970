"""Scoring rows that a density cannot take as they are: those with unknown cells, or outside all support."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from kdeclf.densities.base import Density
from kdeclf.numerics.arrays import Floats, Ints, has_any
from kdeclf.numerics.hashing import distinct_rows
from kdeclf.numerics.threads import map_pieces

DOUBLINGS = 10


class KnownCells:
    """Each method returns the log densities, and the same with unsupported rows filled in for deciding."""

    def __init__(self, density: Density, doublings: int = DOUBLINGS) -> None:
        self.density, self._doublings = density, doublings

    def at(self, points: Floats) -> tuple[Floats, Floats]:
        """A NaN cell is unknown: its row is scored on the other columns, which favours no class."""
        if len(points) and not has_any(np.isnan(points)):
            return self._as_they_are(points)
        both = by_known_columns(self.density, points, self._both, 2 * len(self.density.sample.classes))
        exact, filled = np.hsplit(both, 2)
        return exact, filled

    def held_out(self, rows: Ints) -> tuple[Floats, Floats]:
        return self._score(lambda density, some: density.leave_one_out(rows[some]), np.arange(len(rows)))

    def _both(self, density: Density, points: Floats) -> Floats:
        return np.hstack((self if density is self.density else KnownCells(density))._as_they_are(points))

    def _as_they_are(self, points: Floats) -> tuple[Floats, Floats]:
        return self._score(lambda each, some: each.log_density(points[some]), np.arange(len(points)))

    @cached_property
    def _wider(self) -> "KnownCells | None":
        wider = self.density.widened() if self._doublings else None
        return KnownCells(wider, self._doublings - 1) if wider else None

    def _score(self, score: Callable[[Density, Ints], Floats], rows: Ints) -> tuple[Floats, Floats]:
        exact = filled = score(self.density, rows)
        if has_any(nowhere := exact == -np.inf) and has_any(unsupported := nowhere.all(axis=1)) and self._wider:
            filled = exact.copy()
            filled[unsupported] = self._wider._score(score, rows[unsupported])[1]
        return exact, filled


def by_known_columns(
    density: Density, points: Floats, score: Callable[[Density, Floats], Floats], width: int
) -> Floats:
    """`score` for each group of rows, under the density of the columns they know. Zero if they know none."""
    unknown = np.isnan(points)
    if len(points) and not unknown.any():
        return score(density, points)
    result = np.zeros((len(points), width))
    first, pattern = distinct_rows(np.packbits(unknown, axis=1).astype(float))
    sizes, blank = np.bincount(pattern), np.asarray(unknown[first].all(axis=1))
    refitted = ~blank & unknown[first].any(axis=1)
    if len(points) and density.takes_unknown:
        refitted &= density.worth_refitting(sizes, unknown[first])
    if (direct := (~refitted & ~blank)[pattern]).any():
        result[direct] = score(density, points[direct])
    order, ends = pattern.argsort(kind="stable"), sizes.cumsum()
    groups = [order[ends[each] - sizes[each] : ends[each]] for each in np.flatnonzero(refitted)]

    def fill(rows: Ints) -> None:
        known = np.flatnonzero(~unknown[rows[0]])
        result[rows] = score(density.marginal(known), points[np.ix_(rows, known)])

    # Large groups spread over the threads by themselves; small ones go one to a thread.
    for rows in groups:
        if len(rows) > 1000:
            fill(rows)
    map_pieces(fill, [rows for rows in groups if len(rows) <= 1000])
    return result
