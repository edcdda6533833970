"""These kinds of column read cells as earlier releases did. Only the migration of an old model file selects them."""

import re
import zlib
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
from kdeclf.columns.words import (
    FACE,
    LONGEST_TEXT,
    UNSIGNED_TERM,
    WHOLE,
    glued_words,
    single_tokens,
    unaccented,
    whole_token,
    without_markup,
)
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
    """This finds a level as model formats up to 4 did: only by its case, number, truth value or list."""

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
        matches = next(filter(None, map(self._by_key.get, self._keys(text))), [])
        return matches[0] if len(matches) == 1 else None


@dataclass(frozen=True, eq=False)
class OldCategories(Categories):
    """This is a categorical column that finds its levels as model format 4 did.

    Format 2 spelled a value of a duration data type in seconds, a float32 with a double's digits, and bytes as b'ab'.
    Up to format 3 a level kept its escaping apostrophe. Format 4 looked for all of these spellings.

    >>> from kdeclf.columns.column import Role
    >>> column = OldCategories("code", Role.CATEGORICAL, levels=("90.0", "b'ab'"))
    >>> column.encode(TextColumn.of(["0 days 00:01:30", "ab"])).tolist()
    [[0.0], [1.0]]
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
    """This is a column of many levels that looks for the same spellings as `OldCategories`.

    No labels have been counted here, so the log odds that follow the level's number are zero.

    >>> from kdeclf.columns.column import Role
    >>> column = OldCodes("code", Role.CATEGORICAL, levels=("90.0", "b'ab'"))
    >>> column.encode(TextColumn.of(["0 days 00:01:30", "ab"])).tolist()
    [[0.0, 0.0], [1.0, 0.0]]
    """

    kind = "codes up to format 4"

    @cached_property
    def _unpooled(self) -> Categories:
        return OldCategories(self.name, self.role, levels=self.every_level, spellings=self.spellings + self.rare)


@dataclass(frozen=True, eq=False)
class MergedNumbers(OldCategories):
    """This is a categorical column of format 1, where 250.0 and 250.00 were the level 250, but 0250 was not.

    >>> from kdeclf.columns.column import Role
    >>> column = MergedNumbers("dose", Role.CATEGORICAL, levels=("100", "250"))
    >>> column.encode(TextColumn.of(["100", "250.00", "0250"])).tolist()
    [[0.0], [1.0], [-inf]]
    """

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
    """This is elapsed time from before offsets were kept. Every time is converted to UTC, and CST is Chicago's.

    >>> from kdeclf.columns.column import Role
    >>> from kdeclf.tables.batch import Origin
    >>> column = UtcElapsed("sent", Role.ELAPSED)
    >>> key = Key("sent")
    >>> batch = Batch(Origin("example.csv"), np.arange(1), {key: TextColumn.of(["1970-01-11 06:00:00 CST"])})
    >>> column.encode(column.parse(batch, key).values).tolist()  # Noon in UTC, in days since 1970.
    [[10.5]]
    """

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
    """This is a timestamp with cycles, from before offsets were kept. Every time is converted to UTC.

    >>> from kdeclf.columns.column import Role
    >>> from kdeclf.tables.batch import Origin
    >>> column = UtcTimestamp("sent", Role.TIMESTAMP, first=0.0, last=30.0, cycles=("time of day",))
    >>> key = Key("sent")
    >>> batch = Batch(Origin("example.csv"), np.arange(1), {key: TextColumn.of(["1970-01-11 14:00:00+02:00"])})
    >>> column.encode(column.parse(batch, key).values).tolist()  # The days, and noon's cosine and sine.
    [[10.5, -1.0, 0.0]]
    """

    kind = "timestamp in UTC"


@dataclass(frozen=True, eq=False)
class UnreadSplitDate(SplitDate):
    """This is a split date that gives no scored row a time, so that each counts as a later row.

    Up to format 4, that happened if the month or the day was not a feature, because scoring did not read it then.

    >>> from kdeclf.columns.column import Role
    >>> from kdeclf.tables.batch import Origin
    >>> clock = UnreadSplitDate("year", Role.DATE, smaller=("month",))
    >>> cells = {Key("year"): np.array([1970.0]), Key("month"): np.array([2.0])}
    >>> batch = Batch(Origin("example.csv"), np.arange(1), cells)
    >>> clock.encode(clock.parse(batch, Key("year")).values).tolist()
    [[nan]]
    """

    kind = "split date that scoring does not read"

    def parse(self, batch: Batch, key: Key) -> Parsed[Floats]:
        return Parsed(np.full(len(batch), np.nan))

    def unfitted(self) -> SplitDate:
        """Return an ordinary split date, which does read the times of the rows to be learned."""
        return SplitDate(self.name, self.role, smaller=self.smaller)


def _unsigned_terms(text: str, faces: bool = True) -> list[str]:
    """Return the text's terms without signs such as + and ?, and then its faces if `faces` is true."""
    text = folded(text[:LONGEST_TEXT])
    terms = [run or word for run, word in UNSIGNED_TERM.findall(text)]
    return terms + FACE.findall(text) if faces else terms


def _tokens_as_written(text: str, faces: bool = True) -> list[str]:
    """Return the distinct tokens of the text with its markup and accents. There are no pairs of words."""
    return list(dict.fromkeys(single_tokens(_unsigned_terms(text, faces)) + whole_token(text)))


def _visible_tokens(text: str) -> list[str]:
    """Return the distinct tokens of the text without its markup. A word counts with and without its accents."""
    text = without_markup(text)[:LONGEST_TEXT]
    bare = unaccented(text)
    accented = single_tokens(_unsigned_terms(text)) if bare != text else []
    return list(dict.fromkeys(_tokens_as_written(bare) + accented + glued_words(bare)))


def _tokens_with_json_lists(text: str) -> list[str]:
    return _visible_tokens(as_json(text) if text.startswith(("[", "{")) else text)


@dataclass(frozen=True, eq=False)
class UnsignedText(Text):
    """This is text as read up to format 4: signs are dropped, pairs of words are not counted, and tokens weigh alike.

    So C++ gets the log odds of C.

    >>> from kdeclf.columns.column import Role
    >>> counts = {"vocabulary": ("c",), "token_counts": np.array([[0.0, 9]]), "directions": np.array([[-0.5], [0.5]])}
    >>> column = UnsignedText("note", Role.TEXT, **counts)
    >>> column.encode(TextColumn.of(["C", "C++"])).round(2).tolist()
    [[0.69], [0.69]]
    """

    kind = "text without signs"

    def terms(self, text: str) -> list[str]:
        return _unsigned_terms(text)

    def tokens(self, values: TextColumn) -> Sequence[Collection[str]]:
        return values.derived(_tokens_with_json_lists)

    def checksums(self, values: TextColumn) -> Sequence[int]:
        spelled = (" ".join(self.terms(text)) or folded(text) for text in map(self.visible, values.texts))
        return [zlib.crc32(text.encode(errors="replace")) for text in spelled]

    def weights_by(self, counts: Floats) -> Floats:
        return np.ones(len(counts))


@dataclass(frozen=True, eq=False)
class TypedListsText(UnsignedText):
    """This is text first learned by format 3, which may know a list as its cell spelled it and not as JSON.

    >>> from kdeclf.columns.column import Role
    >>> counts = {"token_counts": np.array([[0.0, 9]]), "directions": np.array([[-0.5], [0.5]])}
    >>> column = TypedListsText("tags", Role.TEXT, vocabulary=(WHOLE + "{red}",), **counts)
    >>> column.counted_odds(TextColumn.of(["{red}", '["red"]'])).round(2).tolist()
    [[0.69], [0.0]]
    """

    kind = "text with lists as typed"

    def tokens(self, values: TextColumn) -> Sequence[Collection[str]]:
        return [_visible_tokens(self._as_learned(text)) for text in values.texts]

    def _as_learned(self, text: str) -> str:
        is_new_list = text.startswith(("[", "{")) and WHOLE + folded(text) not in self.positions
        return as_json(text) if is_new_list else text


@dataclass(frozen=True, eq=False)
class MarkupText(UnsignedText):
    """This is text as read up to format 3, with its markup and accents as they stand.

    So the b of an HTML tag counts as a word.

    >>> from kdeclf.columns.column import Role
    >>> counts = {"vocabulary": ("b",), "token_counts": np.array([[0.0, 9]]), "directions": np.array([[-0.5], [0.5]])}
    >>> column = MarkupText("note", Role.TEXT, **counts)
    >>> column.counted_odds(TextColumn.of(["<b>sale</b>", "sale"])).round(2).tolist()
    [[0.56], [0.0]]
    """

    kind = "text with its markup"

    faces: bool = True
    """This says whether :) and its like are tokens.

    In format 2 they were not, and a text of unknown words had coordinates of zero.
    """

    def visible(self, text: str) -> str:
        return text

    def tokens(self, values: TextColumn) -> Sequence[Collection[str]]:
        return [_tokens_as_written(text, self.faces) for text in values.texts]

    def prose(self, values: TextColumn) -> TextColumn:
        return values

    @property
    def needs_known_word(self) -> bool:
        return self.informative and self.faces

    def unfitted(self) -> Text:
        """Return the column ready to be fitted again, with an encoder that still reads the markup if it has one.

        The stored embeddings are of the texts with their markup, and must go on matching those of scored rows.
        """
        text = super().unfitted()
        if not text.encoder:
            return text
        return MarkupEmbeddedText(text.name, text.role, encoder=text.encoder, most_new=text.most_new)

    def is_valid(self) -> bool:
        return super().is_valid() and isinstance(self.faces, bool)


@dataclass(frozen=True, eq=False)
class MarkupEmbeddedText(Text):
    """This is what an update makes of a `MarkupText` with an encoder. Only the encoder still reads the markup.

    >>> from kdeclf.columns.column import Role
    >>> counts = {"token_counts": np.array([[0.0, 9]]), "directions": np.array([[-0.5], [0.5]])}
    >>> column = MarkupEmbeddedText("note", Role.TEXT, vocabulary=("sale",), **counts)
    >>> column.counted_odds(TextColumn.of(["<b>sale</b>", "sale"])).round(2).tolist()
    [[0.68], [0.68]]
    >>> column.visible("<b>sale</b>")  # This is what the encoder is given.
    '<b>sale</b>'
    """

    kind = "text embedded with its markup"

    def visible(self, text: str) -> str:
        return text

    def unfitted(self) -> Text:
        return MarkupEmbeddedText(self.name, self.role, encoder=self.encoder, most_new=self.most_new and 1.0)


LEGACY_KINDS = (
    OldCategories,
    OldCodes,
    MergedNumbers,
    UtcElapsed,
    UtcTimestamp,
    UnreadSplitDate,
    UnsignedText,
    TypedListsText,
    MarkupText,
    MarkupEmbeddedText,
)
