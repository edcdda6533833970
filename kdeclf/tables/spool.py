"""This file keeps a table that is too long for memory in a temporary file, so that it can be gone through again."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import IO

from kdeclf.errors import DataError
from kdeclf.tables.batch import BadRows, Batch, Origin
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.table import NoRows, Request, Table
from kdeclf.tables.vectors import Vectors


def row_size(batch: Batch) -> float:
    """Return roughly how much memory a fit needs for one of the batch's rows, counted in numeric cells."""
    texts = (sum(map(len, each.texts)) for each in batch.cells.values() if isinstance(each, TextColumn))
    vectors = (each.values.shape[1] for each in batch.cells.values() if isinstance(each, Vectors))
    characters = sum(texts) / len(batch)
    # Text takes about a hundred coordinates, however long it is.
    return len(batch.cells) + min(characters / 2, 100 + characters / 20) + sum(vectors) / 3


class Spool(ExitStack):
    """A spool reads a table, and moves its batches to a temporary file if it proves too long. Iterating yields them."""

    def __init__(self, too_long: Callable[[int, float], bool], skip_bad_rows: bool) -> None:
        """`too_long` is given the number of rows so far, and the `row_size` of the first batch."""
        super().__init__()
        self._too_long = too_long
        self._skip = skip_bad_rows
        self.rows = 0
        self.row_size = 1.0
        self._waiting: list[Batch] = []
        self._origins: list[Origin] = []
        self.file: IO[bytes] | None = None

    def read(self, table: Table, request: Request) -> Batch | None:
        """Return the whole table, or None if it went to the temporary file."""
        try:
            batch = table.whole(replace(request, spill=self._spill))
        except NoRows:
            if self.file:
                return None
            raise
        self._waiting.clear()
        return None if self.file else batch

    def _spill(self, batch: Batch) -> bool:
        """Return whether the batch went to the file. Once the table is too long, the earlier batches go there too."""
        if not self.rows:
            self.row_size = row_size(batch)
        self.rows += len(batch)
        self._waiting.append(batch.copy())
        if not (self.file or self._too_long(self.rows, self.row_size)):
            return False
        try:
            self.file = self.file or self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            while self._waiting:
                oldest = self._waiting.pop(0)
                BadRows(self._skip).settle(oldest)
                # A file's batches share its origin, which goes on learning how numbers are spelled.
                self._origins.append(vars(oldest).pop("origin"))
                pickle.dump(oldest, self.file, pickle.HIGHEST_PROTOCOL)
            self.file.flush()
        except OSError as error:
            remedy = "Set TMPDIR to a folder with room for 8 bytes a cell."
            raise DataError(f"cannot keep the table in {tempfile.gettempdir()}: {error.strerror}.\n{remedy}") from None
        return True

    def __iter__(self) -> Iterator[Batch]:
        assert self.file
        self.file.seek(0)
        for origin in self._origins:
            batch: Batch = pickle.load(self.file)
            batch.origin = origin
            yield batch
