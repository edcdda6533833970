"""This file learns a linear map from a text's grams to one log odds for each tag, for all the tags at once."""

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
    """Return the mean of the folds' maps, and rows x tags of coordinates under the map that never saw each row.

    `has` is rows x tags, and says which tags each row has. If `only` is given, no other gram is used.
    """
    grams, (inputs,) = Grams.of([column], only)
    folds = [units % FOLDS == fold for fold in range(FOLDS)]
    start = np.log((counts @ has + 0.5) / (counts @ ~has + 0.5)).astype(np.float32)
    maps = map_pieces(lambda held_out: _descended(inputs[~held_out], has[~held_out], counts[~held_out], start), folds)
    places = np.empty(has.shape)
    for held_out, vectors in zip(folds, maps, strict=True):
        places[held_out] = inputs[held_out] @ vectors
    return grams.with_vectors(np.mean(maps, axis=0)), places


def _descended(inputs: "csr_array", has: Mask, counts: Floats, start: Floats) -> Floats:
    """Return grams x tags of logistic regression weights. `start` holds each tag's log odds over all the rows.

    A tag depends on a few grams, so each gram's steps grow with its z-score for that tag.
    """
    weights = (counts / max(counts.sum(), 1e-9) * len(counts)).astype(np.float32)[:, None]
    shares = 1 / (1 + np.exp(-start))
    present = (inputs > 0).T.astype(np.float32)
    truths = has * weights
    rows_with_gram = present @ weights
    excess = present @ truths - rows_with_gram * shares
    step_sizes = np.abs(excess) / np.sqrt((rows_with_gram + 3) * (1 - rows_with_gram / (len(has) + 1)))
    step_sizes /= ((inputs.power(2) @ step_sizes) * truths).sum(axis=0) / truths.sum(axis=0).clip(1) + 1e-6
    vectors, velocity = np.zeros((2, *step_sizes.shape), np.float32)
    squares = np.full(len(start), 1e-9, np.float32)
    for _ in range(int(STEPS * np.clip(len(has) / 2000, 1, 16) ** 0.5)):
        log_odds = (inputs @ vectors + start).clip(-30, 30)
        slopes = inputs.T @ (weights / (1 + np.exp(-log_odds)) - truths)
        steps = step_sizes * slopes
        squares += np.einsum("ij,ij->j", steps, slopes)
        velocity = MOMENTUM * velocity + steps * (RATE * max(1.0, len(has) / 1000) ** 0.25 / np.sqrt(squares))
        vectors = (1 - DECAY) * vectors - velocity
    return np.asarray(vectors)
