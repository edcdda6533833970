"""What every kind of column does: it is fitted once to training cells, and then turns cells into coordinates."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from kdeclf.columns.grams import Grams
from kdeclf.columns.views import Axis, Tracking
from kdeclf.numerics.arrays import Floats, Ints, Mask, is_number
from kdeclf.numerics.scaling import ENOUGH, typical
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import Cells, TextColumn
from kdeclf.tables.numerals import Numerals

UNSEEN = -np.inf
"""In a matrix, an unseen level or an unreadable cell. NaN is a missing cell. Both are unknown to the densities."""

OPEN_ENDED = -1
"""In place of a number of levels: values that have no order and can always be new, as sentences can."""

NOT_KEPT = "(text)"
"""Shown for a training row's cell that its coordinates cannot give back."""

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
    VECTOR = "vector"
    ID = "id"
    UNNAMED = "unnamed"
    DATE = "date"
    CONSTANT = "constant"
    EMPTY = "empty"
    IGNORED = "ignored"
    GROUP = "group"
    NAME = "case id"


@dataclass(frozen=True)
class Folds:
    """The labels and weights of the training rows, and for each fold how much of each row's weight it holds."""

    labels: Ints
    counts: Floats
    priors: Floats
    held: list[Floats]
    support: Floats | None = None

    def stacked(self) -> tuple[Ints, Floats]:
        """Each fold's rows in turn, and their weights. A row of weight 3 may lie in three folds."""
        return np.hstack([np.flatnonzero(held) for held in self.held]), np.hstack([h[h > 0] for h in self.held])


@dataclass(frozen=True, eq=False)
class Column:
    """By itself, a column that was left out. Fields hold plain values or arrays, which the model file stores."""

    kind: ClassVar[str] = "left out"

    name: str
    role: Role
    missing: float = 0
    """How many training cells were missing."""
    tried: bool = False
    """Whether it was left out for telling nothing about the label."""

    def fitted(self, batch: Batch, counts: Floats) -> "Column":
        """This column, whose spelling is settled, with what it learns from these training rows."""
        return self

    def describe(self) -> dict[str, object]:
        """What a user may want to know beyond the role, as JSON values."""
        return {"informative": False} if self.tried else {}

    def describe_classes(self, classes: list[str]) -> dict[str, object]:
        """As `describe`, for what it has learned of each class."""
        return {}

    def suits(self, classes: int) -> bool:
        """Whether it could have been fitted with this many classes."""
        return True

    def is_valid(self) -> bool:
        """Whether fitting could have given these fields. A model file that says otherwise is refused."""
        return is_number(self.missing, 0) and isinstance(self.tried, bool)


@dataclass(frozen=True, eq=False)
class Feature(Column, ABC):
    """A column that the model uses. Its coordinates are arrays of rows x len(coordinate_levels)."""

    verbatim: ClassVar[bool] = True
    """Whether the cells' spelling matters."""
    holds_lists: ClassVar[bool] = False
    unseen_means: ClassVar[str] = "unseen"
    """What UNSEEN stands for here: "unseen", "strange" or "unreadable"."""
    supervised: ClassVar[bool] = False
    """Whether it learns from the labels, by `cross_fitted`."""
    on_trial: ClassVar[bool] = False
    """Whether fitting may find it to be noise, and hide it from the members of `auto`."""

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
    def period(self) -> tuple[float, float]:
        """Of its first coordinate in training, if that does not last."""
        return -np.inf, np.inf

    @property
    def lasting(self) -> list[bool]:
        """Which coordinates mean the same in a row from after the training period."""
        return [True] * len(self.coordinate_levels)

    @property
    def stationary(self) -> list[bool]:
        """Which coordinates should stay as they were in training. Novelty sees only these."""
        return [True] * len(self.coordinate_levels)

    def prepare(self, batch: Batch, in_earnest: bool = True) -> None:
        """Attach to these training cells whatever is too costly to derive twice; or zeros, if they are only counted."""

    def for_tags(self) -> "Feature":
        """As it is used where the rows have no one class for it to learn."""
        return self

    def for_tag(self, position: int) -> Self:
        """As that tag's own model sees it."""
        return self

    def shared_cells(self, batch: Batch, support: Floats) -> Cells:
        """The training cells, without any name that too few rows have. Their `support` must add up to one."""
        enough = support @ self.filled(batch) >= ENOUGH
        return batch.cells[self.name] if enough else TextColumn(np.zeros(len(batch), np.intp), [""])

    def filled(self, batch: Batch) -> Mask:
        """The cells that a mean or an axis is taken from. Too few of them would be given away by it."""
        return np.ones(len(batch), bool)

    def shared(self, batch: Batch, support: Floats) -> Self:
        """Without any value that it took from a single training cell."""
        return self

    @property
    def words(self) -> tuple[str, ...]:
        return ()

    @property
    def word_counts(self) -> Floats | None:
        """Tokens x classes, if its cells are made of words."""
        return None

    def tokens(self, text: str, numerals: Numerals) -> Collection[str]:
        raise NotImplementedError

    def with_markers(self, words: tuple[str, ...]) -> Self:
        raise NotImplementedError

    def coordinate_names(self) -> list[str]:
        return [self.name] * len(self.coordinate_levels)

    def cross_fitted(self, batch: Batch, folds: Folds, decide: bool) -> tuple[Self, Floats]:
        """With what the labels teach, and its last coordinates for `folds.stacked()`, learned from the other folds.

        Unless `decide`, it only counts again: its coordinates keep their meaning.
        """
        raise NotImplementedError

    @property
    def has_prose(self) -> bool:
        """Whether the text map should learn from it."""
        return False

    def prose(self, batch: Batch) -> TextColumn:
        raise NotImplementedError

    def with_grams(self, grams: Grams) -> Self:
        raise NotImplementedError

    @property
    def spaces(self) -> dict[str, slice]:
        """Runs of its coordinates that are one vector each. They are not scaled, and have members of their own."""
        return {}

    def favoured(self, coordinates: Floats) -> Ints | None:
        """Each row's likeliest class, if the coordinates themselves say so."""
        return None

    @property
    def parts(self) -> list[slice]:
        """Runs of its coordinates that `auto` takes or leaves one by one."""
        return []

    def with_idle(self, parts: tuple[int, ...]) -> Self:
        return self

    @property
    def every_level(self) -> tuple[str, ...]:
        return ()

    def respelled(self, text: str, numerals: Numerals) -> str | None:
        """The known level that this cell stands for, as training spelled it."""
        return None

    def reordered(self, keys: NDArray[Any]) -> Self:
        """With the levels sorted by a key for each number that `identity` gives."""
        return self

    @property
    def closed(self) -> bool:
        """Whether training seems to have met every level, so that a new one is novel."""
        return False

    def quantities(self, batch: Batch) -> Floats | None:
        """The cells, if they are plain numbers, of which a wild one could set the scale."""
        return None

    def axes(self, coordinates: Floats, counts: Floats) -> list[Axis]:
        """The ways to lay these training rows along a plot's axis."""
        return []

    def ticks(self, marks: Floats, span: float) -> list[tuple[float, Value]]:
        """Round positions near the marks, with their labels. Empty if plain numbers will do."""
        return []

    @property
    @abstractmethod
    def tracking(self) -> Tracking: ...

    def tracked(self, coordinates: Floats) -> Floats:
        """The one number of each cell that drift watches: NaN if it is missing, infinite if unknown to the model."""
        values = np.where(self.is_missing(coordinates), np.nan, self.values_of(coordinates))
        return np.where(np.isinf(coordinates[:, 0]), np.inf, values)

    def values_of(self, coordinates: Floats) -> Floats:
        return coordinates[:, 0]

    def tracked_cells(self, batch: Batch) -> Floats | None:
        """The same from the cells, where the coordinates have lost something."""
        return None

    def unreadable_cells(self, batch: Batch) -> int:
        """How many cells are not of this kind at all. The batch is left as it is."""
        return 0

    def in_words(self, value: float) -> str:
        """A tracked value, for a message."""
        return f"{value:.6g}"

    def stuck_at(self, value: float, unknown: int) -> str | None:
        """What to say if all but `unknown` cells have this tracked value. None if they may still differ, or should."""
        return None if unknown else "constant"
