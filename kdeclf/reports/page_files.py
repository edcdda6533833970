"""This module writes a page, and each of its plots as a file. Importing it needs no plotting library."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from html import escape
from importlib.util import find_spec
from typing import TYPE_CHECKING

from kdeclf.errors import DataError, OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import escape_controls, option
from kdeclf.tables.access import Access
from kdeclf.tables.atomic import refuse_overwriting, replacing, write_all
from kdeclf.tables.suffixes import PAGES, refuse_other_formats

if TYPE_CHECKING:
    from kdeclf.reports.canvas import Plot

LONGEST_NAME = 50
"""A file's name takes this many characters of its plot's title. At four bytes each, they fit any file system."""


@dataclass(frozen=True)
class Page:
    """This is a self-contained HTML page, with the plots that are on it."""

    title: str
    html: str
    plots: "list[Plot]"


def require_plotting(asked: str) -> None:
    """Raise an OptionError about what was `asked` for, unless the libraries that make pages are installed."""
    if not (find_spec("matplotlib") and find_spec("jinja2")):
        raise OptionError(
            f"{asked} needs matplotlib and Jinja2.\n"
            "Install kdeclf with its plot extra, or run: pip install matplotlib Jinja2"
        )


@contextmanager
def page_files(
    command: str, path: str | None, folder: str | None, access: Access, inputs: Sequence[str | None] = ()
) -> Iterator[Callable[[Page], None]]:
    """Yield the function that writes a page to `path` and its plots to `folder`, as far as those are given.

    Whatever would stop it is found on entry, before the long work. The plots' names start with the `command`.
    """
    if path is not None:
        refuse_overwriting(path, inputs)
        refuse_other_formats(path, "a page", PAGES)
    if folder is not None:
        _make_folder(folder, inputs)
    with nullcontext() if path is None else replacing(path, access) as stream:

        def write(page: Page) -> None:
            if folder is not None:
                _save_plots(page, folder, command, access, [*inputs, path])
            if stream is not None:
                write_all(stream, page.html.encode())

        yield write


def _make_folder(folder: str, inputs: Sequence[str | None]) -> None:
    """Make the folder if it is not there, and checks that plots may be written in it."""
    if folder in ("", "-"):
        raise OptionError(f"{option('figures')} needs the name of a folder.")
    for table in filter(os.path.isdir, filter(None, inputs)):
        if os.path.join(os.path.realpath(folder), "").startswith(os.path.join(os.path.realpath(table), "")):
            raise OptionError(f"{option('figures', folder)} lies in {table}, which is read as a table. Name another.")
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise DataError(f"cannot make the folder {folder}: {error.strerror}.") from error
    if not os.access(folder, os.W_OK | os.X_OK):
        raise DataError(f"cannot write in the folder {folder}. Check its permissions.")


def _save_plots(page: Page, folder: str, command: str, access: Access, kept: Sequence[str | None]) -> None:
    """Write each plot into the folder. None takes the place of a file that must be `kept`."""
    if not page.plots:
        notices.note(f"this page has no plots, so nothing was saved in {folder}.")
    for plot, name in zip(page.plots, _file_names([plot.title for plot in page.plots]), strict=True):
        path = os.path.join(folder, f"{command}-{name}.svg")
        refuse_overwriting(path, kept)
        with replacing(path, access) as stream:
            write_all(stream, _described(plot, page.title))


def _file_names(titles: list[str]) -> list[str]:
    """Return a distinct file name for each title.

    It has only the title's letters and digits, so that no title can lead out of the folder.
    """
    names: list[str] = []
    for title in titles:
        stem = "-".join(re.findall(r"\w+", title.casefold()))[:LONGEST_NAME] or "plot"
        name = stem
        number = 1
        while name in names:
            number += 1
            name = f"{stem}-{number}"
        names.append(name)
    return names


def _described(plot: "Plot", page_title: str) -> bytes:
    """Return the plot's SVG, holding its title, its caption and the title of its page, which names the model."""
    title = escape(escape_controls(plot.title))
    description = escape(escape_controls(f"{plot.caption} From: {page_title}".strip()))
    start = plot.svg.index(b">", plot.svg.index(b"<svg")) + 1
    words = f"\n <title>{title}</title>\n <desc>{description}</desc>"
    return plot.svg[:start] + words.encode() + plot.svg[start:]
