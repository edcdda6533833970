"""The files that commands write: a check of their names, and the optional HTML page."""

import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from importlib.util import find_spec
from typing import Any

from kdeclf.errors import OptionError
from kdeclf.tables.access import PRIVATE, Access, access_of
from kdeclf.tables.atomic import refuse_overwriting, replacing, write_all
from kdeclf.tables.suffixes import MODELS, PAGES, refuse_other_formats


@contextmanager
def page_writer(path: str | None, inputs: Sequence[str | None]) -> Iterator[Callable[[str], object] | None]:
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
    refuse_other_formats(path, "a page", PAGES)
    with replacing(path, access_of(inputs)) as stream:
        yield lambda page: write_all(stream, page.encode())


def model_stream(
    path: str, as_json: bool, kept: Sequence[str], access: Access = PRIVATE, if_unchanged: bool = False
) -> AbstractContextManager[Any]:
    """Returns a stream for a model, which never takes the place of a file that must be `kept`."""
    refuse_overwriting(path, kept)
    refuse_other_formats(path, "a model", MODELS)
    if path in ("-", "/dev/stdout") and (as_json or sys.stdout.isatty()):
        raise OptionError("a model cannot share stdout with --json or go to a terminal. Name a file with -o.")
    return replacing(path, access, if_unchanged)
