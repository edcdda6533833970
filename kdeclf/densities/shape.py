"""The size and direction of a mixture's kernel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kdeclf.numerics.arrays import Floats, has_any

FARTHEST = 1e140
"""Coordinates are clipped here so that their squares stay finite."""


@dataclass(frozen=True, eq=False)
class Shape:
    """A kernel's size and direction."""

    whitening: Floats
    """Takes embedded coordinates to units of the bandwidth: a matrix, or a vector for a diagonal one."""
    log_volume: float | None
    """Over the numeric coordinates. None for a kernel that is left to peak at one."""
    widths: Floats | None = None
    """Each coordinate's bandwidth before a rotation, if there is one."""
    numeric_whitening: Floats | None = None
    """A matrix that takes the place of the numeric entries of a diagonal `whitening`. Only `WideSums` reads it."""

    def apply(self, offsets: Floats) -> Floats:
        whitened = offsets * self.whitening if self.whitening.ndim == 1 else offsets @ self.whitening
        return whitened.clip(-FARTHEST, FARTHEST) if has_any(np.abs(whitened) > FARTHEST) else whitened

    @cached_property
    def log_widths(self) -> Floats:
        diagonal = self.whitening if self.whitening.ndim == 1 else np.diag(self.whitening)
        return -np.log(np.abs(diagonal)) if self.widths is None else np.log(self.widths)
