"""This file finds the traits of the model's key, which are the columns that hardly ever change within a key."""

import numpy as np

from kdeclf.columns.schema import Schema
from kdeclf.columns.timestamps import Cyclic, Elapsed
from kdeclf.densities.sample import Sample
from kdeclf.model.traits import Traits, equality
from kdeclf.numerics.arrays import Floats, Ints

FEWEST_KEYS = 20
"""At least this many keys must have several rows, to show what stays the same."""
MOST_CHANGING = 0.02
"""A trait may change within at most this share of those keys."""
TOLERANCE = 0.3
"""A number's tolerance is this share of its standard deviation among the keys."""
LEVEL_TOLERANCE = 0.1
"""Levels are numbered in steps of one, so with this tolerance two levels are never partly equal."""
MOST_AGREEMENT = 0.9
"""A column in which nearly all keys agree is no trait, since it stays the same by chance."""
SHIFTS = 10
"""To measure a trait's agreement, each key is compared with this many others."""


def find_traits(keys: Floats, sample: Sample, schema: Schema, promised: tuple[str, ...]) -> Traits | None:
    """Return the traits, or None if there are none. `keys` has a number for each of the sample's rows, or NaN."""
    named = np.flatnonzero(np.isfinite(keys))
    distinct, first, owner, sizes = np.unique(keys[named], return_index=True, return_inverse=True, return_counts=True)
    repeated = np.count_nonzero(sizes > 1)
    if repeated < FEWEST_KEYS:
        return None

    def stays(coordinate: int) -> bool:
        cells = sample.points[named, coordinate]
        keys_that_change = np.unique(owner[cells != cells[first][owner]])
        return bool(len(keys_that_change) <= MOST_CHANGING * repeated and np.ptp(cells))

    coordinates = np.array([each for each in plain_coordinates(schema, promised) if stays(each)], int)
    values = sample.points[np.ix_(named[first], coordinates)].astype(float)
    tolerances = np.where(sample.numeric[coordinates], TOLERANCE * values.std(axis=0), LEVEL_TOLERANCE).clip(1e-100)
    shuffled = np.random.default_rng(0).permutation(values)
    pairs = [equality(shuffled, np.roll(shuffled, shift, axis=0), tolerances) for shift in range(1, SHIFTS + 1)]
    agreements = np.mean(pairs, axis=(0, 1)).clip(1 / len(values))
    kept = agreements <= MOST_AGREEMENT
    if not kept.any():
        return None
    return Traits(coordinates[kept], distinct, values[:, kept], tolerances[kept], agreements[kept])


def plain_coordinates(schema: Schema, promised: tuple[str, ...]) -> Ints:
    """Return the predictive coordinates that owe nothing to labels, keys, times or `promised` columns."""
    stamps = [places for feature, places in schema.placed if isinstance(feature, Cyclic | Elapsed)]
    one_way = [places for feature, places in schema.placed if feature.name in promised]
    plain = np.setdiff1d(np.intersect1d(schema.unsupervised, schema.predictive), schema.key_places)
    return np.setdiff1d(plain, np.concatenate([schema.time_places, *stamps, *one_way]))
