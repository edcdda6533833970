"""What --rising and --falling cost, beside CatBoost under the same constraints."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.accuracy.tables import Rows, Table, five_folds, from_r
from benchmarks.measure import header, row
from kdeclf import KDEClassifier

MORTGAGES = Path(__file__).parents[1] / "sample_data" / "mortgages.csv"


@dataclass(frozen=True)
class Promised:
    """A table, with directions that come from knowing its subject and not from its rows."""

    table: Table
    positive: str
    rising: tuple[str, ...]
    falling: tuple[str, ...]


PROMISED = (
    Promised(
        Table("mortgages", lambda folder: pd.read_csv(MORTGAGES), "refused"),
        "yes",
        ("debt", "ltv", "consumer_credit"),
        ("income",),
    ),
    Promised(
        Table("credit", from_r("modeldata", "credit_data"), "Status"),
        "bad",
        ("Amount", "Expenses", "Debt"),
        ("Income", "Assets", "Seniority"),
    ),
    Promised(Table("Wells", from_r("carData", "Wells"), "switch"), "yes", ("arsenic",), ("distance",)),
)


def _ours(promised: Promised, train: Rows, test: Rows) -> np.ndarray:
    model = KDEClassifier(positive=promised.positive, rising=promised.rising, falling=promised.falling)
    model.fit(train.features, train.labels)
    return model.predict_proba(test.features)[:, list(model.classes_).index(promised.positive)]


def _catboost(promised: Promised, train: Rows, test: Rows) -> np.ndarray:
    from catboost import CatBoostClassifier

    blanks = dict.fromkeys(train.features.select_dtypes(exclude="number"), "")
    constraints = dict.fromkeys(promised.rising, 1) | dict.fromkeys(promised.falling, -1)
    model = CatBoostClassifier(
        cat_features=list(blanks), monotone_constraints=constraints, silent=True, allow_writing_files=False
    )
    model.fit(train.features.fillna(blanks), train.labels == promised.positive)
    return model.predict_proba(test.features.fillna(blanks))[:, 1]


def _area(promised: Promised, classifier) -> float:
    """The mean ROC AUC over five folds."""
    rows = promised.table.load(None)
    areas = []
    for train, test in five_folds(rows.labels):
        tested = rows.take(test)
        chances = classifier(promised, rows.take(train), tested)
        areas.append(roc_auc_score(tested.labels == promised.positive, chances))
    return float(np.mean(areas))


def one_way(folder: Path) -> None:
    """ROC AUC over five folds under --rising and --falling; the mean shortfall to CatBoost should be under 0.005"""
    header("table", "kdeclf", "CatBoost", "shortfall")
    shortfalls = []
    for promised in PROMISED:
        ours = _area(promised, _ours)
        theirs = _area(promised, _catboost)
        shortfalls.append(theirs - ours)
        row(promised.table.name, f"{ours:.4f}", f"{theirs:.4f}", f"{theirs - ours:+.4f}")
    row("mean", "", "", f"{np.mean(shortfalls):+.4f}")
