"""This file defines `Key`, by which a column is asked for, and found again in a batch.

It has nothing to do with the glossary's key, the feature that says whom a row is about.
"""

from enum import StrEnum
from typing import NamedTuple


class Purpose(StrEnum):
    """A purpose says what a column is read for. One column of a table may be read for several purposes."""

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
    """A `Key` names a column in a request and in the batches that answer it."""

    name: str
    purpose: Purpose = Purpose.FEATURE
    number: int = 0
    """This tells apart the `Key`s of one name and purpose, such as those of two unnamed columns or of two models."""
