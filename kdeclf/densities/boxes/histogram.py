"""p(x | c) = r(x) * sum over partitions t of k_tc(x) / V_t(x), over the sum of n_tc.

k_tc(x) counts the class's rows in x's box of partition t, and n_tc is the class's total there. The volume V_t(x) is
measured in each column's ranks, whose Jacobian is r(x): in data units a few tiny boxes would outweigh all the other
partitions. Each class's density integrates to one over the training range; beyond it, the outer boxes go on.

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
"""For a node to be split."""
TRIES = 2.5
"""Splits tried at a node, per root of the number of columns."""
PARTITION_ROWS = 600_000
"""Rows over all the partitions, which sets their number."""


@dataclass(frozen=True, eq=False)
class LearnedHistogram(Backend):
    name = "learned-histogram"
    out_of_bag = True

    volume: str = "ranks"
    """Or "rows": a box's share of all the rows, which makes p a density relative to that of the whole table."""
    fewest_rows: float = 0.0
    count: int = 0
    period: int = 3
    seed: int = 0
    ranks: tuple[Floats, ...] = ()
    """For each column, its `rank_knots`."""
    cells: dict[str, Any] | None = None
    """The fields of `Partitions`."""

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
        """Nodes x classes, sparse."""
        from scipy.sparse import csr_array

        held = Bags(self.period, self.seed).holds(sample.keys, np.arange(self.count))
        held &= np.isfinite(sample.points).all(axis=1, keepdims=True)
        rows, own = [np.flatnonzero(each) for each in held.T], self.partitions
        nodes = map_pieces(
            lambda t: own.separated[t].boxes_of(sample.points[rows[t]], ~sample.numeric) + own.roots[t],
            range(self.count),
        )
        every, shape = np.concatenate(rows), (len(own.columns), own.labels.max() + 1)
        return csr_array((sample.counts[every], (np.concatenate(nodes), sample.labels[every])), shape)

    def with_tally(self, tally: Any, shares: Floats) -> Self:
        own = self.partitions
        both = tally + type(tally)((own.counts * shares[own.labels], (own.entry_nodes, own.labels)), tally.shape)
        in_box = np.diff(both.indptr)[own.columns < 0]
        return replace(
            self, cells=_fields_of(own.compact(own.sizes, own.columns, own.cuts, in_box, both.indices, both.data))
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
        """Returns these settings with only the first `count` partitions."""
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
        measured = len(self.ranks) == sample.width and all(map(are_rank_knots, self.ranks))
        return (
            (measured if self.volume == "ranks" else self.volume == "rows" and not self.ranks)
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
    """Each cut moves midway between the training values beside it, so that a value's whole share lies on one side."""
    cuts, columns = partitions.cuts.copy(), partitions.columns[partitions.columns >= 0]
    for column, own in _by_column(columns):
        if sample.numeric[column]:
            values = np.unique(sample.points[:, column])
            above = values.searchsorted(cuts[own], "right").clip(1, len(values) - 1)
            cuts[own] = values[above - 1] / 2 + values[above] / 2
    return replace(partitions, cuts=cuts)


def _by_column(columns: Ints) -> Iterator[tuple[int, Ints]]:
    parts = np.split(columns.argsort(kind="stable"), np.bincount(columns).cumsum()[:-1])
    return ((column, own) for column, own in enumerate(parts) if len(own))


class _Boxes(Density):
    settings: LearnedHistogram

    def __init__(self, settings: LearnedHistogram, sample: Sample) -> None:
        super().__init__(settings, sample)
        self._partitions = partitions = settings.partitions
        self._totals = np.bincount(partitions.labels, partitions.counts, len(sample.classes))
        self._total = self._totals.sum()
        self._share = settings.count * float(sample.held.min()) / self._total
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
        own = self.sample.rows(rows)
        return self._scored(own.points, own.keys)

    def _scored(self, points: Floats, keys: Hashes | None) -> Floats:
        """With `keys`, by only the partitions whose bags lack them."""
        bags, categorical = Bags(self.settings.period, self.settings.seed), ~self.sample.numeric
        used, every = None, np.arange(self.settings.count)
        if keys is not None:
            # A bag that drew none of a few groups was given every row.
            used = ~bags.holds(keys, every) & bags.holds(np.unique(self.sample.keys)[:1000], every).any(axis=0)

        def part(span: slice) -> Floats:
            own = None if used is None else used[span]
            return self._partitions.weighted_counts(points[span], categorical, self._shares, len(self._totals), own)

        counts = part(slice(None)) if len(points) <= 1024 else np.vstack(map_pieces(part, spans(len(points), 1024)))
        if used is not None:
            counts /= used.mean(axis=1, keepdims=True).clip(1e-9)
        # Each class also gets one row's worth of the whole table's density, so that a pure box rules none out.
        total, share = self._total, self._share
        densities = (counts / self._totals + share * counts.sum(axis=1, keepdims=True) / total) / (1 + share)
        columns = zip(self.settings.ranks, points.T, strict=False)
        slopes = (np.where(np.isnan(values), 0, log_slopes(knots, values)) for knots, values in columns)
        result: Floats = log(densities) + sum(slopes, np.zeros(len(points)))[:, None]
        return result


def _shares_of_volume(partitions: Partitions, ranks: Sequence[Floats], levels: Ints) -> Floats:
    """Each node's share of its parent's volume."""
    splits = np.flatnonzero(partitions.columns >= 0)
    halves, columns = partitions.first_half[splits], partitions.columns[splits]
    parents = np.full(len(partitions.columns), -1)
    parents[halves] = parents[halves + 1] = splits
    # For each split, the share of its column below the cut, or that of its level.
    cut_shares = np.zeros(len(partitions.columns))
    for column, own in _by_column(columns):
        start, end = (np.interp(partitions.cuts[own] + step, *ranks[column]) for step in (0, 1))
        cut_shares[splits[own]] = end - start if levels[column] else start
    low, high, left = np.zeros(len(splits)), np.ones(len(splits)), np.ones(len(splits))
    # Each split's range in its own column, from the splits above it in that column.
    pending, nodes = np.arange(len(splits)), splits
    while len(pending := pending[parents[nodes] >= 0]):
        nodes = nodes[parents[nodes] >= 0]
        above = parents[nodes]
        same, second = partitions.columns[above] == columns[pending], nodes != partitions.first_half[above]
        for side, limit, pick in ((second, low, np.maximum), (~second, high, np.minimum)):
            limit[pending[same & side]] = pick(limit[pending[same & side]], cut_shares[above[same & side]])
        left[pending[same]] -= cut_shares[above[same]]
        nodes = above
    among_levels = cut_shares[splits] / left.clip(1e-12)
    of_range = (cut_shares[splits] - low) / (high - low).clip(1e-12)
    first = np.where(levels[columns] > 0, among_levels, of_range).clip(1e-9, 1 - 1e-9)
    shares = np.ones(len(partitions.columns))
    shares[halves], shares[halves + 1] = first, 1 - first
    return shares
