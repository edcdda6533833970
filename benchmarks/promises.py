"""Whether updates, thresholds and sets deliver what they say, on real tables."""

import copy
import os
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy import catalogue
from benchmarks.accuracy.tables import MissingTable, Rows, Table, from_r
from benchmarks.measure import header, row
from kdeclf import KDEClassifier

RARE = (
    Table("lending_club", from_r("modeldata", "lending_club"), "Class"),
    Table("Default", from_r("ISLR", "Default"), "default"),
    Table("Caravan", from_r("ISLR", "Caravan"), "Purchase"),
    Table("taxi", from_r("modeldata", "taxi"), "tip"),
    Table("resume", from_r("openintro", "resume"), "received_callback", drop=("job_ad_id",)),
)


def split(table: Table) -> tuple[Rows, Rows]:
    rows = table.load(Path(os.environ.get("FOLDER", ".")))
    train, test = next(iter(table.split(rows.labels)))
    return rows.take(train), rows.take(test)


def _covered(model: KDEClassifier, test: Rows) -> pd.Series:
    sets = model.decide(test.features, coverage=0.9)["set"]
    return pd.Series([label in each for label, each in zip(test.labels, sets, strict=True)], test.labels.to_numpy())


def updating(folder: Path) -> None:
    """a model of 1,000 rows with --recall 0.9, after a chosen batch, less a fresh fit of the same rows"""
    header("table", "batch", "accuracy", "recall", "coverage")
    for table in RARE[:2]:
        train, test = split(table)
        old, pool, rare = (
            train.take(np.arange(1000)),
            train.take(np.arange(1000, 3000)),
            train.labels.value_counts().index[-1],
        )
        model = KDEClassifier(positive=rare, recall=0.9).fit(old.features, old.labels)
        batches = {
            "its mistakes": np.flatnonzero(model.predict(pool.features) != pool.labels),
            "its surest": np.argsort(-model.predict_proba(pool.features).max(axis=1)),
            "one class": np.flatnonzero(pool.labels == rare),
            "the next rows": np.arange(400),
        }
        for name, chosen in batches.items():
            new, both = pool.take(chosen[:400]), train.take(np.append(np.arange(1000), 1000 + chosen[:400]))
            figures = []
            for each in (
                copy.copy(model).partial_fit(new.features, new.labels),
                copy.copy(model).fit(both.features, both.labels),
            ):
                right = each.predict(test.features) == test.labels
                figures.append(np.array([right.mean(), right[test.labels == rare].mean(), _covered(each, test).mean()]))
            row(table.name, name, *map(float, figures[0] - figures[1]))


def rare(folder: Path) -> None:
    """the rare class's recall at --recall 0.8, and each class's coverage at 0.9"""
    header("table", "rare rows", "scored", "recall", "their coverage", "two standard errors", "the other class's")
    for table in RARE:
        train, test = split(table)
        other, label = train.labels.value_counts().index
        model = KDEClassifier(positive=label, recall=0.8).fit(train.features, train.labels)
        covered, counts = _covered(model, test), [int((each.labels == label).sum()) for each in (train, test)]
        recall = float(np.mean(model.predict(test.features)[test.labels == label] == label))
        margin = 2 * float(np.sqrt(0.09 * sum(1 / count for count in counts)))
        row(table.name, *counts, recall, float(covered[label].mean()), margin, float(covered[other].mean()))


def sets(folder: Path) -> None:
    """coverage and mean size of the sets at 0.9, on text"""
    header("table", "classes", "coverage", "labels in a set")
    for table in catalogue.TEXTS:
        try:
            train, test = split(table)
        except MissingTable as error:
            print(error)
            continue
        found = KDEClassifier().fit(train.features, train.labels).decide(test.features, coverage=0.9)["set"]
        covered = np.mean([label in each for label, each in zip(test.labels, found, strict=True)])
        row(table.name, train.labels.nunique(), float(covered), float(found.map(len).mean()))
