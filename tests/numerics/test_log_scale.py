import numpy as np
import pandas as pd
import pytest
from scipy.stats import gaussian_kde

import kdeclf
from kdeclf import KDEClassifier

rng = np.random.default_rng(0)
LABELS = np.arange(200) % 2
TABLE = pd.DataFrame({"price": rng.lognormal(LABELS, 1.2), "change": rng.normal(LABELS)})


def log_densities(model, table):
    return model.decide(table, log_density=True).filter(like="logdens").to_numpy()


def test_densities_are_scipys_on_the_logs_with_the_jacobian(tmp_path, heard):
    KDEClassifier("gaussian-kde", scale="log").fit(TABLE, LABELS).save(tmp_path / "model.pkl")
    assert ['leaves "change" on the standard scale' in text for text in heard.warnings] == [True]
    logs, rows = np.array([np.log(TABLE.price), TABLE.change]), TABLE[:30] * 1.7
    at = [np.log(rows.price), rows.change]
    expected = [gaussian_kde(logs[:, label == LABELS]).logpdf(at) - at[0] for label in (0, 1)]
    assert log_densities(kdeclf.load(tmp_path / "model.pkl"), rows) == pytest.approx(np.transpose(expected), abs=1e-9)


@pytest.mark.parametrize("backend", ["gaussian-kde", "parzen", "histogram"])
def test_all_the_mass_lies_above_zero(backend):
    model = KDEClassifier(backend, scale="log", bandwidth=0.4).fit(TABLE[["price"]], LABELS)
    grid = np.geomspace(1e-4, 1e4, 4000)
    densities = np.exp(log_densities(model, pd.DataFrame({"price": grid})))
    assert np.diff(grid) @ (densities[1:] + densities[:-1]) / 2 == pytest.approx([1, 1], abs=0.005)


def test_zero_or_less_has_no_density_and_the_other_columns_decide(heard):
    model = KDEClassifier("gaussian-kde", scale="log").fit(TABLE, LABELS)
    rows = pd.DataFrame({"price": [0, -3, np.nan], "change": 1.5})
    assert np.isneginf(log_densities(model, rows)).tolist() == [[True, True], [True, True], [False, False]]
    assert any("no class has support at 2 rows" in text for text in heard.warnings)
    assert model.predict_proba(rows) == pytest.approx(np.tile(model.predict_proba(rows[2:]), (3, 1)))


def test_a_date_is_not_logged():
    table = pd.DataFrame({"born": pd.Timestamp("1971") + pd.to_timedelta(rng.integers(9000, size=200), "D")})
    logged, plain = (KDEClassifier("knn", k=5, scale=s, dates=["born"]).fit(table, LABELS) for s in ("log", "standard"))
    assert log_densities(logged, table) == pytest.approx(log_densities(plain, table))
