"""This file reads several files as one `Table`, matched by column name. They are opened one at a time."""

import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, listed
from kdeclf.numerics.arrays import Ints
from kdeclf.options.reading import ReadOptions
from kdeclf.tables.batch import Batch, Origin, concatenated
from kdeclf.tables.cells import Cells, TextColumn
from kdeclf.tables.keys import Key
from kdeclf.tables.names import match_names
from kdeclf.tables.numerals import Numerals, cleaned, decimal_shown, is_either_way, read_number, split_amount
from kdeclf.tables.table import NoRows, Request, Table

Opener = Callable[[str], AbstractContextManager[Table]]
FILE_STEP = 2**40


@dataclass
class _JoinedOrigin(Origin):
    """This is the origin of rows from several files.

    A row's line is its file's position times FILE_STEP, plus its line in that file.
    """

    origins: list[Origin] = field(default_factory=list)

    def part(self, line: int) -> tuple[Origin, int]:
        return self.origins[line // FILE_STEP], line % FILE_STEP

    def cell(self, line: int, column: str | None = None) -> str:
        origin, line_in_file = self.part(line)
        return origin.cell(line_in_file, column)

    def places(self, lines: Ints) -> tuple[TextColumn, Ints]:
        files, lines_in_file = np.divmod(lines, FILE_STEP)
        for position, origin in enumerate(self.origins):
            lines_in_file[files == position] = origin.places(lines_in_file[files == position])[1]
        return TextColumn(files, [origin.name for origin in self.origins]), lines_in_file


class SeveralTables(Table):
    """This is several files, one below the other, as a table with the first file's columns."""

    def __init__(self, paths: Sequence[str], opener: Opener, stack: ExitStack) -> None:
        self._paths = paths
        self._open = opener
        self._first = first = stack.enter_context(opener(paths[0]))
        self.name = f"{first.name} and {counted(len(paths) - 1, 'more file')}"
        self.names = first.names
        self.options = first.options
        self.trailing = first.trailing
        self.categorical = set(first.categorical)

    def locate(self, wanted: Sequence[str], purpose: str) -> dict[str, int]:
        if lacking := set(wanted) - match_names(wanted, self.names).keys():
            for part in islice(self.parts(), 1, None):
                if match_names(sorted(lacking), part.names):
                    self._refuse_if_to_be_joined(part)
        return self._first.locate(wanted, purpose)

    def _refuse_if_to_be_joined(self, part: Table) -> None:
        """Stop if the file shares only an id column or so with the first, and each has columns of its own."""
        names = list(filter(None, self.names))
        shared = list(match_names(names, part.names))
        unshared = [len(names) - len(shared), len(list(filter(None, part.names))) - len(shared)]
        if shared and min(unshared) > 0 and max(unshared) > len(shared):
            raise DataError(
                f"{self._first.name} and {part.name} share only {listed(shared)}, so they seem to be tables to join.\n"
                "Several files are read one below the other, and need the same columns. Join them into one table first."
            )

    def parts(self) -> Iterator[Table]:
        yield from self._first.parts()
        for path in self._paths[1:]:
            with self._open(path) as table:
                yield from table.parts()

    def batches(self, request: Request) -> Iterator[Batch]:
        return (batch for part in self.parts() for batch in part.batches(self._for(part, request)))

    def _for(self, part: Table, request: Request) -> Request:
        """Return the request with its columns at the positions that they have in this file."""
        if part is self._first:
            return request
        wanted = request.as_spelled.items() | request.inferred.items()
        needed = sorted({self.names[position] for key, position in wanted if key not in request.optional})
        part.expect(needed)
        if len(match_names(needed, part.names)) < len(needed):
            self._refuse_if_to_be_joined(part)
        part.locate(needed, f"of those in {self._first.name}")
        places = match_names(self.names, part.names)
        return request.moved({position: places[name] for position, name in enumerate(self.names) if name in places})

    def whole(self, request: Request) -> Batch:
        read: list[tuple[str, Batch]] = []
        for path, part in zip(self._paths, self.parts(), strict=True):
            moved = self._for(part, request)
            if extra := sorted(set(filter(None, part.names)) - match_names(part.names, self.names).keys()):
                notices.warn(
                    "extra-columns", f"{part.name}: left out {listed(extra)}, which {self._first.name} does not have."
                )
            with suppress(NoRows):
                read.append((path, part.whole(moved)))
        if not read:
            raise NoRows(f"{self.name} have no data rows. Check the export that made them.")
        batches = [batch for _, batch in read]
        text_columns = {key: request.inferred[key] for key in _spelled(batches, request)}
        for path, batch in read:
            self._spell_again(path, batch, text_columns)
        return joined_batches(self.name, batches, request, self.options)

    def _spell_again(self, path: str, batch: Batch, columns: dict[Key, int]) -> None:
        """Read these columns of the batch again as text, if it has them as numbers. A pipe cannot be read again.

        A column that is text in one file is text in all, so that 1.10 stays 1.10.
        """
        to_reread = {key: position for key, position in columns.items() if isinstance(batch.cells[key], np.ndarray)}
        if to_reread and os.path.isfile(path):
            with notices.listening(notices.Listener()), self._open(path) as part:
                reread = part.whole(self._for(part, Request(verbatim=to_reread, totals=False)))
            batch.cells |= reread.cells if len(reread) == len(batch) else {}


def _spelled(batches: list[Batch], request: Request) -> list[Key]:
    """Return the inferred columns that every batch has, and that are text in at least one."""
    shared = (key for key in request.inferred if all(key in batch.cells for batch in batches))
    return [key for key in shared if any(isinstance(batch.cells[key], TextColumn) for batch in batches)]


def joined_batches(name: str, batches: list[Batch], request: Request, options: ReadOptions) -> Batch:
    """Return the batches of different files as one, with the columns that they share and one decimal mark."""
    shared = [key for key in batches[0].cells if all(key in each.cells for each in batches)]
    spelled = _spelled(batches, request)
    origin = _JoinedOrigin(name, numerals=_common_numerals([batch.origin.numerals for batch in batches], options))
    for position, batch in enumerate(batches):
        batch.cells = {key: batch.cells[key] for key in shared}
        if batch.origin.numerals.decimal not in (None, origin.numerals.decimal):
            batch.cells |= {
                key: _with_points(batch, key) for key in spelled if isinstance(batch.cells[key], TextColumn)
            }
        origin.origins.append(batch.origin)
        batch.origin = origin
        batch.lines = batch.lines + position * FILE_STEP
    return concatenated(batches)


def _common_numerals(by_file: list[Numerals], options: ReadOptions) -> Numerals:
    """Return how the joined files spell numbers. The decimal mark is a comma only if it is one in every file."""
    common = Numerals(options, ";" if any(numerals.point_is_doubtful for numerals in by_file) else ",")
    marks = {numerals.decimal for numerals in by_file}
    common.decimal = "," if marks == {","} else "." if marks != {None} else None
    return common


def _with_points(batch: Batch, key: Key) -> Cells:
    """Return a column of text from a file with decimal commas, with its numbers respelled with points."""
    column = batch.text(key)
    numerals = batch.origin.numerals
    amounts = {text: amount[0] for text in column.texts if (amount := split_amount(text))}
    # Only a cell such as 2,125 kg would be misread, and other columns with units of measure may be levels.
    if not any(map(is_either_way, amounts.values())) or "." in map(decimal_shown, amounts.values()):
        amounts = {}

    def with_point(text: str) -> str:
        if "," in text and math.isfinite(value := numerals.value(text)):
            return repr(value)
        digits = amounts.get(text, "")
        if re.search("[.,]", digits) and math.isfinite(value := read_number(digits, ",")):
            return cleaned(text).replace(digits, repr(value))
        return text

    return TextColumn(column.codes, list(map(with_point, column.texts)))
