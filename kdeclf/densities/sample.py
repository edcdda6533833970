"""This file holds `Sample`, the training rows as a backend sees them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, Mask, Precision
from kdeclf.numerics.hashing import Hashes, distinct_rows, hash_rows
from kdeclf.numerics.support import Support


@dataclass(frozen=True, eq=False)
class Sample:
    """A sample is weighted rows of numbers, sorted by class. Every class has at least one row."""

    points: Floats
    """These are the rows' values, as rows x columns. A categorical column holds level numbers."""
    labels: Ints
    """This is each row's class number."""
    counts: Floats
    """This is how many copies each row stands for."""
    held: Floats
    """This is how many of each row's copies leave-one-out removes."""
    levels: Ints
    """This is each column's number of levels, or 0 if the column is numeric."""
    groups: Ints | None = None
    """This is each row's group, if rows are held out in whole groups. Training does that by refitting."""
    precision: Precision = np.float64
    """This is the lowest floating-point precision that kernel sums over these rows may use."""
    origins: Ints | None = None
    """For each row, this is the number of one row of the table that it stands for."""
    folds: Ints | None = None
    """Where there are no groups, this is a number for each row. Modulo the number of folds, it is the row's fold."""
    support: Support | None = None
    """In a model for sharing, this is each row's support: how many people it rests on, as a multiple of the minimum.

    Every part that the model keeps must rest on rows whose support adds up to at least one.
    """

    @classmethod
    def merged(
        cls, points: Floats, labels: Ints, counts: Floats, levels: Ints, groups: Ints | None = None
    ) -> tuple[Self, Ints]:
        """Return a sample of the distinct rows, and each given row's index in it.

        The sample's order depends on the values alone. So the order of the given rows cannot matter, and a weight acts
        just as copies do.
        """
        first, place = distinct_rows(points if groups is None else np.column_stack([points, groups]), labels)
        totals = np.bincount(place, counts).astype(float)
        kept_groups = None if groups is None else groups[first]
        return cls(points[first] + 0.0, labels[first], totals, np.minimum(totals, 1.0), levels, kept_groups), place

    @staticmethod
    def keys_of(points: Floats, labels: Ints, groups: Ints | None) -> Hashes:
        """Return a number for each row that is equal for rows held out together: a group, or the copies of a row."""
        return hash_rows(points) + labels.astype(np.uint64) if groups is None else groups.astype(np.uint64)

    @property
    def keys(self) -> Hashes:
        return self.keys_of(self.points, self.labels, self.groups)

    @property
    def units(self) -> Ints:
        """Return the number that fixes each row's fold: its group, or else its entry in `folds`, or else its index."""
        return next((numbers for numbers in (self.groups, self.folds) if numbers is not None), np.arange(len(self)))

    def outside(self, fold: int, count: int) -> Mask:
        """Return which rows are outside this one of `count` folds. A class that would have none keeps all its rows."""
        outside = self.units % count != fold
        return np.asarray(outside | (np.bincount(self.labels, outside) == 0)[self.labels])

    @property
    def repeats(self) -> Ints:
        """Return, for each row, how many other observations with the same values stay when it is held out."""
        return np.round(self.counts / self.held).astype(int) - 1 if self.groups is None else np.zeros(len(self), int)

    @cached_property
    def classes(self) -> list[slice]:
        """Return the slice of rows that each class takes."""
        ends = np.cumsum(np.bincount(self.labels)).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    @cached_property
    def totals(self) -> Floats:
        """Return the sum of the `counts` of each class."""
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
        """Return the number of observations. Copies that are held out together count as one."""
        return float((self.counts / self.held).sum())

    def __len__(self) -> int:
        return len(self.labels)

    def in_single_precision(self) -> Self:
        """Return the sample marked for float32 sums, unless it is so small that float64 is as quick."""
        return replace(self, precision=np.float32) if len(self) >= 1000 else self

    def moved(self, points: Floats) -> Self:
        """Return the same rows in other coordinates."""
        return replace(self, points=points)

    def columns(self, keep: Ints) -> Self:
        """Return the same rows with only the columns `keep`. The rows need no longer be distinct."""
        if np.array_equal(keep, np.arange(self.width)) and self.points.flags.c_contiguous:
            return self
        return replace(self, points=self.points.take(keep, axis=1), levels=self.levels[keep])

    def rows(self, keep: Ints | Mask) -> Self:
        per_row = ("points", "labels", "counts", "held", "groups", "origins", "folds", "support")
        return replace(self, **{name: field[keep] for name in per_row if (field := getattr(self, name)) is not None})

    def reweighted(self, factors: Floats) -> Self:
        return replace(self, counts=self.counts * factors, held=self.held * factors)

    def without(self, rows: Ints) -> Self:
        """Return the sample without the `held` copies of these rows."""
        counts = self.counts.copy()
        counts[rows] -= self.held[rows]
        return replace(self, counts=counts, held=np.minimum(self.held, counts)).rows(counts > 0)

    def without_fold(self, fold: int, count: int) -> Self:
        """Return the rows that are `outside` this one of `count` folds."""
        return self.rows(np.flatnonzero(self.outside(fold, count)))

    def remaining(self, rows: Ints) -> Floats:
        """Return each class's total count once a row is held out, as `rows` x classes."""
        totals = np.tile(self.totals, (len(rows), 1))
        totals[np.arange(len(rows)), self.labels[rows]] -= self.held[rows]
        return totals
