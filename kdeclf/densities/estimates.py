"""This file checks the estimates that a model file holds for a density, since the file may be damaged or forged."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kdeclf.numerics.arrays import within

Estimates = dict[str, Any]
"""Estimates hold plain values, lists, dicts with text keys, and arrays of floats or signed integers."""
LARGEST_LOG = 1e9
"""This is the limit on a stored log determinant. No real one comes near it."""


def check_fitted(backend: str, fitted: bool) -> None:
    """Raise ValueError for settings that still hold a rule, such as "scott", in place of its result."""
    if not fitted:
        raise ValueError(f"the settings of {backend} are not those of a fitted density")


def check_names(estimates: object, *names: str) -> None:
    """Raise ValueError unless the estimates are a dict with exactly these keys."""
    if not isinstance(estimates, dict) or estimates.keys() != set(names):
        raise ValueError(f"the estimates should hold {', '.join(names) or 'nothing'}")


def checked_floats(
    estimates: Estimates, name: str, shape: tuple[int, ...], low: float = -1e300, high: float = 1e300
) -> NDArray[np.float64]:
    """Return the named float64 array. Raise ValueError unless it has this shape and lies from `low` to `high`."""
    return _checked(estimates, name, np.dtype(np.float64), shape, low, high)


def checked_ints(
    estimates: Estimates, name: str, shape: tuple[int, ...], low: int = -(2**63), high: int = 2**63 - 1
) -> NDArray[np.int64]:
    """Return the named int64 array. Raise ValueError unless it has this shape and lies from `low` to `high`."""
    return _checked(estimates, name, np.dtype(np.int64), shape, low, high)


def _checked(
    estimates: Estimates, name: str, dtype: np.dtype[Any], shape: tuple[int, ...], low: float, high: float
) -> NDArray[Any]:
    array = estimates[name]
    if not (isinstance(array, np.ndarray) and array.dtype == dtype and within(array, shape, low, high, dtype.kind)):
        raise ValueError(f"the estimate {name} should be {dtype} of shape {shape}, from {low:g} to {high:g}")
    return array
