"""Cutting the data rows into blocks of regular CSV that pandas can parse."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kdeclf.errors import DataError
from kdeclf.messages.wording import counted
from kdeclf.numerics.arrays import Ints, Mask
from kdeclf.tables.csv.layout import Layout, unfinished_row
from kdeclf.tables.csv.records import Records
from kdeclf.tables.csv.stream import TextStream
from kdeclf.tables.options import LONGEST_FIELD, LONGEST_ROW


@dataclass(frozen=True)
class Block:
    data: bytes
    lines: Ints
    counts: Ints
    """Fields in each row, as it stood in the file."""
    ragged: Mask
    repeated_header: Mask
    last_fields: list[str]
    last_size: int

    def describe_ragged(self, row: int, layout: Layout) -> str:
        count, width = int(self.counts[row]), len(layout.names)
        cure = "Quote any cell that holds the separator" if count > width else "Complete or delete the line"
        return (
            f"{counted(count, 'field')} where the {'header' if layout.header_line else 'table'} has {width}.\n"
            f"{cure}, or pass --on-bad-rows skip."
        )


def read_blocks(stream: TextStream, layout: Layout, most_rows: int, bare_rows: bool) -> Iterator[Block]:
    """`bare_rows` keeps rows of bare separators that have the header's width."""
    width = len(layout.names)
    while True:
        records = Records(stream.pending, layout.sep)
        _check(records, stream)
        blank = records.blank(single_column=width == 1)
        if bare_rows and width > 1:
            blank &= records.counts != width
        rows = np.flatnonzero(~blank)
        for start in range(0, len(rows), most_rows):
            yield _block(records, rows[start : start + most_rows], layout, stream.line)
        stream.consume(int(records.starts[-1]), int(records.lines[-1]))
        if stream.pending and (stream.ended or len(stream.pending) > LONGEST_ROW):
            raise unfinished_row(stream)
        if stream.ended:
            return
        stream.fill()


def _check(records: Records, stream: TextStream) -> None:
    if (record := records.stray_quote()) is not None:
        raise DataError(
            f"{stream.name}, line {stream.line + records.lines[record]}: a stray quote swallows the lines below.\n"
            "Close it, or double it if it is part of the text."
        )
    if (record := records.overlong(LONGEST_FIELD)) is not None:
        raise DataError(
            f"{stream.name}, line {stream.line + records.lines[record]}: a field is longer than the limit of "
            f"{LONGEST_FIELD >> 20} MB.\nShorten it, or look for a quote that is not closed."
        )


def _ragged(records: Records, rows: Ints, width: int) -> Mask:
    counts = records.counts[rows]
    ragged, long = counts < width, np.flatnonzero(counts > width)
    if len(long):
        # Surplus fields are harmless when they are empty: a trailing separator.
        tails = records.ends[rows[long]] - records.separators[records.first_separator[rows[long]] + width - 1]
        for row in long[tails > counts[long] - width]:
            surplus = records.text(int(rows[row]))[len(records.text(int(rows[row]), width)) :]
            ragged[row] = bool(surplus.strip(b' \t"' + records.sep))
    return ragged


def _repeats_header(records: Records, rows: Ints, header: bytes) -> Mask:
    """As where files were joined with cat, perhaps with a byte-order mark each."""
    repeated = np.zeros(len(rows), bool)
    ends = records.ends[rows]
    spare = ends - records.starts[rows] - len(header)
    alike = np.flatnonzero((spare == 0) | (spare == 3))
    for row in alike[np.frombuffer(records.data, np.uint8)[ends[alike] - len(header)] == header[0]]:
        repeated[row] = records.text(int(rows[row])).removeprefix(BOM_UTF8) == header
    return repeated


def _block(records: Records, rows: Ints, layout: Layout, first_line: int) -> Block:
    width, counts = len(layout.names), records.counts[rows]
    ragged = _ragged(records, rows, width)
    replacements = {
        record: records.text(record, width) + records.sep * (width - int(records.counts[record]))
        for record in rows[ragged | (counts > width + 8)].tolist()
    }
    repeated = _repeats_header(records, rows, layout.header_text) if layout.header_text else np.zeros(len(rows), bool)
    last = int(rows[-1])
    return Block(
        records.joined(rows, replacements),
        first_line + records.lines[rows],
        counts,
        ragged,
        repeated,
        [] if ragged[-1] or counts[-1] > width + 8 else records.fields(last)[:width],
        int(records.starts[last + 1] - records.starts[last]),
    )
