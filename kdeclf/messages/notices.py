"""This file sends notes, warnings and progress to whoever is listening. The library itself never prints."""

import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from kdeclf.errors import KdeclfWarning
from kdeclf.messages.codes import Code
from kdeclf.messages.wording import spelling_flags

Result = TypeVar("Result")


class Listener:
    """A listener receives notices. This one ignores them all, and a subclass overrides what it wants to hear."""

    def note(self, text: str) -> None:
        pass

    def warn(self, code: Code, text: str) -> None:
        pass

    def progress(self, stage: str, done: float, total: float | None) -> None:
        pass

    def rows_read(self, good: int, skipped: int) -> None:
        pass


def caller_level() -> int:
    """Return the `stacklevel` at which a warning points at the line that called into the package."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
    return 1 + max(level for level, module in enumerate(modules) if module.partition(".")[0] == "kdeclf")


class _PythonWarnings(Listener):
    """This is the default listener, which gives notes and warnings as Python warnings."""

    def warn(self, code: Code, text: str) -> None:
        warnings.warn(KdeclfWarning(text, code), stacklevel=caller_level())

    def note(self, text: str) -> None:
        warnings.warn(KdeclfWarning(text), stacklevel=caller_level())


_DEFAULT = _PythonWarnings()
_listener: ContextVar[Listener] = ContextVar("listener", default=_DEFAULT)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send every notice that is given within this block to the listener."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


class About(Listener):
    """This listener passes warnings on with their subject in front, and drops every other notice."""

    def __init__(self, subject: str) -> None:
        self._subject = subject
        self._outer = _listener.get()

    def warn(self, code: Code, text: str) -> None:
        self._outer.warn(code, f"{self._subject}: {text}")


class Record(Listener):
    """This listener passes everything on, and keeps the warnings and the count of bad rows for a result's JSON."""

    def __init__(self) -> None:
        self._outer = _listener.get()
        self.warnings: list[dict[str, str]] = []
        self._rows = 0
        self._skipped = 0

    def note(self, text: str) -> None:
        self._outer.note(text)

    def warn(self, code: Code, text: str) -> None:
        self.warnings.append({"code": code, "message": text})
        self._outer.warn(code, text)

    def progress(self, stage: str, done: float, total: float | None) -> None:
        self._outer.progress(stage, done, total)

    def rows_read(self, good: int, skipped: int) -> None:
        self._rows += good + skipped
        self._skipped += skipped
        self._outer.rows_read(good, skipped)

    def added_to(self, figures: Mapping[str, Any]) -> dict[str, Any]:
        """Return the figures with the skipped rows and the warnings so far."""
        skipped = {"skipped_rows": self._skipped, "skipped_share": self._skipped / max(self._rows, 1)}
        return {**figures, **skipped, "warnings": list(self.warnings)}


@contextmanager
def recording() -> Iterator[Record]:
    """Keep the warnings that are given within this. Whoever was listening still hears them."""
    record = Record()
    with listening(record):
        yield record


class Held(Listener):
    """This listener holds the notes and warnings of a worker, for the caller to give in the order of its work."""

    def __init__(self) -> None:
        self._notices: list[Callable[[], None]] = []

    def note(self, text: str) -> None:
        self._notices.append(partial(note, text))

    def warn(self, code: Code, text: str) -> None:
        self._notices.append(partial(warn, code, text))

    def release(self) -> None:
        """Give the held notices to whoever is listening now."""
        for give in self._notices:
            give()


def holding(for_shell: bool, work: Callable[..., Result], *arguments: Any) -> tuple[Result, Held]:
    """Do the work in another thread or process, and return its result with the notices that it gave.

    A worker does not know who is listening, nor whether messages should name flags, which `for_shell` tells it.
    """
    held = Held()
    with listening(held), spelling_flags() if for_shell else nullcontext():
        return work(*arguments), held


def released(outcome: tuple[Result, Held]) -> Result:
    """Give the notices in an outcome of `holding`, and return its result."""
    result, held = outcome
    held.release()
    return result


def note(text: str) -> None:
    _listener.get().note(text)


def warn(code: Code, text: str) -> None:
    _listener.get().warn(code, text)


def progress(stage: str, done: float, total: float | None) -> None:
    _listener.get().progress(stage, done, total)


def rows_read(good: int, skipped: int) -> None:
    """Tell how many rows of a whole table were usable, and how many were skipped as bad."""
    _listener.get().rows_read(good, skipped)
