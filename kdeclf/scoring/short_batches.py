"""This file joins the short batches of a pausing pipe, so that its rows get the warnings that a file's would."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from kdeclf.model.decisions import Decisions
from kdeclf.numerics.arrays import Floats
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import Cells, stacked

ENOUGH_ROWS = 64
"""A batch of this many rows is long enough to be diagnosed."""


class _Seen(NamedTuple):
    """These are the arguments of `Diagnostics.see`."""

    batch: Batch
    columns: Mapping[str, Cells]
    matrix: Floats
    decisions: Decisions


class ShortBatches:
    """This hands batches on to `see` in order, with runs of short ones joined.

    A single row shows no drift, and costs about as much to diagnose as a batch does.
    """

    def __init__(self, see: Callable[[Batch, Mapping[str, Cells], Floats, Decisions], None]) -> None:
        self._see = see
        self._waiting: list[_Seen] = []
        self._rows = 0

    def add(self, batch: Batch, columns: Mapping[str, Cells], matrix: Floats, decisions: Decisions) -> None:
        if self._waiting and (len(batch) >= ENOUGH_ROWS or not _are_alike(self._waiting[0].batch, batch)):
            self.hand_on()
        self._waiting.append(_Seen(batch, columns, matrix, decisions))
        self._rows += len(batch)
        if self._rows >= ENOUGH_ROWS:
            self.hand_on()

    def hand_on(self) -> None:
        """Hand on the batches that are waiting."""
        if self._waiting:
            self._see(*(_joined(self._waiting) if len(self._waiting) > 1 else self._waiting[0]))
        self._waiting = []
        self._rows = 0


def _are_alike(first: Batch, second: Batch) -> bool:
    return first.origin is second.origin and first.cells.keys() == second.cells.keys()


def _joined(parts: list[_Seen]) -> _Seen:
    first = parts[0]
    cells = {key: stacked([part.batch.cells[key] for part in parts]) for key in first.batch.cells}
    batch = Batch(first.batch.origin, np.concatenate([part.batch.lines for part in parts]), cells)
    batch.bad = np.concatenate([part.batch.bad for part in parts])
    columns = {name: stacked([part.columns[name] for part in parts]) for name in first.columns}
    matrix = np.concatenate([part.matrix for part in parts])
    return _Seen(batch, columns, matrix, Decisions.joined([part.decisions for part in parts]))
