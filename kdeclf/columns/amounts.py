"""Numbers that are written with a unit, thousands marks or brackets: $1,734.87, 9.5%, 12 kg, 1 812,34, (12.50)."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kdeclf.columns.column import Role
from kdeclf.columns.numbers import Quantity
from kdeclf.columns.views import Axis
from kdeclf.messages.wording import for_caller, or_skip, quoted
from kdeclf.numerics.arrays import Floats, are_texts
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import Seconds, TextColumn
from kdeclf.tables.clocks import duration
from kdeclf.tables.numerals import (
    CURRENCY,
    Numeral,
    Numerals,
    decimal_shown,
    has_thousands,
    is_either_way,
    read_number,
    split_amount,
    unit_of,
)

MULTIPLIERS = ("%", "‰", "k", "K", "M", "B", "bn", "mn")
"""Units without which the same digits may be another number: 9.5% is also written 0.095."""


def _singular(unit: str) -> str:
    return unit.removesuffix("s") if len(unit) > 3 else unit


def _digits(text: str) -> str:
    return (split_amount(text) or [""])[0]


@dataclass(frozen=True, eq=False)
class Amounts(Quantity):
    kind = "amounts"

    unit: str = ""
    decimal: str | None = None
    """The mark that the training cells proved, which settles a cell such as 1,812."""
    follows_file: bool = False
    """Whether no other column had the other mark in training."""

    @classmethod
    def spelled_like(cls, name: str, seen: Counter[str], numerals: Numerals) -> Self | None:
        """None if the cells are plain numbers."""
        amounts = [(*amount, rows) for text, rows in seen.items() if (amount := split_amount(text))]
        units: Counter[str] = Counter()
        for _, unit, _, rows in amounts:
            units[unit] += rows
        unit = units.most_common(1)[0][0] if units else ""
        # A currency that only some cells name is the column's. Grams among bare kilograms would not be.
        if not unit and len(named := units.keys() - {""}) == 1 and CURRENCY.fullmatch(only := named.pop()):
            unit, amounts = only, [amount for amount in amounts if amount[1]]
        bracketed = any(text.startswith("(") or text.endswith("-") for text in seen if split_amount(text))
        # 3,750 has a thousands mark if its column has many such cells and the table's decimal mark is the other.
        other_mark = sum(
            is_either_way(digits) and (numerals.decimal or digits[-4]) not in digits for digits, *_ in amounts
        )
        grouped = other_mark >= max(3, len(amounts) / 10) or any(has_thousands(digits) for digits, *_ in amounts)
        if not (unit or bracketed or (grouped and not numerals.thousands)):
            return None
        marks = {decimal_shown(digits) for digits, *_ in amounts} - {None}
        # These currencies have a decimal point wherever they are written first.
        usual = "." if unit[-1:] in ("$", "£", "¥", "₹") and numerals.decimal is None else None
        decimal = marks.pop() if len(marks) == 1 else None if marks else usual or numerals.decimal
        decimal = numerals.declared_decimal or decimal
        return cls(name, Role.NUMERIC, unit=unit, decimal=decimal, follows_file=numerals.decimal in (None, decimal))

    def values(self, batch: Batch) -> Floats:
        if isinstance(typed := batch.cells[self.name], Seconds) and (length := duration(f"1 {self.unit}")) < math.inf:
            return typed / length
        if isinstance(typed, np.ndarray):
            self._warn_of_bare_numbers(batch, typed)
            return typed
        column, numerals = batch.text(self.name), batch.origin.numerals
        values = column.map(lambda text: self._value(text, numerals), float)
        batch.flag(np.isinf(values), lambda row: self._complaint(column.at(row), numerals), self.name)
        values[np.isinf(values)] = np.nan
        self._flag_doubtful_marks(batch, column)
        if self.unit == "%" and batch.origin.hides_percent:
            batch.flag(
                column.map(lambda text: isinstance(text, Numeral), bool) & (np.abs(values) > 0),
                lambda row: f"a workbook stores 70% as 0.7, so {column.at(row)} is ambiguous.\nSave the sheet as CSV.",
                self.name,
            )
        if self.unit in MULTIPLIERS:
            self._warn_of_bare_numbers(batch, values[~column.map(unit_of, bool)])
        return values

    def _flag_doubtful_marks(self, batch: Batch, column: TextColumn) -> None:
        """The model's mark cannot settle 2,125 in a column or a file where 2,5 proves the other."""
        if self.decimal is None or batch.origin.numerals.declared_decimal:
            return
        other, proofs = ",."[self.decimal == ","], batch.origin.other_marks
        marked = (text for text in column.texts if other in text and not isinstance(text, Numeral))
        suspects = (text for text in marked if text.rfind(other) > text.rfind(self.decimal))
        if cell := next((text for text in suspects if decimal_shown(_digits(text)) == other), None):
            proofs[self.name] = proofs.get(self.name) or quoted(cell)
        elif self.follows_file and batch.origin.numerals.decimal == other and self.name not in proofs:
            own = any(decimal_shown(_digits(text)) == self.decimal for text in column.texts)
            proofs[self.name] = "" if own else "the file's other columns"
        if proof := proofs.get(self.name):
            batch.flag(
                column.map(lambda text: not isinstance(text, Numeral) and is_either_way(_digits(text)), bool),
                lambda row: (
                    f"{quoted(column.at(row))} is ambiguous: the decimal mark was '{self.decimal}' in "
                    f"training, but is '{other}' in {proof}.\n"
                    + for_caller(f"Pass --decimal '{other}'.", "Convert the column to numbers first.")
                ),
                self.name,
            )

    def _value(self, text: str, numerals: Numerals) -> float:
        if isinstance(text, Numeral) or numerals.is_missing(text):
            return numerals.value(text)
        amount = split_amount(text)
        if amount is None or _singular(amount[1]) not in ("", _singular(self.unit)):
            return math.inf
        digits, _, negated = amount
        decimal = numerals.declared_decimal or decimal_shown(digits) or self.decimal
        doubtful = decimal is None and is_either_way(digits)
        number = numerals.value(digits) if doubtful else read_number(digits, decimal or ".")
        number = -number if negated and math.isfinite(number) else number
        return math.nan if number in numerals.missing_numbers else number

    def _complaint(self, text: str, numerals: Numerals) -> str:
        digits, unit, _ = split_amount(text) or (text, "", False)
        if _singular(unit) in ("", _singular(self.unit)):
            return numerals.complaint(digits)
        usual = f"is in {quoted(self.unit)}" if self.unit else "has no unit"
        return f"{quoted(text.strip())} is in {quoted(unit)}, but the column {usual}.\n{or_skip('Convert the cell')}"

    def _warn_of_bare_numbers(self, batch: Batch, bare: Floats) -> None:
        if self.unit in MULTIPLIERS and np.nan_to_num(bare).any():
            example = f"{bare[np.nan_to_num(bare) != 0][0]:.10g}"
            where = f"{batch.origin.name}, column {quoted(self.name)}"
            batch.origin.warn_once(self.name, f"{where}: {example} has no unit, and was taken as {example}{self.unit}.")

    def axes(self, coordinates: Floats, counts: Floats) -> list[Axis]:
        title = f"{self.name} ({self.unit})" if self.unit else self.name
        return [replace(axis, title=title) for axis in super().axes(coordinates, counts)]

    def describe(self) -> dict[str, object]:
        return {"unit": self.unit} if self.unit else {}

    def is_valid(self) -> bool:
        return super().is_valid() and are_texts([self.unit]) and self.decimal in (None, ".", ",")
