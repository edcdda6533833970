"""One sheet of a workbook as a Table. It is rewritten as CSV, so that titles, units and totals are found alike."""

import html
import re
import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cache, reduce
from itertools import accumulate
from typing import Any, BinaryIO
from zipfile import ZipFile

import pandas as pd

from kdeclf.errors import DataError, KdeclfError
from kdeclf.messages import notices
from kdeclf.messages.wording import joined, listed, option, quoted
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
from kdeclf.tables.table import Request, Table

MOST_CELLS = 2**25
"""In the rectangle from A1 to the last cell, all of which the library holds."""
_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Za-z]+)(\d+)["'][^>]*(?<!/)>""")
_ERROR = re.compile(rb"""(<(?:\w+:)?c\s[^>]*\bt=["']e["'][^>]*(?<!/)>).{0,9000}?<(?:\w+:)?v>([^<]*)""", re.DOTALL)
# With its stored value. An empty result is stored too, but as text.
_FORMULA = re.compile(
    rb"""(<(?:\w+:)?c\s(?![^>]*\bt=["']str)[^>]*+>)\s*<(?:\w+:)?f\b[^>]*+>(?:[^<]*+</(?:\w+:)?f>)?"""
    rb"""\s*(?:<(?:\w+:)?v\s*(?:/>|>([^<]*+)</(?:\w+:)?v>)\s*)?</(?:\w+:)?c>"""
)
# The row and column of an .xls BoolErr or Formula record that holds an error.
_OLD_ERROR = re.compile(rb"\x05\x02\x08\x00(.{4})...\x01|\x06\x00..(.{4})..\x02.{5}\xff\xff", re.DOTALL)


@dataclass
class _SheetOrigin(Origin):
    first_lines: list[int] = field(default_factory=list)
    """Of each row, since a cell may hold line breaks."""

    def number(self, line: int) -> int:
        return bisect_right(self.first_lines, line)

    def cell(self, line: int, column: str | None = None) -> str:
        position = match_names([column], self.names).get(column) if column else None
        if position is None:
            return super().cell(line, column)
        return f"{self.name}, cell {_letters(position)}{self.number(line)} (column {quoted(str(column))})"


class _SheetTable(CsvTable):
    """Columns that are not plain numbers are taken from the sheet again, where each cell has its type."""

    rows: list[list[Any]]

    def batches(self, request: Request) -> Iterator[Batch]:
        return (self._typed(batch, request) for batch in super().batches(request))

    def whole(self, request: Request) -> Batch:
        # The sheet is in memory as it is, and only its typed cells may go to a spool.
        request.spill(batch := self._typed(super().whole(replace(request, spill=lambda _: False)), request))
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
    """`archive` is None for the old .xls format."""
    calamine = needed("python_calamine", f"{name} is an Excel workbook, which")
    with _reading(name):
        stream.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(stream)
        styles = archive.read("xl/styles.xml") if archive and "xl/styles.xml" in archive.namelist() else b""
        percent = archive is None or bool(re.search(rb'numFmtId="(9|10)"|formatCode="[^"]*%', styles))
        for sheet in _sheets(book, calamine, name, options.sheet):
            errors = _survey(archive, sheet, name) if archive else {}
            page = book.get_sheet_by_name(sheet)
            if rows := page.to_python(skip_empty_area=False):
                break
        else:
            raise DataError(f"{name} has no cells{f' in the sheet {quoted(options.sheet)}' if options.sheet else ''}.")
    if options.sheet is None and (others := [each for each in book.sheet_names if each != sheet]):
        notices.note(
            f"{name}: read the sheet {quoted(sheet)}. {option('sheet')} chooses among the others: {listed(others)}."
        )
    for (row, column), text in errors.items():
        if row < len(rows) and column < len(rows[row]):
            rows[row][column] = text
    decimal, where = Numerals(options).decimal or ".", f"{name}, sheet {quoted(sheet)}"
    if archive is None:
        stream.seek(0)
        _warn_of_old_errors(stream.read(), rows, where)
    _fill_merged(rows, page.merged_cell_ranges or [], where)
    lines = [",".join(csv_fields([_spelled(value, decimal) for value in row])) for row in rows]
    origin = _SheetOrigin(
        where, "row", first_lines=[*accumulate((1 + count_lines(line.encode()) for line in lines), initial=1)]
    )
    blocks = ("".join(line + "\n" for line in lines[span]).encode() for span in spans(len(lines), 20_000))
    table = _SheetTable(TextStream(where, blocks), replace(options, sep=","), expected, origin)
    table.rows, origin.hides_percent = rows, percent
    return table


def _fill_merged(rows: list[list[Any]], ranges: list[Any], where: str) -> None:
    """Each cell of a merged range gets its value, but a title that has its row to itself stays one cell."""
    spare, alone = len(rows) * len(rows[0]), cache(lambda top: rows[top].count("") == len(rows[top]) - 1)
    for (top, left), (bottom, right) in sorted(ranges):
        if top < len(rows) and left < len(rows[top]) and not (right > left and alone(top)):
            width = min(right + 1, len(rows[top])) - left
            for row in rows[top : bottom + 1]:
                row[left : left + width] = [rows[top][left]] * width
                # Only ranges that overlap can cover more than the sheet.
                if (spare := spare - max(1, width)) < 0:
                    raise damaged(where, "Excel")


def _warn_of_old_errors(data: bytes, rows: list[list[Any]], where: str) -> None:
    """The records do not name their sheet, so only those count whose cell is empty in this one."""
    places = (struct.unpack("<HH", plain or formula) for plain, formula in _OLD_ERROR.findall(data))
    found = [(row, at) for row, at in places if row < len(rows) and rows[row][at : at + 1] == [""]]
    if cells := [f"{_letters(at)}{row + 1}" for row, at in found]:
        notices.warn(
            "error-cells",
            f"{where}: error values such as #REF! are read as missing, in {joined(cells)}. Mend the cells.",
        )


def _sheets(book: Any, calamine: Any, name: str, wanted: str | None) -> list[str]:
    """Those to try in turn."""
    names: list[str] = book.sheet_names
    if wanted is None:
        shown = (calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible)
        return [each.name for each in book.sheets_metadata if (each.typ, each.visible) == shown]
    position = match_names([wanted], list(map(trimmed, names))).get(
        wanted, int(wanted) - 1 if wanted.isdecimal() else -1
    )
    if not 0 <= position < len(names):
        raise DataError(f"{name} has no sheet {quoted(wanted)}. It has {listed(names, 30)}.")
    return [names[position]]


def _survey(archive: ZipFile, sheet: str, name: str) -> dict[tuple[int, int], str]:
    """Check the sheet's extent, and find error values such as #REF!, which the library would give as empty cells."""
    from xml.etree.ElementTree import fromstring

    book, links = (fromstring(archive.read(f"xl/{part}")) for part in ("workbook.xml", "_rels/workbook.xml.rels"))
    entry = next(each for each in book.iter() if each.get("name") == sheet and each.get("sheetId"))
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    data = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    columns, rows = set(), set()
    for cell in _CELL.finditer(data):
        columns.add(cell[1])
        rows.add(cell[2])
    if (1 + max(map(_position, columns), default=0)) * max(map(int, rows), default=0) > MOST_CELLS:
        raise DataError(
            f"{name}, sheet {quoted(sheet)} spans more than the limit of {MOST_CELLS:,} cells.\nDelete any stray "
            f"far cell, or save it as CSV."
        )
    formulas = _FORMULA.findall(data) if re.search(rb"[<:]f[\s>]", data) else []
    # XlsxWriter stores 0 for every formula, and asks the spreadsheet to calculate them on opening.
    stale = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iter())
    placeholders = stale and all(value in (b"", b"0") for _, value in formulas)
    blanks = [(tag, b"") for tag, value in formulas if placeholders or not value]
    if empty := [(at[1] + at[2]).decode() for tag, _ in blanks if (at := _CELL.match(tag))]:
        notices.warn(
            "empty-formulas",
            f"{name}, sheet {quoted(sheet)}: formulas with no stored value are read as missing, in {joined(empty)}. "
            "Open the workbook in a spreadsheet and save it.",
        )
    found = _ERROR.findall(data) if re.search(rb"""t=["']e["']""", data) else []
    cells = ((_CELL.match(tag), text) for tag, text in blanks + found)
    return {(int(cell[2]) - 1, _position(cell[1])): html.unescape(text.decode()) for cell, text in cells if cell}


def _position(letters: bytes) -> int:
    return reduce(lambda total, letter: 26 * total + letter - ord("A") + 1, letters.upper()[:9], 0) - 1


def _letters(position: int) -> str:
    return (_letters(position // 26 - 1) if position >= 26 else "") + chr(ord("A") + position % 26)


def _spelled(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return Numeral(repr(value).removesuffix(".0").replace(".", decimal))
    return str(pd.Timedelta(value)) if isinstance(value, timedelta) else str(value)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (KdeclfError, KeyboardInterrupt, MemoryError):
        raise
    # The library reports some damage as a panic, which is no Exception.
    except BaseException as error:
        if "password" in str(error).lower():
            raise DataError(f"{name} is a workbook with a password. Save it without one.") from None
        if isinstance(error, NotImplementedError):
            raise DataError(f"{name} uses a zip method that is not read. Save the workbook again.") from None
        raise damaged(name, "Excel") from None
