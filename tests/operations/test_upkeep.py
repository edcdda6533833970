"""Updates as nightly jobs make them: chosen batches, the same table again, and rows that must stay forgotten."""

import copy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from kdeclf import KDEClassifier
from tests.operations.test_update import fit, learn, shop

pytestmark = pytest.mark.filterwarnings("ignore::kdeclf.KdeclfWarning")


def ticks(rows, seed):
    """So few distinct rows that every one recurs."""
    return shop(rows, seed).assign(x=lambda table: np.where(table.x > 0.6, "hi", "lo"))[["kind", "x", "y"]]


@pytest.mark.slow
@pytest.mark.parametrize("by", ["error", "confidence", "class", "time"])
def test_any_batch_gives_the_model_of_a_fit(by):
    old, pool, test = shop(300), shop(600, 1, 300), shop(300, 2)
    model = fit(old, positive="b", recall=0.9)
    chosen = {
        "error": model.predict(pool) != pool.y,
        "confidence": model.predict_proba(pool).max(axis=1) > 0.85,
        "class": pool.y == "a",
        "time": pool.index < 100,
    }[by]
    ours, fresh = learn(model, pool[chosen]), fit(pd.concat([old, pool[chosen]]), positive="b", recall=0.9)
    np.testing.assert_allclose(ours.predict_proba(test), fresh.predict_proba(test), atol=1e-9)
    assert (ours.predict(test) == fresh.predict(test)).all()


@pytest.mark.slow
@pytest.mark.parametrize("make", [ticks, lambda rows, seed: shop(rows, seed).drop(columns="id")])
def test_a_table_is_learned_once(run, write, make):
    first, more, other = make(200, 0), make(50, 1), make(120, 2)
    run("fit", write(first), "--label", "y", "--backend", "histogram")

    def added(*tables):
        return run("update", "model.pkl", write(pd.concat(tables)), "-o", "model.pkl", "--json").json["added"]

    assert [added(first), added(first.sample(frac=1, random_state=0))] == [0, 0]
    assert [added(first, more), added(first, more), added(other), added(other)] == [50, 0, 120, 0]
    assert added(make(30, 3), other) == 30
    assert added(other[60:], make(40, 4)) == 40
    assert added(first.sample(40, random_state=1)) == (40 if make is ticks else 0)


@pytest.mark.slow
def test_forgotten_rows_leave_no_trace_and_stay_out(tmp_path):
    table, test = shop(300), shop(100, 1)
    model = copy.copy(fit(table)).forget([*table.id[:40], "c99999"])
    np.testing.assert_allclose(model.predict_proba(test), fit(table[40:]).predict_proba(test), atol=1e-9)
    model = learn(model, pd.concat([table, shop(2, 2, 99998)]))
    assert [model.update_[key] for key in ("added", "kept_out", "unchanged")] == [1, 41, 260]
    model.save(tmp_path / "model")
    assert not any(each.encode() in (tmp_path / "model").read_bytes() for each in [*table.id[:40], "c99999"])


@pytest.mark.slow
def test_a_model_holds_no_folder_and_no_cell_of_a_column_that_told_nothing(run, tmp_path):
    rng, table = np.random.default_rng(1), shop(300).drop(columns="id")
    table["note"] = [
        " ".join(rng.choice([f"secret{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"], 5)) for _ in range(300)
    ]
    (tmp_path / "payroll").mkdir()
    table.to_csv(tmp_path / "payroll" / "rows.csv", index=False)
    columns = run("fit", "payroll/rows.csv", "--label", "y", "--json").json["columns"]
    assert [each["name"] for each in columns if each.get("informative") is False] == ["note"]
    assert "left out: told nothing" in run("inspect", "model.pkl", "--report", "page.html").out
    held = (tmp_path / "model.pkl").read_bytes()
    assert b"rows.csv" in held and b"payroll" not in held and b"secret" not in held


@pytest.mark.slow
def test_sets_cover_a_rare_class_and_are_never_empty():
    rng = np.random.default_rng(0)
    labels = (rng.random(12000) < 0.05).astype(int)
    points = rng.normal(size=(12000, 2)) + labels[:, None] * 0.7
    model = KDEClassifier().fit(points[:4000], labels[:4000])
    sets = model.decide(points[4000:], coverage=0.9)["set"]
    assert all(map(len, sets))
    for label in (0, 1):
        assert np.mean([label in each for each in sets[labels[4000:] == label]]) > 0.85


NAMED = ("--label", "y", "--id", "id", "--backend", "histogram")


def update(run, *words):
    return run("update", "model.pkl", *words, "-o", "model.pkl", "--json")


def test_every_list_to_forget_counts_and_takes_the_reading_flags(run, write, tmp_path):
    run("fit", write(table := shop(100)), *NAMED)
    with pd.ExcelWriter(tmp_path / "erase.xlsx") as book:
        table[:60].to_excel(book, sheet_name="all", index=False)
        table[:2].to_excel(book, sheet_name="erase", index=False)
    found = update(run, "--forget", "erase.xlsx", "--sheet", "erase", "--forget", write("c00050\n", "more"))
    assert found.json["forgotten"] == 3
    titled = write("Export\n" + shop(20, 1, 100).to_csv(index=False))
    assert update(run, titled, "--skip-rows", 1, "--forget", write("c00060\nc00061\n", "bare")).json["forgotten"] == 2


def test_a_repeated_flag_drops_no_value(run, write):
    table = write(shop(100))
    columns = run("fit", table, *NAMED, "--ignore", "x", "--ignore=z", "--json").json["columns"]
    assert {each["name"] for each in columns if each["role"] == "ignored"} == {"x", "z"}
    assert "'y' and 'kind'" in run("fit", table, *NAMED, "--label", "kind", code=2).err


@pytest.mark.slow
def test_updates_of_one_file_take_turns(run, write, tmp_path):
    run("fit", write(shop(100)), *NAMED)
    command = [sys.executable, "-m", "kdeclf", "update", "model.pkl", "-o", "model.pkl"]
    jobs = [[str(write(shop(30, 1, 100)))], ["--forget", str(write("c00007\n", "ids"))]]
    assert [each.wait() for each in [subprocess.Popen(command + words, cwd=tmp_path) for words in jobs]] == [0, 0]
    assert sum(run("inspect", "model.pkl", "--json").json["class_counts"].values()) == 129


@pytest.mark.slow
@pytest.mark.parametrize(("stray", "rows"), [("2025-12-20", 15), ("9999-12-31", 90)])
def test_stray_dates_stretch_no_period(run, write, stray, rows):
    days = pd.date_range("2024-01-01", periods=300).strftime("%Y-%m-%d").to_list()
    synced = (pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(300 + rows) * 37 % 168, "h")).astype(str)
    table = shop(300 + rows).assign(day=days + [stray] * rows, last_synced=synced)
    period = run("fit", write(table), "--label", "y", "--json").json["period"]
    assert (period["from"], period["to"]) == (days[0], days[-1])


def test_an_update_is_a_fit_of_the_corrected_table(run, write):
    table = shop(90).assign(id=np.arange(1000, 1090).astype(str), n=1, y=["1.1", "1.2", "2"] * 30)
    run("fit", write(table), *NAMED, "--weight", "n", "--priors", "1.1=0.2,1.2=0.6,2=0.2")
    found = update(run, write(table[:2].assign(id=["1000.00", "+1001"]))).json
    assert (found["added"], found["unchanged"]) == (0, 2)
    found = update(run, write(table[table.y == "2"].assign(n=0))).json
    assert (found["replaced"], found["priors"]) == (30, pytest.approx({"1.1": 0.25, "1.2": 0.75}))
    run("fit", write(table), *NAMED)
    assert update(run, write(shop(9).assign(y="1.10"))).json["new_classes"] == ["1.10"]


def test_an_update_tells_of_other_units_and_of_columns_that_it_cannot_use(run, write):
    run("fit", write(shop(200).assign(score=None)), *NAMED)
    new = shop(100, 1, 200)
    found = update(run, write(new.assign(x=new.x * 1000, score=new.x + 1, fresh=new.z)))
    assert 'unlike the training rows. "x"' in found.err
    assert '"score" had been left out' in found.err
    assert 'cells of "fresh", which' in found.err and found.json["stale"]
    alike = shop(40, 2, 300).assign(y="a", score=1, fresh=lambda rows: rows.z)
    assert 'cells of "fresh", which' in update(run, write(alike)).err


def test_a_test_table_is_read_by_the_models_weights_and_ids(run, write):
    run("fit", write(shop(200).assign(n=2)), *NAMED, "--weight", "n")
    test = write(shop(60, 1, 190).assign(n=[1, 9] * 30))
    found = run("evaluate", "model.pkl", test, "--json")
    assert found.json == run("evaluate", "model.pkl", test, "--weight", "n", "--json").json
    assert "10 rows had the id" in found.err
    assert "10 rows had the id" in run("compare", "model.pkl", "model.pkl", test).err


@pytest.mark.parametrize("test", [shop(1, 1, 500), shop(50, 1, 500).assign(y="other")])
def test_a_gate_without_evidence_fails(run, write, test):
    run("fit", write(shop(100)), *NAMED)
    gate = ("--max", "difference.log_loss.low=0")
    assert "undefined" in run("compare", "model.pkl", "model.pkl", write(test), *gate, code=3).err
