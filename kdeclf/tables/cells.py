"""The types in which a table hands over a column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta, timezone
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kdeclf.numerics.arrays import Floats, Ints, Mask

NO_ZONE = -np.inf


@dataclass(frozen=True)
class TextColumn:
    """Text as typed, or booleans. Each distinct text is stored, and later examined, once."""

    codes: Ints
    texts: list[str]
    original: Any = None
    """The Arrow array that it was made from, if it is only to be written out again."""

    @classmethod
    def of(cls, cells: Sequence[str] | NDArray[np.object_]) -> Self:
        codes, texts = pd.factorize(np.asarray(cells, dtype=object))
        return cls(codes, texts.tolist())

    def __getitem__(self, rows: Ints | Mask) -> Self:
        codes, used = pd.factorize(self.codes[rows])
        return type(self)(codes, [self.texts[code] for code in used.tolist()])

    def at(self, row: int) -> str:
        return self.texts[int(self.codes[row])]

    def map(self, convert: Callable[[str], object], dtype: type) -> NDArray[Any]:
        converted: NDArray[Any] = np.array([convert(text) for text in self.texts], dtype)
        return converted[self.codes]


@dataclass(frozen=True)
class Timestamps:
    """From a source that knows the type, so that no spelling has to be read."""

    seconds: Floats
    """Since 1970 in UTC; NaN where missing."""
    offsets: Floats
    """Seconds east of UTC, or NO_ZONE."""

    @classmethod
    def of(cls, moments: "pd.Series[pd.Timestamp]") -> Self:
        clocks = [moments] if moments.dt.tz is None else [moments.dt.tz_convert(None), moments.dt.tz_localize(None)]
        utc, *local = ((each.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s") for each in clocks)
        return cls(utc, (local[0] - utc).round() if local else np.full(len(utc), NO_ZONE))

    def with_zones(self) -> TextColumn:
        pairs = zip(self.seconds.tolist(), self.offsets.tolist(), strict=True)
        return TextColumn.of([iso_timestamp(at, offset) if at == at else "" for at, offset in pairs])

    def __getitem__(self, rows: Ints | Mask) -> Self:
        return type(self)(self.seconds[rows], self.offsets[rows])


Cells = Floats | TextColumn | Timestamps
"""Numbers are floats, with NaN where missing."""


def iso_timestamp(seconds: float, offset: float = NO_ZONE) -> str:
    if offset != NO_ZONE:
        return f"{np.datetime64(round((seconds + offset) * 1e6), 'us')} {timezone(timedelta(seconds=offset))}"
    return str(np.datetime64(round(seconds * 1e6), "us")).removesuffix(".000000").removesuffix("T00:00:00")


def as_text(column: Cells, spell_number: Callable[[float], str] = repr) -> TextColumn:
    if isinstance(column, TextColumn):
        return column
    values, spell = (column.seconds, iso_timestamp) if isinstance(column, Timestamps) else (column, spell_number)
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return TextColumn(codes, [spell(value) if value == value else "" for value in distinct.tolist()])


def stacked(parts: list[Cells]) -> Cells:
    """One column from its parts. Parts of different types meet as text."""
    if len(parts) == 1:
        return parts[0]
    if len(numbers := [part for part in parts if isinstance(part, np.ndarray)]) == len(parts):
        return np.concatenate(numbers)
    if len(moments := [(part.seconds, part.offsets) for part in parts if isinstance(part, Timestamps)]) == len(parts):
        return Timestamps(*np.hstack(moments))
    parts = [part.with_zones() if isinstance(part, Timestamps) else part for part in parts]
    columns = [as_text(part, lambda number: repr(number).removesuffix(".0")) for part in parts]
    distinct = TextColumn.of([text for column in columns for text in column.texts])
    offsets = np.cumsum([0, *(len(column.texts) for column in columns)])
    codes = [distinct.codes[offset:][column.codes] for column, offset in zip(columns, offsets, strict=False)]
    return TextColumn(np.concatenate(codes), distinct.texts)
