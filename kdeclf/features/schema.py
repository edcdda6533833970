"""What a model reads from a table, fixed at training, and the matrix that it becomes."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kdeclf.arrays import Floats, Ints, Mask
from kdeclf.features.labels import flag_spreadsheet_errors
from kdeclf.features.roles import USED, Role
from kdeclf.tables.batch import Batch
from kdeclf.tables.names import folded
from kdeclf.tables.numerals import Numerals

UNSEEN = -np.inf
"""In a matrix, a level that training never met. NaN is a gap. Both are unknown to the densities."""


def level_key(text: str, numerals: Numerals) -> str:
    """Levels ignore case, and the ".0" that pandas gives whole numbers in a column with gaps."""
    if text.strip() in numerals.declared_missing:
        return ""
    key = folded(text)
    number = re.fullmatch(r"(-?\d+)[.,](?:0*|(\d+))", key)
    return ".".join(filter(None, number.groups())) if number else key


@dataclass(frozen=True)
class Column:
    name: str
    role: Role
    fill: float | None = None
    """What stands in for a gap when gaps are marked by an indicator column of their own."""
    gaps: float = 0
    """How many training cells were missing."""
    levels: tuple[str, ...] = ()
    """The empty one is the missing level."""
    spellings: tuple[str, ...] = ()
    """Each level as most of its rows spell it, for showing."""
    rare: tuple[str, ...] = ()
    """Levels that share one code, after all the others."""

    @property
    def level_count(self) -> int:
        return len(self.levels) + bool(self.rare)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return dict.fromkeys(self.rare, len(self.levels)) | {level: code for code, level in enumerate(self.levels)}

    def shown(self, value: float) -> float | str | None:
        if not np.isfinite(value):
            return None
        if self.role == Role.CATEGORICAL:
            return [*self.spellings, "(rare)"][int(value)] or None
        if self.role == Role.ELAPSED:
            return str(np.datetime64(round(value * 86400), "s")).removesuffix("T00:00:00")
        return value

    def values(self, batch: Batch) -> Floats:
        if self.role == Role.NUMERIC:
            return batch.numbers(self.name)
        if self.role == Role.ELAPSED:
            return batch.days(self.name)
        flag_spreadsheet_errors(batch, self.name)
        numerals = batch.conventions.numerals

        def code(text: str) -> float:
            key = level_key(text, numerals)
            return self._codes.get(key, self._codes.get("", np.nan) if numerals.is_missing(key) else UNSEEN)

        return batch.words[self.name].map(code, float)


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    """In the training file's order, with those that were left out."""
    label: str
    weight: str | None
    header: tuple[str, ...]

    @cached_property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.role in USED]

    @cached_property
    def features(self) -> list[Column]:
        """The used columns in the matrix's order, which is by name so that the file's order cannot matter."""
        return sorted(self.used, key=lambda column: (len(folded(column.name)), folded(column.name), column.name))

    @cached_property
    def sources(self) -> Ints:
        """For each matrix column, its position in `features`. Gap indicators come last."""
        marked = [position for position, column in enumerate(self.features) if column.fill is not None]
        return np.array([*range(len(self.features)), *marked])

    @property
    def matrix_names(self) -> list[str]:
        names = [self.features[source].name for source in self.sources]
        return [name if j < len(self.features) else f"{name} (is missing)" for j, name in enumerate(names)]

    @cached_property
    def levels(self) -> Ints:
        counts = [column.level_count for column in self.features]
        return np.array(counts + [2] * (len(self.sources) - len(counts)))

    def encode(self, batch: Batch) -> Floats:
        """Rows x matrix columns. Cells that cannot be read flag their rows in the batch."""
        matrix = np.empty((len(batch), len(self.sources)))
        for position, column in enumerate(self.features):
            matrix[:, position] = column.values(batch)
        for indicator in range(len(self.features), len(self.sources)):
            source = self.sources[indicator]
            matrix[:, indicator] = gaps = np.isnan(matrix[:, source])
            matrix[gaps, source] = self.features[source].fill
        return matrix

    def decode(self, row: Floats) -> dict[str, float | str | None]:
        """One matrix row in the user's terms, in the training file's order. None is a gap."""
        gaps = set(self.sources[len(self.features) :][row[len(self.features) :] > 0].tolist())
        shown = {
            column.name: None if j in gaps else column.shown(float(row[j])) for j, column in enumerate(self.features)
        }
        return {column.name: shown[column.name] for column in self.used}

    def says_nothing(self, matrix: Floats) -> Mask:
        """Rows in which every feature is a gap or an unseen level."""
        silent = np.ones(len(matrix), bool)
        for position, column in enumerate(self.features):
            values, indicator = matrix[:, position], np.flatnonzero(self.sources == position)[1:]
            gap = values == column.levels.index("") if "" in column.levels else matrix[:, indicator].any(axis=1)
            silent &= gap | ~np.isfinite(values)
            if not silent.any():
                break
        return silent

    def count_by_column(self, flags: Mask) -> Counter[str]:
        """How often each feature is flagged in a rows x matrix columns mask."""
        totals = flags.sum(axis=0)
        return Counter({self.features[self.sources[j]].name: int(totals[j]) for j in np.flatnonzero(totals)})
