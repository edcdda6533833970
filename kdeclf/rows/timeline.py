"""This file defines `Timeline`, which records what each key's rows had shown at every time that it had a row."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, Mask, within

NOTHING = -1
"""This stands in place of an entry, for a row whose key has no earlier one."""
MEMORY = 0.6
"""In the recent counts, each of a key's times weighs this share of the time after it."""
RECENT_TIMES = 12
"""The recent counts cover this many of a key's times. An older one would weigh about a five-hundredth or less."""


@dataclass(frozen=True, eq=False)
class Timeline:
    """A timeline has one entry for each key and time, sorted by key and then by time. None depends on a later row."""

    keys: Floats
    times: Floats
    rows: Floats
    """This counts the key's rows so far, those of this time included."""
    last: Ints
    """This is the commonest label among the key's rows at this time."""
    overall: Floats
    """This is entries x classes, and sums each class's share at each of the key's times so far."""
    recent: Floats
    """This is like `overall`, but older times weigh less."""
    numbers: Floats
    """This is entries x columns, and holds the mean of each number at this time, or NaN if it was missing."""

    @classmethod
    def of(cls, keys: Floats, times: Floats, labels: Ints, counts: Floats, classes: int, numbers: Floats) -> Self:
        """Return the timeline of some rows. One whose key or time is NaN is left out."""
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
        """Return for each key its latest entry that is strictly earlier than its time in `cuts`, or NOTHING."""
        latest = np.full(len(keys), NOTHING)
        asked = np.flatnonzero(np.isfinite(keys) & np.isfinite(cuts))
        # NumPy orders complex numbers by their real part and then by their imaginary part.
        entries = (self.keys + 1j * self.times).searchsorted(keys[asked] + 1j * cuts[asked]) - 1
        earlier = entries >= 0
        earlier[earlier] = self.keys[entries[earlier]] == keys[asked[earlier]]
        latest[asked[earlier]] = entries[earlier]
        return latest

    def last_times(self, keys: Floats) -> Floats:
        """Return the time of each key's last entry, or NaN if it has none."""
        entries = self.keys.searchsorted(keys, "right") - 1
        return np.where(self.keys[entries] == keys, self.times[entries], np.nan)

    @property
    def period(self) -> float:
        """Return the usual time from one of a key's entries to its next. It is zero if no key has two.

        It is the median, unless the entries come in bursts, as the lines of an order do. The mean then shows the wait.
        """
        steps = np.diff(self.times)[np.diff(self.keys) == 0]
        return float(max(np.median(steps), steps.mean() / 1.5)) if len(steps) else 0.0

    def for_cuts_from(self, time: float) -> Self:
        """Return a timeline of only the entries that `before` can find for this time or a later one."""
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
    """Return each entry's weighted mean of the values, or NaN if it has none."""
    known = np.isfinite(values)
    totals = np.bincount(entry[known], counts[known], entries)
    sums = np.bincount(entry[known], counts[known] * values[known], entries)
    return sums / np.where(totals > 0, totals, np.nan)


def _running_sums(values: Floats, first: Ints) -> Floats:
    """Return the sums from each key's `first` entry on. Rounding hides what the other keys leave in the last digits."""
    sums = values.cumsum(axis=0)
    return np.asarray((sums - (sums - values)[first]).round(6).clip(0))


def _fading_sums(shares: Floats, first: Ints) -> Floats:
    """Return for each entry the sum of its key's recent shares, of which each older one weighs MEMORY times as much."""
    sums = shares.copy()
    place = np.arange(len(first)) - first
    for lag in range(1, RECENT_TIMES):
        entries = np.flatnonzero(place >= lag)
        sums[entries] += MEMORY**lag * shares[entries - lag]
    return sums
