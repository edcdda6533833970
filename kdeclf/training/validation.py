"""A validation holds the rows that judge a fit, which are called queries.

Their number is bounded, so that tuning takes time linear in the table.
"""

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
"""This condenses in two calls.

The first takes the row weights that shape the clusters. The second takes the weights that fill them, and returns the
representatives and the position of each row's representative.
"""


def deal(fold_ids: Ints, count: int) -> list[Ints]:
    """Return, for each of `count` folds, the positions of the `fold_ids` that lie in it."""
    return [np.flatnonzero(fold_ids % count == fold) for fold in range(count)]


@dataclass(frozen=True, eq=False)
class Validation:
    """This holds a sample to fit on, and labelled queries that are each scored while held out."""

    sample: Sample
    points: Floats
    labels: Ints
    counts: Floats
    """These are the queries' weights, scaled to sum to the number of independent observations."""
    rows: Ints
    """This is each query's row in the sample, or -1 if it is not part of it."""
    fold_ids: Ints
    """This is each query's unit, which fixes its fold whichever others are dropped."""
    origins: Ints
    """This is each query's row of the table."""

    offset_penalty: float = 4.0
    """This ridge penalty applies to the class offsets that are fitted to the queries."""

    @classmethod
    def of(
        cls,
        sample: Sample,
        rng: np.random.Generator | None = None,
        most: int = MOST_HELD_OUT,
        testable: Mask | None = None,
    ) -> "Validation":
        """Return a validation of about `most` queries from the sample's rows, or from those that are `testable`."""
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
        """Return which rows can be held out.

        A class's only unit cannot, as nothing would be left to recognise it by.
        """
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
        """Return the validation with about `most` of its queries at most, weighted to the classes' proportions."""
        keep, stands_for = stratified(self.labels, most, None)
        kept = self.take(keep)
        counts = kept.counts * stands_for
        return replace(kept, counts=counts * kept.counts.sum() / max(counts.sum(), 1e-300))

    def scores(self, backend: Backend) -> Floats:
        """Return queries x classes of held-out log densities in the cheapest way, for tuning."""
        if backend.out_of_bag:
            return backend.fit(self.sample).unseen_by(self.points, self.labels, None)
        return self.leave_one_out(backend.fit)

    def leave_one_out(self, fit: Callable[[Sample], Density]) -> Floats:
        """Return queries x classes of held-out log densities, widened for a query at which no class has any density."""
        density = fit(self.sample)
        known = KnownCells(density)
        inside = self.rows >= 0
        scores = np.empty((len(self), len(density.sample.classes)))
        if inside.any():
            scores[inside] = known.held_out(self.rows[inside])[1]
        if not inside.all():
            scores[~inside] = known.at(self.points[~inside])[1]
        return scores

    def folds(self, count: int) -> Iterator[tuple[Ints, Sample]]:
        """Yield the positions of each fold's queries, with the sample that is left without them."""
        for fold, share in enumerate(deal(self.fold_ids, count)):
            yield share, self._rest(share, fold, count)

    def _rest(self, share: Ints, fold: int, count: int) -> Sample:
        return self.sample.without(self.rows[share][self.rows[share] >= 0])

    @cached_property
    def fewest_folds(self) -> list[tuple[Ints, Sample]]:
        """Return the fewest folds that each leave about four fifths of every class.

        With groups that takes all FOLDS.
        """
        inside = np.bincount(self.labels[self.rows >= 0], minlength=len(self.sample.classes))
        share = 1 if self.sample.groups is not None else (inside / np.bincount(self.sample.labels)).max()
        count = next(count for count in (1, 2, 3, FOLDS) if count >= 5 * share)
        return [fold for fold in self.folds(count) if len(fold[0])]

    def rests_to_learn_on(self, count: int, enough: int) -> list[Sample]:
        """Return the samples to learn from without seeing the queries.

        If leaving out every query keeps `enough` rows and half of each class, there is one sample. Otherwise there is
        one for each of `count` folds.
        """
        rare = np.bincount(self.sample.labels)[self.labels] < 2 * np.bincount(self.labels)[self.labels]
        if len(self.sample) < len(self) + enough or rare.any():
            return [rest for _, rest in self.folds(count)]
        return [self.sample.without(self.rows)]

    def left_in(self) -> tuple[Floats, Floats, Ints]:
        """Return what stays when each query is held out: the class totals, and the count of the query's own row.

        The third array is each sample row's group if groups are held out whole, and is otherwise empty.
        """
        return self.sample.remaining(self.rows), (self.sample.counts - self.sample.held)[self.rows], np.empty(0, int)

    def design_effect(self, gains: Floats) -> float:
        """Return how many times the variance of a sum over the queries exceeds that of independent ones."""
        return 1.0

    def condensed(self, condense: Condense, reduced_classes: Mask) -> tuple[Sample, Self]:
        """Return the condensed sample, and the validation on representatives that its queries had no part in."""
        sample = self.sample
        labels = self.labels
        reduced = reduced_classes[self.labels]
        # Of a class that is condensed, at most a fifth is set aside.
        rank_in_class = np.arange(len(self)) - labels.searchsorted(labels)
        kept = ~reduced | (rank_in_class < np.bincount(sample.labels)[labels] / 5)
        shares = np.bincount(labels, self.counts)[labels] / np.bincount(labels, self.counts * kept)[labels]
        queries = replace(self, counts=self.counts * shares).take(kept)
        reduced = reduced[kept]
        counts_without_queries = sample.counts.copy()
        counts_without_queries[queries.rows[reduced]] -= sample.held[queries.rows[reduced]]
        represent = condense(counts_without_queries)
        rest, place = represent(counts_without_queries)
        rest = replace(rest, counts=rest.counts * (sample.totals / rest.totals)[rest.labels])
        query_rows = np.where(reduced, -1, place[queries.rows])
        return represent(sample.counts)[0], replace(queries, sample=rest, rows=query_rows)

    def held_out(self, backend: Backend) -> Floats:
        """Return queries x classes of held-out log densities, by refitting in folds where leaving one out would
        flatter.
        """
        if backend.leaks(self.sample):
            return self.refitted(backend.for_folds(self.sample).fit)
        return self.scores(backend)

    def refitted(self, fit: Callable[[Sample], Density]) -> Floats:
        """Return queries x classes of log densities, each from a fit to the sample without the query's fold."""
        if not len(self):
            return np.empty((0, len(self.sample.classes)))
        parts = map_pieces(lambda fold: KnownCells(fit(fold[1])).at(self.points[fold[0]])[1], self.fewest_folds)
        query_order = np.concatenate([share for share, _ in self.fewest_folds]).argsort()
        scores: Floats = np.vstack(parts)[query_order]
        return scores


@dataclass(frozen=True, eq=False)
class GroupValidation(Validation):
    """This validation holds out whole groups, by refitting in folds."""

    rests: tuple[Sample, ...] = ()
    """If the rows were condensed, these are the representatives that each fold is scored against."""

    @staticmethod
    def eligible(sample: Sample) -> Mask:
        """Return which rows can be held out: those of a class that lies in more than one fold."""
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
        counts = self.sample.counts
        represent = condense(counts)
        rests = tuple(represent(counts * self.sample.outside(fold, FOLDS))[0] for fold in range(FOLDS))
        sample = represent(counts)[0]
        return sample, replace(self, sample=sample, rows=np.full(len(self), -1), rests=rests)


_known_rests: "WeakKeyDictionary[Sample, list[Sample]]" = WeakKeyDictionary()
"""This caches `_rests_of`, so that what a backend keeps of a rest serves every choice of queries."""


def _rests_of(sample: Sample) -> list[Sample]:
    """Return the sample without each of its folds in turn."""
    if sample not in _known_rests:
        _known_rests[sample] = [sample.without_fold(fold, FOLDS) for fold in range(FOLDS)]
    return _known_rests[sample]
