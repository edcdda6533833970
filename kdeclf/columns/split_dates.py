"""This file reads a date that is split over columns, such as `year`, `month` and `day`, to serve as the clock."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kdeclf.columns.column import Value
from kdeclf.columns.numbers import Measure
from kdeclf.numerics.arrays import Floats, are_texts
from kdeclf.options.reading import ReadOptions
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import Cells, as_text
from kdeclf.tables.dates import MONTH_NUMBERS
from kdeclf.tables.keys import Key
from kdeclf.tables.numerals import Numerals
from kdeclf.tables.parsed import Parsed

LIMITS = (1900, 2099), (1, 12), (1, 31)
"""These are the lowest and the highest year, month and day."""


@dataclass(frozen=True, eq=False)
class SplitDate(Measure):
    """This is a date in several columns, as days since 1970. It is named after the year's column, and is no feature.

    >>> from kdeclf.columns.column import Role
    >>> from kdeclf.tables.batch import Origin
    >>> from kdeclf.tables.cells import TextColumn
    >>> clock = SplitDate("year", Role.DATE, smaller=("month",))
    >>> cells = {Key("year"): np.array([1970.0, 1971.0, 1971.0]), Key("month"): TextColumn.of(["Feb", "1", "13"])}
    >>> batch = Batch(Origin("example.csv"), np.arange(3), cells)
    >>> clock.encode(clock.parse(batch, Key("year")).values).tolist()
    [[31.0], [365.0], [nan]]
    """

    kind = "split date"
    verbatim = False

    smaller: tuple[str, ...] = ()
    """These are the names of the month's column and of the day's, as far as the table has them."""

    @property
    def names_read(self) -> tuple[str, ...]:
        return self.name, *self.smaller

    def parse(self, batch: Batch, key: Key) -> Parsed[Floats]:
        absent = np.full(len(batch), np.nan)
        parts = [batch.cells.get(key._replace(name=name), absent) for name in self.names_read]
        return Parsed(days_of(parts, batch.origin.numerals))

    def spelled(self, value: float) -> Value:
        return str(np.datetime64(round(value), "D"))[: 4 + 3 * len(self.smaller)]

    def is_valid(self) -> bool:
        return super().is_valid() and are_texts(self.smaller) and len(self.smaller) <= 2


def part_numbers(cells: Cells, limits: tuple[int, int], numerals: Numerals | None = None) -> Floats:
    """Return the cells as whole numbers within these limits, and NaN for any other.

    A month's name counts as its number.
    """
    reading = numerals or Numerals(ReadOptions())

    def number(text: str) -> float:
        return MONTH_NUMBERS.get(text.strip().lower()[:3]) or reading.value(text)

    numbers = cells if isinstance(cells, np.ndarray) else as_text(cells).map(number, float)
    low, high = limits
    return np.where((numbers >= low) & (numbers <= high) & (numbers == numbers.round()), numbers, np.nan)


def days_of(parts: Sequence[Cells], numerals: Numerals | None = None) -> Floats:
    """Return each row's days since 1970, from columns of years, and perhaps of months and days.

    A row with no date gets NaN.
    """
    numbers = [part_numbers(cells, limits, numerals) for cells, limits in zip(parts, LIMITS, strict=False)]
    months = (numbers[0] - 1970) * 12
    if len(numbers) > 1:
        months += numbers[1] - 1
    month_starts = np.nan_to_num(months).astype(np.int64).astype("M8[M]").astype("M8[D]").astype(float)
    days = month_starts + numbers[2] - 1 if len(numbers) > 2 else month_starts
    return np.where(np.isnan(months), np.nan, days)
