"""Finding the separator and the header among a file's first lines."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from kdeclf import notices
from kdeclf.errors import DataError, counted, quoted
from kdeclf.tables.names import folded, tidy
from kdeclf.tables.numerals import resembles_number
from kdeclf.tables.options import LONGEST_ROW, MOST_COLUMNS, ReadOptions
from kdeclf.tables.records import Records
from kdeclf.tables.source import LINE_END, Source

SEPARATORS = "\t;|,"
"""On a tie the earlier wins: commas turn up in numbers and names far more often than the others do."""
HEAD_LINES = 120
HEAD_CELLS = 50_000


@dataclass(frozen=True)
class Layout:
    sep: str
    names: list[str]
    """Trimmed; empty for an unnamed column."""
    header_line: int
    header_text: bytes
    spaced: bool
    """Whether a space follows every separator, and so belongs to it."""
    below: list[str]
    """The first data row."""
    trailing: bool = False
    """Without a header: whether the last column is empty in the first rows, and so may be a trailing separator."""


class _Head:
    """The first rows as they look under one separator."""

    def __init__(self, data: bytes, sep: str, wanted: set[str], header: bool) -> None:
        self.sep, self.records = sep, Records(data, sep)
        filled = np.flatnonzero(~self.records.blank(single_column=not self.records.separators.size))
        self.too_wide = bool(len(filled) and np.median(self.records.counts[filled]) > MOST_COLUMNS + 1)
        filled = filled[self.records.counts[filled] <= 2 * MOST_COLUMNS]
        self.index = filled[: 3 + self.records.counts[filled].cumsum().searchsorted(HEAD_CELLS)].tolist()
        self.rows = [[tidy(cell) for cell in self.records.fields(record)] for record in self.index]
        self.widths = [max((i + 1 for i, cell in enumerate(row) if cell), default=0) for row in self.rows]
        self.usual = Counter(len(row) for row in self.rows[::-1][: 1 + len(self.rows) // 2]).most_common(1)
        self.header, self.matches = self._find_header(wanted) if header and self.rows else (0, 0)
        # Numbers that are all the wanted names are names, unless they are the mere places of --no-header.
        self.named = self.matches == len(wanted) > 1 and not all(name.isdigit() and len(name) < 3 for name in wanted)

    def _find_header(self, wanted: set[str]) -> tuple[int, int]:
        """The row that holds most of the wanted names; failing that, the first about as wide as the data."""
        typical = float(np.median(self.widths[len(self.widths) // 2 :]))
        scores = []
        for row, width in zip(self.rows, self.widths, strict=True):
            matches = len(wanted & set(map(folded, row)))
            scores.append((matches, width >= typical if matches else width > typical * 0.6))
        best = scores.index(max(scores))
        return best, scores[best][0]

    def rank(self) -> tuple[bool, int, bool, int]:
        if not self.rows:
            return False, 0, False, 0
        width = self.widths[self.header]
        rows = zip(self.rows[self.header :], self.widths[self.header :], strict=True)
        regular = sum(len(row) >= width >= filled for row, filled in rows)
        return (
            True,
            self.matches,
            len(self.rows[self.header]) > 1 and 2 * regular > len(self.rows) - self.header,
            regular,
        )


def find_layout(source: Source, options: ReadOptions, wanted: Sequence[str]) -> Layout:
    """Consume everything above the first data row. `wanted` are names that the header should hold."""
    source.skip_lines(options.skip_rows)
    while not source.ended and len(source.pending) <= LONGEST_ROW and len(_line_ends(source)) < HEAD_LINES:
        source.fill()
    sep = options.sep
    if declared := re.match(rb'"?sep=([,;|\t :])"?[,;\t]*(?:\r\n|\r|\n)', source.pending, re.IGNORECASE):
        sep = sep or declared[1].decode()
        source.consume(declared.end())
    ends = _line_ends(source)
    data = source.pending[: ends[-1] + 1] if len(ends) == HEAD_LINES else source.pending
    if not data.strip():
        # A run of blank lines may fill the whole head.
        source.consume(len(source.pending) - len(source.pending.lstrip()))
        return (
            find_layout(source, ReadOptions(sep, header=options.header), wanted) if source.pending else _empty(source)
        )
    head = _best_head(source, data, sep, set(map(folded, wanted)), options.header)
    if not head.rows and len(data) < len(source.pending):
        head = _best_head(source, source.pending, sep, set(map(folded, wanted)), options.header)
    if not head.rows:
        return _empty(source)
    return _read_header(source, head, options) if options.header else _number_columns(source, head)


def _line_ends(source: Source) -> list[int]:
    return [match.end() for match in islice(LINE_END.finditer(source.pending), HEAD_LINES)]


def _empty(source: Source) -> Layout:
    if b'"' in source.pending or len(source.pending) > LONGEST_ROW:
        raise unfinished_row(source)
    raise DataError(f"{source.name} is empty. It needs a header line and rows below it.")


def unfinished_row(source: Source) -> DataError:
    where = f"{source.name}, line {source.line}"
    if LINE_END.search(source.pending):
        return DataError(f"{where}: a quote opens and never closes.\nClose it, or double it if it is part of the text.")
    return DataError(f"{where} is longer than the limit of {LONGEST_ROW >> 20} MB a row. Check that it is a CSV file.")


def _best_head(source: Source, data: bytes, sep: str | None, wanted: set[str], header: bool) -> _Head:
    candidates = sep or [each for each in SEPARATORS if each.encode() in data] or ","
    first_line = LINE_END.split(data, 1)[0]
    # Counted before any array is built, so that a huge line costs no memory.
    too_wide = b'"' not in first_line and any(first_line.count(c.encode()) > 2 * MOST_COLUMNS for c in candidates)
    heads = [] if too_wide else [_Head(data, each, wanted, header) for each in candidates]
    if heads and sep is None and not any(head.rank()[2] or head.matches for head in heads) and "," not in candidates:
        heads.insert(0, _Head(data, ",", wanted, header))
    best = max(heads, key=_Head.rank, default=None)
    if best is None or best.too_wide or (not best.matches and any(head.too_wide for head in heads)):
        raise _too_wide(source)
    return best


def _too_wide(source: Source) -> DataError:
    return DataError(f"{source.name} has more than the limit of {MOST_COLUMNS:,} columns. Cut it to those you need.")


def _number_columns(source: Source, head: _Head) -> Layout:
    filled = min(max(head.widths), head.usual[0][0])
    width = max(filled, min(map(len, head.rows)))
    if width > MOST_COLUMNS:
        raise _too_wide(source)
    return Layout(head.sep, [str(i + 1) for i in range(width)], 0, b"", False, head.rows[0], width > filled)


def _read_header(source: Source, head: _Head, options: ReadOptions) -> Layout:
    records, record = head.records, head.index[head.header]
    line = source.line + int(records.lines[record])
    row, below = head.rows[head.header], head.rows[head.header + 1 :]
    # A nameless last column is real only if something stands in it.
    names = row[: max(head.widths[head.header :])]
    if len(names) > MOST_COLUMNS:
        raise _too_wide(source)
    if head.matches:
        _check_above(source, head, line)
    if not head.named and _is_data(names, below):
        raise DataError(
            f"{source.name}, line {line} looks like data, not a header.\n"
            "Add a line of column names, or pass --no-header and call the columns 1, 2, 3 and so on."
        )
    for name, times in Counter(filter(None, names)).items():
        if times > 1:
            columns = " and ".join(str(i + 1) for i, other in enumerate(names) if other == name)[:60]
            raise DataError(
                f"{source.name}, line {line}: the header has a duplicate: {quoted(name)} names columns {columns}.\n"
                f"Rename one or, if the real header is further down, pass --skip-rows {line}."
            )
    if head.header and head.matches:
        notices.note(
            f"{source.name}: took line {line} as the header and skipped the {counted(line - 1, 'line')} above."
        )
    text = records.text(record)
    spaced = len(names) > 1 and head.sep != " " and text.count(records.sep + b" ") >= len(names) - 1
    source.consume(int(records.starts[record + 1]))
    return Layout(head.sep, names, line, text, spaced, below[0] if below else [])


def _is_data(row: list[str], below: list[list[str]]) -> bool:
    """Numbers can be names (0, 1, 2; years; wavelengths), but then they run in order."""
    numbers = [float(cell.replace(",", ".")) for cell in row if re.fullmatch(r"-?\d+([.,]\d+)?", cell)]
    if 2 * len(numbers) < len(row):
        return False
    recurs = [any(other[i : i + 1] == [cell] for other in below) for i, cell in enumerate(row)]
    words = [again for cell, again in zip(row, recurs, strict=True) if cell and not resembles_number(cell)]
    steps = np.diff(numbers)
    return all(words) if words else not ((steps > 0).all() or (steps < 0).all())


def _check_above(source: Source, head: _Head, line: int) -> None:
    """Titles and export details may stand above the header; data and a second header may not."""
    width = head.widths[head.header]
    for position in range(head.header):
        cells, at = head.rows[position], source.line + int(head.records.lines[head.index[position]])
        filled = [cell for cell in cells if cell]
        if len(cells) < width or len(filled) < 2:
            continue
        if len(filled) > 0.6 * width and 2 * sum(map(resembles_number, filled)) > len(filled):
            raise DataError(
                f"{source.name}, line {at} looks like data, but the header comes later, on line {line}.\n"
                f"Move the header to the top, or pass --skip-rows {line - 1} or --no-header."
            )
        if at == line - 1 and head.widths[position] > max(2, width // 2):
            raise DataError(
                f"{source.name}, lines {at} and {line} look like two header rows.\n"
                f"Merge them into one, or pass --skip-rows {at} to use only the second."
            )
