"""This module measures how far apart the segments lie in the decisions that they get."""

from collections.abc import Mapping

from kdeclf.messages import notices
from kdeclf.messages.wording import listed, quoted
from kdeclf.statistics.decision_rates import DecisionRates
from kdeclf.statistics.metrics import Figures, ratio

COMPARED_RATES = {"flagged_ratio": "flagged_share", "recall_gap": "recall", "false_positive_gap": "false_positive_rate"}
"""This maps each figure of parity to the rate that it compares."""
FEWEST_ROWS = 30
"""A segment with fewer rows is too small to judge at all."""
FEWEST_OF_A_CLASS = 10
"""A recall needs this many positive rows in the segment, and a false positive rate this many others."""


def parity_figures(segments: Mapping[str, DecisionRates], positive: str) -> Figures:
    """Return the `parity` of a report. A figure is None unless two segments are large enough to be compared."""
    figures: Figures = {"positive": positive}
    extremes: Figures = {}
    too_small = {}
    for figure, rate in COMPARED_RATES.items():
        judged = {name: each.means[rate].value or 0.0 for name, each in segments.items() if _can_judge(each, rate)}
        too_small[figure] = [name for name in segments if name not in judged]
        if len(judged) < 2:
            figures[figure] = None
            extremes[figure] = None
            continue
        lowest, *_, highest = sorted(judged, key=judged.__getitem__)
        extremes[figure] = {"lowest": lowest, "highest": highest}
        if figure == "flagged_ratio":
            figures[figure] = ratio(judged[lowest], judged[highest])
        else:
            figures[figure] = judged[highest] - judged[lowest]
    return figures | {"extremes": extremes, "too_small": too_small}


def _can_judge(segment: DecisionRates, rate: str) -> bool:
    return segment.means["flagged_share"].rows >= FEWEST_ROWS and segment.means[rate].rows >= FEWEST_OF_A_CLASS


def warn_of_small_segments(parity: Figures) -> None:
    """Name the segments that were left out, since a gate on parity says nothing about them."""
    too_small = parity["too_small"]
    left_out_of_all = too_small["flagged_ratio"]
    clauses = [f"parity leaves out {listed(left_out_of_all)} (under {FEWEST_ROWS} rows)"] if left_out_of_all else []
    for figure, relation in (("recall_gap", "of"), ("false_positive_gap", "that are not")):
        if names := [name for name in too_small[figure] if name not in left_out_of_all]:
            reason = f"under {FEWEST_OF_A_CLASS} rows {relation} {quoted(parity['positive'])}"
            clauses.append(f"{figure} leaves out {listed(names)} ({reason})")
    if clauses:
        notices.warn("small-segments", f"some segments are too small to judge: {'; '.join(clauses)}.")
