"""The training rows nearest to a row, whatever their class, in the space that the model relies on.

similarity = 1 / (1 + distance / r), where r is the training rows' root mean square distance from their centre.
"""

from functools import cache, partial

import numpy as np

from kdeclf.columns.dataset import filled
from kdeclf.messages import notices
from kdeclf.model.model import Model
from kdeclf.model.plan import Queries
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.hashing import distinct_rows
from kdeclf.numerics.neighbours import Neighbours
from kdeclf.numerics.threads import map_pieces, spans

MOST_TIED = 1024
DIGITS = 7
"""Distances that agree to this many decimals are tied, and the earlier training row comes first."""


class _Index:
    def __init__(self, points: Floats) -> None:
        first, place = distinct_rows(points)
        self._sizes, self._copies = np.bincount(place), place.argsort(kind="stable")
        self._starts, self._search = self._sizes.cumsum() - self._sizes, Neighbours(points[first])
        self._first = self._copies[self._starts]
        self.radius = max(float(points.var(axis=0).sum()) ** 0.5, 1e-150)

    def _distinct(self, queries: Floats, count: int, tried: int) -> tuple[Floats, Ints]:
        distances, found = self._search.nearest(queries, tried := min(tried, len(self._first)))
        order = np.lexsort([self._first[found], distances := distances.round(DIGITS)])[:, :count]
        best = np.take_along_axis(distances, order, 1), np.take_along_axis(found, order, 1)
        tied = best[0][:, -1] == distances[:, -1]
        if tied.any() and tried < min(MOST_TIED, len(self._first)):
            best[0][tied], best[1][tied] = self._distinct(queries[tied], count, 4 * tried)
        return best

    def nearest(self, queries: Floats, count: int) -> tuple[Floats, Ints]:
        """Copies of a row follow one another."""
        distances, found = self._distinct(queries, count, count + 1)
        ends = self._sizes[found].cumsum(axis=1)
        which = np.column_stack([(ends <= place).sum(axis=1) for place in range(count)])
        found, at = np.take_along_axis(found, which, 1), np.arange(count) - np.take_along_axis(ends, which, 1)
        return np.take_along_axis(distances, which, 1), self._copies[self._starts[found] + self._sizes[found] + at]


class Nearest:
    """Among the model's cases or, if it has none, the rows of its sample."""

    def __init__(self, model: Model) -> None:
        self._model, self.points = model, model.sample.points
        if cases := model.cases:
            # Encoded as a scored row would be, so that a training row finds itself.
            with notices.listening(notices.Listener()):
                self.points = filled(model.schema.encode(cases.batch), cases.weights, model.schema.levels)
        self._index = cache(lambda unfamiliar, rotated: _Index(self._placed(self.points, unfamiliar, rotated)))

    @staticmethod
    def of(model: Model) -> "Nearest":
        return model.prepared(Nearest, lambda: Nearest(model))

    def _placed(self, matrix: Floats, unfamiliar: bool, rotated: bool) -> Floats:
        member, levels = self._model.for_rows(unfamiliar).blend.space, self._model.schema.levels
        levels = levels if member.coordinates is None else levels[member.coordinates]
        return member.settings.placed(member.view(matrix), levels, rotated).clip(-1e100, 1e100)

    def find(self, scored: Queries, count: int) -> tuple[Ints, Floats, Floats]:
        """Rows x count of positions, distances and similarities. A position is -1 where there is no such row."""
        matrix = scored.matrix
        found, distances = np.full((len(matrix), count), -1), np.full((len(matrix), count), np.nan)
        similarities, kinds, count = distances.copy(), scored.unfamiliar, min(count, len(self.points))
        for unfamiliar in np.unique(kinds).tolist():
            seen = self._model.for_rows(unfamiliar).blend.space.coordinates
            known = np.isfinite(matrix if seen is None else matrix[:, seen])
            for whole in (True, False):
                rows = np.flatnonzero((kinds == unfamiliar) & known.any(axis=1) & (known.all(axis=1) == whole))
                if len(rows):
                    index, queries = self._index(unfamiliar, whole), self._placed(matrix[rows], unfamiliar, whole)
                    pieces = [queries[span] for span in spans(len(rows), 1024)]
                    parts = map_pieces(partial(index.nearest, count=count), pieces)
                    distances[rows, :count], found[rows, :count] = map(np.vstack, zip(*parts, strict=True))
                    similarities[rows] = 1 / (1 + distances[rows] / index.radius)
        return found, distances, similarities
