"""Notes, warnings and progress, sent to whoever is listening. The library itself never prints."""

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


class _PythonWarnings(Listener):
    def warn(self, text: str) -> None:
        warnings.warn(text, KdeclfWarning, stacklevel=3)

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


def note(text: str) -> None:
    _listener.get().note(text)


def warn(text: str) -> None:
    _listener.get().warn(text)


def progress(stage: str, done: float, total: float | None) -> None:
    _listener.get().progress(stage, done, total)
