"""The one call to SciPy's optimiser, which is too slow to import for commands that do not need it."""

from collections.abc import Callable, Sequence

import numpy as np

from kdeclf.numerics.arrays import Floats

Objective = Callable[[Floats], tuple[float, Floats]]
Bounds = Sequence[tuple[float | None, float | None]]


def minimise(
    objective: Objective, start: Floats, steps: int, tolerance: float, bounds: Bounds | None = None
) -> tuple[Floats, float]:
    """L-BFGS on a function that returns its value and gradient; gives the best point and its value."""
    from scipy.optimize import minimize

    # With bounds, the first step is as long as the gradient, so that is scaled to about one.
    first_value, first_gradient = objective(start)
    scale = max(float(np.linalg.norm(first_gradient)), 1.0)
    tolerance *= min(1.0, max(abs(first_value), 1.0) / scale)

    def scaled(point: Floats) -> tuple[float, Floats]:
        value, gradient = (first_value, first_gradient) if np.array_equal(point, start) else objective(point)
        return value / scale, gradient / scale

    options = {"maxiter": steps, "maxfun": steps, "ftol": tolerance, "gtol": 1e-4 / scale}
    found = minimize(scaled, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)  # type: ignore[call-overload]
    return found.x, float(found.fun) * scale
