"""explain's report."""

from typing import Any

from kdeclf.columns.column import NOT_KEPT
from kdeclf.messages.wording import joined
from kdeclf.reports.screen import Screen, cell_value, count, figure, shortened, table

CLASSES_SHOWN = 8
FEATURES_SHOWN = 6
SMALLEST_PUSH = 0.0005


def explanation_report(why: dict[str, Any]) -> str:
    screen = Screen()
    room = max(10, (screen.width - 16) // 4)
    winner, runner_up = screen.names([why["prediction"], why["runner_up"]], screen.width - room)
    answer = (", ".join(why["tags"]) or "no tag") if "tags" in why else why["prediction"]
    screen.say(f"Row {why['row']} (line {why['line']}): {answer}", "bold")
    verdict = "novel: unlike the training rows, so distrust the answer" if why["novel"] else "below 0.01 would be novel"
    screen.say(f"typicality {why['typicality']:.4f} ({verdict})")
    likeliest = sorted(why["posterior"].items(), key=lambda item: -item[1])[:CLASSES_SHOWN]
    screen.listing([["class", "posterior"], *([label, figure(p)] for label, p in likeliest)], 14)
    for sign, title in ((1, f"Toward {winner}"), (-1, f"Toward {runner_up}, the runner-up")):
        pushing = [each for each in why["features"] if sign * each["push"] >= SMALLEST_PUSH][:FEATURES_SHOWN]
        screen.say()
        screen.say(title if pushing else f"{title}: no feature", "bold")
        keys = ("name", "value", "typical_of_prediction", "typical_of_runner_up")
        rows = [[*(_short(each[key], room) for key in keys), f"{each['push']:+.3f}"] for each in pushing]
        if rows:
            screen.show(table(["feature", "this row", f"usual {winner}", f"usual {runner_up}", "push"], rows))
        for each in pushing:
            if each["detail"]:
                # The table has no room for a whole history.
                history = f"{each['value']}; " * str(each["value"]).startswith("last time: ")
                screen.say(f"  {each['name']}: {history}{each['detail']}")
    screen.say("A push is the feature's part in the gap between the two probabilities.")
    for kind, title in (("group", "of its group"), ("copies", "with the same cells")):
        if rows_by_label := (why["precedents"] or {}).get(kind):
            labels = joined(f"{shortened(label, room)} ({count(n)})" for label, n in rows_by_label.items())
            screen.say(f"Training rows {title} count too, and push by {why['precedents']['push']:+.3f}: {labels}")
    _nearest(screen, why, room)
    return screen.text()


def _short(value: object, room: int) -> str:
    """A number keeps its whole part, and six digits at least."""
    if isinstance(value, float):
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"
    return shortened(cell_value(value), room)


def _nearest(screen: Screen, why: dict[str, Any], room: int) -> None:
    names = [each["name"] for each in why["features"][:FEATURES_SHOWN]]
    names = [name for name in names if any(row["values"].get(name, NOT_KEPT) != NOT_KEPT for row in why["nearest"])]
    named = ["case"] * any(row["id"] for row in why["nearest"])
    room = room if len(names) > 2 else max(room, (screen.width - 45) // max(1, len(names)))
    labels = screen.names([row["label"] for row in why["nearest"]], screen.width - room)
    while why["nearest"]:
        rows = [
            [_short(row["id"], room)] * len(named)
            + [label, figure(row["similarity"], 2), count(row["count"])]
            + [_short(row["values"][name], room) for name in names]
            for row, label in zip(why["nearest"], labels, strict=True)
        ]
        header = [*named, "class", "similarity", "rows", *(shortened(name, room) for name in names)]
        if screen.fits(grid := table(header, rows, 1 + len(named))) or not names:
            screen.say()
            title = "representatives, which are not real rows" if why["condensed"] else "training rows"
            screen.say(f"Nearest {title}", "bold")
            screen.show(grid)
            return
        names.pop()
