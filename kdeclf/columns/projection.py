"""Vectors as coordinates: centred, of one overall size, and cut to their principal axes if too many to hold."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kdeclf.numerics.arrays import Floats, is_number, within
from kdeclf.numerics.threads import map_pieces, spans
from kdeclf.tables.cells import keys_of
from kdeclf.tables.vectors import Vectors

LEADING = 8
"""A vector weighs as much as this many standardised columns, and that many of its axes also serve as plain numbers."""
MOST_CELLS, NARROWEST, WIDEST = 12_800_000, 256, 1536
MOST_ROWS = 60_000


@dataclass(frozen=True, eq=False)
class Projection:
    centre: Floats
    scale: float
    axes: Floats
    """Dimensions x principal axes. With only LEADING of them, the vector itself stays whole."""

    @classmethod
    def of(cls, values: Floats, counts: Floats) -> Self:
        """From the rows of positive count."""
        present, size = np.flatnonzero(counts), values.shape[1]
        _, first, which = np.unique(keys_of(Vectors(values, present))[present], True, True)
        rows, weights = present[first][:MOST_ROWS], np.bincount(which, counts[present])[:MOST_ROWS]
        pieces, middle = spans(len(rows), 2048), np.median(values[rows[:1000]], axis=0).astype(float)
        distances = np.concatenate([np.linalg.norm(values[rows[span]] - middle, axis=1) for span in pieces])
        usual = float(np.median(distances[distances > 0])) if distances.any() else 1.0
        # A wild row must set neither the centre nor an axis.
        weights = weights / np.square((distances / (5 * usual)).clip(1))
        weights, mean, moments = weights / weights.sum(), np.zeros(size), np.zeros((size, size))
        for span in pieces:
            offsets = (values[rows[span]] - middle) / usual
            mean += weights[span] @ offsets
            rooted = (offsets * np.sqrt(weights[span])[:, None]).astype(np.float32)
            moments += rooted.T @ rooted
        moments -= np.outer(mean, mean)
        kept = int(np.clip(MOST_CELLS // len(values), NARROWEST, WIDEST))
        axes = np.eye(size) if size <= LEADING else np.linalg.eigh(moments)[1][:, ::-1]
        scale = (LEADING / max(float(moments.trace()), 1e-9)) ** 0.5 / usual
        return cls(middle + usual * mean, scale, axes[:, : kept if kept < size else LEADING].astype(np.float32))

    @property
    def width(self) -> int:
        return int(self.axes.shape[1] if self.axes.shape[1] > LEADING else len(self.centre))

    @property
    def leading(self) -> int:
        return min(LEADING, self.width)

    def apply(self, values: Floats) -> Floats:
        """For each row its distance from the centre, its leading coordinates, and its vector."""
        result, axes = np.empty((len(values), 1 + self.leading + self.width), np.float32), self.axes.astype(float)

        def fill(span: slice) -> None:
            offsets = ((values[span] - self.centre) * self.scale).clip(-1e12, 1e12)
            turned, distances = offsets @ axes, np.linalg.norm(offsets, axis=1, keepdims=True)
            result[span] = np.hstack([distances, turned[:, :LEADING], turned if axes.shape[1] > LEADING else offsets])

        map_pieces(fill, spans(len(values), 1024))
        return result

    def is_valid(self) -> bool:
        size = len(self.centre)
        axes = within(self.axes, (size, max(self.axes.shape[-1], min(size, LEADING))), -2, 2)
        return axes and within(self.centre, (max(size, 1),), -1e39, 1e39) and is_number(self.scale, 1e-60, 1e60)
