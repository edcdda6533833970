"""Ids, neighbours, the likeliest classes and doubtful labels."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import top_k_accuracy_score

import kdeclf
from kdeclf import KDEClassifier
from tests.support import ROOT, blobs

QUESTIONS = ROOT / "sample_data/questions.csv"
PLAIN = ["--label", "y", "--backend", "parzen", "--bandwidth", 1, "--scale", "none"]


def table(rows=60, classes=3, apart=3):
    points, labels = blobs(rows, 2, classes, apart)
    return pd.DataFrame(points, columns=["a", "b"]).assign(key=[f"{i:04}" for i in range(rows)], y=labels)


def test_neighbours_are_the_nearest_rows_whatever_their_class(run, write):
    train, new = table(), pd.DataFrame(np.random.default_rng(1).normal(size=(20, 2)), columns=["a", "b"])
    assert run("fit", write(train), *PLAIN, "--id", "key", "--json").json["columns"][2]["role"] == "case id"
    out = run("predict", "model.pkl", write(new, "new.csv"), "--neighbours", 3).table
    distances = cdist(new, train[["a", "b"]])
    radius = train[["a", "b"]].var(ddof=0).sum() ** 0.5
    for place, rows in enumerate(distances.argsort(axis=1).T[:3], 1):
        assert list(out[f"neighbour_{place}"]) == list(train.key[rows])
        assert list(out[f"neighbour_{place}_label"].astype(int)) == list(train.y[rows])
        expected = 1 / (1 + distances[np.arange(20), rows] / radius)
        assert out[f"neighbour_{place}_similarity"].astype(float).to_numpy() == pytest.approx(expected, abs=1e-6)


def test_without_ids_a_case_is_its_file_and_line(run, write):
    write('a,y,note\n1,x,"two\nlines"\n2,x,\n', "one.csv")
    write("a,y,note\n\n7,z,\n9,z,\n", "two.csv")
    run("fit", "one.csv", "two.csv", *PLAIN, "--features", "a")
    out = run("predict", "model.pkl", "-", "--neighbours", 5, stdin="a,b\n2.1,0\n,0\n").table.filter(regex=r"_\d$")
    assert out.to_numpy().tolist() == [["one.csv:4", "one.csv:2", "two.csv:3", "two.csv:4", ""], [""] * 5]


@pytest.mark.parametrize(("cell", "says"), [("", "the id is missing"), (" 0003", "is already the id of")])
def test_a_missing_or_repeated_id_names_its_line(run, write, cell, says):
    train = table()
    train.loc[7, "key"] = cell
    error = run("fit", write(train), *PLAIN, "--id", "key", code=1).err
    assert ("line 9" in error, says in error, "line 5" in error) == (True, True, bool(cell))


def test_ties_go_to_the_earlier_row_in_any_batch_and_gaps_are_left_out():
    grid = np.random.default_rng(0).permutation(np.indices((20, 20, 2)).reshape(3, -1).T).astype(float)
    model = KDEClassifier("parzen", bandwidth=1, scale="none").fit(grid, grid[:, 0] > 9, ids=np.arange(800))
    queries = np.vstack([grid + 0.5, [[3, np.nan, 1]]])
    found = model.decide(queries, neighbours=3).filter(regex=r"r_\d$").astype(int).to_numpy()
    assert (found == np.nansum(np.square(queries[:, None] - grid), axis=2).argsort(axis=1, kind="stable")[:, :3]).all()
    assert list(model.decide(queries[5:6], neighbours=3).filter(regex=r"r_\d$").astype(int).iloc[0]) == list(found[5])


def test_neighbours_ignore_what_the_model_ignores():
    points = np.random.default_rng(0).normal(size=(900, 9)) * [1, *[50] * 8]
    labels = points[:, 0] > 0
    found = KDEClassifier().fit(points[:600], labels[:600]).decide(points[600:], neighbours=1)
    assert (found.neighbour_1_label == labels[600:]).mean() > 0.93


@pytest.mark.slow
def test_a_text_finds_itself_and_explain_shows_the_cells(run):
    run("fit", QUESTIONS, "--label", "topic", "--id", "id")
    out = run("predict", "model.pkl", QUESTIONS, "--neighbours", 1, "--keep", "id").table
    assert (list(out.neighbour_1), set(out.neighbour_1_similarity)) == (list(out.id), {"1"})
    words, row = ["explain", "model.pkl", "-", "--row", 1], "question\nforgot my pasword\n"
    first = run(*words, "--json", stdin=row).json["nearest"][0]
    assert (first["id"], first["values"]) == ("Q-004", {"question": "I forgot my password"})
    assert "I forgot my password" in run(*words, stdin=row).out


def test_a_condensed_model_keeps_its_cases_and_a_shared_one_has_none(run, write):
    run("fit", path := write(table()), *PLAIN, "--id", "key", "--max-points", 12)
    assert run("predict", "model.pkl", path, "--neighbours", 1).table.neighbour_1[0] == str(table().key[0])
    run("share", "model.pkl", "-o", "shared.pkl")
    assert run("explain", "shared.pkl", path, "--row", 1, "--json").json["nearest"][0]["id"] is None


@pytest.mark.parametrize("name", ["neighbour_1_label", "top_2_p"])
def test_a_kept_column_never_collides(run, write, name):
    run("fit", write(table()), *PLAIN, "--id", "key")
    words = ["predict", "model.pkl", write(table().assign(**{name: 1})), "--keep-all", "--top", 2, "--neighbours", 1]
    assert "collides" in run(*words, code=1).err


def test_top_classes_and_their_accuracy(run, write):
    run("fit", path := write(rows := table(200, 5, 0.7)), *PLAIN, "--id", "key")
    out = run("predict", "model.pkl", path, "--proba", "--top", 9).table.astype(float)
    chances = out.filter(regex="^p_").to_numpy()
    assert (out.filter(regex=r"top_\d$").to_numpy() == np.argsort(-chances, axis=1)).all()
    assert out.filter(regex="_p$").to_numpy() == pytest.approx(-np.sort(-chances, axis=1))
    found = run("evaluate", "model.pkl", path, "--top", 2, "--json", "--min", "top_accuracy=1", code=3).json
    assert found["top_accuracy"] == pytest.approx(top_k_accuracy_score(rows.y, chances, k=2))
    assert "--top" in run("evaluate", "model.pkl", path, "--min", "top_accuracy=1", code=2).err


def test_cv_writes_each_rows_answer_from_a_model_that_never_saw_it(run, write):
    rows = table(300, 3, 6).astype({"y": str})
    rows.loc[5, "y"], flipped = "", np.arange(10, 300, 12)
    rows.loc[flipped, "y"] = (rows.y[flipped].astype(int).add(1) % 3).astype(str)
    screen = run("cv", write(rows), *PLAIN, "--id", "key", "--keep", "a", "--proba", "-o", "out.csv").out
    out = pd.read_csv("out.csv", dtype={"key": str, "y": str})
    assert list(out) == ["key", "a", "y", "prediction", "p_0", "p_1", "p_2", "fold", "doubt"]
    assert (list(out.key), out.iloc[5, 2:].isna().all()) == (list(rows.key), True)
    assert set(out.doubt.nlargest(25).index) == set(flipped)
    assert 5 < int(screen.split("About ")[1].split()[0]) < 50
    X, tested = rows[["a", "b"]], out.fold == 2
    model = KDEClassifier("parzen", bandwidth=1, scale="none")
    assert model.fit(X[~tested], rows.y[~tested]).predict_proba(X[tested]) == pytest.approx(
        out.filter(regex="^p_")[tested].to_numpy()
    )
    frame = kdeclf.out_of_fold(model, X.set_axis(rows.key), rows.y.replace("", None))
    assert frame.doubt[list(out.key)].to_numpy() == pytest.approx(out.doubt, nan_ok=True)


@pytest.mark.parametrize("name", ["out.parquet", "out.jsonl"])
def test_rows_that_no_fold_tests_have_empty_answers(run, write, name):
    rows = table().assign(day=range(60))
    paths = write(rows[:30], "one.csv"), write(rows[30:].iloc[:, ::-1], "two.csv")
    run("cv", *paths, *PLAIN, "--id", "key", "--time", "day", "--folds", 2, "--keep-all", "-o", name)
    out = pd.read_parquet(name) if name.endswith("parquet") else pd.read_json(name, lines=True, dtype=False)
    assert list(out.key) == list(rows.key)
    assert list(out.fold.fillna(0)) == [0] * 20 + [1] * 20 + [2] * 20
    assert list(out.prediction.isna()) == [True] * 20 + [False] * 40
    assert out.doubt.notna().all()


@pytest.mark.parametrize("structure", ["clock", "units"])
def test_labels_are_doubted_by_all_the_other_rows(run, write, structure):
    rng = np.random.default_rng(0)
    # Each of 60 places has its own label. They are visited in turn, so the past says nothing of the next one.
    place = np.arange(600) // 10 if structure == "clock" else rng.permutation(600) // 10
    rows = pd.DataFrame(rng.normal(size=(60, 3))[place] + rng.normal(0, 0.05, (600, 3)), columns=list("abc"))
    flipped = rng.random(600) < 0.06
    rows["y"] = rng.integers(2, size=60)[place] ^ flipped
    rows["place"] = [f"p{number}" for number in place]
    flags = ["--label", "y", "--backend", "knn", "--k", 5, "--features", "a,b,c,place", "--json", "-o", "out.csv"]
    if structure == "clock":
        rows["day"] = pd.date_range("2021", periods=600)
        flags += ["--time", "day", "--group", "none"]
    assert run("cv", write(rows), *flags).json["accuracy"] < 0.7
    most_doubted = pd.read_csv("out.csv").doubt.nlargest(flipped.sum()).index
    assert flipped[most_doubted].mean() > 0.85


def test_priors_do_not_make_a_rare_class_doubtful(run, write):
    path = write(table())
    run("cv", path, *PLAIN, "--id", "key", "-o", "plain.csv")
    run("cv", path, *PLAIN, "--id", "key", "--priors", "0=0.98,1=0.01,2=0.01", "-o", "priors.csv")
    assert list(pd.read_csv("priors.csv").doubt) == pytest.approx(list(pd.read_csv("plain.csv").doubt), abs=0.02)


def test_cv_refuses_a_collision_and_flags_with_no_file(run, write):
    path = write(table().rename(columns={"key": "fold"}))
    assert "collides" in run("cv", path, *PLAIN, "--keep", "fold", "-o", "out.csv", code=1).err
    assert "-o" in run("cv", path, *PLAIN, "--proba", code=2).err


@pytest.mark.slow
def test_many_classes_show_the_worst(run, write, tmp_path):
    rows = pd.DataFrame({"a": np.arange(200) % 40 * 10.0, "y": [f"c{i % 40}" for i in range(200)]})
    run("fit", write(rows), *PLAIN)
    path = write(rows.replace({"c17": "c31"}), "new.csv")
    lines = [line.split() for line in run("evaluate", "model.pkl", path, "--report", "page.html").out.splitlines()]
    assert (["c31", "c17", "5"] in lines, len(lines) < 45) == (True, True)
    assert lines[lines.index(["Worst", "15", "classes,", "by", "F1"]) + 3][0] == "c31"
    assert "Largest confusions" in (tmp_path / "page.html").read_text()
    assert len(run("evaluate", "model.pkl", path, "--json").json["confusion"]) == 40
