"""Tables with too many categories to embed give the answers of the embedding, in the memory of their cells."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from kdeclf import KDEClassifier
from kdeclf.densities import contracted, embedding, level_gaps
from kdeclf.densities.adaptive import AdaptiveParzen
from kdeclf.densities.contracted import ContractedKDE
from kdeclf.densities.gaussian_kde import GaussianKDE
from kdeclf.densities.known_cells import KnownCells
from kdeclf.densities.parzen import Parzen, StudentParzen
from kdeclf.sums.kernels import Gaussian, Student
from kdeclf.training.gradient import MetricLoss, WideLoss
from kdeclf.training.validation import Validation
from tests.support import sample_of

LEVELS = np.array([0, 5, 2, 32, 0, 33, 3, 90, 1, 0])


def mixed_rows(rows, seed):
    rng = np.random.default_rng(seed)
    shape = rows, len(LEVELS)
    return np.where(LEVELS, np.floor(rng.random(shape) * LEVELS), rng.normal(size=shape))


def mixed_sample():
    return sample_of(mixed_rows(60, 0), np.arange(60) % 3, 1 + np.arange(60) % 2, LEVELS)


@pytest.mark.parametrize(
    "backend",
    [
        Parzen(0.8),
        Parzen(5.0, "epanechnikov"),
        StudentParzen(0.7, widths=np.linspace(0.5, 2, len(LEVELS))),
        AdaptiveParzen(bandwidth=0.7),
        GaussianKDE(),
        GaussianKDE(covariance="diagonal"),
        ContractedKDE(covariance="diagonal"),
    ],
    ids=lambda backend: backend.name,
)
def test_densities_are_those_of_the_embedded_rows(backend, monkeypatch):
    queries = mixed_rows(20, 1)
    queries[:3, 3] = np.nan
    queries[2:5, 7] = np.nan
    queries[4:7, 2] = np.nan
    queries[6:9, 4] = np.nan

    def scores():
        density = backend.fit(mixed_sample())
        return np.vstack([KnownCells(density).at(queries)[0], density.leave_one_out(np.arange(0, 60, 7))])

    expected = scores()
    monkeypatch.setattr(embedding, "MOST_ADDED_COORDINATES", 0)
    monkeypatch.setattr(level_gaps, "VALUES_AT_ONCE", 1000)
    monkeypatch.setattr(contracted, "COLUMNS_AT_ONCE", 3)
    monkeypatch.setattr(contracted, "COORDINATES_AT_ONCE", 500)
    assert_allclose(scores(), expected, atol=1e-8)


@pytest.mark.parametrize("kernel", [Gaussian(), Student(8)])
def test_the_metric_has_the_loss_and_gradient_of_the_embedded_rows(kernel, monkeypatch):
    monkeypatch.setattr(level_gaps, "VALUES_AT_ONCE", 1000)
    validation = Validation.of(mixed_sample(), np.random.default_rng(0), 40)
    factors = np.linspace(0.3, 1.2, len(LEVELS))
    loss, gradient = WideLoss(validation, kernel).by_column(factors)
    expected_loss, expected_gradient = MetricLoss(validation, kernel, np.float64).by_column(factors)
    assert loss == pytest.approx(expected_loss)
    assert_allclose(gradient, expected_gradient, atol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["auto", "gaussian-kde", "parzen"])
def test_a_fit_takes_less_memory_than_three_copies_of_the_embedded_rows(backend):
    rng = np.random.default_rng(0)
    rows, columns, levels = 300, 400, 30
    frame = pd.DataFrame(rng.choice([f"v{level}" for level in range(levels)], (rows, columns))).assign(
        x=rng.random(rows)
    )
    frame.columns = [f"c{column}" for column in range(columns + 1)]
    tracemalloc.start()
    try:
        KDEClassifier(backend, jobs=1).fit(frame, np.arange(rows) % 2).predict(frame)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3 * 8 * rows * columns * levels
