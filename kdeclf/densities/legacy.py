"""This file holds what only the "naive product" member of model formats 1 to 3 needs.

That member is a `Naive` with `powers`. No fit gives a `Naive` powers any more.
"""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial import chebyshev

from kdeclf.densities.base import Density
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.probability import bayes, floored_log_ratio
from kdeclf.sums.shortcuts import BOX, TERMS

MOST_TABULATED = 2000
"""A product is tabulated only if its columns times its classes are at most this."""
REACH = 6.0
"""The table covers this far to each side of zero, on the rank scale."""


def tempered(log_density: Floats, priors: Floats) -> Floats:
    """Return one column's log likelihood ratios, rows x classes.

    The densities are mixed with a little of the whole table's, so that one column alone vetoes no class.
    """
    return floored_log_ratio(bayes(log_density, priors), priors, 0.02)


class ProductTable:
    """This is a table of a tempered product's factors, which scores all the columns of one row at once.

    In each box of half a bandwidth a density is a Chebyshev series, to within rounding. A level has a box of its own.
    """

    def __init__(self, factors: Sequence[Density], powers: Floats, priors: Floats) -> None:
        self._powers = powers
        self._priors = priors
        nodes = chebyshev.chebpts1(TERMS)
        to_series = np.linalg.inv(chebyshev.chebvander(nodes, TERMS - 1))
        tables = []
        boxes = []
        for factor in factors:
            levels = int(factor.sample.levels[0])
            step = 1.0 if levels else float(getattr(factor.settings, "bandwidth", 1)) * BOX
            low = -0.5 if levels else -REACH
            size = levels or min(round(2 * REACH / step), 1000)
            places = low + step * (np.arange(size)[:, None] + (1 + nodes * (not levels)) / 2)
            tables.append(to_series @ np.exp(factor.log_density(places.reshape(-1, 1))).reshape(size, TERMS, -1))
            boxes.append((low, step, size))
        self._series = np.concatenate(tables)
        self._lows, self._steps, self._sizes = np.transpose(boxes)
        self._starts = self._sizes.cumsum() - self._sizes

    def log_density(self, row: Floats) -> Floats | None:
        """Return the row's scores, 1 x classes. It is None beyond the boxes, or where every density is tiny."""
        known = ~np.isnan(row)
        boxes, inside = np.divmod((np.where(known, row, 0) - self._lows) / self._steps, 1)
        if not ((boxes >= 0) & (boxes < self._sizes)).all():
            return None
        terms = np.cos(np.arccos(2 * inside - 1)[:, None, None] * np.arange(TERMS))
        densities = (terms @ self._series[(self._starts + boxes).astype(int)])[:, 0]
        if not densities.max(axis=1).min() > 1e-6:
            return None
        ratios = tempered(np.log(densities.clip(1e-300)), self._priors)
        return np.asarray((self._powers * known) @ ratios)[None]
