"""A stand-in for one ranked column's Gaussian Parzen density while it is tuned: values rounded to a fine grid."""

import numpy as np

from kdeclf.densities.base import Density
from kdeclf.densities.parzen import Parzen
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.probability import log

STEPS = 8
"""Of the grid, in a bandwidth."""


class Rounded(Density):
    """Log densities up to a constant. Ranks are bounded, so few of the grid's points are in use."""

    def __init__(self, settings: Parzen, sample: Sample) -> None:
        super().__init__(settings, sample)
        self._step = float(settings.bandwidth) / STEPS
        self._grid, self._places = np.unique(np.round(sample.points[:, 0] / self._step), return_inverse=True)
        classes = len(sample.classes)
        cells = self._places * classes + sample.labels
        self._counts = np.bincount(cells, sample.counts, len(self._grid) * classes).astype(float).reshape(-1, classes)

    def log_density(self, points: Floats) -> Floats:
        wanted, places = np.unique(np.round(points[:, 0] / self._step), return_inverse=True)
        return log(self._kernels(wanted) @ self._counts / self.sample.totals)[places]

    def leave_one_out(self, rows: Ints) -> Floats:
        sample, places = self.sample, self._places[rows]
        here = self._counts[places]
        here[np.arange(len(rows)), sample.labels[rows]] -= sample.held[rows]
        elsewhere = (self._kernels(self._grid) - np.eye(len(self._grid))) @ self._counts
        return log((here.clip(0) + elsewhere[places]) / sample.remaining(rows).clip(1e-100))

    def _kernels(self, wanted: Floats) -> Floats:
        kernels: Floats = np.exp((np.square(wanted[:, None] - self._grid) / (-2 * STEPS**2)).clip(-300))
        return kernels
