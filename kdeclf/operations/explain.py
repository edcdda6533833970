"""This module works out why one row got its label."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kdeclf.columns.column import Feature, Value
from kdeclf.columns.schema import Schema
from kdeclf.densities.sample import Sample
from kdeclf.errors import DataError, OptionError
from kdeclf.messages.wording import counted, for_caller, option, quoted
from kdeclf.model.decisions import Decider, Decisions, HeadDecider, commonest_kind
from kdeclf.model.head import Head, trusted_precedents
from kdeclf.model.identity import model_id
from kdeclf.model.model import Model
from kdeclf.model.router import KINDS, Queries
from kdeclf.numerics.arrays import Ints
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import RowKind
from kdeclf.rows.tags import NO_TAG
from kdeclf.scoring.batches import Scored, score_batches
from kdeclf.scoring.cell_words import cells_to_show, detail, show_cell, show_value, typical
from kdeclf.scoring.changes import answer_figures, smallest_changes
from kdeclf.scoring.history_words import history_detail, last_time_text, typical_history
from kdeclf.scoring.neighbours import Nearest
from kdeclf.scoring.pushes import column_pushes
from kdeclf.scoring.reading import scoring_request
from kdeclf.tables.batch import Batch
from kdeclf.tables.keys import Key
from kdeclf.tables.table import Table

NEIGHBOURS = 5


def explain_row(decider: Decider, table: Table, position: int) -> dict[str, Any]:
    """Return the explanation of one row under this decider, as JSON values.

    With tags, it is the positive tag that is explained, or else the likeliest. `position` counts data rows from zero.
    The result counts them from one.
    """
    model = decider.model
    decider = Decider(model, replace(decider.policy, novelty=True))
    batch = _find_row(model, table, position)
    (scored,) = score_batches([batch], decider)
    decisions = scored.decisions
    extras: dict[str, Any] = {}
    tag = None
    if model.has_tags:
        extras["tags"] = [name for name, answer in zip(model.labels, decisions.answers[0], strict=True) if answer]
        tag = _explained_tag(decider, decisions)
        scored = replace(scored, decisions=decider.heads[tag].decide(scored.queries))
    if decider.policy.top:
        extras["top"] = [model.labels[label] for label in decisions.likeliest(decider.policy.top)[0]]
    head = decider.heads[tag or 0]
    assert decisions.typicality is not None
    return extras | {
        "row": position + 1,
        "line": batch.origin.number(int(batch.lines[0])) + batch.origin.uncounted,
        "posterior": dict(zip(model.labels, decisions.posterior[0].tolist(), strict=True)),
        **answer_figures(head, scored.decisions),
        **_decision(head, scored.decisions),
        **_pushes(decider, tag, scored),
        **_changes(model, head, scored),
        "nearest": _nearest(model, scored.queries),
        "condensed": model.condensed,
        "model_id": model_id(model),
        "typicality": float(decisions.typicality[0]),
        "novel": bool(decisions.novel[0]),
    }


def _explained_tag(decider: Decider, decisions: Decisions) -> int:
    """Return the position of the tag to explain: the positive tag, or else the likeliest.

    A tag that is always answered has nothing to explain.
    """
    if decider.positive is None:
        return int(decider.likeliest_tags(decisions)[0])
    tag = decider.model.labels[decider.positive]
    if tag in decider.model.always:
        raise OptionError(f"every training row had the tag {quoted(tag)}, so no column has a part in answering it.")
    return decider.positive


def _decision(decider: HeadDecider, decisions: Decisions) -> dict[str, Any]:
    """Return how the row's probabilities became its answer."""
    classes = decider.head.classes
    policy = decider.policy
    decision: dict[str, Any] = {
        "decided_by": "threshold" if decider.target.has_goal else "likeliest",
        "positive": None if decider.positive is None else classes[decider.positive],
    }
    if policy.costs is not None:
        decision["decided_by"] = "costs"
        decision["expected_costs"] = dict(zip(classes, (decisions.posterior[0] @ policy.costs).tolist(), strict=True))
    if not np.allclose(decider.priors, decider.head.sample.priors, atol=0):
        decision["priors"] = dict(zip(classes, decider.priors.tolist(), strict=True))
    if policy.min_confidence is not None:
        decision["min_confidence"] = policy.min_confidence
    if decisions.sets is not None:
        decision["set"] = [classes[label] for label in np.flatnonzero(decisions.sets[0])]
    return decision


def _changes(model: Model, decider: HeadDecider, scored: Scored) -> dict[str, Any]:
    """Return the smallest change to each column that would change the answer, and the columns that were not tried."""
    changes, not_tried = smallest_changes(model, decider, scored)
    places = {feature.name: places for feature, places in model.schema.placed}
    entries = []
    for search, decisions in changes:
        entries.append(
            {
                "column": search.feature.name,
                "from": _own_cell(search.feature, places[search.feature.name], scored),
                "to": search.value,
                "distance": search.distance,
                **answer_figures(decider, decisions),
                "posterior": dict(zip(decider.head.classes, decisions.posterior[0].tolist(), strict=True)),
            }
        )
    return {"changes": entries, "not_tried": not_tried}


def _own_cell(feature: Feature, places: Ints, scored: Scored) -> Value:
    """Return the row's cell, as the user knows it. `places` are the indices of the feature's coordinates."""
    cells = cells_to_show(feature, scored.batch.cells[Key(feature.name)], scored.columns[feature.name])
    return show_cell(feature, cells, 0, scored.queries.matrix[0, places])


def _find_row(model: Model, table: Table, position: int) -> Batch:
    """Return a batch that holds only the row at this position."""
    seen = 0
    for batch in table.batches(scoring_request(table, model)):
        if seen <= position < seen + len(batch):
            chosen = np.arange(len(batch)) == position - seen
            if batch.bad[chosen].any():
                where = batch.origin.cell(int(batch.lines[chosen][0]))
                raise DataError(f"{where} is a bad row: ragged, a header or totals. Mend it.")
            return batch.take(chosen)
        seen += len(batch)
    first = int(for_caller("1", "0"))
    valid = f"Give a number from {first} to {seen - 1 + first}." if seen else "Give a table with rows."
    raise (OptionError if position < 0 else DataError)(
        f"{option('row', position + first)}: {table.name} has {counted(seen, 'data row')}. {valid}"
    )


def _pushes(decider: Decider, tag: int | None, scored: Scored) -> dict[str, Any]:
    """Return how far each feature pushed the row toward its answer and away from the runner-up, the strongest first."""
    schema = decider.model.schema
    head = decider.model.heads[tag or 0]
    matrix = scored.queries.matrix
    decisions = scored.decisions
    winner = int(decisions.answers[0])
    ranking = np.argsort(-decisions.log_posterior[0], kind="stable").tolist()
    runner_up = next(label for label in ranking if label != winner)
    (pushes,) = column_pushes(decider, tag, matrix, decisions, np.array([winner]), np.array([runner_up]))
    # Only the samples of the blends for later rows hold histories.
    sample = head.blend_for(commonest_kind(decisions.blends[0])).sample if schema.histories else head.sample
    typical_of_winner = _typical_cells(decider.model, sample, winner, tag)
    typical_of_runner_up = _typical_cells(decider.model, sample, runner_up, tag)
    sees_histories = decisions.blends[0, [KINDS.index(RowKind.LATER), KINDS.index(RowKind.NEXT)]].any()
    features = []
    for position in np.argsort(-np.abs(pushes), kind="stable"):
        source, places = schema.placed_with_histories[position]
        value: Value
        if isinstance(source, Feature):
            values = scored.columns[source.name]
            toward, against = (winner, runner_up) if pushes[position] >= 0 else (runner_up, winner)
            value = _own_cell(source, places, scored)
            explanation = detail(source, values, 0, toward, against, tag)
        elif sees_histories:
            value = last_time_text(decider.model, source, matrix[0, places])
            explanation = history_detail(source, matrix[0, places])
        else:
            continue
        features.append(
            {
                "name": source.name,
                "value": value,
                "detail": explanation,
                "push": float(pushes[position]),
                "typical_of_prediction": typical_of_winner[position],
                "typical_of_runner_up": typical_of_runner_up[position],
            }
        )
    lead = decisions.posterior_by_cells[0, winner] - decisions.posterior_by_cells[0, runner_up]
    return {
        "explained": head.classes[winner],
        "runner_up": head.classes[runner_up],
        "usual_lead": float(lead - pushes.sum()),
        "features": features,
        "precedents": _precedents(head, scored, winner, runner_up),
    }


def _typical_cells(model: Model, sample: Sample, label: int, tag: int | None) -> list[Value]:
    """Return each feature's usual cell in one class, and then each history's usual last label."""
    points = sample.points[sample.classes[label]]
    counts = sample.counts[sample.classes[label]]
    return [
        typical(source, points[:, places], counts, label, tag)
        if isinstance(source, Feature)
        else typical_history(model, points[:, places], counts)
        for source, places in model.schema.placed_with_histories
    ]


def _precedents(head: Head, scored: Scored, winner: int, runner_up: int) -> dict[str, Any] | None:
    """Return how many training rows of each class share this row's group or cells, and their push.

    The result is None if there are no such rows.
    """
    blend = head.blend_for(commonest_kind(scored.queries.kinds[0]))
    rows_by_kind = {
        name: {label: rows for label, rows in zip(head.classes, counts[0].tolist(), strict=True) if rows}
        for name, (_, counts) in trusted_precedents(blend, scored.queries).items()
        if counts.any()
    }
    moved = (scored.decisions.posterior - scored.decisions.posterior_by_cells)[0]
    return rows_by_kind | {"push": float(moved[winner] - moved[runner_up])} if rows_by_kind else None


def _nearest(model: Model, queries: Queries) -> list[dict[str, Any]]:
    """Return the training rows nearest to the row or, if the model keeps none, the nearest points of its sample."""
    if model.rows is None and model.has_tags:
        # The sample is labelled by one tag alone.
        return []
    positions, distances, similarities = (part[0].tolist() for part in Nearest.of(model).find(queries, NEIGHBOURS))
    nearest = []
    for position, distance, similarity in zip(positions, distances, similarities, strict=True):
        if position < 0:
            continue
        case = _point(model, position) if model.rows is None else _training_row(model.schema, model.rows, position)
        nearest.append(
            {
                "id": case.name,
                "label": case.label,
                "distance": distance,
                "similarity": similarity,
                "count": case.weight,
                "values": case.cells,
            }
        )
    return nearest


class _Case(NamedTuple):
    """A case is a neighbour of the explained row, with its cells as the user knows them."""

    name: str | None
    label: str
    weight: float
    cells: dict[str, Value]


def _training_row(schema: Schema, rows: Rows, position: int) -> _Case:
    label = rows.classes[rows.labels[position]]
    if schema.label_sep is not None and label == NO_TAG:
        label = ""
    cells = {feature.name: show_value(feature, rows.columns[feature.name], position) for feature in schema.used}
    return _Case(rows.names(np.array([position])).at(0), label, float(rows.weights[position]), cells)


def _point(model: Model, position: int) -> _Case:
    """Return a point of the model's sample as a case. It has no name, and may stand for many rows."""
    sample = model.sample
    label = model.labels[sample.labels[position]]
    return _Case(None, label, float(sample.counts[position]), model.schema.decode(sample.points[position]))
