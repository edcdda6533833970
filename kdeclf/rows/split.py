"""`Split`: the one type for a way of holding rows out."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.rows.rows import observations

FOLDS = 6
"""The folds of a split inside `fit`. Costly work joins them into three or two, and word counts halve each."""


class RowKind(StrEnum):
    """A kind of new row. Each has its own split, and its own blend in a model."""

    FAMILIAR = "familiar"
    """Like the training rows: from their period, and of their groups."""
    STRANGER = "stranger"
    """Of a unit that training never saw, such as a new patient, run or thread."""
    LATER = "later"
    """From after the training period."""
    NEXT = "next"
    """Where keys have histories: from the period just after training, so that its history is still fresh."""

    @property
    def rows(self) -> str:
        """What such rows are called in a message."""
        words = {"stranger": "strangers", "next": "rows of the next period"}
        return words.get(self, f"{self} rows")


class Units(StrEnum):
    """What ties the rows together that a stranger has none of."""

    GROUP = "group"
    """A column's value, such as a patient's number."""
    COPIES = "copies"
    """Being copies or near copies of one row."""
    ORDER = "order"
    """Standing near each other in the file."""


class Scheme(StrEnum):
    """How rows were held out, as reports name it."""

    RANDOM = "random"
    GROUPS = "groups"
    STRETCHES = "stretches"
    FORWARD = "forward"


@dataclass(frozen=True)
class Fold:
    """Each row's count in training and in the test."""

    trained: Floats
    tested: Floats
    past: "Split | None" = None
    """Of a forward fold inside a fit: how its training rows are held out from one another, to count their words."""
    familiar: Mask | None = None
    """Of such a fold, where the table has units or a key: the rows whose own is among the training rows."""
    past_by_rows: "Split | None" = None
    """Then also the split of its training rows that the familiar blend's words are counted by."""


@dataclass(frozen=True, eq=False)
class Split:
    """Rows, dealt into units that no fold may cut. Of n folds, unit u lies in fold u mod n.

    A unit is a stretch of time, a group, a set of near copies, the pasted copies of a row, or one natural repeat.
    """

    kind: RowKind
    scheme: Scheme
    units: Ints
    """Each row's unit. Exact copies share a number."""
    counts: Floats
    unit_sizes: Ints | None = None
    """Where rows are held out one by one: how many of a row's copies make one unit. Otherwise it is None."""
    testable: Mask | None = None
    """The rows that are a fair test when their unit is held out, if not all are."""
    share: Floats | None = None
    """If the split uses only some of the table's rows, the count that it gives to each row of the table.
    The fields above are then about the rows whose count is positive."""
    forward: tuple[Fold, ...] = ()
    """Folds over the table's rows that each test a stretch of time on its past alone."""
    stretches: Ints | None = None
    """With those folds: the stretch of time of each row of the table."""
    histories: Floats | None = None
    """The table's rows x the coordinates of their keys' histories, as stale as they are for this kind of row."""

    @property
    def whole(self) -> bool:
        """Whether a unit may hold rows that differ, so that leaving one row out is not enough."""
        return self.unit_sizes is None

    @property
    def unit_shares(self) -> Floats:
        """How many units each row makes up."""
        copies = observations(self.counts)
        if self.unit_sizes is None:
            return copies / np.bincount(self.units, copies)[self.units]
        return copies / self.unit_sizes

    def held_out(self, count: int) -> list[Floats]:
        """For each of `count` folds, how much of each row's count it holds out."""
        if self.unit_sizes is None or (np.bincount(self.units, self.unit_shares) < 1 + 1e-9).all():
            return [np.where(self.units % count == fold, self.counts, 0.0) for fold in range(count)]
        return self._repeats_held_out(count, self.unit_sizes)

    def folds(self, count: int) -> list[Fold]:
        return [Fold(self.counts - tested, tested) for tested in self.held_out(count)]

    def _repeats_held_out(self, count: int, sizes: Ints) -> list[Floats]:
        """Natural repeats of a row are units of their own, so a row of count 3 may go to three folds."""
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
            """How many of the `leading` copies of each row's number lie in this fold."""
            full_units, rest = np.divmod(leading, sizes)
            start = first_unit - fold
            in_fold = (start + full_units - 1) // count - (start - 1) // count
            return np.asarray(in_fold * sizes + rest * ((start + full_units) % count == 0))

        count_of_copy = self.counts / copies
        return [(dealt_to(fold, before + copies) - dealt_to(fold, before)) * count_of_copy for fold in range(count)]


def in_fold_order(held: list[Floats]) -> tuple[Ints, Floats]:
    """Each fold's rows in turn, and their counts there. A row comes up once for each fold that holds some of it."""
    rows = np.hstack([np.flatnonzero(counts) for counts in held])
    return rows, np.hstack([counts[counts > 0] for counts in held])


def stratified(labels: Ints, most: int, rng: np.random.Generator | None) -> tuple[Ints, Floats]:
    """About `most` of some rows that are sorted by class, and how many rows each stands for.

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
