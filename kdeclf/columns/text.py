"""Free text: the log odds that its tokens give for each class and then, under `auto`, its vectors.

One is from the text map, and one from a sentence encoder if the user named one.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np

from kdeclf.columns.column import NOT_KEPT, OPEN_ENDED, UNSEEN, Column, Folds, Role, Value
from kdeclf.columns.encoder import Encoder
from kdeclf.columns.grams import DIMENSIONS, Grams
from kdeclf.columns.projection import Projection
from kdeclf.columns.tokens import TokenFeature
from kdeclf.columns.views import Check, Tracking
from kdeclf.columns.words import WHOLE, checksum_of, tokenise
from kdeclf.numerics.arrays import Floats, Ints, Mask, is_number
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.names import folded
from kdeclf.tables.numerals import Numerals

WORDS_SHOWN = 3
SHIFTED = "other words than in training"
FAMILIAR = 0.5
"""The share of its grams that must be known, for a text with no known word to count as mistyped."""


@dataclass(frozen=True, eq=False)
class Text(TokenFeature):
    kind = "text"
    unseen_means = "strange"
    # The log odds in training came from the other folds, and so differ a little in any case.
    tracking = Tracking(
        Check.DISTRIBUTION, "hold no known word", shifted=SHIFTED, noise=0.1, bars=("known words", "no known word")
    )

    faces: bool = False
    """Whether :) and its like are tokens. They were not in format 2."""
    strange: float = 1.0
    """The share of held-out training cells that had no known token."""
    grams: Grams | None = None
    encoder: Encoder | None = None
    projection: Projection | None = None
    """Of the encoder's vectors."""

    def tokens(self, text: str, numerals: Numerals) -> Collection[str]:
        return tokenise("" if numerals.is_missing(text) else text, self.faces)

    def prepare(self, batch: Batch, in_earnest: bool = True) -> None:
        if self.encoder:
            column = batch.text(self.name)
            found = self._embeddings(batch) if in_earnest else np.zeros((len(column.texts), 1), np.float32)
            batch.cells[self.name] = replace(column, embeddings=found)

    def _embeddings(self, batch: Batch) -> Floats:
        assert self.encoder
        known = batch.text(self.name).embeddings
        return self.encoder.embed(self.prose(batch).texts) if known is None else known

    def _sentences(self, batch: Batch) -> list[Floats]:
        """A missing cell lies at the centre."""
        if not self.projection:
            return []
        vectors = self.projection.apply(self._embeddings(batch))[:, -self.projection.width :]
        return [vectors[batch.text(self.name).codes] * ~self._missing(batch)[:, None]]

    def fitted(self, batch: Batch, counts: Floats) -> Column:
        column, missing = batch.text(self.name), self._missing(batch)
        if len(set(map(folded, column.texts))) == 1 or missing.all():
            return Column(self.name, Role.EMPTY if missing.all() else Role.CONSTANT)
        rows = np.bincount(column.codes, counts, len(column.texts)).astype(float)
        projection = Projection.of(self._embeddings(batch), rows) if self.encoder else None
        blanks = round(float(counts[missing].sum()), 6)
        return replace(self, missing=blanks, faces=True, grams=None, projection=projection)

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(token for token in self.vocabulary if not token.startswith(WHOLE))

    def cross_fitted(self, batch: Batch, folds: Folds, decide: bool) -> tuple[Self, Floats]:
        feature, coordinates = super().cross_fitted(batch, folds, decide)
        strange = np.average(~coordinates.any(axis=1), weights=folds.stacked()[1])
        feature = replace(feature, strange=round(float(strange), 9))
        if not (vectors := self._sentences(batch)):
            return feature, coordinates
        return feature, np.hstack([coordinates, np.hstack(vectors)[folds.stacked()[0]]], dtype=np.float32).astype(float)

    @property
    def has_prose(self) -> bool:
        return self.informative

    def prose(self, batch: Batch) -> TextColumn:
        column, missing = batch.text(self.name), batch.origin.numerals.is_missing
        return TextColumn(column.codes, ["" if missing(text) else text for text in column.texts])

    def with_grams(self, grams: Grams) -> Self:
        return replace(self, grams=grams)

    @property
    def spaces(self) -> dict[str, slice]:
        middle, end = self._odds + DIMENSIONS * bool(self.grams), len(self.coordinate_levels)
        spaces = {"grams": slice(self._odds, middle), "sentences": slice(middle, end)}
        return {name: own for name, own in spaces.items() if own.stop > own.start}

    @property
    def _odds(self) -> int:
        return int(self.directions.shape[1])

    @property
    def _embedded(self) -> int:
        return self.projection.width if self.projection else 0

    def favoured(self, coordinates: Floats) -> Ints:
        return super().favoured(coordinates[:, : self._odds])

    @property
    def closed(self) -> bool:
        return self.informative and self.strange < 0.01

    def is_valid(self) -> bool:
        mapped = all(part is None or part.is_valid() for part in (self.grams, self.encoder, self.projection))
        mapped &= (self.encoder is None) == (self.projection is None)
        return super().is_valid() and isinstance(self.faces, bool) and is_number(self.strange, 0, 1) and mapped

    def _missing(self, batch: Batch) -> Mask:
        return batch.text(self.name).map(batch.origin.numerals.is_missing, bool)

    @property
    def coordinate_levels(self) -> list[int]:
        return [0] * (self._odds + DIMENSIONS * bool(self.grams) + self._embedded)

    @property
    def predictive(self) -> list[bool]:
        return [self.informative and place < self._odds for place in range(len(self.coordinate_levels))]

    @property
    def stationary(self) -> list[bool]:
        return [False] * (len(self.coordinate_levels) - self._embedded) + [True] * self._embedded

    def identity(self, batch: Batch) -> tuple[Floats, list[int]]:
        """By its words, since no member sees its punctuation."""
        checksums = batch.text(self.name).map(checksum_of, float)
        return np.where(self._missing(batch), 0, checksums)[:, None], [OPEN_ENDED]

    def encode(self, batch: Batch) -> Floats:
        coordinates = self.counted_coordinates(batch)
        # Format 2 scored a text with no known word at the origin.
        coordinates[~coordinates.any(axis=1) & (self.informative and self.faces)] = UNSEEN
        if self.grams:
            vectors, known = self.grams.encode(self.prose(batch))
            vectors[np.isinf(coordinates[:, 0]) & (known < FAMILIAR)] = UNSEEN
            coordinates = np.hstack([coordinates, vectors])
        if self.encoder:
            # The encoder knows words that training did not.
            coordinates[np.isinf(coordinates[:, 0]), : self._odds] = 0
            coordinates = np.hstack([coordinates, *self._sentences(batch)])
        return coordinates if self.missing else np.where(self._missing(batch)[:, None], np.nan, coordinates)

    def is_missing(self, coordinates: Floats) -> Mask:
        blank = self._positions.get(WHOLE)
        missing: Mask = np.isnan(coordinates[:, 0])
        odds = coordinates[:, : self._odds].astype(np.float32)
        return missing if blank is None else missing | (odds == np.float32(self._token_coordinates[blank])).all(axis=1)

    def tracked(self, coordinates: Floats) -> Floats:
        return np.where(coordinates[:, : self._odds].any(axis=1), super().tracked(coordinates), np.inf)

    def show(self, coordinates: Floats) -> Value:
        return NOT_KEPT

    def telling_words(self, label: int, count: int) -> list[str]:
        """The words that are most common in this class for how much they favour it."""
        own, prior = self.token_counts[:, label], self.priors[label]
        shares = own / self.token_counts.sum(axis=1).clip(1e-300)
        merit = own * np.log(shares.clip(1e-300) / prior) * (shares - prior)
        words = (self.vocabulary[t] for t in np.argsort(-merit, kind="stable") if shares[t] > prior)
        return list(islice((word for word in words if not word.startswith(WHOLE)), count))

    def typical(self, coordinates: Floats, counts: Floats, label: int) -> Value:
        return ", ".join(self.telling_words(label, WORDS_SHOWN)) or NOT_KEPT

    def detail(self, batch: Batch, row: int, toward: int, against: int) -> str | None:
        tokens = tokenise(batch.text(self.name).at(row), self.faces)
        words = [token for token in tokens if token in self._positions and not token.startswith(WHOLE)]
        log_odds = self.token_log_odds[[self._positions[word] for word in words]]
        pushes = log_odds[:, toward] - log_odds[:, against]
        return ", ".join([words[i] for i in np.argsort(-pushes, kind="stable") if pushes[i] > 0][:WORDS_SHOWN]) or None

    def describe(self) -> dict[str, object]:
        encoder = {"encoder": self.encoder.record} if self.encoder else {}
        return super().describe() | {"vocabulary": len(self.vocabulary)} | encoder

    def describe_classes(self, classes: list[str]) -> dict[str, object]:
        return {"words": {name: self.telling_words(c, 8) if self.informative else [] for c, name in enumerate(classes)}}
