"""This file learns a linear map from a row's grams, in all its text columns, onto a sphere.

The columns share each gram's vector.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kdeclf.columns.grams import DIMENSIONS
from kdeclf.densities.mapped import RADIUS, SphereParzen, on_sphere
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.probability import bayes
from kdeclf.sums.kernels import Gaussian, Student
from kdeclf.training.maps.descent import Backward, descend

if TYPE_CHECKING:
    from scipy.sparse import csr_array

BATCH = 500
PASSES = 12
FEWEST_STEPS = 60
MOST_STEPS = 600
DROPPED = 0.65
"""Each step leaves out this share of a row's grams, so that no class rests on a few."""
RATE = 0.12
START = 0.02
DAMPING = 3.0
SURE = 0.6
"""Of the unlabelled rows that are guessed to be of a class, a map learns from this share, the surest first."""


class TextMap:
    """This is a text map in training, by Adagrad with one sum of squares for each gram.

    A step touches only the grams of its batch.
    """

    kernel: Gaussian | Student = Gaussian()

    def __init__(self, inputs: "csr_array", rng: np.random.Generator) -> None:
        self._inputs = inputs
        self._squares = np.zeros(inputs.shape[1], inputs.dtype)
        self.vectors: Floats = START * rng.standard_normal((inputs.shape[1], DIMENSIONS), inputs.dtype)
        self.vectors[np.bincount(inputs.indices, minlength=inputs.shape[1]) == 0] = 0

    def forward(self, rows: Ints, rng: np.random.Generator) -> tuple[Floats, Backward]:
        from scipy.sparse import csr_array

        undropped = self._inputs[rows]
        kept = np.flatnonzero(rng.integers(256, size=undropped.nnz, dtype=np.uint8) >= 256 * DROPPED)
        # Only the grams that are left get a column, so that a step's cost does not grow with the vocabulary.
        grams = undropped.indices[kept]
        met = np.zeros(len(self.vectors), bool)
        met[grams] = True
        self.used = np.flatnonzero(met)
        numbers = met.cumsum(dtype=np.int32) - 1
        starts = kept.searchsorted(undropped.indptr).astype(np.int32)
        inputs = csr_array((undropped.data[kept], numbers[grams], starts), (len(rows), len(self.used)))
        self._moving = self.vectors.take(self.used, axis=0)
        sums = inputs @ self._moving
        stretch = RADIUS / np.sqrt(np.square(sums).sum(axis=1, keepdims=True) + 1e-12)
        points = sums * stretch

        def backward(slopes: Floats) -> list[Floats]:
            # A point cannot leave the sphere, so the outward part of its gradient is removed.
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


def learned_vectors(inputs: "csr_array", sample: Sample, rng: np.random.Generator) -> Floats:
    """Return grams x DIMENSIONS of learned vectors. `inputs` is the sample's rows x grams."""
    steps = np.clip(PASSES * len(sample) / BATCH, FEWEST_STEPS, MOST_STEPS)
    trained = TextMap(inputs, rng)
    descend(trained, sample, int(steps), BATCH, rng)
    return trained.vectors


def mapped_rows(vectors: Floats, inputs: "csr_array", sample: Sample) -> Sample:
    """Return the sample with its rows placed by this map."""
    points = (inputs @ vectors).astype(float)
    return replace(sample, points=points, levels=np.zeros(DIMENSIONS, int)).in_single_precision()


def guesses(vectors: Floats, inputs: "csr_array", sample: Sample, queries: "csr_array") -> tuple[Ints, Floats]:
    """Return each query's likeliest class under this map, and that class's log posterior."""
    density = SphereParzen(1.4, 1).fit(mapped_rows(vectors, inputs, sample))
    scores = bayes(density.log_density((queries @ vectors).astype(float)), sample.priors)
    return scores.argmax(axis=1), scores.max(axis=1)


def self_trained(
    vectors: Floats, inputs: "csr_array", sample: Sample, pool: "csr_array", rng: np.random.Generator
) -> Floats:
    """Return vectors that are learned anew, from the sample and the unlabelled rows that this map is surest of.

    Those rows teach it the words that the labelled rows lack.
    """
    from scipy.sparse import vstack

    guessed, sureness = guesses(vectors, inputs, sample, pool)
    sure = np.flatnonzero(pd.Series(sureness).groupby(guessed).rank(pct=True) > 1 - SURE)
    labels = np.append(sample.labels, guessed[sure])
    units = np.append(sample.units, -1 - sure)
    counts = np.append(sample.counts, np.full(len(sure), np.median(sample.counts)))
    both = Sample(np.empty((len(labels), 0)), labels, counts, counts, sample.levels, units)
    order = labels.argsort(kind="stable")
    return learned_vectors(vstack([inputs, pool[sure]], "csr")[order], both.rows(order), rng)


def mean_map(maps: list[Floats], inputs: "csr_array") -> Floats:
    """Return the mean of the maps, each first rotated and scaled to lie nearest to the first (orthogonal Procrustes).

    That changes no angle within a map.
    """

    def turned(vectors: Floats) -> Floats:
        places = inputs @ vectors
        left, _, right = np.linalg.svd(on_sphere(places).T @ on_sphere(first))
        return np.asarray(vectors @ (left @ right) * (np.linalg.norm(first) / np.linalg.norm(places).clip(1e-30)))

    first = inputs @ maps[0]
    return np.asarray(np.mean(list(map(turned, maps)), axis=0))
