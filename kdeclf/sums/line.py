"""Kernel sums along one axis, at a cost per query that does not grow with the number of points.

The axis is cut into boxes. Between two boxes a Gaussian is a polynomial in both positions to within
rounding, so each box's points collapse into TERMS Chebyshev moments (a fast Gauss transform). A compact
kernel is a polynomial already and needs only running sums. Both lose relative accuracy where the sum
is tiny; such queries are reported as not trusted, and the caller sums them pair by pair.
"""

from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.sums.kernels import EDGE

BOX = 0.5
TERMS = 16
REACH = 24
"""Boxes to each side that count: beyond twelve bandwidths a Gaussian is below 1e-31."""
OFFSETS = np.arange(-REACH, REACH + 1)


class Line:
    def __init__(self, positions: Floats, weights: Floats, power: int | None) -> None:
        """`power` is a compact kernel's, or None for the Gaussian."""
        order = positions.argsort()
        positions, weights = positions[order], weights[order]
        self.total = float(weights.sum())
        self._sums = _Moments(positions, weights) if power is None else _RunningSums(positions, weights, power)

    def sums(self, queries: Floats, own: Floats | float) -> tuple[Floats, Mask]:
        """The sums less `own`, the weight of a point on the query itself, and which of them to trust."""
        whole, empty = self._sums.at(queries[:, 0])
        sums = whole - own
        trusted = (sums > self._sums.smallest * self.total) & (sums > 1e-3 * whole) & (np.abs(queries[:, 0]) < 1e9)
        return sums, trusted | empty


class _Moments:
    smallest = 1e-14

    def __init__(self, positions: Floats, weights: Floats) -> None:
        boxes = np.floor(positions / BOX)
        self.boxes, starts = np.unique(boxes, return_index=True)
        terms = chebyshev.chebvander(2 * (positions / BOX - boxes) - 1, TERMS - 1) * weights[:, None]
        self.moments = np.vstack([np.add.reduceat(terms, starts), np.zeros(TERMS)])

    def at(self, queries: Floats) -> tuple[Floats, Mask]:
        boxes, which = np.unique(np.floor(queries / BOX), return_inverse=True)
        wanted = boxes[:, None] + OFFSETS
        found = self.boxes.searchsorted(wanted).clip(max=len(self.boxes) - 1)
        found[self.boxes[found] != wanted] = -1
        series = self.moments[found].reshape(len(boxes), -1) @ _translations()
        terms = chebyshev.chebvander(2 * (queries / BOX - boxes[which]) - 1, TERMS - 1)
        return np.einsum("ij,ij->i", terms, series[which]), np.zeros(len(queries), bool)


@cache
def _translations() -> Floats:
    """(offset, source term) x target term: Chebyshev coefficients of the Gaussian between two boxes."""
    nodes = chebyshev.chebpts1(TERMS)
    to_series = np.linalg.inv(chebyshev.chebvander(nodes, TERMS - 1))
    distances = BOX * (OFFSETS[:, None, None] + (nodes[:, None] - nodes) / 2)
    table: Floats = (to_series @ np.exp(-0.5 * distances**2) @ to_series.T).reshape(-1, TERMS)
    return table


class _RunningSums:
    smallest = 1e-6

    def __init__(self, positions: Floats, weights: Floats, power: int) -> None:
        self.positions, self.power = positions, power
        # Offsets within unit boxes keep the terms small wherever on the axis they lie.
        offsets = (positions - np.floor(positions))[:, None]
        terms = weights[:, None] * offsets ** np.arange(self.power + 1)
        self.running = np.vstack([np.zeros(self.power + 1), terms.cumsum(axis=0, dtype=np.longdouble)]).astype(float)

    def at(self, queries: Floats) -> tuple[Floats, Mask]:
        radius = 1 - EDGE / 2 if self.power else 1 + EDGE / 2
        first = self.positions.searchsorted(queries - radius, "left")
        last = self.positions.searchsorted(queries + radius, "right")
        if not self.power:
            return self.running[last, 0] - self.running[first, 0], first == last
        box = np.floor(queries)
        cuts = [first, *(self.positions.searchsorted(cut).clip(first, last) for cut in (box, queries, box + 1)), last]
        sums = np.zeros(len(queries))
        for start, stop, shift, side in zip(cuts, cuts[1:], (-1, 0, 0, 1), (-1, -1, 1, 1), strict=False):
            moments = (self.running[stop] - self.running[start]).T
            lead = box + shift - queries
            if self.power == 1:
                sums += moments[0] - side * (moments[1] + lead * moments[0])
            else:
                sums += moments[0] * (1 - lead**2) - 2 * lead * moments[1] - moments[2]
        return sums, first == last
