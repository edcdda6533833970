"""A shared model holds no row, and a long table's model keeps its upkeep."""

import struct

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

from kdeclf import KDEClassifier, ModelError
from kdeclf.model.container import unpack_array
from kdeclf.model.file import read_model
from kdeclf.training import thinning
from tests.operations.test_update import fit, learn, shop
from tests.support import SAMPLES

pytestmark = pytest.mark.filterwarnings("ignore::kdeclf.KdeclfWarning")


def floats_in(value):
    if isinstance(value, dict) and "bytes" in value:
        yield from unpack_array(value).ravel().astype(float)
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from floats_in(part)
    elif isinstance(value, float):
        yield value


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["auto", "gaussian-kde", "parzen", "histogram", "knn"])
def test_nothing_that_was_planted_is_in_a_shared_file(run, write, tmp_path, backend):
    import joblib

    rng, table = np.random.default_rng(0), shop(300)
    table["note"] = [
        ["wrong bill ", "late parcel "][(y == "a") == (rng.random() < 0.8)] + rng.choice(["today", "again", "sadly"])
        for y in table.y
    ]
    table["at"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(rng.integers(3e7, size=300)), "s")
    table.loc[:3, "note"] += " from Quenby Zarathos qz@example.org"
    table.loc[4:6, "kind"], table.loc[7, "x"], table.loc[20:40, "z"] = "marmalade", 48213.77, np.nan
    table = pd.concat([table, *(table[:8].assign(id=table.id[:8] + str(copy)) for copy in range(6))])
    run(
        "fit",
        write(table, "customers.csv"),
        "--label",
        "y",
        "--id",
        "id",
        "--text",
        "note",
        "--dates",
        "at",
        "--backend",
        backend,
    )
    found = run("share", "model.pkl", "-o", "shared.pkl", "--json").json
    full, shared = ((tmp_path / name).read_bytes().lower() for name in ("model.pkl", "shared.pkl"))
    for secret in (
        b"quenby",
        b"zarathos",
        b"example",
        b"marmalade",
        b"c00007",
        b"customers",
        struct.pack("<d", 48213.77).lower(),
    ):
        assert secret in full and secret not in shared
    days = (table["at"] - pd.Timestamp(0)) / pd.Timedelta("1D")
    stored = np.fromiter(floats_in(joblib.load(tmp_path / "shared.pkl")), float)
    assert not np.isin(np.concatenate([table.x, table.z, days]), stored).any()
    assert read_model(str(tmp_path / "shared.pkl")).sample.counts.min() >= 5
    assert (found["holds_rows"], run("inspect", "model.pkl", "--json").json["holds_rows"]) == (False, True)
    assert found["validation"]["accuracy"] > found["full"]["accuracy"] - 0.1


@pytest.mark.slow
def test_what_a_shared_model_serves_and_refuses(run, write):
    table = SAMPLES / "tickets.csv"
    run("fit", table, "--label", "team", "--positive", "repair", "--recall", 0.9)
    assert "the full model: accuracy" in run("share", "model.pkl", "-o", "s.pkl").err
    answers = run("predict", "s.pkl", table, "--reasons", 1, "--coverage", 0.9, "--novelty").table
    assert (answers.status == "novel").mean() < 0.05
    assert run("compare", "model.pkl", "s.pkl", table, "--json").json["changed_share"] < 0.2
    assert run("drift", "s.pkl", table, "--json").json["drifted_columns"] == 0
    assert "holds no rows" in run("inspect", "s.pkl").out
    assert run("explain", "s.pkl", table, "--row", 1, "--json").json["condensed"]
    assert "shared" in run("update", "s.pkl", table, "-o", "new", code=1).err
    assert "shared" in run("predict", "s.pkl", table, "--neighbours", 1, code=1).err


def test_a_class_that_is_too_small_is_named():
    model = fit(shop(100).assign(y=["a", "b"] * 48 + ["tiny"] * 4), backend="knn")
    with pytest.raises(ModelError, match='"tiny"'):
        model.share()
    assert model.share(min_rows=4).classes_.tolist() == ["a", "b", "tiny"]
    assert model.describe()["holds_rows"]


def test_a_condensed_model_keeps_its_upkeep():
    table, options = shop(400), {"backend": "parzen", "max_points": 40}
    model = learn(fit(table[:300], **options), table[300:]).forget(table.id[:10])
    np.testing.assert_allclose(model.predict_proba(table), fit(table[10:], **options).predict_proba(table), atol=1e-9)
    assert model.decide(table[20:25], neighbours=1).neighbour_1.tolist() == table.id[20:25].tolist()


def test_beyond_the_limit_updates_keep_a_bounded_sample(monkeypatch):
    monkeypatch.setattr(thinning, "MOST_KEPT", 500)
    model, test = KDEClassifier("parzen", max_points=60), shop(1000, 9)
    for night in range(4):
        table = shop(400, night, 400 * night).drop(columns="id")
        model.partial_fit(table.drop(columns="y"), table.y)
    assert len(model._model.rows) < 560 and model.describe()["rows"] == 1600
    assert model.partial_fit(table.drop(columns="y"), table.y).update_["added"] == 0
    assert model.score(test, test.y) > fit(shop(1600), backend="parzen").score(test, test.y) - 0.03
    with pytest.raises(ModelError, match="only a sample"):
        model.decide(test, neighbours=1)


def _with_vectors(filled):
    rng = np.random.default_rng(0)
    vectors, y = rng.normal(size=(80, 3)), np.arange(80) % 2
    cells = [vector if row < filled else None for row, vector in enumerate(vectors)]
    return pd.DataFrame({"x": y + rng.normal(size=80), "v": cells}), y, vectors


def test_columns_of_too_few_cells_are_left_out():
    X, y, _ = _with_vectors(2)
    shared = KDEClassifier("parzen").fit(X.assign(pay=[31337.5, 27182.5] + [np.nan] * 78), y).share()
    assert [each.name for each in shared._model.schema.features] == ["x"]


def test_a_heavy_row_is_no_centre():
    X, y, vectors = _with_vectors(80)
    shared = KDEClassifier("parzen").fit(X, y, sample_weight=[10_000] + [1] * 79).share()._model
    (own,) = (places for feature, places in shared.schema.placed if feature.role == "vector")
    heaviest = shared.sample.points[shared.sample.counts.argmax(), own]
    assert np.abs(heaviest - vectors[0]).max() > 0.2


def test_a_rare_value_does_not_shift_a_common_one():
    X = pd.DataFrame({"x": np.arange(200.0) % 37, "cars": [1, 2] * 99 + [2, 9]})
    shared = KDEClassifier("parzen").fit(X, X["x"] > 18).share()
    assert shared.drift(X)["drifted_columns"] == 0


@pytest.mark.slow
def test_a_shared_histogram_answers_rows_below_its_lowest_centre():
    X, y = load_breast_cancer(return_X_y=True)
    shared = KDEClassifier("histogram", naive=True).fit(X[114:], y[114:]).share()
    assert shared.score(X[:114], y[:114]) > 0.75  # The commoner class is 0.4 of these rows.


@pytest.mark.slow
def test_a_shared_model_does_not_warn_of_blanks_that_its_training_rows_had(heard):
    table = pd.read_csv(SAMPLES / "mortgages.csv")
    shared = KDEClassifier("parzen").fit(table.drop(columns="refused"), table.refused).share()
    assert table.married.isna().any()
    assert "missing-cells" not in [each["code"] for each in shared.evaluate(table, table.refused)["warnings"]]
