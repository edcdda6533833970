"""This module assembles self-contained HTML pages from prose, tables and plots."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from itertools import islice

from jinja2 import Environment

from kdeclf.messages.wording import escape_controls
from kdeclf.model.model import Model
from kdeclf.operations.describe import importances
from kdeclf.operations.drift import Drift
from kdeclf.reports.budget import gain_rows
from kdeclf.reports.canvas import Plot, class_colours
from kdeclf.reports.compare import comparison_lead, comparison_tables
from kdeclf.reports.drift import answer_rows, drift_lead, drift_rows, shares_remark
from kdeclf.reports.drift_plots import overlay_plot
from kdeclf.reports.gains_plot import gains_plot
from kdeclf.reports.page_files import Page
from kdeclf.reports.score_plots import confusion_plot, probability_plots
from kdeclf.reports.scores import (
    LARGEST_GRID,
    class_rows,
    confused_rows,
    further_tables,
    headline,
    opening,
    overall_rows,
    pooling_remark,
    ranking_rows,
)
from kdeclf.reports.screen import Rows
from kdeclf.statistics.metrics import Figures
from kdeclf.statistics.tag_scores import Card, TagCard

LEADING_FEATURES = 6
MOST_OVERLAYS = 30


@dataclass(frozen=True)
class Listing:
    """A listing is a table on a page. Its first `text_columns` hold text, and the rest hold numbers."""

    title: str
    rows: Rows
    text_columns: int = 1
    colours: list[str] = field(default_factory=list)
    caption: str = ""


@dataclass(frozen=True)
class Prose:
    """Prose is a heading and its paragraphs, across the whole page."""

    title: str
    paragraphs: list[str]
    points: list[str] = field(default_factory=list)
    """These follow as a list with bullets."""


Item = Prose | Listing | Plot


def page_of(title: str, lead: list[str], sections: Sequence[Sequence[Item]]) -> Page:
    """Return the page of these sections, without the empty ones."""
    environment = Environment(
        autoescape=True, finalize=lambda value: escape_controls(str(value)), trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(files("kdeclf.reports").joinpath("page.html").read_text("utf-8"))
    html = template.render(title=title, lead=lead, sections=list(filter(None, sections)))
    return Page(title, html, [item for section in sections for item in section if isinstance(item, Plot)])


def with_id(title: str, model_id: str | None) -> str:
    """Return the title of a page, followed by the id of the model that it is about."""
    return f"{title} (model {model_id})" if model_id else title


def score_page(
    title: str,
    figures: Figures,
    card: Card,
    ranking: Figures | None = None,
    model: Model | None = None,
    warnings: Sequence[str] = (),
) -> Page:
    """Return the page of `evaluate` or `cv`.

    `ranking` adds a table of backends, and `model` one of its main columns.
    """
    title = with_id(title, figures.get("model_id"))
    lead = [*opening(figures), *([figures["validation"]["summary"]] if "validation" in figures else [])]
    lead += [f"Warning: {text}" for text in warnings]
    rises = {name: rise for name, rise in importances(model).items() if rise > 0} if model else {}
    shares = [[name, f"{rise / sum(rises.values()):.1%}"] for name, rise in islice(rises.items(), LEADING_FEATURES)]
    how = "By how much worse the answers get on training rows when the column is shuffled. This shows no cause."
    leading = Listing("The columns that matter most", [["column", "share of importance"], *shares], caption=how)
    sections: list[list[Listing | Plot]] = [[leading]] if rises else []
    sections += [[Listing("Backends", ranking_rows(ranking))]] if ranking else []
    overall = Listing("Overall", overall_rows(figures), caption=f"{headline(figures)}. {pooling_remark(figures)}")
    further: list[Listing | Plot] = [Listing(name, rows) for name, rows in further_tables(figures).items()]
    if isinstance(card, TagCard):
        return page_of(title, lead, [*sections, [overall], [Listing("Per tag", class_rows(figures))], further])
    many = card.known > LARGEST_GRID
    sections += [
        [overall, Listing("Largest confusions", confused_rows(figures), 2) if many else confusion_plot(figures)],
        [Listing("Worst classes, by F1", class_rows(figures, worst=True))] if many else [],
        [Listing("Per class", class_rows(figures), colours=class_colours(card.known))],
        further,
        [Listing("Gains by tenths", gain_rows(figures)), gains_plot(figures)] if figures.get("gains") else [],
        [*probability_plots(card, figures)],
    ]
    return page_of(title, lead, sections)


def drift_page(title: str, drift: Drift) -> Page:
    figures = drift.figures
    monitor = drift.monitor
    columns = {pair[0].feature.name: pair for pair in zip(monitor.tallies, monitor.sample.T, strict=True)}
    worst = islice(figures["columns"].items(), MOST_OVERLAYS)
    caption = f"The first {MOST_OVERLAYS} are drawn below." if len(columns) > MOST_OVERLAYS else ""
    changes = Listing("Columns, worst first", drift_rows(figures), 2, caption=caption)
    overlays: list[Listing | Plot] = [overlay_plot(*columns[name], each["change"]) for name, each in worst]
    answers = Listing("Answers and class shares", answer_rows(figures), caption=" ".join(shares_remark(figures)))
    return page_of(with_id(title, figures["model_id"]), drift_lead(figures), [[changes], [answers], overlays])


def comparison_page(title: str, figures: Figures) -> Page:
    title = f"{title} (new model {figures['new_model_id']}, old model {figures['old_model_id']})"
    return page_of(title, [comparison_lead(figures)], [[Listing(*each)] for each in comparison_tables(figures)])
