"""This module makes the part of the model card that says where the model should not be trusted."""

from kdeclf.messages.wording import listed, quoted
from kdeclf.model.model import Model
from kdeclf.reports.card_results import Results
from kdeclf.reports.pages import Item, Prose
from kdeclf.reports.screen import cell_value, percent
from kdeclf.reports.summary import Description
from kdeclf.rows.split import Scheme

FEW_ROWS = 30
"""A share that is measured on fewer rows than this may be off by 20 percentage points."""
WIDE_INTERVAL = 0.1


def main_caveats(description: Description) -> list[str]:
    """Return the cautions that must be read with the result, because they may make it worthless."""
    leaks = [finding["column"] for finding in description["findings"] if finding["code"] == "leak"]
    if not leaks:
        return []
    return [
        f"Caution: the answer is nearly given away by {listed(leaks)}. "
        "If that is only known after the outcome, the model will do far worse in use than in its test."
    ]


def limits_section(model: Model, description: Description, results: Results) -> list[Item]:
    """Return the section that lists this model's own limits, and then those of every model."""
    limits = [
        *main_caveats(description),
        *_of_the_test(model, results),
        *_of_time(description, results),
        *_of_probabilities(model),
        "It knows only rows like those that it learned from, and it repeats any bias in their answers. "
        "The command kdeclf drift shows whether new rows differ.",
        "This page does not show whether groups of people are treated alike. For that, ask for kdeclf evaluate --by.",
        "The plots show what the model does, and not what causes what.",
        _privacy(model),
    ]
    return [Prose("Limits", [], limits)]


def _of_the_test(model: Model, results: Results) -> list[str]:
    """Return a sentence for each weakness of the held-out test, or of the model in that test."""
    limits = [
        f"For {rows}, no threshold meets the goal, so the model refuses to answer them."
        for rows in results.out_of_reach
    ]
    tested = {tag: record.rows_of(1) for tag, record in results.by_tag.items()}
    missed = [tag for tag, record in results.by_tag.items() if record.recall(1) == 0]
    if untested := [head.classes[1] for head in model.heads if results.by_tag and head.classes[1] not in tested]:
        limits.append(f"The figures leave out {listed(untested)}, which could not be tested.")
    for record in results.by_kind[:1]:
        tested = {name: record.rows_of(label) for label, name in enumerate(model.labels)}
        low, high = record.interval
        if low <= (record.rate(model.majority) or 0):
            aim = " With a threshold, judge it by what it finds instead." if record.threshold is not None else ""
            limits.append(f"It was not clearly right more often than the commonest answer alone would be.{aim}")
        if high - low > WIDE_INTERVAL:
            limits.append(f"The test was small. It may really be right {percent(low)} to {percent(high)} of the time.")
        missed = [name for label, name in enumerate(model.labels) if record.recall(label) == 0]
        for other in results.by_kind[1:]:
            if other.interval[1] < low:
                limits.append(f"On {results.called(other)} it was right only {percent(other.accuracy)} of the time.")
    if missed:
        limits.append(f"It found no row of {listed(missed)} in the test.")
    if barely_tested := [name for name, rows in tested.items() if rows < FEW_ROWS]:
        limits.append(
            f"The figures for {listed(barely_tested)} are rough, since under {FEW_ROWS} such rows were tested."
        )
    records = [*results.by_kind[:1], *results.by_tag.values()]
    if any(record.held.optimistic for record in records):
        limits.append(
            "The test rows also tuned the model, so the figures may flatter it. kdeclf cv is a stricter test."
        )
    elif records and (model.target.recall or model.target.precision):
        limits.append("The test rows also set the threshold, so new rows may fall a little short of its goal.")
    return limits


def _of_time(description: Description, results: Results) -> list[str]:
    """Return sentences on how the model may fare as time passes."""
    limits = []
    records = [*results.by_kind, *results.by_tag.values()]
    if not (results.out_of_reach or any(record.held.scheme == Scheme.FORWARD for record in records)):
        limits.append("It was not tested on rows from a later time. If things change, it may do worse than here.")
    elif period := description.get("period"):
        limits.append(
            f"It knows nothing that happened after {cell_value(period['to'])}, by {quoted(period['column'])}."
        )
    if keys := [history["key"] for history in description["histories"]]:
        limits.append(f"The history of each {listed(keys)} grows stale, unless kdeclf update adds the new rows.")
    return limits


def _of_probabilities(model: Model) -> list[str]:
    if model.calibrated:
        return []
    return ["Its probabilities were not calibrated, so a stated 90% may come true far more or less often than that."]


def _privacy(model: Model) -> str:
    if model.min_rows:
        return (
            f"The model was made to be shared. It holds no row, and each part rests on at least {model.min_rows} rows."
        )
    return "The model file holds training rows, and this page may show some of their values. Guard both like the table."
