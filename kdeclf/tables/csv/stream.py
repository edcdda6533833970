"""A file, gzip file or stdin as a stream of UTF-8 blocks."""

import codecs
import gzip
import re
import sys
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from io import BufferedIOBase, BufferedReader, RawIOBase
from os import fstat
from typing import cast

from kdeclf.errors import DataError

BLOCK = 2**22
LINE_END = re.compile(rb"\r\n|\r|\n")
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def count_lines(data: bytes) -> int:
    return data.count(b"\n") + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)


def _gather(stream: BufferedIOBase) -> bytes:
    """Up to a block. `read` would loop in C, and sit on a signal for as long as a pipe stays idle."""
    parts, room = [], BLOCK
    while room and (part := stream.read1(room)):
        parts.append(part)
        room -= len(part)
    return b"".join(parts)


class TextStream:
    """`pending` holds the bytes that were read but not yet consumed; they begin on line `line`."""

    def __init__(self, path: str, encoding: str) -> None:
        self.name = "standard input" if path == "-" else path
        self.pending, self.line, self.ended = b"", 1, False
        self.share_read: float | None = None
        self._blocks = self._decode(path, encoding)
        self.fill()
        self.pending = self.pending.removeprefix(codecs.BOM_UTF8)

    def fill(self) -> None:
        """Read one more block. The last one is given a final line end."""
        block = next(self._blocks, None)
        self.ended = block is None
        self.pending += b"\n" if block is None else block

    def consume(self, size: int, lines: int | None = None) -> None:
        self.line += count_lines(self.pending[:size]) if lines is None else lines
        self.pending = self.pending[size:]

    def skip_lines(self, count: int) -> None:
        while count and (self.pending or not self.ended):
            end = LINE_END.search(self.pending)
            if end and (end.end() < len(self.pending) or self.ended):
                self.consume(end.end())
                count -= 1
            else:
                self.pending = self.pending[-2:]
                self.fill()

    def close(self) -> None:
        self._blocks.close()

    def _decode(self, path: str, encoding: str) -> Generator[bytes, None, None]:
        try:
            for text in codecs.iterdecode(self._read(path), encoding):
                if "\0" in text:
                    raise DataError(
                        f"{self._where(text[: text.index(chr(0))].encode())}: a NUL byte is not text.\n"
                        "Remove it or, if the file is UTF-16, pass --encoding utf-16."
                    )
                yield text.encode()
        except UnicodeError as error:
            before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            raise DataError(
                f"{self._where(before)}: this is not {encoding} text.\n"
                "Name the file's encoding with --encoding, such as cp1252 or utf-16, or save it as CSV UTF-8."
            ) from None

    def _where(self, before: bytes) -> str:
        return f"{self.name}, line {self.line + count_lines(self.pending + before)}"

    def _read(self, path: str) -> Iterator[bytes]:
        try:
            with ExitStack() as stack:
                if path == "-" and sys.stdin is None:
                    raise DataError("standard input is closed. Pipe a table in, or name a file.")
                if path == "-":
                    raw: BufferedReader = BufferedReader(
                        cast(RawIOBase, getattr(sys.stdin.buffer, "raw", sys.stdin.buffer))
                    )
                    stack.callback(raw.detach)
                else:
                    raw = stack.enter_context(open(path, "rb"))
                magic = raw.peek(4)[:4]
                if magic in WORKBOOKS:
                    raise DataError(
                        f"{self.name} is an Excel workbook (.xlsx or .xls) or a zip archive, not CSV text.\n"
                        "Save the sheet as CSV UTF-8, or unpack the archive."
                    )
                stream = stack.enter_context(gzip.GzipFile(fileobj=raw)) if magic[:2] == b"\x1f\x8b" else raw
                size = fstat(raw.fileno()).st_size if path != "-" and raw.seekable() else 0
                while block := _gather(stream):
                    self.share_read = raw.tell() / size if size else None
                    yield block
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise DataError(f"{self.name} is a damaged or cut gzip file. Copy or export it again.") from None
        except OSError as error:
            raise DataError(f"cannot read {self.name}: {error.strerror}. Check the path.") from None
