"""This file holds the `gaussian-kde` backend, whose kernels follow the covariance of the rows.

    p(x | c) = mean over the class's rows x_j of Normal(x; x_j, f^2 S_c)

S_c is the class's covariance, the pooled one, or the class's variances alone. Where S_c is regular this
is scipy.stats.gaussian_kde. Categories get one fixed kernel for all classes, since a covariance of
level indicators is always singular.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kdeclf.densities.bandwidth import THUMB_RULES, bandwidth_grid, check_bandwidth, check_choice, rule_factor
from kdeclf.densities.base import Backend, Density
from kdeclf.densities.covariance import Covariances, Whitenings
from kdeclf.densities.embedding import is_wide, owners
from kdeclf.densities.estimates import Estimates, check_fitted, check_names
from kdeclf.densities.mixture import Mixture
from kdeclf.densities.sample import Sample
from kdeclf.densities.shape import Shape
from kdeclf.numerics.arrays import NARROWEST, WIDEST, Floats, Ints, within
from kdeclf.sums.kernels import Gaussian


@dataclass(frozen=True, eq=False)
class GaussianKDE(Backend):
    """These are the settings of a Gaussian kernel density: `bandwidth` gives f, and `covariance` chooses S_c.

    The rows -1, 0 and 1 have a variance of 1. So with f = 1 the kernels are standard normal densities, and p(0) =
    (0.242 + 0.399 + 0.242) / 3.

    >>> rows = np.array([[-1.0], [0.0], [1.0]])
    >>> sample, _ = Sample.merged(rows, labels=np.zeros(3, int), counts=np.ones(3), levels=np.array([0]))
    >>> density = GaussianKDE(bandwidth=1.0).fit(sample)
    >>> np.exp(density.log_density(np.array([[0.0]]))).round(3).tolist()
    [[0.294]]
    """

    name = "gaussian-kde"
    options = ("bandwidth", "covariance")

    bandwidth: str | float = "scott"
    covariance: str = "class"
    factors: Floats | None = None
    """Once fitted, this is f for each class."""
    shrinkage: Floats | None = None
    """These are the shares of S_c that are taken from the pooled covariance and from its diagonal, as classes x 2."""

    def __post_init__(self) -> None:
        check_bandwidth(self.name, self.bandwidth, (*THUMB_RULES, "cv"))
        check_choice("covariance", self.covariance, ("class", "pooled", "diagonal"))

    def candidates(self, sample: Sample) -> list[Self]:
        if self.bandwidth != "cv":
            return [self]
        centre = rule_factor("scott", sample.independent_rows / len(sample.classes), sample.width)
        return [replace(self, bandwidth=factor) for factor in bandwidth_grid(centre, 5, 3)]

    def without_rules(self) -> Self:
        return replace(self, bandwidth="cv") if self.bandwidth in THUMB_RULES else self

    def fit(self, sample: Sample) -> Density:
        covariances = Covariances(sample, self.covariance)
        factors = self._factors(sample) if self.factors is None else self.factors
        shrinkage = covariances.needed_shrinkage() if self.shrinkage is None else self.shrinkage
        fitted = replace(self, factors=factors, shrinkage=shrinkage)
        return _Fitted(fitted, sample, covariances.whitenings(shrinkage[: fitted._distinct_covariances()]))

    def restore(self, sample: Sample, estimates: Estimates) -> Density:
        check_fitted(self.name, self.factors is not None and self.shrinkage is not None)
        check_names(estimates, *Whitenings.NAMES)
        width = int(sample.numeric.sum())
        whitenings = Whitenings.checked(estimates, self._distinct_covariances(), width, self.covariance)
        return _Fitted(self, sample, whitenings)

    def _distinct_covariances(self) -> int:
        """Return 1 if these fitted settings give every class the same S_c, and otherwise the number of classes."""
        shrinkage = np.asarray(self.shrinkage)
        shared = self.covariance == "pooled" and (shrinkage == shrinkage[0]).all()
        return 1 if shared else len(shrinkage)

    def _factors(self, sample: Sample) -> Floats:
        if not isinstance(self.bandwidth, str):
            return np.full(len(sample.classes), float(self.bandwidth))
        return np.array([rule_factor(self.bandwidth, rows, sample.width) for rows in sample.totals])

    def suits(self, sample: Sample) -> bool:
        classes = len(sample.classes)
        return within(self.factors, (classes,), NARROWEST, WIDEST) and within(self.shrinkage, (classes, 2), 0, 0.5)

    def leaks(self, sample: Sample) -> bool:
        return bool(np.median(np.bincount(sample.labels)) < 100 * sample.numeric.sum())

    def for_folds(self, sample: Sample) -> Self:
        # A fold that lacks a rare value is singular. Shrunk in earnest, it would score unlike the whole fit.
        whole = Covariances(sample, self.covariance).needed_shrinkage() if self.shrinkage is None else self.shrinkage
        return replace(self, shrinkage=whole.clip(1e-6))

    def describe(self) -> dict[str, object]:
        factors = [] if self.factors is None else self.factors.tolist()
        return super().describe() | ({"factors": factors} if isinstance(self.bandwidth, str) else {})


class _Fitted(Mixture):
    settings: GaussianKDE

    def __init__(self, settings: GaussianKDE, sample: Sample, whitenings: Whitenings) -> None:
        """Lay out the kernels. `whitenings` covers the numeric columns, with an entry for each class or one for all."""
        self._whitenings = whitenings
        factors = np.asarray(settings.factors)
        numeric = sample.numeric[owners(sample.levels)]
        shapes = []
        for label, factor in enumerate(factors):
            index = label if len(whitenings) > 1 else 0
            block = whitenings.unpacked(index)
            whitening: Floats = np.full(len(numeric), 1 / np.average(factors, weights=sample.totals))
            numeric_whitening = None
            if block.ndim == 1:
                whitening[numeric] = block / factor
            elif is_wide(sample.levels):
                numeric_whitening = block / factor
            else:
                whitening = np.diag(whitening)
                whitening[np.ix_(numeric, numeric)] = block / factor
            log_volume = Gaussian().log_volume(len(block)) + len(block) * math.log(factor)
            log_volume += whitenings.log_determinants[index] / 2
            shapes.append(Shape(whitening, log_volume, numeric_whitening=numeric_whitening))
        super().__init__(settings, sample, Gaussian(), shapes)

    def estimates(self) -> Estimates:
        return self._whitenings.estimates()

    def remarks(self) -> dict[str, list[int]]:
        shrunk: Ints = np.flatnonzero(np.asarray(self.settings.shrinkage).any(axis=1))
        return {"the covariance is singular and was shrunk toward the pooled one": shrunk.tolist()}
