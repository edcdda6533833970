"""Which rows are held out together, for `cv` and for everything inside `fit`.

A unit is what must never be split: a group or a stretch of time where the user gave those, and otherwise the copies
of a row that `copies.py` finds were pasted, or one copy. Unit u belongs to fold u mod the number of folds. Units are
numbered class by class, which stratifies the folds; stretches of time are numbered in order.
"""

from typing import Protocol

import numpy as np

from kdeclf.columns.dataset import Dataset
from kdeclf.columns.schema import Schema
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.hashing import hash_rows
from kdeclf.training.copies import copies_of, distinct_sample

STRETCHES = 12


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


def deal(fold_ids: Ints, count: int) -> list[Ints]:
    """For each of `count` folds, the positions of its units."""
    return [np.flatnonzero(fold_ids % count == fold) for fold in range(count)]


class Splitter(Protocol):
    units_by_class: Floats
    keeps_copies_together: bool = False
    groups: Ints | None = None

    def held_out(self, fold: int, count: int) -> Floats:
        """How much of each row's weight lies in this fold of `count`."""
        ...


def splitter_for(data: Dataset, schema: Schema, seed: int) -> Splitter:
    if data.structure.times is not None:
        return GroupSplitter(stretches(data, STRETCHES), data)
    if data.structure.groups is not None:
        return GroupSplitter(_numbered_groups(data, schema, seed), data)
    points, levels = data.identities(schema)
    return RowSplitter(points, data.labels, data.counts, levels, seed)


def stretches(data: Dataset, count: int) -> Ints:
    """Each row's stretch of time, of about equal weight. Equal times share one; a group has its first row's."""
    times, groups = data.structure.times, data.structure.groups
    assert times is not None
    if groups is not None:
        which = np.unique(groups, return_inverse=True)[1]
        first = np.full(which.max() + 1, np.inf)
        np.minimum.at(first, which, times)
        times = np.where(groups == 0, times, first[which])
    which = np.unique(times, return_inverse=True)[1]
    weights = np.bincount(which, data.counts)
    if len(weights) <= count:
        return which
    # Each stretch takes an equal share of what is left, so that one crowded moment does not use up several.
    ends, stretch, start = weights.cumsum(), np.zeros(len(weights), int), 0
    for left in range(count, 1, -1):
        done = ends[start] - weights[start]
        start = min(
            int(ends.searchsorted((done + (ends[-1] - done) / left) * (1 - 1e-12))) + 1, len(weights) - left + 1
        )
        stretch[start:] += 1
    return stretch[which]


def _numbered_groups(data: Dataset, schema: Schema, seed: int) -> Ints:
    """By rarest class and then by size, so that dealing in turn evens out both."""
    keys = data.structure.groups
    assert keys is not None
    if not keys.all():
        keys = np.where(keys == 0, hash_rows(data.identities(schema)[0]), keys)
    distinct, which = np.unique(keys, return_inverse=True)
    rarest = np.full(len(distinct), len(data.classes))
    np.minimum.at(rarest, which, data.priors.argsort(kind="stable").argsort()[data.labels])
    sizes = np.log2(np.bincount(which, data.counts)).round()
    order = np.lexsort([np.random.default_rng(seed).random(len(distinct)), -sizes, rarest])
    numbers: Ints = order.argsort()[which]
    return numbers


def outside_fold(sample: Sample, fold: int, count: int) -> Mask:
    """The rows of the other folds' groups. A class that would vanish stays whole."""
    assert sample.groups is not None
    outside = sample.groups % count != fold
    rows: Mask = outside | (np.bincount(sample.labels, outside) == 0)[sample.labels]
    return rows


class GroupSplitter(Splitter):
    groups: Ints

    def __init__(self, groups: Ints, data: Dataset) -> None:
        self.groups, self._counts = groups, data.counts
        pairs = np.unique(groups * len(data.classes) + data.labels)
        self.units_by_class = np.bincount(pairs % len(data.classes)).astype(float)

    def held_out(self, fold: int, count: int) -> Floats:
        return np.where(self.groups % count == fold, self._counts, 0.0)


class RowSplitter(Splitter):
    """Deals a table's rows to folds. A row of weight 3 is three rows, which may go to three folds."""

    def __init__(self, points: Floats, labels: Ints, counts: Floats, levels: Ints, seed: int) -> None:
        sample, place = distinct_sample(points, labels, counts, levels)
        units = np.round(sample.counts / sample.held).astype(np.int64)
        order = np.lexsort([np.random.default_rng(seed).random(len(sample)), sample.labels])
        self._counts, self._copies = counts, copies_of(counts).astype(np.int64)
        totals = np.bincount(place, self._copies).astype(np.int64)
        # For each table row: its distinct row's first unit, the copies in a unit, and the copies before its own.
        self._first, self._size = _starts(units, order)[place], (totals // units)[place]
        self._before = _starts(self._copies, np.lexsort([counts, place])) - (totals.cumsum() - totals)[place]
        self.units_by_class = np.bincount(sample.labels, units).astype(float)
        self.keeps_copies_together = bool((self._size > 1).any())

    def held_out(self, fold: int, count: int) -> Floats:
        copies = self._dealt(self._before + self._copies, fold, count) - self._dealt(self._before, fold, count)
        weights: Floats = copies * (self._counts / self._copies)
        return weights

    def _dealt(self, copies: Ints, fold: int, count: int) -> Ints:
        """Of each distinct row's first `copies`, this many land in `fold`."""
        units, rest = np.divmod(copies, self._size)
        first = self._first - fold
        whole = (first + units - 1) // count - (first - 1) // count
        dealt: Ints = whole * self._size + rest * ((first + units) % count == 0)
        return dealt


def _starts(sizes: Ints, order: Ints) -> Ints:
    """Where each item starts when they are laid end to end in this order."""
    starts = np.empty_like(sizes)
    starts[order] = sizes[order].cumsum() - sizes[order]
    return starts
