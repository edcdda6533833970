"""Writing a result so that a failed run leaves the previous one whole."""

import os
import secrets
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from kdeclf.errors import DataError, OptionError


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A stream whose bytes become `path` ("-" is stdout) if the block ends without an error.

    Enter it before the long work: that is when an unwritable folder is found.
    """
    try:
        if path in ("-", "/dev/stdout"):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif _is_stream(path):
            with open(path, "ab") as stream:
                yield stream
        else:
            with _beside(os.path.realpath(path)) as temporary:
                yield temporary
    except BrokenPipeError:
        raise
    except OSError as error:
        name = "standard output" if path == "-" else path
        raise DataError(f"cannot write {name}: {error.strerror}.") from error


def refuse_overwriting(output: str | None, inputs: Iterable[str | None]) -> None:
    if output is None or not os.path.isfile(output):
        return
    for path in filter(None, inputs):
        with suppress(OSError):
            if os.path.samestat(os.stat(output), os.fstat(0) if path == "-" else os.stat(path)):
                raise OptionError(f"{output} is also an input and would be lost. Name another output file.")


def _is_stream(path: str) -> bool:
    # An inherited descriptor may lead to a regular file, which the shell still holds open.
    inherited = path == "/dev/stderr" or path.startswith(("/dev/fd/", "/proc/self/fd/"))
    return inherited or path.endswith(os.sep) or (os.path.exists(path) and not os.path.isfile(path))


@contextmanager
def _beside(target: str) -> Iterator[BinaryIO]:
    temporary = os.path.join(os.path.dirname(target), f".kdeclf-{secrets.token_hex(8)}.tmp")
    try:
        with open(temporary, "xb") as stream:
            # A model holds training rows, so a file that was made private stays private.
            with suppress(FileNotFoundError):
                os.chmod(temporary, stat.S_IMODE(os.stat(target).st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(temporary, target)
    finally:
        with suppress(OSError):
            os.unlink(temporary)
