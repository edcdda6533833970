"""Self-contained HTML pages."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from itertools import islice

from jinja2 import Environment

from kdeclf.errors import OptionError
from kdeclf.messages.wording import escape_controls, listed
from kdeclf.model.model import Model
from kdeclf.operations.describe import inspect_model
from kdeclf.operations.drift import Drift
from kdeclf.reports.axes import plottable
from kdeclf.reports.budget import gain_rows
from kdeclf.reports.canvas import Plot, class_colours
from kdeclf.reports.compare import comparison_lead, comparison_tables
from kdeclf.reports.drift import answer_rows, drift_lead, drift_rows, shares_remark
from kdeclf.reports.drift_plots import overlay_plot
from kdeclf.reports.gains_plot import gains_plot
from kdeclf.reports.model import IMPORTANCE, column_rows, model_headline, origin, prior_rows, word_rows
from kdeclf.reports.model_plots import density_plot, regions_plot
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
from kdeclf.reports.summary import Description, held_out_text, holding_text, settings_text
from kdeclf.statistics.metrics import Figures
from kdeclf.statistics.tag_scores import Card, TagCard
from kdeclf.tables.names import match_names

LEADING_FEATURES = 6
MOST_OVERLAYS = 30


@dataclass(frozen=True)
class Listing:
    title: str
    rows: Rows
    text_columns: int = 1
    colours: list[str] = field(default_factory=list)
    caption: str = ""


def _page(title: str, lead: list[str], sections: list[list[Listing | Plot]]) -> str:
    environment = Environment(
        autoescape=True, finalize=lambda value: escape_controls(str(value)), trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(files("kdeclf.reports").joinpath("page.html").read_text("utf-8"))
    return template.render(title=title, lead=lead, sections=list(filter(None, sections)))


def score_page(
    title: str,
    figures: Figures,
    card: Card,
    ranking: Figures | None = None,
    model: Model | None = None,
    warnings: Sequence[str] = (),
) -> str:
    lead = [*opening(figures), *([figures["validation"]["summary"]] if "validation" in figures else [])]
    lead += [f"Warning: {text}" for text in warnings]
    rises = {name: rise for name, rise in inspect_model(model)["importance"].items() if rise > 0} if model else {}
    shares = [[name, f"{rise / sum(rises.values()):.1%}"] for name, rise in islice(rises.items(), LEADING_FEATURES)]
    how = "By how much worse the answers get on training rows when the column is shuffled. This shows no cause."
    leading = Listing("The columns that matter most", [["column", "share of importance"], *shares], caption=how)
    sections: list[list[Listing | Plot]] = [[leading]] if rises else []
    sections += [[Listing("Backends", ranking_rows(ranking))]] if ranking else []
    overall = Listing("Overall", overall_rows(figures), caption=f"{headline(figures)}. {pooling_remark(figures)}")
    further: list[Listing | Plot] = [Listing(name, rows) for name, rows in further_tables(figures).items()]
    if isinstance(card, TagCard):
        return _page(title, lead, [*sections, [overall], [Listing("Per tag", class_rows(figures))], further])
    many = card.known > LARGEST_GRID
    sections += [
        [overall, Listing("Largest confusions", confused_rows(figures), 2) if many else confusion_plot(figures)],
        [Listing("Worst classes, by F1", class_rows(figures, worst=True))] if many else [],
        [Listing("Per class", class_rows(figures), colours=class_colours(card.known))],
        further,
        [Listing("Gains by tenths", gain_rows(figures)), gains_plot(figures)] if figures.get("gains") else [],
        [*probability_plots(card, figures)],
    ]
    return _page(title, lead, sections)


def drift_page(title: str, drift: Drift) -> str:
    figures = drift.figures
    monitor = drift.monitor
    columns = {pair[0].feature.name: pair for pair in zip(monitor.tallies, monitor.sample.T, strict=True)}
    worst = islice(figures["columns"].items(), MOST_OVERLAYS)
    caption = f"The first {MOST_OVERLAYS} are drawn below." * (len(columns) > MOST_OVERLAYS)
    changes = Listing("Columns, worst first", drift_rows(figures), 2, caption=caption)
    overlays: list[Listing | Plot] = [overlay_plot(*columns[name], each["change"]) for name, each in worst]
    answers = Listing("Answers and class shares", answer_rows(figures), caption=" ".join(shares_remark(figures)))
    return _page(title, drift_lead(figures), [[changes], [answers], overlays])


def comparison_page(title: str, figures: Figures) -> str:
    return _page(title, [comparison_lead(figures)], [[Listing(*each)] for each in comparison_tables(figures)])


def chosen_axes(model: Model, wanted: Sequence[str]) -> list[str]:
    names = plottable(model)
    found = match_names(wanted, names)
    if len(set(found.values())) != len(wanted) or len(wanted) > 2:
        raise OptionError(f"--axes takes one or two of the model's columns: {listed(names, 30)}.")
    return [names[found[name]] for name in wanted]


def model_page(title: str, model: Model, description: Description, axes: list[str]) -> str:
    names = set(plottable(model))
    leading = [name for name in description["importance"] if name in names and not model.has_tags][:LEADING_FEATURES]
    members = [
        [each["name"] + suffix, settings_text(each), f"{each['weight']:.2f}"]
        for key, suffix in (("members", ""), ("members_later", ", for later rows"))
        for each in description.get(key, [])
    ]
    sections: list[list[Listing | Plot]] = [
        [
            Listing("Columns", column_rows(description), text_columns=2, caption=IMPORTANCE),
            Listing("Classes", prior_rows(description), colours=class_colours(len(description["classes"]))),
        ],
        [Listing("Words", words, text_columns=3)] if len(words := word_rows(description)) > 1 else [],
        [regions_plot(model, axes or leading[:2])] if leading else [],
        [density_plot(model, name) for name in leading],
        [Listing("Members", [["member", "settings", "weight"], *members], text_columns=2)],
    ]
    lead = [model_headline(description), origin(description), holding_text(description), *held_out_text(description)]
    return _page(title, lead, sections)
