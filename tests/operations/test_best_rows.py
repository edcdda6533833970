"""A list under a budget, checked against pandas' sort of every row's probability."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kdeclf
from kdeclf import KDEClassifier
from tests.support import csv_of

FEATURES = ["a", "b"]
YES = ["--positive", "yes"]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("kdeclf.scoring.reading.MOST_ROWS", 37)


@pytest.fixture
def donors():
    """The features take few values, so that many rows tie."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 5, (300, 2)) + 0.5, columns=FEATURES)
    gave = rng.random(300) < (table.a + table.b) / 14
    amounts = rng.lognormal(6, 1, 300).round(2) * rng.choice([1, -1], 300, p=[0.9, 0.1])
    return table.assign(id=[f"d{row}" for row in range(300)], gift=amounts, y=np.where(gave, "yes", "no"))


@pytest.fixture
def model(run, donors):
    model = KDEClassifier("gaussian-kde").fit(donors[FEATURES], donors.y)
    model.save("model.pkl")
    return model


def chances(model, table):
    return model.predict_proba(table[FEATURES])[:, 1]


def ranked(table, scores):
    return table.assign(score=scores).sort_values("score", ascending=False, kind="stable")


def figures_of(table, probabilities, size, by_value):
    """What `best` should hold for rows that count once each."""
    table = table.assign(p=probabilities, hit=table.y == "yes")
    every = ranked(table, table.p * table.gift if by_value else table.p)
    top = every[:size]
    figures = {
        "positive": "yes",
        "rows": len(top),
        "tied_rows": (every.score[size:] == top.score.iloc[-1]).sum(),
        "hits": top.hit.sum(),
        "expected_hits": top.p.sum(),
        "random_hits": len(top) * table.hit.mean(),
        "lift": top.hit.mean() / table.hit.mean(),
        "expected_lift": top.p.mean() / table.p.mean(),
    }
    if by_value:
        figures["value"] = top.gift[top.hit].sum()
        figures["expected_value"] = top.score.sum()
        figures["random_value"] = len(top) * (table.gift * table.hit).mean()
    return pytest.approx(figures)


@pytest.mark.parametrize("size", [1, 50, 1000])
def test_the_list_is_the_head_of_a_stable_sort(run, write, donors, model, size):
    every = ranked(donors, chances(model, donors))
    result = run("predict", "model.pkl", write(donors), "--best", size, *YES, "--keep", "id")
    assert list(result.table) == ["id", "prediction", "rank"]
    assert result.table.id.tolist() == every.id[:size].tolist()
    assert result.table["rank"].astype(int).tolist() == list(range(1, 1 + min(size, 300)))
    tied = (every.score[size:] == every.score[:size].iloc[-1]).sum()
    assert (f"{tied} further rows tie" if size < 300 else "only 300 rows") in result.err


def test_without_a_kept_column_the_rows_are_numbered_across_files(run, write, donors, model):
    files = write(donors[:100], "1.csv"), write(donors[100:].iloc[:, ::-1], "2.csv")
    found = run("predict", "model.pkl", *files, "--best", 30, *YES, "--value", "gift").table
    assert (found.row.astype(int) - 1).tolist() == list(ranked(donors, chances(model, donors) * donors.gift).index[:30])


def test_a_listed_row_has_the_columns_of_a_plain_predict(run, write, donors, model):
    flags = [*YES, "--threshold", 0.4, "--keep-all", "--proba", "--reasons", 2, "--neighbours", 1, "--top", 2]
    flags += ["--coverage", 0.8, "--min-confidence", 0.55, "--on-bad-rows", "skip"]
    table = write(donors.assign(a=donors.a.astype(object).mask(donors.index % 11 == 0, "oops")))
    plain = run("predict", "model.pkl", table, *flags).table.set_index("id")
    found = run("predict", "model.pkl", table, *flags, "--best", 90, "--value", "gift").table.set_index("id")
    assert set(found.status) == {"ok", "uncertain"}
    pd.testing.assert_frame_equal(found[list(plain)], plain.loc[found.index])


def dollars(amount):
    return f"${amount:,.2f}" if amount > 0 else f"(${-amount:,.2f})"


SPELLINGS = {
    "plain": lambda gifts: gifts,
    "dollars": lambda gifts: gifts.map(dollars),
    "euros": lambda gifts: gifts.map(lambda gift: f"{gift:,.2f} €".translate(str.maketrans(",.", ".,"))),
    "dollars after plain batches": lambda gifts: [*gifts[:200], *gifts[200:].map(dollars)],
}


@pytest.mark.parametrize("spelled", SPELLINGS.values(), ids=SPELLINGS)
def test_amounts_are_read_as_people_type_them(run, write, donors, model, spelled):
    top = ranked(donors, chances(model, donors) * donors.gift)[:290]
    table = donors.assign(gift=spelled(donors.gift))
    found = run("predict", "model.pkl", write(table), "--best", 290, *YES, "--value", "gift", "--keep", "id").table
    assert found.id.tolist() == top.id.tolist()
    assert_allclose(found.expected_value.astype(float), top.score, rtol=1e-10)
    assert_allclose(model.decide(table, best=290, positive="yes", value="gift").expected_value, top.score)


def test_the_value_may_be_a_feature(donors):
    X = donors[FEATURES].assign(gift=donors.gift.map(dollars))
    model = KDEClassifier("gaussian-kde").fit(X, donors.y)
    top = ranked(donors, model.predict_proba(X)[:, 1] * donors.gift)[:20]
    assert_allclose(model.decide(X, best=20, positive="yes", value="gift").expected_value, top.score)


@pytest.mark.parametrize("command", ["predict", "evaluate", "cv"])
@pytest.mark.parametrize(
    ("cell", "says"),
    [("", "no amount"), ("NA", "no amount"), ("ask", "not a number"), ("inf", "infinite"), ("€9", 'is in "€"')],
)
def test_a_row_without_a_usable_amount_stops_the_run_or_is_counted(run, write, donors, model, command, cell, says):
    table = write(donors.assign(gift=donors.gift.map(dollars).mask(donors.index == 250, cell)))
    start = (
        [table, "--label", "y", "--backend", "knn", "--features", "a,b"] if command == "cv" else ["model.pkl", table]
    )
    words = [command, *start, "--best", 300, *YES, "--value", "gift"]
    stopped = run(*words, code=1)
    assert 'line 252, column "gift"' in stopped.err
    assert says in stopped.err
    assert (stopped.out, "--na-values" in stopped.err) == ("", False)
    skipped = run(*words, "--on-bad-rows", "skip", *([] if command == "predict" else ["--json"]))
    assert "skipped 1 bad row" in skipped.err
    assert (len(skipped.table) if command == "predict" else skipped.json["best"]["rows"]) == 299


@pytest.mark.parametrize(("first", "second"), [("${}", "€{}"), ("{}", "{}k")])
def test_files_in_different_units_are_not_ranked_together(run, write, donors, model, first, second):
    gifts = donors.gift.abs()
    files = [write(donors.assign(gift=gifts.map(each.format)), f"{at}.csv") for at, each in enumerate([first, second])]
    assert "1.csv, line 2" in run("predict", "model.pkl", *files, "--best", 5, *YES, "--value", "gift", code=1).err


def test_kept_columns_keep_their_types(run, donors, model):
    pytest.importorskip("pyarrow")
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(row) for row in range(300)]
    table = donors.assign(big=2**60 + np.arange(300), day=days, flag=donors.index % 2 == 0)
    table.to_parquet("in.parquet")
    table.drop(columns="day").to_json("in.jsonl", orient="records", lines=True)
    top = ranked(table, chances(model, donors) * donors.gift)[:60].reset_index().assign(rank=range(1, 61))
    flags = ["--best", 60, *YES, "--value", "gift", "--keep-all"]
    run("predict", "model.pkl", "in.parquet", *flags, "-o", "out.parquet")
    names = ["big", "flag", "gift", "rank"]
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[[*names, "day"]], top[[*names, "day"]])
    run("predict", "model.pkl", "in.jsonl", *flags, "-o", "out.json")
    with open("out.json") as written:
        pd.testing.assert_frame_equal(pd.DataFrame(json.load(written))[names], top[names])


@pytest.mark.parametrize(
    ("flags", "code", "says"),
    [
        (["--best", 5], 2, '--best needs --positive: one of "no", "yes"'),
        (["--best", 0, *YES], 2, "--best 0 is out of range"),
        (["--value", "gift", *YES], 2, "--value needs --best"),
        (["--best", 5, *YES, "--value", "gifts"], 1, 'no column "gifts" for --value'),
    ],
)
@pytest.mark.parametrize("command", ["predict", "evaluate", "cv"])
def test_bad_flags(run, write, donors, model, command, flags, code, says):
    start = [write(donors), "--label", "y"] if command == "cv" else ["model.pkl", write(donors)]
    assert says in run(command, *start, *flags, code=code).err


def test_python_returns_the_rows_under_their_index(donors, model):
    X = donors.set_axis(donors.id)
    top = ranked(X, chances(model, X) * X.gift)[:25]
    named = model.decide(X, best=25, positive="yes", value="gift")
    assert list(named) == ["prediction", "p_no", "p_yes", "rank", "expected_value"]
    assert (list(named.index), named["rank"].tolist()) == (list(top.index), list(range(1, 26)))
    beside = model.decide(X[FEATURES].to_numpy(), best=25, positive="yes", value=X.gift.tolist())
    assert donors.id[beside.index].tolist() == list(top.index)
    assert model.decide(X[:0], best=25, positive="yes", value="gift").columns.equals(named.columns)
    with pytest.raises(kdeclf.DataError, match='row 0, column "value": there is no amount'):
        model.decide(X, best=25, positive="yes", value=[np.nan, *X.gift[1:]])
    for wrong in (2.5, True, "3"):
        with pytest.raises(kdeclf.OptionError, match="whole number"):
            model.decide(X, best=wrong, positive="yes")


@pytest.mark.parametrize("by_value", [False, True])
def test_evaluate_counts_a_weight_as_copies(run, write, donors, model, by_value):
    table = donors.assign(w=np.arange(300) % 4)
    copies = table.loc[table.index.repeat(table.w)]
    flags = ["--best", 71, *YES, "--weight", "w", "--json", *(["--value", "gift"] if by_value else [])]
    found = run("evaluate", "model.pkl", write(table), *flags).json
    assert found["best"] == figures_of(copies, chances(model, copies), 71, by_value)
    value = table.gift if by_value else None
    in_python = model.evaluate(table[FEATURES], table.y, table.w, best=71, positive="yes", value=value)
    assert in_python["best"] == pytest.approx(found["best"])


@pytest.mark.parametrize("by_value", [False, True])
def test_cv_makes_one_list_of_its_held_out_rows(run, write, donors, tmp_path, by_value):
    table = donors.assign(y=donors.y.mask(donors.index % 17 == 0))
    flags = ["--label", "y", "--backend", "gaussian-kde", "--features", "a,b", "--best", 40, *YES, "--json"]
    flags += ["--value", "gift"] if by_value else []
    found = run("cv", write(table), *flags, "--proba", "-o", "folds.csv").json
    labelled = table.y.notna()
    held_out = csv_of((tmp_path / "folds.csv").read_text()).p_yes[labelled].astype(float)
    assert found["best"] == figures_of(table[labelled], held_out, 40, by_value)
    value = table.gift if by_value else None
    estimator = KDEClassifier("gaussian-kde")
    in_python = kdeclf.cross_validate(estimator, table[FEATURES], table.y, best=40, positive="yes", value=value)
    assert in_python["best"] == pytest.approx(found["best"])


def test_cv_weights_the_list_to_the_priors(donors):
    estimator = KDEClassifier("gaussian-kde", priors={"no": 0.9, "yes": 0.1})
    found = kdeclf.cross_validate(estimator, donors[FEATURES], donors.y, best=40, positive="yes")
    assert found["best"]["random_hits"] == pytest.approx(4)


def test_the_figures_are_shown_and_can_be_gated(run, write, donors, model):
    words = ["evaluate", "model.pkl", write(donors), *YES]
    best = run(*words, "--best", 40, "--value", "gift", "--json").json["best"]
    passed = run(*words, "--best", 40, "--value", "gift", "--min", f"best.hits={best['hits']}")
    assert f"{best['value']:,.2f}" in passed.out.partition("The best 40 rows for yes")[2]
    failed = run(*words, "--best", 40, "--value", "gift", "--min", f"best.value={best['value'] + 1}", code=3)
    assert "best.value is" in failed.err
    assert "only with --value" in run(*words, "--best", 40, "--min", "best.value=1", code=2).err


def test_a_tag_may_be_the_positive_class(donors):
    tags = [["gave"] * (y == "yes") + ["old"] * (a > 2) for y, a in zip(donors.y, donors.a, strict=True)]
    model = KDEClassifier("gaussian-kde").fit(donors[FEATURES], tags)
    probabilities = model.predict_proba(donors[FEATURES])[:, list(model.classes_).index("gave")]
    top = ranked(donors, probabilities)[:30]
    assert list(model.decide(donors, best=30, positive="gave").index) == list(top.index)
    assert model.evaluate(donors, tags, best=30, positive="gave")["best"]["hits"] == (top.y == "yes").sum()
    everything = kdeclf.cross_validate(model, donors[FEATURES], tags, 2, best=300, positive="gave")
    assert everything["best"]["hits"] == (donors.y == "yes").sum()


def test_gains_by_tenths(donors, model):
    table = donors.assign(p=chances(model, donors), hit=donors.y == "yes")
    shared = ranked(table.assign(hit=table.groupby("p").hit.transform("mean")), table.p).hit
    hits = shared.cumsum().to_numpy()[29::30]
    gains = pd.DataFrame(model.evaluate(donors, donors.y, positive="yes")["gains"])
    assert_allclose(gains.hits, hits)
    assert_allclose(gains.lift, hits / np.arange(30, 301, 30) / table.hit.mean())
    assert "gains" not in model.evaluate(donors, donors.y)


@pytest.mark.slow
def test_the_page_shows_the_gains(run, write, donors, model, tmp_path):
    pytest.importorskip("matplotlib")
    recall = model.evaluate(donors, donors.y, positive="yes")["gains"][2]["recall"]
    run("evaluate", "model.pkl", write(donors), *YES, "--report", "page.html")
    assert f"{recall:.1%}" in (tmp_path / "page.html").read_text("utf-8").partition("Gains by tenths")[2]


def test_a_table_without_a_positive_row_has_no_lift(donors, model):
    others = donors[donors.y == "no"]
    found = model.evaluate(others, others.y, positive="yes", best=10)
    assert (found["best"]["hits"], found["best"]["lift"], found["gains"]) == (0, None, [])


def test_negative_costs_are_benefits(run, write, donors, model):
    costs = np.array([[0, 2], [0, -5]])
    flags = ["--costs", write("true,no,yes\nno,0,2\nyes,0,-5\n", "costs.csv")]
    mailed = chances(model, donors) > 2 / 7
    assert 0 < mailed.mean() < 1
    assert (run("predict", "model.pkl", write(donors), *flags).table.prediction == "yes").tolist() == mailed.tolist()
    mean_cost = costs[(donors.y == "yes") * 1, mailed * 1].mean()
    assert mean_cost < 0
    assert model.evaluate(donors, donors.y, costs=costs)["mean_cost"] == pytest.approx(mean_cost)


def test_costs_leave_the_list_its_models_positive_class(donors):
    model = KDEClassifier("gaussian-kde", positive="yes", threshold=0.3).fit(donors[FEATURES], donors.y)
    costs = [[0, 2], [0, -5]]
    assert list(model.decide(donors, best=9, costs=costs).index) == list(model.decide(donors, best=9).index)
    assert kdeclf.cross_validate(model, donors[FEATURES], donors.y, 2, best=9, costs=costs)["best"]["positive"] == "yes"
