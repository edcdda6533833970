"""This file holds the boosted histogram, a product of many small histograms that are called grids.

    p(x | c) / p(x) is proportional to the product over grids t of exp(v_tc(x))
    v_tc(x) = RATE * (sum of slopes) / (sum of curvatures + RIDGE), over the rows in x's cell of grid t

Each grid is a histogram of what the product so far gets wrong: v is a Newton step on the log loss (see chances.py).
So the posterior is that of gradient-boosted oblivious trees. One product is grown without each fold, until the
held-out rows stop gaining, and the density is the geometric mean of these products.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from kdeclf.densities.base import Backend, Density
from kdeclf.densities.boxes.chances import Chances
from kdeclf.densities.boxes.grids import BINS, UNKNOWN, Binned, binned, summed
from kdeclf.densities.estimates import Estimates, check_fitted, check_names
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, within
from kdeclf.numerics.support import ENOUGH
from kdeclf.numerics.threads import map_pieces, spans

CUTS = 5
"""A grid has this many cuts, and so 2^CUTS cells."""
RATE = 0.25
"""This is the learning rate: the share of each Newton step that is taken."""
RIDGE = 4.0
"""This is added to a cell's curvature, so that a cell of few rows takes a small step."""
MOST_ROUNDS = 300
"""A product has at most this many grids. A round adds one."""
STRIDE = 10
"""This is the number of rounds in a stride. The held-out log loss is measured after each stride."""
PATIENCE = 2
"""Growing stops after this many strides without a new lowest loss."""
LEAST_GAIN = 2e-4
"""A stride must lower the held-out log loss by this much to be worth its time."""
ROW_SHARE = 0.85
"""A grid chooses its cuts from this share of the rows, and from about MOST_DRAWN at most."""
MOST_DRAWN = 12_000
COLUMN_SHARE = 0.7
"""A grid tries this share of the columns. MOST_TRIED caps their number, except in very wide tables."""
MOST_TRIED = 24
"""The cap on the columns that a grid tries is this or width^0.7, whichever is larger."""
GROUPED_ROW_SHARE = 0.7
"""This replaces ROW_SHARE where rows have groups. A group's rows are alike, so grids need smaller draws to differ."""
LUCK = 0.2
"""This is the standard deviation of the log of a random factor on each column's gain, which makes the grids differ."""
MOST_ROWS = 100_000
"""A longer sample is thinned at random. Small classes lose the fewest rows."""
BINNINGS = 4
"""Each column is binned this many times, with staggered edges. A grid draws one, so finer bins cost nothing."""


@dataclass(frozen=True, eq=False)
class BoostedHistogram(Backend):
    """These are the settings of a boosted histogram and, once learned, its grids.

    Here 16 rows of the first class are at 0, and 16 of the second at 1. Every chance starts at 1/2, so the cell of 1
    has the slope 16 / 2 and the curvature 16 / 4. One grid gives v = 0.25 * 8 / (4 + 4), and the second class is
    exp(0.25) times as dense there as the first.

    >>> rows = np.repeat([[0.0], [1.0]], 16, axis=0)
    >>> sample = Sample(rows, labels=np.repeat([0, 1], 16), counts=np.ones(32), held=np.ones(32), levels=np.array([0]))
    >>> density = BoostedHistogram(rounds=1).fit(sample)
    >>> np.exp(density.log_density(np.array([[1.0]]))).round(3).tolist()
    [[1.0, 1.284]]
    """

    name = "boosted-histogram"

    folds: int = 3
    rounds: int = 0
    """This is the number of grids in a product, or 0 to tune it. If it is given, one product is grown on all rows."""
    sources: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """For each binning that a grid uses, this is the sample's column that its `edges` cut."""
    edges: Floats = field(default_factory=lambda: np.empty((0, UNKNOWN - 1)))
    columns: Ints = field(default_factory=lambda: np.empty((0, CUTS), np.int64))
    """This is the binning that each cut reads, as grids x cuts."""
    masks: Ints = field(default_factory=lambda: np.empty((0, CUTS), np.int64))
    """For each of grids x cuts, this has a bit set for every bin on one side of the cut."""
    counts: Floats = field(default_factory=lambda: np.empty((0, 2**CUTS), np.float32))
    """This is the weight of the training rows in each cell, as grids x cells."""
    values: Floats = field(default_factory=lambda: np.empty((0, 2**CUTS, 1), np.float32))
    """This is v as grids x cells x classes, one product after another. Of two classes, only the second is stored."""

    def learned(self, sample: Sample, rng: np.random.Generator) -> Self:
        priors = sample.priors
        folds = 1 if self.rounds else self.folds
        if len(sample) > MOST_ROWS:
            chances = (MOST_ROWS / len(priors) / np.bincount(sample.labels)).clip(MOST_ROWS / len(sample), 1)
            drawn = rng.random(len(sample)) < chances[sample.labels]
            sample = sample.reweighted(1 / chances[sample.labels]).rows(drawn)
        edges = np.stack([_edges(*column) for column in zip(sample.points.T, sample.levels, strict=True)], axis=1)
        bins = np.vstack([binned(sample.points, binning) for binning in edges])
        edges = edges.reshape(-1, UNKNOWN - 1)
        table = Binned(bins, np.isfinite(edges).sum(axis=1) + 1, np.tile(~sample.numeric, BINNINGS))
        held_out_by_fold = [
            np.zeros(len(sample), bool) if self.rounds else ~sample.outside(fold, folds) for fold in range(folds)
        ]
        products = [
            _Product(table, sample, held_out, fold_rng)
            for held_out, fold_rng in zip(held_out_by_fold, rng.spawn(folds), strict=True)
        ]
        rounds = self.rounds or _best_rounds(products)
        grids = [grid for product in products for grid in product.grown_to(rounds).grids[:rounds]]
        columns, masks, counts, values = map(np.array, zip(*grids, strict=True))
        used = np.unique(columns)
        return type(self)(
            folds, rounds, used % sample.width, edges[used], used.searchsorted(columns), masks, counts, values
        )

    def log_ratios(self, points: Floats, fold: int | None = None) -> Floats:
        """Return log(p(x

        c) / p(x)) as rows x classes, up to a constant in each row.

        It is the mean over all products or, with `fold`, that of the product which never saw that fold.
        """
        grids = slice(None) if fold is None else slice(fold * self.rounds, (fold + 1) * self.rounds)
        points = points.take(self.sources, axis=1)
        sums = summed(
            points, self.edges, self.columns[grids], self.masks[grids], self.counts[grids], self.values[grids]
        )
        sums /= self.folds if fold is None else 1
        return np.hstack([0 * sums, sums]) if sums.shape[1] == 1 else sums

    def fit(self, sample: Sample) -> Density:
        return _Grids(self if len(self.edges) else self.learned(sample, np.random.default_rng(0)), sample)

    def restore(self, sample: Sample, estimates: Estimates) -> Density:
        check_fitted(self.name, len(self.edges) > 0)
        check_names(estimates)
        return _Grids(self, sample)

    def for_folds(self, sample: Sample) -> Self:
        return type(self)(rounds=self.rounds)

    def suits(self, sample: Sample) -> bool:
        shape = (self.folds * self.rounds, self.columns.shape[-1])
        classes = len(sample.classes)
        return (
            all(type(number) is int and number > 0 for number in (self.folds, self.rounds))
            and [each.dtype.char for each in (self.edges, self.counts, self.values)] == [*"dff"]
            and self.columns.dtype == self.masks.dtype == np.int64
            and within(self.sources, (self.sources.size,), 0, sample.width - 1, "i")
            and self.edges.shape == (self.sources.size, UNKNOWN - 1)
            and bool((self.edges[:, 1:] >= self.edges[:, :-1]).all() and 0 < shape[1] <= 8)
            and within(self.columns, shape, 0, self.sources.size - 1, "i")
            and within(self.masks, shape, 0, kind="i")
            and within(self.counts, (shape[0], 2 ** shape[1]), 0, 1e30)
            and within(self.values, (*self.counts.shape, classes if classes > 2 else 1), -1e3, 1e3)
        )

    def describe(self) -> dict[str, object]:
        return {"bandwidth": "learned", "partitions": len(self.columns), "cells": self.counts.shape[1]}


class _Grids(Density):
    settings: BoostedHistogram

    @property
    def takes_unknown(self) -> bool:
        return True

    def log_density(self, points: Floats) -> Floats:
        if len(points) <= 1024:
            return self.settings.log_ratios(points)
        return np.vstack(map_pieces(lambda span: self.settings.log_ratios(points[span]), spans(len(points), 1024)))


def _edges(values: Floats, levels: int) -> Floats:
    """Return one column's bin edges as BINNINGS x edges, midway between neighbouring values and padded with infinity.

    A common value counts for no more than one bin's worth of rows, so that it does not use up the edges.
    """
    distinct, rows = (np.arange(levels), np.ones(levels)) if levels else np.unique(values, return_counts=True)
    edges = np.full((BINNINGS, UNKNOWN - 1), np.inf)
    running = rows.clip(max=len(values) / UNKNOWN).cumsum()
    for number, binning_edges in enumerate(edges):
        below = np.arange(min(len(distinct), UNKNOWN) - 1)
        if len(distinct) > UNKNOWN and not levels:
            shares = (below + (number + 0.5) / BINNINGS) / len(below)
            below = np.unique(running.searchsorted(running[-1] * shares).clip(max=len(distinct) - 2))
        binning_edges[: len(below)] = distinct[below] / 2 + distinct[below + 1] / 2
    return edges


class _Product:
    """This is one product of grids, which grows on the rows that are not `held_out`."""

    def __init__(self, table: Binned, sample: Sample, held_out: np.ndarray, rng: np.random.Generator) -> None:
        self._table = table
        self._rng = rng
        self._row_share = ROW_SHARE if sample.groups is None else GROUPED_ROW_SHARE
        unit = sample.independent_rows / sample.counts.sum()
        # When a row is held out, separate observations that happen to have its values stay in.
        self._weights = unit * (sample.counts - held_out * (sample.held if sample.groups is None else sample.counts))
        self.tested = unit * sample.counts * held_out
        """This is each row's weight in the held-out loss."""
        self._support = sample.support and sample.support.scaled(self._weights / (unit * sample.counts))
        self._seen = np.flatnonzero(self._weights > 1e-12)
        self._chances = Chances(sample.priors, sample.labels, self._weights)
        observed = self._chances.observed
        self._orders = np.tile(np.arange(BINS, dtype=np.uint8), (len(observed), len(table.bins), 1))
        # Levels go in the order of one class's share of their rows, a different class in each round.
        for column in np.flatnonzero(table.categorical):
            bins = table.bins[column]
            size = table.sizes[column]
            for orders, class_weights, prior in zip(
                self._orders, observed, sample.priors[self._chances.free], strict=True
            ):
                excess = np.bincount(bins, class_weights - self._weights * prior, size)
                orders[column, :size] = (excess / (np.bincount(bins, self._weights, size) + 10)).argsort(kind="stable")
        self.grids: list[tuple[Ints, Ints, Floats, Floats]] = []
        """Each grid is its cuts' columns and masks, and its cells' counts and values."""

    def grown_to(self, rounds: int) -> Self:
        """Return this product after adding grids until it has at least `rounds` of them."""
        width = len(self._table.bins) // BINNINGS
        share = min(self._row_share, MOST_DRAWN / len(self._seen))
        tries = min(width, int(np.clip(COLUMN_SHARE * width, 6, max(MOST_TRIED, width**0.7))))
        while len(self.grids) < rounds:
            rows = self._seen.compress(self._rng.random(len(self._seen), np.float32) < share)
            luck = np.exp(LUCK * self._rng.normal(size=(CUTS, tries)))
            tried = self._rng.permutation(width)[:tries] + width * self._rng.integers(BINNINGS, size=tries)
            orders = self._orders[len(self.grids) % len(self._orders)]
            columns, masks, cells = self._table.cut(orders, tried, rows, self._chances.drawn_slopes(rows), luck, RIDGE)
            slopes, curvatures, counts = self._chances.cell_sums(cells, 2**CUTS)
            values = (RATE * (slopes / (curvatures + RIDGE)).clip(-5, 5)).astype(np.float32)
            if self._support is not None:
                unsupported = self._support.of_cells(cells, 2**CUTS) < ENOUGH
                values[:, unsupported] = counts[unsupported] = 0
            self._chances.multiply(cells, np.exp(values, dtype=float))
            self.grids.append((columns, masks, counts.astype(np.float32), values.T.copy()))
        return self

    def loss(self) -> float:
        """Return the weighted sum of the held-out rows' log losses."""
        return -float(self.tested @ np.log(self._chances.of_true_classes().clip(1e-300)))


def _best_rounds(products: list[_Product]) -> int:
    """Return the number of rounds with the lowest held-out loss. The products are grown as far as is needed."""
    losses = list[float]()
    rows = max(1e-9, sum(product.tested.sum() for product in products))
    while len(losses) * STRIDE < MOST_ROUNDS and (not losses or len(losses) - np.argmin(losses) <= PATIENCE):
        total = sum(map_pieces(lambda product: product.grown_to(STRIDE * (len(losses) + 1)).loss(), products))
        losses.append(total / rows + LEAST_GAIN * len(losses))
    return STRIDE * (1 + int(np.argmin(losses)))
