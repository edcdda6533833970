"""This file declares the options that say how probabilities become answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from kdeclf.options.declaration import Flag, Keyword
from kdeclf.options.reading import ENCODING
from kdeclf.options.target import TargetOptions
from kdeclf.options.text import typed

PriorChoice = str | Mapping[Any, float]
"""Priors are "empirical", "uniform", text such as "a=0.9,b=0.1", or each label's probability."""
PRIORS = Flag(
    "LIST",
    "How common each class is: empirical (as in training), uniform, or a list such as a=0.9,b=0.1.",
    convert=typed,
)


def _priors(value: Any) -> PriorChoice | None:
    """Return a pandas Series as a mapping, and any other value that is no mapping as its text."""
    if isinstance(value, str | Mapping | None):
        return value
    is_series = hasattr(value, "to_dict") and getattr(value, "ndim", None) == 1
    return value.to_dict() if is_series else str(value)


@dataclass(frozen=True)
class DecideOptions(TargetOptions):
    """These options say how rows are decided, before that is checked against a model's classes.

    The keywords are those of `KDEClassifier.decide`. `scoring.decision_options` turns the options into a `Policy`.
    """

    priors: Annotated[PriorChoice | None, PRIORS, Keyword(_priors)] = None
    costs: Annotated[
        Any,
        Flag(
            "FILE",
            "Give the answer that costs least. FILE is a CSV of costs, with true classes down and answers across.",
        ),
        Keyword(),
    ] = None
    """The costs are a file's path, a DataFrame, a mapping of true class to predicted class to cost, or a matrix."""
    min_confidence: Annotated[
        float | None,
        Flag("P", "Leave a row unanswered if its likeliest class is below this probability.", float),
        Keyword(),
    ] = None
    novelty: Annotated[bool, Flag(None, "Mark the rows that are unlike the training rows.", bool), Keyword()] = False
    coverage: Annotated[
        float | None,
        Flag("P", "Give each row a set of classes that holds the true one this often.", float),
        Keyword(),
    ] = None
    by_class: Annotated[bool, Flag(None, "Keep the promise of --coverage for each class.", bool), Keyword()] = False
    top: Annotated[
        int | None,
        Flag("K", "Add each row's K likeliest classes, or test how often they hold the true one.", int),
        Keyword(),
    ] = None
    best: Annotated[
        int | None,
        Flag("N", "List the N rows that are likeliest to be of the positive class, best first.", int),
        Keyword(),
    ] = None
    value: Annotated[
        str | None,
        Flag("COLUMN", "Rank --best by probability times this amount.", convert=typed),
        Keyword(),
    ] = None
    log_density: Annotated[bool, Flag(None, "Add each class's log density (named backends).", bool), Keyword()] = False
    cost_encoding: Annotated[str, ENCODING] = "utf-8"
    """A file of costs is read in the same encoding as the table."""
    cost_classes: tuple[object, ...] = ()
    """The rows and columns of a bare matrix of costs stand for these classes, in this order."""
