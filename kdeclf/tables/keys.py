"""How a column is asked for, and found again in a batch."""

from enum import StrEnum
from typing import NamedTuple


class Purpose(StrEnum):
    """What a column is read for. One column of a table may be read for several purposes."""

    FEATURE = "feature"
    LABEL = "label"
    WEIGHT = "weight"
    ID = "id"
    GROUP = "group"
    TIME = "time"
    DRAW = "draw"
    SEGMENT = "segment"
    COPY = "copy"
    VALUE = "value"


class Key(NamedTuple):
    """A column's name in a request and in the batches that answer it."""

    name: str
    purpose: Purpose = Purpose.FEATURE
    number: int = 0
    """Tells apart the keys of one name and purpose, such as those of two unnamed columns or of two models."""
