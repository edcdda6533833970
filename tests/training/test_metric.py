from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from kdeclf.densities.parzen import Parzen, StudentParzen
from kdeclf.numerics.probability import bayes
from kdeclf.training.calibration import LOSS_FLOOR
from kdeclf.training.gradient import MetricLoss
from kdeclf.training.validation import Validation
from tests.support import blobs, frame_of, sample_of


@pytest.mark.parametrize("backend", [Parzen(1.0), StudentParzen(1.0)], ids=lambda backend: backend.kernel)
@pytest.mark.parametrize("rotate", [False, True])
def test_loss_is_the_classifiers_and_gradient_is_its_slope(backend, rotate):
    rng = np.random.default_rng(0)
    points, labels = blobs(70, 3, apart=1)
    points[:, 2] = rng.integers(3, size=70)
    validation = Validation.of(sample_of(points, labels, rng.integers(1, 4, 70), [0, 0, 3]), rng, 50)
    loss = MetricLoss(validation, backend.kernels[backend.kernel], np.float64)
    transform = np.eye(5) + 0.3 * rng.normal(size=(5, 5)) if rotate else rng.uniform(0.5, 2, 5)
    value, gradient = loss(transform)

    density = replace(backend, rotation=transform if rotate else np.diag(transform)).fit(validation.sample)
    posterior = np.exp(bayes(density.leave_one_out(validation.rows), validation.sample.priors))
    assert value == pytest.approx(
        -validation.counts @ np.log(posterior[np.arange(len(validation)), validation.labels] + LOSS_FLOOR)
    )
    slopes = approx_fprime(transform.ravel(), lambda flat: loss(flat.reshape(transform.shape))[0], 1e-7)
    assert gradient.ravel() == pytest.approx(slopes, abs=1e-4)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_irrelevant_columns_fade_out(run, write, kernel):
    points = np.random.default_rng(0).normal(size=(1100, 12))
    table = frame_of(points, (points[:, 0] * points[:, 1] > 0) * 1)
    flags = ["--backend", "parzen", "--bandwidth", "learned", "--kernel", kernel, "--json"]
    widths = list(
        run("fit", write(table[:600]), "--label", "y", *flags).json["members"][0]["settings"]["widths"].values()
    )
    assert min(widths[2:]) > 5 * max(widths[:2])
    assert run("evaluate", "model.pkl", write(table[600:]), "--json").json["accuracy"] > 0.92
