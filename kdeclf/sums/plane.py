"""Gaussian sums in two dimensions, at a cost per query that does not grow with the number of points.

A Gaussian is the convolution of two narrower ones:

    exp(-(q - p)^2 / 2) = sqrt(2 / pi) * integral over u of exp(-(q - u)^2) exp(-(u - p)^2)

On a grid of STEP the trapezoid rule gives that integral to a relative 1e-14, however far apart q and p
are. So the points are spread onto the grid once, and each query gathers from it, one axis at a time.
"""

import math
from functools import cached_property

import numpy as np

from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.numerics.threads import spans

STEP = 0.38
MARGIN = 6.0
"""Of grid around the points, in bandwidths."""
OUTREACH = 2 * (MARGIN - 4)
"""The integrand lies within 4 of the midpoint of q and p, so a query may be this far outside the points."""
LOWEST = -150.0
"""Keeps products of four factors clear of denormals."""
ROWS = 256


class Plane:
    def __init__(self, points: Floats, weights: Floats) -> None:
        self._points, self._weights = points, weights
        self._low, self._high = points.min(axis=0), points.max(axis=0)
        self._sizes = np.ceil((self._high - self._low + 2 * MARGIN) / STEP) + 1

    def pays(self, queries: int) -> bool:
        """Whether building the grid and reading it costs less than the pairs would."""
        cost = float(self._sizes.prod() / 16 + self._sizes.sum())
        return cost < min(queries, len(self._points) / 2)

    def sums(self, queries: Floats, own: Floats | float) -> tuple[Floats, Mask]:
        """The sums less `own`, the weight of a point on the query itself, and which of them to trust."""
        whole = np.empty(len(queries))
        for span in spans(len(queries), ROWS):
            across, up = self._factors(queries[span])
            whole[span] = np.einsum("ij,ij->i", across @ self._grid, up)
        sums = whole - own
        inside = ((queries > self._low - OUTREACH) & (queries < self._high + OUTREACH)).all(axis=1)
        return sums, inside & (sums > math.exp(LOWEST + 40) * self._weights.sum()) & (sums > 1e-3 * whole)

    @cached_property
    def _grid(self) -> Floats:
        grid = np.zeros(self._sizes.astype(int))
        for span in spans(len(self._points), ROWS):
            across, up = self._factors(self._points[span])
            grid += (across.T * self._weights[span]) @ up
        return grid * (2 / math.pi * STEP**2)

    def _factors(self, rows: Floats) -> list[Floats]:
        """For each axis, rows x nodes of exp(-(row - node)^2)."""
        offsets = ((rows[:, [j]] - self._low[j]) - (STEP * np.arange(self._sizes[j]) - MARGIN) for j in (0, 1))
        return [np.exp(np.maximum(-np.square(offset), LOWEST)) for offset in offsets]
