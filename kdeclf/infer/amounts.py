"""Finding the unit and the decimal mark of a column of numbers."""

from collections import Counter

from kdeclf.columns.amounts import Amounts
from kdeclf.columns.column import Role
from kdeclf.infer.raw_column import RawColumn
from kdeclf.tables.numerals import CURRENCY, Numerals, decimal_shown, has_thousands, is_either_way, split_amount


def as_amounts(column: RawColumn) -> Amounts | None:
    """The column as amounts, or None if its cells are plain numbers."""
    numerals = column.numerals
    amounts = {text: amount for text in column.seen if (amount := split_amount(text))}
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
    if not (unit or bracketed or (_are_grouped(digits, numerals) and not numerals.thousands)):
        return None
    decimal = _decimal_mark(digits, unit, numerals)
    follows_file = numerals.decimal in (None, decimal)
    return Amounts(column.name, Role.NUMERIC, unit=unit, decimal=decimal, follows_file=follows_file)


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
