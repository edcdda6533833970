"""A linear map from a text's grams to one log odds for each tag, learned for all the tags at once."""

from typing import TYPE_CHECKING

import numpy as np

from kdeclf.columns.grams import Grams
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.threads import map_pieces
from kdeclf.rows.split import FOLDS
from kdeclf.tables.cells import TextColumn

if TYPE_CHECKING:
    from scipy.sparse import csr_array

STEPS = 30
RATE = 3.0
MOMENTUM = 0.8
DECAY = 0.01


def learned_map(
    column: TextColumn, has: Mask, counts: Floats, units: Ints, only: frozenset[str] | None
) -> tuple[Grams, Floats]:
    """The mean of the folds' maps, and each row's place under the one that never saw it."""
    grams, (inputs,) = Grams.of([column], only)
    folds = [units % FOLDS == fold for fold in range(FOLDS)]
    start = np.log((counts @ has + 0.5) / (counts @ ~has + 0.5)).astype(np.float32)
    maps = map_pieces(lambda out: _descended(inputs[~out], has[~out], counts[~out], start), folds)
    places = np.empty(has.shape)
    for out, vectors in zip(folds, maps, strict=True):
        places[out] = inputs[out] @ vectors
    return grams.with_vectors(np.mean(maps, axis=0)), places


def _descended(inputs: "csr_array", has: Mask, counts: Floats, start: Floats) -> Floats:
    """Logistic regression. A tag turns on a few grams, so each gram's steps grow with its z-score for that tag."""
    weights = (counts / max(counts.sum(), 1e-9) * len(counts)).astype(np.float32)[:, None]
    shares = 1 / (1 + np.exp(-start))
    present = (inputs > 0).T.astype(np.float32)
    truths = has * weights
    rows = present @ weights
    sizes = np.abs(present @ truths - rows * shares) / np.sqrt((rows + 3) * (1 - rows / (len(has) + 1)))
    sizes /= ((inputs.power(2) @ sizes) * truths).sum(axis=0) / truths.sum(axis=0).clip(1) + 1e-6
    (vectors, drift) = np.zeros((2, *sizes.shape), np.float32)
    squares = np.full(len(start), 1e-9, np.float32)
    for _ in range(int(STEPS * np.clip(len(has) / 2000, 1, 16) ** 0.5)):
        slopes = inputs.T @ (weights / (1 + np.exp(-(inputs @ vectors + start).clip(-30, 30))) - truths)
        squares += np.einsum("ij,ij->j", steps := sizes * slopes, slopes)
        drift = MOMENTUM * drift + steps * (RATE * max(1.0, len(has) / 1000) ** 0.25 / np.sqrt(squares))
        vectors = (1 - DECAY) * vectors - drift
    return np.asarray(vectors)
