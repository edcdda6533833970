"""This file computes a Parzen classifier's leave-one-out loss L, and the sums from which a metric's gradient is made.

For query i and point j, at z_i and z_j under the metric, the slope is g_ij = -2 dL / d|z_i - z_j|^2.
"""

from dataclasses import dataclass

import numpy as np

from kdeclf.numerics import compiled
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.threads import map_pieces, spans
from kdeclf.numerics.tiles import augmented, query_columns
from kdeclf.sums.kernels import Kernel, Student, freedom_of

TILE = 2**17


@dataclass(frozen=True)
class LeaveOneOut:
    """This holds points that are sorted by class.

    Some of them are queries, which are held out in turn and classified by the other points.
    """

    points: Floats
    """These are points x coordinates, in the working precision, as `weights` and `groups` also are."""
    weights: Floats
    groups: Floats
    """This is each point's group, or is empty. A query leaves out every point of its group."""
    ends: Ints
    """This is the index at which each class's points end."""
    rows: Ints
    """This is each query's index among the points."""
    labels: Ints
    """This is each query's class."""
    copies: Floats
    """For each query, this is the weight that its own point keeps."""
    counts: Floats
    """This is each query's weight in the loss."""
    rescale: Floats
    """This is a class's total weight over what is left once the query is held out, as queries x classes."""
    kernel: Kernel
    floor: float
    """This is added to the true class's probability before its log is taken."""

    def __post_init__(self) -> None:
        if freedom_of(self.kernel) is None:
            raise TypeError(f"the compact kernel {self.kernel!r} has no useful slope")

    def slopes(self, mapped: Floats) -> tuple[float, Floats, Floats, Floats]:
        """Return the loss and three sums of g, when the metric puts the points at `mapped`.

        They are each query's sum of g_ij * points[j], each query's sum of g_ij, and each point's sum of g_ij.
        """
        pulls = np.empty((len(self.rows), self.points.shape[1]))
        outward = np.empty(len(self.rows))
        piece = self._tiled if compiled.loops is None else self._compiled
        size = 32 * max(1, min(2**21 // len(mapped), len(self.rows) // 4) // 32)
        results = map_pieces(lambda span: piece(mapped, span, pulls[span], outward[span]), spans(len(self.rows), size))
        return sum(loss for loss, _ in results), pulls, outward, np.sum([inward for _, inward in results], axis=0)

    def _compiled(self, mapped: Floats, span: slice, pulls: Floats, outward: Floats) -> tuple[float, Floats]:
        """Return these queries' loss and each point's sum of g, and fill in `pulls` and `outward`, by the C loop."""
        queries = (self.rows, self.labels, self.copies, self.counts, self.rescale)
        inward = np.empty(len(mapped))
        points = (mapped, self.points, self.weights, self.groups, self.ends)
        arrays = (*points, *(part[span] for part in queries), pulls, outward, inward)
        return compiled.loops.slopes(compiled.level, freedom_of(self.kernel), self.floor, arrays), inward

    def _tiled(self, mapped: Floats, span: slice, pulls: Floats, outward: Floats) -> tuple[float, Floats]:
        """Do what `_compiled` does, with the same results, in NumPy."""
        loss = 0.0
        inward = np.zeros(len(mapped))
        references = np.ascontiguousarray(augmented(mapped).T)
        for part in spans(span.stop - span.start, max(32, TILE // len(mapped))):
            queries = slice(span.start + part.start, span.start + part.stop)
            tile_loss, tile = self.tile_of_slopes(query_columns(mapped[self.rows[queries]]).T @ references, queries)
            loss += tile_loss
            inward += np.ones(len(tile), tile.dtype) @ tile
            pulls[part] = tile @ self.points
            outward[part] = tile @ np.ones(len(mapped), tile.dtype)
        return loss, inward

    def tile_of_slopes(self, tile: Floats, span: slice) -> tuple[float, Floats]:
        """Return these queries' loss and g. `tile` is queries x points of squared distances; g overwrites it."""
        rows = self.rows[span]
        truth = self.labels[span]
        counts = self.counts[span]
        copies = self.copies[span]
        queries = np.arange(len(rows))
        sizes = np.diff(self.ends, prepend=0)
        if len(self.groups):
            tile[np.equal(self.groups[rows, None], self.groups)] = np.inf
        tile[queries, rows] = np.where(copies > 0, 0, np.inf)
        nearest = tile.min(axis=1, keepdims=True)
        rates = None
        # Kernels are taken relative to the nearest point, and held above where denormals begin.
        if isinstance(self.kernel, Student):
            freedom = self.kernel.freedom
            nearest = nearest.clip(0)
            tile += freedom
            np.divide(nearest + freedom, tile, out=tile).clip(2.0 ** (-100 / freedom), 1, out=tile)
            rates = tile * (freedom / (nearest + freedom))
            self.kernel.of_reciprocal(tile)
        else:
            tile -= nearest
            tile *= -0.5
            np.exp(tile.clip(-40, 0, out=tile), out=tile)
        tile *= self.weights
        tile[queries, rows] = copies
        sums = np.add.reduceat(tile, self.ends - sizes, axis=1) * self.rescale[span]
        total = sums.sum(axis=1).clip(1e-30)
        true_chance = sums[queries, truth] / total
        pull = counts / ((true_chance + self.floor) * total)
        by_class = np.repeat((pull * true_chance)[:, None], len(sizes), axis=1)
        by_class[queries, truth] -= pull
        by_class *= self.rescale[span]
        by_class[np.abs(by_class) < 1e-12] = 0
        tile *= np.repeat(by_class.astype(tile.dtype), sizes, axis=1)
        tile[queries, rows] = 0
        if rates is not None:
            tile *= rates
        return float(-counts @ np.log(true_chance + self.floor)), tile
