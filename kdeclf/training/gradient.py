"""This file gives the leave-one-out log loss of a Parzen classifier under a linear map, and its analytic gradient.

With z = x A and k_ij the kernel between rows i and j, the loss depends on A only through squared distances:

    dL/dA = -sum over i, j of g_ij (x_i - x_j)^T (x_i - x_j) A,    g_ij = -2 dL/d|z_i - z_j|^2

Expanding the outer product leaves row sums, column sums and one matrix product per tile of g.

A query is a training row that is held out and scored to judge a fit, as in `Validation`.
"""

import numpy as np

from kdeclf.densities.embedding import embed, is_wide, owners
from kdeclf.densities.level_gaps import LevelGaps
from kdeclf.numerics.arrays import Floats, Precision
from kdeclf.sums.kernels import Kernel
from kdeclf.sums.slopes import LeaveOneOut
from kdeclf.training.calibration import LOSS_FLOOR
from kdeclf.training.validation import Validation


def _pairs(validation: Validation, points: Floats, kernel: Kernel, precision: Precision) -> LeaveOneOut:
    """Return the loop over pairs of rows for the validation's queries, with the sample's rows at these points."""
    sample = validation.sample
    remaining, copies, groups = validation.left_in()
    return LeaveOneOut(
        np.ascontiguousarray(points, precision),
        (sample.counts / sample.counts.max()).astype(precision),
        groups.astype(precision),
        np.bincount(sample.labels).cumsum(dtype=np.int64),
        validation.rows.astype(np.int64),
        validation.labels.astype(np.int64),
        copies / sample.counts.max(),
        validation.counts,
        np.where(remaining > 1e-9 * sample.totals, sample.totals / remaining.clip(1e-100), 0),
        kernel,
        LOSS_FLOOR,
    )


def _centred(points: Floats) -> Floats:
    return np.asarray((points - np.median(points, axis=0)).clip(-1e3, 1e3))


class MetricLoss:
    """This is the leave-one-out loss as a function of the linear map A."""

    def __init__(self, validation: Validation, kernel: Kernel, precision: Precision = np.float32) -> None:
        sample = validation.sample
        self.points = _centred(embed(sample.points, sample.levels))
        self._rows = validation.rows
        self._owners = owners(sample.levels)
        self._pairs = _pairs(validation, self.points, kernel, precision)

    def by_column(self, factors: Floats) -> tuple[float, Floats]:
        """Return the loss when each column is multiplied by its factor, and the gradient in those factors."""
        loss, gradient = self(factors[self._owners])
        return loss, np.asarray(np.bincount(self._owners, gradient), float)

    def __call__(self, transform: Floats) -> tuple[float, Floats]:
        """Return the loss under `transform`, which is A or its diagonal, and a gradient of the same shape."""
        points = self.points
        rows = self._rows
        mapped = points * transform if transform.ndim == 1 else points @ transform
        loss, pulls, outward, totals = self._pairs.slopes(np.ascontiguousarray(mapped, self._pairs.points.dtype))
        totals[rows] += outward
        if transform.ndim == 1:
            return loss, -(totals @ np.square(points) - 2 * (points[rows] * pulls).sum(axis=0)) * transform
        cross = points[rows].T @ pulls
        return loss, -((points.T * totals) @ points - cross - cross.T) @ transform


class WideLoss:
    """This is the loss of `MetricLoss.by_column`, for a table with too many categories to embed."""

    def __init__(self, validation: Validation, kernel: Kernel) -> None:
        sample = validation.sample
        self._rows = validation.rows
        self._gaps = LevelGaps(sample.points, sample.levels)
        plain = self._gaps.plain
        self._plain = _centred(embed(sample.points[:, plain], sample.levels[plain]))
        self._pairs = _pairs(validation, self._plain, kernel, np.float64)
        self._pieces = [
            (span, self._gaps.bits_apart(sample.points[self._rows[span]]))
            for span in self._gaps.pieces(len(self._rows))
        ]

    def by_column(self, factors: Floats) -> tuple[float, Floats]:
        """Return the loss when each column is multiplied by its factor, and the gradient in those factors."""
        from scipy.spatial.distance import cdist

        gaps = self._gaps
        points = self._plain
        mapped = points * factors[gaps.plain]
        loss = 0.0
        totals = np.zeros(len(factors))
        for span, bits_apart in self._pieces:
            rows = self._rows[span]
            squared = gaps.squared(bits_apart, factors) + cdist(mapped[rows], mapped, "sqeuclidean")
            piece_loss, slopes = self._pairs.tile_of_slopes(squared, span)
            loss += piece_loss
            totals[gaps.columns] += gaps.weighted_totals(bits_apart, slopes)
            squares = slopes.sum(axis=1) @ np.square(points[rows]) + slopes.sum(axis=0) @ np.square(points)
            totals[gaps.plain] += squares - 2 * (points[rows] * (slopes @ points)).sum(axis=0)
        return loss, -totals * factors


def metric_loss(validation: Validation, kernel: Kernel) -> MetricLoss | WideLoss:
    """Return the loss that suits the table's width."""
    return WideLoss(validation, kernel) if is_wide(validation.sample.levels) else MetricLoss(validation, kernel)
