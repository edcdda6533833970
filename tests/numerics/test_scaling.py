import numpy as np
import pytest

from kdeclf.numerics import compiled
from kdeclf.numerics.scaling import Scaler


@pytest.mark.parametrize("loops", [compiled.loops, None], ids=["built", "numpy"])
@pytest.mark.parametrize("kind", ["standard", "robust", "rank", "bounded", "none"])
def test_scaling_follows_its_formula(kind, loops, monkeypatch):
    monkeypatch.setattr(compiled, "loops", loops)
    rng = np.random.default_rng(0)
    rows = 300
    columns = [rng.integers(3, size=rows), rng.lognormal(size=rows), np.ones(rows), rng.integers(2, size=rows)]
    training = np.column_stack([*columns, rng.poisson(3, rows)])
    scaler = Scaler.fit(kind, training, np.ones(rows), np.array([False, True, True, True, True]))
    extremes = np.outer([np.nan, np.inf, -np.inf, 1e200, -1e200], np.ones(5))
    points = np.vstack([training, 10 * rng.normal(size=(50, 5)), extremes])

    expected = ((points - scaler.centres) / scaler.spreads).clip(-1e100, 1e100)
    for column, (values, ranks) in scaler.knots.items():
        expected[:, column] += np.interp(points[:, column], values, ranks)
    expected[~np.isfinite(points)] = np.nan
    np.testing.assert_allclose(scaler.apply(points), expected, rtol=1e-14, atol=1e-14)
