"""This module writes the plain sentences that end a fit: what to expect, on which rows, and what to check.

They are made from the model's description, which is the dict that `fit --json` prints.
"""

from typing import Any, NamedTuple

from kdeclf.messages.wording import listed, quoted

Description = dict[str, Any]
WIDE_INTERVAL = 0.1
"""An accuracy whose interval is wider than this is given with its interval."""
LEAST_GAIN = 0.02
"""An accuracy must differ by this much from another for the two to be worth telling apart."""
USELESS_AUC = 0.6
"""A model with a lower ROC AUC than this ranks rows hardly better than guessing does."""


class _Kind(NamedTuple):
    """This is a kind of new row, in words that can follow "on", with its held-out figures."""

    words: str
    figures: Description


def outlook(model: Description) -> list[str]:
    """Return two or three sentences on what to expect of the model, starting with its main held-out figure."""
    tested = model["validation"]
    if "tags" in model:
        sentences = _of_tags(model)
    elif "accuracy" not in tested:
        return ["The table has too few rows to test the model on, so its accuracy is unknown."]
    elif model.get("expected"):
        sentences = _of_threshold(model)
    else:
        sentences = _of_accuracy(model)
    return [*sentences, *_what_to_check(model)[:1]]


def rounded_percent(share: float) -> str:
    """Return a share as a round percentage. It is 0% or 100% only if it is exactly that.

    >>> [rounded_percent(share) for share in (0.8349, 0.9962, 0.99999, 1.0, 0.004)]
    ['83%', '99.6%', '99.9%', '100%', '0.4%']
    """
    if share in (0, 1) or 0.01 <= share <= 0.99:
        return f"{share:.0%}"
    return f"{min(max(share, 0.001), 0.999):.1%}"


def tested_next_period_alone(model: Description) -> bool:
    """Return whether the only rows that were tested forward in time are the next period's."""
    return bool(model["held_out_next"] and not model["held_out_later"])


def _kinds(model: Description) -> list[_Kind]:
    """Return each kind of row that has figures of its own, starting with the one that leads."""
    tested = model["validation"]
    name = tested["group"] or model["key"]
    strangers = f"rows with a new {quoted(name)}" if name else "rows that are unlike any training row"
    known = "".join(f" of a known {quoted(history['key'])}" for history in model["histories"][:1])
    later = f"{'much ' if known else ''}later rows{known}"
    following = f"the next period's rows{known}"
    forward = following if tested_next_period_alone(model) else later
    leading = forward if tested["time"] else strangers if tested["units"] else _familiar_rows(model)
    others = {
        strangers: model["held_out_stranger"],
        later: model["held_out_later"],
        following: model["held_out_next"],
        _familiar_rows(model): model["held_out_familiar"],
    }
    kinds = [_Kind(words, figures) for words, figures in others.items() if figures and words != leading]
    return [_Kind(leading, tested), *sorted(kinds, key=lambda kind: kind.figures["accuracy"])]


def _familiar_rows(model: Description) -> str:
    """Return the words for the rows that are like those of training."""
    conditions = []
    if model["key"]:
        conditions.append(f"with a known {quoted(model['key'])}")
    elif model["held_out_stranger"] or model["validation"]["units"]:
        conditions.append("that are much like a training row")
    if period := model.get("period"):
        conditions.append(
            f"up to {period['to']}" if isinstance(period["to"], str) else "from within the training period"
        )
    return f"rows {' '.join(conditions)}" if conditions else "new rows like these"


def _of_accuracy(model: Description) -> list[str]:
    """Return the sentences for a model that answers the likeliest class."""
    leading, *others = _kinds(model)
    figures = leading.figures
    commonest = quoted(max(model["class_counts"], key=model["class_counts"].get))
    baseline = rounded_percent(figures["baseline_accuracy"])
    expected = f"On {leading.words}, expect it to be right {_how_often(figures)}"
    differing = [kind for kind in others if abs(kind.figures["accuracy"] - figures["accuracy"]) >= LEAST_GAIN]
    if not differing:
        return [f"{expected}.", f"Always answering {commonest} would be right {baseline} of the time."]
    clauses = [f"{rounded_percent(kind.figures['accuracy'])} on {kind.words}" for kind in differing]
    return [f"{expected}, against {baseline} for always answering {commonest}.", f"Expect {_in_a_row(clauses)}."]


def _how_often(figures: Description) -> str:
    """Return an accuracy in words. A perfect test shows only that it is above the low end of its interval."""
    low = rounded_percent(figures["accuracy_low"])
    high = rounded_percent(figures["accuracy_high"])
    if figures["accuracy"] == 1:
        return f"over {low} of the time"
    often = f"about {rounded_percent(figures['accuracy'])} of the time"
    is_wide = figures["accuracy_high"] - figures["accuracy_low"] > WIDE_INTERVAL
    return f"{often} (somewhere from {low} to {high})" if is_wide else often


def _of_threshold(model: Description) -> list[str]:
    """Return the sentences for a model that answers its positive class from a threshold up."""
    kinds = _kinds(model)
    on_later_rows = bool(model["validation"]["time"] and model.get("expected_later"))
    expected = model["expected_later" if on_later_rows else "expected"]
    # Without a threshold of their own for later rows, the figures are those of the kind that comes next.
    kind = next((each for each in kinds if on_later_rows or "later" not in each.words), kinds[0])
    positive = quoted(model["positive"], 30)
    flagged = f"to flag about {rounded_percent(expected['flagged_share'])} of them as {positive}"
    caught = (
        "" if expected["recall"] is None else f", and to catch {rounded_percent(expected['recall'])} of those that are"
    )
    sentences = [f"On {kind.words}, expect it {flagged}{caught}."]
    if expected["precision"] is not None and expected["lift"]:
        usual = expected["precision"] / expected["lift"]
        sentences.append(
            f"About {rounded_percent(expected['precision'])} of the flagged rows will really be {positive}, against "
            f"{rounded_percent(usual)} of all rows."
        )
    return sentences


def _of_tags(model: Description) -> list[str]:
    """Return the sentences for a model of tags."""
    tested = model["validation"]
    rows = "later rows" if tested["time"] else "rows of new groups" if tested["units"] else "new rows like these"
    micro = rounded_percent(tested["micro_f1"])
    macro = rounded_percent(tested["macro_f1"])
    return [
        f"On {rows}, expect its tags to overlap the true ones by about {micro} (micro F1).",
        f"With rare tags counting as much as common ones, the overlap is {macro} (macro F1).",
    ]


def _what_to_check(model: Description) -> list[str]:
    """Return a sentence for each thing that the user should check, the gravest first."""
    tested = model["validation"]
    checks = []
    if leaks := [finding["column"] for finding in model["findings"] if finding["code"] == "leak"]:
        checks.append(
            f"Check that {listed(leaks, 3)} will be known when a row is scored, since it gives the answer away."
        )
    if "accuracy" not in tested:
        return checks
    kinds = [kind.figures for kind in _kinds(model)]
    if all(each["accuracy"] < each["baseline_accuracy"] + LEAST_GAIN for each in kinds):
        if all((each["roc_auc"] or 0) < USELESS_AUC for each in kinds):
            named = model["backend"] != "auto"
            advice = "kdeclf cv --backend all shows whether another backend does better" if named else ""
            checks.append(f"That is no better than guessing: {advice or 'these columns say little about the label'}.")
        elif not model.get("expected"):
            checks.append(
                "It ranks rows better than that suggests: to catch a rare class, give --positive and --recall."
            )
    if model["histories"] and not model["histories"][0]["gap"]:
        checks.append("This assumes that a row's label is known before its key's next row. If not, give --gap.")
    if tested["optimistic"]:
        checks.append("These rows also tuned the model, so check the figure with kdeclf cv.")
    if model.get("period") and not model["held_out_later"] and tested["scheme"] == "random":
        checks.append(
            f"The period of {quoted(model['period']['column'])} is too short to tell how later rows will fare."
        )
    return checks


def _in_a_row(clauses: list[str]) -> str:
    """Return the clauses as a sentence lists them, with "and" before the last."""
    *firsts, last = clauses
    return f"{', '.join(firsts)}, and {last}" if firsts else last
