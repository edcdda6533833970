"""A table opened for reading: its column names, and its rows in batches or all at once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import Self

import numpy as np

from kdeclf import notices
from kdeclf.errors import DataError, listed
from kdeclf.parallel import map_ahead, map_pieces
from kdeclf.tables.batch import Batch, Cells, Conventions, Words
from kdeclf.tables.blocks import Block, read_blocks
from kdeclf.tables.layout import find_layout
from kdeclf.tables.names import match_names
from kdeclf.tables.numerals import Numerals, resembles_number
from kdeclf.tables.options import ReadOptions
from kdeclf.tables.parsing import Parser
from kdeclf.tables.source import Source
from kdeclf.tables.totals import Totals

Columns = Mapping[str, int]
"""The name that a column is to have in a batch, and its position in the file."""
MOST_ROWS = 100_000
DELETE_IT = "Delete the line, or pass --on-bad-rows skip."


class Table:
    def __init__(self, path: str, options: ReadOptions, expected: Sequence[str] = ()) -> None:
        """`expected` are column names that help to find the header."""
        self.options = options
        self.bare_rows = False
        """Set by a caller for whom a row of bare separators can be an observation."""
        self._source = Source(path, options.encoding)
        self._layout = find_layout(self._source, options, expected)
        self.name, self.names, self.trailing = self._source.name, self._layout.names, self._layout.trailing
        self._conventions = Conventions(Numerals(options, self._layout.sep))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._source.close()

    def locate(self, wanted: Sequence[str], purpose: str) -> dict[str, int]:
        """Positions of the wanted columns. `purpose` completes "no column x ..."."""
        found = match_names(wanted, self.names)
        if missing := [name for name in wanted if name not in found]:
            line = f", line {self._layout.header_line}" if self.options.header else ""
            raise DataError(
                f"{self.name}{line} has no column {listed(missing)} {purpose}. "
                f"It has {listed(filter(None, self.names), 30)}.\n{self._hint(missing)}"
            )
        return found

    def has_width(self, columns: int) -> bool:
        """With or without a trailing separator."""
        return columns in (len(self.names), len(self.names) - self.trailing)

    def batches(self, cells: Columns, words: Columns, stage: str, most_rows: int = MOST_ROWS) -> Iterator[Batch]:
        return (batch for _, batch in self._parsed(cells, words, stage, most_rows))

    def whole(self, cells: Columns, words: Columns, totals: bool = True) -> Batch:
        """Every row. A column is floats only if it is so from top to bottom."""
        parts = list(self._parsed(cells, words, "reading", MOST_ROWS, totals))
        if not parts:
            raise DataError(f"{self.name} has a header but no data rows. Check the export that made it.")
        mixed = {name for _, batch in parts for name, column in batch.cells.items() if isinstance(column, Words)}
        for block, batch in parts:
            late = [name for name in mixed if not isinstance(batch.cells[name], Words)]
            again = self._parser(cells, words).words(block.data, [cells[name] for name in late])
            batch.cells |= {name: again[cells[name]] for name in late}
        return _joined([batch for _, batch in parts])

    def _parsed(
        self, cells: Columns, words: Columns, stage: str, most_rows: int, find_totals: bool = True
    ) -> Iterator[tuple[Block, Batch]]:
        totals, parser = Totals(), self._parser(cells, words)
        blocks = read_blocks(self._source, self._layout, min(most_rows, MOST_ROWS), self.bare_rows)
        drafts = map_ahead(lambda block: (block, parser.draft(block.data)), blocks)
        for current, following in pairwise(chain(drafts, [None])):
            assert current is not None
            block, draft = current
            batch = self._batch(block, *parser.finish(draft), cells, words)
            totals.add(batch)
            if (
                find_totals
                and following is None
                and totals.ends_in_total(block.last_fields, block.data[: -block.last_size])
            ):
                batch.flag(batch.lines == batch.lines[-1], lambda _: f"this looks like a totals row.\n{DELETE_IT}")
            yield block, batch
            notices.progress(stage, self._source.share_read or 0, 1 if self._source.share_read else None)

    def _parser(self, cells: Columns, words: Columns) -> Parser:
        return Parser(self._layout, self._conventions.numerals, list(cells.values()), list(words.values()))

    def _batch(
        self, block: Block, numbers: dict[int, Cells], text: dict[int, Words], cells: Columns, words: Columns
    ) -> Batch:
        self._conventions.first_line = self._conventions.first_line or int(block.lines[0])
        batch = Batch(
            self.name,
            block.lines,
            {name: numbers[position] for name, position in cells.items()},
            {name: text[position] for name, position in words.items()},
            self._conventions,
        )
        batch.flag(block.ragged, lambda row: block.describe_ragged(row, self._layout))
        batch.flag(block.repeated_header, lambda _: f"the header is repeated.\n{DELETE_IT}")
        return batch

    def _hint(self, missing: Sequence[str]) -> str:
        if not self.options.header:
            return "Under --no-header the columns are called 1, 2, 3 and so on."
        if match_names(missing, self._layout.below):
            return f"There seem to be two header rows: pass --skip-rows {self._layout.header_line}."
        if any(map(resembles_number, self.names)) or all(name.isdigit() for name in missing):
            return "If the file has no header, pass --no-header."
        if len(self.names) == 1:
            return "Check the name or, if the columns were not told apart, pass --sep."
        return "Check the spelling, or rename the column in the file."


def _joined(batches: list[Batch]) -> Batch:
    first, names = batches[0], list(batches[0].cells)
    whole = replace(
        first,
        lines=np.concatenate([batch.lines for batch in batches]),
        cells=dict(
            zip(
                names,
                map_pieces(lambda name: _stacked([batch.cells.pop(name) for batch in batches]), names),
                strict=True,
            )
        ),
        words={name: _stacked_words([batch.words[name] for batch in batches]) for name in first.words},
    )
    whole.bad = np.concatenate([batch.bad for batch in batches])
    faults = [batch.fault for batch in batches if batch.fault]
    whole.fault = (int(whole.bad.argmax()), faults[0][1]) if faults else None
    return whole


def _stacked(parts: list[Cells]) -> Cells:
    words = [part for part in parts if isinstance(part, Words)]
    return _stacked_words(words) if words else np.concatenate([np.asarray(part) for part in parts])


def _stacked_words(parts: list[Words]) -> Words:
    if len(parts) == 1:
        return parts[0]
    distinct = Words.of([text for part in parts for text in part.texts])
    offsets = np.cumsum([0, *(len(part.texts) for part in parts)])
    codes = [distinct.codes[offset:][part.codes] for part, offset in zip(parts, offsets, strict=False)]
    return Words(np.concatenate(codes), distinct.texts)
