"""This file holds gates, which are bounds on figures that turn a report into a pass or a failure."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, cast

from kdeclf.errors import OptionError
from kdeclf.messages.wording import listed, option, quoted
from kdeclf.rows.labels import ClassFinder
from kdeclf.rows.split import RowKind
from kdeclf.statistics.decision_rates import RATES
from kdeclf.statistics.intervals import HEADLINE as OF_CLASSES
from kdeclf.statistics.metrics import Figures
from kdeclf.statistics.parity import COMPARED_RATES
from kdeclf.statistics.tag_scores import TAG_HEADLINE

HEADLINE = dict.fromkeys((*OF_CLASSES, *TAG_HEADLINE))
SHARE = (0.0, 1.0)
ANY = (-math.inf, math.inf)
Metrics = Mapping[str, tuple[tuple[float, float], str | None]]
"""This maps each figure to its range and to the flag that it needs.

In a figure's name, * stands for a class or a column.
"""

SKIPPED: Metrics = {"skipped_rows": (ANY, None), "skipped_share": (SHARE, None)}
MOST_SKIPPED = 0.5
"""This share of a table's rows may be skipped under a gate that sets no such limit itself."""

SCORES: Metrics = {
    **dict.fromkeys(("accuracy", "balanced_accuracy", "macro_f1", "roc_auc", "baseline_accuracy"), (SHARE, None)),
    **dict.fromkeys(("kappa", "log_loss", "brier", "rows", "mean_steps"), (ANY, None)),
    **dict.fromkeys(("micro_f1", "exact_match"), (SHARE, None)),
    "mean_cost": (ANY, "costs"),
    **dict.fromkeys(("accepted_share", "accepted_accuracy"), (SHARE, "min_confidence")),
    "novel_share": (SHARE, "novelty"),
    "top_accuracy": (SHARE, "top"),
    "coverage": (SHARE, "coverage"),
    "mean_set_size": (ANY, "coverage"),
    "threshold": (SHARE, None),
    **{f"per_class.*.{key}": (SHARE, None) for key in ("precision", "recall", "f1", "average_precision", "roc_auc")},
    "per_class.*.support": (ANY, None),
    "per_class.*.coverage": (SHARE, "coverage"),
}
SCORES = {**SCORES, **{f"intervals.{key}.{end}": SCORES[key] for key in HEADLINE for end in ("low", "high")}}
BEST: Metrics = {
    **{f"best.{key}": (ANY, "best") for key in ("rows", "tied_rows", "hits", "expected_hits", "random_hits")},
    **{f"best.{key}": (ANY, "best") for key in ("lift", "expected_lift")},
    **{f"best.{key}": (ANY, "value") for key in ("value", "expected_value", "random_value")},
}
KIND_SHARES: Metrics = {f"kinds.{kind}": (SHARE, None) for kind in RowKind}
PARITY = [f"parity.{key}" for key in COMPARED_RATES]
SEGMENT_RATES = [f"by.*.{key}" for rate in RATES for key in (rate, f"intervals.{rate}.low", f"intervals.{rate}.high")]
TABLE_SCORES: Metrics = {**SCORES, **BEST, **KIND_SHARES, **SKIPPED}
TABLE_SCORES = {**TABLE_SCORES, **dict.fromkeys(PARITY, (SHARE, "by"))}
SEGMENT_SCORES: Metrics = {**TABLE_SCORES, **{f"by.*.{key}": each for key, each in SCORES.items() if "*" not in key}}
SEGMENT_SCORES = {**SEGMENT_SCORES, **dict.fromkeys([*PARITY, *SEGMENT_RATES], (SHARE, None))}
SPREAD: Metrics = {f"spread.*.{key}": (ANY, None) for key in ("std", "min", "max")}
FOLD_SCORES: Metrics = {**SCORES, **BEST, **SKIPPED, **SPREAD}
COMPARISON: Metrics = {**SKIPPED, "rows": (ANY, None), "labelled_rows": (ANY, None), "changed_share": (SHARE, None)} | {
    key.replace("*", name): (ANY, None)
    for key in ("old.*", "new.*", "difference.*.value", "difference.*.low", "difference.*.high")
    for name in HEADLINE
}
PREDICTIONS: Metrics = {
    **SKIPPED,
    "rows": (ANY, None),
    "novel_share": (SHARE, "novelty"),
    "uncertain_share": (SHARE, "min_confidence"),
}
DRIFT: Metrics = {
    **KIND_SHARES,
    **SKIPPED,
    **dict.fromkeys(("rows", "drifted_columns"), (ANY, None)),
    **dict.fromkeys(("novel_share", "expected_accuracy", "predicted_shares.*"), (SHARE, None)),
    **{f"class_shares.*.{key}": (SHARE, None) for key in ("value", "low", "high")},
    **{f"columns.*.{key}": (SHARE, None) for key in ("drifted", "distance", "missing", "out_of_range", "unseen")},
}


@dataclass(frozen=True)
class Bound:
    """This is one limit on one figure, such as `--min accuracy=0.9`."""

    flag: str
    """This is "--min" or "--max"."""
    path: tuple[str, ...]
    """These are the dict keys that lead to the figure within the nested figures."""
    limit: float

    def value(self, figures: Figures) -> float | None:
        """Return the figure that is bounded, or None if it is undefined."""
        branch: Any = figures
        for key in self.path:
            if branch is None:
                return None
            keys = list(branch)
            position = ClassFinder(keys).find(key)
            if position is None:
                raise OptionError(
                    f"{self.flag} {'.'.join(self.path)}: there is no {quoted(key)} among {listed(keys, 30)}."
                )
            branch = branch[keys[position]]
        return cast(float | None, branch)

    def failure(self, figures: Figures) -> str | None:
        """Return a sentence that says how the figure breaks the bound, or None if it keeps it."""
        value = self.value(figures)
        metric = ".".join(self.path)
        if value is None:
            return f"{metric} is undefined on these rows, which fails {self.flag} {self.limit:g}"
        is_kept = value >= self.limit if self.flag == "--min" else value <= self.limit
        if is_kept:
            return None
        side = "below" if self.flag == "--min" else "above"
        return f"{metric} is {value:.12g}, {side} {self.flag} {self.limit:.12g}"


def gate_failures(bounds: Sequence[Bound], figures: Figures) -> list[str]:
    """Return why the gate fails, or nothing if it passes. Figures that leave most of a table out pass no gate."""
    failures = [failure for bound in bounds if (failure := bound.failure(figures))]
    has_own_limit = any(bound.flag == "--max" and bound.path[0] in SKIPPED for bound in bounds)
    if bounds and not has_own_limit and figures["skipped_share"] > MOST_SKIPPED:
        failures.append(
            f"most rows ({figures['skipped_rows']:,}) were skipped as bad, so the figures do not speak for the table. "
            "Mend them, or allow that with --max skipped_share=1"
        )
    return failures


def refuse_bounds_on_rates(bounds: Sequence[Bound]) -> None:
    """Raise an OptionError for a bound that needs a positive class, where neither the flags nor the model name one."""
    for bound in bounds:
        metric = ".".join(bound.path)
        if any(fnmatchcase(metric, key) for key in (*PARITY, *SEGMENT_RATES)):
            raise OptionError(f"{bound.flag}: {metric} is measured only with {option('positive')}. Add that flag.")


def parse_bound(flag: str, text: str, metrics: Metrics, options_given: Collection[str]) -> Bound:
    """Return the bound that a text such as "accuracy=0.9" gives, or raise an OptionError if it cannot apply."""
    # A class's name may hold an equals sign or a point.
    metric, _, number = (part.strip() for part in (text.rpartition("=") if "=" in text else (text, "", "")))
    key = next((key for key in metrics if fnmatchcase(metric, key)), None)
    if key is None:
        choices = ", ".join(dict.fromkeys(re.sub(r"\*|(?<=intervals\.)\w+", "NAME", key) for key in metrics))
        raise OptionError(f"{flag}: {quoted(metric)} is not a metric.\nChoose from {choices}.")
    (low, high), needs = metrics[key]
    if needs and needs not in options_given:
        raise OptionError(f"{flag}: {metric} is measured only with {option(needs)}. Add that flag.")
    try:
        limit = float(number)
    except ValueError:
        limit = math.nan
    if not math.isfinite(limit):
        raise OptionError(f"{flag} {quoted(text)} needs a number, as in {flag} {metric}=0.9.")
    if not low <= limit <= high:
        raise OptionError(f"{flag} {quoted(text)} is out of range: {metric} lies between {low:g} and {high:g}.")
    before, _, after = key.partition("*")
    name = metric[len(before) : len(metric) - len(after)]
    return Bound(flag, tuple(filter(None, (*before.split("."), name, *after.split(".")))), limit)
