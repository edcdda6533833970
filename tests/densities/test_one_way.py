"""The one-way backends, against SciPy and against brute force."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import isotonic_regression, lsq_linear
from scipy.stats import multivariate_normal

from kdeclf.densities.one_way import normals
from kdeclf.densities.one_way.cells import OneWayCells
from kdeclf.densities.one_way.normals import OneWayNormals
from kdeclf.densities.one_way.ordering import in_order, ordered_pairs
from kdeclf.numerics import compiled
from tests.support import sample_of

DIRECTIONS = np.array([1, -1, 0, 0])


def wavy_sample(rows=600):
    """The second class waves with the first coordinate, and goes against the second's direction."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(rows, 4))
    points[:, 2] += points[:, 0]
    odds = points[:, 0] + 2 * np.sin(3 * points[:, 0]) * points[:, 3] + points[:, 1] - points[:, 2] / 2
    return sample_of(points, (odds > rng.logistic(size=rows)).astype(int))


def test_the_normals_are_a_ratio_of_the_likeliest_pair_with_those_signs():
    sample = wavy_sample()
    first, second = (sample.points[rows] for rows in sample.classes)
    covariance = sum(len(each) * np.cov(each.T, bias=True) for each in (first, second)) / len(sample)
    covariance += np.eye(4) * normals.RIDGE / min(len(first), len(second))
    root = np.linalg.cholesky(covariance)
    target = np.linalg.solve(root, second.mean(axis=0) - first.mean(axis=0))
    bounds = ([0, -np.inf, -np.inf, -np.inf], [np.inf, 0, np.inf, np.inf])
    slopes = lsq_linear(root.T, target, bounds, method="bvls").x
    assert slopes[0] > 0 and slopes[1] == 0
    middle = (first.mean(axis=0) + second.mean(axis=0)) / 2
    low, high = (multivariate_normal(middle + side * covariance @ slopes / 2, covariance) for side in (-1, 1))

    found = OneWayNormals(DIRECTIONS, folds=1).fit(sample).log_density(sample.points)
    expected = high.logpdf(sample.points) - low.logpdf(sample.points)
    np.testing.assert_allclose(found[:, 1] - found[:, 0], expected, atol=2e-3)


def test_one_promised_cut_is_an_isotonic_regression():
    rng = np.random.default_rng(0)
    values = rng.normal(size=8)
    weights = rng.uniform(1, 9, 8)
    found = in_order(values, weights, ordered_pairs((0, -1, 0)))
    for pair in ([0, 2], [1, 3], [4, 6], [5, 7]):
        expected = isotonic_regression(values[pair], weights=weights[pair], increasing=False).x
        np.testing.assert_allclose(found[pair], expected)


@pytest.mark.parametrize("signs", [(1, 1, 1, 1), (1, 0, -1, -1), (-1, 1, 0, 0)])
def test_several_cuts_end_exactly_in_order_and_ordered_values_stay(signs):
    rng = np.random.default_rng(0)
    for _ in range(50):
        weights = 10 ** rng.uniform(-6, 3, 16)
        found = in_order(rng.normal(size=16), weights, ordered_pairs(signs))
        for cell, (cut, sign) in itertools.product(range(16), enumerate(signs)):
            assert sign * (found[cell | 1 << cut] - found[cell]) >= 0
        assert np.array_equal(in_order(found, weights, ordered_pairs(signs)), found)


@pytest.mark.parametrize("in_c", [True, False])
def test_cells_move_one_way_whatever_is_unknown(in_c, monkeypatch):
    if not in_c:
        monkeypatch.setattr(compiled, "loops", None)
    density = OneWayCells(DIRECTIONS, folds=2).fit(wavy_sample(300))
    rng = np.random.default_rng(1)
    rows = np.where(rng.random((40, 4)) < 0.4, np.nan, rng.normal(size=(40, 4)))
    for column in (0, 1):
        points = rows.repeat(60, axis=0)
        points[:, column] = np.tile(np.linspace(-4, 4, 60), len(rows))
        steps = np.diff(density.log_density(points)[:, 1].reshape(len(rows), -1)) * DIRECTIONS[column]
        assert steps.min() >= 0
        assert column == 1 or steps.max() > 0


def test_stored_slopes_of_the_wrong_sign_are_refused():
    sample = wavy_sample()
    settings = OneWayNormals(DIRECTIONS).fit(sample).settings
    assert settings.suits(sample)
    assert not replace(settings, slopes=-settings.slopes).suits(sample)
