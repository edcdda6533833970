"""Classify table rows with one density per class and Bayes' rule."""

from typing import TYPE_CHECKING

from kdeclf.errors import DataError, KdeclfError, KdeclfWarning, ModelError, NotFittedError, OptionError

if TYPE_CHECKING:
    from kdeclf.estimator import KDEClassifier, cross_validate, load

__version__ = "1.0.0"
__all__ = [
    "DataError",
    "KDEClassifier",
    "KdeclfError",
    "KdeclfWarning",
    "ModelError",
    "NotFittedError",
    "OptionError",
    "cross_validate",
    "load",
]


def __getattr__(name: str) -> object:
    """The estimator loads NumPy and pandas, which `kdeclf --help` must not wait for."""
    if name not in __all__:
        raise AttributeError(f"module 'kdeclf' has no attribute {name!r}")
    from kdeclf import estimator

    return getattr(estimator, name)
