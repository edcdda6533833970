"""This file puts the values of a grid's cells in the promised order.

Bit k of a cell's number says on which side of cut k the cell lies.
"""

from functools import cache

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints

SWEEPS = 3
Pairs = list[tuple[Ints, Ints]]
"""For each promised cut, this holds the cells whose values must be the lesser, and their neighbours across it."""


@cache
def ordered_pairs(signs: tuple[int, ...]) -> Pairs:
    """Return the pairs of cells that must be in order in a grid whose cuts have these signs.

    A sign is 1 if setting the cut's bit may not lower a value, -1 if it may not raise one, and 0 if the cut is free.

    >>> [(lesser.tolist(), greater.tolist()) for lesser, greater in ordered_pairs((1, 0))]
    [([0, 2], [1, 3])]
    """
    cells = np.arange(2 ** len(signs))
    pairs = []
    for cut, sign in enumerate(signs):
        if sign:
            lesser = cells[(cells >> cut & 1) == (sign < 0)]
            pairs.append((lesser, lesser ^ 1 << cut))
    return pairs


def in_order(values: Floats, weights: Floats, pairs: Pairs) -> Floats:
    """Return values near the given ones in which every pair is exactly in order.

    Pairs that are out of order are pooled into their weighted mean. With several cuts that only approaches an order,
    so the result lies midway between the ordered values that are just above it and those just below.

    >>> in_order(np.array([3.0, 1.0, 0.0, 5.0]), np.ones(4), ordered_pairs((1, 0))).tolist()
    [2.0, 2.0, 0.0, 5.0]
    """
    values = values.copy()
    for lesser, greater in pairs * (SWEEPS if len(pairs) > 1 else 1):
        excess = np.maximum(values[lesser] - values[greater], 0)
        share = weights[greater] / (weights[lesser] + weights[greater])
        values[lesser] -= excess * share
        values[greater] += excess * (1 - share)
    above = values.copy()
    below = values
    for lesser, greater in pairs:
        above[greater] = np.maximum(above[lesser], above[greater])
        below[lesser] = np.minimum(below[lesser], below[greater])
    return (above + below) / 2


def evened(counts: Floats, pairs: Pairs) -> Floats:
    """Return the cells' counts, made equal across each promised cut.

    A row with an unknown cell gets an average of cells by count. It stays in order only if those weights stay the same.
    """
    counts = counts.copy()
    for lesser, greater in pairs:
        counts[lesser] = counts[greater] = (counts[lesser] + counts[greater]) / 2
    return counts
