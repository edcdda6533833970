"""Spotting a spreadsheet's totals row, which would otherwise pass for one very large observation."""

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
    """Running sums of the numeric columns, to compare the last row with."""

    def __init__(self) -> None:
        self._sums: Floats | None = None
        """For each column: the sum of its numbers, their count, the count of those but zero, and the sum of squares."""
        self._last = np.empty(0)
        """Each column's number in the last row, or NaN."""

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
        """`fields` is the last row and `above` some text before it, where a real category would recur."""
        words = set(filter(_TOTAL_OR_MEAN.fullmatch, map(str.strip, fields)))
        fresh = [word for word in words if word.encode() not in above]
        assert self._sums is not None
        present = ~np.isnan(self._last)
        last = self._last[present]
        sums, rows, nonzero, squares = self._sums[:, present]
        others = sums - last
        adds_up = (np.abs(last - others) <= 1e-3 * np.abs(others)) & (last != 0) & (nonzero > 2)
        if not fresh and not adds_up.any():
            return False
        incomplete = not all(cell.strip() for cell in fields)
        # Called a total: one column adds up, or the word stands alone in an incomplete row.
        if any(map(_TOTAL.fullmatch, fresh)):
            return bool(adds_up.any() or (incomplete and above and any(map(_BARE_TOTAL.fullmatch, fresh))))
        # Called a mean: every column agrees, more closely than an ordinary row would by chance.
        spreads = np.sqrt((squares / rows - np.square(sums / rows)).clip(0))
        varied = spreads > 1e-6 * np.abs(last)
        agrees = np.abs(last - sums / rows) <= np.where(
            varied, np.minimum(0.01 * np.abs(last), 0.05 * spreads), 1e-6 * np.abs(last)
        )
        telling = varied.sum() + (last % 1 > 0).any() + incomplete > 1 and varied.any()
        if any(map(_MEAN.fullmatch, fresh)) and telling and rows.min() > 2 and agrees.all():
            return True
        # Not called anything: every column adds up, over too many rows for chance.
        every = adds_up.sum() >= 2 and (adds_up | (last == 0)).all()
        return bool(every and nonzero[adds_up].min() > (3 if incomplete else 8))
