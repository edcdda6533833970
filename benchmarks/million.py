"""Large tables: auto beside boosting, and what condensing costs."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier

import kdeclf
from benchmarks.measure import KDECLF, baseline, header, in_turn, mixtures, row, seconds, usage, write_table

_SCORING = """
import sys, time, warnings, numpy, kdeclf
warnings.simplefilter("ignore")
model, new = kdeclf.load(sys.argv[1]), numpy.load(sys.argv[2])
model.predict_proba(new["points"][:1000])
start = time.perf_counter()
answers = model.predict_proba(new["points"]).argmax(axis=1)
print(time.perf_counter() - start, 100 * (answers != new["truth"]).mean())
"""


def million(folder: Path) -> None:
    """1,000,000 rows of 8 features in three overlapping multi-modal classes; kdeclf's fit includes reading the CSV"""
    (points, labels), (new, truth), scorers, cells = mixtures(1_000_000), mixtures(100_000, 1), {}, {}
    table = write_table(folder / "train.csv", points, labels)
    np.savez(folder / "new.npz", points=new, truth=truth)

    def by_kdeclf(python: list[str], path: Path) -> tuple[float, ...]:
        return tuple(map(float, subprocess.check_output([*python, "-c", _SCORING, path, folder / "new.npz"]).split()))

    def by_peer(peer: ClassifierMixin) -> tuple[float, ...]:
        return seconds(peer.predict_proba, new), 100 * (1 - peer.score(new, truth))

    for name, python in {"auto": [sys.executable], "auto, baseline": baseline(folder)}.items():
        path = folder / f"{len(cells)}.pkl"
        fit = usage(*python, "-m", "kdeclf", "fit", table, "--label", "y", "--quiet", "-o", path)
        scorers[name], cells[name] = (
            partial(by_kdeclf, python, path),
            (fit.seconds, fit.megabytes, path.stat().st_size / 1e6),
        )
    peer = HistGradientBoostingClassifier(random_state=0)
    scorers["boosting"], cells["boosting"] = partial(by_peer, peer), (seconds(peer.fit, points, labels), "", "")
    header("model", "fit, s", "peak MB", "model MB", "scoring 100,000 rows, s", "error %")
    for name, scored in zip(cells, in_turn(*scorers.values()), strict=True):
        row(name, *cells[name], *scored)


def beyond(folder: Path) -> None:
    """auto on the same classes from one CSV file, which is beyond what fit holds"""
    (new, truth), table, model = mixtures(100_000, 1), folder / "train.csv", folder / "model.pkl"
    header("million rows", "fit, s", "peak MB", "error %", "log loss")
    with table.open("wb") as stream:
        for part in range(10):
            first, _, body = write_table(folder / "part.csv", *mixtures(10**6, 2 + part)).read_bytes().partition(b"\n")
            stream.write((first + b"\n") * (not part) + body)
            stream.flush()
            if part + 1 in (2, 10):
                fit = usage(*KDECLF, "fit", table, "--label", "y", "--quiet", "-o", model)
                scores = kdeclf.load(model).evaluate(new, truth)
                row(part + 1, fit.seconds, fit.megabytes, f"{100 - 100 * scores['accuracy']:.2f}", scores["log_loss"])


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
