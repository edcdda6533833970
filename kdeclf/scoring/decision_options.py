"""Turning the options for deciding rows into a policy or a decider, once the classes are known."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields, replace

import numpy as np
import pandas as pd

from kdeclf.errors import DataError, OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import listed, quoted
from kdeclf.model.decisions import Decider, Policy
from kdeclf.model.model import Model
from kdeclf.model.priors import parse_priors, read_costs
from kdeclf.model.tag_decisions import TagDecider, refuse_for_tags
from kdeclf.model.thresholds import Target
from kdeclf.numerics.arrays import Floats
from kdeclf.options.deciding import DecideOptions
from kdeclf.options.reading import ReadOptions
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


def decider_for_options(options: DecideOptions, model: Model) -> Decider:
    """Return the decider that applies the options to this model, and tell the caller what to expect of it."""
    if options.novelty:
        model.novelty.warn_if_too_few_rows()
    if model.tags:
        refuse_for_tags(priors=options.priors, costs=options.costs)
        return TagDecider(model, _policy_without_classes(options))
    decider = Decider(model, policy_for(options, model.classes, model.sample.priors))
    if expected := decider.expected():
        notices.note(threshold_text(model.classes[decider.positive or 0], expected))
        if expected := decider.expected_if_unfamiliar():
            notices.note(threshold_text(model.classes[decider.positive or 0], expected, model.plan.unfamiliar_rows))
        warn_of_doubtful_goal(decider)
    if options.by_class:
        note_always_in_sets(decider)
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
    recall, precision = (
        f"{value:.3f}" if (value := expected[key]) is not None else "n/a" for key in ("recall", "precision")
    )
    return (
        f"{rows and f'for {rows}, '}{quoted(positive)} is answered from the threshold {expected['threshold']:.9g} "
        f"up. On held-out training rows that gave recall {recall} and precision {precision}, and flagged "
        f"{expected['flagged_share']:.1%} of them."
    )


def warn_of_doubtful_goal(decider: Decider) -> None:
    if decider.threshold is None:
        return
    try:
        other = _doubt(decider.unfamiliar) if decider.model.unfamiliar else None
        doubt = _doubt(decider) or (other and f"for {decider.model.plan.unfamiliar_rows}, {other}")
    except OptionError as error:
        doubt = f"{error} Scoring such a row will stop with this error."
    if doubt:
        notices.warn(doubt)


def _doubt(decider: Decider) -> str | None:
    if not (expected := decider.expected()):
        return None
    # Priors change what a row weighs, and not how many rows there were.
    held, counts = decider.held_out, decider.model.blend.holdout.counts
    flagged = (np.exp(held.log_posterior[:, decider.positive]) >= (decider.threshold or 0)) & (held.counts > 0)
    return decider.target.doubt(expected, counts[flagged], counts[held.labels == decider.positive])


def note_always_in_sets(decider: Decider) -> None:
    if classes := decider.always_in_sets():
        notices.note(
            f"too few rows of {listed(classes)} were held out to promise this coverage, so every set holds them."
        )
