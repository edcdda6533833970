import numpy as np
import pytest

from kdeclf import KDEClassifier
from tests.support import frame_of


def herd(seed, day):
    """Six readings of each of 70 cows. A cow is always lame or always sound, which each reading hints at."""
    cow = np.arange(70).repeat(6)
    lame = np.random.default_rng(seed).integers(2, size=70)[cow]
    readings = np.random.default_rng([seed, day]).normal(size=(len(cow), 2)) + 1.7 * lame[:, None]
    return frame_of(readings, lame).assign(cow=[f"cow{number}" for number in cow])


@pytest.mark.slow
def test_keys_that_name_others_are_warned_of(heard):
    table = herd(0, 0)
    model = KDEClassifier().fit(table.drop(columns="y"), table.y)

    def codes(rows):
        return [each["code"] for each in model.evaluate(rows, rows.y)["warnings"]]

    assert not any("reused-keys" in codes(herd(0, day)) for day in range(1, 6))
    others = herd(1, 0)
    assert "reused-keys" in codes(others)
    for cells in ("new " + others.cow, None):
        assert "reused-keys" not in codes(others.assign(cow=cells))
        assert model.score(others.assign(cow=cells), others.y) > 0.8


@pytest.mark.slow
def test_the_cells_overrule_a_number_that_a_new_herd_uses_again():
    table, again, others = (herd(*draw).assign(cow=np.arange(1, 71).repeat(6)) for draw in [(0, 0), (0, 1), (1, 0)])
    model = KDEClassifier().fit(table.drop(columns="y"), table.y)
    without_key = KDEClassifier(ignore=["cow"]).fit(table.drop(columns="y"), table.y)
    # The key alone would be right half the time. Rows whose cells are unclear still follow it.
    assert model.score(others, others.y) > 0.75
    assert model.score(again, again.y) > without_key.score(again, again.y) + 0.05
    assert "reused-keys" in [each["code"] for each in model.evaluate(others, others.y)["warnings"]]
