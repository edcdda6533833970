"""A column of free text becomes these coordinates, in order:

the log odds that its tokens give for each class, each weighted by the chance that it tells anything
a yes/no coordinate for each marker: a word whose link to a class reverses with another column
under `auto`, one that says whether the text has too many new words
under `auto`, its coordinates in the text map
its embedding, if there is an encoder or there are topics
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Self

import numpy as np

from kdeclf.columns.column import NOT_KEPT, OPEN_ENDED, UNSEEN, Column, Coordinate, Role, Value
from kdeclf.columns.grams import Grams
from kdeclf.columns.projection import Projection
from kdeclf.columns.prose import Prose, blank
from kdeclf.columns.telling import chances_of_telling
from kdeclf.columns.tokens import commonest
from kdeclf.columns.words import WHOLE, are_stock_phrases, is_pair, is_plain_word, is_sign
from kdeclf.numerics.arrays import Floats, Ints, Mask, are_texts, is_number
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import in_fold_order
from kdeclf.tables.cells import TextColumn, as_text
from kdeclf.tables.names import folded

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MISTYPED = 0.5
"""A text with no known word still gets coordinates in the text map if this share of its grams is known."""
PAIR_ROWS = 2
"""A pair of words counts only if it is in at least this many rows. Most pairs are in only one."""
RECURRING = 0.9
"""A text is shown as levels if the phrases of this share of its rows recur."""
FAR = 100.0
"""This is the coordinate of a text with too many new words.

All other texts have 0, so it either makes a row novel or has no effect.
"""


@dataclass(frozen=True, eq=False)
class Text(Prose):
    """This is a column of free text. Its first coordinates are the log odds that a cell's words give for the classes.

    With two classes there is one such coordinate, which is positive where the words favour the second class. Here
    "great" was in 20 rows of the second class, and "awful" in 20 of the first. A text with no known word is UNSEEN.

    >>> review = Text(
    ...     "review",
    ...     Role.TEXT,
    ...     vocabulary=("awful", "great"),
    ...     token_counts=np.array([[20.0, 0.0], [0.0, 20.0]]),
    ...     directions=np.array([[-0.5], [0.5]]),
    ... )
    >>> review.encode(TextColumn.of(["Great food", "awful food", "never again"])).round(1).tolist()
    [[0.7], [-0.7], [-inf]]
    """

    kind = "text"

    markers: tuple[str, ...] = ()
    """These are words whose meaning turns on another column."""
    most_new: float | None = None
    """Under `auto`, a text with more than this share of new words is novel."""
    strange: float = 1.0
    """This is the share of held-out training cells that had no known token."""
    grams: Grams | None = None
    """This is the text map, which gives a text a vector by its grams."""
    levels: tuple[str, ...] = ()
    """If nearly all the rows hold a phrase that recurs, these are those phrases as spelled. They are shown whole."""

    def may_share(self, token: str) -> bool:
        return token == WHOLE or not token.startswith(WHOLE)

    def stands_alone(self, token: str) -> bool:
        """Return whether the token is neither a sign nor a pair of words.

        A known question mark must not make a question in another language count as known.
        """
        return not (is_sign(token) or is_pair(token))

    def worth_keeping(self, tokens: list[str], counts: Floats, classes: int) -> Mask:
        """Return which tokens make the vocabulary, given the number of rows that hold each.

        Pairs have room of their own, so that they never crowd out a rare word. A pair needs both of its words.
        """
        pairs = np.array(list(map(is_pair, tokens)), bool)
        kept = commonest(counts * ~pairs, classes)
        words = set(compress(tokens, kept))
        for position in np.flatnonzero(commonest(counts * (pairs & (counts >= PAIR_ROWS)), classes)):
            kept[position] = words.issuperset(tokens[position].split(" "))
        return kept

    @cached_property
    def _pairs(self) -> Ints:
        """Return pairs x 3 of positions in the vocabulary: that of the pair, and those of its two words."""
        pairs = ((token, *token.split(" ", 1)) for token in self.vocabulary if is_pair(token))
        return np.array([[self.positions[token] for token in pair] for pair in pairs], int).reshape(-1, 3)

    def weights_by(self, counts: Floats) -> Floats:
        """Return what each token's log odds are multiplied by, given tokens x classes of counts."""
        weights = chances_of_telling(counts, self.priors, self.smoothing, self._pairs)
        # A fold must not know a pair that the vocabulary would lack but for the fold's own rows.
        pairs = self._pairs[:, 0]
        weights[pairs] *= counts.sum(axis=1)[pairs] >= PAIR_ROWS
        return weights

    @cached_property
    def token_weights(self) -> Floats:
        return self.weights_by(self.token_counts)

    def log_odds(self, counts: Floats) -> Floats:
        return super().log_odds(counts) * self.weights_by(counts)[:, None]

    def damped(self, holds: "csr_array", vocabulary: Sequence[str], totals: Floats) -> "csr_array":
        """Return distinct cells x tokens of what each of a cell's rows adds to a token's count.

        A stock phrase is known by the token of its whole cell. All its rows together count only once for each word.
        """
        stock = are_stock_phrases(totals, float(totals.sum()))
        if not stock.any():
            return holds
        whole = np.array([token.startswith(WHOLE) for token in vocabulary])
        cells = np.arange(len(totals)).repeat(np.diff(holds.indptr))
        # A long phrase has no such token, and is known by its words alone.
        stock &= np.bincount(cells, whole[holds.indices], len(totals)) > 0
        damped = holds.copy()
        damped.data /= np.where(stock[cells] & ~whole[holds.indices], totals[cells], 1)
        return damped

    def unfitted(self) -> "Text":
        return Text(self.name, self.role, encoder=self.encoder, most_new=self.most_new and 1.0)

    def fitted(self, values: TextColumn, counts: Floats) -> Column:
        missing = blank(values)
        if missing.all():
            return Column(self.name, Role.EMPTY)
        if len(set(map(folded, values.texts))) == 1:
            return Column(self.name, Role.CONSTANT)
        projection = None
        if self.encoder or self.topics:
            totals = np.bincount(values.codes, counts, len(values.texts)).astype(float)
            projection = Projection.of(self.embeddings(values), totals)
        return replace(self, missing=round(float(counts[missing].sum()), 6), projection=projection)

    @property
    def words(self) -> tuple[str, ...]:
        """Return the vocabulary, without pairs and without the tokens that stand for whole cells."""
        return tuple(token for token in self.vocabulary if not (token.startswith(WHOLE) or is_pair(token)))

    @cached_property
    def coordinates(self) -> list[Coordinate]:
        odds = [Coordinate(predictive=self.informative, stationary=False)] * self.odds_width
        markers = [Coordinate(stationary=False)] * len(self.markers)
        new_words = [] if self.most_new is None else [Coordinate(predictive=False)]
        mapped = int(self.grams.steps.shape[-1]) if self.grams else 0
        embedded = self.projection.width if self.projection else 0
        return [
            *odds,
            *markers,
            *new_words,
            *[Coordinate(predictive=False, stationary=False, space="grams")] * mapped,
            *[Coordinate(predictive=False, space="sentences")] * embedded,
        ]

    def cross_fitted(self, rows: Rows, held: list[Floats]) -> tuple[Self, Floats]:
        feature, odds = super().cross_fitted(rows, held)
        values = as_text(rows.columns[self.name])
        order, counts = in_fold_order(held)
        strange = np.average(~odds.any(axis=1), weights=counts)
        feature = replace(feature, strange=round(float(strange), 9), levels=feature._levels_in(values, rows.counts))
        parts = [odds]
        if self.markers:
            parts.append(self.marked(values)[order])
        if self.most_new is not None:
            parts.append(np.zeros((len(order), 1)))
        if not self.projection:
            return feature, np.hstack(parts)
        return feature, np.hstack([*parts, self.sentences(values)[order]], dtype=np.float32).astype(float)

    def _levels_in(self, values: TextColumn, counts: Floats) -> tuple[str, ...]:
        """Return the commonest spelling of each recurring phrase in the vocabulary.

        There are none unless nearly all the rows hold a phrase that recurs.
        """
        rows = np.bincount(values.codes, minlength=len(values.texts))
        recurs = (rows > 1) & np.array(list(map(bool, values.texts)), bool)
        if counts @ recurs[values.codes] < RECURRING * (counts @ ~blank(values)):
            return ()
        rarest_first = sorted(zip(rows[recurs].tolist(), compress(values.texts, recurs), strict=True))
        spellings = {self.whole_position(text): text.strip() for _, text in rarest_first}
        return tuple(sorted(text for position, text in spellings.items() if position is not None))

    @property
    def level_counts(self) -> Floats:
        """Return levels x classes of the number of training rows."""
        positions = (self.whole_position(level) for level in self.levels)
        return self.token_counts[[position for position in positions if position is not None]]

    def whole_position(self, text: str) -> int | None:
        """Return the position in the vocabulary of the token that stands for this whole cell, if there is one."""
        (tokens,) = self.tokens(TextColumn.of([text]))
        return next((self.positions.get(token) for token in tokens if token.startswith(WHOLE)), None)

    def marked(self, values: TextColumn) -> Floats:
        """Return rows x markers, with 1 where the text holds the marker word and 0 elsewhere."""
        cells = self.tokens(values)
        return np.array([[word in tokens for tokens in cells] for word in self.markers], float).T[values.codes]

    def with_usual_new_words(self, values: TextColumn, counts: Floats) -> Self:
        """Return the column with `most_new` set to a share that hardly any training text exceeds.

        A word of a training text counts as new if no other text has it.
        """
        if self.most_new is None or self.projection or not self.informative:
            return self
        rows_with_token = dict(zip(self.vocabulary, self.token_counts.sum(axis=1), strict=True))
        totals = np.bincount(values.codes, counts, len(values.texts)).astype(float)
        cells = self.tokens(values)
        is_free_text = (totals > 0) & ~are_stock_phrases(totals, float(totals.sum()))
        examined = sorted(np.flatnonzero(is_free_text).tolist(), key=values.texts.__getitem__)
        shares = []
        for code in examined[:: 1 + len(examined) // 2000]:
            new = (token for token in cells[code] if rows_with_token.get(token, 0) < totals[code] + 1e-6)
            shares.append(_new_share(cells[code], new))
        return replace(self, most_new=max(0.2, float(np.quantile(shares or [0], 0.995, method="higher"))))

    def identity(self, values: TextColumn) -> tuple[Floats, list[int]]:
        """Return rows x 1 of checksums of the texts, and their levels. Copies may differ in case and punctuation."""
        checksums = np.array(self.checksums(values), float)[values.codes]
        return np.where(blank(values), 0, checksums)[:, None], [OPEN_ENDED]

    @property
    def needs_known_word(self) -> bool:
        """Return whether a text with no known word counts as unknown, and not as evidence for no class."""
        return self.informative

    def encode(self, values: TextColumn) -> Floats:
        if len(values.texts) < len(values.codes):
            return self.encode(values.once_each())[values.codes]
        encoded = self.counted_odds(values)
        if self.markers:
            encoded = np.hstack([encoded, self.marked(values)])
        unknown = ~encoded.any(axis=1) & self.needs_known_word
        encoded[unknown] = UNSEEN
        if self.most_new is not None:
            encoded = np.column_stack([encoded, FAR * self._has_many_new_words(values, self.most_new)])
        scalars = encoded.shape[1]
        if self.grams:
            vectors, known_share = self.grams.encode(self.prose(values), self.terms)
            vectors[unknown & (known_share < MISTYPED)] = UNSEEN
            encoded = np.hstack([encoded, vectors])
        if self.projection:
            # The encoder knows words that training did not.
            encoded[unknown, :scalars] = 0
            encoded = np.hstack([encoded, self.sentences(values)])
        return encoded if self.missing else np.where(blank(values)[:, None], np.nan, encoded)

    def _has_many_new_words(self, values: TextColumn, most: float) -> Mask:
        known = self.positions
        shares = [_new_share(cell, (token for token in cell if token not in known)) for cell in self.tokens(values)]
        many: Mask = np.greater(shares, most)[values.codes]
        return many

    def is_missing(self, encoded: Floats) -> Mask:
        missing: Mask = np.isnan(encoded[:, 0])
        if (empty := self.positions.get(WHOLE)) is None:
            return missing
        odds = encoded[:, : self.odds_width].astype(np.float32)
        return np.asarray(missing | (odds == np.float32(self.token_coordinates[empty])).all(axis=1))

    def show(self, encoded: Floats) -> Value:
        return NOT_KEPT

    def describe(self) -> dict[str, object]:
        encoder = {"encoder": self.encoder.record} if self.encoder else {}
        return super().describe() | {"informative": self.is_predictive, "vocabulary": len(self.vocabulary)} | encoder

    def _has_words_of(self, pair: str) -> bool:
        first, _, second = pair.partition(" ")
        return first in self.positions and second in self.positions

    def is_valid(self) -> bool:
        parts = (self.grams, self.topics, self.encoder, self.projection)
        if not all(part is None or part.is_valid() for part in parts):
            return False
        if self.topics and self.projection and self.topics.steps.shape[-1] != len(self.projection.centre):
            return False
        return (
            super().is_valid()
            and ((self.encoder or self.topics) is None) == (self.projection is None)
            and are_texts(self.markers)
            and are_texts(self.levels)
            and len(self.level_counts) == len(self.levels)
            and all(self._has_words_of(token) for token in self.vocabulary if is_pair(token))
            and (self.most_new is None or is_number(self.most_new, 0, 1))
            and is_number(self.strange, 0, 1)
        )


def _new_share(tokens: Collection[str], new: Iterable[str]) -> float:
    """Return the share of a text's words that are new. It is shrunk, since one new word in a short text says little."""
    count = sum(map(is_plain_word, new))
    return count and count / (2 + sum(map(is_plain_word, tokens)))
