"""This file defines `Split`, the one type for a way of holding rows out."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.rows.rows import observations

FOLDS = 6
"""A split inside `fit` has this many folds. Costly work joins them into three or two, and word counts halve each."""


class RowKind(StrEnum):
    """This is a kind of new row. Each has its own split, and its own blend in a model."""

    FAMILIAR = "familiar"
    """A familiar row is like the training rows: it is from their period, and of their groups."""
    STRANGER = "stranger"
    """A stranger is of a unit that training never saw, such as a new patient, run or thread."""
    LATER = "later"
    """A later row is from after the training period."""
    NEXT = "next"
    """Such a row is from the period just after training, so that its key's history is still fresh."""

    @property
    def rows(self) -> str:
        """Return what such rows are called in a message."""
        words = {"stranger": "strangers", "next": "rows of the next period"}
        return words.get(self, f"{self} rows")


class Units(StrEnum):
    """This says what ties the rows of a unit together."""

    GROUP = "group"
    """The rows share a column's value, such as a patient's number."""
    COPIES = "copies"
    """The rows are copies or near copies of one row."""
    ORDER = "order"
    """The rows stand near each other in the file."""


class Scheme(StrEnum):
    """This says how rows were held out, in the word that reports use."""

    RANDOM = "random"
    GROUPS = "groups"
    STRETCHES = "stretches"
    FORWARD = "forward"


@dataclass(frozen=True)
class Fold:
    """A fold gives each row a count in training and a count in the test."""

    trained: Floats
    tested: Floats
    past: "Split | None" = None
    """For a forward fold inside a fit, this holds its training rows out from one another, to count their words."""
    familiar: Mask | None = None
    """For a forward fold of a table with units or a key, this marks the rows whose unit or key it trains on."""
    past_by_rows: "Split | None" = None
    """Where `familiar` is set, this splits the training rows at random, to count the familiar blend's words."""


@dataclass(frozen=True, eq=False)
class Split:
    """A split deals the rows into units that no fold may cut. Of n folds, unit u lies in fold u mod n.

    A unit is a period of time, a group, a set of near copies, all the copies of one observation, or a single
    observation. Equal rows are separate observations if chance could have made them equal.
    """

    kind: RowKind
    scheme: Scheme
    units: Ints
    """This holds the number of each row's unit. Exact copies share a number."""
    counts: Floats
    unit_sizes: Ints | None = None
    """Where rows are held out one by one, this says how many of a row's copies make a unit. Otherwise it is None."""
    testable: Mask | None = None
    """This marks the rows that are a fair test when their unit is held out. It is None if all are."""
    share: Floats | None = None
    """If the split uses only some of the table's rows, this is the count that it gives to each row of the table.

    The fields above are then about the rows whose count is positive.
    """
    forward: tuple[Fold, ...] = ()
    """These folds are over the table's rows, and each tests a stretch of time on its past alone."""
    stretches: Ints | None = None
    """Where there are forward folds, this holds the stretch of time of each row of the table."""
    histories: Floats | None = None
    """This is the table's rows x the coordinates of their keys' histories, as stale as for this kind of row."""

    @property
    def whole(self) -> bool:
        """Return whether a unit may hold rows that differ, so that leaving one row out is not enough."""
        return self.unit_sizes is None

    @property
    def unit_shares(self) -> Floats:
        """Return how many units each row makes up."""
        copies = observations(self.counts)
        if self.unit_sizes is None:
            return copies / np.bincount(self.units, copies)[self.units]
        return copies / self.unit_sizes

    def held_out(self, count: int) -> list[Floats]:
        """Return for each of `count` folds how much of each row's count it holds out."""
        if self.unit_sizes is None or (np.bincount(self.units, self.unit_shares) < 1 + 1e-9).all():
            return [np.where(self.units % count == fold, self.counts, 0.0) for fold in range(count)]
        return self._repeats_held_out(count, self.unit_sizes)

    def folds(self, count: int) -> list[Fold]:
        return [Fold(self.counts - tested, tested) for tested in self.held_out(count)]

    def _repeats_held_out(self, count: int, sizes: Ints) -> list[Floats]:
        """Return how much of each row's count each fold holds out, where a row may make up several units.

        Separate observations that happen to be equal are units of their own, so a row of count 3 may go to three folds.
        """
        copies = observations(self.counts).astype(np.int64)
        units_of_number = np.ceil(np.bincount(self.units, self.unit_shares) - 1e-9).astype(np.int64)
        first_unit = (units_of_number.cumsum() - units_of_number)[self.units]
        # Rows that share a number take its units in turn, so each needs the copies that come before its own.
        order = np.lexsort([self.counts, self.units])
        before = np.empty_like(copies)
        before[order] = copies[order].cumsum() - copies[order]
        copies_of_number = np.bincount(self.units, copies).astype(np.int64)
        before -= (copies_of_number.cumsum() - copies_of_number)[self.units]

        def dealt_to(fold: int, leading: Ints) -> Ints:
            """Return how many of the `leading` copies of each row's number lie in this fold."""
            full_units, rest = np.divmod(leading, sizes)
            start = first_unit - fold
            in_fold = (start + full_units - 1) // count - (start - 1) // count
            return np.asarray(in_fold * sizes + rest * ((start + full_units) % count == 0))

        count_of_copy = self.counts / copies
        return [(dealt_to(fold, before + copies) - dealt_to(fold, before)) * count_of_copy for fold in range(count)]


def in_fold_order(held: list[Floats]) -> tuple[Ints, Floats]:
    """Return the positions of each fold's rows in turn, and their counts there. `held` has each fold's counts.

    A row comes up once for each fold that holds some of it.

    A row comes up once for each fold that holds some of it.
    """
    rows = np.hstack([np.flatnonzero(counts) for counts in held])
    return rows, np.hstack([counts[counts > 0] for counts in held])


def stratified(labels: Ints, most: int, rng: np.random.Generator | None) -> tuple[Ints, Floats]:
    """Return the positions of about `most` rows, and how many rows each stands for. `labels` must be sorted.

    Rare classes get more than their share. Without `rng` each class gives its first rows, which are a fair draw
    where rows are in the order of their hashes.
    """
    if len(labels) <= most:
        return np.arange(len(labels)), np.ones(len(labels))
    sizes = np.bincount(labels)
    fair = np.round(sizes * most / len(labels)).astype(int)
    quotas = np.minimum(sizes, np.maximum(fair, 1 + most // (10 * len(sizes))))
    starts = sizes.cumsum() - sizes
    parts = [
        start + (np.arange(quota) if rng is None else np.sort(rng.choice(size, quota, replace=False)))
        for start, size, quota in zip(starts, sizes, quotas, strict=True)
    ]
    rows = np.concatenate(parts)
    return rows, (sizes / quotas.clip(1))[labels[rows]]
