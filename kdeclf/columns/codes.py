"""This file encodes a categorical column of many levels, such as postcodes, by what each level says of the class."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Coordinate
from kdeclf.columns.tokens import TokenFeature
from kdeclf.numerics.arrays import Floats
from kdeclf.tables.cells import TextColumn


@dataclass(frozen=True, eq=False)
class Codes(TokenFeature, Categories):
    """This is a column of many levels. Its coordinates are the level's number and the log odds that its rows give.

    With two classes there is one coordinate of log odds, which is positive if the level favours the second class. An
    unseen level has the number UNSEEN, and log odds of zero.

    >>> from kdeclf.columns.column import Role
    >>> from kdeclf.rows.rows import Rows
    >>> cells = TextColumn.of(["N1", "N1", "W2", "W2"])
    >>> rows = Rows.of({"postcode": cells}, ["no", "yes"], labels=np.array([0, 0, 1, 1]))
    >>> postcode = Codes("postcode", Role.CATEGORICAL).fitted(cells, rows.counts)
    >>> folds = [np.array([1.0, 0, 1, 0]), np.array([0.0, 1, 0, 1])]
    >>> postcode, _ = postcode.cross_fitted(rows, folds)
    >>> postcode.encode(TextColumn.of(["N1", "W2", "E9"])).round(2).tolist()
    [[0.0, -0.42], [1.0, 0.42], [-inf, 0.0]]
    """

    kind = "codes"
    uses_rare_levels = True

    def tokens(self, values: TextColumn) -> Sequence[Collection[str]]:
        return [() if level is None else (level,) for level in map(self.level_of, values.texts)]

    @property
    def coordinates(self) -> list[Coordinate]:
        # Beside the level itself, held-out log odds would give away the label that they leave out.
        level = super().coordinates[0]._replace(predictive=False)
        return [level] + [Coordinate(predictive=self.informative, stationary=False)] * self.odds_width

    @cached_property
    def _unpooled(self) -> Categories:
        """Return the column as plain categories, in which each rare level has a number to itself."""
        spellings = self.spellings + self.rare
        return Categories(self.name, self.role, levels=self.every_level, spellings=spellings, apart=self.apart)

    def identity(self, values: TextColumn) -> tuple[Floats, list[int]]:
        return self._unpooled.identity(values)

    def reordered(self, ranks: NDArray[Any]) -> Self:
        order = ranks[len(self.levels) : len(self.every_level)].argsort(kind="stable")
        return replace(super().reordered(ranks), rare=tuple(self.rare[position] for position in order))

    def encode(self, values: TextColumn) -> Floats:
        return np.concatenate([Categories.encode(self, values), self.counted_odds(values)], axis=1)

    def unfitted(self) -> "Codes":
        return Codes(self.name, self.role, declared=self.declared, apart=self.apart)
