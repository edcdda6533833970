"""A numeric column: its value and, where many training cells were missing, a yes/no coordinate for that."""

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
    """The cells such as 8:30, which are a fault in a column whose training cells never showed what that means."""
    remedy = or_skip("Write it with hours, minutes and seconds")
    short = column.map(has_two_fields, bool)
    return Fault(short, lambda row: f"{quoted(column.at(row))} may start with hours or with minutes.\n{remedy}")


@dataclass(frozen=True, eq=False)
class Measure(Feature):
    """Any column whose cells are one number each. A kind parses that number, and may spread it over coordinates."""

    fill: float | None = None
    """The median, which stands in for a missing cell when the last coordinate marks those."""

    @abstractmethod
    def parse(self, batch: Batch, key: Key) -> Parsed[Floats]:
        """NaN stands for a missing cell. A cell that cannot be read is either a fault or infinite."""

    @property
    def names_read(self) -> tuple[str, ...]:
        """The columns that `parse` reads, its own first."""
        return (self.name,)

    def unfitted(self) -> "Measure":
        return self

    def learned(self, present: Floats) -> Self:
        """The column with whatever else it takes from the training values that are present."""
        return self

    @property
    def width(self) -> int:
        """How many coordinates a value takes."""
        return 1

    def expand(self, values: Floats) -> Floats:
        """Rows x `width` coordinates."""
        return values[:, None]

    def values_of(self, encoded: Floats) -> Floats:
        """The inverse of `expand`."""
        return encoded[:, 0]

    def spelled(self, value: float) -> Value:
        """A value as the user knows it."""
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
        if some_unreadable := has_any(unreadable):
            values = np.where(unreadable, np.nan, values)
        if self.fill is None:
            encoded = self.expand(values)
        else:
            missing = np.isnan(values)
            encoded = np.column_stack([self.expand(np.where(missing, self.fill, values)), missing])
        return np.where(unreadable[:, None], UNSEEN, encoded) if some_unreadable else encoded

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
    """A measure that users read as a plain number."""


@dataclass(frozen=True, eq=False)
class Numbers(Quantity):
    kind = "numbers"
    verbatim = False

    binary: bool = False
    """Whether training held only 0 and 1, which a scored table may then spell as False and True."""
    durations: bool = False
    """Whether training held typed durations, which a scored table may then spell out. They count in seconds."""
    ticks: int = 0
    """If the numbers are Unix times, how many make a second. A scored table may then spell them as dates."""
    moves_on: bool = False
    """Whether it is the clock or a part of it. A later value is then neither novel nor drift."""
    comes_round: bool = False
    """Whether it is the clock's month or day. Those wrap around, so a lower value is not drift either."""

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
