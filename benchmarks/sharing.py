"""What a shared model gives up, what it gives away, and how a model grows by updates."""

from functools import partial
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from benchmarks.accuracy import catalogue
from benchmarks.accuracy.tables import MissingTable, Rows
from benchmarks.measure import header, in_turn, mixtures, row, seconds
from benchmarks.promises import split
from kdeclf import KDEClassifier


def _belief(model: KDEClassifier, rows: Rows) -> np.ndarray:
    return (model.predict_proba(rows.features) * (model.classes_ == rows.labels.to_numpy(str)[:, None])).sum(axis=1)


def sharing(folder: Path) -> None:
    """error % of the full and the shared model, and the AUC of telling its training rows from fresh ones"""
    header("table", "full", "shared", "AUC", "MB")
    for table in (*catalogue.EXPORTS, *catalogue.TEXTS):
        try:
            train, test = split(table)
        except MissingTable as error:
            print(error)
            continue
        (shared := (full := KDEClassifier().fit(train.features, train.labels)).share()).save(folder / "shared.pkl")
        inside, outside = _belief(shared, train), _belief(shared, test)
        area = roc_auc_score(np.arange(len(inside) + len(outside)) < len(inside), np.append(inside, outside))
        errors = (100 - 100 * each.score(test.features, test.labels) for each in (full, shared))
        row(table.name, *errors, float(area), (folder / "shared.pkl").stat().st_size / 1e6)


def shared_speed(folder: Path) -> None:
    """a shared model scoring 100,000 rows of an export, as a multiple of histogram boosting's time"""
    header("table", "seconds", "times boosting's")
    for table in (each for each in catalogue.EXPORTS if each.name in ("computers", "storms")):
        train, test = split(table)
        many = test.take(np.arange(100_000) % len(test.labels)).features
        kinds = dict.fromkeys(train.features.select_dtypes(exclude="number"), "category")
        plain = train.features.astype(kinds).drop(columns=[name for name in kinds if many[name].nunique() > 200])
        theirs = HistGradientBoostingClassifier().fit(plain, train.labels)
        ours = KDEClassifier().fit(train.features, train.labels).share()
        works = (ours.predict_proba, lambda rows, m=theirs, t=plain.dtypes: m.predict_proba(rows[t.index].astype(t)))
        times = in_turn(*(partial(seconds, work, many) for work in works))
        row(table.name, times[0], times[0] / times[1])


def growing(folder: Path) -> None:
    """log loss after 50,000 rows and ten updates to 150,000, against one fit; and the size of the shared model"""
    header("rows", "updated", "fitted", "shared MB")
    points, labels = mixtures(170_000)
    model = KDEClassifier().fit(points[:50_000], labels[:50_000])
    for start in range(50_000, 150_000, 10_000):
        model.partial_fit(points[start : (end := start + 10_000)], labels[start:end])
        if end in (60_000, 150_000):
            model.share().save(folder / "shared.pkl")
            both = model, KDEClassifier().fit(points[:end], labels[:end])
            losses = (each.evaluate(points[150_000:], labels[150_000:])["log_loss"] for each in both)
            row(end, *losses, (folder / "shared.pkl").stat().st_size / 1e6)
