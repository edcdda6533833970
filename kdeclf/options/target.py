"""This file declares the options that name a class to catch and set its threshold. Fitting and deciding take them."""

from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Protocol

from kdeclf.errors import OptionError
from kdeclf.messages.wording import option
from kdeclf.options.declaration import Flag, Keyword, Options, unless_none
from kdeclf.options.text import typed

GOALS = ("threshold", "recall", "precision")
"""Each of these options sets the positive class's threshold, so at most one may be given."""


class HasTarget(Protocol):
    """This is anything that may name a positive class and a goal for it."""

    @property
    def positive(self) -> str | None: ...
    @property
    def threshold(self) -> float | None: ...
    @property
    def recall(self) -> float | None: ...
    @property
    def precision(self) -> float | None: ...


def given_goals(target: HasTarget) -> dict[str, float]:
    """Return the goals that were given, by name."""
    return {name: value for name in GOALS if (value := getattr(target, name)) is not None}


def check_goals(target: HasTarget) -> None:
    """Raise an OptionError if there are several goals, or if the goal is not a probability."""
    given = given_goals(target)
    if len(given) > 1:
        raise OptionError(f"{' and '.join(map(option, given))} do not go together. Give one of them.")
    for name, value in given.items():
        if not (isinstance(value, Real) and 0 <= float(value) <= 1 and (value or name == "threshold")):
            raise OptionError(f"{option(name, value)} is out of range. Give a probability between 0 and 1.")


def require_goal(target: HasTarget) -> None:
    """Raise an OptionError if a positive class is named without a goal for it."""
    if target.positive is not None and not given_goals(target):
        raise OptionError(
            f"{option('positive')} needs {option('threshold')}, {option('recall')} or {option('precision')}."
        )


@dataclass(frozen=True, kw_only=True)
class TargetOptions(Options):
    """These are the fields that `FitOptions` and `DecideOptions` both inherit."""

    positive: Annotated[
        str | None,
        Flag(
            "CLASS",
            "The class that you want to catch, such as fraud. Give it a --threshold, --recall or --precision.",
            convert=typed,
        ),
        Keyword(unless_none(str)),
    ] = None
    threshold: Annotated[
        float | None, Flag("P", "Answer the positive class when its probability is at least P.", float), Keyword()
    ] = None
    recall: Annotated[
        float | None,
        Flag("R", "Set the threshold so as to catch this share of the positive rows.", float),
        Keyword(),
    ] = None
    precision: Annotated[
        float | None,
        Flag("P", "Set the threshold so that this share of the flagged rows is positive.", float),
        Keyword(),
    ] = None

    def __post_init__(self) -> None:
        check_goals(self)
