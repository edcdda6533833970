"""This file turns blocks of bytes in any encoding into a stream of UTF-8 text."""

import codecs
import re
from collections.abc import Callable, Iterator

from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.tables.limits import LONGEST_ROW
from kdeclf.tables.pipes import Pipe

LINE_END = re.compile(rb"\r\n|\r|\n")


def count_lines(data: bytes) -> int:
    return data.count(b"\n") + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)


class TextStream:
    """This is text that is read block by block.

    `pending` holds the bytes that were read but not yet consumed, and they begin on line `line`.
    """

    def __init__(
        self,
        name: str,
        blocks: Iterator[bytes],
        encoding: str = "utf-8",
        share_read: Callable[[], float | None] = lambda: None,
        keep_text: bool = False,
        pipe: Pipe | None = None,
    ) -> None:
        self.pipe = pipe
        """This is the source, if its writer may be waiting for answers. Whole rows then go on before each `fill`."""
        self.kept: list[bytes] | None = [] if keep_text else None
        """Under `keep_text`, these are all the blocks that were read, with any byte-order mark."""
        self.name = name
        self.share_read = share_read
        self.pending = b""
        self.line = 1
        self.ended = False
        self._blocks = self._decode(blocks, encoding)
        self.fill()
        self.pending = self.pending.removeprefix(codecs.BOM_UTF8)

    def fill(self) -> None:
        """Read one more block. The last one is given a final line end."""
        block = next(self._blocks, None)
        self.ended = block is None
        if block and self.kept is not None:
            self.kept.append(block)
        self.pending += b"\n" if block is None else block

    def ends_within(self, seconds: float) -> bool:
        """Return whether only empty rows are left. A pipe that is silent for this long is taken to have more."""
        while not self.pending.strip(b" \t\r\n,;|"):
            if self.ended:
                return True
            if self.pipe and not self.pipe.is_ready(seconds):
                break
            self.fill()
        return False

    def consume(self, size: int, lines: int | None = None) -> None:
        """Drop the first `size` pending bytes. A caller who knows how many `lines` they hold can spare the count."""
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

    def whole_lines(self) -> Iterator[tuple[int, bytes]]:
        """Yield the rest of the text in runs of whole lines, each after the number of its first line."""
        while self.pending or not self.ended:
            # A final CR may be half of a CRLF.
            end = max(self.pending.rfind(b"\n"), self.pending.rfind(b"\r", 0, len(self.pending) - 1)) + 1
            if len(self.pending) - end > LONGEST_ROW:
                raise DataError(f"{self._where(b'')} is longer than the limit of {LONGEST_ROW >> 20} MB a row.")
            if end:
                yield self.line, self.pending[:end]
                self.consume(end)
            if not self.ended:
                self.fill()

    def show_progress(self, stage: str) -> None:
        share = self.share_read()
        notices.progress(stage, share or 0, 1 if share else None)

    def rewritten(self, blocks: Iterator[bytes]) -> "TextStream":
        """Return a stream of these blocks in place of this one's, with the same name, progress and pipe."""
        return TextStream(self.name, blocks, share_read=self.share_read, pipe=self.pipe)

    def _decode(self, blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
        try:
            for text in codecs.iterdecode(blocks, encoding):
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
        """Return the file and line, for a message, of the place that follows the pending bytes and `before`."""
        return f"{self.name}, line {self.line + count_lines(self.pending + before)}"
