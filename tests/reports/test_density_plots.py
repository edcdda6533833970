import numpy as np
import pandas as pd
import pytest
from scipy.stats import gaussian_kde

from kdeclf.model.file import read_model
from kdeclf.reports.axes import axis_of
from kdeclf.reports.model_plots import density_plot, marginal_densities


def test_a_named_backend_is_drawn_with_its_own_bandwidth(run, write):
    rng, labels, plots = np.random.default_rng(0), np.arange(120) % 2, []
    table = pd.DataFrame({"a": rng.normal(labels), "b": rng.normal(size=120), "y": labels})
    for bandwidth in (0.05, 2):
        run("fit", write(table), "--label", "y", "--backend", "gaussian-kde", "--bandwidth", bandwidth)
        model = read_model("model.pkl")
        grid, densities = marginal_densities(model, *axis_of(model, "a"))
        expected = [gaussian_kde(table.a[labels == label], bandwidth)(grid) for label in (0, 1)]
        assert densities == pytest.approx(np.transpose(expected), abs=1e-9)
        plots.append(density_plot(model, "a"))
    assert plots[0] != plots[1]
