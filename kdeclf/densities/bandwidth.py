"""Bandwidth rules and option checks that the backends share."""

import math
from collections.abc import Collection
from numbers import Real

import numpy as np

from kdeclf.densities.sample import Sample
from kdeclf.errors import OptionError
from kdeclf.messages.wording import option
from kdeclf.numerics.arrays import NARROWEST, WIDEST

THUMB_RULES = ("scott", "silverman")


def check_bandwidth(backend: str, bandwidth: object, rules: Collection[str]) -> None:
    if isinstance(bandwidth, str) and bandwidth in rules:
        return
    if not isinstance(bandwidth, Real) or not NARROWEST <= float(bandwidth) <= WIDEST:
        given = option("bandwidth", bandwidth)
        raise OptionError(f"{given} does not fit {backend}. Give {', '.join(rules)} or a positive number.")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise OptionError(f"{option(name, value)} is not known. Choose from {', '.join(choices)}.")


def rule_factor(rule: str, rows: float, dimensions: int) -> float:
    """Scott's or Silverman's Gaussian bandwidth for data of unit spread."""
    if rule == "silverman":
        rows *= (dimensions + 2) / 4
    return math.pow(rows, -1 / (dimensions + 4))


def spread(sample: Sample) -> float:
    """Root mean square of the numeric columns' standard deviations; 1 if there is none."""
    values = sample.points[:, sample.numeric]
    shares = sample.counts / sample.counts.sum()
    variances = shares @ np.square(values - shares @ values)
    return max(math.sqrt(variances.mean()), 1e-100) if variances.any() else 1.0


def bandwidth_grid(centre: float, octaves_below: int, octaves_above: int) -> list[float]:
    """Bandwidths to try, a quarter of an octave apart."""
    return [centre * 2 ** (step / 4) for step in range(-4 * octaves_below, 4 * octaves_above + 1)]
