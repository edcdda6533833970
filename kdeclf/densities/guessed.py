"""This file holds a backend that fits another one on the training rows and on unlabelled rows with guessed labels.

    p(x | c) = the inner backend's density of the class's training rows and of the rows guessed to be of that class

A guessed row has a weight of at most 1, where an ordinary training row has 1.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kdeclf.densities.base import Backend, Density
from kdeclf.densities.estimates import Estimates
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, Mask, within


@dataclass(frozen=True, eq=False)
class Guessed(Backend):
    """These settings are an inner backend and the guessed rows: their `points`, `labels` and `weights`.

    Here the training rows are 0 and 7, and a row at 1 is guessed with a weight of 0.5. The bin from 0 to 5 then holds
    1.5 of 2.5 rows, so p(3) = 1.5 / (2.5 * 5).

    >>> from kdeclf.densities.histogram import Histogram
    >>> rows = np.array([[0.0], [7.0]])
    >>> sample, _ = Sample.merged(rows, labels=np.zeros(2, int), counts=np.ones(2), levels=np.array([0]))
    >>> guessed = Guessed(Histogram(5.0), points=np.array([[1.0]]), labels=np.array([0]), weights=np.array([0.5]))
    >>> np.exp(guessed.fit(sample).log_density(np.array([[3.0]]))).round(3).tolist()
    [[0.12]]
    """

    name = "guessed-labels"

    inner: Backend
    points: Floats
    labels: Ints
    weights: Floats

    def joined(self, sample: Sample) -> Sample:
        """Return one sample of the training rows and the guessed rows. In each class the training rows come first."""
        counts = np.append(sample.counts / np.median(sample.held), self.weights)
        labels = np.append(sample.labels, self.labels)
        points = np.vstack([sample.points, self.points])
        unsorted = Sample(points, labels, counts, counts, sample.levels)
        return unsorted.rows(labels.argsort(kind="stable")).in_single_precision()

    def fit(self, sample: Sample) -> Density:
        return _WithGuesses(self, sample, self.inner.fit(self.joined(sample)))

    def restore(self, sample: Sample, estimates: Estimates) -> Density:
        return _WithGuesses(self, sample, self.inner.restore(self.joined(sample), estimates))

    def for_folds(self, sample: Sample) -> Self:
        return replace(self, inner=self.inner.for_folds(sample))

    def suits(self, sample: Sample) -> bool:
        shape = (len(self.labels),)
        in_range = within(self.points, (*shape, sample.width), -1e38, 1e38) and within(self.weights, shape, 1e-9, 1)
        level_numbers = self.points[:, ~sample.numeric]
        return (
            in_range
            and bool(((level_numbers >= 0) & (level_numbers < sample.levels[~sample.numeric])).all())
            and within(self.labels, shape, 0, len(sample.classes) - 1, "i")
            and self.inner.suits(self.joined(sample))
        )

    def describe(self) -> dict[str, object]:
        return self.inner.describe() | {"guessed": len(self.labels)}


class _WithGuesses(Density):
    """This is the density of the joined rows. Its `settings` keep the guesses, and its `sample` the training rows."""

    settings: Guessed

    def __init__(self, settings: Guessed, sample: Sample, inner: Density) -> None:
        super().__init__(replace(settings, inner=inner.settings), sample)
        self._inner = inner

    def log_density(self, points: Floats) -> Floats:
        return self._inner.log_density(points)

    def estimates(self) -> Estimates:
        return self._inner.estimates()

    def leave_one_out(self, rows: Ints) -> Floats:
        # Among the joined rows, the guesses of every earlier class come before a training row.
        earlier_guesses = np.sort(self.settings.labels).searchsorted(self.sample.labels[rows])
        return self._inner.leave_one_out(rows + earlier_guesses)

    @property
    def takes_unknown(self) -> bool:
        return self._inner.takes_unknown

    def worth_refitting(self, rows: Ints, unknown: Mask) -> Mask:
        return self._inner.worth_refitting(rows, unknown)

    def marginal(self, keep: Ints) -> Density:
        return self._inner.marginal(keep)

    def widened(self) -> Density | None:
        return self._inner.widened()

    def remarks(self) -> dict[str, list[int]]:
        return self._inner.remarks()
