"""A categorical column: one coordinate, which holds the level's number."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from kdeclf.columns.column import UNSEEN, Column, Coordinate, Feature, Role, Value
from kdeclf.numerics.arrays import Floats, Mask, are_texts
from kdeclf.options.text import trimmed
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.clocks import duration
from kdeclf.tables.keys import Key
from kdeclf.tables.lists import as_json
from kdeclf.tables.numerals import MISSING, NULLS, cleaned
from kdeclf.tables.parsed import Parsed
from kdeclf.tables.parsers import spreadsheet_errors
from kdeclf.tables.spellings import Matcher, as_typed, lookalikes, may_be_version, typing_key

MOST_LEVELS = 2000
RARE = "(rare)"
FEW_LEVELS = 32
COMMON_ROWS = 5
"""Among more than a few levels, one with fewer rows than this is rare."""


@lru_cache(maxsize=2**16)
def _typed(text: str) -> str:
    """The cell without what never matters. A fit asks this of each level in every fold, so the answers are kept."""
    return as_typed(as_json(text))


@dataclass(frozen=True, eq=False)
class Categories(Feature):
    kind = "categories"
    uses_rare_levels: ClassVar[bool] = False

    levels: tuple[str, ...] = ()
    """The keys of the common levels. The empty one is the missing level."""
    spellings: tuple[str, ...] = ()
    """Each level as most of its rows spell it, for showing."""
    rare: tuple[str, ...] = ()
    """The keys of the levels that share one number, after all the others."""
    declared: tuple[str, ...] = ()
    """Spellings such as NA that the training file declared to be levels, and not missing cells."""
    apart: tuple[str, ...] = ()
    """The `typing_key` of each family of lookalikes in which every spelling is a level of its own."""

    def parse(self, batch: Batch, key: Key) -> Parsed[TextColumn]:
        column = batch.text(key)
        numerals = batch.origin.numerals
        return Parsed(column.blanked(numerals.declared_missing), spreadsheet_errors(column, numerals))

    def key(self, text: str) -> str:
        """The cell without what never matters, and without its letter case unless its lookalikes stay apart."""
        typed = _typed(text)
        return typed if self._stays_apart(typed) else typed.casefold()

    @cached_property
    def _apart(self) -> frozenset[str]:
        return frozenset(self.apart)

    def _stays_apart(self, key: str) -> bool:
        return bool(self.apart) and typing_key(key) in self._apart

    def spelled(self, text: str) -> tuple[str, ...]:
        """The cell's one spelling, to be compared with its lookalikes. A missing cell has none."""
        return () if self._spells_missing(text) else (_typed(text),)

    def _spells_missing(self, text: str) -> bool:
        return cleaned(text).lower() in MISSING and cleaned(text) not in self.declared

    def fitted(self, values: TextColumn, counts: Floats) -> Column:
        seen, spelling = self._counted(values, counts)
        missing = round(seen[""], 6)
        # As with numbers, one or two missing cells cannot show what being missing means.
        if missing < 3 and len(seen) > 2:
            del seen[""]
        least = 2 if len(seen) <= FEW_LEVELS else COMMON_ROWS
        common = sorted((key for key in seen if seen[key] >= least or not key), key=lambda key: (-seen[key], key))
        levels = tuple(sorted(common[:MOST_LEVELS]))
        if len(seen) == 1:
            return Column(self.name, Role.EMPTY if "" in seen else Role.CONSTANT)
        if not (levels or self.uses_rare_levels):
            return Column(self.name, Role.ID)
        spellings = tuple(key and spelling[key] for key in levels)
        rare = tuple(sorted(seen.keys() - levels))
        # A level that was pooled or forgotten must not live on here.
        apart = tuple(sorted(self._apart.intersection(map(typing_key, seen)))) if self.apart else ()
        return replace(self, missing=missing, levels=levels, spellings=spellings, rare=rare, apart=apart)

    def _counted(self, values: TextColumn, counts: Floats) -> tuple[Counter[str], dict[str, str]]:
        """For each level's key, its count and its commonest spelling."""
        seen: Counter[str] = Counter()
        spelling: dict[str, str] = {}
        totals = np.bincount(values.codes, counts, len(values.texts)).tolist()
        for total, text in sorted(zip(totals, values.texts, strict=True)):
            key = "" if text in NULLS and text not in self.declared else self.key(text)
            seen[key] += total
            spelling[key] = trimmed(text)
        commonest_first = sorted(filter(None, seen), key=lambda key: (-seen[key], key))
        for usual, *others in lookalikes(commonest_first):
            if not self._stays_apart(usual):
                seen[usual] += sum(seen.pop(other) for other in others)
        # Beside real blanks, NA may be Namibia. Without them it is how this file spells a missing cell.
        if "" not in seen:
            for key in [key for key in seen if self._spells_missing(spelling[key])]:
                seen[""] += seen.pop(key)
        return seen, spelling

    @property
    def every_level(self) -> tuple[str, ...]:
        return self.levels + self.rare

    def reordered(self, ranks: NDArray[Any]) -> Self:
        """The column with its levels sorted by a rank for each number that `identity` gives."""
        order = ranks[: len(self.levels)].argsort(kind="stable")
        levels = tuple(self.levels[position] for position in order)
        return replace(self, levels=levels, spellings=tuple(self.spellings[position] for position in order))

    @property
    def coordinates(self) -> list[Coordinate]:
        return [Coordinate(max(2, len(self.levels) + bool(self.rare)))]

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The number of each level's key."""
        return dict.fromkeys(self.rare, len(self.levels)) | {level: number for number, level in enumerate(self.levels)}

    @cached_property
    def level_positions(self) -> dict[str, int]:
        """Each level's position in `every_level`, so that the rare ones stay apart."""
        return {level: position for position, level in enumerate(self.every_level)}

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(filter(None, self.numbers))

    @cached_property
    def _by_duration(self) -> dict[float, str]:
        return {seconds: level for level in self.numbers if (seconds := duration(level)) < np.inf}

    def level_of(self, text: str) -> str | None:
        """The key of the level that this cell spells. It is empty for a missing cell, and None for an unseen level."""
        key = self.key(text)
        if key in self.numbers:
            return key
        if self._spells_missing(key):
            return ""
        if self._stays_apart(key):
            return RARE if RARE in self.numbers else None
        if RARE in self.numbers:
            # A shared model cannot tell a new level from those whose names it dropped.
            return self.matcher.find(key) or RARE
        return self.otherwise_spelled(key, text)

    def otherwise_spelled(self, key: str, text: str) -> str | None:
        """The level that a cell of unknown key spells in another way, such as by its number or its duration."""
        return self._by_duration.get(duration(key)) if " days " in key else self.matcher.find(key)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return dict(zip(self.levels, self.spellings, strict=True))

    def respelled(self, text: str) -> str | None:
        """The known level that this cell stands for, as training spelled it."""
        if not (level := self.level_of(text)):
            return None
        return self._spellings.get(level) or (trimmed(text) if level == self.key(text) else level)

    def as_known_levels(self, values: TextColumn) -> TextColumn:
        """The values as they are to be learned: 7.0 as the known level 7, unless a 7 stands beside it."""
        beside = set(map(typing_key, values.texts))

        def learned(text: str) -> str:
            level = self.respelled(text) or text
            return text if may_be_version(text) or typing_key(level) in beside else level

        return values.respelled(list(map(learned, values.texts)))

    def encode(self, values: TextColumn) -> Floats:
        return values.map(self.number_of, float)[:, None]

    def number_of(self, text: str) -> float:
        """The number of the level that this cell spells. It is UNSEEN for a new level, and NaN for an unknown gap."""
        if text in self._by_spelling:
            return self._by_spelling[text]
        level = self.level_of(text)
        if level in self.numbers and level == self.key(text) and len(self._by_spelling) < MOST_LEVELS:
            self._by_spelling[text] = self.numbers[level]
        return UNSEEN if level is None else self.numbers.get(level, np.nan)

    @cached_property
    def _by_spelling(self) -> dict[str, float]:
        """The number of each spelling of a known level that has been met, so that it is examined only once."""
        return {}

    def is_missing(self, encoded: Floats) -> Mask:
        missing: Mask = np.isnan(encoded[:, 0]) | (encoded[:, 0] == self.numbers.get("", np.nan))
        return missing

    def show(self, encoded: Floats) -> Value:
        if not np.isfinite(encoded[0]):
            return None
        number = int(encoded[0])
        return (self.spellings[number] or None) if number < len(self.spellings) else RARE

    def unfitted(self) -> "Categories":
        return Categories(self.name, self.role, declared=self.declared, apart=self.apart)

    def describe(self) -> dict[str, object]:
        return {"levels": len(self.levels), "rare_levels": len(self.rare)}

    def is_valid(self) -> bool:
        spelled = are_texts(self.spellings, False) and len(self.spellings) == len(self.levels)
        named = are_texts(self.every_level) and are_texts(self.declared) and are_texts(self.apart)
        return super().is_valid() and named and spelled and len(self.numbers) >= 2
