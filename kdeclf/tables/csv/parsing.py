"""This file parses the cells of one block of CSV with pandas."""

import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kdeclf.numerics.arrays import Floats
from kdeclf.tables.cells import Cells, TextColumn, as_vectors
from kdeclf.tables.csv import few_rows
from kdeclf.tables.csv.layout import Layout
from kdeclf.tables.numerals import LARGEST, Numerals, has_leading_zero
from kdeclf.tables.spellings import may_be_version
from kdeclf.tables.table import Request
from kdeclf.tables.vectors import are_long

COMMON_MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "?", "#N/A"]
"""Pandas is told these spellings of a missing cell, for speed. Any other sends its column to `Numerals.value`."""
# Before 3.1 the default parser is off in the last digit; 3.1 deprecates the option.
_EXACT: dict[str, Any] = {"float_precision": "round_trip"} if pd.__version__.split(".")[:2] < ["3", "1"] else {}
_LAST_ZERO = re.compile(rb"\.\d++(?<=\d0)")


@dataclass(frozen=True)
class ParsedBlock:
    """This is a block as pandas reads it under one decimal mark, which later cells may overturn.

    Columns go by their positions in the file. `whole_numbers` are those of the `floats` that were read as integers.
    """

    data: bytes
    decimal: str
    floats: dict[int, Floats]
    whole_numbers: set[int]
    texts: dict[int, TextColumn]


class Parser:
    """This parses each block's columns in two steps: `parse` in any order, and then `finish` in file order."""

    def __init__(self, layout: Layout, numerals: Numerals, request: Request) -> None:
        self._layout = layout
        self._numerals = numerals
        self._spelling_matters = request.find_codes
        self._maybe_numbers = list(request.inferred.values())
        self._text = list(request.as_spelled.values())

    def parse(self, data: bytes) -> ParsedBlock:
        """Return the block as pandas reads it. This slow step changes no state, so threads may run it side by side."""
        decimal = self._numerals.decimal or "."
        only_text = sorted({*self._text} - {*self._maybe_numbers})
        frame = self._read(data, self._maybe_numbers, only_text, decimal)
        columns = {column: frame[column].to_numpy() for column in frame.columns.map(int)}
        floats = {
            column: values for column in self._maybe_numbers if (values := self._floats(columns[column])) is not None
        }
        if self._spelling_matters:
            for column in {*self._possible_codes(data, floats), *self._possible_versions(data, floats)}:
                del floats[column]
        whole = {column for column in floats if columns[column].dtype.kind != "f"}
        texts = {column: TextColumn.of(columns[column]) for column in only_text}
        return ParsedBlock(data, decimal, floats, whole, texts)

    def parse_live(self, data: bytes) -> ParsedBlock:
        """Return what `parse` does, but sooner if the block is one of the short ones that a pausing pipe gives."""
        if len(data) > few_rows.MOST_BYTES or self._spelling_matters:
            return self.parse(data)
        decimal = self._numerals.decimal or "."
        missing = {*COMMON_MISSING, *self._numerals.declared_missing}
        cells = few_rows.split_columns(data, self._layout)
        floats = {}
        for column in self._maybe_numbers:
            if numbers := few_rows.plain_numbers(cells[column], decimal, missing):
                floats[column] = self._numerals.without_declared_missing(np.array(numbers))
        whole = {column for column in floats if decimal not in "".join(cells[column])}
        spelled = {*self._text, *(self._maybe_numbers - floats.keys())}
        return ParsedBlock(
            data, decimal, floats, whole, {column: few_rows.text_of(cells[column]) for column in spelled}
        )

    def finish(self, parsed: ParsedBlock) -> tuple[dict[int, Cells], dict[int, TextColumn]]:
        """Return the inferred columns and the columns that were read as text, each by position.

        An inferred column is floats if it holds only plain numbers, and otherwise vectors or text. This step may settle
        the file's decimal mark, and then parses the block again if it must.
        """
        numerals = self._numerals
        if parsed.decimal != (numerals.decimal or "."):
            parsed = self.parse(parsed.data)
        floats = parsed.floats
        if numerals.decimal is None and b"." in parsed.data:
            if numerals.point_is_doubtful:
                floats = {column: floats[column] for column in parsed.whole_numbers}
            elif any((floats[column] % 1 > 0).any() for column in floats.keys() - parsed.whole_numbers):
                numerals.decimal = "."
        unclear = [column for column in self._maybe_numbers if column not in floats]
        texts = parsed.texts | self.texts(parsed.data, sorted({*unclear, *self._text} - parsed.texts.keys()))
        vectors = [column for column in unclear if are_long([*filter(None, texts[column].texts[:4])])]
        if numerals.decimal is None:
            numerals.learn(texts[column].texts[:2000] for column in unclear if column not in vectors)
            if numerals.decimal:
                return self.finish(parsed)
        typed = floats | {column: as_vectors(texts[column], numerals.is_missing) for column in vectors}
        return {column: typed[column] if column in typed else texts[column] for column in self._maybe_numbers}, texts

    def texts(self, data: bytes, columns: Sequence[int]) -> dict[int, TextColumn]:
        """Return these columns of the block as text, by position."""
        if not columns:
            return {}
        frame = self._read(data, [], columns, ".")
        return {column: TextColumn.of(frame[column].to_numpy()) for column in columns}

    def _possible_codes(self, data: bytes, floats: dict[int, Floats]) -> list[int]:
        """Return the columns that lose something as floats: leading zeros, or digits past the 15th."""
        whole = [column for column, values in floats.items() if not (values[:50] % 1 > 0).any()]
        too_long = [column for column in whole if np.fmax.reduce(np.abs(floats[column])) >= 2**53]
        characters = np.frombuffer(b"\n" + data, np.uint8)
        zeros = np.flatnonzero(characters[:-1] == ord("0")) if whole else np.empty(0, int)
        starts_field = np.isin(characters[zeros - 1], list(b'\n" ' + self._layout.sep.encode()))
        if not (characters[zeros[starts_field] + 1] - np.uint8(ord("0")) < 10).any():
            return too_long
        spelled = self.texts(data, whole)
        return [column for column in whole if column in too_long or any(map(has_leading_zero, spelled[column].texts))]

    def _possible_versions(self, data: bytes, floats: dict[int, Floats]) -> list[int]:
        """Return the columns of recurring values that have one such as 2.10, beside others with fewer decimals."""
        heads = {column: values[:2000] for column, values in floats.items()}
        fractional = [column for column, head in heads.items() if (head % 1 > 0).any()]
        recurring = [column for column in fractional if 2 * len(pd.unique(heads[column])) <= len(heads[column])]
        if not recurring or not _LAST_ZERO.search(data):
            return []

        def lose_a_zero(texts: list[str]) -> bool:
            decimals = [text.strip().partition(".")[2] for text in texts if may_be_version(text)]
            return len(set(map(len, decimals))) > 1 and any(each.endswith("0") for each in decimals)

        return [column for column, spelled in self.texts(data, recurring).items() if lose_a_zero(spelled.texts)]

    def _floats(self, column: np.ndarray) -> Floats | None:
        """Return the column as floats, or None if pandas did not read it as numbers or one of them is too large."""
        if column.dtype.kind not in "iuf":
            return None
        values = self._numerals.without_declared_missing(column.astype(float, copy=False))
        return None if np.fmax.reduce(values) > LARGEST or np.fmin.reduce(values) < -LARGEST else values

    def _read(self, data: bytes, inferred: Iterable[int], text: Sequence[int], decimal: str) -> pd.DataFrame:
        """Return the `inferred` columns in the types that pandas finds, and the `text` columns as text."""
        missing: Any = dict.fromkeys(inferred, (*COMMON_MISSING, *self._numerals.declared_missing))
        frame: pd.DataFrame = pd.read_csv(
            # A dummy header keeps pandas from taking a byte-order mark off the first real row.
            io.BytesIO(self._layout.sep.encode().join([b"0"] * len(self._layout.names)) + b"\n" + data),
            sep=self._layout.sep,
            header=0,
            names=range(len(self._layout.names)),
            index_col=False,
            usecols=sorted({*inferred, *text}),
            dtype=dict.fromkeys(text, object),
            keep_default_na=False,
            na_values=missing,
            decimal=decimal,
            skipinitialspace=self._layout.spaced,
            skip_blank_lines=False,
            low_memory=False,
            engine="c",
            **_EXACT,
        )
        return frame
