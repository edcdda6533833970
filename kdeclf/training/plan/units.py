"""Numbering the units that no fold may split. Unit u lies in fold u mod the number of folds.

A unit is a stretch of time, a group, a set of near copies, the pasted copies of a row, or one natural repeat. Units are
numbered class by class, in the order of their hashes, which stratifies the folds whatever the order of the rows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kdeclf.columns.dataset import Dataset
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.hashing import Hashes, scramble
from kdeclf.training.plan.copies import copies_of

FOLDS = 6
"""Inside `fit`. Whatever is costly joins them into three or two, and word odds, which are cheap, halve each."""
WORD_FOLDS = 2 * FOLDS
STRETCHES = 2 * FOLDS
LARGEST_SHARE = 1 / FOLDS
"""Groups that copies would chain into a larger unit stay as they are."""


@dataclass(frozen=True)
class Units:
    numbers: Ints
    """For each row. Exact copies share one."""
    counts: Floats
    whole: bool = True
    """Whether a unit may hold rows that differ, so that leaving one row out is not enough."""
    sizes: Ints | None = None
    """For each row, the copies in a unit, where its number's copies make several."""

    @classmethod
    def of_rows(cls, data: Dataset, seed: int) -> Self:
        """For familiar rows."""
        structure = data.structure
        if structure.alike is not None:
            return cls(_numbered(data, structure.alike, seed), data.counts)
        numbers = _numbered(data, labelled_keys(data), seed)
        sizes = np.minimum(np.bincount(numbers, copies_of(data.counts))[numbers], np.asarray(structure.together))
        return cls(numbers, data.counts, False, sizes.astype(np.int64))

    @classmethod
    def of_groups(cls, data: Dataset, seed: int) -> Self:
        """Without groups, the same as `of_rows`."""
        if data.structure.groups is None:
            return cls.of_rows(data, seed)
        return cls(_numbered(data, ties(data), seed), data.counts)

    @property
    def groups(self) -> Ints | None:
        return self.numbers if self.whole else None

    @property
    def shares(self) -> Floats:
        """How many units each row makes up."""
        copies = copies_of(self.counts)
        return copies / (np.bincount(self.numbers, copies)[self.numbers] if self.sizes is None else self.sizes)

    def held_out(self, count: int) -> list[Floats]:
        """For each of `count` folds, how much of each row's weight it holds. Three natural repeats may go to three."""
        if (sizes := self.sizes) is None or (np.bincount(self.numbers, self.shares) < 1 + 1e-9).all():
            return [np.where(self.numbers % count == fold, self.counts, 0.0) for fold in range(count)]
        copies, order = copies_of(self.counts).astype(np.int64), np.lexsort([self.counts, self.numbers])
        totals, units = np.bincount(self.numbers, copies), np.ceil(np.bincount(self.numbers, self.shares) - 1e-9)
        # Each row's first unit, and the copies of its number that come before its own.
        first, before = (units.cumsum() - units).astype(np.int64)[self.numbers], np.empty_like(copies)
        before[order] = copies[order].cumsum() - copies[order]
        before -= (totals.astype(np.int64).cumsum() - totals.astype(np.int64))[self.numbers]

        def dealt(leading: Ints, fold: int) -> Ints:
            full, rest = np.divmod(leading, sizes)
            start = first - fold
            whole = (start + full - 1) // count - (start - 1) // count
            return np.asarray(whole * sizes + rest * ((start + full) % count == 0))

        return [(dealt(before + copies, fold) - dealt(before, fold)) * (self.counts / copies) for fold in range(count)]


def labelled_keys(data: Dataset) -> Hashes:
    """Equal for exact copies, label and all."""
    return scramble(np.asarray(data.structure.cells)) + data.labels.astype(np.uint64)


def ties(data: Dataset) -> Hashes:
    """Equal for the rows of a group, and for copies and near copies. Zero for a row that repeats by nature alone."""
    structure = data.structure
    alike = structure.alike
    if alike is None:
        alike = np.where(np.isinf(np.asarray(structure.together)), labelled_keys(data), np.uint64(0))
    if (groups := structure.groups) is None:
        return alike
    groups = np.where(groups == 0, labelled_keys(data), groups)
    both = joined(groups, alike)
    return both if np.unique(both, return_counts=True)[1].max() <= LARGEST_SHARE * len(both) else groups


def joined(keys: Hashes, others: Hashes) -> Hashes:
    """Equal for rows that a chain of equal keys or equal others links. Zero among the others links nothing."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    distinct, left = np.unique(keys, return_inverse=True)
    right = len(distinct) + np.unique(others, return_inverse=True)[1]
    links = coo_array((others[others != 0] > 0, (left[others != 0], right[others != 0])), (right.max() + 1,) * 2)
    parts = connected_components(links, directed=False)[1][left]
    least = np.full(parts.max() + 1, np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(least, parts, keys)
    return least[parts]


def stretches(data: Dataset, times: Floats, count: int) -> Ints:
    """Each row's stretch of time, of about equal weight. Equal times share one."""
    which = np.unique(times, return_inverse=True)[1]
    weights = np.bincount(which, data.counts)
    if len(weights) <= count:
        return which
    # Each stretch takes an equal share of what is left, so that one crowded moment does not use up several.
    ends, stretch, start = weights.cumsum(), np.zeros(len(weights), int), 0
    for left in range(count, 1, -1):
        passed = ends[start] - weights[start]
        end = (passed + (ends[-1] - passed) / left) * (1 - 1e-12)
        start = min(int(ends.searchsorted(end)), len(weights) - left) + 1
        stretch[start:] += 1
    return stretch[which]


def first_times(data: Dataset) -> Floats:
    """When each row's group, or the first of its copies, arrived."""
    keys, times = ties(data), np.asarray(data.structure.times)
    which = np.unique(keys, return_inverse=True)[1]
    first = np.full(which.max() + 1, np.inf)
    np.minimum.at(first, which, times)
    return np.where(keys == 0, times, first[which])


def _numbered(data: Dataset, keys: Hashes, seed: int) -> Ints:
    """By rarest class and then by size, so that dealing in turn evens out both."""
    distinct, which = np.unique(keys, return_inverse=True)
    rarest = np.full(len(distinct), len(data.classes))
    np.minimum.at(rarest, which, data.priors.round(12).argsort(kind="stable").argsort()[data.labels])
    weights = np.bincount(which, data.counts)
    sizes = np.log2(weights / np.median(weights)).round()
    order = np.lexsort([scramble(distinct ^ scramble(np.array([seed % 2**64], np.uint64))), -sizes, rarest])
    numbers: Ints = order.argsort()[which]
    return numbers
