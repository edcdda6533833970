"""What every kind of column does: it is fitted once to training cells, and then turns cells into coordinates."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

import numpy as np

from kdeclf.numerics.arrays import Floats, Mask, is_number
from kdeclf.numerics.scaling import typical
from kdeclf.tables.batch import Batch

UNSEEN = -np.inf
"""In a matrix, an unseen level or an unreadable cell. NaN is a missing cell. Both are unknown to the densities."""

OPEN_ENDED = -1
"""In place of a number of levels: values that have no order and can always be new, as sentences can."""

Value = float | str | None
"""A cell as the user knows it. None is a missing one."""


class Role(StrEnum):
    NUMERIC = "numeric"
    CATEGORICAL = "categorical"
    ELAPSED = "elapsed time"
    TIMESTAMP = "timestamp"
    TIME = "time of day"
    DURATION = "duration"
    TEXT = "text"
    ID = "id"
    UNNAMED = "unnamed"
    DATE = "date"
    CONSTANT = "constant"
    EMPTY = "empty"
    IGNORED = "ignored"
    GROUP = "group"


@dataclass(frozen=True, eq=False)
class Column:
    """By itself, a column that was left out. Fields hold plain values or arrays, which the model file stores."""

    kind: ClassVar[str] = "left out"

    name: str
    role: Role
    missing: float = 0
    """How many training cells were missing."""

    def fitted(self, batch: Batch, counts: Floats) -> "Column":
        """This column, whose spelling is settled, with what it learns from these training rows."""
        return self

    def describe(self) -> dict[str, object]:
        """What a user may want to know beyond the role, as JSON values."""
        return {}

    def is_valid(self) -> bool:
        """Whether fitting could have given these fields. A model file that says otherwise is refused."""
        return is_number(self.missing, 0)


@dataclass(frozen=True, eq=False)
class Feature(Column, ABC):
    """A column that the model uses. Its coordinates are arrays of rows x len(coordinate_levels)."""

    verbatim: ClassVar[bool] = True
    """Whether the cells' spelling matters."""
    unseen_means: ClassVar[str] = "unseen"
    """What UNSEEN stands for here: "unseen" or "unreadable"."""

    optional: bool = False
    """Whether a scored table may lack it."""

    @property
    @abstractmethod
    def coordinate_levels(self) -> list[int]:
        """For each coordinate, its number of levels, or 0 if it is numeric."""

    @abstractmethod
    def encode(self, batch: Batch) -> Floats:
        """Cells that cannot be read flag their rows in the batch."""

    @abstractmethod
    def show(self, coordinates: Floats) -> Value:
        """One row's cell, from its coordinates."""

    @abstractmethod
    def is_missing(self, coordinates: Floats) -> Mask: ...

    def show_cell(self, batch: Batch, row: int, coordinates: Floats) -> Value:
        """As `show`, for a row whose cell is at hand."""
        return batch.text(self.name).at(row).strip() or None

    def typical(self, coordinates: Floats, counts: Floats, label: int) -> Value:
        """The usual cell of a class, given its rows."""
        columns = zip(coordinates.T, self.coordinate_levels, strict=True)
        return self.show(np.array([typical(values, counts, bool(levels)) for values, levels in columns]))

    def detail(self, batch: Batch, row: int, toward: int, against: int) -> str | None:
        """What in this row's cell counts, for one class against another, where the value alone does not say."""
        return None

    def identity(self, batch: Batch) -> tuple[Floats, list[int]]:
        """Coordinates that tell cells apart and owe nothing to the labels, and their levels."""
        return self.encode(batch), self.coordinate_levels

    @property
    def predictive(self) -> list[bool]:
        """Which coordinates the members of `auto` see."""
        return [True] * len(self.coordinate_levels)

    @property
    def stationary(self) -> list[bool]:
        """Which coordinates should stay as they were in training. Novelty sees only these."""
        return [True] * len(self.coordinate_levels)

    def is_valid(self) -> bool:
        return super().is_valid() and isinstance(self.optional, bool)

    def coordinate_names(self) -> list[str]:
        return [self.name] * len(self.coordinate_levels)
