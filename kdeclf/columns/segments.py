"""This file cuts the column named in `--by` into segments, which are its levels, calendar periods or ranges."""

import math
from bisect import bisect
from collections.abc import Callable, Collection
from itertools import pairwise

import numpy as np
import pandas as pd

from kdeclf.columns.amounts import Amounts
from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Role
from kdeclf.columns.schema import Schema
from kdeclf.columns.timestamps import Elapsed
from kdeclf.errors import DataError
from kdeclf.messages.wording import listed, option, quoted
from kdeclf.options.text import trimmed
from kdeclf.tables import dates
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import TextColumn, Timestamps, as_text
from kdeclf.tables.keys import Key
from kdeclf.tables.names import folded, number_of
from kdeclf.tables.numerals import has_leading_zero

MOST_SEGMENTS = 1000
RANGES = 10
"""A column of many numbers is cut into this many ranges."""
SAMPLED = 4096
"""The cuts are chosen from at most this many distinct cells."""
FEW = 24
"""Dates are cut into at most this many periods, unless those are years, and up to this many numbers stay levels.

It allows for two years of months, or a day's hours.
"""
PERIODS = ("%Y-%m-%d", "%G-W%V", "%Y-%m", "%Y-Q{}", "%Y")
"""These strftime patterns name a day, a week, a month, a quarter and a year. The quarter's number replaces {}."""


class Segmenter:
    """A segmenter reads one column batch by batch, and then names the segment of each cell.

    The cuts are chosen from the distinct cells of lowest hash, so neither batches nor the order of rows can change
    them.
    """

    def __init__(self, name: str, schema: Schema) -> None:
        columns = [each for each in (*schema.columns, schema.clock) if each and folded(each.name) == folded(name)]
        date_column = next((each for each in columns if isinstance(each, Elapsed)), None)
        self.name = name
        self._has_levels = any(each.role in (Role.CATEGORICAL, Role.GROUP) for each in columns)
        self._amounts = next((each for each in columns if isinstance(each, Amounts)), None)
        self._categories = next((each for each in columns if isinstance(each, Categories)), None)
        self._order = date_column.order if date_column else None
        self._spelling = date_column.spelling if date_column else None
        self._sample = np.empty(0, object)
        self._missing = {""}

    def read(self, batch: Batch, key: Key) -> TextColumn:
        """Return the batch's cells with one spelling for each number and known level, and add them to the sample."""
        numerals = batch.origin.numerals
        cells = batch.cells[key]
        if self._amounts:
            cells = self._amounts.parse(batch, key).values
        column = cells.with_zones() if isinstance(cells, Timestamps) else as_text(cells)

        def plain(text: str) -> str:
            if trimmed(text) in numerals.declared_missing:
                self._missing.add(trimmed(text))
                return ""
            if level := self._categories and self._categories.respelled(text):
                return level
            number = numerals.value(text)
            if abs(number) < 2**53 and not (has_leading_zero(text) or self._spelling):
                return repr(number + 0.0).removesuffix(".0")
            if math.isnan(number):
                self._missing.add(trimmed(text))
            return trimmed(text)

        column = TextColumn(column.codes, list(map(plain, column.texts)))
        texts = pd.unique(np.append(self._sample, np.array(column.texts, object)))
        self._sample = texts[pd.util.hash_array(texts, categorize=False).argsort()[:SAMPLED]]
        words = (text for text in self._sample if not (number_of(text) is not None or self._is_date(text)))
        self.limit({folded(text): text for text in words}.values())
        return column

    def limit(self, names: Collection[str]) -> None:
        """Raise a DataError if there are too many of these names of segments."""
        if len(names) > MOST_SEGMENTS:
            raise DataError(
                f"{option('by')}: {quoted(self.name)} makes over the limit of {MOST_SEGMENTS:,} segments, such as "
                f"{listed(sorted(names), 3)}.\nName a column of fewer values, of plain numbers or of YYYY-MM-DD dates."
            )

    def _is_date(self, text: str) -> bool:
        return dates.is_date(text, self._spelling) or math.isfinite(dates.read(text, self._order, self._spelling)[0])

    def namer(self) -> Callable[[str], str]:
        """Return a function that names the segment of a cell, as `read` gave it.

        A cell that belongs to no period or range is a segment by itself.
        """
        texts = sorted(set(self._sample) - self._missing)
        numbers = sorted(float(text) for text in texts if _is_plain_number(text))
        cut: Callable[[str], str | None] = lambda _: None  # noqa: E731
        if not self._spelling and texts and all(dates.is_date(text, dates.GUESSED_SPELLINGS[0]) for text in texts):
            self._spelling = dates.GUESSED_SPELLINGS[0]
        mostly_dates = sum(map(self._is_date, texts)) > len(texts) / 2
        if mostly_dates:
            orders_shown = {dates.read(text, None, self._spelling)[2] for text in texts} & {0, 1}
            if len(orders_shown) == 1:
                self._order = dates.ORDERS[orders_shown.pop()]
            form = self._finest_form(texts)
            cut = lambda text: self._period(text, form)  # noqa: E731
        elif len(numbers) > FEW and not self._has_levels:
            cut = _ranges(numbers)
        mostly_numbers = sum(number_of(text) is not None for text in texts) > len(texts) / 2
        # NA may be a level, but not among numbers or dates.
        missing = self._missing if mostly_dates or mostly_numbers else {""}
        spellings = {folded(text): text for text in sorted(self._sample, reverse=True)}
        return lambda text: "(missing)" if text in missing else cut(text) or spellings.get(folded(text), text)

    def _finest_form(self, texts: list[str]) -> str:
        """Return the first of PERIODS that cuts these dates into at most FEW segments, or else that of years."""
        days = {self._period(text, PERIODS[0]) for text in texts}
        # A month, such as 2024-03, is read as its first day.
        forms = PERIODS[2:] if all(day.endswith("-01") for day in days if day) else PERIODS
        for form in forms:
            periods = {self._period(text, form) for text in texts} - {None}
            if len(periods) <= FEW:
                return form
        return "%Y"

    def _period(self, text: str, form: str) -> str | None:
        """Return the name of the period that holds this date, in the date's own time zone, or None if it is no date."""
        seconds, offset, _ = dates.read(text, self._order, self._spelling)
        if not math.isfinite(seconds):
            return None
        local_seconds = seconds + (offset if math.isfinite(offset) else 0)
        day = np.datetime64(int(local_seconds // 86400), "D").item()
        quarter = (day.month + 2) // 3
        return str(day.strftime(form)).format(quarter)


def _is_plain_number(text: str) -> bool:
    return number_of(text) is not None and "," not in text and not has_leading_zero(text) and math.isfinite(float(text))


def _ranges(numbers: list[float]) -> Callable[[str], str | None]:
    """Return a function that names the range of a cell, or gives None for a cell that is no plain number.

    The edges are quantiles of these distinct numbers. Each is rounded by at most a quarter of the way to the next.
    """
    quantiles = np.quantile(numbers, np.linspace(0, 1, RANGES + 1), method="nearest")
    steps = np.diff(quantiles)
    half_steps = np.minimum(steps[1:], steps[:-1]).clip(1e-300) / 2
    decimals = [-math.floor(math.log10(half_step)) for half_step in half_steps]
    # Adding zero turns -0.0 into 0.0.
    edges = [round(float(edge), places) + 0.0 for edge, places in zip(quantiles[1:], decimals, strict=False)]
    ends = [f"{edge:.15g}" for edge in edges]
    names = [f"under {ends[0]}", *(f"{low} to under {high}" for low, high in pairwise(ends)), f"{ends[-1]} and over"]
    return lambda text: names[bisect(edges, float(text))] if _is_plain_number(text) else None
