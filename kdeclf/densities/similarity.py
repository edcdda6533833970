"""A Gaussian Parzen density of all classes together, for judging how typical a row is."""

from dataclasses import replace

import numpy as np

from kdeclf.densities.base import Density
from kdeclf.densities.embedding import owners
from kdeclf.densities.mixture import Mixture
from kdeclf.densities.parzen import Parzen
from kdeclf.densities.sample import Sample
from kdeclf.densities.shape import Shape
from kdeclf.numerics.arrays import Ints
from kdeclf.sums.kernels import Gaussian


class Similarity(Mixture):
    """The kernel peaks at one instead of integrating to one, so a missing cell never makes a row look rarer."""

    def __init__(self, sample: Sample, bandwidth: float) -> None:
        self._bandwidth = bandwidth
        shape = Shape(np.full(len(owners(sample.levels)), 1 / bandwidth), None)
        super().__init__(Parzen(bandwidth), replace(sample, labels=np.zeros(len(sample), int)), Gaussian(), [shape])

    def marginal(self, keep: Ints) -> Density:
        return Similarity(replace(self.sample.columns(keep), precision=np.float64), self._bandwidth)
