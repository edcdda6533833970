"""Scoring inside one process. A slow peer is timed on a slice of the rows, and times are per scored row."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gaussian_kde
from sklearn.base import clone
from sklearn.neighbors import KernelDensity, NearestNeighbors

from benchmarks.measure import header, in_turn, normals, row, seconds
from kdeclf import KDEClassifier
from kdeclf.numerics.threads import usable_cores
from kdeclf.rows.split import RowKind

SIZES = (20_000, 200_000)
WIDTHS = (2, 8, 32)


Measure = Callable[[], float]


def _micros(queries: np.ndarray, *scorers: Callable[[np.ndarray], object]) -> Measure:
    return lambda: 1e6 * sum(seconds(score, queries) for score in scorers) / len(queries)


def scipy_micros(points: np.ndarray, labels: np.ndarray, queries: np.ndarray, factor: float | None = None) -> Measure:
    fitted = [gaussian_kde(points[labels == label].T, factor) for label in np.unique(labels)]
    return lambda: 1e6 * sum(seconds(density.evaluate, queries.T) for density in fitted) / len(queries)


def _kernel_density(points: np.ndarray, labels: np.ndarray, queries: np.ndarray, **options: object) -> Measure:
    return _micros(queries, *(KernelDensity(**options).fit(points[labels == c]).score_samples for c in (0, 1)))


def kernels(_: Path) -> None:
    """probabilities at Scott's bandwidth; the peers score a slice of the rows"""
    header("training rows", "features", "backend", "µs a row", "times evaluate", "times KernelDensity")
    for size in SIZES:
        for width in WIDTHS:
            points, labels = normals(size, width)
            queries, few = normals(4 * 10**8 // size * (1 + (size > 10**5)), width, 1)[0], 2 * 10**7 // size
            scott = (size / 2) ** (-1 / (width + 4))
            models = {name: KDEClassifier(name, bandwidth="scott") for name in ("gaussian-kde", "parzen")}
            scipy, sklearn, *ours = in_turn(
                scipy_micros(points, labels, queries[:few]),
                _kernel_density(points, labels, queries[:few], bandwidth=scott),
                *(_micros(queries, model.fit(points, labels).predict_proba) for model in models.values()),
                rounds=5,
            )
            for name, time in zip(models, ours, strict=True):
                row(size, width, name, time, scipy / time, sklearn / time)


def skipping(_: Path) -> None:
    """parzen at its tuned bandwidth, 40,000 scored rows; KernelDensity scores a slice"""
    header("kernel", "features", "training rows", "bandwidth", "µs a row", "times KernelDensity", "growth")
    for kernel, width in (("gaussian", 2), ("epanechnikov", 2), ("tophat", 2), ("triangular", 2), ("epanechnikov", 8)):
        times = []
        for size in SIZES:
            # Stripes, so that there is fine structure for a tuned bandwidth to follow.
            points, queries = normals(size, width)[0], normals(40_000, width, 1)[0]
            labels = (np.sin(3 * points[:, :2].sum(axis=1)) > np.random.default_rng(2).uniform(-1, 1, size)) * 1
            model = KDEClassifier("parzen", kernel=kernel, scale="none").fit(points, labels)
            bandwidth = model._model.head.blend_for(RowKind.FAMILIAR).members[0].settings.describe()["bandwidth"]
            theirs = {"kernel": "linear" if kernel == "triangular" else kernel, "bandwidth": bandwidth}
            ours, peer = in_turn(
                _micros(queries, model.predict_proba),
                _kernel_density(points, labels, queries[: 4 * 10**7 // size], **theirs),
            )
            times.append(ours)
            row(kernel, width, size, bandwidth, ours, peer / ours, ours / times[0])


def knn(_: Path) -> None:
    """k = 5 in each class, against the faster of NearestNeighbors' default and brute force, on all cores"""
    header("training rows", "features", "µs a row", "times NearestNeighbors")
    for size in SIZES:
        for width in (2, 8, 12, 32):
            points, labels = normals(size, width)
            queries = normals(40_000 if width == 2 else 4 * 10**8 // size, width, 1)[0]
            measures = [_micros(queries, KDEClassifier("knn", k=5).fit(points, labels).predict_proba)]
            for algorithm in ("auto", "brute"):
                peer = partial(NearestNeighbors, n_neighbors=5, algorithm=algorithm, n_jobs=usable_cores())
                scorers = [peer().fit(points[labels == label]).kneighbors for label in (0, 1)]
                slow = (width == 12) if algorithm == "auto" else (width == 2)
                measures.append(_micros(queries[:2000] if slow else queries, *scorers))
            ours, *peers = in_turn(*measures)
            row(size, width, ours, min(peers) / ours)


def flat(_: Path) -> None:
    """backends whose time a row should not follow the training rows; 8 features, 100,000 scored rows"""
    header("backend", "µs a row at 20,000", "at 200,000", "growth")
    queries = normals(100_000, 8, 1)[0]
    for name, model in {
        "histogram": KDEClassifier("histogram", bandwidth="scott"),
        "naive gaussian-kde": KDEClassifier("gaussian-kde", naive=True),
        "naive epanechnikov": KDEClassifier("parzen", kernel="epanechnikov", bandwidth="scott", naive=True),
        "naive histogram": KDEClassifier("histogram", bandwidth="scott", naive=True),
        "naive knn": KDEClassifier("knn", k=5, naive=True),
    }.items():
        small, large = in_turn(*(_micros(queries, clone(model).fit(*normals(n, 8)).predict_proba) for n in SIZES))
        row(name, small, large, large / small)


def frames(_: Path) -> None:
    """a tiny model scoring a DataFrame of 1,000,000 rows, by the type of one of its two columns"""
    header("column", "seconds", "ratio to floats")
    values, labels = normals(10**6, 2)
    typed = {
        "float": values[:, 1],
        "boolean": values[:, 1] > 0,
        "datetime": pd.Timestamp("2024") + pd.to_timedelta((values[:, 1] * 1e7).round(), "s"),
    }
    measures = []
    for column in typed.values():
        table = pd.DataFrame({"a": values[:, 0], "b": column})
        model = KDEClassifier("gaussian-kde", features=["a", "b"]).fit(table[:30], labels[:30])
        measures.append(partial(seconds, model.predict_proba, table))
    for name, time in zip(typed, times := in_turn(*measures), strict=True):
        row(name, time, time / times[0])


def awkward(_: Path) -> None:
    """gaussian-kde on 20,000 training rows of 8 features, where tiles are at their worst"""
    header("case", "µs a row", "times evaluate")
    queries = normals(10_000, 8, 1)[0]
    holed = np.where(np.random.default_rng(0).random(queries.shape) < 0.1, np.nan, queries)
    for case, classes, bandwidth, rows in (
        ("factor 0.03, where terms underflow", 2, 0.03, queries),
        ("500 classes of 40 rows", 500, None, queries),
        ("a tenth of the cells missing", 2, None, holed),
    ):
        points, labels = normals(20_000, 8, classes=classes)
        model = KDEClassifier("gaussian-kde", bandwidth=bandwidth).fit(points, labels)
        ours, peer = in_turn(
            _micros(rows, model.predict_proba), scipy_micros(points, labels, queries[:1000], bandwidth)
        )
        row(case, ours, peer / ours)
