"""p(x | c) = mean over the class's rows x_j of Normal(x; m_c + sqrt(1 - f^2) (x_j - m_c), f^2 S_c).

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
COORDINATES_AT_ONCE = 2**20
"""These two bound how much of a table of many categories is embedded at a time."""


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
        if self.covariance == "diagonal" and is_wide(sample.levels):
            return _Fitted(self, sample, *self._estimated_in_parts(sample))
        return _Fitted(self, sample, *self._estimated(sample))

    def _estimated(self, sample: Sample) -> tuple[Floats, Whitenings]:
        """Returns the means, as classes x coordinates, and the whitenings."""
        covariances, means = _moments(sample, self.covariance)
        pooled_share = (1 - self.diagonal_share) * (1 - self.own_share)
        shares = [(pooled_share, self.diagonal_share)] * self._distinct_covariances(sample)
        return means, covariances.whitenings(shares)

    def _estimated_in_parts(self, sample: Sample) -> tuple[Floats, Whitenings]:
        """Returns the same for a diagonal covariance, whose columns can be embedded a few at a time."""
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
        """Returns 1 if every class has the same S_c, and otherwise the number of classes."""
        return len(sample.classes) if self.own_share else 1

    def suits(self, sample: Sample) -> bool:
        shares = 1e-6 <= self.factor <= 1 and 0 <= self.own_share <= 1 and 0 < self.diagonal_share <= 1
        return shares and self.covariance in ("class", "diagonal")

    def describe(self) -> dict[str, object]:
        own = "class" if self.own_share else "pooled"
        return super().describe() | {"covariance": own if self.covariance == "class" else f"{own} diagonal"}

    def leaks(self, sample: Sample) -> bool:
        return True


_known: "WeakKeyDictionary[Sample, dict[str, tuple[Covariances, Floats]]]" = WeakKeyDictionary()
"""Tuning fits each fold's sample many times."""


def _embedded(sample: Sample) -> Sample:
    """Returns the sample with its categories turned into numeric coordinates."""
    points = embed(sample.points, sample.levels)
    return replace(sample, points=points, levels=np.zeros(points.shape[1], int))


def _moments(sample: Sample, kind: str) -> tuple[Covariances, Floats]:
    """Returns the covariances of the embedded sample, and its means as classes x coordinates."""
    known = _known.setdefault(sample, {})
    if kind not in known:
        flat = _embedded(sample)
        means = np.array([flat.counts[rows] @ flat.points[rows] for rows in flat.classes]) / flat.totals[:, None]
        known[kind] = Covariances(flat, kind), means
    return known[kind]


def _pulled(sample: Sample, means: Floats, factor: float, rows: slice) -> Floats:
    """Returns these rows, embedded and pulled toward their classes' means."""
    own_means = means[sample.labels[rows]]
    return own_means + math.sqrt(1 - factor**2) * (embed(sample.points[rows], sample.levels) - own_means)


def _mixture_of(settings: ContractedKDE, sample: Sample, means: Floats, shapes: list[Shape]) -> Mixture:
    """Returns the kernels on the pulled rows. At a factor of 1 a class is a single row."""
    levels = np.zeros(means.shape[1], int)
    if settings.factor == 1:
        classes = Sample(means, np.arange(len(means)), sample.totals, sample.totals, levels)
        return Mixture(settings, classes, Gaussian(), shapes)
    without_points = replace(sample, points=np.empty((len(sample), 0)), levels=levels)
    centres = partial(_pulled, sample, means, settings.factor)
    return Mixture(settings, without_points, Gaussian(), shapes, centres=centres)


class _Fitted(Density):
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
