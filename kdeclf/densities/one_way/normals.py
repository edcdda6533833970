"""This backend fits two normals with one covariance S.

Their log ratio is w . (x - m), with m midway between the means.

For classes whose rows' means differ by d, the slopes w minimise w' S w / 2 - w' d among those with the promised
signs. The normals' means are then m - S w / 2 and m + S w / 2: the likeliest pair that keeps the promise.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from kdeclf.densities.embedding import embed, owners
from kdeclf.densities.one_way.ratio import OneWayRatio
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, within
from kdeclf.numerics.optimiser import minimise

RIDGE = 5.0
"""The identity is added to S, with the weight of this many rows of the rarer class."""
BOUNDS = {1: (0.0, None), -1: (None, 0.0), 0: (None, None)}
"""These are the bounds on a slope, by its coordinate's direction."""


@dataclass(frozen=True, eq=False)
class OneWayNormals(OneWayRatio):
    """These settings hold the slopes w and the midpoint m that were learned without each fold.

    Here the second class has the larger values. A promise that it falls therefore leaves no slope at all:

    >>> x = np.arange(12.0)[:, None]
    >>> sample, _ = Sample.merged(x, np.arange(12) // 6, np.ones(12), np.array([0]))
    >>> ends = np.array([[0.0], [11.0]])
    >>> OneWayNormals(np.array([1]), folds=1).fit(sample).log_density(ends)[:, 1].round(1).tolist()
    [-8.8, 8.8]
    >>> OneWayNormals(np.array([-1]), folds=1).fit(sample).settings.slopes.tolist()
    [[0.0]]
    """

    name = "one-way-normals"

    levels: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """For each coordinate, this is its number of levels, or 0 if it is numeric."""
    slopes: Floats = field(default_factory=lambda: np.empty((0, 0)))
    midpoints: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """`slopes` and `midpoints` are folds x embedded coordinates. With one fold, no row is left out."""

    @property
    def is_learned(self) -> bool:
        return len(self.slopes) > 0

    def learned(self, sample: Sample, rng: np.random.Generator) -> Self:
        directions = self.directions[owners(sample.levels)]
        pairs = [_likeliest_pair(sample.without_fold(fold, self.folds), directions) for fold in range(self.folds)]
        slopes, midpoints = map(np.array, zip(*pairs, strict=True))
        return replace(self, levels=sample.levels, slopes=slopes, midpoints=midpoints)

    def log_ratios(self, points: Floats, folds: range) -> Floats:
        """Return each row's log ratio under these folds' mean slopes. An unknown cell favours neither class."""
        terms = (embed(points, self.levels) - self.midpoints[folds].mean(axis=0)) * self.slopes[folds].mean(axis=0)
        # A running sum adds every row's terms in one order, which a matrix product need not do.
        return np.asarray(np.nan_to_num(terms).cumsum(axis=1)[:, -1])

    def as_kept(self) -> Self:
        """Return only the folds' mean, since their differences could give away the rows of a small class."""
        slopes = self.slopes.mean(axis=0, keepdims=True)
        return replace(self, folds=1, slopes=slopes, midpoints=self.midpoints.mean(axis=0, keepdims=True))

    def for_folds(self, sample: Sample) -> Self:
        return type(self)(self.directions, folds=1)

    def suits(self, sample: Sample) -> bool:
        shape = (self.folds, len(owners(sample.levels)))
        return (
            super().suits(sample)
            and np.array_equal(self.levels, sample.levels)
            and within(self.slopes, shape, -1e100, 1e100)
            and within(self.midpoints, shape, -1e101, 1e101)
            and bool((self.slopes * self.directions[owners(sample.levels)] >= 0).all())
        )


def _likeliest_pair(sample: Sample, directions: Ints) -> tuple[Floats, Floats]:
    """Return the slopes w and the midpoint m, given a direction for each embedded coordinate."""
    points = embed(sample.points, sample.levels)
    means = np.array([np.average(points[rows], 0, sample.counts[rows]) for rows in sample.classes])
    difference = means[1] - means[0]
    deviations = points - means[sample.labels]
    deviations *= np.sqrt(sample.counts / sample.counts.sum())[:, None]
    ridge = RIDGE / (sample.priors.min() * sample.independent_rows)

    def objective(slopes: Floats) -> tuple[float, Floats]:
        # This is S w, without forming S.
        apart = (deviations @ slopes) @ deviations + ridge * slopes
        return float(slopes @ (apart / 2 - difference)), apart - difference

    bounds = [BOUNDS[direction] for direction in directions.tolist()]
    slopes = minimise(objective, np.zeros(len(directions)), 200, 1e-9, bounds)[0]
    return slopes, means.mean(axis=0)
