"""These are the types in which a table hands over a column, and the conversions between them."""

import json
import zlib
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta, timezone
from decimal import Decimal
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kdeclf.errors import DataError
from kdeclf.messages.wording import quoted
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.tables.limits import LONGEST_FIELD
from kdeclf.tables.numerals import MISSING, Numeral
from kdeclf.tables.vectors import Vectors


def spelled(value: object) -> str:
    """Return a value of any data type as the text of a cell. None and NaN are empty, and a container is JSON."""
    if type(value) is str or type(value) is Numeral:
        return value
    if isinstance(value, float | Decimal | np.floating):
        return Numeral(value) if value == value else ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list | dict | np.ndarray):
        return json.dumps(value.tolist() if isinstance(value, np.ndarray) else value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)


NO_ZONE = -np.inf
"""This stands for the offset from UTC of a time that has no zone."""
Derived = TypeVar("Derived")


@dataclass(frozen=True)
class TextColumn:
    """This is a column of texts as the source spells them, or of booleans.

    Each distinct text is stored, and later examined, only once.
    """

    codes: Ints
    """For each row, this is the position of its text in `texts`."""
    texts: list[str]
    original: Any = None
    """This holds the source's value behind each text, in an Arrow or object array, if it is to be written
    out again.
    """
    embeddings: Floats | None = None
    """This is texts x dimensions of vectors, once an encoder has made them."""
    _derived: dict[Hashable, list[Any]] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def of(cls, cells: Sequence[str] | NDArray[np.object_]) -> Self:
        array = np.asarray(cells, dtype=object)
        codes, texts = pd.factorize(array)
        if (texts[codes] != array).any():
            # Older releases of pandas compare texts only as far as their first NUL.
            places: dict[str, int] = {}
            return cls(np.array([places.setdefault(text, len(places)) for text in array]), list(places))
        return cls(codes, texts.tolist())

    @classmethod
    def typed(cls, values: Sequence[object], spell: Callable[[Any], str] = spelled) -> Self:
        """Return the column for values of any types. The number 7 and the text "7" stay apart."""
        texts = list(map(spell, values))
        keys = 2**32 * pd.factorize(np.fromiter(map(type, values), object))[0] + cls.of(texts).codes
        _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
        return cls(codes, [texts[row] for row in first.tolist()], np.fromiter(values, object)[first])

    def __getitem__(self, rows: Ints | Mask) -> Self:
        codes, used = pd.factorize(self.codes[rows])
        original = None if self.original is None else self.original.take(used)
        embeddings = None if self.embeddings is None else self.embeddings[used]
        kept = used.tolist()
        taken = type(self)(codes, [self.texts[code] for code in kept], original, embeddings)
        for key, results in list(self._derived.items()):
            taken._derived[key] = [results[code] for code in kept]
        return taken

    def derived(self, work: Callable[..., Derived], *arguments: Hashable) -> list[Derived]:
        """Return `work(text, *arguments)` for each text.

        It is done once, for this column and any rows taken from it.
        """
        key = (work, *arguments)
        if key not in self._derived:
            self._derived[key] = [work(text, *arguments) for text in self.texts]
        return self._derived[key]

    def once_each(self) -> Self:
        """Return the column with one row for each text. It shares what is derived from them."""
        distinct = type(self)(np.arange(len(self.texts)), self.texts, self.original, self.embeddings)
        object.__setattr__(distinct, "_derived", self._derived)
        return distinct

    def respelled(self, texts: Sequence[str]) -> "TextColumn":
        """Return the column with a new spelling for each text. Texts that are now spelled alike become one."""
        distinct = TextColumn.of(texts)
        return TextColumn(distinct.codes[self.codes], distinct.texts)

    def blanked(self, missing: Collection[str]) -> "TextColumn":
        """Return the column with those cells empty that are among the `missing` ones."""
        if not missing:
            return self
        texts = ["" if text in missing or text.strip() in missing else text for text in self.texts]
        return self if texts == self.texts else self.respelled(texts)

    def within_limit(self, source: str, name: str) -> Self:
        """Return the column as it is, or raise a DataError if a cell is too long."""
        if max(map(len, self.texts), default=0) > LONGEST_FIELD:
            limit = f"the limit of {LONGEST_FIELD >> 20} MB"
            raise DataError(f"{source}, column {quoted(name)}: a cell is longer than {limit}.")
        return self

    def at(self, row: int) -> str:
        return self.texts[int(self.codes[row])]

    def map(self, convert: Callable[[str], object], dtype: type) -> NDArray[Any]:
        """Return `convert(text)` for each row. It is called once for each distinct text."""
        converted: NDArray[Any] = np.array(list(map(convert, self.texts)), dtype)
        return converted[self.codes]


@dataclass(frozen=True)
class Timestamps:
    """This is a column of times from a source that knows their type, so that no spelling has to be read."""

    seconds: Floats
    """These are the seconds since 1970 in UTC, with NaN for a missing cell."""
    offsets: Floats
    """These are the offsets in seconds east of UTC, or NO_ZONE."""

    @classmethod
    def of(cls, moments: "pd.Series[pd.Timestamp]") -> Self:
        if moments.dt.tz is None:
            return cls(_seconds_since_1970(moments), np.full(len(moments), NO_ZONE))
        utc = _seconds_since_1970(moments.dt.tz_convert(None))
        local = _seconds_since_1970(moments.dt.tz_localize(None))
        return cls(utc, (local - utc).round())

    def with_zones(self) -> TextColumn:
        """Return the times as texts, each with its own zone."""
        pairs = zip(self.seconds.tolist(), self.offsets.tolist(), strict=True)
        return TextColumn.of([iso_timestamp(at, offset) if at == at else "" for at, offset in pairs])

    def __getitem__(self, rows: Ints | Mask) -> Self:
        return type(self)(self.seconds[rows], self.offsets[rows])


def _seconds_since_1970(moments: "pd.Series[pd.Timestamp]") -> Floats:
    seconds: Floats = (moments.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return seconds


class Seconds(np.ndarray[Any, np.dtype[np.float64]]):
    """This is a column that had a duration data type, as seconds.

    Only their spelling differs from that of numbers, and arithmetic gives plain arrays.
    """

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)


Cells = Floats | TextColumn | Timestamps | Vectors
"""This is a column of any of those types. Numbers are floats, with NaN for a missing cell."""


def iso_timestamp(seconds: float, offset: float = NO_ZONE) -> str:
    """Return a time as text, from its seconds since 1970 in UTC. Midnight with no zone is spelled as a date alone."""
    if offset != NO_ZONE:
        return f"{np.datetime64(round((seconds + offset) * 1e6), 'us')} {timezone(timedelta(seconds=offset))}"
    return str(np.datetime64(round(seconds * 1e6), "us")).removesuffix(".000000").removesuffix("T00:00:00")


def spelled_duration(seconds: float) -> str:
    return str(pd.Timedelta(np.timedelta64(round(seconds * 1e6), "us")))


def as_text(column: Cells, spell_number: Callable[[float], str] = spelled) -> TextColumn:
    """Return any column as text, with its missing cells empty."""
    if isinstance(column, TextColumn):
        return column
    if isinstance(column, Vectors):
        return TextColumn.of(column.abridged())
    values, spell = (column.seconds, iso_timestamp) if isinstance(column, Timestamps) else (column, spell_number)
    spell = spelled_duration if isinstance(column, Seconds) else spell
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return TextColumn(codes, [spell(value) if value == value else "" for value in distinct.tolist()])


def as_vectors(column: Cells, is_missing: Callable[[str], bool]) -> Vectors:
    if isinstance(column, Vectors):
        return column
    column = as_text(column)
    return Vectors.of(["" if len(text) < 100 and is_missing(text) else text for text in column.texts])[column.codes]


def keys_of(column: Cells) -> Floats | Ints:
    """Return a number for each row that is equal for equal cells."""
    if isinstance(column, Vectors):
        # Adding zero turns -0.0 into 0.0.
        return np.fromiter((zlib.crc32(row + 0) for row in column.values), int)
    if isinstance(column, TextColumn):
        return column.codes
    return column.seconds if isinstance(column, Timestamps) else column


def stacked(parts: list[Cells]) -> Cells:
    """Return one column that holds the rows of all these parts. Parts of different types are joined as text."""
    if len(parts) == 1:
        return parts[0]
    if len(numbers := [part for part in parts if isinstance(part, np.ndarray)]) == len(parts):
        return np.concatenate(numbers).view(type(numbers[0]))
    if len(moments := [(part.seconds, part.offsets) for part in parts if isinstance(part, Timestamps)]) == len(parts):
        return Timestamps(*np.hstack(moments))
    if any(isinstance(part, Vectors) for part in parts):
        return Vectors.joined([as_vectors(part, lambda text: text.strip().lower() in MISSING) for part in parts])
    parts = [part.with_zones() if isinstance(part, Timestamps) else part for part in parts]
    columns = [as_text(part, lambda number: Numeral(repr(number).removesuffix(".0"))) for part in parts]
    distinct = TextColumn.of([text for column in columns for text in column.texts])
    offsets = np.cumsum([0, *(len(column.texts) for column in columns)])
    codes = [distinct.codes[offset:][column.codes] for column, offset in zip(columns, offsets, strict=False)]
    embedded = [column.embeddings for column in columns if column.embeddings is not None]
    embeddings = np.vstack(embedded)[np.unique(distinct.codes, True)[1]] if len(embedded) == len(parts) else None
    return TextColumn(np.concatenate(codes), distinct.texts, None, embeddings)
