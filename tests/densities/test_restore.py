"""A density is rebuilt exactly from its settings, its sample and its estimates, and nothing is estimated again."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kdeclf.densities import adaptive, histogram, knn
from kdeclf.densities.adaptive import AdaptiveParzen
from kdeclf.densities.base import Backend, Density
from kdeclf.densities.boxes.boosted import BoostedHistogram
from kdeclf.densities.boxes.histogram import LearnedHistogram
from kdeclf.densities.condensed import CondensedParzen
from kdeclf.densities.contracted import ContractedKDE
from kdeclf.densities.covariance import Covariances
from kdeclf.densities.gaussian_kde import GaussianKDE
from kdeclf.densities.guessed import Guessed
from kdeclf.densities.histogram import Histogram
from kdeclf.densities.knn import KNN
from kdeclf.densities.known_cells import KnownCells
from kdeclf.densities.mapped import NetworkParzen, SphereParzen
from kdeclf.densities.naive import Frequencies, Naive
from kdeclf.densities.one_way.cells import OneWayCells
from kdeclf.densities.one_way.normals import OneWayNormals
from kdeclf.densities.parzen import Parzen, StudentParzen
from kdeclf.densities.registry import BUILT_IN, PARTS
from kdeclf.densities.whitened import WhitenedParzen
from kdeclf.model import container
from tests.support import blobs, sample_of

BACKENDS = BUILT_IN | PARTS
RNG = np.random.default_rng(0)


def mixed_sample(rows):
    """Returns weighted rows of three classes, with three numeric columns and one of four levels."""
    points, labels = blobs(rows)
    levels = (labels + np.arange(rows) // 7 % 2) % 4
    return sample_of(np.column_stack([points, levels]), labels, 1 + np.arange(rows) % 2, [0, 0, 0, 4])


def network():
    """Returns a random network over four numeric columns, with one ramp."""
    shapes = [(9, 5), (5, 5), (5, 2), (9, 2), (5,), (5,)]
    layers = tuple(RNG.normal(size=shape) for shape in shapes)
    return NetworkParzen(1.0, np.zeros(4), np.eye(4), np.array([[0.0], [0.0], [1.0]]), np.zeros(9), layers)


def guessed(inner):
    return Guessed(inner, *blobs(20, 4, seed=5), np.full(20, 0.3))


MIXED = mixed_sample(90)
TWO_CLASSES = MIXED.rows(MIXED.labels < 2)
LONG = mixed_sample(12_000).in_single_precision()
NUMERIC = sample_of(*blobs(90, 4))
WIDE = sample_of(*blobs(30, 40))
LEVELS = MIXED.columns(np.array([3]))
CONSTANT = NUMERIC.moved(NUMERIC.points * [1, 1, 1, 0])
ROTATION = np.eye(7) + 0.2 * RNG.normal(size=(7, 7))
CASES = {
    "gaussian": (GaussianKDE(), MIXED),
    "gaussian pooled": (GaussianKDE(covariance="pooled"), MIXED),
    "gaussian diagonal": (GaussianKDE(covariance="diagonal"), MIXED),
    "gaussian singular": (GaussianKDE(), WIDE),
    "gaussian of levels": (GaussianKDE(), LEVELS),
    "parzen": (Parzen("scott", "epanechnikov"), MIXED),
    "parzen rotated": (Parzen(0.8, widths=np.linspace(1, 2, 4), rotation=ROTATION), MIXED),
    "student": (StudentParzen(0.8, rotation=ROTATION), MIXED),
    "condensed": (CondensedParzen(0.8, "student-8", np.linspace(1, 2, 4), ROTATION, 20), MIXED),
    "adaptive": (AdaptiveParzen(exponent=1.0), MIXED),
    "histogram": (Histogram("scott", lead=0.5), MIXED),
    "histogram long": (Histogram(0.05), LONG),
    "knn": (KNN(1), MIXED),
    "knn constant": (KNN(1), CONSTANT),
    "contracted pooled": (ContractedKDE(), WIDE),
    "contracted own": (ContractedKDE(0.55, own_share=0.9), MIXED),
    "contracted long": (ContractedKDE(0.55), LONG),
    "contracted diagonal": (ContractedKDE(covariance="diagonal"), MIXED),
    "naive": (Naive.of(GaussianKDE(), MIXED.levels), MIXED),
    "naive with powers": (Naive((Parzen(0.4),) * 3 + (Frequencies(),), np.array([0.5, 1, 0, 2])), MIXED),
    "frequencies": (Frequencies(), LEVELS),
    "learned by ranks": (LearnedHistogram(count=6), MIXED),
    "learned by rows": (LearnedHistogram("rows", count=6), MIXED),
    "boosted": (BoostedHistogram(rounds=5), MIXED),
    "one-way cells": (OneWayCells(np.array([1, -1, 0, 0]), folds=2), TWO_CLASSES),
    "one-way normals": (OneWayNormals(np.array([1, -1, 0, 0])), TWO_CLASSES),
    "sphere": (SphereParzen(1.0, 2), NUMERIC),
    "network": (network(), NUMERIC),
    "whitened": (WhitenedParzen(0.8), NUMERIC),
    "guessed student": (guessed(StudentParzen(0.7)), NUMERIC),
    "guessed whitened": (guessed(WhitenedParzen(0.8)), NUMERIC),
}
WITHOUT_MARGINALS = {
    "condensed-parzen",
    "learned-histogram",
    "boosted-histogram",
    "one-way-cells",
    "one-way-normals",
    "sphere-parzen",
    "network-parzen",
    "whitened-parzen",
}
"""These always integrate unknown cells out by themselves, so scoring never asks them for a marginal."""
every_case = pytest.mark.parametrize("case", CASES)


def fitted(case):
    backend, sample = CASES[case]
    return backend.fit(sample)


def converted(value, convert):
    """Returns nested lists and dicts with each array or packed array converted."""
    if isinstance(value, np.ndarray) or (isinstance(value, dict) and "bytes" in value):
        return convert(value)
    if isinstance(value, dict):
        return {key: converted(each, convert) for key, each in value.items()}
    return [converted(each, convert) for each in value] if isinstance(value, list) else value


def stored(density):
    """Returns the density's estimates as they come back from a model file."""
    data = pickle.dumps(converted(density.estimates(), container.pack_array), container.PROTOCOL)
    return converted(container.parse(data), container.unpack_array)


def queries_for(sample):
    """Returns some training rows as they are, slightly moved, and far away."""
    rows = sample.points[:: len(sample) // 15]
    return np.vstack([rows + shift * sample.numeric for shift in (0, 0.1, 9)])


def test_every_backend_has_a_case():
    assert {backend.name for backend, _ in CASES.values()} == BACKENDS.keys()


@every_case
def test_a_restored_density_gives_the_same_answers(case):
    sample = CASES[case][1]
    original = fitted(case)
    restored = original.settings.restore(sample, stored(original))
    queries = queries_for(sample)
    with_gaps = np.where(np.random.default_rng(1).random(queries.shape) < 0.2, np.nan, queries)
    rows = np.array([0, 11, len(sample) - 1])
    assert type(restored.settings) is type(CASES[case][0])
    assert_array_equal(restored.log_density(queries), original.log_density(queries))
    assert_array_equal(KnownCells(restored).at(with_gaps), KnownCells(original).at(with_gaps))
    assert_array_equal(restored.leave_one_out(rows), original.leave_one_out(rows))
    assert_array_equal(restored.for_records().log_density(queries[:1]), original.for_records().log_density(queries[:1]))
    if wider := original.widened():
        assert_array_equal(restored.widened().log_density(queries), wider.log_density(queries))
    if getattr(original.settings, "inner", original.settings).name not in WITHOUT_MARGINALS:
        keep = np.unique([0, sample.width - 1])
        known = queries[:, keep]
        assert_array_equal(restored.marginal(keep).log_density(known), original.marginal(keep).log_density(known))
    assert restored.remarks() == original.remarks()
    np.testing.assert_equal(restored.estimates(), original.estimates())


@every_case
def test_restoring_and_scoring_estimate_nothing(case, monkeypatch):
    original = fitted(case)
    estimates = stored(original)
    # Fits are cached by the sample's identity, and a copy has nothing cached.
    sample = replace(original.sample)
    queries = queries_for(sample)
    expected = original.log_density(queries)

    def refuse(*_, **__):
        raise AssertionError("something was estimated again")

    for name in ("eigh", "eigvalsh", "cholesky", "inv", "svd", "qr", "slogdet"):
        monkeypatch.setattr(np.linalg, name, refuse)
    for backend in BACKENDS.values():
        monkeypatch.setattr(backend, "fit", refuse)
        monkeypatch.setattr(backend, "learned", refuse)
    monkeypatch.setattr(Covariances, "__init__", refuse)
    monkeypatch.setattr(adaptive, "pilot_log_ratios", refuse)
    monkeypatch.setattr(histogram, "_counted", refuse)
    monkeypatch.setattr(knn, "_smallest_steps", refuse)
    assert_array_equal(original.settings.restore(sample, estimates).log_density(queries), expected)


def damaged(value):
    """Yields copies of some estimates, each with one thing wrong."""
    yield from (None, "text", 10**400)
    if isinstance(value, dict):
        yield value | {"extra": 1}
        for key, each in value.items():
            yield {other: value[other] for other in value if other != key}
            yield from (value | {key: bad} for bad in damaged(each))
    elif isinstance(value, list):
        yield value[:-1]
        yield [*value, value[-1]]
        for index, each in enumerate(value):
            yield from ([*value[:index], bad, *value[index + 1 :]] for bad in damaged(each))
    elif isinstance(value, float):
        yield from (np.nan, np.inf, 1e200)
    else:
        yield value.tolist()
        yield value[None]
        yield np.concatenate([value, value[:1]])
        yield value[1:]
        yield from (value.astype(dtype) for dtype in container.DTYPES if dtype != value.dtype)
        if value.dtype.kind == "f" and value.size:
            for number in (np.nan, np.inf, -np.inf):
                bad = value.copy()
                bad.flat[-1] = number
                yield bad


@every_case
def test_damaged_estimates_are_refused(case):
    density = fitted(case)
    for estimates in damaged(stored(density)):
        with pytest.raises(ValueError, match="estimate"):
            density.settings.restore(density.sample, estimates)


@pytest.mark.parametrize(
    ("case", "name", "change"),
    [
        ("gaussian", "whitenings", np.zeros_like),
        ("gaussian diagonal", "whitenings", np.negative),
        ("contracted own", "means", lambda means: means + 1e200),
        ("adaptive", "scales", np.zeros_like),
        ("adaptive", "scales", lambda scales: 100 * scales),
        ("histogram", "sizes", lambda sizes: np.array([0, sizes[0] + sizes[1], sizes[2]])),
        ("histogram", "sizes", lambda sizes: sizes + 1),
        ("histogram", "keys", np.flip),
        ("histogram", "counts", np.negative),
        ("knn", "smallest_steps", np.negative),
        ("frequencies", "places", lambda places: places - 1),
        ("frequencies", "places", lambda places: places + 1),
        ("frequencies", "places", np.zeros_like),
        ("frequencies", "counts", np.negative),
        ("whitened", "means", lambda means: 100 * means),
    ],
)
def test_estimates_out_of_range_are_refused(case, name, change):
    density = fitted(case)
    estimates = stored(density)
    with pytest.raises(ValueError, match="estimate"):
        density.settings.restore(density.sample, estimates | {name: change(estimates[name])})


@pytest.mark.parametrize(
    "backend",
    [GaussianKDE(), Parzen(), Histogram(), KNN(), LearnedHistogram(), BoostedHistogram(), WhitenedParzen(0.8)],
    ids=lambda backend: backend.name,
)
def test_settings_that_were_never_fitted_are_refused(backend):
    with pytest.raises(ValueError, match="not those of a fitted density"):
        backend.restore(NUMERIC, {})


@pytest.mark.parametrize(("case", "width"), [("gaussian pooled", 3), ("contracted pooled", 40)])
def test_a_shared_whitening_is_stored_once_as_a_triangle(case, width):
    assert fitted(case).estimates()["whitenings"].shape == (1, width * (width + 1) // 2)


def test_a_backend_without_restore_is_fitted_again():
    class Flat(Density):
        def log_density(self, points):
            return np.zeros((len(points), 3))

    class Plugin(Backend):
        def fit(self, sample):
            return Flat(self, sample)

    density = Plugin().fit(NUMERIC)
    assert density.estimates() == {}
    assert isinstance(density.settings.restore(NUMERIC, {}), Flat)
    product = Naive.of(Plugin(), NUMERIC.levels).fit(NUMERIC)
    assert isinstance(product.settings.restore(NUMERIC, stored(product)).factors[0], Flat)


def test_guesses_do_not_shift_the_rows_that_are_left_out():
    sample = sample_of(*blobs(30, 4))
    density = guessed(StudentParzen(0.7)).fit(sample)
    rows = np.arange(len(sample))
    assert_allclose(density.leave_one_out(rows), Density.leave_one_out(density, rows), atol=1e-9)


def test_the_table_of_an_old_product_agrees_with_its_factors():
    product = fitted("naive with powers")
    quick = product.for_records()
    assert quick is not product
    for row in queries_for(MIXED)[:, None]:
        assert_allclose(quick.log_density(row), product.log_density(row), atol=1e-7)
