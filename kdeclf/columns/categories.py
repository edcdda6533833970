"""A categorical column becomes one coordinate, which holds the number of the cell's level."""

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
"""At most this many levels get a number of their own. Any further levels count as rare."""
RARE = "(rare)"
"""This is shown for the level that all the rare levels share."""
FEW_LEVELS = 32
COMMON_ROWS = 5
"""Among more than FEW_LEVELS levels, one with fewer rows than this is rare. Among fewer, two rows are enough."""


@lru_cache(maxsize=2**16)
def _typed(text: str) -> str:
    """Return the cell as `as_typed` normalises it, with a list spelled as JSON.

    A fit asks this of each level in every fold, so the answers are cached.
    """
    return as_typed(as_json(text))


@dataclass(frozen=True, eq=False)
class Categories(Feature):
    """This is a column whose cells are levels. Each common level has a number, and the rare levels share the next one.

    >>> cells = TextColumn.of(["red", "Red", "blue", "blue", "green"])
    >>> colour = Categories("colour", Role.CATEGORICAL).fitted(cells, np.ones(5))
    >>> colour.levels, colour.rare
    (('blue', 'red'), ('green',))

    A level that training never saw becomes UNSEEN, and a missing cell becomes NaN.

    >>> colour.encode(TextColumn.of(["blue", " RED", "green", "pink", ""])).tolist()
    [[0.0], [1.0], [2.0], [-inf], [nan]]
    """

    kind = "categories"
    uses_rare_levels: ClassVar[bool] = False
    """This says whether the column is still of use when all its levels are rare. If not, it is taken for an id."""

    levels: tuple[str, ...] = ()
    """These are the common levels, each as `key` gives it. The empty text is the level of missing cells."""
    spellings: tuple[str, ...] = ()
    """These are the common levels as most of their rows spell them. They are only for showing."""
    rare: tuple[str, ...] = ()
    """These are the rare levels, each as `key` gives it. They share one number, which follows the common levels'."""
    declared: tuple[str, ...] = ()
    """These are spellings such as NA that the training file declared to be levels, and not missing cells."""
    apart: tuple[str, ...] = ()
    """This holds the `typing_key` of each family of lookalikes in which every spelling is a level of its own."""

    def parse(self, batch: Batch, key: Key) -> Parsed[TextColumn]:
        column = batch.text(key)
        numerals = batch.origin.numerals
        return Parsed(column.blanked(numerals.declared_missing), spreadsheet_errors(column, numerals))

    def key(self, text: str) -> str:
        """Return the text by which a cell's level is looked up.

        It is the normalised cell, with its letter case folded unless its lookalikes stay apart.
        """
        typed = _typed(text)
        return typed if self._stays_apart(typed) else typed.casefold()

    @cached_property
    def _apart(self) -> frozenset[str]:
        return frozenset(self.apart)

    def _stays_apart(self, key: str) -> bool:
        return bool(self.apart) and typing_key(key) in self._apart

    def spelled(self, text: str) -> tuple[str, ...]:
        """Return the cell's one spelling, to be compared with its lookalikes. A missing cell has none."""
        return () if self._spells_missing(text) else (_typed(text),)

    def _spells_missing(self, text: str) -> bool:
        return cleaned(text).lower() in MISSING and cleaned(text) not in self.declared

    def fitted(self, values: TextColumn, counts: Floats) -> Column:
        level_counts, spelling = self._counted(values, counts)
        missing = round(level_counts[""], 6)
        # As with numbers, one or two missing cells cannot show what being missing means.
        if missing < 3 and len(level_counts) > 2:
            del level_counts[""]
        fewest_rows = 2 if len(level_counts) <= FEW_LEVELS else COMMON_ROWS
        common = sorted(
            (key for key in level_counts if level_counts[key] >= fewest_rows or not key),
            key=lambda key: (-level_counts[key], key),
        )
        levels = tuple(sorted(common[:MOST_LEVELS]))
        if len(level_counts) == 1:
            return Column(self.name, Role.EMPTY if "" in level_counts else Role.CONSTANT)
        if not (levels or self.uses_rare_levels):
            return Column(self.name, Role.ID)
        spellings = tuple(key and spelling[key] for key in levels)
        rare = tuple(sorted(level_counts.keys() - levels))
        # A level that was pooled or forgotten must not live on here.
        apart = tuple(sorted(self._apart.intersection(map(typing_key, level_counts)))) if self.apart else ()
        return replace(self, missing=missing, levels=levels, spellings=spellings, rare=rare, apart=apart)

    def _counted(self, values: TextColumn, counts: Floats) -> tuple[Counter[str], dict[str, str]]:
        """Return two dicts by each level's normalised text: the level's weighted count, and its commonest spelling."""
        level_counts: Counter[str] = Counter()
        spelling: dict[str, str] = {}
        totals = np.bincount(values.codes, counts, len(values.texts)).tolist()
        for total, text in sorted(zip(totals, values.texts, strict=True)):
            key = "" if text in NULLS and text not in self.declared else self.key(text)
            level_counts[key] += total
            spelling[key] = trimmed(text)
        commonest_first = sorted(filter(None, level_counts), key=lambda key: (-level_counts[key], key))
        for usual, *others in lookalikes(commonest_first):
            if not self._stays_apart(usual):
                level_counts[usual] += sum(level_counts.pop(other) for other in others)
        # Beside real blanks, NA may be Namibia. Without them it is how this file spells a missing cell.
        if "" not in level_counts:
            for key in [key for key in level_counts if self._spells_missing(spelling[key])]:
                level_counts[""] += level_counts.pop(key)
        return level_counts, spelling

    @property
    def every_level(self) -> tuple[str, ...]:
        return self.levels + self.rare

    def reordered(self, ranks: NDArray[Any]) -> Self:
        """Return the column with its levels sorted by a rank for each number that `identity` gives."""
        order = ranks[: len(self.levels)].argsort(kind="stable")
        levels = tuple(self.levels[position] for position in order)
        return replace(self, levels=levels, spellings=tuple(self.spellings[position] for position in order))

    @property
    def coordinates(self) -> list[Coordinate]:
        return [Coordinate(max(2, len(self.levels) + bool(self.rare)))]

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Return each level's number, by the level's normalised text."""
        return dict.fromkeys(self.rare, len(self.levels)) | {level: number for number, level in enumerate(self.levels)}

    @cached_property
    def level_positions(self) -> dict[str, int]:
        """Return each level's position in `every_level`, so that the rare ones stay apart."""
        return {level: position for position, level in enumerate(self.every_level)}

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(filter(None, self.numbers))

    @cached_property
    def _by_duration(self) -> dict[float, str]:
        """Return the levels that spell a duration, by its number of seconds."""
        return {seconds: level for level in self.numbers if (seconds := duration(level)) < np.inf}

    def level_of(self, text: str) -> str | None:
        """Return the level that this cell spells, normalised as `key` gives it.

        It is empty for a missing cell, and None for an unseen level.
        """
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
        """Return the level that a cell spells in another way, such as by its number or its duration.

        `key` is the cell's normalised text, which matches no level.
        """
        return self._by_duration.get(duration(key)) if " days " in key else self.matcher.find(key)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return dict(zip(self.levels, self.spellings, strict=True))

    def respelled(self, text: str) -> str | None:
        """Return the known level that this cell stands for, as training spelled it."""
        if not (level := self.level_of(text)):
            return None
        return self._spellings.get(level) or (trimmed(text) if level == self.key(text) else level)

    def as_known_levels(self, values: TextColumn) -> TextColumn:
        """Return the values as they are to be learned, with each cell spelled as the known level that it stands for.

        So 7.0 becomes the known level 7, unless the values also hold a 7.
        """
        keys_present = set(map(typing_key, values.texts))

        def learned(text: str) -> str:
            level = self.respelled(text) or text
            return text if may_be_version(text) or typing_key(level) in keys_present else level

        return values.respelled(list(map(learned, values.texts)))

    def encode(self, values: TextColumn) -> Floats:
        return values.map(self.number_of, float)[:, None]

    def number_of(self, text: str) -> float:
        """Return the number of the level that this cell spells.

        It is UNSEEN for a new level, and NaN for a missing cell if missing cells have no level.
        """
        if text in self._by_spelling:
            return self._by_spelling[text]
        level = self.level_of(text)
        if level in self.numbers and level == self.key(text) and len(self._by_spelling) < MOST_LEVELS:
            self._by_spelling[text] = self.numbers[level]
        return UNSEEN if level is None else self.numbers.get(level, np.nan)

    @cached_property
    def _by_spelling(self) -> dict[str, float]:
        """Return the cache of level numbers by spelling, which `number_of` fills so that it examines each only once."""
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
