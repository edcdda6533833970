"""A training column whose kind is still open, and the questions that a guess asks of its cells."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from kdeclf.numerics.arrays import Floats
from kdeclf.tables import dates
from kdeclf.tables.cells import Cells, TextColumn, as_text
from kdeclf.tables.numerals import Numerals

MOST_EXAMINED = 20_000
MOSTLY = 0.8


@dataclass(frozen=True)
class RawColumn:
    name: str
    cells: Cells
    counts: Floats
    numerals: Numerals
    chosen: bool = False
    """Whether the user named it as a feature."""
    distinct_rows: Callable[[str | None], int] = lambda _: 0
    """The number of distinct rows in the table, without the column of this name if one is given."""

    @cached_property
    def text(self) -> TextColumn:
        return as_text(self.cells)

    @cached_property
    def numbers(self) -> Floats:
        """Each row's number. It is NaN for a missing cell, and infinite for one that is no number."""
        return self.cells if isinstance(self.cells, np.ndarray) else self.text.map(self.numerals.value, float)

    @cached_property
    def _examined(self) -> dict[int, float]:
        """The count of each text that is not missing, by its code, for about MOST_EXAMINED texts at most."""
        texts = self.text.texts
        totals = np.bincount(self.text.codes, self.counts, len(texts)).tolist()
        # Sorted, so that the order of the rows cannot change which texts are examined.
        codes = sorted(range(len(texts)), key=texts.__getitem__)[:: 1 + len(texts) // MOST_EXAMINED]
        return {code: totals[code] for code in codes if not self.numerals.is_missing(texts[code])}

    @cached_property
    def seen(self) -> Counter[str]:
        """The count of each examined text, without its outer spaces."""
        seen: Counter[str] = Counter()
        for code, count in self._examined.items():
            seen[self.text.texts[code].strip()] += cast(int, count)
        return seen

    def share(self, test: Callable[[str], object]) -> float:
        """The share that passes, of the rows that are not missing."""
        return sum(count for text, count in self.seen.items() if test(text)) / (self.seen.total() or 1)

    def mostly(self, test: Callable[[str], object]) -> bool:
        """Whether over four fifths pass."""
        return self._may_pass(test) and self.share(test) > MOSTLY

    def _may_pass(self, test: Callable[[str], object]) -> bool:
        """Whether any of a few texts passes. This first look spares most columns the full test."""
        commonest = [text for text, _ in self.seen.most_common(5)]
        return any(map(test, commonest + list(self.seen)[:: 1 + len(self.seen) // 20]))

    def share_of_dates(self, spelling: str | None = None) -> float:
        """As `share`, for cells that are plainly dates. The column keeps its readings, for when it is parsed."""
        readings = self.text.derived(dates.reading_of, spelling)
        return sum(count for code, count in self._examined.items() if readings[code].plain) / (self.seen.total() or 1)

    def mostly_dates(self, spelling: str | None = None) -> bool:
        return self._may_pass(lambda text: dates.is_date(text, spelling)) and self.share_of_dates(spelling) > MOSTLY

    def one_per_row(self, values: int, rows: float) -> bool:
        """Whether it is an id in a table whose rows were copied.

        It then has as many values as the table has distinct rows, both with this column and without it.
        """
        if values < 20 or rows >= 10 * values:
            return False
        return all(abs(values - self.distinct_rows(without)) <= 0.05 * values for without in (None, self.name))
