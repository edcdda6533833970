"""A linear map from a row's grams, in all its text columns, onto a sphere. The columns share each gram's vector."""

from typing import TYPE_CHECKING

import numpy as np

from kdeclf.columns.dataset import Dataset
from kdeclf.columns.grams import DIMENSIONS, Grams
from kdeclf.columns.schema import Schema
from kdeclf.densities.mapped import RADIUS
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.sums.kernels import Gaussian, Student
from kdeclf.training.maps.descent import Backward, descend
from kdeclf.training.splitting.validation import stratified

if TYPE_CHECKING:
    from scipy.sparse import csr_array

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
        self.vectors = START * rng.standard_normal((inputs.shape[1], DIMENSIONS), inputs.dtype)
        self.vectors[np.bincount(inputs.indices, minlength=inputs.shape[1]) == 0] = 0

    def forward(self, rows: Ints, rng: np.random.Generator) -> tuple[Floats, Backward]:
        inputs = self._inputs[rows]
        inputs.data *= rng.random(inputs.nnz, np.float32) > DROPPED
        inputs.eliminate_zeros()
        self.used = np.flatnonzero(np.bincount(inputs.indices))
        inputs = inputs[:, self.used]
        sums = inputs @ self.vectors[self.used]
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
        self.vectors[self.used] -= slopes * (rate * RATE / sizes)[:, None]


def learned_vectors(inputs: "csr_array", sample: Sample, rng: np.random.Generator) -> Floats:
    """`inputs` has a row for each of the sample's."""
    trained = TextMap(inputs, rng)
    descend(trained, sample, int(np.clip(PASSES * len(sample) / BATCH, FEWEST_STEPS, MOST_STEPS)), BATCH, rng)
    return trained.vectors


def affordable(data: Dataset, names: list[str], sample: Sample) -> Sample:
    """As many of the rows as the limits allow."""
    length = sum(data.batch.text(name).map(len, float)[sample.origins].mean() for name in names)
    rows, stands_for = stratified(sample.labels, int(min(MOST_ROWS, MOST_CHARACTERS / (1 + length))), None)
    return sample.rows(rows).reweighted(stands_for)


def with_text_map(schema: Schema, data: Dataset, sample: Sample, seed: int) -> Schema:
    """With a map learned from these rows, or the same schema if no text tells anything."""
    if not (features := [feature for feature in schema.features if feature.has_prose]):
        return schema
    sample = affordable(data, [feature.name for feature in features], sample)
    grams, inputs = Grams.of([feature.prose(data.batch)[np.asarray(sample.origins)] for feature in features])
    grams = grams.with_vectors(learned_vectors(sum(inputs[1:], inputs[0]), sample, np.random.default_rng([seed, 2])))
    return schema.with_columns(each.with_grams(grams.met_in(own)) for each, own in zip(features, inputs, strict=True))
