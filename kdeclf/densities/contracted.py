"""p(x | c) = mean over the class's rows x_j of Normal(x; m_c + sqrt(1 - f^2) (x_j - m_c), f^2 S_c).

Pulling the rows toward their mean m_c keeps the density's covariance at S_c for every f, so f runs from
the plain kernel estimate (near 0) to one normal per class (1). S_c is shrunk toward the pooled covariance
and its diagonal, and covers the coordinates of categories too.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np

from kdeclf.densities.base import Backend, Density
from kdeclf.densities.covariance import Covariances
from kdeclf.densities.embedding import embed, owners
from kdeclf.densities.mixture import Mixture, Shape
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.sums.kernels import Gaussian


@dataclass(frozen=True, eq=False)
class ContractedKDE(Backend):
    name = "contracted-kde"
    options = ("factor", "covariance", "own_share", "diagonal_share")

    factor: float = 1.0
    covariance: str = "class"
    """Or "diagonal", for tables too wide for a matrix."""
    own_share: float = 0.0
    """How much of the rest of S_c is the class's own covariance rather than the pooled one."""
    diagonal_share: float = 0.5

    def fit(self, sample: Sample) -> Density:
        flat, covariances, means = _moments(sample, self.covariance)
        points, width = flat.points, flat.width

        @cache
        def shape(label: int) -> Shape:
            pooled = (1 - self.diagonal_share) * (1 - self.own_share)
            whitening, log_determinant = covariances.whitening(label, pooled, self.diagonal_share)
            log_volume = Gaussian().log_volume(width) + width * math.log(self.factor) + log_determinant / 2
            return Shape(whitening / self.factor, log_volume)

        if self.factor == 1:
            centres = Sample(means, np.arange(len(means)), flat.totals, flat.totals, flat.levels)
        else:
            centres = flat.moved(means[flat.labels] + math.sqrt(1 - self.factor**2) * (points - means[flat.labels]))
        shapes = [shape(label if self.own_share else 0) for label in range(len(means))]
        return _Fitted(self, sample, Mixture(self, centres, Gaussian(), shapes))

    def suits(self, sample: Sample) -> bool:
        shares = 1e-6 <= self.factor <= 1 and 0 <= self.own_share <= 1 and 0 < self.diagonal_share <= 1
        return shares and self.covariance in ("class", "diagonal")

    def describe(self) -> dict[str, object]:
        own = "class" if self.own_share else "pooled"
        return super().describe() | {"covariance": own if self.covariance == "class" else f"{own} diagonal"}

    def leaks(self, sample: Sample) -> bool:
        return True


_known: "WeakKeyDictionary[Sample, dict[str, tuple[Sample, Covariances, Floats]]]" = WeakKeyDictionary()
"""Tuning fits each fold's sample many times."""


def _moments(sample: Sample, kind: str) -> tuple[Sample, Covariances, Floats]:
    """The sample with its categories embedded, its covariances and its classes' means."""
    known = _known.setdefault(sample, {})
    if kind not in known:
        points = embed(sample.points, sample.levels)
        flat = replace(sample, points=points, levels=np.zeros(points.shape[1], int))
        means = np.array([flat.counts[rows] @ points[rows] for rows in flat.classes]) / flat.totals[:, None]
        known[kind] = flat, Covariances(flat, kind), means
    return known[kind]


class _Fitted(Density):
    def __init__(self, settings: ContractedKDE, sample: Sample, mixture: Mixture) -> None:
        super().__init__(settings, sample)
        self._mixture = mixture

    def log_density(self, points: Floats) -> Floats:
        return self._mixture.log_density(embed(points, self.sample.levels))

    @property
    def takes_unknown(self) -> bool:
        return self._mixture.takes_unknown

    def worth_refitting(self, rows: Ints, unknown: Mask) -> Mask:
        return self._mixture.worth_refitting(rows, unknown[:, owners(self.sample.levels)])
