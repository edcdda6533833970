"""This file names the array types that pass between layers, and tests that stored values are what they should be."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Precision = type[np.floating[Any]]

NARROWEST = 1e-120
WIDEST = 1e120
"""A bandwidth must lie from NARROWEST to WIDEST."""


def has_any(mask: Mask) -> bool:
    """Return `mask.any()`, but several times sooner for a small mask. Scoring one record asks this dozens of times."""
    return b"\1" in mask.tobytes() if mask.size < 1000 else bool(mask.any())


def within(value: object, shape: tuple[int, ...], low: float = -1e300, high: float = 1e300, kind: str = "f") -> bool:
    """Return whether the value is an array of this shape and dtype kind, with every entry from `low` to `high`."""
    if not isinstance(value, np.ndarray) or (value.shape, value.dtype.kind) != (shape, kind):
        return False
    # The least and the greatest are NaN if any entry is.
    return not value.size or bool(value.min() >= low and value.max() <= high)


def is_number(value: object, low: float = -math.inf, high: float = math.inf) -> bool:
    return isinstance(value, int | float) and math.isfinite(value) and low <= value <= high


def are_texts(values: object, distinct: bool = True) -> bool:
    """Return whether this is a list or tuple of strings, which must also differ if `distinct`.

    A lone surrogate, which could not be written, raises a UnicodeEncodeError.
    """
    if not (isinstance(values, list | tuple) and all(issubclass(kind, str) for kind in set(map(type, values)))):
        return False
    "".join(values).encode()
    return not distinct or len(set(values)) == len(values)
