"""Every build of the loops, and their NumPy twins, against the same brute-force answers."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from kdeclf.densities.boxes.histogram import LearnedHistogram
from kdeclf.densities.sample import Sample
from kdeclf.numerics import compiled
from kdeclf.sums.kernel_sum import KernelSum
from kdeclf.sums.kernels import Gaussian, Student
from kdeclf.training.calibration import LOSS_FLOOR
from kdeclf.training.gradient import MetricLoss
from kdeclf.training.validation import Validation
from tests.support import process

LOOPS = compiled.loops
PATHS = ["numpy", *compiled.WIDTHS[: LOOPS.widest() + 1 if LOOPS else 0]]
PROFILES = {
    Gaussian(): lambda squared: -squared / 2,
    Student(8): lambda squared: -4 * np.log1p(squared / 8),
    Student(16): lambda squared: -8 * np.log1p(squared / 16),
}
needs_loops = pytest.mark.skipif(LOOPS is None, reason="the kernel is not compiled")


@pytest.fixture(params=PATHS)
def path(request, monkeypatch):
    monkeypatch.setattr(compiled, "loops", None if request.param == "numpy" else LOOPS)
    monkeypatch.setattr(compiled, "level", max(0, PATHS.index(request.param) - 1))


def mixed_sample(rows):
    rng = np.random.default_rng(rows)
    labels = np.arange(rows) % 3
    points = np.column_stack([rng.normal(size=(rows, 4)) + labels[:, None] / 2, rng.integers(4, size=rows)])
    return Sample.merged(points, labels, rng.integers(1, 3, rows).astype(float), np.array([0, 0, 0, 0, 4]))[0]


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("kernel", PROFILES, ids=str)
@pytest.mark.parametrize(("precision", "tolerance"), [(np.float64, 1e-9), (np.float32, 2e-5)])
@pytest.mark.parametrize(("ends", "width"), [([1], 1), ([2, 5], 2), ([255, 256, 513], 7), ([1100], 33)])
def test_sums(ends, width, precision, tolerance, kernel):
    rng = np.random.default_rng(width)
    points, weights = rng.normal(size=(ends[-1], width)), rng.uniform(0.5, 9, ends[-1])
    skip = np.append(rng.integers(ends[-1], size=40), np.full(37, -1))
    queries = np.vstack([points[skip[:40]], rng.normal(size=(36, width)), np.full(width, 1e4)])
    terms = PROFILES[kernel](cdist(queries, points, "sqeuclidean")) + np.log(weights)
    terms[np.arange(40), skip[:40]] = -np.inf
    expected = np.column_stack([logsumexp(part, axis=1) for part in np.split(terms, ends[:-1], axis=1)])
    sums = KernelSum(points, weights, kernel, ends, precision)
    assert_allclose(found := sums.log_sums(queries, skip), expected, rtol=1e-12, atol=tolerance)
    assert_allclose(sums.log_sums(queries[50:51]), found[50:51], rtol=0, atol=1e-12)


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("kernel", PROFILES, ids=str)
@pytest.mark.parametrize(("precision", "tolerance"), [(np.float64, 1e-4), (np.float32, 1e-3)])
def test_the_metrics_loss_and_gradient(precision, tolerance, kernel):
    sample = mixed_sample(271).columns(np.arange(4))
    validation = Validation.of(sample, None, 45)
    rows, each = validation.rows, np.arange(len(validation))

    def loss(scales):
        terms = np.exp(PROFILES[kernel](cdist(sample.points[rows] * scales, sample.points * scales, "sqeuclidean")))
        terms *= sample.counts
        terms[each, rows] -= sample.held[rows]
        sums = terms @ np.eye(3)[sample.labels] * sample.totals / sample.remaining(rows)
        return -validation.counts @ np.log(sums[each, validation.labels] / sums.sum(axis=1) + LOSS_FLOOR)

    scales = np.array([0.5, 1.0, 1.5, 2.0])
    value, gradient = MetricLoss(validation, kernel, precision)(scales)
    assert value == pytest.approx(loss(scales), rel=1e-5)
    assert_allclose(gradient, approx_fprime(scales, loss), atol=tolerance)


@needs_loops
def test_both_paths_grow_the_same_cells_and_read_them_alike(monkeypatch):
    sample, found = mixed_sample(300), []
    queries = np.where(np.random.default_rng(0).random((300, 5)) < 0.2, np.nan, sample.points)
    for loops in (LOOPS, None):
        monkeypatch.setattr(compiled, "loops", loops)
        settings = LearnedHistogram(count=9).learned(sample, np.random.default_rng(0))
        found.append((settings.cells, settings.fit(sample).log_density(queries)))
    assert_array_equal(found[0][0]["columns"], found[1][0]["columns"])
    assert_allclose(found[0][0]["cuts"], found[1][0]["cuts"])
    assert_allclose(found[0][1], found[1][1])


def sum_arguments():
    empty = np.empty((4, 0))
    given = np.zeros((4, 3)), np.zeros((9, 3)), np.ones(9), np.array([5, 9]), np.full(4, -1), np.empty((4, 2))
    return [*given, empty.astype(np.int64), empty[:, :, None], empty, empty]


@needs_loops
@pytest.mark.parametrize(
    ("position", "wrong"),
    [
        (0, np.zeros((4, 2))),
        (0, np.zeros((4, 6))[:, ::2]),
        (0, np.zeros(12)),
        (1, np.zeros((9, 3), np.float32)),
        (2, np.ones(8)),
        (2, None),
        (3, np.array([5, 10])),
        (3, np.array([12, 9])),
        (4, np.full(4, 9)),
        (5, np.empty((3, 2))),
        (5, np.frombuffer(bytes(64)).reshape(4, 2)),
    ],
)
def test_arrays_that_do_not_fit_are_refused(position, wrong):
    arguments = sum_arguments()
    LOOPS.log_sums(0, 0, tuple(arguments))
    assert_allclose(arguments[5], np.log([[5, 4]] * 4))
    arguments[position] = wrong
    with pytest.raises((ValueError, TypeError)):
        LOOPS.log_sums(0, 0, tuple(arguments))


@needs_loops
@pytest.mark.parametrize(("level", "freedom", "count"), [(3, 0, 10), (-1, 0, 10), (0, 5, 10), (0, 0, 9)])
def test_unknown_widths_kernels_and_missing_arrays_are_refused(level, freedom, count):
    with pytest.raises((ValueError, IndexError)):
        LOOPS.log_sums(level, freedom, tuple(sum_arguments()[:count]))


@pytest.mark.parametrize("asked", PATHS[:2])
def test_version_says_which_path_is_in_use(asked):
    done = process("--version", env=os.environ | {"KDECLF_KERNEL": asked})
    assert (done.stdout.split()[0], len(done.stdout.splitlines())) == ("kdeclf", 1)
    assert asked in done.stderr
