"""Which features a model relies on, measured the same way for every backend."""

from dataclasses import replace

import numpy as np

from kdeclf import notices
from kdeclf.arrays import Floats
from kdeclf.model import Model
from kdeclf.parallel import spans

MOST_PAIRS = 3e9
"""Rough work limit, in multiplications."""


def feature_importance(model: Model) -> dict[str, float]:
    """How far shuffling each feature raises the Brier score of held-out rows, largest first."""
    sample, schema, rng = model.sample, model.schema, np.random.default_rng(0)
    features = len(schema.features)
    affordable = int(np.clip(MOST_PAIRS / (features * len(sample) * (sample.width / 8 + 4)), 20, 600))
    # A class's first row always stays, so that no class is emptied.
    spare = np.setdiff1d(np.flatnonzero(sample.counts <= sample.held), [rows.start for rows in sample.classes])
    spare = rng.permutation(np.union1d(spare, np.flatnonzero(sample.counts > sample.held)))[:affordable]
    rises = np.zeros(features)
    parts = [part for part in np.array_split(spare, 1 if len(sample) > 5 * len(spare) else 5) if len(part)]
    members = [replace(member, settings=member.settings.for_folds(sample)) for member in model.members]
    for done, rows in enumerate(parts):
        notices.progress("measuring features", done, len(parts))
        rest = sample.without(rows)
        without = replace(model, sample=rest, members=tuple(replace(member, sample=rest) for member in members))
        # Few rows are each shuffled several times, to steady the estimate.
        rows = np.tile(rows, max(1, affordable // len(spare)))
        donors = sample.points[rng.choice(len(sample), len(rows), p=sample.counts / sample.counts.sum())]
        before = _brier(without, sample.points[rows], sample.labels[rows])
        for group in spans(features, 1 + 2**22 // (len(rows) * sample.width)):
            swapped = np.equal(np.arange(group.start, group.stop)[:, None, None], schema.sources)
            shuffled = np.where(swapped, donors, sample.points[rows]).reshape(-1, sample.width)
            after = _brier(without, shuffled, np.tile(sample.labels[rows], len(swapped))).reshape(len(swapped), -1)
            rises[group] += (after - before) @ sample.counts[rows] * len(set(rows)) / len(rows)
    rises /= max(sample.counts[spare].sum(), 1e-300)
    return {schema.features[j].name: float(rises[j]) for j in np.argsort(-rises, kind="stable")}


def _brier(model: Model, matrix: Floats, truth: np.ndarray) -> Floats:
    errors = np.exp(model.score(matrix).log_posterior)
    errors[np.arange(len(truth)), truth] -= 1
    scores: Floats = np.square(errors).sum(axis=1)
    return scores
