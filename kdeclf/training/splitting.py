"""Which rows are held out together, for `cv` and for everything inside `fit`.

A unit is what must never be split: the copies of a row that `copies.py` finds were pasted, or else one copy.
Units are numbered class by class, and unit u belongs to fold u mod the number of folds.
"""

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.training.copies import copies_of, distinct_sample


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


class RowSplitter:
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
        self.units_by_class = np.bincount(sample.labels, units)

    @property
    def keeps_copies_together(self) -> bool:
        return bool((self._size > 1).any())

    def held_out(self, fold: int, count: int) -> Floats:
        """How much of each row's weight lies in this fold of `count`."""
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
