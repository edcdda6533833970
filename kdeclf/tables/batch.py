"""Rows in memory, column by column, with what is wrong with any of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kdeclf import notices
from kdeclf.arrays import Floats, Ints, Mask
from kdeclf.errors import DataError, counted, quoted
from kdeclf.tables import dates
from kdeclf.tables.numerals import Numerals
from kdeclf.tables.options import ReadOptions


@dataclass(frozen=True)
class Words:
    """A column of text, as typed. Each distinct text is stored, and later examined, once."""

    codes: Ints
    texts: list[str]

    @classmethod
    def of(cls, cells: Sequence[str] | NDArray[np.object_]) -> Self:
        codes, texts = pd.factorize(np.asarray(cells, dtype=object))
        return cls(codes, texts.tolist())

    def __getitem__(self, rows: Ints | Mask) -> Self:
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return type(self)(codes, [self.texts[code] for code in used.tolist()])

    def at(self, row: int) -> str:
        return self.texts[int(self.codes[row])]

    def map(self, convert: Callable[[str], object], dtype: type) -> NDArray[Any]:
        converted: NDArray[Any] = np.array([convert(text) for text in self.texts], dtype)
        return converted[self.codes]


Cells = Floats | Words


@dataclass
class Conventions:
    """What has been learned about one file, shared by its batches."""

    numerals: Numerals = field(default_factory=lambda: Numerals(ReadOptions()))
    day_first: dict[str, bool] = field(default_factory=dict)
    first_line: int = 0


@dataclass
class Batch:
    source: str
    lines: Ints
    cells: dict[str, Cells]
    """Columns that may hold numbers: floats where all cells plainly do, with NaN for a gap."""
    words: dict[str, Words]
    """Columns that were asked for as text."""
    conventions: Conventions = field(default_factory=Conventions)
    unit: str = "line"
    bad: Mask = field(init=False)
    fault: tuple[int, str] | None = field(init=False, default=None)
    """The earliest bad row and its message."""

    def __post_init__(self) -> None:
        self.bad = np.zeros(len(self.lines), bool)

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Mask) -> "Batch":
        if rows.all():
            return self
        cells = {name: column[rows] for name, column in self.cells.items()}
        words = {name: column[rows] for name, column in self.words.items()}
        return replace(self, lines=self.lines[rows], cells=cells, words=words)

    def flag(self, rows: Mask, describe: Callable[[int], str], column: str | None = None) -> None:
        self.bad |= rows
        row = int(rows.argmax()) if rows.any() else None
        if row is not None and (self.fault is None or row < self.fault[0]):
            where = f"{self.source}, {self.unit} {self.lines[row]}" + (f", column {quoted(column)}" if column else "")
            self.fault = row, f"{where}: {describe(row)}"

    def numbers(self, name: str) -> Floats:
        """The column as floats. Cells that are not numbers flag their rows."""
        column = self.cells[name]
        if not isinstance(column, Words):
            return column
        values = column.map(self.conventions.numerals.value, float)
        self.flag(np.isinf(values), lambda row: self._not_a_number(column.at(row), row), name)
        return np.where(np.isinf(values), np.nan, values)

    def days(self, name: str) -> Floats:
        """The column as days since 1970. Cells that are not dates flag their rows."""
        column, known = self.words[name], self.conventions.day_first
        orders = {dates.shows_day_first(text) for text in column.texts} - {None}
        if orders:
            known.setdefault(name, True in orders)
        is_missing, order = self.conventions.numerals.is_missing, known.get(name)
        values = column.map(lambda text: np.nan if is_missing(text) else dates.days(text, order), float)

        def describe(row: int) -> str:
            text = column.at(row)
            cause = "leaves the order of day and month in doubt" if dates.needs_order(text) else "is not a date"
            return f"{quoted(text)} {cause}.\nWrite dates as YYYY-MM-DD, or leave the column out of --features."

        self.flag(np.isinf(values), describe, name)
        return np.where(np.isinf(values), np.nan, values)

    def _not_a_number(self, text: str, row: int) -> str:
        numerals = self.conventions.numerals
        if self.lines[row] == self.conventions.first_line and len(self) > 1:
            above = [c.at(row) if isinstance(c, Words) else str(c[row]) for c in self.cells.values()]
            if not any(character.isdigit() for cell in above for character in cell.strip()[:1]):
                return (
                    f"{quoted(text)} is not a number, and the line looks like a units row or a second header row.\n"
                    "Delete the line, or pass --on-bad-rows skip."
                )
        return numerals.complaint(text)


class LineTally:
    """Counts rows of one kind over a whole file, for a single warning at the end."""

    def __init__(self) -> None:
        self.count = 0
        self._first: list[int] = []

    def add(self, lines: Ints) -> None:
        self.count += len(lines)
        self._first += lines[: 5 - len(self._first)].tolist()

    def where(self, unit: str = "line") -> str:
        more = ", ..." if self.count > len(self._first) else ""
        return f"{unit}{'s' * (self.count > 1)} {', '.join(map(str, self._first))}{more}"


class BadRows:
    """Stops at the first bad row or, under --on-bad-rows skip, counts them."""

    def __init__(self, skip: bool) -> None:
        self._skip, self.tally = skip, LineTally()
        self._first = ""

    def settle(self, batch: Batch) -> None:
        if batch.fault is None:
            return
        if not self._skip:
            raise DataError(batch.fault[1])
        self._first = self._first or batch.fault[1].split("\n")[0]
        self.tally.add(batch.lines[batch.bad])

    def warn(self) -> None:
        if self.tally.count:
            notices.warn(
                f"skipped {counted(self.tally.count, 'bad row')} ({self.tally.where()}). The first: {self._first}"
            )
