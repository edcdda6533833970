"""This file finds squared distances between rows along their categories, without embedding them.

An embedded category takes up to 32 coordinates, so a table of many would need 32 times the memory of its cells.
Instead, a query's distance to every level is listed, and each row adds up the distances to the levels that it has.

A query is a row at which the density is asked for.
"""

import numpy as np

from kdeclf.densities.embedding import WIDEST, corner_bits, owners
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.threads import spans

VALUES_AT_ONCE = 2**20


class LevelGaps:
    """This measures the distances from any query to these rows, over the columns with more than two levels."""

    def __init__(self, points: Floats, levels: Ints) -> None:
        from scipy.sparse import csr_array

        self.columns = np.flatnonzero(levels > 2)
        self.plain = np.flatnonzero(levels <= 2)
        """These are the other columns, which are one coordinate each."""
        self.first_coordinates = owners(levels).searchsorted(np.arange(len(levels)))

        # All the levels of all these columns lie in one list, column after column.
        self._sizes = levels[self.columns]
        self._starts = self._sizes.cumsum() - self._sizes
        numbers = np.arange(self._sizes.sum()) - self._starts.repeat(self._sizes)
        self._cornered = self._sizes > WIDEST
        self._bits = _level_bits(numbers, self._cornered.repeat(self._sizes))

        row_levels = points[:, self.columns].astype(np.int32).clip(0, self._sizes - 1)
        places = (row_levels + self._starts).ravel()
        row_starts = np.arange(len(points) + 1) * len(self.columns)
        self._incidence = csr_array((np.ones(len(places)), places, row_starts), (len(points), len(numbers)))

    def pieces(self, queries: int) -> list[slice]:
        """Return runs of queries that are short enough to be passed at once."""
        return spans(queries, max(1, VALUES_AT_ONCE // max(self._incidence.shape)))

    def bits_apart(self, queries: Floats) -> np.ndarray:
        """Return queries x levels of the number of coordinates in which a query's cell differs from that level.

        An unknown cell differs from no level, which leaves its column out of the distances.
        """
        cells = queries[:, self.columns]
        known = ~np.isnan(cells)
        bits = _level_bits(np.where(known, cells, 0), self._cornered)
        apart = np.bitwise_count(bits.repeat(self._sizes, axis=1) ^ self._bits)
        return np.asarray(apart * known.repeat(self._sizes, axis=1))

    def squared(self, bits_apart: np.ndarray, factors: Floats) -> Floats:
        """Return queries x rows of squared distances. `factors` multiplies each of the table's columns."""
        weights = np.square(factors[self.columns]) * self._squared_steps()
        gaps = np.multiply(bits_apart.T, weights.repeat(self._sizes)[:, None], order="C")
        return np.asarray(self._incidence @ gaps).T

    def weighted_totals(self, bits_apart: np.ndarray, weights: Floats) -> Floats:
        """Return the sum of weight * squared distance for each of `columns`, where `weights` is queries x rows."""
        by_level = np.einsum("lq,ql->l", self._incidence.T @ weights.T, bits_apart)
        return np.asarray(np.add.reduceat(by_level, self._starts) * self._squared_steps())

    def _squared_steps(self) -> Floats:
        """Return what one differing coordinate adds to a squared distance, for each of `columns`."""
        return np.where(self._cornered, 8 / WIDEST, 2.0)


def _level_bits(numbers: np.ndarray, cornered: np.ndarray) -> np.ndarray:
    """Return each level's coordinates as the bits of one word, which are set where a coordinate is not zero."""
    numbers = numbers.astype(np.uint64)
    return np.where(cornered, corner_bits(numbers), np.uint64(1) << numbers).astype(np.uint32)
