"""Parzen densities in a learned space: p(x | c) = 1 / n_c * sum over the class's rows of K((f(x) - f(x_j)) / h).

They are densities of f(x), so they serve only in a blend, where the volume that the classes share cancels.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from kdeclf.densities.base import Backend, Density
from kdeclf.densities.embedding import embed
from kdeclf.densities.estimates import Estimates, check_names
from kdeclf.densities.parzen import Parzen, StudentParzen
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, is_number, within
from kdeclf.numerics.threads import map_pieces, spans

RADIUS = 20**0.5
"""On a sphere of this radius the Gaussian kernel is exp(20 (cos - 1))."""


def on_sphere(points: Floats) -> Floats:
    return np.asarray(points * (RADIUS / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-30)))


@dataclass(frozen=True, eq=False)
class MappedParzen(Backend):
    options: ClassVar[tuple[str, ...]] = ("bandwidth",)
    parzen: ClassVar[type[Parzen]]

    bandwidth: float

    @abstractmethod
    def mapped(self, points: Floats, levels: Ints) -> Floats:
        """f(x), for rows that may have unknown cells."""

    @property
    def has_metric(self) -> bool:
        return True

    def placed(self, points: Floats, levels: Ints, rotated: bool = True) -> Floats:
        return np.vstack(map_pieces(lambda span: self.mapped(points[span], levels), spans(len(points), 512)))

    def fit(self, sample: Sample) -> "Mapped":
        return Mapped(self, sample, self.placed(sample.points, sample.levels))

    def restore(self, sample: Sample, estimates: Estimates) -> "Mapped":
        check_names(estimates)
        return Mapped(self, sample, self.placed(sample.points, sample.levels))

    def suits(self, sample: Sample) -> bool:
        return is_number(self.bandwidth, 1e-3, 1e3)


class Mapped(Density):
    settings: MappedParzen

    def __init__(self, settings: MappedParzen, sample: Sample, centres: Floats) -> None:
        """`centres` says where each row's kernel sits, as rows x coordinates of the learned space."""
        super().__init__(settings, sample)
        mapped = replace(sample, points=centres, levels=np.zeros(centres.shape[1], int))
        # With a given bandwidth and no rotation, a Parzen density has nothing to estimate.
        self.inner = settings.parzen(settings.bandwidth).restore(mapped, {})

    def log_density(self, points: Floats) -> Floats:
        return self.inner.log_density(self.settings.placed(points, self.sample.levels))

    def leave_one_out(self, rows: Ints) -> Floats:
        return self.inner.leave_one_out(rows)

    @property
    def takes_unknown(self) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class SphereParzen(MappedParzen):
    """f adds up the columns' vectors, and scales the sum to RADIUS. An unknown column adds nothing."""

    name = "sphere-parzen"
    parzen = Parzen

    columns: int

    def mapped(self, points: Floats, levels: Ints) -> Floats:
        return on_sphere(np.nan_to_num(points).reshape(len(points), self.columns, -1).sum(axis=1))


@dataclass(frozen=True, eq=False)
class NetworkParzen(MappedParzen):
    """f has two hidden layers of rectifiers, and a linear path around them."""

    name = "network-parzen"
    parzen = StudentParzen

    centres: Floats
    axes: Floats
    """Of the numbers. Along these they are uncorrelated, which brings out small differences between related ones."""
    ramps: Floats
    """3 x ramps: a column, and the values between which an input rises from 0 to 1."""
    means: Floats
    layers: tuple[Floats, ...]
    """Inputs to first, first to second, second to output, inputs to output, and the hidden layers' offsets."""

    def inputs(self, points: Floats, levels: Ints) -> Floats:
        """Centred, so that an unknown cell is zero."""
        kind, points = points.dtype, points.clip(-1e9, 1e9)
        columns, low, high = self.ramps.astype(kind)
        turned = np.nan_to_num(points[:, levels == 0] - self.centres) @ self.axes
        ramps = (points[:, columns.astype(int)] - low) / (high - low).clip(1e-9)
        inputs = np.hstack([embed(points, levels).clip(-5, 5), turned.clip(-3, 3), ramps.clip(0, 1)], dtype=kind)
        inputs -= self.means.astype(kind)
        inputs[np.isnan(inputs)] = 0
        return inputs

    def activations(self, inputs: Floats) -> tuple[Floats, Floats, Floats]:
        first = np.maximum(inputs @ self.layers[0] + self.layers[4], 0)
        second = np.maximum(first @ self.layers[1] + self.layers[5], 0)
        return first, second, second @ self.layers[2] + inputs @ self.layers[3]

    def mapped(self, points: Floats, levels: Ints) -> Floats:
        return self.activations(self.inputs(points, levels))[2]

    def suits(self, sample: Sample) -> bool:
        arrays = (self.centres, self.axes, self.ramps, self.means, *self.layers)
        return super().suits(sample) and len(self.layers) == 6 and all(within(a, a.shape, -1e30, 1e30) for a in arrays)
