"""An updated model against a fresh fit, and what a forgotten row leaves behind."""

import copy

import numpy as np
import pandas as pd
import pytest

import kdeclf
from kdeclf import KDEClassifier, ModelError, OptionError
from kdeclf.rows.split import RowKind
from tests.formats import FORMATS
from tests.support import ROOT, SAMPLES, TEST, TRAIN, blobs

pytestmark = pytest.mark.filterwarnings("ignore::kdeclf.KdeclfWarning")
QUESTIONS = pd.read_csv(SAMPLES / "questions.csv")


def shop(rows, seed=0, start=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    kind = np.where(rng.random(rows) < 0.3, np.array(["tea", "jam"])[y], rng.choice(["tea", "jam", "oil"], rows))
    table = pd.DataFrame({"id": [f"c{start + i:05}" for i in range(rows)], "kind": kind, "y": np.array(["a", "b"])[y]})
    return table.assign(x=rng.normal(1.2 * y).round(5), z=rng.normal(size=rows).round(5))


def fit(table, **options):
    return KDEClassifier(**options).fit(table.drop(columns="y"), table.y, ids="id")


def learn(model, table):
    return copy.copy(model).partial_fit(table.drop(columns="y"), table.y)


@pytest.fixture(scope="module")
def auto():
    return fit(shop(600))


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", ["gaussian-kde --bandwidth 0.5", "parzen --bandwidth 0.5", "histogram --bandwidth 1", "knn --k 7"]
)
def test_a_named_backend_equals_a_fresh_fit(run, write, flags):
    old, new = shop(150).assign(w=0.5), shop(60, 1, 130).assign(w=1.25)
    new.loc[30:, "kind"], new.loc[50:, "y"], new.loc[:9, "x"] = "gin", "c", np.nan
    flags = ["--label", "y", "--id", "id", "--weight", "w", "--scale", "none", "--backend", *flags.split()]
    run("fit", write(old), *flags)
    found = run("update", "model.pkl", write(new), "--forget", write("c00003\nc00140\n", "ids"), "-o", "new", "--json")
    assert [found.json[key] for key in ("added", "replaced", "forgotten", "new_classes")] == [40, 19, 2, ["c"]]
    both = pd.concat([old[:130], new])
    run("fit", write(both[~both.id.isin(["c00003", "c00140"])]), *flags)
    ours, fresh = (run("predict", path, write(new), "--proba").table for path in ("new", "model.pkl"))
    np.testing.assert_allclose(*(each.filter(like="p_").astype(float) for each in (ours, fresh)), atol=1e-9)
    assert found.json["held_out"] == pytest.approx(run("inspect", "model.pkl", "--json").json["held_out"])


@pytest.mark.slow
@pytest.mark.parametrize("encode", [FORMATS["parquet"], lambda table: table.to_csv(sep=";", decimal=",", index=False)])
def test_running_it_twice_changes_nothing(run, write, tmp_path, auto, encode):
    auto.save("model.pkl")
    table, files = write(encode(shop(40, 1, 590)), "new"), []
    for expected in ([30, 10, 0], [0, 0, 40]):
        found = run("update", "model.pkl", table, "-o", "model.pkl", "--json").json
        assert [found[key] for key in ("added", "replaced", "unchanged")] == expected
        files.append((tmp_path / "model.pkl").read_bytes())
    assert files[0] == files[1]
    assert found["class_counts"] == pd.concat([shop(600)[:590], shop(40, 1, 590)]).y.value_counts().to_dict()


def test_a_failure_leaves_the_model_whole(run, write, tmp_path, auto):
    auto.save("model.pkl")
    before, new = (tmp_path / "model.pkl").read_bytes(), shop(5, 1, 700).astype(object)
    for table, cause in [
        (new.assign(x=[1, 2, "thre", 4, 5]), 'line 4, column "x"'),
        (new.assign(id="same"), "already the id"),
        (new.drop(columns="id"), 'no column "id"'),
    ]:
        assert cause in run("update", "model.pkl", write(table), "-o", "model.pkl", code=1).err
    everyone = write(shop(600).query("y == 'a'"))
    assert "only one class" in run("update", "model.pkl", "--forget", everyone, "-o", "model.pkl", code=1).err
    assert (tmp_path / "model.pkl").read_bytes() == before


def test_an_update_warns_of_a_column_that_gives_the_label_away(run, write):
    table = shop(100)
    assert "away" not in run("fit", write(table), "--label", "y", "--id", "id", "--backend", "histogram").err
    leaky = write(table.assign(kind=table.y.map({"a": "tea", "b": "jam"})))
    assert '"kind" gives the label away' in run("update", "model.pkl", leaky, "-o", "new").err


def test_an_update_without_a_split_dates_constant_year_is_an_error(run, write):
    days = pd.date_range("2024-01-01", periods=240)
    table = shop(240).assign(year=days.year, month=days.month, day=days.day)
    found = run("fit", write(table[:200]), "--label", "y", "--id", "id", "--backend", "histogram", "--json").json
    roles = {column["name"]: column["role"] for column in found["columns"]}
    assert (found["validation"]["time"], roles["year"]) == ("year", "constant")
    assert run("update", "model.pkl", write(table[200:]), "-o", "new", "--json").json["added"] == 40
    yearless = write(table[200:].drop(columns="year"))
    assert 'no column "year"' in run("update", "model.pkl", yearless, "-o", "new", code=1).err


def test_a_new_level_is_learned(auto):
    new = learn(auto, shop(60, 1, 600).assign(kind="gin", y="b"))
    assert new.update_["new_levels"] == {"kind": ["gin"]}
    test = shop(300, 2).assign(kind="gin").drop(columns="y")
    assert (auto.predict(test) == "b").mean() < 0.65 < 0.8 < (new.predict(test) == "b").mean()


def test_a_new_class_is_learned(auto):
    new = learn(auto, rows := shop(40, 1, 600).assign(z=lambda table: table.z + 9, y="c"))
    assert (list(new.classes_), new.update_["searched"]) == (["a", "b", "c"], True)
    assert (new.predict(rows.drop(columns="y").assign(x=0.5)) == "c").all()


@pytest.mark.slow
def test_new_words_are_learned():
    model, topic = KDEClassifier().fit(QUESTIONS[["question"]], QUESTIONS.topic), QUESTIONS.topic[0]
    texts = pd.DataFrame({"question": [f"{each} zorblax quuxify" for each in ("my", "the", "a", "why", "is", "no")]})
    model.partial_fit(texts, [topic] * 6)
    assert model.update_["new_words"]["question"] >= 2
    answer = model.decide(pd.DataFrame({"question": ["quuxify zorblax"]}), neighbours=1).iloc[0]
    assert (answer.prediction, answer.neighbour_1_label) == (topic, topic)


@pytest.mark.slow
def test_held_out_scores_follow_many_new_rows():
    def ring(rows, seed):
        points = np.random.default_rng(seed).normal(size=(rows, 2))
        return points, np.sin(4 * points[:, 0]) * np.sin(4 * points[:, 1]) > 0

    model = KDEClassifier().fit(*ring(400, 0))
    before = model.score(*ring(3000, 2))
    after = model.partial_fit(*ring(2000, 1)).score(*ring(3000, 2))
    assert after > before + 0.04
    assert model.update_["held_out"]["accuracy"] == pytest.approx(after, abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.1, 0.6])
def test_new_rows_with_random_labels_are_held_out_at_chance(share):
    rng = np.random.default_rng(0)
    words = np.array([f"w{number}x" for number in range(3000)])
    texts = pd.DataFrame({"text": [" ".join(rng.choice(words, 6)) for _ in range(1500)]})
    labels, old = rng.integers(2, size=1500), int(1500 * (1 - share))
    texts.loc[: old - 1, "text"] += np.array([" left", " right"])[labels[:old]]
    model = KDEClassifier(text="text").fit(texts[:old], labels[:old]).partial_fit(texts[old:], labels[old:])
    assert model.update_["held_out"]["accuracy"] == pytest.approx(1 - share / 2, abs=0.02)


@pytest.mark.slow
def test_later_rows_move_the_period_on():
    table = shop(700).assign(at=pd.date_range("2024-01-01", periods=700, freq="7h"))
    model = fit(table[:620])
    new = learn(model, table[620:]).update_
    assert new["period"]["to"] == table["at"].iloc[-1].isoformat()
    assert new["held_out_later"]["rows"] > model.describe()["held_out_later"]["rows"]


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["auto", "parzen"])
def test_nothing_of_a_forgotten_row_is_in_the_file(run, write, tmp_path, backend):
    table = shop(300).assign(note=np.resize(QUESTIONS.question, 300), at=pd.date_range("2024-01-01", periods=300))
    table["note"] += " " + table.y.map({"a": "please", "b": "thanks"})
    for row in (298, 299):
        table.loc[row, ["id", "kind", "x", "note"]] = f"secret{row}", "Absinthe", 98765.4321, "Wojciechowski wrote"
    run("fit", write(table), "--label", "y", "--id", "id", "--backend", backend)
    traces = [b"secret29", b"bsinthe", np.float64(98765.4321).tobytes()]
    traces += [b"jci", np.float64(20022).tobytes()] * (backend == "auto")
    assert [trace for trace in traces if trace not in (tmp_path / "model.pkl").read_bytes()] == []
    found = run(
        "update", "model.pkl", "--forget", "-", "-o", "model.pkl", "--json", stdin="secret298\r\nsecret299\nx\n"
    )
    assert (found.json["rows"], found.json["unknown_ids"], found.json["searched"]) == (298, ["x"], True)
    traces.append(b"2024-10-26")  # A date is stored as its number of days, and must not stay in writing either.
    assert [trace for trace in traces if trace in (tmp_path / "model.pkl").read_bytes()] == []
    run("predict", "model.pkl", write(table), "--neighbours", 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ids", "forgotten"),
    [("", 0), ("id\n", 0), ("c00001", 1), ("\ufeffID\r\nc00001\r\n\r\nc00002 \r\n", 2), ("why;id\nasked;c00001\n", 1)],
)
def test_lists_of_ids_as_people_save_them(run, write, auto, ids, forgotten):
    auto.save("model.pkl")
    found = run("update", "model.pkl", "--forget", write(ids), "-o", "new", "--json").json
    assert (found["forgotten"], found["unknown_ids"]) == (forgotten, [])


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMATS)
def test_ids_in_every_format(run, write, auto, name):
    auto.save("model.pkl")
    ids = write(FORMATS[name](shop(2)), "ids")
    assert run("update", "model.pkl", "--forget", ids, "-o", "new", "--json").json["forgotten"] == 2


@pytest.mark.slow
def test_refusals_give_the_reason(run, write, fitted):
    run("fit", TRAIN, "--label", "y", "--max-points", 30, "-o", "small")
    assert run("update", "small", TEST, "-o", "new", "--json").json["points"] == 30
    assert "no ids" in run("update", fitted("knn"), "--forget", write("1\n"), "-o", "new", code=1).err
    assert "nothing to update" in run("update", "small", "-o", "new", code=2).err
    with pytest.raises(ModelError, match="earlier release"):
        kdeclf.load(min((ROOT / "tests/compatibility").rglob("*knn*.pkl"))).forget("a")


def test_python_takes_ids_and_labels_in_their_own_types():
    points, labels = blobs(90)
    model = KDEClassifier("knn").partial_fit(points[labels < 2], labels[labels < 2], ids=np.flatnonzero(labels < 2))
    with pytest.raises(OptionError, match="fitted with ids"):
        model.partial_fit(points, labels)
    model.partial_fit(points, labels, ids=range(90))
    assert (model.classes_.tolist(), model.update_["added"]) == ([0, 1, 2], (labels == 2).sum())
    assert model.forget(np.flatnonzero(labels == 0)).forget([np.argmin(labels), 1000]).classes_.tolist() == [1, 2]
    assert model.update_["unknown_ids"] == ["0", "1000"]


@pytest.mark.slow
@pytest.mark.parametrize("start", [0, 900], ids=["replaced", "added"])
def test_sets_still_cover_after_rows_that_contradict_the_model(start):
    def clear(rows, seed, start=0):
        return shop(rows, seed, start).assign(x=lambda table: table.x + 4 * (table.y == "b"))

    changed = clear(900, 0, start)[:60].assign(y=lambda rows: rows.y.map({"a": "b", "b": "a"}))
    model, fresh = learn(fit(clear(900, 0)), changed), clear(1500, 1)
    assert model.update_["searched"]
    assert model.evaluate(fresh, fresh.y, coverage=0.9)["coverage"] > 0.87


@pytest.mark.slow
def test_a_rolling_window_keeps_held_out_scores():
    table = shop(700).assign(at=pd.date_range("2024", periods=700, freq="D"))
    model = fit(table[:300])
    for start in range(300, 700, 50):
        model = learn(model, table[start : start + 50]).forget(table.id[start - 300 : start - 250])
        assert model.describe()["held_out"]["rows"] >= 50


@pytest.mark.slow
def test_ids_levels_and_times_in_another_type_are_the_same(run, write):
    table = shop(200).assign(id=range(200), code=["007", "12"] * 100, at=pd.date_range("2024", periods=200, freq="7h"))
    run("fit", write(table), "--label", "y", "--id", "id", "--categorical", "code")
    table.astype({"id": float, "code": int}).to_parquet("typed")
    assert run("update", "model.pkl", "typed", "-o", "new", "--json").json["unchanged"] == 200
    assert kdeclf.load("model.pkl").forget([7, None]).update_["forgotten"] == 1


@pytest.mark.parametrize("new", [["1.10", "1.10"], ["2.0", "2"]])
def test_a_version_or_a_second_spelling_beside_the_first_is_a_new_level(new):
    model = fit(shop(100).assign(version=["1.1", "2"] * 50), backend="knn", categorical=["version"])
    assert learn(model, shop(20, 1, 100).assign(version=new * 10)).update_["new_levels"] == {"version": new[:1]}


def test_python_reads_the_weights_column_and_a_path(run, write):
    table = shop(100).assign(w=lambda rows: np.where(rows.y == "a", 5, 1))
    run("fit", path := write(table), "--label", "y", "--id", "id", "--weight", "w", "--backend", "knn")
    model = kdeclf.load("model.pkl")
    assert learn(model, table).update_["unchanged"] == model.partial_fit(path, "y").update_["unchanged"] == 100
    assert list(model.partial_fit(write(shop(9, 1, 100).assign(w=1, y="c")), "y").classes_) == ["a", "b", "c"]


def test_options_that_name_a_lost_class_are_the_reason():
    table = shop(90).assign(y=[*"abc"] * 30)
    with pytest.raises(ModelError, match=r'fitted with .* "c"'):
        fit(table, backend="knn", positive="c", recall=0.5).forget(table.id[2::3])


def test_many_new_rows_of_one_class_leave_the_other_its_scores(auto):
    model = learn(auto, shop(800, 1, 600).query("y == 'a'"))
    held = model._model.head.blend_for(RowKind.FAMILIAR).holdout
    np.testing.assert_allclose(np.bincount(held.labels, held.counts) / held.counts.sum(), model._model.head.priors)
    fresh = shop(4000, 2)
    weights = np.where(fresh.y == "a", *model._model.head.priors)
    delivered = model.evaluate(fresh, fresh.y, weights)["log_loss"]
    assert model.describe()["held_out"]["log_loss"] == pytest.approx(delivered, abs=0.05)


def repeating(rows, noise, seed, start=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"id": range(start, start + rows), "c": rng.choice([*"pq"], rows), "d": rng.choice([*"uv"], rows)}
    )
    return table.assign(y=np.where((table.c == "p") ^ (rng.random(rows) < noise), "a", "b"))


@pytest.mark.slow
def test_one_corrected_copy_moves_only_its_own_share_of_a_score():
    model = fit(table := repeating(400, 0.08, 0))
    before = model.describe()["held_out"]["accuracy"]
    for row in range(6):
        after = learn(model, table[row : row + 1].replace({"y": {"a": "b", "b": "a"}})).describe()["held_out"]
        assert abs(after["accuracy"] - before) == pytest.approx(1 / 400)


def test_many_rows_that_recur_by_nature_renew_the_scores():
    model = learn(fit(repeating(200, 0.3, 0)), repeating(2000, 0.05, 1, 200))
    assert model.describe()["held_out"]["accuracy"] > 0.9


def test_a_files_new_class_is_a_number_if_the_old_ones_are(write):
    model = fit(shop(60).assign(y=[0, 1] * 30), backend="knn")
    assert model.partial_fit(write(shop(9, 1, 60).assign(y=2)), "y").classes_.tolist() == [0, 1, 2]
