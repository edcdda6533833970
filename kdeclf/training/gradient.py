"""The leave-one-out log loss of a Parzen classifier under a linear map, and its analytic gradient.

With z = x A and k_ij the kernel between rows i and j, the loss depends on A only through squared distances:

    dL/dA = -sum over i, j of g_ij (x_i - x_j)^T (x_i - x_j) A,    g_ij = -2 dL/d|z_i - z_j|^2

Expanding the outer product leaves row sums, column sums and one matrix product per tile of g.
"""

import numpy as np

from kdeclf.arrays import Floats
from kdeclf.densities.embedding import embed
from kdeclf.densities.kernels import Kernel, Student
from kdeclf.densities.tiles import augmented, probes
from kdeclf.parallel import map_pieces, spans
from kdeclf.training.calibration import SLACK
from kdeclf.training.trial import Trial

TILE = 2**17


class MetricLoss:
    """Any kernel but a Student one is taken as Gaussian, since compact ones have no useful gradient."""

    def __init__(self, trial: Trial, kernel: Kernel, precision: type[np.floating] = np.float32) -> None:
        self.trial, self._kernel, self._precision = trial, kernel, precision
        sample = trial.sample
        points = embed(sample.points, sample.levels)
        self.points = (points - np.median(points, axis=0)).clip(-1e3, 1e3)
        self._weights = (sample.counts / sample.counts.max()).astype(precision)
        self._copies_left = (sample.counts - sample.held) / sample.counts.max()
        self._sizes = np.bincount(sample.labels)
        self._rescale = sample.totals / sample.remaining(trial.rows)

    def __call__(self, transform: Floats) -> tuple[float, Floats]:
        """`transform` is A, or its diagonal; the gradient has the same shape."""
        points, rows = self.points, self.trial.rows
        mapped = (points * transform if transform.ndim == 1 else points @ transform).astype(self._precision)
        references, coarse = np.ascontiguousarray(augmented(mapped).T), points.astype(self._precision)
        queries, size = probes(mapped[rows]).T, max(32, TILE // len(points))
        pulls, outward = np.empty((len(rows), points.shape[1])), np.empty(len(rows))

        def piece(blocks: slice) -> tuple[float, Floats]:
            loss, inward = 0.0, np.zeros(len(points))
            for start in range(blocks.start, blocks.stop, size):
                span = slice(start, min(start + size, blocks.stop))
                part, tile = self._slopes(queries[span] @ references, span)
                loss += part
                inward += np.ones(len(tile), tile.dtype) @ tile
                pulls[span], outward[span] = tile @ coarse, tile @ np.ones(len(points), tile.dtype)
            return loss, inward

        results = map_pieces(piece, spans(len(rows), 4 * size))
        totals = np.sum([inward for _, inward in results], axis=0)
        totals[rows] += outward
        loss = sum(part for part, _ in results)
        if transform.ndim == 1:
            return loss, -(totals @ np.square(points) - 2 * (points[rows] * pulls).sum(axis=0)) * transform
        cross = points[rows].T @ pulls
        return loss, -((points.T * totals) @ points - cross - cross.T) @ transform

    def _slopes(self, tile: Floats, span: slice) -> tuple[float, Floats]:
        """From probes x rows of squared distances, their loss and, in place, g."""
        rows, truth, counts = self.trial.rows[span], self.trial.labels[span], self.trial.counts[span]
        each, copies = np.arange(len(rows)), self._copies_left[rows]
        tile[each, rows] = np.where(copies > 0, 0, np.inf)
        nearest = tile.min(axis=1, keepdims=True)
        # Kernels are taken relative to the nearest row, and held above where denormals begin.
        damping = None
        if isinstance(self._kernel, Student):
            freedom = self._kernel.freedom
            nearest = nearest.clip(0)
            tile += freedom
            np.divide(nearest + freedom, tile, out=tile).clip(2.0 ** (-100 / freedom), 1, out=tile)
            damping = tile * (freedom / (nearest + freedom))
            self._kernel.of_reciprocal(tile)
        else:
            tile -= nearest
            tile *= -0.5
            np.exp(tile.clip(-40, 0, out=tile), out=tile)
        tile *= self._weights
        tile[each, rows] = copies
        sums = np.add.reduceat(tile, self._sizes.cumsum() - self._sizes, axis=1) * self._rescale[span]
        total = sums.sum(axis=1).clip(1e-30)
        own = sums[each, truth] / total
        pull = counts / ((own + SLACK) * total)
        by_class = np.repeat((pull * own)[:, None], len(self._sizes), axis=1)
        by_class[each, truth] -= pull
        by_class *= self._rescale[span]
        by_class[np.abs(by_class) < 1e-12] = 0
        tile *= np.repeat(by_class.astype(tile.dtype), self._sizes, axis=1)
        tile[each, rows] = 0
        if damping is not None:
            tile *= damping
        return float(-counts @ np.log(own + SLACK)), tile
