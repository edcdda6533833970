"""Scoring a model against known labels."""

from dataclasses import replace

import numpy as np

from kdeclf.columns.labels import MOST_CLASSES, ClassFinder, unlabelled, warn_unlabelled
from kdeclf.columns.weights import read_counts
from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import joined, listed, option, quoted
from kdeclf.model.decisions import Decider, Decisions, Policy
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.operations.metrics import Scorecard, warn_of_unanswered
from kdeclf.operations.scoring import Mapper, positional_header, score_batches, scoring_batches, scoring_request
from kdeclf.tables.batch import Batch, RowTally
from kdeclf.tables.names import trimmed
from kdeclf.tables.table import Request, Table


def record(card: Scorecard, policy: Policy, decisions: Decisions, truth: Ints, counts: Floats, majority: int) -> None:
    """Add decided rows to the card, with the figures that the policy calls for."""
    answers, known = decisions.answers, truth < card.known
    card.add(truth, answers, decisions.posterior, counts)
    card.average("baseline_accuracy", truth == majority, counts)
    column = np.where(known, truth, 0)
    if policy.costs is not None:
        # The cost table has no row for a class that the model never saw, so that is the worst mistake.
        card.average("mean_cost", np.where(known, policy.costs[column, answers], policy.costs.max()), counts)
    if policy.min_confidence is not None:
        card.average("accepted_share", ~decisions.uncertain, counts)
        card.average("accepted_accuracy", answers == truth, counts * ~decisions.uncertain)
    if policy.novelty:
        card.average("novel_share", decisions.novel, counts)
    if decisions.sets is not None:
        card.add_sets(truth, decisions.sets, counts)


def evaluate_table(
    table: Table, decider: Decider, label: str | None, weight: str | None, mapper: Mapper | None = None
) -> Scorecard:
    model = decider.model
    label_key, weight_key = f" {label or model.schema.label}", weight and f"  {weight}"

    def request_for(part: Table) -> Request:
        request = scoring_request(part, model, has_label=True)
        weights = (
            {weight_key: part.locate([weight], f"for {option('weight')}")[weight]} if weight and weight_key else {}
        )
        labels = {label_key: _locate_label(part, decider, label)}
        return replace(request, inferred={**request.inferred, **weights}, verbatim={**request.verbatim, **labels})

    card, blanks = Scorecard(model.classes), RowTally()
    card.positive, card.thresholds = decider.positive, [] if decider.threshold is None else [decider.threshold]
    truths = _Truths(card, table.name)

    def checked(batch: Batch) -> Batch:
        unlabelled(batch, label_key)
        read_counts(batch, weight_key)
        return batch

    batches = map(checked, scoring_batches(table, model, request_for))
    for scored in score_batches(batches, decider, table.options.skip_bad_rows, mapper, need_rows=True):
        batch = scored.batch.take(~scored.batch.bad)
        empty, counts = unlabelled(batch, label_key), read_counts(batch, weight_key)
        blanks.add(batch, empty)
        rows = ~empty & (counts > 0)
        truth = batch.text(label_key)[rows].map(truths.find, int)
        record(card, decider.policy, scored.decisions.take(rows), truth, counts[rows], model.majority)
    warn_unlabelled(blanks, table.name)
    if not card.rows:
        raise DataError(f"{table.name} has no labelled data row to evaluate. Check it and {option('label')}.")
    if unknown := card.classes[card.known :]:
        notices.warn(
            f"{table.name} has labels that the model never saw: {listed(unknown)}. Their rows count as errors."
        )
    if matched := truths.finder.loosely_matched:
        pairs = joined(f"{quoted(label)} as {quoted(model.classes[c])}" for label, c in matched.items())
        notices.warn(f"{table.name} spells labels unlike the training table. Took {pairs}.")
    warn_of_unanswered(
        model.classes, card.confusion[: card.known].sum(axis=1) * (decider.priors > 0), card.confusion.sum(axis=0)
    )
    return card


def _locate_label(table: Table, decider: Decider, label: str | None) -> int:
    schema = decider.model.schema
    if label is None and (header := positional_header(table, schema, has_label=True)):
        return header.index(schema.label)
    name = label or schema.label
    return table.locate([name], "with the true labels (--label names another)")[name]


class _Truths:
    def __init__(self, card: Scorecard, source: str) -> None:
        self._card, self._source = card, source
        self.finder = ClassFinder(card.classes)
        self._unknown: dict[str, int] = {}

    def find(self, text: str) -> int:
        found, label = self.finder.find(text), trimmed(text)
        if found is None and label not in self._unknown:
            if len(self._unknown) == MOST_CLASSES:
                raise DataError(
                    f"{self._source} has over {MOST_CLASSES:,} labels that the model never saw, "
                    f"such as {quoted(label)}.\nCheck {option('label')}."
                )
            self._unknown[label] = self._card.add_class(label)
        return self._unknown[label] if found is None else found
