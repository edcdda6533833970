"""This module makes the report of `drift`."""

import shlex
from textwrap import wrap

from rich.cells import cell_len
from rich.text import Text

from kdeclf.messages.wording import counted, escape_controls
from kdeclf.reports.screen import Cell, Rows, Screen, figure, shortened, table
from kdeclf.statistics.metrics import Figures


def drift_lead(figures: Figures) -> list[str]:
    """Return the report's first two lines: how many columns drifted, and how many rows are novel."""
    drifted = figures["drifted_columns"]
    columns = counted(len(figures["columns"]), "column")
    accuracy = figures["expected_accuracy"]
    caveat = ", which drift makes unreliable" if drifted else ""
    expected = "" if accuracy is None else f"; expected accuracy {accuracy:.3f}{caveat}"
    return [
        f"{counted(figures['rows'], 'row')}: {drifted or 'none'} of {columns} drifted",
        f"{figures['novel_share']:.1%} of rows are novel, where about 1% is usual{expected}",
    ]


def drift_rows(figures: Figures) -> Rows:
    columns = figures["columns"].items()
    rows = [[name, each["change"] or "no drift", figure(each["distance"], 2)] for name, each in columns]
    return [["column", "what changed", "distance"], *rows]


def answer_rows(figures: Figures) -> Rows:
    """Return the table of each class's or tag's share of the answers, now and in training."""
    usual = figures["predicted_shares_in_training"] or {}
    if not figures["class_shares"]:
        rows = [[tag, figure(share), figure(usual.get(tag))] for tag, share in figures["predicted_shares"].items()]
        return [["tag", "share of rows", "in training"], *rows]
    rows = [["class", "share of answers", "in training", "estimated", "95% interval"]]
    for label, each in figures["class_shares"].items():
        shares = (figures["predicted_shares"][label], usual.get(label), each["value"])
        rows.append([label, *map(figure, shares), f"{figure(each['low'])} to {figure(each['high'])}"])
    return rows


def shares_remark(figures: Figures) -> list[str]:
    """Return a caveat on the estimated class shares, and the `--priors` flag that applies them.

    The flag gives each class at least half a row, so that none is ruled out. Without shares, both texts are empty.
    """
    if not figures["class_shares"]:
        return ["", ""]
    text = "The estimated shares assume that only the class mix has changed, and not how each class looks. "
    if figures["drifted_columns"]:
        text += "Columns drifted: any cause but a new mix makes the shares doubtful. "
    if figures["expected_accuracy"] is None:
        text += "The model is not calibrated, which makes the shares doubtful. "
    shares = {label: max(each["value"], 0.5 / figures["rows"]) for label, each in figures["class_shares"].items()}
    items = (f"{label}={share / sum(shares.values()):.4g}" for label, share in shares.items())
    cells = ('"' + item.replace('"', '""') + '"' if {",", '"'} & set(item) else item for item in items)
    return [text + "To predict with them:", f"--priors {shlex.quote(','.join(cells))}"]


def drift_report(figures: Figures) -> str:
    screen = Screen()
    headline, detail = drift_lead(figures)
    screen.say(headline, "bold")
    screen.say(detail)
    screen.say()
    header, *rows = drift_rows(figures)
    names = [shortened(row[0], max(12, screen.width // 3)) for row in rows]
    room = max(20, screen.width - max(6, *map(cell_len, names)) - 12)
    changes = [Text("\n".join(wrap(escape_controls(row[1]), room))) for row in rows]
    cells: list[list[Cell]] = [[name, change, row[2]] for name, change, row in zip(names, changes, rows, strict=True)]
    screen.show(table(header, cells, left=2))
    screen.listing(answer_rows(figures), 60)
    remark, flag = shares_remark(figures)
    screen.say(remark)
    screen.show(Text(escape_controls(flag)))
    return screen.text()
