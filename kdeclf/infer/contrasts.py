"""This file tests whether the rows of two spellings differ.

A trait is something that a row has or lacks: a class, a level, a word, or a number below some cut. For two
spellings, each trait gives a table of two by two, and a chi-square statistic S with one degree of freedom.
Several pairs add theirs up. With d degrees, chance exceeds S with probability under exp(-(S - d - d log(S / d)) / 2).
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kdeclf.columns.grams import incidence
from kdeclf.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FALSE_ALARMS = 0.01
"""This is the accepted chance of finding a difference where there is none."""
BINS = 16
"""Numbers are cut into this many bins of equal count."""
MOST_TRAITS = 200
"""Only this many of a column's traits are tested, and they are its commonest."""


class Traits(NamedTuple):
    """This says which traits each row has in one column."""

    codes: Ints
    """These say which distinct value each row has."""
    holds: "csr_array"
    """This is distinct values x traits, and is 1 where the value has the trait."""


class Tally(NamedTuple):
    """This counts the rows of each spelling. Both arrays are spellings x traits."""

    having: Floats
    """These are the counts of the rows that have the trait."""
    among: Floats
    """These are the counts of the rows that could have had the trait."""


def traits_of_items(codes: Ints, items: Iterable[Iterable[str]]) -> Traits:
    """Return the traits of values that each hold some levels, words or tags."""
    holds = incidence([set(each) for each in items])[1].astype(float)
    rows = np.bincount(codes, minlength=holds.shape[0]) @ holds
    too_rare = np.sort(rows)[-MOST_TRAITS - 1] if len(rows) > MOST_TRAITS else 0
    return Traits(codes, holds[:, np.flatnonzero(rows > too_rare)])


def traits_of_numbers(values: Floats) -> Traits:
    """Return the traits of lying below each of some quantiles, and of lying above it."""
    from scipy.sparse import csr_array

    known = np.isfinite(values)
    cuts = np.unique(np.quantile(values[known], np.arange(1, BINS) / BINS)) if known.any() else np.empty(0)
    codes = np.where(known, cuts.searchsorted(values), len(cuts) + 1)
    below = np.arange(len(cuts) + 1)[:, None] <= np.arange(len(cuts))
    holds = np.vstack([np.hstack([below, ~below]), np.zeros(2 * len(cuts))])
    return Traits(codes, csr_array(holds))


def rows_having(traits: Traits, members: "csr_array") -> Floats:
    """Return spellings x traits of how many rows have the trait. `members` is spellings x rows of counts."""
    from scipy.sparse import csr_array

    cells = members.tocoo()
    shape = members.shape[0], traits.holds.shape[0]
    by_value = csr_array((cells.data, (cells.row, traits.codes[cells.col])), shape)
    return np.asarray((by_value @ traits.holds).toarray())


def largest_effect(tally: Tally, pairs: Ints, columns: int = 1) -> float:
    """Return the largest difference that chance cannot explain, in standard deviations of a trait, or else zero.

    `pairs` is pairs x 2 of the spellings to compare. Each is tested alone, and then all are tested together.
    `columns` says how many such tallies are tested in all.

    Two spellings have 100 rows each. A trait in 90 and in 10 of them tells them apart, but one in 52 and 48 does not.

    >>> among = np.array([[100.0], [100.0]])
    >>> round(largest_effect(Tally(np.array([[90.0], [10.0]]), among), np.array([[0, 1]])), 1)
    1.6
    >>> largest_effect(Tally(np.array([[52.0], [48.0]]), among), np.array([[0, 1]]))
    0.0
    """
    having = tally.having[pairs.T]
    among = tally.among[pairs.T]
    statistics = _chi_squares(having, among)
    varies = (having.sum(axis=0) > 0) & ((among - having).sum(axis=0) > 0) & (among.min(axis=0) > 0)
    sizes = varies * among.prod(axis=0) / among.sum(axis=0).clip(1e-9)

    def with_total(by_pair: np.ndarray) -> Floats:
        return np.vstack([by_pair, by_pair.sum(axis=0)])

    degrees = with_total(varies).clip(1)
    statistics = np.maximum(with_total(statistics), degrees)
    surprise = (statistics - degrees - degrees * np.log(statistics / degrees)) / 2
    tests = max(1, int(varies.sum())) * columns
    # The bound is about ten times the true probability.
    significant = surprise > np.log(tests / FALSE_ALARMS / 10)
    squares = (statistics - degrees)[significant] / with_total(sizes)[significant]
    return float(np.sqrt(squares.max(initial=0)))


def _chi_squares(having: Floats, among: Floats) -> Floats:
    """Return pairs x traits of the statistic, from arrays of 2 x pairs x traits.

    In small tables Pearson's has too long a tail, and the likelihood ratio too high a mean, so the lesser is taken.
    """
    observed = np.stack([having, among - having]).clip(1e-12)
    total = observed.sum(axis=(0, 1))
    expected = observed.sum(axis=0) * observed.sum(axis=1, keepdims=True) / total
    pearson = (np.square(observed - expected) / expected).sum(axis=(0, 1)) * (1 - 1 / total.clip(1))
    ratio = 2 * (observed * np.log(observed / expected)).sum(axis=(0, 1))
    return np.asarray(np.minimum(pearson, ratio))
