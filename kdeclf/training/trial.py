"""Rows set aside to judge a fit: a bounded number, so that tuning costs time linear in the table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kdeclf.arrays import Floats, Ints, Mask
from kdeclf.densities.base import Backend, Density
from kdeclf.densities.evidence import Evidence
from kdeclf.densities.sample import Sample
from kdeclf.features.scaling import Scaler
from kdeclf.parallel import map_pieces

MOST_PROBES = 5000
FOLDS = 5


def stratified(labels: Ints, most: int, rng: np.random.Generator | None) -> tuple[Ints, Floats]:
    """About `most` of the rows, sorted by class, and how many rows each stands for.

    Rare classes get more than their share. Samples are in hash order, so the first rows are a fair draw.
    """
    sizes = np.bincount(labels)
    if len(labels) <= most:
        return np.arange(len(labels)), np.ones(len(labels))
    quotas = np.minimum(sizes, np.maximum(np.round(sizes * most / len(labels)), 1 + most // (10 * len(sizes)))).astype(
        int
    )
    starts = sizes.cumsum() - sizes
    parts = [
        start + (np.arange(quota) if rng is None else np.sort(rng.choice(size, quota, replace=False)))
        for start, size, quota in zip(starts, sizes, quotas, strict=True)
    ]
    rows = np.concatenate(parts)
    return rows, (sizes / quotas.clip(1))[labels[rows]]


@dataclass(frozen=True, eq=False)
class Trial:
    """A sample to fit on, and labelled probes to score with each one held out."""

    sample: Sample
    points: Floats
    labels: Ints
    counts: Floats
    """Average one, so that penalties weigh against the evidence that is really there."""
    rows: Ints
    """Each probe's row in the sample, or -1 if it is not part of it."""
    turns: Ints
    """Fixes each probe's fold, whichever others are dropped."""

    @classmethod
    def of(cls, sample: Sample, rng: np.random.Generator | None = None, most: int = MOST_PROBES) -> Self:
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

    def probes(self, keep: Ints | Mask) -> Self:
        return type(self)(
            self.sample,
            self.points[keep],
            self.labels[keep],
            self.counts[keep],
            self.rows[keep],
            self.turns[keep],
        )

    def thinned(self, most: int) -> Self:
        keep, stands_for = stratified(self.labels, most, None)
        few = self.probes(keep)
        counts = few.counts * stands_for
        return replace(few, counts=counts * few.counts.sum() / max(counts.sum(), 1e-300))

    def score(self, density: Density) -> Floats:
        """Probes x classes of held-out log densities, widened where no class has support."""
        evidence, inside = Evidence(density), self.rows >= 0
        scores = np.empty((len(self), len(density.sample.classes)))
        if inside.any():
            scores[inside] = evidence.held_out(self.rows[inside])[1]
        if not inside.all():
            scores[~inside] = evidence.at(self.points[~inside])[1]
        return scores

    def folds(self, count: int) -> Iterator[tuple[Ints, Sample]]:
        """Probes dealt out in turn, each share with the sample that is left without it."""
        for fold in range(count):
            share = np.flatnonzero(self.turns % count == fold)
            rows = self.rows[share]
            yield share, self.sample.without(rows[rows >= 0])

    @cached_property
    def _folds(self) -> list[tuple[Ints, Sample]]:
        return [fold for fold in self.folds(FOLDS) if len(fold[0])]

    def held_out(self, backend: Backend) -> Floats:
        """Like `score`, but by refitting in folds where leaving one out would flatter."""
        if not backend.leaks(self.sample):
            return self.score(backend.fit(self.sample))
        scores, backend = np.empty((len(self), len(self.sample.classes))), backend.for_folds(self.sample)

        def fill(fold: tuple[Ints, Sample]) -> None:
            scores[fold[0]] = Evidence(backend.fit(fold[1])).at(self.points[fold[0]])[1]

        map_pieces(fill, self._folds)
        return scores
