"""This file hashes rows and groups equal ones. Saved models depend on `scramble`, so it must never change."""

import numpy as np
from numpy.typing import NDArray

from kdeclf.numerics.arrays import Floats, Ints

Hashes = NDArray[np.uint64]


def scramble(words: Hashes) -> Hashes:
    """Return a hash of each 64-bit word, by the SplitMix64 finaliser.

    It is a bijection in which every output bit depends on every input bit.
    """
    words = words + np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))


def hash_rows(points: Floats) -> Hashes:
    """Return a 64-bit hash of each row of float64 values."""
    salts = scramble(np.arange(points.shape[1], dtype=np.uint64))
    hashes = np.empty(len(points), np.uint64)
    step = max(1, 65536 // max(1, points.shape[1]))
    for start in range(0, len(points), step):
        # Adding zero turns -0.0 into 0.0.
        bits = (points[start : start + step] + 0.0).view(np.uint64)
        hashes[start : start + step] = scramble(bits ^ salts).sum(axis=1)
    return hashes


def distinct_rows(points: Floats, labels: Ints | None = None) -> tuple[Ints, Ints]:
    """Return the index of one row for each distinct (label, row), and each given row's index in that list.

    The list is sorted by label and then by hash.
    """
    hashes = hash_rows(points)
    if labels is None:
        labels = np.zeros(len(points), np.int8)
    order = np.argsort(hashes)
    order = order[np.argsort(labels[order], kind="stable")]
    is_first = np.ones(len(order), bool)
    is_first[1:] = (np.diff(hashes[order]) != 0) | (np.diff(labels[order]) != 0)
    # Different rows may share a hash, so neighbours with equal hashes are compared in full.
    alike = np.flatnonzero(~is_first)
    is_first[alike] = (points[order[alike]] != points[order[alike - 1]]).any(axis=1)
    place = np.empty(len(order), np.intp)
    place[order] = np.cumsum(is_first) - 1
    return order[is_first], place
