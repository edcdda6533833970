"""This file decides from a whole training column what it is for. The first rule that holds gives the role.

dates      over four fifths of the cells are dates
codes      digits with leading zeros, or too many for a float to tell apart; they go on as text
numbers    `_holds_numbers`; any other cell in the column is then an error
  tick box   1 or nothing, which is a category
id         text that is nearly all distinct
category   all other text

Naming a column in --features overrules the guess that it is an id. kinds.py goes on from the role, and asks
whether numbers are Unix times, versions or ids.
"""

import re
from collections import Counter

import numpy as np

from kdeclf.columns.column import Role
from kdeclf.infer.amounts import is_limit, is_measured_to_limits
from kdeclf.infer.raw_column import RawColumn
from kdeclf.infer.spellings import judge, labels_differ, spellings_in
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.rows.rows import UNLABELLED, Rows
from kdeclf.tables.cells import TextColumn, Timestamps
from kdeclf.tables.names import number_of
from kdeclf.tables.numerals import INFINITY, SPREADSHEET_ERROR, has_leading_zero, resembles_number, unit_of
from kdeclf.tables.spellings import version_twins
from kdeclf.tables.vectors import Vectors

_BRACKET = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?(\+|or more|more|plus)|\d+ ?- ?\d+")
_PLACEHOLDER = re.compile(r"[-._*\u2013\u2014]+|None|none|NONE")
_DECIMAL = re.compile(r"-?\d*[.,]\d+")


def guess_role(column: RawColumn) -> Role:
    """Return the role that the column's cells suggest.

    >>> guess_role(RawColumn.of("mass", ["1.5", "2", "3.25"])).name
    'NUMERIC'
    >>> guess_role(RawColumn.of("day", ["2024-03-01", "2024-03-02"])).name
    'DATE'
    >>> guess_role(RawColumn.of("zip", ["02134", "10001", "02134", "10001"])).name
    'CATEGORICAL'
    >>> guess_role(RawColumn.of("name", ["Ann", "Bo", "Cy", "Di"])).name
    'ID'
    """
    cells = column.cells
    if isinstance(cells, Timestamps):
        return Role.EMPTY if np.isnan(cells.seconds).all() else Role.DATE
    if isinstance(cells, Vectors):
        return Role.EMPTY
    if not isinstance(cells, TextColumn):
        return _number_role(cells, column.counts)
    if not (seen := column.seen):
        return Role.EMPTY
    if column.mostly_dates():
        return Role.DATE
    if _holds_numbers(column) and not _are_codes(column):
        values = column.numbers
        # A bad cell is reported even when the rest of its column is constant.
        return Role.NUMERIC if np.isinf(values).any() else _number_role(values, column.counts)
    distinct = len(seen) > 0.8 * seen.total() and len(seen) >= 4
    is_id = not column.chosen and (distinct or column.one_per_row(len(cells.texts), float(column.counts.sum())))
    return Role.ID if is_id else Role.CATEGORICAL


def is_counter(column: RawColumn, labels: Ints) -> bool:
    """Return whether the cells number the rows: they are distinct whole numbers, of which few were skipped.

    In a file that is sorted by class, any whole numbers count that rise from each row to the next.

    >>> is_counter(RawColumn.of("n", np.arange(1.0, 13.0)), labels=np.arange(12) % 2)
    True
    """
    values = column.cells
    if not isinstance(values, np.ndarray) or len(values) < 10:
        return False
    rising = (np.diff(values) > 0).all() and np.count_nonzero(np.diff(labels)) == len(np.unique(labels)) - 1
    if not (rising or np.ptp(values) < len(values) / 0.9) or (values % 1).any():
        return False
    if rising:
        return True
    distinct = np.count_nonzero(np.bincount((values - values.min()).astype(int)))
    dense = distinct >= 0.9 * (np.ptp(values) + 1)
    return bool(dense and (distinct == len(values) or column.one_per_row(int(distinct), len(values))))


def are_versions(column: RawColumn, rows: Rows) -> bool:
    """Return whether numbers such as 2.1 and 2.10 both recur, and stay apart by the rule for lookalikes.

    >>> versions = RawColumn.of("app", ["2.1", "2.10"] * 20)
    >>> are_versions(versions, Rows.of({}, ["crashed", "ran"], np.arange(40) % 2))
    True
    """
    if not isinstance(column.cells, TextColumn) or not (twins := version_twins(column.seen)):
        return False
    labelled = rows.labels != UNLABELLED
    rows = rows.take(labelled)
    cells = [twins.intersection([text.strip()]) for text in column.cells.texts]
    spellings = spellings_in(cells, column.cells.codes[labelled], rows.counts, number_of)
    if spellings is None:
        return False
    verdict = judge(spellings, labels_differ(spellings, rows))
    return verdict.differ or bool(verdict.undecided)


def _are_codes(column: RawColumn) -> bool:
    """Return whether the cells are digits that name things, as 00417 does, and do not measure them."""
    digits = column.seen
    if not all(text.isascii() and text.removeprefix("-").isdigit() and len(text) < 100 for text in digits):
        return False
    # Zeros that pad to one width make a code. One stray 07 among other numbers does not.
    widths = {len(text) for text in digits if has_leading_zero(text)}
    if column.share(lambda text: len(text) in widths) > 0.8:
        return True
    # Nothing is measured to 17 digits, though an amount in tiny units of measure may end in that many zeros.
    if column.share(lambda text: len(text.rstrip("0")) >= 17) > 0.8:
        return True
    # As floats, at least half of the distinct values would be lost.
    return 2 * len(set(map(float, digits))) <= len(set(map(int, digits)))


def _number_role(values: Floats, counts: Floats) -> Role:
    """Return the role of a column of numbers. A tick box, which holds 1 or nothing, is a category."""
    low = np.fmin.reduce(values, initial=np.inf)
    high = np.fmax.reduce(values, initial=-np.inf)
    if low == high == 1 and np.isnan(values) @ counts >= 3:
        return Role.CATEGORICAL
    if low >= high:
        return Role.CONSTANT if low == high else Role.EMPTY
    return Role.NUMERIC


def _holds_numbers(column: RawColumn) -> bool:
    """Return whether the column is meant as numbers, though some of its cells may be words."""
    seen = column.seen
    numbers = {
        cell for cell in seen if resembles_number(cell.strip("()").removesuffix("-")) or INFINITY.fullmatch(cell)
    }
    words = Counter(
        {cell: count for cell, count in seen.items() if cell not in numbers and not SPREADSHEET_ERROR.fullmatch(cell)}
    )
    if not words:
        return True
    # Amounts: many different ones are numbers, while "36 months" and "60 months" are fine as levels.
    units = Counter(filter(None, map(unit_of, words)))
    if (
        len(units) <= 3
        and units.total() > len(numbers)
        and column.share(lambda cell: cell in numbers or unit_of(cell)) > 0.8
    ):
        return len(numbers) + units.total() > min(12, 0.5 * seen.total())
    # Brackets: a few numbers beside "3+" or "10-24" are levels too.
    if len(numbers) <= 20 and all(_BRACKET.fullmatch(text) and weight > 1 for text, weight in words.items()):
        return all(map(is_limit, words)) and is_measured_to_limits(column)
    if is_measured_to_limits(column):
        return True
    # Slips: the words are rare.
    word_share = words.total() / seen.total()
    return word_share <= 0.1 or (word_share <= 0.5 and words.total() <= 3) or _are_stand_ins(words, numbers, column)


def _are_stand_ins(words: Counter[str], numbers: set[str], column: RawColumn) -> bool:
    """Return whether common words such as "n.d." or "-" stand among measurements, and not among a handful of codes."""
    fractions = any("." in text or "," in text for text in numbers)
    seldom_repeated = column.seen.total() - words.total() < 20 * len(numbers)
    if len(numbers) > 8 and all(map(_PLACEHOLDER.fullmatch, words)):
        return True
    if not (len(numbers) > 20 or (fractions and seldom_repeated and len(numbers) > 2 * len(words))):
        return False
    few_words = len(words) <= max(5, len(numbers) / 5)
    return few_words or (2 * words.total() <= column.seen.total() and column.share(_DECIMAL.fullmatch) > 0.25)
