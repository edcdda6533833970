import numpy as np
import pytest

from benchmarks.measure import mixtures
from kdeclf import KDEClassifier
from tests.support import NAMED, blobs


@pytest.mark.parametrize("backend", NAMED)
def test_counts_and_means_are_kept_and_a_rare_class_stays_whole(backend):
    points, labels = blobs(4000, 3, 2)
    labels[:25] = 2
    model = KDEClassifier(backend, max_points=700).fit(points, labels)
    sample = model._model.sample
    points = points[:, [int(name) - 1 for name in model._model.schema.order]]
    assert 650 < len(sample) <= 700
    assert sample.totals.tolist() == np.bincount(labels).tolist()
    assert sorted(sample.points[sample.classes[2]].tolist()) == sorted(points[:25].tolist())
    for label, rows in enumerate(sample.classes):
        mean = np.average(sample.points[rows], axis=0, weights=sample.counts[rows])
        assert mean == pytest.approx(points[labels == label].mean(axis=0))
    assert model.score(*blobs(2000, 3, 2, seed=1)) > 0.86


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["gaussian-kde", "parzen", "knn"])
def test_representatives_beat_a_random_sample_of_as_many_rows(backend):
    points, labels = mixtures(30_000)
    new = mixtures(5000, seed=1)
    drawn = KDEClassifier(backend).fit(points[:600], labels[:600]).score(*new)
    assert KDEClassifier(backend, max_points=600).fit(points, labels).score(*new) > drawn + 0.02


def test_a_named_backend_keeps_every_row_unless_asked():
    assert len(KDEClassifier("histogram", bandwidth=1).fit(*blobs(61_000, 1))._model.sample) == 61_000


def test_the_seed_fixes_the_sampling():
    points, labels = blobs(6000, 2)
    first, again, other = (
        KDEClassifier("knn", k=40, max_points=60, seed=seed).fit(points, labels).predict_proba(points[:50])
        for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()
