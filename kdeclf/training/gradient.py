"""The leave-one-out log loss of a Parzen classifier under a linear map, and its analytic gradient.

With z = x A and k_ij the kernel between rows i and j, the loss depends on A only through squared distances:

    dL/dA = -sum over i, j of g_ij (x_i - x_j)^T (x_i - x_j) A,    g_ij = -2 dL/d|z_i - z_j|^2

Expanding the outer product leaves row sums, column sums and one matrix product per tile of g.
"""

import numpy as np

from kdeclf.densities.embedding import embed
from kdeclf.numerics.arrays import Floats, Precision
from kdeclf.sums.kernels import Kernel
from kdeclf.sums.slopes import LeaveOneOut
from kdeclf.training.calibration import LOSS_FLOOR
from kdeclf.training.validation import Validation


class MetricLoss:
    def __init__(self, validation: Validation, kernel: Kernel, precision: Precision = np.float32) -> None:
        sample, rows = validation.sample, validation.rows
        points = embed(sample.points, sample.levels)
        self.points, self._rows = (points - np.median(points, axis=0)).clip(-1e3, 1e3), rows
        remaining, copies, groups = validation.left_in()
        self._pairs = LeaveOneOut(
            np.ascontiguousarray(self.points, precision),
            (sample.counts / sample.counts.max()).astype(precision),
            groups.astype(precision),
            np.bincount(sample.labels).cumsum(dtype=np.int64),
            rows.astype(np.int64),
            validation.labels.astype(np.int64),
            copies / sample.counts.max(),
            validation.counts,
            np.where(remaining > 1e-9 * sample.totals, sample.totals / remaining.clip(1e-100), 0),
            kernel,
            LOSS_FLOOR,
        )

    def __call__(self, transform: Floats) -> tuple[float, Floats]:
        """`transform` is A, or its diagonal; the gradient has the same shape."""
        points, rows = self.points, self._rows
        mapped = points * transform if transform.ndim == 1 else points @ transform
        loss, pulls, outward, totals = self._pairs.slopes(np.ascontiguousarray(mapped, self._pairs.points.dtype))
        totals[rows] += outward
        if transform.ndim == 1:
            return loss, -(totals @ np.square(points) - 2 * (points[rows] * pulls).sum(axis=0)) * transform
        cross = points[rows].T @ pulls
        return loss, -((points.T * totals) @ points - cross - cross.T) @ transform
