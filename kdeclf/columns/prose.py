"""The part of a text that needs no labels: what a reader would see of it, its words, and its embedding."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kdeclf.columns.encoder import Encoder
from kdeclf.columns.grams import Grams
from kdeclf.columns.projection import Projection
from kdeclf.columns.tokens import TokenFeature
from kdeclf.columns.words import LONGEST_TEXT, checksum_of, plain_tokens, terms_of, unaccented, without_markup
from kdeclf.messages.wording import quoted
from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.keys import Key
from kdeclf.tables.lists import as_json
from kdeclf.tables.parsed import Parsed

MOST_TEXTS = 8000
"""The most texts that topics are learned from."""


def _tokens_of(text: str) -> tuple[str, ...]:
    """Interned, since the tokens of every training text are kept for the length of a fit."""
    return tuple(map(sys.intern, plain_tokens(as_json(text) if text.startswith(("[", "{")) else text)))


def _checksum_of(text: str) -> int:
    return checksum_of(without_markup(text))


def _bare(text: str) -> str:
    return unaccented(without_markup(text))


@dataclass(frozen=True, eq=False)
class Prose(TokenFeature):
    encoder: Encoder | None = None
    topics: Grams | None = None
    """Stands in for an encoder, if there were unlabelled rows to learn it from."""
    projection: Projection | None = None
    """From the vectors of the encoder or of the topics to coordinates."""

    def parse(self, batch: Batch, key: Key) -> Parsed[TextColumn]:
        """The texts, with every missing cell empty."""
        column = batch.text(key)
        column = column.blanked(set(filter(batch.origin.numerals.is_missing, column.texts)))
        too_long = column.map(lambda text: len(text) > LONGEST_TEXT and len(self.visible(text)) > LONGEST_TEXT, bool)
        limit = f"column {quoted(self.name)}: only the first {LONGEST_TEXT:,} characters of a text are read"
        return Parsed(column, cuts={limit: int(too_long.sum())})

    def embedded(self, values: TextColumn) -> Parsed[TextColumn]:
        """The values with the encoder's vector for each text. This is slow, so it waits until bad rows are gone."""
        assert self.encoder
        texts = list(map(self.visible, values.texts))
        cut = set[str]()
        vectors = self.encoder.embed(texts, cut)
        limit = f"column {quoted(self.name)}: the encoder reads only the first {self.encoder.longest:,} tokens"
        cells = int(TextColumn(values.codes, texts).map(cut.__contains__, bool).sum())
        return Parsed(replace(values, embeddings=vectors), cuts={limit: cells})

    def visible(self, text: str) -> str:
        """What a reader of the cell would see."""
        return without_markup(text)

    def tokens(self, values: TextColumn) -> Sequence[Collection[str]]:
        return values.derived(_tokens_of)

    def terms(self, text: str) -> list[str]:
        """The terms of a text in order, from which its grams are made."""
        return terms_of(text)

    def checksums(self, values: TextColumn) -> Sequence[int]:
        """For each distinct text, a number that is equal for texts with the same words."""
        return values.derived(_checksum_of)

    def prose(self, values: TextColumn) -> TextColumn:
        """The visible texts without their accents, as the text map and the topics take them."""
        return TextColumn(values.codes, values.derived(_bare))

    def with_topics(self, columns: list[TextColumn]) -> Self:
        """The column with topics, which are learned from the words that go together in these texts."""
        texts = sorted({text for values in columns for text in self.prose(values).texts}, key=checksum_of)[:MOST_TEXTS]
        return replace(self, topics=Grams.topics_of(texts)) if any(map(plain_tokens, filter(None, texts))) else self

    def embeddings(self, values: TextColumn) -> Floats:
        """Distinct texts x dimensions, from the topics or the encoder."""
        if self.topics:
            texts = self.prose(values).texts
            vectors = self.topics.encode(TextColumn(np.arange(len(texts)), texts), self.terms)[0]
            return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9))
        embedded = values if values.embeddings is not None else self.embedded(values).values
        return np.asarray(embedded.embeddings)

    def sentences(self, values: TextColumn) -> Floats:
        """Rows x the projection's coordinates. A missing cell lies at the centre."""
        assert self.projection
        vectors = self.projection.apply(self.embeddings(values))[:, -self.projection.width :]
        return np.asarray(vectors[values.codes] * ~blank(values)[:, None])


def blank(values: TextColumn) -> Mask:
    return ~values.map(bool, bool)
