"""This file grows a small forest, by which a guess is tested before anything is built on it.

It is judged by the Brier score, after its probabilities are pulled toward the priors as far as suits the tested rows.
So it never does worse than the priors, and needs no other calibration.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kdeclf.columns.column import Feature
from kdeclf.columns.schema import filled
from kdeclf.columns.tokens import TokenFeature
from kdeclf.densities.boxes.histogram import LearnedHistogram
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.probability import bayes
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import FOLDS, in_fold_order, stratified

MOST_ROWS = 2400
TREES = 36
"""A forest on MOST_ROWS rows has this many trees. Fewer rows get more, and each row is held out of a third."""


def prior_errors(rows: Rows) -> Floats:
    """Return each row's Brier score under the priors.

    >>> prior_errors(Rows.of({}, ["no", "yes"], np.array([0, 0, 0, 1]))).tolist()
    [0.125, 0.125, 0.125, 1.125]
    """
    return _brier(np.tile(rows.priors, (len(rows), 1)), rows.labels)


def held_out_errors(rows: Rows, features: Sequence[Feature], units: Ints) -> Floats:
    """Return each row's Brier score under the trees that saw nothing of its unit. The rows must be sorted by class."""
    if not features:
        return prior_errors(rows)
    sample = _sample(rows, features, units)
    trees = 3 * int(TREES / 3 * min(4, MOST_ROWS / len(rows)))
    forest = LearnedHistogram("rows", count=trees).learned(sample, np.random.default_rng(0))
    scores = forest.fit(sample).unseen_by(sample.points, rows.labels, units)
    return _errors(scores, rows.labels, rows.priors)


class ForwardRows(NamedTuple):
    """This is a forward fold as numbers."""

    past: Sample
    """These are the rows to train on."""
    points: Floats
    """These are the later rows to test, as rows x coordinates."""
    labels: Ints
    """These are the classes of the rows to test."""


def forward_errors(fold: ForwardRows, seen: Ints) -> Floats:
    """Return each later row's Brier score under a forest that is grown on these coordinates of the past."""
    drawn, stands_for = stratified(fold.past.labels, MOST_ROWS, None)
    past = fold.past.rows(drawn).reweighted(stands_for).columns(seen)
    scores: Floats = np.zeros((len(fold.labels), len(past.classes)))
    if len(seen):
        forest = LearnedHistogram("rows", count=TREES // 2).learned(past, np.random.default_rng(0))
        scores = forest.fit(past).log_density(fold.points[:, seen])
    return _errors(scores, fold.labels, past.priors)


def standard_error(differences: Floats, units: Ints | None = None) -> float:
    """Return the standard error of the mean of these differences, where the rows of a unit may err together."""
    deviations = differences - differences.mean()
    totals = deviations if units is None else np.bincount(units, deviations)
    return float(np.sqrt(totals @ totals)) / len(differences)


def _sample(rows: Rows, features: Sequence[Feature], units: Ints) -> Sample:
    """Return the rows as numbers. No row's numbers depend on the labels of its own unit."""
    held = [rows.counts * (units % FOLDS == fold) for fold in range(FOLDS)]
    in_row_order = in_fold_order(held)[0].argsort()
    blocks = []
    levels = []
    for feature in features:
        if isinstance(feature, TokenFeature):
            counted, odds = feature.cross_fitted(rows, held)
            blocks.append(odds[in_row_order, : counted.odds_width])
            levels += [0] * counted.odds_width
        else:
            blocks.append(feature.encode(rows.columns[feature.name])[:, _seen(feature)])
            levels += [each.levels for each in feature.coordinates if each.predictive]
    points = filled(np.hstack(blocks), rows.counts, np.array(levels))
    return Sample(points, rows.labels, rows.counts, rows.counts, np.array(levels), units)


def _seen(feature: Feature) -> list[bool]:
    return [coordinate.predictive for coordinate in feature.coordinates]


def _errors(log_densities: Floats, labels: Ints, priors: Floats) -> Floats:
    """Return each row's Brier score, after the posteriors are pulled toward the priors as far as does best."""
    shift = np.exp(bayes(log_densities, priors)) - priors
    agreement = shift[np.arange(len(labels)), labels].sum() - (shift @ priors).sum()
    # Least squares gives the share of the shift that minimises the total Brier score.
    trust = np.clip(agreement / max(float(np.square(shift).sum()), 1e-12), 0, 1)
    return _brier(priors + trust * shift, labels)


def _brier(posterior: Floats, labels: Ints) -> Floats:
    return np.asarray(np.square(posterior).sum(axis=1) - 2 * posterior[np.arange(len(labels)), labels] + 1)
