"""This file numbers the units of a split.

Units are numbered class by class, in the order of their hashes. That stratifies the folds, whatever the order of the
rows.
"""

import numpy as np
import pandas as pd

from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.hashing import Hashes, scramble
from kdeclf.rows.rows import Rows, observations
from kdeclf.rows.split import FOLDS, RowKind, Scheme, Split

STRETCHES = 2 * FOLDS
FILE_STRETCHES = 4 * FOLDS
EDGE = 0.2
"""A stretch of the file is a run of consecutive rows. This share of it, at each of its ends, is not tested."""
LARGEST_SHARE = 1 / FOLDS
"""Groups stay as they are if copies would chain them into a unit with a larger share of the rows."""


def by_rows(rows: Rows, seed: int) -> Split:
    """Return the split that holds rows out at random, each with its copies."""
    assert rows.together is not None
    units = _numbered(rows, rows.exact_keys, seed)
    sizes = np.minimum(np.bincount(units, observations(rows.counts))[units], rows.together)
    return Split(RowKind.FAMILIAR, Scheme.RANDOM, units, rows.counts, sizes.astype(np.int64))


def by_groups(rows: Rows, seed: int) -> Split:
    """Return the split that holds whole groups out."""
    return Split(RowKind.STRANGER, Scheme.GROUPS, _numbered(rows, unit_keys(rows), seed), rows.counts)


def unit_keys(rows: Rows) -> Hashes:
    """Return a hash for each row that its group shares, as do any copies of the same observation.

    Where the table has no groups, it is zero for a row whose equal rows are separate observations, and not copies.
    """
    assert rows.together is not None
    copies = np.where(np.isinf(rows.together), rows.exact_keys, np.uint64(0))
    if rows.groups is None:
        return copies
    groups = np.where(rows.groups == 0, rows.exact_keys, rows.groups)
    both = chained(groups, copies)
    largest = np.unique(both, return_counts=True)[1].max()
    return both if largest <= LARGEST_SHARE * len(both) else groups


def chained(keys: Hashes, others: Hashes) -> Hashes:
    """Return a hash that is equal for rows linked by a chain of equal `keys` or `others`.

    A zero in `others` links nothing.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    distinct, left = np.unique(keys, return_inverse=True)
    right = len(distinct) + np.unique(others, return_inverse=True)[1]
    linking = others != 0
    links = coo_array((linking[linking], (left[linking], right[linking])), (right.max() + 1,) * 2)
    parts = connected_components(links, directed=False)[1][left]
    least = np.full(parts.max() + 1, np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(least, parts, keys)
    return least[parts]


def stretches(times: Floats, counts: Floats, number: int) -> Ints:
    """Return each row's stretch of time, among `number` of about equal count. Equal times share a stretch."""
    moment = np.unique(times, return_inverse=True)[1]
    sizes = np.bincount(moment, counts)
    if len(sizes) <= number:
        return moment
    ends = sizes.cumsum()
    stretch = np.zeros(len(sizes), int)
    start = 0
    # Each stretch takes an equal share of what is left, so that one crowded moment does not use up several.
    for left in range(number, 1, -1):
        passed = ends[start] - sizes[start]
        end = (passed + (ends[-1] - passed) / left) * (1 - 1e-12)
        start = min(int(ends.searchsorted(end)), len(sizes) - left) + 1
        stretch[start:] += 1
    return stretch[moment]


def file_order(rows: Rows) -> Floats:
    """Return each row's relative position in the table, from 0 to below 1.

    In a table that is sorted by class, it is the row's position within its class.
    """
    sorted_by_class = np.count_nonzero(np.diff(rows.labels)) < 2 * len(rows.classes)
    parts = rows.labels if sorted_by_class else np.zeros(len(rows), int)
    order = parts.argsort(kind="stable")
    places = np.empty(len(rows))
    places[order] = np.arange(len(rows)) - parts[order].searchsorted(parts[order])
    return (places + 0.5) / np.bincount(parts)[parts]


def away_from_edges(rows: Rows) -> Mask:
    """Return which rows lie in the middle of their stretch of the file. One at an edge is like the next stretch's."""
    by_place = pd.Series(file_order(rows)).groupby(np.asarray(rows.groups))
    places = (by_place.rank() - 0.5) / by_place.transform("size")
    return np.asarray((places - 0.5).abs() < 0.5 - EDGE)


def first_arrivals(rows: Rows) -> Floats:
    """Return when each row's group, or the first of its copies, arrived."""
    assert rows.arrivals is not None
    keys = unit_keys(rows)
    unit = np.unique(keys, return_inverse=True)[1]
    first = np.full(unit.max() + 1, np.inf)
    np.minimum.at(first, unit, rows.arrivals)
    return np.where(keys == 0, rows.arrivals, first[unit])


def _numbered(rows: Rows, keys: Hashes, seed: int) -> Ints:
    """Return the number of each row's unit, where equal `keys` make a unit.

    Units go by their rarest class and then by size, so that dealing them to the folds in turn evens out both.

    Units go by their rarest class and then by size, so that dealing in turn evens out both.
    """
    distinct, unit = np.unique(keys, return_inverse=True)
    rarity = rows.priors.round(12).argsort(kind="stable").argsort()
    rarest = np.full(len(distinct), len(rows.classes))
    np.minimum.at(rarest, unit, rarity[rows.labels])
    counts = np.bincount(unit, rows.counts)
    sizes = np.log2(counts / np.median(counts)).round()
    shuffled = scramble(distinct ^ scramble(np.array([seed % 2**64], np.uint64)))
    numbers: Ints = np.lexsort([shuffled, -sizes, rarest]).argsort()[unit]
    return numbers
