"""p(x | c) = 1 / n_c * sum over the class's rows x_j of K((x - x_j) / h_j) / h_j^d,    h_j = h (f(x_j) / g)^(-a).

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
WIDEST_RATIO = 8.0
"""h_j stays within this factor of h."""
PILOT_ROWS = 4000

_pilots: "WeakKeyDictionary[Sample, Floats]" = WeakKeyDictionary()
"""Tuning fits one sample many times."""


@dataclass(frozen=True, eq=False)
class AdaptiveParzen(Backend):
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
    return rule_factor("scott", sample.independent_rows / len(sample.classes), sample.width) * spread(sample)


def pilot_log_ratios(sample: Sample) -> Floats:
    """log(f(x_j) / g) for each row. A large class's pilot rests on the row and a fair draw, its first rows."""
    points, ratios = embed(sample.points, sample.levels) / _scott(sample), []
    for rows in sample.classes:
        own, counts = points[rows] - middle_of(points[rows]), sample.counts[rows]
        sums = KernelSum(own[:PILOT_ROWS], counts[:PILOT_ROWS], Gaussian())
        logs = np.concatenate(map_pieces(sums.log_sums, [own[span] for span in spans(len(own), 2048)]))[:, 0]
        logs[PILOT_ROWS:] = np.logaddexp(logs[PILOT_ROWS:], np.log(counts[PILOT_ROWS:]))
        ratios.append(logs - np.average(logs, weights=counts))
    return np.concatenate(ratios)


class _Fitted(Mixture):
    settings: AdaptiveParzen

    def __init__(self, settings: AdaptiveParzen, sample: Sample, scales: Floats) -> None:
        """`scales` holds h_j / h."""
        kernel, dimensions, self.scales = KERNELS[settings.kernel], int(sample.numeric.sum()), scales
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
