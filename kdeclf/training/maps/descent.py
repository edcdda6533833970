"""This file trains a map on the Parzen classifier's leave-one-out log loss, scoring a batch's rows against each other.

    p_i = sum of w_j K(z_i - z_j) over the other rows of i's class / the same over all other rows
    loss = -sum of w_i log p_i / sum of w_i

This is neighbourhood components analysis (Goldberger et al., 2005). Rows of one group do not count for each other.
"""

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from kdeclf.densities.sample import Sample
from kdeclf.messages import notices
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.sums.kernels import Gaussian, Student

RUN = 4
"""This many rows of a class enter a batch together, so that each finds rows of its own class among hundreds of classes.
"""
LEAST_LOG_KERNEL = -45.0
"""This floor keeps single precision clear of subnormal numbers, which are many times slower."""
Backward = Callable[[Floats], list[Floats]]
"""This turns the loss's gradient by the points into its gradients by the map's weights."""


class Map(Protocol):
    """A map can be trained: `forward` places rows of the sample, and `step` moves its weights against the gradients."""

    kernel: Gaussian | Student

    def forward(self, rows: Ints, rng: np.random.Generator) -> tuple[Floats, Backward]: ...

    def step(self, gradients: list[Floats], rate: float) -> None: ...


def descend(trained: Map, sample: Sample, steps: int, size: int, rng: np.random.Generator, rate: float = 1.0) -> None:
    """Train the map on the leave-one-out loss, for `steps` batches of about `size` rows."""
    for rows, pace in _schedule(sample.labels, steps, size, rng):
        points, backward = trained.forward(rows, rng)
        units = rows if sample.groups is None else sample.groups[rows]
        slopes = loss_gradient(points, sample.labels[rows], sample.counts[rows], units, trained.kernel)
        trained.step(backward(slopes), rate * pace)


def descend_on_ratios(trained: Map, sample: Sample, steps: int, size: int, rng: np.random.Generator) -> None:
    """Train a map with one coordinate for each class to give the classes' log likelihood ratios.

    No pairs of rows are compared, so a step is cheaper than in `descend`, and the first steps teach more.
    """
    log_priors = np.log(sample.priors).astype(np.float32)
    for rows, pace in _schedule(sample.labels, steps, size, rng):
        log_ratios, backward = trained.forward(rows, rng)
        logits = log_ratios + log_priors
        slopes = np.exp(logits - logits.max(axis=1, keepdims=True))
        slopes /= slopes.sum(axis=1, keepdims=True)
        slopes[np.arange(len(rows)), sample.labels[rows]] -= 1
        counts = sample.counts[rows]
        slopes *= (counts / counts.sum())[:, None]
        trained.step(backward(slopes), pace)


def _schedule(labels: Ints, steps: int, size: int, rng: np.random.Generator) -> Iterator[tuple[Ints, float]]:
    """Yield each step's rows, and its share of the full rate. That share rises briefly, and then falls to zero."""
    for done, rows in zip(range(steps), _batches(labels, size, rng), strict=False):
        notices.progress("learning a map", done, steps)
        yield rows, min(1, 40 * (done + 1) / steps) * (1 - done / steps)


def _batches(labels: Ints, size: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Yield the rows of each batch without end, shuffled in runs of RUN rows that are mostly of one class."""
    runs = np.arange(len(labels)) // RUN
    while True:
        by_class = np.lexsort([rng.random(len(labels)), labels])
        order = by_class[rng.permutation(runs[-1] + 1)[runs].argsort(kind="stable")]
        yield from np.array_split(order, max(1, round(len(labels) / size)))


def loss_gradient(points: Floats, labels: Ints, counts: Floats, units: Ints, kernel: Gaussian | Student) -> Floats:
    """Return the loss's gradient by the points, in their shape and precision.

    A row with no other of its class adds nothing.
    """
    weights = (counts / counts.sum()).clip(1e-9).astype(points.dtype)
    squares = np.square(points).sum(axis=1)
    ones = np.ones_like(squares)
    # One product gives every squared distance: |a - b|^2 = -2 a . b + |a|^2 + |b|^2.
    pairs: Floats = np.column_stack([points, squares, ones]) @ np.column_stack([-2 * points, ones, squares]).T
    if isinstance(kernel, Student):
        # d log K / d |u|^2 is -1/2 for the Gaussian, and -1/2 of this for Student's kernel.
        damping = kernel.freedom / (kernel.freedom + pairs.clip(0, 1e5, out=pairs))
        pairs = kernel.of_reciprocal(damping.copy())
    else:
        damping = None
        pairs = np.exp(kernel.log_profile(pairs).clip(LEAST_LOG_KERNEL), out=pairs)
    pairs *= weights
    units = units.astype(np.int32)
    labels = labels.astype(np.int16)
    np.copyto(pairs, 0, where=units[:, None] == units)
    alike = pairs * (labels[:, None] == labels)
    same_class_sums = alike @ ones
    pull = weights * (same_class_sums > 0)
    alike *= (pull / same_class_sums.clip(1e-30))[:, None]
    pairs *= (pull / (pairs @ ones).clip(1e-30))[:, None]
    alike -= pairs
    if damping is not None:
        alike *= damping
    return np.asarray((ones @ alike + alike @ ones)[:, None] * points - alike @ points - alike.T @ points)
