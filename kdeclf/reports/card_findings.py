"""This module makes the part of the model card that says what the fit found in its table."""

from collections import Counter, defaultdict

from kdeclf.columns.column import Role
from kdeclf.infer.finding import COPIES
from kdeclf.infer.kinds import KIND
from kdeclf.messages.wording import listed, quoted
from kdeclf.model.model import Model
from kdeclf.reports.pages import Item, Listing, Prose
from kdeclf.reports.summary import REASONS, Description, is_left_out

KINDS = {
    Role.NUMERIC: "numbers",
    Role.CATEGORICAL: "categories",
    Role.TIMESTAMP: "dates",
    Role.GROUP: "names",
    Role.TIME: "times of day",
    Role.DURATION: "durations",
    Role.VECTOR: "vectors",
}
"""These are plain words for what a column is read as, where its role is not plain enough."""
SENTENCES = {
    "numbers-as-names": "The numbers in {} are names, and not amounts.",
    "leak": "{} nearly gives the answer away.",
    "clock": "{} puts the rows in order of time.",
    "group": "Rows with the same {} belong together.",
    "key": "Knowing {} tells much about the answer by itself.",
    "history": "Earlier rows with the same {} help to predict later ones.",
    "order": "Rows that stand near each other in the file belong together.",
    COPIES: "Some rows are copies of others, or nearly so.",
    "idle": "Nothing about the answer was learned from {}.",
    "merged-spellings": "Different spellings of one thing were merged in {}.",
    "twin-classes": "Some answers in {} may be spellings of one answer, but were kept apart.",
    "wild-cell": "An extreme value in {} distorts the scale.",
    "withheld": "To protect people, {} was left out.",
    "blurred": "To protect people, rare values of {} were blurred.",
}
"""These are plain sentences for findings, by their codes. Any other finding is told in its own words."""


def findings_section(model: Model, description: Description) -> list[Item]:
    """Return the section on what was found, which columns were left out, and which had empty cells."""
    findings = [finding for finding in description["findings"] if finding["code"] != KIND]
    nothing = "The fit reported nothing unusual."
    if model.earlier_id:
        nothing = "The release that fitted this model kept no list of what it found."
    paragraphs = [
        _kinds(description),
        " ".join(dict.fromkeys(map(_sentence, findings))) or nothing,
        _left_out(description),
        _gaps(description),
    ]
    section: list[Item] = [Prose("What was found in the table", list(filter(None, paragraphs)))]
    if findings:
        rows = [[each["column"] or "(whole rows)", each["evidence"], each["flag"] or ""] for each in findings]
        section.append(Listing("The evidence", [["column", "evidence", "flag to change it"], *rows], text_columns=3))
    return section


def _sentence(finding: Description) -> str:
    column = quoted(finding["column"]) if finding["column"] else "the table"
    if template := SENTENCES.get(finding["code"]):
        return template.format(column)
    return f"About {column}: {finding['found']}."


def _kinds(description: Description) -> str:
    kept = (column for column in description["columns"] if not is_left_out(column))
    used = Counter(column["role"] for column in kept if column.get("informative") is not False)
    parts = [
        f"{number} {'holds' if number == 1 else 'hold'} {KINDS.get(role, role)}" for role, number in used.most_common()
    ]
    return f"Of the columns in use, {', '.join(parts)}."


def _left_out(description: Description) -> str:
    by_reason = defaultdict(list)
    for column in filter(is_left_out, description["columns"]):
        by_reason[REASONS[Role(column["role"])]].append(column["name"])
    parts = [f"{listed(names)} ({reason})" for reason, names in by_reason.items()]
    return f"The model does not use {'; '.join(parts)}." if parts else ""


def _gaps(description: Description) -> str:
    """Return a sentence on the features that had empty cells, or "" if none had."""
    gappy = [column for column in description["columns"] if column["missing"] and not is_left_out(column)]
    if not gappy:
        return ""
    names = [column["name"] for column in sorted(gappy, key=lambda column: -column["missing"])]
    return f"Some cells were empty in {listed(names)}. Those rows were kept."
