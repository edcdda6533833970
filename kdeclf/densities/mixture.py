"""One kernel on every training row: what gaussian-kde and parzen have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from kdeclf.densities.base import Backend, Density
from kdeclf.densities.embedding import embed, owners
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.probability import log
from kdeclf.numerics.spatial import middle_of, spatial_order
from kdeclf.numerics.threads import map_pieces, spans
from kdeclf.numerics.tiles import BLOCK
from kdeclf.sums.kernel_sum import KernelSum, is_fused
from kdeclf.sums.kernels import Kernel
from kdeclf.sums.unknown import Precisions

FARTHEST = 1e140
"""Coordinates are clipped here so that their squares stay finite."""
LONGEST_PIECE = 2**13
MOST_UNKNOWN_IN_SINGLE = 12


@dataclass(frozen=True, eq=False)
class Shape:
    """A kernel's size and direction."""

    whitening: Floats
    """Takes embedded coordinates to units of the bandwidth: a matrix, or a vector for a diagonal one."""
    log_volume: float | None
    """Over the numeric coordinates. None for a kernel that is left to peak at one."""
    widths: Floats | None = None
    """Each coordinate's bandwidth before a rotation, if there is one."""

    def apply(self, offsets: Floats) -> Floats:
        whitened = offsets * self.whitening if self.whitening.ndim == 1 else offsets @ self.whitening
        return whitened.clip(-FARTHEST, FARTHEST, out=whitened)

    @cached_property
    def log_widths(self) -> Floats:
        diagonal = self.whitening if self.whitening.ndim == 1 else np.diag(self.whitening)
        return -np.log(np.abs(diagonal)) if self.widths is None else np.log(self.widths)


@dataclass(frozen=True, eq=False)
class _Part:
    """Classes that are summed in one go."""

    labels: slice
    rows: slice
    shape: Shape
    origin: Floats
    sums: KernelSum

    @cached_property
    def precisions(self) -> Precisions:
        return Precisions(self.shape.whitening, self.sums.points)

    @cached_property
    def takes_unknown(self) -> bool:
        """The formula subtracts, so it loses the digits that a far point's distance takes up."""
        farthest = np.einsum("ij,ij->i", self.sums.points, self.sums.points).max()
        return bool(farthest < (1e9 if self.sums.precision == np.float32 else 1e6)) and self.precisions.well_conditioned


class Mixture(Density):
    def __init__(
        self, settings: Backend, sample: Sample, kernel: Kernel, shapes: Sequence[Shape], scales: Floats | None = None
    ) -> None:
        """`shapes` has one entry per class. `scales` stretches each row's kernel along the numeric columns."""
        super().__init__(settings, sample)
        self.shapes, self._kernel, self._scales = shapes, kernel, scales
        self._numeric = sample.numeric[owners(sample.levels)]
        points, classes = embed(sample.points, sample.levels), sample.classes
        fused = scales is None and is_fused(kernel, len(sample) // len(classes), points.shape[1], sample.precision)
        together = fused and all(shape is shapes[0] for shape in shapes)
        self._parts = []
        for labels in spans(len(classes), len(classes) if together else 1):
            rows, shape = slice(classes[labels][0].start, classes[labels][-1].stop), shapes[labels.start]
            origin, ends = middle_of(points[rows]), [own.stop - rows.start for own in classes[labels]]
            sums = KernelSum(shape.apply(points[rows] - origin), sample.counts[rows], kernel, ends, sample.precision)
            if scales is not None:
                sums.stretch(scales[rows], self._numeric)
            self._parts.append(_Part(labels, rows, shape, origin, sums))
        self._log_volumes = np.array([shape.log_volume or 0.0 for shape in shapes])

    def log_density(self, points: Floats) -> Floats:
        result: Floats = self.log_sums(points) - np.log(self.sample.totals) - self._log_volumes
        return result

    def leave_one_out(self, rows: Ints) -> Floats:
        remaining = self.sample.remaining(rows)
        result = self.log_sums(self.sample.points[rows], rows) - np.log(remaining.clip(1e-300)) - self._log_volumes
        return np.where(remaining > 0, result, -np.inf)

    @property
    def takes_unknown(self) -> bool:
        return self._scales is None and all(part.takes_unknown for part in self._parts)

    def worth_refitting(self, rows: Ints, unknown: Mask) -> Mask:
        # In single precision the two ways differ a little, so there the choice must not depend on the other rows.
        many = unknown[:, owners(self.sample.levels)].sum(axis=1) > MOST_UNKNOWN_IN_SINGLE
        return np.where(many, rows >= 64, (rows >= 2000) & (self.sample.precision == np.float64))

    def distances(self, point: Floats) -> Floats:
        """From one 1 x columns point to every sample row, in bandwidths of that row's class."""
        query = embed(point, self.sample.levels)
        return np.concatenate(
            [np.linalg.norm(part.sums.points - part.shape.apply(query - part.origin), axis=1) for part in self._parts]
        )

    def log_sums(self, points: Floats, own: Ints | None = None) -> Floats:
        """Rows x classes of log sum(count * profile). `own` says which sample rows `points` are."""
        sample, result = self.sample, np.empty((len(points), len(self.shapes)))
        queries = embed(points, sample.levels)
        lacking = np.isnan(queries).sum(axis=1)
        order = self._order(queries, lacking)
        queries, lacking, own = queries[order], lacking[order], None if own is None else own[order]

        def score(piece: tuple[_Part, slice]) -> None:
            part, span = piece
            offsets = queries[span] - part.origin
            if lacking[span.start]:
                result[order[span], part.labels] = self._with_unknown(part, offsets)
                return
            skip = None if own is None else own[span] - part.rows.start
            skip = None if skip is None else np.where((skip >= 0) & (skip < len(part.sums.points)), skip, -1)
            result[order[span], part.labels] = part.sums.log_sums(part.shape.apply(offsets), skip)

        alike = list(pairwise([0, *(np.flatnonzero(np.diff(lacking)) + 1).tolist(), len(points)]))
        pieces = [
            (part, slice(start + span.start, start + span.stop))
            for part in self._parts
            for start, stop in alike
            for span in spans(
                stop - start, _piece_length(part.sums, stop - start, int(lacking[start:stop].max(initial=0)))
            )
        ]
        if len(points) * len(sample) > 1e6:
            map_pieces(score, pieces)
        else:
            for piece in pieces:
                score(piece)
        if own is not None:
            copies, left = (order, sample.labels[own]), log(sample.counts[own] - sample.held[own])
            peaks = 0 if self._scales is None else -self._numeric.sum() * np.log(self._scales[own])
            result[copies] = np.logaddexp(result[copies], left + peaks)
        return result

    def _with_unknown(self, part: _Part, offsets: Floats) -> Floats:
        """For rows that each lack as many coordinates. The sums take in the change in the kernel's volume."""
        coordinates = np.nonzero(np.isnan(offsets))[1].reshape(len(offsets), -1)
        whitened = part.shape.apply(np.where(np.isnan(offsets), 0, offsets))
        single = part.sums.takes_single(whitened) & (coordinates.shape[1] <= MOST_UNKNOWN_IN_SINGLE)
        result, dimensions = np.empty((len(offsets), len(part.sums.ends))), int(self._numeric.sum())
        for rows, in_single in ((single, True), (~single, False)):
            if not rows.any():
                continue
            unknown, change = part.precisions.unknown(whitened[rows], own := coordinates[rows], in_single)
            result[rows] = part.sums.log_sums(whitened[rows], None, unknown)
            if part.shape.log_volume is not None:
                lost = [
                    self._kernel.log_volume(dimensions - m) - self._kernel.log_volume(dimensions)
                    for m in range(min(dimensions, own.shape[1]) + 1)
                ]
                change += np.array(lost)[self._numeric[own].sum(axis=1)] + (part.shape.log_widths * ~self._numeric)[
                    own
                ].sum(axis=1)
                result[rows] -= change[:, None]
        return result

    def _order(self, queries: Floats, lacking: Ints) -> Ints:
        """By the number of unknown coordinates. Tiles also go fastest where neighbours come together."""
        order, largest = lacking.argsort(kind="stable"), max(self._parts, key=lambda part: len(part.sums.points))
        if not largest.sums.fused and queries.shape[1] > 1 and len(largest.sums.points) >= 1000:
            whole = np.flatnonzero(lacking == 0)
            order[: len(whole)] = whole[spatial_order(largest.shape.apply(queries[whole]), BLOCK)]
        return order


def _piece_length(sums: KernelSum, queries: int, lacking: int) -> int:
    """Pieces of some tens of milliseconds at most: long beside a thread's hand-over, short for Ctrl-C."""
    size, width = sums.points.shape
    if lacking or sums.fused:
        return 32 * int(
            np.clip(min(2**26 // (size * (width + 8)), 2**20 // (width + lacking**2)) // 32, 1, LONGEST_PIECE // 32)
        )
    if width == 1 or sums.tiled[0].shortcut(min(queries, LONGEST_PIECE)):
        return LONGEST_PIECE
    return min(BLOCK * max(1, 2**24 // size // BLOCK), LONGEST_PIECE)
