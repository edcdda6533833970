"""This file reads cells that each hold a list of numbers, whether as a list data type or as text such as [0.1, 0.2]."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, Mask

NOT_A_LIST = -1
LONG = 32
"""Lists of at least this many fractions are read as vectors at once, since their text is five times as large."""
OPENINGS = ("[", "{", "(", "array(")
_CALL = re.compile(r"(?:np\.\w+|array)\(([^()]*?)(?:,\s*dtype=\w+)?\)")
"""This matches a call such as np.float32(0.1), which is how NumPy prints a number in a list."""


@dataclass(frozen=True)
class Vectors:
    """This is a column whose cells are lists of numbers."""

    values: Floats
    """This is a float32 array of rows x the commonest length. A row of another length is all NaN."""
    lengths: Ints
    """This is each row's length. It is zero for a missing cell, and NOT_A_LIST for one that is no list of numbers."""

    @classmethod
    def of(cls, cells: Sequence[object]) -> Self:
        rows = list(map(numbers_in, cells))
        lengths = np.array([NOT_A_LIST if row is None else len(row) for row in rows], int)
        values = np.full((len(rows), _commonest(lengths)), np.nan, np.float32)
        for row in np.flatnonzero(lengths == values.shape[1]).tolist():
            values[row] = rows[row]
        return cls(values, lengths)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        lengths = np.concatenate([part.lengths for part in parts])
        width = _commonest(lengths)
        return cls(np.vstack([part.at_width(width) for part in parts]), lengths)

    def at_width(self, width: int) -> Floats:
        """Return the values if they have this width, and otherwise an array of rows x width that is all NaN."""
        return self.values if self.values.shape[1] == width else np.full((len(self.lengths), width), np.nan, np.float32)

    def __getitem__(self, rows: Ints | Mask) -> Self:
        return type(self)(self.values[rows], self.lengths[rows])

    def abridged(self) -> list[str]:
        """Return each row as text that shows only its first three numbers."""
        rest = ", ..." if self.values.shape[1] > 3 else ""
        starts = zip(self.values[:, :3].tolist(), self.lengths, strict=True)
        return [f"[{', '.join(map('{:.4g}'.format, start))}{rest}]" if length else "" for start, length in starts]


def _commonest(lengths: Ints) -> int:
    return int(np.bincount(lengths[lengths > 0], minlength=1).argmax())


def numbers_in(cell: Any) -> Floats | None:
    """Return the cell's numbers, which are none for an empty cell, or None if it is no list of numbers.

    Spaces may separate them, since NumPy prints arrays without commas.
    """
    if isinstance(cell, str):
        text = _CALL.sub(r"\1", cell.strip()) if "(" in cell else cell.strip()
        # A tuple has a space after each comma, unlike the amount (1,234).
        if text[:1] + text[-1:] not in ("", "[]", "{}", "()" * (", " in text)):
            return None
        cell = text[1:-1].removeprefix("[").removesuffix("]").split("," if "," in text else None)
    try:
        with np.errstate(over="ignore"):
            numbers = np.asarray(() if cell is None else cell, np.float32)
    except (ValueError, TypeError, OverflowError):
        return None
    return numbers.ravel() if numbers.ndim and numbers.size == numbers.shape[-1] else None


def are_long(cells: Sequence[object]) -> bool:
    """Return whether most of the first three cells are plainly embeddings: long lists of fractions, of one length."""
    first = [numbers_in(cell) for cell in cells[:3]]
    embeddings = [each for each in first if each is not None and len(each) >= LONG and (each != each.round()).any()]
    return 2 * len(embeddings) > len(first) and len(set(map(len, embeddings))) == 1
