"""This file holds the adaptive Parzen backend, in which each training row has a bandwidth of its own.

    p(x | c) = 1 / n_c * sum over the class's rows x_j of K((x - x_j) / h_j) / h_j^d,    h_j = h (f(x_j) / g)^(-a)

f is a pilot density of the class, at Scott's bandwidth, and g its geometric mean over the class's rows. So kernels are
narrow where rows are dense and wide in the tails. a = 1/2 is Abramson's square-root law. Categories keep the width h.
"""

import math
from dataclasses import dataclass, replace
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from kdeclf.densities.bandwidth import bandwidth_grid, rule_factor, spread
from kdeclf.densities.base import Backend, Density
from kdeclf.densities.embedding import embed, owners
from kdeclf.densities.estimates import Estimates, check_names, checked_floats
from kdeclf.densities.mixture import Mixture
from kdeclf.densities.sample import Sample
from kdeclf.densities.shape import Shape
from kdeclf.numerics.arrays import NARROWEST, WIDEST, Floats, Ints, is_number
from kdeclf.numerics.spatial import middle_of
from kdeclf.numerics.threads import map_pieces, spans
from kdeclf.sums.kernel_sum import KernelSum
from kdeclf.sums.kernels import KERNELS, Gaussian

EXPONENTS = (0.5, 0.25, 0.1, 0.0)
"""Tuning tries these values of a."""
WIDEST_RATIO = 8.0
"""h_j stays within this factor of h."""
PILOT_ROWS = 4000
"""A class's pilot density is summed over at most this many of its rows."""

_pilots: "WeakKeyDictionary[Sample, Floats]" = WeakKeyDictionary()
"""This caches each sample's `pilot_log_ratios`, because tuning fits one sample many times."""


@dataclass(frozen=True, eq=False)
class AdaptiveParzen(Backend):
    """These are the settings of an adaptive Parzen density: `kernel` is K, `bandwidth` is h and `exponent` is a.

    With four rows at 0 and one at 10, f is about four times as high at 0, so h_j is 4^-0.1 = 0.87 there and 4^0.4 = 1.7
    at 10. The tophat kernel is 1/2 within its radius, so p(0) = 4 * (1/2) / (5 * 0.87).

    >>> rows = np.array([[0.0], [0.0], [0.0], [0.0], [10.0]])
    >>> sample, _ = Sample.merged(rows, labels=np.zeros(5, int), counts=np.ones(5), levels=np.array([0]))
    >>> density = AdaptiveParzen(kernel="tophat", bandwidth=1.0, exponent=0.5).fit(sample)
    >>> np.exp(density.log_density(np.array([[0.0]]))).round(2).tolist()
    [[0.46]]
    """

    name = "adaptive-parzen"

    kernel: str = "gaussian"
    bandwidth: float = 1.0
    exponent: float = 0.5

    def variants(self, sample: Sample) -> list[Self]:
        return [replace(self, exponent=exponent) for exponent in EXPONENTS]

    def candidates(self, sample: Sample) -> list[Self]:
        centre = _scott(sample) * KERNELS[self.kernel].radius(sample.width)
        return [replace(self, bandwidth=bandwidth) for bandwidth in bandwidth_grid(centre, 5, 4)]

    def fit(self, sample: Sample) -> Density:
        if sample not in _pilots:
            _pilots[sample] = pilot_log_ratios(sample)
        limit = math.log(WIDEST_RATIO)
        return _Fitted(self, sample, np.exp((-self.exponent * _pilots[sample]).clip(-limit, limit)))

    def restore(self, sample: Sample, estimates: Estimates) -> Density:
        check_names(estimates, "scales")
        # The scales were clipped as logarithms, so rounding may leave one just past the limit.
        limit = WIDEST_RATIO * (1 + 1e-9)
        return _Fitted(self, sample, checked_floats(estimates, "scales", (len(sample),), 1 / limit, limit))

    def leaks(self, sample: Sample) -> bool:
        return self.exponent > 0 and len(sample) < PILOT_ROWS

    def suits(self, sample: Sample) -> bool:
        in_range = is_number(self.bandwidth, NARROWEST, WIDEST) and is_number(self.exponent, 0, 1)
        return in_range and self.kernel in KERNELS

    def describe(self) -> dict[str, object]:
        return {"bandwidth": "adaptive", "kernel": self.kernel, "width": self.bandwidth, "exponent": self.exponent}


def _scott(sample: Sample) -> float:
    """Return Scott's Gaussian bandwidth for a class of average size."""
    return rule_factor("scott", sample.independent_rows / len(sample.classes), sample.width) * spread(sample)


def pilot_log_ratios(sample: Sample) -> Floats:
    """Return log(f(x_j) / g) for each row of the sample.

    In a large class, f(x_j) is summed over the row itself and the first PILOT_ROWS rows. Those are a fair draw, because
    a sample's rows are in the order of their hashes.
    """
    points = embed(sample.points, sample.levels) / _scott(sample)
    ratios = []
    for rows in sample.classes:
        centred = points[rows] - middle_of(points[rows])
        counts = sample.counts[rows]
        sums = KernelSum(centred[:PILOT_ROWS], counts[:PILOT_ROWS], Gaussian())
        log_pilot = np.concatenate(map_pieces(sums.log_sums, [centred[span] for span in spans(len(centred), 2048)]))[
            :, 0
        ]
        log_pilot[PILOT_ROWS:] = np.logaddexp(log_pilot[PILOT_ROWS:], np.log(counts[PILOT_ROWS:]))
        ratios.append(log_pilot - np.average(log_pilot, weights=counts))
    return np.concatenate(ratios)


class _Fitted(Mixture):
    settings: AdaptiveParzen

    def __init__(self, settings: AdaptiveParzen, sample: Sample, scales: Floats) -> None:
        """Lay out the kernels. `scales` holds h_j / h for each row."""
        kernel = KERNELS[settings.kernel]
        dimensions = int(sample.numeric.sum())
        self.scales = scales
        whitening = np.full(len(owners(sample.levels)), 1 / settings.bandwidth)
        shape = Shape(whitening, kernel.log_volume(dimensions) + dimensions * math.log(settings.bandwidth))
        super().__init__(settings, sample, kernel, [shape] * len(sample.classes), scales)

    def estimates(self) -> Estimates:
        return {"scales": self.scales}

    def marginal(self, keep: Ints) -> Density:
        return _Fitted(self.settings, self.sample.columns(keep), self.scales)

    def widened(self) -> Density | None:
        wider = replace(self.settings, bandwidth=min(2 * self.settings.bandwidth, WIDEST))
        return _Fitted(wider, self.sample, self.scales)
