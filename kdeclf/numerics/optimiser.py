"""This file minimises by L-BFGS within bounds (Nocedal and Wright, Numerical Optimization, algorithms 7.4 and 7.5).

A coordinate that presses on its bound is held there, and the others take a quasi-Newton step, which is then clipped.
SciPy has such an optimiser, but importing it takes longer than all the descents of a small fit.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kdeclf.numerics.arrays import Floats

Objective = Callable[[Floats], tuple[float, Floats]]
Bounds = Sequence[tuple[float | None, float | None]]

MEMORY = 10
"""The curvature is estimated from this many of the latest steps."""
FLAT = 1e-4
"""The descent ends where no free coordinate has a steeper slope than this."""
ENOUGH_FALL = 1e-3
"""A step must gain this share of what the slope at its start promised."""
STILL_STEEP = 0.9
"""A step is too short if this share of the slope is left at its end."""
MOST_TRIALS = 20
"""A search along one direction tries at most this many lengths."""


@dataclass(frozen=True)
class _Place:
    """A place is a point, with the objective's value and gradient there."""

    point: Floats
    value: float
    gradient: Floats


class _Landscape:
    """A landscape is an objective within bounds, which counts how often it is evaluated."""

    def __init__(self, objective: Objective, bounds: Bounds) -> None:
        self._objective = objective
        self._lows = np.array([-np.inf if low is None else low for low, _ in bounds])
        self._highs = np.array([np.inf if high is None else high for _, high in bounds])
        self.evaluations = 0

    def at(self, point: Floats) -> _Place:
        """Return the place within the bounds that is nearest to this point."""
        self.evaluations += 1
        inside = np.minimum(np.maximum(point, self._lows), self._highs)
        return _Place(inside, *self._objective(inside))

    def free(self, place: _Place) -> Floats:
        """Return 0 for each coordinate that the descent would push beyond its bound, and 1 for the others."""
        ahead = np.where(place.gradient > 0, self._lows, self._highs)
        return np.not_equal(place.point, ahead).astype(float)


def minimise(
    objective: Objective, start: Floats, steps: int, tolerance: float, bounds: Bounds | None = None
) -> tuple[Floats, float]:
    """Return the best point that was found, and its value. The objective returns its value and its gradient.

    The descent ends after about `steps` evaluations, or once a step gains less than `tolerance` times the value.
    """
    landscape = _Landscape(objective, bounds or [(None, None)])
    here = landscape.at(start)
    # Nothing is known of the curvature yet, so the first step has a length of at most one.
    first_slope = max(float(np.linalg.norm(here.gradient)), 1.0)
    tolerance *= min(1.0, max(abs(here.value), 1.0) / first_slope)
    history = deque[tuple[Floats, Floats]](maxlen=MEMORY)
    while landscape.evaluations <= steps:
        free = landscape.free(here)
        gradient = here.gradient * free
        if np.abs(gradient).max(initial=0) <= FLAT:
            break
        step = _newton_step(gradient, free, history, 1 / first_slope)
        there = _search_along(landscape, here, step)
        if there is here and history:
            # Clipping can turn the step uphill, which it never does to a step along the gradient.
            history.clear()
            continue
        history.append((there.point - here.point, there.gradient - here.gradient))
        gain = here.value - there.value
        here = there
        if gain <= tolerance * max(abs(here.value), first_slope):
            break
    return here.point, float(here.value)


def _newton_step(gradient: Floats, free: Floats, history: Sequence[tuple[Floats, Floats]], rate: float) -> Floats:
    """Return -H^-1 gradient in the free coordinates. H is estimated from past moves and the changes in the gradient.

    Without any that curve upward, H^-1 is `rate`.
    """
    step: Floats = -gradient
    used: list[tuple[Floats, Floats, float, float]] = []
    for whole_move, whole_change in reversed(history):
        move: Floats = whole_move * free
        change: Floats = whole_change * free
        curvature = float(move @ change)
        steepness = float(change @ change)
        if curvature <= 1e-12 * steepness or not steepness:
            continue
        if not used:
            rate = curvature / steepness
        share = float(move @ step) / curvature
        step -= share * change
        used.append((move, change, curvature, share))
    step *= rate
    for move, change, curvature, share in reversed(used):
        step += (share - float(change @ step) / curvature) * move
    return step


def _search_along(landscape: _Landscape, here: _Place, step: Floats) -> _Place:
    """Return a lower place at some multiple of the step, or `here` if none was found."""
    best = here
    length = 1.0
    for _ in range(MOST_TRIALS):
        there = landscape.at(here.point + length * step)
        move = there.point - here.point
        slope = float(here.gradient @ move)
        last_slope = float(there.gradient @ move)
        rise = there.value - here.value
        if rise <= ENOUGH_FALL * slope and there.value < best.value:
            best = there
            if length < 1 or last_slope >= STILL_STEEP * slope:
                break
            length *= 4
        elif best is here and slope < 0:
            length *= _lowest_share(slope, last_slope, rise)
        else:
            break
    return best


def _lowest_share(slope: float, last_slope: float, rise: float) -> float:
    """Return the share of a failed step at which a cubic with these slopes at its ends, and this rise, is lowest."""
    square = 3 * rise - 2 * slope - last_slope
    cube = slope + last_slope - 2 * rise
    divisor = square + max(square * square - 3 * cube * slope, 0.0) ** 0.5
    return min(max(-slope / divisor, 0.05), 0.7) if divisor > 0 else 0.5
