"""This file holds the backends that take a Parzen density after mapping the rows to another space by a function f.

    p(x | c) = 1 / (n_c h^d) * sum over the class's rows x_j of K((f(x) - f(x_j)) / h)

    SphereParzen     f(x) = RADIUS s / |s|, where s is the sum of the columns' vectors.    K is Gaussian.
    NetworkParzen    f(x) = relu(relu(u A + a) B + b) C + u D, where u is x's `inputs`.    K is Student's.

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
    """Return the rows scaled to a length of RADIUS. A row of zeros stays as it is."""
    return np.asarray(points * (RADIUS / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-30)))


@dataclass(frozen=True, eq=False)
class MappedParzen(Backend):
    """These are the settings of a Parzen density of f(x). A subclass gives f as `mapped`, and K through `parzen`."""

    options: ClassVar[tuple[str, ...]] = ("bandwidth",)
    parzen: ClassVar[type[Parzen]]

    bandwidth: float

    @abstractmethod
    def mapped(self, points: Floats, levels: Ints) -> Floats:
        """Return f(x) as rows x coordinates. The rows may have unknown cells."""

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
        """Place the kernels at `centres`, which is rows x coordinates of the mapped space."""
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
    """In this backend f adds up the columns' vectors and scales the sum to RADIUS. An unknown column adds nothing.

    The point (3, 0) has the direction of the first row, whose kernel is 1 / (2 pi) there. The second is at a right
    angle and adds only exp(-20) times that, so p = 1 / (2 * 2 pi).

    >>> rows = np.array([[1.0, 0.0], [0.0, 1.0]])
    >>> sample, _ = Sample.merged(rows, labels=np.zeros(2, int), counts=np.ones(2), levels=np.array([0, 0]))
    >>> density = SphereParzen(bandwidth=1.0, columns=1).fit(sample)
    >>> np.exp(density.log_density(np.array([[3.0, 0.0]]))).round(4).tolist()
    [[0.0796]]
    """

    name = "sphere-parzen"
    parzen = Parzen

    columns: int
    """This is how many vectors of equal length lie side by side in a row."""

    def mapped(self, points: Floats, levels: Ints) -> Floats:
        return on_sphere(np.nan_to_num(points).reshape(len(points), self.columns, -1).sum(axis=1))


@dataclass(frozen=True, eq=False)
class NetworkParzen(MappedParzen):
    """In this backend f is a neural network with two hidden layers of rectifiers, and a linear path around them.

    The network below has only the linear path, f(x) = 2 x. The rows 0 and 1 go to 0 and 2, and K(u) is (1 + u^2 /
    8)^-4, so p(0) = (1 + 1.5^-4) / 2.

    >>> rows = np.array([[0.0], [1.0]])
    >>> sample, _ = Sample.merged(rows, labels=np.zeros(2, int), counts=np.ones(2), levels=np.array([0]))
    >>> off, zero = np.zeros((1, 1)), np.zeros(1)
    >>> layers = (off, off, off, np.array([[2.0]]), zero, zero)
    >>> network = NetworkParzen(1.0, zero, axes=np.empty((1, 0)), ramps=np.empty((3, 0)), means=zero, layers=layers)
    >>> np.exp(network.fit(sample).log_density(np.array([[0.0]]))).round(3).tolist()
    [[0.599]]
    """

    name = "network-parzen"
    parzen = StudentParzen

    centres: Floats
    """These are subtracted from the numeric columns before they are projected on `axes`."""
    axes: Floats
    """Along these axes the numeric columns are uncorrelated, which brings out small differences between related ones.
    """
    ramps: Floats
    """A ramp is an input that rises from 0 to 1 between two values of a column. This is (column, low, high) x ramps."""
    means: Floats
    """These are subtracted from the inputs to centre them."""
    layers: tuple[Floats, ...]
    """These are the weights A, B, C and D of the formula above, and then the hidden layers' offsets a and b."""

    def inputs(self, points: Floats, levels: Ints) -> Floats:
        """Return the network's inputs as rows x inputs. They are centred, so that an unknown cell can be zero."""
        dtype = points.dtype
        points = points.clip(-1e9, 1e9)
        columns, low, high = self.ramps.astype(dtype)
        along_axes = np.nan_to_num(points[:, levels == 0] - self.centres) @ self.axes
        ramps = (points[:, columns.astype(int)] - low) / (high - low).clip(1e-9)
        inputs = np.hstack([embed(points, levels).clip(-5, 5), along_axes.clip(-3, 3), ramps.clip(0, 1)], dtype=dtype)
        inputs -= self.means.astype(dtype)
        inputs[np.isnan(inputs)] = 0
        return inputs

    def activations(self, inputs: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the values of the first hidden layer, of the second, and of the output f(x)."""
        first = np.maximum(inputs @ self.layers[0] + self.layers[4], 0)
        second = np.maximum(first @ self.layers[1] + self.layers[5], 0)
        return first, second, second @ self.layers[2] + inputs @ self.layers[3]

    def mapped(self, points: Floats, levels: Ints) -> Floats:
        return self.activations(self.inputs(points, levels))[2]

    def suits(self, sample: Sample) -> bool:
        arrays = (self.centres, self.axes, self.ramps, self.means, *self.layers)
        return super().suits(sample) and len(self.layers) == 6 and all(within(a, a.shape, -1e30, 1e30) for a in arrays)
