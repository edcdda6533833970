"""Scoring a model against known labels."""

from contextlib import ExitStack
from dataclasses import replace
from tempfile import TemporaryFile

from kdeclf.columns.labels import warn_unlabelled
from kdeclf.errors import DataError
from kdeclf.messages.wording import option
from kdeclf.model.decisions import Decider
from kdeclf.model.tag_decisions import refuse_for_tags
from kdeclf.numerics.threads import Map
from kdeclf.scoring.batches import place_of, positional_header, score_batches, scoring_batches, scoring_request
from kdeclf.scoring.truths import KnownColumns, truths_for
from kdeclf.statistics.metrics import Figures, Scorecard, warn_of_unanswered
from kdeclf.statistics.segment_scores import SEGMENT_KEY, SegmentScores
from kdeclf.statistics.tag_scores import Card, TagCard
from kdeclf.tables.batch import Batch, RowTally
from kdeclf.tables.table import Request, Table


def evaluate_table(
    table: Table,
    decider: Decider,
    label: str | None,
    weight: str | None,
    mapper: Map = map,
    by: str | None = None,
) -> tuple[Figures, Card]:
    """The figures and the card that plots are drawn from."""
    model, known = decider.model, KnownColumns(label, weight, decider.model)

    def request_for(part: Table) -> Request:
        request = scoring_request(part, model, has_label=True)
        header = positional_header(part, model.schema, has_label=True)
        purpose = "with the true labels (--label names another)"
        request = known.added_to(request, part, place_of(part, None if label else header, known.label_key[1:], purpose))
        segment = {SEGMENT_KEY: place_of(part, header, by, f"for {option('by')}")} if by else {}
        return replace(request, verbatim={**request.verbatim, **segment})

    def checked(batch: Batch) -> Batch:
        known.unlabelled(batch)
        known.counts(batch)
        return batch

    card: Card = Scorecard(model.classes, model.schema.label_order)
    if model.tags:
        refuse_for_tags(top=decider.policy.top)
        card = TagCard(model.labels, model.tags.separator)
    blanks, unfamiliar, truths = RowTally(), 0, truths_for(card, table.name)
    batches = map(checked, scoring_batches(table, model, request_for))
    with ExitStack() as files:
        segments = SegmentScores(by, decider, files.enter_context(TemporaryFile())) if by else None
        for scored in score_batches(batches, decider, table.options.skip_bad_rows, mapper, need_rows=True):
            batch = scored.batch.take(~scored.batch.bad)
            empty, counts = known.unlabelled(batch), known.counts(batch)
            blanks.add(batch, empty)
            rows = ~empty & (counts > 0)
            batch, counts, decisions = batch.take(rows), counts[rows], scored.decisions.take(rows)
            truth, among = truths.read(batch, known.label_key), known.structure(batch)
            unfamiliar += int(decisions.unfamiliar.sum())
            card.record(decider.policy, decisions, truth, counts, model.majority, among)
            if segments:
                segments.add(batch, decisions, truth, counts, among)
        by_segment = {"by": segments.figures(card)} if segments else {}
    warn_unlabelled(blanks, table.name)
    if not card.rows:
        raise DataError(f"{table.name} has no labelled data row to evaluate. Check it and {option('label')}.")
    truths.warn()
    known.warn()
    if isinstance(card, Scorecard):
        threshold = decider.for_rows(unfamiliar > card.rows / 2).threshold
        card.positive, card.thresholds = decider.positive, [] if threshold is None else [threshold]
        wanted = card.confusion[: card.known].sum(axis=1) * (decider.priors > 0)
        warn_of_unanswered(model.classes, wanted, card.confusion.sum(axis=0))
    return card.figures() | by_segment, card
