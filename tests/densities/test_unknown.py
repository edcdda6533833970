"""Unknown cells scored directly, against the density fitted again on each row's known columns."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from kdeclf.densities.adaptive import AdaptiveParzen
from kdeclf.densities.contracted import ContractedKDE
from kdeclf.densities.gaussian_kde import GaussianKDE
from kdeclf.densities.histogram import Histogram
from kdeclf.densities.knn import KNN
from kdeclf.densities.known_cells import KnownCells
from kdeclf.densities.parzen import Parzen, StudentParzen
from kdeclf.densities.sample import Sample
from kdeclf.numerics import compiled

TILT = np.eye(6) + 0.2 * np.random.default_rng(0).normal(size=(6, 6))
BACKENDS = [
    GaussianKDE(bandwidth=0.6),
    Parzen(0.7),
    Parzen(2.5, "epanechnikov"),
    Parzen(0.7, widths=np.linspace(1, 2, 6), rotation=TILT),
    StudentParzen(0.7, widths=np.linspace(1, 2, 6), rotation=TILT),
    KNN(3),
    Histogram(1.5),
    AdaptiveParzen(bandwidth=0.7),
    AdaptiveParzen("epanechnikov", 2.5),
]


def table(whole):
    rng = np.random.default_rng(1)
    points = rng.normal(size=(1280, 6)) @ TILT + np.arange(1280)[:, None] % 2
    points = points.round() if whole else points
    sample = Sample.merged(points[:1200], np.arange(1200) % 2, rng.uniform(1, 2, 1200), np.zeros(6, int))[0]
    queries = points[1200:]
    queries[:, 1:][rng.random((80, 5)) < 0.3] = np.nan
    return sample, queries


@pytest.mark.parametrize("loops", [compiled.loops, None], ids=["built", "numpy"])
@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("backend", BACKENDS, ids=lambda backend: backend.name)
def test_a_row_with_gaps_gets_the_marginal_density(backend, whole, loops, monkeypatch):
    monkeypatch.setattr(compiled, "loops", loops)
    sample, queries = table(whole)
    density = backend.fit(sample)
    assert density.takes_unknown
    known = [np.flatnonzero(~np.isnan(query)) for query in queries]
    expected = [
        density.marginal(keep).log_density(query[None, keep])[0] for query, keep in zip(queries, known, strict=True)
    ]
    assert_allclose(density.log_density(queries), expected, atol=1e-8)


@pytest.mark.parametrize("backend", [Histogram(0.05), AdaptiveParzen(bandwidth=0.7)], ids=lambda backend: backend.name)
def test_unknown_categories_need_no_refit_even_where_cells_are_widened(backend, monkeypatch):
    rng, levels = np.random.default_rng(0), np.array([0, 5, 4, 0, 9, 2, 6])
    points = np.where(levels, np.floor(rng.random((260, 7)) * levels), rng.normal(size=(260, 7)))
    density = backend.fit(Sample.merged(points[:200], np.arange(200) % 2, np.ones(200), levels)[0])
    queries = np.where((rng.random((60, 7)) < 0.3) & (np.arange(7) > 0), np.nan, points[200:])
    known = [np.flatnonzero(~np.isnan(query)) for query in queries]
    expected = [
        KnownCells(density.marginal(keep)).at(row[None, keep]) for row, keep in zip(queries, known, strict=True)
    ]
    monkeypatch.setattr(density, "marginal", None)
    assert_allclose(KnownCells(density).at(queries), np.hstack(expected), atol=1e-8)


@pytest.mark.parametrize(
    "backend", [*BACKENDS[3:5], ContractedKDE(0.55, own_share=0.9)], ids=lambda backend: backend.name
)
def test_single_precision_stays_close_to_double(backend):
    sample, queries = table(False)
    single, double = (
        backend.fit(replace(sample, precision=each)).log_density(queries) for each in (np.float32, np.float64)
    )
    assert_allclose(single, double, atol=2e-5)
