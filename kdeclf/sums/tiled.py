"""This file sums kernels in NumPy: log of the sum over points p of weight(p) * profile(|q - p|), for many queries q.

Coordinates arrive centred and in units of the bandwidth. With each point stored as (p, |p|^2, 1), a
tile of squared distances is one matrix product. The tile fits the L2 cache, is turned into kernel
values in place and is reduced at once, so no rows-by-rows matrix ever exists.

The product loses about eps * |q|^2. Rows for which that could show are redone by direct differences.

A query is a position at which the kernels are summed, such as a row that is being scored.
"""

import math
from functools import cached_property

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.probability import log
from kdeclf.numerics.spatial import spatial_order
from kdeclf.numerics.threads import spans
from kdeclf.numerics.tiles import BLOCK, LEAF, TILE, augmented, query_columns, tiles
from kdeclf.sums.kernels import EDGE, Compact, Gaussian, Kernel, Student
from kdeclf.sums.leaves import Leaves, Reach
from kdeclf.sums.shortcuts import Grid, Moments, RunningSums, Shortcut

LARGEST_NORM = 1e5
"""Up to this |q|^2 the product's error stays below 1e-10."""
BITS = -0.5 / math.log(2)
"""A squared distance times this is the Gaussian's exponent in base two, which is cheaper than base e."""
LOWEST = -960.0
"""Exponents are kept above this: denormal results make exp2 eight times slower."""
SAFE = LOWEST + 160
"""A sum with a term above this exponent loses nothing to LOWEST."""


class TiledSum:
    """This holds weighted points, ready for a kernel to be summed over them."""

    def __init__(self, points: Floats, weights: Floats, kernel: Kernel) -> None:
        self.points = points
        self.weights = weights
        self.kernel = kernel

    def log_sums(self, queries: Floats, skip: Ints | None = None) -> Floats:
        """Return each query's log of the sum over the points of weight * profile.

        `skip` names a point to leave out for each query, or is -1. The query must lie on that point. Queries in
        `spatial_order` go fastest.
        """
        shortcut = self.shortcut(len(queries))
        if shortcut is None:
            return self._tiled(queries, skip)
        left_out = 0.0 if skip is None else np.where(skip < 0, 0.0, self.weights[skip])
        sums, trusted = shortcut.sums(queries, left_out)
        result = log(np.where(trusted, sums, 0.0))
        untrusted = np.flatnonzero(~trusted)
        untrusted = untrusted[spatial_order(queries[untrusted], BLOCK)]
        result[untrusted] = self._tiled(queries[untrusted], None if skip is None else skip[untrusted])
        return result

    def shortcut(self, queries: int) -> Shortcut | None:
        """Return a way to sum for this many queries without visiting the pairs, or None. It needs one or two
        dimensions.
        """
        size, width = self.points.shape
        if width == 1 and size > 2 * LEAF and not isinstance(self.kernel, Student):
            return self._line
        if width == 2 and isinstance(self.kernel, Gaussian) and self._grid.pays(queries):
            return self._grid
        return None

    @cached_property
    def _grid(self) -> Grid:
        return Grid(self.points, self.weights)

    @cached_property
    def _line(self) -> Shortcut:
        order = self.points[:, 0].argsort()
        line = self.points[order, 0], self.weights[order]
        return RunningSums(*line, self.kernel.power) if isinstance(self.kernel, Compact) else Moments(*line)

    @cached_property
    def _leaves(self) -> Leaves:
        return Leaves(self.points, self.weights)

    @cached_property
    def _rows(self) -> Floats:
        return augmented(self.points)

    @cached_property
    def _radius(self) -> float:
        return math.sqrt(np.einsum("ij,ij->i", self.points, self.points).max())

    @cached_property
    def _damped(self) -> Floats:
        """Return each point's weight times exp(-|p|^2 / 2)."""
        damped: Floats = self.weights * np.exp(-0.5 * np.einsum("ij,ij->i", self.points, self.points))
        return damped

    def _factored(self, columns: Floats, skip: Ints | None) -> Floats:
        """Return the Gaussian's log sums, for queries so near the origin that none of these factors can underflow:

        exp(-|q - p|^2 / 2) = exp(-|q|^2 / 2) exp(q.p) exp(-|p|^2 / 2)
        """
        sums = np.zeros(columns.shape[1])
        for span, tile in tiles(self.points, columns[:-2] * BITS, skip, -np.inf):
            sums += self._damped[span] @ np.exp2(tile, out=tile)
        result: Floats = log(sums) - columns[-1] / 2
        return result

    def _tiled(self, queries: Floats, skip: Ints | None) -> Floats:
        """Return the log sums by visiting the pairs, a block of queries at a time."""
        result = np.empty(len(queries))
        # Building leaves costs about as much as summing for a block of queries.
        prune = len(self.points) > 16 * LEAF and len(queries) >= BLOCK and not isinstance(self.kernel, Student)
        for span in spans(len(queries), max(BLOCK, TILE // len(self.points))):
            block = queries[span]
            block_skip = None if skip is None else skip[span]
            columns = query_columns(block)
            bound = (self._radius + math.sqrt(columns[-1].max())) ** 2
            # Among points a few bandwidths across, and more than a few dimensions, no leaf is far enough to skip.
            if isinstance(self.kernel, Gaussian) and bound * BITS > SAFE and (not prune or block.shape[1] > 4):
                result[span] = self._factored(columns, block_skip)
                continue
            if prune:
                reach = self._leaves.reach(block, columns, self.kernel.compact, block_skip)
            else:
                reach = Reach(self._rows, self.weights, block_skip, bound, np.full(len(self.points) // LEAF + 1, bound))
            result[span] = _block_sums(reach, block, columns, self.kernel)
        return result


def _block_sums(reach: Reach, queries: Floats, columns: Floats, kernel: Kernel) -> Floats:
    """Return the log sums of one block of queries. Those that rounding may have spoiled are redone by `_direct`."""
    norms = columns[-1]
    if not len(reach.rows):
        return np.full(len(queries), -np.inf)
    if isinstance(kernel, Compact):
        sums = _compact_sums(reach, queries, columns, kernel)
        on_edge = (sums > 0) & (sums < 1e-5 * (norms + 1) * reach.weights.max()) & (kernel.power > 0)
        result = log(sums)
        doubtful = on_edge | (norms > LARGEST_NORM)
    elif isinstance(kernel, Student):
        with np.errstate(all="ignore"):
            result = _student_log_sums(reach, columns, kernel)
            doubtful = ~np.isfinite(result) | (norms > 1e3 * LARGEST_NORM)
    else:
        with np.errstate(over="ignore", invalid="ignore"):
            result = _gaussian_log_sums(reach, columns * BITS)
            # Far from every point the error is small beside the result itself.
            doubtful = ~(norms <= LARGEST_NORM * np.maximum(1, -result))
    for row in np.flatnonzero(doubtful):
        result[row] = _direct(reach, queries[row], -1 if reach.skip is None else reach.skip[row], kernel)
    return result


def _gaussian_log_sums(reach: Reach, columns: Floats) -> Floats:
    """Return each query's log sum. `columns` are its `query_columns`, already multiplied by BITS."""
    sums = np.zeros(columns.shape[1])
    if reach.nearest * BITS > SAFE and len(reach.rows) > 1:
        in_range = reach.farthest.max() * BITS > LOWEST
        for span, tile in tiles(reach.rows, columns, reach.skip, LOWEST):
            if not in_range and reach.farthest[span.start // LEAF : span.stop // LEAF + 1].max() * BITS < LOWEST:
                tile.clip(LOWEST, np.inf, out=tile)
            sums += reach.weights[span] @ np.exp2(tile, out=tile)
        return np.log(sums)
    # Some sum could underflow, so each row is taken relative to its largest term so far.
    shift = np.full(len(sums), -np.finfo(float).max)
    for span, tile in tiles(reach.rows, columns, reach.skip, -np.inf):
        if not reach.weights[span][-1]:
            tile[reach.weights[span] == 0] = -np.inf
        higher = np.maximum(shift, tile.max(axis=0))
        tile -= higher
        tile.clip(LOWEST, 0, out=tile)
        sums = sums * np.exp2(shift - higher) + reach.weights[span] @ np.exp2(tile, out=tile)
        shift = higher
    return np.where(shift > -np.finfo(float).max, log(sums) + shift * math.log(2), -np.inf)


def _student_log_sums(reach: Reach, columns: Floats, kernel: Student) -> Floats:
    sums = np.zeros(columns.shape[1])
    bases = columns / kernel.freedom
    bases[-1] += 1
    for span, tile in tiles(reach.rows, bases, reach.skip, np.inf):
        sums += reach.weights[span] @ kernel.of_reciprocal(np.reciprocal(tile, out=tile))
    return np.log(sums)


def _compact_sums(reach: Reach, queries: Floats, columns: Floats, kernel: Compact) -> Floats:
    """Return each query's sum, not its log."""
    sums = np.zeros(len(queries))
    # A square root magnifies the product's error near zero.
    near = min(1e-2, 1e-10 * (1 + columns[-1].max()) ** 2) if kernel.power == 1 else None
    for span, tile in tiles(reach.rows, columns, reach.skip, 2.0):
        if near is not None and tile.min() < near:
            points, rows = np.nonzero(tile < near)
            tile[points, rows] = np.square(reach.rows[span][points, :-2] - queries[rows]).sum(axis=1)
        sums += reach.weights[span] @ kernel.profile(tile)
    return sums


def _direct(reach: Reach, query: Floats, skip: int, kernel: Kernel) -> float:
    """Return one query's log sum by direct differences, which is slow but accurate."""
    differences = reach.rows[:, :-2] - query
    squared = np.einsum("ij,ij->i", differences, differences)
    squared[reach.weights == 0] = np.inf
    if skip >= 0:
        squared[skip] = np.inf
    if isinstance(kernel, Compact):
        squared[np.abs(squared - 1) < EDGE] = 1
        return float(log(reach.weights @ kernel.profile(squared)))
    terms = kernel.log_profile(squared)
    top = float(terms.max())
    if top == -math.inf:
        return top
    return math.log(reach.weights @ np.exp2(np.maximum((terms - top) / math.log(2), LOWEST))) + top
