"""Rounds of labelling, and learning from the rows that have no label."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons

import kdeclf
from kdeclf import KDEClassifier
from kdeclf.errors import DataError
from kdeclf.model.model import Model
from kdeclf.reports.summary import suggest_summary
from tests.support import SAMPLES, blobs, frame_of

pytestmark = pytest.mark.filterwarnings("ignore::kdeclf.KdeclfWarning")
TICKETS = pd.read_csv(SAMPLES / "tickets.csv", dtype=str).dropna(subset="message").drop_duplicates("message")
QUESTIONS = TICKETS[["ticket", "message", "team"]].set_axis(["id", "question", "topic"], axis=1)


@pytest.mark.slow
def test_a_sheet_goes_round_and_loses_nothing(run, write, tmp_path):
    path, truth = tmp_path / "sheet.csv", QUESTIONS.set_index("id").topic
    table = pd.concat([QUESTIONS, QUESTIONS[:50].assign(id=QUESTIONS.id[:50] + "x")]).drop(columns="topic")
    table.assign(price="1,50").to_csv(path, sep=";", index=False)
    for labelled in (0, 30, 60):
        found = run("suggest", path, "--label", "topic", "--id", "id", "--rows", 30, "-o", path, "--json").json
        sheet = pd.read_csv(path, sep=";", dtype=str)
        assert sheet.kdeclf_pick.notna().tolist() == [True] * 30 + [False] * (len(table) - 30)
        assert sheet.topic[:30].isna().all() and sheet.topic.count() == found["labelled"] == labelled
        assert sheet.kdeclf_suggestion.notna().all() == bool(labelled) and (found["gain"] is None) == (labelled < 60)
        sheet.loc[:29, "topic"] = truth[sheet.id[:30].str.removesuffix("x")].to_numpy()
        sheet.to_csv(path, sep=";", index=False)
    assert sheet.set_index("id").question.to_dict() == table.set_index("id").question.to_dict()
    assert set(sheet.price) == {"1,50"} and sheet.question[sheet.topic.notna()].is_unique
    run("fit", path, "--label", "topic", "--id", "id")
    scored = run("evaluate", "model.pkl", write(QUESTIONS), "--json").json["accuracy"]
    described = run("inspect", "model.pkl", "--json").json
    assert described["rows"] == 90 and described["held_out"]["accuracy_low"] < scored
    assert [each["name"] for each in described["columns"] if each["role"] == "text"] == ["question"]
    more = sheet[-10:].assign(topic=truth[sheet.id[-10:].str.removesuffix("x")].to_numpy())
    more.to_csv(path, index=False)
    assert run("update", "model.pkl", path, "-o", "model.pkl", "--json").json["added"] == 10


def test_an_error_in_scoring_the_sheet_is_not_hidden(monkeypatch):
    def refuse(*_):
        raise DataError("unreadable")

    monkeypatch.setattr(Model, "queries", refuse)
    with pytest.raises(DataError, match="unreadable"):
        kdeclf.suggest(frame_of(*blobs(30, 2, 2)), "y", backend="histogram")


def test_no_gain_is_not_shown_as_a_loss():
    figures = {"rows": 9, "labelled": 5, "held_out": None, "gain": -1e-7, "picked": 1}
    assert "gained +0.000" in suggest_summary(figures, "sheet.csv")


def test_a_title_is_not_written_over(run, write):
    path = write("Export\n" + QUESTIONS.to_csv(index=False))
    assert "would be lost" in run("suggest", path, "--label", "y", "--skip-rows", 1, "-o", path, code=2).err


def test_the_choice_is_repeatable_and_finds_small_clusters():
    rng = np.random.default_rng(0)
    cluster = rng.choice(8, 800, p=[0.65, *[0.05] * 7])
    table = pd.DataFrame(rng.normal(size=(8, 6))[cluster] * 8 + rng.normal(size=(800, 6)), columns=[*"abcdef"])
    sheet = kdeclf.suggest(table, "y", rows=25)
    assert sheet.equals(kdeclf.suggest(table, "y", rows=25)) and not sheet.equals(
        kdeclf.suggest(table, "y", 25, seed=1)
    )
    assert len(set(cluster[sheet.index[:25]])) == 8


@pytest.mark.slow
def test_unlabelled_rows_help_and_are_never_evidence(tmp_path):
    (points, labels), (test, truth) = (
        make_moons(1000, noise=0.06, random_state=0),
        make_moons(500, noise=0.06, random_state=1),
    )
    given = np.where(np.arange(1000) < 20, labels, None)
    model = KDEClassifier().fit(points, given, ids=range(1000))
    assert (
        model.evaluate(test, truth)["log_loss"]
        < KDEClassifier().fit(points[:20], labels[:20]).evaluate(test, truth)["log_loss"]
    )
    assert model.describe()["held_out"]["rows"] == model.describe()["rows"] == 20
    assert model.decide(test, neighbours=1).neighbour_1.astype(int).max() < 20
    model.save(tmp_path / "model")
    assert points[500, 0].tobytes() in (tmp_path / "model").read_bytes()
    assert model.forget([500]).update_["forgotten"] == 1
    model.save(tmp_path / "model")
    assert points[500, 0].tobytes() not in (tmp_path / "model").read_bytes()


def test_a_class_of_one_row_counts_as_an_error():
    labels = ["a"] * 15 + ["b"] * 15 + [f"rare {n}" for n in range(30)]
    points = np.arange(60.0)[:, None] % 15 / 100 + np.unique(labels, return_inverse=True)[1][:, None] ** 2
    assert KDEClassifier("knn").fit(points, labels).describe()["held_out"]["accuracy"] == pytest.approx(0.5)


def test_cells_that_a_sheet_escaped_keep_their_meaning(run, write):
    rows = pd.DataFrame(
        {"id": [f"=r{n}" for n in range(80)], "via": ["@web", "-no way"] * 40, "y": ["=ve", "\uff1dno"] * 40}
    )
    records = write(rows.assign(y=rows.y[:20]).to_json(orient="records", lines=True), "rows.jsonl")
    sheet = records.with_name("table.csv")
    flags = ("--label", "y", "--id", "id")
    run("suggest", records, *flags, "--rows", 10, "-o", sheet)
    filled = pd.read_csv(sheet)
    assert set(filled.y.dropna()) == {"'=ve", "'\uff1dno"}
    write(filled.assign(y=filled.y.fillna(filled.via.map({"@web": "=ve", "'-no way": "\uff1dno"}))))
    assert run("fit", sheet, *flags, "--backend", "histogram", "--json").json["classes"] == ["=ve", "\uff1dno"]
    found = run("evaluate", "model.pkl", raw := write(rows, "raw.csv"), "--json")
    assert found.json["accuracy"] == 1 and "unseen" not in found.err
    assert run("update", "model.pkl", raw, "-o", "model.pkl", "--json").json["added"] == 0


def test_the_choice_pays_no_heed_to_the_rows_that_test_it():
    """Were it to keep away from them, each would be alone in its cluster, and wrong when it is held out."""
    rng = np.random.default_rng(0)
    cluster = rng.integers(40, size=1200)
    sheet = kdeclf.suggest(pd.DataFrame(rng.normal(size=(40, 8))[cluster] * 20 + rng.normal(size=(1200, 8))), "y", 50)
    drawn, chosen = (cluster[sheet.index[sheet.kdeclf_draw == f"{way} 1"]] for way in ("random", "chosen"))
    assert len(drawn) == 10 and np.isin(drawn, chosen).mean() >= 0.9
