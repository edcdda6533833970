"""This module makes the report of `explain`."""

from typing import Any

from kdeclf.columns.column import NOT_KEPT
from kdeclf.messages.wording import joined, listed, quoted
from kdeclf.reports.screen import LONGEST_NAME, Rows, Screen, cell_value, count, figure, shortened, table

CLASSES_SHOWN = 8
FEATURES_SHOWN = 6
CHANGES_SHOWN = 12
SMALLEST_PUSH = 0.0005
NO_ANSWER = "(uncertain)"


def explanation_report(why: dict[str, Any]) -> str:
    """Return the text that `explain` prints. `why` is the result of `explain_row`."""
    screen = Screen()
    room = max(10, (screen.width - 16) // 4)
    winner, runner_up = screen.names([why["explained"], why["runner_up"]], screen.width - room)
    answer = (", ".join(why["tags"]) or "no tag") if "tags" in why else why["prediction"] or NO_ANSWER
    screen.say(f"Row {why['row']} (line {why['line']}): {answer}", "bold")
    for sentence in _decision_sentences(why):
        screen.say(sentence)
    verdict = "novel: unlike the training rows, so distrust the answer" if why["novel"] else "below 0.01 would be novel"
    screen.say(f"typicality {why['typicality']:.4f} ({verdict})")
    screen.listing(_class_rows(why), 14 + 15 * ("expected_costs" in why))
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
                history = f"{each['value']}; " if str(each["value"]).startswith("last time: ") else ""
                screen.say(f"  {each['name']}: {history}{each['detail']}")
    screen.say("A push is how far that column moved the answer toward one of the two classes.")
    for kind, title in (("group", "of its group"), ("copies", "with the same cells")):
        if rows_by_label := (why["precedents"] or {}).get(kind):
            labels = joined(f"{shortened(label, room)} ({count(n)})" for label, n in rows_by_label.items())
            screen.say(f"Training rows {title} count too, and push by {why['precedents']['push']:+.3f}: {labels}")
    _changes(screen, why, min(room, LONGEST_NAME))
    _nearest(screen, why, room)
    return screen.text()


def _decision_sentences(why: dict[str, Any]) -> list[str]:
    """Return sentences on how the row's probabilities became its answer."""
    explained = quoted(why["explained"])
    if why["decided_by"] == "threshold":
        probability, threshold = _told_apart(why["posterior"][why["positive"]], why["threshold"])
        side = "reaches" if why["explained"] == why["positive"] else "is below"
        sentences = [f"The probability of {quoted(why['positive'])}, {probability}, {side} the threshold {threshold}."]
    elif why["decided_by"] == "costs":
        sentences = [f"{explained} is the answer of least expected cost."]
    elif "tags" in why:
        sentences = [f"The tag {quoted(why['positive'])} is answered where it is likelier than not."]
    else:
        sentences = [f"{explained} is the likeliest class."]
    if why["prediction"] is None:
        confidence, least = _told_apart(max(why["posterior"].values()), why["min_confidence"])
        sentences.append(f"But the highest probability, {confidence}, is below the least confidence, {least}.")
    if "priors" in why:
        priors = joined(f"{quoted(label)} {prior:.4g}" for label, prior in why["priors"].items())
        sentences.append(f"The probabilities are under the priors {priors}.")
    if "set" in why:
        sentences.append(f"The labels that cannot be ruled out: {listed(why['set'])}.")
    return sentences


def _told_apart(probability: float, limit: float) -> tuple[str, str]:
    """Return both with four decimals, or with as many more as it takes to show which is the larger."""
    digits = _digits_to_tell_apart(probability, limit)
    return figure(probability, digits), figure(limit, digits)


def _digits_to_tell_apart(probability: float, limit: float) -> int:
    return next((digits for digits in range(4, 13) if figure(probability, digits) != figure(limit, digits)), 4)


def _class_rows(why: dict[str, Any]) -> Rows:
    """Return the table of the likeliest classes, with the answer even if it is not among them."""
    posterior = why["posterior"]
    labels = why.get("top") or sorted(posterior, key=lambda label: -posterior[label])[:CLASSES_SHOWN]
    if why["explained"] in posterior and why["explained"] not in labels:
        labels = [*labels, why["explained"]]
    if costs := why.get("expected_costs"):
        rows = ([label, figure(posterior[label]), figure(costs[label])] for label in labels)
        return [["class", "probability", "expected cost"], *rows]
    return [["class", "probability"], *([label, figure(posterior[label])] for label in labels)]


def _changes(screen: Screen, why: dict[str, Any], room: int) -> None:
    """Show the smallest changes, each with the new probability of the positive class or else of the present answer."""
    changes = why["changes"][:CHANGES_SHOWN]
    screen.say()
    if changes:
        watched = why["positive"] or why["explained"]
        # The smallest change leaves a probability just beside the threshold.
        digits = max(_digits_to_tell_apart(each["posterior"][watched], each["threshold"] or 0.5) for each in changes)
        header = ["column", "this row", "changed to", "answer", f"p({shortened(watched, room)})"]
        rows = [
            [
                shortened(change["column"], room),
                _short(change["from"], room),
                # A number is shown whole, since a rounded one might not change the answer.
                repr(new).removesuffix(".0") if isinstance(new := change["to"], float) else _short(new, room),
                shortened(change["prediction"] or NO_ANSWER, room),
                figure(change["posterior"][watched], digits),
            ]
            for change in changes
        ]
        if why["threshold"] and any(abs(change["threshold"] - why["threshold"]) > 1e-9 for change in changes):
            header.append("threshold")
            for row, change in zip(rows, changes, strict=True):
                row.append(figure(change["threshold"], digits))
        screen.say("Any one of these changes would change the answer", "bold")
        screen.show(table(header, rows))
        if unshown := len(why["changes"]) - len(changes):
            screen.say(f"--json lists {unshown} more.")
    else:
        screen.say("No change to one column, within its training range, was found to change the answer.", "bold")
    if why["not_tried"]:
        screen.say(f"Not tried: {listed(why['not_tried'])}.")


def _short(value: object, room: int) -> str:
    """Return a value as text for a table. Text is cut to `room`, and a number keeps at least six digits."""
    if isinstance(value, float):
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"
    return shortened(cell_value(value), room)


def _nearest(screen: Screen, why: dict[str, Any], room: int) -> None:
    """Show the nearest training rows, with as many of the strongest features as fit on the screen."""
    names = [each["name"] for each in why["features"][:FEATURES_SHOWN]]
    names = [name for name in names if any(row["values"].get(name, NOT_KEPT) != NOT_KEPT for row in why["nearest"])]
    id_header = ["case"] if any(row["id"] for row in why["nearest"]) else []
    room = room if len(names) > 2 else max(room, (screen.width - 45) // max(1, len(names)))
    labels = screen.names([row["label"] for row in why["nearest"]], screen.width - room)
    while why["nearest"]:
        rows = [
            [_short(row["id"], room)] * len(id_header)
            + [label, figure(row["similarity"], 2), count(row["count"])]
            + [_short(row["values"][name], room) for name in names]
            for row, label in zip(why["nearest"], labels, strict=True)
        ]
        header = [*id_header, "class", "similarity", "rows", *(shortened(name, room) for name in names)]
        if screen.fits(grid := table(header, rows, 1 + len(id_header))) or not names:
            screen.say()
            title = "representatives, which are not real rows" if why["condensed"] else "training rows"
            screen.say(f"Nearest {title}", "bold")
            screen.show(grid)
            return
        names.pop()
