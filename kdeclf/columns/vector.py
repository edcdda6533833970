"""This file encodes a column whose cells are lists of numbers, such as embeddings."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kdeclf.columns.column import UNSEEN, Column, Coordinate, Feature, Role, Value
from kdeclf.columns.projection import LEADING, Projection
from kdeclf.errors import DataError
from kdeclf.messages.wording import quoted
from kdeclf.numerics.arrays import Floats, Mask, is_number
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import keys_of
from kdeclf.tables.keys import Key
from kdeclf.tables.limits import MOST_COLUMNS
from kdeclf.tables.parsed import Parsed
from kdeclf.tables.parsers import parse_vectors
from kdeclf.tables.vectors import Vectors


@dataclass(frozen=True, eq=False)
class Vector(Feature):
    """This is a column of lists of `size` numbers. For a named backend, each number is a coordinate.

    >>> cells = Vectors.of(["[1, 5]", "[3, 5]"])
    >>> Vector("embedding", Role.VECTOR, size=2).fitted(cells, np.ones(2)).encode(cells).tolist()
    [[1.0, 5.0], [3.0, 5.0]]

    Under `auto` it is projected. The coordinates are then the distance from the centre, the place along the leading
    axes, and the centred and scaled vector.

    >>> projected = Vector("embedding", Role.VECTOR, size=2, projected=True).fitted(cells, np.ones(2))
    >>> projected.encode(cells).astype(float).round(2).tolist()
    [[2.83, -2.83, 0.0, -2.83, 0.0], [2.83, 2.83, 0.0, 2.83, 0.0]]
    """

    kind = "vector"
    verbatim = False

    size: int = 0
    projected: bool = False
    """This says whether the vectors are projected, as under `auto`.

    If training had missing cells, a missing cell then lies at the centre, with a distance of -1.
    """
    projection: Projection | None = None
    shortest: float = 0.0
    """A vector under this length is unknown and novel. Zeros from a failed encoder would lie amid the real vectors."""

    def parse(self, batch: Batch, key: Key) -> Parsed[Vectors]:
        return parse_vectors(batch, key, self.size)

    def fitted(self, values: Vectors, counts: Floats) -> Column:
        if self.size > MOST_COLUMNS:
            raise DataError(f"the vectors of {quoted(self.name)} exceed the limit of {MOST_COLUMNS:,} numbers.")
        numbers = values.values
        missing = np.isnan(numbers[:, 0])
        if not (np.fmax.reduce(numbers) > np.fmin.reduce(numbers)).any():
            return Column(self.name, Role.EMPTY if missing.all() else Role.CONSTANT)
        projection = Projection.of(numbers, counts * ~missing) if self.projected else None
        shortest = float(np.nanmin(_lengths(numbers))) / 4 if self.size >= LEADING else 0.0
        return replace(self, missing=round(float(counts[missing].sum()), 6), projection=projection, shortest=shortest)

    @cached_property
    def coordinates(self) -> list[Coordinate]:
        if not self.projection:
            return [Coordinate()] * self.size
        distance = Coordinate(predictive=False, stationary=False)
        leading = [Coordinate(stationary=False)] * self.projection.leading
        return [distance, *leading, *[Coordinate(predictive=False, space="vectors")] * self.projection.width]

    def encode(self, values: Vectors) -> Floats:
        numbers = values.values
        encoded = self.projection.apply(numbers) if self.projection else numbers
        if self.projection and self.missing:
            encoded[np.isnan(encoded[:, 0])] = [-1] + [0] * (encoded.shape[1] - 1)
        too_short = _lengths(numbers) < self.shortest
        return np.where(too_short[:, None], UNSEEN, encoded) if too_short.any() else encoded

    def identity(self, values: Vectors) -> tuple[Floats, list[int]]:
        return keys_of(values)[:, None].astype(float), [0]

    def is_missing(self, encoded: Floats) -> Mask:
        return ~(self.extents(encoded) >= 0) & ~np.isinf(encoded[:, 0])

    def extents(self, encoded: Floats) -> Floats:
        """Return each row's distance from the centre or, without a projection, the sum of its absolute values."""
        return encoded[:, 0] if self.projection else np.asarray(np.abs(encoded).sum(axis=1))

    def show(self, encoded: Floats) -> Value:
        return "(vector)"

    def describe(self) -> dict[str, object]:
        return {"dimensions": self.size}

    def is_valid(self) -> bool:
        if self.projection:
            size_fits = self.projection.is_valid() and len(self.projection.centre) == self.size
        else:
            size_fits = 0 < self.size <= MOST_COLUMNS
        types_fit = type(self.size) is int and self.projected is bool(self.projection)
        return super().is_valid() and types_fit and size_fits and is_number(self.shortest, 0)


def _lengths(values: Floats) -> Floats:
    """Return the Euclidean length of each row."""
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", values, values, dtype=float)))
