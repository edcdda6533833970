"""compare's report."""

from kdeclf.messages.wording import counted
from kdeclf.reports.scores import TITLES
from kdeclf.reports.screen import Rows, Screen, count, figure
from kdeclf.statistics.metrics import Figures


def comparison_lead(figures: Figures) -> str:
    labels = f"{figures['labelled_rows']:,} labelled" if "difference" in figures else "no labels to score by"
    return f"{counted(figures['rows'], 'row')}, {labels}: {100 * figures['changed_share']:.3g}% of answers change"


def comparison_tables(figures: Figures) -> list[tuple[str, Rows, int]]:
    """Each has a title, its rows and how many columns are text."""
    scores = [["metric", "old", "new", "difference", "95% interval", "better"]]
    for key, each in figures.get("difference", {}).items():
        value, low, high = ("n/a" if end is None else f"{end:+.4f}" for end in each.values())
        clear = each["value"] and each["low"] is not None and not each["low"] <= 0 <= each["high"]
        better = "unclear" if not clear else "new" if (each["value"] < 0) == (key in ("log_loss", "brier")) else "old"
        sides = (figure(figures[side][key]) for side in ("old", "new"))
        scores.append([TITLES[key], *sides, value, f"{low} to {high}", better])
    changes = [["old", "new", "rows"]] + [[c["old"], c["new"], count(c["rows"])] for c in figures["changes"]]
    before, after = figures.get("per_class", {"old": {}, "new": {}}).values()
    keys = {"precision": "precision", "recall": "recall", "f1": "F1", "average_precision": "AP"}
    tags = [
        [tag, *(f"{figure(before[tag][key], 2)} to {figure(own[key], 2)}" for key in keys)]
        for tag, own in after.items()
    ]
    tables = [("New minus old", scores, 1), ("Commonest changes of answer", changes, 2)]
    return [each for each in (*tables, ("Each tag, old to new", [["tag", *keys.values()], *tags], 1)) if each[1][1:]]


def comparison_report(figures: Figures) -> str:
    screen = Screen()
    screen.say(comparison_lead(figures), "bold")
    for title, rows, left in comparison_tables(figures):
        screen.listing(rows, screen.width * 2 // 3, left, title, named=left)
    return screen.text()
