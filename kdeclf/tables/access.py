"""Who may read the inputs, so that no output is open to anybody else."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress

ACL = "system.posix_acl_access"

Group = tuple[int, bytes]
"""Whom a file's group bits apply to: a group id, and the ACL if there is one."""
Access = frozenset[tuple[Group, int]]
"""Each input's group and mode."""
PUBLIC: Access = frozenset()
"""For an output that the umask alone decides about."""
PRIVATE: Access = frozenset({((-1, b""), 0o600)})
"""For an output that only its owner may read, whatever it was made from."""


def access_of(paths: Iterable[str | None]) -> Access:
    """Returns who may read these files.

    A pipe says nothing of its source, and a path that cannot be found is left for its reader to report.
    """
    found = set()
    for file in (file for path in paths if path for file in _files(path)):
        with suppress(OSError, ValueError):
            mode = os.stat(file).st_mode
            if stat.S_ISREG(mode) or stat.S_ISDIR(mode):
                found.add((group_of(file), mode))
    return frozenset(found)


def _files(path: str) -> Iterator[str | int]:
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
    """The mode bits that an output of this group may have.

    The owner's are never taken away: a read-only table would give an output that the next run cannot replace.
    """
    bits = 0o7777
    for own_group, mode in inputs:
        # Another group's members get only what the input gives to everybody.
        bits &= 0o7700 | (mode if own_group == group else (mode & mode >> 3 & 0o7) * 0o11)
    return bits
