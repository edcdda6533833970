"""Rows set aside to judge a fit: a bounded number, so that tuning costs time linear in the table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kdeclf.densities.base import Backend, Density
from kdeclf.densities.evidence import Evidence
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.scaling import Scaler
from kdeclf.numerics.threads import map_pieces
from kdeclf.training.splitting import deal, stratified

MOST_HELD_OUT = 5000
FOLDS = 5


@dataclass(frozen=True, eq=False)
class Validation:
    """A sample to fit on, and labelled queries to score with each one held out."""

    sample: Sample
    points: Floats
    labels: Ints
    counts: Floats
    """Average one, so that penalties weigh against the evidence that is really there."""
    rows: Ints
    """Each query's row in the sample, or -1 if it is not part of it."""
    fold_ids: Ints
    """Each query's unit, which fixes its fold whichever others are dropped."""

    @classmethod
    def of(cls, sample: Sample, rng: np.random.Generator | None = None, most: int = MOST_HELD_OUT) -> Self:
        # A class's only row cannot be held out: nothing would be left to recognise it by.
        eligible = np.flatnonzero(sample.totals[sample.labels] > sample.held * (1 + 1e-9))
        chosen, stands_for = stratified(sample.labels[eligible], most, rng)
        rows = eligible[chosen]
        counts = sample.counts[rows] * stands_for
        counts *= (sample.counts / sample.held)[rows].sum() / max(counts.sum(), 1e-300)
        return cls(sample, sample.points[rows], sample.labels[rows], counts, rows, np.arange(len(rows)))

    def __len__(self) -> int:
        return len(self.labels)

    def scaled(self, scaler: Scaler) -> Self:
        return replace(
            self, sample=self.sample.moved(scaler.apply(self.sample.points)), points=scaler.apply(self.points)
        )

    def columns(self, keep: Ints) -> Self:
        return replace(self, sample=self.sample.columns(keep), points=self.points[:, keep])

    def take(self, keep: Ints | Mask) -> Self:
        return type(self)(
            self.sample, self.points[keep], self.labels[keep], self.counts[keep], self.rows[keep], self.fold_ids[keep]
        )

    def thinned(self, most: int) -> Self:
        keep, stands_for = stratified(self.labels, most, None)
        few = self.take(keep)
        counts = few.counts * stands_for
        return replace(few, counts=counts * few.counts.sum() / max(counts.sum(), 1e-300))

    def leave_one_out(self, fit: Callable[[Sample], Density]) -> Floats:
        """Queries x classes of held-out log densities, widened where no class has support."""
        evidence, inside = Evidence(density := fit(self.sample)), self.rows >= 0
        scores = np.empty((len(self), len(density.sample.classes)))
        if inside.any():
            scores[inside] = evidence.held_out(self.rows[inside])[1]
        if not inside.all():
            scores[~inside] = evidence.at(self.points[~inside])[1]
        return scores

    def folds(self, count: int) -> Iterator[tuple[Ints, Sample]]:
        """Each fold's queries, with the sample that is left without them."""
        for share in deal(self.fold_ids, count):
            rows = self.rows[share]
            yield share, self.sample.without(rows[rows >= 0])

    @cached_property
    def _folds(self) -> list[tuple[Ints, Sample]]:
        return [fold for fold in self.folds(FOLDS) if len(fold[0])]

    def held_out(self, backend: Backend) -> Floats:
        """Like `leave_one_out`, but by refitting in folds where leaving one out would flatter."""
        if not backend.leaks(self.sample):
            return self.leave_one_out(backend.fit)
        scores, backend = np.empty((len(self), len(self.sample.classes))), backend.for_folds(self.sample)

        def fill(fold: tuple[Ints, Sample]) -> None:
            scores[fold[0]] = Evidence(backend.fit(fold[1])).at(self.points[fold[0]])[1]

        map_pieces(fill, self._folds)
        return scores
