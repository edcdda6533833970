"""Log densities against SciPy and against the formulas written out by hand."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import gamma, logsumexp
from scipy.stats import gaussian_kde, multivariate_normal

from kdeclf.densities.contracted import ContractedKDE
from kdeclf.densities.gaussian_kde import GaussianKDE
from kdeclf.densities.histogram import Histogram
from kdeclf.densities.knn import KNN
from kdeclf.densities.known_cells import KnownCells
from kdeclf.densities.naive import Naive
from kdeclf.densities.parzen import Parzen
from kdeclf.numerics.probability import log
from kdeclf.sums.kernels import KERNELS
from tests.support import blobs, frame_of, sample_of


def close(found, expected):
    assert_allclose(found, expected, rtol=1e-12, atol=1e-9)


def with_tails(width, rows=150):
    near = blobs(rows, width, seed=5)[0]
    return np.vstack([near, 6 * near[:20], 40 * near[:5]])


def per_class(points, labels, density):
    return np.column_stack([density(points[labels == label]) for label in np.unique(labels)])


def ball(width):
    return math.pi ** (width / 2) / gamma(width / 2 + 1)


@pytest.mark.parametrize("bandwidth", ["scott", "silverman", 0.05])
@pytest.mark.parametrize(("rows", "width"), [(60, 1), (900, 1), (90, 3), (4000, 2), (600, 60)])
def test_gaussian_kde_is_scipys(rows, width, bandwidth):
    points, labels = blobs(rows, width)
    mixing = np.eye(width) + 0.3 * np.tri(width) / width
    points, queries = points @ mixing, with_tails(width) @ mixing
    found = GaussianKDE(bandwidth).fit(sample_of(points, labels)).log_density(queries)
    close(found, per_class(points, labels, lambda own: gaussian_kde(own.T, bandwidth).logpdf(queries.T)))


@pytest.mark.parametrize("kind", ["pooled", "diagonal"])
def test_other_covariances(kind):
    (points, labels), queries = blobs(), with_tails(3)
    pooled = sum(np.cov(points[labels == label].T) for label in range(3)) / 3

    def by_hand(own):
        covariance = 0.25 * (pooled if kind == "pooled" else np.diag(own.var(axis=0, ddof=1)))
        return logsumexp([multivariate_normal(row, covariance).logpdf(queries) for row in own], axis=0, b=1 / len(own))

    close(
        GaussianKDE(0.5, kind).fit(sample_of(points, labels)).log_density(queries), per_class(points, labels, by_hand)
    )


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("bandwidth", [0.002, 0.3, 2.5])
@pytest.mark.parametrize(("rows", "width"), [(90, 4), (4000, 1), (4000, 2)])
def test_parzen(rows, width, bandwidth, kernel):
    points, labels = blobs(rows, width)
    queries = np.vstack([with_tails(width), points[:40], points[:40] + 1e-7])

    def by_hand(own):
        u = cdist(queries, own) / bandwidth
        log_kernel = {
            "gaussian": -(u**2) / 2 - width / 2 * math.log(2 * math.pi),
            "epanechnikov": log((1 - u**2).clip(0) * (width + 2) / 2 / ball(width)),
            "triangular": log((1 - u).clip(0) * (width + 1) / ball(width)),
            "tophat": log((u <= 1) / ball(width)),
        }[kernel]
        return logsumexp(log_kernel, axis=1) - math.log(len(own) * bandwidth**width)

    found = Parzen(bandwidth, kernel).fit(sample_of(points, labels)).log_density(queries)
    close(found, per_class(points, labels, by_hand))


def test_histogram():
    (points, labels), queries = blobs(600), with_tails(3)

    def by_hand(own):
        cells, wanted = (np.floor((each - points.min(axis=0)) / 1.3) for each in (own, queries))
        return log((wanted[:, None] == cells).all(axis=2).mean(axis=1) / 1.3**3)

    close(Histogram(1.3).fit(sample_of(points, labels)).log_density(queries), per_class(points, labels, by_hand))


@pytest.mark.parametrize("k", [1, 7, 50])
@pytest.mark.parametrize(("rows", "width"), [(90, 3), (6000, 2), (6000, 20)])
def test_knn(rows, width, k):
    (points, labels), queries = blobs(rows, width), with_tails(width)

    def by_hand(own):
        capped = min(k, len(own))
        radius = np.sort(cdist(queries, own), axis=1)[:, capped - 1]
        return np.log(capped / (len(own) * ball(width))) - width * np.log(radius)

    close(KNN(k).fit(sample_of(points, labels)).log_density(queries), per_class(points, labels, by_hand))


def test_naive_is_a_product_of_scipys():
    (points, labels), queries = blobs(900), with_tails(3)
    sample = sample_of(points, labels)
    expected = per_class(
        points, labels, lambda own: sum(gaussian_kde(own[:, j]).logpdf(queries[:, j]) for j in range(3))
    )
    close(Naive.of(GaussianKDE(), sample.levels).fit(sample).log_density(queries), expected)


@pytest.mark.parametrize("factor", [0.6, 1.0])
def test_contracted_kde(factor):
    (points, labels), queries = blobs(), with_tails(3)
    variances = np.mean([points[labels == label].var(axis=0, ddof=1) for label in range(3)], axis=0)

    def by_hand(own):
        covariance = factor**2 * (0.75 * np.cov(own.T) + 0.25 * np.diag(variances))
        centres = own.mean(axis=0) + math.sqrt(1 - factor**2) * (own - own.mean(axis=0))
        return logsumexp([multivariate_normal(c, covariance).logpdf(queries) for c in centres], axis=0, b=1 / len(own))

    found = ContractedKDE(factor, "class", 1.0, 0.25).fit(sample_of(points, labels)).log_density(queries)
    close(found, per_class(points, labels, by_hand))


def test_an_unknown_cell_is_integrated_out():
    (points, labels), queries = blobs(), with_tails(3)
    holed = np.where([False, True, False], np.nan, queries)
    found = KnownCells(GaussianKDE().fit(sample_of(points, labels))).at(holed)[0]
    close(found, per_class(points, labels, lambda own: gaussian_kde(own.T).marginal([0, 2]).logpdf(queries.T[[0, 2]])))

    widths, rotation = np.array([0.5, 1, 2]), np.eye(3) + 0.4 * np.random.default_rng(0).normal(size=(3, 3))
    covariance = np.linalg.inv((rotation / widths[:, None]) @ (rotation / widths[:, None]).T)[::2, ::2]

    def by_hand(own):
        terms = [multivariate_normal(row[::2], covariance).logpdf(queries[:, ::2]) for row in own]
        return logsumexp(terms, axis=0, b=1 / len(own))

    found = KnownCells(Parzen(1.0, "gaussian", widths, rotation).fit(sample_of(points, labels))).at(holed)[0]
    close(found, per_class(points, labels, by_hand))


def test_the_command_reports_data_units_even_at_timestamp_offsets(run, write):
    points, labels = blobs(90, 2)
    points = np.round(points * [1000, 0.01] + [1.7e9, 0], 6)
    run("fit", write(frame_of(points, labels)), "--label", "y", "--backend", "gaussian-kde")
    found = run("predict", "model.pkl", "table.csv", "--log-density").table.filter(like="logdens").astype(float)
    centred = points - [1.7e9, 0]
    close(found, per_class(centred, labels, lambda own: gaussian_kde(own.T).logpdf(centred.T)))


@pytest.mark.parametrize("scale", ["standard", "robust", "rank", "none"])
def test_every_scale_integrates_to_one_in_data_units(run, write, scale):
    points, labels = blobs(200, 1, 2, 0.5)
    run(
        "fit",
        write(frame_of(3 * np.exp(points / 2), labels)),
        "--label",
        "y",
        "--backend",
        "parzen",
        "--bandwidth",
        0.3,
        "--scale",
        scale,
    )
    axis = np.linspace(-20, 50, 14001)
    grid = write(frame_of(axis[:, None], 0), "grid.csv")
    found = run("predict", "model.pkl", grid, "--log-density").table.filter(like="logdens").astype(float)
    assert_allclose(np.exp(found).sum() * (axis[1] - axis[0]), 1, atol=0.01)
