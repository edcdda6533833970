"""This measures how typical a row is, under a density that weighs even the features that the classifier ignores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kdeclf.densities.embedding import embed, owners
from kdeclf.densities.known_cells import by_known_columns
from kdeclf.densities.sample import Sample
from kdeclf.densities.similarity import Similarity
from kdeclf.messages import notices
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.neighbours import Neighbours
from kdeclf.numerics.scaling import Scaler

NOVEL_BELOW = 0.01
"""A row is novel if its typicality is below this."""


@dataclass(frozen=True, eq=False)
class Novelty:
    """This is one density of all the training rows, with the scores that held-out rows had under it."""

    sample: Sample
    scaler: Scaler
    bandwidth: float
    closed: Ints
    """These are the categorical coordinates in which training met no rare level. An unseen one there makes a row novel.
    """
    scores: Floats
    """These are the log densities of held-out training rows, in increasing order."""
    counts: Floats
    """These are the weights of those held-out rows."""
    coordinates: Ints
    """These are the positions of the coordinates that the density sees."""
    fences: Floats | None = None
    """This is 2 x coordinates of lower and upper limits. One value beyond them makes a row novel by itself."""

    def _decisive(self, matrix: Floats) -> Mask:
        """Return which cells make a row novel by themselves: those beyond a fence, and new `closed` levels."""
        low, high = (-np.inf, np.inf) if self.fences is None else self.fences
        decisive: Mask = ((matrix < low) | (matrix > high)) & np.isfinite(matrix)
        decisive[:, self.closed] |= np.isinf(matrix[:, self.closed])
        return decisive

    def view(self, matrix: Floats) -> Floats:
        return self.scaler.apply(matrix).take(self.coordinates, axis=1)

    @cached_property
    def density(self) -> Similarity:
        return Similarity(self.sample.columns(self.coordinates).moved(self.view(self.sample.points)), self.bandwidth)

    def typicality(self, matrix: Floats, unheard_of: Mask) -> Floats:
        """Return each row's typicality, which is (1 + held-out rows at most this dense) / (their number + 1).

        Rows that are marked `unheard_of` get the least.
        """
        scores: Floats = np.zeros(len(matrix))
        if len(self.coordinates):
            scores = by_known_columns(self.density, self.view(matrix), lambda d, x: d.log_density(x), 1)[:, 0]
        scores[unheard_of | self._decisive(matrix).any(axis=1)] = -np.inf
        at_most = np.append(0, self.counts.cumsum())
        result: Floats = (1 + at_most[self.scores.searchsorted(scores + 1e-9, "right")]) / (at_most[-1] + 1)
        return result

    def warn_if_too_few_rows(self) -> None:
        if 1 / (self.counts.sum() + 1) >= NOVEL_BELOW:
            notices.warn(
                "too-few-for-novelty",
                f"no row can be flagged as novel: that needs 100 distinct training rows, not {self.counts.sum():.0f}.",
            )

    def distance_shares(self, matrix: Floats) -> Floats:
        """Return rows x coordinates of each one's share of the squared distance to the nearest training row.

        A cell that makes its row novel by itself gets most of the row's total.
        """
        if not len(self.coordinates):
            return np.zeros(matrix.shape)
        points = self.density.sample.points
        levels = self.density.sample.levels
        rows = self.view(matrix)
        unknown = np.isnan(rows)
        queries = embed(np.where(unknown, points[0], rows), levels)
        nearest = Neighbours(embed(points, levels)).nearest(queries, 1)[1][:, 0]
        squares = np.zeros(matrix.shape)
        np.add.at(squares.T, self.coordinates[owners(levels)], np.square(queries - embed(points[nearest], levels)).T)
        squares[~np.isfinite(matrix)] = 0
        squares += self._decisive(matrix) * (1 + 10 * squares.sum(axis=1, keepdims=True))
        shares: Floats = squares / squares.sum(axis=1, keepdims=True).clip(1e-300)
        return shares
