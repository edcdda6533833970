"""This file holds the `knn` backend, which estimates a density from the distance to the nearest rows.

    p(x | c) = k / (n_c V_d r^d)

r is the distance to the class's k-th nearest row, and V_d is the volume of the unit ball in d dimensions.
k is capped at n_c, the class's number of rows. Where k rows coincide with x, all the coincident rows count and r is
half the smallest step between training values. This density does not integrate to one.

A query is a row at which the density is asked for.
"""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Self

import numpy as np

from kdeclf.densities.base import Backend, Density
from kdeclf.densities.embedding import embed, owners
from kdeclf.densities.estimates import Estimates, check_fitted, check_names, checked_floats
from kdeclf.densities.sample import Sample
from kdeclf.densities.shape import FARTHEST
from kdeclf.errors import OptionError
from kdeclf.messages.wording import option
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.neighbours import Neighbours
from kdeclf.numerics.probability import log
from kdeclf.numerics.threads import map_pieces, spans
from kdeclf.sums.kernels import log_ball_volume

K_GRID = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 19, 24, 30, 38, 48, 60, 76, 96, 120, 150, 190)


@dataclass(frozen=True, eq=False)
class KNN(Backend):
    """These are the settings of a nearest-neighbour density. `k` is a whole number, or "cv" to tune it.

    The second nearest of these four rows is 2 away from 3, and V_1 is 2, so p(3) = 2 / (4 * 2 * 2).

    >>> rows = np.array([[0.0], [1.0], [2.0], [7.0]])
    >>> sample, _ = Sample.merged(rows, labels=np.zeros(4, int), counts=np.ones(4), levels=np.array([0]))
    >>> density = KNN(k=2).fit(sample)
    >>> np.exp(density.log_density(np.array([[3.0]]))).round(3).tolist()
    [[0.125]]
    """

    name = "knn"
    options = ("k",)

    k: str | int = "cv"

    def __post_init__(self) -> None:
        if self.k != "cv" and not (isinstance(self.k, Integral) and 1 <= int(self.k) < 10**30):
            raise OptionError(f"{option('k', self.k)} is out of range. Give cv or a whole number from 1 up.")

    def candidates(self, sample: Sample) -> list[Self]:
        if self.k != "cv":
            return [self]
        # In a table that holds every row three times over, three neighbours are one observation. So are all the rows of
        # a representative.
        unit = max(1, int(np.median(sample.held)))
        return [replace(self, k=k * unit) for k in K_GRID if k == 1 or k * unit < sample.totals.max()]

    def fit(self, sample: Sample) -> Density:
        return _Balls(self, sample)

    def restore(self, sample: Sample, estimates: Estimates) -> Density:
        check_fitted(self.name, self.k != "cv")
        check_names(estimates, "smallest_steps")
        return _Balls(self, sample, checked_floats(estimates, "smallest_steps", (len(owners(sample.levels)),), 0))


def _smallest_steps(points: Floats) -> Floats:
    """Return each coordinate's smallest step between two of its values, or 0 where it is constant."""
    steps = np.diff(np.sort(points, axis=0), axis=0)
    smallest = steps.min(axis=0, where=steps > 0, initial=np.inf)
    return np.where(np.isinf(smallest), 0.0, smallest)


class _Balls(Density):
    def __init__(self, settings: KNN, sample: Sample, steps: Floats | None = None) -> None:
        """Index the rows. `steps` holds their `_smallest_steps`, which a fit leaves until a query needs them."""
        super().__init__(settings, sample)
        self._known_steps = steps
        self._k = float(settings.k)
        self._first_coordinates = owners(sample.levels).searchsorted(np.arange(sample.width))
        # On fewer columns rows may coincide again, and a tree is slow on copies.
        self._distinct, self._place = Sample.merged(sample.points, sample.labels, sample.counts, sample.levels)
        points = embed(self._distinct.points, sample.levels)
        self._neighbours = [Neighbours(points[rows]) for rows in self._distinct.classes]
        lightest_first = (np.sort(self._distinct.counts[rows]) for rows in self._distinct.classes)
        self._enough = [int(counts.cumsum().searchsorted(self._k)) + 1 for counts in lightest_first]
        """For each class, this many distinct rows are sure to hold k copies, however light they are."""

    def log_density(self, points: Floats) -> Floats:
        return self._score(points, None)

    def estimates(self) -> Estimates:
        return {"smallest_steps": self._steps()}

    def leave_one_out(self, rows: Ints) -> Floats:
        return self._score(self.sample.points[rows], rows)

    def remarks(self) -> dict[str, list[int]]:
        small = np.flatnonzero(self.sample.totals < self._k).tolist()
        return {f"there are fewer than k = {self._k:.0f} rows, so k was capped": small}

    @property
    def takes_unknown(self) -> bool:
        return True

    def worth_refitting(self, rows: Ints, unknown: Mask) -> Mask:
        return rows >= 500

    def _steps(self) -> Floats:
        if self._known_steps is None:
            self._known_steps = _smallest_steps(embed(self._distinct.points, self.sample.levels))
        return self._known_steps

    def _score(self, points: Floats, held_out: Ints | None) -> Floats:
        """Return log densities as rows x classes. `held_out` says which of the sample's rows the points are, if any."""
        queries = embed(points, self.sample.levels).clip(-FARTHEST, FARTHEST)
        result = np.empty((len(points), len(self._neighbours)))

        def score(piece: tuple[int, slice]) -> None:
            label, span = piece
            result[span, label] = self._class_score(label, queries[span], None if held_out is None else held_out[span])

        map_pieces(score, [(c, span) for c in range(result.shape[1]) for span in spans(len(points), 512)])
        return result

    def _class_score(self, label: int, queries: Floats, held_out: Ints | None) -> Floats:
        """Return one class's log density at each embedded query."""
        rows = self._distinct.classes[label]
        neighbours = self._neighbours[label]
        unknown = np.isnan(queries)
        dimensions = self.sample.width - unknown[:, self._first_coordinates].sum(axis=1)
        wanted = min(self._enough[label] + (held_out is not None), rows.stop - rows.start)
        distances, indices = neighbours.nearest(queries, wanted)
        counts = self._distinct.counts[rows][indices]
        total = np.full(len(queries), self.sample.totals[label])
        if held_out is not None:
            held = self.sample.held[held_out] * (self.sample.labels[held_out] == label)
            counts -= held[:, None] * (indices + rows.start == self._place[held_out, None])
            total -= held
        k = np.minimum(self._k, total)
        kth = (counts.cumsum(axis=1) < k[:, None] * (1 - 1e-12)).sum(axis=1).clip(max=wanted - 1)
        radius = distances[np.arange(len(queries)), kth]
        coincident = radius == 0
        if coincident.any():
            steps = np.where(unknown[coincident] | (self._steps() == 0), np.inf, self._steps()).min(axis=1)
            k[coincident] = counts[coincident, 0]
            radius[coincident] = np.where(np.isinf(steps), 1, steps / 2)
        # Without some columns, several distinct rows may coincide with a query.
        for row in np.flatnonzero(coincident & unknown.any(axis=1)):
            k[row] = self._distinct.counts[rows] @ ((neighbours.points == queries[row]) | unknown[row]).all(axis=1)
        distinct, which = np.unique(dimensions, return_inverse=True)
        volumes = np.array([log_ball_volume(dimension) for dimension in distinct.tolist()])[which]
        result: Floats = log(k.clip(0) / total.clip(1e-300)) - volumes - dimensions * np.log(radius)
        return result
