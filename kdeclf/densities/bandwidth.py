"""This file holds the bandwidth rules and the checks of options that the backends share."""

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
    """Raise OptionError unless the bandwidth is one of the `rules` or a number in the allowed range."""
    if isinstance(bandwidth, str) and bandwidth in rules:
        return
    if not isinstance(bandwidth, Real) or not NARROWEST <= float(bandwidth) <= WIDEST:
        given = option("bandwidth", bandwidth)
        raise OptionError(f"{given} does not fit {backend}. Give {', '.join(rules)} or a positive number.")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise OptionError(f"{option(name, value)} is not known. Choose from {', '.join(choices)}.")


def rule_factor(rule: str, rows: float, dimensions: int) -> float:
    """Return Scott's or Silverman's Gaussian bandwidth for data whose standard deviation is one."""
    if rule == "silverman":
        rows *= (dimensions + 2) / 4
    return math.pow(rows, -1 / (dimensions + 4))


def spread(sample: Sample) -> float:
    """Return the root mean square of the numeric columns' standard deviations, or 1 if no such column varies."""
    values = sample.points[:, sample.numeric]
    shares = sample.counts / sample.counts.sum()
    variances = shares @ np.square(values - shares @ values)
    return max(math.sqrt(variances.mean()), 1e-100) if variances.any() else 1.0


def bandwidth_grid(centre: float, octaves_below: int, octaves_above: int) -> list[float]:
    """Return rising bandwidths around `centre`, four to an octave. An octave is a factor of two."""
    return [centre * 2 ** (step / 4) for step in range(-4 * octaves_below, 4 * octaves_above + 1)]
