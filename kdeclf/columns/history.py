"""This file turns a key's history into coordinates, which say what a customer's earlier rows tell of the next one.

The coordinates are, in order:

    the last label, the number of earlier rows, and the time since the last of them
    each class's share of all those rows, and of the recent ones
    the recent shares again, faded by the time since, so that even a linear member can trust stale history less
    how some of the row's numbers have changed since the last row

A share s, taken over n distinct times, is given as log((n s + prior) / (n + 1) / prior). So it is zero for a key with
no history.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Coordinate, Feature
from kdeclf.numerics.arrays import Floats, Ints, are_texts, is_number, within
from kdeclf.rows.timeline import NOTHING, Timeline
from kdeclf.tables.cells import Cells, as_text

LAST, ROWS, SINCE, SHARES = range(4)
"""These are the positions of the first coordinates. The overall shares begin at SHARES."""
FADING = (2.0, 10.0)
"""These are the times, in periods, over which the faded copies of the recent shares fall to 1 / e."""
MOST_CLASSES = 16
"""Only the commonest classes' shares are coordinates."""


@dataclass(frozen=True, eq=False)
class History:
    """This is the history of one key column. It is not a column of the table, so its coordinates follow the features'.

    Here customer 7 had class 1 on days 0 and 10. On day 20 the coordinates are that last label, log(1 + 2 rows), log(1
    + 1 period), and four log odds for class 1: overall, recent, and recent with each fading. Customer 8 has no history,
    so the last label is one past the classes and all else is zero.

    >>> timeline = Timeline.of(
    ...     keys=np.array([7.0, 7.0]),
    ...     times=np.array([0.0, 10.0]),
    ...     labels=np.array([1, 1]),
    ...     counts=np.ones(2),
    ...     classes=2,
    ...     numbers=np.empty((2, 0)),
    ... )
    >>> history = History("customer", changes=(), priors=np.full(2, 0.5), period=10.0, gap=0.0, timeline=timeline)
    >>> history.encode(keys=np.array([7.0, 8.0]), times=np.array([20.0, 20.0]), columns={}).round(2).tolist()
    [[1.0, 1.1, 0.69, 1.61, 1.44, 0.87, 1.3],
     [2.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]]
    """

    key: str
    changes: tuple[str, ...]
    """These are the numeric columns whose changes since the key's last row are coordinates."""
    priors: Floats
    period: float
    """This is the usual time between two rows of one key, in the clock's unit."""
    gap: float
    """A row sees only what came more than this long before it."""
    timeline: Timeline

    @property
    def name(self) -> str:
        return f"history of {self.key}"

    @cached_property
    def _shown_classes(self) -> Ints:
        """Return the classes whose shares are coordinates. Of two classes, the rarer one is enough."""
        commonest = np.argsort(-self.priors, kind="stable")
        return np.sort(commonest[:MOST_CLASSES]) if len(commonest) > 2 else commonest[1:]

    @property
    def overall_places(self) -> Ints:
        """Return the positions of the coordinates that hold the classes' shares of all the key's rows."""
        return SHARES + np.arange(len(self._shown_classes))

    @cached_property
    def coordinates(self) -> list[Coordinate]:
        """Return a description of each coordinate.

        None is marked predictive, because only the blends for later rows see them, and those pick them by position.
        """
        number = Coordinate(predictive=False, stationary=False)
        last_label = number._replace(levels=len(self.priors) + 1)
        rows_and_time_since = [number] * 2
        shares = [number] * ((2 + len(FADING)) * len(self._shown_classes))
        changes = [number] * len(self.changes)
        return [last_label, *rows_and_time_since, *shares, *changes]

    def encode(
        self, keys: Floats, times: Floats, columns: Mapping[str, Cells], staleness: Floats | float = 0
    ) -> Floats:
        """Return an array of rows x coordinates, for rows with these keys, times and parsed columns.

        Each row sees those rows of its key that came more than the gap plus `staleness` before it.
        """
        # A row just at the gap's edge is out, however it rounds.
        edge = 4 * np.spacing(np.abs(times) + self.gap) if self.gap else 0
        entries = self.timeline.before(keys, times - self.gap - staleness - edge)
        known = np.flatnonzero(entries != NOTHING)
        entries = entries[known]
        timeline = self.timeline
        periods = (times[known] - timeline.times[entries]) / self.period
        recent = self._log_ratios(timeline.recent[entries])
        current_numbers = numbers_of(self.changes, columns, len(keys))[known]
        encoded = np.zeros((len(keys), len(self.coordinates)))
        encoded[:, LAST] = len(self.priors)
        encoded[known] = np.column_stack(
            [
                timeline.last[entries],
                np.log1p(timeline.rows[entries]),
                np.log1p(periods),
                self._log_ratios(timeline.overall[entries]),
                recent,
                *(recent * np.exp(-periods / fading)[:, None] for fading in FADING),
                np.nan_to_num(current_numbers - timeline.numbers[entries], posinf=0, neginf=0),
            ]
        )
        return encoded

    def _log_ratios(self, sums: Floats) -> Floats:
        """Return log(share / prior) as rows x shown classes, from rows x classes of summed shares.

        With two classes, the other class's log ratio is subtracted, which gives log odds.
        """
        shares = (sums + self.priors) / (sums.sum(axis=1, keepdims=True) + 1)
        ratios = np.log(shares / self.priors)
        if len(self.priors) == 2:
            ratios = ratios - ratios[:, ::-1]
        return np.asarray(ratios[:, self._shown_classes])

    def last_time(self, encoded: Floats) -> tuple[int, float] | None:
        """Return the key's last label and the time since, from one row's coordinates, or None if it has no history."""
        label = int(encoded[LAST])
        return (label, float(np.expm1(encoded[SINCE])) * self.period) if label < len(self.priors) else None

    def is_valid(self, classes: int) -> bool:
        return (
            are_texts([self.key, *self.changes], False)
            and within(self.priors, (classes,), 1e-60, 1)
            and is_number(self.period, 1e-30, 1e101)
            and is_number(self.gap, 0, 1e101)
            and self.timeline.is_valid(classes, len(self.changes))
        )


def keys_in(feature: Feature, values: Cells, placeholder: str | None) -> Floats:
    """Return a number for each row's key. It is NaN for a blank cell, an unseen level and the placeholder."""
    if not isinstance(feature, Categories):
        return np.asarray(values, float)
    positions = feature.level_positions

    def number(text: str) -> float:
        level = feature.level_of(text)
        return positions.get(level, np.nan) if level and level != placeholder else np.nan

    return as_text(values).map(number, float)


def numbers_of(names: tuple[str, ...], columns: Mapping[str, Cells], count: int) -> Floats:
    """Return the named columns as an array of `count` rows x names. An absent column is all NaN."""
    numbers = [np.asarray(columns[name]) if name in columns else np.full(count, np.nan) for name in names]
    return np.reshape(numbers, (len(names), count)).T
