"""Boosted cells against brute force, their NumPy twins and scikit-learn's boosting."""

from itertools import product

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

from kdeclf.densities.boxes.boosted import BoostedHistogram
from kdeclf.densities.boxes.grids import Binned
from kdeclf.densities.sample import Sample
from kdeclf.numerics import compiled
from kdeclf.numerics.probability import bayes


def steps(rows, seed, classes=2):
    """Small additive effects with sharp thresholds, and a category."""
    rng = np.random.default_rng(seed)
    points = np.column_stack([rng.normal(size=(rows, 7)), rng.integers(6, size=rows)])
    score = (points[:, :5] > 0.3).sum(axis=1) + 2 * (points[:, 7] % 2) + rng.logistic(size=rows) * 0.7
    return points, np.quantile(score, np.arange(1, classes) / classes).searchsorted(score)


def learned(points, labels):
    sample = Sample.merged(points, labels, np.ones(len(labels)), np.array([0] * 7 + [6]))[0]
    return BoostedHistogram().learned(sample, np.random.default_rng(0)), sample


@pytest.mark.parametrize("classes", [2, 3])
def test_it_is_as_good_as_scikit_learns_boosting(classes):
    (points, labels), (test, truth) = steps(1500, 0, classes), steps(3000, 1, classes)
    ours, sample = learned(points, labels)
    theirs = HistGradientBoostingClassifier(max_depth=3, categorical_features=[7], max_iter=60).fit(points, labels)
    assert ours.suits(sample)
    posterior = np.exp(bayes(ours.log_ratios(test), sample.priors))
    assert log_loss(truth, posterior) < log_loss(truth, theirs.predict_proba(test)) + 0.005


@pytest.mark.slow
@pytest.mark.skipif(compiled.loops is None, reason="not compiled")
@pytest.mark.parametrize("classes", [2, 3, 7])
def test_the_twins_agree(monkeypatch, classes):
    points, labels = steps(400, 2, classes)
    test = np.where(np.random.default_rng(0).random((300, 8)) < 0.1, np.nan, points[:300])
    fast = learned(points, labels)[0]
    scores = fast.log_ratios(test)
    monkeypatch.setattr(compiled, "loops", None)
    np.testing.assert_allclose(fast.log_ratios(test), scores, atol=1e-6)
    np.testing.assert_allclose(learned(points, labels)[0].log_ratios(points), fast.log_ratios(points), atol=1e-4)


def test_the_first_cut_is_the_best_of_all():
    rng = np.random.default_rng(0)
    bins, slopes = rng.integers(5, size=(3, 200), dtype=np.uint8), np.column_stack([rng.normal(size=200), np.ones(200)])
    orders, table = np.tile(np.arange(64, dtype=np.uint8), (3, 1)), Binned(bins, np.full(3, 5), np.zeros(3, bool))
    cells = table.cut(orders, np.arange(3), np.arange(200), slopes, np.ones((1, 3)), 1.0)[2]
    sides = [bins[column] <= edge for column, edge in product(range(3), range(4))]
    best = max(sides, key=lambda side: sum(slopes[own, 0].sum() ** 2 / (own.sum() + 1) for own in (side, ~side)))
    assert (cells == best).all()
