"""What every kind of column does: it parses cells, is fitted to the training values, and encodes values as numbers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from kdeclf.numerics.arrays import Floats, Mask, is_number
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import Cells
from kdeclf.tables.keys import Key
from kdeclf.tables.parsed import Parsed

UNSEEN = -np.inf
"""In a matrix, an unseen level or an unreadable cell. NaN is a missing cell. Both are unknown to the densities."""

OPEN_ENDED = -1
"""In place of a number of levels: values that have no order and can always be new, as sentences can."""

NOT_KEPT = "(text)"
"""Shown for a training row's cell that its coordinates cannot give back."""

Value = float | str | None
"""A cell as the user knows it. None is a missing one."""


class Role(StrEnum):
    """What a column is taken for, or why it was left out."""

    NUMERIC = "numeric"
    CATEGORICAL = "categorical"
    ELAPSED = "elapsed time"
    TIMESTAMP = "timestamp"
    TIME = "time of day"
    DURATION = "duration"
    TEXT = "text"
    VECTOR = "vector"
    ID = "id"
    UNNAMED = "unnamed"
    DATE = "date"
    CONSTANT = "constant"
    EMPTY = "empty"
    IGNORED = "ignored"
    GROUP = "group"
    NAME = "case id"
    WITHHELD = "withheld"


class Coordinate(NamedTuple):
    """One of the numbers that a cell is encoded as."""

    levels: int = 0
    """Its number of levels, or 0 if it is numeric."""
    predictive: bool = True
    """Whether the members of `auto` see it."""
    lasting: bool = True
    """Whether it means the same in a row from after the training period."""
    stationary: bool = True
    """Whether it should stay as it was in training. Novelty sees only such coordinates."""
    space: str = ""
    """The vector that it is a part of, if any. A vector is not scaled, and has members of its own."""
    marks_missing: bool = False
    """Whether it only says that the cell was missing."""


@dataclass(frozen=True, eq=False)
class Column:
    """A column of the training table. By itself, this is one that was left out.

    Fields hold plain values or arrays, because the model file stores them.
    """

    kind: ClassVar[str] = "left out"

    name: str
    role: Role
    missing: float = 0
    """How many training cells were missing."""
    tried: bool = False
    """Whether it was left out for telling nothing about the label."""

    def describe(self) -> dict[str, object]:
        """What a user may want to know beyond the role, as JSON values."""
        return {"informative": False} if self.tried else {}

    def is_valid(self) -> bool:
        """Whether fitting could have given these fields. A model file that says otherwise is refused."""
        return is_number(self.missing, 0) and isinstance(self.tried, bool)


@dataclass(frozen=True, eq=False)
class Feature(Column, ABC):
    """A column that the model uses. The `values` that its methods take are those that its `parse` gives."""

    verbatim: ClassVar[bool] = True
    """Whether `parse` needs the cells as they were spelled, even if they are all numbers."""

    @abstractmethod
    def parse(self, batch: Batch, key: Key) -> Parsed[Cells]:
        """The values of the batch's column under this key, and its faults. The batch is left as it is."""

    @abstractmethod
    def fitted(self, values: Any, counts: Floats) -> Column:
        """This column with what it learns from the training values, or one that is left out if they never vary."""

    @property
    @abstractmethod
    def coordinates(self) -> list[Coordinate]:
        """What each of the numbers is that `encode` gives for a cell."""

    @abstractmethod
    def encode(self, values: Any) -> Floats:
        """Rows x coordinates."""

    @abstractmethod
    def is_missing(self, encoded: Floats) -> Mask:
        """Which of these rows x coordinates came from a missing cell."""

    @abstractmethod
    def show(self, encoded: Floats) -> Value:
        """One row's cell, from its coordinates."""

    def identity(self, values: Any) -> tuple[Floats, list[int]]:
        """Rows x numbers that tell cells apart and owe nothing to the labels, and the levels of each number."""
        return self.encode(values), [coordinate.levels for coordinate in self.coordinates]

    def unfitted(self) -> "Feature":
        """The column as it is to be fitted to other rows. How it parses cells stays the same."""
        return self

    @cached_property
    def is_predictive(self) -> bool:
        """Whether the members of `auto` see any of its coordinates."""
        return any(coordinate.predictive for coordinate in self.coordinates)

    @cached_property
    def spaces(self) -> dict[str, slice]:
        """Where each of its vectors lies among its coordinates."""
        names = [coordinate.space for coordinate in self.coordinates]
        starts = {name: names.index(name) for name in dict.fromkeys(names) if name}
        return {name: slice(start, start + names.count(name)) for name, start in starts.items()}
