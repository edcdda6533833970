"""The arithmetic between one grid and the next, compiled and in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from kdeclf.densities.boxes.chances import Chances
from kdeclf.numerics import compiled

pytestmark = pytest.mark.skipif(compiled.loops is None, reason="not compiled")


def after_one_grid(classes):
    rng = np.random.default_rng(classes)
    chances = Chances(rng.dirichlet(np.ones(classes)), rng.integers(classes, size=600), rng.random(600))
    cells = rng.integers(8, size=600, dtype=np.uint8)
    chances.multiply(cells, rng.random((len(chances.observed), 8)) + 0.5)
    return [chances.of_true_classes(), chances.drawn_slopes(np.arange(0, 600, 7)), *chances.cell_sums(cells, 8)]


@pytest.mark.parametrize("classes", [2, 3, 12])
def test_the_twins_agree(monkeypatch, classes):
    fast = after_one_grid(classes)
    monkeypatch.setattr(compiled, "loops", None)
    for ours, plain in zip(fast, after_one_grid(classes), strict=True):
        assert_allclose(ours, plain, atol=1e-12)


def test_rows_and_cells_that_do_not_exist_are_refused():
    chances = Chances(np.full(2, 0.5), np.arange(2), np.ones(2))
    cells = np.array([0, 4], np.uint8)
    with pytest.raises(ValueError, match="do not fit together"):
        chances.drawn_slopes(np.array([2]))
    with pytest.raises(ValueError, match="do not fit together"):
        chances.cell_sums(cells, 4)
    with pytest.raises(ValueError, match="do not fit together"):
        chances.multiply(cells, np.ones((1, 4)))
