"""`auto` beside the peers of docs/accuracy.md, on its tables. $FOLDER holds those that no package has."""

import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy import catalogue, trees
from benchmarks.accuracy.scores import score
from benchmarks.accuracy.tables import MissingTable, five_folds
from benchmarks.measure import header, row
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
