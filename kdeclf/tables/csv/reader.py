"""This file reads delimited text as a `Table`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np

from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.numerics.threads import map_ahead
from kdeclf.options.reading import WHITESPACE, ReadOptions
from kdeclf.tables.batch import Batch, Origin, concatenated
from kdeclf.tables.cells import Cells, TextColumn
from kdeclf.tables.csv.blocks import Block, read_blocks
from kdeclf.tables.csv.layout import PREAMBLE, find_layout
from kdeclf.tables.csv.original import OriginalCsv
from kdeclf.tables.csv.parsing import Parser
from kdeclf.tables.csv.stream import LINE_END, TextStream, count_lines
from kdeclf.tables.csv.totals import Totals
from kdeclf.tables.csv.whitespace import single_spaced
from kdeclf.tables.names import match_names
from kdeclf.tables.numerals import Numerals, resembles_number
from kdeclf.tables.table import Request, Table
from kdeclf.tables.vectors import Vectors

MOST_PADDING = 2**25
"""A table that is held whole may have this many cells in its ragged rows."""
TOTALS_ROW = "this looks like a totals row.\nDelete the line, or pass --on-bad-rows skip."
TOTALS_PATIENCE = 1.0
"""A row that looks like a totals row waits this many seconds, to see whether the pipe ends there."""
RECALLED_BYTES = 2**16
"""This much of a pipe's earlier text is searched for a word such as Total."""
REORDERED = (
    "the header is repeated with its columns in another order.\nName the files one by one instead of joining them."
)


class CsvTable(Table):
    """This is a table of delimited text. Its layout is found when it is opened, and its rows are read on demand."""

    def __init__(
        self, stream: TextStream, options: ReadOptions, expected: Sequence[str] = (), origin: Origin | None = None
    ) -> None:
        """`expected` are column names that help to find the header."""
        if options.sep == WHITESPACE:
            stream = single_spaced(stream)
            options = replace(options, sep=" ")
        self.options = options
        self._stream = stream
        self._first_words = LINE_END.split(stream.pending[:10_000])[0].decode(errors="ignore").split()
        preamble = PREAMBLE.match(stream.pending)
        self._layout = find_layout(stream, options, expected)
        self.name = stream.name
        self.names = self._layout.names
        self.trailing = self._layout.trailing
        self.separator = ";" if self._layout.sep == ";" else ","
        self.titled = self._layout.header_line > 1 + count_lines(preamble[0] if preamble else b"")
        self._kept_blocks: list[Block] = []
        self._origin = origin or Origin(self.name)
        self._origin.numerals = Numerals(options, self._layout.sep)
        self._origin.names = self.names
        self._origin.longer_header = max(self._layout.likely_rows, options.header_rows + 1)

    @property
    def keeps_text(self) -> bool:
        """Return whether this is a CSV file that was opened with `keep_text`, and not another format read as CSV."""
        return self._stream.kept is not None

    def original(self) -> OriginalCsv | None:
        """Return the file's own text, once every row has been read, or None if its rows cannot be copied.

        They can be copied if the header is one row, no row is skipped as bad, and no stray quote was mended.
        """
        regular = self.options.header and self.options.header_rows == 1 and not self.options.skip_bad_rows
        if self._stream.kept is None or not regular or any(block.requoted for block in self._kept_blocks):
            return None
        return OriginalCsv(b"".join(self._stream.kept), self._layout, self._kept_blocks)

    def batches(self, request: Request) -> Iterator[Batch]:
        if self._stream.pipe:
            return self._as_they_arrive(request)
        return (batch for _, batch in self._parsed(request))

    def _as_they_arrive(self, request: Request) -> Iterator[Batch]:
        """Yield each batch of a pipe before the next is read, since its writer may be waiting for the answers."""
        totals = Totals()
        parser = Parser(self._layout, self._origin.numerals, request)
        recent = b""
        answered_total = None
        for block in read_blocks(self._stream, self._layout, request.batch_rows, request.bare_rows):
            batch = self._batch(block, *parser.finish(parser.parse_live(block.data)), request)
            totals.add(batch)
            recent = recent[-RECALLED_BYTES:] + block.data
            answered_total = None
            if request.totals and block.latest and totals.ends_in_total(block.last_fields, recent[: -block.last_size]):
                if self._stream.ends_within(TOTALS_PATIENCE):
                    batch.flag(batch.lines == batch.lines[-1], lambda _: TOTALS_ROW)
                elif not batch.bad[-1]:
                    answered_total = self._origin.cell(int(batch.lines[-1]))
            yield batch
            self._stream.show_progress(request.stage)
        if answered_total and not self.options.skip_bad_rows:
            raise DataError(f"{answered_total}: {TOTALS_ROW}")
        if answered_total:
            notices.warn(
                "totals-row", f"{answered_total} looks like a totals row, but was answered before the end came."
            )

    def whole(self, request: Request) -> Batch:
        """Return every row as one batch. A column that is text in one block is read again as text in the others."""
        parts = []
        parser = Parser(self._layout, self._origin.numerals, request)
        padding = 0
        for block, batch in self._parsed(request):
            if request.spill(batch):
                continue
            bulky = any(isinstance(cells, Vectors) for cells in batch.cells.values())
            parts.append((None if bulky else block.data, batch))
            padding += int(block.ragged.sum()) * len(self.names)
            if batch.fault and padding > MOST_PADDING:
                raise DataError(batch.fault[1].partition("\n")[0] + "\nToo many rows are ragged to be skipped.")
            if batch.fault and not self.options.skip_bad_rows:
                break
        if not parts:
            raise self.no_rows()
        text_keys = {key for _, batch in parts for key, column in batch.cells.items() if isinstance(column, TextColumn)}
        for data, batch in parts:
            to_reread = {key: request.inferred[key] for key in text_keys if isinstance(batch.cells[key], np.ndarray)}
            if data is not None:
                reread = parser.texts(data, list(to_reread.values()))
                batch.cells |= {key: reread[position] for key, position in to_reread.items()}
        return concatenated([batch for _, batch in parts])

    def _parsed(self, request: Request) -> Iterator[tuple[Block, Batch]]:
        """Yield each block with its batch. Threads parse ahead, and the last row is flagged if it is a totals row."""
        totals = Totals()
        parser = Parser(self._layout, self._origin.numerals, request)
        blocks = read_blocks(self._stream, self._layout, request.batch_rows, request.bare_rows)
        ahead = map_ahead(lambda block: (block, parser.parse(block.data)), blocks)
        for current, following in pairwise(chain(ahead, [None])):
            assert current is not None
            block, parsed = current
            batch = self._batch(block, *parser.finish(parsed), request)
            totals.add(batch)
            last = request.totals and following is None
            if last and totals.ends_in_total(block.last_fields, block.data[: -block.last_size]):
                batch.flag(batch.lines == batch.lines[-1], lambda _: TOTALS_ROW)
            if self.keeps_text:
                self._kept_blocks.append(block)
            yield block, batch
            self._stream.show_progress(request.stage)

    def _batch(self, block: Block, inferred: dict[int, Cells], texts: dict[int, TextColumn], request: Request) -> Batch:
        """Return the block's cells as a batch, in which ragged rows and reordered headers are flagged as bad."""
        if self._origin.first_line is None:
            self._origin.first_line = int(block.lines[0]) if len(block.lines) > 1 else 0
        cells = {key: inferred[position] for key, position in request.inferred.items()}
        cells |= {key: texts[position] for key, position in request.as_spelled.items()}
        batch = Batch(self._origin, block.lines, cells)
        batch.flag(block.ragged, lambda row: block.describe_ragged(row, self._layout))
        batch.flag(block.reordered_header, lambda _: REORDERED)
        return batch

    def header_place(self) -> str:
        return f"{self.name}, line {self._layout.header_line}" if self.options.header else self.name

    def hint(self, missing: Sequence[str]) -> str:
        """Return a sentence of advice for a header that lacks these columns."""
        spaced = len(self.names) == 1 and len(" ".join(self._layout.below).split()) > 1
        if self.options.sep != " " and (
            spaced or (self._layout.sep == "\t" and match_names(missing, self._first_words))
        ):
            return "If runs of spaces separate the columns, pass --sep whitespace" + (
                ", and --no-header if there is no header." if self.options.header else "."
            )
        if not self.options.header:
            return "Under --no-header the columns are called 1, 2, 3 and so on."
        if match_names(missing, self._layout.below):
            return f"There seem to be two header rows: pass --skip-rows {self._layout.header_line}."
        if any(map(resembles_number, self.names)) or all(name.isdigit() for name in missing):
            return "If the file has no header, pass --no-header."
        if len(self.names) == 1:
            return "Check the name or, if the columns were not told apart, pass --sep."
        return "Check the spelling, or rename the column in the file."
