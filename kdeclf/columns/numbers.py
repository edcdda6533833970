"""This file encodes a numeric column as its value and, if training cells were often missing, a mark for that."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kdeclf.columns.column import UNSEEN, Column, Coordinate, Feature, Role, Value
from kdeclf.messages.wording import or_skip, quoted
from kdeclf.numerics.arrays import Floats, Mask, has_any, is_number
from kdeclf.numerics.scaling import median
from kdeclf.tables import dates
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import TextColumn, Timestamps
from kdeclf.tables.clocks import duration, has_two_fields
from kdeclf.tables.keys import Key
from kdeclf.tables.names import truth_of
from kdeclf.tables.numerals import Numeral
from kdeclf.tables.parsed import Fault, Parsed
from kdeclf.tables.parsers import numbers_in, parse_numbers


def short_durations(column: TextColumn) -> Fault:
    """Return a fault for the cells such as 8:30, where training never showed if they start with hours or minutes."""
    remedy = or_skip("Write it with hours, minutes and seconds")
    short = column.map(has_two_fields, bool)
    return Fault(short, lambda row: f"{quoted(column.at(row))} may start with hours or with minutes.\n{remedy}")


@dataclass(frozen=True, eq=False)
class Measure(Feature):
    """A measure is a column whose cells are one number each.

    A subclass parses it, and may give it several coordinates.
    """

    fill: float | None = None
    """This is None unless training cells were often missing, and is then the median of the training values.

    The median stands in for a missing cell, and an extra, last coordinate marks that the cell was missing.
    """

    @abstractmethod
    def parse(self, batch: Batch, key: Key) -> Parsed[Floats]:
        """Return one number for each row. A missing cell is NaN, and an unreadable one is a fault or infinite."""

    @property
    def names_read(self) -> tuple[str, ...]:
        """Return the names of the columns that `parse` reads, with this column's first."""
        return (self.name,)

    def unfitted(self) -> "Measure":
        return self

    def learned(self, present: Floats) -> Self:
        """Return the column with whatever its subclass learns from the training values that are not missing."""
        return self

    @property
    def width(self) -> int:
        """Return how many coordinates a value takes, without the one that marks a missing cell."""
        return 1

    def expand(self, values: Floats) -> Floats:
        """Return the values as an array of rows x `width` coordinates."""
        return values[:, None]

    def values_of(self, encoded: Floats) -> Floats:
        """Return each row's value, given rows x coordinates. This undoes `expand`."""
        return encoded[:, 0]

    def spelled(self, value: float) -> Value:
        """Return a value as the user knows it."""
        return value

    def fitted(self, values: Floats, counts: Floats) -> Column:
        present = np.isfinite(values)
        if not present.any():
            return Column(self.name, Role.EMPTY)
        if not np.ptp(values[present]):
            return Column(self.name, Role.CONSTANT)
        missing = float(counts[np.isnan(values)].sum())
        # A handful of missing cells cannot show what being missing means.
        often_missing = missing >= max(3, min(20, 0.02 * counts.sum()))
        fill = median(values[present], counts[present]) if often_missing else None
        return replace(self.learned(values[present]), missing=round(missing, 6), fill=fill)

    @property
    def coordinates(self) -> list[Coordinate]:
        marks = [] if self.fill is None else [Coordinate(2, marks_missing=True)]
        return [Coordinate()] * self.width + marks

    def encode(self, values: Floats) -> Floats:
        unreadable = np.isinf(values)
        any_unreadable = has_any(unreadable)
        if any_unreadable:
            values = np.where(unreadable, np.nan, values)
        if self.fill is None:
            encoded = self.expand(values)
        else:
            missing = np.isnan(values)
            encoded = np.column_stack([self.expand(np.where(missing, self.fill, values)), missing])
        return np.where(unreadable[:, None], UNSEEN, encoded) if any_unreadable else encoded

    def is_missing(self, encoded: Floats) -> Mask:
        missing: Mask = np.isnan(encoded[:, 0]) | (encoded[:, self.width :] > 0).any(axis=1)
        return missing

    def show(self, encoded: Floats) -> Value:
        if self.is_missing(encoded[None])[0] or np.isinf(encoded[0]):
            return None
        return self.spelled(float(self.values_of(encoded[None])[0]))

    def is_valid(self) -> bool:
        return super().is_valid() and (self.fill is None or is_number(self.fill, -1e101, 1e101))


@dataclass(frozen=True, eq=False)
class Quantity(Measure):
    """A quantity is a measure that users read as a plain number, and not as a date or a time."""


@dataclass(frozen=True, eq=False)
class Numbers(Quantity):
    """This is a column of plain numbers. Each is its own coordinate, and a missing cell is NaN.

    >>> age = Numbers("age", Role.NUMERIC).fitted(np.array([20.0, 30.0, 70.0]), counts=np.ones(3))
    >>> age.encode(np.array([41.0, np.nan])).tolist()
    [[41.0], [nan]]

    If training cells were often missing, a missing cell gets the median, and a second coordinate marks it.

    >>> age = age.fitted(np.array([20.0, 30.0, 70.0, np.nan, np.nan, np.nan]), counts=np.ones(6))
    >>> age.encode(np.array([41.0, np.nan])).tolist()
    [[41.0, 0.0], [30.0, 1.0]]
    """

    kind = "numbers"
    verbatim = False

    binary: bool = False
    """This says whether training held only 0 and 1, which a scored table may then spell as False and True."""
    durations: bool = False
    """This says whether the training column had a duration data type, whose values became seconds.

    A scored table may then give durations as text, such as 1h 30m.
    """
    ticks: int = 0
    """This is the number of ticks per second if the numbers are Unix times, as 1000 for milliseconds, and else 0.

    A scored table may spell Unix times as dates.
    """
    moves_on: bool = False
    """This says whether the column is the clock or a part of it. A later value is then neither novel nor drift."""
    comes_round: bool = False
    """This says whether the column is the clock's month or day.

    Months and days wrap around, so a lower value is not drift.
    """

    @property
    def coordinates(self) -> list[Coordinate]:
        return [each._replace(stationary=not self.moves_on) for each in super().coordinates]

    def parse(self, batch: Batch, key: Key) -> Parsed[Floats]:
        cells = batch.cells[key]
        if isinstance(cells, Timestamps) and self.ticks:
            return Parsed(cells.seconds * self.ticks)
        if not (isinstance(cells, TextColumn) and (self.binary or self.durations or self.ticks)):
            return parse_numbers(batch, key)
        numbers = numbers_in(TextColumn(cells.codes, list(map(self._as_number, cells.texts))), batch)
        return replace(numbers, faults=[short_durations(cells), *numbers.faults]) if self.durations else numbers

    def _as_number(self, text: str) -> str:
        """Return a date, a duration or a truth value spelled as this column's number. Any other text is unchanged."""
        number: float | None
        if self.ticks:
            number = dates.read(text)[0] * self.ticks
        else:
            number = duration(text) if self.durations else truth_of(text)
        return text if number is None or number == np.inf else Numeral(float(number))

    def learned(self, present: Floats) -> Self:
        return replace(self, binary=bool(((present == 0) | (present == 1)).all()))

    def unfitted(self) -> Self:
        return replace(self, moves_on=False, comes_round=False)

    def is_valid(self) -> bool:
        return super().is_valid() and self.ticks in (0, *dates.UNIX_TICKS.values())
