"""This file measures how well the labels agree within units, which is the quick look before a candidate is tested."""

import numpy as np
import pandas as pd

from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.hashing import Hashes
from kdeclf.rows.rows import Rows, observations

LARGEST = 0.05
"""No unit may hold more than this share of the rows.

Holding out a common value, as 0 is in a count, always seems to make the forest worse.
"""
UNEVEN = 1.5
"""Among few units, one may hold more than that: up to this many times an even share."""
FEWEST_UNITS = 10
"""A candidate needs at least this many units."""
LEAST_SHARE = 0.1
"""At least this share of the rows must have another row in their unit."""


def are_many_and_small(keys: Hashes, rows: Rows, uneven: float = UNEVEN) -> bool:
    """Return whether equal `keys` make enough units, of which none is very large, and enough rows share a unit.

    A unit is very large if it has over LARGEST of the rows, and over `uneven` times an even share of them.
    """
    copies = observations(rows.counts)
    sizes = np.bincount(pd.factorize(keys)[0], copies * (keys != 0))
    units = np.count_nonzero(sizes)
    if units < FEWEST_UNITS or sizes.max() > max(LARGEST, uneven / units) * copies.sum():
        return False
    return bool(sizes[sizes > 1].sum() >= LEAST_SHARE * copies.sum())


def label_agreement(keys: Hashes, rows: Rows) -> float:
    """Return Cohen's kappa between the labels of two rows of one unit, where equal `keys` make a unit.

    It is zero if it may be luck, or if the units are too few or too uneven.
    Below, each of 20 patients has three visits with one label.

    >>> patients = np.arange(1, 21, dtype=np.uint64).repeat(3)
    >>> label_agreement(patients, Rows.of({}, ["ill", "well"], np.arange(60) // 3 % 2))
    1.0
    >>> label_agreement(patients, Rows.of({}, ["ill", "well"], np.arange(60) % 2))
    0.0
    """
    if not are_many_and_small(keys, rows):
        return 0.0
    copies = observations(rows.counts)
    unit = pd.factorize(keys)[0]
    totals = np.bincount(unit, copies * (keys != 0))
    sizes = totals[unit]
    paired = sizes > 1
    pair = pd.factorize(unit * len(rows.classes) + rows.labels)[0]
    alike = (np.bincount(pair, copies)[pair][paired] - 1) / (sizes[paired] - 1)
    priors = np.bincount(rows.labels, copies) / copies.sum()
    # A row of a rare class says more, by agreeing with the other rows of its unit, than one of a common class does.
    by_chance = np.average(priors[rows.labels[paired]], weights=copies[paired])
    kappa = (np.average(alike, weights=copies[paired]) - by_chance) / (1 - by_chance)
    pairs = (copies[paired].sum() - np.count_nonzero(totals > 1)) * (1 - by_chance)
    return float(kappa) if kappa * np.sqrt(pairs) > 2 else 0.0


def agreement_with_next(values: Floats, rows: Rows) -> float:
    """Return Cohen's kappa between a row's label and that of a row with the next higher value."""
    known = np.flatnonzero(np.isfinite(values))
    distinct, value = np.unique(values[known], return_inverse=True)
    labels = rows.labels[known]
    copies = observations(rows.counts)[known]
    pairs, pair = np.unique(value * len(rows.classes) + labels, return_inverse=True)
    shares = np.bincount(pair, copies) / np.bincount(value, copies)[pairs // len(rows.classes)]
    wanted = (value + 1) % len(distinct) * len(rows.classes) + labels
    position = pairs.searchsorted(wanted).clip(max=len(pairs) - 1)
    alike = np.average(shares[position] * (pairs[position] == wanted), weights=copies)
    by_chance = np.square(np.bincount(labels, copies) / copies.sum()).sum()
    return float((alike - by_chance) / max(1 - by_chance, 1e-9))
