"""One kernel on every training row: what gaussian-kde and parzen have in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from kdeclf.densities.base import Backend, Density
from kdeclf.densities.embedding import embed, is_wide, owners
from kdeclf.densities.sample import Sample
from kdeclf.densities.shape import Shape
from kdeclf.densities.wide_sums import WideSums
from kdeclf.numerics.arrays import Floats, Ints, Mask, has_any
from kdeclf.numerics.probability import log
from kdeclf.numerics.spatial import middle_of
from kdeclf.numerics.threads import map_pieces, spans
from kdeclf.sums.kernel_sum import KernelSum, segments_at_once, skip_within, worth_refitting
from kdeclf.sums.kernels import Kernel
from kdeclf.sums.unknown import Precisions

COORDINATES_IN_A_PIECE = 2**16
FEWEST_IN_A_PIECE = 256
Centres = Callable[[slice], Floats]
"""For some of a sample's rows, where their kernels sit, in embedded coordinates."""


def _embedded_rows(sample: Sample, rows: slice) -> Floats:
    return embed(sample.points[rows], sample.levels)


def _whitened(centres: Centres, rows: slice, shape: Shape, origin: Floats) -> Floats:
    return shape.apply(centres(rows) - origin)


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


class Mixture(Density):
    def __init__(
        self,
        settings: Backend,
        sample: Sample,
        kernel: Kernel,
        shapes: Sequence[Shape],
        scales: Floats | None = None,
        centres: Centres | None = None,
    ) -> None:
        """`shapes` has one entry per class. `scales` stretches each row's kernel along the numeric columns.

        `centres` stands in for the sample's points, which then need not be kept. Rows cannot be left out under it.
        """
        super().__init__(settings, sample)
        self.shapes, self._kernel, self._scales = shapes, kernel, scales
        self._centres = centres or partial(_embedded_rows, sample)
        self._numeric = sample.numeric[owners(sample.levels)]
        self._log_volumes = np.array([shape.log_volume or 0.0 for shape in shapes])
        wide = is_wide(sample.levels) and shapes[0].whitening.ndim == 1
        self._wide = WideSums(sample, kernel, shapes, scales) if wide else None
        self._parts = [] if wide else self._embedded_parts()

    def _embedded_parts(self) -> list[_Part]:
        """Returns the sums over the embedded rows, each for one class or several."""
        sample, kernel, shapes, scales = self.sample, self._kernel, self.shapes, self._scales
        classes = sample.classes
        alike = scales is None and all(shape is shapes[0] for shape in shapes)
        width = len(self._numeric)
        at_once = segments_at_once(kernel, len(classes), len(sample), width, sample.precision) if alike else 1
        parts = []
        for labels in spans(len(classes), at_once):
            rows, shape = slice(classes[labels][0].start, classes[labels][-1].stop), shapes[labels.start]
            points = self._centres(rows)
            origin, ends = middle_of(points), [own.stop - rows.start for own in classes[labels]]
            whitened = shape.apply(points - origin)
            stretch = None if scales is None else (scales[rows], self._numeric)
            sums = KernelSum(whitened, sample.counts[rows], kernel, ends, sample.precision, stretch)
            sums.release_points(partial(_whitened, self._centres, rows, shape, origin))
            parts.append(_Part(labels, rows, shape, origin, sums))
        return parts

    def log_density(self, points: Floats) -> Floats:
        result: Floats = self.log_sums(points) - np.log(self.sample.totals) - self._log_volumes
        return result

    def leave_one_out(self, rows: Ints) -> Floats:
        remaining = self.sample.remaining(rows)
        result = self.log_sums(self.sample.points[rows], rows) - np.log(remaining.clip(1e-300)) - self._log_volumes
        return np.where(remaining > 0, result, -np.inf)

    @property
    def takes_unknown(self) -> bool:
        if self._wide:
            return True
        return all(part.sums.takes_unknown and part.precisions.well_conditioned for part in self._parts)

    def worth_refitting(self, rows: Ints, unknown: Mask) -> Mask:
        if self._wide:
            # Its sums can leave out only a category of more than two levels.
            return np.asarray(unknown[:, self.sample.levels <= 2].any(axis=1))
        return worth_refitting(rows, unknown[:, owners(self.sample.levels)].sum(axis=1), self.sample.precision)

    def log_sums(self, points: Floats, own: Ints | None = None) -> Floats:
        """Rows x classes of log sum(count * profile). `own` says which sample rows `points` are."""
        sample = self.sample
        result = self._wide.log_sums(points, own) if self._wide else self._embedded_log_sums(points, own)
        if own is not None:
            # The sums left out each query's own row, whose other copies still count.
            places = np.arange(len(own)), sample.labels[own]
            copies = log(sample.counts[own] - sample.held[own])
            peaks = 0 if self._scales is None else -self._numeric.sum() * np.log(self._scales[own])
            result[places] = np.logaddexp(result[places], copies + peaks)
        return result

    def _embedded_log_sums(self, points: Floats, own: Ints | None) -> Floats:
        """Returns rows x classes of log sums, in which each row leaves out the sample's row that `own` names."""
        if own is None and len(points) > 1 and all(part.sums.is_fused for part in self._parts):
            complete = ~np.isnan(points).any(axis=1)
            result = np.empty((len(points), len(self.shapes)))
            if complete.any():
                result[complete] = self._in_pieces(points, np.flatnonzero(complete))
            if not complete.all():
                result[~complete] = self._at_once(points[~complete], None)
            return result
        return self._at_once(points, own)

    def _in_pieces(self, points: Floats, rows: Ints) -> Floats:
        """Returns the log sums of these rows, which lack nothing. A piece stays in the cache from start to end."""

        def summed(span: slice) -> Floats:
            queries = embed(points[rows[span]], self.sample.levels)
            return np.hstack([part.sums.log_sums(part.shape.apply(queries - part.origin)) for part in self._parts])

        # A piece's few far rows are summed apart, in vectors that they do not fill. Longer pieces waste less on that.
        longest = 4 * min(part.sums.piece_length(len(rows), 0) for part in self._parts)
        length = min(longest, max(FEWEST_IN_A_PIECE, COORDINATES_IN_A_PIECE // len(self._numeric) // 32 * 32))
        return np.vstack(map_pieces(summed, spans(len(rows), length)))

    def _at_once(self, points: Floats, own: Ints | None) -> Floats:
        """Returns the same for any rows. They are all embedded, and then put in the order that is summed quickest."""
        sample, result = self.sample, np.empty((len(points), len(self.shapes)))
        queries = embed(points, sample.levels)
        if len(points) == 1 and own is None and not has_any(np.isnan(queries)):
            for part in self._parts:
                result[:, part.labels] = part.sums.log_sums(part.shape.apply(queries - part.origin))
            return result
        lacking = np.isnan(queries).sum(axis=1)
        order, whole = lacking.argsort(kind="stable"), np.flatnonzero(lacking == 0)
        largest = max(self._parts, key=lambda part: part.sums.size)
        order[: len(whole)] = largest.sums.ordered(whole, lambda rows: largest.shape.apply(queries[rows]))
        queries, lacking, own = queries[order], lacking[order], None if own is None else own[order]

        def score(piece: tuple[_Part, slice]) -> None:
            part, span = piece
            offsets = queries[span] - part.origin
            if lacking[span.start]:
                result[order[span], part.labels] = self._with_unknown(part, offsets)
                return
            skip = skip_within(None if own is None else own[span], part.rows)
            result[order[span], part.labels] = part.sums.log_sums(part.shape.apply(offsets), skip)

        alike = list(pairwise([*np.unique(lacking, return_index=True)[1].tolist(), len(points)]))
        pieces = [
            (part, slice(start + span.start, start + span.stop))
            for part in self._parts
            for start, stop in alike
            for span in spans(stop - start, part.sums.piece_length(stop - start, int(lacking[start])))
        ]
        if len(points) * len(sample) > 1e6:
            map_pieces(score, pieces)
        else:
            for piece in pieces:
                score(piece)
        return result

    def _with_unknown(self, part: _Part, offsets: Floats) -> Floats:
        """For rows that each lack as many coordinates. The sums take in the change in the kernel's volume."""
        coordinates = np.nonzero(np.isnan(offsets))[1].reshape(len(offsets), -1)
        whitened = part.shape.apply(np.where(np.isnan(offsets), 0, offsets))
        result, change = part.sums.marginal_log_sums(whitened, coordinates, part.precisions)
        if part.shape.log_volume is None:
            return result
        dimensions, volume = int(self._numeric.sum()), self._kernel.log_volume
        lost = [volume(dimensions - m) - volume(dimensions) for m in range(min(dimensions, coordinates.shape[1]) + 1)]
        of_categories = (part.shape.log_widths * ~self._numeric)[coordinates].sum(axis=1)
        change += np.array(lost)[self._numeric[coordinates].sum(axis=1)] + of_categories
        return result - change[:, None]
