"""Thresholds on figures, which turn a report into a pass or a failure."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from kdeclf.errors import OptionError
from kdeclf.messages.wording import quoted
from kdeclf.operations.metrics import Figures

METRICS = (
    "accuracy",
    "balanced_accuracy",
    "macro_f1",
    "kappa",
    "log_loss",
    "brier",
    "roc_auc",
    "baseline_accuracy",
    "rows",
)
NEEDS = {
    "mean_cost": "--costs",
    "accepted_share": "--min-confidence",
    "accepted_accuracy": "--min-confidence",
    "novel_share": "--novelty",
    "coverage": "--coverage",
    "mean_set_size": "--coverage",
}
_NOT_SHARES = ("kappa", "log_loss", "brier", "rows", "mean_cost", "mean_set_size")


@dataclass(frozen=True)
class Bound:
    flag: str
    metric: str
    limit: float

    def failure(self, figures: Figures) -> str | None:
        value = figures[self.metric]
        if value is None:
            return f"{self.metric} is undefined on these rows, which fails {self.flag} {self.limit:g}"
        if value >= self.limit if self.flag == "--min" else value <= self.limit:
            return None
        side = "below" if self.flag == "--min" else "above"
        return f"{self.metric} is {value:.12g}, {side} {self.flag} {self.limit:.12g}"


def parse_bounds(flag: str, texts: Iterable[str], flags_given: Iterable[str]) -> list[Bound]:
    bounds, given = [], set(flags_given)
    for text in texts:
        metric, _, number = (part.strip() for part in text.partition("="))
        if metric not in METRICS and metric not in NEEDS:
            raise OptionError(
                f"{flag}: {quoted(metric)} is not a metric.\nChoose from {', '.join([*METRICS, *NEEDS])}."
            )
        if metric in NEEDS and NEEDS[metric] not in given:
            raise OptionError(f"{flag}: {metric} is measured only with {NEEDS[metric]}. Add that flag.")
        try:
            limit = float(number)
        except ValueError:
            limit = math.nan
        if not math.isfinite(limit):
            raise OptionError(f"{flag} {quoted(text)} needs a number, as in {flag} {metric}=0.9.")
        if metric not in _NOT_SHARES and not 0 <= limit <= 1:
            raise OptionError(f"{flag} {quoted(text)} is out of range: {metric} lies between 0 and 1.")
        bounds.append(Bound(flag, metric, limit))
    return bounds
