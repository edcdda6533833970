"""This file tracks the probabilities that a growing product of grids gives each training row, and their errors.

For a row of weight w with the chance p of a class, the log likelihood has the slope w ([it is of that class] - p) and
the curvature w p (1 - p).
"""

import numpy as np

from kdeclf.densities.boxes.grids import Bytes
from kdeclf.numerics import compiled
from kdeclf.numerics.arrays import Floats, Ints


class Chances:
    """This holds each row's probability of each class, which starts at the priors."""

    def __init__(self, priors: Floats, labels: Ints, weights: Floats) -> None:
        classes = len(priors)
        self.free = slice(int(classes == 2), classes)
        """These classes have slopes. Of two classes, the first would only mirror the second."""
        self.observed: Floats = weights * np.equal(np.arange(classes)[self.free, None], labels)
        """This is free classes x rows: a row's weight under its own class, and otherwise zero."""
        self._labels = labels
        self._weights = weights
        self._chances = priors[:, None].repeat(len(labels), axis=1)
        self._arrays = (self._chances, self.observed, weights)

    def of_true_classes(self) -> Floats:
        """Return each row's chance of its own class."""
        return self._chances[self._labels, np.arange(len(self._labels))]

    def drawn_slopes(self, rows: Ints) -> Floats:
        """Return rows x (free classes + 1): each class's slope, and then the mean of their curvatures."""
        drawn = np.empty((len(rows), len(self.observed) + 1))
        if compiled.loops is not None:
            compiled.loops.drawn_slopes(*self._arrays, rows, drawn)
            return drawn
        slopes, curvatures = self._slopes_and_curvatures()
        drawn[:, :-1] = slopes.take(rows, axis=1).T
        drawn[:, -1] = curvatures.take(rows, axis=1).mean(axis=0)
        return drawn

    def cell_sums(self, cells: Bytes, cell_count: int) -> tuple[Floats, Floats, Floats]:
        """Return the sums of the slopes and of the curvatures, as free classes x cells, and each cell's weight."""
        free = len(self.observed)
        if compiled.loops is not None:
            by_cell = np.zeros((cell_count, 2 * free + 1))
            compiled.loops.cell_sums(*self._arrays, cells, by_cell)
            sums = by_cell.T.copy()
        else:
            slopes, curvatures = self._slopes_and_curvatures()
            places = cells.astype(np.intp)
            sums = np.array([np.bincount(places, each, cell_count) for each in (*slopes, *curvatures, self._weights)])
        return sums[:free], sums[free:-1], sums[-1]

    def multiply(self, cells: Bytes, factors: Floats) -> None:
        """Multiply each row's chances by its cell's factors, given as free classes x cells, and normalises them."""
        if compiled.loops is not None:
            compiled.loops.multiply_chances(*self._arrays, cells, factors)
            return
        self._chances[self.free] *= factors.take(cells, axis=1)
        self._chances *= 1 / self._chances.sum(axis=0)

    def _slopes_and_curvatures(self) -> tuple[Floats, Floats]:
        chances = self._chances[self.free]
        expected = self._weights * chances
        return self.observed - expected, expected - expected * chances
