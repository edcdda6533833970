"""This file learns the text maps of one fit: one without each fold, for held-out scores, and their mean."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kdeclf.columns.grams import Grams
from kdeclf.columns.schema import Schema
from kdeclf.columns.text import Text
from kdeclf.columns.words import are_stock_phrases
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.hashing import hash_rows
from kdeclf.numerics.threads import map_pieces
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import Split, stratified
from kdeclf.tables.cells import TextColumn, as_text, stacked
from kdeclf.training.maps.text import guesses, learned_vectors, mapped_rows, mean_map, self_trained
from kdeclf.training.validation import deal

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FOLDS = 3
FEW_TEXTS = 2000
"""With fewer distinct rows than this, there are twice as many folds, and the maps also learn from the pool."""
MOST_ROWS = 60_000
MOST_CHARACTERS = 2e7


class TextMaps:
    """This holds a map that was learned without each fold, and their mean, `final`, which the model keeps."""

    def __init__(self, table: Rows, texts: list[Text], split: Split, seed: int) -> None:
        self._units = split.units
        self._seed = seed
        self._features = texts
        self._columns = [text.prose(as_text(table.columns[text.name])) for text in texts]
        # The maps learn from a fair draw of the distinct rows, sorted by class.
        keys = table.exact_keys + split.whole * split.units.astype(np.uint64)
        _, first, distinct_of_row = np.unique(keys, return_index=True, return_inverse=True)
        length = sum(column.map(len, float).mean() for column in self._columns)
        order = table.labels[first].argsort(kind="stable")
        most = int(min(MOST_ROWS, MOST_CHARACTERS / (1 + length)))
        kept, stands_for = stratified(table.labels[first][order], most, None)
        rows = first[order[kept]]
        counts = np.bincount(distinct_of_row, table.counts)[order[kept]] * stands_for
        # A stock phrase would bend the map as much as all the freely written texts together.
        counts = np.where(are_stock_phrases(counts / stands_for, float(counts.sum())), np.sqrt(counts), counts)
        shareable = None if table.shareable is None else frozenset[str]().union(*table.shareable.values())
        columns = [column[rows] for column in self._columns]
        if table.pool and len(rows) < FEW_TEXTS:
            spare = _distinct_texts(texts, table.pool, most)
            columns = [as_text(stacked([labelled, other])) for labelled, other in zip(columns, spare, strict=True)]
        self._grams, self._inputs = Grams.of(columns, shareable)
        all_inputs = sum(self._inputs[1:], self._inputs[0])
        self._sum = all_inputs[: len(rows)]
        pool = all_inputs[len(rows) :]
        self._sample = Sample(
            np.empty((len(rows), 0)),
            table.labels[rows],
            counts,
            counts,
            np.empty(0, int),
            split.units[rows],
            origins=rows,
        )
        places = np.full(len(first), -1)
        places[order[kept]] = np.arange(len(rows))
        self._places = places[distinct_of_row]
        """For each row of the table, this is where it or its copy is in the sample, or -1."""
        fold_count = 2 * FOLDS if len(rows) < FEW_TEXTS else FOLDS
        self._rests = [self._sample.outside(fold, fold_count) for fold in range(fold_count)]
        self._maps = map_pieces(lambda number: self._learned(self._rests[number], number), range(fold_count))
        pool = pool[np.diff(pool.indptr) > 0]
        if pool.shape[0]:
            taught = map_pieces(lambda number: self._taught(number, pool), range(fold_count))
            self._maps = max(taught, self._maps, key=self._held_out_hits)
        self.final = mean_map(self._maps, self._sum)

    def _learned(self, rows: Mask, number: int) -> Floats:
        return learned_vectors(self._sum[rows], self._sample.rows(rows), np.random.default_rng([self._seed, 2, number]))

    def _taught(self, number: int, pool: "csr_array") -> Floats:
        """Return this fold's map, learned again with its own guesses of the pool.

        The fold's labels have no part in it.
        """
        rest = self._rests[number]
        rng = np.random.default_rng([self._seed, 3, number])
        return self_trained(self._maps[number], self._sum[rest], self._sample.rows(rest), pool, rng)

    def _held_out_hits(self, maps: list[Floats]) -> float:
        """Return the count of the rows that get the right class from the map that never saw them."""
        sample = self._sample
        hits = 0.0
        for vectors, rest in zip(maps, self._rests, strict=True):
            if not rest.all():
                guessed = guesses(vectors, self._sum[rest], sample.rows(rest), self._sum[~rest])[0]
                hits += sample.counts[~rest] @ (guessed == sample.labels[~rest])
        return hits

    def of_rows(self, weights: Floats) -> Floats:
        """Return a map that is learned from only those rows of the table that have a weight."""
        return self._learned(weights[self._sample.origins] > 0, 0)

    def _placed(self, rows: Ints, vectors: Floats) -> list[Floats]:
        """Return, for each text column, these rows of the table x DIMENSIONS under this map."""
        grams = self._grams.with_vectors(vectors)
        places = self._places[rows]
        if (places >= 0).all():
            return [inputs[places] @ grams.vectors for inputs in self._inputs]
        return [grams.encode(column[rows])[0] for column in self._columns]

    def added_to(self, plain: Schema, matrix: Floats, rows: Ints, vectors: Floats) -> tuple[Schema, Floats]:
        """Return the schema with this map, and the matrix of these table rows with the map's coordinates added."""
        grams = self._grams.with_vectors(vectors)
        parts = zip(self._features, self._inputs, self._placed(rows, vectors), strict=True)
        maps = {text.name: (grams.met_in(inputs), places) for text, inputs, places in parts}
        return with_text_maps(plain, matrix, maps)

    def folds_of(self, rows: Ints) -> Iterator[tuple[Ints, Sample, Floats]]:
        """Yield each fold's positions among `rows`, the sample without it, and its rows' coordinates under its map."""
        shares = deal(self._units[rows], len(self._maps))
        for share, rest, vectors in zip(shares, self._rests, self._maps, strict=True):
            queries = np.sum(self._placed(rows[share], vectors), axis=0, dtype=float)
            yield share, mapped_rows(vectors, self._sum[rest], self._sample.rows(rest)), queries


def _distinct_texts(texts: list[Text], pool: Rows, most: int) -> list[TextColumn]:
    """Return the text columns of the pool's distinct rows, in an order that depends on their texts alone."""
    columns = {text: as_text(pool.columns[text.name]) for text in texts}
    keys = hash_rows(np.hstack([text.identity(values)[0] for text, values in columns.items()]))
    rows = np.unique(keys, return_index=True)[1]
    return [text.prose(values)[rows[:most]] for text, values in columns.items()]


def with_text_maps(plain: Schema, matrix: Floats, maps: dict[str, tuple[Grams, Floats]]) -> tuple[Schema, Floats]:
    """Return the schema and the matrix with the coordinates of these texts' maps added.

    For each text's name, `maps` holds its grams and the coordinates of the matrix's rows in its map.
    """
    texts = [each for each in plain.of_kind(Text) if each.name in maps]
    schema = plain.with_columns(replace(each, grams=maps[each.name][0]) for each in texts)
    wider = np.empty((len(matrix), len(schema.levels)))
    map_places = schema.space("grams")
    wider[:, np.setdiff1d(np.arange(len(schema.levels)), map_places)] = matrix
    wider[:, map_places] = np.hstack([matrix[:, :0], *(maps[each.name][1] for each in texts)])
    return schema, wider
