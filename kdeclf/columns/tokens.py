"""This file turns each class's counts of tokens into coordinates, for free text and for categories of many levels.

A token t, met n_t times in training and n_tc times in class c, gives the log odds

    e(t, c) = log((n_tc + smoothing * prior_c) / ((n_t + smoothing) * prior_c)),    centred over the classes

A cell's log odds are the sum of its tokens', divided by the square root of their number. An unknown token adds nothing.
Counts that included the row itself would leak its label, so training takes each row's log odds from the other folds.
"""

import math
from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Self

import numpy as np

from kdeclf.columns.column import Feature
from kdeclf.columns.grams import incidence
from kdeclf.numerics.arrays import Floats, Mask, are_texts, is_number, within
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import in_fold_order
from kdeclf.tables.cells import TextColumn, as_text

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_COUNTS = 2_000_000
"""The table of tokens x classes has at most this many counts."""
MOST_TOKENS = 50_000
MOST_DIRECTIONS = 32
"""The log odds take at most this many coordinates, however many classes there are."""


@dataclass(frozen=True, eq=False)
class TokenFeature(Feature):
    """This is a feature that learns from the labels, by counting its tokens in each class in `cross_fitted`."""

    vocabulary: tuple[str, ...] = ()
    token_counts: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """This array of tokens x classes holds the training counts."""
    priors: Floats = field(default_factory=lambda: np.full(2, 0.5))
    smoothing: float = 3.0
    directions: Floats = field(default_factory=lambda: np.zeros((2, 1)))
    """This array of classes x coordinates turns log odds into coordinates. It is zero until the tokens are counted."""
    informative: bool = True
    """This says whether the log odds beat chance on held-out rows."""

    @abstractmethod
    def tokens(self, values: TextColumn) -> Sequence[Collection[str]]:
        """Return the tokens of each distinct text."""

    def may_share(self, token: str) -> bool:
        """Return whether a shared model may hold this token, given enough rows."""
        return True

    def stands_alone(self, token: str) -> bool:
        """Return whether this token is evidence by itself.

        A cell with no known token of that sort has log odds of zero.
        """
        return True

    def worth_keeping(self, tokens: list[str], counts: Floats, classes: int) -> Mask:
        """Return which of the training tokens go into the vocabulary, given the number of rows that hold each."""
        return commonest(counts, classes)

    def damped(self, holds: "csr_array", vocabulary: Sequence[str], totals: Floats) -> "csr_array":
        """Return how much each row of a distinct cell adds to each token's count, as distinct cells x tokens.

        `holds` has the same shape, and says which tokens each cell holds. `totals` counts each cell's rows.
        """
        return holds

    @property
    def odds_width(self) -> int:
        """Return how many coordinates the log odds take."""
        return int(self.directions.shape[1])

    @cached_property
    def positions(self) -> dict[str, int]:
        """Return each token's position in the vocabulary."""
        return {token: position for position, token in enumerate(self.vocabulary)}

    @cached_property
    def _standing_alone(self) -> Mask:
        return np.array(list(map(self.stands_alone, self.vocabulary)), bool)

    def log_odds(self, counts: Floats) -> Floats:
        """Return the log odds e(t, c) as tokens x classes, given counts of that shape."""
        logs = np.log1p(counts / (self.smoothing * self.priors))
        centred: Floats = logs - logs.mean(axis=1, keepdims=True)
        return centred

    @cached_property
    def token_log_odds(self) -> Floats:
        return self.log_odds(self.token_counts)

    @cached_property
    def token_coordinates(self) -> Floats:
        """Return each token's log odds as coordinates, in an array of tokens x `odds_width`."""
        return self.token_log_odds @ self.directions

    def counted_odds(self, values: TextColumn) -> Floats:
        """Return the cells' log odds as rows x `odds_width`, by the counts of all the training rows."""
        cells = self.tokens(values)
        positions = self.positions
        known = [[positions[token] for token in tokens if token in positions] for tokens in cells]
        cell_of_token = np.arange(len(known)).repeat(list(map(len, known)))
        tokens = np.fromiter(chain.from_iterable(known), int)
        sums = np.array([np.bincount(cell_of_token, column[tokens], len(cells)) for column in self.token_coordinates.T])
        sums *= np.bincount(cell_of_token, self._standing_alone[tokens], len(cells)) > 0
        return np.asarray((sums / _roots(cells)).T[values.codes])

    def cross_fitted(self, rows: Rows, held: list[Floats]) -> tuple[Self, Floats]:
        """Return the feature with these rows' counts, and the held-out rows' log odds as rows x `odds_width`.

        `held` has an array for each fold, with the count of each row that the fold holds out. The log odds are in the
        order of `in_fold_order(held)`, and each fold's come from the other folds' counts. If the feature was counted
        before, it keeps its directions, so that its coordinates keep their meaning.
        """
        from scipy.sparse import csr_array

        values = as_text(rows.columns[self.name])
        cells = self.tokens(values)
        classes = len(rows.classes)
        tokens, holds = incidence(cells)
        totals = np.bincount(values.codes, rows.counts, len(cells)).astype(float)
        worth_keeping = self.worth_keeping(tokens, totals @ holds, classes)
        kept = sorted(np.flatnonzero(worth_keeping).tolist(), key=tokens.__getitem__)
        if rows.shareable and self.name in rows.shareable:
            kept = [position for position in kept if tokens[position] in rows.shareable[self.name]]
        feature = replace(self, vocabulary=tuple(tokens[position] for position in kept), priors=rows.priors)
        holds = holds[:, kept].astype(float)
        holds.sort_indices()

        damped = self.damped(holds, feature.vocabulary, totals)

        def counted(counts: Floats) -> Floats:
            """Return tokens x classes of counts, given the rows'. Rounding hides the order in which they were added."""
            used = counts > 0
            by_cell = csr_array((counts[used], (rows.labels[used], values.codes[used])), (classes, len(cells)))
            return np.asarray((by_cell @ damped).toarray().T.round(9))

        total = counted(rows.counts)
        directions = self.directions
        if not directions.any():
            directions = _directions(feature.log_odds(total), total.sum(axis=1))
        roots = _roots(cells)
        parts = []
        for fold in held:
            other_folds = (total - counted(fold)).round(7).clip(0)
            codes = values.codes[fold > 0]
            odds = holds[codes] @ (feature.log_odds(other_folds) @ directions) / roots[codes, None]
            is_known = holds[codes] @ (feature._standing_alone & other_folds.any(axis=1)) > 0
            parts.append(odds * is_known[:, None])
        feature = replace(feature, token_counts=np.ascontiguousarray(total), directions=directions)
        return feature, np.vstack(parts).round(9)

    def z_score(self, odds: Floats, rows: Rows, held: list[Floats]) -> float:
        """Return by how many standard errors the `cross_fitted` odds favour the true class more than chance would."""
        order, counts = in_fold_order(held)
        by_class = odds[:, : self.odds_width] @ self.directions.T
        centred = by_class - np.average(by_class, axis=0, weights=counts)
        centred -= (centred @ self.priors)[:, None]
        # Two rows of one level each count for the other, which doubles the variance.
        variance = 2 * float(counts @ np.square(centred) @ self.priors)
        excess = float(counts @ centred[np.arange(len(order)), rows.labels[order]])
        return excess / math.sqrt(variance) if variance else 0.0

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


def _roots(cells: Sequence[Collection[str]]) -> Floats:
    """Return the square root of each cell's number of tokens, and 1 for a cell that has none."""
    return np.sqrt(np.maximum(list(map(len, cells)), 1), dtype=float)


def commonest(counts: Floats, classes: int) -> Mask:
    """Return which of the tokens with these counts fit in the vocabulary. Equally common ones stay or go together."""
    most = min(MOST_TOKENS, MOST_COUNTS // classes)
    too_rare = np.sort(counts)[-most - 1] + 1e-9 if len(counts) > most else 0
    return counts > too_rare


def _directions(log_odds: Floats, weights: Floats) -> Floats:
    """Return the array of classes x coordinates that turns log odds into coordinates.

    Two classes get one coordinate. Up to MOST_DIRECTIONS classes get one each, and more get the principal directions of
    the tokens' log odds.
    """
    classes = log_odds.shape[1]
    if classes <= MOST_DIRECTIONS:
        return np.array([[-0.5], [0.5]]) if classes == 2 else np.eye(classes)
    return np.linalg.eigh((log_odds.T * weights) @ log_odds)[1][:, : -MOST_DIRECTIONS - 1 : -1].clip(-1, 1)
