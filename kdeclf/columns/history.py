"""A key's history as coordinates: what a customer's earlier rows say of the next one.

    the last label, the number of rows, and the time since the last
    each class's share of all those rows, and of the recent ones
    how some of the row's numbers have changed since

A share s of n times is given as log((n s + prior) / (n + 1) / prior), so it is zero for a key with no history. The
recent shares come again, faded by the time since, so that even a linear member can trust stale history less.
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
"""The places of the first coordinates. The overall shares begin at SHARES."""
FADING = (2.0, 10.0)
"""In periods: the times over which the copies of the recent shares fade to 1 / e."""
MOST_CLASSES = 16
"""Only the commonest classes' shares are coordinates."""


@dataclass(frozen=True, eq=False)
class History:
    """The history of one key. It is no column of the table, so its coordinates come after all the features'."""

    key: str
    changes: tuple[str, ...]
    """The numeric columns whose changes it gives."""
    priors: Floats
    period: float
    """The usual time between two rows of one key, in the clock's unit."""
    gap: float
    """A row sees only what came more than this long before it."""
    timeline: Timeline

    @property
    def name(self) -> str:
        return f"history of {self.key}"

    @cached_property
    def _shown_classes(self) -> Ints:
        """Of two classes, one's share says it all."""
        commonest = np.argsort(-self.priors, kind="stable")
        return np.sort(commonest[:MOST_CLASSES]) if len(commonest) > 2 else commonest[1:]

    @property
    def overall_places(self) -> Ints:
        """Where the shares of all the key's rows are."""
        return SHARES + np.arange(len(self._shown_classes))

    @cached_property
    def coordinates(self) -> list[Coordinate]:
        """Only the blends for later rows see them, and they ask for them by place."""
        number = Coordinate(predictive=False, stationary=False)
        shares = (2 + len(FADING)) * len(self._shown_classes)
        return [number._replace(levels=len(self.priors) + 1)] + [number] * (2 + shares + len(self.changes))

    def encode(
        self, keys: Floats, times: Floats, columns: Mapping[str, Cells], staleness: Floats | float = 0
    ) -> Floats:
        """Rows x coordinates. Each row sees its key's rows from before its own time, less the gap and the staleness."""
        # A row just at the gap's edge is out, however it rounds.
        edge = 4 * np.spacing(np.abs(times) + self.gap) if self.gap else 0
        entries = self.timeline.before(keys, times - self.gap - staleness - edge)
        known = np.flatnonzero(entries != NOTHING)
        entries = entries[known]
        timeline = self.timeline
        periods = (times[known] - timeline.times[entries]) / self.period
        recent = self._log_ratios(timeline.recent[entries])
        now = numbers_of(self.changes, columns, len(keys))[known]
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
                np.nan_to_num(now - timeline.numbers[entries], posinf=0, neginf=0),
            ]
        )
        return encoded

    def _log_ratios(self, sums: Floats) -> Floats:
        shares = (sums + self.priors) / (sums.sum(axis=1, keepdims=True) + 1)
        ratios = np.log(shares / self.priors)
        if len(self.priors) == 2:
            ratios = ratios - ratios[:, ::-1]
        return np.asarray(ratios[:, self._shown_classes])

    def last_time(self, encoded: Floats) -> tuple[int, float] | None:
        """From one row's coordinates, its key's last label and the time since. It is None without a history."""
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
    """A number for each row's key. It is NaN for a blank cell, an unseen level and the placeholder."""
    if not isinstance(feature, Categories):
        return np.asarray(values, float)
    positions = feature.level_positions

    def number(text: str) -> float:
        level = feature.level_of(text)
        return positions.get(level, np.nan) if level and level != placeholder else np.nan

    return as_text(values).map(number, float)


def numbers_of(names: tuple[str, ...], columns: Mapping[str, Cells], count: int) -> Floats:
    """Rows x these columns. An absent one is NaN."""
    numbers = [np.asarray(columns[name]) if name in columns else np.full(count, np.nan) for name in names]
    return np.reshape(numbers, (len(names), count)).T
