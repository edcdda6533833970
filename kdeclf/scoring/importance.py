"""Which features a model relies on, measured the same way for every backend."""

from dataclasses import replace

import numpy as np

from kdeclf.messages import notices
from kdeclf.model.blend import Scale
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.scaling import Scaler
from kdeclf.numerics.threads import spans
from kdeclf.training.plan.validation import Validation

MOST_PAIRS = 3e9
"""Rough work limit, in multiplications."""
PER_CELL = 350
"""What scaling and scoring one cell costs, in the same unit."""


def feature_importance(model: Model) -> dict[str, float]:
    """How far shuffling each feature raises the Brier score of held-out rows, largest first."""
    model = model.leading
    sample, schema, rng = model.sample, model.schema, np.random.default_rng(0)
    features = len(schema.features)
    per_row = len(sample) * (sample.width / 8 + 4) + PER_CELL * sample.width
    affordable = int(np.clip(MOST_PAIRS / (features * per_row), 20, 600))
    validation = Validation.of(sample, rng, affordable)
    folds, rises = validation.fewest_folds, np.zeros(features)
    members = tuple(
        replace(each, settings=each.settings.for_folds(each.view_of(sample))) for each in model.blend.members
    )
    for done, (share, rest) in enumerate(folds):
        without = replace(model, sample=rest, blend=replace(model.blend, members=members))
        # Few rows are each shuffled several times, to steady the estimate.
        repeats = max(1, affordable // len(validation))
        rows = validation.take(np.tile(share, repeats))
        donors = sample.points[rng.choice(len(sample), len(rows), p=sample.counts / sample.counts.sum())]
        before = _brier(without, rows.points, rows.labels)
        for group in spans(features, 1 + 2**23 // (len(rows) * sample.width)):
            notices.progress("measuring features", done * features + group.start, len(folds) * features)
            swapped = np.equal(np.arange(group.start, group.stop)[:, None, None], schema.sources)
            after = _brier_after(without, rows, donors, swapped)
            rises[group] += (after - before) @ rows.counts / repeats
    rises /= max(validation.counts.sum(), 1e-300)
    return {schema.features[j].name: float(rises[j]) for j in np.argsort(-rises, kind="stable")}


def _brier_after(model: Model, rows: Validation, donors: Floats, swapped: Mask) -> Floats:
    """Features x rows. Scales go column by column, so the rows are scaled before they are multiplied."""

    def shuffled(own: Floats, others: Floats) -> Floats:
        return np.where(swapped, others, own).reshape(-1, own.shape[1])

    def scale(scaler: Scaler, _: Floats) -> Floats:
        return shuffled(scaler.apply(rows.points), scaler.apply(donors))

    scores = _brier(model, shuffled(rows.points, donors), np.tile(rows.labels, len(swapped)), scale)
    return scores.reshape(len(swapped), -1)


def _brier(model: Model, matrix: Floats, truth: Ints, scale: Scale = Scaler.apply) -> Floats:
    errors = np.exp(model.score(matrix, scale=scale).log_posterior)
    errors[np.arange(len(truth)), truth] -= 1
    scores: Floats = np.square(errors).sum(axis=1)
    return scores
