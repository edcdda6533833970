"""Finding the unit, the decimal mark and the other marks of a column of numbers."""

from collections import Counter
from dataclasses import replace

from kdeclf.columns.amounts import Amounts
from kdeclf.columns.column import Role
from kdeclf.infer.raw_column import RawColumn
from kdeclf.tables.numerals import (
    CURRENCY,
    Numerals,
    cleaned,
    decimal_shown,
    has_thousands,
    is_either_way,
    split_amount,
    split_side,
    without_limit,
)


def as_amounts(column: RawColumn) -> Amounts | None:
    """The column as amounts, or None if its cells are plain numbers."""
    numerals = column.numerals
    limits = any(map(is_limit, column.text.texts))
    marked = Amounts(column.name, Role.NUMERIC, limits=limits, negative_side=_negative_side(column))
    amounts = {text: amount for text in column.seen if (amount := split_amount(marked.plain(text)))}
    units: Counter[str] = Counter()
    for text, (_, unit, _) in amounts.items():
        units[unit] += column.seen[text]
    unit = units.most_common(1)[0][0] if units else ""
    digits = [digits for digits, _, _ in amounts.values()]
    # A currency that only some cells name is the column's. Grams among bare kilograms would not be.
    named = [each for each in units if each]
    if not unit and len(named) == 1 and CURRENCY.fullmatch(named[0]):
        unit = named[0]
        digits = [digits for digits, their_unit, _ in amounts.values() if their_unit]
    bracketed = any(text.startswith("(") or text.endswith("-") for text in amounts)
    grouped = _are_grouped(digits, numerals) and not numerals.thousands
    if not (unit or bracketed or grouped or marked.limits or marked.negative_side):
        return None
    decimal = _decimal_mark(digits, unit, numerals)
    follows_file = numerals.decimal in (None, decimal)
    return replace(marked, unit=unit, decimal=decimal, follows_file=follows_file)


def is_measured_to_limits(column: RawColumn) -> bool:
    """Whether the cells are many different measurements, and limits such as <0.50 in place of the others."""
    if not column.mostly(lambda text: split_amount(without_limit(text))):
        return False
    exact = [text for text in column.seen if split_amount(text) and not is_limit(text)]
    return len(exact) > 12 and any(map(is_limit, column.seen))


def is_limit(text: str) -> bool:
    """Whether the cell names a limit, as <0.50 and 90+ do."""
    limit = without_limit(text)
    return limit != cleaned(text) and split_amount(limit) is not None


def _negative_side(column: RawColumn) -> str | None:
    """Which of "CR" and "DR" is negative: a debit, or the only side that is marked among bare amounts."""
    sides = {split_side(text)[1] for text in column.seen if split_amount(text)}
    if "DR" in sides and len(sides) > 1:
        return "DR"
    # Without a debit beside it, "Cr" may be a crore.
    return "CR" if sides == {"CR", None} and any(text.endswith("CR") for text in column.seen) else None


def _are_grouped(numbers: list[str], numerals: Numerals) -> bool:
    """Whether they have thousands marks. 3,750 has if there are many like it, and the decimal mark is the other."""
    other_mark = sum(is_either_way(each) and (numerals.decimal or each[-4]) not in each for each in numbers)
    return other_mark >= max(3, len(numbers) / 10) or any(map(has_thousands, numbers))


def _decimal_mark(numbers: list[str], unit: str, numerals: Numerals) -> str | None:
    if numerals.declared_decimal:
        return numerals.declared_decimal
    if marks := set(map(decimal_shown, numbers)) - {None}:
        return marks.pop() if len(marks) == 1 else None
    # These currencies have a decimal point wherever they are written first.
    return numerals.decimal or ("." if unit[-1:] in ("$", "£", "¥", "₹") else None)
