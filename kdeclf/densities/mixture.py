"""This file holds the density with a kernel on every training row, which gaussian-kde and parzen both use.

A query is a row at which the density is asked for.
"""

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
"""A piece of queries holds about this many values, so that it stays in the processor's cache."""
FEWEST_IN_A_PIECE = 256
"""However wide the rows are, the limit above does not cut a piece to fewer queries than this."""
Centres = Callable[[slice], Floats]
"""This is a function that returns where the kernels of a slice of the sample's rows sit, in embedded coordinates."""


def _embedded_rows(sample: Sample, rows: slice) -> Floats:
    return embed(sample.points[rows], sample.levels)


def _whitened(centres: Centres, rows: slice, shape: Shape, origin: Floats) -> Floats:
    return shape.apply(centres(rows) - origin)


@dataclass(frozen=True, eq=False)
class _Part:
    """This is a run of classes that share a kernel shape and are summed together."""

    labels: slice
    rows: slice
    shape: Shape
    origin: Floats
    """This point is subtracted from rows and queries before whitening, to keep their coordinates small."""
    sums: KernelSum

    @cached_property
    def precisions(self) -> Precisions:
        return Precisions(self.shape.whitening, self.sums.points)


class Mixture(Density):
    """This density is, for each class, the weighted mean of the kernels on its rows.

    Here each class has one row, under a standard normal kernel:

    >>> from kdeclf.densities.parzen import Parzen
    >>> sample, _ = Sample.merged(np.array([[0.0], [2.0]]), np.array([0, 1]), counts=np.ones(2), levels=np.array([0]))
    >>> mixture = Parzen(bandwidth=1.0).fit(sample)
    >>> np.exp(mixture.log_density(np.array([[0.0]]))).round(3).tolist()
    [[0.399, 0.054]]
    """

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
        self.shapes = shapes
        self._kernel = kernel
        self._scales = scales
        self._centres = centres or partial(_embedded_rows, sample)
        self._numeric = sample.numeric[owners(sample.levels)]
        self._log_volumes = np.array([shape.log_volume or 0.0 for shape in shapes])
        wide = is_wide(sample.levels) and shapes[0].whitening.ndim == 1
        self._wide = WideSums(sample, kernel, shapes, scales) if wide else None
        self._parts = [] if wide else self._embedded_parts()

    def _embedded_parts(self) -> list[_Part]:
        """Return the sums over the embedded rows, each for one class or several."""
        sample = self.sample
        kernel = self._kernel
        shapes = self.shapes
        scales = self._scales
        classes = sample.classes
        share_a_shape = scales is None and all(shape is shapes[0] for shape in shapes)
        width = len(self._numeric)
        classes_at_once = (
            segments_at_once(kernel, len(classes), len(sample), width, sample.precision) if share_a_shape else 1
        )
        parts = []
        for labels in spans(len(classes), classes_at_once):
            rows = slice(classes[labels][0].start, classes[labels][-1].stop)
            shape = shapes[labels.start]
            points = self._centres(rows)
            origin = middle_of(points)
            ends = [class_rows.stop - rows.start for class_rows in classes[labels]]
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

    def log_sums(self, points: Floats, sample_rows: Ints | None = None) -> Floats:
        """Return rows x classes of log sum(count * profile), where the profile is the kernel before it is normalised.

        If `points` are rows of the sample, `sample_rows` says which, and each is scored without its held-out copies.
        """
        sample = self.sample
        result = (
            self._wide.log_sums(points, sample_rows) if self._wide else self._embedded_log_sums(points, sample_rows)
        )
        if sample_rows is not None:
            # The sums left out each query's own row, whose other copies still count.
            places = np.arange(len(sample_rows)), sample.labels[sample_rows]
            copies = log(sample.counts[sample_rows] - sample.held[sample_rows])
            peaks = 0 if self._scales is None else -self._numeric.sum() * np.log(self._scales[sample_rows])
            result[places] = np.logaddexp(result[places], copies + peaks)
        return result

    def _embedded_log_sums(self, points: Floats, sample_rows: Ints | None) -> Floats:
        """Return rows x classes of log sums, in which each point leaves out the row that `sample_rows` names for it."""
        if sample_rows is None and len(points) > 1 and all(part.sums.is_fused for part in self._parts):
            complete = ~np.isnan(points).any(axis=1)
            result = np.empty((len(points), len(self.shapes)))
            if complete.any():
                result[complete] = self._in_pieces(points, np.flatnonzero(complete))
            if not complete.all():
                result[~complete] = self._at_once(points[~complete], None)
            return result
        return self._at_once(points, sample_rows)

    def _in_pieces(self, points: Floats, rows: Ints) -> Floats:
        """Return the log sums of these rows, which have no unknown cell.

        They go in pieces, each of which stays in the cache from its embedding to its sums.
        """

        def summed(span: slice) -> Floats:
            queries = embed(points[rows[span]], self.sample.levels)
            return np.hstack([part.sums.log_sums(part.shape.apply(queries - part.origin)) for part in self._parts])

        # A piece's few far rows are summed apart, in vectors that they do not fill. Longer pieces waste less on that.
        longest = 4 * min(part.sums.piece_length(len(rows), 0) for part in self._parts)
        length = min(longest, max(FEWEST_IN_A_PIECE, COORDINATES_IN_A_PIECE // len(self._numeric) // 32 * 32))
        return np.vstack(map_pieces(summed, spans(len(rows), length)))

    def _at_once(self, points: Floats, sample_rows: Ints | None) -> Floats:
        """Return rows x classes of log sums for any rows, even those with unknown cells or a row to leave out.

        They are all embedded, and then put in the order that is summed quickest.
        """
        sample = self.sample
        result = np.empty((len(points), len(self.shapes)))
        queries = embed(points, sample.levels)
        if len(points) == 1 and sample_rows is None and not has_any(np.isnan(queries)):
            for part in self._parts:
                result[:, part.labels] = part.sums.log_sums(part.shape.apply(queries - part.origin))
            return result
        lacking = np.isnan(queries).sum(axis=1)
        order = lacking.argsort(kind="stable")
        complete = np.flatnonzero(lacking == 0)
        largest = max(self._parts, key=lambda part: part.sums.size)
        order[: len(complete)] = largest.sums.ordered(complete, lambda rows: largest.shape.apply(queries[rows]))
        queries = queries[order]
        lacking = lacking[order]
        sample_rows = None if sample_rows is None else sample_rows[order]

        def score(piece: tuple[_Part, slice]) -> None:
            part, span = piece
            offsets = queries[span] - part.origin
            if lacking[span.start]:
                result[order[span], part.labels] = self._with_unknown(part, offsets)
                return
            skip = skip_within(None if sample_rows is None else sample_rows[span], part.rows)
            result[order[span], part.labels] = part.sums.log_sums(part.shape.apply(offsets), skip)

        # The queries of one run all lack the same number of coordinates.
        runs = list(pairwise([*np.unique(lacking, return_index=True)[1].tolist(), len(points)]))
        pieces = [
            (part, slice(start + span.start, start + span.stop))
            for part in self._parts
            for start, stop in runs
            for span in spans(stop - start, part.sums.piece_length(stop - start, int(lacking[start])))
        ]
        if len(points) * len(sample) > 1e6:
            map_pieces(score, pieces)
        else:
            for piece in pieces:
                score(piece)
        return result

    def _with_unknown(self, part: _Part, offsets: Floats) -> Floats:
        """Return rows x classes of log sums with the unknown coordinates, which are NaN, integrated out.

        Every row must lack the same number of them. The sums are corrected for the change in the kernel's volume.
        """
        coordinates = np.nonzero(np.isnan(offsets))[1].reshape(len(offsets), -1)
        whitened = part.shape.apply(np.where(np.isnan(offsets), 0, offsets))
        result, change = part.sums.marginal_log_sums(whitened, coordinates, part.precisions)
        if part.shape.log_volume is None:
            return result
        dimensions = int(self._numeric.sum())
        volume = self._kernel.log_volume
        volume_changes = [
            volume(dimensions - lacking) - volume(dimensions)
            for lacking in range(min(dimensions, coordinates.shape[1]) + 1)
        ]
        of_categories = (part.shape.log_widths * ~self._numeric)[coordinates].sum(axis=1)
        change += np.array(volume_changes)[self._numeric[coordinates].sum(axis=1)] + of_categories
        return result - change[:, None]
