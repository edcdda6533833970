"""This file takes a quick look for units that have rows of every class, as a speaker has every vowel.

The labels of such a unit do not agree, so they cannot point to it. But a row's nearest neighbour is then often a row
of the same unit and class, and gives the label away more often than the nearest row of another unit does.
"""

from collections.abc import Sequence

import numpy as np

from kdeclf.columns.column import Feature
from kdeclf.columns.schema import identities
from kdeclf.infer.unit_samples import sample_of_units
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.hashing import Hashes
from kdeclf.rows.rows import Rows

MOST_ROWS = 600
STANDARD_ERRORS = 3


def neighbour_gain(keys: Hashes, rows: Rows, measurements: Sequence[Feature]) -> float:
    """Return how much more often a row's nearest neighbour has its label, if it may be of the row's own unit.

    Equal `keys` make a unit. The result is a share of the error of guessing, and is zero if it may be luck.
    Below, each of 20 speakers has a pitch of their own for each of two vowels.

    >>> from dataclasses import replace
    >>> from kdeclf.columns.column import Role
    >>> from kdeclf.columns.numbers import Numbers
    >>> rng = np.random.default_rng(0)
    >>> speaker, vowel = np.arange(200) // 10, np.arange(200) % 2
    >>> pitch = rng.permutation(40)[2 * speaker + vowel] + rng.normal(0, 0.01, 200)
    >>> rows = replace(Rows.of({"pitch": pitch}, ["a", "e"], vowel), fingerprints=np.arange(1, 201, dtype=np.uint64))
    >>> neighbour_gain((speaker + 1).astype(np.uint64), rows, [Numbers("pitch", Role.NUMERIC)]) > 0.5
    True
    """
    if not measurements:
        return 0.0
    sampled, units = sample_of_units(rows, keys, MOST_ROWS)
    if len(sampled.classes) < 2:
        return 0.0
    distances = _squared_distances(identities(measurements, sampled)[0])
    # A row is no neighbour of itself, and its exact copies are a candidate of their own.
    distances[distances == 0] = np.inf
    familiar = sampled.labels[distances.argmin(axis=1)] == sampled.labels
    distances[units[:, None] == units] = np.inf
    stranger = sampled.labels[distances.argmin(axis=1)] == sampled.labels
    gained = np.count_nonzero(familiar) - np.count_nonzero(stranger)
    # This is McNemar's test, which counts only the rows on which the two neighbours differ.
    if gained <= STANDARD_ERRORS * np.sqrt(np.count_nonzero(familiar != stranger)):
        return 0.0
    error_of_guessing = 1 - np.square(sampled.priors).sum()
    return float(gained / len(sampled) / error_of_guessing)


def _squared_distances(points: Floats) -> Floats:
    """Return rows x rows of squared distances between the points' ranks. Ranks are whole, so equal rows give zero."""
    ordered = np.sort(points, axis=0).T
    mid_ranks = [
        sorted_values.searchsorted(values, "left") + sorted_values.searchsorted(values, "right")
        for values, sorted_values in zip(points.T, ordered, strict=True)
    ]
    ranks = np.column_stack(mid_ranks).astype(float)
    squares = np.square(ranks).sum(axis=1)
    return np.asarray(squares[:, None] + squares - 2 * ranks @ ranks.T)
