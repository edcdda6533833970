"""Cutting any column into segments: its levels, calendar periods or ranges."""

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

MOST_SEGMENTS, RANGES, SAMPLED = 1000, 10, 4096
FEW = 24
"""The most periods, and the most numbers that stay levels: two years of months, or a day's hours."""
PERIODS = ("%Y-%m-%d", "%G-W%V", "%Y-%m", "%Y-Q{}", "%Y")


class Segmenter:
    """Cuts are chosen on the distinct cells of lowest hash, which neither batches nor row order can change."""

    def __init__(self, name: str, schema: Schema) -> None:
        known = [each for each in (*schema.columns, schema.clock) if each and folded(each.name) == folded(name)]
        clock = next((each for each in known if isinstance(each, Elapsed)), None)
        self.name, self._levels = name, any(each.role in (Role.CATEGORICAL, Role.GROUP) for each in known)
        self._amounts = next((each for each in known if isinstance(each, Amounts)), None)
        self._categories = next((each for each in known if isinstance(each, Categories)), None)
        self._order, self._spelling = (clock.order, clock.spelling) if clock else (None, None)
        self._sample, self._missing = np.empty(0, object), {""}

    def read(self, batch: Batch, key: Key) -> TextColumn:
        """The cells, with each number in one spelling."""
        numerals, cells = batch.origin.numerals, batch.cells[key]
        if self._amounts:
            cells = self._amounts.parse(batch, key).values
        column = cells.with_zones() if isinstance(cells, Timestamps) else as_text(cells)

        def plain(text: str) -> str:
            if trimmed(text) in numerals.declared_missing:
                self._missing.add(trimmed(text))
                return ""
            if level := self._categories and self._categories.respelled(text):
                return level
            if abs(number := numerals.value(text)) < 2**53 and not (has_leading_zero(text) or self._spelling):
                return repr(number + 0.0).removesuffix(".0")
            self._missing.update([trimmed(text)] * math.isnan(number))
            return trimmed(text)

        column = TextColumn(column.codes, list(map(plain, column.texts)))
        texts = pd.unique(np.append(self._sample, np.array(column.texts, object)))
        self._sample = texts[pd.util.hash_array(texts, categorize=False).argsort()[:SAMPLED]]
        words = (text for text in self._sample if not (number_of(text) is not None or self._is_date(text)))
        self.limit({folded(text): text for text in words}.values())
        return column

    def limit(self, names: Collection[str]) -> None:
        if len(names) > MOST_SEGMENTS:
            raise DataError(
                f"{option('by')}: {quoted(self.name)} makes over the limit of {MOST_SEGMENTS:,} segments, such as "
                f"{listed(sorted(names), 3)}.\nName a column of fewer values, of plain numbers or of YYYY-MM-DD dates."
            )

    def _is_date(self, text: str) -> bool:
        return dates.is_date(text, self._spelling) or math.isfinite(dates.read(text, self._order, self._spelling)[0])

    def namer(self) -> Callable[[str], str]:
        """From a cell as `read` gave it to its segment. A cell that cannot be cut is a level."""
        texts = sorted(set(self._sample) - self._missing)
        numbers = sorted(float(text) for text in texts if _is_amount(text))
        cut: Callable[[str], str | None] = lambda _: None  # noqa: E731
        if not self._spelling and texts and all(dates.is_date(text, dates.GUESSED_SPELLINGS[0]) for text in texts):
            self._spelling = dates.GUESSED_SPELLINGS[0]
        if timed := sum(map(self._is_date, texts)) > len(texts) / 2:
            shown = {dates.read(text, None, self._spelling)[2] for text in texts} & {0, 1}
            self._order = dates.ORDERS[shown.pop()] if len(shown) == 1 else self._order
            days = {self._period(text, PERIODS[0]) for text in texts}
            # A month, such as 2024-03, is read as its first day.
            forms = PERIODS[2:] if all(day.endswith("-01") for day in days if day) else PERIODS
            form = next((f for f in forms if len({self._period(text, f) for text in texts} - {None}) <= FEW), "%Y")
            cut = lambda text: self._period(text, form)  # noqa: E731
        elif len(numbers) > FEW and not self._levels:
            cut = _ranges(numbers)
        # NA may be a level, but not among numbers or dates.
        missing = self._missing if timed or sum(number_of(t) is not None for t in texts) > len(texts) / 2 else {""}
        spellings = {folded(text): text for text in sorted(self._sample, reverse=True)}
        return lambda text: "(missing)" if text in missing else cut(text) or spellings.get(folded(text), text)

    def _period(self, text: str, form: str) -> str | None:
        """By the clock as written."""
        seconds, offset, _ = dates.read(text, self._order, self._spelling)
        if not math.isfinite(seconds):
            return None
        day = np.datetime64(int((seconds + (offset if math.isfinite(offset) else 0)) // 86400), "D").item()
        return str(day.strftime(form)).format((day.month + 2) // 3)


def _is_amount(text: str) -> bool:
    return number_of(text) is not None and "," not in text and not has_leading_zero(text) and math.isfinite(float(text))


def _ranges(numbers: list[float]) -> Callable[[str], str | None]:
    """At quantiles of the distinct values, each rounded by at most a quarter of the way to the next."""
    marks = np.quantile(numbers, np.linspace(0, 1, RANGES + 1), method="nearest")
    room = np.minimum(np.diff(marks)[1:], np.diff(marks)[:-1]).clip(1e-300) / 2
    edges = [round(float(mark), -math.floor(math.log10(gap))) + 0.0 for mark, gap in zip(marks[1:], room, strict=False)]
    ends = [f"{edge:.15g}" for edge in edges]
    names = [f"under {ends[0]}", *(f"{low} to under {high}" for low, high in pairwise(ends)), f"{ends[-1]} and over"]
    return lambda text: names[bisect(edges, float(text))] if _is_amount(text) else None
