"""This file reads and writes gzip, bzip2, xz and zstd, and reads zip archives of one file."""

import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any, BinaryIO
from zipfile import ZipFile

from kdeclf.errors import DataError
from kdeclf.messages.wording import listed
from kdeclf.tables.atomic import write_all
from kdeclf.tables.content import check_expansion, damaged
from kdeclf.tables.extras import zstd

CODECS = {".gz": "gzip", ".bz2": "bzip2", ".xz": "xz", ".zst": "zstd"}
PIECE = 2**20


def decompressed(blocks: Iterator[bytes], codec: str, name: str) -> Iterator[bytes]:
    """Yield the unpacked bytes of every compressed stream in the file, a piece at a time.

    The libraries' file objects are not used, because they silently drop a later stream that is damaged.
    """
    state: Any = None
    data = b""
    _, new_decompressor = _coders(codec, f"{name} is zstd, which")
    while True:
        if state is None or state.needs_input:
            data = data or next(blocks, b"")
            if not data and state is None:
                return
            if not data:
                raise damaged(name, codec)
        if state is None and not (data := data.lstrip(b"\0")):
            continue
        state = state or new_decompressor()
        try:
            piece = state.decompress(data, PIECE)
        except Exception as error:
            if "memory" in repr(error).lower():
                raise DataError(
                    f"{name} is {codec} with a window or dictionary past the memory limit.\n"
                    f"Unpack it first, with {'zstd -d --long=31' if codec == 'zstd' else 'xz -d'}."
                ) from None
            raise damaged(name, codec) from None
        data = b""
        yield piece
        if state.eof:
            data = state.unused_data
            state = None


def _coders(codec: str, purpose: str) -> tuple[Callable[[], Any], Callable[[], Any]]:
    """Return a function that makes a compressor, and one that makes a decompressor.

    The library is imported only now, because a build of Python may lack any but zlib.
    """
    if codec == "gzip":
        return partial(zlib.compressobj, wbits=31), _Inflater
    library = zstd(purpose) if codec == "zstd" else import_module("lzma" if codec == "xz" else "bz2")
    if codec == "zstd":
        with_checksum = {library.CompressionParameter.checksum_flag: 1}
        return partial(library.ZstdCompressor, options=with_checksum), library.ZstdDecompressor
    if codec == "xz":
        return partial(library.LZMACompressor, preset=2), partial(library.LZMADecompressor, memlimit=2**28)
    return library.BZ2Compressor, library.BZ2Decompressor


class _Inflater:
    """This gives zlib's decompressor the interface that the other decompressors share."""

    def __init__(self) -> None:
        self._state = zlib.decompressobj(wbits=31)
        self.needs_input = True

    def decompress(self, data: bytes, most: int) -> bytes:
        piece = self._state.decompress(self._state.unconsumed_tail + data, most)
        self.needs_input = len(piece) < most and not self._state.unconsumed_tail
        self.eof = self._state.eof
        self.unused_data = self._state.unused_data
        return piece


@contextmanager
def compressing(stream: BinaryIO, codec: str | None) -> Iterator[Callable[[bytes], None]]:
    """Yield a function that compresses bytes and writes them. Without a codec, it writes them as they are.

    The compressed stream gets its ending only on success, and holds no time or file name.
    """
    if codec is None:
        yield partial(write_all, stream)
        return
    new_compressor, _ = _coders(codec, "writing zstd")
    state = new_compressor()
    yield lambda data: write_all(stream, state.compress(data))
    write_all(stream, state.flush())


def open_zip(stream: BinaryIO, name: str) -> ZipFile:
    with zip_errors(name):
        archive = ZipFile(stream)
    check_expansion(name, sum(member.file_size for member in archive.infolist()), stream.seek(0, os.SEEK_END))
    return archive


def only_member(archive: ZipFile, name: str) -> str:
    """Return the name of the archive's one file, or raise a DataError if it is not an archive of one table."""
    # macOS adds a folder of its own to every archive.
    members = [each for each in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.DS_Store$", each)]
    if "mimetype" in members or "[Content_Types].xml" in members:
        raise DataError(f"{name} is an office document, but not an .xlsx workbook. Save the table as .xlsx or CSV.")
    if len(members) != 1:
        held = f"{len(members):,} files: {listed(members)}" if members else "no file"
        raise DataError(f"{name} is a zip archive of {held}.\nUnpack it, and name the tables to read.")
    return members[0]


def member_blocks(archive: ZipFile, member: str, name: str) -> Iterator[bytes]:
    with zip_errors(name), archive.open(member) as stream:
        yield from iter(partial(stream.read, PIECE), b"")


@contextmanager
def zip_errors(name: str) -> Iterator[None]:
    """Turn any error from reading a zip archive into a DataError that says what to do."""
    try:
        yield
    except Exception as error:
        if "encrypted" in str(error):
            raise DataError(f"{name} is an encrypted zip archive. Unpack it first.") from None
        if isinstance(error, NotImplementedError):
            raise DataError(f"{name} uses a zip method that is not read, such as Deflate64. Unpack it first.") from None
        raise damaged(name, "zip or Excel") from None
