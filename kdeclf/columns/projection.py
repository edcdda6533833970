"""This file turns vectors into coordinates: it centres and scales them, and cuts long ones to their principal axes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kdeclf.numerics.arrays import Floats, is_number, within
from kdeclf.numerics.threads import map_pieces, spans
from kdeclf.tables.cells import keys_of
from kdeclf.tables.vectors import Vectors

LEADING = 8
"""A vector weighs as much as this many standardised columns. This many of its axes also serve as plain numbers."""
MOST_CELLS = 12_800_000
"""The axes that are kept number about this over the count of rows, but no fewer than NARROWEST and no more than WIDEST.
"""
NARROWEST = 256
WIDEST = 1536
MOST_ROWS = 60_000
"""The centre and the axes are learned from at most this many distinct vectors."""


@dataclass(frozen=True, eq=False)
class Projection:
    """This holds the centre, the scale and the principal axes of a column's vectors."""

    centre: Floats
    scale: float
    axes: Floats
    """This is an array of dimensions x principal axes. If it has no more than LEADING axes, the vector stays whole."""

    @classmethod
    def of(cls, values: Floats, counts: Floats) -> Self:
        """Return the projection that is learned from rows x dimensions. Rows whose count is zero are left out."""
        present = np.flatnonzero(counts)
        dimensions = values.shape[1]
        row_keys = keys_of(Vectors(values, present))[present]
        _, first_copies, distinct_of_row = np.unique(row_keys, return_index=True, return_inverse=True)
        rows = present[first_copies][:MOST_ROWS]
        weights = np.bincount(distinct_of_row, counts[present])[:MOST_ROWS]
        pieces = spans(len(rows), 2048)

        median = np.median(values[rows[:1000]], axis=0).astype(float)
        distances = np.concatenate([np.linalg.norm(values[rows[span]] - median, axis=1) for span in pieces])
        usual_distance = float(np.median(distances[distances > 0])) if distances.any() else 1.0
        # A far outlier must set neither the centre nor an axis.
        weights = weights / np.square((distances / (5 * usual_distance)).clip(1))
        weights = weights / weights.sum()

        mean = np.zeros(dimensions)
        covariance = np.zeros((dimensions, dimensions))
        for span in pieces:
            offsets = (values[rows[span]] - median) / usual_distance
            mean += weights[span] @ offsets
            weighted_offsets = (offsets * np.sqrt(weights[span])[:, None]).astype(np.float32)
            covariance += weighted_offsets.T @ weighted_offsets
        covariance -= np.outer(mean, mean)

        most_axes = int(np.clip(MOST_CELLS // len(values), NARROWEST, WIDEST))
        kept_axes = most_axes if most_axes < dimensions else LEADING
        axes = np.eye(dimensions) if dimensions <= LEADING else np.linalg.eigh(covariance)[1][:, ::-1]
        scale = (LEADING / max(float(covariance.trace()), 1e-9)) ** 0.5 / usual_distance
        return cls(median + usual_distance * mean, scale, axes[:, :kept_axes].astype(np.float32))

    @property
    def width(self) -> int:
        """Return how many numbers a projected vector has."""
        return int(self.axes.shape[1] if self.axes.shape[1] > LEADING else len(self.centre))

    @property
    def leading(self) -> int:
        """Return how many of the principal axes also serve as plain numbers."""
        return min(LEADING, self.width)

    def apply(self, values: Floats) -> Floats:
        """Return an array of rows x (1 + `leading` + `width`), given one of rows x dimensions.

        Each row holds its distance from the centre, its coordinates along the leading axes, and its projected vector.
        """
        result = np.empty((len(values), 1 + self.leading + self.width), np.float32)
        axes = self.axes.astype(float)

        def fill(span: slice) -> None:
            offsets = ((values[span] - self.centre) * self.scale).clip(-1e12, 1e12)
            along_axes = offsets @ axes
            distances = np.linalg.norm(offsets, axis=1, keepdims=True)
            vectors = along_axes if axes.shape[1] > LEADING else offsets
            result[span] = np.hstack([distances, along_axes[:, :LEADING], vectors])

        map_pieces(fill, spans(len(values), 1024))
        return result

    def is_valid(self) -> bool:
        size = len(self.centre)
        axes_fit = within(self.axes, (size, max(self.axes.shape[-1], min(size, LEADING))), -2, 2)
        return axes_fit and within(self.centre, (max(size, 1),), -1e39, 1e39) and is_number(self.scale, 1e-60, 1e60)
