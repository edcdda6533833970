import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import kdeclf
from kdeclf.statistics.intervals import HEADLINE
from tests.coverage_of_differences import CASES, coverage, paired
from tests.support import blobs, frame_of

pytestmark = pytest.mark.filterwarnings("ignore::kdeclf.KdeclfWarning")
TRAIN, TEST = (frame_of(*blobs(300, apart=1.5, seed=seed)) for seed in (0, 1))
X, Y = TEST.drop(columns="y"), TEST.y
CLEARLY_BETTER = ("--max", "difference.log_loss.high=0")


@pytest.fixture
def models(tmp_path):
    """The old one lacks a telling column, and the new one a useless one."""
    old, new = (kdeclf.KDEClassifier("gaussian-kde").fit(TRAIN[own], TRAIN.y) for own in (["x0", "x2"], ["x1", "x0"]))
    old.save(tmp_path / "old")
    new.save(tmp_path / "new")
    return old, new


def by_sklearn(model, weights):
    answers, posterior, weighted = model.predict(X), model.predict_proba(X), {"sample_weight": weights}
    return {
        "accuracy": metrics.accuracy_score(Y, answers, **weighted),
        "balanced_accuracy": metrics.balanced_accuracy_score(Y, answers, **weighted),
        "macro_f1": metrics.f1_score(Y, answers, average="macro", **weighted),
        "kappa": metrics.cohen_kappa_score(Y, answers, **weighted),
        "log_loss": metrics.log_loss(Y, posterior, **weighted),
        "brier": np.average(np.square(posterior - np.eye(3)[Y]).sum(axis=1), weights=weights),
        "roc_auc": metrics.roc_auc_score(Y, posterior, multi_class="ovr", **weighted),
    }


@pytest.mark.parametrize("weights", [np.ones(300), np.arange(300) % 4, np.linspace(0.1, 2, 300)])
def test_the_figures_are_scikit_learns_from_both_fronts(run, models, weights):
    found, (old, new) = kdeclf.compare(*models, X, Y, weights), (by_sklearn(each, weights) for each in models)
    assert (found["old"], found["new"]) == (pytest.approx(old), pytest.approx(new))
    assert [found["difference"][key]["value"] for key in HEADLINE] == pytest.approx([new[k] - old[k] for k in HEADLINE])
    answers = pd.DataFrame({"old": models[0].predict(X), "new": models[1].predict(X), "w": weights})
    changes = answers.query("old != new and w > 0").groupby(["old", "new"]).w.sum()
    assert found["changed_share"] == pytest.approx(changes.sum() / weights.sum())
    assert {(int(c["old"]), int(c["new"])): c["rows"] for c in found["changes"]} == pytest.approx(changes.to_dict())
    printed = run("compare", "old", "new", "-", "--weight", "w", "--json", stdin=TEST.assign(w=weights).to_csv()).json
    assert printed["difference"] == {key: pytest.approx(each) for key, each in found["difference"].items()}


def test_the_interval_of_log_loss_is_nearly_the_paired_t_interval(models):
    old, new = (-each.predict_log_proba(X)[np.arange(300), Y] for each in models)
    found, ends = (
        kdeclf.compare(*models, X, Y)["difference"]["log_loss"],
        stats.ttest_rel(new, old).confidence_interval(),
    )
    assert found["high"] - found["low"] == pytest.approx(ends.high - ends.low, rel=0.04)


def test_a_sample_of_the_rows_gives_the_intervals_of_all():
    every, some = (paired(np.random.default_rng(0), 20_000, room=room) for room in (None, 4000))
    for key in HEADLINE:
        assert some[key]["high"] - some[key]["low"] == pytest.approx(every[key]["high"] - every[key]["low"], rel=0.05)


@pytest.mark.parametrize(("old", "new", "code"), [("old", "new", 0), ("new", "old", 3), ("new", "new", 3)])
def test_the_gate_passes_only_a_clearly_better_model(run, write, models, old, new, code):
    assert ("unclear" in run("compare", old, new, write(TEST), *CLEARLY_BETTER, code=code).out) == (old == new)


@pytest.mark.parametrize("rows", [X, X.assign(y="")])
def test_without_labels_answers_are_compared_and_a_gate_on_a_difference_fails(run, write, models, rows):
    found = run("compare", "old", "new", write(rows), "--json", *CLEARLY_BETTER, code=3)
    assert "undefined" in found.err
    assert found.json == kdeclf.compare(*models, X)
    assert found.json["changed_share"] == pytest.approx(np.mean(models[0].predict(X) != models[1].predict(X)))


def test_classes_are_matched_by_name_and_a_column_is_read_each_models_way(run, write, tmp_path):
    names = np.array(["<b>", "B", "a"])
    train, test = (each.assign(y=names[each.y], x2=(each.x2 + 5).astype(int)) for each in (TRAIN, TEST))
    run("fit", write(train[train.y != "B"]), "--label", "y", "--backend", "knn", "--categorical", "x2", "-o", "old")
    run("fit", write(train.replace("a", "A")), "--label", "y", "--backend", "knn", "-o", "new")
    found = run("compare", "old", "new", write(test), "--json", "--report", "page.html")
    old, new = (run("predict", each, write(test)).table.prediction.replace("A", "a") for each in ("old", "new"))
    assert found.json["changed_share"] == pytest.approx(np.mean(old != new))
    assert found.json["difference"]["accuracy"]["value"] == pytest.approx(
        np.mean(new == test.y) - np.mean(old == test.y)
    )
    assert "the old model: " in found.err and 'never saw: "B"' in found.err
    assert "&lt;b&gt;" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize("column", ["x1", "x2"])
def test_a_row_that_one_model_cannot_read_is_bad_for_both(run, write, models, column):
    table = write(TEST.astype(str).assign(**{column: ["1", "oops", *TEST[column][2:]]}))
    assert f'line 3, column "{column}"' in run("compare", "old", "new", table, code=1).err
    assert run("compare", "old", "new", table, "--on-bad-rows", "skip", "--json").json["labelled_rows"] == 299


@pytest.mark.slow
@pytest.mark.parametrize("case", ["1,000 rows", "300 rows, 4 classes", "30 groups of 20"])
def test_the_intervals_cover(case):
    # Three standard errors of 600 tables on either side of 95%, and a point more where groups are few.
    low = 0.91 if "groups" in case else 0.92
    assert all(low <= share <= 0.98 for share in coverage(CASES[case], 600).values())
