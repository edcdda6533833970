"""This turns the options for deciding rows into a policy or a decider, once the classes are known."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import fields, replace

import numpy as np
import pandas as pd

from kdeclf.errors import DataError, OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import listed, quoted
from kdeclf.model.decisions import Decider, HeadDecider
from kdeclf.model.model import Model
from kdeclf.model.policy import Policy, refuse_for_tags, require_positive
from kdeclf.model.priors import parse_priors, read_costs
from kdeclf.model.rule import Rule
from kdeclf.model.thresholds import Target
from kdeclf.numerics.arrays import Floats
from kdeclf.options.deciding import DecideOptions
from kdeclf.options.reading import ReadOptions
from kdeclf.rows.split import RowKind
from kdeclf.tables.frames import FrameTable
from kdeclf.tables.sources import open_table
from kdeclf.tables.table import Table

_COPIED = [field.name for field in fields(Policy) if field.name not in ("priors", "costs", "target")]
"""A policy takes these fields as they are from the options of the same name."""


def check_deciding(options: DecideOptions) -> None:
    """Raise an OptionError for any fault that shows without the classes, and so before any file is read."""
    _policy_without_classes(options)


def policy_for(options: DecideOptions, classes: Sequence[str], empirical_priors: Floats) -> Policy:
    """Return the policy that the options ask for, with its priors and costs in the order of `classes`."""
    policy = _policy_without_classes(options)
    if options.priors is not None:
        policy = replace(policy, priors=parse_priors(options.priors, classes, empirical_priors))
    if options.costs is not None:
        with _cost_table(options) as table:
            policy = replace(policy, costs=read_costs(table, classes))
    return policy


def decider_for_options(options: DecideOptions, model: Model, for_records: bool = False) -> Decider:
    """Return the decider that applies the options to this model, and tell the caller what to expect of it."""
    if options.novelty:
        model.novelty.warn_if_too_few_rows()
    if model.has_tags:
        refuse_for_tags(priors=options.priors, costs=options.costs)
    if options.best is not None and options.costs is not None and options.positive is None:
        # Costs override the model's goal, but the list is still one of its positive class.
        options = replace(options, positive=model.target.positive)
    decider = Decider(model, policy_for(options, model.labels, model.sample.priors), for_records)
    require_positive(decider.policy, decider.positive, model.labels)
    _note_thresholds(decider)
    warn_of_doubtful_goal(decider)
    if options.by_class:
        note_always_in_sets(decider)
    return decider


def default_decider(model: Model, for_records: bool = False) -> Decider:
    """Return the decider that follows the model's own priors and goal. It warns only of tags that miss the goal."""
    decider = Decider(model, Policy(), for_records)
    warn_of_tags_out_of_reach(decider)
    return decider


def _policy_without_classes(options: DecideOptions) -> Policy:
    """Return the policy but for its priors and costs. A policy checks the ranges of its own fields."""
    return Policy(target=Target.of(options), **{name: getattr(options, name) for name in _COPIED})


def _cost_table(options: DecideOptions) -> AbstractContextManager[Table]:
    """Open the costs as a table whose first row and first column name the classes."""
    costs = options.costs
    if isinstance(costs, str | os.PathLike):
        return open_table(os.fspath(costs), ReadOptions(encoding=options.cost_encoding, header=False))
    if isinstance(costs, Mapping):
        costs = pd.DataFrame.from_dict(dict(costs), orient="index")
    elif not isinstance(costs, pd.DataFrame):
        classes = list(options.cost_classes)
        matrix = np.asarray(costs, object)
        if matrix.shape != (len(classes), len(classes)):
            raise DataError(f"costs has shape {matrix.shape}. Give a row and a column for each class in classes_.")
        costs = pd.DataFrame(matrix, classes, classes)
    rows = pd.DataFrame([["", *costs.columns], *costs.itertuples(name=None)], dtype=object)
    return nullcontext(FrameTable(rows, list(map(str, rows.columns)), "costs"))


def threshold_text(positive: str, expected: Mapping[str, float | None], rows: str = "") -> str:
    """Return the sentences that say what a threshold gave on held-out rows. `rows` names their kind."""
    recall = "n/a" if expected["recall"] is None else f"{expected['recall']:.3f}"
    precision = "n/a" if expected["precision"] is None else f"{expected['precision']:.3f}"
    return (
        f"{rows and f'for {rows}, '}{quoted(positive)} is answered from the threshold {expected['threshold']:.9g} "
        f"up. On held-out training rows that gave recall {recall} and precision {precision}, and flagged "
        f"{expected['flagged_share']:.1%} of them."
    )


def _further_kinds(decider: HeadDecider) -> list[RowKind]:
    """Return the kinds of row that have a blend of their own, beside the one that answers familiar rows."""
    head = decider.head
    return [kind for kind in RowKind if kind in head.blends and kind != head.kind_for(RowKind.FAMILIAR)]


def _note_thresholds(decider: Decider) -> None:
    """Say what each blend's threshold gave on held-out rows."""
    if decider.model.has_tags or not (expected := decider.head.expected(RowKind.FAMILIAR)):
        return
    positive = decider.model.labels[decider.positive or 0]
    notices.note(threshold_text(positive, expected))
    for kind in _further_kinds(decider.head):
        if expected := decider.head.expected(kind):
            notices.note(threshold_text(positive, expected, kind.rows))


def warn_of_tags_out_of_reach(decider: Decider) -> None:
    """Warn of the tags that cannot meet the goal."""
    if tags := decider.out_of_reach:
        notices.warn(
            "goal-out-of-reach",
            f"the goal is out of reach for {listed(tags)}, which are answered from a probability of 0.5.",
        )


def warn_of_doubtful_goal(decider: Decider) -> None:
    """Warn if the goal is out of reach for some tag or kind of row, or else if it rests on too few held-out rows."""
    warn_of_tags_out_of_reach(decider)
    if decider.threshold(RowKind.FAMILIAR) is None:
        return
    errors = []
    further_doubts = []
    for kind in _further_kinds(decider.head):
        try:
            if doubt := _doubt(decider.head.rule(kind)):
                further_doubts.append(f"for {kind.rows}, {doubt}")
        except OptionError as error:
            errors.append(f"{error} Scoring such a row will stop with this error.")
    doubt = _doubt(decider.head.rule(RowKind.FAMILIAR))
    for text in errors:
        notices.warn("goal-out-of-reach", text)
    if not errors:
        for text in [doubt] if doubt else further_doubts:
            notices.warn("doubtful-goal", text)


def _doubt(rule: Rule) -> str | None:
    """Return a warning if the rule's held-out rows cannot vouch for its goal."""
    if not (expected := rule.expected()):
        return None
    held = rule.held_out
    # Priors change what a row weighs, and not how many rows there were.
    counts = rule.blend.holdout.counts
    flagged = (np.exp(held.log_posterior[:, rule.positive]) >= (rule.threshold or 0)) & (held.counts > 0)
    return rule.target.doubt(expected, counts[flagged], counts[held.labels == rule.positive])


def note_always_in_sets(decider: Decider) -> None:
    """Name the classes that every prediction set holds, and then those that only a further blend's sets all hold."""
    head = decider.head

    def note(labels: list[int], prefix: str = "") -> None:
        if names := listed(head.head.classes[label] for label in labels):
            notices.note(
                f"{prefix}too few rows of {names} were held out to promise this coverage, so every set holds them."
            )

    named = head.rule(RowKind.FAMILIAR).always_in_sets()
    note(named)
    for kind in _further_kinds(head):
        # Rows for which the goal is out of reach get no sets.
        with suppress(OptionError):
            note([label for label in head.rule(kind).always_in_sets() if label not in named], f"for {kind.rows}, ")
