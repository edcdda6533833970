"""`Timeline`: what each key's rows had shown, at every time that it had a row."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, Mask, within

NOTHING = -1
"""In place of an entry, for a row whose key has no earlier one."""
MEMORY = 0.6
"""In the recent counts, each of a key's times counts this much beside its next one."""
RECENT_TIMES = 12
"""Older times would count for under a five-hundredth."""


@dataclass(frozen=True, eq=False)
class Timeline:
    """One entry for each key and time, sorted by key and then by time. No entry owes anything to a later row."""

    keys: Floats
    times: Floats
    rows: Floats
    """How many rows the key had had, those of this time included."""
    last: Ints
    """The commonest label of its rows at this time."""
    overall: Floats
    """Entries x classes: each class's share at each of the key's times so far, summed."""
    recent: Floats
    """The same, with the older times counting less."""
    numbers: Floats
    """Entries x columns: the mean of each number at this time, or NaN if it was missing."""

    @classmethod
    def of(cls, keys: Floats, times: Floats, labels: Ints, counts: Floats, classes: int, numbers: Floats) -> Self:
        """The timeline of some rows. One whose key or time is NaN is left out."""
        known = np.flatnonzero(np.isfinite(keys) & np.isfinite(times))
        order = known[np.lexsort([times[known], keys[known]])]
        keys = keys[order]
        times = times[order]
        counts = counts[order]
        begins = (np.diff(keys, prepend=np.nan) != 0) | (np.diff(times, prepend=np.nan) != 0)
        entry = begins.cumsum() - 1
        entries = int(begins.sum())
        by_class = np.bincount(entry * classes + labels[order], counts, entries * classes).reshape(-1, classes)
        rows = by_class.sum(axis=1)
        shares = by_class / rows[:, None]
        keys = keys[begins]
        first = keys.searchsorted(keys)
        means = [_means(column[order], entry, counts, entries) for column in numbers.T]
        return cls(
            keys=keys,
            times=times[begins],
            rows=_running_sums(rows, first),
            last=shares.argmax(axis=1),
            overall=_running_sums(shares, first),
            recent=_fading_sums(shares, first),
            numbers=np.reshape(means, (numbers.shape[1], entries)).T,
        )

    def before(self, keys: Floats, cuts: Floats) -> Ints:
        """For each key, its latest entry that is strictly earlier than its cut, or NOTHING."""
        found = np.full(len(keys), NOTHING)
        asked = np.flatnonzero(np.isfinite(keys) & np.isfinite(cuts))
        # NumPy orders complex numbers by their real part and then by their imaginary part.
        entries = (self.keys + 1j * self.times).searchsorted(keys[asked] + 1j * cuts[asked]) - 1
        earlier = entries >= 0
        earlier[earlier] = self.keys[entries[earlier]] == keys[asked[earlier]]
        found[asked[earlier]] = entries[earlier]
        return found

    @property
    def period(self) -> float:
        """The usual time from one of a key's entries to its next. It is zero if no key has two.

        It is the median, unless the entries come in bursts, as the lines of an order do. The mean then shows the wait.
        """
        steps = np.diff(self.times)[np.diff(self.keys) == 0]
        return float(max(np.median(steps), steps.mean() / 1.5)) if len(steps) else 0.0

    def for_cuts_from(self, time: float) -> Self:
        """Only the entries that a cut at this time or later can find."""
        followed = (np.diff(self.keys, append=np.nan) == 0) & (np.append(self.times[1:], np.inf) < time)
        return self._take(~followed)

    def _take(self, keep: Mask) -> Self:
        return replace(self, **{each.name: getattr(self, each.name)[keep] for each in fields(self)})

    def is_valid(self, classes: int, columns: int) -> bool:
        entries = len(self.keys)
        return (
            all(within(each, (entries,), -1e101, 1e101) for each in (self.keys, self.times))
            and within(self.rows, (entries,), 0, 1e40)
            and within(self.last, (entries,), 0, classes - 1, "i")
            and all(within(each, (entries, classes), 0, 1e40) for each in (self.overall, self.recent))
            and within(np.nan_to_num(self.numbers), (entries, columns), -1e101, 1e101)
            and bool((np.diff(self.keys) >= 0).all())
        )


def _means(values: Floats, entry: Ints, counts: Floats, entries: int) -> Floats:
    known = np.isfinite(values)
    totals = np.bincount(entry[known], counts[known], entries)
    sums = np.bincount(entry[known], counts[known] * values[known], entries)
    return sums / np.where(totals > 0, totals, np.nan)


def _running_sums(values: Floats, first: Ints) -> Floats:
    """The sums from each key's `first` entry on. Rounding hides what the other keys leave in the last digits."""
    sums = values.cumsum(axis=0)
    return np.asarray((sums - (sums - values)[first]).round(6).clip(0))


def _fading_sums(shares: Floats, first: Ints) -> Floats:
    sums = shares.copy()
    place = np.arange(len(first)) - first
    for lag in range(1, RECENT_TIMES):
        entries = np.flatnonzero(place >= lag)
        sums[entries] += MEMORY**lag * shares[entries - lag]
    return sums
