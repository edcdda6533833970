"""This finds the training rows nearest to a row, whatever their class, in the space that the model relies on.

similarity = 1 / (1 + distance / r), where r is the training rows' root mean square distance from their centre.

A query is a row whose neighbours are asked for.
"""

from functools import cache, partial

import numpy as np

from kdeclf.columns.schema import filled
from kdeclf.model.blend import Member
from kdeclf.model.model import Model
from kdeclf.model.router import KINDS, Queries
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.hashing import distinct_rows
from kdeclf.numerics.neighbours import Neighbours
from kdeclf.numerics.threads import map_pieces, spans

MOST_TIED = 1024
"""A tie in distance is followed through about this many distinct points at most."""
DIGITS = 7
"""Distances that agree to this many decimals are tied, and the earlier training row comes first."""


class _Index:
    """This is a search among some points, which holds the copies of a point only once."""

    def __init__(self, points: Floats) -> None:
        first, place = distinct_rows(points)
        self._search = Neighbours(points[first])
        self._sizes = np.bincount(place)
        self._copies = place.argsort(kind="stable")
        self._starts = self._sizes.cumsum() - self._sizes
        self._first = self._copies[self._starts]
        self.radius = max(float(points.var(axis=0).sum()) ** 0.5, 1e-150)

    def _distinct(self, queries: Floats, count: int, tried: int) -> tuple[Floats, Ints]:
        """Return queries x count of the distances and the positions of the nearest distinct points.

        It looks among the `tried` nearest, and tries more where a tie may reach beyond those.
        """
        tried = min(tried, len(self._first))
        distances, candidates = self._search.nearest(queries, tried)
        distances = distances.round(DIGITS)
        order = np.lexsort([self._first[candidates], distances])[:, :count]
        least = np.take_along_axis(distances, order, 1)
        nearest = np.take_along_axis(candidates, order, 1)
        tied = least[:, -1] == distances[:, -1]
        if tied.any() and tried < min(MOST_TIED, len(self._first)):
            least[tied], nearest[tied] = self._distinct(queries[tied], count, 4 * tried)
        return least, nearest

    def nearest(self, queries: Floats, count: int) -> tuple[Floats, Ints]:
        """Return queries x count of distances, and of positions among the points.

        Copies of a point follow one another.
        """
        distances, distinct = self._distinct(queries, count, count + 1)
        ends = self._sizes[distinct].cumsum(axis=1)
        which = np.column_stack([(ends <= place).sum(axis=1) for place in range(count)])
        distinct = np.take_along_axis(distinct, which, 1)
        from_end = np.arange(count) - np.take_along_axis(ends, which, 1)
        positions = self._copies[self._starts[distinct] + self._sizes[distinct] + from_end]
        return np.take_along_axis(distances, which, 1), positions


class Nearest:
    """This is a search among the model's training rows or, if it keeps none, among the points of its sample."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._points = model.sample.points
        if (rows := model.rows) is not None:
            # They are encoded as a scored row would be, so that a training row finds itself.
            self._points = filled(model.schema.encode(rows.columns, len(rows)), rows.weights, model.schema.levels)
        self._index = cache(lambda member, rotated: _Index(self._placed(self._points, member, rotated)))

    @staticmethod
    def of(model: Model) -> "Nearest":
        """Return the model's search, which is built only once."""
        return model.prepared(Nearest, lambda: Nearest(model))

    def _placed(self, matrix: Floats, member: Member, rotated: bool) -> Floats:
        levels = self._model.schema.levels
        levels = levels if member.coordinates is None else levels[member.coordinates]
        return member.settings.placed(member.view(matrix), levels, rotated).clip(-1e100, 1e100)

    def find(self, queries: Queries, count: int) -> tuple[Ints, Floats, Floats]:
        """Return three arrays of rows x count: the nearest rows' positions, their distances and their similarities.

        A position is -1 where there is no such row.

        Each row is compared in the space of its heaviest kind.
        """
        matrix = queries.matrix
        positions = np.full((len(matrix), count), -1)
        distances = np.full((len(matrix), count), np.nan)
        similarities = distances.copy()
        count = min(count, len(self._points))
        kinds = queries.kinds.argmax(axis=1)
        for kind in np.unique(kinds).tolist():
            member = self._model.space_for(KINDS[kind])
            known = np.isfinite(matrix if member.coordinates is None else matrix[:, member.coordinates])
            for is_complete in (True, False):
                rows = np.flatnonzero((kinds == kind) & known.any(axis=1) & (known.all(axis=1) == is_complete))
                if not len(rows):
                    continue
                index = self._index(member, is_complete)
                placed = self._placed(matrix[rows], member, is_complete)
                pieces = [placed[span] for span in spans(len(rows), 1024)]
                parts = map_pieces(partial(index.nearest, count=count), pieces)
                distances[rows, :count], positions[rows, :count] = map(np.vstack, zip(*parts, strict=True))
                similarities[rows] = 1 / (1 + distances[rows] / index.radius)
        return positions, distances, similarities
