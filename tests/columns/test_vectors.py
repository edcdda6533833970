import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

import kdeclf
from kdeclf import KDEClassifier
from kdeclf.densities.whitened import WhitenedParzen
from tests.support import sample_of


def embeddings(rows, size=40, seed=0):
    """Three classes under strong noise that the coordinates share."""
    fixed, rng, labels = np.random.default_rng(size), np.random.default_rng(seed), np.arange(rows) % 3
    means, mixing = fixed.normal(size=(3, size)) * 2.5 / size**0.5, fixed.normal(size=(10, size))
    values = means[labels] + rng.normal(size=(rows, size)) + rng.normal(size=(rows, 10)) @ mixing
    return pd.DataFrame({"e": list(values.astype(np.float32)), "y": labels})


def written(frame, spell=lambda cell: json.dumps(cell.tolist())):
    return frame.assign(e=[cell if isinstance(cell, str | None) else spell(cell) for cell in frame.e])


@pytest.mark.slow
@pytest.mark.parametrize("size", [3, 40])
def test_every_spelling_gives_one_answer(run, size):
    frame = embeddings(90, size)
    frame.loc[[0, 7, 9], "e"] = None
    frame.to_parquet("parquet")
    written(frame).to_csv("csv", index=False)
    written(frame, lambda cell: str(cell.tolist()).replace(",", "\n")).to_csv(
        "printed", index=False, sep=";", na_rep="NA"
    )
    written(frame, np.ndarray.tolist).to_json("jsonl", orient="records", lines=True, double_precision=15)
    python = KDEClassifier().fit(frame[["e"]], frame.y)
    expected = python.predict_proba(frame)
    for other in (
        pl.read_parquet("parquet"),
        kdeclf.read_table("csv"),
        pd.read_parquet("parquet", dtype_backend="pyarrow"),
    ):
        np.testing.assert_array_equal(python.predict_proba(other), expected)
    for name in ("parquet", "csv", "printed", "jsonl"):
        assert f"vector (1): e ({size} dimensions)" in run("fit", name, "--label", "y").err
        found = run("predict", "model.pkl", name, "--proba", "--keep", "e").table
        np.testing.assert_allclose(found.filter(like="p_").astype(float), expected, atol=1e-9)
        assert len(found.e[1].split()) == size


@pytest.mark.slow
@pytest.mark.parametrize("size", [4, 40])
@pytest.mark.parametrize("cell", ["[1, 2, 3]", "[{}nan]", "[{}1e99]", "[{}...]", "7", "[{}[1]]", "[{}"])
def test_a_bad_cell_is_named(run, write, size, cell):
    good = written(embeddings(60, size))
    run("fit", write(good), "--label", "y", "--backend", "knn")
    good.loc[1, "e"] = cell.format("0.5, " * (size - 1))
    for words in (["fit", write(good), "--label", "y", "-o", "other"], ["predict", "model.pkl", "table.csv"]):
        assert 'line 3, column "e"' in run(*words, code=1).err
    assert run("predict", "model.pkl", "table.csv", "--on-bad-rows", "skip").table.status[1] == "bad-row"


@pytest.mark.parametrize("size", [5, 40])
@pytest.mark.parametrize(
    "spell",
    [
        list,
        tuple,
        np.atleast_2d,
        lambda cell: tuple(cell.tolist()),
        lambda cell: str(list(cell)),
        lambda cell: np.array_repr(cell, precision=12),
        lambda cell: "{" + ",".join(map(str, cell)) + "}",
    ],
)
def test_a_vector_as_other_programs_print_it(size, spell):
    frame = embeddings(45, size)
    plain, other = frame[["e"]], written(frame, spell)[["e"]]
    expected = (model := KDEClassifier("parzen", bandwidth=3).fit(plain, frame.y)).predict_proba(plain)
    np.testing.assert_allclose(model.predict_proba(other), expected)
    np.testing.assert_allclose(model.predict_proba(other.to_dict("records")[0]), expected[:1])
    np.testing.assert_allclose(model.fit(other, frame.y).predict_proba(plain), expected)


def test_brackets_around_an_amount_make_no_vector():
    owed = pd.DataFrame({"owed": [f"({1000 + 37 * row:,.2f})" for row in range(90)]})
    assert KDEClassifier("knn").fit(owed, np.arange(90) % 2).describe()["columns"][0]["role"] == "numeric"


def test_tags_in_a_frame_are_the_levels_of_its_csv_file():
    tags = pd.DataFrame({"tags": [["a", "b"], ["c"]] * 10})
    model = KDEClassifier("histogram").fit(tags.map(str), [0, 1] * 10)
    assert model.predict(tags).tolist() == [0, 1] * 10


def test_vectors_of_another_encoder_or_none(run, write):
    run("fit", write(written(embeddings(60))), "--label", "y", "--backend", "knn")
    assert "has 41 numbers, where" in run("predict", "model.pkl", write(written(embeddings(9, 41))), code=1).err
    assert 'no column "e"' in run("predict", "model.pkl", write("y\n1\n"), code=1).err


def test_bins_and_tags_are_no_vectors():
    rng = np.random.default_rng(0)
    bins, tags = rng.choice(["[0, 9]", "[10, 19]"], 90), [rng.integers(99, size=2 + n % 3).tolist() for n in range(90)]
    model = KDEClassifier("knn").fit(pd.DataFrame({"bins": bins, "tags": tags}), np.arange(90) % 2)
    assert [column["role"] for column in model.describe()["columns"]] == ["categorical", "id"]


def test_a_named_backend_takes_each_number_as_a_column():
    frame = embeddings(90, 5)
    flat, whole = (
        KDEClassifier("gaussian-kde").fit(X, frame.y).predict_proba(X) for X in (np.vstack(frame.e), frame[["e"]])
    )
    np.testing.assert_allclose(whole, flat, atol=1e-9)


def test_the_density_is_its_formula():
    frame = embeddings(60, 5)
    sample, queries = sample_of(np.vstack(frame.e), frame.y), np.vstack(embeddings(7, 5, 1).e).astype(float)
    density = WhitenedParzen(0.8, pull=0.4).fit(sample)

    def unit(rows):
        return rows / np.linalg.norm(rows, axis=-1, keepdims=True)

    rows, asked = (unit(each @ density.settings.whitening) for each in (sample.points, queries))
    centres = [unit(0.6 * rows[own] + 0.4 * unit(rows[own].mean(axis=0))) for own in sample.classes]
    expected = np.log([np.exp(20 * (asked @ own.T - 1) / 0.64).mean(axis=1) for own in centres]).T
    np.testing.assert_allclose(np.diff(density.log_density(queries)), np.diff(expected), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("axes", [256, 30])
def test_near_logistic_regression_where_that_is_the_truth_and_honest(monkeypatch, axes):
    """The peer sees as many principal axes as the model keeps, and four draws are averaged."""
    monkeypatch.setattr("kdeclf.columns.projection.WIDEST", axes)
    test, gaps = embeddings(1500, seed=1), []
    for train in (embeddings(900, seed=seed) for seed in (0, 2, 3, 4)):
        train.at[5, "e"] = train.e[5] * 1e9
        model = KDEClassifier().fit(train[["e"]], train.y)
        peer = make_pipeline(PCA(min(axes, 40)), LogisticRegression(C=0.1)).fit(np.vstack(train.e[6:]), train.y[6:])
        loss = log_loss(test.y, model.predict_proba(test))
        best = log_loss(test.y, peer.predict_proba(np.vstack(test.e)))
        gaps.append((loss - best, loss - model.describe()["held_out"]["log_loss"]))
    behind, flattered = np.mean(gaps, axis=0)
    # The peer has the true form, so a density may trail it, but by under a tenth of its loss of about 0.34.
    assert behind < 0.03
    # Two standard errors. A row's loss has a deviation of 0.7, over 1,500 test rows and 4 x 900 held-out ones.
    assert abs(flattered) < 2 * 0.7 * (1 / 1500 + 1 / 3600) ** 0.5


@pytest.mark.slow
def test_it_is_one_column_everywhere(run, write):
    frame = embeddings(300).assign(x=np.random.default_rng(0).random(300), id=range(300))
    run("fit", write(written(frame[:270]), "old"), "--label", "y", "--id", "id")
    new = write(written(frame[270:]), "new")
    assert (
        run("predict", "model.pkl", new, "--reasons", 1).table.reason_1.str.fullmatch(r"e=\[.*, \.\.\.\]").mean() > 0.75
    )
    assert [each["name"] for each in run("explain", "model.pkl", new, "--row", 1, "--json").json["features"]] == [
        "e",
        "x",
    ]
    assert list(run("inspect", "model.pkl", "--json", "--report", "page.html").json["importance"]) == ["e", "x"]
    assert run("drift", "model.pkl", new, "--json").json["drifted_columns"] == 0
    drift = run(
        "drift", "model.pkl", write(written(frame.assign(e=frame.e * 3))), "--json", "--report", "page.html"
    ).json
    assert drift["columns"]["e"]["drifted"] and drift["drifted_columns"] == 1 and drift["novel_share"] > 0.9
    for key in ("added", "unchanged"):
        assert run("update", "model.pkl", new, "-o", "model.pkl", "--json").json[key] == 30
    assert run("predict", "model.pkl", new, "--neighbours", 1).table.neighbour_1.astype(int).tolist() == [
        *range(270, 300)
    ]
