"""This turns a text into a vector by its grams: its terms, its pairs of terms, and each word's runs of characters.

A cell holds each of its grams once, weighted by log(rows / rows with the gram) + 1 and scaled to length one. Its
vector is the weighted sum of the grams' learned vectors.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count, pairwise, repeat
from typing import TYPE_CHECKING, Self

import numpy as np

from kdeclf.columns.words import LONGEST_TOKEN, is_sign, is_unspaced, terms_of
from kdeclf.numerics.arrays import Floats, Ints, are_texts, within
from kdeclf.numerics.threads import spans
from kdeclf.tables.cells import TextColumn

if TYPE_CHECKING:
    from scipy.sparse import csr_array

DIMENSIONS = 64
"""The text map has at most this many dimensions."""
TOPICS = 256
"""At most this many topics are learned."""
MOST_GRAMS = 40_000
FEW_TEXTS = 12
"""Up to this many texts are quicker to encode one by one."""
RUN = "#"
"""This mark starts a gram that is a run of characters, mostly two to four. No term can start with it."""
RUN_WEIGHT = 0.7
"""A run's weight is multiplied by this, since a word's many runs would otherwise drown the word itself."""
Cutter = Callable[[str], list[str]]
"""This is a function that returns the terms of a text in order."""


def _grams_of(term: str) -> list[str]:
    """Return the grams of a term, or of a pair of terms. A pair or a sign is a single gram.

    >>> _grams_of("no")
    ['no', '# n', '#no', '#o ', '# no', '#no ', '# no ']
    """
    if " " in term or is_sign(term):
        return [term[: 2 * LONGEST_TOKEN]]
    padded = f" {term} "
    sizes = (1, 2, 3) if is_unspaced(term) else (2, 3, 4)
    runs = [RUN + padded[start : start + size] for size in sizes for start in range(len(padded) - size + 1)]
    return [term[:LONGEST_TOKEN], *runs]


def incidence(lists: Sequence[Collection[str]]) -> tuple[list[str], "csr_array"]:
    """Return the distinct items, and a sparse matrix of lists x items that marks the items in each list."""
    from scipy.sparse import csr_array

    numbers = defaultdict[str, int](count().__next__)
    starts = np.cumsum([0, *map(len, lists)], dtype=np.int32)
    items = np.fromiter(map(numbers.__getitem__, chain.from_iterable(lists)), np.int32)
    return list(numbers), csr_array((np.ones(len(items), bool), items, starts), (len(lists), len(numbers)))


def _grams_in(texts: Sequence[str], cut: Cutter) -> tuple[list[str], "csr_array"]:
    """Return the distinct grams, and a sparse matrix of texts x grams. Each distinct word is cut up only once."""
    terms, texts_by_terms = incidence([[*words, *map(" ".join, pairwise(words))] for words in map(cut, texts)])
    grams, terms_by_grams = incidence([_grams_of(term) for term in terms])
    return grams, texts_by_terms @ terms_by_grams


@dataclass(frozen=True, eq=False)
class Grams:
    """This is a vocabulary of grams, each with a weight and a vector.

    Here two grams of equal weight point along the two axes. A text with both lies between them.

    >>> vocabulary, _ = Grams.of([TextColumn.of(["late", "lost"])], only={"late", "lost"})
    >>> grams = vocabulary.with_vectors(np.eye(2))
    >>> vectors, known_shares = grams.encode(TextColumn.of(["late", "lost", "late or lost", "fine"]))
    >>> vectors.astype(float).round(2).tolist()
    [[1.0, 0.0], [0.0, 1.0], [0.71, 0.71], [0.0, 0.0]]
    """

    grams: tuple[str, ...]
    weights: Floats
    steps: Ints
    """This is grams x dimensions of the vectors, rounded to whole numbers of one byte each."""
    scales: Floats
    """Each gram's vector is its row of `steps` times its entry here."""

    @classmethod
    def topics_of(cls, texts: list[str]) -> Self:
        """Return the grams of these texts, with vectors that place them among the texts' topics.

        This is latent semantic analysis: the vectors are the inputs' leading singular ones, by a randomised SVD.
        """
        grams, (inputs,) = cls.of([TextColumn.of(texts)])
        basis = np.random.default_rng(0).standard_normal((len(texts), min(TOPICS, *inputs.shape)), np.float32)
        for _ in range(3):
            basis = np.linalg.qr(inputs @ (inputs.T @ basis))[0].astype(np.float32)
        vectors = inputs.T @ basis
        eigenvalues, rotation = np.linalg.eigh((vectors.T @ vectors).astype(float))
        return grams.with_vectors((vectors @ (rotation / np.sqrt(eigenvalues.clip(1e-3)))).astype(np.float32))

    @classmethod
    def of(cls, columns: list[TextColumn], only: Collection[str] | None = None) -> tuple[Self, list["csr_array"]]:
        """Return the commonest grams of these columns, with no vectors yet, and each column's rows x grams."""
        grams, texts_by_grams = _grams_in([text for column in columns for text in column.texts], terms_of)
        copies = np.concatenate([np.bincount(column.codes, minlength=len(column.texts)) for column in columns])
        rows_with_gram = (copies @ texts_by_grams).astype(float)
        order = np.array(sorted(range(len(grams)), key=grams.__getitem__), int)
        if only is not None:
            order = order[np.array([grams[i] in only for i in order], bool)]
        kept = order[np.sort(np.argsort(-rows_with_gram[order], kind="stable")[:MOST_GRAMS])]
        names = tuple(grams[i] for i in kept)
        rarities = np.log(copies.sum() / rows_with_gram[kept]) + 1
        weights = rarities * [RUN_WEIGHT if name[0] == RUN else 1 for name in names]
        vocabulary = cls(names, weights.astype(np.float32), np.empty((0, 0), int), np.empty(0))
        inputs = vocabulary._inputs(grams, texts_by_grams)
        starts = np.cumsum([0, *(len(column.texts) for column in columns)])
        return vocabulary, [inputs[start + column.codes] for start, column in zip(starts, columns, strict=False)]

    def with_vectors(self, vectors: Floats) -> Self:
        """Return the vocabulary with these grams x dimensions of vectors, rounded to one byte an entry."""
        scales = np.abs(vectors).max(axis=1).clip(1e-20) / 127
        return replace(self, steps=(vectors / scales[:, None]).round().astype(np.int8), scales=scales)

    def met_in(self, inputs: "csr_array") -> Self:
        """Return the vocabulary with only the grams that some row of these inputs holds."""
        kept = np.unique(inputs.indices)
        return type(self)(tuple(self.grams[i] for i in kept), self.weights[kept], self.steps[kept], self.scales[kept])

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {gram: position for position, gram in enumerate(self.grams)}

    @cached_property
    def vectors(self) -> Floats:
        return np.asarray(self.steps * self.scales[:, None], np.float32)

    def _inputs(self, grams: list[str], texts_by_grams: "csr_array") -> "csr_array":
        """Return texts x known grams of weights, with each row of unit length, from what `_grams_in` gives."""
        from scipy.sparse import csr_array

        columns = np.array([self._positions.get(gram, -1) for gram in grams], np.int32)[texts_by_grams.indices]
        starts = np.append(0, (columns >= 0).cumsum())[texts_by_grams.indptr].astype(np.int32)
        columns = columns[columns >= 0]
        inputs = csr_array((self.weights[columns], columns, starts), (texts_by_grams.shape[0], len(self.grams)))
        # In the vocabulary's order, so that a cell's sums do not depend on the other cells.
        inputs.sort_indices()
        inputs.data = inputs.data / np.sqrt(inputs.power(2).sum(axis=1)).repeat(np.diff(starts))
        return inputs

    def encode(self, column: TextColumn, cut: Cutter = terms_of) -> tuple[Floats, Floats]:
        """Return rows x dimensions of vectors, and for each row the share of its grams that are known."""
        vectors = np.empty((len(column.texts), self.steps.shape[1]), np.float32)
        known = np.empty(len(column.texts))
        if len(known) <= FEW_TEXTS:
            for code, text in enumerate(column.texts):
                vectors[code], known[code] = self._encoded_alone(cut(text))
            return vectors[column.codes], known[column.codes]
        for span in spans(len(known), 4096):
            grams, texts_by_grams = _grams_in(column.texts[span], cut)
            inputs = self._inputs(grams, texts_by_grams)
            vectors[span] = inputs @ self.vectors
            known[span] = np.diff(inputs.indptr) / np.diff(texts_by_grams.indptr).clip(1)
        return vectors[column.codes], known[column.codes]

    def _encoded_alone(self, words: list[str]) -> tuple[Floats, float]:
        """Return the vector and the share of known grams for one text, from its terms.

        It adds in the same order as the sparse product in `encode`, so that both give the same result.
        """
        terms = [*words, *map(" ".join, pairwise(words))]
        grams = set(chain.from_iterable(map(_grams_of, terms)))
        positions = np.fromiter(map(self._positions.get, grams, repeat(-1)), int, len(grams))
        known = np.sort(positions[positions >= 0])
        if not len(known):
            return np.zeros(self.steps.shape[1]), 0.0
        weights = self.weights[known]
        inputs = weights / np.sqrt(np.add.reduceat(weights * weights, [0]))
        vectors = np.asarray(self.steps[known] * self.scales[known, None], np.float32)
        return (inputs[:, None] * vectors).sum(axis=0), len(known) / len(grams)

    def is_valid(self) -> bool:
        size = len(self.grams)
        return (
            are_texts(self.grams)
            and within(self.weights, (size,), 1e-3, 1e3)
            and within(self.steps, (size, max(1, self.steps.shape[-1])), -127, 127, "i")
            and within(self.scales, (size,), 0, 1e6)
        )
