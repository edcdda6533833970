"""This file writes a result in such a way that a failed run leaves the previous one whole."""

import errno
import hashlib
import os
import secrets
import shutil
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from tempfile import TemporaryDirectory
from typing import BinaryIO

from kdeclf.errors import DataError, OptionError
from kdeclf.tables.access import ACL, PRIVATE, PUBLIC, Access, allowed_bits, group_of

_temporaries: set[str] = set()
"""These are the temporary files and folders that exist now, which a signal must not leave behind."""


@contextmanager
def replacing(path: str, inputs: Access = PUBLIC, if_unchanged: bool = False) -> Iterator[BinaryIO]:
    """Yield a stream whose bytes become `path` ("-" is stdout) if the block ends without an error.

    The file is readable by no more people than the `inputs` are.
    Enter it before the long work: that is when an unwritable folder is found.
    `if_unchanged` is for a block that reads `path`: if someone else saves that file meanwhile, theirs stays.
    """
    try:
        if path in ("-", "/dev/stdout"):
            _restrict(sys.stdout.buffer, inputs)
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif _is_stream(path):
            with open(path, "ab") as stream:
                _restrict(stream, inputs)
                yield stream
        else:
            with _beside(os.path.realpath(path), inputs, _change_check(path) if if_unchanged else None) as temporary:
                yield temporary
    except BrokenPipeError:
        raise
    except OSError as error:
        # This is how Windows reports a closed pipe.
        if sys.platform == "win32" and error.errno == errno.EINVAL and path == "-":
            raise BrokenPipeError from error
        name = "standard output" if path == "-" else path
        raise DataError(f"cannot write {name}: {error.strerror}.") from error


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Lock the file, so that whoever else is about to read and replace it waits, and then reads the new one.

    Where the system has no lock to give, the block runs without one. It should therefore write `if_unchanged`.
    """
    while os.path.isfile(path) and (held := _open_locked(path)):
        with held:
            # Whoever held the lock may have put a new file in its place.
            if os.path.samestat(os.fstat(held.fileno()), os.stat(path)):
                yield
                return
    yield


def _open_locked(path: str) -> BinaryIO | None:
    """Return the open file once its lock is ours, or None if it cannot be locked and still be read."""
    if sys.platform == "win32":
        return None
    import fcntl

    with suppress(OSError), ExitStack() as closing:
        held = closing.enter_context(open(path, "r+b"))
        fcntl.flock(held, fcntl.LOCK_EX)
        # On SMB a lock shuts out every other descriptor, even one of this process.
        with open(path, "rb") as other:
            other.read(1)
        closing.pop_all()
        return held
    return None


def write_all(stream: BinaryIO, data: bytes) -> None:
    """Write all the bytes. An unbuffered stream may take only a part, and report its error only on the next write."""
    rest = memoryview(data)
    while rest:
        rest = rest[stream.write(rest) or 0 :]


def is_input(output: str, path: str) -> bool:
    """Return whether the output is an existing file that is read as `path`, or lies in that folder."""
    with suppress(OSError, ValueError, AttributeError):
        target = os.fstat(sys.stdout.fileno()) if output == "-" else os.stat(output)
        inside = output != "-" and os.path.realpath(output).startswith(os.path.join(os.path.realpath(path), ""))
        same = os.path.samestat(target, os.fstat(0) if path == "-" else os.stat(path))
        return stat.S_ISREG(target.st_mode) and (same or inside)
    return False


def is_replaced(path: str) -> bool:
    """Return whether `replacing` puts a new file at this path, and does not add to a stream."""
    return path not in ("-", "/dev/stdout") and not _is_stream(path)


def refuse_overwriting(output: str | None, inputs: Iterable[str | None], cause: str | None = None) -> None:
    """Raise an error if the output is one of the inputs. `cause` is a sentence that says what would be lost."""
    for path in filter(None, inputs):
        if output is not None and is_input(output, path):
            name = f"standard output, which goes to {path}," if output == "-" else output
            why = f"{cause} " if cause else ""
            raise OptionError(f"{name} is also an input and would be lost. {why}Name another output file.")


@contextmanager
def scratch_folder(parent: str | None = None) -> Iterator[str]:
    """Yield a temporary folder that only its owner can open, and that a signal removes too.

    Within a `parent` folder it is hidden.
    """
    with TemporaryDirectory(prefix=".kdeclf-" if parent else "kdeclf-", dir=parent) as folder:
        _temporaries.add(folder)
        yield folder
    _temporaries.discard(folder)


def remove_temporaries() -> None:
    """Remove every temporary file and folder, for a process that is about to die."""
    for path in list(_temporaries):
        with suppress(OSError):
            (shutil.rmtree if os.path.isdir(path) else os.unlink)(path)


def _is_stream(path: str) -> bool:
    """Return whether the path must be opened as it is and not replaced, as a pipe or a device must."""
    # An inherited descriptor may lead to a regular file, which the shell still holds open.
    inherited = path == "/dev/stderr" or path.startswith(("/dev/fd/", "/proc/self/fd/"))
    return inherited or path.endswith(os.sep) or (os.path.exists(path) and not os.path.isfile(path))


def _restrict(stream: BinaryIO, inputs: Access) -> None:
    """Close to other users the file that the shell opened for a private output. A pipe or a device stays as it is."""
    if inputs == PRIVATE and sys.platform != "win32":
        with suppress(OSError):
            if stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
                os.fchmod(stream.fileno(), 0o600)


def _change_check(path: str) -> Callable[[], None]:
    """Return a function that raises an error if the file is by then no longer as it is now."""
    before = _fingerprint(path)

    def check() -> None:
        if _fingerprint(path) != before:
            raise DataError(f"{path} changed while kdeclf was running, and was left as it is. Run the command again.")

    return check


def _fingerprint(path: str) -> tuple[bytes, int, int] | None:
    """Return a hash of the file's bytes, its size and its time of change, or None if it is gone.

    Some file systems keep the time only to seconds, hence the hash. The time shows a save during the hashing.
    """
    try:
        with open(path, "rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").digest()
        status = os.stat(path)
    except FileNotFoundError:
        return None
    return digest, status.st_size, status.st_mtime_ns


@contextmanager
def _beside(target: str, inputs: Access, last_check: Callable[[], None] | None) -> Iterator[BinaryIO]:
    """Yield a temporary file beside the target, which replaces it if the block and `last_check` raise no error."""
    temporary = os.path.join(os.path.dirname(target), f".kdeclf-{secrets.token_hex(8)}.tmp")
    old = os.stat(target) if os.path.exists(target) else None
    if old and not (old.st_mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(errno.EACCES, "it is read-only")
    folder = os.stat(os.path.dirname(target))
    # Whoever opens the file while it is empty can read it later. So its mode must be right from the start, for the
    # group that it is going to get.
    gid = folder.st_gid if sys.platform != "linux" or folder.st_mode & stat.S_ISGID else os.getegid()
    mode = 0o600 if old else 0o666 & allowed_bits(inputs, (gid, b""))
    _temporaries.add(temporary)
    try:
        with open(temporary, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as stream:
            if old:
                _copy_access(target, old, temporary, inputs)
            else:
                # The folder may have given it another group or an ACL.
                _set_mode(temporary, os.stat(temporary).st_mode, inputs)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if last_check:
            last_check()
        os.replace(temporary, target)
    finally:
        with suppress(OSError):
            os.unlink(temporary)
        _temporaries.discard(temporary)


def _copy_access(target: str, old: os.stat_result, temporary: str, inputs: Access) -> None:
    """Give the new file the owner of the old one, and as much of its mode and ACL as the inputs allow."""
    for owner in (old.st_uid, -1) if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(temporary, owner, old.st_gid)
            break
    # The group's bits would go to another group or, under a lost ACL, to users whom it did not name.
    keeps_sharing = inputs != PRIVATE and os.stat(temporary).st_gid == old.st_gid and _copy_acl(target, temporary)
    _set_mode(temporary, old.st_mode & (0o7777 if keeps_sharing else 0o700), inputs)


def _set_mode(temporary: str, mode: int, inputs: Access) -> None:
    """Give the file this mode, less what the inputs forbid. It is no error if the file system has no modes."""
    with suppress(OSError):
        os.chmod(temporary, stat.S_IMODE(mode) & allowed_bits(inputs, group_of(temporary)))


def _copy_acl(target: str, temporary: str) -> bool:
    """Give the temporary file the target's access control list, and return whether they now agree in that."""
    try:
        if sys.platform == "linux" and ACL in os.listxattr(target):
            os.setxattr(temporary, ACL, os.getxattr(target, ACL))
        elif sys.platform == "linux" and ACL in os.listxattr(temporary):
            os.removexattr(temporary, ACL)
    except OSError as error:
        return error.errno == errno.ENOTSUP
    return True
