"""Two models on the same rows: the answers that change and, given labels, the paired differences."""

from copy import copy
from dataclasses import replace

import numpy as np

from kdeclf.columns.labels import ClassFinder, warn_unlabelled
from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.model.decisions import Policy
from kdeclf.model.model import Model
from kdeclf.model.tag_decisions import decider_for
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.scoring.batches import positional_header, scoring_batches, scoring_request
from kdeclf.scoring.diagnostics import Diagnostics
from kdeclf.scoring.truths import KnownColumns, truths_for
from kdeclf.statistics.differences import Differences
from kdeclf.statistics.metrics import Figures
from kdeclf.statistics.tag_scores import TagDifferences
from kdeclf.tables.batch import BadRows, RowTally
from kdeclf.tables.names import match_names
from kdeclf.tables.table import Request, Table

MOST_CHANGES = 15


def compare_table(table: Table, old: Model, new: Model, label: str | None, weight: str | None) -> Figures:
    """One pass. The old model's keys end in a space, since the two may read one column in different ways."""
    known = KnownColumns(label, weight, new, old)
    if bool(old.tags) != bool(new.tags):
        raise DataError("one model gives several tags a row and the other one label, so they cannot be compared.")
    if not table.options.header and old.schema.header != new.schema.header:
        raise DataError(f"the models were fitted on different columns, so {table.name} needs a header to name its own.")

    def request_for(part: Table) -> Request:
        before, after = (scoring_request(part, model, has_label=bool(label)) for model in (old, new))
        inferred = {**after.inferred, **{f"{name} ": at for name, at in before.inferred.items()}}
        verbatim = {**after.verbatim, **{f"{name} ": at for name, at in before.verbatim.items()}}
        header = positional_header(part, new.schema, bool(label)) or part.names
        usual = match_names([new.schema.label, old.schema.label], header)
        labels = part.locate([label], "with the true labels") if label else usual
        both = replace(min(before, after, key=lambda each: each.batch_rows), inferred=inferred, verbatim=verbatim)
        return known.added_to(both, part, next(iter(labels.values()), None))

    deciders, diagnostics = [decider_for(each, Policy()) for each in (old, new)], [Diagnostics(old), Diagnostics(new)]
    labels = old.labels, new.labels
    paired = TagDifferences(*labels, new.tags.separator) if new.tags else Differences(*labels)
    changes, truths = _Changes(*labels), [truths_for(card, table.name) for card in paired.cards]
    bad_rows, blanks = BadRows(table.options.skip_bad_rows), RowTally()
    for batch in scoring_batches(table, new, request_for):
        empty, counts, queries = known.unlabelled(batch), known.counts(batch), new.queries(batch)
        # The copy shares the mask of bad rows, so a row that either model cannot read is bad for both.
        as_old = copy(batch)
        as_old.cells = {name[:-1]: cells for name, cells in batch.cells.items() if name.endswith(" ")}
        both = old.queries(as_old), queries
        bad_rows.settle(as_old)
        good, decided = ~batch.bad, []
        for decider, watcher, view, queries in zip(deciders, diagnostics, (as_old, batch), both, strict=True):
            decided.append(decider.decide(queries.take(good)))
            watcher.see(view, queries.matrix[good], decided[-1])
        changes.add(decided[0].answers, decided[1].answers, counts[good])
        blanks.add(batch, good & empty)
        if (used := good & ~empty & (counts > 0)).any():
            truth = [each.read(batch.take(used), known.label_key) for each in truths]
            kept = [each.take(used[good]) for each in decided]
            paired.add(truth, kept, counts[used], known.structure(batch.take(used)))
    bad_rows.require_good_rows()
    bad_rows.warn()
    if not changes.rows:
        raise DataError(f"{table.name} has no data row to compare the models on. Check the export that made it.")
    if paired.cards[0].rows:
        warn_unlabelled(blanks, f"the metrics of {table.name}")
    known.warn()
    for name, watcher, finder in zip(("old", "new"), diagnostics, truths, strict=True):
        with notices.listening(notices.About(f"the {name} model")):
            watcher.warn()
            finder.warn()
    return changes.figures() | (paired.figures() if paired.cards[0].rows else {})


class _Changes:
    """The rows whose answer differs. Two spellings of a class or a tag are no change."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        self._old, self._new, self.rows = old, new, 0
        self._same = np.array([[same == j for j in range(len(new))] for same in map(ClassFinder(new).find, old)])
        self._moves, self._weight, self._changed, self._whole = np.zeros(self._same.shape), 0.0, 0.0, True

    def add(self, old: Ints, new: Ints, counts: Floats) -> None:
        if old.ndim > 1:
            changed = 2 * (old @ self._same * new).sum(axis=1) != old.sum(axis=1) + new.sum(axis=1)
        else:
            changed = ~self._same[old, new]
            np.add.at(self._moves, (old, new), counts * changed)
        self.rows += int(np.count_nonzero(counts))
        self._weight += float(counts.sum())
        self._changed += float(counts[changed].sum())
        self._whole &= not (counts % 1).any()

    def figures(self) -> Figures:
        moves, number = self._moves, int if self._whole else float
        commonest = np.argsort(-moves, axis=None, kind="stable")[: min(MOST_CHANGES, np.count_nonzero(moves))]
        pairs = zip(*np.unravel_index(commonest, moves.shape), strict=True)
        return {
            "rows": int(self._weight) if self._whole else self.rows,
            "changed_share": self._changed / self._weight,
            "changes": [{"old": self._old[i], "new": self._new[j], "rows": number(moves[i, j])} for i, j in pairs],
        }
