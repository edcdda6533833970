"""Free text: the log odds that its tokens give for each class and then, under `auto`, its vectors.

One is from the text map, and one from a sentence encoder if the user named one.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kdeclf.columns.column import NOT_KEPT, OPEN_ENDED, UNSEEN, Column, Folds, Role, Value
from kdeclf.columns.grams import Grams
from kdeclf.columns.projection import Projection
from kdeclf.columns.prose import Prose
from kdeclf.columns.views import Check, Tracking
from kdeclf.columns.words import (
    WHOLE,
    checksum_of,
    is_plain_word,
    plain_tokens,
    tokenise,
    unaccented,
    without_markup,
)
from kdeclf.numerics.arrays import Floats, Mask, are_texts, is_number
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.lists import as_json
from kdeclf.tables.names import folded
from kdeclf.tables.numerals import Numerals

WORDS_SHOWN = 3
SHIFTED = "other words than in training"
FAMILIAR = 0.5
"""The share of its grams that must be known, for a text with no known word to count as mistyped."""
FAR = 100.0
"""The coordinate of a text with too many new words. All others have 0, so it weighs on novelty only when it decides."""


@dataclass(frozen=True, eq=False)
class Text(Prose):
    kind = "text"
    unseen_means = "strange"
    # The log odds in training came from the other folds, and so differ a little in any case.
    tracking = Tracking(
        Check.DISTRIBUTION, "hold no known word", shifted=SHIFTED, noise=0.1, bars=("known words", "no known word")
    )

    faces: bool = False
    """Whether :) and its like are tokens. They were not in format 2."""
    markers: tuple[str, ...] = ()
    """Words whose meaning turns on another column. Each has a yes/no coordinate, after the log odds."""
    most_new: float | None = None
    """Under `auto`, the share of new words beyond which a text is novel. One more coordinate says whether it is."""
    strange: float = 1.0
    """The share of held-out training cells that had no known token."""
    grams: Grams | None = None
    tag: int | None = None
    """Where the map has a coordinate for each tag, the one that counts."""

    def tokens(self, text: str, numerals: Numerals) -> Collection[str]:
        text = "" if numerals.is_missing(text) else text
        # An older model may know a list as it was typed.
        if text.startswith(("[", "{")) and WHOLE + folded(text) not in self._positions and self.plain:
            text = as_json(text)
        return plain_tokens(text) if self.plain else tokenise(text, self.faces)

    def for_tag(self, position: int) -> Self:
        return replace(self, tag=position) if self.grams else self

    def may_share(self, token: str) -> bool:
        return token == WHOLE or not token.startswith(WHOLE)

    def fitted(self, batch: Batch, counts: Floats) -> Column:
        column, missing = batch.text(self.name), self._missing(batch)
        if len(set(map(folded, column.texts))) == 1 or missing.all():
            return Column(self.name, Role.EMPTY if missing.all() else Role.CONSTANT)
        rows = np.bincount(column.codes, counts, len(column.texts)).astype(float)
        projection = Projection.of(self._embeddings(batch), rows) if self.encoder or self.topics else None
        blanks = round(float(counts[missing].sum()), 6)
        # Stored embeddings must go on matching those of scored rows.
        plain = self.plain or not self.encoder
        return replace(self, missing=blanks, faces=True, plain=plain, markers=(), grams=None, projection=projection)

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(token for token in self.vocabulary if not token.startswith(WHOLE))

    @property
    def word_counts(self) -> Floats:
        return self.token_counts

    def with_markers(self, words: tuple[str, ...]) -> Self:
        return replace(self, markers=tuple(filter(self._positions.__contains__, words)))

    def cross_fitted(self, batch: Batch, folds: Folds, decide: bool) -> tuple[Self, Floats]:
        feature, coordinates = super().cross_fitted(batch, folds, decide)
        strange = np.average(~coordinates.any(axis=1), weights=folds.stacked()[1])
        feature = replace(feature, strange=round(float(strange), 9))
        rows = folds.stacked()[0]
        if self.markers:
            coordinates = np.hstack(
                [coordinates, self._marked(self._tokenised(batch))[batch.text(self.name).codes[rows]]]
            )
        if self.most_new is not None:
            coordinates = np.column_stack([coordinates, np.zeros(len(rows))])
            feature = replace(feature, most_new=feature._usual_new(batch, folds.counts)) if decide else feature
        if not (vectors := self._sentences(batch)):
            return feature, coordinates
        return feature, np.hstack([coordinates, np.hstack(vectors)[rows]], dtype=np.float32).astype(float)

    def _marked(self, cells: list[Collection[str]]) -> Floats:
        return np.array([[word in tokens for tokens in cells] for word in self.markers], float).T

    def _new_share(self, tokens: Collection[str], new: Iterable[str]) -> float:
        """Shrunk, since one new word in a short text says little."""
        count = sum(map(is_plain_word, new))
        return count and count / (2 + sum(map(is_plain_word, tokens)))

    def _usual_new(self, batch: Batch, counts: Floats) -> float:
        """What hardly any training text exceeds, counting as new the words that no other text has."""
        if self.projection or not self.informative:
            return 1.0
        column, met = batch.text(self.name), dict(zip(self.vocabulary, self.token_counts.sum(axis=1), strict=True))
        texts = sorted(zip(column.texts, np.bincount(column.codes, counts, len(column.texts)), strict=True))
        texts, shares = [each for each in texts if each[1]], []
        for text, own in texts[:: 1 + len(texts) // 2000]:
            tokens = self.tokens(text, batch.origin.numerals)
            shares.append(self._new_share(tokens, (token for token in tokens if met.get(token, 0) < own + 1e-6)))
        return max(0.2, float(np.quantile(shares, 0.995, method="higher")))

    @property
    def has_prose(self) -> bool:
        return self.informative

    def with_grams(self, grams: Grams) -> Self:
        return replace(self, grams=grams)

    @property
    def spaces(self) -> dict[str, slice]:
        middle, end = self._scalars + self._mapped, len(self.coordinate_levels)
        spaces = {"grams": slice(self._scalars, middle), "sentences": slice(middle, end)}
        return {name: own for name, own in spaces.items() if own.stop > own.start}

    @property
    def _odds(self) -> int:
        return int(self.directions.shape[1])

    @property
    def _mapped(self) -> int:
        return int(self.grams.steps.shape[-1]) if self.grams else 0

    @property
    def _scalars(self) -> int:
        return self._odds + len(self.markers) + (self.most_new is not None)

    @property
    def closed(self) -> bool:
        return self.informative and self.strange < 0.01

    def is_valid(self) -> bool:
        mapped = all(
            part is None or part.is_valid() for part in (self.grams, self.topics, self.encoder, self.projection)
        )
        mapped &= ((self.encoder or self.topics) is None) == (self.projection is None)
        mapped &= not (self.topics and self.projection) or self.topics.steps.shape[-1] == len(self.projection.centre)
        mapped &= are_texts(self.markers) and (self.most_new is None or is_number(self.most_new, 0, 1))
        return (
            super().is_valid()
            and type(self.faces) is type(self.plain) is bool
            and is_number(self.strange, 0, 1)
            and mapped
            and self.tag is None
        )

    @property
    def coordinate_levels(self) -> list[int]:
        return [0] * (self._scalars + self._mapped + self._embedded)

    @property
    def predictive(self) -> list[bool]:
        if self.tag is not None:
            return [place == self._scalars + self.tag for place in range(len(self.coordinate_levels))]
        seen = [self.informative] * self._odds + [True] * len(self.markers)
        return seen + [False] * (len(self.coordinate_levels) - len(seen))

    @property
    def stationary(self) -> list[bool]:
        seen = [False] * (self._odds + len(self.markers)) + [True] * (self.most_new is not None)
        return seen + [False] * self._mapped + [True] * self._embedded

    def identity(self, batch: Batch) -> tuple[Floats, list[int]]:
        """By its words, since no member sees its punctuation."""
        checksums = batch.text(self.name).map(
            lambda text: checksum_of(without_markup(text) if self.plain else text), float
        )
        return np.where(self._missing(batch), 0, checksums)[:, None], [OPEN_ENDED]

    def encode(self, batch: Batch) -> Floats:
        self.count_cuts(batch)
        cells, codes = self._tokenised(batch), batch.text(self.name).codes
        coordinates = self.counted_coordinates(batch, cells)
        if self.markers:
            coordinates = np.hstack([coordinates, self._marked(cells)[codes]])
        # Format 2 scored a text with no known word at the origin.
        coordinates[~coordinates.any(axis=1) & (self.informative and self.faces)] = UNSEEN
        if self.most_new is not None:
            shares = [self._new_share(tokens, (t for t in tokens if t not in self._positions)) for tokens in cells]
            coordinates = np.column_stack([coordinates, FAR * np.greater(shares, self.most_new)[codes]])
        if self.grams:
            vectors, known = self.grams.encode(self.prose(batch))
            vectors[np.isinf(coordinates[:, 0]) & (known < FAMILIAR)] = UNSEEN
            coordinates = np.hstack([coordinates, vectors])
        if self.projection:
            # The encoder knows words that training did not.
            coordinates[np.isinf(coordinates[:, 0]), : self._scalars] = 0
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
        return _first(words, count)

    def typical(self, coordinates: Floats, counts: Floats, label: int) -> Value:
        return (self.tag is None and ", ".join(self.telling_words(label, WORDS_SHOWN))) or NOT_KEPT

    def detail(self, batch: Batch, row: int, toward: int, against: int) -> str | None:
        tokens = self.tokens(batch.text(self.name).at(row), batch.origin.numerals)
        words = [token for token in tokens if token in self._positions and not token.startswith(WHOLE)]
        log_odds = self.token_log_odds[[self._positions[word] for word in words]]
        pushes: Floats = log_odds[:, toward] - log_odds[:, against]
        if self.grams and self.tag is not None and words:
            pushes = self.grams.encode(TextColumn(np.arange(len(words)), words))[0][:, self.tag] * (toward - against)
        telling = [words[i] for i in np.argsort(-pushes, kind="stable") if pushes[i] > 0]
        return ", ".join(_first([word for word in self.markers if word in tokens] + telling, WORDS_SHOWN)) or None

    def describe(self) -> dict[str, object]:
        encoder = {"encoder": self.encoder.record} if self.encoder else {}
        return super().describe() | {"informative": any(self.predictive), "vocabulary": len(self.vocabulary)} | encoder

    def describe_classes(self, classes: list[str]) -> dict[str, object]:
        return {"words": {name: self.telling_words(c, 8) if self.informative else [] for c, name in enumerate(classes)}}


def _first(tokens: Iterable[str], count: int) -> list[str]:
    """The first few words. One that has an accented twin among them is shown once, with its accents."""
    words: dict[str, str] = {}
    for token in (token for token in tokens if not token.startswith(WHOLE)):
        if (bare := unaccented(token)) not in words and len(words) == count:
            break
        if words.get(bare, bare) == bare:
            words[bare] = token
    return list(words.values())
