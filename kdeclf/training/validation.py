"""Rows set aside to judge a fit: a bounded number, so that tuning costs time linear in the table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from kdeclf.densities.base import Backend, Density
from kdeclf.densities.known_cells import KnownCells
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.scaling import Scaler
from kdeclf.numerics.threads import map_pieces
from kdeclf.rows.split import FOLDS, stratified

MOST_HELD_OUT = 5000
Condense = Callable[[Floats], Callable[[Floats], tuple[Sample, Ints]]]
"""From the weights that shape the cells, and then those that fill them, to representatives and each row's own."""


def deal(fold_ids: Ints, count: int) -> list[Ints]:
    """For each of `count` folds, the positions of its units."""
    return [np.flatnonzero(fold_ids % count == fold) for fold in range(count)]


@dataclass(frozen=True, eq=False)
class Validation:
    """A sample to fit on, and labelled queries to score with each one held out."""

    sample: Sample
    points: Floats
    labels: Ints
    counts: Floats
    """The queries' weights, scaled to sum to the number of independent observations."""
    rows: Ints
    """Each query's row in the sample, or -1 if it is not part of it."""
    fold_ids: Ints
    """Each query's unit, which fixes its fold whichever others are dropped."""
    origins: Ints
    """Each query's row of the table."""

    offset_penalty: float = 4.0
    """On the class offsets that are fitted to the queries."""

    @classmethod
    def of(
        cls,
        sample: Sample,
        rng: np.random.Generator | None = None,
        most: int = MOST_HELD_OUT,
        testable: Mask | None = None,
    ) -> "Validation":
        """About `most` queries from among the sample's rows, or from those that are `testable`."""
        kind = Validation if sample.groups is None else GroupValidation
        usable = np.flatnonzero(kind.eligible(sample) & (True if testable is None else testable))
        chosen, stands_for = stratified(sample.labels[usable], most, rng)
        rows = usable[chosen]
        counts = sample.counts[rows] * stands_for
        counts *= (sample.counts / sample.held)[rows].sum() / max(counts.sum(), 1e-300)
        fold_ids = sample.units[rows]
        origins = rows if sample.origins is None else sample.origins[rows]
        return kind(sample, sample.points[rows], sample.labels[rows], counts, rows, fold_ids, origins)

    @staticmethod
    def eligible(sample: Sample) -> Mask:
        """A class's only unit cannot be held out: nothing would be left to recognise it by."""
        return np.asarray(sample.totals[sample.labels] > sample.held * (1 + 1e-9))

    def __len__(self) -> int:
        return len(self.labels)

    def scaled(self, scaler: Scaler) -> Self:
        return self._mapped(lambda sample: sample.moved(scaler.apply(sample.points)), scaler.apply(self.points))

    def columns(self, keep: Ints) -> Self:
        return self._mapped(lambda sample: sample.columns(keep), self.points.take(keep, axis=1))

    def in_single_precision(self) -> Self:
        return self._mapped(Sample.in_single_precision, self.points)

    def _mapped(self, change: Callable[[Sample], Sample], points: Floats) -> Self:
        return replace(self, sample=change(self.sample), points=points)

    def take(self, keep: Ints | Mask) -> Self:
        per_query = ("points", "labels", "counts", "rows", "fold_ids", "origins")
        return replace(self, **{name: getattr(self, name)[keep] for name in per_query})

    def thinned(self, most: int) -> Self:
        keep, stands_for = stratified(self.labels, most, None)
        few = self.take(keep)
        counts = few.counts * stands_for
        return replace(few, counts=counts * few.counts.sum() / max(counts.sum(), 1e-300))

    def scores(self, backend: Backend) -> Floats:
        """The cheapest honest scores, for tuning."""
        if backend.out_of_bag:
            return backend.fit(self.sample).unseen_by(self.points, self.labels, None)
        return self.leave_one_out(backend.fit)

    def leave_one_out(self, fit: Callable[[Sample], Density]) -> Floats:
        """Queries x classes of held-out log densities, widened where no class has support."""
        known = KnownCells(density := fit(self.sample))
        inside = self.rows >= 0
        scores = np.empty((len(self), len(density.sample.classes)))
        if inside.any():
            scores[inside] = known.held_out(self.rows[inside])[1]
        if not inside.all():
            scores[~inside] = known.at(self.points[~inside])[1]
        return scores

    def folds(self, count: int) -> Iterator[tuple[Ints, Sample]]:
        """Each fold's queries, with the sample that is left without them."""
        for fold, share in enumerate(deal(self.fold_ids, count)):
            yield share, self._rest(share, fold, count)

    def _rest(self, share: Ints, fold: int, count: int) -> Sample:
        return self.sample.without(self.rows[share][self.rows[share] >= 0])

    @cached_property
    def fewest_folds(self) -> list[tuple[Ints, Sample]]:
        """As many as it takes for each to leave about four fifths of every class. Groups take them all."""
        inside = np.bincount(self.labels[self.rows >= 0], minlength=len(self.sample.classes))
        share = 1 if self.sample.groups is not None else (inside / np.bincount(self.sample.labels)).max()
        count = next(count for count in (1, 2, 3, FOLDS) if count >= 5 * share)
        return [fold for fold in self.folds(count) if len(fold[0])]

    def rests_to_learn_on(self, count: int, enough: int) -> list[Sample]:
        """One sample without any query, if that leaves `enough` rows and half of each class. Else one for each fold."""
        rare = np.bincount(self.sample.labels)[self.labels] < 2 * np.bincount(self.labels)[self.labels]
        if len(self.sample) < len(self) + enough or rare.any():
            return [rest for _, rest in self.folds(count)]
        return [self.sample.without(self.rows)]

    def left_in(self) -> tuple[Floats, Floats, Ints]:
        """Once each query is held out, the classes' totals and its own row's; and units that go out whole, if any."""
        return self.sample.remaining(self.rows), (self.sample.counts - self.sample.held)[self.rows], np.empty(0, int)

    def design_effect(self, gains: Floats) -> float:
        """How many times the variance of a sum over the queries exceeds that of independent ones."""
        return 1.0

    def condensed(self, condense: Condense, reduced_classes: Mask) -> tuple[Sample, Self]:
        """The condensed sample, and the validation on representatives that its queries had no part in."""
        sample = self.sample
        labels = self.labels
        reduced = reduced_classes[self.labels]
        # Of a class that is condensed, at most a fifth is set aside.
        kept = ~reduced | (np.arange(len(self)) - labels.searchsorted(labels) < np.bincount(sample.labels)[labels] / 5)
        shares = np.bincount(labels, self.counts)[labels] / np.bincount(labels, self.counts * kept)[labels]
        few = replace(self, counts=self.counts * shares).take(kept)
        reduced = reduced[kept]
        aside = sample.counts.copy()
        aside[few.rows[reduced]] -= sample.held[few.rows[reduced]]
        represent = condense(aside)
        rest, place = represent(aside)
        rest = replace(rest, counts=rest.counts * (sample.totals / rest.totals)[rest.labels])
        return represent(sample.counts)[0], replace(few, sample=rest, rows=np.where(reduced, -1, place[few.rows]))

    def held_out(self, backend: Backend) -> Floats:
        """Like `leave_one_out`, but by refitting in folds where leaving one out would flatter."""
        if backend.leaks(self.sample):
            return self.refitted(backend.for_folds(self.sample).fit)
        return self.scores(backend)

    def refitted(self, fit: Callable[[Sample], Density]) -> Floats:
        if not len(self):
            return np.empty((0, len(self.sample.classes)))
        parts = map_pieces(lambda fold: KnownCells(fit(fold[1])).at(self.points[fold[0]])[1], self.fewest_folds)
        scores: Floats = np.vstack(parts)[np.concatenate([share for share, _ in self.fewest_folds]).argsort()]
        return scores


@dataclass(frozen=True, eq=False)
class GroupValidation(Validation):
    """Whole groups are held out, by refitting in folds."""

    rests: tuple[Sample, ...] = ()
    """Where the rows were condensed, what each fold is scored against."""

    @staticmethod
    def eligible(sample: Sample) -> Mask:
        folds = np.asarray(sample.groups) % FOLDS
        return np.array([np.ptp(folds[rows]) > 0 for rows in sample.classes])[sample.labels]

    def _mapped(self, change: Callable[[Sample], Sample], points: Floats) -> Self:
        return replace(super()._mapped(change, points), rests=tuple(map(change, self.rests)))

    def scores(self, backend: Backend) -> Floats:
        if backend.out_of_bag:
            return backend.fit(self.sample).unseen_by(self.points, self.labels, self.fold_ids)
        return super().scores(backend)

    def leave_one_out(self, fit: Callable[[Sample], Density]) -> Floats:
        return self.refitted(fit)

    def _rest(self, share: Ints, fold: int, count: int) -> Sample:
        if count != FOLDS:
            return self.sample.without_fold(fold, count)
        return self.rests[fold] if self.rests else _rests_of(self.sample)[fold]

    def rests_to_learn_on(self, count: int, enough: int) -> list[Sample]:
        return [rest for _, rest in self.folds(count)]

    def left_in(self) -> tuple[Floats, Floats, Ints]:
        sample = self.sample
        groups = np.unique(np.asarray(self.sample.groups), return_inverse=True)[1]
        by_group = np.zeros((groups.max() + 1, len(sample.classes)))
        np.add.at(by_group, (groups, sample.labels), sample.counts)
        return sample.totals - by_group[groups[self.rows]], np.zeros(len(self)), groups

    def design_effect(self, gains: Floats) -> float:
        deviations = gains - self.counts * gains.sum() / self.counts.sum()
        together = np.square(np.bincount(self.fold_ids, deviations)).sum()
        return max(1.0, float(together / max(deviations @ deviations, 1e-300)))

    def condensed(self, condense: Condense, reduced_classes: Mask) -> tuple[Sample, Self]:
        represent = condense(counts := self.sample.counts)
        rests = tuple(represent(counts * self.sample.outside(fold, FOLDS))[0] for fold in range(FOLDS))
        sample = represent(counts)[0]
        return sample, replace(self, sample=sample, rows=np.full(len(self), -1), rests=rests)


_known_rests: "WeakKeyDictionary[Sample, list[Sample]]" = WeakKeyDictionary()
"""Every choice of queries is scored against the same rests, so what a backend keeps of one serves them all."""


def _rests_of(sample: Sample) -> list[Sample]:
    """Returns the sample without each of its folds in turn."""
    if sample not in _known_rests:
        _known_rests[sample] = [sample.without_fold(fold, FOLDS) for fold in range(FOLDS)]
    return _known_rests[sample]
