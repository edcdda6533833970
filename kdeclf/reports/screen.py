"""This module lays out text with rich, so that no digit is cut and users' text is never taken for markup."""

import io
import shutil
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.table import Table
from rich.text import Text

from kdeclf.messages.wording import escape_controls

UNLIMITED = 1_000_000
LONGEST_NAME = 48
Cell = str | Text
Rows = list[list[str]]
"""These are the rows of a table as text. The first row is the header."""


def figure(value: float | None, digits: int = 4) -> str:
    return "n/a" if value is None else f"{value + 0.0:.{digits}f}"


def percent(share: float | None) -> str:
    """Return a share as a percentage, which is 0% or 100% only if it is exactly so."""
    if share is None:
        return "n/a"
    if 0 < share < 0.0005:
        return "under 0.1%"
    if 0.9995 <= share < 1 - 1e-12:
        return "over 99.9%"
    return f"{share:.1%}"


def threshold_percent(probability: float) -> str:
    """Return a threshold or a goal as a percentage, with digits enough to tell it from 100%."""
    digits = 3 if probability < 0.999 else 9
    return f"{100 * probability:.{digits}g}%"


def count(value: float) -> str:
    return f"{value:.0f}" if value == round(value) else f"{value:.2f}"


def cell_value(value: object) -> str:
    if value is None:
        return "(missing)"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def shortened(text: str, width: int) -> str:
    """Return the text cut to this width. It is cut in the middle, because long labels tend to differ at one end."""
    text = escape_controls(text)
    if cell_len(text) <= width:
        return text
    tail = set_cell_size(text[::-1], (width - 3) // 2)[::-1].strip()
    return f"{set_cell_size(text, width - 3 - cell_len(tail)).rstrip()}...{tail}"


def table(header: Sequence[Cell], rows: Iterable[Sequence[Cell]], left: int = 1) -> Table:
    """Return a table whose first `left` columns are text, aligned left. The rest are numbers, aligned right."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, name in enumerate(header):
        grid.add_column(_text(name), justify="left" if position < left else "right", overflow="fold")
    for row in rows:
        grid.add_row(*map(_text, row))
    return grid


def _text(cell: Cell) -> Text:
    return cell if isinstance(cell, Text) else Text(escape_controls(cell))


class Screen:
    """A screen collects a report for stdout. Its width is the terminal's, or unlimited for a file or a pipe."""

    def __init__(self) -> None:
        terminal = sys.stdout.isatty()
        self.width = shutil.get_terminal_size().columns if terminal else UNLIMITED
        # rich picks plain box characters for an encoding that lacks the others.
        self._buffer = io.TextIOWrapper(io.BytesIO(), sys.stdout.encoding, "backslashreplace", newline="")
        self._console = Console(file=self._buffer, width=UNLIMITED, height=25, force_terminal=terminal)

    def fits(self, grid: Table) -> bool:
        return self._console.measure(grid).maximum <= self.width

    def names(self, names: Sequence[str], spare: int) -> list[str]:
        """Return the names, cut to leave `spare` characters of the line and to at most `LONGEST_NAME`.

        If two names would then look alike, none is cut.
        """
        cut = [shortened(name, max(12, min(LONGEST_NAME, self.width - spare))) for name in names]
        return cut if len(set(cut)) == len(set(names)) else list(names)

    def listing(self, rows: Rows, spare: int, left: int = 1, title: str = "", named: int = 1) -> None:
        """Show a table after an empty line. Its first `left` columns are text.

        The first `named` columns hold names, which are cut to leave `spare` characters of the line.
        """
        header, *body = rows
        self.say()
        if title:
            self.say(title, "bold")
        columns: list[Sequence[str]] = list(zip(*body, strict=True))
        columns[:named] = [self.names(names, spare) for names in columns[:named]]
        self.show(table(header, zip(*columns, strict=True), left))

    def say(self, text: str = "", style: str = "") -> None:
        """Show a line of text, wrapped to the screen's width."""
        self._console.print(Text(escape_controls(text), style=style), width=self.width)

    def show(self, grid: Table | Text) -> None:
        """Show a table or a text at its natural width. A terminal that wraps a line loses less than a cut cell does."""
        self._console.print(grid)

    def text(self) -> str:
        """Return all that was shown, without trailing spaces."""
        self._buffer.seek(0)
        return "".join(line.rstrip() + "\n" for line in self._buffer.read().rstrip().split("\n"))
