"""gzip, bzip2, xz, zstd and one-file zip archives."""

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
    """Every stream of the file. The libraries' file objects drop a damaged later stream in silence."""
    state: Any = None
    data, start = b"", _coders(codec, f"{name} is zstd, which")[1]
    while True:
        if state is None or state.needs_input:
            data = data or next(blocks, b"")
            if not data and state is None:
                return
            if not data:
                raise damaged(name, codec)
        if state is None and not (data := data.lstrip(b"\0")):
            continue
        state = state or start()
        try:
            piece, data = state.decompress(data, PIECE), b""
        except Exception as error:
            if "memory" in repr(error).lower():
                raise DataError(
                    f"{name} is {codec} with a window or dictionary past the memory limit.\n"
                    f"Unpack it first, with {'zstd -d --long=31' if codec == 'zstd' else 'xz -d'}."
                ) from None
            raise damaged(name, codec) from None
        yield piece
        if state.eof:
            state, data = None, state.unused_data


def _coders(codec: str, purpose: str) -> tuple[Callable[[], Any], Callable[[], Any]]:
    """What makes a compressor, and a decompressor. A build of Python may lack any library but zlib."""
    if codec == "gzip":
        return partial(zlib.compressobj, wbits=31), _Inflater
    own = zstd(purpose) if codec == "zstd" else import_module("lzma" if codec == "xz" else "bz2")
    if codec == "zstd":
        return partial(own.ZstdCompressor, options={own.CompressionParameter.checksum_flag: 1}), own.ZstdDecompressor
    if codec == "xz":
        return partial(own.LZMACompressor, preset=2), partial(own.LZMADecompressor, memlimit=2**28)
    return own.BZ2Compressor, own.BZ2Decompressor


class _Inflater:
    """zlib's decompressor, behind the interface that the others share."""

    def __init__(self) -> None:
        self._state, self.needs_input = zlib.decompressobj(wbits=31), True

    def decompress(self, data: bytes, most: int) -> bytes:
        piece = self._state.decompress(self._state.unconsumed_tail + data, most)
        self.needs_input = len(piece) < most and not self._state.unconsumed_tail
        self.eof, self.unused_data = self._state.eof, self._state.unused_data
        return piece


@contextmanager
def compressing(stream: BinaryIO, codec: str | None) -> Iterator[Callable[[bytes], None]]:
    """A function that writes. The stream is ended only on success, and holds no time or name."""
    if codec is None:
        yield partial(write_all, stream)
        return
    state = _coders(codec, "writing zstd")[0]()
    yield lambda data: write_all(stream, state.compress(data))
    write_all(stream, state.flush())


def open_zip(stream: BinaryIO, name: str) -> ZipFile:
    with zip_errors(name):
        archive = ZipFile(stream)
    check_expansion(name, sum(member.file_size for member in archive.infolist()), stream.seek(0, os.SEEK_END))
    return archive


def only_member(archive: ZipFile, name: str) -> str:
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
    try:
        yield
    except Exception as error:
        if "encrypted" in str(error):
            raise DataError(f"{name} is an encrypted zip archive. Unpack it first.") from None
        if isinstance(error, NotImplementedError):
            raise DataError(f"{name} uses a zip method that is not read, such as Deflate64. Unpack it first.") from None
        raise damaged(name, "zip or Excel") from None
