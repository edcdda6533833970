import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import log_loss

from kdeclf import KDEClassifier
from kdeclf.densities.parzen import Parzen
from kdeclf.training.tuning import tune
from kdeclf.training.validation import Validation
from tests.support import EVERY, NAMED, blobs, sample_of


def test_cv_finds_the_least_leave_one_out_loss():
    points, labels = blobs(150, 2, apart=1.2)

    def by_hand(bandwidth):
        kernels = np.exp(-cdist(points, points, "sqeuclidean") / (2 * bandwidth**2)) * (1 - np.eye(150))
        joint = kernels @ np.eye(3)[labels] / (50 - np.eye(3)[labels])
        return -np.log((joint[np.arange(150), labels] / joint.sum(axis=1)).clip(1e-6)).mean()

    chosen = tune(Parzen(), Validation.of(sample_of(points, labels)))[0].bandwidth
    assert by_hand(chosen) < min(map(by_hand, np.geomspace(0.15, 10, 200))) + 0.003


@pytest.mark.parametrize("backend", ["parzen", "histogram", "knn"])
@pytest.mark.parametrize("features", [1, 3])
def test_a_table_pasted_three_times_tunes_like_the_original(backend, features):
    points, labels = blobs(150, features, apart=1.5)
    once, thrice = (KDEClassifier(backend).fit(np.tile(points, (n, 1)), np.tile(labels, n)) for n in (1, 3))
    assert thrice.predict_proba(points + 0.05) == pytest.approx(once.predict_proba(points + 0.05), abs=1e-9)


def test_uneven_copies_do_not_drive_the_bandwidth_to_zero():
    points, labels = blobs(200, 3, apart=1)
    model = KDEClassifier("parzen").fit(points, labels, np.random.default_rng(0).integers(1, 6, 200))
    assert model._model.head.blends["familiar"].members[0].settings.bandwidth > 0.25


@pytest.mark.parametrize("backend", ["parzen", "histogram", "knn", "auto"])
def test_natural_repeats_still_teach_each_cell(backend):
    bits = np.tile(np.indices((2, 2, 2)).reshape(3, -1).T, (20, 1))
    table, parity = pd.DataFrame(np.array(["no", "yes"])[bits]), bits.sum(axis=1) % 2
    assert KDEClassifier(backend).fit(table, parity).predict_proba(table)[np.arange(160), parity].min() > 0.9


@pytest.mark.parametrize(
    ("backend", "options"),
    list(zip(NAMED, [{"bandwidth": 0.1}, {"bandwidth": 0.1}, {"bandwidth": 0.7}, {"k": 1}], strict=True)),
)
def test_calibration_cures_overconfidence(backend, options):
    train, (new, truth) = blobs(300, 4, apart=1), blobs(1500, 4, apart=1, seed=1)
    raw, calibrated = (
        log_loss(truth, KDEClassifier(backend, calibrate=c, **options).fit(*train).predict_proba(new))
        for c in (False, True)
    )
    assert calibrated < min(0.95 * raw, 0.9 * np.log(3))


def test_folds_that_are_singular_do_not_flatter_a_model_that_is_not():
    # One tiny value keeps the second class regular, with a kernel so thin that it is sure of rows with a zero.
    points, labels = blobs(300, 2, 2, apart=1)
    points[:, 1] *= labels == 0
    points[np.flatnonzero(labels)[0], 1] = 1e-9
    held = KDEClassifier("gaussian-kde").fit(points, labels)._model.head.blends["familiar"].holdout
    assert np.quantile(np.exp(held.log_posterior[held.labels == 1, 1]), 0.05) > 0.99


@pytest.mark.parametrize("backend", EVERY)
def test_every_class_may_have_one_row(backend):
    model = KDEClassifier(backend, calibrate=True).fit([[0, 0], [5, 5]], ["a", "b"])
    assert model.predict_proba([[0, 0]])[0, 0] >= 0.5
