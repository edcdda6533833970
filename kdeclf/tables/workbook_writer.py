"""Writing rows as an Excel workbook."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack

import numpy as np

from kdeclf.errors import DataError
from kdeclf.tables.atomic import scratch_folder
from kdeclf.tables.cells import Cells, as_text
from kdeclf.tables.extras import needed
from kdeclf.tables.numerals import is_either_way

MOST_ROWS, MOST_COLUMNS, LONGEST_CELL = 1_048_575, 16_384, 32_767
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+][0-9]{1,2})?")
# Excel drops leading zeros, and every digit after the fifteenth.
_ID = re.compile(r"0[0-9]+|-?[0-9]{16,}")


def _within(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise DataError(f"Excel holds at most {limit:,} {what}.\nWrite .csv or .parquet instead.")


class WorkbookWriter:
    """Rows wait in files, so memory stays flat. No cell is ever a formula or a link."""

    def __init__(self, write: Callable[[bytes], None], columns: Sequence[tuple[str, str]], stack: ExitStack) -> None:
        _within(len(columns), MOST_COLUMNS, f"columns, and there are {len(columns):,}")
        self._library, folder = needed("xlsxwriter", "writing Excel"), stack.enter_context(scratch_folder())
        self._write, self._columns, self._path, self._rows = write, columns, os.path.join(folder, "book"), 0
        self._book = self._library.Workbook(self._path, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        self._sheet, self._ids = self._book.add_worksheet(), set[int]()
        stack.callback(self._sheet.row_data_fh.close)
        self._sheet.freeze_panes(1, 0)
        for at, (name, _) in enumerate(columns):
            self._sheet.set_column(at, at, min(40, max(12, len(name) + 2)))
            self._put(0, at, name)

    def write(self, columns: Sequence[Cells]) -> None:
        values = [self._values(at, column) for at, column in enumerate(columns)]
        _within(self._rows + len(values[0]), MOST_ROWS, "rows below a header, and there are more")
        for number, row in enumerate(zip(*values, strict=True), self._rows + 1):
            for at, value in enumerate(row):
                self._put(number, at, value)
        self._rows += len(values[0])

    def _values(self, at: int, column: Cells) -> list[str | float]:
        if isinstance(column, np.ndarray):
            return [each if abs(each) < np.inf else str(each).replace("nan", "") for each in column.tolist()]
        column = as_text(column)
        # One such id shows that the column's other digits are ids too.
        self._ids |= {at} if any(map(_ID.fullmatch, column.texts)) else set()
        # The labels 1.1 and 1.10 are two classes, so only whole ones become numbers.
        plain = _NUMBER if self._columns[at][1] == "typed" else _WHOLE
        # In a column of only such as 1.234, the point may mark thousands.
        if column.original is None and all(is_either_way(text.lstrip("-")) for text in column.texts if "." in text):
            plain = _WHOLE
        # Distinct keys, such as 1.1 and 1.10, must stay distinct.
        elif len(column.texts) == len(column.codes):
            decimals = [float(text) for text in column.texts if "." in text and plain.fullmatch(text)]
            self._ids |= {at} if len(set(decimals)) < len(decimals) else set()
        sources = [None] * len(column.texts) if column.original is None else column.original.tolist()
        values = [
            float(text) if at not in self._ids and type(source) is not str and plain.fullmatch(text) else text
            for text, source in zip(column.texts, sources, strict=True)
        ]
        return [values[code] for code in column.codes.tolist()]

    def _put(self, row: int, at: int, value: str | float) -> None:
        if not isinstance(value, str):
            self._sheet.write_number(row, at, value)
        elif (size := len(value.encode("utf-16-le")) // 2) > LONGEST_CELL:  # Excel counts an emoji twice.
            _within(size, LONGEST_CELL, f"characters in a cell, and row {row + 1:,}, column {at + 1} has {size:,}")
        elif value.startswith("<r>") and value.endswith("</r>"):
            # The library would take such a text for its own XML, unless it comes in pieces.
            self._sheet.write_rich_string(row, at, value[0], value[1], value[2:])
        elif value:
            self._sheet.write_string(row, at, value)

    def finish(self) -> None:
        try:
            self._book.close()
        except self._library.exceptions.FileCreateError as error:
            raise error.args[0] from None  # The OSError, such as a full disk.
        with open(self._path, "rb") as book:
            while block := book.read(2**20):
                self._write(block)
