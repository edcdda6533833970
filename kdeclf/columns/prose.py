"""The part of a text that needs no labels: what a reader would see of it, and its embedding."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kdeclf.columns.encoder import Encoder
from kdeclf.columns.grams import Grams
from kdeclf.columns.projection import Projection
from kdeclf.columns.tokens import TokenFeature
from kdeclf.columns.words import LONGEST_TEXT, checksum_of, plain_tokens, unaccented, without_markup
from kdeclf.messages.wording import quoted
from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.tables.batch import Batch, warn_of_cuts
from kdeclf.tables.cells import TextColumn

MOST_TEXTS = 8000
"""To learn topics from."""


@dataclass(frozen=True, eq=False)
class Prose(TokenFeature):
    plain: bool = False
    """Whether markup and accents are seen through. They were not before format 4."""
    encoder: Encoder | None = None
    topics: Grams | None = None
    """Stands in for an encoder, if there were unlabelled rows to learn it from."""
    projection: Projection | None = None
    """Of the vectors of either."""

    def _visible(self, batch: Batch) -> list[str]:
        texts = ["" if batch.origin.numerals.is_missing(text) else text for text in batch.text(self.name).texts]
        return list(map(without_markup, texts)) if self.plain else texts

    def count_cuts(self, batch: Batch) -> None:
        """The warning itself comes after the table's last batch, with the whole count."""

        def too_long(text: str) -> bool:
            return len(text) > LONGEST_TEXT and len(without_markup(text) if self.plain else text) > LONGEST_TEXT

        limit = f"column {quoted(self.name)}: only the first {LONGEST_TEXT:,} characters of a text are read"
        batch.cuts[limit] = int(batch.text(self.name).map(too_long, bool).sum())

    def prepare(self, batch: Batch, in_earnest: bool = True) -> None:
        if self.encoder:
            alone = Batch(batch.origin, batch.lines, {self.name: (column := batch.text(self.name))})
            found = self._embeddings(alone) if in_earnest else np.zeros((len(column.texts), 1), np.float32)
            batch.cells[self.name] = replace(column, embeddings=found)
            warn_of_cuts(alone.cuts)

    def with_topics(self, batches: list[Batch]) -> Self:
        plain = replace(self, plain=True)
        texts = sorted({text for batch in batches for text in plain.prose(batch).texts}, key=checksum_of)[:MOST_TEXTS]
        return replace(plain, topics=Grams.topics_of(texts)) if any(map(plain_tokens, filter(None, texts))) else self

    def _embeddings(self, batch: Batch) -> Floats:
        if self.topics:
            texts = self.prose(batch).texts
            vectors = self.topics.encode(TextColumn(np.arange(len(texts)), texts))[0]
            return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9))
        assert self.encoder
        known = batch.text(self.name).embeddings
        if known is not None:
            return known
        vectors = self.encoder.embed(texts := self._visible(batch), cut := set[str]())
        limit = f"column {quoted(self.name)}: the encoder reads only the first {self.encoder.longest:,} tokens"
        batch.cuts[limit] = int(TextColumn(batch.text(self.name).codes, texts).map(cut.__contains__, bool).sum())
        return vectors

    def _sentences(self, batch: Batch) -> list[Floats]:
        """A missing cell lies at the centre."""
        if not self.projection:
            return []
        vectors = self.projection.apply(self._embeddings(batch))[:, -self.projection.width :]
        return [vectors[batch.text(self.name).codes] * ~self._missing(batch)[:, None]]

    def prose(self, batch: Batch) -> TextColumn:
        texts = self._visible(batch)
        return TextColumn(batch.text(self.name).codes, list(map(unaccented, texts)) if self.plain else texts)

    @property
    def _embedded(self) -> int:
        return self.projection.width if self.projection else 0

    def _missing(self, batch: Batch) -> Mask:
        return batch.text(self.name).map(batch.origin.numerals.is_missing, bool)
