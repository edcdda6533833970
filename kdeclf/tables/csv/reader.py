"""Delimited text as a Table."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from kdeclf.messages import notices
from kdeclf.numerics.threads import map_ahead
from kdeclf.tables.batch import Batch, Origin, concatenated
from kdeclf.tables.cells import Cells, TextColumn
from kdeclf.tables.csv.blocks import Block, read_blocks
from kdeclf.tables.csv.layout import find_layout
from kdeclf.tables.csv.parsing import Parser
from kdeclf.tables.csv.stream import TextStream
from kdeclf.tables.csv.totals import Totals
from kdeclf.tables.names import match_names
from kdeclf.tables.numerals import Numerals, resembles_number
from kdeclf.tables.options import ReadOptions
from kdeclf.tables.table import Request, Table

DELETE_IT = "Delete the line, or pass --on-bad-rows skip."


class CsvTable(Table):
    def __init__(self, path: str, options: ReadOptions, expected: Sequence[str] = ()) -> None:
        """`expected` are column names that help to find the header."""
        self.options = options
        self._stream = TextStream(path, options.encoding)
        self._layout = find_layout(self._stream, options, expected)
        self.name, self.names, self.trailing = self._stream.name, self._layout.names, self._layout.trailing
        self._origin = Origin(self.name, numerals=Numerals(options, self._layout.sep))

    def close(self) -> None:
        self._stream.close()

    def batches(self, request: Request) -> Iterator[Batch]:
        return (batch for _, batch in self._parsed(request))

    def whole(self, request: Request) -> Batch:
        """Blocks that held only numbers are read again as text where another block did not."""
        parts, parser = list(self._parsed(request)), self._parser(request)
        if not parts:
            return super().whole(request)
        mixed = {name for _, batch in parts for name, column in batch.cells.items() if isinstance(column, TextColumn)}
        for block, batch in parts:
            late = {name: request.inferred[name] for name in mixed if not isinstance(batch.cells[name], TextColumn)}
            again = parser.texts(block.data, list(late.values()))
            batch.cells |= {name: again[position] for name, position in late.items()}
        return concatenated([batch for _, batch in parts])

    def _parsed(self, request: Request) -> Iterator[tuple[Block, Batch]]:
        totals, parser = Totals(), self._parser(request)
        blocks = read_blocks(self._stream, self._layout, request.batch_rows, request.bare_rows)
        ahead = map_ahead(lambda block: (block, parser.parse(block.data)), blocks)
        for current, following in pairwise(chain(ahead, [None])):
            assert current is not None
            block, parsed = current
            batch = self._batch(block, *parser.finish(parsed), request)
            totals.add(batch)
            last = request.totals and following is None
            if last and totals.ends_in_total(block.last_fields, block.data[: -block.last_size]):
                batch.flag(batch.lines == batch.lines[-1], lambda _: f"this looks like a totals row.\n{DELETE_IT}")
            yield block, batch
            notices.progress(request.stage, self._stream.share_read or 0, 1 if self._stream.share_read else None)

    def _parser(self, request: Request) -> Parser:
        return Parser(
            self._layout,
            self._origin.numerals,
            [*request.inferred.values()],
            [*request.verbatim.values()],
            request.find_codes,
        )

    def _batch(self, block: Block, inferred: dict[int, Cells], texts: dict[int, TextColumn], request: Request) -> Batch:
        self._origin.first_line = self._origin.first_line or int(block.lines[0])
        cells = {name: inferred[position] for name, position in request.inferred.items()}
        cells |= {name: texts[position] for name, position in request.verbatim.items()}
        batch = Batch(self._origin, block.lines, cells)
        batch.flag(block.ragged, lambda row: block.describe_ragged(row, self._layout))
        batch.flag(block.repeated_header, lambda _: f"the header is repeated.\n{DELETE_IT}")
        return batch

    def header_place(self) -> str:
        return f"{self.name}, line {self._layout.header_line}" if self.options.header else self.name

    def hint(self, missing: Sequence[str]) -> str:
        if not self.options.header:
            return "Under --no-header the columns are called 1, 2, 3 and so on."
        if match_names(missing, self._layout.below):
            return f"There seem to be two header rows: pass --skip-rows {self._layout.header_line}."
        if any(map(resembles_number, self.names)) or all(name.isdigit() for name in missing):
            return "If the file has no header, pass --no-header."
        if len(self.names) == 1:
            return "Check the name or, if the columns were not told apart, pass --sep."
        return "Check the spelling, or rename the column in the file."
