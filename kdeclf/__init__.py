"""Classify table rows with one density per class and Bayes' rule."""

from typing import TYPE_CHECKING

from kdeclf.errors import DataError, KdeclfError, KdeclfWarning, ModelError, NotFittedError, OptionError

if TYPE_CHECKING:
    from kdeclf.api.classifier import KDEClassifier
    from kdeclf.api.functions import compare, cross_validate, load, out_of_fold, suggest
    from kdeclf.api.reading import read_table

__version__ = "2.0.0"
__all__ = [
    "DataError",
    "KDEClassifier",
    "KdeclfError",
    "KdeclfWarning",
    "ModelError",
    "NotFittedError",
    "OptionError",
    "compare",
    "cross_validate",
    "load",
    "out_of_fold",
    "read_table",
    "suggest",
]


def __getattr__(name: str) -> object:
    """Return a public name, importing it on first use.

    The estimator loads NumPy and pandas, which `kdeclf --help` must not wait for.
    """
    if name not in __all__:
        raise AttributeError(f"module 'kdeclf' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module("kdeclf.api.reading" if name == "read_table" else "kdeclf.api.functions"), name)
