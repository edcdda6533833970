"""This module makes the model card, the one page that a reviewer needs. Each section starts with plain sentences."""

from collections.abc import Sequence
from itertools import islice

from kdeclf.errors import OptionError
from kdeclf.messages.wording import counted, listed, option, quoted
from kdeclf.model.decisions import Decider
from kdeclf.model.model import Model
from kdeclf.model.policy import Policy
from kdeclf.operations.track_record import track_record
from kdeclf.reports.axes import plottable
from kdeclf.reports.canvas import class_colours
from kdeclf.reports.card_findings import findings_section
from kdeclf.reports.card_limits import limits_section, main_caveats
from kdeclf.reports.card_results import Results, rows_called
from kdeclf.reports.effects import column_effects, effect_plot, shown_labels
from kdeclf.reports.model import IMPORTANCE, column_rows, prior_rows, provenance_facts, word_rows
from kdeclf.reports.model_plots import density_plot
from kdeclf.reports.page_files import Page
from kdeclf.reports.pages import LEADING_FEATURES, Item, Listing, Prose, page_of, with_id
from kdeclf.reports.regions import regions_plot
from kdeclf.reports.screen import cell_value, percent
from kdeclf.reports.summary import Description, held_out_text, settings_text
from kdeclf.rows.split import RowKind
from kdeclf.tables.frames import IN_MEMORY
from kdeclf.tables.names import match_names

SMALLEST_SHARE = 0.01
"""A column with less of the importance is not a main one."""


def chosen_axes(model: Model, wanted: Sequence[str]) -> list[str]:
    """Return the columns that were asked for as axes, as the model spells them."""
    names = plottable(model)
    position_of = match_names(wanted, names)
    if len(set(position_of.values())) != len(wanted) or len(wanted) > 2:
        raise OptionError(f"{option('axes')} takes one or two of the model's columns: {listed(names, 30)}.")
    return [names[position_of[name]] for name in wanted]


def card_page(title: str, model: Model, description: Description, axes: list[str]) -> Page:
    """Return the model's card.

    `description` is what `inspect_model` gives, and `axes` may name the regions' columns.
    """
    decider = Decider(model, Policy())
    results = Results(decider, description)
    kind = _kind_to_draw(decider)
    drawable = set(plottable(model))
    # A key's levels are names, often of people, and a plot of a dozen of them would say little.
    drawable.discard(description["key"])
    leading = [name for name in description["importance"] if name in drawable][:LEADING_FEATURES]
    rule, exhibits = results.decision_rule()
    rule += _promises(description)
    if axes or leading:
        head = decider.heads[shown_labels(decider)[0] if model.has_tags else 0]
        exhibits.append(regions_plot(model, head, kind, axes or leading[:2]))
        rule += _drawn_for(model, description, kind)
    sections: list[Sequence[Item]] = [
        _purpose_section(model, description),
        findings_section(model, description),
        results.test_section(),
        [Prose("How it decides", rule), *exhibits],
        _effects_section(decider, description, kind, drawable | {each.name for each in model.schema.histories}),
        limits_section(model, description, results),
        _provenance_section(description),
        _technical_section(description),
        [] if model.has_tags else [density_plot(model, name) for name in leading],
    ]
    lead = [_purpose(description), *results.verdict(), *main_caveats(description)]
    return page_of(with_id(title, description["model_id"]), lead, sections)


def _kind_to_draw(decider: Decider) -> RowKind:
    """Return the kind of row that the plots are about.

    It is the kind on which importance is measured, or familiar rows if that kind has no track record.
    """
    model = decider.model
    kind = RowKind.LATER if model.schema.histories else model.leading_kind
    return kind if all(track_record(head, kind) for head in decider.heads) else RowKind.FAMILIAR


def _drawn_for(model: Model, description: Description, kind: RowKind) -> list[str]:
    """Return a sentence on which rows the plots are about, if the model answers several kinds in different ways."""
    if len(model.head.blends) == 1:
        return []
    return [f"What is drawn here is for {rows_called(model.head.kind_for(kind), model, description)}."]


def _promises(description: Description) -> list[str]:
    """Return a sentence for each way in which the probability is guaranteed to move."""
    if not (promise := description.get("one_way")):
        return []
    subject = f"For any row, the probability of {quoted(promise['positive'])}"
    ways = {"falls": promise["rising"], "rises": promise["falling"]}
    return [
        f"{subject} never {way} with a higher value of {listed(names, 30)}." for way, names in ways.items() if names
    ]


def _purpose(description: Description) -> str:
    label = quoted(description["label"])
    names = description["classes"]
    if "tags" in description:
        return f"This model predicts {label}. It gives each row any number of {len(names)} tags: {listed(names)}."
    return f"This model predicts {label}. It gives each row one of {len(names)} answers: {listed(names)}."


def _purpose_section(model: Model, description: Description) -> list[Item]:
    used = model.schema.used_names
    sentences = [f"It learned from {counted(round(description['rows']), 'row')}{_sources(description)}."]
    if weight := model.schema.roles.weight:
        sentences.append(f"Rows count by their weights in {quoted(weight)}, here and in every figure below.")
    if period := description.get("period"):
        sentences.append(
            f"Their {quoted(period['column'])} runs from {cell_value(period['from'])} to {cell_value(period['to'])}."
        )
    reads = [f"It reads {counted(len(used), 'column')}: {listed(used, 30)}."]
    if keys := [history["key"] for history in description["histories"]]:
        reads.append(f"For a later row, it also looks up the earlier training rows with the same {listed(keys)}.")
    reads.append("It answers by how much a row resembles the training rows of each answer.")
    counts = description["class_counts"]
    rows = [[name, f"{counts[name]:,.0f}", percent(counts[name] / description["rows"])] for name in counts]
    header = ["tag" if model.has_tags else "answer", "rows", "share"]
    classes = Listing("The training rows", [header, *rows], colours=class_colours(len(rows)))
    return [Prose("What it learned from", [" ".join(sentences), " ".join(reads)]), classes]


def _sources(description: Description) -> str:
    """Return the words that say where the training rows came from, if the model knows."""
    files = description["training_files"]
    if files == [IN_MEMORY]:
        return " that were passed in Python"
    return f" in {listed(files)}" if files else ""


def _effects_section(decider: Decider, description: Description, kind: RowKind, drawable: set[str]) -> list[Item]:
    title = "How the main columns move the probability"
    model = decider.model
    rises = {name: rise for name, rise in description["importance"].items() if rise > 0}
    shares = {name: rise / sum(rises.values()) for name, rise in rises.items()}
    main = [name for name, share in islice(shares.items(), LEADING_FEATURES) if share >= SMALLEST_SHARE]
    if not main:
        return [Prose(title, ["No column was seen to help the answers."])]
    ranking = ", ".join(f"{quoted(name)} ({percent(shares[name])})" for name in main)
    paragraphs = [
        f"The model relies most on {ranking}. "
        "Each column was shuffled in turn, and these are their shares of the harm that this did to the answers."
    ]
    drawn = [name for name in main if name in drawable]
    effects = column_effects(decider, kind, drawn) if drawn else []
    if effects:
        how = (
            "For each plot, one column was set to the same value in many rows, and their probabilities were "
            "averaged. The other columns stayed as they were. A single row may move more, or the other way."
        )
        paragraphs.append(" ".join([how, *_drawn_for(model, description, kind)]))
    if others := [name for name in main if name not in drawable]:
        paragraphs.append(f"There is no plot of {listed(others)}, whose values are too many to draw.")
    highest = max((curve.max() for effect in effects for curve in effect.probabilities.values()), default=1.0)
    section: list[Item] = [Prose(title, paragraphs)]
    section += [effect_plot(effect, model.labels, max(0.001, min(1.0, 1.1 * highest))) for effect in effects]
    if len(words := word_rows(description)) > 1:
        section.append(Listing("Telling words", words, text_columns=3))
    return section


def _provenance_section(description: Description) -> list[Item]:
    facts = [[heading, fact] for heading, fact in provenance_facts(description).items()]
    sentence = "The id stands for this very model. Reports that it makes carry the same id."
    return [Prose("Where it came from", [sentence]), Listing("Provenance", [["item", "value"], *facts], text_columns=2)]


def _technical_section(description: Description) -> list[Item]:
    figures = [line.strip() for line in held_out_text(description)]
    opening = f"The backend is {description['backend']}. These are its held-out figures."
    if "tags" not in description:
        opening += " Their accuracy is that of the likeliest class, before any threshold or chosen priors."
    section: list[Item] = [
        Prose("For the specialist", [opening, *figures]),
        Listing("Columns", column_rows(description), text_columns=2, caption=IMPORTANCE),
        Listing("Priors", prior_rows(description)),
    ]
    members = [
        [each["name"] + suffix, settings_text(each), f"{each['weight']:.2f}"]
        for key, suffix in (("members", ""), ("members_later", ", for later rows"))
        for each in description.get(key, [])
    ]
    if members:
        section.append(Listing("Members", [["member", "settings", "weight"], *members], text_columns=2))
    return section
