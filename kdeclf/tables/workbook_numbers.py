"""This file decides which columns of text go into a workbook as numbers. One does only if that changes no cell."""

import re
from collections.abc import Iterator

from kdeclf.tables.cells import TextColumn
from kdeclf.tables.numerals import MISSING, is_either_way
from kdeclf.tables.parquet_times import holds_times

GENERAL = "General"
WITH_POINT = "0.0##############"
"""These are Excel's number formats that show two as 2 and as 2.0. Both show 2.25 as it is."""
MOST_DIGITS = 15
"""Excel shows no more digits than this."""
LARGEST_ROUNDED = 1e9
"""Below this size, the digits that Excel stores but does not show are under a millionth."""
_NUMBER = re.compile(r"-?(?P<whole>0|[1-9][0-9]*)(\.(?P<decimals>[0-9]{1,30}))?(?P<exponent>e[-+][0-9]{2})?")


def formats_showing(text: str) -> set[str]:
    """Return the number formats under which the text's value is spelled as the text is.

    >>> sorted(formats_showing("3.10")), sorted(formats_showing("007"))
    (['0.00'], [])
    """
    parts = _NUMBER.fullmatch(text)
    if not parts:
        return set()
    value = float(text)
    decimals = parts["decimals"] or ""
    all_shown = len((parts["whole"] + decimals).lstrip("0")) <= MOST_DIGITS
    formats = set()
    if all_shown or abs(value) < LARGEST_ROUNDED:
        if text == repr(value).removesuffix(".0"):
            formats.add(GENERAL)
        if text == repr(value):
            formats.add(WITH_POINT)
    if all_shown and decimals and not parts["exponent"]:
        formats.add("0." + "0" * len(decimals))
    return formats


class ColumnNumbers:
    """This finds the number format, if any, that shows all of a column's cells as they are spelled.

    One format gives each number one spelling, so cells such as 3.1 and 3.10 can never become the same.
    """

    def __init__(self, whole_only: bool) -> None:
        """With `whole_only`, a cell with a decimal point keeps the column text.

        That is for labels, since a table may show only some of the classes.
        """
        self._whole_only = whole_only
        self._formats: set[str] | None = None
        self._has_point = False
        self._point_is_decimal = False

    def add(self, column: TextColumn) -> None:
        """Take account of one batch of the column."""
        for text, source in _with_sources(column):
            if self._formats == set():
                return
            if isinstance(source, float) or _stays_text(text, source):
                continue
            has_point = "." in text
            formats = set() if has_point and self._whole_only else formats_showing(text)
            self._formats = formats if self._formats is None else self._formats & formats
            self._has_point |= has_point
            self._point_is_decimal |= has_point and (source is not None or not is_either_way(text.lstrip("-")))

    @property
    def number_format(self) -> str | None:
        """Return the format for the cells that were added, or None if they are to stay text."""
        if self._formats is None:
            return GENERAL
        # In a column of only such cells as 1.234, the point may mark thousands.
        if not self._formats or (self._has_point and not self._point_is_decimal):
            return None
        if GENERAL in self._formats:
            return GENERAL
        return min(self._formats, key=len)

    def values(self, column: TextColumn) -> list[str | float]:
        """Return the value of each row of a batch, once all the batches have been added."""
        as_numbers = self.number_format is not None
        distinct = [
            float(text) if as_numbers and not _stays_text(text, source) else text
            for text, source in _with_sources(column)
        ]
        return [distinct[code] for code in column.codes.tolist()]


def _with_sources(column: TextColumn) -> Iterator[tuple[str, object]]:
    """Return each distinct text with the stored value behind it, which is None in a format without data types."""
    if column.original is None:
        return ((text, None) for text in column.texts)
    if holds_times(column):
        return ((text, text) for text in column.texts)
    return zip(column.texts, column.original.tolist(), strict=True)


def _stays_text(text: str, source: object) -> bool:
    """Return whether the cell is text whatever its column is: its source says so, or it is missing or infinite."""
    return type(source) is str or text.strip().lower() in MISSING or text in ("inf", "-inf")
