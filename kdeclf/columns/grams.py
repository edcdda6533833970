"""Text as grams: its terms, its pairs of terms, and the runs of two to four characters in each word.

A cell holds each of its grams once, weighted by log(rows / rows with the gram) + 1 and scaled to unit length. Its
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

DIMENSIONS, TOPICS = 64, 256
MOST_GRAMS = 40_000
FEW_TEXTS = 12
"""Up to this many texts are quicker to encode one by one."""
RUN = "#"
"""Starts a run of characters. No term can start with it."""
RUN_WEIGHT = 0.7
"""A word has many runs, which would otherwise drown it."""
Cutter = Callable[[str], list[str]]
"""Gives the terms of a text in order."""


def _grams_of(term: str) -> list[str]:
    """The grams of a term, or of a pair of terms."""
    if " " in term or is_sign(term):
        return [term[: 2 * LONGEST_TOKEN]]
    padded, sizes = f" {term} ", (1, 2, 3) if is_unspaced(term) else (2, 3, 4)
    return [term[:LONGEST_TOKEN], *[RUN + padded[i : i + n] for n in sizes for i in range(len(padded) - n + 1)]]


def incidence(lists: Sequence[Collection[str]]) -> tuple[list[str], "csr_array"]:
    """The distinct items, and lists x items."""
    from scipy.sparse import csr_array

    numbers, starts = defaultdict[str, int](count().__next__), np.cumsum([0, *map(len, lists)], dtype=np.int32)
    items = np.fromiter(map(numbers.__getitem__, chain.from_iterable(lists)), np.int32)
    return list(numbers), csr_array((np.ones(len(items), bool), items, starts), (len(lists), len(numbers)))


def _found(texts: Sequence[str], cut: Cutter) -> tuple[list[str], "csr_array"]:
    """The distinct grams, and texts x grams. Each distinct word is cut up once."""
    terms, held = incidence([[*words, *map(" ".join, pairwise(words))] for words in map(cut, texts)])
    grams, made_of = incidence([_grams_of(term) for term in terms])
    return grams, held @ made_of


@dataclass(frozen=True, eq=False)
class Grams:
    grams: tuple[str, ...]
    weights: Floats
    steps: Ints
    """Grams x DIMENSIONS, in one byte each."""
    scales: Floats

    @classmethod
    def topics_of(cls, texts: list[str]) -> Self:
        """Latent semantic analysis: the vectors are the inputs' leading singular ones, by a randomised SVD."""
        grams, (inputs,) = cls.of([TextColumn.of(texts)])
        basis = np.random.default_rng(0).standard_normal((len(texts), min(TOPICS, *inputs.shape)), np.float32)
        for _ in range(3):
            basis = np.linalg.qr(inputs @ (inputs.T @ basis))[0].astype(np.float32)
        vectors = inputs.T @ basis
        squares, turn = np.linalg.eigh((vectors.T @ vectors).astype(float))
        return grams.with_vectors((vectors @ (turn / np.sqrt(squares.clip(1e-3)))).astype(np.float32))

    @classmethod
    def of(cls, columns: list[TextColumn], only: Collection[str] | None = None) -> tuple[Self, list["csr_array"]]:
        """The commonest grams of these columns, with no vectors yet, and each column's inputs."""
        grams, found = _found([text for column in columns for text in column.texts], terms_of)
        copies = np.concatenate([np.bincount(column.codes, minlength=len(column.texts)) for column in columns])
        rows, order = (copies @ found).astype(float), np.array(sorted(range(len(grams)), key=grams.__getitem__), int)
        if only is not None:
            order = order[np.array([grams[i] in only for i in order], bool)]
        kept = order[np.sort(np.argsort(-rows[order], kind="stable")[:MOST_GRAMS])]
        names = tuple(grams[i] for i in kept)
        weights = (np.log(copies.sum() / rows[kept]) + 1) * [RUN_WEIGHT if name[0] == RUN else 1 for name in names]
        new = cls(names, weights.astype(np.float32), np.empty((0, 0), int), np.empty(0))
        inputs, starts = new._inputs(grams, found), np.cumsum([0, *(len(column.texts) for column in columns)])
        return new, [inputs[start + column.codes] for start, column in zip(starts, columns, strict=False)]

    def with_vectors(self, vectors: Floats) -> Self:
        scales = np.abs(vectors).max(axis=1).clip(1e-20) / 127
        return replace(self, steps=(vectors / scales[:, None]).round().astype(np.int8), scales=scales)

    def met_in(self, inputs: "csr_array") -> Self:
        kept = np.unique(inputs.indices)
        return type(self)(tuple(self.grams[i] for i in kept), self.weights[kept], self.steps[kept], self.scales[kept])

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {gram: position for position, gram in enumerate(self.grams)}

    @cached_property
    def vectors(self) -> Floats:
        return np.asarray(self.steps * self.scales[:, None], np.float32)

    def _inputs(self, grams: list[str], found: "csr_array") -> "csr_array":
        from scipy.sparse import csr_array

        columns = np.array([self._positions.get(gram, -1) for gram in grams], np.int32)[found.indices]
        starts = np.append(0, (columns >= 0).cumsum())[found.indptr].astype(np.int32)
        columns = columns[columns >= 0]
        inputs = csr_array((self.weights[columns], columns, starts), (found.shape[0], len(self.grams)))
        # In the vocabulary's order, so that a cell's sums do not depend on the other cells.
        inputs.sort_indices()
        inputs.data = inputs.data / np.sqrt(inputs.power(2).sum(axis=1)).repeat(np.diff(starts))
        return inputs

    def encode(self, column: TextColumn, cut: Cutter = terms_of) -> tuple[Floats, Floats]:
        """Each row's vector, and the share of its grams that are known."""
        vectors, known = np.empty((len(column.texts), self.steps.shape[1]), np.float32), np.empty(len(column.texts))
        if len(known) <= FEW_TEXTS:
            for code, text in enumerate(column.texts):
                vectors[code], known[code] = self._encoded_alone(cut(text))
            return vectors[column.codes], known[column.codes]
        for span in spans(len(known), 4096):
            grams, found = _found(column.texts[span], cut)
            inputs = self._inputs(grams, found)
            vectors[span], known[span] = inputs @ self.vectors, np.diff(inputs.indptr) / np.diff(found.indptr).clip(1)
        return vectors[column.codes], known[column.codes]

    def _encoded_alone(self, words: list[str]) -> tuple[Floats, float]:
        """As `encode`, for the terms of one text. It adds in the same order, and needs no sparse matrix."""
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
