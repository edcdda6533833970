"""Two models on the same rows: the answers that change and, given labels, the paired differences."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from kdeclf.columns.labels import ClassFinder, unlabelled, warn_unlabelled
from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.model.decisions import Policy
from kdeclf.model.model import Model
from kdeclf.model.tag_decisions import decider_for
from kdeclf.numerics.arrays import Floats
from kdeclf.operations.tags import TagTally
from kdeclf.scoring.batches import positional_header, scoring_batches, scoring_request
from kdeclf.scoring.diagnostics import Diagnostics
from kdeclf.scoring.truths import KnownColumns, Truths
from kdeclf.statistics.differences import Differences
from kdeclf.statistics.metrics import Figures
from kdeclf.tables.batch import BadRows, RowTally
from kdeclf.tables.names import match_names
from kdeclf.tables.table import Request, Table

MOST_CHANGES = 15


def compare_table(table: Table, old: Model, new: Model, label: str | None, weight: str | None) -> Figures:
    """One pass. The old model's keys end in a space, since the two may read one column in different ways."""
    known = KnownColumns(label, weight, new, old)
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

    deciders, diagnostics = (
        [decider_for(old, Policy()), decider_for(new, Policy())],
        [Diagnostics(old), Diagnostics(new)],
    )
    paired, moves = Differences(old.classes, new.classes), np.zeros((len(old.classes), len(new.classes)))
    tally = TagTally(known, old, new) if old.tags or new.tags else None
    truths = [Truths(card, table.name) for card in paired.cards]
    bad_rows, blanks, rows = BadRows(table.options.skip_bad_rows), RowTally(), 0
    for batch in scoring_batches(table, new, request_for):
        empty = unlabelled(batch, known.label_key) if known.label_key in batch.cells else np.ones(len(batch), bool)
        counts, queries = known.counts(batch), new.queries(batch)
        # The copy shares the mask of bad rows, so a row that either model cannot read is bad for both.
        as_old = copy(batch)
        as_old.cells = {key[:-1]: cells for key, cells in batch.cells.items() if key.endswith(" ")}
        both = old.queries(as_old), queries
        bad_rows.settle(as_old)
        good, decided = ~batch.bad, []
        for decider, watcher, view, queries in zip(deciders, diagnostics, (as_old, batch), both, strict=True):
            decided.append(decider.decide(queries.take(good)))
            watcher.see(view, queries.matrix[good], decided[-1])
        rows += int(np.count_nonzero(counts[good]))
        if tally:
            tally.add(batch.take(good), *decided)
            continue
        np.add.at(moves, (decided[0].answers, decided[1].answers), counts[good])
        blanks.add(batch, good & empty)
        if (used := good & ~empty & (counts > 0)).any():
            truth = [batch.text(known.label_key)[used].map(each.find, int) for each in truths]
            kept = [each.take(used[good]) for each in decided]
            paired.add(truth, kept, counts[used], known.structure(batch.take(used)))
    bad_rows.require_good_rows()
    bad_rows.warn()
    if not rows:
        raise DataError(f"{table.name} has no data row to compare the models on. Check the export that made it.")
    if paired.cards[0].rows:
        warn_unlabelled(blanks, f"the metrics of {table.name}")
    known.warn()
    for name, watcher, finder in zip(("old", "new"), diagnostics, truths, strict=True):
        with notices.listening(notices.About(f"the {name} model")):
            watcher.warn()
            finder.warn()
    if tally:
        return tally.comparison(table.name)
    return _changes(moves, rows, old.classes, new.classes) | (paired.figures() if paired.cards[0].rows else {})


def _changes(moves: Floats, rows: int, old: Sequence[str], new: Sequence[str]) -> Figures:
    """`moves` weighs the rows of each old answer by each new one. Two spellings of a class are no change."""
    changes = moves * [[same != j for j in range(len(new))] for same in map(ClassFinder(new).find, old)]
    commonest = np.argsort(-changes, axis=None, kind="stable")[: min(MOST_CHANGES, np.count_nonzero(changes))]
    number, pairs = float if (moves % 1).any() else int, zip(*np.unravel_index(commonest, moves.shape), strict=True)
    return {
        "rows": int(moves.sum()) if number is int else rows,
        "changed_share": float(changes.sum() / moves.sum()),
        "changes": [{"old": old[i], "new": new[j], "rows": number(moves[i, j])} for i, j in pairs],
    }
