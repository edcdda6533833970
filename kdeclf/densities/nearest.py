"""The k nearest points to each query: by tree in few dimensions, by tiles in many."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kdeclf.arrays import Floats, Ints
from kdeclf.densities.pairwise import BLOCK, TILE, augmented, probes
from kdeclf.densities.partition import middle_of
from kdeclf.parallel import spans

if TYPE_CHECKING:
    from scipy.spatial import KDTree


class Neighbours:
    def __init__(self, points: Floats) -> None:
        self.points = points

    def nearest(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """Distances and indices, queries x k, nearest first. There must be k points."""
        size, width = self.points.shape
        # A tree has to halve most dimensions a few times before it prunes, and SciPy is slow to import.
        if size * len(queries) > 2e5 and size > 4 * k * 2.0 ** min(width, 60):
            distances, indices = self._tree.query(queries, [*range(1, k + 1)])
            return np.asarray(distances), np.asarray(indices)
        found = [self._by_tiles(queries[span], k) for span in spans(len(queries), BLOCK)]
        return np.vstack([part[0] for part in found]), np.vstack([part[1] for part in found])

    @cached_property
    def _tree(self) -> "KDTree":
        from scipy.spatial import KDTree

        return KDTree(self.points, leafsize=32)

    @cached_property
    def _centred(self) -> tuple[Floats, Floats]:
        origin = middle_of(self.points)
        return origin, augmented(self.points - origin)

    def _by_tiles(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """The k nearest points lie in the k groups with the nearest members, so only minima are kept."""
        size, width = self.points.shape
        group = 2 ** min(6, int(math.log2(1 + size / (k * (width + 2))) / 2))
        if k * group >= size:
            return self._among(queries, np.broadcast_to(np.arange(size), (len(queries), size)), k)
        origin, rows = self._centred
        columns = probes(queries - origin)
        minima = np.empty((-(-size // group), len(queries)))
        buffer = np.empty((TILE // BLOCK, len(queries)))
        for span in spans(size, len(buffer)):
            length = span.stop - span.start
            np.matmul(rows[span], columns, out=buffer[:length])
            buffer[length:] = np.inf
            groups = buffer[: length + -length % group].reshape(-1, group, len(queries))
            groups.min(axis=1, out=minima[span.start // group :][: len(groups)])
        best = np.ascontiguousarray(minima.T).argpartition(k - 1, axis=1)[:, :k]
        candidates = (best[:, :, None] * group + np.arange(group)).reshape(len(queries), -1)
        distances, indices = self._among(queries, candidates, k)
        # Far from the origin the product may have ranked the groups wrongly.
        for row in np.flatnonzero(columns[-1] > 1e6 * np.maximum(distances[:, -1] ** 2, 1e-3)):
            distances[row], indices[row] = self._among(queries[[row]], np.arange(size)[None], k)
        return distances, indices

    def _among(self, queries: Floats, candidates: Ints, k: int) -> tuple[Floats, Ints]:
        """The k nearest of each query's candidates, by direct differences."""
        squared = np.empty(candidates.shape)
        for span in spans(len(queries), max(1, TILE // (candidates.shape[1] * queries.shape[1]))):
            differences = self.points.take(candidates[span], axis=0, mode="clip")
            differences -= queries[span, None]
            squared[span] = np.einsum("ijk,ijk->ij", differences, differences)
        squared[candidates >= len(self.points)] = np.inf
        order = squared.argsort(axis=1)[:, :k]
        return np.sqrt(np.take_along_axis(squared, order, 1)), np.take_along_axis(candidates, order, 1)
