"""This file sums kernels: for each query and each segment of the points, log sum(weight * profile(|q - p|)).

A segment is a run of points, such as one class's. The profile is the kernel before it is normalised.

Coordinates arrive in units of the bandwidth. The compiled loop takes the smooth kernels, except where few dimensions
let tiled.py avoid most of the pairs. Single precision is used only where the caller allows it, and for a query near
enough to the origin for it to hold.

A query is a position at which the kernels are summed, such as a row that is being scored.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kdeclf.numerics import compiled
from kdeclf.numerics.arrays import Floats, Ints, Mask, Precision, has_any
from kdeclf.numerics.probability import log
from kdeclf.numerics.spatial import spatial_order
from kdeclf.numerics.threads import spans
from kdeclf.numerics.tiles import BLOCK, TILE, augmented, query_columns
from kdeclf.sums.kernels import Kernel, freedom_of
from kdeclf.sums.tiled import TiledSum
from kdeclf.sums.unknown import PULLS_PADDING, Precisions, Unknown
from kdeclf.sums.variable import Stretch, VariableSum

SINGLE_REACH = {"gaussian": 24.0, "student": 120.0}
"""Up to this coordinate, in bandwidths, single precision moves a log density by about 1e-5 at most."""
LONGEST_PIECE = 2**13
"""A piece of work has at most this many queries."""
MOST_UNKNOWN_IN_SINGLE = 12
"""A query that lacks more coordinates than this is summed in double precision."""


def _is_fused(kernel: Kernel, points: int, width: int, precision: Precision) -> bool:
    """Return whether the compiled ("fused") loop is the quickest way to sum a segment of this many points."""
    freedom = freedom_of(kernel)
    if compiled.loops is None or freedom is None:
        return False
    # In double precision a matrix product overtakes direct differences at some dozens of coordinates.
    return bool(freedom) or points <= 256 or (width > 1 if precision == np.float32 else 3 < width <= 64)


def segments_at_once(kernel: Kernel, segments: int, points: int, width: int, precision: Precision) -> int:
    """Return how many segments to give to one sum: all for the compiled loop, and otherwise one.

    Tiles do best when each segment has an origin of its own.
    """
    return segments if _is_fused(kernel, points // segments, width, precision) else 1


def worth_refitting(queries: Ints, lacking: Ints, precision: Precision) -> Mask:
    """Return, for each set of queries that lack the same coordinates, whether a sum built without those is quicker.

    `queries` holds the size of each set, and `lacking` how many coordinates it lacks.
    """
    # In single precision the two ways differ a little, so there the choice must not depend on the other rows.
    return np.where(lacking > MOST_UNKNOWN_IN_SINGLE, queries >= 64, (queries >= 2000) & (precision == np.float64))


def skip_within(skip: Ints | None, rows: slice) -> Ints | None:
    """Return the points to leave out, numbered from the start of these rows, with -1 for one outside them."""
    return None if skip is None else np.where((skip >= rows.start) & (skip < rows.stop), skip - rows.start, -1)


def _cast(precision: Precision, values: Floats) -> Floats:
    """Return the values as a contiguous array of this precision. For single precision they are clipped first."""
    if precision == np.float64:
        return np.ascontiguousarray(values, float)
    return values.clip(-1e12, 1e12, out=np.empty(values.shape, precision))


class KernelSum:
    """This holds weighted points, and sums their kernels at any queries in the quickest way that is exact enough."""

    def __init__(
        self,
        points: Floats,
        weights: Floats,
        kernel: Kernel,
        ends: Sequence[int] = (),
        precision: Precision = np.float64,
        stretch: Stretch | None = None,
    ) -> None:
        """`ends` says where each segment ends; by default there is one. `precision` is the least that is needed."""
        self._get_points: Callable[[], Floats] = partial(np.asarray, points)
        self.size, self.width = points.shape
        self.weights = weights
        self.kernel = kernel
        self.precision = precision
        self._stretch = stretch
        self.ends = np.array(ends or [len(points)], np.int64)
        self.segments = [slice(start, end) for start, end in pairwise([0, *self.ends.tolist()])]
        self.is_fused = _is_fused(kernel, len(points) // len(self.ends), points.shape[1], precision) and stretch is None
        self._arrays: dict[Precision, tuple[Floats, Floats]] = {}
        self._lone_arrays: dict[Precision, tuple[Any, Any]] = {}
        self._freedom = freedom_of(kernel)
        self._log_heaviest = np.log(weights.max())

    @property
    def points(self) -> Floats:
        """Return the points, in double precision."""
        return self._get_points()

    def release_points(self, recompute: Callable[[], Floats]) -> None:
        """Keep only a single-precision copy of the points, if most sums need no more. `recompute` gives them anew."""
        if self.is_fused and self.precision == np.float32:
            self._stored(np.float32)
            self._get_points = recompute

    @cached_property
    def _tiled(self) -> list[TiledSum]:
        if self._stretch is None:
            return [TiledSum(self.points[rows], self.weights[rows], self.kernel) for rows in self.segments]
        scales, along = self._stretch
        return [
            VariableSum(self.points[segment], self.weights[segment], self.kernel, scales[segment], along)
            for segment in self.segments
        ]

    @cached_property
    def takes_unknown(self) -> bool:
        """Return whether unknown coordinates can be integrated out accurately, which needs every point to be near.

        The formula of unknown.py subtracts, so it loses the digits that a far point's distance takes up.
        """
        points = self.points
        farthest = np.einsum("ij,ij->i", points, points).max()
        return bool(farthest < (1e9 if self.precision == np.float32 else 1e6))

    def ordered(self, rows: Ints, queries_at: Callable[[Ints], Floats]) -> Ints:
        """Return these rows in the order that is summed quickest. Tiles go fastest where neighbours come together."""
        if self.is_fused or self.width <= 1 or self.size < 1000:
            return rows
        return rows[spatial_order(queries_at(rows), BLOCK)]

    def piece_length(self, queries: int, lacking: int) -> int:
        """Return how many queries to sum in one piece, if each lacks `lacking` coordinates.

        A piece takes some tens of milliseconds at most. That is long beside handing it to a thread, and short enough
        for Ctrl-C.
        """
        size = self.size
        width = self.width
        if lacking or self.is_fused:
            most = min(2**26 // (size * (width + 8)), 2**20 // (width + lacking**2), LONGEST_PIECE)
            return 32 * max(1, most // 32)
        if width == 1 or self._tiled[0].shortcut(min(queries, LONGEST_PIECE)):
            return LONGEST_PIECE
        return min(BLOCK * max(1, 2**24 // size // BLOCK), LONGEST_PIECE)

    def log_sums(self, queries: Floats, skip: Ints | None = None) -> Floats:
        """Return the log sums as queries x segments.

        For each query, `skip` names a point to leave out, or is -1. The query must lie on that point.
        """
        if not self.is_fused:
            parts = zip(self._tiled, self.segments, strict=True)
            return np.column_stack([part.log_sums(queries, skip_within(skip, rows)) for part, rows in parts])
        if len(queries) == 1 and skip is None:
            is_far = has_any(~(np.abs(queries) <= self._single_reach))
            return self._lone(queries, np.float64 if is_far else np.float32)
        skip = np.full(len(queries), -1) if skip is None else skip
        if len(queries) and max(queries.max(), -queries.min()) <= self._single_reach:
            return self._compiled(queries, skip, None, np.float32)
        result = np.empty((len(queries), len(self.ends)))
        single = self._takes_single(queries)
        for rows, precision in ((single, np.float32), (~single, np.float64)):
            if rows.any():
                result[rows] = self._compiled(queries[rows], skip[rows], None, precision)
        return result

    def marginal_log_sums(self, queries: Floats, lacking: Ints, precisions: Precisions) -> tuple[Floats, Floats]:
        """Return queries x segments of log sums with unknown coordinates integrated out, and half log det P_MM of each.

        `lacking` lists each query's unknown coordinates M, and P is the precision matrix of unknown.py.
        """
        single = self._takes_single(queries) & (lacking.shape[1] <= MOST_UNKNOWN_IN_SINGLE)
        result = np.empty((len(queries), len(self.ends)))
        half_log_dets = np.empty(len(queries))
        for rows, precision in ((single, np.float32), (~single, np.float64)):
            if rows.any():
                chosen = queries[rows]
                unknown, half_log_dets[rows] = precisions.unknown(chosen, lacking[rows], precision == np.float32)
                if self._stretch is not None:
                    np.put_along_axis(chosen, lacking[rows], np.nan, axis=1)
                    result[rows] = self.log_sums(chosen)
                elif compiled.loops is None or self.kernel.compact:
                    result[rows] = self._with_unknown(chosen, unknown)
                else:
                    result[rows] = self._compiled(chosen, np.full(len(chosen), -1), unknown, precision)
        return result, half_log_dets

    @cached_property
    def _single_reach(self) -> float:
        """Return the largest coordinate that a query may have in single precision, or -inf if that is never used."""
        single = self.is_fused and self.precision == np.float32
        return SINGLE_REACH["student" if self._freedom else "gaussian"] if single else -np.inf

    def _takes_single(self, queries: Floats) -> Mask:
        """Return which queries are summed in single precision. Each decides alone, so its batch cannot matter."""
        return np.asarray(np.abs(queries).max(axis=1) <= self._single_reach)

    def _compiled(self, queries: Floats, skip: Ints, unknown: Unknown | None, precision: Precision) -> Floats:
        """Return queries x segments of log sums from the compiled loop."""
        cast_to = partial(_cast, precision)
        result = np.empty((len(queries), len(self.ends)))
        empty = np.empty((len(queries), 0), precision)
        lacking: tuple[NDArray[Any], ...] = (empty.astype(np.int64), empty[:, :, None], empty, empty)
        if unknown is not None:
            coordinates = np.ascontiguousarray(unknown.coordinates, np.int64)
            lacking = (coordinates, cast_to(unknown.mixing), cast_to(unknown.query_pulls), unknown.point_pulls)
        skip = np.ascontiguousarray(skip, np.int64)
        arrays = (cast_to(queries), *self._stored(precision), self.ends, skip, result, *lacking)
        compiled.loops.log_sums(compiled.level, self._freedom, arrays)
        result += self._log_heaviest
        return result

    def _stored(self, precision: Precision) -> tuple[Floats, Floats]:
        """Return the points, and the weights divided by the heaviest, in this precision. They are cast only once."""
        if precision not in self._arrays:
            self._arrays[precision] = _cast(precision, self.points), _cast(precision, self.weights / self.weights.max())
        return self._arrays[precision]

    def _lone(self, query: Floats, precision: Precision) -> Floats:
        """Return the log sums of a single query, as 1 x segments.

        One query would leave all but one of the compiled loop's lanes idle, so the loop is given the points by column.
        """
        if precision not in self._lone_arrays:
            points, weights = self._stored(precision)
            empty = np.empty((1, 0), precision)
            columns = np.ascontiguousarray(np.pad(points.T, ((0, 0), (0, PULLS_PADDING))))
            lacking = (empty.astype(np.int64), empty[:, :, None], empty, columns)
            self._lone_arrays[precision] = (points, weights, self.ends, np.array([-1], np.int64)), lacking
        known, lacking = self._lone_arrays[precision]
        result = np.empty((1, len(self.ends)))
        compiled.loops.log_sums(compiled.level, self._freedom, (query.astype(precision), *known, result, *lacking))
        return np.asarray(result + self._log_heaviest)

    def _with_unknown(self, queries: Floats, unknown: Unknown) -> Floats:
        """Return queries x segments of log sums with unknown coordinates integrated out, using NumPy alone."""
        result = np.full((len(queries), len(self.ends)), -np.inf)
        rows = augmented(self.points)
        size = max(8, 8 * TILE // (BLOCK * (1 + unknown.coordinates.shape[1])))
        for span in spans(len(queries), BLOCK):
            columns = query_columns(queries[span]).T
            for segment, segment_rows in enumerate(self.segments):
                for start in range(segment_rows.start, segment_rows.stop, size):
                    points = slice(start, min(start + size, segment_rows.stop))
                    # The profile is taken at the squared distances, less the part that the unknown coordinates explain.
                    terms = self.kernel.log_profile(
                        (columns @ rows[points].T - unknown.explained(span, points)).clip(0)
                    )
                    top = terms.max(axis=1).clip(-1e308)
                    sums = log(np.exp((terms - top[:, None]).clip(-1e4)) @ self.weights[points]) + top
                    result[span, segment] = np.logaddexp(result[span, segment], sums)
        return result
