"""This backend puts a normal kernel on each row, after pulling the rows toward their class's mean.

p(x | c) = mean over the class's rows x_j of Normal(x; m_c + sqrt(1 - f^2) (x_j - m_c), f^2 S_c).

Pulling the rows toward their mean m_c keeps the density's covariance at S_c for every f, so f runs from
the plain kernel estimate (near 0) to one normal per class (1). S_c is shrunk toward the pooled covariance
and its diagonal, and covers the coordinates of categories too.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from kdeclf.densities.base import Backend, Density
from kdeclf.densities.covariance import Covariances, Whitenings
from kdeclf.densities.embedding import embed, is_wide, owners
from kdeclf.densities.estimates import Estimates, check_names, checked_floats
from kdeclf.densities.mixture import Mixture
from kdeclf.densities.sample import Sample
from kdeclf.densities.shape import FARTHEST, Shape
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.threads import spans
from kdeclf.sums.kernels import Gaussian

COLUMNS_AT_ONCE = 64
"""A table of many categories is fitted this many columns at a time, to bound the memory of its embedding."""
COORDINATES_AT_ONCE = 2**20
"""Such a table is scored in pieces of this many embedded values, for the same reason."""


@dataclass(frozen=True, eq=False)
class ContractedKDE(Backend):
    """These are the settings of a density that lies between a kernel estimate and one normal for each class.

    By default each class is one normal. Here their means are 1 and 5, so they are equally dense at 3:

    >>> points = np.array([[0.0], [2.0], [4.0], [6.0]])
    >>> sample, _ = Sample.merged(points, np.array([0, 0, 1, 1]), counts=np.ones(4), levels=np.array([0]))
    >>> density = ContractedKDE().fit(sample)
    >>> np.exp(density.log_density(np.array([[1.0], [3.0]]))).round(3).tolist()
    [[0.282, 0.005], [0.104, 0.104]]
    """

    name = "contracted-kde"
    options = ("factor", "covariance", "own_share", "diagonal_share")

    factor: float = 1.0
    """This is f in the formula above."""
    covariance: str = "class"
    """This is "class" for a full matrix, or "diagonal" for a table that is too wide for one."""
    own_share: float = 0.0
    """Of the part of S_c that `diagonal_share` leaves, this much is the class's own covariance and the rest pooled."""
    diagonal_share: float = 0.5
    """This is how far S_c is shrunk toward a diagonal matrix."""

    def fit(self, sample: Sample) -> Density:
        if self.covariance == "diagonal" and is_wide(sample.levels):
            return _Fitted(self, sample, *self._estimated_in_parts(sample))
        return _Fitted(self, sample, *self._estimated(sample))

    def _estimated(self, sample: Sample) -> tuple[Floats, Whitenings]:
        """Return the means, as classes x coordinates, and the whitenings."""
        covariances, means = _moments(sample, self.covariance)
        pooled_share = (1 - self.diagonal_share) * (1 - self.own_share)
        shares = [(pooled_share, self.diagonal_share)] * self._distinct_covariances(sample)
        return means, covariances.whitenings(shares)

    def _estimated_in_parts(self, sample: Sample) -> tuple[Floats, Whitenings]:
        """Return the means and whitenings of a diagonal covariance, embedding only a few columns at a time."""
        columns = np.arange(sample.width)
        parts = [self._estimated(sample.columns(columns[span])) for span in spans(sample.width, COLUMNS_AT_ONCE)]
        means = np.hstack([means for means, _ in parts])
        entries = np.hstack([whitenings.entries for _, whitenings in parts])
        log_determinants = np.sum([whitenings.log_determinants for _, whitenings in parts], axis=0)
        return means, Whitenings(entries, log_determinants, means.shape[1], diagonal=True)

    def restore(self, sample: Sample, estimates: Estimates) -> Density:
        check_names(estimates, "means", *Whitenings.NAMES)
        width = len(owners(sample.levels))
        means = checked_floats(estimates, "means", (len(sample.classes), width), -FARTHEST, FARTHEST)
        whitenings = Whitenings.checked(estimates, self._distinct_covariances(sample), width, self.covariance)
        return _Fitted(self, sample, means, whitenings)

    def _distinct_covariances(self, sample: Sample) -> int:
        """Return 1 if every class has the same S_c, and otherwise the number of classes."""
        return len(sample.classes) if self.own_share else 1

    def suits(self, sample: Sample) -> bool:
        in_range = 1e-6 <= self.factor <= 1 and 0 <= self.own_share <= 1 and 0 < self.diagonal_share <= 1
        return in_range and self.covariance in ("class", "diagonal")

    def describe(self) -> dict[str, object]:
        source = "class" if self.own_share else "pooled"
        return super().describe() | {"covariance": source if self.covariance == "class" else f"{source} diagonal"}

    def leaks(self, sample: Sample) -> bool:
        return True


_known: "WeakKeyDictionary[Sample, dict[str, tuple[Covariances, Floats]]]" = WeakKeyDictionary()
"""This caches `_moments` by sample and kind of covariance, because tuning fits each fold's sample many times."""


def _embedded(sample: Sample) -> Sample:
    """Return the sample with its categories turned into numeric coordinates."""
    points = embed(sample.points, sample.levels)
    return replace(sample, points=points, levels=np.zeros(points.shape[1], int))


def _moments(sample: Sample, kind: str) -> tuple[Covariances, Floats]:
    """Return the covariances of the embedded sample, and its means as classes x coordinates."""
    known = _known.setdefault(sample, {})
    if kind not in known:
        embedded = _embedded(sample)
        means = (
            np.array([embedded.counts[rows] @ embedded.points[rows] for rows in embedded.classes])
            / embedded.totals[:, None]
        )
        known[kind] = Covariances(embedded, kind), means
    return known[kind]


def _pulled(sample: Sample, means: Floats, factor: float, rows: slice) -> Floats:
    """Return these rows, embedded and pulled toward their classes' means."""
    class_means = means[sample.labels[rows]]
    return class_means + math.sqrt(1 - factor**2) * (embed(sample.points[rows], sample.levels) - class_means)


def _mixture_of(settings: ContractedKDE, sample: Sample, means: Floats, shapes: list[Shape]) -> Mixture:
    """Return the mixture of kernels on the pulled rows. At a factor of 1 a class is a single kernel on its mean."""
    levels = np.zeros(means.shape[1], int)
    if settings.factor == 1:
        classes = Sample(means, np.arange(len(means)), sample.totals, sample.totals, levels)
        return Mixture(settings, classes, Gaussian(), shapes)
    without_points = replace(sample, points=np.empty((len(sample), 0)), levels=levels)
    centres = partial(_pulled, sample, means, settings.factor)
    return Mixture(settings, without_points, Gaussian(), shapes, centres=centres)


class _Fitted(Density):
    """This is the fitted density, which embeds a point and hands it to the mixture of the pulled rows."""

    def __init__(self, settings: ContractedKDE, sample: Sample, means: Floats, whitenings: Whitenings) -> None:
        """`means` is classes x coordinates. `whitenings` has one entry for each class, or one that they all share."""
        super().__init__(settings, sample)
        self._means = means
        self._whitenings = whitenings
        log_volume = Gaussian().log_volume(whitenings.width) + whitenings.width * math.log(settings.factor)
        shapes = [
            Shape(whitenings.unpacked(index) / settings.factor, log_volume + log_determinant / 2)
            for index, log_determinant in enumerate(whitenings.log_determinants)
        ]
        if len(shapes) == 1:
            shapes *= len(means)
        self._mixture = _mixture_of(settings, sample, means, shapes)

    def estimates(self) -> Estimates:
        return {"means": self._means} | self._whitenings.estimates()

    def log_density(self, points: Floats) -> Floats:
        rows_at_once = max(1, COORDINATES_AT_ONCE // self._whitenings.width)
        if len(points) > rows_at_once and is_wide(self.sample.levels):
            return np.vstack([self.log_density(points[span]) for span in spans(len(points), rows_at_once)])
        return self._mixture.log_density(embed(points, self.sample.levels))

    @property
    def takes_unknown(self) -> bool:
        return self._mixture.takes_unknown

    def worth_refitting(self, rows: Ints, unknown: Mask) -> Mask:
        return self._mixture.worth_refitting(rows, unknown[:, owners(self.sample.levels)])
