"""This file finds the unit of measure, the decimal mark and the other marks of a column of numbers."""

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
    """Return the column as amounts, or None if its cells are plain numbers.

    >>> prices = as_amounts(RawColumn.of("price", ["$1,200.50", "$80", "($35.10)"]))
    >>> prices.unit, prices.decimal
    ('$', '.')
    >>> as_amounts(RawColumn.of("price", ["1200.50", "80"])) is None
    True
    """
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
    named_units = [each for each in units if each]
    if not unit and len(named_units) == 1 and CURRENCY.fullmatch(named_units[0]):
        unit = named_units[0]
        digits = [digits for digits, their_unit, _ in amounts.values() if their_unit]
    bracketed = any(text.startswith("(") or text.endswith("-") for text in amounts)
    grouped = _are_grouped(digits, numerals) and not numerals.thousands
    if not (unit or bracketed or grouped or marked.limits or marked.negative_side):
        return None
    decimal = _decimal_mark(digits, unit, numerals)
    follows_file = numerals.decimal in (None, decimal)
    return replace(marked, unit=unit, decimal=decimal, follows_file=follows_file)


def is_measured_to_limits(column: RawColumn) -> bool:
    """Return whether the cells are many different measurements, among which stand limits such as <0.50.

    >>> is_measured_to_limits(RawColumn.of("lead", ["<0.50", *(f"{tenths / 10}" for tenths in range(6, 20))]))
    True
    """
    if not column.mostly(lambda text: split_amount(without_limit(text))):
        return False
    exact = [text for text in column.seen if split_amount(text) and not is_limit(text)]
    return len(exact) > 12 and any(map(is_limit, column.seen))


def is_limit(text: str) -> bool:
    """Return whether the cell names a limit, as <0.50 and 90+ do.

    >>> is_limit("<0.50"), is_limit("90+"), is_limit("90")
    (True, True, False)
    """
    limit = without_limit(text)
    return limit != cleaned(text) and split_amount(limit) is not None


def _negative_side(column: RawColumn) -> str | None:
    """Return which of the marks "CR" and "DR" makes an amount negative, or None if neither does.

    It is DR if other amounts have CR or no mark. It is CR if that is the only mark, and other amounts have none.
    """
    sides = {split_side(text)[1] for text in column.seen if split_amount(text)}
    if "DR" in sides and len(sides) > 1:
        return "DR"
    # Without a debit beside it, "Cr" may be a crore.
    return "CR" if sides == {"CR", None} and any(text.endswith("CR") for text in column.seen) else None


def _are_grouped(numbers: list[str], numerals: Numerals) -> bool:
    """Return whether the numbers have thousands marks.

    The comma in 3,750 counts as one if many numbers are like it, and the file's decimal mark is not a comma.
    """
    other_mark = sum(is_either_way(each) and (numerals.decimal or each[-4]) not in each for each in numbers)
    return other_mark >= max(3, len(numbers) / 10) or any(map(has_thousands, numbers))


def _decimal_mark(numbers: list[str], unit: str, numerals: Numerals) -> str | None:
    """Return the decimal mark of these numbers, or None if nothing settles it."""
    if numerals.declared_decimal:
        return numerals.declared_decimal
    if marks := set(map(decimal_shown, numbers)) - {None}:
        return marks.pop() if len(marks) == 1 else None
    # These currencies have a decimal point wherever they are written first.
    return numerals.decimal or ("." if unit[-1:] in ("$", "£", "¥", "₹") else None)
