"""Per-class counts of tokens, as coordinates: what free text and categories of many levels have in common.

A token t, met n_t times in training and n_tc times in class c, gives the log odds

    e(t, c) = log((n_tc + smoothing * prior_c) / ((n_t + smoothing) * prior_c)),    centred over the classes

and a cell sums its tokens' log odds over the root of their number. An unknown token gives none. Counted with the row
itself this would leak its label, so training takes each row's log odds from the other folds.
"""

import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from kdeclf.columns.column import Feature, Folds
from kdeclf.numerics.arrays import Floats, Ints, are_texts, is_number, within
from kdeclf.tables.batch import Batch
from kdeclf.tables.numerals import Numerals

MOST_COUNTS = 2_000_000
"""Tokens x classes."""
MOST_TOKENS = 50_000
MOST_DIRECTIONS = 32
LEAST_Z = 2.0
"""Standard errors by which held-out log odds must beat chance."""


@dataclass(frozen=True)
class Occurrences:
    """Which tokens each distinct cell holds, as pairs."""

    cell_of_row: Ints
    cells: Ints
    tokens: Ints
    sizes: Floats
    """Each distinct cell's number of tokens, known or not."""

    def count(self, labels: Ints, weights: Floats, shape: tuple[int, ...]) -> Floats:
        """Tokens x classes."""
        from scipy.sparse import coo_array

        by_cell = coo_array((weights, (self.cell_of_row, labels)), (len(self.sizes), shape[1]))
        held = coo_array((np.ones(len(self.cells)), (self.tokens, self.cells)), (shape[0], len(self.sizes)))
        return np.asarray((held @ by_cell).toarray())

    def total(self, by_token: Floats) -> Floats:
        """Distinct cells x columns of `by_token`, summed over each cell's tokens."""
        if len(self.sizes) == 1:
            return np.asarray(by_token[self.tokens].sum(axis=0, keepdims=True) / math.sqrt(max(self.sizes[0], 1)))
        sums = np.column_stack([np.bincount(self.cells, column[self.tokens], len(self.sizes)) for column in by_token.T])
        scaled: Floats = sums / np.sqrt(self.sizes.clip(1))[:, None]
        return scaled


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

    def with_vocabulary(self, batch: Batch, counts: Floats, classes: int) -> Self:
        column, seen = batch.text(self.name), defaultdict[str, float](float)
        for text, rows in zip(column.texts, np.bincount(column.codes, counts).tolist(), strict=True):
            for token in self.tokens(text, batch.origin.numerals):
                seen[token] += rows
        # Equally common tokens stay or go together, so that their spelling cannot matter.
        ranked, most = sorted(seen.values(), reverse=True), min(MOST_TOKENS, MOST_COUNTS // classes)
        too_rare = ranked[most] + 1e-9 if len(ranked) > most else 0
        return replace(self, vocabulary=tuple(sorted(token for token, rows in seen.items() if rows > too_rare)))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {token: position for position, token in enumerate(self.vocabulary)}

    def occurrences(self, batch: Batch) -> Occurrences:
        column, positions = batch.text(self.name), self._positions
        known, sizes = [], []
        for text in column.texts:
            tokens = self.tokens(text, batch.origin.numerals)
            known.append([positions[token] for token in tokens if token in positions])
            sizes.append(len(tokens))
        cells = np.arange(len(known)).repeat([len(tokens) for tokens in known])
        return Occurrences(column.codes, cells, np.fromiter(chain.from_iterable(known), int), np.array(sizes, float))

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

    def counted_coordinates(self, batch: Batch) -> Floats:
        found = self.occurrences(batch)
        coordinates: Floats = found.total(self._token_coordinates)[found.cell_of_row]
        return coordinates

    def cross_fitted(self, batch: Batch, folds: Folds, decide: bool) -> tuple[Self, Floats]:
        feature = replace(self.with_vocabulary(batch, folds.counts, len(folds.priors)), priors=folds.priors)
        found, shape = feature.occurrences(batch), (len(feature.vocabulary), len(folds.priors))
        # Rounding hides the order in which fractional weights were added.
        total = found.count(folds.labels, folds.counts, shape).round(9)
        directions = _directions(feature.log_odds(total), total.sum(axis=1)) if decide else self.directions
        parts = []
        for held in folds.held:
            others = (total - found.count(folds.labels, held, shape)).round(7).clip(0)
            parts.append(found.total(feature.log_odds(others) @ directions)[found.cell_of_row[held > 0]])
        coordinates = np.vstack(parts).round(9)
        informative = _z_score(coordinates @ directions.T, folds) > LEAST_Z if decide else self.informative
        return replace(feature, token_counts=total, directions=directions, informative=informative), coordinates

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


def _directions(log_odds: Floats, weights: Floats) -> Floats:
    """One coordinate for two classes, one per class for a few, and the principal directions for many."""
    classes = log_odds.shape[1]
    if classes <= MOST_DIRECTIONS:
        return np.array([[-0.5], [0.5]]) if classes == 2 else np.eye(classes)
    return np.linalg.eigh((log_odds.T * weights) @ log_odds)[1][:, : -MOST_DIRECTIONS - 1 : -1].clip(-1, 1)


def _z_score(log_odds: Floats, folds: Folds) -> float:
    """How far the log odds of the true class lie above what shuffled labels would give."""
    (rows, counts), priors = folds.stacked(), folds.priors
    centred = log_odds - np.average(log_odds, axis=0, weights=counts)
    centred -= (centred @ priors)[:, None]
    # Two rows of one level each count for the other, which doubles the variance.
    variance = 2 * float(counts @ np.square(centred) @ priors)
    return float(counts @ centred[np.arange(len(rows)), folds.labels[rows]]) / math.sqrt(variance) if variance else 0.0
