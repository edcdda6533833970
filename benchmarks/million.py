"""auto on a large table, beside tree ensembles."""

from pathlib import Path

from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

import kdeclf
from benchmarks.measure import KDECLF, header, mixtures, row, seconds, usage, write_table


def million(folder: Path) -> None:
    """8 features, three overlapping multi-modal classes; kdeclf's fit includes reading the CSV"""
    new, truth = mixtures(100_000, 1)
    header("model", "training rows", "fit, s", "peak MB", "model MB", "error %", "scoring 100,000 rows, s")
    for size in (100_000, 1_000_000):
        points, labels = mixtures(size)
        path = folder / "model.pkl"
        fit = usage(
            *KDECLF, "fit", write_table(folder / "train.csv", points, labels), "--label", "y", "--quiet", "-o", path
        )
        model = kdeclf.load(path)
        error = 100 * (1 - model.score(new, truth))
        row(
            "auto",
            size,
            fit.seconds,
            fit.megabytes,
            path.stat().st_size / 1e6,
            error,
            seconds(model.predict_proba, new),
        )
    peers = {
        "boosting": HistGradientBoostingClassifier(random_state=0),
        "forest": RandomForestClassifier(n_jobs=2, random_state=0),
    }
    for name, peer in peers.items():
        fitting = seconds(peer.fit, points, labels)
        row(name, size, fitting, "", "", 100 * (1 - peer.score(new, truth)), seconds(peer.predict_proba, new))
