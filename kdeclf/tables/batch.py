"""This file holds batches of rows in memory, column by column, and keeps account of the bad rows among them."""

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.codes import Code
from kdeclf.messages.wording import counted, joined, or_skip, quoted
from kdeclf.numerics.arrays import Floats, Ints, Mask, has_any
from kdeclf.numerics.threads import map_pieces
from kdeclf.options.reading import ReadOptions
from kdeclf.tables.cells import Cells, TextColumn, as_text, stacked
from kdeclf.tables.keys import Key
from kdeclf.tables.numerals import Numerals
from kdeclf.tables.parsed import Doubt, Parsed, Values


@dataclass
class Origin:
    """An origin says where rows come from, and what has been learned of its spelling. All its batches share it."""

    name: str
    unit: str = "line"
    """This is what messages call a place in the source, such as "line" or "row"."""
    numerals: Numerals = field(default_factory=lambda: Numerals(ReadOptions()))
    other_marks: dict[str, str] = field(default_factory=dict)
    """For each column, this names the evidence that its decimal mark is not the model's."""
    date_orders: dict[str, set[str]] = field(default_factory=dict)
    """For each column, this holds the orders of day and month that its cells have shown."""
    hides_percent: bool = False
    """This says whether a cell stored as the number 0.7 may be shown as 70%, as in a workbook."""
    warned: set[Code] = field(default_factory=set)
    first_line: int | None = None
    """This is the line below the header, where a row of units of measure would stand.

    It is 0 for a table of one row.
    """
    longer_header: int = 2
    """If `first_line` turns out to belong to the header, this is how many rows the header seems to have."""
    names: Sequence[str] = ()
    uncounted: int = 0
    """Adding this to a row's number gives the line that the row would have in a CSV file."""

    def cell(self, line: int, column: str | None = None) -> str:
        """Return the place of a row or a cell in words, for a message."""
        return f"{self.name}, {self.unit} {self.number(line)}" + (f", column {quoted(column)}" if column else "")

    def number(self, line: int) -> int:
        """Return the number by which the user knows this line. In a workbook, it is the sheet's row."""
        return line

    def part(self, line: int) -> tuple["Origin", int]:
        """Return the single source that this row came from, and its line there."""
        return self, line

    def places(self, lines: Ints) -> tuple[TextColumn, Ints]:
        """Return each row's file, and its line as the user counts it."""
        renumbers = type(self).number is not Origin.number
        numbers = np.array([*map(self.number, lines.tolist())], int) if renumbers else lines
        return TextColumn(np.zeros(len(lines), int), [self.name]), numbers

    def warn_once(self, code: Code, text: str) -> None:
        if code not in self.warned:
            self.warned.add(code)
            notices.warn(code, text)


@dataclass
class Batch:
    """A batch holds the requested columns for some rows of a table, and what is wrong with any of those rows."""

    origin: Origin
    lines: Ints
    cells: dict[Key, Cells]
    weights: Floats | None = None
    """These are the weights that the file format itself gives its rows, as ARFF does."""
    bad: Mask = field(init=False)
    fault: tuple[int, str] | None = field(init=False, default=None)
    """This is the position of the earliest bad row, and its message."""
    bad_columns: dict[str, int] = field(init=False, default_factory=dict)
    """For each column that has a bad cell, this holds the line of the first one."""
    cuts: dict[str, int] = field(init=False, default_factory=dict)
    """This maps the description of each limit on a text's length to the number of cells that it cut."""
    doubts: dict[str, Doubt] = field(init=False, default_factory=dict)
    """These are the warnings from parsing the cells. Each has a name, so that a table gives it only once."""

    def __post_init__(self) -> None:
        self.bad = np.zeros(len(self.lines), bool)
        self.misshapen = self.bad.copy()
        """These rows are bad as a whole, and not for one cell."""

    def __len__(self) -> int:
        return len(self.lines)

    def copy(self) -> "Batch":
        """Return a batch with the same cells and faults, whose columns can be replaced without changing this one."""
        new = copy.copy(self)
        new.cells = dict(self.cells)
        new.bad = self.bad.copy()
        new.misshapen = self.misshapen.copy()
        new.bad_columns = dict(self.bad_columns)
        new.cuts = dict(self.cuts)
        new.doubts = dict(self.doubts)
        return new

    def take(self, rows: Mask | Ints) -> "Batch":
        """Return a batch of these rows, without their faults. A mask that keeps every row gives this very batch."""
        if rows.dtype == bool and rows.all():
            return self
        cells = {key: column[rows] for key, column in self.cells.items()}
        return Batch(self.origin, self.lines[rows], cells, None if self.weights is None else self.weights[rows])

    def flag(self, rows: Mask, describe: Callable[[int], str], column: str | None = None) -> None:
        """Mark these rows as bad. `describe` gives a row's message. Without a `column`, the whole row is at fault."""
        if not has_any(rows):
            return
        self.bad |= rows
        if column is None:
            self.misshapen |= rows
        elif (bad_cells := rows & ~self.misshapen).any():
            self.bad_columns.setdefault(column, int(self.lines[bad_cells.argmax()]))
        row = int(rows.argmax())
        if self.fault is None or row < self.fault[0]:
            self.fault = row, f"{self.origin.cell(int(self.lines[row]), column)}: {describe(row)}"

    def accept(self, parsed: Parsed[Values], key: Key | None) -> Values:
        """Return the parsed values, after flagging the rows of their faults and keeping their warnings in the batch."""
        for fault in parsed.faults:
            self.flag(fault.rows, fault.describe, key.name if key else None)
        self.doubts |= parsed.doubts
        self.cuts |= parsed.cuts
        return parsed.values

    def accept_faults_of(self, part: "Batch", rows: Mask) -> None:
        """Take over the faults and the warnings of `part`, which holds these rows of this batch."""
        self.bad[rows] |= part.bad
        self.bad_columns = part.bad_columns | self.bad_columns
        self.doubts |= part.doubts
        self.cuts |= part.cuts
        if part.fault:
            fault = int(np.flatnonzero(rows)[part.fault[0]]), part.fault[1]
            self.fault = min(self.fault or fault, fault)

    def text(self, key: Key) -> TextColumn:
        return as_text(self.cells[key])


def concatenated(batches: list[Batch]) -> Batch:
    """Return one batch of all the rows. The batches are emptied on the way, so that the table is never held twice."""
    keys = list(batches[0].cells)
    columns = map_pieces(lambda key: stacked([batch.cells.pop(key) for batch in batches]), keys)
    lines = np.concatenate([batch.lines for batch in batches])
    whole = Batch(batches[0].origin, lines, dict(zip(keys, columns, strict=True)))
    if any(batch.weights is not None for batch in batches):
        whole.weights = np.concatenate(
            [np.ones(len(each)) if each.weights is None else each.weights for each in batches]
        )
    whole.bad = np.concatenate([batch.bad for batch in batches])
    whole.misshapen = np.concatenate([batch.misshapen for batch in batches])
    faults = [batch.fault for batch in batches if batch.fault]
    whole.fault = (int(whole.bad.argmax()), faults[0][1]) if faults else None
    return whole


class RowTally:
    """A tally counts rows with one thing in common over a whole table, for a single warning at the end."""

    def __init__(self) -> None:
        self.count = 0
        self._first: list[tuple[Origin, int]] = []
        self._sources: set[str] = set()

    def add(self, batch: Batch, rows: Mask | Ints) -> None:
        if not len(lines := batch.lines[rows]):
            return
        self.count += len(lines)
        self._first += map(batch.origin.part, lines[: 5 - len(self._first)].tolist())
        self._sources |= {batch.origin.name, *(origin.name for origin, _ in self._first)}

    def where(self) -> str:
        """Return the places of the first five rows in words, such as "lines 4, 9"."""
        if len(self._sources) > 1:
            places = "; ".join(origin.cell(line) for origin, line in self._first)
        else:
            numbers = ", ".join(str(origin.number(line)) for origin, line in self._first)
            places = f"{self._first[0][0].unit}{'s' * (self.count > 1)} {numbers}"
        return places + ", ..." * (self.count > len(self._first))


def _refusal(batch: Batch, message: str) -> str:
    """Return the first bad row's message, with how far the fault reaches. It advises skipping only for a few rows."""
    bad_rows = int(batch.bad.sum())
    if bad_rows > max(3, len(batch) / 100):
        message = message.replace(or_skip(""), ".") + f" {bad_rows:,} of {len(batch):,} rows read are bad."
    if len(batch.bad_columns) > 1:
        places = {name: batch.origin.part(line) for name, line in batch.bad_columns.items()}
        columns = (f"{quoted(name)} ({origin.unit} {origin.number(at)})" for name, (origin, at) in places.items())
        message += f" Columns with bad cells: {joined(columns, 100)}."
    return message


class BadRows:
    """This stops at the first bad row or, under --on-bad-rows skip, counts them. It also gathers parsing's warnings."""

    def __init__(self, skip: bool) -> None:
        self._skip = skip
        self.tally = RowTally()
        self._first_message = ""
        self._good_rows = 0
        self._cuts = Counter[str]()
        self._doubts: dict[tuple[str, str], Doubt] = {}

    def settle(self, batch: Batch) -> None:
        """Note the batch's warnings, and count its bad rows or, unless they are to be skipped, raise a DataError."""
        self._good_rows += len(batch) - int(batch.bad.sum())
        self._cuts.update(batch.cuts)
        for about, doubt in batch.doubts.items():
            self._doubts.setdefault((batch.origin.name, about), doubt)
        if batch.fault is None:
            return
        if not self._skip:
            raise DataError(_refusal(batch, batch.fault[1]))
        self._first_message = self._first_message or batch.fault[1]
        self.tally.add(batch, batch.bad)

    def require_good_rows(self) -> None:
        if self.tally.count and not self._good_rows:
            first = self._first_message.replace(or_skip(""), ".")
            raise DataError(f"every row is bad, so none is left after skipping. The first: {first}")

    def warn(self) -> None:
        notices.rows_read(self._good_rows, self.tally.count)
        for doubt in self._doubts.values():
            notices.warn(doubt.code, doubt.text)
        for limit, cells in self._cuts.items():
            if cells:
                notices.warn("cut-text", f"{limit}, which cut {counted(cells, 'cell')}.")
        if self.tally.count:
            first = self._first_message.partition("\n")[0]
            notices.warn(
                "skipped-rows",
                f"skipped {counted(self.tally.count, 'bad row')} ({self.tally.where()}). The first: {first}",
            )
