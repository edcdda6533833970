"""This file finds where the records and fields of CSV begin and end.

pandas pads short rows, drops the excess of long ones and loses count of lines, all silently. So the
structure is found here first, in a few passes over the bytes, and pandas is given only regular rows.
"""

import re
from functools import cache, cached_property
from itertools import pairwise

import numpy as np

from kdeclf.numerics.arrays import Ints, Mask

CR, LF, SPACE = b"\r\n "
FEW_BYTES = 2**12
"""In data shorter than this, listing the separators is quicker than counting their bits."""


@cache
def _quoted_field(sep: bytes) -> re.Pattern[bytes]:
    """Return a pattern that matches a quoted field. A quote opens one only at its start, so 5" pipe is plain text."""
    padding = b"" if sep == b" " else b" *+"
    return re.compile(rb'([\r\n%b])%b("[^"]*+(?:""[^"]*+)*+(?:"|\Z))' % (re.escape(sep), padding))


class Records:
    """These are the complete records at the start of `data`. Record i is data[starts[i] : ends[i]]."""

    def __init__(self, data: bytes, sep: str) -> None:
        self.data = data
        self.sep = sep.encode()
        characters = np.frombuffer(data, np.uint8)
        breaks = np.flatnonzero(characters == LF)
        if b"\r" in data:
            # A final CR may be half of a CRLF, so it waits for the next block.
            returns = np.flatnonzero(characters[:-1] == CR)
            breaks = np.sort(np.concatenate([breaks, returns[characters[returns + 1] != LF]]))
        self._quotes = np.empty(0, np.intp)
        """These are the start and the end of each quoted field in turn."""
        closing = np.arange(len(breaks))
        if b'"' in data:
            quoted_spans = [match.span(2) for match in _quoted_field(self.sep).finditer(b"\n" + data)]
            self._quotes = np.array(quoted_spans, np.intp).ravel() - 1
            closing = closing[~self._quoted(breaks)]
        self._codes = characters
        self._breaks = breaks
        stops = breaks[closing]
        self.starts: Ints = np.concatenate([[0], stops + 1])
        """These are the records' starts, followed by the start of the unfinished rest."""
        self.lines: Ints = np.concatenate([[0], closing + 1])
        """This is how many lines come before each of the `starts`."""
        self.ends: Ints = stops - (
            (characters[stops - 1] == CR) & (characters[stops] == LF) & (stops > self.starts[:-1])
        )
        self.first_separator = self._separators_before(self.starts)
        """This is how many separators come before each of the `starts`."""
        self.counts: Ints = self.first_separator[1:] - self.first_separator[:-1] + 1
        """This is each record's number of fields."""

    @cached_property
    def separators(self) -> Ints:
        """Return the positions of the separators that are not within quotes."""
        positions = np.flatnonzero(self._codes == self.sep[0])
        return positions[~self._quoted(positions)] if len(self._quotes) else positions

    def _separators_before(self, positions: Ints) -> Ints:
        """Return how many separators come before each of these positions."""
        if len(self._quotes) or len(self.data) < FEW_BYTES:
            return self.separators.searchsorted(positions)
        # Counting bits is several times quicker than listing every separator, which a clean file never needs.
        bits = np.packbits(self._codes == self.sep[0], bitorder="little")
        words = np.pad(bits, (0, 8 - len(bits) % 8)).view("<u8")
        word = positions >> 6
        shift = (positions & 63).astype(np.uint64)
        counts: Ints = np.bitwise_count(words).cumsum(dtype=np.intp)[word] - np.bitwise_count(words[word] >> shift)
        return counts

    def __len__(self) -> int:
        return len(self.ends)

    def text(self, record: int, fields: int | None = None) -> bytes:
        """Return the record's bytes, or only those of its first `fields` fields."""
        whole = fields is None or fields >= self.counts[record]
        end = self.ends[record] if whole else self.separators[self.first_separator[record] + (fields or 1) - 1]
        return self.data[self.starts[record] : end]

    def fields(self, record: int) -> list[str]:
        """Return the record's fields without their quotes. They are not trimmed."""
        text = self.text(record)
        if b'"' not in text:
            return text.decode().split(self.sep.decode())
        alone = Records(text + b"\n", self.sep.decode())
        cuts = [-1, *alone.separators.tolist(), len(alone.data) - 1]
        return [_unquoted(alone.data[start + 1 : end].decode()) for start, end in pairwise(cuts)]

    def spelled_fields(self, record: int) -> list[bytes]:
        """Return the record's fields with their quotes."""
        inner = self.separators[self.first_separator[record] : self.first_separator[record + 1]]
        cuts = [self.starts[record] - 1, *inner.tolist(), self.ends[record]]
        return [self.data[start + 1 : end] for start, end in pairwise(cuts)]

    def blank(self, single_column: bool = False) -> Mask:
        """Return which records are empty or hold only separators. In a single column, "" is a missing cell instead."""
        filler = b" \t" + self.sep + (b"" if single_column else b'"')
        is_filler = np.zeros(256, bool)
        is_filler[list(filler + b"\r\n")] = True
        blank = np.ones(len(self), bool)
        for offset in (0, 1, 2):
            if blank.any():
                blank &= is_filler[self._codes[np.minimum(self.starts[:-1] + offset, self.ends)]]
        for record in np.flatnonzero(blank & (self.ends > self.starts[:-1])):
            blank[record] = not self.text(int(record)).strip(filler)
        return blank

    def overlong(self, limit: int) -> int | None:
        """Return the first record with a field of more than `limit` bytes, or None."""
        for record in np.flatnonzero(self.ends - self.starts[:-1] > limit):
            inner = self.separators[self.first_separator[record] : self.first_separator[record + 1]]
            if np.diff(inner, prepend=self.starts[record] - 1, append=self.ends[record]).max() > limit + 3:
                return int(record)
        return None

    def stray_quote(self) -> int | None:
        """Return the first record in which a quote runs over a line end and closes within a field, or None."""
        if not len(self._quotes) or len(self._breaks) == len(self):
            return None
        opens, closes = self._quotes[self._quotes < self.starts[-1]].reshape(-1, 2).T
        stray = self._breaks.searchsorted(opens) != self._breaks.searchsorted(closes)
        stray &= ~np.isin(self._codes[closes], [CR, LF, SPACE, self.sep[0]])
        return int(self.starts.searchsorted(opens[stray][0], "right")) - 1 if stray.any() else None

    def joined(self, records: Ints, replacements: dict[int, bytes]) -> bytes:
        """Return these records as CSV that pandas cannot mistake. `replacements` gives new text for some of them."""
        unbroken = records[-1] - records[0] == len(records) - 1 and not replacements
        if unbroken and not (self._codes[self.starts[records + 1] - 1] == CR).any():
            data = self.data[self.starts[records[0]] : self.starts[records[-1] + 1]]
        else:
            bounds = zip(records.tolist(), self.starts[records].tolist(), self.ends[records].tolist(), strict=True)
            data = b"\n".join([replacements.get(i) or self.data[start:end] for i, start, end in bounds]) + b"\n"
        if len(self._quotes) and (self._codes[self._quotes[::2] - 1] == SPACE).any():
            data = _quoted_field(self.sep).sub(rb"\1\2", b"\n" + data)[1:]
        return data

    def _quoted(self, positions: Ints) -> Mask:
        """Return which of these positions lie within a quoted field."""
        return np.equal(self._quotes.searchsorted(positions, "right") % 2, 1)


def _unquoted(field: str) -> str:
    match = re.fullmatch(r' *"((?:[^"]|"")*+)"(.*)', field, re.DOTALL)
    return match[1].replace('""', '"') + match[2] if match else field
