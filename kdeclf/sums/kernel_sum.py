"""The one kernel sum: for each query and each segment of the points, log of the sum of weight * profile(|q - p|).

Coordinates arrive in units of the bandwidth. The compiled loop takes the smooth kernels, except where few dimensions
let tiled.py avoid most of the pairs. Single precision is used only where the caller allows it, and for a query near
enough to the origin for it to hold.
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
"""The largest coordinate, in bandwidths, at which single precision moves a log density by about 1e-5 at most."""
LONGEST_PIECE = 2**13
MOST_UNKNOWN_IN_SINGLE = 12


def _is_fused(kernel: Kernel, points: int, width: int, precision: Precision) -> bool:
    """Whether the compiled loop is the quickest way for a segment of this many points."""
    freedom = freedom_of(kernel)
    if compiled.loops is None or freedom is None:
        return False
    # In double precision a matrix product overtakes direct differences at some dozens of coordinates.
    return bool(freedom) or points <= 256 or (width > 1 if precision == np.float32 else 3 < width <= 64)


def segments_at_once(kernel: Kernel, segments: int, points: int, width: int, precision: Precision) -> int:
    """How many segments of these points to give to one sum. Tiles do best with an origin for each."""
    return segments if _is_fused(kernel, points // segments, width, precision) else 1


def worth_refitting(queries: Ints, lacking: Ints, precision: Precision) -> Mask:
    """For sets of queries that lack the same coordinates, whether a sum built on the others alone is quicker."""
    # In single precision the two ways differ a little, so there the choice must not depend on the other rows.
    return np.where(lacking > MOST_UNKNOWN_IN_SINGLE, queries >= 64, (queries >= 2000) & (precision == np.float64))


def skip_within(skip: Ints | None, rows: slice) -> Ints | None:
    """The points to leave out, numbered among these rows; -1 for one outside them."""
    return None if skip is None else np.where((skip >= rows.start) & (skip < rows.stop), skip - rows.start, -1)


def _cast(precision: Precision, values: Floats) -> Floats:
    if precision == np.float64:
        return np.ascontiguousarray(values, float)
    return values.clip(-1e12, 1e12, out=np.empty(values.shape, precision))


class KernelSum:
    def __init__(
        self,
        points: Floats,
        weights: Floats,
        kernel: Kernel,
        ends: Sequence[int] = (),
        precision: Precision = np.float64,
        stretch: Stretch | None = None,
    ) -> None:
        """`ends` cuts the points into segments, or leaves one. `precision` is the least that the caller needs."""
        self._get_points: Callable[[], Floats] = partial(np.asarray, points)
        self.size, self.width = points.shape
        self.weights, self.kernel, self.precision = weights, kernel, precision
        self._stretch = stretch
        self.ends = np.array(ends or [len(points)], np.int64)
        self.segments = [slice(start, end) for start, end in pairwise([0, *self.ends.tolist()])]
        self.is_fused = _is_fused(kernel, len(points) // len(self.ends), points.shape[1], precision) and stretch is None
        self._arrays: dict[Precision, tuple[Floats, Floats]] = {}
        self._lone_arrays: dict[Precision, tuple[Any, Any]] = {}
        self._freedom, self._log_heaviest = freedom_of(kernel), np.log(weights.max())

    @property
    def points(self) -> Floats:
        """The points, in double precision."""
        return self._get_points()

    def release_points(self, recompute: Callable[[], Floats]) -> None:
        """Keeps only a single-precision copy of the points, if most sums need no more. `recompute` gives them anew."""
        if self.is_fused and self.precision == np.float32:
            self._stored(np.float32)
            self._get_points = recompute

    @cached_property
    def _tiled(self) -> list[TiledSum]:
        if self._stretch is None:
            return [TiledSum(self.points[rows], self.weights[rows], self.kernel) for rows in self.segments]
        scales, along = self._stretch
        return [VariableSum(self.points[at], self.weights[at], self.kernel, scales[at], along) for at in self.segments]

    @cached_property
    def takes_unknown(self) -> bool:
        """The formula of unknown.py subtracts, so it loses the digits that a far point's distance takes up."""
        points = self.points
        farthest = np.einsum("ij,ij->i", points, points).max()
        return bool(farthest < (1e9 if self.precision == np.float32 else 1e6))

    def ordered(self, rows: Ints, queries_at: Callable[[Ints], Floats]) -> Ints:
        """These rows in the order that is summed quickest. Tiles go fastest where neighbours come together."""
        if self.is_fused or self.width <= 1 or self.size < 1000:
            return rows
        return rows[spatial_order(queries_at(rows), BLOCK)]

    def piece_length(self, queries: int, lacking: int) -> int:
        """Pieces of some tens of milliseconds at most: long beside a thread's hand-over, short for Ctrl-C."""
        size, width = self.size, self.width
        if lacking or self.is_fused:
            most = min(2**26 // (size * (width + 8)), 2**20 // (width + lacking**2), LONGEST_PIECE)
            return 32 * max(1, most // 32)
        if width == 1 or self._tiled[0].shortcut(min(queries, LONGEST_PIECE)):
            return LONGEST_PIECE
        return min(BLOCK * max(1, 2**24 // size // BLOCK), LONGEST_PIECE)

    def log_sums(self, queries: Floats, skip: Ints | None = None) -> Floats:
        """Queries x segments. `skip` names a point to leave out for each query, which must lie on it, or is -1."""
        if not self.is_fused:
            parts = zip(self._tiled, self.segments, strict=True)
            return np.column_stack([part.log_sums(queries, skip_within(skip, rows)) for part, rows in parts])
        if len(queries) == 1 and skip is None:
            return self._lone(queries, np.float64 if has_any(~(np.abs(queries) <= self._single_reach)) else np.float32)
        skip = np.full(len(queries), -1) if skip is None else skip
        if len(queries) and max(queries.max(), -queries.min()) <= self._single_reach:
            return self._compiled(queries, skip, None, np.float32)
        result, single = np.empty((len(queries), len(self.ends))), self._takes_single(queries)
        for rows, precision in ((single, np.float32), (~single, np.float64)):
            if rows.any():
                result[rows] = self._compiled(queries[rows], skip[rows], None, precision)
        return result

    def marginal_log_sums(self, queries: Floats, lacking: Ints, precisions: Precisions) -> tuple[Floats, Floats]:
        """The sums with each query's coordinates `lacking` integrated out, and its log determinant of P_MM, halved."""
        single = self._takes_single(queries) & (lacking.shape[1] <= MOST_UNKNOWN_IN_SINGLE)
        result, halves = np.empty((len(queries), len(self.ends))), np.empty(len(queries))
        for rows, precision in ((single, np.float32), (~single, np.float64)):
            if rows.any():
                unknown, halves[rows] = precisions.unknown(own := queries[rows], lacking[rows], precision == np.float32)
                if self._stretch is not None:
                    np.put_along_axis(own, lacking[rows], np.nan, axis=1)
                    result[rows] = self.log_sums(own)
                elif compiled.loops is None or self.kernel.compact:
                    result[rows] = self._with_unknown(own, unknown)
                else:
                    result[rows] = self._compiled(own, np.full(len(own), -1), unknown, precision)
        return result, halves

    @cached_property
    def _single_reach(self) -> float:
        single = self.is_fused and self.precision == np.float32
        return SINGLE_REACH["student" if self._freedom else "gaussian"] if single else -np.inf

    def _takes_single(self, queries: Floats) -> Mask:
        """A query decides this by itself, so that its sums cannot depend on its batch."""
        return np.asarray(np.abs(queries).max(axis=1) <= self._single_reach)

    def _compiled(self, queries: Floats, skip: Ints, unknown: Unknown | None, precision: Precision) -> Floats:
        cast_to, result = partial(_cast, precision), np.empty((len(queries), len(self.ends)))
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
        if precision not in self._arrays:
            self._arrays[precision] = _cast(precision, self.points), _cast(precision, self.weights / self.weights.max())
        return self._arrays[precision]

    def _lone(self, query: Floats, precision: Precision) -> Floats:
        """One query would leave all but one of the compiled loop's lanes idle, so it is given the points by column."""
        if precision not in self._lone_arrays:
            (points, weights), empty = self._stored(precision), np.empty((1, 0), precision)
            columns = np.ascontiguousarray(np.pad(points.T, ((0, 0), (0, PULLS_PADDING))))
            lacking = (empty.astype(np.int64), empty[:, :, None], empty, columns)
            self._lone_arrays[precision] = (points, weights, self.ends, np.array([-1], np.int64)), lacking
        (known, lacking), result = self._lone_arrays[precision], np.empty((1, len(self.ends)))
        compiled.loops.log_sums(compiled.level, self._freedom, (query.astype(precision), *known, result, *lacking))
        return np.asarray(result + self._log_heaviest)

    def _with_unknown(self, queries: Floats, unknown: Unknown) -> Floats:
        result, rows = np.full((len(queries), len(self.ends)), -np.inf), augmented(self.points)
        size = max(8, 8 * TILE // (BLOCK * (1 + unknown.coordinates.shape[1])))
        for span in spans(len(queries), BLOCK):
            columns = query_columns(queries[span]).T
            for segment, own in enumerate(self.segments):
                for start in range(own.start, own.stop, size):
                    points = slice(start, min(start + size, own.stop))
                    terms = self.kernel.log_profile(
                        (columns @ rows[points].T - unknown.explained(span, points)).clip(0)
                    )
                    top = terms.max(axis=1).clip(-1e308)
                    sums = log(np.exp((terms - top[:, None]).clip(-1e4)) @ self.weights[points]) + top
                    result[span, segment] = np.logaddexp(result[span, segment], sums)
        return result
