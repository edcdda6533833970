"""This file holds the kernel sum in which each point has a width of its own.

A query is a position at which the kernels are summed, such as a row that is being scored.
"""

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.threads import spans
from kdeclf.numerics.tiles import BLOCK, tiles
from kdeclf.sums.kernels import Kernel
from kdeclf.sums.tiled import TiledSum

Stretch = tuple[Floats, Mask]
"""A stretch is a scale for each point, and a mask of the coordinates along which it applies."""


class VariableSum(TiledSum):
    """Each point's kernel is stretched by its own scale along the coordinates `stretched`, and keeps its mass."""

    def __init__(self, points: Floats, weights: Floats, kernel: Kernel, scales: Floats, stretched: Mask) -> None:
        super().__init__(points, weights, kernel)
        self._stretched = stretched
        self._log_scales = np.log(scales)
        weighted = points * np.where(stretched, scales[:, None] ** -2, 1)
        self._scaled = np.column_stack([-2 * weighted, scales**-2, np.ones(len(points)), weighted * points])

    def shortcut(self, queries: int) -> None:
        return None

    def log_sums(self, queries: Floats, skip: Ints | None = None) -> Floats:
        """Return each query's log sum, with any NaN coordinate integrated out."""
        known = ~np.isnan(queries)
        queries = np.nan_to_num(queries)
        squares = np.square(queries)
        log_weights = np.log(self.weights)
        norms = [squares[:, side].sum(axis=1) for side in (self._stretched, ~self._stretched)]
        columns = np.vstack([queries.T, *norms, known.T])
        result = np.full(len(queries), -np.inf)
        dimensions = (known & self._stretched).sum(axis=1)
        for block in spans(len(queries), BLOCK):
            block_dimensions = dimensions[block] if np.ptp(dimensions[block]) else dimensions[block][:1]
            for span, tile in tiles(self._scaled, columns[:, block], None if skip is None else skip[block], np.inf):
                terms = self.kernel.log_profile(tile.clip(0, out=tile))
                terms += log_weights[span, None] - self._log_scales[span, None] * block_dimensions
                top = terms.max(axis=0)
                terms -= top.clip(-1e308)
                sums = np.exp(terms.clip(-700, out=terms), out=terms).sum(axis=0)
                result[block] = np.logaddexp(result[block], np.log(sums) + top)
        return result
