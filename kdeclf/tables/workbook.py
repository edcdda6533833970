"""This file reads one sheet of a workbook as a Table.

The sheet is rewritten as CSV, so that titles, units of measure and totals are found as they are in a CSV file.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cache
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO
from zipfile import ZipFile

import pandas as pd

from kdeclf.errors import DataError, KdeclfError
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, joined, listed, option, quoted
from kdeclf.numerics.threads import spans
from kdeclf.options.reading import ReadOptions
from kdeclf.options.text import trimmed
from kdeclf.tables.batch import Batch, Origin
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.content import damaged
from kdeclf.tables.csv.reader import CsvTable
from kdeclf.tables.csv.stream import TextStream, count_lines
from kdeclf.tables.csv.writer import csv_fields
from kdeclf.tables.extras import needed
from kdeclf.tables.names import match_names
from kdeclf.tables.numerals import Numeral, Numerals
from kdeclf.tables.sheet_survey import Survey, survey_xls, survey_xlsx
from kdeclf.tables.table import Request, Table


@dataclass
class _SheetOrigin(Origin):
    """This origin names places as a spreadsheet does, by the sheet's rows and by cells such as B7."""

    first_lines: list[int] = field(default_factory=list)
    """This is the line of the CSV text on which each row starts, since a cell may hold line breaks."""

    def number(self, line: int) -> int:
        return bisect_right(self.first_lines, line)

    def cell(self, line: int, column: str | None = None) -> str:
        position = match_names([column], self.names).get(column) if column else None
        if position is None:
            return super().cell(line, column)
        return f"{self.name}, cell {_letters(position)}{self.number(line)} (column {quoted(str(column))})"


class _SheetTable(CsvTable):
    """This is a sheet read as CSV. Columns that are not plain numbers are taken from the sheet again, with types."""

    rows: list[list[Any]]
    other_sheets: list[str]

    def hint(self, missing: Sequence[str]) -> str:
        advice = "Check the name." if len(self.names) == 1 else super().hint(missing)
        if not self.other_sheets:
            return advice
        return f"{advice} If the table is on another sheet, pass {option('sheet')}: {listed(self.other_sheets)}."

    def batches(self, request: Request) -> Iterator[Batch]:
        return (self._typed(batch, request) for batch in super().batches(request))

    def whole(self, request: Request) -> Batch:
        # The sheet is in memory as it is, and its cells may go to a spool only once they have their data types.
        untyped = super().whole(replace(request, spill=lambda _: False))
        batch = self._typed(untyped, request)
        request.spill(batch)
        return batch

    def _typed(self, batch: Batch, request: Request) -> Batch:
        rows = [self.rows[batch.origin.number(line) - 1] for line in batch.lines.tolist()]
        for key, at in {**request.inferred, **request.as_spelled}.items():
            if isinstance(batch.cells[key], TextColumn):
                cells = [None if row[at] == "" else row[at] for row in rows]
                batch.cells[key] = TextColumn.typed(cells, lambda cell: _spelled("" if cell is None else cell, "."))
        return batch


def workbook_table(
    stream: BinaryIO, archive: ZipFile | None, name: str, options: ReadOptions, expected: Sequence[str]
) -> Table:
    """Return the sheet that the options name, or else the first visible one that has cells, as a Table.

    `archive` is None for the old .xls format.
    """
    calamine = needed("python_calamine", f"{name} is an Excel workbook, which")
    with _reading(name, calamine):
        book = _opened(stream, calamine)
        styles = archive.read("xl/styles.xml") if archive and "xl/styles.xml" in archive.namelist() else b""
        may_show_percent = archive is None or bool(re.search(rb'numFmtId="(9|10)"|formatCode="[^"]*%', styles))
        worksheets = [each.name for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
        for sheet in _sheets(book, calamine, name, options.sheet):
            where = f"{name}, sheet {quoted(sheet)}"
            survey = survey_xlsx(archive, sheet, where) if archive else survey_xls(stream, sheet, worksheets)
            page = book.get_sheet_by_name(sheet, load_merged_cells=True)
            if rows := page.to_python(skip_empty_area=False, preserve_errors=True):
                break
        else:
            raise DataError(f"{name} has no cells{f' in the sheet {quoted(options.sheet)}' if options.sheet else ''}.")
    others = [each for each in book.sheet_names if each != sheet]
    if options.sheet is None and others:
        notices.note(
            f"{name}: read the sheet {quoted(sheet)}. {option('sheet')} chooses among the others: {listed(others)}."
        )
    for cells in rows:
        cells[:] = [cell.value if type(cell) is calamine.CellError else cell for cell in cells]
    for row, column in survey.empty_formulas:
        if row < len(rows) and column < len(rows[row]):
            rows[row][column] = ""
    _tell_of(survey, rows, where)
    _fill_merged(rows, page.merged_cell_ranges, where)
    decimal = Numerals(options).decimal or "."
    lines = [",".join(csv_fields([_spelled(value, decimal) for value in row])) for row in rows]
    first_lines = list(accumulate((1 + count_lines(line.encode()) for line in lines), initial=1))
    origin = _SheetOrigin(where, "row", first_lines=first_lines)
    blocks = ("".join(line + "\n" for line in lines[span]).encode() for span in spans(len(lines), 20_000))
    table = _SheetTable(TextStream(where, blocks), replace(options, sep=","), expected, origin)
    table.rows = rows
    table.other_sheets = others
    origin.hides_percent = may_show_percent
    return table


def _opened(stream: BinaryIO, calamine: Any) -> Any:
    """Return the library's workbook.

    A file that fails is tried again as a copy on disk, because the library raises PasswordError only for a path whose
    suffix names the format.
    """
    stream.seek(0)
    try:
        return calamine.CalamineWorkbook.from_filelike(stream)
    except calamine.CalamineError:
        with TemporaryDirectory() as folder:
            for suffix in (".xls", ".xlsx"):
                copy = Path(folder, "book" + suffix)
                stream.seek(0)
                copy.write_bytes(stream.read())
                try:
                    calamine.CalamineWorkbook.from_path(copy).close()
                except calamine.PasswordError:
                    raise
                except calamine.CalamineError:
                    continue
        raise


def _fill_merged(rows: list[list[Any]], ranges: list[Any], where: str) -> None:
    """Give each cell of a merged range the range's value. A title that has its row to itself stays one cell."""
    cells_left = len(rows) * len(rows[0])
    has_one_value = cache(lambda top: rows[top].count("") == len(rows[top]) - 1)
    for (top, left), (bottom, right) in sorted(ranges):
        if top < len(rows) and left < len(rows[top]) and not (right > left and has_one_value(top)):
            width = min(right + 1, len(rows[top])) - left
            for row in rows[top : bottom + 1]:
                row[left : left + width] = [rows[top][left]] * width
                cells_left -= max(1, width)
                # Only ranges that overlap can cover more than the sheet.
                if cells_left < 0:
                    raise damaged(where, "Excel")


def _tell_of(survey: Survey, rows: list[list[Any]], where: str) -> None:
    """Warn of the formulas that have no value, and note that hidden rows were read."""
    if cells := [f"{_letters(column)}{row + 1}" for row, column in survey.empty_formulas]:
        notices.warn(
            "empty-formulas",
            f"{where}: formulas with no stored value are read as missing, in {joined(cells)}. "
            "Open the workbook in a spreadsheet and save it.",
        )
    if hidden := sum(row < len(rows) and any(cell != "" for cell in rows[row]) for row in survey.hidden_rows):
        notices.note(
            f"{where}: also read {counted(hidden, 'hidden or filtered row')}. To leave such rows out, delete them."
        )


def _sheets(book: Any, calamine: Any, name: str, wanted: str | None) -> list[str]:
    """Return the names of the sheets to try in turn: the one wanted, by name or number, or else all visible ones."""
    names: list[str] = book.sheet_names
    if wanted is None:
        shown = (calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible)
        return [each.name for each in book.sheets_metadata if (each.typ, each.visible) == shown]
    position_by_number = int(wanted) - 1 if wanted.isdecimal() else -1
    position = match_names([wanted], list(map(trimmed, names))).get(wanted, position_by_number)
    if not 0 <= position < len(names):
        raise DataError(f"{name} has no sheet {quoted(wanted)}. It has {listed(names, 30)}.")
    return [names[position]]


def _letters(position: int) -> str:
    """Return the letters of the column at this position. Those of 0 are A, and those of 26 are AA."""
    return (_letters(position // 26 - 1) if position >= 26 else "") + chr(ord("A") + position % 26)


def _spelled(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return Numeral(repr(value).removesuffix(".0").replace(".", decimal))
    return str(pd.Timedelta(value)) if isinstance(value, timedelta) else str(value)


@contextmanager
def _reading(name: str, calamine: Any) -> Iterator[None]:
    """Turn any error from reading a workbook into a DataError that says what to do."""
    try:
        yield
    except (KdeclfError, KeyboardInterrupt, MemoryError):
        raise
    except calamine.PasswordError:
        raise DataError(f"{name} is a workbook with a password. Save it without one.") from None
    except NotImplementedError:
        raise DataError(f"{name} uses a zip method that is not read. Save the workbook again.") from None
    # The library reports some damage as a panic, which is no Exception.
    except BaseException:
        raise damaged(name, "Excel") from None
