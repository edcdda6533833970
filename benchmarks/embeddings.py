"""What an encoder and a large vector column cost."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy import catalogue
from benchmarks.measure import KDECLF, header, in_turn, row, seconds, usage
from kdeclf import KDEClassifier
from kdeclf.columns.encoder import Encoder
from kdeclf.numerics.threads import threads


def encoder(_: Path) -> None:
    """scoring 1,000 tweets with a model of 3,000, against embedding them alone"""
    rows, alone = catalogue.TEXTS[-1].load(None), Encoder.named(catalogue.ENCODER)
    model, new = KDEClassifier(encoder=catalogue.ENCODER), rows.features[3000:4000]
    model.fit(rows.features[:3000], rows.labels[:3000])
    with threads(None):
        ours, theirs = in_turn(partial(seconds, model.predict, new), partial(seconds, alone.embed, new.text.unique()))
    header("ms a row", "embedding alone", "ratio")
    row(ours, theirs, ours / theirs)


def vectors(folder: Path) -> None:
    """fit on 50,000 vectors of 1,536 numbers from Parquet, against their size in single precision"""
    rng, labels = np.random.default_rng(0), np.arange(50_000) % 10
    values = rng.standard_normal((50_000, 1536), np.float32) + rng.standard_normal((10, 1536), np.float32)[labels] / 12
    pd.DataFrame({"y": labels, "embedding": list(values)}).to_parquet(folder / "table")
    used = usage(*KDECLF, "fit", folder / "table", "--label", "y", "--quiet", "-o", folder / "model.pkl")
    header("seconds", "peak MB", "ratio")
    row(used.seconds, used.megabytes, used.megabytes * 1e6 / values.nbytes)
