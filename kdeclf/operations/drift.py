"""This module compares a table with a model's training rows, column by column. It needs no labels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kdeclf.columns.numbers import Measure
from kdeclf.columns.schema import Schema
from kdeclf.drift.monitor import Monitor
from kdeclf.drift.tracking import unseen_means
from kdeclf.errors import DataError
from kdeclf.model.decisions import Decider, HeadDecider
from kdeclf.model.identity import model_id
from kdeclf.model.model import Model
from kdeclf.model.policy import Policy
from kdeclf.model.router import KINDS
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.threads import Map
from kdeclf.scoring.batches import Scored, score_batches
from kdeclf.scoring.reading import scoring_batches
from kdeclf.scoring.row_kinds import kind_shares
from kdeclf.statistics.class_shares import MOST_RATIOS, share_intervals
from kdeclf.statistics.metrics import Figures
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.keys import Key
from kdeclf.tables.table import Table

FALSE_ALARMS = 0.02
"""This is the chance, shared among all the tests, that an ordinary table shows any drift."""
SAMPLED_ROWS = 20_000


@dataclass(frozen=True)
class Drift:
    """This holds a comparison's figures, and the monitor from whose counts and sample the plots are drawn."""

    figures: Figures
    monitor: Monitor


def drift_table(table: Table, decider: Decider, mapper: Map = map) -> Drift:
    """Return how the table's columns and answers differ from those of training.

    The decider must be asked for novelty.
    """
    model = decider.model
    monitor = model.monitor(SAMPLED_ROWS)
    rows = novel = 0
    expected_hits = 0.0
    answers = np.zeros(len(model.labels))
    kinds = np.zeros(len(KINDS))
    ratios = _RatioSample(decider)
    for scored in _watched(table, decider, monitor, mapper):
        decisions = scored.decisions
        rows += len(decisions.answers)
        novel += int(decisions.novel.sum())
        kinds += decisions.kinds.sum(axis=0)
        if model.has_tags:
            answers += decisions.answers.sum(axis=0)
            continue
        ratios.add(scored)
        answers += np.bincount(decisions.answers, minlength=len(answers))
        expected_hits += float(np.take_along_axis(decisions.posterior, decisions.answers[:, None], axis=1).sum())
    columns = _columns(monitor)
    shares = None if model.has_tags else _class_shares(model, ratios.drawn, kinds)
    figures = {
        "model_id": model_id(model),
        "rows": rows,
        "drifted_columns": sum(each["drifted"] for each in columns.values()),
        "novel_share": novel / rows,
        "kinds": kind_shares(model, kinds),
        "predicted_shares": dict(zip(model.labels, (answers / rows).tolist(), strict=True)),
        "predicted_shares_in_training": _shares_in_training(decider, kinds / rows),
        "class_shares": shares,
        "expected_accuracy": expected_hits / rows if shares and model.calibrated else None,
        "columns": columns,
    }
    return Drift(figures, monitor)


class _RatioSample:
    """This is a uniform random sample, of bounded size, of the scored rows' likelihood ratios (posterior / prior)."""

    def __init__(self, decider: Decider) -> None:
        model = decider.model
        # A prior of zero wipes out a class's likelihood ratio, so such a model scores the rows again without it.
        self._again = not decider.head.priors.all()
        self._decider = Decider(model, Policy(priors=model.sample.priors)) if self._again else decider
        self._random = np.random.default_rng(0)
        self._priorities: Floats = np.empty(0)
        self.drawn: Floats = np.empty((0, len(model.labels)))
        """These are the sampled ratios, as rows x classes."""

    def add(self, scored: Scored) -> None:
        decisions = self._decider.decide(scored.queries) if self._again else scored.decisions
        ratios = decisions.posterior / self._decider.head.priors
        priorities = np.append(self._priorities, self._random.random(len(ratios)))
        keep = priorities.argsort()[: MOST_RATIOS // ratios.shape[1]]
        self._priorities = priorities[keep]
        self.drawn = np.vstack([self.drawn, ratios])[keep]


def _watched(table: Table, decider: Decider, monitor: Monitor, mapper: Map) -> Iterator[Scored]:
    """Yield the table's scored batches, each after the monitor has counted it."""
    schema = decider.model.schema
    batches = (_without_garbled_columns(batch, schema) for batch in scoring_batches(table, decider.model))
    for scored in score_batches(batches, decider, table.options.skip_bad_rows, mapper, diagnose=False):
        values = monitor.tracked(scored.batch, scored.columns, scored.queries.matrix)
        garbled = [feature.name not in scored.columns for feature in schema.features]
        values[:, garbled] = np.inf
        monitor.add(values)
        yield scored
    if not monitor.tallies[0].rows:
        raise DataError(f"{table.name} has no data row to compare. Check the export that made it.")


def _without_garbled_columns(batch: Batch, schema: Schema) -> Batch:
    """Return the batch without the columns of numbers, dates and the like whose cells are mostly unreadable.

    Such a column has drifted. A few unreadable cells only make their rows bad, as they do anywhere.
    """
    for feature in schema.features:
        key = Key(feature.name)
        if isinstance(feature, Measure) and isinstance(batch.cells[key], TextColumn):
            faulty = np.any([fault.rows for fault in feature.parse(batch, key).faults], axis=0)
            if faulty.sum() > max(len(batch) / 2, 4):
                del batch.cells[key]
    return batch


def _columns(monitor: Monitor) -> dict[str, Figures]:
    """Return each feature's figures, the worst first."""
    columns: dict[str, Figures] = {}
    for tally, comparison in zip(monitor.tallies, monitor.comparisons(FALSE_ALARMS), strict=True):
        changes = comparison.changes()
        unknown = "unreadable" if unseen_means(tally.feature) == "unreadable" else "unseen"
        columns[tally.feature.name] = {
            "drifted": bool(changes),
            "distance": max([comparison.distance(), *(change.distance for change in changes)]),
            "change": changes[0].text if changes else None,
            "missing": tally.missing / tally.rows,
            "missing_in_training": tally.missing_in_training,
            unknown: tally.unknown / tally.rows,
            **({"out_of_range": (tally.below + tally.above) / tally.rows} if tally.tracking.bounded else {}),
        }
    return dict(sorted(columns.items(), key=lambda item: (not item[1]["drifted"], -item[1]["distance"])))


def _class_shares(model: Model, ratios: Floats, kinds: Floats) -> dict[str, Figures]:
    """Return each class's estimated share, with an interval. It rests on the blend that answered most of the rows."""
    weights = model.head.weights(kinds[None])
    blend = model.head.blends[max(weights, key=lambda kind: weights[kind][0])]
    intervals = zip(model.labels, share_intervals(ratios, blend.holdout, model.sample.priors).tolist(), strict=True)
    return {label: {"value": value, "low": low, "high": high} for label, (value, low, high) in intervals}


def _shares_in_training(decider: Decider, kinds: Floats) -> dict[str, float | None] | None:
    """Return how often each class or tag was answered for held-out training rows.

    `kinds` is the share of each kind of row.
    """
    model = decider.model
    if not model.has_tags:
        shares = _held_out_shares(decider.head, kinds)
        return None if shares is None else dict(zip(model.labels, shares, strict=True))
    by_tag: dict[str, float | None] = {}
    for head in decider.heads:
        shares = _held_out_shares(head, kinds)
        by_tag[head.head.classes[1]] = None if shares is None else shares[1]
    return by_tag | dict.fromkeys(model.always, 1.0)


def _held_out_shares(decider: HeadDecider, kinds: Floats) -> list[float] | None:
    """Return each class's share of the held-out answers. A blend's rows count as much as its kinds do in the table."""
    head = decider.head
    answers = np.zeros(len(head.classes))
    for kind, (share,) in head.weights(kinds[None]).items():
        counts = head.blends[kind].holdout.counts
        answers += share * np.bincount(decider.held_out_answers(kind), counts / counts.sum(), len(answers))
    return (answers / answers.sum()).tolist() if answers.any() else None
