"""An example backend: a product of Laplace densities around each class's mean."""

from dataclasses import dataclass

import numpy as np

from kdeclf.backends import Backend, Density


@dataclass(frozen=True, eq=False)
class Laplace(Backend):
    name = "laplace"
    options = ("bandwidth",)

    bandwidth: float | None = None

    def candidates(self, sample):
        return [self] if self.bandwidth else [Laplace(width) for width in (0.25, 0.5, 1.0, 2.0)]

    def fit(self, sample):
        return AroundMeans(self, sample)


class AroundMeans(Density):
    def log_density(self, points):
        sample, width = self.sample, self.settings.bandwidth
        means = [np.average(sample.points[rows], 0, sample.counts[rows]) for rows in sample.classes]
        distances = np.column_stack([np.abs(points - mean).sum(axis=1) for mean in means])
        return -distances / width - sample.width * np.log(2 * width)
