"""A category of many levels: its level's number, and the log odds that the level's rows give for each class."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kdeclf.columns.categories import Categories
from kdeclf.columns.tokens import TokenFeature
from kdeclf.numerics.arrays import Floats
from kdeclf.tables.batch import Batch
from kdeclf.tables.numerals import Numerals


@dataclass(frozen=True, eq=False)
class Codes(TokenFeature, Categories):
    kind = "codes"
    _uses_rare_levels = True

    def tokens(self, text: str, numerals: Numerals) -> Collection[str]:
        level = self.level_of(text, numerals)
        return () if level is None else (level,)

    @property
    def coordinate_levels(self) -> list[int]:
        return super().coordinate_levels + [0] * self.directions.shape[1]

    @property
    def predictive(self) -> list[bool]:
        # Beside the level itself, held-out log odds would give away the label that they leave out.
        return [False] + [self.informative] * self.directions.shape[1]

    @property
    def stationary(self) -> list[bool]:
        return [True] + [False] * self.directions.shape[1]

    def for_tags(self) -> Categories:
        return Categories(self.name, self.role)

    def identity(self, batch: Batch) -> tuple[Floats, list[int]]:
        unpooled = Categories(self.name, self.role, levels=self.every_level, spellings=self.spellings + self.rare)
        return unpooled.identity(batch)

    def reordered(self, keys: NDArray[Any]) -> Self:
        order = keys[len(self.levels) : len(self.every_level)].argsort(kind="stable")
        return replace(super().reordered(keys), rare=tuple(self.rare[i] for i in order))

    def encode(self, batch: Batch) -> Floats:
        return np.concatenate([Categories.encode(self, batch), self.counted_coordinates(batch)], axis=1)
