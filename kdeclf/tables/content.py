"""This file reads a file's bytes in blocks, with any compression taken off.

A file's kind is told from its first bytes, and never from its name.
"""

import io
import os
import re
import select
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from typing import Any, BinaryIO, cast

from kdeclf.errors import DataError
from kdeclf.tables.pipes import Pipe, may_pause

BLOCK = 2**22
FREE_EXPANSION = 2**27
"""Any file may expand to this many bytes."""
MOST_EXPANSION = 200
"""Beyond that, a file may expand to this many times its size."""
SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "parquet": rb"PAR1\x15",
    "xls": rb"\xd0\xcf\x11\xe0",
    "a tar archive": rb".{257}ustar[\x00 ]",
    "a 7z or RAR archive": rb"7z\xbc\xaf|Rar!\x1a",
    "a PDF document": rb"%PDF-\d",
    "an SQLite database": rb"SQLite format 3\x00",
    "a DuckDB database": rb".{8}DUCK.\x00{7}",
    "a PostgreSQL dump": rb"PGDMP\x01",
    "an Arrow or Feather file": rb"ARROW1\x00|FEA1\x00",
    "an image": rb"\x89PNG|\xff\xd8\xff",
    "a pickle, such as a model file": rb"\x80[\x02-\x05]",
}
"""These patterns match the first bytes of each kind of file. A file that matches none is taken as text."""


def check_expansion(name: str, expanded: int, size: int) -> None:
    """Raise a DataError if a file of `size` bytes has expanded too far, as a decompression bomb would."""
    if expanded > max(FREE_EXPANSION, MOST_EXPANSION * size):
        raise DataError(
            f"{name} expands past the limit of {MOST_EXPANSION} times its size, beyond {FREE_EXPANSION >> 20} MB.\n"
            "If you trust it, unpack it or save it as plain CSV first."
        )


def damaged(name: str, kind: str) -> DataError:
    return DataError(f"{name} is a damaged or cut {kind} file. Copy or export it again.")


class Content:
    """This is what a file holds: its `kind`, and its bytes as `blocks`, which can be iterated only once."""

    def __init__(self, path: str, stack: ExitStack, live: bool = False) -> None:
        """Under `live`, a block also ends where the writer of a pipe pauses."""
        self.name = "standard input" if path == "-" else path
        self._stack = stack
        self.taken = 0
        """This is how many bytes of the file itself have been read so far."""
        self.packing: list[str] = []
        """These are the kinds of the layers that were unpacked, from the outside in."""
        with self._reading():
            if path == "-" and sys.stdin is None:
                raise DataError("standard input is closed. Pipe a table in, or name a file.")
            self._file: Any = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer) if path == "-" else io.FileIO(path)
            if path != "-":
                stack.callback(self._file.close)
            status = None if path == "-" else os.fstat(self._file.fileno())
        self.size = status.st_size if status and stat.S_ISREG(status.st_mode) else 0
        self._direct = bool(self.size)
        """This says whether the content is a regular file's own bytes, in which a reader can seek."""
        pipe = Pipe(self._file) if live and may_pause(self._file) else None
        self.replace(pipe.blocks(self._read(), BLOCK) if pipe else _gathered(self._read()))
        self.pipe = pipe if pipe and not pipe.ended and self.kind == "text" else None
        """This is the pipe, if its text is to be handed on as it arrives. One that has ended is read as a file."""

    @property
    def share_read(self) -> float | None:
        return self.taken / self.size if self.size else None

    def replace(self, blocks: Iterator[bytes]) -> None:
        """Make these blocks the content, and tell its kind from the first of them."""
        first = next(blocks, b"")
        self.kind = next((kind for kind, start in SIGNATURES.items() if re.match(start, first, re.DOTALL)), "text")
        self.blocks: Iterator[bytes] = chain([first], blocks)

    def unpack(self, blocks: Iterator[bytes]) -> None:
        """Go on with these blocks, which are what the present compressed content holds."""
        self._direct = False
        self.packing.append(self.kind)
        self.replace(self._bounded(blocks))

    def _bounded(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """Yield the unpacked blocks, and raise an error if they expand too far.

        A file within one block is unpacked whole first, so that a refusal comes before any parsing.
        """
        expanded = 0
        waiting = self._temporary() if self.taken < BLOCK else None
        for block in _gathered(blocks):
            expanded += len(block)
            check_expansion(self.name, expanded, self.size or self.taken)
            if waiting is None:
                yield block
            else:
                with self._reading():
                    waiting.write(block)
        if waiting is not None:
            waiting.seek(0)
            yield from iter(partial(waiting.read, BLOCK), b"")

    def _temporary(self) -> BinaryIO:
        return cast(BinaryIO, self._stack.enter_context(tempfile.SpooledTemporaryFile(4 * BLOCK)))

    def seekable(self) -> BinaryIO:
        """Return the content as a seekable file, for a format that is read from its end.

        Piped or unpacked content is copied to a temporary file.
        """
        with self._reading():
            stream: BinaryIO = self._file if self._direct else self._temporary()
            for block in () if self._direct else self.blocks:
                stream.write(block)
            stream.seek(0)
        return stream

    def _read(self) -> Iterator[bytes]:
        with self._reading():
            while (part := self._file.read(BLOCK)) != b"":
                # None is a non-blocking pipe whose writer has paused.
                if part is None:
                    select.select([self._file], [], [])
                else:
                    self.taken += len(part)
                    yield part

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DataError(f"cannot read {self.name}: {error.strerror}. Check the path.") from None


def _gathered(parts: Iterator[bytes]) -> Iterator[bytes]:
    """Yield the bytes in blocks of one size, so that a result cannot depend on how a pipe cut them."""
    pending = bytearray()
    for part in parts:
        pending += part
        while len(pending) >= BLOCK:
            yield bytes(pending[:BLOCK])
            del pending[:BLOCK]
    if pending:
        yield bytes(pending)
