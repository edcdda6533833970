"""This reads the ways in which a file spells numbers and missing cells, and says why a cell is not a number."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from kdeclf.messages.wording import for_caller, option, or_skip, quoted
from kdeclf.numerics.arrays import Floats
from kdeclf.options.reading import ReadOptions

MISSING = frozenset({"", "na", "n/a", "nan", "-nan", "null", "?", "#n/a", "<na>", "\\n"})
"""These spellings, in lower case, mean that a cell is missing."""
NULLS = frozenset({"NULL", "\\N"})
"""Database clients print a null in these ways. Unlike NA, they name no class, group or level."""
LARGEST = 1e100
"""A number may be at most this large, so that squares and their sums stay finite."""

SPREADSHEET_ERROR = re.compile(
    r"#(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC|BLOCKED|UNKNOWN|FIELD|CONNECT|BUSY|PYTHON|ERROR|WERT)!"
    r"|#NAME\?|#GETTING_DATA|#####+|Err:\d{3}"
)
INFINITY = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)
_DIGITS = r"[-+]?(?:\d++(?:[.,' \u2019]\d++)*+\.?|[.,]\d++)(?:[eE][-+]?\d++)?"
_NUMBER_LIKE = re.compile(_DIGITS)
CURRENCY = re.compile(r"[A-Z]{0,2}[$€£¥₹₩₽₺₪฿]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR) ?")
_AMOUNT = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?P<prefix>{CURRENCY.pattern}|['~])?"
    rf" *(?P<inner>\()?(?P<digits>{_DIGITS})(?(inner)\))"
    r" ?(?P<suffix>[^\d\s.,:_()-][^\d()]{0,11}[23]?)?(?(open)\))(?P<minus>-)?"
)
_GROUPED = re.compile(r"([-+]?[1-9]\d{0,2}([.,' \u2019])(?:\d{2,3}\2)*\d{3})(?:(?!\2)([.,])(\d+))?", re.ASCII)
_PLAIN = {mark: re.compile(rf"[-+]?(?:\d++[{mark}]?\d*+|[{mark}]\d++)(?:[eE][-+]?\d++)?", re.ASCII) for mark in ".,"}
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_LIMIT = re.compile(r"^(?:[<>]=?|[≤≥]) ?(?=.)|(?<=\d) ?\+$")
_SIDE = re.compile(r"(?<![a-z]) ?(?:(?P<credit>cr|credit)|dr|debit)\.?$", re.IGNORECASE)


class Numeral(str):
    """This is the text of a cell that its source stored as a number, in a column of texts.

    Its point is a decimal point, whatever marks the texts around it use.
    """


def cleaned(text: str) -> str:
    """Return the text trimmed, with full-width digits, no-break spaces and the minus sign made plain."""
    if text.isascii():
        return text.strip()
    # Other compatibility forms would turn 2³ into 23.
    plain = (unicodedata.normalize("NFKC", c) if c.isspace() or "\uff00" < c < "\uff5f" else c for c in text)
    return "".join(plain).replace("\u2212", "-").strip().strip("\ufeff\u200b")


def resembles_number(text: str) -> bool:
    """Return whether the text is a number under some convention for decimals and thousands."""
    text = cleaned(text)
    return bool(_NUMBER_LIKE.fullmatch(text)) and (
        text.count(".") < 2 or bool(re.search(r"\d\.\d{3}\.\d{3}(,|$)", text))
    )


def split_amount(text: str) -> tuple[str, str, bool] | None:
    """Return the digits, the unit of measure and whether the amount is negated.

    The cell is one such as "12 kg", "-$5", "40%" or "(12.50)".

    It is None for a cell that is no amount.
    """
    # A sheet that was written here has an apostrophe before an amount such as -3 m/s2, which Excel would run.
    match = _AMOUNT.fullmatch(cleaned(text[1:] if text.startswith(("'-", "'+")) else text))
    if not match:
        return None
    unit = " ".join(filter(None, ((match[part] or "").strip() for part in ("prefix", "suffix"))))
    return match["digits"], unit, bool(match["open"] or match["inner"] or match["minus"] or match["sign"] == "-")


def without_limit(text: str) -> str:
    """Return the limit that a cell such as <0.50, >=200 or 90+ names. Any other cell is only cleaned."""
    return _LIMIT.sub("", cleaned(text), count=1)


def split_side(text: str) -> tuple[str, str | None]:
    """Return the amount of a cell such as 46.79 DR, and its side of the account: "CR", "DR" or None."""
    text = cleaned(text)
    if not (side := _SIDE.search(text)):
        return text, None
    return text[: side.start()], "CR" if side["credit"] else "DR"


def unit_of(text: str) -> str | None:
    amount = split_amount(text)
    return (amount[1] or None) if amount else None


def decimal_shown(digits: str) -> str | None:
    """Return the decimal mark that a number's own spelling proves, as in 12,5 or 1.812,34 or 1,234,567."""
    if _EITHER_WAY.fullmatch(digits):
        return None
    if grouped := _GROUPED.fullmatch(digits):
        return grouped[3] or {".": ",", ",": "."}.get(grouped[2])
    return next((mark for mark in ".," if mark in digits and _PLAIN[mark].fullmatch(digits)), None)


def read_number(digits: str, decimal: str) -> float:
    """Return the number that these digits spell, with or without thousands marks.

    It is infinite if they spell none under this decimal mark, or one beyond LARGEST.
    """
    if not _PLAIN[decimal].fullmatch(digits):
        grouped = _GROUPED.fullmatch(digits)
        if not grouped or grouped[2] == decimal or grouped[3] not in (None, decimal):
            return math.inf
        digits = digits.replace(grouped[2], "")
    number = float(digits.replace(",", "."))
    return number if abs(number) <= LARGEST else math.inf


def is_either_way(digits: str) -> bool:
    """Return whether the one mark could be for decimals or for thousands, as in 1,234."""
    return bool(_EITHER_WAY.fullmatch(digits))


def has_leading_zero(text: str) -> bool:
    text = text.strip()
    return len(text) > 1 and text[0] == "0" and text.isdigit()


def has_thousands(digits: str) -> bool:
    return bool(_GROUPED.fullmatch(digits)) and not is_either_way(digits)


class Numerals:
    """This holds how one file spells numbers and missing cells.

    The decimal mark is unknown until an option or a cell such as 12,5 settles it.
    """

    def __init__(self, options: ReadOptions, sep: str = ",") -> None:
        self.thousands = options.thousands
        self.date_order = options.date_order
        self.decimal = options.decimal or {".": ",", ",": "."}.get(options.thousands or "")
        self.declared_decimal = self.decimal
        self.point_is_doubtful = sep == ";"
        self._comma_is_doubtful = sep == ","
        self.other_remedy = ""
        """A caller that can offer more advice on a word among numbers puts it here, and `complaint` adds it."""
        self.declared_missing = frozenset(options.na_values)
        self.levels = options.levels
        self.blanks = self.declared_missing | NULLS.difference(options.levels)
        self.missing_numbers = [float(text) for text in options.na_values if _PLAIN["."].fullmatch(text)]

    @cached_property
    def _grouped(self) -> re.Pattern[str]:
        mark = re.escape(self.thousands or ",")
        return re.compile(rf"[-+]?\d{{1,3}}(?:{mark}\d{{2,3}})*{mark}\d{{3}}(?!\d)")

    def learn(self, columns: Iterable[list[str]]) -> None:
        """Set the decimal mark to the one that most of these cells prove, if any does."""
        votes = {".": 0, ",": 0}
        commas_may_group = False
        for texts in ([*map(cleaned, column)] for column in columns):
            for mark in votes:
                marked = [text for text in texts if mark in text and _PLAIN[mark].fullmatch(text)]
                telling = sum(not _EITHER_WAY.fullmatch(text) for text in marked)
                votes[mark] += telling + sum(has_thousands(text) and decimal_shown(text) == mark for text in texts)
                commas_may_group |= mark == "," and len(marked) > 1 and not telling
        # Between commas, "1,2" may be a list of choices, and is too little to make 5.64 of a column like "5,640".
        if commas_may_group and self._comma_is_doubtful:
            votes[","] = 0
        if any(votes.values()):
            self.decimal = max(votes, key=votes.__getitem__)

    def is_missing(self, text: str) -> bool:
        text = cleaned(text)
        return (text.lower() in MISSING and text not in self.levels) or text in self.declared_missing

    def without_declared_missing(self, values: Floats) -> Floats:
        return np.where(np.isin(values, self.missing_numbers), np.nan, values) if self.missing_numbers else values

    def value(self, text: str) -> float:
        """Return the cell's number, NaN if it is missing, or infinity if it is neither."""
        if self.is_missing(text):
            return math.nan
        if isinstance(text, Numeral):
            return math.nan if (number := read_number(text, ".")) in self.missing_numbers else number
        text = cleaned(text)
        if self.thousands and (grouped := self._grouped.match(text)):
            text = grouped[0].replace(self.thousands, "") + text[grouped.end() :]
        decimal = self.decimal or "."
        if is_either_way(text) and (decimal not in text or self._ambiguous(text)):
            return math.inf
        number = read_number(text, decimal)
        return math.nan if number in self.missing_numbers else number

    def complaint(self, text: str) -> str:
        """Return why `value` refused the cell, and on a second line what would help."""
        shown = quoted(text.strip())
        text = cleaned(text)
        usual = or_skip("Fix the cell, " + for_caller("list it in --na-values", "or set it to NaN"))
        convert = "Convert the column to numbers first."
        if SPREADSHEET_ERROR.fullmatch(text):
            return f"{shown} is a spreadsheet error value.\n{usual}"
        if self._ambiguous(text):
            mark = "," if "," in text else "."
            return f"{shown} is ambiguous: its mark may be for decimals or for thousands.\n" + for_caller(
                f"Pass --decimal '{mark}' or --thousands '{mark}'.", convert
            )
        if INFINITY.fullmatch(text) or _PLAIN[self.decimal or "."].fullmatch(text):
            return f"{shown} is infinite, or beyond the limit of {LARGEST:g}.\n{usual}"
        if resembles_number(text):
            return (
                f"{shown} has a thousands separator, or another decimal mark than the rest of the file.\n"
                + for_caller("Name the marks with --thousands and --decimal, or fix the cell.", convert)
                + self.other_remedy
            )
        if (amount := split_amount(text)) and amount[2] and not amount[1]:
            return f"{shown} may be a negative number.\n{or_skip('Write it with a leading minus sign')}"
        if without_limit(text) != text and split_amount(without_limit(text)):
            return f"{shown} is a limit, in a column of exact numbers.\n{or_skip('Write a number in its place')}"
        if amount:
            return f"{shown} is not a number: it has a unit or symbol in the cell.\n" + or_skip(
                f"Remove the unit, or fit with the column in {option('categorical')} or {option('ignore')}"
            )
        return f"{shown} is not a number.\n{usual}{self.other_remedy}"

    def _ambiguous(self, text: str) -> bool:
        """Return whether the cell's one mark may be for decimals or thousands, in a file that has not shown which."""
        return self.decimal is None and bool(_EITHER_WAY.fullmatch(text)) and ("," in text or self.point_is_doubtful)
