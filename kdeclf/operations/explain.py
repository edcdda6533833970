"""Why one row got its label."""

from dataclasses import replace
from typing import Any

import numpy as np

from kdeclf.errors import DataError, OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, for_caller, option
from kdeclf.model.decisions import Decider, Policy
from kdeclf.model.model import Model
from kdeclf.model.plan import Queries
from kdeclf.model.tag_decisions import TagDecider, decider_for
from kdeclf.scoring.batches import Scored, score_batches, scoring_request
from kdeclf.scoring.neighbours import Nearest
from kdeclf.scoring.reasons import column_pushes
from kdeclf.tables.batch import Batch
from kdeclf.tables.table import Table

NEIGHBOURS = 5


def explain_row(model: Model, table: Table, position: int) -> dict[str, Any]:
    """`position` counts data rows from zero. The result counts them from one. Of tags, the likeliest is explained."""
    decider, batch = decider_for(model, Policy(novelty=True)), _find_row(model, table, position)
    (scored,) = score_batches([batch], decider)
    decisions, found = scored.decisions, dict[str, Any]()
    if isinstance(decider, TagDecider):
        found["tags"] = [tag for tag, answer in zip(model.labels, decisions.answers[0], strict=True) if answer]
        decider = decider.heads[decider.likeliest(decisions)[0]]
        scored = replace(scored, decisions=decider.decide(scored.queries))
    assert decisions.typicality is not None
    return found | {
        "row": position + 1,
        "line": batch.origin.number(int(batch.lines[0])) + batch.origin.uncounted,
        "posterior": dict(zip(model.labels, decisions.posterior[0].tolist(), strict=True)),
        **_pushes(decider, scored),
        "nearest": _nearest(model, scored.queries) if model.cases or not model.tags else [],
        "condensed": model.condensed,
        "typicality": float(decisions.typicality[0]),
        "novel": bool(decisions.novel[0]),
    }


def _pushes(decider: Decider, scored: Scored) -> dict[str, Any]:
    """Toward the answer, and away from the runner-up."""
    batch, matrix, decisions, model = scored.batch, scored.queries.matrix, scored.decisions, decider.model
    winner = int(decisions.answers[0])
    runner_up = next(c for c in np.argsort(-decisions.log_posterior[0], kind="stable").tolist() if c != winner)
    (pushes,) = column_pushes(decider, matrix, decisions, np.array([winner]), np.array([runner_up]))
    lead = decisions.posterior_by_cells[0, winner] - decisions.posterior_by_cells[0, runner_up]
    typical, features = [model.typical_values(label) for label in (winner, runner_up)], []
    for at in np.argsort(-np.abs(pushes), kind="stable"):
        feature, places = model.schema.features[at], model.schema.places[at]
        read, sides = feature.name in batch.cells, (winner, runner_up) if pushes[at] >= 0 else (runner_up, winner)
        features.append(
            {
                "name": feature.name,
                "value": feature.show_cell(batch, 0, matrix[0, places]) if read else None,
                "detail": feature.detail(batch, 0, *sides) if read else None,
                "push": float(pushes[at]),
                "typical_of_prediction": typical[0][feature.name],
                "typical_of_runner_up": typical[1][feature.name],
            }
        )
    return {
        "prediction": model.classes[winner],
        "runner_up": model.classes[runner_up],
        "usual_lead": float(lead - pushes.sum()),
        "features": features,
        "precedents": _precedents(model.for_rows(bool(decisions.unfamiliar[0])), scored, winner, runner_up),
    }


def _find_row(model: Model, table: Table, position: int) -> Batch:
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


def _precedents(model: Model, scored: Scored, winner: int, runner_up: int) -> dict[str, Any] | None:
    """The labels of the training rows with this row's group or cells, and their push."""
    found = {
        kind: {label: rows for label, rows in zip(model.classes, counts[0].tolist(), strict=True) if rows}
        for kind, (_, counts) in model.precedents(scored.queries).items()
        if counts.any()
    }
    moved = (scored.decisions.posterior - scored.decisions.posterior_by_cells)[0]
    return found | {"push": float(moved[winner] - moved[runner_up])} if found else None


def _nearest(model: Model, queries: Queries) -> list[dict[str, Any]]:
    nearest, cases, schema = Nearest.of(model), model.cases, model.schema

    def shown(row: int, distance: float, similarity: float) -> dict[str, Any]:
        rows, values = cases or model.sample, schema.decode(nearest.points[row])
        if cases:
            with notices.listening(notices.Listener()):
                point = schema.encode(own := cases.batch.take(np.arange(len(cases)) == row))[0]
            values |= {each.name: each.show_cell(own, 0, point[at]) for each, at in schema.placed}
        return {
            "id": cases and cases.names(np.array([row])).at(0),
            "label": (model.tags.shown_sets if model.tags else model.classes)[rows.labels[row]],
            "distance": distance,
            "similarity": similarity,
            "count": float((cases.weights if cases else model.sample.counts)[row]),
            "values": values,
        }

    found = zip(*(part[0].tolist() for part in nearest.find(queries, NEIGHBOURS)), strict=True)
    return [shown(*each) for each in found if each[0] >= 0]
