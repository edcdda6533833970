"""Spotting a spreadsheet's totals row, which would otherwise pass for one very large observation."""

import re

import numpy as np

from kdeclf.tables.batch import Batch
from kdeclf.tables.keys import Key

_WORD = r"(grand |sub-?)?(totals?|sum|summe|gesamt|totaal|totale)\b"
_TOTAL = re.compile(_WORD + r".{0,20}", re.IGNORECASE)
_BARE_TOTAL = re.compile(_WORD + r"( rows| result| general)?[\W\d]*", re.IGNORECASE)
_MEAN = re.compile(r"(mean|average|avg)\b.{0,20}", re.IGNORECASE)


class Totals:
    """Running sums of the numeric columns, to compare the last row with."""

    def __init__(self) -> None:
        self._sums: dict[Key, np.ndarray] = {}
        self._last: dict[Key, float] = {}

    def add(self, batch: Batch) -> None:
        self._last = {}
        for key, column in batch.cells.items():
            if isinstance(column, np.ndarray):
                present = column[~np.isnan(column)] if np.isnan(column.sum()) else column
                seen = np.array([present.sum(), len(present), np.count_nonzero(present != 0), present @ present])
                self._sums[key] = self._sums.get(key, 0) + seen
                if not np.isnan(column[-1]):
                    self._last[key] = float(column[-1])

    def ends_in_total(self, fields: list[str], above: bytes) -> bool:
        """`fields` is the last row and `above` some text before it, where a real category would recur."""
        words = {cell for cell in map(str.strip, fields) if _TOTAL.fullmatch(cell) or _MEAN.fullmatch(cell)}
        fresh = [word for word in words if word.encode() not in above]
        last = np.array(list(self._last.values()))
        sums, rows, nonzero, squares = np.array([self._sums[key] for key in self._last]).reshape(-1, 4).T
        adds_up = np.isclose(last, sums - last, rtol=1e-3, atol=0) & (last != 0) & (nonzero > 2)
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
