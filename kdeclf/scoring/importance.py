"""This measures which features a model relies on, in the same way for every backend."""

from dataclasses import replace

import numpy as np

from kdeclf.messages import notices
from kdeclf.model.blend import Blend, Scale, in_working_precision
from kdeclf.model.head import Head
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.scaling import Scaler
from kdeclf.numerics.threads import spans
from kdeclf.rows.split import RowKind
from kdeclf.training.validation import Validation

MOST_PAIRS = 3e9
"""This is a rough limit on the work, in multiplications."""
PER_CELL = 350
"""Scaling and scoring one cell costs about this many multiplications."""


def feature_importance(model: Model, head: Head) -> dict[str, float]:
    """Return how far shuffling each feature raises the Brier score of the head's held-out rows, largest first."""
    blend = head.blend_for(RowKind.LATER if model.schema.histories else model.leading_kind)
    # Each fold's precision goes by its own size.
    sample = replace(blend.sample, precision=np.float64)
    schema = model.schema
    rng = np.random.default_rng(0)
    features = len(schema.placed_with_histories)
    per_row = len(sample) * (sample.width / 8 + 4) + PER_CELL * sample.width
    affordable = int(np.clip(MOST_PAIRS / (features * per_row), 20, 600))
    validation = Validation.of(sample, rng, affordable)
    folds = validation.fewest_folds
    members = (replace(each, settings=each.settings.for_folds(each.view_of(sample))) for each in blend.members)
    for_folds = replace(blend, members=tuple(members))
    rises = np.zeros(features)
    for done, (share, rest) in enumerate(folds):
        fitted = for_folds.fitted_to(in_working_precision(rest, model.textbook))
        # Few rows are each shuffled several times, to steady the estimate.
        repeats = max(1, affordable // len(validation))
        rows = validation.take(np.tile(share, repeats))
        donors = sample.points[rng.choice(len(sample), len(rows), p=sample.counts / sample.counts.sum())]
        before = _brier(fitted, rows.points, rows.labels)
        for group in spans(features, 1 + 2**23 // (len(rows) * sample.width)):
            notices.progress("measuring features", done * features + group.start, len(folds) * features)
            swapped = np.equal(np.arange(group.start, group.stop)[:, None, None], schema.sources)
            after = _brier_after(fitted, rows, donors, swapped)
            rises[group] += (after - before) @ rows.counts / repeats
    rises /= max(validation.counts.sum(), 1e-300)
    return {schema.placed_with_histories[j][0].name: float(rises[j]) for j in np.argsort(-rises, kind="stable")}


def _brier_after(blend: Blend, rows: Validation, donors: Floats, swapped: Mask) -> Floats:
    """Return features x rows of the Brier score, once that feature's coordinates are swapped for the donor's.

    A scaler goes column by column, so the rows are scaled before they are repeated for each feature.
    """

    def shuffled(kept: Floats, donated: Floats) -> Floats:
        return np.where(swapped, donated, kept).reshape(-1, kept.shape[1])

    def scale(scaler: Scaler, _: Floats) -> Floats:
        return shuffled(scaler.apply(rows.points), scaler.apply(donors))

    scores = _brier(blend, shuffled(rows.points, donors), np.tile(rows.labels, len(swapped)), scale)
    return scores.reshape(len(swapped), -1)


def _brier(blend: Blend, matrix: Floats, truth: Ints, scale: Scale = Scaler.apply) -> Floats:
    """Return each row's Brier score under the blend, given the true classes."""
    errors = np.exp(blend.score(matrix, scale=scale).log_posterior)
    errors[np.arange(len(truth)), truth] -= 1
    scores: Floats = np.square(errors).sum(axis=1)
    return scores
