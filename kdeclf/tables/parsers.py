"""These are the parsers that several kinds of column share."""

import numpy as np

from kdeclf.messages.wording import counted, option, or_skip, quoted
from kdeclf.numerics.arrays import Floats
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import TextColumn, as_text, as_vectors
from kdeclf.tables.keys import Key
from kdeclf.tables.numerals import SPREADSHEET_ERROR, Numerals
from kdeclf.tables.parsed import Fault, Parsed
from kdeclf.tables.vectors import NOT_A_LIST, Vectors


def parse_numbers(batch: Batch, key: Key) -> Parsed[Floats]:
    """Return the column as floats, with NaN for a missing cell. A cell that is no number is a fault."""
    cells = batch.cells[key]
    if isinstance(cells, np.ndarray):
        return Parsed(cells)
    return numbers_in(as_text(cells), batch)


def numbers_in(column: TextColumn, batch: Batch) -> Parsed[Floats]:
    """Return what `parse_numbers` does, for text that stands in place of one of the batch's columns."""
    values = column.map(batch.origin.numerals.value, float)
    unreadable = np.isinf(values)
    fault = Fault(unreadable, lambda row: _not_a_number(column.at(row), batch, row))
    return Parsed(np.where(unreadable, np.nan, values), [fault])


def _not_a_number(text: str, batch: Batch, row: int) -> str:
    """Return the cause and the remedy for a cell that is no number. A first row of no numbers may be a header."""
    if batch.lines[row] == batch.origin.first_line:
        cells = [as_text(column[np.array([row])]).at(0) for column in batch.cells.values()]
        if not any(cell.strip()[:1].isdigit() for cell in cells):
            cause = f"{quoted(text)} is not a number, and the line looks like a units row or a second header row."
            return f"{cause}\nPass {option('header_rows', batch.origin.longer_header)}, or delete the line."
    return batch.origin.numerals.complaint(text)


def parse_vectors(batch: Batch, key: Key, size: int) -> Parsed[Vectors]:
    """Return the column as lists of `size` numbers, with NaN in a missing row. Any other cell is a fault."""
    cells = as_vectors(batch.cells[key], batch.origin.numerals.is_missing)
    values = cells.at_width(size)
    finite = np.isfinite(values.sum(axis=1, dtype=float))
    whole = finite & (cells.lengths == size)

    def describe(row: int) -> str:
        length = cells.lengths[row]
        cause = f"the list has {counted(length, 'number')}, where the column's vectors have {size:,}"
        if length in (size, NOT_A_LIST):
            cause = "the cell is not a whole list of finite numbers, as in [0.1, 0.2]"
        remedy = f"Fix the cell or, to leave the column out, fit with {option('ignore', key.name)}"
        return f"{cause}.\n{or_skip(remedy)}"

    wrong = (cells.lengths != 0) & ~whole
    if not wrong.any():
        return Parsed(Vectors(values, cells.lengths))
    vectors = Vectors(np.where(whole[:, None], values, np.nan), cells.lengths * whole)
    return Parsed(vectors, [Fault(wrong, describe)])


def spreadsheet_errors(column: TextColumn, numerals: Numerals) -> list[Fault]:
    """Return the fault of the cells that hold an error value such as #DIV/0!, unless the user listed it as missing."""
    if not SPREADSHEET_ERROR.search(" ".join(column.texts)):
        return []

    def is_error(text: str) -> bool:
        return bool(SPREADSHEET_ERROR.fullmatch(text.strip())) and not numerals.is_missing(text)

    return [Fault(column.map(is_error, bool), lambda row: numerals.complaint(column.at(row)))]
