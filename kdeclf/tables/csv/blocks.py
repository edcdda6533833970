"""This file cuts the data rows into blocks of regular CSV that pandas can parse."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import counted
from kdeclf.numerics.arrays import Ints, Mask
from kdeclf.tables.csv.layout import Layout, unfinished_row
from kdeclf.tables.csv.quotes import with_plain_quotes, without_backslashes
from kdeclf.tables.csv.records import Records
from kdeclf.tables.csv.stream import TextStream, count_lines
from kdeclf.tables.limits import LONGEST_FIELD, LONGEST_ROW

MOST_CELLS = 2**22
MOST_LINES = 2**19


@dataclass(frozen=True)
class Block:
    """This is a run of rows as regular CSV, with what was learned of each row in the file."""

    data: bytes
    lines: Ints
    """This is the line on which each row starts."""
    counts: Ints
    """This is each row's number of fields, as it stood in the file."""
    ragged: Mask
    """This marks the rows that have too few fields, or too many that are not empty."""
    reordered_header: Mask
    """This marks the rows that repeat the header with its names in another order."""
    last_fields: list[str]
    """These are the last row's fields, for the test of a totals row. There are none if that row is irregular."""
    last_size: int
    """This is how many bytes the last row took in the file."""
    requoted: bool = False
    """This says whether a stray quote, here or above, was taken as text because of the lines around it."""
    latest: bool = False
    """This says whether the block ends in the last whole row that was taken from the stream so far."""

    def describe_ragged(self, row: int, layout: Layout) -> str:
        count = int(self.counts[row])
        width = len(layout.names)
        cure = "Quote any cell that holds the separator" if count > width else "Complete or delete the line"
        return (
            f"{counted(count, 'field')} where the {'header' if layout.header_line else 'table'} has {width}.\n"
            f"{cure}, or pass --on-bad-rows skip."
        )


def read_blocks(stream: TextStream, layout: Layout, most_rows: int, bare_rows: bool) -> Iterator[Block]:
    """Yield the stream's data rows in blocks of at most `most_rows`, without blank lines or repeated headers.

    Under `bare_rows`, a row of nothing but separators is kept if it has the header's width.
    """
    width = len(layout.names)
    repeats = 0
    warned = False
    most_rows = min(most_rows, MOST_CELLS // width)
    while True:
        if not stream.pending and not stream.ended:
            stream.fill()
        stream.pending = without_backslashes(stream.pending, layout.sep)
        # Records takes tens of bytes for each line, so a block of very short ones goes in parts.
        crowded = len(stream.pending) > MOST_LINES and count_lines(stream.pending[:MOST_LINES]) > MOST_LINES // 3
        if crowded and (empty := len(stream.pending) - len(stream.pending.lstrip(b"\r\n")) - 2) > 0:
            stream.consume(empty + (stream.pending[empty - 1 : empty + 1] == b"\r\n"))
        records = Records(stream.pending[:MOST_LINES] if crowded else stream.pending, layout.sep)
        if crowded and not len(records):
            records = Records(stream.pending, layout.sep)
            crowded = False
        if mended := with_plain_quotes(records, width, stream.ended and not crowded):
            mended_data, lines_above = mended
            if not warned:
                notices.warn(
                    "stray-quote",
                    f"{stream.name}, line {stream.line + lines_above}: a quote would join whole rows into one cell, so "
                    "such quotes are read as text.",
                )
            stream.pending = mended_data + stream.pending[len(records.data) :]
            warned = True
            continue
        _check(records, stream)
        blank = records.blank(single_column=width == 1)
        if bare_rows and width > 1:
            blank &= records.counts != width
        repeated, reordered = _headers(records, layout)
        if repeated.any() and not repeats:
            line = stream.line + int(records.lines[repeated.argmax()])
            notices.note(f"{stream.name}: skipped the header where it is repeated, first on line {line}.")
        rows = np.flatnonzero(~blank & ~repeated)
        repeats = repeats + int(repeated.sum())
        first_line = stream.line
        stream.consume(int(records.starts[-1]), int(records.lines[-1]))
        unfinished = len(stream.pending)
        for start in range(0, len(rows), most_rows):
            block = _block(records, rows[start : start + most_rows], layout, first_line, reordered)
            yield replace(block, requoted=warned, latest=start + most_rows >= len(rows))
        # Whoever took a block may have read on, to see whether it was the last.
        if crowded or len(stream.pending) > unfinished:
            continue
        if stream.pending and (stream.ended or len(stream.pending) > LONGEST_ROW):
            raise unfinished_row(stream)
        if stream.ended:
            return
        stream.fill()


def _check(records: Records, stream: TextStream) -> None:
    """Raise a DataError for a stray quote that swallows lines, or for a row or field that is too long."""
    if (record := records.stray_quote()) is not None:
        raise DataError(
            f"{stream.name}, line {stream.line + records.lines[record]}: a stray quote swallows the lines below.\n"
            "Close it, or double it if it is part of the text."
        )
    if len(records.data) <= LONGEST_FIELD:
        return
    if (long := records.ends - records.starts[:-1] > LONGEST_ROW).any():
        line = stream.line + records.lines[long.argmax()]
        raise DataError(f"{stream.name}, line {line} is longer than the limit of {LONGEST_ROW >> 20} MB a row.")
    if (record := records.overlong(LONGEST_FIELD)) is not None:
        raise DataError(
            f"{stream.name}, line {stream.line + records.lines[record]}: a field is longer than the limit of "
            f"{LONGEST_FIELD >> 20} MB.\nShorten it, or look for a quote that is not closed."
        )


def _overfull(records: Records, rows: Ints, width: int) -> Mask:
    """Return which of these rows have something in a field beyond the first `width`."""
    counts = records.counts[rows]
    ragged = np.zeros(len(rows), bool)
    long = np.flatnonzero(counts > width)
    if len(long):
        # Surplus fields do no harm when they are empty: a trailing separator.
        tails = records.ends[rows[long]] - records.separators[records.first_separator[rows[long]] + width - 1]
        for row in long[tails > counts[long] - width]:
            surplus = records.text(int(rows[row]))[len(records.text(int(rows[row]), width)) :]
            ragged[row] = bool(surplus.strip(b' \t"' + records.sep))
    return ragged


def _headers(records: Records, layout: Layout) -> tuple[Mask, Mask]:
    """Return masks of the records that repeat the header, as cat leaves them, and that hold its names in any order."""
    header = layout.header_text
    repeated, reordered = np.zeros((2, len(records)), bool)
    if header:
        names = sorted(header.split(records.sep))
        extra_bytes = records.ends - records.starts[:-1] - len(header)
        # Each file may have had a byte-order mark.
        as_long_as_header = np.flatnonzero((extra_bytes == 0) | (extra_bytes == 3))
        if not len(as_long_as_header):
            return repeated, reordered
        first_bytes = np.frombuffer(records.data, np.uint8)[records.ends[as_long_as_header] - len(header)]
        for record in as_long_as_header[np.isin(first_bytes, [(name or records.sep)[0] for name in names])].tolist():
            text = records.text(record).removeprefix(BOM_UTF8)
            repeated[record] = text == header
            reordered[record] = sorted(text.split(records.sep)) == names and not all(map(bytes.isdigit, names))
    return repeated, reordered


def _block(records: Records, rows: Ints, layout: Layout, first_line: int, reordered: Mask) -> Block:
    """Return these records as a block, in which ragged and very wide rows are padded or cut to the header's width."""
    width = len(layout.names)
    counts = records.counts[rows]
    ragged = (counts < width) | _overfull(records, rows, width + layout.spare)
    replacements = {
        record: records.text(record, width) + records.sep * (width - int(records.counts[record]))
        for record in rows[ragged | (counts > width + 8)].tolist()
    }
    last = int(rows[-1])
    return Block(
        records.joined(rows, replacements),
        first_line + records.lines[rows],
        counts,
        ragged,
        reordered[rows],
        [] if ragged[-1] or counts[-1] > width + 8 else records.fields(last)[:width],
        int(records.starts[last + 1] - records.starts[last]),
    )
