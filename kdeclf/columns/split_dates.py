"""A date that is split over columns, such as `year`, `month` and `day`. It serves as the clock, and is no feature."""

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
"""Of the year, the month and the day."""


@dataclass(frozen=True, eq=False)
class SplitDate(Measure):
    """It is named after its year's column. Its values are days since 1970."""

    kind = "split date"
    verbatim = False

    smaller: tuple[str, ...] = ()
    """The columns of the month and, if there is one, the day."""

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
        return super().is_valid() and are_texts(self.smaller) and len(self.smaller) in (1, 2)


def part_numbers(cells: Cells, limits: tuple[int, int], numerals: Numerals | None = None) -> Floats:
    """The cells as whole numbers within these limits, and NaN for any other. A month may be spelled by its name."""
    reading = numerals or Numerals(ReadOptions())

    def number(text: str) -> float:
        return MONTH_NUMBERS.get(text.strip().lower()[:3]) or reading.value(text)

    read = cells if isinstance(cells, np.ndarray) else as_text(cells).map(number, float)
    low, high = limits
    return np.where((read >= low) & (read <= high) & (read == read.round()), read, np.nan)


def days_of(parts: Sequence[Cells], numerals: Numerals | None = None) -> Floats:
    """Days since 1970, from the years, the months and perhaps the days. NaN stands for a row that has no such date."""
    numbers = [part_numbers(cells, limits, numerals) for cells, limits in zip(parts, LIMITS, strict=False)]
    months = (numbers[0] - 1970) * 12 + numbers[1] - 1
    firsts = np.nan_to_num(months).astype(np.int64).astype("M8[M]").astype("M8[D]").astype(float)
    days = firsts + numbers[2] - 1 if len(numbers) > 2 else firsts
    return np.where(np.isnan(months), np.nan, days)
