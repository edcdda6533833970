"""This module writes the short summaries of `fit`, `update`, `share` and `suggest`, and lines that `inspect` shares."""

from collections import defaultdict
from typing import Any

from kdeclf.columns.column import Role
from kdeclf.messages.wording import counted, escape_controls, joined, listed, quoted
from kdeclf.reports.outlook import outlook, tested_next_period_alone
from kdeclf.scoring.decision_options import threshold_text

Description = dict[str, Any]
REASONS = {
    Role.ID: "like an id or a row counter",
    Role.UNNAMED: "unnamed, like a row index",
    Role.DATE: "dates",
    Role.CONSTANT: "constant",
    Role.EMPTY: "empty",
    Role.IGNORED: "as asked",
    Role.NAME: "the rows' names",
    Role.WITHHELD: "since they could name people",
    Role.GROUP: "the groups, each held out whole",
}
"""These say why a column of each of these roles is left out."""


def _few(items: list[str], room: int) -> str:
    """Return as many of the items as fit in this many characters, with a count of the rest."""
    items = [item if len(item) <= room else item[: room - 3] + "..." for item in items]
    shown = 1
    while shown < len(items) and len(", ".join(items[: shown + 1])) <= room:
        shown += 1
    return joined(items, shown)


def is_left_out(column: Description) -> bool:
    """Return whether the column's role is a reason for leaving it out. A group's column may be a feature."""
    return column["role"] in REASONS and "levels" not in column


def column_note(column: Description) -> str:
    """Return how the column is read, beyond its role."""
    if "levels" in column:
        return counted(column["levels"] + column["rare_levels"], "level")
    if "vocabulary" in column:
        return counted(column["vocabulary"], "token") + (", embedded" if "encoder" in column else "")
    if "dimensions" in column:
        return counted(column["dimensions"], "dimension")
    order = {"dmy": ["day first"], "mdy": ["month first"]}.get(column.get("date_order", ""), [])
    return ", ".join([*column.get("cycles", []), *order, *([f"in {column['unit']}"] if "unit" in column else [])])


def _named(column: Description) -> str:
    note = "" if "levels" in column else column_note(column)
    return f"{column['name']} ({note})" if note else str(column["name"])


def settings_text(member: Description) -> str:
    """Return a member's settings in one line, without those that have a value for each column or class."""
    words = [
        key if value is True else f"{key} {value:.4g}" if isinstance(value, float) else f"{key} {value}"
        for key, value in member["settings"].items()
        if not isinstance(value, dict | list) and value is not False
    ]
    calibrated = [f"temperature {member['temperature']:.3g}"] if member["temperature"] != 1 else []
    return ", ".join([*words, f"scale {member['scale']}", *calibrated])


def _figures_text(held: Description) -> str:
    if "micro_f1" in held:
        return f"micro F1 {held['micro_f1']:.3f}, macro F1 {held['macro_f1']:.3f}, log loss {held['log_loss']:.3f}"
    figures = f"accuracy {held['accuracy']:.3f} (majority baseline {held['baseline_accuracy']:.3f})"
    area = "" if held["roc_auc"] is None else f", ROC AUC {held['roc_auc']:.3f}"
    return f"{figures}{area}, log loss {held['log_loss']:.3f}"


def _interval_text(held: Description) -> str:
    return f"{held['accuracy_low']:.3f} to {held['accuracy_high']:.3f}"


def held_out_text(model: Description) -> list[str]:
    """Return lines of held-out figures: for `Model.cautious_kind`, for other kinds of row, and for the threshold."""
    validation = model["validation"]
    familiar = model["held_out_familiar"]
    period = model.get("period")
    if "tags" in model:
        return [f"held out: {_figures_text(validation)}", f"  {validation['summary']}"]
    if "accuracy" not in validation:
        return ["held out: no row could be spared for an estimate", *promise_text(model)]
    name = validation["group"] or model["key"]
    strangers = f"new values of {quoted(name)}" if name else "strangers"
    of_known_keys = "".join(f" of a known {quoted(each['key'])}" for each in model["histories"][:1])
    later_rows = f"later rows{of_known_keys}"
    next_period = f"the next period{of_known_keys}"
    forward = next_period if tested_next_period_alone(model) else later_rows
    title = forward if validation["time"] else strangers if validation["units"] else "held out"
    lines = [f"{title}: {_figures_text(validation)}", f"  {validation['summary']}"]
    if validation["accuracy_high"] - validation["accuracy_low"] > 0.1:
        lines.append(f"  so few rows could be tested that accuracy may be {_interval_text(validation)}")
    if validation["optimistic"]:
        lines.append("  optimistic, since these rows also tuned the model; kdeclf cv is not")
    others = {
        strangers: model["held_out_stranger"],
        later_rows: model["held_out_later"],
        next_period: model["held_out_next"],
        "familiar rows": familiar,
    }
    for kind, held in sorted(others.items(), key=lambda each: each[1]["accuracy"] if each[1] else 0):
        if held and held["log_loss"] != validation["log_loss"]:
            lines += [f"{kind}: {_figures_text(held)}", *(_familiar_text(model) if held is familiar else [])]
    if period and not model["held_out_later"] and validation["scheme"] == "random":
        span = f"{quoted(period['column'])}, {period['from']} to {period['to']},"
        lines.append(f"later rows: the period of {span} is too short or has too few rows to tell")
    if model.get("expected") and model["expected"] != model.get("expected_later"):
        lines.append(threshold_text(model["positive"], model["expected"]))
    if later := model.get("expected_later"):
        lines.append(threshold_text(model["positive"], later, "later rows"))
    return lines + promise_text(model)


def promise_text(model: Description) -> list[str]:
    """Return lines on which columns move the answer one way, and on what that costs."""
    if not (promise := model.get("one_way")):
        return []
    ways = {"never falls": promise["rising"], "never rises": promise["falling"]}
    promised = ", and ".join(f"{way} with {listed(names, len(names))}" for way, names in ways.items() if names)
    lines = [f"one way: the probability of {quoted(promise['positive'])} {promised}"]
    if cost := promise["cost"]:
        free = promise["unconstrained"]
        area = round(cost["roc_auc"], 3)
        verdict = f"costs {area:.3f} of ROC AUC" if area > 0 else "costs no ROC AUC"
        figures = f"accuracy {free['accuracy']:.3f}, ROC AUC {free['roc_auc']:.3f}, log loss {free['log_loss']:.3f}"
        lines.append(f"  this {verdict}; without it: {figures}")
    return lines


def _familiar_text(model: Description) -> list[str]:
    """Return a line that says which rows are familiar, or no line if all are."""
    period = model.get("period")
    conditions = [f"with {quoted(period['column'])} up to {period['to']}"] if period else []
    if model["key"]:
        conditions.append(f"with a known {quoted(model['key'])}")
    elif model["held_out_stranger"] or model["validation"]["units"]:
        conditions.append("that are much like a training row")
    return [f"  only for rows {' and '.join(conditions)}"] if conditions else []


def size_text(model: Description) -> str:
    condensed = f", condensed to {model['points']:,} points" if model["condensed"] else ""
    kind = "tags" if "tags" in model else "classes"
    return f"{counted(model['rows'], 'row')}{condensed}, {len(model['classes'])} {kind}"


def fit_summary(model: Description, path: str, terminal: bool) -> str:
    """Return what fit prints: how the columns were read, and what to expect. A log gets longer lists."""
    room = 64 if terminal else 160
    by_role = defaultdict(list)
    for column in model["columns"]:
        if column.get("informative") is not False:
            by_role[Role(column["role"])].append(column)
    classes = [f"{label} ({n:,.12g})" for label, n in model["class_counts"].items()]
    lines = [f"{size_text(model)}: {_few(classes, 160)}"]
    for role in filter(by_role.__contains__, Role):
        title = f"left out, {REASONS[role]}" if is_left_out(by_role[role][0]) else role
        lines.append(f"{title} ({len(by_role[role])}): {_few(list(map(_named, by_role[role])), room)}")
    if keys := [each["key"] for each in model["histories"]]:
        lines.append(f"later rows are scored with the history of: {_few(keys, room)}")
    if idle := [column["name"] for column in model["columns"] if column.get("informative") is False]:
        lines.append(f"told nothing about the label: {_few(idle, room)}")
    for key, title in (("missing", "missing cells, rows kept"), ("rare_levels", "rare levels")):
        if counts := [f"{column['name']} ({column[key]:,.12g})" for column in model["columns"] if column.get(key)]:
            lines.append(f"{title}: {_few(counts, room)}")
    return _screen([*lines, *promise_text(model), f"wrote {path}", "", *outlook(model)])


def _screen(lines: list[str]) -> str:
    """Return the lines as text that is safe to print."""
    return "".join(escape_controls(line) + "\n" for line in lines)


def update_summary(figures: Description, path: str, terminal: bool) -> str:
    room = 64 if terminal else 160
    done = ("added", "replaced", "unchanged", "forgotten")
    lines = [", ".join(f"{figures[key]:,} {key}" for key in done) + f": now {size_text(figures)}"]
    news = {
        "new classes": figures["new_classes"],
        "classes with no row left": figures["lost_classes"],
        **{f"new levels of {name}": levels for name, levels in figures["new_levels"].items()},
        "new words": [f"{name} ({words:,})" for name, words in figures["new_words"].items()],
    }
    lines += [f"{title}: {_few(items, room)}" for title, items in news.items() if items]
    return _screen([*lines, *promise_text(figures), f"wrote {path}", "", *outlook(figures)])


def holding_text(model: Description) -> str:
    """Return a line that says whether the model holds training rows."""
    if model["holds_rows"]:
        return "holds training rows; kdeclf share makes a model without them"
    return f"holds no rows: every part rests on at least {model['min_rows']:,} rows, with a group's rows as one"


def share_summary(figures: Description, path: str) -> str:
    lines = [size_text(figures), holding_text(figures), *held_out_text(figures)]
    lines += [f"the full model: {_figures_text(figures['full'])}"] if "log_loss" in figures["full"] else []
    if (familiar := figures["full_familiar"]) and familiar["log_loss"] != figures["full"].get("log_loss"):
        lines.append(f"the full model, on familiar rows: {_figures_text(familiar)}")
    return _screen([*lines, f"wrote {path}"])


def suggest_summary(figures: Description, path: str) -> str:
    lines = [f"{figures['labelled']:,} of {counted(figures['rows'], 'row')} have a label"]
    if held := figures["held_out"]:
        lines.append(f"accuracy for the whole table: {held['accuracy']:.3f} (95% interval {_interval_text(held)})")
    if figures["gain"] is not None:
        lines.append(
            f"the last batch gained {round(figures['gain'], 3) + 0.0:+.3f}; stop when a few in a row gain nothing"
        )
    task = f"label the top {counted(figures['picked'], 'row')}, marked in kdeclf_pick"
    lines.append(f"wrote {path}: {task if figures['picked'] else 'no distinct row is left to label'}")
    return _screen(lines)
