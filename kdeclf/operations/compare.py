"""Two models on the same rows: the answers that change and, given labels, the paired differences."""

from dataclasses import replace

import numpy as np

from kdeclf.columns.labels import ClassFinder, unlabelled, warn_unlabelled
from kdeclf.columns.weights import read_counts
from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import listed, option
from kdeclf.model.decisions import Decider, Policy
from kdeclf.model.model import Model
from kdeclf.operations.diagnostics import Diagnostics
from kdeclf.operations.differences import Differences
from kdeclf.operations.evaluate import _locate_structure, _structure, _Truths
from kdeclf.operations.metrics import Figures
from kdeclf.operations.scoring import positional_header, scoring_batches, scoring_request
from kdeclf.tables.batch import BadRows, RowTally
from kdeclf.tables.names import match_names
from kdeclf.tables.table import Request, Table

MOST_CHANGES = 15


def compare_table(table: Table, old: Model, new: Model, label: str | None, weight: str | None) -> Figures:
    """One pass. The old model's keys end in a space, since the two may read one column in different ways."""
    label_key, weight_key = f" {label or new.schema.label}", weight and f"  {weight}"
    timed = new.schema if new.schema.clock else old.schema
    if not table.options.header and old.schema.header != new.schema.header:
        raise DataError(f"the models were fitted on different columns, so {table.name} needs a header to name its own.")

    def request_for(part: Table) -> Request:
        before, after = (scoring_request(part, model, has_label=bool(label)) for model in (old, new))
        inferred = {**after.inferred, **{f"{name} ": at for name, at in before.inferred.items()}}
        verbatim = {**after.verbatim, **{f"{name} ": at for name, at in before.verbatim.items()}}
        if weight and weight_key:
            inferred[weight_key] = part.locate([weight], f"for {option('weight')}")[weight]
        header = positional_header(part, new.schema, bool(label)) or part.names
        usual = match_names([new.schema.label, old.schema.label], header)
        if labels := part.locate([label], "with the true labels") if label else usual:
            verbatim |= {label_key: next(iter(labels.values()))}
            verbatim |= _locate_structure(part, old.schema)[0] | _locate_structure(part, new.schema)[0]
            (verbatim if timed.clock and timed.clock.verbatim else inferred).update(_locate_structure(part, timed)[1])
        return replace(min(before, after, key=lambda each: each.batch_rows), inferred=inferred, verbatim=verbatim)

    deciders, diagnostics = [Decider(old, Policy()), Decider(new, Policy())], [Diagnostics(old), Diagnostics(new)]
    paired, moves = Differences(old.classes, new.classes), np.zeros((len(old.classes), len(new.classes)))
    truths = [_Truths(card, table.name) for card in paired.cards]
    same = np.equal.outer([*map(ClassFinder(new.classes).find, old.classes)], np.arange(len(new.classes)), dtype=object)
    bad_rows, blanks, rows, changed = BadRows(table.options.skip_bad_rows), RowTally(), 0, ~same.astype(bool)
    for batch in scoring_batches(table, new, request_for):
        views = [replace(batch, cells={key[:-1]: batch.cells[key] for key in batch.cells if key[-1] == " "}), batch]
        views[0].bad, views[0].fault, views[0].bad_columns = batch.bad, batch.fault, batch.bad_columns
        empty = unlabelled(batch, label_key) if label_key in batch.cells else np.ones(len(batch), bool)
        counts = read_counts(batch, weight_key)
        matrices = [model.schema.encode(view) for model, view in zip((old, new), views, strict=True)]
        batch.fault = min(filter(None, [batch.fault, views[0].fault]), default=None)
        bad_rows.settle(batch)
        good, decided = ~batch.bad, []
        for decider, watcher, view, matrix in zip(deciders, diagnostics, views, matrices, strict=True):
            decided.append(decider.decide(matrix[good]))
            watcher.see(view, matrix[good], decided[-1])
        np.add.at(moves, (decided[0].answers, decided[1].answers), counts[good])
        rows += int(np.count_nonzero(counts[good]))
        blanks.add(batch, good & empty)
        if (used := good & ~empty & (counts > 0)).any():
            truth = [batch.text(label_key)[used].map(each.find, int) for each in truths]
            kept = [each.take(used[good]) for each in decided]
            paired.add(truth, kept, counts[used], _structure(batch, timed).take(used))
    bad_rows.require_good_rows()
    bad_rows.warn()
    if not rows:
        raise DataError(f"{table.name} has no data row to compare the models on. Check the export that made it.")
    if paired.cards[0].rows:
        warn_unlabelled(blanks, f"the metrics of {table.name}")
    for name, watcher, card in zip(("old", "new"), diagnostics, paired.cards, strict=True):
        with notices.about(f"the {name} model"):
            watcher.warn()
            if unknown := card.classes[card.known :]:
                notices.warn(f"it never saw the labels {listed(unknown)}, so their rows count as its errors.")
    number, changes = float if (moves % 1).any() else int, moves * changed
    commonest = np.argsort(-changes, axis=None, kind="stable")[: min(MOST_CHANGES, np.count_nonzero(changes))]
    return {
        "rows": int(moves.sum()) if number is int else rows,
        "changed_share": float(changes.sum() / moves.sum()),
        "changes": [
            {"old": old.classes[i], "new": new.classes[j], "rows": number(moves[i, j])}
            for i, j in zip(*np.unravel_index(commonest, moves.shape), strict=True)
        ],
    } | (paired.figures() if paired.cards[0].rows else {})
