"""The pair loop of the metric's gradient: a Parzen classifier's leave-one-out loss, and the sums of its slopes.

g_ij = -2 dL/d|z_i - z_j|^2 for query i and point j.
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
    """Points sorted by class, some of which are queries."""

    points: Floats
    """In the working precision, as are `weights` and `groups`."""
    weights: Floats
    groups: Floats
    """A query leaves out every point of its group. Empty where there are none."""
    ends: Ints
    rows: Ints
    labels: Ints
    copies: Floats
    """For each query, the weight that its own point keeps."""
    counts: Floats
    rescale: Floats
    """Queries x classes: a class's total over what is left of it."""
    kernel: Kernel
    floor: float

    def __post_init__(self) -> None:
        if freedom_of(self.kernel) is None:
            raise TypeError(f"the compact kernel {self.kernel!r} has no useful slope")

    def slopes(self, mapped: Floats) -> tuple[float, Floats, Floats, Floats]:
        """With the points at `mapped`: the loss; per query, the sums of g * point and of g; per point, that of g."""
        pulls, outward = np.empty((len(self.rows), self.points.shape[1])), np.empty(len(self.rows))
        piece = self._tiled if compiled.loops is None else self._compiled
        size = 32 * max(1, min(2**21 // len(mapped), len(self.rows) // 4) // 32)
        results = map_pieces(lambda span: piece(mapped, span, pulls[span], outward[span]), spans(len(self.rows), size))
        return sum(loss for loss, _ in results), pulls, outward, np.sum([inward for _, inward in results], axis=0)

    def _compiled(self, mapped: Floats, span: slice, pulls: Floats, outward: Floats) -> tuple[float, Floats]:
        queries, inward = (self.rows, self.labels, self.copies, self.counts, self.rescale), np.empty(len(mapped))
        points = (mapped, self.points, self.weights, self.groups, self.ends)
        arrays = (*points, *(part[span] for part in queries), pulls, outward, inward)
        return compiled.loops.slopes(compiled.level, freedom_of(self.kernel), self.floor, arrays), inward

    def _tiled(self, mapped: Floats, span: slice, pulls: Floats, outward: Floats) -> tuple[float, Floats]:
        loss, inward, references = 0.0, np.zeros(len(mapped)), np.ascontiguousarray(augmented(mapped).T)
        for part in spans(span.stop - span.start, max(32, TILE // len(mapped))):
            queries = slice(span.start + part.start, span.start + part.stop)
            more, tile = self.tile_of_slopes(query_columns(mapped[self.rows[queries]]).T @ references, queries)
            loss += more
            inward += np.ones(len(tile), tile.dtype) @ tile
            pulls[part], outward[part] = tile @ self.points, tile @ np.ones(len(mapped), tile.dtype)
        return loss, inward

    def tile_of_slopes(self, tile: Floats, span: slice) -> tuple[float, Floats]:
        """From queries x points of squared distances, their loss and, in place, g."""
        rows, truth, counts, copies = self.rows[span], self.labels[span], self.counts[span], self.copies[span]
        each, sizes = np.arange(len(rows)), np.diff(self.ends, prepend=0)
        if len(self.groups):
            tile[np.equal(self.groups[rows, None], self.groups)] = np.inf
        tile[each, rows] = np.where(copies > 0, 0, np.inf)
        nearest, rates = tile.min(axis=1, keepdims=True), None
        # Kernels are taken relative to the nearest point, and held above where denormals begin.
        if isinstance(self.kernel, Student):
            freedom, nearest = self.kernel.freedom, nearest.clip(0)
            tile += freedom
            np.divide(nearest + freedom, tile, out=tile).clip(2.0 ** (-100 / freedom), 1, out=tile)
            rates = tile * (freedom / (nearest + freedom))
            self.kernel.of_reciprocal(tile)
        else:
            tile -= nearest
            tile *= -0.5
            np.exp(tile.clip(-40, 0, out=tile), out=tile)
        tile *= self.weights
        tile[each, rows] = copies
        sums = np.add.reduceat(tile, self.ends - sizes, axis=1) * self.rescale[span]
        total = sums.sum(axis=1).clip(1e-30)
        own = sums[each, truth] / total
        pull = counts / ((own + self.floor) * total)
        by_class = np.repeat((pull * own)[:, None], len(sizes), axis=1)
        by_class[each, truth] -= pull
        by_class *= self.rescale[span]
        by_class[np.abs(by_class) < 1e-12] = 0
        tile *= np.repeat(by_class.astype(tile.dtype), sizes, axis=1)
        tile[each, rows] = 0
        if rates is not None:
            tile *= rates
        return float(-counts @ np.log(own + self.floor)), tile
