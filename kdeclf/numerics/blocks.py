"""This file sums over blocks of rows that belong together, and finds how much those blocks widen an interval."""

from collections.abc import Mapping

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints

Z = 1.959963984540054
"""A normal variable is within this many standard deviations of its mean 95% of the time."""
MOST_BLOCKS = 256
FEWEST_STRETCHES = 5
"""With fewer stretches of time than this, no variation over time can be seen, and intervals are not widened."""

Terms = Mapping[str, tuple[Ints, Floats, int]]
"""Each named term is the slots that each row adds to (rows x any number), each row's amount, and the number of slots.
"""


class Blocks:
    """A block is the rows of equal floor(key / 2^k), for the least k that leaves at most MOST_BLOCKS of them.

    So memory is bounded, and neither the order of the rows nor their batches matter. Here `key` is a number for each
    row: the hash of its group, or its time. With `stretches`, neighbouring blocks are finally joined into that many of
    about equal weight.
    """

    def __init__(self, stretches: int | None = None) -> None:
        self._stretches = stretches
        self._width = 2.0**-30
        self._keys: Floats = np.empty(0)
        self.sums: dict[str, Floats] = {}
        """Each term's sums are blocks x slots.

        The last block holds rows without a group or a time, which are taken as independent.
        """

    def add(self, keys: Floats, terms: Terms) -> None:
        """Add a batch of rows, each with its group's hash or its time.

        Neighbouring blocks are joined if there are now too many.
        """
        has_key = np.abs(keys) < 1e100
        keys, which = np.unique(np.append(self._keys, np.floor(keys[has_key] / self._width)), return_inverse=True)
        while np.count_nonzero(np.diff(keys)) >= MOST_BLOCKS:
            keys = np.floor(keys / 2)
            self._width = self._width * 2
        keys, joined = np.unique(keys, return_inverse=True)
        old_blocks, new_blocks = np.split(joined[which], [len(self._keys)])
        self._keys = keys
        block = np.full(len(has_key), len(keys))
        block[has_key] = new_blocks
        for name, (slots, amounts, slot_count) in terms.items():
            flat = (block[:, None] * slot_count + slots).ravel()
            added = np.bincount(flat, amounts.repeat(slots.shape[1]), (len(keys) + 1) * slot_count)
            sums = added.astype(float, copy=False).reshape(-1, slot_count)
            if (before := self.sums.get(name)) is not None:
                for place, row in zip([*old_blocks, len(keys)], before, strict=True):
                    sums[place, : len(row)] += row
            self.sums[name] = sums

    def design_effect(self, influence: Floats, shares: Floats, independent: float) -> float:
        """Return the factor, from 1 up, by which the blocks raise a figure's variance over that of independent rows.

        Each block has a share of the weight and moves a figure by its `influence`. `independent` is the figure's
        variance over independent rows. This is the jackknife, linearised, with Student's allowance for few blocks.
        """
        unblocked_share = 1 - shares[:-1].sum()
        shares = shares[:-1]
        influence = influence[:-1]
        if self._stretches and len(shares) > self._stretches:
            # The offset keeps rounding from deciding the side of a block that lies on a border.
            stretch = ((shares.cumsum() - shares / 2) / shares.sum() * (self._stretches - 1e-6)).astype(int)
            shares, influence = (np.bincount(stretch, each).astype(float) for each in (shares, influence))
        count = np.count_nonzero(shares)
        if count < 2 or independent < 1e-24:
            return 1.0
        effective_count = 1 / float(shares @ shares)
        if self._stretches and min(int(count), round(effective_count)) < FEWEST_STRETCHES:
            return 1.0
        from scipy.special import stdtrit

        variance = np.square(influence / (1 - shares).clip(1e-9)).sum() * (count - 1) / count
        student = stdtrit(max(1.0, effective_count - 1), 0.975)
        return max(1.0, float((variance / independent + unblocked_share) * (student / Z) ** 2))
