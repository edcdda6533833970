"""This file finds what the workbook library does not tell of a sheet: its extent, hidden rows and empty formulas."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import BinaryIO
from zipfile import ZipFile

from kdeclf.errors import DataError

MOST_CELLS = 2**25
"""The rectangle from A1 to the last cell may have at most this many cells, since the library holds them all."""
_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Za-z]+)(\d+)["'][^>]*(?<!/)>""")
_HIDDEN_ROW = re.compile(rb"""<(?:\w+:)?row(?=[^>]*\shidden=["'](?:1|true))[^>]*?\sr=["'](\d+)""")
# This matches a formula's cell and its stored value. It skips results that are text, since those may truly be empty.
_FORMULA = re.compile(
    rb"""(<(?:\w+:)?c\s(?![^>]*\bt=["']str)[^>]*+>)\s*<(?:\w+:)?f\b[^>]*+>(?:[^<]*+</(?:\w+:)?f>)?"""
    rb"""\s*(?:<(?:\w+:)?v\s*(?:/>|>([^<]*+)</(?:\w+:)?v>)\s*)?</(?:\w+:)?c>"""
)

_XLS_WORKSHEET = re.compile(re.escape(b"\x09\x08\x10\x00\x00\x06\x10\x00"))
"""This matches the record that starts a worksheet."""
_XLS_FORMULA = 0x0006
_XLS_END = 0x000A
_XLS_ROW = 0x0208
_XLS_HIDDEN = 0x20
"""This bit of a row record's thirteenth byte says that the row is hidden."""


@dataclass(frozen=True)
class Survey:
    """A survey lists a sheet's hidden rows, and the row and column of each formula with no value. All count from 0."""

    hidden_rows: list[int]
    empty_formulas: list[tuple[int, int]]


def survey_xlsx(archive: ZipFile, sheet: str, where: str) -> Survey:
    """Return the survey of a sheet in an .xlsx file. A sheet that is too large to load is refused."""
    from xml.etree.ElementTree import fromstring

    book = fromstring(archive.read("xl/workbook.xml"))
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    entry = next(each for each in book.iter() if each.get("name") == sheet and each.get("sheetId"))
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    data = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    _check_extent(data, where)
    hidden = [int(row) - 1 for row in _HIDDEN_ROW.findall(data)]
    formulas = _FORMULA.findall(data) if re.search(rb"[<:]f[\s>]", data) else []
    # XlsxWriter stores 0 for every formula, and asks the spreadsheet to calculate them on opening.
    stale = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iter())
    placeholders = stale and all(value in (b"", b"0") for _, value in formulas)
    cells = (_CELL.match(tag) for tag, value in formulas if placeholders or not value)
    return Survey(hidden, [(int(cell[2]) - 1, _position(cell[1])) for cell in cells if cell])


def _check_extent(data: bytes, where: str) -> None:
    columns = set()
    rows = set()
    for cell in _CELL.finditer(data):
        columns.add(cell[1])
        rows.add(cell[2])
    if (1 + max(map(_position, columns), default=0)) * max(map(int, rows), default=0) > MOST_CELLS:
        raise DataError(
            f"{where} spans more than the limit of {MOST_CELLS:,} cells.\nDelete any stray far cell, or save it as CSV."
        )


def _position(letters: bytes) -> int:
    """Return the position of the column with these letters. That of A is 0."""
    return reduce(lambda total, letter: 26 * total + letter - ord("A") + 1, letters.upper()[:9], 0) - 1


def survey_xls(stream: BinaryIO, sheet: str, worksheets: list[str]) -> Survey:
    """Return the survey of one of the `worksheets` of an .xls file.

    It is empty if the sheet's records are not found.
    """
    stream.seek(0)
    data = stream.read()
    starts = [match.start() for match in _XLS_WORKSHEET.finditer(data)]
    if sheet not in worksheets or len(starts) != len(worksheets):
        return Survey([], [])
    hidden = []
    formulas = []
    calculated = False
    for kind, record in _xls_records(data, starts[worksheets.index(sheet)]):
        if kind == _XLS_ROW and len(record) == 16 and record[12] & _XLS_HIDDEN:
            hidden.append(int.from_bytes(record[:2], "little"))
        elif kind == _XLS_FORMULA and len(record) >= 14:
            row, column, result_type, result_end = struct.unpack_from("<HH2xB5xH", record)
            formulas.append((row, column))
            # A writer that does not calculate stores an empty text as the result of every formula.
            calculated |= (result_type, result_end) != (3, 0xFFFF)
    return Survey(hidden, [] if calculated else formulas)


def _xls_records(data: bytes, start: int) -> Iterator[tuple[int, bytes]]:
    """Yield the type and the content of each record, from this byte to the end of its sheet."""
    while start + 4 <= len(data):
        kind, length = struct.unpack_from("<HH", data, start)
        if kind == _XLS_END:
            return
        yield kind, data[start + 4 : start + 4 + length]
        start += 4 + length
