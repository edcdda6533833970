"""Columns that runs of spaces or tabs separate, rewritten with one space each."""

import re

from kdeclf.tables.csv.stream import TextStream

_RUN = re.compile(rb"[ \t]+")
_RUN_OR_QUOTED = re.compile(rb'[ \t]+|(?<![^\s])("(?:[^"\r\n]|"")*+")')
_EDGE = re.compile(rb"(?<![^\r\n]) | (?=[\r\n])")


def single_spaced(stream: TextStream) -> TextStream:
    def rewritten(lines: bytes) -> bytes:
        spaced = _RUN_OR_QUOTED.sub(lambda match: match[1] or b" ", lines) if b'"' in lines else _RUN.sub(b" ", lines)
        return _EDGE.sub(b"", spaced)

    return stream.rewritten(rewritten(lines) for _, lines in stream.whole_lines())
