"""This file keeps the rows of highest score from a stream of batches, in memory that does not grow with the stream."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.tables.cells import Cells, TextColumn, as_text, stacked
from kdeclf.tables.extras import needed
from kdeclf.tables.parquet_times import holds_times

ROUNDING = 1e-12
"""Counts that fall short of the list's size by this share of it still fill the list."""


@dataclass(frozen=True)
class Entries:
    """These are some rows, with what ranks them."""

    scores: Floats
    positions: Ints
    """These are the rows' positions in the input. Of equal scores, the earlier row ranks higher."""
    counts: Floats
    """These say how many places on the list each row takes."""
    columns: list[Cells]

    def take(self, rows: Ints | Mask) -> "Entries":
        columns = [column[rows] for column in self.columns]
        return Entries(self.scores[rows], self.positions[rows], self.counts[rows], columns)


class Shortlist:
    """A shortlist keeps the best `size` of the rows that it is offered. It holds about twice as many at most."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._parts: list[Entries] = []
        self._held = 0.0
        self._lowest = -math.inf
        """No row with a lower score can make the list any more."""
        self._tied = 0.0
        """This counts the rows that have that very score, and were left out."""

    def offer(self, scores: Floats, positions: Ints, counts: Floats, columns_of: Callable[[Mask], list[Cells]]) -> None:
        """Consider these rows. `columns_of` is asked only for those that may make the list."""
        rows = np.flatnonzero(scores >= self._lowest)
        if not len(rows):
            return
        chosen = np.zeros(len(scores), bool)
        chosen[rows[self._cut(scores[rows], positions[rows], counts[rows])]] = True
        self._parts.append(Entries(scores[chosen], positions[chosen], counts[chosen], columns_of(chosen)))
        self._held += float(counts[chosen].sum())
        if self._held >= 2 * self._size:
            self._merge()

    def closed(self) -> tuple[Entries | None, float]:
        """Return the list, best first, and the count of the rows that tie with its last but were left out.

        The last row's count is cut to the places that were left. The list is None if no row was offered.
        """
        if not self._parts:
            return None, 0.0
        best = self._merge()
        excess = max(0.0, self._held - self._size)
        counts = np.append(best.counts[:-1], best.counts[-1] - excess)
        return replace(best, counts=counts), self._tied + excess

    def _merge(self) -> Entries:
        """Put the rows that are held in order, drop those that have been beaten, and return the others."""
        parts = self._parts
        every = Entries(
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.positions for part in parts]),
            np.concatenate([part.counts for part in parts]),
            [_joined(list(pieces)) for pieces in zip(*(part.columns for part in parts), strict=True)],
        )
        best = every.take(self._cut(every.scores, every.positions, every.counts))
        self._parts = [best]
        self._held = float(best.counts.sum())
        return best

    def _cut(self, scores: Floats, positions: Ints, counts: Floats) -> Ints:
        """Return the rows that would be the list if there were no others, best first. A full list raises the bar."""
        order = np.lexsort([positions, -scores])
        last = int(counts[order].cumsum().searchsorted(self._size * (1 - ROUNDING)))
        if last >= len(order):
            return order
        lowest = float(scores[order[last]])
        if lowest > self._lowest:
            self._lowest = lowest
            self._tied = 0.0
        beaten = order[last + 1 :]
        self._tied += float(counts[beaten][scores[beaten] == lowest].sum())
        return order[: last + 1]


def _joined(pieces: list[Cells]) -> Cells:
    """Return one column from its pieces.

    Unlike `stacked`, this keeps the source's original values behind copied cells.
    """
    if all(getattr(piece, "original", None) is None for piece in pieces):
        return stacked(pieces)
    columns = [as_text(piece) for piece in pieces]
    starts = np.cumsum([0, *(len(column.texts) for column in columns[:-1])])
    codes = np.concatenate([column.codes + start for column, start in zip(columns, starts, strict=True)])
    return TextColumn(codes, [text for column in columns for text in column.texts], _originals(columns))


def _originals(columns: list[TextColumn]) -> Any:
    """Return the original values behind all these columns' texts: in Arrow's type if they share one, or as objects."""
    arrow_types = {getattr(column.original, "type", None) for column in columns}
    if len(arrow_types) == 1 and None not in arrow_types:
        return needed("pyarrow", "copying typed columns").concat_arrays([column.original for column in columns])
    values: list[object] = []
    for column in columns:
        if column.original is None or holds_times(column):
            values += [text or None for text in column.texts]
        else:
            values += column.original.tolist()
    return np.fromiter(values, object)
