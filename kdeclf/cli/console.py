"""This module writes to the terminal: results to stdout, and notes, warnings and progress to stderr."""

import gc
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from kdeclf.messages import notices
from kdeclf.messages.codes import Code
from kdeclf.messages.wording import escape_controls
from kdeclf.tables.atomic import replacing, write_all

if TYPE_CHECKING:
    from rich.progress import Progress

    from kdeclf.statistics.gate import Bound

COLOURS = {"error": "31", "gate failed": "31", "warning": "33", "note": "2"}


class GateFailure(Exception):
    """A figure is beyond `--min` or `--max`. The arguments are a message for each broken bound."""


def enforce(bounds: Sequence["Bound"], figures: dict[str, Any]) -> None:
    """Raise a GateFailure if the figures break any of the bounds."""
    from kdeclf.statistics.gate import gate_failures

    if failures := gate_failures(bounds, figures):
        raise GateFailure(*failures)


def complain(kind: str, text: str) -> None:
    """Print a message on stderr after its `kind`, which is one of the keys of `COLOURS`."""
    prefix = f"\x1b[{COLOURS[kind]}m{kind}:\x1b[0m" if _colourful() else f"{kind}:"
    # A log on a full disk must not hide the exit code.
    with suppress(OSError):
        print(prefix, "\n".join(map(escape_controls, text.split("\n"))), file=sys.stderr, flush=True)


def _colourful() -> bool:
    return sys.stderr.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def emit(text: str) -> None:
    """Write a result to stdout."""
    with replacing("-") as stream:
        write_all(stream, text.encode(sys.stdout.encoding, "backslashreplace"))


def emit_json(content: object) -> None:
    emit(json.dumps(content, allow_nan=False) + "\n")


def conclude(summary: str, figures: dict[str, Any], quiet: bool, as_json: bool) -> None:
    """Print the summary, and the JSON if it was asked for, of a command that has written its file.

    The work is done by then, so a log on a full disk must not turn it into a failure.
    """
    if not quiet:
        with suppress(OSError):
            sys.stderr.write(summary)
    if as_json:
        emit_json(figures)


class _Terminal(notices.Listener):
    """This listener shows notes, warnings and progress bars on stderr."""

    def __init__(self, quiet: bool, bars: bool) -> None:
        self._quiet = quiet
        self._bars = bars and not quiet and sys.stderr.isatty()
        self._display: Progress | None = None
        self._stage = ""

    def note(self, text: str) -> None:
        if not self._quiet:
            self.clear()
            complain("note", text)

    def warn(self, code: Code, text: str) -> None:
        self.clear()
        complain("warning", text)

    def progress(self, stage: str, done: float, total: float | None) -> None:
        if not self._bars:
            return
        if self._display is None or stage != self._stage:
            from rich.console import Console
            from rich.progress import Progress

            self.clear()
            self._stage = stage
            self._display = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._display.add_task(stage, total=total, completed=done)  # type: ignore[arg-type]
            self._display.start()
        self._display.update(self._display.task_ids[0], completed=done, total=total)

    def clear(self) -> None:
        if self._display:
            self._display.stop()
            self._display = None


@contextmanager
def running(jobs: int | None, quiet: bool, bars: bool = True) -> Iterator[notices.Record]:
    """Yield the record of a command's warnings, with its threads set up and its notices going to the terminal."""
    from kdeclf.numerics.memory import reuse_freed_memory
    from kdeclf.numerics.threads import threads

    reuse_freed_memory()
    # By now the command has made its imports, whose objects the collector need never look through.
    gc.freeze()
    terminal = _Terminal(quiet, bars)
    try:
        with notices.listening(terminal), notices.recording() as record, threads(jobs):
            yield record
    finally:
        terminal.clear()
