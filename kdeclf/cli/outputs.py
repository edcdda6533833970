"""This module opens the model files and the pages that commands write, after checking their names."""

import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from kdeclf.errors import OptionError
from kdeclf.reports.page_files import Page, page_files, require_plotting
from kdeclf.tables.access import PRIVATE, Access, access_of
from kdeclf.tables.atomic import refuse_overwriting, replacing
from kdeclf.tables.suffixes import MODELS, refuse_other_formats


@contextmanager
def page_writer(
    command: str, path: str | None, folder: str | None, inputs: Sequence[str | None]
) -> Iterator[Callable[[Page], None] | None]:
    """Yield the function that writes a page to `path` and its plots to `folder`, or None if neither was asked for."""
    if path is None and folder is None:
        yield None
        return
    require_plotting("--figures" if path is None else "--report")
    # Pages need no window, and Jupyter's setting names a module that may not be installed here.
    os.environ.pop("MPLBACKEND", None)
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    with page_files(command, path, folder, access_of(inputs), inputs) as write_page:
        yield write_page


def model_stream(
    path: str, as_json: bool, kept: Sequence[str], access: Access = PRIVATE, if_unchanged: bool = False
) -> AbstractContextManager[Any]:
    """Return a stream for a model, which never takes the place of a file that must be `kept`."""
    refuse_overwriting(path, kept)
    refuse_other_formats(path, "a model", MODELS)
    if path in ("-", "/dev/stdout") and (as_json or sys.stdout.isatty()):
        raise OptionError("a model cannot share stdout with --json or go to a terminal. Name a file with -o.")
    return replacing(path, access, if_unchanged)
