"""This module makes the tables of decisions by segment, for the screen and the page."""

import math

from kdeclf.messages.wording import quoted
from kdeclf.reports.screen import LONGEST_NAME, Rows, count, figure, shortened
from kdeclf.statistics.metrics import Figures
from kdeclf.statistics.parity import COMPARED_RATES

DECISIONS = {"flagged_share": "share flagged", "mean_probability": "mean probability", "rate": "actual rate"}
ERRORS = {"recall": "recall", "false_positive_rate": "false positive rate", "precision": "precision"}
PARITY = {"flagged_ratio": "flagged ratio", "recall_gap": "recall gap", "false_positive_gap": "false positive gap"}


def parity_tables(figures: Figures) -> dict[str, Rows]:
    """Return the tables by title. There are none unless the report has segments and a positive class."""
    if "parity" not in figures:
        return {}
    positive = shortened(figures["parity"]["positive"], LONGEST_NAME)
    tables = {
        f"Who is flagged as {positive}, with 95% intervals": _rate_rows(figures, DECISIONS),
        f"Hits and false alarms for {positive}, with 95% intervals": _rate_rows(figures, ERRORS),
        "Parity: segments treated alike have a ratio of 1 and gaps of 0": _parity_rows(figures),
    }
    if len(small := _too_small_rows(figures)) > 1:
        tables["Too small to judge"] = small
    return tables


def parity_opening(figures: Figures) -> list[str]:
    """Return a sentence on the two segments that are flagged most and least, if there are two to compare."""
    if "parity" not in figures or not (extremes := figures["parity"]["extremes"]["flagged_ratio"]):
        return []
    most, least = (
        f"{figures['by'][name]['flagged_share']:.1%} of segment {quoted(name)}"
        for name in (extremes["highest"], extremes["lowest"])
    )
    return [f"It answers {quoted(figures['parity']['positive'])} for {most}, and for {least}."]


def _most_flagged_first(figures: Figures) -> list[tuple[str, Figures]]:
    return sorted(figures["by"].items(), key=lambda item: -item[1]["flagged_share"])


def _rate_rows(figures: Figures, titles: dict[str, str]) -> Rows:
    rows = [["segment", "rows", *titles.values()]]
    for name, segment in _most_flagged_first(figures):
        rows.append([name, count(segment["rows"]), *(_with_interval(segment, rate) for rate in titles)])
    return rows


def _with_interval(segment: Figures, rate: str) -> str:
    """Return a rate with its interval, which is rounded outwards so that it holds the rate."""
    if segment[rate] is None:
        return figure(None)
    ends = segment["intervals"][rate]
    low = math.floor(round(ends["low"] * 1000, 6)) / 1000
    high = math.ceil(round(ends["high"] * 1000, 6)) / 1000
    return f"{segment[rate]:.3f} ({low:.3f}-{high:.3f})"


def _parity_rows(figures: Figures) -> Rows:
    parity = figures["parity"]
    rows = [["figure", "value", "lowest", "highest"]]
    for key, title in PARITY.items():
        ends = ["under two segments to compare", ""]
        if extremes := parity["extremes"][key]:
            names = (extremes["lowest"], extremes["highest"])
            ends = [f"{shortened(name, 24)}: {figures['by'][name][COMPARED_RATES[key]]:.3f}" for name in names]
        rows.append([title, figure(parity[key]), *ends])
    return rows


def _too_small_rows(figures: Figures) -> Rows:
    too_small = figures["parity"]["too_small"]
    rows = [["segment", "rows", "left out of"]]
    for name, segment in _most_flagged_first(figures):
        if titles := [title for key, title in PARITY.items() if name in too_small[key]]:
            rows.append([name, count(segment["rows"]), "all three" if len(titles) == 3 else ", ".join(titles)])
    return rows
