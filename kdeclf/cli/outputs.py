"""The files that commands write: a check of their names, and the optional HTML page."""

import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from kdeclf.errors import OptionError
from kdeclf.messages import notices
from kdeclf.tables.atomic import refuse_overwriting, replacing, write_all


def warn_of_suffix(path: str, suffix: str, content: str, fitting: str) -> None:
    """`fitting` holds the suffixes that promise no other format, with spaces between."""
    if suffix[1:2].isalpha() and suffix.lower() not in f"{fitting} .txt .dat .out .tmp".split():
        notices.warn(f"{path} will hold {content}, whatever its name says.")


@contextmanager
def page_writer(path: str | None, inputs: Iterable[str | None]) -> Iterator[Callable[[str], object] | None]:
    """Whatever would stop the page from being written is found on entry, before the long work."""
    if path is None:
        yield None
        return
    if not (find_spec("matplotlib") and find_spec("jinja2")):
        raise OptionError(
            "--report needs matplotlib and Jinja2.\n"
            "Install kdeclf with its plot extra, or run: pip install matplotlib Jinja2"
        )
    # Pages need no window, and Jupyter's setting names a module that may not be installed here.
    os.environ.pop("MPLBACKEND", None)
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    refuse_overwriting(path, inputs)
    warn_of_suffix(path, os.path.splitext(path)[1], "HTML", ".html .htm")
    with replacing(path) as stream:
        yield lambda page: write_all(stream, page.encode())


def refuse_shared_stdout(model_path: str, as_json: bool) -> None:
    if model_path in ("-", "/dev/stdout") and (as_json or sys.stdout.isatty()):
        raise OptionError("a model cannot share stdout with --json or go to a terminal. Name a file with -o.")
