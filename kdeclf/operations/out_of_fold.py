"""Each row's answer from the fold that held it out, and how much that casts doubt on its label."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from kdeclf.columns.tags import incidence_of
from kdeclf.model.decisions import Decisions
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.operations.cross_validate import CrossValidation, answer_labels
from kdeclf.operations.predict import Predictions, answer_columns, answer_names, kept_positions, spread, status_column
from kdeclf.options.columns import ColumnOptions
from kdeclf.tables.cells import Cells, TextColumn, as_text
from kdeclf.tables.named_columns import spelled_in
from kdeclf.tables.table import Table

SUREST = 1 / 3


def copied_columns(table: Table, keep: Sequence[str] | None, choices: ColumnOptions) -> dict[str, int]:
    """What to ask of the reader. The id and the label are written in any case. A clash is refused at once."""
    taken, choices = {"prediction", "fold", "doubt"}, spelled_in(choices, table)
    label, *named = kept_positions(table, choices.names("label", "id"), taken)
    return {f" {at}": at for at in (*named, *kept_positions(table, keep, taken)) if at != label}


def answers_of_folds(
    table: Table, result: CrossValidation, copied: dict[str, int], proba: bool, lists: bool = True
) -> tuple[Predictions, int]:
    """One row for each of the table's, and about how many labels look wrong. `lists` is as for `predict_table`."""
    data, policy, label = result.data, result.policy, result.data.choices.label
    tested = [np.flatnonzero(rows) for rows, _ in result.answers]
    # A row whose weight was dealt to several folds takes the first.
    rows, first = np.unique(np.concatenate(tested), return_index=True)
    decisions = Decisions.joined([own for _, own in result.answers]).take(first)
    folds, truth = np.arange(len(tested)).repeat(list(map(len, tested)))[first], data.labels[rows]
    good = np.zeros(len(np.asarray(data.used)), bool)
    good[np.flatnonzero(np.asarray(data.used))[rows]] = True
    status = policy.min_confidence is not None or policy.novelty
    labels, separator = answer_labels(data), data.choices.label_sep
    added = answer_names(labels, policy, proba, bool(separator and lists)) | {"fold": "number", "doubt": "number"}
    added |= {"status": "text"} if status else {}
    names = [*(table.names[position] for position in copied.values()), label]
    kept_positions(table, list(filter(None, names)), added)
    columns: list[Cells] = [as_text(data.copied[key]) for key in (*copied, "")]
    columns += answer_columns(decisions, good, labels, policy, proba, None if lists else separator)
    problems = [(decisions.log_posterior, truth)]
    if separator:
        # Each tag is a problem of two classes, and a row is as doubtful as its most doubtful tag.
        with np.errstate(divide="ignore"):
            both = np.stack([np.log(-np.expm1(decisions.log_posterior.T.clip(max=0))), decisions.log_posterior.T], 2)
        problems = list(zip(both, incidence_of(data.classes, separator)[1][truth].T.astype(int), strict=True))
    doubt = -np.expm1(np.min([scores[np.arange(len(rows)), own] for scores, own in problems], axis=0)) + 0.0
    columns += [spread(folds + 1.0, good, np.nan), spread(doubt, good, np.nan)]
    if status:
        said = as_text(status_column(decisions, good))
        columns.append(TextColumn(said.codes, ["", *said.texts[1:]]))
    wrong = sum(_wrong_labels(*each) for each in problems)
    kinds = [(name, "typed" if name != label else "text") for name in names]
    return Predictions([*kinds, *added.items()], iter([columns]), Counter()), wrong


def _wrong_labels(log_posterior: Floats, truth: Ints) -> int:
    """Where the model is surest it is seldom wrong itself, so its disagreement there is the rate of wrong labels."""
    answers, wrong = log_posterior.argmax(axis=1), 0.0
    for label in np.unique(answers):
        rows = np.flatnonzero(answers == label)
        surest = rows[np.argsort(-log_posterior[rows, label], kind="stable")[: 1 + int(SUREST * len(rows))]]
        wrong += len(rows) * float(np.mean(truth[surest] != label))
    return round(wrong)
