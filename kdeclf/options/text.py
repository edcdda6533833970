"""This file makes text that people type, in a flag or in a cell, fit for comparing."""

import csv
import re
import unicodedata
from typing import Literal

from kdeclf.errors import OptionError
from kdeclf.messages.wording import quoted

_PIECE = re.compile(r".{1,1000}(?![^\x00-\u02ff])|.{1,1000}", re.DOTALL)
"""A piece ends before a Latin character where it can, so that no accent is parted from its letter."""


def normalised(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Return the text in this Unicode form.

    Long text is done in pieces, since the time grows with the square of the length of a run of combining marks.
    """
    if len(text) <= 1000:
        return unicodedata.normalize(form, text)
    return "".join(unicodedata.normalize(form, piece) for piece in _PIECE.findall(text))


def trimmed(text: str) -> str:
    """Return the text with its accents composed, and without spaces or invisible marks at its ends."""
    return text.strip() if text.isascii() else normalised("NFC", text).strip().strip("\ufeff\u200b")


def typed(argument: str) -> str:
    """Return a command-line argument as it was typed. Under an ASCII locale, Python escapes other letters as bytes."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")


def split_list(text: str | None) -> tuple[str, ...]:
    """Return the items of a list with commas. It is read as one CSV row, so that "a,b" can be quoted."""
    try:
        return tuple(trimmed(item) for item in next(csv.reader([text or ""], skipinitialspace=True)) if trimmed(item))
    except csv.Error:
        raise OptionError(f"{quoted(str(text))} is not a list. Separate its items with commas.") from None


def typed_list(argument: str | None) -> tuple[str, ...]:
    """Return the items of a command-line argument such as `A,B`, and no items for None."""
    return split_list(typed(argument or ""))
