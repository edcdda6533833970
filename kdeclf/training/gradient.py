"""The leave-one-out log loss of a Parzen classifier under a linear map, and its analytic gradient.

With z = x A and k_ij the kernel between rows i and j, the loss depends on A only through squared distances:

    dL/dA = -sum over i, j of g_ij (x_i - x_j)^T (x_i - x_j) A,    g_ij = -2 dL/d|z_i - z_j|^2

Expanding the outer product leaves row sums, column sums and one matrix product per tile of g.
"""

import numpy as np

from kdeclf.densities.embedding import embed
from kdeclf.numerics.arrays import Floats, Precision
from kdeclf.numerics.kernels import Kernel
from kdeclf.numerics.sums import KernelSum
from kdeclf.numerics.threads import map_pieces, spans
from kdeclf.training.calibration import LOSS_FLOOR
from kdeclf.training.validation import Validation

TILE = 2**17


class MetricLoss:
    def __init__(self, validation: Validation, kernel: Kernel, precision: Precision = np.float32) -> None:
        self.validation, self._kernel, self._precision = validation, kernel, precision
        sample = validation.sample
        points = embed(sample.points, sample.levels)
        self.points = (points - np.median(points, axis=0)).clip(-1e3, 1e3)
        self._weights = (sample.counts / sample.counts.max()).astype(precision)
        self._copies_left = (sample.counts - sample.held) / sample.counts.max()
        self._sizes = np.bincount(sample.labels)
        remaining = sample.remaining(validation.rows)
        if sample.groups is not None:
            which = np.unique(sample.groups, return_inverse=True)[1]
            by_group = np.zeros((which.max() + 1, len(self._sizes)))
            np.add.at(by_group, (which, sample.labels), sample.counts)
            remaining, self._copies_left = sample.totals - by_group[which[validation.rows]], 0 * self._copies_left
        self._rescale = np.where(remaining > 1e-9 * sample.totals, sample.totals / remaining.clip(1e-100), 0)

    def __call__(self, transform: Floats) -> tuple[float, Floats]:
        """`transform` is A, or its diagonal; the gradient has the same shape."""
        points, rows = self.points, self.validation.rows
        mapped = points * transform if transform.ndim == 1 else points @ transform
        kernel_sum = KernelSum(mapped, self._weights, self._kernel, self._precision)
        coarse, size = points.astype(self._precision), max(32, TILE // len(points))
        pulls, outward = np.empty((len(rows), points.shape[1])), np.empty(len(rows))

        def piece(blocks: slice) -> tuple[float, Floats]:
            loss, inward = 0.0, np.zeros(len(points))
            for start in range(blocks.start, blocks.stop, size):
                span = slice(start, min(start + size, blocks.stop))
                part, tile = self._slopes(kernel_sum, span)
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

    def _slopes(self, kernel_sum: KernelSum, span: slice) -> tuple[float, Floats]:
        """The loss of these queries, and queries x rows of g."""
        rows, truth, counts = self.validation.rows[span], self.validation.labels[span], self.validation.counts[span]
        each = np.arange(len(rows))
        tile, rates = kernel_sum.terms(
            kernel_sum.points[rows], rows, self._copies_left[rows], self.validation.sample.groups
        )
        sums = np.add.reduceat(tile, self._sizes.cumsum() - self._sizes, axis=1) * self._rescale[span]
        total = sums.sum(axis=1).clip(1e-30)
        own = sums[each, truth] / total
        pull = counts / ((own + LOSS_FLOOR) * total)
        by_class = np.repeat((pull * own)[:, None], len(self._sizes), axis=1)
        by_class[each, truth] -= pull
        by_class *= self._rescale[span]
        by_class[np.abs(by_class) < 1e-12] = 0
        tile *= np.repeat(by_class.astype(tile.dtype), self._sizes, axis=1)
        tile[each, rows] = 0
        if rates is not None:
            tile *= rates
        return float(-counts @ np.log(own + LOSS_FLOOR)), tile
