"""drift's report."""

from textwrap import wrap

from rich.cells import cell_len
from rich.text import Text

from kdeclf.messages.wording import counted, escape_controls
from kdeclf.operations.metrics import Figures
from kdeclf.reports.scores import Rows
from kdeclf.reports.screen import Cell, Screen, figure, shortened, table


def drift_lead(figures: Figures) -> list[str]:
    drifted, columns = figures["drifted_columns"], counted(len(figures["columns"]), "column")
    accuracy = figures["expected_accuracy"]
    caveat = ", which drift makes unreliable" * bool(drifted)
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
    usual = figures["predicted_shares_in_training"] or {}
    rows = [[label, figure(share), figure(usual.get(label))] for label, share in figures["predicted_shares"].items()]
    return [["class", "share of answers", "in training"], *rows]


def drift_report(figures: Figures) -> str:
    screen, (headline, detail) = Screen(), drift_lead(figures)
    screen.say(headline, "bold")
    screen.say(detail)
    screen.say()
    header, *rows = drift_rows(figures)
    names = [shortened(row[0], max(12, screen.width // 3)) for row in rows]
    room = max(20, screen.width - max(6, *map(cell_len, names)) - 12)
    changes = [Text("\n".join(wrap(escape_controls(row[1]), room))) for row in rows]
    cells: list[list[Cell]] = [[name, change, row[2]] for name, change, row in zip(names, changes, rows, strict=True)]
    screen.show(table(header, cells, left=2))
    screen.say()
    header, *rows = answer_rows(figures)
    screen.show(table(header, [[screen.label(label, 34), *rest] for label, *rest in rows]))
    return screen.text()
