"""The hot loop against a brute-force sum."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from kdeclf.numerics.neighbours import Neighbours
from kdeclf.numerics.probability import log
from kdeclf.numerics.spatial import spatial_order
from kdeclf.numerics.tiles import BLOCK
from kdeclf.sums.kernel_sum import KernelSum
from kdeclf.sums.kernels import KERNELS, Gaussian, Student
from kdeclf.sums.slopes import LeaveOneOut

PROFILES = {
    KERNELS["gaussian"]: lambda u: -(u**2) / 2,
    KERNELS["epanechnikov"]: lambda u: log((1 - u**2).clip(0)),
    KERNELS["triangular"]: lambda u: log((1 - u).clip(0)),
    KERNELS["tophat"]: lambda u: log((u <= 1) * 1.0),
    Student(8): lambda u: -4 * np.log1p(u**2 / 8),
}
SHAPES = {
    "normal": lambda rng, size: 3 * rng.normal(size=size),
    "wide": lambda rng, size: rng.normal(size=size),
    "narrow": lambda rng, size: 60 * rng.normal(size=size),
    "heavy tails": lambda rng, size: rng.standard_cauchy(size=size) ** 3,
    "grid": lambda rng, size: rng.integers(-9, 9, size=size) / 2,
    "far cluster": lambda rng, size: rng.normal(size=size) + 1e7 * (rng.random((size[0], 1)) < 0.3),
}


@pytest.mark.parametrize("kernel", PROFILES, ids=str)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("rows", "width"), [(1, 2), (70, 3), (1500, 1), (2500, 2), (1100, 9)])
def test_sums_with_and_without_each_query_itself(rows, width, shape, kernel):
    rng = np.random.default_rng(rows)
    points, weights = SHAPES[shape](rng, (rows, width)), 10 ** rng.uniform(-1, 3, rows)
    skip = np.append(rng.integers(rows, size=200), np.full(200, -1))
    queries = np.vstack([points[skip[:200]], SHAPES[shape](rng, (200, width))])
    order = spatial_order(queries, BLOCK)
    queries, skip = queries[order], skip[order]
    terms, sums = PROFILES[kernel](cdist(queries, points)) + np.log(weights), KernelSum(points, weights, kernel)
    tolerance = {"rtol": 1e-9, "atol": 1e-7 if isinstance(kernel, Student) else 1e-9}
    assert_allclose(sums.log_sums(queries)[:, 0], logsumexp(terms, axis=1), **tolerance)
    terms[np.equal(skip[:, None], np.arange(rows))] = -np.inf
    assert_allclose(sums.log_sums(queries, skip)[:, 0], logsumexp(terms, axis=1), **tolerance)


class Laplace(Gaussian):
    def log_profile(self, squared):
        return -np.sqrt(squared)


def test_a_kernel_without_a_sum_or_a_slope_is_refused():
    with pytest.raises(TypeError, match=r"no sum .*Laplace"):
        KernelSum(np.zeros((2, 1)), np.ones(2), Laplace())
    for kernel, message in ((Laplace(), "no sum"), (KERNELS["tophat"], "no useful slope")):
        with pytest.raises(TypeError, match=message):
            LeaveOneOut(*[np.zeros(0)] * 9, kernel, 0.0)


@pytest.mark.slow
@pytest.mark.parametrize("spread", [0.01, 1, 3])
def test_the_grid_in_two_dimensions(spread):
    rng = np.random.default_rng(0)
    points, weights = spread * rng.normal(size=(4000, 2)), 10 ** rng.uniform(-6, 6, 4000)
    # A lone point leaves a void inside the grid, and some queries lie far outside it.
    points[0] = 8 * spread
    skip = np.append(np.arange(1000), np.full(1500, -1))
    queries = np.vstack([points[:1000], (5 * spread + 3) * rng.normal(size=(1500, 2))])
    sums = KernelSum(points, weights, KERNELS["gaussian"])
    assert sums._tiled[0].shortcut(len(queries))
    terms = np.log(weights) - cdist(queries, points, "sqeuclidean") / 2
    terms[np.arange(1000), np.arange(1000)] = -np.inf
    assert_allclose(sums.log_sums(queries, skip)[:, 0], logsumexp(terms, axis=1), rtol=1e-12, atol=1e-10)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("k", [1, 6, 80])
@pytest.mark.parametrize("width", [2, 24])
def test_nearest_points(width, k, shape):
    rng = np.random.default_rng(k)
    points, queries = SHAPES[shape](rng, (3001, width)), SHAPES[shape](rng, (200, width))
    distances, indices = Neighbours(points).nearest(queries, k)
    assert_allclose(distances, np.sort(cdist(queries, points), axis=1)[:, :k], rtol=1e-9)
    assert_allclose(distances, np.linalg.norm(points[indices] - queries[:, None], axis=2), rtol=1e-9)
