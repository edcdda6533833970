"""`Policy`: how posteriors are to become answers."""

from dataclasses import dataclass, field
from numbers import Integral

from kdeclf.errors import OptionError
from kdeclf.messages.wording import option
from kdeclf.model.thresholds import Target
from kdeclf.numerics.arrays import Floats
from kdeclf.rows.labels import MOST_CLASSES


@dataclass(frozen=True, eq=False)
class Policy:
    priors: Floats | None = None
    costs: Floats | None = None
    min_confidence: float | None = None
    novelty: bool = False
    coverage: float | None = None
    log_density: bool = False
    by_class: bool = False
    target: Target = field(default_factory=Target)
    top: int | None = None

    def __post_init__(self) -> None:
        if self.top is not None and not (isinstance(self.top, Integral) and 1 <= self.top <= MOST_CLASSES):
            raise OptionError(f"{option('top', self.top)} is out of range. Give a number from 1 to {MOST_CLASSES}.")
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


def refuse_for_tags(**given: object) -> None:
    """Raise an OptionError if any of these options was given."""
    if flags := [option(name) for name, value in given.items() if value is not None and value is not False]:
        raise OptionError(f"{flags[0]} has no meaning where a row may have several tags. Leave it out.")
