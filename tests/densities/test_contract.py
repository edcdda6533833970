"""What every registered backend must do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kdeclf
from kdeclf import KDEClassifier
from kdeclf.densities import registry
from kdeclf.densities.naive import Naive
from kdeclf.numerics.threads import threads
from kdeclf.training.tuning import tune
from kdeclf.training.validation import Validation
from tests.support import blobs, sample_of

VARIANTS = [
    *((name, {}) for name in registry.names()),
    *(("parzen", {"kernel": kernel}) for kernel in ("epanechnikov", "triangular", "tophat")),
    *(("gaussian-kde", {"covariance": kind}) for kind in ("pooled", "diagonal")),
]
pytestmark = [
    pytest.mark.parametrize(("name", "options"), VARIANTS, ids=str),
    pytest.mark.parametrize("naive", [False, True], ids=["joint", "naive"]),
]


def tuned(name, options, naive, sample):
    backend = registry.configure(name, options)
    return tune(Naive.of(backend, sample.levels) if naive else backend, Validation.of(sample))[0].fit(sample)


def test_integrates_to_one(name, options, naive):
    density = tuned(name, options, naive, sample_of(*blobs(40, 2, 2)))
    axis = np.linspace(-12, 14, 521)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    mass = np.exp(density.log_density(grid)).sum(axis=0) * (axis[1] - axis[0]) ** 2
    assert (mass > 1.1).all() if name == "knn" else mass == pytest.approx(1, abs=0.04 if name == "histogram" else 0.01)


def test_row_order_never_matters(name, options, naive):
    points, labels = blobs()
    order = np.random.default_rng(1).permutation(len(labels))
    first, second = (KDEClassifier(name, naive=naive, **options).fit(points[r], labels[r]) for r in (..., order))
    assert_array_equal(first.predict_log_proba(points + 0.1), second.predict_log_proba(points + 0.1))


def test_chunk_size_and_jobs_change_nothing(name, options, naive):
    sample = sample_of(*blobs(2600, 2, 2))
    backend = registry.configure(name, options)
    grid = (Naive.of(backend, sample.levels) if naive else backend).candidates(sample)
    density, queries = grid[len(grid) // 2].fit(sample), 2 * blobs(700, 2, seed=3)[0]
    with threads(1):
        alone = density.log_density(queries)
    with threads(3):
        assert_array_equal(density.log_density(queries), alone)
    assert_allclose(
        np.vstack([density.log_density(part) for part in np.split(queries, [1, 50, 300])]), alone, atol=1e-9
    )


def test_weights_equal_repeated_rows(name, options, naive):
    points, labels = blobs(60)
    counts = np.random.default_rng(2).integers(0, 4, 60)
    weighted = KDEClassifier(name, naive=naive, **options).fit(points, labels, counts)
    repeated = KDEClassifier(name, naive=naive, **options).fit(points.repeat(counts, 0), labels.repeat(counts))
    assert_array_equal(weighted.predict_log_proba(points + 0.1), repeated.predict_log_proba(points + 0.1))


def test_leave_one_out_equals_refitting_at_the_same_bandwidth(name, options, naive):
    points, labels = blobs(45, 2)
    sample = sample_of(points, labels, 1 + np.arange(45) % 2)
    density = tuned(name, options, naive, sample)
    # A histogram's grid starts at the minimum, which has to stay.
    rows = np.setdiff1d(np.arange(45), sample.points.argmin(axis=0))
    for row, found in zip(rows, density.leave_one_out(rows), strict=True):
        rest = sample.without(np.array([row]))
        refitted = density.settings.fit(rest)
        if name == "gaussian-kde":
            refitted = with_same_kernels(density, rest)
        assert_allclose(found, refitted.log_density(sample.points[[row]])[0], atol=1e-9)


def with_same_kernels(density, sample):
    """gaussian-kde's bandwidth is a matrix, which refitting would estimate again."""
    return density.settings.restore(sample, density.estimates())


def test_save_and_load(name, options, naive, tmp_path):
    points, labels = blobs(60)
    model = KDEClassifier(name, naive=naive, **options).fit(points, labels)
    model.save(tmp_path / "model.pkl")
    assert_array_equal(kdeclf.load(tmp_path / "model.pkl").predict_proba(points), model.predict_proba(points))


def test_one_row_and_one_feature(name, options, naive):
    points = np.array([[0.0], [0.2], [0.5], [0.7], [9.0]])
    model = KDEClassifier(name, naive=naive, **options).fit(points, ["a"] * 4 + ["b"])
    posterior = model.predict_proba([[0.3]])
    assert posterior.shape == (1, 2)
    assert posterior.sum() == pytest.approx(1)
    assert posterior[0, 0] >= 0.8 - 1e-9


def test_categories_and_gaps_are_used(name, options, naive):
    rng = np.random.default_rng(0)
    labels = np.arange(300) % 2
    table = np.column_stack([rng.normal(size=300), np.array(["red", "blue"])[labels].astype(object)])
    table[::7, 0] = None
    model = KDEClassifier(name, naive=naive, **options).fit(table, labels)
    assert model.predict([[0.1, "RED"], [None, " blue"]]).tolist() == [0, 1]
