"""Sums over blocks of rows that belong together, and how much those blocks widen an interval."""

from collections.abc import Mapping

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints

Z = 1.959963984540054
MOST_BLOCKS = 256
FEWEST_STRETCHES = 5
"""Fewer periods cannot show how much a figure varies over time, so they are passed over."""

Terms = Mapping[str, tuple[Ints, Floats, int]]
"""By name: the cells that each row adds to (rows x any number), the amount, and how many cells there are."""


class Blocks:
    """A block is the rows of equal floor(key / 2^k), for the least k that leaves at most MOST_BLOCKS of them.

    So memory is bounded, and neither the order of the rows nor their batches matter. Keys are hashes of groups, or
    times. With `stretches`, neighbouring blocks are finally joined into that many of about equal weight.
    """

    def __init__(self, stretches: int | None = None) -> None:
        self._stretches, self._width = stretches, 2.0**-30
        self._keys: Floats = np.empty(0)
        self.sums: dict[str, Floats] = {}
        """Blocks x cells. A last block holds the rows whose key is not finite, which are taken as independent."""

    def add(self, keys: Floats, terms: Terms) -> None:
        placed = np.abs(keys) < 1e100
        keys, which = np.unique(np.append(self._keys, np.floor(keys[placed] / self._width)), return_inverse=True)
        while np.count_nonzero(np.diff(keys)) >= MOST_BLOCKS:
            keys, self._width = np.floor(keys / 2), self._width * 2
        keys, joined = np.unique(keys, return_inverse=True)
        old, new = np.split(joined[which], [len(self._keys)])
        self._keys, block = keys, np.full(len(placed), len(keys))
        block[placed] = new
        for name, (cells, amounts, width) in terms.items():
            flat = (block[:, None] * width + cells).ravel()
            added = np.bincount(flat, amounts.repeat(cells.shape[1]), (len(keys) + 1) * width)
            sums = added.astype(float, copy=False).reshape(-1, width)
            if (before := self.sums.get(name)) is not None:
                for place, row in zip([*old, len(keys)], before, strict=True):
                    sums[place, : len(row)] += row
            self.sums[name] = sums

    def design_effect(self, influence: Floats, shares: Floats, independent: float) -> float:
        """The factor, from 1 up, by which the rows are worth fewer independent ones.

        Each block has a share of the weight and moves a figure by its `influence`. `independent` is the figure's
        variance over independent rows. This is the jackknife, linearised, with Student's allowance for few blocks.
        """
        shares, loose, influence = shares[:-1], 1 - shares[:-1].sum(), influence[:-1]
        if self._stretches and len(shares) > self._stretches:
            # The offset keeps rounding from deciding the side of a block that lies on a border.
            stretch = ((shares.cumsum() - shares / 2) / shares.sum() * (self._stretches - 1e-6)).astype(int)
            shares, influence = (np.bincount(stretch, each).astype(float) for each in (shares, influence))
        if (count := np.count_nonzero(shares)) < 2 or independent < 1e-24:
            return 1.0
        effective_count = 1 / float(shares @ shares)
        if self._stretches and min(int(count), round(effective_count)) < FEWEST_STRETCHES:
            return 1.0
        from scipy.special import stdtrit

        variance = np.square(influence / (1 - shares).clip(1e-9)).sum() * (count - 1) / count
        student = stdtrit(max(1.0, effective_count - 1), 0.975)
        return max(1.0, float((variance / independent + loose) * (student / Z) ** 2))
