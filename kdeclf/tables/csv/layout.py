"""This file finds the separator and the header among a file's first lines, by four rules.

The separator is the one under which the header holds most of the wanted names, and then under which most rows are
    as wide as the header (`_Head.rank`).
The header is the row that holds most of the wanted names or, if none does, the first about as wide as the data.
A header is refused if it looks like data (`_is_data`, `_words_recur`), or if data or another header stands above
    it (`_check_above`).
Rows below it that are unlike all the later ones may be more of the header (`_likely_header_rows`).
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse, islice, zip_longest
from statistics import mode

import numpy as np

from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, listed, option
from kdeclf.options.reading import ReadOptions
from kdeclf.options.text import trimmed
from kdeclf.tables.csv.quotes import without_backslashes
from kdeclf.tables.csv.records import Records
from kdeclf.tables.csv.stream import LINE_END, TextStream
from kdeclf.tables.limits import LONGEST_ROW, MOST_COLUMNS
from kdeclf.tables.names import checked_names, folded, too_many_columns
from kdeclf.tables.numerals import MISSING, resembles_number
from kdeclf.tables.table import Empty

SEPARATORS = "\t;|,"
"""These separators are tried. On a tie the earlier wins, since commas often turn up in numbers and names."""
HEAD_LINES = 120
"""The layout is found from at most this many lines, which are called the head."""
HEAD_CELLS = 50_000
"""Only about this many of the head's cells are looked at."""
_DECLARATION = rb'"?sep=([,;|\t :])"?[,;\t]*(?:\r\n|\r|\n)'
PREAMBLE = re.compile(rb"(?:%b)?(?:[ \t,;]*+[\r\n])*+" % _DECLARATION, re.IGNORECASE)
"""This matches what may stand above a header without being a title: Excel's `sep=` line, and empty lines."""


@dataclass(frozen=True)
class Layout:
    """This is how a CSV file is laid out: its separator, its header and its columns."""

    sep: str
    names: list[str]
    """These are the columns' trimmed names. An unnamed column's is empty."""
    header_line: int
    """This is the number of the header's line, from 1, or 0 if there is no header."""
    header_text: bytes
    spaced: bool
    """This says whether a space follows every separator, and so belongs to it."""
    below: list[str]
    """These are the cells of the first data row."""
    trailing: bool = False
    """Without a header, this says whether the last column is empty in the first rows, as after a trailing separator."""
    spare: int = 0
    """This counts the nameless last columns that every line has. They are empty in the first rows, and never read."""
    likely_rows: int = 0
    """This is how many rows the header seems to have, which may be more than were taken as the header."""


class _Head:
    """These are a file's first rows as they look under one separator.

    `rows` holds the cells of the rows that are not blank, `index` their numbers among the `records`, and `widths` their
    lengths up to the last filled cell. `header` is the header's position in `rows`, and `matches` counts the wanted
    names that it holds.
    """

    def __init__(self, data: bytes, sep: str, wanted: set[str], header_rows: int) -> None:
        """`header_rows` is 0 for a file without a header."""
        self.wanted = wanted
        self.header_rows = header_rows
        self.sep = sep
        self.records = Records(data, sep)
        filled = np.flatnonzero(~self.records.blank(single_column=not self.records.separators.size))
        self.too_wide = bool(len(filled) and np.median(self.records.counts[filled]) > MOST_COLUMNS + 1)
        filled = filled[self.records.counts[filled] <= 2 * MOST_COLUMNS]
        self.index: list[int] = filled[: 3 + self.records.counts[filled].cumsum().searchsorted(HEAD_CELLS)].tolist()
        self.rows = [[trimmed(cell) for cell in self.records.fields(record)] for record in self.index]
        self.widths = [max((i + 1 for i, cell in enumerate(row) if cell), default=0) for row in self.rows]
        self.header, self.matches = self._find_header() if header_rows and self.rows else (0, 0)
        # A header that holds every wanted name is trusted even if it looks like numbers. Names such as 1 and 2 are the
        # exception, since they may be the column numbers of --no-header.
        self.named = self.matches == len(wanted) > 1 and not all(name.isdigit() and len(name) < 3 for name in wanted)

    def after_header(self, start: int) -> int:
        """Return the position of the first row below a header that starts at this one."""
        return bisect_left(self.index, self.index[start] + self.header_rows)

    def names_from(self, start: int) -> list[str]:
        """Return the names in a header that starts at this row. A column with none there takes one from a lower row."""
        if self.header_rows == 1:
            return self.rows[start]
        first_row = set(self.rows[start])
        names = []
        for top, *lower in zip_longest(*self.rows[start : self.after_header(start)], fillvalue=""):
            borrowed = next(filter(None, lower), "")
            names.append(top or (f"{borrowed}_2" if borrowed and borrowed in first_row else borrowed))
        return names

    def _count_wanted(self, names: list[str]) -> int:
        return len(self.wanted & set(map(folded, names)))

    def _find_header(self) -> tuple[int, int]:
        """Return the position of the header's first row, and how many of the wanted names the header holds."""
        typical = float(np.median(self.widths[len(self.widths) // 2 :]))
        scores = []
        for position, width in enumerate(self.widths):
            matches = self._count_wanted(self.names_from(position))
            plausible = width > typical * 0.6
            if matches and self.header_rows == 1:
                plausible = width >= typical
            elif self._count_wanted(self.rows[position]):
                plausible = True
            scores.append((matches, plausible))
        best = scores.index(max(scores))
        return best, scores[best][0]

    @property
    def regular_rows(self) -> int:
        """Return how many rows, from the header down, have the header's width."""
        rows = zip(self.rows[self.header :], self.widths[self.header :], strict=True)
        return sum(len(row) >= self.widths[self.header] >= filled for row, filled in rows)

    @property
    def is_table(self) -> bool:
        """Return whether the header has several columns, and most rows have its width."""
        return (
            bool(self.rows) and len(self.rows[self.header]) > 1 and 2 * self.regular_rows > len(self.rows) - self.header
        )

    def rank(self) -> tuple[bool, int, bool, int, bool]:
        """Return a key by which the head under the likeliest separator sorts highest."""
        wide_enough = bool(self.rows) and len(self.rows[self.header]) >= len(self.wanted)
        return bool(self.rows), self.matches, self.is_table, self.regular_rows, wide_enough and not self.header_rows


def find_layout(stream: TextStream, options: ReadOptions, wanted: Sequence[str]) -> Layout:
    """Return the file's layout, and consume all above its first data row. The header should hold the `wanted` names."""
    stream.skip_lines(options.skip_rows)
    has_said_why = False
    while not stream.ended and len(stream.pending) <= LONGEST_ROW and len(_line_ends(stream)) < HEAD_LINES:
        if stream.pipe and _shows_layout(stream, options, wanted):
            break
        if stream.pipe and not has_said_why and len(_line_ends(stream)) > 1:
            notices.note(f"{stream.name}: waiting for more lines to show the header, which needs {listed(wanted)}.")
            has_said_why = True
        stream.fill()
    sep = options.sep
    if declared := re.match(_DECLARATION, stream.pending, re.IGNORECASE):
        sep = sep or declared[1].decode()
        stream.consume(declared.end())
    stream.pending = without_backslashes(stream.pending, sep or SEPARATORS)
    ends = _line_ends(stream)
    data = stream.pending[: ends[-1] + 1] if len(ends) == HEAD_LINES else stream.pending
    if not data.strip():
        # A run of blank lines may fill the whole head, and many blocks.
        while not (rest := stream.pending.lstrip()) and not stream.ended:
            stream.consume(max(0, len(stream.pending) - 1 - stream.pending.endswith(b"\r\n")))
            stream.fill()
        stream.consume(len(stream.pending) - len(rest))
        return find_layout(stream, replace(options, sep=sep, skip_rows=0), wanted) if rest else _empty(stream)
    header_rows = options.header_rows if options.header else 0
    head = _best_head(stream, data, sep, set(map(folded, wanted)), header_rows)
    if not head.rows and len(data) < len(stream.pending):
        head = _best_head(stream, stream.pending, sep, set(map(folded, wanted)), header_rows)
    if not head.rows:
        return _empty(stream)
    return _read_header(stream, head, options) if options.header else _number_columns(stream, head)


def _shows_layout(stream: TextStream, options: ReadOptions, wanted: Sequence[str]) -> bool:
    """Return whether the lines that a pipe has given so far hold the header and a whole row below it.

    The header is known by most of the wanted names. Lines without those may be a title, unless they are a wide table.
    """
    data = stream.pending
    sep = options.sep
    if declared := re.match(_DECLARATION, data, re.IGNORECASE):
        sep = sep or declared[1].decode()
        data = data[declared.end() :]
    data = without_backslashes(data, sep or SEPARATORS)
    if not data.strip():
        return False
    header_rows = options.header_rows if options.header else 0
    head = _best_head(stream, data, sep, set(map(folded, wanted)), header_rows)
    if not head.rows or not header_rows:
        return bool(head.rows)
    below = range(head.index[head.header] + header_rows, len(head.records))
    if not any(map(head.records.text, below)):
        return False
    if 2 * head.matches > len(head.wanted):
        # One row with a field too many may be a bad row, or the first of R's named rows. The next one tells.
        return len(head.rows) > head.header + 2 or not _lacks_index_name(head)
    return sum(width > max(2, len(head.wanted) / 2) for width in head.widths) > 1 and head.is_table


def _line_ends(stream: TextStream) -> list[int]:
    """Return where each of the pending lines ends, for at most HEAD_LINES of them."""
    return [match.end() for match in islice(LINE_END.finditer(stream.pending), HEAD_LINES)]


def _empty(stream: TextStream) -> Layout:
    """Raise the error for a file in which no whole row was found."""
    if b'"' in stream.pending or len(stream.pending) > LONGEST_ROW:
        raise unfinished_row(stream)
    raise Empty(f"{stream.name} is empty. It needs a header line and rows below it.")


def unfinished_row(stream: TextStream) -> DataError:
    """Return the error for a row that never ends, because of an open quote or its sheer length."""
    where = f"{stream.name}, line {stream.line}"
    if LINE_END.search(stream.pending):
        return DataError(f"{where}: a quote opens and never closes.\nClose it, or double it if it is part of the text.")
    return DataError(f"{where} is longer than the limit of {LONGEST_ROW >> 20} MB a row. Check that it is a CSV file.")


def _best_head(stream: TextStream, data: bytes, sep: str | None, wanted: set[str], header_rows: int) -> _Head:
    """Return the head under the given separator, or else under the one that ranks highest."""
    candidates = sep or [each for each in SEPARATORS if each.encode() in data] or ","
    first_line = LINE_END.split(data, 1)[0]
    # Counted before any array is built, so that a huge line costs no memory.
    too_wide = b'"' not in first_line and any(first_line.count(c.encode()) > 2 * MOST_COLUMNS for c in candidates)
    heads = [] if too_wide else [_Head(data, each, wanted, header_rows) for each in candidates]
    if heads and sep is None and not any(head.is_table or head.matches for head in heads) and "," not in candidates:
        heads.insert(0, _Head(data, ",", wanted, header_rows))
    best = max(heads, key=_Head.rank, default=None)
    if best is None or best.too_wide or (not best.matches and any(head.too_wide for head in heads)):
        raise too_many_columns(stream.name)
    return best


def _number_columns(stream: TextStream, head: _Head) -> Layout:
    """Return the layout of a file without a header, whose columns are called 1, 2, 3 and so on."""
    filled = min(max(head.widths), mode(map(len, head.rows[::-1][: 1 + len(head.rows) // 2])))
    width = max(filled, min(map(len, head.rows)))
    if width > MOST_COLUMNS:
        raise too_many_columns(stream.name)
    return Layout(head.sep, [str(i + 1) for i in range(width)], 0, b"", False, head.rows[0], width > filled)


def _read_header(stream: TextStream, head: _Head, options: ReadOptions) -> Layout:
    """Return the layout that the head's header gives, and consume the header. Raise an error if it looks like data."""
    records = head.records
    record = head.index[head.header]
    line = stream.line + int(records.lines[record])
    end = record + options.header_rows
    row = head.names_from(head.header)
    below = head.rows[head.after_header(head.header) :]
    # A nameless last column is real only if something stands in it.
    names = row[: max(head.widths[head.header :])]
    spare = max(0, min(map(len, [row, *below])) - len(names))
    if _lacks_index_name(head):
        names = ["", *row]
        notices.note(
            f"{stream.name}: the header is one field short, so the first field of each row is taken as its name."
        )
    if _is_in_doubt(head) and _words_recur(names, below):
        first = next(position for position, cells in enumerate(head.rows) if len(cells) >= head.widths[head.header])
        raise _no_header(stream, stream.line + int(records.lines[head.index[first]]))
    if head.matches:
        _check_above(stream, head, line)
    if not head.named and _is_data(names, below):
        raise _no_header(stream, line)
    likely_rows = _likely_header_rows(head)
    if likely_rows > options.header_rows:
        more = counted(likely_rows - options.header_rows, "more row")
        notices.warn(
            "long-header",
            f"{stream.name}: the header on line {line} seems to go on for {more}, which would be read as data. "
            f"If so, pass {option('header_rows', likely_rows)}.",
        )
    if options.header_rows > 1:
        # The head may have ended among the header's rows.
        records = Records(stream.pending, head.sep)
        if end > len(records):
            raise DataError(f"{stream.name} ends within its header. Check {option('header_rows')}.")
    names = checked_names(names, stream.name)
    if head.header and head.matches:
        notices.note(
            f"{stream.name}: took line {line} as the header and skipped the {counted(line - 1, 'line')} above."
        )
    text = records.text(record)
    spaced = len(names) > 1 and head.sep != " " and text.count(records.sep + b" ") >= len(names) - 1
    stream.consume(int(records.starts[end]))
    return Layout(head.sep, names, line, text, spaced, below[0] if below else [], spare=spare, likely_rows=likely_rows)


def _likely_header_rows(head: _Head) -> int:
    """Return how many rows the header seems to have.

    A further row has no number and no cell that recurs, and has words in columns of numbers or of a few levels. The
    second row needs two such words. A later row needs one, as in Orange's third row, which marks only the class.
    """
    rows = head.rows
    last = head.after_header(head.header) - 1
    while len(later := rows[last + 2 :]) >= 10 and not any(map(resembles_number, rows[last + 1])):
        columns = (
            [cell for cell in column if cell.lower() not in MISSING] for column in zip_longest(*later, fillvalue="")
        )
        pairs = [pair for pair in zip(rows[last + 1], columns, strict=False) if pair[0].lower() not in MISSING]
        if any(cell in column for cell, column in pairs):
            break
        regular = (3 * len(set(filterfalse(resembles_number, column))) < len(column) for _, column in pairs)
        if sum(regular) < (2 if last == head.header else 1):
            break
        last += 1
    return head.index[last] - head.index[head.header] + 1


def _no_header(stream: TextStream, line: int) -> DataError:
    return DataError(
        f"{stream.name}, line {line} looks like data, not a header.\n"
        "Add a line of column names, or pass --no-header and call the columns 1, 2, 3 and so on."
    )


def _lacks_index_name(head: _Head) -> bool:
    """Return whether the rows start with a row name that has no header field, as R's write.table leaves them.

    A decimal comma also adds a field to every row, but then the first fields do not look like names.
    """
    width = len(head.rows[head.header])
    below = head.rows[head.header + 1 :]
    firsts = [row[0] for row in below]
    if not below or any(len(row) != width + 1 for row in below) or not any(row[-1] for row in below):
        return False
    in_quotes = head.records.text(head.index[head.header + 1]).startswith(b'"')
    counted_up = firsts == [str(number + 1) for number in range(len(below))]
    if len(set(firsts)) != len(below):
        return False
    return in_quotes or (len(below) > 1 and (counted_up or not any(map(resembles_number, firsts))))


def _is_data(row: list[str], below: list[list[str]]) -> bool:
    """Return whether a supposed header is really data: at least half of it is numbers, and its words recur below.

    Without words, the numbers decide. They can be names (0, 1, 2; years; wavelengths), but then they run in order.
    """
    numbers = [float(cell.replace(",", ".")) for cell in row if re.fullmatch(r"-?\d+([.,]\d+)?", cell)]
    if 2 * len(numbers) < len(row):
        return False
    recurs = [any(other[i : i + 1] == [cell] for other in below) for i, cell in enumerate(row)]
    words_recur = [again for cell, again in zip(row, recurs, strict=True) if cell and not resembles_number(cell)]
    steps = np.diff(numbers)
    return all(words_recur) if words_recur else not ((steps > 0).all() or (steps < 0).all())


def _is_in_doubt(head: _Head) -> bool:
    """Return whether the wanted names fail to confirm the header.

    They fail if it has none of them, if it is not the top row, or if they are only column numbers.
    """
    if head.named or not head.wanted:
        return False
    return not head.matches or head.header > 0 or all(name.isdigit() for name in head.wanted)


def _words_recur(row: list[str], below: list[list[str]]) -> bool:
    """Return whether most of the row's words recur among the several values of their columns, as names would not."""
    others = [other for other in below if other[: len(row)] != row]
    columns = (set(column) - {""} for column in zip_longest(*others, fillvalue=""))
    words = [(cell, values) for cell, values in zip(row, columns, strict=False) if cell and not resembles_number(cell)]
    return 2 * sum(cell in values and len(values) > 1 for cell, values in words) > len(words)


def _check_above(stream: TextStream, head: _Head, line: int) -> None:
    """Raise a DataError if data or a second header stands above the header. Titles and export details may."""
    width = head.widths[head.header]
    for position in range(head.header):
        cells = head.rows[position]
        row_line = stream.line + int(head.records.lines[head.index[position]])
        filled = [cell for cell in cells if cell]
        if len(cells) < width or len(filled) < 2:
            continue
        if len(filled) > 0.6 * width and 2 * sum(map(resembles_number, filled)) > len(filled):
            if 2 * sum(map(resembles_number, head.rows[head.header])) > width:
                raise _no_header(stream, row_line)
            raise DataError(
                f"{stream.name}, line {row_line} looks like data, but the header comes later, on line {line}.\n"
                f"Move the header to the top, or pass --skip-rows {line - 1}."
            )
        if row_line == line - 1 and head.widths[position] > max(2, width // 2):
            raise DataError(
                f"{stream.name}, lines {row_line} and {line} look like two header rows.\n"
                f"Merge them into one, or pass --skip-rows {row_line} to use only the second."
            )
