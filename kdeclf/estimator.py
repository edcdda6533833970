"""The Python interface, under the names that programs know it by."""

from kdeclf.api.classifier import KDEClassifier
from kdeclf.api.functions import compare, cross_validate, load, out_of_fold

__all__ = ["KDEClassifier", "compare", "cross_validate", "load", "out_of_fold"]
