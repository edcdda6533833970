"""This chooses the probability from which the positive class is answered. A recall or a precision may set it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR, Context

import numpy as np

from kdeclf.errors import OptionError
from kdeclf.messages.wording import counted, listed, option, quoted
from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.numerics.ranking import Sweep
from kdeclf.options.target import HasTarget, check_goals, given_goals
from kdeclf.rows.labels import ClassFinder

FEWEST_FLAGGED = 10
"""A precision measured on fewer held-out rows is luck."""
SHORTFALL = 0.1
"""The 95% interval of what a threshold delivers may reach this far below its goal without a warning."""


@dataclass(frozen=True)
class Target:
    """This is the positive class and the goal, as the caller gave them.

    A goal is a threshold, a recall or a precision. Without one, the positive class only directs reports and reasons.
    """

    positive: str | None = None
    threshold: float | None = None
    recall: float | None = None
    precision: float | None = None

    def __post_init__(self) -> None:
        check_goals(self)

    @classmethod
    def of(cls, options: HasTarget) -> "Target":
        """Return the target that these options ask for."""
        return cls(options.positive, options.threshold, options.recall, options.precision)

    @property
    def has_goal(self) -> bool:
        return bool(given_goals(self))

    def over(self, default: "Target", classes: Sequence[str]) -> "Target":
        """Return this target, with whatever it leaves open taken from a model's default."""
        if self.positive is None:
            return replace(self, positive=default.positive) if self.has_goal else default
        return default if not self.has_goal and self.resolved(classes) == default.resolved(classes) else self

    def resolved(self, classes: Sequence[str]) -> int | None:
        """Return the positive class's position among the classes, or None if none is named.

        It raises an OptionError if that is no class, or if a goal lacks one.
        """
        if self.positive is None:
            if goals := given_goals(self):
                raise OptionError(f"{option(*goals)} needs {option('positive')}: one of {listed(classes, 30)}.")
            return None
        position = ClassFinder(classes).find(self.positive)
        if position is None:
            raise OptionError(
                f"{option('positive')} {quoted(self.positive)} is not a class. The classes are {listed(classes, 30)}."
            )
        return position

    def chosen_threshold(self, scores: Floats, positive: Mask, counts: Floats) -> float | None:
        """Return the threshold that meets the goal, or None without a goal. Raise an OptionError if it is out of reach.

        `scores` are held-out rows' probabilities of the positive class, and `positive` marks those that are of it.
        """
        if self.threshold is not None or not self.has_goal:
            return self.threshold
        goal = option(*next(iter(given_goals(self).items())))
        if not positive.any():
            raise OptionError(
                f"{goal} is out of reach: no row of {quoted(str(self.positive))} could be held out. Give "
                f"{option('threshold')}."
            )
        sweep = Sweep.of(scores, positive, counts)
        if self.recall is not None:
            # A new row is as likely to fall in any of the n + 1 intervals between n held-out ones.
            wanted = min(1.0, self.recall * (1 + 1 / effective_rows(counts[positive])))
            return rounded_down(sweep.thresholds[sweep.recall.searchsorted(wanted - 1e-12)])
        rows = Sweep.of(scores, positive, counts.clip(1))
        enough = rows.hits + rows.false_alarms >= min(FEWEST_FLAGGED, rows.hits[-1])
        reached = np.flatnonzero(enough & (sweep.precision >= (self.precision or 0) - 1e-12))
        if not len(reached):
            best = int(np.where(enough, sweep.precision, -1).argmax())
            raise OptionError(
                f"{goal} is out of reach. The best on offer is a precision of "
                f"{math.floor(sweep.precision[best] * 1000) / 1000}, "
                f"at a recall of {sweep.recall[best]:.3f}."
            )
        # Past the last positive row, a lower threshold only adds false alarms.
        return rounded_down(sweep.thresholds[reached[sweep.hits[reached].argmax()]])

    def doubt(self, expected: Mapping[str, float | None], flagged: Floats, positives: Floats) -> str | None:
        """Return a warning if the held-out rows cannot vouch for the goal, and otherwise None.

        `flagged` and `positives` are the counts of the held-out rows that were flagged, and of the positive ones.
        """
        name, counts = ("recall", positives) if self.recall is not None else ("precision", flagged)
        if (goal := getattr(self, name)) is None or not len(counts):
            return None
        from scipy.special import betaincinv

        rows = effective_rows(counts)
        hits = rows * (expected[name] or 0)
        # The threshold was set at one of the hits, so that hit is no evidence.
        likely = hits / (rows + 1)
        # This is the lower end of Clopper and Pearson's 95% interval.
        least = float(betaincinv(max(hits, 1e-9), rows - hits + 1, 0.025))
        if least >= goal - SHORTFALL and (name == "precision" or goal <= rows / (rows + 1) + 1e-12):
            return None
        return (
            f"{option(name, goal)} rests on only {counted(round(rows), 'held-out row')} "
            f"{'of' if name == 'recall' else 'answered as'} {quoted(str(self.positive))}, too few to promise it. They "
            f"support a {name} of about {likely:.2f}, and on new rows it may be as low as {least:.2f}."
        )


def effective_rows(counts: Floats) -> float:
    """Return how many observations these held-out rows amount to: their number or their total count, if that is more.

    A rare class is oversampled when held out, so its counts are below one. A row whose count is negligible beside the
    largest is only a stand-in, and adds nothing to the number.
    """
    return max(float(np.count_nonzero(counts >= 1e-5 * counts.max(initial=0))), float(counts.sum()))


def rounded_down(probability: float, digits: int = 9) -> float:
    """Return the probability rounded down to these significant digits, so that it can be reported exactly."""
    return float(Context(digits, ROUND_FLOOR).create_decimal(float(probability)))
