"""This module scores a model against known labels."""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from tempfile import TemporaryFile

import numpy as np

from kdeclf.errors import DataError
from kdeclf.messages.wording import option
from kdeclf.model.decisions import Decider, commonest_kind
from kdeclf.model.identity import model_id
from kdeclf.model.policy import refuse_for_tags
from kdeclf.model.router import KINDS
from kdeclf.numerics.threads import Map
from kdeclf.rows.labels import warn_unlabelled
from kdeclf.scoring.batches import score_batches
from kdeclf.scoring.reading import place_of, positional_header, scoring_request
from kdeclf.scoring.row_kinds import kind_shares
from kdeclf.scoring.truths import Known, KnownColumns, truths_for
from kdeclf.scoring.value_column import valued_batches, values_in
from kdeclf.statistics.budget import BudgetCard, gain_figures, positive_rows
from kdeclf.statistics.metrics import Figures, Scorecard, warn_of_unanswered
from kdeclf.statistics.parity import warn_of_small_segments
from kdeclf.statistics.segment_scores import SegmentScores
from kdeclf.statistics.tag_scores import Card, TagCard
from kdeclf.tables.batch import Batch, RowTally
from kdeclf.tables.keys import Key, Purpose
from kdeclf.tables.table import Request, Table


def evaluate_table(
    table: Table,
    decider: Decider,
    label: str | None,
    weight: str | None,
    mapper: Map = map,
    by: str | None = None,
) -> tuple[Figures, Card]:
    """Return the figures that `kdeclf evaluate --json` prints, and the card that plots are drawn from."""
    model = decider.model
    columns = KnownColumns(label, weight, model)
    segment_key = Key(by, Purpose.SEGMENT) if by else None
    waiting = deque[Known]()

    def request_for(part: Table) -> Request:
        request = scoring_request(part, model, has_label=True)
        header = positional_header(part, model.schema, has_label=True)
        purpose = "with the true labels (--label names another)"
        label_at = place_of(part, None if label else header, columns.label_key.name, purpose)
        request = columns.added_to(request, part, label_at)
        if segment_key is None:
            return request
        segment_at = place_of(part, header, segment_key.name, f"for {option('by')}")
        return replace(request, verbatim={**request.verbatim, segment_key: segment_at})

    def batches() -> Iterator[Batch]:
        # A faulty label or weight makes its row bad, so they are parsed before the row is scored.
        for batch in valued_batches(table, decider, request_for, has_label=True):
            waiting.append(columns.parse(batch))
            yield batch

    card = _blank_card(decider)
    truths = truths_for(card, table.name)
    budget = BudgetCard.wanted_by(decider.policy, model.labels, decider.positive)
    blanks = RowTally()
    kinds = np.zeros(len(KINDS))
    with ExitStack() as files:
        segments = SegmentScores(segment_key, decider, files.enter_context(TemporaryFile())) if segment_key else None
        for scored in score_batches(batches(), decider, table.options.skip_bad_rows, mapper):
            known = waiting.popleft()
            good = ~scored.batch.bad
            blanks.add(scored.batch, good & known.unlabelled)
            used = good & known.usable
            batch = scored.batch.take(used)
            counts = known.counts[used]
            decisions = scored.decisions.take(used[good])
            truth = truths.read(batch, columns.label_key)
            ties = columns.ties(batch)
            columns.count_learned(batch)
            kinds += counts @ decisions.kinds
            if budget:
                is_hit = positive_rows(card, budget.positive, truth)
                positions = card.rows + np.arange(len(truth))
                budget.add(decisions.posterior, is_hit, values_in(batch, decider.policy.value), counts, positions)
            card.record(decider.policy, decisions, truth, counts, model.majority, ties)
            if segments:
                segments.add(batch, decisions, truth, counts, ties)
        by_segment = segments.figures(card) if segments and card.rows else {}
    warn_unlabelled(blanks, table.name)
    if not card.rows:
        raise DataError(f"{table.name} has no labelled data row to evaluate. Check it and {option('label')}.")
    truths.warn()
    columns.warn()
    if "parity" in by_segment:
        warn_of_small_segments(by_segment["parity"])
    if isinstance(card, Scorecard):
        threshold = decider.threshold(commonest_kind(kinds))
        card.positive = decider.positive
        card.thresholds = [] if threshold is None else [threshold]
        wanted = card.confusion[: card.known].sum(axis=1) * (decider.head.priors > 0)
        warn_of_unanswered(model.labels, wanted, card.confusion.sum(axis=0))
    figures = card.figures() | gain_figures(card) | ({"best": budget.figures()} if budget else {})
    return figures | {"model_id": model_id(model), "kinds": kind_shares(model, kinds)} | by_segment, card


def _blank_card(decider: Decider) -> Card:
    """Return a card for the model's classes or tags that holds no rows yet."""
    schema = decider.model.schema
    if schema.label_sep is None:
        return Scorecard(decider.model.labels, schema.label_order)
    refuse_for_tags(top=decider.policy.top)
    return TagCard(decider.model.labels, schema.label_sep)
