"""A classifier's error, log loss and AUC on a table, and the cache of the peers' figures."""

import hashlib
import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.accuracy.tables import Parts, Rows
from kdeclf import KDEClassifier

FLOOR = 1e-6  # or one probability of zero would make a forest's log loss infinite

Classify = Callable[[Rows, pd.DataFrame], pd.DataFrame]
"""Fits on the rows, and gives the test's probabilities in one column for each class."""


class Score(NamedTuple):
    error: float  # per cent
    log_loss: float
    auc: float = np.nan  # only where the test has two classes


@dataclass(frozen=True)
class Classifier:
    """A peer names the `packages` that it runs on, and its figures are cached. kdeclf's never are."""

    name: str
    classify: Classify
    packages: tuple[str, ...] = ()
    claim: Callable[[Rows], Score] | None = None
    """What it expects from the training rows alone, shown in place of what it delivers."""


def kdeclf_with(**options: str) -> Classify:
    def classify(train: Rows, test: pd.DataFrame) -> pd.DataFrame:
        model = KDEClassifier(**options).fit(train.features, train.labels)
        return pd.DataFrame(model.predict_proba(test), columns=model.classes_)

    return classify


def told_of_later_rows(train: Rows) -> Score:
    told = KDEClassifier().fit(train.features, train.labels).describe()["held_out_later"]
    return Score(100 * (1 - told["accuracy"]), told["log_loss"])


def score(classify: Classify, rows: Rows, parts: Parts) -> Score:
    """Over the test rows of all parts together. A class that a fit never saw has a probability of zero."""
    answers = [classify(rows.take(train), rows.features.iloc[test]) for train, test in parts]
    truth = rows.labels.to_numpy()[np.concatenate([test for _, test in parts])]
    classes = pd.Index(sorted(set(rows.labels)))
    posterior = np.vstack([answer.reindex(columns=classes, fill_value=0.0) for answer in answers])
    right = classes.get_indexer(truth)
    losses = -np.log(np.maximum(posterior[np.arange(len(right)), right], FLOOR))
    auc = float(roc_auc_score(right, posterior[:, 1])) if len(classes) == len(set(right)) == 2 else np.nan
    return Score(100 * float(np.mean(posterior.argmax(axis=1) != right)), float(losses.mean()), auc)


def measure(classifier: Classifier, rows: Rows, parts: Parts, cache: Path) -> Score:
    if classifier.claim:
        return classifier.claim(rows.take(parts[0][0]))
    if not classifier.packages:
        return score(classifier.classify, rows, parts)
    inputs = [
        rows.features.to_csv(index=False, lineterminator="\n"),
        [rows.labels.tolist(), rows.times, rows.texts],
        [(train.tolist(), test.tolist()) for train, test in parts],
        [version(package) for package in classifier.packages],
        [Path(inspect.getfile(classifier.classify)).read_text("utf-8"), FLOOR, Score._fields],
    ]
    path = cache / f"{classifier.name}-{hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16]}.json"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(score(classifier.classify, rows, parts)._asdict()))
    return Score(**json.loads(path.read_text()))
