"""This file writes a CSV file's rows again as they were spelled, in a new order and with some columns filled in.

Each row is cut from the file's own text, so its cells, quotes and line end come back byte for byte.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from kdeclf.numerics.arrays import Ints
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.csv.blocks import Block
from kdeclf.tables.csv.layout import PREAMBLE, Layout
from kdeclf.tables.csv.records import Records
from kdeclf.tables.csv.stream import LINE_END

_ROW_END = re.compile(rb"\r*\n|\r")
"""Windows doubles the CR where a program wrote CRLF to a text file."""


@dataclass(frozen=True, slots=True)
class _Row:
    """This is the place of one row in the file's text."""

    start: int
    end: int
    """This is the position just before the row's line end."""
    pieces: tuple[int, ...]
    """For each field, this is how many pieces its separators cut it into. It is empty if no field holds one."""


class OriginalCsv:
    """This holds the text of a CSV file that has been read, with the place of each row in it."""

    def __init__(self, text: bytes, layout: Layout, blocks: Sequence[Block]) -> None:
        """`text` is the whole file in UTF-8, and `blocks` are the rows that the reader found in it."""
        self._mark = BOM_UTF8 if text.startswith(BOM_UTF8) else b""
        self._text = text
        self._layout = layout
        self._sep = layout.sep.encode()
        self._line_starts = [len(self._mark), *(match.end() for match in LINE_END.finditer(text))]
        self._line_ends = [*(match.start() for match in LINE_END.finditer(text)), len(text)]
        self._header = next(self._rows_of(layout.header_text + b"\n", [layout.header_line]))
        self._rows = [row for block in blocks for row in self._rows_of(block.data, block.lines.tolist())]
        self._quotes_all = all(name.lstrip().startswith(b'"') for name in self._fields(self._header) if name.strip())

    @property
    def separator(self) -> str:
        """Return the character between the file's fields."""
        return self._layout.sep

    def write(self, write: Callable[[bytes], None], order: Ints, columns: Mapping[str, TextColumn]) -> None:
        """Write the header, and then the rows in this order.

        The `columns` are in the file's order of rows. Each takes the place of the file's column of that name, or
        else follows its last one.
        """
        names = self._layout.names
        added = [name for name in columns if name not in names]
        places = {name: [*names, *added].index(name) for name in columns}
        header = self._fields(self._header)
        # R leaves out the name above its row names, which can be told only while the last column has cells.
        if len(header) < len(names):
            header.insert(0, self._spelled("", 0))
        header[len(names) : len(names)] = [self._spelled(name, places[name]) for name in added]
        usual_end = self._line_end(self._header)
        write(self._mark + self._preamble() + self._sep.join(header))
        line_end = usual_end
        for position in order.tolist():
            row = self._rows[position]
            fields = self._fields(row)
            # Trailing separators stay at the end of the line.
            fields[len(names) : len(names)] = [b""] * len(added)
            for name, column in columns.items():
                fields[places[name]] = self._spelled(column.at(position), places[name])
            write(line_end + self._sep.join(fields))
            line_end = self._line_end(row) or usual_end
        if self._line_end(self._rows[-1]):
            write(line_end)

    def _rows_of(self, data: bytes, first_lines: Sequence[int]) -> Iterator[_Row]:
        """Yield the place in the file of each record of `data`, given the line on which it starts.

        The reader may have respelled the quotes in `data`, but it keeps a field's separators and line ends.
        """
        records = Records(data, self._layout.sep)
        for record, line in enumerate(first_lines):
            last_line = line + int(records.lines[record + 1] - records.lines[record]) - 1
            pieces: tuple[int, ...] = ()
            if records.text(record).count(self._sep) >= records.counts[record]:
                pieces = tuple(field.count(self._sep) + 1 for field in records.spelled_fields(record))
            yield _Row(self._line_starts[line - 1], self._line_ends[last_line - 1], pieces)

    def _fields(self, row: _Row) -> list[bytes]:
        """Return the row's fields as the file spells them, with their quotes and spaces."""
        rest = iter(self._text[row.start : row.end].split(self._sep))
        fields = [self._sep.join(islice(rest, count)) for count in row.pieces]
        return [*fields, *rest]

    def _line_end(self, row: _Row) -> bytes:
        """Return the row's line end, which the last row of a file may lack."""
        match = _ROW_END.match(self._text, row.end)
        return match[0] if match else b""

    def _preamble(self) -> bytes:
        """Return the `sep=` line and the empty lines at the top of the file."""
        match = PREAMBLE.match(self._text, len(self._mark), self._header.start)
        return match[0] if match else b""

    def _spelled(self, text: str, place: int) -> bytes:
        """Return a new cell as a field for this column, quoted and spaced as the header is."""
        field = text.encode()
        if (field and self._quotes_all) or any(mark in field for mark in (self._sep, b'"', b"\r", b"\n")):
            field = b'"' + field.replace(b'"', b'""') + b'"'
        return b" " + field if place and self._layout.spaced else field
