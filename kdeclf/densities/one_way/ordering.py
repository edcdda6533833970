"""Putting the values of a grid's cells in the promised order. Bit k of a cell's number is its side of cut k."""

from functools import cache

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints

SWEEPS = 3
Pairs = list[tuple[Ints, Ints]]
"""For each promised cut, the cells whose values must be the lesser, and their neighbours across it."""


@cache
def ordered_pairs(signs: tuple[int, ...]) -> Pairs:
    """Returns the pairs of a grid. A cut's sign is 1 if setting its bit may not lower a value, and -1 if not raise."""
    cells = np.arange(2 ** len(signs))
    pairs = []
    for cut, sign in enumerate(signs):
        if sign:
            lesser = cells[(cells >> cut & 1) == (sign < 0)]
            pairs.append((lesser, lesser ^ 1 << cut))
    return pairs


def in_order(values: Floats, weights: Floats, pairs: Pairs) -> Floats:
    """Returns values near these in which every pair is in order, exactly.

    Pairs that are out of order are pooled into their weighted mean. With several cuts that only approaches an order,
    so the result lies midway between the ordered values that are just above it and those just below.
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
    """Returns the cells' counts, made equal across each promised cut.

    A row with an unknown cell gets an average of cells by count. It stays in order only if those weights stay the same.
    """
    counts = counts.copy()
    for lesser, greater in pairs:
        counts[lesser] = counts[greater] = (counts[lesser] + counts[greater]) / 2
    return counts
