"""This file trains the small network of `NetworkParzen`, by AdamW."""

from dataclasses import replace

import numpy as np

from kdeclf.densities.mapped import NetworkParzen
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, Precision
from kdeclf.sums.kernels import Gaussian, Student
from kdeclf.training.maps.descent import Backward, descend, descend_on_ratios

HIDDEN = 128
DIMENSIONS = 16
MOST_BINS = 32
BINS_IN_ALL = 480
BATCH = 320
RATE = 0.012
DECAY = 0.15
SKETCH_HIDDEN = 48
SKETCH_BINS = 16
SKETCH_BATCH = 256
UNKNOWN = 0.005
"""Each step hides this share of the cells, so that the network learns to do without one."""


def untrained(
    sample: Sample,
    rng: np.random.Generator,
    hidden: int = HIDDEN,
    dimensions: int = DIMENSIONS,
    most_bins: int = MOST_BINS,
) -> NetworkParzen:
    """Return a network with random weights, whose inputs are laid out for these rows."""
    drawn = sample.points[rng.permutation(len(sample))[:20_000]]
    numbers = drawn[:, sample.numeric]
    bins = int(np.clip(BINS_IN_ALL // max(1, numbers.shape[1]), 2, most_bins))
    edges = [np.unique(np.quantile(column, np.linspace(0, 1, bins + 1))) for column in drawn.T]
    # A ramp is a numeric column, with the two edges of one of its bins.
    ramps = [
        (column_number, *ends)
        for column_number in np.flatnonzero(sample.numeric)
        for ends in zip(edges[column_number], edges[column_number][1:], strict=False)
    ]
    centred = numbers - np.median(numbers, axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1]
    # The mean deviation, unlike the standard one, is not set by a few wild rows.
    axes /= 1.5 * np.abs(centred @ axes).mean(axis=0) + 1e-3
    plain = NetworkParzen(1.0, np.median(numbers, axis=0), axes, np.reshape(ramps, (-1, 3)).T, np.zeros(1), ())
    means = plain.inputs(drawn[:2000].astype(np.float32), sample.levels).mean(axis=0)
    to_hidden = [rng.standard_normal((size, hidden)) / size**0.5 for size in (len(means), hidden)]
    to_output = [rng.standard_normal((size, dimensions)) / (4 * size) ** 0.5 for size in (hidden, len(means))]
    layers = (*to_hidden, *to_output, np.zeros(hidden), np.zeros(hidden))
    return replace(plain, means=means.astype(float), layers=layers)


class Network:
    """This is a network in training, with AdamW's running mean and mean square of each layer's gradient."""

    kernel: Gaussian | Student = Student(8)

    def __init__(self, start: NetworkParzen, sample: Sample, precision: Precision = np.float32) -> None:
        self.settings = replace(start, layers=tuple(layer.astype(precision) for layer in start.layers))
        self._moments = [(np.zeros_like(layer), np.zeros_like(layer)) for layer in self.settings.layers]
        self._points = sample.points.astype(precision)
        self._levels = sample.levels
        self._steps = 0

    def _inputs(self, rows: Ints, rng: np.random.Generator) -> Floats:
        cells = self._points[rows]
        cells[rng.random(cells.shape) < UNKNOWN] = np.nan
        return self.settings.inputs(cells, self._levels)

    def forward(self, rows: Ints, rng: np.random.Generator) -> tuple[Floats, Backward]:
        inputs = self._inputs(rows, rng)
        layers = self.settings.layers
        first, second, points = self.settings.activations(inputs)

        def backward(slopes: Floats) -> list[Floats]:
            at_second = slopes @ layers[2].T * (second > 0)
            at_first = at_second @ layers[1].T * (first > 0)
            weights = [inputs.T @ at_first, first.T @ at_second, second.T @ slopes, inputs.T @ slopes]
            return [*weights, at_first.sum(axis=0), at_second.sum(axis=0)]

        return points, backward

    def step(self, gradients: list[Floats], rate: float) -> None:
        self._steps += 1
        for layer, (mean, square), slopes in zip(self.settings.layers, self._moments, gradients, strict=True):
            slopes += 1e-15  # A dead neuron's moments would otherwise decay into subnormal numbers.
            mean += 0.1 * (slopes - mean)
            square += 0.01 * (slopes * slopes - square)
            layer -= rate * RATE * (mean / (np.sqrt(square / (1 - 0.99**self._steps)) + 1e-8) + DECAY * layer)


class SketchNetwork(Network):
    """This network is thrown away after a trial.

    It need not cope with missing cells, so its inputs are worked out once.
    """

    def __init__(self, start: NetworkParzen, sample: Sample) -> None:
        super().__init__(start, sample)
        self._all_inputs = start.inputs(self._points, self._levels)

    def _inputs(self, rows: Ints, rng: np.random.Generator) -> Floats:
        return self._all_inputs[rows]


def sketched(sample: Sample, steps: int, rng: np.random.Generator) -> NetworkParzen:
    """Return a small network that maps a row to its log likelihood ratio for each class."""
    start = untrained(sample, rng, SKETCH_HIDDEN, len(sample.classes), SKETCH_BINS)
    network = SketchNetwork(start, sample)
    descend_on_ratios(network, sample, steps, SKETCH_BATCH, rng)
    return network.settings


def trained(start: NetworkParzen, sample: Sample, steps: int, rng: np.random.Generator, rate: float) -> NetworkParzen:
    """Return the network after this many steps of descent on the leave-one-out loss."""
    network = Network(start, sample)
    descend(network, sample, steps, BATCH, rng, rate)
    return network.settings
