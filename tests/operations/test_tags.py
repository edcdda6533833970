"""Several tags a row, through every command and against scikit-learn's figures."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import kdeclf
from kdeclf import KDEClassifier
from kdeclf.columns.tags import found_separator
from kdeclf.tables.cells import TextColumn

pytestmark = pytest.mark.filterwarnings("ignore::kdeclf.KdeclfWarning")
TAGS = ["billing", "delivery", "login"]
WORDS = [["fee", "invoice", "refund"], ["parcel", "courier", "van"], ["password", "locked", "reset"]]


def tickets(rows, seed=0, start=0):
    rng = np.random.default_rng(seed)
    has = rng.random((rows, 3)) < 0.4
    said = has ^ (rng.random((rows, 3)) < 0.04)
    filler = ["please", "help", "today", "my", "about", "thanks", "again", "the", "need", "order"]
    texts = [" ".join([*(rng.choice(WORDS[t]) for t in np.flatnonzero(own)), *rng.choice(filler, 5)]) for own in said]
    tags = [" | ".join(rng.permutation([TAGS[t] for t in np.flatnonzero(own)])) for own in has]
    return pd.DataFrame(
        {"id": start + np.arange(rows), "text": texts, "x": rng.normal(has[:, 0]).round(4), "y": tags}
    ), has


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        ("a b c a|b b|c c|a", "|"),
        ('["a"] ["a","b"] []', "|"),
        ("N/A yes no", None),
        ("Smith,John Smith,Ann Jones,John Jones,Ann", None),
        ("bill bill/late bill/wrong post post/late", None),
        ("[0,10] [10,20]", None),
    ],
)
def test_only_plain_combinations_are_taken_as_tags(cells, separator):
    assert found_separator(TextColumn.of(cells.split() * 20)) == separator


def test_every_command(run, write, tmp_path):
    (train, _), (test, has) = tickets(300), tickets(200, 1, 1000)
    train, test = write(train, "train"), write(test, "test")
    found = run("fit", train, "--label", "y", "--id", "id")
    assert "several tags" in found.err and "no tag" in found.err and "3 tags" in found.err
    flags = ("--proba", "--top", 2, "--neighbours", 1, "--novelty", "--reasons", 1)
    answers = run("predict", "model.pkl", test, *flags).table.fillna("")
    chances, said = answers[[f"p_{tag}" for tag in TAGS]].astype(float), answers.prediction.str.get_dummies("|")[TAGS]
    assert (
        answers.reason_1.str.startswith("text=").mean() > 0.5
        and (answers.top_1 == chances.idxmax(axis=1).str[2:]).all()
    )
    assert answers.reason_1[answers.prediction == "login"].str.contains("=(?:password|locked|reset)").mean() > 0.9
    figures = run("evaluate", "model.pkl", test, "--json", "--min", "intervals.micro_f1.low=0.85").json
    assert [figures[key] for key in ("micro_f1", "macro_f1", "exact_match", "log_loss")] == pytest.approx(
        [
            *(metrics.f1_score(has, said, average=way) for way in ("micro", "macro")),
            metrics.accuracy_score(has, said),
            metrics.log_loss(has.ravel(), chances.to_numpy().ravel()),
        ]
    )
    expected = metrics.average_precision_score(has[:, 2], chances.p_login)
    assert figures["per_class"]["login"]["average_precision"] == pytest.approx(expected)
    assert "exact match" in run("evaluate", "model.pkl", test, "--report", "page.html").out
    keen = run("evaluate", "model.pkl", test, "--json", "--positive", "login", "--threshold", 0).json["per_class"]
    assert keen["login"]["recall"] == 1 and keen["billing"] == figures["per_class"]["billing"]
    run("predict", "model.pkl", test, "--recall", 0.9, "-o", "out.jsonl")
    assert {tag for line in (tmp_path / "out.jsonl").open() for tag in json.loads(line)["prediction"]} == set(TAGS)
    assert "none of 2 columns" in run("drift", "model.pkl", test, "--report", "page.html").out
    assert "holds training rows" in run("inspect", "model.pkl", "--report", "page.html").out
    assert run("explain", "model.pkl", test, "--row", 1).out.startswith(
        f"Row 1 (line 2): {answers.prediction[0].replace('|', ', ')}"
    )
    run("share", "model.pkl", "-o", "shared.pkl")
    assert abs(run("compare", "model.pkl", "shared.pkl", test, "--json").json["difference"]["micro_f1"]["value"]) < 0.05
    assert "Each tag" in run("compare", "model.pkl", "shared.pkl", test).out
    more = tickets(40, 2, 2000)[0].assign(y="Login|urgent")
    found = run("update", "model.pkl", write(more), "--forget", write("7\n", "ids"), "-o", "new.pkl", "--json").json
    assert (found["added"], found["forgotten"], found["new_classes"]) == (40, 1, ["urgent"])
    assert "several tags" in run("predict", "model.pkl", test, "--coverage", 0.9, code=2).err
    assert "not tags" in run("suggest", train, "--label", "y", code=2).err
    assert (
        len(run("fit", train, "--label", "y", "--label-sep", "none", "--backend", "knn", "--json").json["classes"]) > 8
    )


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["gaussian-kde", "parzen", "histogram", "knn"])
def test_cv_under_each_named_backend(run, write, backend):
    words = ("--label", "y", "--label-sep", "|", "--id", "id", "--text", "text", "--backend", backend, "--folds", 2)
    assert 0.8 < run("cv", write(tickets(240)[0]), *words, "--json").json["micro_f1"] < 0.99


def test_python_takes_lists_and_matrices(tmp_path):
    rng = np.random.default_rng(0)
    has = rng.random((200, 3)) < 0.4
    points, lists = rng.normal(has * 4.0), [[TAGS[t] for t in np.flatnonzero(own)] for own in has]
    matrix = pd.DataFrame(has[:, ::-1], columns=TAGS[::-1]).astype(int)
    by_list, by_matrix = (KDEClassifier("gaussian-kde").fit(points, y) for y in (lists, matrix))
    by_matrix.save(tmp_path / "model")
    by_matrix = kdeclf.load(tmp_path / "model")
    assert by_matrix.classes_.tolist() == TAGS[::-1] and by_list.classes_.tolist() == TAGS
    np.testing.assert_allclose(by_list.predict_proba(points), by_matrix.predict_proba(points)[:, ::-1])
    assert by_matrix.score(points, matrix.to_numpy()) == pytest.approx(
        metrics.accuracy_score(matrix, by_matrix.predict(points))
    )
    assert np.mean([ours == own for ours, own in zip(by_list.predict(points), lists, strict=True)]) > 0.85
    assert by_list.decide(points).prediction.tolist() == by_list.predict(points).tolist()
    assert KDEClassifier("knn").fit(points, has).partial_fit(points + 0.1, has).predict(points).shape == has.shape


@pytest.mark.parametrize("name", ["lists.parquet", "lists.jsonl", "lists.csv"])
def test_a_column_of_lists_needs_no_flag(run, write, tmp_path, name):
    table, has = tickets(120)
    lists, path = table.assign(y=[[TAGS[t] for t in np.flatnonzero(own)] for own in has]), tmp_path / name
    writers = {
        "parquet": lists.to_parquet,
        "jsonl": partial(lists.to_json, orient="records", lines=True),
        "csv": partial(lists.to_csv, index=False),
    }
    writers[path.suffix[1:]](path)
    words = ("--label", "y", "--features", "x", "--backend", "histogram", "--json")
    assert run("fit", path, *words).json == run("fit", write(table), *words).json
    assert (
        run("evaluate", "model.pkl", path, "--json").json == run("evaluate", "model.pkl", write(table), "--json").json
    )
