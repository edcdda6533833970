"""This backend estimates each class's density by averaging histograms whose boxes are learned from the rows.

p(x | c) = r(x) * sum over partitions t of k_tc(x) / V_t(x), over the sum of n_tc.

k_tc(x) counts the class's rows in x's box of partition t, and n_tc is the class's total there. The volume V_t(x) is
measured in each column's ranks, whose Jacobian is r(x): in the columns' own units of measure a few tiny boxes would
outweigh all the other partitions. Each class's density integrates to one over the training range; beyond it, the outer
boxes go on.

The partitions are random, and chosen to separate the classes (growing.py). Each sees only some of the rows, and a
held-out row is scored by those that never saw it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np

from kdeclf.densities.base import Backend, Density
from kdeclf.densities.boxes.growing import Bags, grow_partitions
from kdeclf.densities.boxes.partitions import Partitions
from kdeclf.densities.boxes.volumes import are_rank_knots, log_slopes, rank_knots
from kdeclf.densities.estimates import Estimates, check_fitted, check_names
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, is_number
from kdeclf.numerics.hashing import Hashes
from kdeclf.numerics.probability import log
from kdeclf.numerics.threads import map_pieces, spans

FEWEST_ROWS = (1, 4, 8, 16, 32, 64, 128)
"""Tuning chooses among these for the fewest rows that a node needs in order to be split."""
TRIES = 2.5
"""A node tries this many splits, times the square root of the number of columns."""
PARTITION_ROWS = 600_000
"""This is roughly how many rows all the partitions should hold together, which sets their number."""


@dataclass(frozen=True, eq=False)
class LearnedHistogram(Backend):
    """These are the settings of the learned histogram, and the partitions once they are learned.

    Here the classes lie apart, so a point among the first class's rows is far denser under that class:

    >>> points = np.array([[0.0], [1.0], [2.0], [3.0], [10.0], [11.0], [12.0], [13.0]])
    >>> labels = np.array([0, 0, 0, 0, 1, 1, 1, 1])
    >>> sample, _ = Sample.merged(points, labels, counts=np.ones(8), levels=np.array([0]))
    >>> density = LearnedHistogram(count=6).fit(sample)
    >>> np.exp(density.log_density(np.array([[1.5]]))).round(2).tolist()
    [[0.14, 0.01]]
    """

    name = "learned-histogram"
    out_of_bag = True

    volume: str = "ranks"
    """This says how a box's volume is measured: in each column's "ranks", or as its share of all the "rows".

    Under "rows", p is a density relative to that of the whole table.
    """
    fewest_rows: float = 0.0
    """A node with fewer rows than this is not split."""
    count: int = 0
    """This is the number of partitions. At 0, `learned` chooses it from the number of rows."""
    period: int = 3
    """This and `seed` make the `Bags`, which say which partitions see each row."""
    seed: int = 0
    ranks: tuple[Floats, ...] = ()
    """These are the `rank_knots` of each column. There are none if the volume is "rows"."""
    cells: dict[str, Any] | None = None
    """These are the fields of the `Partitions`, or None before they are learned."""

    @cached_property
    def partitions(self) -> Partitions:
        return Partitions(**self.cells or {})

    def learned(self, sample: Sample, rng: np.random.Generator) -> Self:
        count = self.count or 3 * int(np.clip(PARTITION_ROWS / len(sample) / 2, 24, 100))
        bags = Bags.suited_to(len(sample), count, int(rng.integers(2**31)))
        ranks: tuple[Floats, ...] = ()
        grown = grow_partitions(sample, count, bags, int(np.clip(TRIES * sample.width**0.5, 5, 48)))
        if self.volume == "ranks":
            ranks = tuple(map(rank_knots, sample.points.T, repeat(sample.counts), sample.levels.tolist()))
            grown = _cut_midway(grown, sample)
        grown = grown.coarsened(self.fewest_rows) if self.fewest_rows else grown
        return replace(self, count=count, period=bags.period, seed=bags.seed, ranks=ranks, cells=_fields_of(grown))

    def tally(self, sample: Sample) -> Any:
        """Return how many of these rows fall in each box, as a sparse array of nodes x classes."""
        from scipy.sparse import csr_array

        in_bag = Bags(self.period, self.seed).holds(sample.keys, np.arange(self.count))
        in_bag &= np.isfinite(sample.points).all(axis=1, keepdims=True)
        rows = [np.flatnonzero(each) for each in in_bag.T]
        partitions = self.partitions
        nodes = map_pieces(
            lambda index: (
                partitions.separated[index].boxes_of(sample.points[rows[index]], ~sample.numeric)
                + partitions.roots[index]
            ),
            range(self.count),
        )
        all_rows = np.concatenate(rows)
        shape = (len(partitions.columns), partitions.labels.max() + 1)
        return csr_array((sample.counts[all_rows], (np.concatenate(nodes), sample.labels[all_rows])), shape)

    def with_tally(self, tally: Any, shares: Floats) -> Self:
        """Return these settings with each class's counts multiplied by its share, and the tally added to them."""
        partitions = self.partitions
        combined = tally + type(tally)(
            (partitions.counts * shares[partitions.labels], (partitions.entry_nodes, partitions.labels)), tally.shape
        )
        classes_in_box = np.diff(combined.indptr)[partitions.columns < 0]
        return replace(
            self,
            cells=_fields_of(
                partitions.compact(
                    partitions.sizes,
                    partitions.columns,
                    partitions.cuts,
                    classes_in_box,
                    combined.indices,
                    combined.data,
                )
            ),
        )

    def candidates(self, sample: Sample) -> list[Self]:
        candidates = []
        partitions = self.partitions
        for rows in (np.median(sample.held) * np.array(FEWEST_ROWS)).tolist():
            # Each is made from the one before, which has far fewer nodes than the first.
            partitions = partitions.coarsened(rows)
            candidates.append(replace(self, fewest_rows=rows, cells=_fields_of(partitions)))
        return candidates

    def first(self, count: int) -> Self:
        """Return these settings with only the first `count` partitions."""
        return replace(self, count=count, cells=_fields_of(self.partitions.first(count)))

    def fit(self, sample: Sample) -> Density:
        return _Boxes(self if self.cells else self.learned(sample, np.random.default_rng(self.seed)), sample)

    def restore(self, sample: Sample, estimates: Estimates) -> Density:
        check_fitted(self.name, bool(self.cells))
        check_names(estimates)
        return _Boxes(self, sample)

    def for_folds(self, sample: Sample) -> Self:
        return replace(self, count=min(self.count, 24), cells=None)

    def suits(self, sample: Sample) -> bool:
        has_rank_knots = len(self.ranks) == sample.width and all(map(are_rank_knots, self.ranks))
        return (
            (has_rank_knots if self.volume == "ranks" else self.volume == "rows" and not self.ranks)
            and is_number(self.fewest_rows, 0)
            and all(type(number) is int and 0 <= number < 2**32 for number in (self.seed, self.period, self.count))
            and self.partitions.is_valid(sample.width, len(sample.classes))
            and self.count == len(self.partitions.sizes)
        )

    def describe(self) -> dict[str, object]:
        boxes = round(len(self.partitions.classes_in_cell) / self.count)
        return {"bandwidth": "learned", "partitions": self.count, "cells": boxes}


def _fields_of(partitions: Partitions) -> dict[str, Any]:
    return {each.name: getattr(partitions, each.name) for each in fields(partitions)}


def _cut_midway(partitions: Partitions, sample: Sample) -> Partitions:
    """Return the partitions with each numeric cut moved midway between the training values beside it.

    The whole of a value's share of the ranks then lies on one side of the cut.
    """
    cuts = partitions.cuts.copy()
    columns = partitions.columns[partitions.columns >= 0]
    for column, splits in _by_column(columns):
        if sample.numeric[column]:
            values = np.unique(sample.points[:, column])
            above = values.searchsorted(cuts[splits], "right").clip(1, len(values) - 1)
            cuts[splits] = values[above - 1] / 2 + values[above] / 2
    return replace(partitions, cuts=cuts)


def _by_column(columns: Ints) -> Iterator[tuple[int, Ints]]:
    """Yield each column that occurs in `columns`, with the positions at which it does."""
    parts = np.split(columns.argsort(kind="stable"), np.bincount(columns).cumsum()[:-1])
    return ((column, positions) for column, positions in enumerate(parts) if len(positions))


class _Boxes(Density):
    """This is the fitted density, which looks up a point's box in every partition."""

    settings: LearnedHistogram

    def __init__(self, settings: LearnedHistogram, sample: Sample) -> None:
        super().__init__(settings, sample)
        self._partitions = partitions = settings.partitions
        self._totals = np.bincount(partitions.labels, partitions.counts, len(sample.classes))
        self._total = self._totals.sum()
        self._share = settings.count * float(sample.held.min()) / self._total
        """This is one row's share of all the rows, with which the classes are smoothed."""
        if settings.ranks:
            self._shares = _shares_of_volume(partitions, settings.ranks, sample.levels)
        else:
            self._shares = np.ones(len(partitions.columns))
            splits = np.flatnonzero(partitions.columns >= 0)
            for half in (partitions.first_half[splits], partitions.first_half[splits] + 1):
                self._shares[half] = partitions.rows[half] / partitions.rows[splits]

    @property
    def takes_unknown(self) -> bool:
        return True

    def log_density(self, points: Floats) -> Floats:
        return self._scored(points, None)

    def unseen_by(self, points: Floats, labels: Ints, groups: Ints | None) -> Floats:
        return self._scored(points, Sample.keys_of(points, labels, groups))

    def leave_one_out(self, rows: Ints) -> Floats:
        held_out = self.sample.rows(rows)
        return self._scored(held_out.points, held_out.keys)

    def _scored(self, points: Floats, keys: Hashes | None) -> Floats:
        """Return rows x classes of log densities.

        Given the rows' hashes in `keys`, a row is scored only by partitions that never saw it.
        """
        bags = Bags(self.settings.period, self.settings.seed)
        categorical = ~self.sample.numeric
        used = None
        all_partitions = np.arange(self.settings.count)
        if keys is not None:
            # A bag that drew none of a few groups was given every row.
            used = ~bags.holds(keys, all_partitions) & bags.holds(
                np.unique(self.sample.keys)[:1000], all_partitions
            ).any(axis=0)

        def counts_of(span: slice) -> Floats:
            used_in_span = None if used is None else used[span]
            return self._partitions.weighted_counts(
                points[span], categorical, self._shares, len(self._totals), used_in_span
            )

        counts = (
            counts_of(slice(None))
            if len(points) <= 1024
            else np.vstack(map_pieces(counts_of, spans(len(points), 1024)))
        )
        if used is not None:
            counts /= used.mean(axis=1, keepdims=True).clip(1e-9)
        # Each class also gets one row's worth of the whole table's density, so that a pure box rules none out.
        total = self._total
        row_share = self._share
        densities = (counts / self._totals + row_share * counts.sum(axis=1, keepdims=True) / total) / (1 + row_share)
        columns = zip(self.settings.ranks, points.T, strict=False)
        slopes = (np.where(np.isnan(values), 0, log_slopes(knots, values)) for knots, values in columns)
        result: Floats = log(densities) + sum(slopes, np.zeros(len(points)))[:, None]
        return result


def _shares_of_volume(partitions: Partitions, ranks: Sequence[Floats], levels: Ints) -> Floats:
    """Return each node's share of its parent's volume. A root's share is 1."""
    splits = np.flatnonzero(partitions.columns >= 0)
    halves = partitions.first_half[splits]
    columns = partitions.columns[splits]
    parents = np.full(len(partitions.columns), -1)
    parents[halves] = parents[halves + 1] = splits
    # For each split, the share of its column below the cut, or that of its level.
    cut_shares = np.zeros(len(partitions.columns))
    for column, in_column in _by_column(columns):
        start, end = (np.interp(partitions.cuts[in_column] + step, *ranks[column]) for step in (0, 1))
        cut_shares[splits[in_column]] = end - start if levels[column] else start
    low = np.zeros(len(splits))
    high = np.ones(len(splits))
    levels_left = np.ones(len(splits))
    # Climbing to the root finds what the splits above have left of each split's column: a range from low to high or,
    # for a category, a share of its levels.
    pending = np.arange(len(splits))
    nodes = splits
    while len(pending := pending[parents[nodes] >= 0]):
        nodes = nodes[parents[nodes] >= 0]
        above = parents[nodes]
        same_column = partitions.columns[above] == columns[pending]
        in_second_half = nodes != partitions.first_half[above]
        for side, limit, pick in ((in_second_half, low, np.maximum), (~in_second_half, high, np.minimum)):
            limit[pending[same_column & side]] = pick(
                limit[pending[same_column & side]], cut_shares[above[same_column & side]]
            )
        levels_left[pending[same_column]] -= cut_shares[above[same_column]]
        nodes = above
    among_levels = cut_shares[splits] / levels_left.clip(1e-12)
    of_range = (cut_shares[splits] - low) / (high - low).clip(1e-12)
    first_share = np.where(levels[columns] > 0, among_levels, of_range).clip(1e-9, 1 - 1e-9)
    shares = np.ones(len(partitions.columns))
    shares[halves] = first_share
    shares[halves + 1] = 1 - first_share
    return shares
