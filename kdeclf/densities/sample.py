"""The training rows as a backend sees them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, Mask, Precision
from kdeclf.numerics.hashing import Hashes, distinct_rows, hash_rows
from kdeclf.numerics.support import Support


@dataclass(frozen=True, eq=False)
class Sample:
    """Weighted rows, sorted by class. Every class has at least one."""

    points: Floats
    """Rows x columns. A categorical column holds level numbers."""
    labels: Ints
    counts: Floats
    """How many copies each row stands for."""
    held: Floats
    """How many of those copies leave-one-out removes."""
    levels: Ints
    """Per column, its number of levels, or 0 if it is numeric."""
    groups: Ints | None = None
    """Each row's group, if rows are held out in whole groups. Training does that by refitting, for any backend."""
    precision: Precision = np.float64
    """The least that kernel sums over these rows need."""
    origins: Ints | None = None
    """A row of the table that each stands for."""
    folds: Ints | None = None
    """Without groups, each row's number in the validation plan, which fixes its fold."""
    support: Support | None = None
    """For a model to be shared: whatever it keeps of some rows needs a support of one."""

    @classmethod
    def merged(
        cls, points: Floats, labels: Ints, counts: Floats, levels: Ints, groups: Ints | None = None
    ) -> tuple[Self, Ints]:
        """A sample of the distinct rows, and where each given row went.

        Its order depends on the values alone, so row order and weights versus copies cannot matter.
        """
        first, place = distinct_rows(points if groups is None else np.column_stack([points, groups]), labels)
        totals = np.bincount(place, counts).astype(float)
        kept = None if groups is None else groups[first]
        return cls(points[first] + 0.0, labels[first], totals, np.minimum(totals, 1.0), levels, kept), place

    @staticmethod
    def keys_of(points: Floats, labels: Ints, groups: Ints | None) -> Hashes:
        """Rows with one key are held out together: a group, or else the copies of a row."""
        return hash_rows(points) + labels.astype(np.uint64) if groups is None else groups.astype(np.uint64)

    @property
    def keys(self) -> Hashes:
        return self.keys_of(self.points, self.labels, self.groups)

    @property
    def units(self) -> Ints:
        return next((own for own in (self.groups, self.folds) if own is not None), np.arange(len(self)))

    def outside(self, fold: int, count: int) -> Mask:
        """The rows of the other folds. A class that would vanish stays whole."""
        outside = self.units % count != fold
        return np.asarray(outside | (np.bincount(self.labels, outside) == 0)[self.labels])

    @property
    def repeats(self) -> Ints:
        """For each row, how many others like it stay when it is held out."""
        return np.round(self.counts / self.held).astype(int) - 1 if self.groups is None else np.zeros(len(self), int)

    @cached_property
    def classes(self) -> list[slice]:
        ends = np.cumsum(np.bincount(self.labels)).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    @cached_property
    def totals(self) -> Floats:
        return np.bincount(self.labels, self.counts).astype(float)

    @cached_property
    def priors(self) -> Floats:
        return self.totals / float(self.totals.sum())

    @property
    def numeric(self) -> Mask:
        return np.equal(self.levels, 0)

    @property
    def width(self) -> int:
        return len(self.levels)

    @property
    def independent_rows(self) -> float:
        """The number of rows, counting copies that are held out together as one."""
        return float((self.counts / self.held).sum())

    def __len__(self) -> int:
        return len(self.labels)

    def in_single_precision(self) -> Self:
        """Unless the rows are so few that double costs nothing that matters."""
        return replace(self, precision=np.float32) if len(self) >= 1000 else self

    def moved(self, points: Floats) -> Self:
        """The same rows in other coordinates."""
        return replace(self, points=points)

    def columns(self, keep: Ints) -> Self:
        """The same rows on some columns. They need no longer be distinct."""
        if np.array_equal(keep, np.arange(self.width)) and self.points.flags.c_contiguous:
            return self
        return replace(self, points=self.points.take(keep, axis=1), levels=self.levels[keep])

    def rows(self, keep: Ints | Mask) -> Self:
        per_row = ("points", "labels", "counts", "held", "groups", "origins", "folds", "support")
        return replace(self, **{name: own[keep] for name in per_row if (own := getattr(self, name)) is not None})

    def reweighted(self, factors: Floats) -> Self:
        return replace(self, counts=self.counts * factors, held=self.held * factors)

    def without(self, rows: Ints) -> Self:
        """The sample after holding these rows out."""
        counts = self.counts.copy()
        counts[rows] -= self.held[rows]
        return replace(self, counts=counts, held=np.minimum(self.held, counts)).rows(counts > 0)

    def without_fold(self, fold: int, count: int) -> Self:
        """Returns the rows that are `outside` this one of `count` folds."""
        return self.rows(np.flatnonzero(self.outside(fold, count)))

    def remaining(self, rows: Ints) -> Floats:
        """Rows x classes: each class's count once that row is held out."""
        totals = np.tile(self.totals, (len(rows), 1))
        totals[np.arange(len(rows)), self.labels[rows]] -= self.held[rows]
        return totals
