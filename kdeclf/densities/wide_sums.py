"""This file computes a mixture's kernel sums for a table with too many categories to embed.

A query is a row at which the density is asked for.
"""

from collections.abc import Sequence

import numpy as np

from kdeclf.densities.embedding import embed
from kdeclf.densities.level_gaps import LevelGaps
from kdeclf.densities.sample import Sample
from kdeclf.densities.shape import FARTHEST, Shape
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.probability import log
from kdeclf.numerics.threads import map_pieces
from kdeclf.sums.kernels import Kernel


class WideSums:
    """This sums one kernel over all the rows. Along the categories, the kernels of all classes must be alike."""

    def __init__(self, sample: Sample, kernel: Kernel, shapes: Sequence[Shape], scales: Floats | None) -> None:
        self._sample = sample
        self._kernel = kernel
        self._shapes = shapes
        self._scales = np.ones(len(sample)) if scales is None else scales
        self._gaps = LevelGaps(sample.points, sample.levels)
        self._factors = shapes[0].whitening[self._gaps.first_coordinates]
        self._binary = self._whitened_binary(sample.points)
        self._numbers = [
            self._whitened_numbers(sample.points[rows], shape)
            for rows, shape in zip(sample.classes, shapes, strict=True)
        ]

    def log_sums(self, queries: Floats, skip: Ints | None) -> Floats:
        """Return queries x classes of log sum(count * profile). Each query leaves out the row that `skip` names."""
        result = np.empty((len(queries), len(self._shapes)))

        def fill(span: slice) -> None:
            result[span] = self._piece(queries[span], None if skip is None else skip[span])

        map_pieces(fill, self._gaps.pieces(len(queries)))
        return result

    def _piece(self, queries: Floats, skip: Ints | None) -> Floats:
        from scipy.spatial.distance import cdist
        from scipy.special import logsumexp

        sample = self._sample
        squared = self._gaps.squared(self._gaps.bits_apart(queries), self._factors)
        squared += cdist(self._whitened_binary(queries), self._binary, "sqeuclidean")
        for rows, shape, numbers in zip(sample.classes, self._shapes, self._numbers, strict=True):
            along_numbers = cdist(self._whitened_numbers(queries, shape), numbers, "sqeuclidean")
            squared[:, rows] += along_numbers / np.square(self._scales[rows])
        terms = self._kernel.log_profile(squared) + log(sample.counts) - sample.numeric.sum() * np.log(self._scales)
        if skip is not None:
            terms[np.arange(len(queries)), skip] = -np.inf
        with np.errstate(divide="ignore"):
            return np.column_stack([logsumexp(terms[:, rows], axis=1) for rows in sample.classes])

    def _whitened_binary(self, points: Floats) -> Floats:
        """Return the categories of up to two levels, in units of the bandwidth."""
        levels = self._sample.levels
        binary = (levels > 0) & (levels <= 2)
        return np.asarray(embed(points[:, binary], levels[binary]) * self._factors[binary])

    def _whitened_numbers(self, points: Floats, shape: Shape) -> Floats:
        """Return the numeric columns, in units of this shape's bandwidth."""
        numeric = self._sample.numeric
        if shape.numeric_whitening is None:
            whitened = points[:, numeric] * shape.whitening[self._gaps.first_coordinates[numeric]]
        else:
            whitened = points[:, numeric] @ shape.numeric_whitening
        return np.asarray(whitened.clip(-FARTHEST, FARTHEST))
