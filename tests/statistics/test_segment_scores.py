import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import kdeclf
from kdeclf.scoring import reading
from tests.support import blobs, frame_of

TRAIN, TEST = (frame_of(*blobs(300, apart=1.5, seed=seed)) for seed in (0, 1))
DAYS = pd.Series(pd.date_range("2024-01-01 09:30", periods=300))


@pytest.fixture
def model(tmp_path):
    fitted = kdeclf.KDEClassifier("gaussian-kde").fit(TRAIN.drop(columns="y"), TRAIN.y)
    fitted.save(tmp_path / "model")
    return fitted


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cells", "segments"),
    [
        (["NA", "EU", "eu", ""] * 75, ["NA", "EU", "EU", "(missing)"] * 75),
        (["7", "7.0", "007", "NA"] * 75, ["7", "7", "007", "(missing)"] * 75),
        (DAYS, DAYS.dt.strftime("%Y-%m")),
        (DAYS.dt.strftime("%d/%m/%Y"), DAYS.dt.strftime("%Y-%m")),
        (DAYS.dt.strftime("%Y-%m"), DAYS.dt.strftime("%Y-%m")),
        ([*DAYS[:60]] * 5, [*DAYS[:60].dt.strftime("%G-W%V")] * 5),
    ],
)
def test_each_segment_has_scikit_learns_figures(run, model, monkeypatch, cells, segments):
    monkeypatch.setattr(reading, "MOST_ROWS", 70)
    rows = TEST.assign(part=cells, w=np.linspace(0.5, 2, 300))
    found = run("evaluate", "model", "-", "--by", "part", "--weight", "w", "--json", stdin=rows.to_csv()).json["by"]
    assert set(found) == set(segments) == set(model.evaluate(TEST, TEST.y, by=list(cells))["by"])
    for name, own in rows.groupby(np.array(segments)):
        accuracy = metrics.accuracy_score(own.y, model.predict(own), sample_weight=own.w)
        loss = metrics.log_loss(own.y, model.predict_proba(own), sample_weight=own.w, labels=[0, 1, 2])
        assert (found[name]["accuracy"], found[name]["log_loss"]) == pytest.approx((accuracy, loss))
        assert found[name]["intervals"]["kappa"] == pytest.approx(
            model.evaluate(own, own.y, own.w)["intervals"]["kappa"]
        )
    assert (accuracies := [each["accuracy"] for each in found.values()]) == sorted(accuracies)


@pytest.mark.slow
@pytest.mark.parametrize(("form", "sep"), [("{:.2f}", ","), ("${:,.2f}", ","), ("{:.2f} kg", ";")])
def test_many_numbers_are_cut_into_the_ranges_that_their_names_say(run, write, form, sep):
    amounts = (TEST.x0 * 1000 + 5000).round(2)
    cells = amounts.map(form.format).str.replace(".", "," if sep == ";" else ".")
    table = write(TEST.assign(x0=cells).to_csv(index=False, sep=sep, decimal="," if sep == ";" else "."))
    run("fit", table, "--label", "y", "--backend", "knn", "-o", "model")
    found = run("evaluate", "model", table, "--by", "x0", "--json").json["by"]
    assert len(found) == 10
    for name, each in found.items():
        low, high = (float(end or "nan") for end in re.fullmatch(r"(\d*)\D+(\d*)", name).groups())
        assert each["rows"] == (~(amounts < low) & ~(amounts >= high)).sum()


@pytest.mark.slow
def test_a_segment_can_be_gated_and_its_name_stays_text(run, write, model, tmp_path):
    table = write(TEST.assign(part=np.where(model.predict(TEST) == TEST.y, "a.b", "<i>")))
    run("evaluate", "model", table, "--by", "part", "--min", "by.a.b.intervals.accuracy.low=0.9", "--report", "p.html")
    run("evaluate", "model", table, "--by", "part", "--min", "by.<i>.accuracy=0.1", code=3)
    assert "&lt;i&gt;" in (tmp_path / "p.html").read_text("utf-8")


def test_an_id_is_refused(model):
    rows = pd.concat([TEST] * 4)
    with pytest.raises(kdeclf.DataError, match="limit of 1,000 segments"):
        model.evaluate(rows, rows.y, by=[f"case {row}" for row in range(1200)])


def test_the_segments_of_a_category_are_its_levels():
    X = TRAIN.drop(columns="y").assign(version=["1.1", "1.10", "1.2"] * 99 + ["1.2", "1.2", "Beta"])
    model = kdeclf.KDEClassifier("knn", categorical=["version"]).fit(X, TRAIN.y)
    assert set(model.evaluate(X, TRAIN.y, by="version")["by"]) == {"1.1", "1.10", "1.2", "Beta"}
