"""Cells that each hold a list of numbers, typed or written as [0.1, 0.2]."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, Mask

NOT_A_LIST = -1
LONG = 32
"""From this length a reader takes lists of fractions as vectors at once, since their text is five times as large."""
OPENINGS = ("[", "{", "(", "array(")
_CALL = re.compile(r"(?:np\.\w+|array)\(([^()]*?)(?:,\s*dtype=\w+)?\)")
"""As in np.float32(0.1), which is how NumPy prints a number in a list."""


@dataclass(frozen=True)
class Vectors:
    values: Floats
    """Rows x the commonest length, in single precision. NaN in a row of another length."""
    lengths: Ints
    """Zero for a missing cell."""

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
        width = _commonest(lengths := np.concatenate([part.lengths for part in parts]))
        return cls(np.vstack([part.at_width(width) for part in parts]), lengths)

    def at_width(self, width: int) -> Floats:
        return self.values if self.values.shape[1] == width else np.full((len(self.lengths), width), np.nan, np.float32)

    def __getitem__(self, rows: Ints | Mask) -> Self:
        return type(self)(self.values[rows], self.lengths[rows])

    def abridged(self) -> list[str]:
        rest, starts = ", ..." * (self.values.shape[1] > 3), zip(self.values[:, :3].tolist(), self.lengths, strict=True)
        return [f"[{', '.join(map('{:.4g}'.format, start))}{rest}]" if length else "" for start, length in starts]


def _commonest(lengths: Ints) -> int:
    return int(np.bincount(lengths[lengths > 0], minlength=1).argmax())


def numbers_in(cell: Any) -> Floats | None:
    """Empty for an empty cell, and None for what is no list of numbers. NumPy prints lists without commas."""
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
    """Whether the first few that are not missing are plainly embeddings."""
    first = [numbers_in(cell) for cell in cells[:3]]
    found = [each for each in first if each is not None and len(each) >= LONG and (each != each.round()).any()]
    return 2 * len(found) > len(first) and len(set(map(len, found))) == 1
