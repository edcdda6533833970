"""This file checks a known key against its traits: the columns that never changed within a key, such as a height.

A customer's number may be given to someone else, and a second study may count from 1 again. The traits then differ.

    log odds that a row is of its key's unit = PRIOR_LOG_ODDS + the sum over the traits of
        log((1 - CHANGES) / agreement)       if the row's cell equals the key's
        log(CHANGES / (1 - agreement))       if it differs

A trait's agreement is the chance that two different keys have it equal. A number that is only near the key's counts as
partly equal, so that a birthday makes no stranger. A missing cell adds nothing.
"""

from dataclasses import dataclass

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, within

PRIOR_LOG_ODDS = 3.5
"""Before its traits are seen, about one known key in thirty is taken to name someone else."""
CHANGES = 0.02
"""This is the chance that a trait of the same unit has changed, or was mistyped."""
SURELY_SAME = 0.5
SURELY_OTHER = 0.1
"""Between these two chances of being the same unit, a row passes gradually from familiar to stranger."""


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
        places = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        cells = matrix.take(self.coordinates, axis=1)
        equal = equality(cells, self.values[places], self.tolerances)
        evidence = np.where(np.isfinite(cells), self._evidence(equal), 0)
        chance = (1 + np.tanh((PRIOR_LOG_ODDS + evidence.sum(axis=1)) / 2)) / 2
        weights = ((chance - SURELY_OTHER) / (SURELY_SAME - SURELY_OTHER)).clip(0, 1)
        return np.where(self.keys[places] == keys, weights, 1.0)

    @property
    def tell_units_apart(self) -> bool:
        """Return whether someone else's traits would, on average, outweigh a known key."""
        return bool(PRIOR_LOG_ODDS + self._evidence(self.agreements).sum() < 0)

    def _evidence(self, equal: Floats) -> Floats:
        """Return each trait's term of the log odds, given how far its cells are equal."""
        if_equal = np.log((1 - CHANGES) / self.agreements)
        if_different = np.log(CHANGES / (1 - self.agreements))
        return np.asarray(equal * if_equal + (1 - equal) * if_different)

    def is_valid(self, width: int) -> bool:
        shape = (len(self.coordinates),)
        return (
            within(self.coordinates, shape, 0, width - 1, "i")
            and within(self.keys, (max(1, len(self.keys)),))
            and within(self.values, (len(self.keys), *shape))
            and within(self.tolerances, shape, 1e-200)
            and within(self.agreements, shape, 1e-9, 1 - CHANGES)
        )


def equality(one: Floats, other: Floats, tolerances: Floats) -> Floats:
    """Return how far each pair of cells is equal, from 0 to 1. It is NaN where one is missing.

    >>> equality(np.array([40.0, 41.0, 60.0]), np.array(40.0), np.array(4.0)).round(2).tolist()
    [1.0, 0.94, 0.0]
    """
    steps = np.abs(one - other).clip(max=10 * tolerances) / tolerances
    return np.asarray(np.exp(-np.square(steps)))
