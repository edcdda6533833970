"""This file finds the k nearest points to each query row: by a tree in few dimensions, and by tiles in many."""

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
    """This is an index of points, given as rows x coordinates, that finds those nearest to a query."""

    def __init__(self, points: Floats) -> None:
        self.points = points

    def nearest(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """Return the distances and indices of each query's k nearest points, as queries x k, nearest first.

        A query's NaN coordinates are left out of its distances. There must be at least k points.
        """
        size, width = self.points.shape
        has_nan = bool(np.isnan(queries).any())
        # A tree has to halve most dimensions a few times before it prunes, and SciPy is slow to import.
        if not has_nan and size * len(queries) > 2e5 and size > 8 * 3.0 ** min(width, 60):
            distances, indices = self._tree.query(queries, [*range(1, k + 1)])
            return np.asarray(distances), np.asarray(indices)
        by_block = [self._by_tiles(queries[span], k, has_nan) for span in spans(len(queries), BLOCK)]
        return np.vstack([part[0] for part in by_block]), np.vstack([part[1] for part in by_block])

    @cached_property
    def _rows_for_gaps(self) -> tuple[Floats, Floats]:
        """Return the points as rows (p, p^2, 1), in float32 and in float64, for queries that have NaN coordinates.

        Each coordinate's square has a column of its own, so that a query can leave it out.
        """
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
        """Return the points centred and in float32. In this class "rough" means float32 and "fine" means float64."""
        return (points - self._origin).clip(-1e15, 1e15).astype(np.float32)

    def _by_tiles(self, queries: Floats, k: int, has_nan: bool) -> tuple[Floats, Ints]:
        """Return the distances and indices of the k nearest points, found by matrix products.

        Single precision finds the candidates in half the time. Where it may have missed one, double precision is used.
        """
        size, width = self.points.shape
        group_size = 2 ** min(6, round(math.log2(1 + size / (k * (width + 2))) / 2))
        if (k + 2) * group_size >= size:
            return self._among(queries, np.broadcast_to(np.arange(size), (len(queries), size)), k)
        columns_of = _columns_for_gaps if has_nan else query_columns
        columns = columns_of(self._rough(queries))
        rough = self._rows_for_gaps[0] if has_nan else self._rough_rows
        candidates, beyond = _nearest_groups(rough, columns, group_size, k + 1)
        distances, indices = self._among(queries, candidates, k)
        radius = distances[:, -1]
        error = 2.0**-23 * (width * (1 + has_nan) + 6) * np.square(2 * np.sqrt(columns[-1]) + radius) + 1e-30
        doubtful = np.flatnonzero(beyond <= np.square(radius) + error)
        if len(doubtful):
            columns = columns_of(queries[doubtful] - self._origin)
            candidates = _nearest_groups(
                self._rows_for_gaps[1] if has_nan else self._fine_rows, columns, group_size, k
            )[0]
            distances[doubtful], indices[doubtful] = self._among(queries[doubtful], candidates, k)
            # Far from the origin even this product may have ranked the groups wrongly.
            for row in doubtful[columns[-1] > 1e6 * np.maximum(distances[doubtful, -1] ** 2, 1e-3)]:
                distances[row], indices[row] = self._among(queries[[row]], np.arange(size)[None], k)
        return distances, indices

    def _among(self, queries: Floats, candidates: Ints, k: int) -> tuple[Floats, Ints]:
        """Return the distances and indices of the k nearest of each query's candidates, by direct differences."""
        squared = np.empty(candidates.shape)
        has_nan = np.isnan(queries).any()
        for span in spans(len(queries), max(1, TILE // (candidates.shape[1] * queries.shape[1]))):
            differences = self.points.take(candidates[span], axis=0, mode="clip")
            differences -= np.nan_to_num(queries[span, None]) if has_nan else queries[span, None]
            if has_nan:
                differences *= ~np.isnan(queries[span, None])
            squared[span] = np.einsum("ijk,ijk->ij", differences, differences)
        squared[candidates >= len(self.points)] = np.inf
        order = squared.argsort(axis=1)[:, :k]
        return np.sqrt(np.take_along_axis(squared, order, 1)), np.take_along_axis(candidates, order, 1)


def _columns_for_gaps(queries: Floats) -> Floats:
    """Return the queries as columns whose product with `_rows_for_gaps` is squared distances over known coordinates."""
    filled = np.nan_to_num(queries)
    return np.vstack([-2 * filled.T, ~np.isnan(queries).T, np.einsum("ij,ij->i", filled, filled)])


def _nearest_groups(rows: Floats, columns: Floats, group_size: int, count: int) -> tuple[Ints, Floats]:
    """Return each query's candidate points, and the least squared distance to a point that is not a candidate.

    A group is `group_size` consecutive points, and the candidates are the `count` groups with the nearest members. The
    `count` nearest points lie in those groups, so a tile is reduced to its groups' minima at once.
    """
    queries = columns.shape[1]
    precision = rows.dtype.type
    minima = np.empty((-(-len(rows) // group_size), queries), precision)
    buffer = aligned(8 * TILE // BLOCK // rows.itemsize, queries, precision)
    for span in spans(len(rows), len(buffer)):
        length = span.stop - span.start
        np.matmul(rows[span], columns, out=buffer[:length])
        buffer[length:] = np.inf
        groups = buffer[: length + -length % group_size].reshape(-1, group_size, queries)
        groups.min(axis=1, out=minima[span.start // group_size :][: len(groups)])
    best = _least(minima, count + 1)
    candidates = (best[:, :count, None] * group_size + np.arange(group_size)).reshape(queries, -1)
    return candidates, minima[best[:, count], np.arange(queries)]


def _least(values: Floats, count: int) -> Ints:
    """Return columns x `count` of the rows that hold each column's least values, with the greatest of them last."""
    values = values.T.copy()
    if count > 64:
        return values.argpartition(count - 1, axis=1)[:, :count]
    # argmin is vectorised and argpartition is not, so a few passes of it win.
    best = np.empty((len(values), count), np.intp)
    each = np.arange(len(values))
    for place in range(count):
        best[:, place] = values.argmin(axis=1)
        values[each, best[:, place]] = np.inf
    return best
