"""The optimiser against known minima and SciPy's solver for bounded least squares."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear, rosen, rosen_der

from kdeclf.numerics.optimiser import minimise


def valley(point):
    return rosen(point), rosen_der(point)


def test_it_follows_a_curved_valley_to_its_end():
    point, value = minimise(valley, np.full(5, -1.2), 300, 0.0)
    assert_allclose(point, 1, atol=1e-3)
    assert value == rosen(point)


@pytest.mark.parametrize("seed", range(20))
def test_it_finds_the_least_squares_within_bounds(seed):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(30, 8)) + rng.normal(size=(30, 1))
    target = 3 * rng.normal(size=30)

    def objective(point):
        assert ((point >= 0) & (point <= 0.5)).all()
        residuals = matrix @ point - target
        return residuals @ residuals / 2, matrix.T @ residuals

    point, _ = minimise(objective, np.ones(8), 100, 0.0, [(0, 0.5)] * 8)
    assert_allclose(point, lsq_linear(matrix, target, (0, 0.5), "bvls").x, atol=1e-3)


def test_it_keeps_to_about_its_number_of_steps():
    tried = []
    minimise(lambda point: tried.append(point) or valley(point), np.full(5, -1.2), 8, 0.0)
    assert 8 < len(tried) < 12


def test_it_stays_put_where_the_gradient_misleads():
    point, _ = minimise(lambda point: (point @ point, -point), np.ones(2), 50, 1e-6)
    assert_array_equal(point, 1)
