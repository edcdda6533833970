"""Notes, warnings and progress, sent to whoever is listening. The library itself never prints."""

import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from kdeclf.errors import KdeclfWarning


class Listener:
    """Ignores everything; subclasses pick what they want."""

    def note(self, text: str) -> None:
        pass

    def warn(self, text: str) -> None:
        pass

    def progress(self, stage: str, done: float, total: float | None) -> None:
        pass


def caller_level() -> int:
    """The `stacklevel` at which a warning points at the line that called into the package."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
    return 1 + max(level for level, module in enumerate(modules) if module.partition(".")[0] == "kdeclf")


class _PythonWarnings(Listener):
    def warn(self, text: str) -> None:
        warnings.warn(text, KdeclfWarning, stacklevel=caller_level())

    note = warn


_DEFAULT = _PythonWarnings()
_listener: ContextVar[Listener] = ContextVar("listener", default=_DEFAULT)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


class About(Listener):
    """Passes warnings on, with their subject in front."""

    def __init__(self, subject: str) -> None:
        self._subject, self._outer = subject, _listener.get()

    def warn(self, text: str) -> None:
        self._outer.warn(f"{self._subject}: {text}")


def note(text: str) -> None:
    _listener.get().note(text)


def warn(text: str) -> None:
    _listener.get().warn(text)


def progress(stage: str, done: float, total: float | None) -> None:
    _listener.get().progress(stage, done, total)
