"""This module compares two models on the same rows: which answers change and, given labels, which is better."""

from dataclasses import replace

import numpy as np

from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.model.decisions import Decisions
from kdeclf.model.identity import model_id
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.rows.labels import ClassFinder, warn_unlabelled
from kdeclf.scoring.decision_options import default_decider
from kdeclf.scoring.diagnostics import Diagnostics
from kdeclf.scoring.reading import parse_queries, positional_header, scoring_batches, scoring_request
from kdeclf.scoring.truths import KnownColumns, truths_for
from kdeclf.statistics.differences import Differences
from kdeclf.statistics.metrics import Figures
from kdeclf.statistics.tag_scores import TagDifferences
from kdeclf.tables.batch import BadRows, Batch, RowTally
from kdeclf.tables.keys import Key
from kdeclf.tables.names import match_names
from kdeclf.tables.table import Request, Table

MOST_CHANGES = 15
NEW, OLD = range(2)
"""These number each model's `Key`s apart, since the two models may read one column in different ways."""


def compare_table(table: Table, old: Model, new: Model, label: str | None, weight: str | None) -> Figures:
    """Return the figures that `kdeclf compare --json` prints. The table is read once."""
    if old.has_tags != new.has_tags:
        raise DataError("one model gives several tags a row and the other one label, so they cannot be compared.")
    if not table.options.header and old.schema.header != new.schema.header:
        raise DataError(f"the models were fitted on different columns, so {table.name} needs a header to name its own.")
    columns = KnownColumns(label, weight, new, old)

    def request_for(part: Table) -> Request:
        request = _request_for_both(part, old, new, has_label=bool(label))
        return columns.added_to(request, part, _label_place(part, old, new, label))

    pair = _Pair(old, new, table.options.skip_bad_rows)
    separator = new.schema.label_sep
    paired = TagDifferences(old.labels, new.labels, separator) if separator else Differences(old.labels, new.labels)
    truths = [truths_for(card, table.name) for card in paired.cards]
    changes = _Changes(old.labels, new.labels)
    blanks = RowTally()
    for batch in scoring_batches(table, new, request_for):
        known = columns.parse(batch)
        decided = pair.decide(batch)
        good = ~batch.bad
        changes.add(decided[0].answers, decided[1].answers, known.counts[good])
        blanks.add(batch, good & known.unlabelled)
        if (used := good & known.usable).any():
            labelled = batch.take(used)
            columns.count_learned(labelled)
            truth = [each.read(labelled, columns.label_key) for each in truths]
            kept = [each.take(used[good]) for each in decided]
            paired.add(truth, kept, known.counts[used], columns.ties(labelled))
    pair.bad_rows.require_good_rows()
    pair.bad_rows.warn()
    if not changes.rows:
        raise DataError(f"{table.name} has no data row to compare the models on. Check the export that made it.")
    if paired.cards[0].rows:
        warn_unlabelled(blanks, f"the metrics of {table.name}")
    columns.warn()
    for name, diagnostics, finder in zip(("old", "new"), pair.diagnostics, truths, strict=True):
        with notices.listening(notices.About(f"the {name} model")):
            diagnostics.warn()
            finder.warn()
    ids = {"old_model_id": model_id(old), "new_model_id": model_id(new)}
    return ids | changes.figures() | (paired.figures() if paired.cards[0].rows else {})


def _request_for_both(table: Table, old: Model, new: Model, has_label: bool) -> Request:
    """Return the request for both models' columns, in batches that are small enough for either."""
    before = scoring_request(table, old, has_label, OLD)
    after = scoring_request(table, new, has_label, NEW)
    return replace(
        min(before, after, key=lambda request: request.batch_rows),
        inferred={**after.inferred, **before.inferred},
        verbatim={**after.verbatim, **before.verbatim},
    )


def _label_place(table: Table, old: Model, new: Model, label: str | None) -> int | None:
    """Return the position of the named column, or else that of either model's label if the table has it."""
    if label:
        return table.locate([label], "with the true labels")[label]
    header = positional_header(table, new.schema, has_label=False) or table.names
    return next(iter(match_names([new.schema.label, old.schema.label], header).values()), None)


class _Pair:
    """A pair scores each batch with both models. A row that either cannot read is bad for both."""

    def __init__(self, old: Model, new: Model, skip_bad_rows: bool) -> None:
        self._old = default_decider(old)
        self._new = default_decider(new)
        self.diagnostics = [Diagnostics(old), Diagnostics(new)]
        self.bad_rows = BadRows(skip_bad_rows)

    def decide(self, batch: Batch) -> list[Decisions]:
        """Return the old model's decisions and the new one's, for the rows that are not bad."""
        for_new = parse_queries(self._new.model, batch, NEW)
        for_old = parse_queries(self._old.model, batch, OLD)
        self.bad_rows.settle(batch)
        decided = []
        sides = zip((self._old, self._new), (OLD, NEW), (for_old, for_new), self.diagnostics, strict=True)
        for decider, number, (values, every_query), diagnostics in sides:
            queries = every_query.take(~batch.bad)
            decisions = decider.decide(queries)
            diagnostics.see(_alone(batch, number), values, queries.matrix, decisions)
            decided.append(decisions)
        return decided


def _alone(batch: Batch, number: int) -> Batch:
    """Return the batch as it would be if only the model of this number had read the table."""
    alone = batch.copy()
    alone.cells = {Key(key.name, key.purpose): cells for key, cells in batch.cells.items() if key.number == number}
    return alone


class _Changes:
    """This counts the rows whose answer differs between two models. Two spellings of a class or a tag are no change."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        self._old = old
        self._new = new
        self._same = np.array([[same == j for j in range(len(new))] for same in map(ClassFinder(new).find, old)])
        """This matrix of old labels x new labels is true where the two are the same label."""
        self._moves = np.zeros(self._same.shape)
        """This matrix of old labels x new labels holds the weight of the rows that changed from one to the other."""
        self.rows = 0
        self._weight = 0.0
        self._changed = 0.0
        self._whole = True
        """This is true while every weight has been a whole number."""

    def add(self, old: Ints, new: Ints, counts: Floats) -> None:
        """Count a batch's answers. They are a class for each row or, with tags, rows x tags of zeros and ones."""
        if old.ndim > 1:
            shared_tags = (old @ self._same * new).sum(axis=1)
            changed = 2 * shared_tags != old.sum(axis=1) + new.sum(axis=1)
        else:
            changed = ~self._same[old, new]
            np.add.at(self._moves, (old, new), counts * changed)
        self.rows += int(np.count_nonzero(counts))
        self._weight += float(counts.sum())
        self._changed += float(counts[changed].sum())
        self._whole &= not (counts % 1).any()

    def figures(self) -> Figures:
        moves = self._moves
        number = int if self._whole else float
        commonest = np.argsort(-moves, axis=None, kind="stable")[: min(MOST_CHANGES, np.count_nonzero(moves))]
        pairs = zip(*np.unravel_index(commonest, moves.shape), strict=True)
        return {
            "rows": int(self._weight) if self._whole else self.rows,
            "changed_share": self._changed / self._weight,
            "changes": [{"old": self._old[i], "new": self._new[j], "rows": number(moves[i, j])} for i, j in pairs],
        }
