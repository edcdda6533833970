"""This module makes the tables of `--best` and of the gains by tenths."""

from kdeclf.messages.wording import counted
from kdeclf.reports.screen import Rows, count, figure
from kdeclf.statistics.metrics import Figures


def best_tables(figures: Figures) -> dict[str, Rows]:
    """Return the table of `--best` under its title, or nothing without that flag."""
    if "best" not in figures:
        return {}
    best = figures["best"]
    rows = [
        ["figure", "reached", "expected", "at random"],
        ["hits", count(best["hits"]), figure(best["expected_hits"], 1), figure(best["random_hits"], 1)],
        ["lift", figure(best["lift"], 2), figure(best["expected_lift"], 2), figure(1, 2)],
    ]
    if "value" in best:
        rows.append(["value", *(f"{best[key]:,.2f}" for key in ("value", "expected_value", "random_value"))])
    title = f"The best {counted(best['rows'], 'row')} for {best['positive']}"
    if "value" in best:
        title += ", by expected value"
    if best["tied_rows"]:
        title += f" ({count(best['tied_rows'])} more tied with the last)"
    return {title: rows}


def gain_rows(figures: Figures) -> Rows:
    """Return a line for the likeliest 10% of the rows, 20%, and so on. Only the last column is not cumulative."""
    rows = [["likeliest", "rows", "hits", "of all hits", "lift", "rate in this tenth"]]
    earlier_hits = 0.0
    rows_in_a_tenth = figures["gains"][0]["rows"]
    for each in figures["gains"]:
        rate = max(0.0, each["hits"] - earlier_hits) / rows_in_a_tenth
        sizes = [f"{each[key]:,.1f}".removesuffix(".0") for key in ("rows", "hits")]
        rows.append([f"{each['share']:.0%}", *sizes, f"{each['recall']:.1%}", figure(each["lift"], 2), f"{rate:.1%}"])
        earlier_hits = each["hits"]
    return rows
