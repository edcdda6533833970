"""A categorical column: one coordinate, which holds the level's number."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from kdeclf.columns.column import UNSEEN, Column, Feature, Role, Value
from kdeclf.columns.views import Axis, Check, Tracking
from kdeclf.messages.wording import quoted
from kdeclf.numerics.arrays import Floats, Mask, are_texts
from kdeclf.numerics.scaling import ENOUGH
from kdeclf.options.text import trimmed
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.clocks import duration
from kdeclf.tables.lists import as_json
from kdeclf.tables.names import SpellingMatcher, folded, unescaped
from kdeclf.tables.numerals import Numeral, Numerals

MOST_LEVELS = 2000
LEVELS_PLOTTED = 12
RARE = "(rare)"
FEW_LEVELS = 32
COMMON_ROWS = 5
"""Among more than a few levels, one with fewer rows than this is rare."""


@dataclass(frozen=True, eq=False)
class Categories(Feature):
    kind = "categories"
    _uses_rare_levels: ClassVar[bool] = False

    levels: tuple[str, ...] = ()
    """The empty one is the missing level."""
    spellings: tuple[str, ...] = ()
    """Each level as most of its rows spell it, for showing."""
    rare: tuple[str, ...] = ()
    """Levels that share one number, after all the others."""
    merges_numbers: bool = False
    """As format 1 did: 250.0 and 250.00 are the level 250, and there is no other matching."""

    def key(self, text: str, numerals: Numerals) -> str:
        """Levels ignore letter case, outer spaces, Unicode form and how a list is printed."""
        if text.strip() in numerals.declared_missing:
            return ""
        key = folded(text) if self.merges_numbers else unescaped(folded(as_json(text)))
        number = self.merges_numbers and re.fullmatch(r"(-?\d+)[.,](?:0*|(\d+))", key)
        return ".".join(filter(None, number.groups())) if number else key

    def fitted(self, batch: Batch, counts: Floats) -> Column:
        column, numerals = batch.text(self.name), batch.origin.numerals
        seen: Counter[str] = Counter()
        spelling: dict[str, str] = {}
        for weight, text in sorted(zip(np.bincount(column.codes, counts).tolist(), column.texts, strict=True)):
            seen[key := "" if text in numerals.blanks else self.key(text, numerals)] += weight
            spelling[key] = trimmed(text)
        # Beside real blanks, NA may be Namibia. Without them it is how this file spells a missing cell.
        if "" not in seen:
            for key in [key for key in seen if numerals.is_missing(spelling[key])]:
                seen[""] += seen.pop(key)
        missing = round(seen[""], 6)
        # As with numbers, one or two missing cells cannot show what being missing means.
        if missing < 3 and len(seen) > 2:
            del seen[""]
        least = 2 if len(seen) <= FEW_LEVELS else COMMON_ROWS
        common = sorted((key for key in seen if seen[key] >= least or not key), key=lambda key: (-seen[key], key))
        levels = tuple(sorted(common[:MOST_LEVELS]))
        if len(seen) == 1 or not (levels or self._uses_rare_levels):
            return Column(self.name, Role.ID if len(seen) > 1 else Role.EMPTY if "" in seen else Role.CONSTANT)
        rare, spellings = tuple(sorted(seen.keys() - levels)), tuple(key and spelling[key] for key in levels)
        return replace(self, missing=missing, levels=levels, spellings=spellings, rare=rare)

    def shared_cells(self, batch: Batch, support: Floats) -> TextColumn:
        column, numerals = batch.text(self.name), batch.origin.numerals
        keys = np.unique([self.level_of(text, numerals) or "" for text in column.texts], return_inverse=True)[1]
        rows = np.bincount(keys[column.codes], support, len(keys))
        few = rows[keys] < ENOUGH
        other = RARE if rows[rows < ENOUGH].sum() >= ENOUGH else column.texts[int(rows[keys].argmax())]
        texts, codes = np.unique(np.where(few, other, np.array(column.texts, object)), return_inverse=True)
        return TextColumn(codes[column.codes], texts.tolist())

    @property
    def every_level(self) -> tuple[str, ...]:
        return self.levels + self.rare

    def reordered(self, keys: NDArray[Any]) -> Self:
        order = keys[: len(self.levels)].argsort(kind="stable")
        levels, spellings = (tuple(part[i] for i in order) for part in (self.levels, self.spellings))
        return replace(self, levels=levels, spellings=spellings)

    @property
    def coordinate_levels(self) -> list[int]:
        return [max(2, len(self.levels) + bool(self.rare))]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return dict.fromkeys(self.rare, len(self.levels)) | {level: number for number, level in enumerate(self.levels)}

    @cached_property
    def _matcher(self) -> SpellingMatcher:
        return SpellingMatcher(() if self.merges_numbers else self._numbers)

    @cached_property
    def _durations(self) -> dict[float, str]:
        return {seconds: level for level in self._numbers if (seconds := duration(level)) < np.inf}

    def level_of(self, text: str, numerals: Numerals) -> str | None:
        """The known level that this cell spells. Empty for a missing cell, and None for an unseen level."""
        key = self.key(text, numerals)
        if key in self._numbers or numerals.is_missing(key):
            return key if key in self._numbers else ""
        if RARE in self._numbers:
            # A shared model cannot tell a new level from those whose names it dropped.
            return self._matcher.find(key) or RARE
        # Format 2 spelled a typed duration in seconds, a float32 with a double's digits, and a frame's bytes as b'ab'.
        # Up to format 3 a level kept its escaping apostrophe.
        if " days " in key:
            return self._durations.get(seconds := duration(key)) or self._matcher.find(repr(seconds))
        if (level := self._matcher.find(key)) is None and isinstance(text, Numeral) and abs(float(text)) < 1e38:
            return self._matcher.find(repr(float(np.float32(text))))
        return next(filter(self._numbers.__contains__, (f"b'{key}'", f"'{key}")), None) if level is None else level

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return dict(zip(self.levels, self.spellings, strict=True))

    def respelled(self, text: str, numerals: Numerals) -> str | None:
        if not (level := self.level_of(text, numerals)):
            return None
        return self._spellings.get(level) or (trimmed(text) if level == self.key(text, numerals) else level)

    def encode(self, batch: Batch) -> Floats:
        batch.flag_spreadsheet_errors(self.name)

        def number(text: str) -> float:
            level = self.level_of(text, batch.origin.numerals)
            return UNSEEN if level is None else self._numbers.get(level, np.nan)

        return batch.text(self.name).map(number, float)[:, None]

    def is_missing(self, coordinates: Floats) -> Mask:
        missing: Mask = np.isnan(coordinates[:, 0]) | (coordinates[:, 0] == self._numbers.get("", np.nan))
        return missing

    def show(self, coordinates: Floats) -> Value:
        return ([*self.spellings, RARE, RARE][int(coordinates[0])] or None) if np.isfinite(coordinates[0]) else None

    @property
    def closed(self) -> bool:
        return not self.rare

    @property
    def tracking(self) -> Tracking:
        levels, rare = len(self.levels), len(self.rare)
        return Tracking(Check.LEVELS, "hold unseen levels", levels=levels, rare=rare, rare_below=COMMON_ROWS)

    def in_words(self, value: float) -> str:
        return quoted(str(self.show(np.array([value]))), 30)

    def stuck_at(self, value: float, unknown: int) -> str | None:
        return None if unknown or self.show(np.array([value])) == RARE else f"constant at {self.in_words(value)}"

    def axes(self, coordinates: Floats, counts: Floats) -> list[Axis]:
        common = np.argsort(-np.bincount(coordinates[:, 0].astype(int), counts), kind="stable")[:LEVELS_PLOTTED]
        matches = np.equal(coordinates[:, :1], common)
        along = (matches.T * counts) @ coordinates / (counts @ matches).clip(1e-300)[:, None]
        along[:, 0] = common
        ticks = {float(place): self.show(row) for place, row in enumerate(along)}
        rows = np.where(matches.any(axis=1), matches.argmax(axis=1), np.nan)
        return [Axis(self.name, np.array(list(ticks)), along, rows, ticks, discrete=True)]

    def describe(self) -> dict[str, object]:
        return {"levels": len(self.levels), "rare_levels": len(self.rare)}

    def is_valid(self) -> bool:
        spelled = are_texts(self.spellings, False) and len(self.spellings) == len(self.levels)
        return super().is_valid() and are_texts(self.every_level) and spelled and len(self._numbers) >= 2
