"""One block's cells, through pandas."""

import io
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from kdeclf.arrays import Floats
from kdeclf.tables.batch import Cells, Words
from kdeclf.tables.layout import Layout
from kdeclf.tables.numerals import LARGEST, Numerals

COMMON_GAPS = ["", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "?", "#N/A"]
"""Only a short cut: any other spelling sends its column through `Numerals.value`."""
# Before 3.1 the default parser is off in the last digit; 3.1 deprecates the option.
_EXACT: dict[str, Any] = {"float_precision": "round_trip"} if pd.__version__.split(".")[:2] < ["3", "1"] else {}


class Parser:
    def __init__(self, layout: Layout, numerals: Numerals) -> None:
        self._layout, self._numerals = layout, numerals

    def parse(
        self, data: bytes, maybe_numbers: Sequence[int], text: Sequence[int]
    ) -> tuple[dict[int, Cells], dict[int, Words]]:
        """Floats for each of `maybe_numbers` that holds only plain numbers; words for the rest and for `text`."""
        numerals, both = self._numerals, set(maybe_numbers) & set(text)
        frame = self._read(data, maybe_numbers, [column for column in text if column not in both])
        found = {column: self._floats(frame[column]) for column in maybe_numbers}
        cells: dict[int, Cells] = {column: values for column, values in found.items() if values is not None}
        words = {column: Words.of(frame[column].to_numpy()) for column in text if column not in both}
        undecided = numerals.decimal is None
        if undecided and not numerals.point_is_doubtful:
            if any((values % 1 > 0).any() for values in found.values() if values is not None):
                numerals.decimal, undecided = ".", False
        elif undecided and b"." in data:
            cells = {column: values for column, values in cells.items() if frame[column].dtype.kind != "f"}
        unclear = [column for column in maybe_numbers if column not in cells]
        words |= self.words(data, sorted(both.union(unclear)))
        if undecided:
            numerals.learn(chain.from_iterable(words[column].texts[:2000] for column in unclear))
            if numerals.decimal:
                return self.parse(data, maybe_numbers, text)
        return {column: cells[column] if column in cells else words[column] for column in maybe_numbers}, words

    def words(self, data: bytes, columns: Sequence[int]) -> dict[int, Words]:
        if not columns:
            return {}
        frame = self._read(data, [], columns)
        return {column: Words.of(frame[column].to_numpy()) for column in columns}

    def _floats(self, column: "pd.Series[Any]") -> Floats | None:
        if column.dtype.kind not in "iuf":
            return None
        values = column.to_numpy(float)
        if self._numerals.missing_numbers:
            values = np.where(np.isin(values, self._numerals.missing_numbers), np.nan, values)
        return None if (np.abs(values) > LARGEST).any() else values

    def _read(self, data: bytes, inferred: Iterable[int], text: Sequence[int]) -> pd.DataFrame:
        gaps: Any = dict.fromkeys(inferred, (*COMMON_GAPS, *self._numerals.declared_missing))
        frame: pd.DataFrame = pd.read_csv(
            # A first row of its own keeps pandas from taking a byte-order mark off the real one.
            io.BytesIO(self._layout.sep.encode().join([b"0"] * len(self._layout.names)) + b"\n" + data),
            sep=self._layout.sep,
            header=0,
            names=range(len(self._layout.names)),
            index_col=False,
            usecols=sorted({*inferred, *text}),
            dtype=dict.fromkeys(text, object),
            keep_default_na=False,
            na_values=gaps,
            decimal=self._numerals.decimal or ".",
            skipinitialspace=self._layout.spaced,
            skip_blank_lines=False,
            low_memory=False,
            engine="c",
            **_EXACT,
        )
        return frame
