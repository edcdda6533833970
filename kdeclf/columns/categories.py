"""A categorical column: one coordinate, which holds the level's number."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kdeclf.columns.column import UNSEEN, Column, Feature, Role, Value
from kdeclf.numerics.arrays import Floats, Mask, are_texts
from kdeclf.tables.batch import Batch
from kdeclf.tables.names import folded, trimmed
from kdeclf.tables.numerals import Numerals

MOST_LEVELS = 2000


def level_key(text: str, numerals: Numerals) -> str:
    """Levels ignore case, and the ".0" that pandas gives whole numbers in a column with missing cells."""
    if text.strip() in numerals.declared_missing:
        return ""
    key = folded(text)
    number = re.fullmatch(r"(-?\d+)[.,](?:0*|(\d+))", key)
    return ".".join(filter(None, number.groups())) if number else key


@dataclass(frozen=True, eq=False)
class Categories(Feature):
    kind = "categories"

    levels: tuple[str, ...] = ()
    """The empty one is the missing level."""
    spellings: tuple[str, ...] = ()
    """Each level as most of its rows spell it, for showing."""
    rare: tuple[str, ...] = ()
    """Levels that share one number, after all the others."""

    def fitted(self, batch: Batch, counts: Floats) -> Column:
        column, numerals = batch.text(self.name), batch.origin.numerals
        seen: Counter[str] = Counter()
        spelling: dict[str, str] = {}
        for weight, text in sorted(zip(np.bincount(column.codes, counts).tolist(), column.texts, strict=True)):
            seen[key := level_key(text, numerals)] += weight
            spelling[key] = trimmed(text)
        # Beside real blanks, NA may be Namibia. Without them it is how this file spells a missing cell.
        if "" not in seen:
            for key in [key for key in seen if numerals.is_missing(key)]:
                seen[""] += seen.pop(key)
        missing = round(seen[""], 6)
        # As with numbers, one or two missing cells cannot show what being missing means.
        if missing < 3 and len(seen) > 2:
            del seen[""]
        least = 2 if len(seen) <= 32 else 5
        common = sorted((key for key in seen if seen[key] >= least or not key), key=lambda key: (-seen[key], key))
        levels = tuple(sorted(common[:MOST_LEVELS]))
        if len(seen) == 1 or not levels:
            return Column(self.name, Role.ID if len(seen) > 1 else Role.EMPTY if "" in seen else Role.CONSTANT)
        rare, spellings = tuple(sorted(seen.keys() - levels)), tuple(key and spelling[key] for key in levels)
        return replace(self, missing=missing, levels=levels, spellings=spellings, rare=rare)

    @property
    def coordinate_levels(self) -> list[int]:
        return [len(self.levels) + bool(self.rare)]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return dict.fromkeys(self.rare, len(self.levels)) | {level: number for number, level in enumerate(self.levels)}

    def encode(self, batch: Batch) -> Floats:
        batch.flag_spreadsheet_errors(self.name)
        numerals = batch.origin.numerals

        def number(text: str) -> float:
            key = level_key(text, numerals)
            return self._numbers.get(key, self._numbers.get("", np.nan) if numerals.is_missing(key) else UNSEEN)

        return batch.text(self.name).map(number, float)[:, None]

    def is_missing(self, coordinates: Floats) -> Mask:
        missing: Mask = np.isnan(coordinates[:, 0]) | (coordinates[:, 0] == self._numbers.get("", np.nan))
        return missing

    def show(self, coordinates: Floats) -> Value:
        return ([*self.spellings, "(rare)"][int(coordinates[0])] or None) if np.isfinite(coordinates[0]) else None

    def describe(self) -> dict[str, object]:
        return {"levels": len(self.levels), "rare_levels": len(self.rare)}

    def is_valid(self) -> bool:
        spelled = are_texts(self.spellings, False) and len(self.spellings) == len(self.levels)
        return super().is_valid() and are_texts(self.levels + self.rare) and spelled and self.coordinate_levels[0] >= 2
