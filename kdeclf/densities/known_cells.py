"""This file scores the rows that a density cannot take as they are: those with unknown cells or zero density."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from kdeclf.densities.base import Density
from kdeclf.numerics.arrays import Floats, Ints, has_any
from kdeclf.numerics.hashing import distinct_rows
from kdeclf.numerics.threads import map_pieces

DOUBLINGS = 10
"""The bandwidth is doubled at most this often for a row at which every class's density is zero."""


class KnownCells:
    """This wraps a density so that it can score any row.

    Its methods return two arrays of rows x classes. The first holds the exact log densities. In the second, which is
    for deciding, a row at which every class's density is zero is scored with a wider bandwidth.
    """

    def __init__(self, density: Density, doublings: int = DOUBLINGS) -> None:
        self.density = density
        self._doublings = doublings

    def at(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the exact and the filled log densities of the points.

        A NaN cell is unknown. Its row is scored on the other columns, which favours no class.
        """
        if len(points) and not has_any(np.isnan(points)):
            return self._as_they_are(points)
        both = by_known_columns(self.density, points, self._both, 2 * len(self.density.sample.classes))
        exact, filled = np.hsplit(both, 2)
        return exact, filled

    def held_out(self, rows: Ints) -> tuple[Floats, Floats]:
        """Return the exact and the filled leave-one-out log densities of these rows of the sample."""
        return self._score(lambda density, chosen: density.leave_one_out(rows[chosen]), np.arange(len(rows)))

    def _both(self, density: Density, points: Floats) -> Floats:
        """Return this density's exact and filled log densities side by side, as rows x (2 * classes)."""
        scorer = self if density is self.density else KnownCells(density)
        return np.hstack(scorer._as_they_are(points))

    def _as_they_are(self, points: Floats) -> tuple[Floats, Floats]:
        return self._score(lambda density, chosen: density.log_density(points[chosen]), np.arange(len(points)))

    @cached_property
    def _wider(self) -> "KnownCells | None":
        wider = self.density.widened() if self._doublings else None
        return KnownCells(wider, self._doublings - 1) if wider else None

    def _score(self, score: Callable[[Density, Ints], Floats], rows: Ints) -> tuple[Floats, Floats]:
        """Return `score` at these rows, and a copy in which rows of zero density are scored by wider densities."""
        exact = filled = score(self.density, rows)
        is_zero = exact == -np.inf
        if not has_any(is_zero):
            return exact, filled
        unsupported = is_zero.all(axis=1)
        if has_any(unsupported) and self._wider:
            filled = exact.copy()
            filled[unsupported] = self._wider._score(score, rows[unsupported])[1]
        return exact, filled


def by_known_columns(
    density: Density, points: Floats, score: Callable[[Density, Floats], Floats], width: int
) -> Floats:
    """Return `score` as rows x `width`, each row under the density of the columns that it knows.

    A row that knows no column gets zeros.
    """
    unknown = np.isnan(points)
    if len(points) and not unknown.any():
        return score(density, points)
    result = np.zeros((len(points), width))
    first, pattern = distinct_rows(np.packbits(unknown, axis=1).astype(float))
    sizes = np.bincount(pattern)
    blank = np.asarray(unknown[first].all(axis=1))
    refitted = ~blank & unknown[first].any(axis=1)
    if len(points) and density.takes_unknown:
        refitted &= density.worth_refitting(sizes, unknown[first])
    direct = (~refitted & ~blank)[pattern]
    if direct.any():
        result[direct] = score(density, points[direct])
    order = pattern.argsort(kind="stable")
    ends = sizes.cumsum()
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
