"""This file holds a training column whose kind is still open, and the questions that a guess asks of its cells."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, cast

import numpy as np

from kdeclf.numerics.arrays import Floats
from kdeclf.options.reading import ReadOptions
from kdeclf.tables import dates
from kdeclf.tables.cells import Cells, TextColumn, as_text
from kdeclf.tables.numerals import Numerals

MOST_EXAMINED = 20_000
"""At most this many of a column's distinct texts are examined."""
MOSTLY = 0.8
"""A column "mostly" passes a test if more than this share of its rows do."""


@dataclass(frozen=True)
class RawColumn:
    """This is one column of a training table as it was read, before its kind is chosen.

    >>> column = RawColumn.of("size", ["1", "2", " 2", "big", ""])
    >>> column.seen
    Counter({'2': 2.0, '1': 1.0, 'big': 1.0})
    >>> column.share(str.isdigit), column.mostly(str.isdigit)
    (0.75, False)
    """

    name: str
    cells: Cells
    counts: Floats
    """These are the rows' weights."""
    numerals: Numerals
    """These are the file's ways of writing numbers and missing cells."""
    chosen: bool = False
    """This says whether the user named the column as a feature."""
    distinct_rows: Callable[[str | None], int] = lambda _: 0
    """This returns the number of the table's distinct rows, without the named column if one is given."""

    @classmethod
    def of(cls, name: str, cells: Sequence[str] | Floats) -> Self:
        """Return a column of texts, or of an array of numbers, that comes from no file. Each row counts once."""
        values = cells if isinstance(cells, np.ndarray) else TextColumn.of(list(cells))
        return cls(name, values, np.ones(len(cells)), Numerals(ReadOptions()))

    @cached_property
    def text(self) -> TextColumn:
        return as_text(self.cells)

    @cached_property
    def numbers(self) -> Floats:
        """Return each row's number. It is NaN for a missing cell, and infinite for one that is no number."""
        return self.cells if isinstance(self.cells, np.ndarray) else self.text.map(self.numerals.value, float)

    @cached_property
    def _examined(self) -> dict[int, float]:
        """Return the count of each text that is not missing, by its code, for about MOST_EXAMINED texts at most."""
        texts = self.text.texts
        totals = np.bincount(self.text.codes, self.counts, len(texts)).tolist()
        # Sorted, so that the order of the rows cannot change which texts are examined.
        codes = sorted(range(len(texts)), key=texts.__getitem__)[:: 1 + len(texts) // MOST_EXAMINED]
        return {code: totals[code] for code in codes if not self.numerals.is_missing(texts[code])}

    @cached_property
    def seen(self) -> Counter[str]:
        """Return the count of each examined text, without its outer spaces."""
        seen: Counter[str] = Counter()
        for code, count in self._examined.items():
            seen[self.text.texts[code].strip()] += cast(int, count)
        return seen

    def share(self, test: Callable[[str], object]) -> float:
        """Return the share of the examined rows whose text passes the test. Missing cells are left out."""
        return sum(count for text, count in self.seen.items() if test(text)) / (self.seen.total() or 1)

    def mostly(self, test: Callable[[str], object]) -> bool:
        """Return whether over four fifths of the examined rows pass the test."""
        return self._may_pass(test) and self.share(test) > MOSTLY

    def _may_pass(self, test: Callable[[str], object]) -> bool:
        """Return whether any of a few texts passes. This first look spares most columns the full test."""
        commonest = [text for text, _ in self.seen.most_common(5)]
        return any(map(test, commonest + list(self.seen)[:: 1 + len(self.seen) // 20]))

    def share_of_dates(self, spelling: str | None = None) -> float:
        """Return the share of the examined rows that are plainly dates, leaving out missing cells.

        The column keeps its readings, for when it is parsed.
        """
        readings = self.text.derived(dates.reading_of, spelling)
        return sum(count for code, count in self._examined.items() if readings[code].plain) / (self.seen.total() or 1)

    def mostly_dates(self, spelling: str | None = None) -> bool:
        return self._may_pass(lambda text: dates.is_date(text, spelling)) and self.share_of_dates(spelling) > MOSTLY

    def one_per_row(self, values: int, rows: float) -> bool:
        """Return whether a column with so many distinct `values` in so many `rows` is an id whose rows were copied.

        It then has as many values as the table has distinct rows, both with this column and without it.
        """
        if values < 20 or rows >= 10 * values:
            return False
        return all(abs(values - self.distinct_rows(without)) <= 0.05 * values for without in (None, self.name))
