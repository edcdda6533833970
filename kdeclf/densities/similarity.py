"""This file holds a Gaussian Parzen density of all classes together, which judges how typical a row is.

s(x) = mean over all rows x_j of exp(-|x - x_j|^2 / (2 h^2))
"""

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
    """A similarity is the mean of a Gaussian kernel over the rows of all classes.

    The kernel peaks at one instead of integrating to one, so a missing cell never makes a row look rarer. With rows at
    0 and 2, s(0) = (1 + exp(-2)) / 2.

    >>> rows = np.array([[0.0], [2.0]])
    >>> sample, _ = Sample.merged(rows, labels=np.array([0, 1]), counts=np.ones(2), levels=np.array([0]))
    >>> np.exp(Similarity(sample, bandwidth=1.0).log_density(np.array([[0.0]]))).round(3).tolist()
    [[0.568]]
    """

    def __init__(self, sample: Sample, bandwidth: float) -> None:
        self._bandwidth = bandwidth
        shape = Shape(np.full(len(owners(sample.levels)), 1 / bandwidth), None)
        super().__init__(Parzen(bandwidth), replace(sample, labels=np.zeros(len(sample), int)), Gaussian(), [shape])

    def marginal(self, keep: Ints) -> Density:
        return Similarity(replace(self.sample.columns(keep), precision=np.float64), self._bandwidth)
