"""This file asks whether the labels come in spells by some date, as failures do during an outage.

Rows of successive times must share their label more often than rows that lie somewhat further apart. A slow trend, as
where old customers stay longer, raises both alike. Rows of one time are not compared, since they may be one customer's.
"""

import numpy as np

from kdeclf.numerics.arrays import Floats
from kdeclf.rows.rows import Rows

FURTHER = 0.04
"""Times are further apart if this share of all the distinct times lies between them."""
FEWEST_TIMES = 50
LEAST_EXCESS = 0.1
"""The excess of agreement must be over this share of the disagreement that chance gives.

One change of the label for good is no spell, and gives at most twice FURTHER.
"""
STANDARD_ERRORS = 3
MOST_SHARES = 5_000_000
"""The distinct times that are looked at, times the classes, are at most this."""


def come_in_spells(days: Floats, rows: Rows) -> bool:
    """Return whether rows of successive `days` agree in their labels more than a slow trend explains.

    >>> days = np.arange(1000.0)
    >>> come_in_spells(days, Rows.of({}, ["fine", "failed"], np.random.default_rng(0).integers(0, 2, 100).repeat(10)))
    True
    >>> come_in_spells(days, Rows.of({}, ["stayed", "left"], np.arange(1000) // 500))
    False
    """
    shares = _class_shares(days, rows)
    if len(shares) < FEWEST_TIMES:
        return False
    lag = round(FURTHER * len(shares))
    # The product of two times' class shares is the chance that a row of each has the same label.
    with_next = (shares[:-lag] * shares[1 : 1 - lag]).sum(axis=1)
    with_further = (shares[:-lag] * shares[lag:]).sum(axis=1)
    excess = with_next - with_further
    disagreement = 1 - np.square(rows.priors).sum()
    luck = STANDARD_ERRORS * excess.std() / np.sqrt(len(excess))
    return bool(excess.mean() > max(LEAST_EXCESS * disagreement, luck))


def _class_shares(days: Floats, rows: Rows) -> Floats:
    """Return distinct times x classes of each class's share of the rows of that time, the earliest time first."""
    known = np.isfinite(days)
    distinct, time = np.unique(days[known], return_inverse=True)
    classes = len(rows.classes)
    times = min(len(distinct), MOST_SHARES // classes)
    early = time < times
    places = time[early] * classes + rows.labels[known][early]
    counts = np.bincount(places, rows.counts[known][early], times * classes).reshape(times, classes)
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))
