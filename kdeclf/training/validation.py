"""Rows set aside to judge a fit: a bounded number, so that tuning costs time linear in the table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kdeclf.densities.base import Backend, Density
from kdeclf.densities.known_cells import KnownCells
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.scaling import Scaler
from kdeclf.numerics.threads import map_pieces
from kdeclf.training.splitting import deal, outside_fold, stratified

MOST_HELD_OUT = 5000
FOLDS = 5
GROUP_FOLDS = 6
"""A multiple of the metric's folds."""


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
    rests: tuple[Sample, ...] = ()
    """Where grouped rows were condensed, what each fold is scored against."""

    @property
    def grouped(self) -> bool:
        return bool(self.rests) or self.sample.groups is not None

    @classmethod
    def of(cls, sample: Sample, rng: np.random.Generator | None = None, most: int = MOST_HELD_OUT) -> Self:
        # A class's only row, or only group, cannot be held out: nothing would be left to recognise it by.
        if sample.groups is None:
            eligible = np.flatnonzero(sample.totals[sample.labels] > sample.held * (1 + 1e-9))
        else:
            spread = np.array([np.ptp(sample.groups[rows] % GROUP_FOLDS) > 0 for rows in sample.classes])
            eligible = np.flatnonzero(spread[sample.labels])
        chosen, stands_for = stratified(sample.labels[eligible], most, rng)
        rows = eligible[chosen]
        counts = sample.counts[rows] * stands_for
        counts *= (sample.counts / sample.held)[rows].sum() / max(counts.sum(), 1e-300)
        fold_ids = np.arange(len(rows)) if sample.groups is None else sample.groups[rows]
        return cls(sample, sample.points[rows], sample.labels[rows], counts, rows, fold_ids)

    def __len__(self) -> int:
        return len(self.labels)

    def scaled(self, scaler: Scaler) -> Self:
        return self._mapped(lambda sample: sample.moved(scaler.apply(sample.points)), scaler.apply(self.points))

    def columns(self, keep: Ints) -> Self:
        return self._mapped(lambda sample: sample.columns(keep), self.points.take(keep, axis=1))

    def in_single_precision(self) -> Self:
        return self._mapped(Sample.in_single_precision, self.points)

    def _mapped(self, change: Callable[[Sample], Sample], points: Floats) -> Self:
        return replace(self, sample=change(self.sample), points=points, rests=tuple(map(change, self.rests)))

    def take(self, keep: Ints | Mask) -> Self:
        parts = (self.points[keep], self.labels[keep], self.counts[keep], self.rows[keep], self.fold_ids[keep])
        return type(self)(self.sample, *parts, self.rests)

    def thinned(self, most: int) -> Self:
        keep, stands_for = stratified(self.labels, most, None)
        few = self.take(keep)
        counts = few.counts * stands_for
        return replace(few, counts=counts * few.counts.sum() / max(counts.sum(), 1e-300))

    def scores(self, backend: Backend) -> Floats:
        """The cheapest honest scores, for tuning."""
        if backend.out_of_bag:
            return backend.fit(self.sample).unseen_by(self.points, self.labels, self.fold_ids if self.grouped else None)
        return self.leave_one_out(backend.fit)

    def leave_one_out(self, fit: Callable[[Sample], Density]) -> Floats:
        """Queries x classes of held-out log densities, widened where no class has support."""
        if self.grouped and len(self):
            return self._refitted(fit)
        evidence, inside = KnownCells(density := fit(self.sample)), self.rows >= 0
        scores = np.empty((len(self), len(density.sample.classes)))
        if inside.any():
            scores[inside] = evidence.held_out(self.rows[inside])[1]
        if not inside.all():
            scores[~inside] = evidence.at(self.points[~inside])[1]
        return scores

    def folds(self, count: int) -> Iterator[tuple[Ints, Sample]]:
        """Each fold's queries, with the sample that is left without them."""
        for fold, share in enumerate(deal(self.fold_ids, count)):
            yield share, self._rest(share, fold, count)

    def _rest(self, share: Ints, fold: int, count: int) -> Sample:
        if self.rests:
            return self.rests[fold]
        if self.sample.groups is not None:
            return self.sample.rows(outside_fold(self.sample, fold, count))
        return self.sample.without(self.rows[share][self.rows[share] >= 0])

    @cached_property
    def _folds(self) -> list[tuple[Ints, Sample]]:
        count = GROUP_FOLDS if self.grouped else FOLDS
        shares = enumerate(deal(self.fold_ids, count))
        return [(share, self._rest(share, fold, count)) for fold, share in shares if len(share)]

    def held_out(self, backend: Backend) -> Floats:
        """Like `leave_one_out`, but by refitting in folds where leaving one out would flatter."""
        if backend.leaks(self.sample) and len(self):
            return self._refitted(backend.for_folds(self.sample).fit)
        return self.scores(backend)

    def _refitted(self, fit: Callable[[Sample], Density]) -> Floats:
        parts = map_pieces(lambda fold: KnownCells(fit(fold[1])).at(self.points[fold[0]])[1], self._folds)
        scores: Floats = np.vstack(parts)[np.concatenate([share for share, _ in self._folds]).argsort()]
        return scores
