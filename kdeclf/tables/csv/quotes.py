"""Quotes that break the rules of CSV, rewritten to keep them. No line is added or lost."""

import re

import numpy as np

from kdeclf.tables.csv.records import Records

_STANDARD = rb'"[^"]*+(?:""[^"]*+)*+"'
_BACKSLASHED = rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"'


def without_backslashes(data: bytes, seps: str) -> bytes:
    r"""MySQL writes \" for "". A path may end in a backslash too, so some cell must make sense in no other way."""
    if b'\\"' not in data:
        return data
    edge = rb"[\r\n%b]" % re.escape(seps.encode())
    either = rb"(?s)(?<=%b)(?:(%b)(?= *%b)|(%b)(?=%b))"
    if not any(cell[2] for cell in re.finditer(either % (edge, _STANDARD, edge, _BACKSLASHED, edge), b"\n" + data)):
        return data

    def doubled(cell: re.Match[bytes]) -> bytes:
        escaped = cell[1] and b'\\"' in cell[1]
        return re.sub(rb'\\(["\\])', lambda pair: pair[1].replace(b'"', b'""'), cell[1]) if escaped else cell[0]

    return re.sub(either % (edge, _BACKSLASHED, edge, _STANDARD, edge), doubled, b"\n" + data)[1:]


def with_plain_quotes(records: Records, width: int, ended: bool) -> tuple[bytes, int] | None:
    """A quote is text if each line that it would join is a whole row. Gives the data, and the first such line."""
    if b'"' not in records.data:
        return None
    sep, pieces, first, done = records.sep, list[bytes](), 0, 0
    bounds = np.append(records.starts, len(records.data))
    # Cells seldom hold tabs, but two lines of a real cell may have a row's commas by chance.
    fewest = 2 if sep == b"\t" else 3
    unclosed = [len(records)] * ended
    for record in [*np.flatnonzero(np.diff(records.lines) >= fewest).tolist(), *unclosed] if width > 1 else []:
        text = records.data[bounds[record] : bounds[record + 1]]
        counts = [line.count(sep) for line in text.splitlines() if line.strip()]
        # In prose, a space follows each comma.
        prose = sep != b"\t" and text.count(sep + b" ") >= len(counts) - 1
        swallows = record == len(records) or sum(counts) >= records.counts[record]
        if swallows and len(counts) >= fewest and set(counts) == {width - 1} and not prose:
            cell = rb'(?<![^\r\n%b]) *"[^\r\n%b]*' % (re.escape(sep), re.escape(sep))
            plain = re.sub(cell, lambda match: b'"%b"' % match[0].replace(b'"', b'""'), text)
            first = first if pieces else int(records.lines[record])
            pieces += [records.data[done : bounds[record]], plain]
            done = bounds[record + 1]
    return (b"".join([*pieces, records.data[done:]]), first) if pieces else None
