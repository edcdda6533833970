"""This file loads the compiled loops in native/, if they were built. Each has a NumPy twin that runs otherwise.

KDECLF_KERNEL=numpy turns them off, and baseline or avx2 holds them to that vector width.
"""

import os
from functools import cache
from importlib import import_module
from typing import Any

from kdeclf.messages import notices

WIDTHS = ("baseline", "avx2", "avx512")


def _load() -> tuple[Any, int]:
    """Return the compiled module, or None, and the position in WIDTHS of the widest vectors that it may use."""
    asked = os.environ.get("KDECLF_KERNEL", "").lower()
    try:
        module = None if asked == "numpy" else import_module("kdeclf.numerics._fused")
    except ImportError:
        module = None
    if module is None:
        return None, 0
    widest_allowed = WIDTHS.index(asked) if asked in WIDTHS else len(WIDTHS)
    return module, min(module.widest(), widest_allowed)


loops, level = _load()
"""`loops` is the compiled module or None, and `level` is the position of its vector width in WIDTHS."""


@cache
def note_if_slow() -> None:
    """Say, once in a process, that the loops are not compiled."""
    if loops:
        return
    if os.environ.get("KDECLF_KERNEL", "").lower() == "numpy":
        remedy = "Unset KDECLF_KERNEL to use the compiled one"
    else:
        remedy = "Install gcc or clang, and then kdeclf again, to build the compiled one"
    notices.note(f"this fit runs on the NumPy kernel, which is about three times slower. {remedy}.")


def description() -> str:
    """Return a few words that say which loops are in use."""
    return f"compiled, {WIDTHS[level]}" if loops else "numpy, not compiled"
