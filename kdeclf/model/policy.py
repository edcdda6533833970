"""A `Policy` says how posteriors are to become answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral

from kdeclf.errors import OptionError
from kdeclf.messages.wording import listed, option
from kdeclf.model.thresholds import Target
from kdeclf.numerics.arrays import Floats
from kdeclf.rows.labels import MOST_CLASSES


@dataclass(frozen=True, eq=False)
class Policy:
    """This holds the caller's choices for deciding rows, and checks their ranges."""

    priors: Floats | None = None
    costs: Floats | None = None
    """This is true classes x predicted classes of costs."""
    min_confidence: float | None = None
    novelty: bool = False
    coverage: float | None = None
    log_density: bool = False
    by_class: bool = False
    target: Target = field(default_factory=Target)
    top: int | None = None
    best: int | None = None
    """This is the length of the list of best rows, if one is wanted."""
    value: str | None = None
    """This names the column of amounts by which that list's probabilities are multiplied."""

    def __post_init__(self) -> None:
        if self.top is not None and not (isinstance(self.top, Integral) and 1 <= self.top <= MOST_CLASSES):
            raise OptionError(f"{option('top', self.top)} is out of range. Give a number from 1 to {MOST_CLASSES}.")
        if self.best is not None and not _is_a_length(self.best):
            raise OptionError(f"{option('best', self.best)} is out of range. Give a whole number of rows from 1 up.")
        if self.value is not None and self.best is None:
            raise OptionError(f"{option('value')} needs {option('best')}, the number of rows to list.")
        if isinstance(self.value, str) and not self.value:
            raise OptionError(f"{option('value')} is empty. Name a column of amounts.")
        if self.by_class and self.coverage is None:
            raise OptionError(f"{option('by_class')} needs {option('coverage')}.")
        if self.costs is not None and self.target.has_goal:
            raise OptionError(f"{option('costs')} and a threshold, recall or precision each set the answer. Give one.")
        if self.min_confidence is not None and not 0 <= self.min_confidence <= 1:
            raise OptionError(f"{option('min_confidence', self.min_confidence)} is not a probability between 0 and 1.")
        if self.coverage is not None and not 0 < self.coverage < 1:
            raise OptionError(
                f"{option('coverage', self.coverage)} is out of range. Give a probability between 0 and 1, such as 0.9."
            )


def _is_a_length(number: object) -> bool:
    """Return whether a list can have this many rows."""
    return isinstance(number, Integral) and not isinstance(number, bool) and 1 <= int(number) < 2**63


def require_positive(policy: Policy, positive: int | None, labels: Sequence[str]) -> None:
    """Raise an OptionError if the best rows are wanted, and no class says what they are to be best at."""
    if policy.best is not None and positive is None:
        raise OptionError(f"{option('best')} needs {option('positive')}: one of {listed(labels, 30)}.")


def refuse_for_tags(**given: object) -> None:
    """Raise an OptionError if any of these options was given."""
    if flags := [option(name) for name, value in given.items() if value is not None and value is not False]:
        raise OptionError(f"{flags[0]} has no meaning where a row may have several tags. Leave it out.")
