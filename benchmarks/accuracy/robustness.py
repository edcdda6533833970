"""What `auto` makes of useless columns, repeated rows and labels that mean nothing."""

import numpy as np
import pandas as pd

from benchmarks.accuracy.catalogue import AUTO, WDBC, WINE
from benchmarks.accuracy.scores import score
from benchmarks.accuracy.tables import Rows, first
from kdeclf import KDEClassifier, cross_validate


def _cv_error(features: pd.DataFrame, labels: pd.Series) -> str:
    return f"{1 - cross_validate(KDEClassifier(), features, labels)['accuracy']:.2%}"


def _noise(rng: np.random.Generator, rows: int, columns: int) -> pd.DataFrame:
    return pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("noise")


def _priors(train: Rows, test: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(train.labels.value_counts(normalize=True).to_dict(), index=test.index)


def noise_columns() -> str:
    rows = WDBC.load(None)
    padded = rows.features.join(_noise(np.random.default_rng(0), len(rows.labels), 20))
    return f"`cv` error {_cv_error(padded, rows.labels)}, against {_cv_error(rows.features, rows.labels)} without them"


def pasted_rows() -> str:
    once = WINE.load(None)
    thrice = once.take(np.tile(np.arange(len(once.labels)), 3))
    errors = [_cv_error(rows.features, rows.labels) for rows in (thrice, once)]
    return f"`cv` error {errors[0]}, against {errors[1]} for one copy"


def noise_labels() -> str:
    shapes, rng, excess = [(30, 4), (80, 200), (200, 50)], np.random.default_rng(0), []
    for count, columns in shapes * 10:
        rows = Rows(_noise(rng, count + 1000, columns), pd.Series(rng.choice(["a", "b"], count + 1000)))
        ours, priors = (score(classify, rows, first(count)(rows.labels)) for classify in (AUTO.classify, _priors))
        excess.append(ours.log_loss - priors.log_loss)
    sizes = ", ".join(f"{count} \N{MULTIPLICATION SIGN} {columns}" for count, columns in shapes)
    return (
        f"log loss on fresh rows at most 0.05 above the priors' in {sum(gap <= 0.05 for gap in excess)} of "
        f"{len(excess)} runs, at {sizes}; the worst was {max(excess):.2f} above"
    )


CASES = {
    "wdbc with 20 columns of noise added": noise_columns,
    "wine pasted in three times": pasted_rows,
    "labels that are pure noise": noise_labels,
}
