"""Several tags a row, through every command and against scikit-learn's figures."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import kdeclf
from kdeclf import KDEClassifier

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


@pytest.mark.slow
def test_every_command(run, write, tmp_path):
    (train, _), (test, has) = tickets(300), tickets(200, 1, 1000)
    train, test = write(train, "train"), write(test, "test")
    found = run("fit", train, "--label", "y", "--label-sep", "|", "--id", "id")
    assert "no tag" in found.err and "3 tags" in found.err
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
    assert "not tags" in run("suggest", train, "--label", "y", "--label-sep", "|", code=2).err
    assert (
        len(run("fit", train, "--label", "y", "--label-sep", "none", "--backend", "knn", "--json").json["classes"]) > 8
    )


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["gaussian-kde", "parzen", "histogram", "knn"])
def test_cv_under_each_named_backend(run, write, backend):
    words = ("--label", "y", "--label-sep", "|", "--id", "id", "--text", "text", "--backend", backend, "--folds", 2)
    assert 0.8 < run("cv", write(tickets(240)[0]), *words, "--json").json["micro_f1"] < 0.99


def sample(rows=160):
    """A table whose three tags each show in one column, and rows x tags."""
    rng = np.random.default_rng(0)
    has = rng.random((rows, 3)) < 0.4
    table = pd.DataFrame(rng.normal(has * 5.0).round(3), columns=[*"abc"])
    return table.assign(y=["|".join(np.compress(own, TAGS)) for own in has]), has


def test_cv_writes_each_rows_tags_and_doubts_a_wrong_one(run, write, tmp_path):
    table, has = sample()
    has[7] = ~has[7]
    table.loc[7, "y"] = "|".join(np.compress(has[7], TAGS))
    words = (
        "--label",
        "y",
        "--label-sep",
        "|",
        "--backend",
        "gaussian-kde",
        "--folds",
        2,
        "--proba",
        "--novelty",
        "--json",
    )
    figures = run("cv", write(table), *words, "-o", "out.csv").json
    out = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)
    assert out.y.tolist() == table.y.tolist() and out.doubt.argmax() == 7
    np.testing.assert_allclose(out.doubt, np.abs(out[[f"p_{tag}" for tag in TAGS]] - has).max(axis=1), atol=1e-6)
    said = out.prediction.str.get_dummies("|")[TAGS]
    assert figures["micro_f1"] == pytest.approx(metrics.f1_score(has, said, average="micro"))
    assert figures["novel_share"] == (out.status == "novel").mean()
    frame = kdeclf.out_of_fold(KDEClassifier("gaussian-kde"), table[[*"abc"]], has.astype(int), 2)
    assert np.mean([own == np.flatnonzero(row).tolist() for own, row in zip(frame.prediction, has, strict=True)]) > 0.85
    assert frame.y.tolist() == [np.flatnonzero(row).tolist() for row in has]


def test_a_segment_has_the_figures_of_its_rows_alone(run, write):
    table, has = sample()
    run("fit", write(table), "--label", "y", "--label-sep", "|", "--backend", "histogram")
    table = table.assign(part=np.where(has[:, 0], "u", "v"), n=2)
    table.loc[len(table)] = [0, 0, 0, "", "bare", 2]
    words = ("--weight", "n", "--json")
    segments = run("evaluate", "model.pkl", write(table), "--by", "part", *words).json["by"]
    assert "micro F1" in run("evaluate", "model.pkl", write(table), "--by", "part").out.split("worst first")[1]
    alone = run("evaluate", "model.pkl", write(table[table.part == "u"]), *words).json
    assert segments["u"] == {key: alone[key] for key in segments["u"]} and alone["rows"] == 2 * has[:, 0].sum()
    assert next(iter(segments)) != "bare"
    assert (segments["bare"]["micro_f1"], segments["bare"]["exact_match"]) == (
        None,
        1,
    )


@pytest.mark.slow
def test_backends_are_ranked_by_log_loss(run, write):
    words = ("--label", "y", "--label-sep", "|", "--backend", "all", "--folds", 2)
    backends = run("cv", write(sample(60)[0]), *words, "--json").json["backends"]
    losses = [figures["log_loss"] for figures in backends.values()]
    assert len(losses) == 7 and losses == sorted(losses)


def test_a_tag_of_every_row_is_always_answered_and_never_explained(run, write):
    table = sample(80)[0]
    words = ("--label", "y", "--label-sep", "|", "--backend", "histogram", "--json")
    run("fit", write(table), *words, "-o", "plain.pkl")
    path = write(table.assign(y=table.y + "|all"), "all.csv")
    described = run("fit", path, *words).json
    assert described["class_counts"]["all"] == len(table)
    assert described["tags"]["all"]["members"] == []
    assert "always answered" in run("inspect", "model.pkl").out
    with pytest.raises(kdeclf.OptionError, match='every training row had the tag "all"'):
        kdeclf.load("model.pkl").explain(path, 0, positive="all")
    table.loc[0, [*"abc"]] = np.nan
    plain, answers = (
        run("predict", model, write(table), "--proba", "--reasons", 1, "--recall", 0.9).table
        for model in ("plain.pkl", "model.pkl")
    )
    assert (answers.p_all.astype(float) == 1).all() and answers.prediction.str.endswith("all").all()
    assert answers.filter(like="p_").drop(columns="p_all").equals(plain.filter(like="p_"))
    assert set(answers.reason_1[answers.prediction == "billing|all"].str[:2]) == {"a="}
    assert run("cv", path, *words, "--folds", 2).json["per_class"]["all"]["f1"] == 1


def test_a_column_that_gives_a_tag_away_is_warned_of(run, write):
    table, has = tickets(120)
    table = table[["x", "y"]]
    words = ("--label", "y", "--label-sep", "|", "--backend", "histogram")
    assert "away" not in run("fit", write(table), *words).err
    leaky = write(table.assign(desk=np.where(has[:, 2], "accounts", "front")))
    assert '"desk" gives the tag "login" away' in run("fit", leaky, *words).err


def test_naming_a_tag_for_reasons_keeps_the_stored_goal(run, write):
    path = write(sample(60)[0].assign(b=0, c=0))
    run("fit", path, "--label", "y", "--label-sep", "|", "--backend", "histogram", "--threshold", 0)
    answers = run("predict", "model.pkl", path, "--positive", "login", "--reasons", 1).table
    assert set(answers.prediction) == {"|".join(TAGS)}


def test_a_neighbour_without_tags_has_an_empty_label_and_a_bare_matrix_is_compared():
    table, has = sample(60)
    points = table[[*"abc"]]
    model = KDEClassifier("histogram").fit(points, pd.DataFrame(has, columns=TAGS))
    assert model.explain(points, int(has.any(axis=1).argmin()))["nearest"][0]["label"] == ""
    assert kdeclf.compare(model, model, points, has)["new"]["exact_match"] == model.score(points, has) > 0.5


def test_a_new_tag_keeps_its_type():
    table, has = sample(60)
    points, lists = table[[*"abc"]], [np.flatnonzero(row).tolist() for row in has]
    model = KDEClassifier("histogram").fit(points, lists).partial_fit(points + 0.1, [[*own, 7] for own in lists])
    assert model.classes_.tolist() == [0, 1, 2, 7]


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
    # Tags are a finding in one table, and named in the other.
    but_findings = {"findings": None, "model_id": None}
    named = run("fit", write(table), *words, "--label-sep", "|").json
    assert run("fit", path, *words).json | but_findings == named | but_findings
    assert (
        run("evaluate", "model.pkl", path, "--json").json == run("evaluate", "model.pkl", write(table), "--json").json
    )


def test_a_space_may_separate_tags(run, write):
    table, has = tickets(100)
    path = write(table.assign(y=table.y.str.replace(" | ", " ")).drop(columns="text"))
    found = run("fit", path, "--label", "y", "--label-sep", " ", "--backend", "knn", "--json")
    assert [each["rows"] for each in found.json["tags"].values()] == has.sum(axis=0).tolist()
    assert found.json["rows"] == 100 > has.any(axis=1).sum()
