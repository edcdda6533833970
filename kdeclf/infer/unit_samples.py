"""This file draws a small sample of whole units, on which a guess about those units can be tested quickly."""

from dataclasses import replace

import numpy as np

from kdeclf.numerics.arrays import Ints
from kdeclf.numerics.hashing import Hashes, scramble
from kdeclf.rows.rows import Rows, observations

MOST_OF_A_UNIT = 30
"""A sample takes at most this many rows of each unit, unless it is asked for more."""


def sample_of_units(
    rows: Rows, keys: Hashes, most: int, most_per_unit: int = MOST_OF_A_UNIT, by_position: bool = False
) -> tuple[Rows, Ints]:
    """Return at most `most` rows in whole units, sorted by class and counted once each, and each one's unit.

    Equal `keys` make a unit, and a row whose key is zero is a unit with its copies. Which rows are drawn depends on
    their cells alone. With `by_position`, each unit gives its first rows instead.
    """
    keys = scramble(np.where(keys == 0, rows.exact_keys, keys))
    order = np.lexsort([np.arange(len(rows)) if by_position else rows.exact_keys, keys])
    order = order[_place_in_run(keys[order]) < most_per_unit][:most]
    # A row of weight 3 is three copies.
    order = order.repeat(observations(rows.counts)[order].clip(max=most_per_unit).astype(int))
    order = order[_place_in_run(keys[order]) < most_per_unit][:most]
    order = order[rows.labels[order].argsort(kind="stable")]
    sampled = rows.take(order).without_empty_classes()
    return replace(sampled, counts=np.ones(len(sampled))), np.unique(keys[order], return_inverse=True)[1]


def _place_in_run(keys: Hashes) -> Ints:
    """Return for each of the sorted hashes how many equal ones come before it."""
    return np.arange(len(keys)) - keys.searchsorted(keys)
