"""This file works out who may read the inputs, so that no output is open to anybody else."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress

ACL = "system.posix_acl_access"

Group = tuple[int, bytes]
"""This says whom a file's group bits apply to. It is a group id and the access control list, which may be empty."""
Access = frozenset[tuple[Group, int]]
"""This holds the group and the mode of each input."""
PUBLIC: Access = frozenset()
"""This is the access for an output whose permissions are left to the umask."""
PRIVATE: Access = frozenset({((-1, b""), 0o600)})
"""This is the access for an output that only its owner may read, whatever it was made from."""


def access_of(paths: Iterable[str | None]) -> Access:
    """Return who may read these files.

    A pipe says nothing of its source, and a path that cannot be found is left for its reader to report.
    """
    access = set()
    for file in (file for path in paths if path for file in _files(path)):
        with suppress(OSError, ValueError):
            mode = os.stat(file).st_mode
            if stat.S_ISREG(mode) or stat.S_ISDIR(mode):
                access.add((group_of(file), mode))
    return frozenset(access)


def _files(path: str) -> Iterator[str | int]:
    """Yield the path, or descriptor 0 for stdin, and all that lies below it, except names that start with . or _."""
    yield 0 if path == "-" else path
    for folder, folders, files in os.walk(path):
        folders[:] = [name for name in folders if name[0] not in "._"]
        yield from (os.path.join(folder, name) for name in folders + files if name[0] not in "._")


def group_of(file: str | int) -> Group:
    acl = b""
    if sys.platform == "linux":
        with suppress(OSError):
            acl = os.getxattr(file, ACL)
    return os.stat(file).st_gid, acl


def allowed_bits(inputs: Access, group: Group) -> int:
    """Return the mode bits that an output of this group may have.

    The owner's bits are never taken away, since a read-only table would give an output that the next run cannot
    replace.
    """
    bits = 0o7777
    for input_group, mode in inputs:
        # Another group's members get only what the input gives to everybody.
        for_everybody = mode & mode >> 3 & 0o7
        bits &= 0o7700 | (mode if input_group == group else for_everybody * 0o11)
    return bits
