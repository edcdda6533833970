"""This file spots a spreadsheet's totals row, which would otherwise pass for one very large observation."""

import re

import numpy as np

from kdeclf.numerics.arrays import Floats
from kdeclf.tables.batch import Batch

_WORD = r"(grand |sub-?)?(totals?|sum|summe|gesamt|totaal|totale)\b"
_TOTAL = re.compile(_WORD + r".{0,20}", re.IGNORECASE)
_BARE_TOTAL = re.compile(_WORD + r"( rows| result| general)?[\W\d]*", re.IGNORECASE)
_MEAN = re.compile(r"(mean|average|avg)\b.{0,20}", re.IGNORECASE)
_TOTAL_OR_MEAN = re.compile(f"{_TOTAL.pattern}|{_MEAN.pattern}", re.IGNORECASE)


class Totals:
    """This keeps running sums of the numeric columns, to compare the last row with."""

    def __init__(self) -> None:
        self._sums: Floats | None = None
        """This is 4 x columns: each column's sum, its count of numbers, its count of nonzero ones, its sum of squares.
        """
        self._last = np.empty(0)
        """This is each column's number in the last row, or NaN."""

    def add(self, batch: Batch) -> None:
        """Count a batch, which has the columns of the earlier ones."""
        columns = list(batch.cells.values())
        numeric = [place for place, column in enumerate(columns) if isinstance(column, np.ndarray)]
        values = np.array([columns[place] for place in numeric]).reshape(len(numeric), len(batch))
        self._last = np.full(len(columns), np.nan)
        self._last[numeric] = values[:, -1]
        missing = np.isnan(values)
        values[missing] = 0
        if self._sums is None:
            self._sums = np.zeros((4, len(columns)))
        counts = len(batch) - missing.sum(axis=1)
        self._sums[:, numeric] += values.sum(axis=1), counts, (values != 0).sum(axis=1), np.vecdot(values, values)

    def ends_in_total(self, fields: list[str], above: bytes) -> bool:
        """Return whether the last row, whose cells are `fields`, is a total or a mean of the other rows.

        `above` is some text before that row. A word such as Total that occurs there too is a real level.
        """
        words = set(filter(_TOTAL_OR_MEAN.fullmatch, map(str.strip, fields)))
        new_words = [word for word in words if word.encode() not in above]
        assert self._sums is not None
        present = ~np.isnan(self._last)
        last = self._last[present]
        sums, rows, nonzero, squares = self._sums[:, present]
        sums_above = sums - last
        adds_up = (np.abs(last - sums_above) <= 1e-3 * np.abs(sums_above)) & (last != 0) & (nonzero > 2)
        if not new_words and not adds_up.any():
            return False
        incomplete = not all(cell.strip() for cell in fields)
        # A row that is called a total is one if a column adds up, or if the word stands alone in an incomplete row.
        if any(map(_TOTAL.fullmatch, new_words)):
            return bool(adds_up.any() or (incomplete and above and any(map(_BARE_TOTAL.fullmatch, new_words))))
        # A row that is called a mean is one if every column agrees, more closely than by chance.
        spreads = np.sqrt((squares / rows - np.square(sums / rows)).clip(0))
        varied = spreads > 1e-6 * np.abs(last)
        tolerances = np.where(varied, np.minimum(0.01 * np.abs(last), 0.05 * spreads), 1e-6 * np.abs(last))
        agrees = np.abs(last - sums / rows) <= tolerances
        telling = varied.sum() + (last % 1 > 0).any() + incomplete > 1 and varied.any()
        if any(map(_MEAN.fullmatch, new_words)) and telling and rows.min() > 2 and agrees.all():
            return True
        # Any other row is a total if every column adds up, over too many rows for chance.
        all_add_up = adds_up.sum() >= 2 and (adds_up | (last == 0)).all()
        return bool(all_add_up and nonzero[adds_up].min() > (3 if incomplete else 8))
