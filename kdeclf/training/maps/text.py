"""A linear map from a row's grams, in all its text columns, onto a sphere. The columns share each gram's vector."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kdeclf.columns.dataset import Dataset
from kdeclf.columns.grams import DIMENSIONS, Grams
from kdeclf.columns.schema import Schema
from kdeclf.densities.mapped import RADIUS, on_sphere
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.threads import map_pieces
from kdeclf.sums.kernels import Gaussian, Student
from kdeclf.training.maps.descent import Backward, descend
from kdeclf.training.plan.units import Units, labelled_keys
from kdeclf.training.plan.validation import deal, stratified

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FOLDS, FEW_TEXTS = 3, 2000
MOST_ROWS = 60_000
MOST_CHARACTERS = 2e7
BATCH, PASSES, FEWEST_STEPS, MOST_STEPS = 500, 12, 60, 600
DROPPED = 0.65
"""The share of a row's grams that each step leaves out, so that no class rests on a few."""
RATE, START, DAMPING = 0.12, 0.02, 3.0


class TextMap:
    """Stepped by Adagrad with one sum of squares for each gram. A step touches only the grams of its batch."""

    kernel: Gaussian | Student = Gaussian()

    def __init__(self, inputs: "csr_array", rng: np.random.Generator) -> None:
        self._inputs, self._squares = inputs, np.zeros(inputs.shape[1], inputs.dtype)
        self.vectors: Floats = START * rng.standard_normal((inputs.shape[1], DIMENSIONS), inputs.dtype)
        self.vectors[np.bincount(inputs.indices, minlength=inputs.shape[1]) == 0] = 0

    def forward(self, rows: Ints, rng: np.random.Generator) -> tuple[Floats, Backward]:
        from scipy.sparse import csr_array

        every = self._inputs[rows]
        kept = np.flatnonzero(rng.integers(256, size=every.nnz, dtype=np.uint8) >= 256 * DROPPED)
        grams, met = every.indices[kept], np.zeros(len(self.vectors), bool)
        met[grams] = True
        self.used, numbers = np.flatnonzero(met), met.cumsum(dtype=np.int32) - 1
        starts = kept.searchsorted(every.indptr).astype(np.int32)
        inputs = csr_array((every.data[kept], numbers[grams], starts), (len(rows), len(self.used)))
        self._moving = self.vectors.take(self.used, axis=0)
        sums = inputs @ self._moving
        stretch = RADIUS / np.sqrt(np.square(sums).sum(axis=1, keepdims=True) + 1e-12)
        points = sums * stretch

        def backward(slopes: Floats) -> list[Floats]:
            outward = (slopes * points).sum(axis=1, keepdims=True) / RADIUS**2
            return [inputs.T @ ((slopes - points * outward) * stretch)]

        return points, backward

    def step(self, gradients: list[Floats], rate: float) -> None:
        (slopes,) = gradients
        self._squares[self.used] += np.einsum("ij,ij->i", slopes, slopes) / DIMENSIONS
        # Without the damping a gram met once would move as far as a common one, and so memorise its row.
        sizes = np.sqrt(self._squares[self.used]) + (DAMPING * float(self._squares.mean()) ** 0.5 + 1e-12)
        slopes *= (rate * RATE / sizes)[:, None]
        self.vectors[self.used] = np.subtract(self._moving, slopes, out=slopes)


class TextMaps:
    """The maps of one fit: one without each fold, for held-out scores, and the `final` one, which is their mean."""

    def __init__(self, data: Dataset, schema: Schema, units: Units, seed: int) -> None:
        self._data, self._units, self._seed = data, units, seed
        self._features = [feature for feature in schema.features if feature.has_prose]
        self._columns = [feature.prose(data.batch) for feature in self._features]
        keys = labelled_keys(data) + units.whole * units.numbers.astype(np.uint64)
        _, first, which = np.unique(keys, return_index=True, return_inverse=True)
        length = sum(column.map(len, float).mean() for column in self._columns)
        order = data.labels[first].argsort(kind="stable")
        kept, stands_for = stratified(
            data.labels[first][order], int(min(MOST_ROWS, MOST_CHARACTERS / (1 + length))), None
        )
        rows, counts = first[order[kept]], np.bincount(which, data.counts)[order[kept]] * stands_for
        support = (
            None if (own := data.structure.support) is None else np.bincount(which, own).astype(float)[order[kept]]
        )
        self._grams, self._inputs = Grams.of([column[rows] for column in self._columns], support)
        self._sum = sum(self._inputs[1:], self._inputs[0])
        self._sample = Sample(
            np.empty((len(rows), 0)),
            data.labels[rows],
            counts,
            counts,
            np.empty(0, int),
            units.numbers[rows],
            origins=rows,
        )
        places = np.full(len(first), -1)
        places[order[kept]] = np.arange(len(rows))
        self._places = places[which]
        """For each row of the table, where it or its copy is in the sample, or -1."""
        count = 2 * FOLDS if len(rows) < FEW_TEXTS else FOLDS
        self._rests = [self._sample.outside(fold, count) for fold in range(count)]
        self._maps = map_pieces(lambda number: self._learned(self._rests[number], number), range(count))
        self.final = np.mean([self._turned(each, self._maps[0]) for each in self._maps], axis=0)

    def _turned(self, vectors: Floats, toward: Floats) -> Floats:
        """Rotated and scaled to lie nearest to the other map (orthogonal Procrustes), which changes no angle."""
        own, other = self._sum @ vectors, self._sum @ toward
        left, _, right = np.linalg.svd(on_sphere(own).T @ on_sphere(other))
        return np.asarray(vectors @ (left @ right) * (np.linalg.norm(other) / np.linalg.norm(own).clip(1e-30)))

    def _learned(self, rows: Mask, number: int) -> Floats:
        sample, rng = self._sample.rows(rows), np.random.default_rng([self._seed, 2, number])
        steps = np.clip(PASSES * len(sample) / BATCH, FEWEST_STEPS, MOST_STEPS)
        descend(trained := TextMap(self._sum[rows], rng), sample, int(steps), BATCH, rng)
        return trained.vectors

    def of_rows(self, weights: Floats) -> Floats:
        """A map from only the table's rows that have a weight."""
        return self._learned(weights[self._sample.origins] > 0, 0)

    def _placed(self, rows: Ints, vectors: Floats) -> list[Floats]:
        """Rows of the table x DIMENSIONS, for each column."""
        grams, places = self._grams.with_vectors(vectors), self._places[rows]
        if (places >= 0).all():
            return [inputs[places] @ grams.vectors for inputs in self._inputs]
        return [grams.encode(column[rows])[0] for column in self._columns]

    def added_to(self, plain: Schema, matrix: Floats, rows: Ints, vectors: Floats) -> tuple[Schema, Floats]:
        """The schema with this map, and in its coordinates the matrix of these rows of the table."""
        grams, parts = self._grams.with_vectors(vectors), (self._features, self._inputs, self._placed(rows, vectors))
        maps = {each.name: (grams.met_in(inputs), places) for each, inputs, places in zip(*parts, strict=True)}
        return widened(plain, matrix, maps)

    def folds_of(self, rows: Ints) -> Iterator[tuple[Ints, Sample, Floats]]:
        """For each fold: which of these rows of the table it holds and, under its map, the rest and those rows."""
        for share, rest, vectors in zip(
            deal(self._units.numbers[rows], len(self._maps)), self._rests, self._maps, strict=True
        ):
            points, queries = (
                (self._sum[rest] @ vectors).astype(float),
                np.sum(self._placed(rows[share], vectors), axis=0, dtype=float),
            )
            yield (
                share,
                replace(self._sample.rows(rest), points=points, levels=np.zeros(DIMENSIONS, int)).in_single_precision(),
                queries,
            )


def widened(plain: Schema, matrix: Floats, maps: dict[str, tuple[Grams, Floats]]) -> tuple[Schema, Floats]:
    """With these texts' maps, each given with the places of the matrix's rows."""
    texts = [each for each in plain.features if each.name in maps]
    schema = plain.with_columns(each.with_grams(maps[each.name][0]) for each in texts)
    wider, new = np.empty((len(matrix), len(schema.levels))), schema.space("grams")
    wider[:, np.setdiff1d(np.arange(len(schema.levels)), new)] = matrix
    wider[:, new] = np.hstack([matrix[:, :0], *(maps[each.name][1] for each in texts)])
    return schema, wider
