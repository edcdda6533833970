"""Spotting a spreadsheet's totals row, which would otherwise pass for one very large observation."""

import re

import numpy as np

from kdeclf.tables.batch import Batch, Words

_WORD = r"(grand |sub-?)?(totals?|sum|summe|gesamt|totaal|totale)\b"
_TOTAL = re.compile(_WORD + r".{0,20}", re.IGNORECASE)
_BARE_TOTAL = re.compile(_WORD + r"( rows| result| general)?[\W\d]*", re.IGNORECASE)
_MEAN = re.compile(r"(mean|average|avg)\b.{0,20}", re.IGNORECASE)


class Totals:
    """Running sums of the numeric columns, to compare the last row with."""

    def __init__(self) -> None:
        self._sums: dict[str, np.ndarray] = {}
        self._last: dict[str, float] = {}

    def add(self, batch: Batch) -> None:
        self._last = {}
        for name, column in batch.cells.items():
            if not isinstance(column, Words):
                present = column[~np.isnan(column)] if np.isnan(column.sum()) else column
                seen = np.array([present.sum(), len(present), np.count_nonzero(present != 0)])
                self._sums[name] = self._sums.get(name, 0) + seen
                if not np.isnan(column[-1]):
                    self._last[name] = float(column[-1])

    def ends_in_total(self, fields: list[str], above: bytes) -> bool:
        """`fields` is the last row and `above` some text before it, where a real category would recur."""
        fresh = [cell.strip() for cell in fields if cell.strip().encode() not in above]
        last = np.array(list(self._last.values()))
        sums, rows, nonzero = np.array([self._sums[name] for name in self._last]).reshape(-1, 3).T
        adds_up = np.isclose(last, sums - last, rtol=1e-3, atol=0) & (last != 0) & (nonzero > 2)
        averages = np.isclose(last, sums / rows, rtol=1e-2, atol=0)
        has_gap = not all(cell.strip() for cell in fields)
        if any(map(_TOTAL.fullmatch, fresh)):
            return bool(adds_up.any() or (has_gap and above and any(map(_BARE_TOTAL.fullmatch, fresh))))
        if any(map(_MEAN.fullmatch, fresh)) and len(last) and averages.all() and rows.min() > 2:
            return True
        # Without the word, small whole numbers can add up by chance.
        return bool(
            adds_up.sum() >= 2 and (adds_up | (last == 0)).all() and nonzero[adds_up].min() > (3 if has_gap else 8)
        )
