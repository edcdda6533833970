"""This file defines what ties scored rows together, beside their features: their groups and their times."""

from typing import NamedTuple

from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.hashing import Hashes


class Ties(NamedTuple):
    """These are the groups and the times of some rows. Each is None if the table does not have that column."""

    groups: Hashes | None = None
    """These hashes are equal within a group, and zero for a row that names none."""
    times: Floats | None = None

    def take(self, rows: Mask | Ints) -> "Ties":
        groups = None if self.groups is None else self.groups[rows]
        times = None if self.times is None else self.times[rows]
        return Ties(groups, times)
