"""One kernel on every training row: what gaussian-kde and parzen have in common."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kdeclf.densities.base import Backend, Density
from kdeclf.densities.embedding import embed, owners
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.kernels import Kernel
from kdeclf.numerics.partition import middle_of, spatial_order
from kdeclf.numerics.probability import log
from kdeclf.numerics.sums import KernelSum, VariableSum
from kdeclf.numerics.threads import map_pieces, spans
from kdeclf.numerics.tiles import BLOCK

FARTHEST = 1e140
"""Coordinates are clipped here so that their squares stay finite."""
LONGEST_PIECE = 2**13


@dataclass(frozen=True)
class Shape:
    """A kernel's size and direction."""

    whitening: Floats
    """Takes embedded coordinates to units of the bandwidth: a matrix, or a vector for a diagonal one."""
    log_volume: float

    def apply(self, offsets: Floats) -> Floats:
        whitened = offsets * self.whitening if self.whitening.ndim == 1 else offsets @ self.whitening
        return whitened.clip(-FARTHEST, FARTHEST, out=whitened)


class Mixture(Density):
    def __init__(
        self, settings: Backend, sample: Sample, kernel: Kernel, shapes: Sequence[Shape], scales: Floats | None = None
    ) -> None:
        """`shapes` has one entry per class. `scales` stretches each row's kernel along the numeric columns."""
        super().__init__(settings, sample)
        self.shapes = shapes
        points = embed(sample.points, sample.levels)
        self._origins = [middle_of(points[rows]) for rows in sample.classes]
        self._sums = [
            KernelSum(shape.apply(points[rows] - origin), sample.counts[rows], kernel)
            for rows, shape, origin in zip(sample.classes, shapes, self._origins, strict=True)
        ]
        self._log_peaks = np.zeros(len(sample))
        if scales is not None:
            numeric = sample.numeric[owners(sample.levels)]
            self._log_peaks = -int(numeric.sum()) * np.log(scales)
            self._sums = [
                VariableSum(each.points, each.weights, kernel, scales[rows], numeric)
                for each, rows in zip(self._sums, sample.classes, strict=True)
            ]
        self._log_volumes = np.array([shape.log_volume for shape in shapes])

    def log_density(self, points: Floats) -> Floats:
        result: Floats = self.log_sums(points) - np.log(self.sample.totals) - self._log_volumes
        return result

    def leave_one_out(self, rows: Ints) -> Floats:
        remaining = self.sample.remaining(rows)
        result = self.log_sums(self.sample.points[rows], rows) - np.log(remaining.clip(1e-300)) - self._log_volumes
        return np.where(remaining > 0, result, -np.inf)

    def distances(self, point: Floats) -> Floats:
        """From one 1 x columns point to every sample row, in bandwidths of that row's class."""
        query = embed(point, self.sample.levels)
        parts = zip(self._sums, self.shapes, self._origins, strict=True)
        return np.concatenate(
            [np.linalg.norm(c.points - shape.apply(query - origin), axis=1) for c, shape, origin in parts]
        )

    def log_sums(self, points: Floats, own: Ints | None = None) -> Floats:
        """Rows x classes of log sum(count * profile). `own` says which sample rows `points` are."""
        sample, result = self.sample, np.empty((len(points), len(self._sums)))
        queries = embed(points, sample.levels)
        order = self._order(queries)
        queries, own = queries[order], None if own is None else own[order]

        def score(piece: tuple[int, slice]) -> None:
            label, span = piece
            whitened = self.shapes[label].apply(queries[span] - self._origins[label])
            skip = None
            if own is not None:
                skip = np.where(sample.labels[own[span]] == label, own[span] - sample.classes[label].start, -1)
            result[order[span], label] = self._sums[label].log_sums(whitened, skip)

        pieces = [(label, span) for label in range(len(self._sums)) for span in self._spans(label, queries)]
        if len(points) * len(sample) > 1e6:
            map_pieces(score, pieces)
        else:
            for piece in pieces:
                score(piece)
        if own is not None:
            copies = (order, sample.labels[own])
            result[copies] = np.logaddexp(
                result[copies], log(sample.counts[own] - sample.held[own]) + self._log_peaks[own]
            )
        return result

    def _order(self, queries: Floats) -> Ints:
        largest = int(self.sample.totals.argmax())
        if queries.shape[1] == 1 or len(self._sums[largest].points) < 1000:
            return np.arange(len(queries))
        return spatial_order(self.shapes[largest].apply(queries), BLOCK)

    def _spans(self, label: int, queries: Floats) -> list[slice]:
        """Pieces of some tens of milliseconds: long beside a thread's hand-over, short for Ctrl-C."""
        cloud = self._sums[label]
        quick = queries.shape[1] == 1 or cloud.shortcut(min(len(queries), LONGEST_PIECE))
        blocks = max(1, 2**24 // len(cloud.points) // BLOCK)
        return spans(len(queries), LONGEST_PIECE if quick else min(BLOCK * blocks, LONGEST_PIECE))
