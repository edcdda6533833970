"""Dealing a table's rows to folds, for `cv` and for everything inside `fit`.

A unit is what must never be split: a group or a stretch of time where the user gave those, and otherwise the copies
of a row that `copies.py` finds were pasted, or one copy. Unit u belongs to fold u mod the number of folds. Units are
numbered class by class, which stratifies the folds; stretches of time are numbered in order.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from kdeclf.columns.dataset import Dataset
from kdeclf.columns.schema import Schema
from kdeclf.densities.sample import Sample
from kdeclf.errors import DataError, OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, listed, option, quoted
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.hashing import Hashes, hash_rows
from kdeclf.training.splitting.copies import copies_of, distinct_sample
from kdeclf.training.splitting.disguised import disguised_copies

STRETCHES = 12
COPIES_NOTE = "copies of a row stay in one fold, so that none is tested on itself."


@dataclass(frozen=True)
class Fold:
    """Each row's weight in training and in the test."""

    trained: Floats
    tested: Floats
    period: dict[str, object] = field(default_factory=dict)
    """Where the test is a stretch of time, its ends and the rows before it."""


class Splitter(ABC):
    groups: Ints | None = None
    """Each row's unit, if the user said what belongs together."""
    _unit: str
    _data: Dataset
    _units: float
    _units_by_class: Floats

    @abstractmethod
    def held_out(self, fold: int, count: int) -> Floats:
        """How much of each row's weight lies in this fold of `count`."""

    def check(self, count: int) -> None:
        """Refuse, or remark on, this many folds of `cv`."""
        sizes, unit, data = self._units_by_class, self._unit, self._data
        if self._units < count or (sizes > 1).sum() < 2:
            raise DataError(
                f"{data.batch.origin.name} has too few {unit}s ({self._units:.0f}) for {count} folds.\n"
                f"{option('folds')} may be from 2 to the number of {unit}s, and two classes need two each."
            )
        if small := [label for label, size in zip(data.classes, sizes, strict=True) if size < count]:
            notices.note(
                f"{counted(len(small), 'class has', 'classes have')} fewer {unit}s than the {count} folds, so some "
                f"folds test none of {listed(small)}. A class of one {unit} cannot be learned and tested at once."
            )
        if stamps := [each.auto.name for each in data.kinds if each.is_timestamp]:
            notices.note(
                f"the folds are random, so they train on rows later than those they test. To see how the model does "
                f"on rows from the future, pass {option('time', stamps[0])}."
            )

    def folds(self, count: int) -> Iterator[Fold]:
        for fold in range(count):
            tested = self.held_out(fold, count)
            yield Fold(self._data.counts - tested, tested)


def splitter_for(data: Dataset, schema: Schema, seed: int) -> Splitter:
    if data.structure.times is not None:
        return TimeSplitter(data, data.structure.times)
    if data.structure.groups is not None:
        return GroupSplitter(data, numbered_groups(data, schema, seed))
    if (copies := copy_groups(data, schema, seed)) is not None:
        return CopySplitter(data, copies)
    return RowSplitter(data, *data.identities(schema), seed)


def copy_groups(data: Dataset, schema: Schema, seed: int) -> Ints | None:
    keys = disguised_copies(data, schema)
    return None if keys is None else _numbered(data, keys, seed)


def independent_rows(data: Dataset, sample: Sample) -> float:
    """A group counts as one row, as do pasted copies."""
    if sample.groups is None:
        return sample.independent_rows
    if (groups := data.structure.groups) is not None:
        return min(sample.independent_rows, float(len(np.unique(groups)) + np.count_nonzero(groups == 0)))
    return sample.independent_rows if data.structure.times is not None else float(len(np.unique(sample.groups)))


def stretches(data: Dataset, times: Floats, count: int) -> Ints:
    """Each row's stretch of time, of about equal weight. Equal times share one; a group has its first row's."""
    if (groups := data.structure.groups) is not None:
        which = np.unique(groups, return_inverse=True)[1]
        first = np.full(which.max() + 1, np.inf)
        np.minimum.at(first, which, times)
        times = np.where(groups == 0, times, first[which])
    which = np.unique(times, return_inverse=True)[1]
    weights = np.bincount(which, data.counts)
    if len(weights) <= count:
        return which
    # Each stretch takes an equal share of what is left, so that one crowded moment does not use up several.
    ends, stretch, start = weights.cumsum(), np.zeros(len(weights), int), 0
    for left in range(count, 1, -1):
        done = ends[start] - weights[start]
        end = (done + (ends[-1] - done) / left) * (1 - 1e-12)
        start = min(int(ends.searchsorted(end)), len(weights) - left) + 1
        stretch[start:] += 1
    return stretch[which]


def numbered_groups(data: Dataset, schema: Schema, seed: int) -> Ints:
    keys = data.structure.groups
    assert keys is not None
    if not keys.all():
        keys = np.where(keys == 0, hash_rows(data.identities(schema)[0]), keys)
    return _numbered(data, keys, seed)


def _numbered(data: Dataset, keys: Hashes, seed: int) -> Ints:
    """By rarest class and then by size, so that dealing in turn evens out both."""
    distinct, which = np.unique(keys, return_inverse=True)
    rarest = np.full(len(distinct), len(data.classes))
    np.minimum.at(rarest, which, data.priors.argsort(kind="stable").argsort()[data.labels])
    sizes = np.log2(np.bincount(which, data.counts)).round()
    order = np.lexsort([np.random.default_rng(seed).random(len(distinct)), -sizes, rarest])
    numbers: Ints = order.argsort()[which]
    return numbers


class GroupSplitter(Splitter):
    groups: Ints
    _unit = "group"

    def __init__(self, data: Dataset, groups: Ints) -> None:
        self.groups, self._data, self._units = groups, data, groups.max() + 1
        pairs = np.unique(groups * len(data.classes) + data.labels)
        self._units_by_class = np.bincount(pairs % len(data.classes)).astype(float)

    def held_out(self, fold: int, count: int) -> Floats:
        return np.where(self.groups % count == fold, self._data.counts, 0.0)


class CopySplitter(GroupSplitter):
    _unit = "distinct row"

    def check(self, count: int) -> None:
        super().check(count)
        notices.note(COPIES_NOTE)


class TimeSplitter(GroupSplitter):
    """Inside `fit`, a stretch of time is a group. In `cv`, fold k tests stretch k + 1 on what came before it."""

    def __init__(self, data: Dataset, times: Floats) -> None:
        super().__init__(data, stretches(data, times, STRETCHES))
        self._times = times

    def check(self, count: int) -> None:
        data, times, name = self._data, self._times, self._data.batch.origin.name
        if (found := len(np.unique(times))) <= count:
            raise DataError(
                f"{name} has {counted(found, 'distinct time')}, too few for {count} folds.\n"
                f"{option('folds')} must be less than their number."
            )
        if (found := (stretch := stretches(data, times, count + 1)).max() + 1) <= count:
            raise DataError(
                f"{name}: a group is tested at the time of its first row, and the groups of "
                f"{quoted(str(data.choices.group))} begin at only {counted(found, 'time')}, too few for {count} "
                f"folds.\nLeave out {option('group')} to test on later rows of known groups, or {option('time')} to "
                "test on new groups."
            )
        if not self._before(float(times[stretch > 0].min())).any():
            raise OptionError(
                f"{option('gap', data.choices.gap)} leaves the first fold no rows to train on. Give a shorter gap, or "
                f"fewer {option('folds')}."
            )

    def _before(self, time: float) -> Mask:
        """The rows that a test beginning then may train on. One just at the gap's edge is out, however it rounds."""
        gap = self._data.structure.gap
        return np.less(self._times, time - gap - 4 * np.spacing(abs(time) + gap) if gap else time)

    def folds(self, count: int) -> Iterator[Fold]:
        data, times, clock = self._data, self._times, self._data.structure.clock
        assert clock is not None
        stretch = stretches(data, times, count + 1)
        for fold in range(count):
            tested = stretch == fold + 1
            first, last = float(times[tested].min()), float(times[tested].max())
            # A group that began earlier may have later rows, which are the future too.
            trained = data.counts * self._before(first)
            period = {
                "from": clock.spelled(first),
                "to": clock.spelled(last),
                "training_rows": round(float(trained.sum())),
            }
            yield Fold(trained, data.counts * tested, dict(period))


class RowSplitter(Splitter):
    """A row of weight 3 is three rows, which may go to three folds."""

    _unit = "distinct row"

    def __init__(self, data: Dataset, points: Floats, levels: Ints, seed: int) -> None:
        self._data, counts = data, data.counts
        sample, place = distinct_sample(points, data.labels, counts, levels)
        units = np.round(sample.counts / sample.held).astype(np.int64)
        order = np.lexsort([np.random.default_rng(seed).random(len(sample)), sample.labels])
        self._copies = copies_of(counts).astype(np.int64)
        totals = np.bincount(place, self._copies).astype(np.int64)
        # For each table row: its distinct row's first unit, the copies in a unit, and the copies before its own.
        self._first, self._size = _starts(units, order)[place], (totals // units)[place]
        self._before = _starts(self._copies, np.lexsort([counts, place])) - (totals.cumsum() - totals)[place]
        self._units, self._units_by_class = units.sum(), np.bincount(sample.labels, units).astype(float)

    def check(self, count: int) -> None:
        super().check(count)
        if (self._size > 1).any():
            notices.note(COPIES_NOTE)

    @property
    def units(self) -> Ints:
        """The unit of each row's first copy."""
        return np.asarray(self._first + self._before // self._size)

    def held_out(self, fold: int, count: int) -> Floats:
        copies = self._dealt(self._before + self._copies, fold, count) - self._dealt(self._before, fold, count)
        weights: Floats = copies * (self._data.counts / self._copies)
        return weights

    def _dealt(self, copies: Ints, fold: int, count: int) -> Ints:
        """Of each distinct row's first `copies`, this many land in `fold`."""
        units, rest = np.divmod(copies, self._size)
        first = self._first - fold
        whole = (first + units - 1) // count - (first - 1) // count
        dealt: Ints = whole * self._size + rest * ((first + units) % count == 0)
        return dealt


def _starts(sizes: Ints, order: Ints) -> Ints:
    """Where each item starts when they are laid end to end in this order."""
    starts = np.empty_like(sizes)
    starts[order] = sizes[order].cumsum() - sizes[order]
    return starts
