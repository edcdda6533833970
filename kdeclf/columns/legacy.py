"""Kinds of column that read cells as earlier releases did. Only the migration of an old model file selects them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kdeclf.columns.categories import Categories
from kdeclf.columns.codes import Codes
from kdeclf.columns.split_dates import SplitDate
from kdeclf.columns.text import Text
from kdeclf.columns.timestamps import Elapsed, Timestamp
from kdeclf.columns.words import WHOLE, checksum_of, plain_tokens, tokenise
from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import Cells, TextColumn
from kdeclf.tables.clocks import duration
from kdeclf.tables.keys import Key
from kdeclf.tables.lists import as_json
from kdeclf.tables.names import folded, number_of, truth_of, unescaped
from kdeclf.tables.numerals import Numeral
from kdeclf.tables.parsed import Parsed
from kdeclf.tables.spellings import Matcher


class OldMatcher(Matcher):
    """Up to format 4, a level was found by its case, number, truth value or list, and in no other way."""

    def __init__(self, known: Iterable[str]) -> None:
        texts = list(known)
        self._has_truths = {True, False} <= set(map(truth_of, texts))
        self._by_key: defaultdict[tuple[str, object], list[str]] = defaultdict(list)
        for text in texts:
            for key in self._keys(text):
                self._by_key[key].append(text)

    def _keys(self, text: str) -> list[tuple[str, object]]:
        number = None if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text) else number_of(text)
        keys = [("case", folded(text)), ("number", number), ("truth", truth_of(text) if self._has_truths else None)]
        keys.append(("list", as_json(text) if text.startswith(("[", "{")) else None))
        return [key for key in keys if key[1] is not None]

    def find(self, text: str) -> str | None:
        found = next(filter(None, map(self._by_key.get, self._keys(text))), [])
        return found[0] if len(found) == 1 else None


@dataclass(frozen=True, eq=False)
class OldCategories(Categories):
    """Format 2 spelled a typed duration in seconds, a float32 with a double's digits, and bytes as b'ab'.

    Up to format 3 a level kept its escaping apostrophe. Format 4 looked for all of these spellings.
    """

    kind = "categories up to format 4"

    def key(self, text: str) -> str:
        return unescaped(folded(as_json(text)))

    @cached_property
    def matcher(self) -> Matcher:
        return OldMatcher(self.numbers)

    def otherwise_spelled(self, key: str, text: str) -> str | None:
        if (level := super().otherwise_spelled(key, text)) is not None:
            return level
        if " days " in key:
            return self.matcher.find(repr(duration(key)))
        if isinstance(text, Numeral) and abs(float(text)) < 1e38:
            return self.matcher.find(repr(float(np.float32(text))))
        return next((each for each in (f"b'{key}'", f"'{key}") if each in self.numbers), None)


@dataclass(frozen=True, eq=False)
class OldCodes(Codes, OldCategories):
    """A category of many levels that looks for the same spellings."""

    kind = "codes up to format 4"

    @cached_property
    def _unpooled(self) -> Categories:
        return OldCategories(self.name, self.role, levels=self.every_level, spellings=self.spellings + self.rare)


@dataclass(frozen=True, eq=False)
class MergedNumbers(OldCategories):
    """In format 1, 250.0 and 250.00 were the level 250, and there was no other matching."""

    kind = "categories of format 1"

    def key(self, text: str) -> str:
        key = folded(text)
        number = re.fullmatch(r"(-?\d+)[.,](?:0*|(\d+))", key)
        return ".".join(filter(None, number.groups())) if number else key

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(())


@dataclass(frozen=True, eq=False)
class UtcElapsed(Elapsed):
    """Before offsets were kept, every time was converted to UTC, and CST was Chicago's."""

    kind = "elapsed in UTC"

    @property
    def zone(self) -> float:
        return 0.0

    def days_in(self, cells: Cells, batch: Batch) -> Parsed[Floats]:
        if isinstance(cells, TextColumn):
            cells = replace(cells, texts=[text.replace("CST", "-06").replace("cst", "-06") for text in cells.texts])
        return super().days_in(cells, batch)

    def new_zones(self, offsets: Floats, read: Mask) -> list[tuple[Mask, str]]:
        return []


@dataclass(frozen=True, eq=False)
class UtcTimestamp(Timestamp, UtcElapsed):
    """A timestamp with cycles, from before offsets were kept."""

    kind = "timestamp in UTC"


@dataclass(frozen=True, eq=False)
class UnreadSplitDate(SplitDate):
    """Up to format 4, scoring read a split date's month and day only if they were features.

    If one of them was not, no scored row had a time, and so each counted as a later row.
    """

    kind = "split date that scoring does not read"

    def parse(self, batch: Batch, key: Key) -> Parsed[Floats]:
        return Parsed(np.full(len(batch), np.nan))

    def unfitted(self) -> SplitDate:
        """Returns the clock that reads the times of rows to be learned."""
        return SplitDate(self.name, self.role, smaller=self.smaller)


@dataclass(frozen=True, eq=False)
class TypedListsText(Text):
    """Text that was first learned by format 3 may know a list as it was typed, and not in its JSON spelling."""

    kind = "text with lists as typed"

    def tokens(self, values: TextColumn) -> Sequence[Collection[str]]:
        return [plain_tokens(self._as_learned(text)) for text in values.texts]

    def _as_learned(self, text: str) -> str:
        is_new_list = text.startswith(("[", "{")) and WHOLE + folded(text) not in self.positions
        return as_json(text) if is_new_list else text


@dataclass(frozen=True, eq=False)
class MarkupText(Text):
    """Up to format 3, markup and accents were read as they stood."""

    kind = "text with its markup"

    faces: bool = True
    """Whether :) and its like are tokens. In format 2 they were not, and a text of unknown words lay at the origin."""

    def visible(self, text: str) -> str:
        return text

    def tokens(self, values: TextColumn) -> Sequence[Collection[str]]:
        return [tokenise(text, self.faces) for text in values.texts]

    def checksums(self, values: TextColumn) -> Sequence[int]:
        return values.derived(checksum_of)

    def prose(self, values: TextColumn) -> TextColumn:
        return values

    @property
    def needs_known_word(self) -> bool:
        return self.informative and self.faces

    def unfitted(self) -> Text:
        """The stored embeddings are of the texts with their markup, and must go on matching those of scored rows."""
        text = super().unfitted()
        return MarkupText(text.name, text.role, encoder=text.encoder, most_new=text.most_new) if text.encoder else text

    def is_valid(self) -> bool:
        return super().is_valid() and isinstance(self.faces, bool)


LEGACY_KINDS = (
    OldCategories,
    OldCodes,
    MergedNumbers,
    UtcElapsed,
    UtcTimestamp,
    UnreadSplitDate,
    TypedListsText,
    MarkupText,
)
