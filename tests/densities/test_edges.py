"""Data on which the textbook formulas break down."""

import numpy as np
import pytest

import kdeclf
from kdeclf import KDEClassifier
from kdeclf.densities.bandwidth import rule_factor
from kdeclf.densities.knn import KNN
from kdeclf.densities.parzen import Parzen
from kdeclf.sums.kernels import KERNELS
from tests.support import EVERY, NAMED, blobs, sample_of


def collinear(points, labels):
    points[:, 2] = 0.1 * points[:, 0] + 0.7 * points[:, 1]
    return points, labels


def constant_within_a_class(points, labels):
    points[labels == 2, 2] = 0.1
    return points, labels


def few_rows(points, labels, count=3):
    keep = (labels < 2) | (np.arange(len(labels)) < 3 * count)
    return points[keep], labels[keep]


@pytest.mark.parametrize("defect", [collinear, constant_within_a_class, few_rows, lambda *data: few_rows(*data, 1)])
def test_a_singular_covariance_is_shrunk_and_the_class_named(defect, heard):
    points, labels = defect(*blobs(apart=6))
    assert KDEClassifier("gaussian-kde").fit(points, labels).score(points + 0.01, labels) == 1
    assert [note for note in heard.notes if "shrunk" in note and '"2"' in note]


def test_a_regular_covariance_is_left_alone_whatever_the_units(heard):
    points, labels = blobs()
    KDEClassifier("gaussian-kde", scale="none").fit(points * [1e-9, 1, 1e9], labels)
    assert not heard.notes


def test_fifty_copies_beat_five():
    points = np.array([[0.0], [0], [1], [1]])
    scores = KNN(3).fit(sample_of(points, [0, 1, 0, 1], [50, 5, 50, 95])).log_density(points[:1])[0]
    assert scores[0] - scores[1] == pytest.approx(np.log(10))


def test_a_small_class_caps_k_with_a_note(heard):
    KDEClassifier("knn", k=10).fit(*few_rows(*blobs()))
    assert [note for note in heard.notes if "capped" in note and '"2"' in note]


@pytest.mark.parametrize("options", [["histogram"], ["parzen", "--kernel", "tophat"]])
def test_no_support_doubles_the_bandwidth_and_then_takes_the_priors(run, write, options):
    train = write("x,y\n0,a\n0.1,a\n0.2,a\n20,b\n20.1,b\n")
    run("fit", train, "--label", "y", "--backend", *options, "--bandwidth", 1, "--scale", "none")
    result = run("predict", "model.pkl", write("x\n23\n1e9\n0.1\n", "new.csv"), "--proba", "--log-density")
    assert result.table.p_b.tolist() == ["1", "0.4", "0"]
    assert result.table.logdens_b.tolist() == ["-inf"] * 3
    assert result.err.count("warning") == 1
    assert "2 rows (lines 2, 3)" in result.err


@pytest.mark.parametrize(("labels", "winner"), [("bbaa", "a"), ("aabb", "a")])
def test_a_tie_goes_to_label_order(labels, winner):
    model = KDEClassifier("parzen", bandwidth=1).fit([[-2], [-1], [1], [2]], list(labels))
    assert model.predict([[0]]).tolist() == [winner]


def test_a_tie_goes_first_to_the_larger_prior():
    model = KDEClassifier("histogram", bandwidth=1, scale="none").fit([[0], [0], [9], [9.5]], list("abbb"))
    assert model.predict_proba([[0]])[0] == pytest.approx([0.5, 0.5])
    assert model.predict([[0]]).tolist() == ["b"]


@pytest.mark.parametrize("backend", EVERY)
def test_distant_rows_get_probabilities_that_sum_to_one(backend):
    model = KDEClassifier(backend).fit(*blobs(60))
    posterior = model.predict_proba([[1e3] * 3, [1e18, 0, 0], [-1e99] * 3])
    assert posterior.sum(axis=1) == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["gaussian-kde", "parzen", "knn"])
def test_hundreds_of_features_neither_overflow_nor_underflow(backend):
    points, labels = blobs(80, 400, 2)
    points += labels[:, None]
    assert KDEClassifier(backend).fit(points[:60], labels[:60]).score(points[60:], labels[60:]) == 1


@pytest.mark.parametrize("backend", NAMED)
@pytest.mark.parametrize("unit", [1e-150, 1e90])
def test_units_do_not_matter(backend, unit):
    points, labels = blobs()
    plain, scaled = (
        KDEClassifier(backend).fit(points * u, labels).predict_proba((points + 0.1) * u) for u in (1, unit)
    )
    assert scaled == pytest.approx(plain, abs=1e-8)


@pytest.mark.parametrize("kernel", KERNELS)
def test_scott_gives_every_kernel_the_same_standard_deviation(kernel):
    points = np.array([[-3.0, -3], [3, 3]])
    density = Parzen("scott", kernel).fit(sample_of(points, [0, 1]))
    axis = np.linspace(-20, 20, 801)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    variance = np.average(grid[:, 0] ** 2, weights=np.exp(density.log_density(grid + 3)[:, 1]))
    assert variance**0.5 == pytest.approx(3 * rule_factor("scott", 1, 2), rel=0.01)


@pytest.mark.parametrize("options", [{}, {"backend": "parzen", "scale": "rank"}])
def test_p_values_down_to_the_smallest_float(options):
    exponents = np.linspace(0, 323, 200)
    table = (10.0**-exponents)[:, None]
    assert KDEClassifier(**options).fit(table, exponents > 150).score(table, exponents > 150) > 0.9


def test_extreme_weights():
    points, labels = blobs(100, 2, 2, 3)
    plain = KDEClassifier("knn").fit(points, labels)
    heavy = KDEClassifier("knn").fit(points, labels, np.full(100, 1e15))
    assert heavy.predict_proba(points + 0.1) == pytest.approx(plain.predict_proba(points + 0.1), abs=1e-6)
    light, unweighted = plain.evaluate(points, labels, np.full(100, 1e-300)), plain.evaluate(points, labels)
    for key in ("accuracy", "kappa", "roc_auc", "log_loss"):
        assert light[key] == pytest.approx(unweighted[key])
    with pytest.raises(kdeclf.DataError, match=r"row 7, .* outweighs all the others"):
        KDEClassifier().fit(points, labels, np.where(np.arange(100) == 7, 1e9, 1))
