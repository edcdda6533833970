"""The chi-square tail against SciPy's."""

import pytest
from scipy.special import chdtrc

from kdeclf.numerics.probability import chi_square_tail


@pytest.mark.parametrize("freedom", [1, 2, 3, 22, 341])
@pytest.mark.parametrize("statistic", [0.0, 1e-9, 0.7, 30.0, 400.0, 1e6])
def test_it_agrees_with_scipy(statistic, freedom):
    assert chi_square_tail(statistic, freedom) == pytest.approx(chdtrc(freedom, statistic), rel=1e-10, abs=1e-300)
