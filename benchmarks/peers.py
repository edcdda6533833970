"""`auto` beside the peers of docs/accuracy.md, on its tables. $FOLDER holds those that no package has."""

import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy import catalogue, trees
from benchmarks.accuracy.scores import score
from benchmarks.accuracy.tables import MissingTable, Rows, five_folds
from benchmarks.measure import header, row, seconds
from kdeclf import KDEClassifier, out_of_fold


def maps(folder: Path) -> None:
    """fit and scoring together from Python, on text against n-grams and on long tables against CatBoost"""
    header("table", "seconds", "peer", "times faster")
    for tables, peer in ((catalogue.TEXTS[:1], catalogue.NGRAMS), (catalogue.LONG, catalogue.CATBOOST)):
        for table in tables:
            try:
                rows, times = table.load(Path(os.environ.get("FOLDER", "."))), []
            except MissingTable as error:
                print(error)
                continue
            for classifier in (catalogue.AUTO, peer):
                start = time.perf_counter()
                score(classifier.classify, rows, table.split(rows.labels))
                times.append(time.perf_counter() - start)
            row(table.name, *times, times[1] / times[0])


def updating(folder: Path) -> None:
    """partial_fit and forget on the exports, against a fit of the same rows"""
    header("table", "refit's log loss", "adding 5%", "its share of the time", "half", "doubled", "% changed by forget")
    for table in catalogue.EXPORTS:
        row(table.name, *_updates(table.load(None)))


def _updates(rows: Rows) -> list[float]:
    n, ids = 2 * len(rows.labels) // 3, np.arange(len(rows.labels))
    test, full = rows.take(ids[n:]), KDEClassifier()

    def learn(model: KDEClassifier, start: int, stop: int) -> float:
        part = rows.take(ids[start:stop])
        return seconds(lambda: model.partial_fit(part.features, part.labels, ids=ids[start:stop]))

    def loss(model: KDEClassifier) -> float:
        return model.evaluate(test.features, test.labels)["log_loss"]

    refit = learn(full, 0, n)
    learn(most := KDEClassifier(), 0, int(n / 1.05))
    learn(half := KDEClassifier(), 0, n // 2)
    share, halved, answers = learn(most, int(n / 1.05), n) / refit, loss(half), full.predict(test.features)
    learn(half, n // 2, n)
    figures = [loss(full), loss(most), share, halved, loss(half)]
    return [*figures, 100 * float(np.mean(full.forget(ids[:6]).predict(test.features) != answers))]


def doubts(folder: Path) -> None:
    """with 8% of labels flipped, their share of that many most doubted rows, against cleanlab on boosting"""
    from cleanlab.rank import get_label_quality_scores

    header("table", "kdeclf", "cleanlab")
    for table in (each for each in catalogue.EXPORTS if each.name in ("storms", "computers", "hotel")):
        rows, rng = table.load(None).take(np.arange(5000)), np.random.default_rng(0)
        classes, codes = np.unique(rows.labels.to_numpy(str), return_inverse=True)
        flipped = rng.permutation(5000) < 400
        codes = (codes + flipped * rng.integers(1, len(classes), 5000)) % len(classes)
        rows, theirs = replace(rows, labels=pd.Series(classes[codes])), np.empty((5000, len(classes)))
        for train, test in five_folds(rows.labels):
            theirs[test] = trees.boosting(rows.take(train), rows.take(test).features)
        ours = out_of_fold(KDEClassifier(), rows.features, rows.labels).doubt.to_numpy()
        orders = np.argsort(-ours), np.argsort(get_label_quality_scores(codes, theirs))
        row(table.name, *(float(flipped[order[:400]].mean()) for order in orders))
