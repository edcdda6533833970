"""This file finds how much memory this process may take, and sets when it gives freed memory back."""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
"""M_TRIM_THRESHOLD and M_MMAP_THRESHOLD are glibc's numbers for the settings of `mallopt`."""
LARGEST_REUSED = 8 * 2**20
"""A block of more bytes than this goes back to the system as soon as it is freed."""
MOST_SPARE = 32 * 2**20
"""A heap keeps up to this many free bytes at its end."""


def usable_memory() -> float:
    """Return the least of the machine's memory, the container's and `ulimit -v`, in bytes, or infinity if unknown."""
    limits = [math.inf]
    for path in LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    with suppress(ImportError, ValueError):
        import resource

        limits += [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    return min(each for each in limits if each > 0)


def reuse_freed_memory() -> None:
    """Ask glibc to keep small freed arrays for the next ones, and to give large ones back at once.

    Left alone, it hands the same few megabytes back and forth, and the page faults take a tenth of a fit's time.
    The setting holds for the whole process, so only the commands call this.
    """
    if sys.platform != "linux":
        return
    with suppress(ImportError, OSError, AttributeError):
        import ctypes

        library = ctypes.CDLL(None)
        library.mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED)
        library.mallopt(M_TRIM_THRESHOLD, MOST_SPARE)
