"""Why one row got its label."""

from typing import Any

import numpy as np

from kdeclf.arrays import Floats
from kdeclf.decisions import Decider, Policy
from kdeclf.densities.mixture import Mixture
from kdeclf.errors import DataError, OptionError, counted
from kdeclf.features.roles import Role
from kdeclf.model import Model
from kdeclf.scoring import locate_features, read_features
from kdeclf.tables.batch import BadRows, Batch
from kdeclf.tables.reader import Table
from kdeclf.watch import Watch

NEIGHBOURS = 5
MOST_SCORED = 8000


def explain_row(model: Model, table: Table, number: int) -> dict[str, Any]:
    batch, matrix = _find_row(model, table, number)
    decider = Decider(model, Policy(novelty=True))
    decisions = decider.decide(matrix)
    watch = Watch(model)
    watch.see(batch, matrix)
    watch.see_unsupported(batch.lines[decisions.unsupported])
    watch.warn()
    winner = int(decisions.answers[0])
    runner_up = next(c for c in np.argsort(-decisions.log_posterior[0], kind="stable").tolist() if c != winner)
    pushes, usual = _pushes(decider, matrix[0], winner, runner_up)
    values = model.schema.decode(matrix[0])
    values |= {c.name: batch.words[c.name].at(0).strip() or None for c in model.schema.used if c.role != Role.NUMERIC}
    typical = [model.schema.decode(model.typical_row(label)) for label in (winner, runner_up)]
    names = [column.name for column in model.schema.features]
    assert decisions.typicality is not None
    return {
        "row": number,
        "line": int(batch.lines[0]),
        "prediction": model.classes[winner],
        "runner_up": model.classes[runner_up],
        "posterior": dict(zip(model.classes, decisions.posterior[0].tolist(), strict=True)),
        "usual_lead": usual,
        "features": [
            {
                "name": names[j],
                "value": values[names[j]],
                "push": float(pushes[j]),
                "typical_of_prediction": typical[0][names[j]],
                "typical_of_runner_up": typical[1][names[j]],
            }
            for j in np.argsort(-np.abs(pushes), kind="stable")
        ],
        "nearest": _nearest(model, matrix[0]),
        "condensed": model.condensed,
        "typicality": float(decisions.typicality[0]),
        "novel": bool(decisions.novel[0]),
    }


def _find_row(model: Model, table: Table, number: int) -> tuple[Batch, Floats]:
    seen = 0
    for batch in read_features(table, model, locate_features(table, model.schema, has_label=False), {}, {}):
        if seen < number <= seen + len(batch):
            chosen = np.arange(len(batch)) == number - seen - 1
            # The whole batch is read first, because other rows may settle how dates are written.
            matrix = model.schema.encode(batch)
            if batch.bad[chosen].any():
                alone = batch.take(chosen)
                model.schema.encode(alone)
                BadRows(skip=False).settle(alone)
                raise DataError(
                    f"{table.name}, line {alone.lines[0]} is a bad row: ragged, a header or totals. Mend it."
                )
            return batch.take(chosen), matrix[chosen]
        seen += len(batch)
    valid = f"Give a number from 1 to {seen}." if seen else "Give a file with rows."
    raise (OptionError if number < 1 else DataError)(
        f"--row {number}: {table.name} has {counted(seen, 'data row')}. {valid}"
    )


def _pushes(decider: Decider, row: Floats, winner: int, runner_up: int) -> tuple[Floats, float]:
    """Shapley values of p(winner) - p(runner-up), and that lead on the training rows they start from.

    A training row of either class is turned into this row one feature at a time, in random order, and each
    feature is credited with the change that it made. The credits add up to the difference in the lead.
    """
    sample, schema, rng = decider.model.sample, decider.model.schema, np.random.default_rng(0)
    features = len(schema.features)
    shares = sample.counts / sample.totals[sample.labels]
    walks = int(np.clip(MOST_SCORED // (features + 1) // 2, 2, 200))
    pushes, usual = np.zeros(features), 0.0
    for label in (winner, runner_up):
        rows = sample.classes[label]
        starts = sample.points[rows][rng.choice(rows.stop - rows.start, walks, p=shares[rows] / shares[rows].sum())]
        # What the row lacks stays unknown throughout, and so earns no credit.
        starts = np.where(np.isfinite(row), starts, row)
        turns = rng.permuted(np.tile(np.arange(features), (walks, 1)), axis=1)
        turned = turns[:, None, schema.sources] < np.arange(features + 1)[:, None]
        posterior = decider.decide(np.where(turned, row, starts[:, None]).reshape(-1, len(row))).posterior
        lead = (posterior[:, winner] - posterior[:, runner_up]).reshape(walks, -1)
        pushes += np.take_along_axis(np.diff(lead), turns, axis=1).mean(axis=0) / 2
        usual += float(lead[:, 0].mean()) / 2
    return pushes, usual


def _nearest(model: Model, row: Floats) -> list[dict[str, Any]]:
    """By the learned metric if there is one, or else with every feature alike."""
    known = np.flatnonzero(np.isfinite(row))
    if not len(known):
        return []
    views = [(m.scaler, m.density) for m in model.members if m.settings.has_metric]
    scaler, whole = next(iter(views), (model.novelty.scaler, model.novelty.density))
    density = whole.marginal(known)
    assert isinstance(density, Mixture)
    distances = density.distances(scaler.apply(row[None])[:, known])
    return [
        {
            "label": model.classes[model.sample.labels[i]],
            "distance": float(distances[i]),
            "count": float(model.sample.counts[i]),
            "values": model.schema.decode(model.sample.points[i]),
        }
        for i in np.argsort(distances, kind="stable")[:NEIGHBOURS]
    ]
