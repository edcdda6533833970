"""This file holds `Shape`, the size and direction of a mixture's kernel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kdeclf.numerics.arrays import Floats, has_any

FARTHEST = 1e140
"""Coordinates are clipped here so that their squares stay finite."""


@dataclass(frozen=True, eq=False)
class Shape:
    """A shape is a kernel's size and direction."""

    whitening: Floats
    """This takes embedded coordinates to units of the bandwidth. It is a matrix, or a vector for a diagonal one."""
    log_volume: float | None
    """This is the log of the kernel's integral over the numeric coordinates, or None to leave its peak at one."""
    widths: Floats | None = None
    """These are the coordinates' bandwidths before any rotation. If None, they are read off `whitening`."""
    numeric_whitening: Floats | None = None
    """This matrix takes the place of the numeric entries of a diagonal `whitening`. Only `WideSums` reads it."""

    def apply(self, offsets: Floats) -> Floats:
        """Return the offsets, of rows x coordinates, in units of the bandwidth."""
        whitened = offsets * self.whitening if self.whitening.ndim == 1 else offsets @ self.whitening
        return whitened.clip(-FARTHEST, FARTHEST) if has_any(np.abs(whitened) > FARTHEST) else whitened

    @cached_property
    def log_widths(self) -> Floats:
        diagonal = self.whitening if self.whitening.ndim == 1 else np.diag(self.whitening)
        return -np.log(np.abs(diagonal)) if self.widths is None else np.log(self.widths)
