"""This file measures length along a column by its share of the training rows, which gives a box its volume."""

import numpy as np

from kdeclf.numerics.arrays import Floats, within
from kdeclf.numerics.scaling import quantile_knots, value_shares

MOST_BINS = 64


def rank_knots(values: Floats, counts: Floats, levels: int) -> Floats:
    """Return the knots of a piecewise linear distribution function of the values, as (value, share below) x knots.

    For a categorical column, level k spans k to k + 1.
    """
    if levels:
        shares = np.bincount(values.astype(int), counts, levels) / counts.sum()
        return np.array([np.arange(levels + 1), np.append(0, (shares + 1e-9).cumsum() / (1 + 1e-9 * levels))])
    distinct, shares = value_shares(values, counts)
    if len(distinct) == 1:
        return np.array([[distinct[0] - 0.5, distinct[0] + 0.5], [0, 1]])
    ends = shares.cumsum()
    bins = int(np.clip(len(values) ** 0.5, 2, MOST_BINS))
    # Bins of equal share, and one of its own for each value that is as common as a bin.
    last = quantile_knots(shares, np.arange(1, bins) / bins - 1e-12, bins)
    last = np.union1d(last, last[shares[last] * bins >= 1] - 1)
    last = last[(last >= 0) & (last < len(distinct) - 1)]
    knots = np.array([[distinct[0], *(distinct[last] / 2 + distinct[last + 1] / 2), distinct[-1]], [0, *ends[last], 1]])
    if knots[0, -1] - knots[0, 0] > 1e-270:
        return knots[:, np.append(True, (np.diff(knots) > [[1e-280], [0]]).all(axis=0))]
    return rank_knots(0 * values, counts, 0)


def are_rank_knots(knots: object) -> bool:
    """Return whether this is an array of 2 x knots in which both lines rise, as `rank_knots` gives."""
    if not (isinstance(knots, np.ndarray) and within(knots, (2, max(2, knots.shape[-1])), -1e101, 1e101)):
        return False
    return bool((np.diff(knots) > 0).all())


def log_slopes(knots: Floats, values: Floats) -> Floats:
    """Return the log of the distribution function's slope at each value. Beyond the knots, the outer slopes go on."""
    slopes: Floats = np.log(np.diff(knots[1])) - np.log(np.diff(knots[0]))
    return np.asarray(slopes.take(knots[0].searchsorted(values, "right") - 1, mode="clip"))
