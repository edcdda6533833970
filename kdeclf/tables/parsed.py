"""This file defines what parsing a column gives: its values, and what was wrong with its cells.

Parsing never prints.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from kdeclf.messages.codes import Code
from kdeclf.numerics.arrays import Mask

Values = TypeVar("Values", covariant=True)


class Fault(NamedTuple):
    """A fault marks the cells that make their rows unusable, for one reason."""

    rows: Mask
    describe: Callable[[int], str]
    """Given the position of one of those rows, this returns the cause and, on a second line, the remedy."""


class Doubt(NamedTuple):
    """This is a warning that waits until the whole table is read."""

    code: Code
    text: str


@dataclass(frozen=True)
class Parsed(Generic[Values]):
    """This holds a column's values, with the faults and the warnings that parsing found."""

    values: Values
    faults: Sequence[Fault] = ()
    doubts: Mapping[str, Doubt] = field(default_factory=dict)
    """These are warnings about cells that were read, but perhaps wrongly.

    A table gives each only once, by its name in this dict.
    """
    cuts: Mapping[str, int] = field(default_factory=dict)
    """This maps the description of each limit on a text's length to the number of cells that it cut."""
