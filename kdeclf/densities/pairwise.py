"""The hot loop: log of the sum over points p of weight(p) * profile(|q - p|), for many queries q.

Coordinates arrive centred and in units of the bandwidth. With each point stored as (p, |p|^2, 1), a
tile of squared distances is one matrix product. The tile fits the L2 cache, is turned into kernel
values in place and is reduced at once, so no rows-by-rows matrix ever exists.

Points are grouped in compact leaves. A block of queries skips the leaves that lie outside a compact
kernel, or whose Gaussian tails together stay below TOLERANCE of the smallest sum in the block.

The product loses about eps * |q|^2. Rows for which that could show are redone by direct differences.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kdeclf.arrays import Floats, Ints
from kdeclf.densities.kernels import EDGE, Compact, Kernel, Student
from kdeclf.densities.line import Line
from kdeclf.densities.partition import spatial_order
from kdeclf.parallel import spans
from kdeclf.probability import log

BLOCK = 128
TILE = 65536
LEAF = 64
TOLERANCE = 1e-11
LARGEST_NORM = 1e5
"""Up to this |q|^2 the product's error stays below 1e-10."""
BITS = -0.5 / math.log(2)
"""Turns a squared distance into a power of two, which is cheaper than a power of e."""
LOWEST = -960.0
"""Exponents are kept above this: denormal results make exp2 eight times slower."""


def augmented(points: Floats) -> Floats:
    """Rows (p, |p|^2, 1). Times `probes(q)` they give squared distances, points x queries."""
    return np.column_stack([points, np.einsum("ij,ij->i", points, points), np.ones(len(points), points.dtype)])


def probes(queries: Floats) -> Floats:
    columns = np.empty((queries.shape[1] + 2, len(queries)), queries.dtype)
    columns[:-2], columns[-2], columns[-1] = -2 * queries.T, 1, np.einsum("ij,ij->i", queries, queries)
    return columns


def aligned(rows: int, columns: int, precision: type[np.floating] = np.float64) -> Floats:
    """An empty tile that starts on a cache line, which NumPy does not promise. It runs a tenth faster."""
    spare = np.empty(rows * columns + 16, precision)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + rows * columns].reshape(rows, columns)


@dataclass(frozen=True)
class _Reach:
    """The points that matter to one block of queries."""

    rows: Floats
    weights: Floats
    skip: Ints | None
    nearest: float
    """No query's nearest point is farther than this, squared."""
    farthest: Floats
    """Per leaf, a bound on the squared distance to any query."""

    def tiles(self, columns: Floats, blank: float) -> Iterator[tuple[slice, Floats]]:
        """Products with `columns`, where each query's skipped point is set to `blank`."""
        size = max(LEAF, TILE // columns.shape[1] // LEAF * LEAF)
        buffer = aligned(min(size, len(self.rows)), columns.shape[1])
        for span in spans(len(self.rows), size):
            tile = np.matmul(self.rows[span], columns, out=buffer[: span.stop - span.start])
            if self.skip is not None:
                hit = np.flatnonzero((self.skip >= span.start) & (self.skip < span.stop))
                tile[self.skip[hit] - span.start, hit] = blank
            yield span, tile


class _Leaves:
    def __init__(self, points: Floats, weights: Floats) -> None:
        order = spatial_order(points, LEAF)
        self.position = np.argsort(order)
        spare = -len(order) % LEAF
        self.rows = augmented(points[np.pad(order, (0, spare), "edge")]).reshape(-1, LEAF, points.shape[1] + 2)
        self.weights = np.pad(weights[order], (0, spare)).reshape(-1, LEAF)
        self.low, self.high = self.rows[..., :-2].min(axis=1), self.rows[..., :-2].max(axis=1)
        self.radius = np.sqrt(self.rows[..., -2].max(axis=1))
        self.margin = 2 * math.log(weights.sum() / weights.min() / TOLERANCE)

    def reach(self, queries: Floats, columns: Floats, kernel: Kernel, skip: Ints | None) -> _Reach:
        low, high = queries.min(axis=0), queries.max(axis=0)
        gaps = np.maximum(self.low - high, low - self.high).clip(0)
        closest = np.einsum("ij,ij->i", gaps, gaps)
        position = None if skip is None else np.where(skip < 0, -1, self.position[skip])
        nearest = 0.0 if isinstance(kernel, Compact) else self._nearest(columns, closest, position)
        keep = np.flatnonzero(closest <= (1 + EDGE if isinstance(kernel, Compact) else nearest + self.margin))
        # Copying costs more than a few needless leaves do.
        kept = slice(None) if len(keep) > 0.95 * len(closest) else keep
        if position is not None and kept is keep:
            slot = np.full(len(closest) + 1, -1)
            slot[keep] = np.arange(len(keep))
            position = slot[position // LEAF] * LEAF + position % LEAF
        ends = np.maximum(self.high[kept] - low, high - self.low[kept])
        farthest = np.square(self.radius[kept] + math.sqrt(columns[-1].max()))
        farthest = np.minimum(farthest, np.einsum("ij,ij->i", ends, ends))
        rows = self.rows[kept].reshape(-1, len(columns))
        return _Reach(rows, self.weights[kept].ravel(), position, nearest, farthest)

    def _nearest(self, columns: Floats, closest: Floats, position: Ints | None) -> float:
        leaves = closest.argpartition(min(LEAF, len(closest) - 1))[:LEAF]
        squared = self.rows[leaves, 0] @ columns
        if position is not None:
            squared[np.equal(leaves[:, None] * LEAF, position)] = np.inf
        return float((squared.min(axis=0) * (1 + 1e-12) + 1e-13 * columns[-1]).max())


class Cloud:
    """Weighted points, ready to be summed over."""

    def __init__(self, points: Floats, weights: Floats, kernel: Kernel) -> None:
        self.points, self.weights, self.kernel = points, weights, kernel

    def log_sums(self, queries: Floats, skip: Ints | None = None) -> Floats:
        """`skip` names a point to leave out for each query, which must lie on it, or is -1.

        Queries in `spatial_order` go fastest.
        """
        if queries.shape[1] > 1 or len(self.points) <= 2 * LEAF or isinstance(self.kernel, Student):
            return self._tiled(queries, skip)
        own = 0.0 if skip is None else np.where(skip < 0, 0.0, self.weights[skip])
        sums, trusted = self._line.sums(queries[:, 0], own)
        result = log(np.where(trusted, sums, 0.0))
        rest = np.flatnonzero(~trusted)
        rest = rest[queries[rest, 0].argsort()]
        result[rest] = self._tiled(queries[rest], None if skip is None else skip[rest])
        return result

    @cached_property
    def _line(self) -> Line:
        return Line(self.points[:, 0], self.weights, self.kernel)

    @cached_property
    def _leaves(self) -> _Leaves:
        return _Leaves(self.points, self.weights)

    @cached_property
    def _rows(self) -> Floats:
        return augmented(self.points)

    def _tiled(self, queries: Floats, skip: Ints | None) -> Floats:
        result = np.empty(len(queries))
        # Building leaves costs about as much as summing for a block of queries.
        prune = len(self.points) > 16 * LEAF and len(queries) >= BLOCK and not isinstance(self.kernel, Student)
        for span in spans(len(queries), max(BLOCK, TILE // len(self.points))):
            block, own = queries[span], None if skip is None else skip[span]
            columns = probes(block)
            if prune:
                reach = self._leaves.reach(block, columns, self.kernel, own)
            else:
                bound = (math.sqrt(self._rows[:, -2].max()) + math.sqrt(columns[-1].max())) ** 2
                reach = _Reach(self._rows, self.weights, own, bound, np.full(len(self.points) // LEAF + 1, bound))
            result[span] = _block_sums(reach, block, columns, self.kernel)
        return result


def _block_sums(reach: _Reach, queries: Floats, columns: Floats, kernel: Kernel) -> Floats:
    norms = columns[-1]
    if not len(reach.rows):
        return np.full(len(queries), -np.inf)
    if isinstance(kernel, Compact):
        sums = _compact_sums(reach, queries, columns, kernel)
        on_edge = (sums > 0) & (sums < 1e-5 * (norms + 1) * reach.weights.max()) & (kernel.power > 0)
        result, doubtful = log(sums), on_edge | (norms > LARGEST_NORM)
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


def _gaussian_log_sums(reach: _Reach, columns: Floats) -> Floats:
    sums = np.zeros(columns.shape[1])
    if reach.nearest * BITS > LOWEST + 160 and len(reach.rows) > 1:
        tame = reach.farthest.max() * BITS > LOWEST
        for span, tile in reach.tiles(columns, LOWEST):
            if not tame and reach.farthest[span.start // LEAF : span.stop // LEAF + 1].max() * BITS < LOWEST:
                tile.clip(LOWEST, np.inf, out=tile)
            sums += reach.weights[span] @ np.exp2(tile, out=tile)
        return np.log(sums)
    # Some sum could underflow, so each row is taken relative to its largest term so far.
    shift = np.full(len(sums), -np.finfo(float).max)
    for span, tile in reach.tiles(columns, -np.inf):
        if not reach.weights[span][-1]:
            tile[reach.weights[span] == 0] = -np.inf
        higher = np.maximum(shift, tile.max(axis=0))
        tile -= higher
        tile.clip(LOWEST, 0, out=tile)
        sums = sums * np.exp2(shift - higher) + reach.weights[span] @ np.exp2(tile, out=tile)
        shift = higher
    return np.where(shift > -np.finfo(float).max, log(sums) + shift * math.log(2), -np.inf)


def _student_log_sums(reach: _Reach, columns: Floats, kernel: Student) -> Floats:
    sums, bases = np.zeros(columns.shape[1]), columns / kernel.freedom
    bases[-1] += 1
    for span, tile in reach.tiles(bases, np.inf):
        sums += reach.weights[span] @ kernel.of_reciprocal(np.reciprocal(tile, out=tile))
    return np.log(sums)


def _compact_sums(reach: _Reach, queries: Floats, columns: Floats, kernel: Compact) -> Floats:
    sums = np.zeros(len(queries))
    # A square root magnifies the product's error near zero.
    near = min(1e-2, 1e-10 * (1 + columns[-1].max()) ** 2) if kernel.power == 1 else None
    for span, tile in reach.tiles(columns, 2.0):
        if near is not None and tile.min() < near:
            points, rows = np.nonzero(tile < near)
            tile[points, rows] = np.square(reach.rows[span][points, :-2] - queries[rows]).sum(axis=1)
        sums += reach.weights[span] @ kernel.profile(tile)
    return sums


def _direct(reach: _Reach, query: Floats, skip: int, kernel: Kernel) -> float:
    differences = reach.rows[:, :-2] - query
    squared = np.einsum("ij,ij->i", differences, differences)
    squared[reach.weights == 0] = np.inf
    if skip >= 0:
        squared[skip] = np.inf
    if isinstance(kernel, Student):
        squared = kernel.freedom * np.log1p(squared / kernel.freedom)
    if isinstance(kernel, Compact):
        squared[np.abs(squared - 1) < EDGE] = 1
        return float(log(reach.weights @ kernel.profile(squared)))
    least = float(squared.min())
    if least == math.inf:
        return -math.inf
    return math.log(reach.weights @ np.exp2(np.maximum((squared - least) * BITS, LOWEST))) - least / 2
