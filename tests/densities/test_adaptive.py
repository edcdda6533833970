import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

import kdeclf
from kdeclf import KDEClassifier
from kdeclf.densities.adaptive import AdaptiveParzen
from kdeclf.numerics.probability import log
from tests.support import blobs, sample_of

LOG_KERNELS = {
    "gaussian": lambda u: -(u**2) / 2 - math.log(2 * math.pi),
    "epanechnikov": lambda u: log((1 - u**2).clip(0) * 2 / math.pi),
}


@pytest.mark.parametrize("kernel", LOG_KERNELS)
def test_against_a_brute_force_sum(kernel):
    sample, queries = sample_of(*blobs(600, 2, 2)), np.vstack([blobs(300, 2, seed=1)[0], [[40, 40]]])
    pilot_width = 300 ** (-1 / 6) * sample.points.var(axis=0).mean() ** 0.5
    density = AdaptiveParzen(kernel, 0.6, 0.5).fit(sample)
    for label, rows in enumerate(sample.classes):
        own = sample.points[rows]
        pilot = logsumexp(-cdist(own, own, "sqeuclidean") / (2 * pilot_width**2), axis=1)
        widths = 0.6 * np.exp(-0.5 * (pilot - pilot.mean())).clip(1 / 8, 8)
        terms = LOG_KERNELS[kernel](cdist(np.vstack([queries, own]), own) / widths) - 2 * np.log(widths)
        assert_allclose(
            density.log_density(queries)[:, label], logsumexp(terms[:301], axis=1) - math.log(300), atol=1e-9
        )
        np.fill_diagonal(terms[301:], -np.inf)
        found = density.leave_one_out(np.arange(rows.start, rows.stop))[:, label]
        assert_allclose(found, logsumexp(terms[301:], axis=1) - math.log(299), atol=1e-9)


@pytest.mark.parametrize("kernel", ["gaussian", "triangular"])
def test_it_integrates_to_one(kernel):
    density, axis = AdaptiveParzen(kernel, 0.7, 0.5).fit(sample_of(*blobs(60, 2, 2))), np.linspace(-14, 16, 401)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    assert np.exp(density.log_density(grid)).sum(axis=0) * (axis[1] - axis[0]) ** 2 == pytest.approx(1, abs=0.005)


def test_tuning_adapts_to_heavy_tails_and_beats_one_width(tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(3000) % 2
    points = rng.standard_t(2, (3000, 2)) * np.where(labels, 1, 0.3)[:, None]
    adaptive, fixed = (
        KDEClassifier("parzen", bandwidth=rule, scale="robust").fit(points[:600], labels[:600])
        for rule in ("adaptive", "cv")
    )
    adaptive.save(tmp_path / "model.pkl")
    losses = [
        model.evaluate(points[600:], labels[600:])["log_loss"] for model in (kdeclf.load(tmp_path / "model.pkl"), fixed)
    ]
    assert adaptive.describe()["members"][0]["settings"]["exponent"] > 0
    assert losses[0] < losses[1]
