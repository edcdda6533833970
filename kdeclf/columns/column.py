"""This file says what every kind of column does: it parses cells, is fitted, and encodes values as coordinates."""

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
"""In a matrix, this marks an unseen level or an unreadable cell, and NaN a missing cell.

Densities treat both as unknown.
"""

OPEN_ENDED = -1
"""This replaces the number of levels where values have no order and can always be new, as sentences can."""

NOT_KEPT = "(text)"
"""This is shown for a training row's cell that cannot be recovered from its coordinates."""

Value = float | str | None
"""A value is a cell as the user knows it. None is a missing cell."""


class Role(StrEnum):
    """A role says what a column is taken for, or why it was left out."""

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
    """This describes one of the numbers that a cell is turned into."""

    levels: int = 0
    """This is the coordinate's number of levels, or 0 if it is numeric."""
    predictive: bool = True
    """This says whether the members of `auto` see the coordinate."""
    lasting: bool = True
    """This says whether the coordinate means the same in a row from after the training period."""
    stationary: bool = True
    """This says whether new rows should have values like those in training.

    Only a stationary coordinate makes a row novel.
    """
    space: str = ""
    """This names the vector that the coordinate is part of, if any. A vector is not scaled, and has its own members."""
    marks_missing: bool = False
    """This is true if the coordinate only says whether the cell was missing."""


@dataclass(frozen=True, eq=False)
class Column:
    """This is a column of the training table. One that is not a `Feature` was left out of the model.

    Fields hold plain values or arrays, because the model file stores them.
    """

    kind: ClassVar[str] = "left out"

    name: str
    role: Role
    missing: float = 0
    """This is the weighted count of the training cells that were missing."""
    tried: bool = False
    """This says whether the column was left out because it told nothing about the label."""

    def describe(self) -> dict[str, object]:
        """Return what a user may want to know about the column beyond its role, as JSON values."""
        return {"informative": False} if self.tried else {}

    def is_valid(self) -> bool:
        """Return whether fitting could have given these fields. If not, the model file is refused."""
        return is_number(self.missing, 0) and isinstance(self.tried, bool)


@dataclass(frozen=True, eq=False)
class Feature(Column, ABC):
    """A feature is a column that the model uses. The `values` that its methods take are those that `parse` gives."""

    verbatim: ClassVar[bool] = True
    """This says whether `parse` needs the cells as they were spelled, even if they are all numbers."""

    @abstractmethod
    def parse(self, batch: Batch, key: Key) -> Parsed[Cells]:
        """Return the values and the faults of the batch's column that this `Key` names. The batch is left as it is."""

    @abstractmethod
    def fitted(self, values: Any, counts: Floats) -> Column:
        """Return a copy that has learned from the training values, or a left-out column if they never vary.

        `counts` says how many observations each row counts as.
        """

    @property
    @abstractmethod
    def coordinates(self) -> list[Coordinate]:
        """Return a description of each number that `encode` gives for a cell."""

    @abstractmethod
    def encode(self, values: Any) -> Floats:
        """Return the values as an array of rows x coordinates."""

    @abstractmethod
    def is_missing(self, encoded: Floats) -> Mask:
        """Return which rows came from a missing cell, given an array of rows x coordinates."""

    @abstractmethod
    def show(self, encoded: Floats) -> Value:
        """Return one row's cell as the user knows it, given the row's coordinates for this column."""

    def identity(self, values: Any) -> tuple[Floats, list[int]]:
        """Return an array of rows x numbers that tell cells apart, and each number's count of levels.

        Unlike some coordinates, these numbers never depend on the labels.
        """
        return self.encode(values), [coordinate.levels for coordinate in self.coordinates]

    def unfitted(self) -> "Feature":
        """Return the column ready to be fitted to other rows. How it parses cells stays the same."""
        return self

    @cached_property
    def is_predictive(self) -> bool:
        """Return whether the members of `auto` see any of the column's coordinates."""
        return any(coordinate.predictive for coordinate in self.coordinates)

    @cached_property
    def spaces(self) -> dict[str, slice]:
        """Return the slice of the column's coordinates that each of its vectors takes, by the vector's name."""
        names = [coordinate.space for coordinate in self.coordinates]
        starts = {name: names.index(name) for name in dict.fromkeys(names) if name}
        return {name: slice(start, start + names.count(name)) for name, start in starts.items()}
