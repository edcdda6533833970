"""Scoring a model against known labels."""

import pickle
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from copy import copy
from dataclasses import replace
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from kdeclf.columns.column import Role
from kdeclf.columns.labels import MOST_CLASSES, ClassFinder, unlabelled, warn_unlabelled
from kdeclf.columns.schema import Schema
from kdeclf.columns.segments import Segmenter
from kdeclf.columns.structure import Structure, group_keys
from kdeclf.columns.weights import read_counts
from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import joined, listed, option, quoted
from kdeclf.model.decisions import Decider, Decisions, Policy
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.operations.metrics import Figures, Scorecard, warn_of_unanswered
from kdeclf.operations.scoring import Mapper, positional_header, score_batches, scoring_batches, scoring_request
from kdeclf.tables.batch import Batch, Origin, RowTally
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.names import match_names, trimmed
from kdeclf.tables.table import Request, Table

GROUP_KEY, CLOCK_KEY, SEGMENT_KEY = " group ", " time ", " segment "
"""The label's and the weight's keys begin with a space too, but do not end in one."""


def record(
    card: Scorecard, policy: Policy, decisions: Decisions, truth: Ints, counts: Floats, majority: int, among: Structure
) -> None:
    """Add decided rows to the card, with the figures that the policy calls for."""
    answers, known = decisions.answers, truth < card.known
    card.add(truth, answers, decisions.posterior, counts, among)
    card.average("baseline_accuracy", truth == majority, counts)
    column = np.where(known, truth, 0)
    if policy.costs is not None:
        # The cost table has no row for a class that the model never saw, so that is the worst mistake.
        card.average("mean_cost", np.where(known, policy.costs[column, answers], policy.costs.max()), counts)
    if policy.min_confidence is not None:
        card.average("accepted_share", ~decisions.uncertain, counts)
        card.average("accepted_accuracy", answers == truth, counts * ~decisions.uncertain)
    if policy.top:
        card.average("top_accuracy", (decisions.likeliest(policy.top) == truth[:, None]).any(axis=1), counts)
    if policy.novelty:
        card.average("novel_share", decisions.novel, counts)
    if decisions.sets is not None:
        card.add_sets(truth, decisions.sets, counts)


def evaluate_table(
    table: Table,
    decider: Decider,
    label: str | None,
    weight: str | None,
    mapper: Mapper | None = None,
    by: str | None = None,
) -> Scorecard:
    if by is None:
        return _evaluate(table, decider, label, weight, mapper)
    with ExitStack() as files:
        segments = _Segments(Segmenter(by, decider.model.schema), files)
        card = _evaluate(table, decider, label, weight, mapper, segments)
        card.by = segments.figures(decider, card.classes)
    return card


def _evaluate(
    table: Table,
    decider: Decider,
    label: str | None,
    weight: str | None,
    mapper: Mapper | None,
    by: "_Segments | None" = None,
) -> Scorecard:
    model = decider.model
    label_key, weight_key = f" {label or model.schema.label}", weight and f"  {weight}"

    def request_for(part: Table) -> Request:
        request = scoring_request(part, model, has_label=True)
        weights = (
            {weight_key: part.locate([weight], f"for {option('weight')}")[weight]} if weight and weight_key else {}
        )
        labels = {label_key: _locate_label(part, decider, label)}
        groups, times = _locate_structure(part, model.schema)
        inferred, verbatim = {**request.inferred, **weights}, {**request.verbatim, **labels, **groups}
        (verbatim if model.schema.clock and model.schema.clock.verbatim else inferred).update(times)
        if by:
            verbatim[SEGMENT_KEY] = _locate_segments(part, model.schema, by.segmenter.name)
        return replace(request, inferred=inferred, verbatim=verbatim)

    card, blanks = Scorecard(model.classes), RowTally()
    card.positive, later = decider.positive, 0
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
        later += int(scored.decisions.later[rows].sum())
        among = _structure(batch, model.schema).take(rows)
        record(card, decider.policy, scored.decisions.take(rows), truth, counts[rows], model.majority, among)
        if by:
            cells = by.segmenter.read(batch.take(rows), SEGMENT_KEY)
            pickle.dump((cells, scored.decisions.take(rows), truth, counts[rows], among), by.spool)
    warn_unlabelled(blanks, table.name)
    if not card.rows:
        raise DataError(f"{table.name} has no labelled data row to evaluate. Check it and {option('label')}.")
    threshold = decider.of_period(later > card.rows / 2).threshold
    card.thresholds = [] if threshold is None else [threshold]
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


def _locate_segments(table: Table, schema: Schema, name: str) -> int:
    header = positional_header(table, schema, has_label=True) or []
    return header.index(name) if name in header else table.locate([name], f"for {option('by')}")[name]


def _locate_structure(table: Table, schema: Schema) -> tuple[dict[str, int], dict[str, int]]:
    """Where the model's group column and its time column are, if the table has them."""
    header = positional_header(table, schema, has_label=True) or table.names

    def located(key: str, names: list[str]) -> dict[str, int]:
        with suppress(DataError):
            return dict(zip([key], match_names(names, header).values(), strict=False))
        return {}

    groups = [column.name for column in schema.columns if column.role == Role.GROUP]
    return located(GROUP_KEY, groups), located(CLOCK_KEY, [schema.clock.name] if schema.clock else [])


def _structure(batch: Batch, schema: Schema) -> Structure:
    """Only the intervals use it, so a cell that is absent or unreadable is no fault."""
    groups = group_keys(batch, GROUP_KEY) if GROUP_KEY in batch.cells else None
    if schema.clock is not None and CLOCK_KEY in batch.cells:
        origin = Origin(batch.origin.name, numerals=copy(batch.origin.numerals))
        alone = Batch(origin, batch.lines, {schema.clock.name: batch.cells[CLOCK_KEY]})
        with suppress(DataError), notices.listening(notices.Listener()):
            return Structure(groups, schema.clock.values(alone))
    return Structure(groups)


class _Segments:
    """The cuts are known only after the last row, so decided rows wait on disk. One card is in memory at a time."""

    def __init__(self, segmenter: Segmenter, files: ExitStack) -> None:
        self.segmenter, self._new_spool = segmenter, lambda: files.enter_context(TemporaryFile())  # noqa: SIM115
        self.spool = self._new_spool()

    def figures(self, decider: Decider, classes: list[str]) -> dict[str, Figures]:
        """The worst first."""
        namer, found = self.segmenter.namer(), {}
        spools: defaultdict[str, IO[bytes]] = defaultdict(self._new_spool)
        for cells, decisions, truth, counts, among in _replayed(self.spool):
            names = TextColumn.of(cells.map(namer, object))
            self.segmenter.limit({*spools, *names.texts})
            for code, name in enumerate(names.texts):
                rows = names.codes == code
                pickle.dump((decisions.take(rows), truth[rows], counts[rows], among.take(rows)), spools[name])
        for name, spool in sorted(spools.items()):
            card = Scorecard(decider.model.classes)
            for unknown in classes[card.known :]:
                card.add_class(unknown)
            for decisions, truth, counts, among in _replayed(spool):
                record(card, decider.policy, decisions, truth, counts, decider.model.majority, among)
            found[name] = {
                key: value for key, value in card.figures().items() if key not in ("classes", "confusion", "per_class")
            }
        return dict(
            sorted(found.items(), key=lambda each: (round(each[1]["accuracy"], 9), -round(each[1]["log_loss"], 9)))
        )


def _replayed(spool: IO[bytes]) -> Iterator[Any]:
    end, _ = spool.tell(), spool.seek(0)
    while spool.tell() < end:
        yield pickle.load(spool)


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
