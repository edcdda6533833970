"""p(x | c) / p(x) is proportional to the product over grids t of exp(v_tc(x)).

Each grid is a histogram of what the product so far gets wrong: v is a Newton step on the log loss in x's cell. So the
posterior is that of gradient-boosted oblivious trees. One product is grown without each fold of the plan, until the
rows that they left out stop gaining, and the density is their geometric mean.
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

CUTS, RATE, RIDGE = 5, 0.25, 4.0
MOST_ROUNDS, STRIDE, PATIENCE = 300, 10, 2
LEAST_GAIN = 2e-4
"""In log loss, for a stride of rounds to be worth its time."""
ROW_SHARE, MOST_DRAWN, COLUMN_SHARE, MOST_TRIED = 0.85, 12_000, 0.7, 24
"""What one grid chooses its cuts from."""
GROUPED_ROW_SHARE = 0.7
"""The rows of a group echo each other, so grids need smaller draws of them to differ."""
LUCK = 0.2
"""The spread of a random factor on each column's gain, so that the grids differ."""
MOST_ROWS = 100_000
BINNINGS = 4
"""Of each column, with staggered edges. A grid draws one, so the product has that many times the bins at no cost."""


@dataclass(frozen=True, eq=False)
class BoostedHistogram(Backend):
    name = "boosted-histogram"

    folds: int = 3
    rounds: int = 0
    """Once these are known, learning again grows one product on every row."""
    sources: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """For each binning that a grid uses, the coordinate that its `edges` cut."""
    edges: Floats = field(default_factory=lambda: np.empty((0, UNKNOWN - 1)))
    columns: Ints = field(default_factory=lambda: np.empty((0, CUTS), np.int64))
    masks: Ints = field(default_factory=lambda: np.empty((0, CUTS), np.int64))
    counts: Floats = field(default_factory=lambda: np.empty((0, 2**CUTS), np.float32))
    values: Floats = field(default_factory=lambda: np.empty((0, 2**CUTS, 1), np.float32))
    """Grids x cells x classes, product after product. Of two classes, only the second has any."""

    def learned(self, sample: Sample, rng: np.random.Generator) -> Self:
        priors, folds = sample.priors, 1 if self.rounds else self.folds
        if len(sample) > MOST_ROWS:
            chances = (MOST_ROWS / len(priors) / np.bincount(sample.labels)).clip(MOST_ROWS / len(sample), 1)
            sample = sample.reweighted(1 / chances[sample.labels]).rows(
                rng.random(len(sample)) < chances[sample.labels]
            )
        edges = np.stack([_edges(*column) for column in zip(sample.points.T, sample.levels, strict=True)], axis=1)
        bins, edges = np.vstack([binned(sample.points, own) for own in edges]), edges.reshape(-1, UNKNOWN - 1)
        table = Binned(bins, np.isfinite(edges).sum(axis=1) + 1, np.tile(~sample.numeric, BINNINGS))
        outs = [np.zeros(len(sample), bool) if self.rounds else ~sample.outside(fold, folds) for fold in range(folds)]
        products = [_Product(table, sample, out, own) for out, own in zip(outs, rng.spawn(folds), strict=True)]
        rounds = self.rounds or _best_rounds(products)
        grids = [grid for each in products for grid in each.grown_to(rounds).grids[:rounds]]
        columns, masks, counts, values = map(np.array, zip(*grids, strict=True))
        used = np.unique(columns)
        return type(self)(
            folds, rounds, used % sample.width, edges[used], used.searchsorted(columns), masks, counts, values
        )

    def log_ratios(self, points: Floats, fold: int | None = None) -> Floats:
        """By every product, or by the one that never saw this fold."""
        own = slice(None) if fold is None else slice(fold * self.rounds, (fold + 1) * self.rounds)
        points = points.take(self.sources, axis=1)
        sums = summed(points, self.edges, self.columns[own], self.masks[own], self.counts[own], self.values[own])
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
        shape, classes = (self.folds * self.rounds, self.columns.shape[-1]), len(sample.classes)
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
    """BINNINGS x edges, midway between neighbouring values and padded with infinity. Ties take only their one bin."""
    distinct, rows = (np.arange(levels), np.ones(levels)) if levels else np.unique(values, return_counts=True)
    edges, running = np.full((BINNINGS, UNKNOWN - 1), np.inf), rows.clip(max=len(values) / UNKNOWN).cumsum()
    for number, own in enumerate(edges):
        below = np.arange(min(len(distinct), UNKNOWN) - 1)
        if len(distinct) > UNKNOWN and not levels:
            shares = (below + (number + 0.5) / BINNINGS) / len(below)
            below = np.unique(running.searchsorted(running[-1] * shares).clip(max=len(distinct) - 2))
        own[: len(below)] = distinct[below] / 2 + distinct[below + 1] / 2
    return edges


class _Product:
    """It grows on the rows that are not `out`."""

    def __init__(self, table: Binned, sample: Sample, out: np.ndarray, rng: np.random.Generator) -> None:
        self._table = table
        self._rng = rng
        self._row_share = ROW_SHARE if sample.groups is None else GROUPED_ROW_SHARE
        unit = sample.independent_rows / sample.counts.sum()
        # Natural repeats of a row that is held out stay in.
        self._weights = unit * (sample.counts - out * (sample.held if sample.groups is None else sample.counts))
        self.tested = unit * sample.counts * out
        self._support = sample.support and sample.support.scaled(self._weights / (unit * sample.counts))
        self._seen = np.flatnonzero(self._weights > 1e-12)
        self._chances = Chances(sample.priors, sample.labels, self._weights)
        observed = self._chances.observed
        self._orders = np.tile(np.arange(BINS, dtype=np.uint8), (len(observed), len(table.bins), 1))
        # Levels go in the order of one class's share of their rows, a different class in each round.
        for column in np.flatnonzero(table.categorical):
            bins, size = table.bins[column], table.sizes[column]
            for orders, own, prior in zip(self._orders, observed, sample.priors[self._chances.free], strict=True):
                excess = np.bincount(bins, own - self._weights * prior, size)
                orders[column, :size] = (excess / (np.bincount(bins, self._weights, size) + 10)).argsort(kind="stable")
        self.grids: list[tuple[Ints, Ints, Floats, Floats]] = []

    def grown_to(self, rounds: int) -> Self:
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
                few = self._support.of_cells(cells, 2**CUTS) < ENOUGH
                values[:, few] = counts[few] = 0
            self._chances.multiply(cells, np.exp(values, dtype=float))
            self.grids.append((columns, masks, counts.astype(np.float32), values.T.copy()))
        return self

    def loss(self) -> float:
        return -float(self.tested @ np.log(self._chances.of_true_classes().clip(1e-300)))


def _best_rounds(products: list[_Product]) -> int:
    losses, rows = list[float](), max(1e-9, sum(each.tested.sum() for each in products))
    while len(losses) * STRIDE < MOST_ROUNDS and (not losses or len(losses) - np.argmin(losses) <= PATIENCE):
        total = sum(map_pieces(lambda each: each.grown_to(STRIDE * (len(losses) + 1)).loss(), products))
        losses.append(total / rows + LEAST_GAIN * len(losses))
    return STRIDE * (1 + int(np.argmin(losses)))
