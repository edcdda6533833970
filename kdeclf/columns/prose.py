"""This file has the part of a text column that needs no labels: the visible text, its words, and its embedding."""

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
"""Topics are learned from at most this many texts."""


def _tokens_of(text: str) -> tuple[str, ...]:
    """Return the text's tokens. They are interned, since those of every training text are kept until a fit ends."""
    return tuple(map(sys.intern, plain_tokens(as_json(text) if text.startswith(("[", "{")) else text)))


def _checksum_of(text: str) -> int:
    return checksum_of(without_markup(text))


def _bare(text: str) -> str:
    return unaccented(without_markup(text))


@dataclass(frozen=True, eq=False)
class Prose(TokenFeature):
    """This is the base of `Text`, which reads cells and embeds them. `Text` adds what is learned from the labels.

    A cell's embedding comes from an encoder or, as here, from topics. Texts with the same words get the same one.

    >>> from kdeclf.columns.column import Role
    >>> from kdeclf.columns.text import Text
    >>> note = Text("note", Role.TEXT).with_topics([TextColumn.of(["red wine", "white wine", "red car", "white car"])])
    >>> cells = TextColumn.of(["red wine", "<p>Red wine</p>", "white car"])
    >>> note.tokens(cells)[1]
    ('red', 'wine', 'red wine', '=red wine')
    >>> plain, marked_up, unrelated = note.embeddings(cells)
    >>> round(float(plain @ marked_up), 2), bool(plain @ unrelated < 0.5)
    (1.0, True)
    """

    encoder: Encoder | None = None
    topics: Grams | None = None
    """The topics stand in for an encoder, if there were unlabelled rows to learn them from."""
    projection: Projection | None = None
    """This turns the vectors of the encoder or of the topics into coordinates."""

    def parse(self, batch: Batch, key: Key) -> Parsed[TextColumn]:
        """Return the texts, with every missing cell empty."""
        column = batch.text(key)
        column = column.blanked(set(filter(batch.origin.numerals.is_missing, column.texts)))
        too_long = column.map(lambda text: len(text) > LONGEST_TEXT and len(self.visible(text)) > LONGEST_TEXT, bool)
        limit = f"column {quoted(self.name)}: only the first {LONGEST_TEXT:,} characters of a text are read"
        return Parsed(column, cuts={limit: int(too_long.sum())})

    def embedded(self, values: TextColumn) -> Parsed[TextColumn]:
        """Return the values with the encoder's vector for each text.

        This is slow, so it is done after bad rows are dropped.
        """
        assert self.encoder
        texts = list(map(self.visible, values.texts))
        cut_texts = set[str]()
        vectors = self.encoder.embed(texts, cut_texts)
        limit = f"column {quoted(self.name)}: the encoder reads only the first {self.encoder.longest:,} tokens"
        cut_cells = int(TextColumn(values.codes, texts).map(cut_texts.__contains__, bool).sum())
        return Parsed(replace(values, embeddings=vectors), cuts={limit: cut_cells})

    def visible(self, text: str) -> str:
        """Return what a reader of the cell would see, which is the text without its HTML markup."""
        return without_markup(text)

    def tokens(self, values: TextColumn) -> Sequence[Collection[str]]:
        return values.derived(_tokens_of)

    def terms(self, text: str) -> list[str]:
        """Return the text's terms in order. Its grams are made from them."""
        return terms_of(text)

    def checksums(self, values: TextColumn) -> Sequence[int]:
        """Return a number for each distinct text, which is equal for texts with the same words."""
        return values.derived(_checksum_of)

    def prose(self, values: TextColumn) -> TextColumn:
        """Return the visible texts without their accents, as the text map and the topics take them."""
        return TextColumn(values.codes, values.derived(_bare))

    def with_topics(self, columns: list[TextColumn]) -> Self:
        """Return the column with topics, which are learned from the words that go together in these texts."""
        texts = sorted({text for values in columns for text in self.prose(values).texts}, key=checksum_of)[:MOST_TEXTS]
        return replace(self, topics=Grams.topics_of(texts)) if any(map(plain_tokens, filter(None, texts))) else self

    def embeddings(self, values: TextColumn) -> Floats:
        """Return an array of distinct texts x dimensions, from the topics or the encoder."""
        if self.topics:
            texts = self.prose(values).texts
            vectors = self.topics.encode(TextColumn(np.arange(len(texts)), texts), self.terms)[0]
            return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9))
        embedded = values if values.embeddings is not None else self.embedded(values).values
        return np.asarray(embedded.embeddings)

    def sentences(self, values: TextColumn) -> Floats:
        """Return the projected embeddings, as rows x the projection's width. A missing cell lies at the centre."""
        assert self.projection
        vectors = self.projection.apply(self.embeddings(values))[:, -self.projection.width :]
        return np.asarray(vectors[values.codes] * ~blank(values)[:, None])


def blank(values: TextColumn) -> Mask:
    """Return which rows have an empty text."""
    return ~values.map(bool, bool)
