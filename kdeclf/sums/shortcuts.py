"""This file sums kernels in one or two dimensions, at a cost per query that does not grow with the number of points.

Every shortcut loses relative accuracy where the sum is tiny. Such queries are not trusted, and the caller sums them
pair by pair.

A query is a position at which the kernels are summed, such as a row that is being scored.
"""

import math
from abc import ABC, abstractmethod
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import chebyshev

from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.numerics.threads import spans
from kdeclf.sums.kernels import EDGE

BOX = 0.5
"""`Moments` cuts the axis into boxes of this many bandwidths."""
TERMS = 16
"""Each box has this many Chebyshev moments."""
REACH = 24
"""This many boxes to each side count. Beyond twelve bandwidths a Gaussian is below 1e-31."""
OFFSETS = np.arange(-REACH, REACH + 1)
STEP = 0.38
"""The nodes of a `Grid` are this many bandwidths apart."""
MARGIN = 6.0
"""A `Grid` extends this many bandwidths beyond the points."""
OUTREACH = 2 * (MARGIN - 4)
"""The integrand lies within 4 of the midpoint of q and p, so a query may be this far outside the points."""
LOWEST = -150.0
"""Exponents are kept above this, so that a product of four factors is never a denormal float."""
ROWS = 256


class Shortcut(ABC):
    """A shortcut gives kernel sums without visiting every pair of a query and a point."""

    smallest: float
    """A sum is trusted only if it is above this."""

    @abstractmethod
    def _at(self, queries: Floats) -> tuple[Floats, Mask | bool]:
        """Return each query's sum, and which of the sums are zero for certain."""

    def _covers(self, queries: Floats) -> Mask:
        """Return which queries lie where the shortcut is accurate."""
        return np.abs(queries[:, 0]) < 1e9

    def sums(self, queries: Floats, left_out: Floats | float) -> tuple[Floats, Mask]:
        """Return each query's sum less `left_out`, and which of the sums to trust.

        `left_out` is the weight of a point that lies on the query itself.
        """
        whole, empty = self._at(queries)
        sums = whole - left_out
        return sums, ((sums > self.smallest) & (sums > 1e-3 * whole) & self._covers(queries)) | empty


class Moments(Shortcut):
    """This is a fast Gauss transform on an axis of any length, which is cut into boxes.

    Between two boxes a Gaussian is a polynomial in both positions to within rounding, so each box's points collapse
    into TERMS Chebyshev moments.
    """

    def __init__(self, positions: Floats, weights: Floats) -> None:
        """Compute each box's moments. `positions` must be sorted."""
        self.smallest = 1e-14 * weights.sum()
        boxes = np.floor(positions / BOX)
        self.boxes, starts = np.unique(boxes, return_index=True)
        terms = chebyshev.chebvander(2 * (positions / BOX - boxes) - 1, TERMS - 1) * weights[:, None]
        self.moments = np.vstack([np.add.reduceat(terms, starts), np.zeros(TERMS)])

    def _at(self, queries: Floats) -> tuple[Floats, bool]:
        boxes, which = np.unique(np.floor(queries[:, 0] / BOX), return_inverse=True)
        wanted = boxes[:, None] + OFFSETS
        places = self.boxes.searchsorted(wanted).clip(max=len(self.boxes) - 1)
        places[self.boxes[places] != wanted] = -1
        series = self.moments[places].reshape(len(boxes), -1) @ _translations()
        terms = chebyshev.chebvander(2 * (queries[:, 0] / BOX - boxes[which]) - 1, TERMS - 1)
        return np.einsum("ij,ij->i", terms, series[which]), False


@cache
def _translations() -> Floats:
    """Return the Chebyshev coefficients of the Gaussian between two boxes, as (offset, source term) x target term."""
    nodes = chebyshev.chebpts1(TERMS)
    to_series = np.linalg.inv(chebyshev.chebvander(nodes, TERMS - 1))
    distances = BOX * (OFFSETS[:, None, None] + (nodes[:, None] - nodes) / 2)
    table: Floats = (to_series @ np.exp(-0.5 * distances**2) @ to_series.T).reshape(-1, TERMS)
    return table


class RunningSums(Shortcut):
    """This sums a compact kernel on one axis. The kernel is a polynomial, so running sums of powers give it exactly."""

    def __init__(self, positions: Floats, weights: Floats, power: int) -> None:
        """Compute the running sums. `positions` must be sorted."""
        self.positions = positions
        self.power = power
        self.smallest = 1e-6 * weights.sum()
        # Offsets within unit boxes keep the terms small wherever on the axis they lie.
        offsets = (positions - np.floor(positions))[:, None]
        terms = weights[:, None] * offsets ** np.arange(self.power + 1)
        self.running = np.vstack([np.zeros(self.power + 1), terms.cumsum(axis=0, dtype=np.longdouble)]).astype(float)

    def _at(self, queries: Floats) -> tuple[Floats, Mask]:
        queries = queries[:, 0]
        radius = 1 - EDGE / 2 if self.power else 1 + EDGE / 2
        first = self.positions.searchsorted(queries - radius, "left")
        last = self.positions.searchsorted(queries + radius, "right")
        if not self.power:
            return self.running[last, 0] - self.running[first, 0], first == last
        box = np.floor(queries)
        cuts = [first, *(self.positions.searchsorted(cut).clip(first, last) for cut in (box, queries, box + 1)), last]
        sums = np.zeros(len(queries))
        # The kernel spans four runs of points: the box before, the query's box to each side of it, and the box after.
        for start, stop, shift, side in zip(cuts, cuts[1:], (-1, 0, 0, 1), (-1, -1, 1, 1), strict=False):
            moments = (self.running[stop] - self.running[start]).T
            lead = box + shift - queries
            if self.power == 1:
                sums += moments[0] - side * (moments[1] + lead * moments[0])
            else:
                sums += moments[0] * (1 - lead**2) - 2 * lead * moments[1] - moments[2]
        return sums, first == last


class Grid(Shortcut):
    """This sums Gaussians in the plane, where moments would cost TERMS^2 a point.

    A Gaussian is the convolution of two narrower ones:

        exp(-(q - p)^2 / 2) = sqrt(2 / pi) * integral over u of exp(-(q - u)^2) exp(-(u - p)^2)

    On a grid of STEP the trapezoid rule gives that integral to a relative 1e-14, however far apart q and p
    are. So the points are spread onto the grid once, and each query gathers from it, one axis at a time.
    """

    def __init__(self, points: Floats, weights: Floats) -> None:
        self._points = points
        self._weights = weights
        self.smallest = math.exp(LOWEST + 40) * weights.sum()
        self._low = points.min(axis=0)
        self._high = points.max(axis=0)
        self._sizes = np.ceil((self._high - self._low + 2 * MARGIN) / STEP) + 1

    def pays(self, queries: int) -> bool:
        """Return whether building the grid and reading it for this many queries costs less than visiting the pairs."""
        cost = float(self._sizes.prod() / 16 + self._sizes.sum())
        return cost < min(queries, len(self._points) / 2)

    def _covers(self, queries: Floats) -> Mask:
        return np.asarray(((queries > self._low - OUTREACH) & (queries < self._high + OUTREACH)).all(axis=1))

    def _at(self, queries: Floats) -> tuple[Floats, bool]:
        whole = np.empty(len(queries))
        for span in spans(len(queries), ROWS):
            across, up = self._factors(queries[span])
            whole[span] = np.einsum("ij,ij->i", across @ self._grid, up)
        return whole, False

    @cached_property
    def _grid(self) -> Floats:
        grid = np.zeros(self._sizes.astype(int))
        for span in spans(len(self._points), ROWS):
            across, up = self._factors(self._points[span])
            grid += (across.T * self._weights[span]) @ up
        return grid * (2 / math.pi * STEP**2)

    def _factors(self, rows: Floats) -> list[Floats]:
        """Return, for each axis, rows x nodes of exp(-(row - node)^2)."""
        offsets = ((rows[:, [j]] - self._low[j]) - (STEP * np.arange(self._sizes[j]) - MARGIN) for j in (0, 1))
        return [np.exp(np.maximum(-np.square(offset), LOWEST)) for offset in offsets]
