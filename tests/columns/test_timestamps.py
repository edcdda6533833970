import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kdeclf
from kdeclf import KDEClassifier


def moments(rows, seed=0, start="2023-01-01"):
    return pd.Series(
        pd.Timestamp(start) + pd.to_timedelta(np.random.default_rng(seed).integers(730 * 1440, size=rows), "m")
    )


def weekend_evening(at):
    return (at.dt.day_of_week >= 4) & (at.dt.hour >= 14)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    at, folder = moments(700), tmp_path_factory.mktemp("timestamps")
    table = pd.DataFrame({"at": at.dt.strftime("%d/%m/%Y %H:%M"), "x": np.random.default_rng(1).normal(size=700)})
    KDEClassifier().fit(table, weekend_evening(at)).save(folder / "model.pkl")
    return folder / "model.pkl"


@pytest.mark.slow
def test_cycles_carry_over_to_later_years_and_nothing_is_novel(model):
    at = moments(500, 1, "2031-01-01")
    decided = kdeclf.load(model).decide(pd.DataFrame({"at": at, "x": 0.0}), novelty=True)
    assert (decided.prediction == weekend_evening(at)).mean() > 0.93
    assert set(decided.status) == {"ok"}


def test_time_moving_on_pushes_no_further(model):
    # The calendar repeats after 400 years.
    far = kdeclf.load(model).predict_proba(pd.DataFrame({"at": ["2030-05-03 20:00", "2430-05-03 20:00"], "x": 0.0}))
    assert far[0] == pytest.approx(far[1], abs=1e-6)


def test_the_order_comes_from_the_model(run, model):
    def first(*cells, flags=(), code=0):
        text = "at,x\n" + "".join(f"{cell} 20:00,0\n" for cell in cells)
        return run("predict", model, "--proba", *flags, stdin=text, code=code)

    results = [first("03/09/2023"), first("03/09/2023", "25/01/2023"), first("2023-09-03")]
    results.append(first("09/03/2023", "01/25/2023", flags=["--date-order", "mdy"]))
    assert np.ptp([float(result.table.p_True[0]) for result in results]) < 1e-6
    assert "--date-order" in first("03/09/2023", "01/25/2023", code=1).err


def test_a_bad_cell_is_unknown_with_one_warning_and_a_missing_column_is_an_error(run, model):
    empty, bad = (
        run("predict", model, "--proba", stdin=f"at,x\n{a},0.5\n{b},1\n") for a, b in (("", ""), ("soon", "-"))
    )
    assert (bad.out, bad.err.count("warning")) == (empty.out, 1)
    assert 'no column "at"' in run("predict", model, stdin="x\n0.5\n1\n", code=1).err
    assert '2 rows in "at" (such as "soon")' in bad.err


def test_explain_speaks_of_the_moment(run, model):
    assert "at: Friday evening" in run("explain", model, "-", "--row", 1, stdin="at,x\n2024-05-03 20:00,0\n").out


@pytest.mark.slow
def test_an_ambiguous_column_waits_for_its_order(run, write):
    cells = [f"{day:02}/{month:02}/2024" for day in range(1, 9) for month in range(1, 9)]
    table = write(pd.DataFrame({"day": cells, "x": np.arange(64) % 5, "y": [cell[4] > "4" for cell in cells]}))
    left_out = run("fit", table, "--label", "y", "--json")
    assert (left_out.json["columns"][0]["role"], "--date-order dmy" in left_out.err) == ("date", True)
    run("fit", table, "--label", "y", "--date-order", "dmy")
    assert run("predict", "model.pkl", stdin="day,x\n2024-02-07,1\n2024-07-02,1\n").out.split()[1:] == ["False", "True"]


@pytest.mark.parametrize("spell", [lambda at: at.dt.strftime("%Y%m%d%H%M"), lambda at: at.astype("M8[s]").astype(int)])
def test_numbers_that_are_named_as_dates(spell):
    at = moments(200)
    model = KDEClassifier("parzen", dates="at").fit(pd.DataFrame({"at": spell(at)}), weekend_evening(at))
    assert_allclose(*(model.predict_proba(pd.DataFrame({"at": cells})) for cells in (spell(at), at)), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("role", "form"), [("time of day", "%H:%M:%S"), ("duration", "%d days %H:%M:%S")])
def test_times_and_durations(role, form):
    at = moments(400)
    table, labels = (
        pd.DataFrame({"t": at.dt.strftime(form)}),
        at.dt.day > 20 if role == "duration" else (at.dt.hour + 3) % 24 < 6,
    )
    model = KDEClassifier().fit(table[:200], labels[:200])
    assert model.describe()["columns"][0]["role"] == role
    assert model.score(table[200:], labels[200:]) > 0.95


@pytest.mark.slow
def test_a_time_that_matters_only_together_with_another_column():
    at, x = moments(1200), np.random.default_rng(1).normal(size=1200)
    table, labels = pd.DataFrame({"at": at, "x": x}), (at.dt.hour >= 12) ^ (x > 0)
    assert KDEClassifier().fit(table[:600], labels[:600]).score(table[600:], labels[600:]) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["%y-%m-%d", "%y/%m/%d %H:%M", "%d-%m-%y"])
def test_the_field_that_runs_through_a_month_is_the_day(run, write, pattern):
    days = pd.date_range("2024-01-01", periods=70)
    words = ["fit", write(pd.DataFrame({"t": days.strftime(pattern), "y": days.day_of_week > 4})), "--label", "y"]
    assert run(*words, "--json").json["period"]["to"] == "2024-03-10"


@pytest.mark.slow
def test_postgres_times_and_intervals(run, write):
    hours = np.arange(96) % 24
    table = pd.DataFrame(
        {
            "at": [f"{hour:02}:{row % 60:02}:00+00" for row, hour in enumerate(hours)],
            "age": [f"{row % 5} years {row % 11} mons {row % 7} days" for row in range(96)],
            "y": np.where(hours < 12, "early", "late"),
        }
    )
    columns = run("fit", write(table), "--label", "y", "--json").json["columns"]
    assert [column["role"] for column in columns] == ["time of day", "duration"]
    scored = run("predict", "model.pkl", stdin="at,age\n06:00:00+00,-3 days\n06:00:00-10,1 mon\n")
    assert scored.table.prediction.tolist() == ["early", "late"]
