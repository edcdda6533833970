"""This file writes rows as an Excel workbook."""

import os
import pickle
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from kdeclf.errors import DataError
from kdeclf.tables.atomic import scratch_folder
from kdeclf.tables.cells import Cells, as_text
from kdeclf.tables.extras import needed
from kdeclf.tables.workbook_numbers import GENERAL, ColumnNumbers

# These are Excel's limits. The rows are those below the header.
MOST_ROWS = 1_048_575
MOST_COLUMNS = 16_384
LONGEST_CELL = 32_767
CREATED = datetime(2000, 1, 1, tzinfo=UTC)
"""Every workbook says that it was made then, so that the same rows give the same bytes."""


def _check_limit(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise DataError(f"Excel holds at most {limit:,} {what}.\nWrite .csv or .parquet instead.")


class _Exact(float):
    """This is a float that XlsxWriter writes in full. The library asks for 16 digits, and some floats need 17."""

    def __format__(self, specification: str) -> str:
        return repr(float(self)).removesuffix(".0").upper()


class WorkbookWriter:
    """This writes batches of columns as one sheet, in which no cell is ever a formula or a link.

    A column's last row may show that it is text, so the rows wait in a temporary file until all are seen.
    """

    def __init__(self, write: Callable[[bytes], None], columns: Sequence[tuple[str, str]], stack: ExitStack) -> None:
        _check_limit(len(columns), MOST_COLUMNS, f"columns, and there are {len(columns):,}")
        self._library = needed("xlsxwriter", "writing Excel")
        self._write = write
        self._numbers = [ColumnNumbers(whole_only=kind != "typed") for _, kind in columns]
        self._rows = 0
        self._batches = 0
        folder = stack.enter_context(scratch_folder())
        self._spool = stack.enter_context(TemporaryFile(dir=folder))  # noqa: SIM115
        self._path = os.path.join(folder, "book")
        self._book = self._library.Workbook(self._path, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        self._book.set_properties({"created": CREATED})
        self._sheet = self._book.add_worksheet()
        stack.callback(self._sheet.row_data_fh.close)
        self._sheet.freeze_panes(1, 0)
        for at, (name, _) in enumerate(columns):
            self._sheet.set_column(at, at, min(40, max(12, len(name) + 2)))
            self._put(0, at, name)

    def write(self, columns: Sequence[Cells]) -> None:
        batch = [column if isinstance(column, np.ndarray) else as_text(column) for column in columns]
        first = batch[0]
        self._rows += len(first if isinstance(first, np.ndarray) else first.codes)
        _check_limit(self._rows, MOST_ROWS, "rows below a header, and there are more")
        for column, numbers in zip(batch, self._numbers, strict=True):
            if not isinstance(column, np.ndarray):
                numbers.add(column)
        pickle.dump(batch, self._spool)
        self._batches += 1

    def _write_rows(self) -> None:
        """Move the rows from the temporary file to the sheet."""
        styles = [self._style(numbers.number_format) for numbers in self._numbers]
        self._spool.seek(0)
        row = 0
        for _ in range(self._batches):
            columns = map(_values, pickle.load(self._spool), self._numbers)
            for values in zip(*columns, strict=True):
                row += 1
                for at, value in enumerate(values):
                    self._put(row, at, value, styles[at])

    def _style(self, number_format: str | None) -> Any:
        return None if number_format in (None, GENERAL) else self._book.add_format({"num_format": number_format})

    def _put(self, row: int, at: int, value: str | float, style: Any = None) -> None:
        if not isinstance(value, str):
            self._sheet.write_number(row, at, _Exact(value), style)
        elif (size := len(value.encode("utf-16-le")) // 2) > LONGEST_CELL:  # Excel counts an emoji twice.
            _check_limit(size, LONGEST_CELL, f"characters in a cell, and row {row + 1:,}, column {at + 1} has {size:,}")
        elif value.startswith("<r>") and value.endswith("</r>"):
            # The library would take such a text for its own XML, unless it comes in pieces.
            self._sheet.write_rich_string(row, at, value[0], value[1], value[2:])
        elif value:
            self._sheet.write_string(row, at, value)

    def finish(self) -> None:
        self._write_rows()
        try:
            self._book.close()
        except self._library.exceptions.FileCreateError as error:
            raise error.args[0] from None  # The OSError, such as a full disk.
        with open(self._path, "rb") as book:
            while block := book.read(2**20):
                self._write(block)


def _values(column: Cells, numbers: ColumnNumbers) -> list[str | float]:
    """Return what each row's cell is to hold. Excel has no number for an infinity."""
    if isinstance(column, np.ndarray):
        return [each if abs(each) < np.inf else str(each).replace("nan", "") for each in column.tolist()]
    return numbers.values(as_text(column))
