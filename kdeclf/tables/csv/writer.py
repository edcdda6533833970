"""This file writes CSV. Scripts join on its text, so only a cell that a spreadsheet would run is changed."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from kdeclf.messages.wording import escape_controls
from kdeclf.numerics.arrays import Floats
from kdeclf.tables.cells import Cells, TextColumn, as_text
from kdeclf.tables.numerals import cleaned

# A spreadsheet in an East Asian language takes the full-width signs for the plain ones.
_SIGN = r"[-+=@\uff0d\uff0b\uff1d\uff20]"
_FORMULA = re.compile(rf"\s*{_SIGN}(?![-+=/\s]*$)")
# A word such as +ve or -N0xQ has no bracket, bar or exclamation mark, so it cannot call anything.
_BARE_WORD = re.compile(r"[-+@][\w.-]+")
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿] ?|[A-Z]{3} )"
# A unit of measure has no operator or bracket, so it cannot call anything.
_UNIT = r"(?:[%‰]|[A-Z]{0,2}[$€£¥₹₩₽₺₪฿]|°?[^\W\d_]{0,12}(?:/[^\W\d_]{1,5})?\.?)"
_AMOUNT = rf"[-+] ?{_CURRENCY}?[.,]?\d[\d.,' \u2019]*+(?:[eE][-+]?\d+ ?)?{_UNIT}"
_PHONE = r"\+(?=(?:\D*+\d){7})[\d ()./-]++(?:(?:x|ext\.?) ?\d+)?"
_DATA = re.compile(rf"{_AMOUNT}|{_PHONE}|[-+](?i:inf|infinity)")
_MAY_BE_FORMULA = re.compile(rf"\n[^\S\n]*{_SIGN}")
_OTHER_SEPARATORS = ";\t"
"""A spreadsheet may split a line at these, and then run the part of a cell that follows one."""


def is_formula(text: str) -> bool:
    """Return whether a spreadsheet would run the cell.

    Numbers, amounts, phone numbers, bare words and signs are data.
    """
    return bool(_FORMULA.match(text)) and not _BARE_WORD.fullmatch(text) and not _DATA.fullmatch(cleaned(text))


def csv_fields(texts: list[str], separators: str = ",") -> list[str]:
    """Return the texts, quoted where they hold a quote, a line end or any of these separators."""
    special = re.compile(f'[{re.escape(separators)}"\r\n]')
    if not special.search("".join(texts)):
        return texts
    return ['"' + text.replace('"', '""') + '"' if special.search(text) else text for text in texts]


class CsvWriter:
    """This writes batches of columns as CSV. For a terminal, it also escapes control characters."""

    def __init__(
        self, write: Callable[[bytes], None], names: Sequence[str], sep: str, escape_formulas: bool, terminal: bool
    ) -> None:
        self._write = write
        self._sep = sep
        self._escape = escape_formulas
        self._terminal = terminal
        self._header = sep.join(self._fields(list(names))) + "\n"

    def write(self, columns: Sequence[Cells]) -> None:
        fields = [
            number_fields(cells) if isinstance(cells, np.ndarray) else self._texts(as_text(cells)) for cells in columns
        ]
        self._emit("\n".join(map(self._sep.join, zip(*fields, strict=True))) + "\n")

    def finish(self) -> None:
        self._emit("")

    def _emit(self, text: str) -> None:
        # The header waits for the first rows, so that an early error leaves stdout empty.
        text = self._header + text
        self._header = ""
        self._write(text.encode())

    def _texts(self, column: TextColumn) -> list[str]:
        fields = self._fields(column.texts)
        return [fields[code] for code in column.codes.tolist()]

    def _fields(self, texts: list[str]) -> list[str]:
        if self._escape and _MAY_BE_FORMULA.search("\n" + "\n".join(texts)):
            texts = ["'" + text if is_formula(text) else text for text in texts]
        separators = self._sep + _OTHER_SEPARATORS if self._escape else self._sep
        return csv_fields(list(map(escape_controls, texts)) if self._terminal else texts, separators)


def number_fields(values: Floats) -> list[str]:
    """Return the numbers as fields of up to 12 significant digits. NaN gives an empty field."""
    fields = ("%.12g," * len(values) % tuple(values.tolist())).split(",")[:-1]
    for row in np.flatnonzero(np.isnan(values)).tolist():
        fields[row] = ""
    return fields
