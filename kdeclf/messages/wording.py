"""This file has the parts that messages share: users' text made safe, lists, counts, and the names of options."""

import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Control characters, line separators, the marks that reverse the direction of text, and lone surrogates.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_in_shell: ContextVar[bool] = ContextVar("in_shell", default=False)
_PARAMETERS = {"label": "y", "weight": "sample_weight", "group": "groups", "time": "times"}
"""This maps an option to its Python parameter, where that is not just its name with underscores."""


@contextmanager
def spelling_flags() -> Iterator[None]:
    """Make messages name command-line flags within this block. Outside it they name Python parameters."""
    token = _in_shell.set(True)
    try:
        yield
    finally:
        _in_shell.reset(token)


def in_shell() -> bool:
    return _in_shell.get()


def for_caller(shell: str, python: str) -> str:
    """Return the first wording on the command line, and the second in Python."""
    return shell if in_shell() else python


def option(name: str, value: object = None) -> str:
    """Return an option as the caller would type it: `--max-points 2` or `max_points=2`. The value may be left out."""
    flag = "--" + name.replace("_", "-")
    parameter = _PARAMETERS.get(name, name)
    if value is None:
        return for_caller(flag, parameter)
    return for_caller(flag if value is True else f"{flag} {shlex.quote(str(value))}", f"{parameter}={value!r}")


def or_skip(remedy: str) -> str:
    """Return the remedy for a bad row as a sentence. On the command line it also names the flag that skips the row."""
    return remedy + for_caller(", or pass --on-bad-rows skip.", ".")


def escape_controls(text: str) -> str:
    """Return the text with the characters that could disturb a terminal spelled out, as in \\x1b."""
    return _ACTIVE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def quoted(text: str, longest: int = 60) -> str:
    """Return the text in double quotes, safe to print, and cut after `longest` characters."""
    return f'"{escape_controls(text[:longest])}{"..." * (len(text) > longest)}"'


def joined(items: Iterable[str], most: int = 8) -> str:
    """Return the first `most` items with commas between them, and a count of any others."""
    every = list(items)
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest


def listed(names: Iterable[str], most: int = 8) -> str:
    return joined(map(quoted, names), most)


def counted(number: float, noun: str, plural: str | None = None) -> str:
    """Return the number with its noun, as in "1 row" or "2,500 rows"."""
    return f"{number:,.12g} {noun if number == 1 else plural or noun + 's'}"
