"""Large tables: auto beside tree ensembles, and what condensing costs."""

from functools import partial
from pathlib import Path

from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

import kdeclf
from benchmarks.measure import KDECLF, header, in_turn, mixtures, row, seconds, usage, write_table


def million(folder: Path) -> None:
    """8 features, three overlapping multi-modal classes; kdeclf's fit includes reading the CSV"""
    new, truth = mixtures(100_000, 1)
    path, fitted = folder / "model.pkl", []
    for size in (100_000, 1_000_000):
        points, labels = mixtures(size)
        table = write_table(folder / "train.csv", points, labels)
        fit = usage(*KDECLF, "fit", table, "--label", "y", "--quiet", "-o", path)
        fitted.append((kdeclf.load(path), "auto", size, fit.seconds, fit.megabytes, path.stat().st_size / 1e6))
    for name, peer in {
        "boosting": HistGradientBoostingClassifier(random_state=0),
        "forest": RandomForestClassifier(n_jobs=2, random_state=0),
    }.items():
        fitted.append((peer, name, size, seconds(peer.fit, points, labels), "", ""))
    times = in_turn(*(partial(seconds, model.predict_proba, new) for model, *_ in fitted))
    header("model", "training rows", "fit, s", "peak MB", "model MB", "error %", "scoring 100,000 rows, s")
    for (model, *cells), time in zip(fitted, times, strict=True):
        row(*cells, 100 * (1 - model.score(new, truth)), time)


def condensing(_: Path) -> None:
    """error % on the same classes, from 400,000 training rows"""
    (points, labels), new = mixtures(400_000), mixtures(30_000, 1)
    header("backend", "every row", "12,000 representatives", "12,000 random rows")
    for backend in ("gaussian-kde", "parzen"):
        models = (
            kdeclf.KDEClassifier(backend).fit(points, labels),
            kdeclf.KDEClassifier(backend, max_points=12_000).fit(points, labels),
            kdeclf.KDEClassifier(backend).fit(points[:12_000], labels[:12_000]),
        )
        row(backend, *(100 * (1 - model.score(*new)) for model in models))
