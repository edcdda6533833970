"""This file rewrites a table whose columns are separated by runs of spaces or tabs, so that one space does it."""

import re

from kdeclf.tables.csv.stream import TextStream

_RUN = re.compile(rb"[ \t]+")
_RUN_OR_QUOTED = re.compile(rb'[ \t]+|(?<![^\s])("(?:[^"\r\n]|"")*+")')
_EDGE = re.compile(rb"(?<![^\r\n]) | (?=[\r\n])")


def single_spaced(stream: TextStream) -> TextStream:
    """Return the stream with one space for each run of spaces or tabs outside quotes, and none at a line's ends."""

    def rewritten(lines: bytes) -> bytes:
        spaced = _RUN_OR_QUOTED.sub(lambda match: match[1] or b" ", lines) if b'"' in lines else _RUN.sub(b" ", lines)
        return _EDGE.sub(b"", spaced)

    return stream.rewritten(rewritten(lines) for _, lines in stream.whole_lines())
