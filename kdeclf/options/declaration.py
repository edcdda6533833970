"""This file defines how an option is declared: as a field of a frozen dataclass, marked with its flag and keyword.

    seed: Annotated[int, Flag("N", "Seed for any sampling.", int), Keyword()] = 0

This field is `--seed N` on the command line and `seed=` in Python. A field with neither mark is set only by kdeclf.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self, TypeVar

Conversion = Callable[[Any], Any]
Mark = TypeVar("Mark")


def unchanged(value: Any) -> Any:
    """Return the value as it was given."""
    return value


def unless_none(convert: Conversion) -> Conversion:
    """Return a conversion that applies this one to every value but None."""
    return lambda value: None if value is None else convert(value)


@dataclass(frozen=True)
class Flag:
    """A flag says how a field appears on the command line. If the flag is left out, the field keeps its default."""

    metavar: str | None
    """The help shows this word in place of the value. A switch or a choice has none."""
    help: str
    kind: type = str
    """The parser reads the text as this type.

    `bool` makes a switch, and an enum makes a choice whose default is its first member.
    """
    convert: Conversion = unchanged
    """This turns what the parser read into the field's value."""
    name: str | None = None
    """This is the flag without its dashes, where it is not named after the field."""
    minimum: int | None = None
    """The parser refuses a smaller number."""


@dataclass(frozen=True)
class Keyword:
    """A keyword says that Python callers pass a field by its name."""

    convert: Conversion = unchanged
    """This turns the caller's value into the field's value."""


@dataclass(frozen=True)
class Options:
    """This is the base of every group of options. It builds a group from flags or from Python keywords."""

    @classmethod
    def flags(cls) -> Mapping[str, Flag]:
        """Return the flag of each field that has one, by the field's name."""
        return _marks(cls, Flag)

    @classmethod
    def keywords(cls) -> Mapping[str, Keyword]:
        """Return the keyword of each field that has one, by the field's name."""
        return _marks(cls, Keyword)

    @classmethod
    def from_flags(cls, parsed: Mapping[str, Any]) -> Self:
        """Return the options for what the parser read, by field name. None stands for a flag that was left out."""
        flags = cls.flags()
        return cls(**{name: flags[name].convert(value) for name, value in parsed.items() if value is not None})

    @classmethod
    def from_python(cls, given: Mapping[str, Any], **ready: Any) -> Self:
        """Return the options for the keywords in `given`, whose other entries are passed over.

        The fields in `ready` are taken without conversion, and win over `given`.
        """
        converted = {name: keyword.convert(given[name]) for name, keyword in cls.keywords().items() if name in given}
        return cls(**(converted | ready))


def _marks(group: type[Options], kind: type[Mark]) -> dict[str, Mark]:
    """Return the marks of this kind in the annotations of a group's fields, by field name."""
    return {
        field.name: mark
        for field in fields(group)
        for mark in getattr(field.type, "__metadata__", ())
        if isinstance(mark, kind)
    }
