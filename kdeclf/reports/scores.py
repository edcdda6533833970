"""This module makes the reports of `evaluate` and `cv`."""

import math

import numpy as np
from rich.text import Text

from kdeclf.messages.wording import counted
from kdeclf.reports.budget import best_tables
from kdeclf.reports.parity import parity_opening, parity_tables
from kdeclf.reports.screen import LONGEST_NAME, Rows, Screen, cell_value, count, figure, shortened, table
from kdeclf.statistics.metrics import Figures
from kdeclf.statistics.tag_scores import TAG_HEADLINE

TITLES = {
    "accuracy": "accuracy",
    "top_accuracy": "top accuracy",
    "baseline_accuracy": "baseline accuracy (majority)",
    "balanced_accuracy": "balanced accuracy",
    "micro_f1": "micro F1",
    "macro_f1": "macro F1",
    "exact_match": "exact match",
    "baseline_exact_match": "baseline exact match (commonest tags)",
    "mean_steps": "mean error in steps",
    "kappa": "kappa",
    "log_loss": "log loss",
    "brier": "Brier score",
    "roc_auc": "ROC AUC",
    "mean_cost": "mean cost",
    "accepted_share": "accepted share",
    "accepted_accuracy": "accepted accuracy",
    "novel_share": "novel share",
    "coverage": "coverage",
    "mean_set_size": "mean set size",
}
LARGEST_GRID = 30
LISTED = 15
"""Where there are too many confusions or classes to show, this many of the worst are listed."""


def overall_rows(figures: Figures) -> Rows:
    """Return the table of the overall metrics, with their intervals and, for `cv`, their spread over the folds."""
    spread = figures.get("spread")
    rows = [["metric", "value", "95% interval", *(["fold sd", "lowest", "highest"] if spread else [])]]
    for key in filter(figures.__contains__, TITLES):
        over_folds = [spread.get(key, {}).get(part) for part in ("std", "min", "max")] if spread else []
        rows.append([TITLES[key], figure(figures[key]), _interval(figures, key), *map(figure, over_folds)])
    return rows


def _interval(figures: Figures, key: str) -> str:
    if (ends := figures["intervals"].get(key)) is None:
        return ""
    if ends["low"] is None:
        return figure(None)
    # Rounded outwards, so that it holds the value beside it.
    low = math.floor(round(ends["low"] * 1000, 6))
    high = math.ceil(round(ends["high"] * 1000, 6))
    return f"{figure(low / 1000, 3)} to {figure(high / 1000, 3)}"


def pooling_remark(figures: Figures) -> str:
    """Return a remark on why a figure of `cv` lies outside its folds' range, or "" if none does."""
    spread = figures.get("spread", {})
    outside = [
        title
        for key, title in TITLES.items()
        if key in spread and not spread[key]["min"] - 5e-5 <= figures[key] <= spread[key]["max"] + 5e-5
    ]
    if not outside:
        return ""
    why = " AUC then also ranks one fold's rows against another's, which a different model scored."
    return (
        f"Outside the folds' range: {', '.join(outside)}. A value is computed on all folds' rows together, "
        f"and is not the folds' average.{why * (TITLES['roc_auc'] in outside)}"
    )


def class_rows(figures: Figures, worst: bool = False) -> Rows:
    """Return the table of each class's or tag's figures or, with `worst`, of only those with the lowest F1."""
    classes = list(figures["per_class"].items())
    if worst:
        classes = sorted((each for each in classes if each[1]["support"]), key=lambda each: each[1]["f1"])[:LISTED]
    titles = {"precision": "precision", "recall": "recall", "f1": "F1", "roc_auc": "AUC", "average_precision": "AP"}
    if "coverage" in figures:
        titles["coverage"] = "coverage"
    if "tags" in figures:
        del titles["roc_auc"]
    header = ["tag" if "tags" in figures else "class", *titles.values(), "rows"]
    rows = [[label, *(figure(each[key]) for key in titles), count(each["support"])] for label, each in classes]
    return [header, *rows]


def threshold_rows(figures: Figures) -> Rows:
    rows = [["threshold", "recall", "precision", "share flagged", "lift"]]
    for each in figures["thresholds"]:
        name = f"{each['threshold']:.4g}"
        if each["threshold"] == figures["threshold"]:
            name += " (in use)"
        shares = (figure(each[key]) for key in ("recall", "precision", "flagged_share"))
        rows.append([name, *shares, figure(each["lift"], 2)])
    return rows


def _columns(figures: Figures) -> dict[str, str]:
    """Return the figures by which folds, segments and backends are compared, and their titles.

    The first has an interval.
    """
    if "micro_f1" in figures:
        return {key: TITLES[key] for key in TAG_HEADLINE}
    return {"accuracy": "accuracy", "balanced_accuracy": "balanced", "log_loss": "log loss", "roc_auc": "AUC"}


def fold_rows(figures: Figures) -> Rows:
    columns = _columns(figures)
    rows = [["tested from", "trained", "tested", *columns.values()]]
    for each in figures["by_fold"]:
        scores = (figure(each[key]) for key in columns)
        rows.append([cell_value(each["from"]), count(each["training_rows"]), count(each["rows"]), *scores])
    return rows


def segment_rows(figures: Figures) -> Rows:
    first = next(iter(_columns(figures)))
    rows = [["segment", "rows", TITLES[first], "95% interval", "log loss", "95% interval"]]
    for name, each in figures["by"].items():
        scores = (cell for key in (first, "log_loss") for cell in (figure(each[key]), _interval(each, key)))
        rows.append([name, count(each["rows"]), *scores])
    return rows


def further_tables(figures: Figures) -> dict[str, Rows]:
    """Return the tables that only some reports have, by title."""
    tables: dict[str, Rows] = {}
    if "positive" in figures:
        tables[f"Thresholds for {figures['positive']}"] = threshold_rows(figures)
    tables |= best_tables(figures)
    if "by" in figures:
        tables["Segments, worst first"] = segment_rows(figures)
    tables |= parity_tables(figures)
    if "by_fold" in figures:
        tables["Folds, forward in time"] = fold_rows(figures)
    return tables


def ranking_rows(ranking: dict[str, Figures]) -> Rows:
    """Return the table of the backends in their order, followed by the baseline."""
    best = next(iter(ranking.values()))
    columns = _columns(best)
    first, *others = columns
    rows = [["backend", columns[first], "95% interval", *map(columns.__getitem__, others), "seconds"]]
    for name, each in ranking.items():
        scores = (figure(each[key]) for key in others)
        rows.append([name, figure(each[first]), _interval(each, first), *scores, figure(each["seconds"], 1)])
    baselines = {key: figure(best[f"baseline_{key}"]) if f"baseline_{key}" in best else "" for key in columns}
    return [*rows, ["majority baseline", baselines[first], "", *(baselines[key] for key in others), ""]]


def headline(figures: Figures) -> str:
    folds = f", {figures['folds']} folds" if "folds" in figures else ""
    kinds = (
        counted(len(figures["tags"]), "tag")
        if "tags" in figures
        else counted(len(figures["classes"]), "class", "classes")
    )
    return f"{counted(figures['rows'], 'row')}, {kinds}{folds}"


def opening(figures: Figures) -> list[str]:
    """Return a few sentences for a reader who knows no statistics."""
    tags = "tags" in figures
    key = "exact_match" if tags else "accuracy"
    usual = "set of tags" if tags else "class of its training rows"
    share = figures[key]
    baseline = figures[f"baseline_{key}"]
    rows = counted(figures["rows"], "labelled row")
    if "folds" in figures:
        rows += ", each held out in turn"
    steps = f", and is {figures['mean_steps']:.2f} steps off on average" if figures.get("mean_steps") else ""
    verdict = "better" if share > baseline else "worse" if share < baseline else "no better"
    return [
        f"On {rows}, the model {'gets every tag' if tags else 'is'} right {share:.1%} of the time{steps}.",
        f"That is {verdict} than always answering the commonest {usual}, which is right {baseline:.1%} of the time.",
        *parity_opening(figures),
    ]


def wrong_labels_remark(figures: Figures) -> str:
    if "wrong_labels" not in figures:
        return ""
    wrong = counted(figures["wrong_labels"], "label looks", "labels look")
    return f"About {wrong} wrong, or fewer if the classes overlap. Sort by doubt to see the likeliest."


def confused_rows(figures: Figures) -> Rows:
    """Return the table of the commonest mistakes, each as a true class, a predicted class and a count."""
    classes = figures["classes"]
    confusion = np.array(figures["confusion"], float)
    np.fill_diagonal(confusion, 0)
    largest = np.argsort(-confusion, axis=None, kind="stable")[: min(LISTED, np.count_nonzero(confusion))]
    pairs = zip(*np.unravel_index(largest, confusion.shape), strict=True)
    return [["true", "predicted", "rows"], *([classes[i], classes[j], count(confusion[i, j])] for i, j in pairs)]


def _opened(figures: Figures) -> Screen:
    """Return a new screen that starts with the report's headline."""
    screen = Screen()
    screen.say(headline(figures), "bold")
    if "validation" in figures:
        screen.say(figures["validation"]["summary"])
    return screen


def score_report(figures: Figures) -> str:
    screen = _opened(figures)
    only_worst = False
    if "tags" not in figures:
        grid_was_shown = _confusion(screen, figures)
        only_worst = not grid_was_shown and len(figures["classes"]) > LISTED
    rows = class_rows(figures, only_worst)
    title = f"Worst {len(rows) - 1} classes, by F1" if only_worst else ""
    screen.listing(rows, 68 if "coverage" in figures else 58, title=title)
    screen.listing(overall_rows(figures), 0)
    for remark in filter(None, (pooling_remark(figures), wrong_labels_remark(figures))):
        screen.say(remark)
    for title, rows in further_tables(figures).items():
        screen.listing(rows, 68 if rows[0][0] == "segment" else 0, title=title)
    return screen.text()


def ranking_report(ranking: dict[str, Figures]) -> str:
    best = next(iter(ranking.values()))
    screen = _opened(best)
    screen.listing(ranking_rows(ranking), 0)
    screen.say("The backends are ranked by log loss, the lowest first.")
    screen.say(wrong_labels_remark(best))
    for title, rows in best_tables(best).items():
        screen.listing(rows, 0, title=f"{title}, under the first backend")
    return screen.text()


def _confusion(screen: Screen, figures: Figures) -> bool:
    """Return whether the whole confusion grid fitted, after showing either it or the largest confusions."""
    classes = figures["classes"]
    confusion = figures["confusion"]
    if len(classes) <= LARGEST_GRID:
        cells = [
            [Text(count(n), "bold" if true == answer else "" if n else "dim") for answer, n in enumerate(row)]
            for true, row in enumerate(confusion)
        ]
        numbers = [f"#{position + 1}" for position in range(len(classes))]
        numbered = [f"{number} {shortened(label, 24)}" for number, label in zip(numbers, classes, strict=True)]
        for across, down in ((classes, classes), (numbers, numbered)):
            grid = table(["true", *across], [[name, *row] for name, row in zip(down, cells, strict=True)])
            if screen.fits(grid) and max(map(len, across)) <= LONGEST_NAME / 2:
                screen.say()
                screen.say("Confusion: true classes down, predicted classes across")
                screen.show(grid)
                return True
    if len(rows := confused_rows(figures)) > 1:
        title = "Largest confusions (the grid does not fit here; --json holds all of it)"
        screen.listing(rows, screen.width // 2 + 8, 2, title, named=2)
    else:
        screen.say()
        screen.say("No row was misclassified.")
    return False
