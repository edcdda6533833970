"""Deciding, from a whole training column, what it is for."""

import re
from collections import Counter
from collections.abc import Callable
from enum import StrEnum
from functools import partial

import numpy as np

from kdeclf.arrays import Floats
from kdeclf.tables.batch import Cells, Words
from kdeclf.tables.dates import is_date
from kdeclf.tables.numerals import INFINITY, SPREADSHEET_ERROR, Numerals, resembles_number, unit_of


class Role(StrEnum):
    NUMERIC = "numeric"
    CATEGORICAL = "categorical"
    ELAPSED = "elapsed time"
    ID = "id"
    UNNAMED = "unnamed"
    DATE = "date"
    CONSTANT = "constant"
    EMPTY = "empty"
    IGNORED = "ignored"


USED = (Role.NUMERIC, Role.CATEGORICAL, Role.ELAPSED)

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uid|uuid|key|pk|idx|index|row|rownames?|rowid|rownum|serial|seq)(_?\d*|[\W_]no\.?)$)"
    r"|(?i:^id[\W_]|^unnamed: \d+$|^(no|nr|#|obs|case|record|subject|level_0|\.\.\.1)\.?$)"
    r"|(?i:[\W_](no|nr|num|number|#)\.?$)"
    r"|[a-z](Id|ID|No|Nr|Key|Number)$"
    r"|(?i:^(user|customer|cust|client|passenger|patient|order|account|item|product|record|sample|emp|employee)id$)"
)
_BRACKET = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?(\+|or more|more|plus)|\d+ ?- ?\d+")
_PLACEHOLDER = re.compile(r"[-._*\u2013\u2014]+|None|none|NONE")
MOST_EXAMINED = 20_000


def guess_role(
    name: str,
    column: Cells,
    counts: Floats,
    numerals: Numerals,
    chosen: bool,
    distinct_rows: Callable[[], int],
) -> Role:
    """`chosen` says that the user named the column, which overrides a guess that it is useless."""
    if not isinstance(column, Words):
        return _number_role(name, column, counts, chosen, distinct_rows)
    weights = np.bincount(column.codes, counts, len(column.texts)).tolist()
    # Sorted, so that the order of the rows cannot change which texts are examined.
    cells = sorted(zip(column.texts, weights, strict=True))[:: 1 + len(weights) // MOST_EXAMINED]
    seen: Counter[str] = Counter()
    for text, weight in cells:
        if not numerals.is_missing(text):
            seen[text.strip()] += weight
    if not seen:
        return Role.EMPTY
    if _share(seen, is_date) > 0.8:
        return Role.ELAPSED if chosen else Role.DATE
    named_like_id = bool(_ID_NAME.search(name))
    if _holds_numbers(seen):
        values = column.map(numerals.value, float)
        role = _number_role(name, values[~np.isinf(values)], counts[~np.isinf(values)], chosen, distinct_rows)
        # A bad cell is reported even when the rest of its column is constant.
        return role if role == Role.ID or not np.isinf(values).any() else Role.NUMERIC
    nearly_all_distinct = len(seen) > 0.8 * seen.total() and len(seen) >= (2 if named_like_id else 4)
    one_per_row = _one_per_row(len(weights), float(counts.sum()), distinct_rows)
    return Role.ID if (nearly_all_distinct or one_per_row) and not chosen else Role.CATEGORICAL


def _number_role(name: str, values: Floats, counts: Floats, chosen: bool, distinct_rows: Callable[[], int]) -> Role:
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    # A tick box, exported as 1 or nothing.
    if low == high == 1 and np.isnan(values) @ counts >= 3:
        return Role.CATEGORICAL
    if low >= high:
        return Role.CONSTANT if low == high else Role.EMPTY
    if not chosen and _ID_NAME.search(name) and not (values % 1 > 0).any():
        present = values[~np.isnan(values)]
        distinct = len(np.unique(present))
        if distinct > 0.95 * len(present) or _one_per_row(distinct, len(present), distinct_rows):
            return Role.ID
    return Role.NUMERIC


def _one_per_row(values: int, rows: float, distinct_rows: Callable[[], int]) -> bool:
    """An id in a table whose rows were copied: it has as many values as the other columns have rows."""
    return values >= 20 and rows < 10 * values and abs(values - distinct_rows()) <= 0.05 * values


def _share(seen: Counter[str], test: Callable[[str], object]) -> float:
    return sum(weight for text, weight in seen.items() if test(text)) / seen.total()


def _holds_numbers(seen: Counter[str]) -> bool:
    """Whether the column is meant as numbers, so that any other cell in it is an error."""
    numbers = {text for text in seen if resembles_number(text) or INFINITY.fullmatch(text)}
    words = Counter({t: w for t, w in seen.items() if t not in numbers and not SPREADSHEET_ERROR.fullmatch(t)})
    if not words:
        return True
    units = Counter(filter(None, map(unit_of, words)))
    amounts = len(numbers) + units.total()
    if units and len(units) <= 3 and _share(seen, partial(_is_amount, numbers)) > 0.8 and units.total() > len(numbers):
        # "36 months" and "60 months" are fine as categories; many different amounts are not.
        return amounts > min(12, 0.5 * seen.total())
    if len(numbers) <= 20 and all(_BRACKET.fullmatch(text) and weight > 1 for text, weight in words.items()):
        return False
    share = words.total() / seen.total()
    few = share <= 0.1 or (share <= 0.5 and words.total() <= 3)
    # A short table has few values of anything. In a long one, a handful that recur beside a word are levels.
    measured = any("." in text or "," in text for text in numbers) and seen.total() - words.total() < 20 * len(numbers)
    varied = len(numbers) > 20 or (measured and len(numbers) > 2 * len(words))
    stand_ins = varied and (
        len(words) <= max(5, len(numbers) / 5)
        or (share <= 0.5 and _share(seen, re.compile(r"-?\d*[.,]\d+$").match) > 0.25)
    )
    return few or stand_ins or (len(numbers) > 8 and all(map(_PLACEHOLDER.fullmatch, words)))


def _is_amount(numbers: set[str], text: str) -> bool:
    return text in numbers or unit_of(text) is not None
