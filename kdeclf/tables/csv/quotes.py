"""This file rewrites quotes that break the rules of CSV so that they keep them. No line is added or lost."""

import re

import numpy as np

from kdeclf.tables.csv.records import Records

_STANDARD = rb'"[^"]*+(?:""[^"]*+)*+"'
_BACKSLASHED = rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"'


def without_backslashes(data: bytes, seps: str) -> bytes:
    r"""Return the data with MySQL's \" rewritten as the standard "".

    A path may end in a backslash too, so this is done only if some cell makes sense in no other way.
    """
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
    """Return the data with its stray quotes escaped, and how many lines precede the first, or None if it has none.

    A quote is stray, and so is plain text, if each line that it would join is a whole row.
    """
    if b'"' not in records.data:
        return None
    sep = records.sep
    pieces = list[bytes]()
    lines_above = 0
    copied_to = 0
    bounds = np.append(records.starts, len(records.data))
    # Cells seldom hold tabs, but two lines of a real cell may have a row's commas by chance.
    fewest_lines = 2 if sep == b"\t" else 3
    unclosed = [len(records)] * ended
    for record in [*np.flatnonzero(np.diff(records.lines) >= fewest_lines).tolist(), *unclosed] if width > 1 else []:
        text = records.data[bounds[record] : bounds[record + 1]]
        counts = [line.count(sep) for line in text.splitlines() if line.strip()]
        # In prose, a space follows each comma.
        prose = sep != b"\t" and text.count(sep + b" ") >= len(counts) - 1
        swallows = record == len(records) or sum(counts) >= records.counts[record]
        if swallows and len(counts) >= fewest_lines and set(counts) == {width - 1} and not prose:
            cell = rb'(?<![^\r\n%b]) *"[^\r\n%b]*' % (re.escape(sep), re.escape(sep))
            plain = re.sub(cell, lambda match: b'"%b"' % match[0].replace(b'"', b'""'), text)
            lines_above = lines_above if pieces else int(records.lines[record])
            pieces += [records.data[copied_to : bounds[record]], plain]
            copied_to = bounds[record + 1]
    return (b"".join([*pieces, records.data[copied_to:]]), lines_above) if pieces else None
