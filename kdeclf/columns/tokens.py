"""Per-class counts of tokens, as coordinates: what free text and categories of many levels have in common.

A token t, met n_t times in training and n_tc times in class c, gives the log odds

    e(t, c) = log((n_tc + smoothing * prior_c) / ((n_t + smoothing) * prior_c)),    centred over the classes

and a cell sums its tokens' log odds over the root of their number. An unknown token gives none. Counted with the row
itself this would leak its label, so training takes each row's log odds from the other folds.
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
from kdeclf.numerics.arrays import Floats, are_texts, is_number, within
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import in_fold_order
from kdeclf.tables.cells import TextColumn, as_text

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_COUNTS = 2_000_000
"""Tokens x classes."""
MOST_TOKENS = 50_000
MOST_DIRECTIONS = 32


@dataclass(frozen=True, eq=False)
class TokenFeature(Feature):
    """A feature that learns from the labels, by `cross_fitted`."""

    vocabulary: tuple[str, ...] = ()
    token_counts: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """Tokens x classes."""
    priors: Floats = field(default_factory=lambda: np.full(2, 0.5))
    smoothing: float = 3.0
    directions: Floats = field(default_factory=lambda: np.zeros((2, 1)))
    """Classes x coordinates: from the classes' log odds to the coordinates. They are zero until it is counted."""
    informative: bool = True
    """Whether the log odds beat chance on held-out rows."""

    @abstractmethod
    def tokens(self, values: TextColumn) -> Sequence[Collection[str]]:
        """The tokens of each distinct text."""

    def may_share(self, token: str) -> bool:
        """Whether a shared model may hold this token, given enough rows."""
        return True

    def damped(self, holds: "csr_array", vocabulary: Sequence[str], totals: Floats) -> "csr_array":
        """Distinct cells x tokens: what each of a cell's rows adds to a token's count. `totals` counts those rows."""
        return holds

    @property
    def odds_width(self) -> int:
        """How many coordinates the log odds take."""
        return int(self.directions.shape[1])

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each token's position in the vocabulary."""
        return {token: position for position, token in enumerate(self.vocabulary)}

    def log_odds(self, counts: Floats) -> Floats:
        """Tokens x classes of e(t, c)."""
        logs = np.log1p(counts / (self.smoothing * self.priors))
        centred: Floats = logs - logs.mean(axis=1, keepdims=True)
        return centred

    @cached_property
    def token_log_odds(self) -> Floats:
        return self.log_odds(self.token_counts)

    @cached_property
    def token_coordinates(self) -> Floats:
        return self.token_log_odds @ self.directions

    def counted_odds(self, values: TextColumn) -> Floats:
        """Rows x `odds_width`, by the counts of all the training rows."""
        cells = self.tokens(values)
        positions = self.positions
        known = [[positions[token] for token in tokens if token in positions] for tokens in cells]
        owners = np.arange(len(known)).repeat(list(map(len, known)))
        tokens = np.fromiter(chain.from_iterable(known), int)
        sums = np.array([np.bincount(owners, column[tokens], len(cells)) for column in self.token_coordinates.T])
        return np.asarray((sums / _roots(cells)).T[values.codes])

    def cross_fitted(self, rows: Rows, held: list[Floats]) -> tuple[Self, Floats]:
        """The feature with these rows' counts, and its last coordinates for the rows `in_fold_order(held)`.

        Each fold's rows get their coordinates from the other folds. If the feature was counted before, it keeps its
        directions, so that its coordinates keep their meaning.
        """
        from scipy.sparse import csr_array

        values = as_text(rows.columns[self.name])
        cells = self.tokens(values)
        classes = len(rows.classes)
        tokens, holds = incidence(cells)
        totals = np.bincount(values.codes, rows.counts, len(cells)).astype(float)
        kept = _commonest(tokens, totals @ holds, classes)
        if rows.shareable and self.name in rows.shareable:
            kept = [position for position in kept if tokens[position] in rows.shareable[self.name]]
        feature = replace(self, vocabulary=tuple(tokens[position] for position in kept), priors=rows.priors)
        holds = holds[:, kept].astype(float)
        holds.sort_indices()

        damped = self.damped(holds, feature.vocabulary, totals)

        def counted(counts: Floats) -> Floats:
            """Tokens x classes. Rounding hides the order in which fractional counts were added."""
            some = counts > 0
            by_cell = csr_array((counts[some], (rows.labels[some], values.codes[some])), (classes, len(cells)))
            return np.asarray((by_cell @ damped).toarray().T.round(9))

        total = counted(rows.counts)
        directions = self.directions
        if not directions.any():
            directions = _directions(feature.log_odds(total), total.sum(axis=1))
        roots = _roots(cells)
        parts = []
        for fold in held:
            others = (total - counted(fold)).round(7).clip(0)
            codes = values.codes[fold > 0]
            parts.append(holds[codes] @ (feature.log_odds(others) @ directions) / roots[codes, None])
        feature = replace(feature, token_counts=np.ascontiguousarray(total), directions=directions)
        return feature, np.vstack(parts).round(9)

    def z_score(self, odds: Floats, rows: Rows, held: list[Floats]) -> float:
        """By how many standard errors the `cross_fitted` odds favour the true class more than chance would."""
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
    return np.sqrt(np.maximum(list(map(len, cells)), 1), dtype=float)


def _commonest(tokens: list[str], counts: Floats, classes: int) -> list[int]:
    """The positions of the tokens to keep, in alphabetical order. Equally common ones stay or go together."""
    most = min(MOST_TOKENS, MOST_COUNTS // classes)
    too_rare = np.sort(counts)[-most - 1] + 1e-9 if len(counts) > most else 0
    return sorted(np.flatnonzero(counts > too_rare).tolist(), key=tokens.__getitem__)


def _directions(log_odds: Floats, weights: Floats) -> Floats:
    """One coordinate for two classes, one per class for a few, and the principal directions for many."""
    classes = log_odds.shape[1]
    if classes <= MOST_DIRECTIONS:
        return np.array([[-0.5], [0.5]]) if classes == 2 else np.eye(classes)
    return np.linalg.eigh((log_odds.T * weights) @ log_odds)[1][:, : -MOST_DIRECTIONS - 1 : -1].clip(-1, 1)
