"""This file holds the radial kernels K(u) = profile(|u|) / volume(d). These four integrate to one in d dimensions:

gaussian      exp(-|u|^2 / 2) / (2 pi)^(d/2)
epanechnikov  (1 - |u|^2) (d + 2) / (2 V_d)    for |u| <= 1
triangular    (1 - |u|) (d + 1) / V_d          for |u| <= 1
tophat        1 / V_d                          for |u| <= 1
"""

import math
from dataclasses import dataclass

import numpy as np

from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.probability import log

EDGE = 1e-10
"""Squared distances this close to 1 are on the edge: rounding must not decide for data on a grid."""


def log_ball_volume(dimensions: int) -> float:
    """Return log V_d, the log of the volume of a ball of radius one."""
    return dimensions / 2 * math.log(math.pi) - math.lgamma(dimensions / 2 + 1)


@dataclass(frozen=True)
class Gaussian:
    """This is the kernel with the profile exp(-|u|^2 / 2)."""

    compact = False

    def log_volume(self, dimensions: int) -> float:
        """Return the log of the profile's integral."""
        return dimensions / 2 * math.log(2 * math.pi)

    def radius(self, dimensions: int) -> float:
        """Return the bandwidth at which each coordinate has unit variance."""
        return 1.0

    def log_profile(self, squared: Floats) -> Floats:
        """Return the log of the profile at these squared distances."""
        return squared * -0.5


@dataclass(frozen=True)
class Compact:
    """This is the kernel with the profile 1 - |u|^power on the unit ball. A power of 0 stands for a flat profile."""

    compact = True

    power: int

    def log_volume(self, dimensions: int) -> float:
        share = self.power / (dimensions + self.power) if self.power else 1.0
        return log_ball_volume(dimensions) + math.log(share)

    def radius(self, dimensions: int) -> float:
        taper = (dimensions + 2 + self.power) / (dimensions + self.power) if self.power else 1.0
        return math.sqrt((dimensions + 2) * taper)

    def log_profile(self, squared: Floats) -> Floats:
        return log(self.profile(squared))

    def profile(self, squared: Floats) -> Floats:
        """Return the profile at these squared distances, which are overwritten."""
        if not self.power:
            np.less_equal(squared, 1 + EDGE, out=squared)
            return squared
        squared.clip(0, 1, out=squared)
        if self.power == 1:
            np.sqrt(squared, out=squared)
        return np.subtract(1, squared, out=squared)


@dataclass(frozen=True)
class Student:
    """This is the kernel (1 + |u|^2 / v)^(-v / 2): a Gaussian near zero, with tails that fall only as a power.

    In sparse regions it therefore averages over many rows, where a Gaussian weighs only the nearest. It has
    no finite volume from v dimensions up, so it serves only where the classes share it and that cancels.
    """

    compact = False

    freedom: int
    """This is v, which must be a power of two."""

    def log_volume(self, dimensions: int) -> float:
        return 0.0

    def radius(self, dimensions: int) -> float:
        return 1.0

    def log_profile(self, squared: Floats) -> Floats:
        return np.log1p(squared / self.freedom) * (-self.freedom / 2)

    def of_reciprocal(self, base: Floats) -> Floats:
        """Return the profile from `base` = 1 / (1 + |u|^2 / v), which is overwritten."""
        for _ in range(self.freedom.bit_length() - 2):
            np.square(base, out=base)
        return base


Kernel = Gaussian | Compact | Student

KERNELS: dict[str, Kernel] = {
    "gaussian": Gaussian(),
    "epanechnikov": Compact(2),
    "triangular": Compact(1),
    "tophat": Compact(0),
}


def freedom_of(kernel: Kernel) -> int | None:
    """Return the number by which the sums know a kernel: Student's v, 0 for the Gaussian, or None for a compact one."""
    if type(kernel) not in (Gaussian, Compact, Student):
        raise TypeError(f"no sum is written for the kernel {kernel!r}")
    if isinstance(kernel, Student):
        return kernel.freedom
    return None if kernel.compact else 0
