"""Per-class counts of tokens, as coordinates: what free text and categories of many levels have in common.

A token t, met n_t times in training and n_tc times in class c, gives the log odds

    e(t, c) = log((n_tc + smoothing * prior_c) / ((n_t + smoothing) * prior_c)),    centred over the classes

and a cell sums its tokens' log odds over the root of their number. An unknown token gives none. Counted with the row
itself this would leak its label, so training takes each row's log odds from the other folds.
"""

import math
from abc import abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from kdeclf.columns.column import Feature, Folds
from kdeclf.columns.grams import incidence
from kdeclf.numerics.arrays import Floats, Ints, are_texts, is_number, within
from kdeclf.numerics.scaling import ENOUGH
from kdeclf.tables.batch import Batch
from kdeclf.tables.numerals import Numerals

MOST_COUNTS = 2_000_000
"""Tokens x classes."""
MOST_TOKENS = 50_000
MOST_DIRECTIONS = 32
LEAST_Z = 2.0
"""Standard errors by which held-out log odds must beat chance."""


@dataclass(frozen=True, eq=False)
class TokenFeature(Feature):
    supervised = on_trial = True

    vocabulary: tuple[str, ...] = ()
    token_counts: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """Tokens x classes."""
    priors: Floats = field(default_factory=lambda: np.full(2, 0.5))
    smoothing: float = 3.0
    directions: Floats = field(default_factory=lambda: np.zeros((2, 1)))
    """Classes x coordinates: from the classes' log odds to the coordinates."""
    informative: bool = True
    """Whether the log odds beat chance on held-out rows."""

    @abstractmethod
    def tokens(self, text: str, numerals: Numerals) -> Collection[str]: ...

    def may_share(self, token: str) -> bool:
        return True

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {token: position for position, token in enumerate(self.vocabulary)}

    def _tokenised(self, batch: Batch) -> list[Collection[str]]:
        return [self.tokens(text, batch.origin.numerals) for text in batch.text(self.name).texts]

    def log_odds(self, counts: Floats) -> Floats:
        """Tokens x classes of e(t, c)."""
        logs = np.log1p(counts / (self.smoothing * self.priors))
        centred: Floats = logs - logs.mean(axis=1, keepdims=True)
        return centred

    @cached_property
    def token_log_odds(self) -> Floats:
        return self.log_odds(self.token_counts)

    @cached_property
    def _token_coordinates(self) -> Floats:
        return self.token_log_odds @ self.directions

    def counted_coordinates(self, batch: Batch, tokenised: list[Collection[str]] | None = None) -> Floats:
        cells, positions = tokenised or self._tokenised(batch), self._positions
        known = [[positions[token] for token in tokens if token in positions] for tokens in cells]
        owners = np.arange(len(known)).repeat(list(map(len, known)))
        tokens, roots = np.fromiter(chain.from_iterable(known), int), np.sqrt(np.maximum(list(map(len, cells)), 1))
        sums = np.array([np.bincount(owners, column[tokens], len(cells)) for column in self._token_coordinates.T])
        return np.asarray((sums / roots).T[batch.text(self.name).codes])

    def cross_fitted(self, batch: Batch, folds: Folds, decide: bool) -> tuple[Self, Floats]:
        from scipy.sparse import csr_array

        cells, codes, classes = self._tokenised(batch), batch.text(self.name).codes, len(folds.priors)
        tokens, held_by = incidence(cells)
        kept = _commonest(tokens, np.bincount(codes, folds.counts, len(cells)) @ held_by, classes)
        if folds.support is not None:
            rows = np.bincount(codes, folds.support, len(cells)) @ held_by
            kept = [position for position in kept if rows[position] >= ENOUGH and self.may_share(tokens[position])]
        feature = replace(self, vocabulary=tuple(tokens[position] for position in kept), priors=folds.priors)
        held_by, roots = held_by[:, kept].astype(float), np.sqrt(np.maximum(list(map(len, cells)), 1))
        held_by.sort_indices()

        def counted(weights: Floats) -> Floats:
            """Tokens x classes. Rounding hides the order in which fractional weights were added."""
            rows = weights > 0
            by_cell = csr_array((weights[rows], (folds.labels[rows], codes[rows])), (classes, len(cells)))
            return np.asarray((by_cell @ held_by).toarray().T.round(9))

        total = counted(folds.counts)
        directions = _directions(feature.log_odds(total), total.sum(axis=1)) if decide else self.directions
        parts = []
        for held in folds.held:
            others, own = (total - counted(held)).round(7).clip(0), codes[held > 0]
            parts.append(held_by[own] @ (feature.log_odds(others) @ directions) / roots[own, None])
        coordinates = np.vstack(parts).round(9)
        informative = z_score(coordinates @ directions.T, folds) > LEAST_Z if decide else self.informative
        return replace(
            feature, token_counts=np.ascontiguousarray(total), directions=directions, informative=informative
        ), coordinates

    def favoured(self, coordinates: Floats) -> Ints:
        return np.asarray((coordinates[:, -self.directions.shape[1] :] @ self.directions.T).argmax(axis=1))

    def suits(self, classes: int) -> bool:
        return len(self.priors) == classes

    def describe(self) -> dict[str, object]:
        return super().describe() | {"informative": self.informative}

    def is_valid(self) -> bool:
        classes = len(self.priors)
        return (
            super().is_valid()
            and are_texts(self.vocabulary)
            and isinstance(self.informative, bool)
            and within(self.token_counts, (len(self.vocabulary), classes), 0, 1e30)
            and within(self.priors, (classes,), 1e-60, 1)
            and is_number(self.smoothing, 1e-30, 1e30)
            and within(self.directions, (classes, max(1, self.directions.shape[-1])), -1, 1)
        )


def _commonest(tokens: list[str], rows: Floats, classes: int) -> list[int]:
    """Their positions, in alphabetical order. Equally common ones stay or go together, so spelling cannot matter."""
    most = min(MOST_TOKENS, MOST_COUNTS // classes)
    too_rare = np.sort(rows)[-most - 1] + 1e-9 if len(rows) > most else 0
    return sorted(np.flatnonzero(rows > too_rare).tolist(), key=tokens.__getitem__)


def _directions(log_odds: Floats, weights: Floats) -> Floats:
    """One coordinate for two classes, one per class for a few, and the principal directions for many."""
    classes = log_odds.shape[1]
    if classes <= MOST_DIRECTIONS:
        return np.array([[-0.5], [0.5]]) if classes == 2 else np.eye(classes)
    return np.linalg.eigh((log_odds.T * weights) @ log_odds)[1][:, : -MOST_DIRECTIONS - 1 : -1].clip(-1, 1)


def z_score(log_odds: Floats, folds: Folds) -> float:
    """How far the log odds of the true class lie above what shuffled labels would give."""
    (rows, counts), priors = folds.stacked(), folds.priors
    centred = log_odds - np.average(log_odds, axis=0, weights=counts)
    centred -= (centred @ priors)[:, None]
    # Two rows of one level each count for the other, which doubles the variance.
    variance = 2 * float(counts @ np.square(centred) @ priors)
    return float(counts @ centred[np.arange(len(rows)), folds.labels[rows]]) / math.sqrt(variance) if variance else 0.0
