"""One row at a time from Python."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from catboost import CatBoostClassifier

from benchmarks.accuracy import catalogue, trees
from benchmarks.measure import header, in_turn, row, seconds
from kdeclf import KDEClassifier


def _millis(score: Callable[[object], object], rows: list) -> Callable[[], float]:
    return lambda: 1000 * float(np.median([seconds(score, each) for each in rows]))


def record(_: Path) -> None:
    """the median of 100 dicts from an export, against CatBoost on one-row frames whose columns are already prepared"""
    header("table", "ms", "with 3 reasons", "CatBoost", "ratio", "with reasons")
    for table in (each for each in catalogue.EXPORTS if each.name in ("flights", "hotel", "storms", "computers")):
        rows = table.load(None)
        train, new = rows.take(np.arange(2 * len(rows.labels) // 3)), rows.features[-100:]
        seen, unseen, categories = trees._prepare(train, new)
        peer = CatBoostClassifier(cat_features=categories, silent=True, allow_writing_files=False).fit(
            seen, train.labels
        )
        model, records = KDEClassifier().fit(train.features, train.labels), new.to_dict("records")
        ours, reasons, theirs = in_turn(
            _millis(model.predict_proba, records),
            _millis(partial(model.decide, reasons=3), records),
            _millis(peer.predict_proba, [unseen[at : at + 1] for at in range(100)]),
            rounds=5,
        )
        row(table.name, ours, reasons, theirs, ours / theirs, reasons / theirs)
