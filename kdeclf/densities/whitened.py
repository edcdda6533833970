"""This file holds a Parzen backend for embeddings, which compares rows by the angle between them.

    p(x | c) = mean over the class's rows x_j of exp(20 (cos(x, x_j) - 1) / h^2) / (2 pi h^2)^((d + 1) / 2)

Angles are taken after whitening by the pooled covariance plus `ridge` times its mean variance, and stretching the
directions between the classes' means. Each row's kernel sits `pull` of the way to its class's mean, so that the density
runs from a plain kernel estimate (0) to one von Mises-Fisher distribution for each class (1).
"""

from dataclasses import dataclass, replace
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from kdeclf.densities.estimates import Estimates, check_fitted, check_names, checked_floats
from kdeclf.densities.mapped import RADIUS, Mapped, MappedParzen, on_sphere
from kdeclf.densities.parzen import Parzen
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, is_number, within
from kdeclf.numerics.threads import spans

STRETCH = 2.0
"""The directions between the classes' means are stretched by this factor."""
POLE = 1e-6
"""Every row gets one more coordinate of this size. It puts a missing cell's zero vector at a right angle to all others.
"""
_spectra: "WeakKeyDictionary[Sample, tuple[Floats, Floats, Floats]]" = WeakKeyDictionary()
"""This caches each sample's `_spectrum`, because tuning fits each fold's sample many times."""


@dataclass(frozen=True, eq=False)
class WhitenedParzen(MappedParzen):
    """These are the settings of a Parzen density over the directions of whitened embeddings.

    With d = 1 a direction is just a sign. The point 5 has a cosine of -1 with the first class's rows and of 1 with the
    second's, so its densities are exp(-40) / (2 pi) and 1 / (2 pi).

    >>> rows = np.array([[-2.0], [-1.0], [1.0], [2.0]])
    >>> sample, _ = Sample.merged(rows, labels=np.array([0, 0, 1, 1]), counts=np.ones(4), levels=np.array([0]))
    >>> density = WhitenedParzen(bandwidth=1.0).fit(sample)
    >>> np.exp(density.log_density(np.array([[5.0]]))).round(3).tolist()
    [[0.0, 0.159]]
    """

    name = "whitened-parzen"
    options = ("bandwidth", "pull", "ridge")
    parzen = Parzen

    pull: float = 0.35
    ridge: float = 2.0
    whitening: Floats | None = None

    def whitened_on(self, sample: Sample) -> Self:
        """Return these settings with the `whitening` matrix, of columns x columns, estimated from this sample."""
        means, variances, axes = _spectra.get(sample) or _spectra.setdefault(sample, _spectrum(sample))
        whitening = axes / np.sqrt(variances + self.ridge * max(float(variances.mean()), 1e-9))
        whitened_means = (means - sample.priors @ means) @ whitening
        between = np.linalg.svd(whitened_means, full_matrices=False)[2][: len(means) - 1]
        stretched = whitening + (STRETCH - 1) * whitening @ between.T @ between
        return replace(self, whitening=stretched.astype(np.float32))

    def mapped(self, points: Floats, levels: Ints) -> Floats:
        turned = np.nan_to_num(points) @ np.asarray(self.whitening)
        return on_sphere(np.column_stack([turned, np.full(len(points), POLE)]))

    def fit(self, sample: Sample) -> Mapped:
        fitted = self.whitened_on(sample) if self.whitening is None else self
        points = fitted.placed(sample.points, sample.levels)
        means = np.vstack([on_sphere(sample.counts[None, rows] @ points[rows]) for rows in sample.classes])
        return _Pulled(fitted, sample, points, means)

    def restore(self, sample: Sample, estimates: Estimates) -> Mapped:
        check_fitted(self.name, self.whitening is not None)
        check_names(estimates, "means")
        limit = RADIUS * (1 + 1e-9)
        means = checked_floats(estimates, "means", (len(sample.classes), sample.width + 1), -limit, limit)
        return _Pulled(self, sample, self.placed(sample.points, sample.levels), means)

    def leaks(self, sample: Sample) -> bool:
        return True

    def for_folds(self, sample: Sample) -> Self:
        return replace(self, whitening=None)

    def suits(self, sample: Sample) -> bool:
        numbers = is_number(self.pull, 0, 1) and is_number(self.ridge, 1e-9, 1e9)
        return super().suits(sample) and numbers and within(self.whitening, (sample.width,) * 2, -1e12, 1e12)


class _Pulled(Mapped):
    def __init__(self, settings: WhitenedParzen, sample: Sample, points: Floats, means: Floats) -> None:
        """Pull the rows toward their classes' `means`. Both are on the sphere, and `points` is overwritten."""
        self._means = means
        for rows, mean in zip(sample.classes, means, strict=True):
            points[rows] = on_sphere((1 - settings.pull) * points[rows] + settings.pull * mean)
        super().__init__(settings, sample, points)

    def estimates(self) -> Estimates:
        return {"means": self._means}


def _spectrum(sample: Sample) -> tuple[Floats, Floats, Floats]:
    """Return the classes' means, and the eigenvalues and eigenvectors of the pooled covariance.

    A row that is far longer than most is given less weight.
    """
    squares = np.einsum("ij,ij->i", sample.points, sample.points)
    weights = sample.counts / (squares / max(25 * float(np.quantile(squares, 0.9)), 1e-9)).clip(1)
    means = np.array([weights[rows] @ sample.points[rows] / weights[rows].sum() for rows in sample.classes])
    covariance = np.zeros((sample.width, sample.width))
    for span in spans(len(sample), 4096):
        rooted = (sample.points[span] - means[sample.labels[span]]) * np.sqrt(weights[span] / weights.sum())[:, None]
        covariance += rooted.T @ rooted
    variances, axes = np.linalg.eigh(covariance)
    return means, variances.clip(0), axes
