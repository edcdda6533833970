"""A density over the training rows and, beside them, unlabelled rows with guessed labels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kdeclf.densities.base import Backend, Density
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, within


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
        return self.inner.fit(self.joined(sample))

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
