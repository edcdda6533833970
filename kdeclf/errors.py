"""Failures that the user can mend, and the wording they share."""

from collections.abc import Iterable

from kdeclf.text import harmless


class KdeclfError(Exception):
    """Base of every error that kdeclf raises on purpose."""


class DataError(KdeclfError, ValueError):
    """A table, or another file, cannot be read, used or written."""


class ModelError(KdeclfError, ValueError):
    """A model file is damaged, foreign, too new, or needs a backend that is not installed."""


class OptionError(KdeclfError, ValueError):
    """An option is out of range or does not go with another."""


class NotFittedError(KdeclfError, ValueError, AttributeError):
    """A classifier was used before `fit`."""


class KdeclfWarning(UserWarning):
    """A note or warning about the data, as the Python interface reports it."""


def quoted(text: str, longest: int = 60) -> str:
    return f'"{harmless(text[:longest])}{"..." * (len(text) > longest)}"'


def joined(items: Iterable[str], most: int = 8) -> str:
    every = list(items)
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest


def listed(names: Iterable[str], most: int = 8) -> str:
    return joined(map(quoted, names), most)


def counted(number: float, noun: str, plural: str | None = None) -> str:
    return f"{number:,.12g} {noun if number == 1 else plural or noun + 's'}"
