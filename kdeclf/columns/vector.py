"""A column whose cells are lists of numbers, such as embeddings. A named backend takes each number as a column."""

from dataclasses import dataclass, replace

import numpy as np

from kdeclf.columns.column import OPEN_ENDED, UNSEEN, Column, Feature, Role, Value
from kdeclf.columns.projection import LEADING, Projection
from kdeclf.columns.views import Check, Tracking
from kdeclf.errors import DataError
from kdeclf.messages.wording import quoted
from kdeclf.numerics.arrays import Floats, Mask, is_number
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import keys_of
from kdeclf.tables.limits import MOST_COLUMNS


@dataclass(frozen=True, eq=False)
class Vector(Feature):
    kind = "vector"
    unseen_means = "unreadable"
    verbatim = False
    holds_lists = True
    tracking = Tracking(Check.DISTRIBUTION, shifted="other vectors than in training", noise=0.05)

    size: int = 0
    projected: bool = False
    """Under `auto`. A missing cell then lies at the centre, with a distance of -1."""
    projection: Projection | None = None
    shortest: float = 0.0
    """A vector under this length is unknown and novel. Zeros from a failed encoder would lie amid all the others."""

    def values(self, batch: Batch) -> Floats:
        return batch.vectors(self.name, self.size)

    def filled(self, batch: Batch) -> Mask:
        return np.isfinite(self.values(batch)[:, 0])

    def fitted(self, batch: Batch, counts: Floats) -> Column:
        if self.size > MOST_COLUMNS:
            raise DataError(f"the vectors of {quoted(self.name)} exceed the limit of {MOST_COLUMNS:,} numbers.")
        missing = np.isnan((values := self.values(batch))[:, 0])
        if not (np.fmax.reduce(values) > np.fmin.reduce(values)).any():
            return Column(self.name, Role.EMPTY if missing.all() else Role.CONSTANT)
        projection = Projection.of(values, counts * ~missing) if self.projected else None
        shortest = float(np.nanmin(_lengths(values))) / 4 if self.size >= LEADING else 0.0
        return replace(self, missing=round(float(counts[missing].sum()), 6), projection=projection, shortest=shortest)

    @property
    def closed(self) -> bool:
        return self.shortest > 0

    @property
    def coordinate_levels(self) -> list[int]:
        return [0] * (1 + self.projection.leading + self.projection.width if self.projection else self.size)

    @property
    def spaces(self) -> dict[str, slice]:
        return {"vectors": slice(1 + self.projection.leading, len(self.coordinate_levels))} if self.projection else {}

    @property
    def predictive(self) -> list[bool]:
        own = self.projection
        return [False] + [True] * own.leading + [False] * own.width if own else super().predictive

    @property
    def stationary(self) -> list[bool]:
        own = self.projection
        return [False] * (1 + own.leading) + [True] * own.width if own else super().stationary

    def encode(self, batch: Batch) -> Floats:
        values = self.values(batch)
        coordinates = self.projection.apply(values) if self.projection else values
        if self.projection and self.missing:
            coordinates[np.isnan(coordinates[:, 0])] = [-1] + [0] * (coordinates.shape[1] - 1)
        empty = _lengths(values) < self.shortest
        return np.where(empty[:, None], UNSEEN, coordinates) if empty.any() else coordinates

    def identity(self, batch: Batch) -> tuple[Floats, list[int]]:
        return keys_of(batch.cells[self.name])[:, None].astype(float), [OPEN_ENDED]

    def is_missing(self, coordinates: Floats) -> Mask:
        return ~(self.values_of(coordinates) >= 0) & ~np.isinf(coordinates[:, 0])

    def values_of(self, coordinates: Floats) -> Floats:
        """Without a centre to measure from, the sum of the numbers' sizes, which varies even at unit length."""
        return coordinates[:, 0] if self.projection else np.asarray(np.abs(coordinates).sum(axis=1))

    def show(self, coordinates: Floats) -> Value:
        return "(vector)"

    def describe(self) -> dict[str, object]:
        return {"dimensions": self.size}

    def is_valid(self) -> bool:
        own = self.projection
        whole = own.is_valid() and len(own.centre) == self.size if own else 0 < self.size <= MOST_COLUMNS
        whole &= is_number(self.shortest, 0)
        return super().is_valid() and type(self.size) is int and whole and self.projected is bool(own)


def _lengths(values: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", values, values, dtype=float)))
