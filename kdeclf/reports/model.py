"""This module makes the report of `inspect`."""

import csv
import io

from kdeclf.columns.column import Role
from kdeclf.messages.wording import joined, option, spelling_flags
from kdeclf.reports.screen import Rows, Screen, count, figure, shortened, table
from kdeclf.reports.summary import (
    REASONS,
    Description,
    column_note,
    held_out_text,
    holding_text,
    settings_text,
    size_text,
)
from kdeclf.tables.frames import IN_MEMORY

IMPORTANCE = "Importance is the rise in the held-out Brier score when the column is shuffled."
MOST_FILES = 20


def model_headline(model: Description) -> str:
    return f"{model['backend']} model of {model['label']}: {size_text(model)}"


def provenance_facts(model: Description) -> dict[str, str]:
    """Return what identifies the model and tells how to fit it again, as texts under their headings."""
    files = model["training_files"]
    no_files = "not recorded" if model["holds_rows"] else "not kept in a shared model"
    if files == [IN_MEMORY]:
        files = ["none, since the rows were passed in Python"]
    versions = ", ".join(f"{name} {version}" for name, version in model["versions"].items())
    return {
        "model id": model["model_id"] or "none, since the model cannot be saved",
        "training files": joined(files, MOST_FILES) if files else no_files,
        "options": " ".join(_as_typed(name, value) for name, value in model["options"].items()),
        "seed": "not recorded" if model["seed"] is None else str(model["seed"]),
        "versions": f"format {model['format']}, written by {versions}",
    }


def _as_typed(name: str, value: object) -> str:
    """Return an option as it is typed on the command line."""
    if isinstance(value, dict):
        value = [f"{key}={part}" for key, part in value.items()]
    if isinstance(value, list):
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(value)
        value = line.getvalue()
    with spelling_flags():
        return option(name, value)


def prior_rows(model: Description) -> Rows:
    rows = [[label, count(model["class_counts"][label]), figure(model["priors"][label])] for label in model["classes"]]
    return [["class", "rows", "prior"], *rows]


def column_rows(model: Description) -> Rows:
    """Return the table of the columns, the most important first, followed by the histories."""
    importance = model["importance"]
    settings = (member["settings"] for member in model["members"])
    widths: dict[str, float] = next((each["widths"] for each in settings if "widths" in each), {})
    rows = [["column", "role", "missing", "importance", *["width"] * bool(widths)]]
    for column in sorted(model["columns"], key=lambda column: -importance.get(column["name"], -9)):
        name = column["name"]
        role = Role(column["role"])
        if name not in importance:
            rows.append([name, f"left out: {role if role in REASONS else 'told nothing'}", *[""] * (len(rows[0]) - 2)])
            continue
        kind = ", ".join(filter(None, [role, column_note(column)]))
        width = [f"{widths[name]:.3g}" if name in widths else ""] if widths else []
        rows.append([name, kind, count(column["missing"]), figure(round(importance[name], 4)), *width])
    for name in (each["name"] for each in model["histories"]):
        rows.append([name, "made from earlier rows", "", figure(round(importance[name], 4)), *[""] * bool(widths)])
    return rows


def word_rows(model: Description) -> Rows:
    """Return the table of the words that favour each class, in each text column."""
    rows = [
        [column["name"], label, ", ".join(words)]
        for column in model["columns"]
        for label, words in column.get("words", {}).items()
        if words
    ]
    return [["text", "class", "words that favour it"], *rows]


def model_report(model: Description) -> str:
    screen = Screen()
    screen.say(model_headline(model), "bold")
    for heading, fact in provenance_facts(model).items():
        screen.say(f"{heading}: {fact}")
    for line in [holding_text(model), *held_out_text(model)]:
        screen.say(line)
    columns = column_rows(model)
    screen.listing(columns, 56, 2)
    screen.say()
    screen.say(IMPORTANCE)
    if "width" in columns[0]:
        screen.say("Width is the learned bandwidth in scaled units: a wide one fades the column out.")
    header, *rows = word_rows(model)
    if rows:
        screen.say()
        rows = [
            [shortened(name, 16), shortened(label, 16), shortened(words, max(12, screen.width - 36))]
            for name, label, words in rows
        ]
        screen.show(table(header, rows, left=3))
    screen.listing(prior_rows(model), 24)
    screen.say()
    for title, head in (model.get("tags") or {"Members and their weights": model}).items():
        _members(screen, title, head["members"])
    if "members_later" in model:
        screen.say()
        _members(screen, f"Where {model['period']['column']} lies outside the training period", model["members_later"])
    return screen.text()


def _members(screen: Screen, title: str, members: list[Description]) -> None:
    screen.say(title, "bold")
    if not members:
        screen.say("every training row has this tag, so it is always answered")
    for member in members:
        screen.say(f"{member['weight']:.2f} {member['name']}: {settings_text(member)}")
        if factors := member["settings"].get("factors"):
            screen.say(f"     bandwidth factors from {min(factors):.4g} to {max(factors):.4g}")
