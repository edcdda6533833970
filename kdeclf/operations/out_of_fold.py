"""This module gives each row's answer from the fold that held it out, and the doubt that this casts on its label."""

from collections.abc import Sequence

import numpy as np

from kdeclf.model.decisions import Decisions
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.operations.cross_validate import CrossValidation, answer_labels
from kdeclf.operations.predict import Predictions, answer_columns, answer_names, kept_positions, spread, status_column
from kdeclf.options.columns import ColumnOptions
from kdeclf.rows.rows import Rows
from kdeclf.tables.cells import Cells, TextColumn, as_text
from kdeclf.tables.keys import Key, Purpose
from kdeclf.tables.named_columns import spelled_in
from kdeclf.tables.table import Table

SUREST = 1 / 3
"""Wrong labels are counted in this share of each answer's rows, where the model is surest."""


def copied_columns(source: Table, keep: Sequence[str] | None, named: ColumnOptions) -> dict[Key, int]:
    """Return the position of each input column that is copied to the output, by its `Key`.

    The id is always copied. The label is left out here, since it is written in any case. A name that clashes with an
    added column is refused now, before the long work.
    """
    taken = {"prediction", "fold", "doubt"}
    label, *ids = kept_positions(source, spelled_in(named, source).names("label", "id"), taken)
    places = [place for place in (*ids, *kept_positions(source, keep, taken)) if place != label]
    return {Key(source.names[place], Purpose.COPY, place): place for place in places}


def answers_of_folds(
    source: Table, result: CrossValidation, proba: bool, lists: bool = True
) -> tuple[Predictions, int]:
    """Return the held-out answers, with a row for each of the table's, and about how many labels look wrong.

    `lists` is as for `predict_table`.
    """
    rows = result.table.rows
    policy = result.policy
    copies = list(map(as_text, result.copies.values()))
    lines = np.arange(len(copies[0].codes))
    positions = np.asarray(rows.positions)
    answered, folds, decisions = _in_row_order(result.answers)
    good = np.isin(lines, positions[answered])

    labels = answer_labels(rows)
    added = answer_names(labels, policy, proba, bool(rows.label_sep and lists)) | {"fold": "number", "doubt": "number"}
    columns: list[Cells] = [*copies]
    columns += answer_columns(decisions, good, labels, policy, proba, None if lists else rows.label_sep)
    doubted, _, doubting = _in_row_order(result.doubting)
    problems = _problems(rows.take(doubted), doubting.log_posterior, labels)
    # A row is as doubtful as its most doubtful tag.
    log_truth = np.min([scores[np.arange(len(doubted)), truth] for scores, truth in problems], axis=0)
    columns.append(spread(folds + 1.0, good, np.nan))
    columns.append(spread(-np.expm1(log_truth) + 0.0, np.isin(lines, positions[doubted]), np.nan))
    if policy.min_confidence is not None or policy.novelty:
        added["status"] = "text"
        status = as_text(status_column(decisions, good))
        columns.append(TextColumn(status.codes, ["", *status.texts[1:]]))
    kept_positions(source, [key.name for key in result.copies if key.name], added)
    kinds = [(key.name, "text" if key.purpose == Purpose.LABEL else "typed") for key in result.copies]
    wrong = sum(_wrong_labels(*each) for each in problems)
    return Predictions([*kinds, *added.items()], iter([columns]), decisions.kinds.sum(axis=0)), wrong


def _in_row_order(by_fold: list[tuple[Mask, Decisions]]) -> tuple[Ints, Ints, Decisions]:
    """Return the rows that were tested, their folds and their decisions. A row tested twice takes its first fold."""
    tested = [np.flatnonzero(which) for which, _ in by_fold]
    answered, first = np.unique(np.concatenate(tested), return_index=True)
    folds = np.arange(len(tested)).repeat(list(map(len, tested)))
    return answered, folds[first], Decisions.joined([each for _, each in by_fold]).take(first)


def _problems(rows: Rows, log_posterior: Floats, labels: list[str]) -> list[tuple[Floats, Ints]]:
    """Return pairs of a log posterior (rows x classes) and the true classes.

    One label makes one pair. Each tag makes a pair of its own, with the two classes absent and present.
    """
    if not rows.label_sep:
        return [(log_posterior, rows.labels)]
    with np.errstate(divide="ignore"):
        both = np.stack([np.log(-np.expm1(log_posterior.T.clip(max=0))), log_posterior.T], axis=2)
    return [(scores, rows.tags[tag].astype(int)) for scores, tag in zip(both, labels, strict=True)]


def _wrong_labels(log_posterior: Floats, truth: Ints) -> int:
    """Return an estimate of how many labels are wrong.

    Where the model is surest it is seldom wrong itself, so its disagreement there is the rate of wrong labels.
    """
    answers = log_posterior.argmax(axis=1)
    wrong = 0.0
    for label in np.unique(answers):
        rows = np.flatnonzero(answers == label)
        surest = rows[np.argsort(-log_posterior[rows, label], kind="stable")[: 1 + int(SUREST * len(rows))]]
        wrong += len(rows) * float(np.mean(truth[surest] != label))
    return round(wrong)
