"""Numbers that are written with a unit or other marks: $1,734.87, 9.5%, 1 812,34, (12.50), 46.79 DR, <0.50."""

import math
from dataclasses import dataclass

import numpy as np

from kdeclf.columns.numbers import Quantity
from kdeclf.messages.wording import for_caller, or_skip, quoted
from kdeclf.numerics.arrays import Floats, are_texts
from kdeclf.tables.batch import Batch, Origin
from kdeclf.tables.cells import Seconds, TextColumn
from kdeclf.tables.clocks import duration, has_two_fields
from kdeclf.tables.keys import Key
from kdeclf.tables.numerals import (
    Numeral,
    Numerals,
    decimal_shown,
    is_either_way,
    read_number,
    split_amount,
    split_side,
    unit_of,
    without_limit,
)
from kdeclf.tables.parsed import Doubt, Fault, Parsed

MULTIPLIERS = ("%", "‰", "k", "K", "M", "B", "bn", "mn")
"""Units without which the same digits may be another number: 9.5% is also written 0.095."""


def singular(unit: str) -> str:
    """The unit without a plural s, which a short one such as ms keeps."""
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
    limits: bool = False
    """Whether a cell such as <0.50 is read as its limit."""
    negative_side: str | None = None
    """In a column of credits and debits, which of "CR" and "DR" is negative."""

    @property
    def notation(self) -> str:
        """What the cells hold beside digits, in words."""
        side = f"{self.negative_side} is negative" if self.negative_side else ""
        limits = "a limit counts as its number" if self.limits else ""
        return ", ".join(filter(None, [self.unit, side, limits])) or "thousands marks or brackets"

    def plain(self, text: str) -> str:
        """The cell without the mark of a limit, and with a sign in place of its side of the account."""
        if isinstance(text, Numeral):
            return text
        if self.limits:
            text = without_limit(text)
        if self.negative_side is None:
            return text
        amount, side = split_side(text)
        # A side beside a sign, as in -5 DR, may repeat the sign or reverse it. Such a cell stays unreadable.
        if side is None or (parts := split_amount(amount)) is None or parts[2] or parts[0].startswith(("-", "+")):
            return text
        return f"-{amount}" if side == self.negative_side else amount

    def parse(self, batch: Batch, key: Key) -> Parsed[Floats]:
        cells = batch.cells[key]
        origin = batch.origin
        if isinstance(cells, Seconds) and (seconds := duration(f"1 {self.unit}")) < math.inf:
            return Parsed(cells / seconds)
        if isinstance(cells, np.ndarray):
            return Parsed(cells, doubts=self._doubt_of_bare_numbers(cells, origin))
        column = batch.text(key)
        if self.limits or self.negative_side:
            is_missing = origin.numerals.is_missing
            column = TextColumn(column.codes, ["" if is_missing(text) else self.plain(text) for text in column.texts])
        values = column.map(lambda text: self._value(text, origin.numerals), float)
        unreadable = np.isinf(values)
        values[unreadable] = np.nan
        faults = [
            Fault(unreadable, lambda row: self._complaint(column.at(row), origin.numerals)),
            *self._doubtful_marks(column, origin),
            *self._hidden_percents(column, values, origin),
        ]
        bare = values[~column.map(unit_of, bool)] if self.unit in MULTIPLIERS else values[:0]
        return Parsed(values, faults, self._doubt_of_bare_numbers(bare, origin))

    def _value(self, text: str, numerals: Numerals) -> float:
        """The cell's number, NaN if it is missing, or infinity if it is neither."""
        if isinstance(text, Numeral) or numerals.is_missing(text):
            return numerals.value(text)
        amount = split_amount(text)
        if amount is None or singular(amount[1]) not in ("", singular(self.unit)):
            return self._converted_duration(text)
        digits, _, negated = amount
        decimal = numerals.declared_decimal or decimal_shown(digits) or self.decimal
        doubtful = decimal is None and is_either_way(digits)
        number = numerals.value(digits) if doubtful else read_number(digits, decimal or ".")
        number = -number if negated and math.isfinite(number) else number
        return math.nan if number in numerals.missing_numbers else number

    def _converted_duration(self, text: str) -> float:
        """A cell such as 1 mon 2 days in the column's unit, if that is a word for a time. Otherwise infinity."""
        unit_seconds = duration(f"1 {self.unit}")
        # A short unit such as m may be no time, and 8:30 may start with hours or with minutes.
        if len(self.unit) < 3 or math.isinf(unit_seconds) or has_two_fields(text) or unit_of(text) in ("m", "M"):
            return math.inf
        return duration(text) / unit_seconds

    def _complaint(self, text: str, numerals: Numerals) -> str:
        digits, unit, _ = split_amount(text) or (text, "", False)
        if singular(unit) in ("", singular(self.unit)):
            return numerals.complaint(digits)
        usual = f"is in {quoted(self.unit)}" if self.unit else "has no unit"
        return f"{quoted(text.strip())} is in {quoted(unit)}, but the column {usual}.\n{or_skip('Convert the cell')}"

    def _doubtful_marks(self, column: TextColumn, origin: Origin) -> list[Fault]:
        """The cells such as 2,125, in a column or a file where a cell such as 2,5 proves another mark than ours."""
        if self.decimal is None or origin.numerals.declared_decimal:
            return []
        other = "." if self.decimal == "," else ","
        if not (proof := self._proof_of(other, column, origin)):
            return []

        def describe(row: int) -> str:
            cause = f"the decimal mark was '{self.decimal}' in training, but is '{other}' in {proof}"
            remedy = for_caller(f"Pass --decimal '{other}'.", "Convert the column to numbers first.")
            return f"{quoted(column.at(row))} is ambiguous: {cause}.\n{remedy}"

        ambiguous = column.map(lambda text: not isinstance(text, Numeral) and is_either_way(_digits(text)), bool)
        return [Fault(ambiguous, describe)]

    def _proof_of(self, other: str, column: TextColumn, origin: Origin) -> str | None:
        """What shows that this file has the `other` decimal mark. The origin remembers it for the later batches."""
        proofs = origin.other_marks
        marked = (text for text in column.texts if other in text and not isinstance(text, Numeral))
        suspects = (text for text in marked if text.rfind(other) > text.rfind(str(self.decimal)))
        if cell := next((text for text in suspects if decimal_shown(_digits(text)) == other), None):
            proofs[self.name] = proofs.get(self.name) or quoted(cell)
        elif self.follows_file and origin.numerals.decimal == other and self.name not in proofs:
            shows_ours = any(decimal_shown(_digits(text)) == self.decimal for text in column.texts)
            proofs[self.name] = "" if shows_ours else "the file's other columns"
        return proofs.get(self.name)

    def _hidden_percents(self, column: TextColumn, values: Floats, origin: Origin) -> list[Fault]:
        """The typed numbers in a column of percentages, where the source may show 0.7 as 70%."""
        if not (self.unit == "%" and origin.hides_percent):
            return []

        def describe(row: int) -> str:
            return f"a workbook stores 70% as 0.7, so {column.at(row)} is ambiguous.\nSave the sheet as CSV."

        typed = column.map(lambda text: isinstance(text, Numeral), bool)
        return [Fault(typed & (np.abs(values) > 0), describe)]

    def _doubt_of_bare_numbers(self, bare: Floats, origin: Origin) -> dict[str, Doubt]:
        if self.unit not in MULTIPLIERS or not (nonzero := np.nan_to_num(bare) != 0).any():
            return {}
        example = f"{bare[nonzero][0]:.10g}"
        where = f"{origin.name}, column {quoted(self.name)}"
        return {self.name: Doubt("no-unit", f"{where}: {example} has no unit, and was taken as {example}{self.unit}.")}

    def describe(self) -> dict[str, object]:
        return {"unit": self.unit} if self.unit else {}

    def is_valid(self) -> bool:
        marks_are_known = self.decimal in (None, ".", ",") and self.negative_side in (None, "CR", "DR")
        return super().is_valid() and are_texts([self.unit]) and marks_are_known
