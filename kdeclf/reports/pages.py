"""Self-contained HTML pages."""

from dataclasses import dataclass, field
from importlib.resources import files

from jinja2 import Environment

from kdeclf.messages.wording import escape_controls
from kdeclf.model.model import Model
from kdeclf.operations.metrics import Figures, Scorecard
from kdeclf.reports.axes import has_axis
from kdeclf.reports.canvas import Plot, class_colours
from kdeclf.reports.model import IMPORTANCE, column_rows, model_headline, origin, prior_rows, word_rows
from kdeclf.reports.model_plots import density_plot, regions_plot
from kdeclf.reports.score_plots import confusion_plot, probability_plots
from kdeclf.reports.scores import Rows, class_rows, further_tables, headline, overall_rows, ranking_rows
from kdeclf.reports.summary import Description, held_out_text, settings_text

LEADING_FEATURES = 6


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


def score_page(title: str, figures: Figures, card: Scorecard, ranking: dict[str, Figures] | None = None) -> str:
    sections: list[list[Listing | Plot]] = [[Listing("Backends", ranking_rows(ranking))]] if ranking else []
    sections += [
        [Listing("Overall", overall_rows(figures)), confusion_plot(figures)],
        [Listing("Per class", class_rows(figures), colours=class_colours(card.known))],
        [Listing(name, rows) for name, rows in further_tables(figures).items()],
        [*probability_plots(card, figures)],
    ]
    return _page(title, [headline(figures)], sections)


def model_page(title: str, model: Model, description: Description) -> str:
    plottable = {feature.name for feature in model.schema.used if has_axis(feature)}
    leading = [name for name in description["importance"] if name in plottable][:LEADING_FEATURES]
    members = [[each["name"], settings_text(each), f"{each['weight']:.2f}"] for each in description["members"]]
    sections: list[list[Listing | Plot]] = [
        [
            Listing("Classes", prior_rows(description), colours=class_colours(len(model.classes))),
            *([regions_plot(model, leading[:2])] if leading else []),
        ],
        [density_plot(model, name) for name in leading],
        [Listing("Words", words, text_columns=3)] if len(words := word_rows(description)) > 1 else [],
        [Listing("Members", [["member", "settings", "weight"], *members], text_columns=2)],
        [Listing("Columns", column_rows(description), text_columns=2, caption=IMPORTANCE)],
    ]
    return _page(
        title, [model_headline(description), origin(description), *held_out_text(description["held_out"])], sections
    )
