"""This file measures support: how many people a part of a shared model rests on, as a multiple of the minimum."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, Mask

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ENOUGH = 1 - 1e-9
"""This is a support of one, less an allowance for rounding."""
NOBODY = -1
"""This is the owner of a row that shares its person with no other row."""


@dataclass(frozen=True, eq=False)
class Support:
    """The support of some rows is the sum of their shares, in which no person counts for more than one row.

    There may be several ways to tell who is who. The one that finds the fewest people decides.
    """

    shares: Floats
    """This is each row's support. The copies of a row divide one row's support among them."""
    one_row: float
    """This is the support of one distinct row."""
    holdings: "csr_array"
    """This is how much of each row's share is each person's, as rows x people. Each way has people of its own."""
    ways: Ints
    """For each person, this is the number of the way of telling who is who that found them."""

    @classmethod
    def of(cls, parts: Floats, min_rows: int, owners: Sequence[Ints] = ()) -> Self:
        """Return the support of rows that are these parts of a distinct row. Each of `owners` numbers their people."""
        from scipy.sparse import csr_array, hstack

        shares = parts / min_rows
        blocks = [csr_array((len(shares), 0))]
        for owner in owners:
            owned = np.flatnonzero(owner != NOBODY)
            people, person = np.unique(owner[owned], return_inverse=True)
            blocks.append(csr_array((shares[owned], (owned, person)), (len(shares), len(people))))
        ways = np.arange(len(owners)).repeat([block.shape[1] for block in blocks[1:]])
        return cls(shares, 1 / min_rows, csr_array(hstack(blocks)), ways)

    def __getitem__(self, rows: Ints | Mask | slice) -> Self:
        return replace(self, shares=self.shares[rows], holdings=self.holdings[rows])

    def scaled(self, factors: Floats) -> Self:
        """Return the support of this much of each row."""
        return replace(self, shares=self.shares * factors, holdings=self.holdings.multiply(factors[:, None]).tocsr())

    def merged(self, places: Ints) -> Self:
        """Return the support of the rows that result when those with the same number in `places` become one."""
        members = _members(places, 0)
        return replace(self, shares=members @ self.shares, holdings=members @ self.holdings)

    def of_sets(self, members: "csr_array") -> Floats:
        """Return the support of each set, from sets x rows that hold 1 for a member."""
        from scipy.sparse import csr_array

        totals: Floats = members @ self.shares
        if not len(self.ways):
            return totals
        held = (members @ self.holdings).tocoo()
        surplus = (held.data - self.one_row).clip(0)
        by_way = csr_array((surplus, (held.row, self.ways[held.col])), (len(totals), self.ways[-1] + 1))
        return np.asarray(totals - by_way.toarray().max(axis=1))

    def of_cells(self, cells: Ints, count: int = 0) -> Floats:
        """Return the support of each of at least `count` cells, from the cell that each row is in."""
        if not len(self.ways):
            return np.bincount(cells, self.shares, count).astype(float)
        return self.of_sets(_members(cells, count))

    def is_enough(self, rows: Mask) -> bool:
        """Return whether a part of the model may rest on these rows."""
        return bool(self.of_cells(rows.astype(int), 2)[1] >= ENOUGH)

    def evened(self, cells: Ints) -> Floats:
        """Return each row's weight in its cell's mean, such that a person with many rows there weighs as one row."""
        held = self.holdings.tocoo()
        pairs = np.unique(cells[held.row].astype(np.int64) * len(self.ways) + held.col, return_inverse=True)[1]
        in_cell = np.bincount(pairs, held.data)[pairs]
        surplus = np.zeros(len(cells))
        np.maximum.at(surplus, held.row, held.data * (1 - self.one_row / in_cell.clip(self.one_row)))
        return self.shares - surplus


def _members(cells: Ints, count: int) -> "csr_array":
    """Return cells x rows, with 1 where the row is in the cell."""
    from scipy.sparse import csr_array

    shape = (max(count, int(cells.max(initial=0)) + 1), len(cells))
    return csr_array((np.ones(len(cells)), (cells, np.arange(len(cells)))), shape)


def aggregated(values: Floats, support: Support) -> Floats:
    """Return the values with each finite one as the mean of a run of its neighbours that has enough support."""
    known = np.isfinite(values)
    if not known.any():
        return values
    distinct, which = np.unique(values[known], return_inverse=True)
    support = support[known].merged(which)
    sizes = support.of_cells(np.arange(len(distinct)))
    runs = _with_enough_people(_runs(sizes), support)
    first = distinct[runs.searchsorted(runs)]
    means = first + (np.bincount(runs, sizes * (distinct - first)) / np.bincount(runs, sizes))[runs]
    # A value with enough rows of its own stands for its run. A mean would give its rare neighbour away.
    common = np.full(len(distinct), np.nan)
    common[runs[sizes >= ENOUGH]] = distinct[sizes >= ENOUGH]
    result = values.copy()
    result[known] = np.where(np.isnan(common[runs]), means, common[runs])[which]
    return result


def _runs(sizes: Floats) -> Ints:
    """Return the number of the run that each entry is in.

    A run ends once its sizes add up to one, and the last takes what is left.
    """
    ends = sizes.cumsum()
    starts = np.zeros(len(sizes), int)
    start = 0
    while start < len(ends) and ends[-1] - (before := ends[start] - sizes[start]) >= ENOUGH:
        starts[start] = 1
        start = max(start, int(ends.searchsorted(before + ENOUGH))) + 1
    runs: Ints = (starts.cumsum() - 1).clip(0)
    return runs


def _with_enough_people(runs: Ints, support: Support) -> Ints:
    """Return the runs after those with too few people have joined a neighbour. One person may have many values."""
    while runs[-1] > 0 and (lacking := support.of_cells(runs) < ENOUGH).any():
        numbers = np.arange(len(lacking))
        since_enough = numbers - np.maximum.accumulate(np.where(lacking, -1, numbers))
        # Several lacking runs in a row join in pairs. The last run has only the one before it to join.
        joins_next = (lacking & (since_enough % 2 == 1))[:-1]
        joins_next[-1] |= lacking[-1]
        runs = np.append(0, (~joins_next).cumsum())[runs]
    return runs
