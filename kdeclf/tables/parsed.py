"""What parsing a column gives: its values, and whatever was wrong with its cells. Parsing never prints."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from kdeclf.messages.codes import Code
from kdeclf.numerics.arrays import Mask

Values = TypeVar("Values", covariant=True)


class Fault(NamedTuple):
    """Cells that make their rows unusable."""

    rows: Mask
    describe: Callable[[int], str]
    """From one of those rows to the cause and, on a second line, the remedy."""


class Doubt(NamedTuple):
    """This is a warning that waits until the whole table is read."""

    code: Code
    text: str


@dataclass(frozen=True)
class Parsed(Generic[Values]):
    values: Values
    faults: Sequence[Fault] = ()
    doubts: Mapping[str, Doubt] = field(default_factory=dict)
    """Warnings about cells that were read, but perhaps wrongly. A table earns one for each key."""
    cuts: Mapping[str, int] = field(default_factory=dict)
    """For each limit on a text's length, in words, the number of cells that it cut."""
