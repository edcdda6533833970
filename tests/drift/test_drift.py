import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import kdeclf
from kdeclf import KDEClassifier
from tests.compatibility.make import HERE
from tests.support import PENGUINS, SAMPLES


def loans(rows, seed=0, year=2023):
    rng = np.random.default_rng(seed)
    income = rng.lognormal(10.5, 0.5, rows).round()
    return pd.DataFrame(
        {
            "income": income,
            "age": rng.integers(18, 80, rows),
            "arrears": (rng.random(rows) < 0.08) * rng.lognormal(5, 0.5, rows).round(),
            "score": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(600, 50, rows).round()),
            "home": rng.choice(["own", "rent", "other"], rows, p=[0.5, 0.4, 0.1]),
            "day": pd.Timestamp(str(year)) + pd.to_timedelta(rng.integers(365 if year == 2023 else 1, size=rows), "D"),
            "y": np.log(income) + rng.normal(0, 0.4, rows) < 10.3,
        }
    )


@pytest.fixture(scope="module", params=[None, 200], ids=["whole", "condensed"])
def model(request):
    table = loans(1000)
    return KDEClassifier(max_points=request.param).fit(table.drop(columns="y"), table.y)


@pytest.mark.slow
def test_fresh_rows_of_a_later_day_raise_no_alarm(model, heard):
    alarms = [
        model.drift(loans(rows, seed, 2026))["drifted_columns"]
        for seed, rows in enumerate([50] * 18 + [500, 20_000], 1)
    ]
    assert sum(map(bool, alarms)) <= 1
    model.predict(loans(3000, 1, 2026))
    assert not heard.warnings


@pytest.mark.parametrize(
    ("column", "change", "says", "gross"),
    [
        ("income", lambda c: c / 100, "all values below the training range, about 100 times smaller", True),
        ("income", lambda c: c + c.std(), "median up", False),
        ("arrears", lambda c: c / 10, "values other than 0: about 10 times smaller", False),
        ("score", lambda c: np.nan, "all cells missing, against 2", True),
        ("age", lambda c: 40, "constant at 40", True),
        ("home", lambda c: c.str[0], "all cells hold unseen levels", True),
        ("home", lambda c: c.replace({"own": "other", "other": "own"}), "of cells, against", False),
    ],
)
def test_a_broken_column_is_named_first_in_plain_words(model, heard, column, change, says, gross):
    table = loans(500, 1).assign(**{column: lambda rows: change(rows[column])})
    found = model.drift(table)
    name, worst = next(iter(found["columns"].items()))
    assert (found["drifted_columns"], name, worst["drifted"]) == (1, column, True)
    assert says in worst["change"]
    model.predict(table)
    assert [f'"{column}": {says}' in text for text in heard.warnings] == [True] * gross


def test_the_figures_against_oracles(model):
    table = loans(800, 1).assign(age=lambda rows: rows.age + 9)
    found, decided = model.drift(table), model.decide(table, novelty=True)
    assert found["columns"]["age"]["distance"] == pytest.approx(ks_2samp(table.age, loans(1000).age).statistic)
    assert found["columns"]["age"]["out_of_range"] == pytest.approx((table.age > 79).mean())
    missing = [found["columns"]["score"][key] for key in ("missing", "missing_in_training")]
    assert missing == pytest.approx([table.score.isna().mean(), loans(1000).score.isna().mean()])
    assert found["novel_share"] == pytest.approx((decided.status == "novel").mean())
    assert found["predicted_shares"]["True"] == pytest.approx(decided.prediction.mean())
    assert found["expected_accuracy"] == pytest.approx(decided.filter(like="p_").max(axis=1).mean())


@pytest.mark.slow
def test_the_command_its_gate_and_its_page(run, write, model, tmp_path):
    model.save("model.pkl")
    table = loans(300, 1)
    assert run("drift", "model.pkl", write(table), "--json", "--max", "drifted_columns=0").json == model.drift(table)
    swapped = write(table.rename(columns={"age": "home", "home": "age"}))
    result = run("drift", "model.pkl", swapped, "--max", "columns.age.distance=0.5", "--report", "page.html", code=3)
    assert "2 of 6 columns drifted" in result.out
    assert "all cells unreadable" in result.out
    assert (tmp_path / "page.html").read_text().count("<img") == 6


@pytest.mark.parametrize("name", ["auto", "auto-condensed", "knn"])
def test_models_of_format_1(name):
    model = kdeclf.load(HERE / f"format-1/{name}.pkl")
    table = pd.read_csv(SAMPLES / "penguins-raw.csv")[1::2]
    assert model.drift(table)["drifted_columns"] == 0
    found = model.drift(table.assign(**{"Body Mass (g)": table["Body Mass (g)"] / 1000}))
    assert "about 1,000 times smaller" in found["columns"]["Body Mass (g)"]["change"]
    assert (found["expected_accuracy"] is None) == (name == "knn")


@pytest.mark.parametrize("factor", [0.01, 100])
def test_one_wild_value_among_many_ordinary_ones_is_novel(factor):
    rng = np.random.default_rng(0)
    points = np.column_stack([rng.lognormal(0, 0.6, 3000), rng.normal(size=(3000, 80))])
    model = KDEClassifier("knn", k=3).fit(points[:1500], np.arange(1500) % 2)
    assert (model.decide(points[1500:], novelty=True).status == "novel").mean() < 0.02
    points[:, 0] *= factor
    assert (model.decide(points[1500:], novelty=True).status == "novel").mean() > 0.9


def test_a_row_of_nothing_is_not_ok(run, fitted):
    row = "species,island,bill_length_mm,bill_depth_mm,flipper_length_mm,body_mass_g,sex,year\nAdelie,,,,,,,\n"
    assert run("predict", fitted("knn", PENGUINS, "species"), "--novelty", stdin=row).table.status[0] == "novel"


def quick(table):
    return KDEClassifier("histogram", bandwidth=1.0).fit(table, np.arange(len(table)) % 2)


def branches(rng, rows, levels):
    return pd.DataFrame({"branch": [f"b{n}" for n in rng.integers(levels, size=rows)], "x": rng.normal(size=rows)})


@pytest.mark.slow
@pytest.mark.parametrize("levels", [100, 300])
def test_levels_that_were_lucky_in_training_raise_no_alarm(levels):
    rng = np.random.default_rng(0)
    models = [quick(branches(rng, 700, levels)) for _ in range(8)]
    assert not any(each.drift(branches(rng, 2000, levels))["columns"]["branch"]["drifted"] for each in models)


def test_losing_half_of_many_levels_is_drift():
    rng = np.random.default_rng(0)
    assert quick(branches(rng, 700, 100)).drift(branches(rng, 700, 50))["columns"]["branch"]["drifted"]


@pytest.mark.parametrize("single_at_fit", [True, False])
def test_single_precision_is_not_drift(single_at_fit, heard):
    rng = np.random.default_rng(0)
    double = pd.DataFrame({"dose": rng.choice([0.1, 0.3, 0.7], 400), "part": rng.choice([-1 / 3, 0, 2 / 3], 400)})
    single = double.astype(np.float32).astype(float)
    model, table = (quick(single), double) if single_at_fit else (quick(double), single)
    for column in model.drift(table)["columns"].values():
        assert (column["drifted"], column["out_of_range"]) == (False, 0)
        assert column["distance"] == pytest.approx(0, abs=1e-9)
    model.predict(table)
    assert not any("unlike" in text for text in heard.warnings)


def test_a_small_shift_of_a_narrow_column_far_from_zero_is_drift():
    table = pd.DataFrame({"x": 2e9 + np.random.default_rng(0).normal(size=400)})
    assert quick(table).drift(table + 20)["columns"]["x"]["out_of_range"] == 1


def calls(start, days, rows=400, seed=0):
    rng = np.random.default_rng(seed)
    at = pd.Timestamp(start) + pd.to_timedelta(rng.integers(int(days * 86400), size=rows), "s")
    return pd.DataFrame({"at": at, "x": rng.normal(size=rows)})


@pytest.fixture(scope="module")
def by_hour():
    table = calls("2024-01-01", 90)
    return KDEClassifier().fit(table, table["at"].dt.hour < 12)


@pytest.mark.parametrize("start", ["2024-02-01", "2025-06-01"])
@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda at: at.max(), "constant at 202"),
        (lambda at: at.dt.strftime("%Y-%m-%d"), "all cells have the same time of day"),
        (lambda at: at.dt.floor("D") + pd.Timedelta(hours=15), "all cells have the same time of day"),
        (lambda at: at.where(at.index % 4 == 0, at.dt.floor("D")), "75% of cells have the same time of day"),
    ],
)
def test_a_timestamp_that_breaks_is_drift(by_hour, heard, start, change, says):
    table = calls(start, 30, seed=1).assign(at=lambda rows: change(rows["at"]))
    assert says in by_hour.drift(table)["columns"]["at"]["change"]
    by_hour.predict(table)
    assert any(says in text for text in heard.warnings)


@pytest.mark.parametrize("start", ["2024-02-01", "2025-06-01"])
@pytest.mark.parametrize("days", [1 / 24, 1, 7, 200])
def test_any_honest_period_is_not_drift(by_hour, heard, start, days):
    table = calls(start, days, 1500, seed=1)
    assert not by_hour.drift(table)["columns"]["at"]["drifted"]
    by_hour.predict(table)
    assert not heard.warnings


def test_one_snapshot_is_not_drift_where_training_came_in_snapshots():
    table = calls("2024-01-01", 1, 2000).assign(at=lambda rows: rows["at"].dt.floor("h"))
    model = KDEClassifier("histogram", bandwidth=1.0, dates=["at"]).fit(table, table.x > 0)
    assert not model.drift(table[:80].assign(at=pd.Timestamp("2024-01-05 09:00")))["columns"]["at"]["drifted"]
    assert model.drift(table.assign(at=pd.Timestamp("2024-01-05 09:00")))["columns"]["at"]["drifted"]


@pytest.mark.slow
def test_a_few_words_that_give_the_class_raise_no_alarm_until_their_mix_changes():
    def pages(rows, seed, shares=None):
        rng = np.random.default_rng(seed)
        word = rng.choice(3, rows, p=shares)
        words = np.array(["fuse", "leak", "door"])[word]
        return pd.DataFrame({"url": [f"https://ex.org/{own}/{rng.integers(10**6)}" for own in words]}), word

    model = KDEClassifier(text=["url"]).fit(*pages(500, 0))
    assert model.drift(pages(2000, 1)[0])["drifted_columns"] == 0
    assert model.drift(pages(2000, 2, [0.9, 0.05, 0.05])[0])["drifted_columns"] == 1
