"""This backend learns a ratio of two densities as a product of small histograms, each of which moves one way.

    p(x | second class) / p(x | first class) = the product over grids t of exp(v_t(x))

Each grid is a histogram of what the product so far gets wrong, as in the boosted histogram. Its Newton steps are put in
the promised order before it joins the product. Beyond the training range a row stays in the outermost cells.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from kdeclf.densities.boxes.chances import Chances
from kdeclf.densities.boxes.grids import BINS, UNKNOWN, Binned, binned, summed
from kdeclf.densities.one_way.ordering import evened, in_order, ordered_pairs
from kdeclf.densities.one_way.ratio import OneWayRatio
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, Mask, within
from kdeclf.numerics.support import ENOUGH
from kdeclf.numerics.threads import map_pieces

RATE = 0.2
"""Each grid takes this share of a full Newton step."""
RIDGE = 4.0
"""This is added to a cell's curvature, so that a cell of few rows takes a small step."""
MOST_ROUNDS = 400
STRIDE = 10
"""This many grids are added between two looks at the held-out rows."""
PATIENCE = 3
"""Growing stops after this many strides without a gain."""
LEAST_GAIN = 1e-4
"""A stride must lower the log loss by this much to be worth its time."""
ROW_SHARE = 0.7
MOST_DRAWN = 12_000
COLUMN_SHARE = 0.7
MOST_TRIED = 24
"""These four constants say how many rows and coordinates one grid chooses its cuts from."""
LUCK = 0.2
"""This is the spread of a random factor on each coordinate's gain, which makes the grids differ."""


class Grid(NamedTuple):
    """A grid is one histogram.

    Each of its cuts has a coordinate and a mask of bins, and each cell has a count and a value.
    """

    columns: Ints
    masks: Ints
    counts: Floats
    values: Floats


@dataclass(frozen=True, eq=False)
class OneWayCells(OneWayRatio):
    """These settings hold one product of grids for each fold, learned without that fold.

    Here the second class is commonest in the middle, but the ratio may never fall:

    >>> x = np.arange(120.0)[:, None]
    >>> labels = ((x[:, 0] > 40) & (x[:, 0] < 100)).astype(int)
    >>> sample, _ = Sample.merged(x, labels, np.ones(120), np.array([0]))
    >>> density = OneWayCells(np.array([1]), cuts=2).fit(sample)
    >>> low, middle, high = density.log_density(np.array([[10.0], [70.0], [110.0]]))[:, 1].tolist()
    >>> low < 0 < middle <= high
    True
    """

    name = "one-way-cells"

    cuts: int = 5
    """Each grid has this many cuts, and so 2 ** cuts cells."""
    sources: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """For each binning that a grid uses, this is the coordinate that its `edges` cut."""
    edges: Floats = field(default_factory=lambda: np.empty((0, UNKNOWN - 1)))
    columns: Ints = field(default_factory=lambda: np.empty((0, 0), np.int64))
    masks: Ints = field(default_factory=lambda: np.empty((0, 0), np.int64))
    """`columns` and `masks` are grids x cuts, product after product. `columns` holds positions among the binnings."""
    counts: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32))
    values: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32))
    """`counts` and `values` are grids x cells."""

    @property
    def is_learned(self) -> bool:
        return len(self.values) > 0

    def learned(self, sample: Sample, rng: np.random.Generator) -> Self:
        products = [_Product(self, sample, fold, fold_rng) for fold, fold_rng in enumerate(rng.spawn(self.folds))]
        rounds = _best_rounds(products)
        grids = [grid for product in products for grid in product.grids[:rounds]]
        columns, masks, counts, values = map(np.array, zip(*grids, strict=True))
        # Each product has its own binning of every coordinate.
        binnings = columns + sample.width * np.arange(self.folds).repeat(rounds)[:, None]
        used = np.unique(binnings)
        return replace(
            self,
            sources=used % sample.width,
            edges=np.vstack([product.edges for product in products])[used],
            columns=used.searchsorted(binnings),
            masks=masks,
            counts=counts,
            values=values,
        )

    def log_ratios(self, points: Floats, folds: range) -> Floats:
        """Return each row's log ratio, averaged over the products that were learned without these folds.

        An unknown value of a promised coordinate is taken at the centre of its scale. Any other is averaged out.
        """
        rounds = len(self.values) // self.folds
        grids = slice(folds.start * rounds, folds.stop * rounds)
        points = np.where(np.isnan(points) & (self.directions != 0), 0, points).take(self.sources, axis=1)
        sums = summed(
            points, self.edges, self.columns[grids], self.masks[grids], self.counts[grids], self.values[grids, :, None]
        )
        return sums[:, 0] / len(folds)

    def for_folds(self, sample: Sample) -> Self:
        return type(self)(self.directions, cuts=self.cuts)

    def suits(self, sample: Sample) -> bool:
        grids = len(self.values)
        return (
            super().suits(sample)
            and type(self.cuts) is int
            and 0 < self.cuts <= 8
            and grids % self.folds == 0
            and self.edges.dtype == np.float64
            and self.counts.dtype == self.values.dtype == np.float32
            and self.columns.dtype == self.masks.dtype == np.int64
            and within(self.sources, (self.sources.size,), 0, sample.width - 1, "i")
            and self.edges.shape == (self.sources.size, UNKNOWN - 1)
            and bool((self.edges[:, 1:] >= self.edges[:, :-1]).all())
            and within(self.columns, (grids, self.cuts), 0, self.sources.size - 1, "i")
            and within(self.masks, (grids, self.cuts), 0, kind="i")
            and within(self.counts, (grids, 2**self.cuts), 0, 1e30)
            and within(self.values, (grids, 2**self.cuts), -1e3, 1e3)
        )

    def describe(self) -> dict[str, object]:
        return {"partitions": len(self.values), "cells": 2**self.cuts}


class _Product:
    """A product holds the grids that grow without one fold, and that are tested on it."""

    def __init__(self, settings: OneWayCells, sample: Sample, fold: int, rng: np.random.Generator) -> None:
        self.grids: list[Grid] = []
        stagger = (fold + 0.5) / settings.folds
        self.edges = np.array([_edges(*each, stagger) for each in zip(sample.points.T, sample.levels, strict=True)])
        self._settings = settings
        self._rng = rng
        self._table = Binned(
            binned(sample.points, self.edges), np.isfinite(self.edges).sum(axis=1) + 1, ~sample.numeric
        )

        held_out: Mask = ~sample.outside(fold, settings.folds)
        # When a row is held out, separate observations that happen to have its values stay in.
        kept = sample.counts - held_out * (sample.held if sample.groups is None else sample.counts)
        unit = sample.independent_rows / sample.counts.sum()
        weights = unit * kept
        self.tested = unit * sample.counts * held_out
        self._seen = np.flatnonzero(weights > 1e-12)
        self._support = sample.support and sample.support.scaled(kept / sample.counts)
        self._chances = Chances(sample.priors, sample.labels, weights)

        # Numbers are cut in their own order, and levels in the order of the second class's share of their rows.
        self._orders = np.tile(np.arange(BINS, dtype=np.uint8), (sample.width, 1))
        excess = weights * (sample.labels - sample.priors[1])
        for column in np.flatnonzero(sample.levels):
            bins = self._table.bins[column]
            size = self._table.sizes[column]
            shares = np.bincount(bins, excess, size) / (np.bincount(bins, weights, size) + 10)
            self._orders[column, :size] = shares.argsort(kind="stable")

    def grow(self) -> float:
        """Add a stride of grids, and return the summed log loss of the held-out rows."""
        for _ in range(STRIDE):
            self.grids.append(self._next_grid())
        return -float(self.tested @ np.log(self._chances.of_true_classes().clip(1e-300)))

    def _next_grid(self) -> Grid:
        columns, masks, cells = self._next_cuts()
        size = 2**self._settings.cuts
        (slopes,), (curvatures,), counts = self._chances.cell_sums(cells, size)
        if self._support is not None:
            too_small = self._support.of_cells(cells, size) < ENOUGH
            slopes[too_small] = curvatures[too_small] = counts[too_small] = 0
        steps = RATE * (slopes / (curvatures + RIDGE)).clip(-5, 5)
        # A cut's bit is set on its lower side, so setting it goes against the coordinate's direction.
        pairs = ordered_pairs(tuple((-self._settings.directions[columns]).tolist()))
        # An empty cell gives way to its neighbours.
        weights = np.where(counts > 0, curvatures + RIDGE, 1e-6)
        values = in_order(steps, weights, pairs).astype(np.float32)
        self._chances.multiply(cells, np.exp(values[None], dtype=float))
        return Grid(columns, masks, evened(counts, pairs).astype(np.float32), values)

    def _next_cuts(self) -> tuple[Ints, Ints, np.ndarray]:
        """Return the columns and masks that best fit a draw of the rows, and every row's cell."""
        rng = self._rng
        width = len(self.edges)
        share = min(ROW_SHARE, MOST_DRAWN / len(self._seen))
        rows = self._seen[rng.random(len(self._seen)) < share]
        tries = min(width, int(np.clip(COLUMN_SHARE * width, 6, max(MOST_TRIED, width**0.7))))
        tried = rng.permutation(width)[:tries]
        luck = np.exp(LUCK * rng.normal(size=(self._settings.cuts, tries)))
        return self._table.cut(self._orders, tried, rows, self._chances.drawn_slopes(rows), luck, RIDGE)


def _edges(values: Floats, levels: int, stagger: float) -> Floats:
    """Return a coordinate's edges, midway between neighbouring values and padded with infinity.

    Many values are cut at quantiles, which `stagger` shifts by a share of a bin. Ties take only their one bin.
    """
    distinct, rows = (np.arange(levels), np.ones(levels)) if levels else np.unique(values, return_counts=True)
    below = np.arange(min(len(distinct), UNKNOWN) - 1)
    if len(distinct) > UNKNOWN and not levels:
        running = rows.clip(max=len(values) / UNKNOWN).cumsum()
        places = running.searchsorted(running[-1] * (below + stagger) / len(below))
        below = np.unique(places.clip(max=len(distinct) - 2))
    edges = np.full(UNKNOWN - 1, np.inf)
    edges[: len(below)] = distinct[below] / 2 + distinct[below + 1] / 2
    return edges


def _best_rounds(products: list[_Product]) -> int:
    """Return the number of grids at which the held-out rows did best, after growing the products side by side."""
    rows = max(1e-9, sum(product.tested.sum() for product in products))
    losses: list[float] = []
    while len(losses) * STRIDE < MOST_ROUNDS and (not losses or len(losses) - np.argmin(losses) <= PATIENCE):
        losses.append(sum(map_pieces(_Product.grow, products)) / rows + LEAST_GAIN * len(losses))
    return STRIDE * (1 + int(np.argmin(losses)))
