"""A density over the training rows and, beside them, unlabelled rows with guessed labels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kdeclf.densities.base import Backend, Density
from kdeclf.densities.estimates import Estimates
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, Mask, within


@dataclass(frozen=True, eq=False)
class Guessed(Backend):
    name = "guessed-labels"

    inner: Backend
    points: Floats
    labels: Ints
    weights: Floats

    def joined(self, sample: Sample) -> Sample:
        counts = np.append(sample.counts / np.median(sample.held), self.weights)
        labels, points = np.append(sample.labels, self.labels), np.vstack([sample.points, self.points])
        return (
            Sample(points, labels, counts, counts, sample.levels)
            .rows(labels.argsort(kind="stable"))
            .in_single_precision()
        )

    def fit(self, sample: Sample) -> Density:
        return _WithGuesses(self, sample, self.inner.fit(self.joined(sample)))

    def restore(self, sample: Sample, estimates: Estimates) -> Density:
        return _WithGuesses(self, sample, self.inner.restore(self.joined(sample), estimates))

    def for_folds(self, sample: Sample) -> Self:
        return replace(self, inner=self.inner.for_folds(sample))

    def suits(self, sample: Sample) -> bool:
        shape = (len(self.labels),)
        rows = within(self.points, (*shape, sample.width), -1e38, 1e38) and within(self.weights, shape, 1e-9, 1)
        codes = self.points[:, ~sample.numeric]
        rows = rows and bool(((codes >= 0) & (codes < sample.levels[~sample.numeric])).all())
        return (
            rows
            and within(self.labels, shape, 0, len(sample.classes) - 1, "i")
            and self.inner.suits(self.joined(sample))
        )

    def describe(self) -> dict[str, object]:
        return self.inner.describe() | {"guessed": len(self.labels)}


class _WithGuesses(Density):
    """The density of the joined rows. Its `settings` keep the guesses, and its `sample` has only the training rows."""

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
