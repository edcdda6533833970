"""Scoring a model against known labels."""

import numpy as np

from kdeclf import notices
from kdeclf.arrays import Floats, Ints
from kdeclf.decisions import Decider, Decisions, Policy
from kdeclf.errors import DataError, listed, quoted
from kdeclf.features.dataset import read_counts, warn_unlabelled
from kdeclf.features.labels import MOST_CLASSES, ClassFinder, unlabelled
from kdeclf.metrics import Scorecard
from kdeclf.scoring import Mapper, locate_features, score_table
from kdeclf.tables.batch import Batch, LineTally
from kdeclf.tables.names import tidy
from kdeclf.tables.reader import Table

# Column names are trimmed, so this key cannot be a feature's.
LABEL = " label"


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
        card.average("coverage", known & decisions.sets[np.arange(len(truth)), column], counts)
        card.average("mean_set_size", decisions.sets.sum(axis=1), counts)


def evaluate_table(
    table: Table, decider: Decider, label: str | None, weight: str | None, mapper: Mapper | None
) -> Scorecard:
    model = decider.model
    features = locate_features(table, model.schema, has_label=True)
    position = _locate_label(table, decider, label)
    cells = table.locate([weight], "for --weight") if weight else {}
    card, blanks = Scorecard(model.classes), LineTally()
    truths = _Truths(card, table.name)

    def check(batch: Batch) -> None:
        unlabelled(batch, LABEL, table.names[position])
        read_counts(batch, weight)

    for scored in score_table(table, decider, features, {LABEL: position}, cells, check, mapper):
        batch = scored.batch.take(~scored.batch.bad)
        empty = unlabelled(batch, LABEL)
        blanks.add(batch.lines[empty])
        counts = read_counts(batch, weight)
        rows = ~empty & (counts > 0)
        truth = batch.words[LABEL][rows].map(truths.find, int)
        record(card, decider.policy, scored.decisions.take(rows), truth, counts[rows], model.majority)
    warn_unlabelled(blanks, table.name)
    if not card.rows:
        raise DataError(f"{table.name} has no labelled data row to evaluate. Check the file and --label.")
    if unknown := card.classes[card.known :]:
        notices.warn(
            f"{table.name} has labels that the model never saw: {listed(unknown)}. Their rows count as errors."
        )
    return card


def _locate_label(table: Table, decider: Decider, label: str | None) -> int:
    schema = decider.model.schema
    if label is None and not table.options.header and table.has_width(len(schema.header)):
        return schema.header.index(schema.label)
    name = label or schema.label
    return table.locate([name], "with the true labels (--label names another)")[name]


class _Truths:
    def __init__(self, card: Scorecard, source: str) -> None:
        self._card, self._source = card, source
        self._finder = ClassFinder(card.classes)
        self._unknown: dict[str, int] = {}

    def find(self, text: str) -> int:
        found, label = self._finder.find(text), tidy(text)
        if found is None and label not in self._unknown:
            if len(self._unknown) == MOST_CLASSES:
                raise DataError(
                    f"{self._source} has over {MOST_CLASSES:,} labels that the model never saw, "
                    f"such as {quoted(label)}.\nCheck --label."
                )
            self._unknown[label] = self._card.add_class(label)
        return self._unknown[label] if found is None else found
