"""This file checks a known key against its traits: the columns that never changed within a key, such as a height.

A customer's number may be given to someone else, and a second study may count from 1 again. The traits then differ.

    log odds that a row is of its key's unit = PRIOR_LOG_ODDS + the sum over the traits of
        log(REPLACED + (1 - REPLACED) * equality / agreement)

The equality of the row's cell and the key's runs from 0 to 1. A number that is near the key's counts as nearly equal,
so that a birthday or a rise in price makes no stranger. A trait's agreement is the mean equality of two different keys.
A missing cell adds nothing.
"""

from dataclasses import dataclass

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, within
from kdeclf.numerics.probability import sigmoid

PRIOR_LOG_ODDS = 3.0
"""Before its traits are seen, about one known key in twenty is taken to name someone else."""
REPLACED = 0.05
"""This is the chance that a trait of the same unit has taken an unrelated value, as a region does after a move."""
SURELY_SAME = 0.5
SURELY_OTHER = 0.1
"""Between these two chances of being the same unit, a row passes gradually from familiar to stranger."""
SELDOM = 0.1
"""Traits tell units apart if two different units agree in all of them with less than this chance."""


@dataclass(frozen=True, eq=False)
class Traits:
    """This holds each known key's traits."""

    coordinates: Ints
    keys: Floats
    """These are the keys' numbers, sorted."""
    values: Floats
    """This is keys x traits."""
    tolerances: Floats
    """Numbers that differ by this much are about a third equal. It is a small fraction of one for a category."""
    agreements: Floats

    def sameness(self, keys: Floats, matrix: Floats) -> Floats:
        """Return a weight for each row, which is 0 if its traits show someone else, and 1 if nothing does."""
        log_odds = PRIOR_LOG_ODDS + self.evidence(self.equalities(keys, matrix))
        chance = sigmoid(log_odds)
        return np.asarray(((chance - SURELY_OTHER) / (SURELY_SAME - SURELY_OTHER)).clip(0, 1))

    def equalities(self, keys: Floats, matrix: Floats) -> Floats:
        """Return rows x traits of how far each cell equals its key's. It is NaN for an unknown key or cell."""
        places = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        cells = matrix.take(self.coordinates, axis=1)
        known = np.isfinite(cells) & (self.keys[places] == keys)[:, None]
        return np.where(known, equality(cells, self.values[places], self.tolerances), np.nan)

    def evidence(self, equalities: Floats) -> Floats:
        """Return each row's sum of the traits' terms, which is negative if they point to someone else."""
        return np.asarray(np.nansum(np.log(REPLACED + (1 - REPLACED) * equalities / self.agreements), axis=1))

    @property
    def tell_units_apart(self) -> bool:
        """Return whether two different units seldom agree in all their traits."""
        return bool(self.agreements.prod() < SELDOM)

    def is_valid(self, width: int) -> bool:
        shape = (len(self.coordinates),)
        return (
            within(self.coordinates, shape, 0, width - 1, "i")
            and within(self.keys, (max(1, len(self.keys)),))
            and within(self.values, (len(self.keys), *shape))
            and within(self.tolerances, shape, 1e-200)
            and within(self.agreements, shape, 1e-9, 1)
        )


def equality(one: Floats, other: Floats, tolerances: Floats) -> Floats:
    """Return how far each pair of cells is equal, from 0 to 1. It is NaN where one is missing.

    >>> equality(np.array([40.0, 41.0, 60.0]), np.array(40.0), np.array(4.0)).round(2).tolist()
    [1.0, 0.94, 0.0]
    """
    steps = np.abs(one - other).clip(max=10 * tolerances) / tolerances
    return np.asarray(np.exp(-np.square(steps)))
