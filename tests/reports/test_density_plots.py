import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import gaussian_kde

from kdeclf.model.file import read_model
from kdeclf.reports.model_plots import density_plot


def test_a_named_backend_is_drawn_with_its_own_bandwidth(run, write, monkeypatch):
    rng, labels, axes = np.random.default_rng(0), np.arange(120) % 2, Figure().subplots()
    monkeypatch.setattr("kdeclf.reports.model_plots.plot", lambda title, caption, draw, size: draw(axes))
    table = pd.DataFrame({"a": rng.normal(labels), "b": rng.normal(size=120), "y": labels})
    for bandwidth in (0.05, 2):
        run("fit", write(table), "--label", "y", "--backend", "gaussian-kde", "--bandwidth", bandwidth)
        density_plot(read_model("model.pkl"), "a")
        for label in (0, 1):
            grid, drawn = axes.lines[label - 2].get_data()
            assert drawn == pytest.approx(gaussian_kde(table.a[labels == label], bandwidth)(grid), abs=1e-9)
