import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from tests.support import TEST, blobs, frame_of


@pytest.mark.slow
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("classes", "backend"), [(2, "gaussian-kde"), (4, "gaussian-kde"), (3, "histogram")])
def test_figures_are_scikit_learns(run, write, classes, backend, weighted):
    run("fit", write(frame_of(*blobs(101, 2, classes, 1))), "--label", "y", "--backend", backend)
    points, truth = blobs(300, 2, classes, 1, seed=1)
    weights = np.random.default_rng(0).integers(1, 6, 300) if weighted else np.ones(300)
    table = write(frame_of(points, truth).assign(w=weights), "new.csv")
    scored = run("predict", "model.pkl", table, "--proba").table.astype(float)
    answers, posterior, by = scored.prediction, scored.filter(like="p_").to_numpy(), {"sample_weight": weights}
    hits = np.eye(classes)[truth]
    expected = {
        "rows": weights.sum(),
        "accuracy": metrics.accuracy_score(truth, answers, **by),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, answers, **by),
        "macro_f1": metrics.f1_score(truth, answers, average="macro", **by),
        "kappa": metrics.cohen_kappa_score(truth, answers, **by),
        "log_loss": metrics.log_loss(truth, posterior.clip(1e-15), **by),
        "brier": classes * metrics.mean_squared_error(hits, posterior, **by),
        "roc_auc": metrics.roc_auc_score(hits, posterior, **by),
        "baseline_accuracy": metrics.accuracy_score(truth, 0 * truth, **by),
    }
    found = run("evaluate", "model.pkl", table, "--json", *["--weight", "w"] * weighted).json
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-9)
    assert found["confusion"] == metrics.confusion_matrix(truth, answers, **by).tolist()
    per_class = pd.DataFrame(found["per_class"]).loc[["precision", "recall", "f1", "support"]]
    assert np.allclose(per_class, metrics.precision_recall_fscore_support(truth, answers, **by))


def test_an_unknown_label_is_an_error_with_its_own_row(run, write):
    run("fit", write("x,y\n0,Cat\n1,Cat\n9,1\n10,1\n"), "--label", "y", "--backend", "knn")
    result = run("evaluate", "model.pkl", "-", "--label", "truth", "--json", stdin="x,truth\n0,cat\n9,1.0\n9,dog\n9,\n")
    assert result.json["classes"] == ["1", "Cat", "dog"]
    assert result.json["confusion"] == [[1, 0, 0], [0, 1, 0], [1, 0, 0]]
    areas = {"average_precision": 1 / 3, "roc_auc": 0.5}
    assert result.json["per_class"]["dog"] == {"precision": None, "recall": 0, "f1": 0, "support": 1} | areas
    assert '"dog"' in result.err
    assert "empty label (line 5)" in result.err


def test_the_gate(run, fitted, write):
    run("evaluate", fitted(), TEST, "--min", "accuracy=0.9", "--max", "log_loss=1")
    failed = run("evaluate", fitted(), TEST, "--min", "baseline_accuracy=0.5", "--max", "accuracy=0.5", code=3)
    assert failed.err.count("gate failed") == 2
    assert "macro F1" in failed.out
    undefined = run(
        "evaluate", fitted(), write(pd.read_csv(TEST).query("y == 1")), "--min", "roc_auc=0", "--json", code=3
    )
    assert undefined.json["roc_auc"] is None


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 10, 26])
def test_a_log_holds_every_digit(run, write, classes):
    table = write(frame_of(*blobs(4 * classes, 2, classes, 20)).assign(w=123456))
    run("fit", table, "--label", "y", "--ignore", "w", "--backend", "knn")
    report = run("evaluate", "model.pkl", table, "--weight", "w").out
    assert len(re.findall(r"\b493824\b", report)) == 2 * classes
    assert "\x1b" not in report
