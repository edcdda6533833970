"""Comparing a batch with what the model learned from, column by column, with no labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kdeclf.drift.monitor import Monitor
from kdeclf.errors import DataError
from kdeclf.model.decisions import Decider, Policy
from kdeclf.model.model import Model
from kdeclf.model.tag_decisions import TagDecider
from kdeclf.numerics.threads import Map
from kdeclf.scoring.batches import Scored, score_batches, scoring_batches
from kdeclf.statistics.class_shares import MOST_RATIOS, share_intervals
from kdeclf.statistics.metrics import Figures
from kdeclf.tables.batch import Batch
from kdeclf.tables.table import Table

FALSE_ALARMS = 0.02
"""The chance, shared among all the tests, that an ordinary table shows any drift."""
SAMPLED_ROWS = 20_000
GARBLED = " garbled "


@dataclass(frozen=True)
class Drift:
    figures: Figures
    monitor: Monitor


def drift_table(table: Table, decider: Decider, mapper: Map = map) -> Drift:
    """The decider's policy must ask for novelty."""
    model, monitor = decider.model, decider.model.monitor(SAMPLED_ROWS)
    answers, rows, novel, unfamiliar, right = np.zeros(len(model.labels)), 0, 0, 0, 0.0
    # A prior of zero wipes out a class's likelihood ratio, so such a model scores the rows again without it.
    source = decider if decider.priors.all() else Decider(model, Policy(priors=model.sample.priors))
    drawn, random = np.empty((0, 1 + len(answers))), np.random.default_rng(0)
    for scored in _watched(table, decider, monitor, mapper):
        decisions, rows = scored.decisions, rows + len(scored.decisions.answers)
        novel, unfamiliar = novel + int(decisions.novel.sum()), unfamiliar + int(decisions.unfamiliar.sum())
        if model.tags:
            answers += decisions.answers.sum(axis=0)
            continue
        ratios = (decisions if source is decider else source.decide(scored.queries)).posterior / source.priors
        drawn = np.vstack([drawn, np.column_stack([random.random(len(ratios)), ratios])])
        drawn = drawn[drawn[:, 0].argsort()[: MOST_RATIOS // len(answers)]]
        answers += np.bincount(decisions.answers, minlength=len(answers))
        right += float(np.take_along_axis(decisions.posterior, decisions.answers[:, None], axis=1).sum())
    columns, shares = _columns(monitor), None
    if not model.tags:
        ends = share_intervals(drawn[:, 1:], model.for_rows(unfamiliar > rows / 2).blend.holdout, model.sample.priors)
        pairs = zip(model.classes, ends.tolist(), strict=True)
        shares = {label: {"value": value, "low": low, "high": high} for label, (value, low, high) in pairs}
    figures = {
        "rows": rows,
        "drifted_columns": sum(each["drifted"] for each in columns.values()),
        "novel_share": novel / rows,
        "predicted_shares": dict(zip(model.labels, (answers / rows).tolist(), strict=True)),
        "predicted_shares_in_training": _held_out_shares(decider, unfamiliar / rows),
        "class_shares": shares,
        "expected_accuracy": right / rows if shares and model.calibrated else None,
        "columns": columns,
    }
    return Drift(figures, monitor)


def _watched(table: Table, decider: Decider, monitor: Monitor, mapper: Map) -> Iterator[Scored]:
    model = decider.model
    batches = (_without_garbled_columns(batch, model) for batch in scoring_batches(table, model))
    for scored in score_batches(batches, decider, table.options.skip_bad_rows, mapper, diagnose=False, need_rows=True):
        values = monitor.tracked(scored.batch, scored.queries.matrix)
        for position, feature in enumerate(model.schema.features):
            if GARBLED + feature.name in scored.batch.cells:
                values[:, position] = np.inf
        monitor.add(values)
        yield scored
    if not monitor.tallies[0].rows:
        raise DataError(f"{table.name} has no data row to compare. Check the export that made it.")


def _without_garbled_columns(batch: Batch, model: Model) -> Batch:
    """A few bad cells are bad rows, as anywhere. A column of them is a finding, and is set aside."""
    for feature in model.schema.used:
        if feature.unreadable_cells(batch) > max(len(batch) / 2, 4):
            batch.cells[GARBLED + feature.name] = batch.cells.pop(feature.name)
    return batch


def _columns(monitor: Monitor) -> dict[str, Figures]:
    """The worst first."""
    columns: dict[str, Figures] = {}
    for tally, comparison in zip(monitor.tallies, monitor.comparisons(FALSE_ALARMS), strict=True):
        changes = comparison.changes()
        columns[tally.feature.name] = {
            "drifted": bool(changes),
            "distance": max([comparison.distance(), *(change.distance for change in changes)]),
            "change": changes[0].text if changes else None,
            "missing": tally.missing / tally.rows,
            "missing_in_training": tally.missing_in_training,
            ("unreadable" if tally.feature.unseen_means == "unreadable" else "unseen"): tally.unknown / tally.rows,
            **({"out_of_range": (tally.below + tally.above) / tally.rows} if tally.tracking.bounded else {}),
        }
    return dict(sorted(columns.items(), key=lambda item: (not item[1]["drifted"], -item[1]["distance"])))


def _held_out_shares(decider: Decider, unfamiliar: float) -> dict[str, Any] | None:
    """Each blend's held-out rows count as much as its rows do in the table."""
    if isinstance(decider, TagDecider):
        heads = zip(decider.model.labels, decider.heads, strict=True)
        return {tag: (_held_out_shares(head, 0) or {}).get(tag) for tag, head in heads}
    classes, answers = decider.model.classes, np.zeros(len(decider.model.classes))
    for own, share in ((decider, 1 - unfamiliar), (decider.for_rows(unfamiliar > 0), unfamiliar)):
        counts = own.model.blend.holdout.counts
        answers += share * np.bincount(own.answers(own.held_out.log_posterior), counts / counts.sum(), len(classes))
    return dict(zip(classes, (answers / answers.sum()).tolist(), strict=True)) if answers.any() else None
