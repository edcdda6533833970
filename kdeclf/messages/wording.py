"""The parts that messages share: users' text made safe, lists, counts, and options as the caller spells them."""

import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Control characters, line separators, the marks that reverse the direction of text, and lone surrogates.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_in_shell: ContextVar[bool] = ContextVar("in_shell", default=False)
_PARAMETERS = {"label": "y", "weight": "sample_weight", "group": "groups", "time": "times"}
"""The flags that Python does not simply spell with underscores."""


@contextmanager
def spelling_flags() -> Iterator[None]:
    """Within this, messages name command-line flags. Outside it they name Python parameters."""
    token = _in_shell.set(True)
    try:
        yield
    finally:
        _in_shell.reset(token)


def in_shell() -> bool:
    return _in_shell.get()


def for_caller(shell: str, python: str) -> str:
    return shell if in_shell() else python


def option(name: str, value: object = None) -> str:
    """`--max-points 2` or `max_points=2`. Without a value, only the name. Either can be pasted."""
    flag, parameter = "--" + name.replace("_", "-"), _PARAMETERS.get(name, name)
    if value is None:
        return for_caller(flag, parameter)
    return for_caller(flag if value is True else f"{flag} {shlex.quote(str(value))}", f"{parameter}={value!r}")


def or_skip(remedy: str) -> str:
    """A remedy for a bad row, and the flag that skips it for a caller who has that flag."""
    return remedy + for_caller(", or pass --on-bad-rows skip.", ".")


def escape_controls(text: str) -> str:
    """The text with such characters spelled out, as in \\x1b."""
    return _ACTIVE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def quoted(text: str, longest: int = 60) -> str:
    return f'"{escape_controls(text[:longest])}{"..." * (len(text) > longest)}"'


def joined(items: Iterable[str], most: int = 8) -> str:
    every = list(items)
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest


def listed(names: Iterable[str], most: int = 8) -> str:
    return joined(map(quoted, names), most)


def counted(number: float, noun: str, plural: str | None = None) -> str:
    return f"{number:,.12g} {noun if number == 1 else plural or noun + 's'}"
