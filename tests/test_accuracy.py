"""The splits, scores, cache and tables behind `make accuracy`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, log_loss
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB

from benchmarks.accuracy import report, scores
from benchmarks.accuracy.__main__ import main
from benchmarks.accuracy.catalogue import AUTO, FOREST, WINE, Suite
from benchmarks.accuracy.scores import Classifier, Score, measure, score
from benchmarks.accuracy.tables import Rows, first, five_folds, two_thirds

ROWS = Rows(WINE.load(None).features[["ash", "hue"]], WINE.load(None).labels)


def bayes(train, test):
    model = GaussianNB().fit(train.features, train.labels)
    return pd.DataFrame(model.predict_proba(test), columns=model.classes_).iloc[:, ::-1]


def test_each_row_is_tested_once_in_folds_that_share_the_classes_evenly():
    parts = five_folds(ROWS.labels)
    assert sorted(np.concatenate([test for _, test in parts])) == list(range(178))
    for train, test in [*parts, *two_thirds(ROWS.labels)]:
        assert sorted([*train, *test]) == list(range(178))
    counts = pd.DataFrame([ROWS.labels.iloc[test].value_counts() for _, test in parts])
    assert (counts.max() - counts.min()).max() == 1
    assert two_thirds(ROWS.labels)[0][0].tolist() == list(range(118))


def test_scores_are_scikit_learns():
    parts = five_folds(ROWS.labels)
    posterior = cross_val_predict(GaussianNB(), ROWS.features, ROWS.labels, cv=parts, method="predict_proba")
    error = 100 * (1 - accuracy_score(ROWS.labels, posterior.argmax(axis=1).astype(str)))
    assert score(bayes, ROWS, parts)[:2] == pytest.approx((error, log_loss(ROWS.labels, posterior)))


def test_a_class_missing_from_training_costs_the_floor():
    only_the_last_class = first(130)(ROWS.labels)
    assert score(bayes, ROWS, only_the_last_class)[:2] == pytest.approx((100, -np.log(1e-6)))


def test_a_peer_is_measured_again_only_when_its_rows_split_or_version_change(tmp_path, monkeypatch):
    fits = []

    def counted(train, test):
        fits.append(len(test))
        return bayes(train, test)

    peer, parts = Classifier("bayes", counted, ("scikit-learn",)), first(150)(ROWS.labels)
    np.testing.assert_equal([measure(peer, ROWS, parts, tmp_path) for _ in range(2)], [score(bayes, ROWS, parts)] * 2)
    assert len(fits) == 1
    measure(peer, Rows(ROWS.features + 1, ROWS.labels), parts, tmp_path)
    measure(peer, ROWS, first(160)(ROWS.labels), tmp_path)
    monkeypatch.setattr(scores, "version", lambda package: "0")
    measure(peer, ROWS, parts, tmp_path)
    assert len(fits) == 4


def test_a_mean_of_some_tables_says_so():
    results = [report.Result("t", (1200, 3), [Score(error, 0.5), Score(9, error / 10)]) for error in (1, 2)]
    lines = report.suite_table(Suite("s", (WINE,) * 3, (AUTO, FOREST), "tables"), results).splitlines()
    assert lines[-1] == "| **mean (2 of 3 tables)** | | **1.50** | **9.00** | **0.500** | **0.150** |"


def test_auc_is_reported_and_averaged_for_two_classes_only():
    two = ROWS.take(np.arange(130))
    parts = five_folds(two.labels)
    chances = cross_val_predict(GaussianNB(), two.features, two.labels, cv=parts, method="predict_proba")[:, 1]
    auc = np.mean(chances[59:, None] > chances[:59])
    results = [report.Result("t", (1, 2), [score(bayes, rows, five_folds(rows.labels))]) for rows in (two, ROWS)]
    lines = report.suite_table(Suite("s", (WINE,) * 2, (AUTO,), "tables"), results).splitlines()
    assert [line.split("|")[-2].strip() for line in lines] == ["AUC: kdeclf", "---", f"{auc:.4f}", "", f"**{auc:.4f}**"]


def test_a_missing_table_is_skipped_with_its_source(tmp_path, capsys):
    main(["sonar", "--folder", str(tmp_path)])
    assert "needs sonar.csv, which is Sonar in the R package mlbench" in capsys.readouterr().out
