"""Names for the array types that pass between layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def within(value: object, shape: tuple[int, ...], low: float = -1e300, high: float = 1e300, kind: str = "f") -> bool:
    """Whether this is an array of that shape and kind, with every entry in range."""
    if not isinstance(value, np.ndarray) or (value.shape, value.dtype.kind) != (shape, kind):
        return False
    return bool(((value >= low) & (value <= high)).all())
