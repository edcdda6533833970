"""This file reads numbers that have a unit of measure or other marks.

Examples are $1,734.87, 9.5%, 1 812,34, (12.50), 46.79 DR, <0.50.
"""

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
"""Without one of these units, the same digits may be another number: 9.5% is also written 0.095."""


def singular(unit: str) -> str:
    """Return the unit without a plural s. A short unit such as ms keeps its s."""
    return unit.removesuffix("s") if len(unit) > 3 else unit


def _digits(text: str) -> str:
    """Return the number in an amount as it is spelled, without the unit. It is empty if the text is no amount."""
    return (split_amount(text) or [""])[0]


@dataclass(frozen=True, eq=False)
class Amounts(Quantity):
    """This is a numeric column whose cells have a unit of measure or other marks. The coordinate is the bare number.

    >>> from kdeclf.columns.column import Role
    >>> price = Amounts("price", Role.NUMERIC, unit="$", decimal=".")
    >>> key = Key("price")
    >>> cells = TextColumn.of(["$1,734.87", "($12.50)", "3", ""])
    >>> batch = Batch(Origin("example.csv"), np.arange(4), {key: cells})
    >>> price.encode(price.parse(batch, key).values).tolist()
    [[1734.87], [-12.5], [3.0], [nan]]
    """

    kind = "amounts"

    unit: str = ""
    decimal: str | None = None
    """This is the decimal mark that the training cells proved. It settles a cell such as 1,812."""
    follows_file: bool = False
    """This is true if no other training column had the other decimal mark.

    The other columns of a scored file are then evidence of this column's mark.
    """
    limits: bool = False
    """This says whether a cell such as <0.50 is read as its limit, 0.50."""
    negative_side: str | None = None
    """In a column of credits and debits, this says which of "CR" and "DR" is negative."""

    @property
    def notation(self) -> str:
        """Return, in words for the user, what the cells hold beside digits."""
        side = f"{self.negative_side} is negative" if self.negative_side else ""
        limits = "a limit counts as its number" if self.limits else ""
        return ", ".join(filter(None, [self.unit, side, limits])) or "thousands marks or brackets"

    def plain(self, text: str) -> str:
        """Return the cell without the < or > of a limit, and with a sign in place of CR or DR."""
        if isinstance(text, Numeral):
            return text
        if self.limits:
            text = without_limit(text)
        if self.negative_side is None:
            return text
        amount, side = split_side(text)
        if side is None or (parts := split_amount(amount)) is None:
            return text
        digits, _, negated = parts
        # A side beside a sign, as in -5 DR, may repeat the sign or reverse it. Such a cell stays unreadable.
        if negated or digits.startswith(("-", "+")):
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
        without_unit = values[~column.map(unit_of, bool)] if self.unit in MULTIPLIERS else values[:0]
        return Parsed(values, faults, self._doubt_of_bare_numbers(without_unit, origin))

    def _value(self, text: str, numerals: Numerals) -> float:
        """Return the cell's number, NaN if the cell is missing, or infinity if it cannot be read."""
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
        """Return a duration such as 1 mon 2 days in the column's unit, or infinity if that is no unit of time."""
        unit_seconds = duration(f"1 {self.unit}")
        # A short unit such as m may be no time, and 8:30 may start with hours or with minutes.
        if len(self.unit) < 3 or math.isinf(unit_seconds) or has_two_fields(text) or unit_of(text) in ("m", "M"):
            return math.inf
        return duration(text) / unit_seconds

    def _complaint(self, text: str, numerals: Numerals) -> str:
        """Return the message for a cell that cannot be read."""
        digits, unit, _ = split_amount(text) or (text, "", False)
        if singular(unit) in ("", singular(self.unit)):
            return numerals.complaint(digits)
        usual = f"is in {quoted(self.unit)}" if self.unit else "has no unit"
        return f"{quoted(text.strip())} is in {quoted(unit)}, but the column {usual}.\n{or_skip('Convert the cell')}"

    def _doubtful_marks(self, column: TextColumn, origin: Origin) -> list[Fault]:
        """Return a fault for the ambiguous cells, such as 2,125, if the file's decimal mark is not training's.

        A cell such as 2,5, in this column or elsewhere in the file, may prove that it is not.
        """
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
        """Return words that name the evidence that the file has the `other` decimal mark, or nothing if there is none.

        The origin remembers the evidence for later batches.
        """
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
        """Return a fault for cells stored as numbers in a column of percentages, if the source may show 0.7 as 70%."""
        if not (self.unit == "%" and origin.hides_percent):
            return []

        def describe(row: int) -> str:
            return f"a workbook stores 70% as 0.7, so {column.at(row)} is ambiguous.\nSave the sheet as CSV."

        typed = column.map(lambda text: isinstance(text, Numeral), bool)
        return [Fault(typed & (np.abs(values) > 0), describe)]

    def _doubt_of_bare_numbers(self, bare: Floats, origin: Origin) -> dict[str, Doubt]:
        """Return a warning if the column's unit is one of MULTIPLIERS, and a number other than 0 came without it."""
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
