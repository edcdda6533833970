"""The k nearest points to each query: by tree in few dimensions, by tiles in many."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.spatial import middle_of
from kdeclf.numerics.threads import spans
from kdeclf.numerics.tiles import BLOCK, TILE, aligned, augmented, query_columns

if TYPE_CHECKING:
    from scipy.spatial import KDTree


class Neighbours:
    def __init__(self, points: Floats) -> None:
        self.points = points

    def nearest(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """Distances over a query's known coordinates and indices, queries x k, nearest first. Needs k points."""
        (size, width), gaps = self.points.shape, bool(np.isnan(queries).any())
        # A tree has to halve most dimensions a few times before it prunes, and SciPy is slow to import.
        if not gaps and size * len(queries) > 2e5 and size > 8 * 3.0 ** min(width, 60):
            distances, indices = self._tree.query(queries, [*range(1, k + 1)])
            return np.asarray(distances), np.asarray(indices)
        found = [self._by_tiles(queries[span], k, gaps) for span in spans(len(queries), BLOCK)]
        return np.vstack([part[0] for part in found]), np.vstack([part[1] for part in found])

    @cached_property
    def _rows_for_gaps(self) -> tuple[Floats, Floats]:
        """Rough and fine. Each coordinate's square stands apart, so that a query can leave it out."""
        both = self._rough(self.points), self.points - self._origin
        rough, fine = (np.column_stack([each, each**2, np.ones(len(each), each.dtype)]) for each in both)
        return rough, fine

    @cached_property
    def _tree(self) -> "KDTree":
        from scipy.spatial import KDTree

        return KDTree(self.points, leafsize=32)

    @cached_property
    def _origin(self) -> Floats:
        return middle_of(self.points)

    @cached_property
    def _fine_rows(self) -> Floats:
        return augmented(self.points - self._origin)

    @cached_property
    def _rough_rows(self) -> Floats:
        return augmented(self._rough(self.points))

    def _rough(self, points: Floats) -> Floats:
        return (points - self._origin).clip(-1e15, 1e15).astype(np.float32)

    def _by_tiles(self, queries: Floats, k: int, gaps: bool) -> tuple[Floats, Ints]:
        """Single precision finds the candidates in half the time. Where it may have missed one, double does."""
        size, width = self.points.shape
        group = 2 ** min(6, round(math.log2(1 + size / (k * (width + 2))) / 2))
        if (k + 2) * group >= size:
            return self._among(queries, np.broadcast_to(np.arange(size), (len(queries), size)), k)
        columns_of = _columns_for_gaps if gaps else query_columns
        columns = columns_of(self._rough(queries))
        rough = self._rows_for_gaps[0] if gaps else self._rough_rows
        candidates, beyond = _nearest_groups(rough, columns, group, k + 1)
        distances, indices = self._among(queries, candidates, k)
        radius = distances[:, -1]
        error = 2.0**-23 * (width * (1 + gaps) + 6) * np.square(2 * np.sqrt(columns[-1]) + radius) + 1e-30
        rows = np.flatnonzero(beyond <= np.square(radius) + error)
        if len(rows):
            columns = columns_of(queries[rows] - self._origin)
            candidates = _nearest_groups(self._rows_for_gaps[1] if gaps else self._fine_rows, columns, group, k)[0]
            distances[rows], indices[rows] = self._among(queries[rows], candidates, k)
            # Far from the origin even this product may have ranked the groups wrongly.
            for row in rows[columns[-1] > 1e6 * np.maximum(distances[rows, -1] ** 2, 1e-3)]:
                distances[row], indices[row] = self._among(queries[[row]], np.arange(size)[None], k)
        return distances, indices

    def _among(self, queries: Floats, candidates: Ints, k: int) -> tuple[Floats, Ints]:
        """The k nearest of each query's candidates, by direct differences."""
        squared, gaps = np.empty(candidates.shape), np.isnan(queries).any()
        for span in spans(len(queries), max(1, TILE // (candidates.shape[1] * queries.shape[1]))):
            differences = self.points.take(candidates[span], axis=0, mode="clip")
            differences -= np.nan_to_num(queries[span, None]) if gaps else queries[span, None]
            if gaps:
                differences *= ~np.isnan(queries[span, None])
            squared[span] = np.einsum("ijk,ijk->ij", differences, differences)
        squared[candidates >= len(self.points)] = np.inf
        order = squared.argsort(axis=1)[:, :k]
        return np.sqrt(np.take_along_axis(squared, order, 1)), np.take_along_axis(candidates, order, 1)


def _columns_for_gaps(queries: Floats) -> Floats:
    filled = np.nan_to_num(queries)
    return np.vstack([-2 * filled.T, ~np.isnan(queries).T, np.einsum("ij,ij->i", filled, filled)])


def _nearest_groups(rows: Floats, columns: Floats, group: int, count: int) -> tuple[Ints, Floats]:
    """The points of the `count` groups with the nearest members, and the least squared distance to any other.

    The `count` nearest points lie in those groups, so a tile is reduced to its groups' minima at once.
    """
    queries, precision = columns.shape[1], rows.dtype.type
    minima = np.empty((-(-len(rows) // group), queries), precision)
    buffer = aligned(8 * TILE // BLOCK // rows.itemsize, queries, precision)
    for span in spans(len(rows), len(buffer)):
        length = span.stop - span.start
        np.matmul(rows[span], columns, out=buffer[:length])
        buffer[length:] = np.inf
        groups = buffer[: length + -length % group].reshape(-1, group, queries)
        groups.min(axis=1, out=minima[span.start // group :][: len(groups)])
    best = _least(minima, count + 1)
    candidates = (best[:, :count, None] * group + np.arange(group)).reshape(queries, -1)
    return candidates, minima[best[:, count], np.arange(queries)]


def _least(values: Floats, count: int) -> Ints:
    """For each column, the rows of its `count` least values, with the greatest of them last."""
    values = values.T.copy()
    if count > 64:
        return values.argpartition(count - 1, axis=1)[:, :count]
    # argmin is vectorised and argpartition is not, so a few passes of it win.
    best, each = np.empty((len(values), count), np.intp), np.arange(len(values))
    for place in range(count):
        best[:, place] = values.argmin(axis=1)
        values[each, best[:, place]] = np.inf
    return best
