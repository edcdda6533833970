"""Precedents are the training rows that share a row's group, or all of its cells. Their labels are evidence of its own.

Only a model that was migrated from format 4 has these.

With n_c such rows of class c, the blend's posterior p becomes proportional to

    n_c + doubt * p_c                      where the blend may know them already, or
    p_c * (n_c / prior_c + doubt)          where they tell something that the cells do not.
"""

from dataclasses import dataclass

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, Mask, is_number, within
from kdeclf.numerics.hashing import Hashes
from kdeclf.numerics.probability import log

COINCIDENCE = 0.01
"""This is the chance that the likeness means nothing, however many rows agree."""


@dataclass(frozen=True, eq=False)
class Precedents:
    """This counts the training rows of each hash and class.

    `keys` holds the hashes, by which the entries are sorted.
    """

    keys: Ints
    labels: Ints
    counts: Floats

    def holds(self, keys: Hashes) -> Mask:
        """Return which of these hashes some training row had."""
        return self.keys.searchsorted(keys.view(np.int64), "right") > self.keys.searchsorted(keys.view(np.int64))

    def at(self, keys: Hashes, classes: int) -> Floats:
        """Return rows x classes of the number of training rows that had each row's hash."""
        ends = self.keys.searchsorted(keys.view(np.int64), "right")
        sizes = ends - self.keys.searchsorted(keys.view(np.int64))
        entries = (ends - sizes.cumsum()).repeat(sizes) + np.arange(sizes.sum())
        counts = np.zeros((len(keys), classes))
        counts[np.arange(len(keys)).repeat(sizes), self.labels[entries]] = self.counts[entries]
        return counts

    def is_valid(self, classes: int) -> bool:
        shape = (len(self.keys),)
        ordered = within(self.keys, shape, kind="i") and bool((self.keys[1:] >= self.keys[:-1]).all())
        return ordered and within(self.labels, shape, 0, classes - 1, "i") and within(self.counts, shape, 0, 1e30)


@dataclass(frozen=True)
class Trust:
    """This says how far precedents move a posterior."""

    doubt: float
    """This many precedents weigh as much as the blend."""
    independent: bool = False
    """This says whether they tell something that the cells do not, and so which of the two formulas applies."""

    def applied(self, log_posterior: Floats, precedents: Floats, priors: Floats) -> Floats:
        """Return the log posterior once rows x classes of precedents are counted. A row with none keeps its own."""
        rows = precedents.any(axis=1)
        result = log_posterior.copy()
        before = np.exp(log_posterior[rows])
        counts = precedents[rows]
        after = (counts * before / priors if self.independent else counts) + self.doubt * before
        result[rows] = log((1 - COINCIDENCE) * after / after.sum(axis=1, keepdims=True) + COINCIDENCE * before)
        return result.clip(max=0)

    def is_valid(self) -> bool:
        return is_number(self.doubt, 1e-6, 1e6) and isinstance(self.independent, bool)
