"""This file reads a pipe as its bytes arrive, so that rows can be answered while their writer waits."""

import os
import select
import stat
import sys
import time
from collections.abc import Iterator
from typing import Any

PATIENCE = 0.05
"""A block waits this many seconds in all for a writer who stopped within a line, and so is likely to go on.

The first block waits as long for any writer, since more rows tell more about a table's layout.
"""
SIGNATURE_BYTES = 512
"""A file's kind shows in this many bytes, or in its first line."""
LINE_ENDS = (b"\n", b"\n\0")
"""These are a line's end as UTF-8 and UTF-16 spell it."""


def may_pause(file: Any) -> bool:
    """Return whether the open file is a pipe, a socket or a terminal, on a system that can tell when one pauses."""
    try:
        return sys.platform != "win32" and not stat.S_ISREG(os.fstat(file.fileno()).st_mode)
    except OSError:
        return False


class Pipe:
    """This is a source of bytes whose writer may pause."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self.ended = False
        """This says whether the writer was found to have closed the pipe."""

    def is_ready(self, seconds: float) -> bool:
        """Return whether more bytes, or the end, come within this time."""
        return self.ended or bool(select.select([self._file], [], [], max(seconds, 0))[0])

    def blocks(self, parts: Iterator[bytes], size: int) -> Iterator[bytes]:
        """Yield the parts that are read from the pipe, joined until the writer pauses or they reach `size` bytes."""
        pending = bytearray()
        shows_kind = False
        is_first = True
        patience = PATIENCE
        for part in parts:
            pending += part
            shows_kind = shows_kind or b"\n" in part or len(pending) >= SIGNATURE_BYTES
            start = time.monotonic()
            may_wait = is_first or not pending.endswith(LINE_ENDS)
            goes_on = not shows_kind or self.is_ready(patience if may_wait else 0)
            patience -= time.monotonic() - start
            if not goes_on or len(pending) >= size:
                yield bytes(pending)
                pending.clear()
                is_first = False
                patience = PATIENCE
        self.ended = True
        if pending:
            yield bytes(pending)
