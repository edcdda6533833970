"""The one kernel sum: for each query and each segment of the points, log of the sum of weight * profile(|q - p|).

Coordinates arrive in units of the bandwidth. The compiled loop takes the smooth kernels, except where few dimensions
let tiled.py avoid most of the pairs. Single precision is used only where the caller allows it, and for a query near
enough to the origin for it to hold.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kdeclf.numerics import compiled
from kdeclf.numerics.arrays import Floats, Ints, Mask, Precision
from kdeclf.numerics.probability import log
from kdeclf.numerics.threads import spans
from kdeclf.numerics.tiles import BLOCK, TILE, augmented, query_columns
from kdeclf.sums.kernels import Kernel, Student
from kdeclf.sums.tiled import TiledSum
from kdeclf.sums.unknown import Unknown
from kdeclf.sums.variable import VariableSum

SINGLE_REACH = {"gaussian": 24.0, "student": 120.0}
"""The largest coordinate, in bandwidths, at which single precision moves a log density by about 1e-5 at most."""


def freedom_of(kernel: Kernel) -> int | None:
    """As the compiled loop knows a kernel: Student's degrees of freedom, 0 for the Gaussian, or None if it does not."""
    return kernel.freedom if isinstance(kernel, Student) else None if kernel.compact else 0


def is_fused(kernel: Kernel, points: int, width: int, precision: Precision) -> bool:
    """Whether the compiled loop is the quickest way for a segment of this many points."""
    freedom = freedom_of(kernel)
    if compiled.loops is None or freedom is None:
        return False
    return bool(freedom) or points <= 256 or width > (1 if precision == np.float32 else 3)


class KernelSum:
    def __init__(
        self,
        points: Floats,
        weights: Floats,
        kernel: Kernel,
        ends: Sequence[int] = (),
        precision: Precision = np.float64,
    ) -> None:
        """`ends` cuts the points into segments, or leaves one. `precision` is the least that the caller needs."""
        self.points, self.weights, self.kernel, self.precision = points, weights, kernel, precision
        self.ends = np.array(ends or [len(points)], np.int64)
        self.segments = [slice(start, end) for start, end in pairwise([0, *self.ends.tolist()])]
        self.fused = is_fused(kernel, len(points) // len(self.ends), points.shape[1], precision)
        self.single = self.fused and precision == np.float32
        self._arrays: dict[Precision, tuple[Floats, Floats]] = {}

    @cached_property
    def tiled(self) -> list[TiledSum]:
        return [TiledSum(self.points[rows], self.weights[rows], self.kernel) for rows in self.segments]

    def stretch(self, scales: Floats, coordinates: Mask) -> None:
        """Give each point a width of its own along these coordinates."""
        self.fused = self.single = False
        self.tiled = [
            VariableSum(self.points[rows], self.weights[rows], self.kernel, scales[rows], coordinates)
            for rows in self.segments
        ]

    def log_sums(self, queries: Floats, skip: Ints | None = None, unknown: Unknown | None = None) -> Floats:
        """Queries x segments. `skip` names a point to leave out for each query, which must lie on it, or is -1."""
        if unknown is not None and (compiled.loops is None or self.kernel.compact):
            return self._with_unknown(queries, unknown)
        if unknown is None and not self.fused:
            own = [
                None if skip is None else np.where((skip >= rows.start) & (skip < rows.stop), skip - rows.start, -1)
                for rows in self.segments
            ]
            return np.column_stack([part.log_sums(queries, each) for part, each in zip(self.tiled, own, strict=True)])
        skip = np.full(len(queries), -1) if skip is None else skip
        if unknown is not None:
            return self._compiled(queries, skip, unknown, unknown.point_pulls.dtype.type)
        single = self.takes_single(queries)
        result = np.empty((len(queries), len(self.ends)))
        for rows, precision in ((single, np.float32), (~single, np.float64)):
            if rows.any():
                result[rows] = self._compiled(queries[rows], skip[rows], None, precision)
        return result

    def takes_single(self, queries: Floats) -> Mask:
        """A query decides this by itself, so that its sums cannot depend on its batch."""
        reach = SINGLE_REACH["student" if freedom_of(self.kernel) else "gaussian"]
        return np.asarray(self.single & (np.abs(queries).max(axis=1) <= reach))

    def _compiled(self, queries: Floats, skip: Ints, unknown: Unknown | None, precision: Precision) -> Floats:
        def cast_to(values: Floats) -> Floats:
            return np.ascontiguousarray(values.clip(-1e12, 1e12) if precision == np.float32 else values, precision)

        heaviest, result = self.weights.max(), np.empty((len(queries), len(self.ends)))
        if precision not in self._arrays:
            self._arrays[precision] = cast_to(self.points), cast_to(self.weights / heaviest)
        empty = np.empty((len(queries), 0), precision)
        lacking: tuple[NDArray[Any], ...] = (empty.astype(np.int64), empty[:, :, None], empty, empty)
        if unknown is not None:
            lacking = (
                np.ascontiguousarray(unknown.coordinates, np.int64),
                cast_to(unknown.mixing),
                cast_to(unknown.query_pulls),
                unknown.point_pulls,
            )
        arrays = (
            cast_to(queries),
            *self._arrays[precision],
            self.ends,
            np.ascontiguousarray(skip, np.int64),
            result,
            *lacking,
        )
        compiled.loops.log_sums(compiled.level, freedom_of(self.kernel), arrays)
        result += np.log(heaviest)
        return result

    def _with_unknown(self, queries: Floats, unknown: Unknown) -> Floats:
        result, rows = np.full((len(queries), len(self.ends)), -np.inf), augmented(self.points)
        size = max(8, 8 * TILE // (BLOCK * (1 + unknown.coordinates.shape[1])))
        for span in spans(len(queries), BLOCK):
            columns, lacking = query_columns(queries[span]).T, unknown.take(span)
            for segment, own in enumerate(self.segments):
                for start in range(own.start, own.stop, size):
                    points = slice(start, min(start + size, own.stop))
                    terms = self.kernel.log_profile((columns @ rows[points].T - lacking.explained(points)).clip(0))
                    top = terms.max(axis=1).clip(-1e308)
                    sums = log(np.exp((terms - top[:, None]).clip(-1e4)) @ self.weights[points]) + top
                    result[span, segment] = np.logaddexp(result[span, segment], sums)
        return result
