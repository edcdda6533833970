"""This module makes the report of `compare`."""

from kdeclf.messages.wording import counted
from kdeclf.reports.scores import TITLES
from kdeclf.reports.screen import Rows, Screen, count, figure
from kdeclf.statistics.metrics import Figures


def comparison_lead(figures: Figures) -> str:
    """Return the report's first line, which counts the rows and the answers that change."""
    labels = f"{figures['labelled_rows']:,} labelled" if "difference" in figures else "no labels to score by"
    return f"{counted(figures['rows'], 'row')}, {labels}: {100 * figures['changed_share']:.3g}% of answers change"


def comparison_tables(figures: Figures) -> list[tuple[str, Rows, int]]:
    """Return the tables that are not empty, each as its title, its rows and its number of text columns."""
    scores = [["metric", "old", "new", "difference", "95% interval", "better"]]
    for key, each in figures.get("difference", {}).items():
        value, low, high = ("n/a" if end is None else f"{end:+.4f}" for end in each.values())
        sides = (figure(figures[side][key]) for side in ("old", "new"))
        scores.append([TITLES[key], *sides, value, f"{low} to {high}", _better_model(key, each)])
    changes = [["old", "new", "rows"]] + [[c["old"], c["new"], count(c["rows"])] for c in figures["changes"]]
    before, after = figures.get("per_class", {"old": {}, "new": {}}).values()
    keys = {"precision": "precision", "recall": "recall", "f1": "F1", "average_precision": "AP"}
    tags = [
        [tag, *(f"{figure(before[tag][key], 2)} to {figure(new[key], 2)}" for key in keys)]
        for tag, new in after.items()
    ]
    tables = [
        ("New minus old", scores, 1),
        ("Commonest changes of answer", changes, 2),
        ("Each tag, old to new", [["tag", *keys.values()], *tags], 1),
    ]
    return [(title, rows, text_columns) for title, rows, text_columns in tables if len(rows) > 1]


def _better_model(metric: str, difference: Figures) -> str:
    """Return "new" or "old", or "unclear" unless the interval of the difference excludes zero."""
    if not difference["value"] or difference["low"] is None or difference["low"] <= 0 <= difference["high"]:
        return "unclear"
    lower_is_better = metric in ("log_loss", "brier")
    return "new" if (difference["value"] < 0) == lower_is_better else "old"


def comparison_report(figures: Figures) -> str:
    screen = Screen()
    screen.say(comparison_lead(figures), "bold")
    for title, rows, left in comparison_tables(figures):
        screen.listing(rows, screen.width * 2 // 3, left, title, named=left)
    return screen.text()
