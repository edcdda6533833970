"""What every kind of column does: it is fitted once to training cells, and then turns cells into coordinates."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

import numpy as np

from kdeclf.numerics.arrays import Floats, Mask, is_number
from kdeclf.tables.batch import Batch

UNSEEN = -np.inf
"""In a matrix, a level that training never met. NaN is a missing cell. Both are unknown to the densities."""

Value = float | str | None
"""A cell as the user knows it. None is a missing one."""


class Role(StrEnum):
    NUMERIC = "numeric"
    CATEGORICAL = "categorical"
    ELAPSED = "elapsed time"
    ID = "id"
    UNNAMED = "unnamed"
    DATE = "date"
    CONSTANT = "constant"
    EMPTY = "empty"
    IGNORED = "ignored"


@dataclass(frozen=True, eq=False)
class Column:
    """By itself, a column that was left out. Fields hold plain values or arrays, which the model file stores."""

    kind: ClassVar[str] = "left out"

    name: str
    role: Role
    missing: float = 0
    """How many training cells were missing."""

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

    def coordinate_names(self) -> list[str]:
        return [self.name]
