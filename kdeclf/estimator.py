"""The Python interface, under the names that programs and pickles know it by."""

from kdeclf.api.classifier import KDEClassifier
from kdeclf.api.functions import cross_validate, load, out_of_fold

__all__ = ["KDEClassifier", "cross_validate", "load", "out_of_fold"]
