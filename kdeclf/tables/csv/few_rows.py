"""This file reads the cells of a few rows without pandas, whose every call costs more than scoring a row does."""

import csv
import io
import re
from collections.abc import Collection, Sequence

import numpy as np

from kdeclf.tables.cells import TextColumn
from kdeclf.tables.csv.layout import Layout

MOST_BYTES = 2**12
"""Pandas is quicker on a block of more bytes than this."""
_NUMBERS = {mark: re.compile(rf"-?\d{{1,15}}(?:[{mark}]\d++)?(?:[eE][-+]?[0-7]?\d)?", re.ASCII) for mark in ".,"}
"""For each decimal mark, this matches plain numbers within the limit on size. Others go through `Numerals.value`."""


def split_columns(data: bytes, layout: Layout) -> list[tuple[str, ...]]:
    """Return the cells of a block of regular CSV, column by column."""
    rows = csv.reader(io.StringIO(data.decode(), newline=""), delimiter=layout.sep, skipinitialspace=layout.spaced)
    return list(zip(*(row or [""] for row in rows), strict=False))


def text_of(cells: Sequence[str]) -> TextColumn:
    """Return the cells as a column of text."""
    places: dict[str, int] = {}
    codes = [places.setdefault(cell, len(places)) for cell in cells]
    return TextColumn(np.array(codes), list(places))


def plain_numbers(cells: Sequence[str], decimal: str, missing: Collection[str]) -> list[float] | None:
    """Return the cells as numbers, with NaN for the `missing` ones, or None if any is not plainly either."""
    numbers = []
    for cell in cells:
        if cell in missing:
            numbers.append(float("nan"))
        elif _NUMBERS[decimal].fullmatch(cell):
            numbers.append(float(cell.replace(",", ".")))
        else:
            return None
    return numbers
