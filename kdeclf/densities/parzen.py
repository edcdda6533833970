"""This file holds the `parzen` backend, which puts the same kernel K on every training row.

    p(x | c) = 1 / (n_c h^d) * sum over the class's rows x_j of K((x - x_j) / h)

h is a Gaussian's standard deviation or a compact kernel's radius. A learned metric first divides each
column by its own width and then applies a rotation, and the density carries their determinant.

The kernels are in sums/kernels.py. `StudentParzen` has K(u) = (1 + |u|^2 / v)^(-v / 2), which is not normalised.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from kdeclf.densities.adaptive import AdaptiveParzen
from kdeclf.densities.bandwidth import THUMB_RULES, bandwidth_grid, check_bandwidth, check_choice, rule_factor, spread
from kdeclf.densities.base import Backend, Density
from kdeclf.densities.embedding import owners
from kdeclf.densities.estimates import LARGEST_LOG, Estimates, check_fitted, check_names
from kdeclf.densities.mixture import Mixture
from kdeclf.densities.sample import Sample
from kdeclf.densities.shape import Shape
from kdeclf.numerics.arrays import NARROWEST, WIDEST, Floats, Ints, is_number, within
from kdeclf.sums.kernels import KERNELS, Kernel, Student


@dataclass(frozen=True, eq=False)
class Parzen(Backend):
    """These are the settings of a Parzen density: `kernel` names K, and `bandwidth` is h or the rule that chooses it.

    The tophat kernel is 1/2 within its radius. Two of these four rows are within 1 of 0.5, so p(0.5) = 2 * (1/2) / 4.

    >>> rows = np.array([[0.0], [1.0], [2.0], [7.0]])
    >>> sample, _ = Sample.merged(rows, labels=np.zeros(4, int), counts=np.ones(4), levels=np.array([0]))
    >>> density = Parzen(bandwidth=1.0, kernel="tophat").fit(sample)
    >>> np.exp(density.log_density(np.array([[0.5]]))).round(3).tolist()
    [[0.25]]
    """

    name = "parzen"
    options = ("bandwidth", "kernel")
    kernels: ClassVar[dict[str, Kernel]] = KERNELS

    bandwidth: str | float = "cv"
    kernel: str = "gaussian"
    widths: Floats | None = None
    """With a learned metric, this is each column's width in units of h."""
    rotation: Floats | None = None
    """With a learned metric, this may be a square matrix that multiplies the embedded coordinates."""

    def __post_init__(self) -> None:
        check_bandwidth(self.name, self.bandwidth, ("cv", *THUMB_RULES, "learned", "adaptive"))
        check_choice("kernel", self.kernel, self.kernels)

    def learned(self, sample: Sample, rng: np.random.Generator) -> Backend:
        return AdaptiveParzen(self.kernel) if self.bandwidth == "adaptive" else self

    def candidates(self, sample: Sample) -> list[Self]:
        if self.bandwidth != "cv":
            return [self]
        if self.widths is not None:
            bandwidths = bandwidth_grid(self.kernels[self.kernel].radius(sample.width), 3, 2)
        else:
            bandwidths = bandwidth_grid(self._by_rule("scott", sample, sample.independent_rows), 6, 5)
        return [replace(self, bandwidth=bandwidth) for bandwidth in bandwidths]

    def without_rules(self) -> Self:
        return replace(self, bandwidth="cv") if self.bandwidth in THUMB_RULES else self

    def fit(self, sample: Sample) -> Density:
        bandwidth = self.bandwidth
        if isinstance(bandwidth, str):
            bandwidth = self._by_rule(bandwidth, sample, float(sample.totals.sum()))
        log_determinant = 0.0 if self.rotation is None else float(np.linalg.slogdet(self.rotation)[1])
        return _Fitted(replace(self, bandwidth=float(bandwidth)), sample, log_determinant)

    def restore(self, sample: Sample, estimates: Estimates) -> Density:
        check_fitted(self.name, not isinstance(self.bandwidth, str))
        if self.rotation is None:
            check_names(estimates)
            return _Fitted(self, sample, 0.0)
        check_names(estimates, "log_determinant")
        log_determinant = estimates["log_determinant"]
        if not (isinstance(log_determinant, float) and is_number(log_determinant, -LARGEST_LOG, LARGEST_LOG)):
            raise ValueError("the estimate log_determinant should be a finite number")
        return _Fitted(self, sample, log_determinant)

    def _by_rule(self, rule: str, sample: Sample, rows: float) -> float:
        """Return the bandwidth that a rule of thumb gives for a class with an even share of this many rows."""
        factor = rule_factor(rule, rows / len(sample.classes), sample.width)
        return factor * spread(sample) * self.kernels[self.kernel].radius(sample.width)

    def restricted(self, keep: Ints, levels: Ints) -> Self:
        rotation = self.rotation
        if rotation is not None:
            # Integrating columns out removes the directions in which they alone can move a point.
            kept = np.isin(owners(levels), keep)
            lost = int((~kept).sum())
            rotation = np.linalg.qr(np.vstack([rotation[~kept], rotation[kept]]).T).R[lost:, lost:].T
        return replace(self, widths=None if self.widths is None else self.widths[keep], rotation=rotation)

    def suits(self, sample: Sample) -> bool:
        coordinates = len(owners(sample.levels))
        return (
            not isinstance(self.bandwidth, str)
            and (self.widths is None or within(self.widths, (sample.width,), NARROWEST, WIDEST))
            and (self.rotation is None or within(self.rotation, (coordinates, coordinates), -WIDEST, WIDEST))
        )

    @property
    def wants_metric(self) -> bool:
        return self.bandwidth == "learned"

    @property
    def has_metric(self) -> bool:
        return self.widths is not None

    def placed(self, points: Floats, levels: Ints, rotated: bool) -> Floats:
        widths = float(self.bandwidth) * (1 if self.widths is None else self.widths[owners(levels)])
        placed: Floats = super().placed(points, levels, rotated) / widths
        return placed @ self.rotation if rotated and self.rotation is not None else placed

    def with_metric(self, widths: Floats, rotation: Floats | None) -> Self:
        # The metric may come from fewer rows or another kernel, so its overall size is still to be tuned.
        return replace(self, bandwidth="cv", widths=widths, rotation=rotation)

    def describe(self) -> dict[str, object]:
        if self.widths is None:
            return super().describe()
        widths = (self.widths * float(self.bandwidth)).tolist()
        return {"bandwidth": "learned", "kernel": self.kernel, "rotation": self.rotation is not None, "widths": widths}


@dataclass(frozen=True, eq=False)
class StudentParzen(Parzen):
    """These are the settings of a Parzen density with Student's heavy-tailed kernel, which serves only in a blend.

    With v = 8 and rows at 0 and 2, p(0) = (1 + (1 + 4 / 8)^-4) / 2.

    >>> rows = np.array([[0.0], [2.0]])
    >>> sample, _ = Sample.merged(rows, labels=np.zeros(2, int), counts=np.ones(2), levels=np.array([0]))
    >>> density = StudentParzen(bandwidth=1.0, kernel="student-8").fit(sample)
    >>> np.exp(density.log_density(np.array([[0.0]]))).round(3).tolist()
    [[0.599]]
    """

    name = "student-parzen"
    kernels: ClassVar[dict[str, Kernel]] = {f"student-{freedom}": Student(freedom) for freedom in (8, 16)}

    kernel: str = "student-8"


class _Fitted(Mixture):
    settings: Parzen

    def __init__(self, settings: Parzen, sample: Sample, log_determinant: float) -> None:
        """Lay out the kernels. `log_determinant` is that of the rotation, or 0 if there is none."""
        self._log_determinant = log_determinant
        kernel = settings.kernels[settings.kernel]
        widths = float(settings.bandwidth) * (np.ones(sample.width) if settings.widths is None else settings.widths)
        by_coordinate = widths[owners(sample.levels)]
        whitening = 1 / by_coordinate
        if settings.rotation is not None:
            whitening = whitening[:, None] * settings.rotation
        log_volume = kernel.log_volume(int(sample.numeric.sum())) + np.log(widths[sample.numeric]).sum()
        shape = Shape(whitening, float(log_volume - log_determinant), by_coordinate)
        super().__init__(settings, sample, kernel, [shape] * len(sample.classes))

    def estimates(self) -> Estimates:
        return {} if self.settings.rotation is None else {"log_determinant": self._log_determinant}

    def widened(self) -> Density | None:
        wider = replace(self.settings, bandwidth=min(2 * float(self.settings.bandwidth), WIDEST))
        return _Fitted(wider, self.sample, self._log_determinant)
