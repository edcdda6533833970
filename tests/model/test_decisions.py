import json

import numpy as np
import pandas as pd
import pytest

from tests.support import EVERY, PENGUINS, TEST, TRAIN, blobs, frame_of


def posterior(result):
    return result.table.filter(regex="^p_").to_numpy(float)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["knn", "auto"])
def test_priors_reweight_the_posterior_once(run, fitted, backend):
    plain = posterior(run("predict", fitted(backend), TEST, "--proba"))
    expected = plain * [0.1, 0.2, 0.7] / np.bincount(pd.read_csv(TRAIN).y)
    expected /= expected.sum(axis=1, keepdims=True)
    chosen = ["--priors", "2=0.7,0=0.1,1=0.2"]
    run("fit", TRAIN, "--label", "y", "--backend", backend, *chosen)
    for model, flags in ((fitted(backend), chosen), ("model.pkl", []), ("model.pkl", chosen)):
        assert posterior(run("predict", model, TEST, "--proba", *flags)) == pytest.approx(expected, abs=1e-9)
    assert posterior(run("predict", "model.pkl", TEST, "--proba", "--priors", "empirical")) == pytest.approx(plain)


def test_a_prior_of_zero_rules_a_class_out(run, fitted):
    assert set(run("predict", fitted(), TEST, "--priors", "0=0,1=0.5,2=0.5").table.prediction) == {"1", "2"}


def test_costs_and_rejection(run, write):
    table = write(frame_of(*blobs(300, 2, apart=1)))
    run("fit", table, "--label", "y", "--backend", "gaussian-kde")
    costs, truth = np.array([[0, 1, 1], [9, 0, 1], [2, 5, 0]]), blobs(300)[1]
    flags = ["--costs", write("true;2;0;1\n1;1;9;0\n0;1;0;1\n2;0;2;5\n", "costs.csv")]
    scored = run("predict", "model.pkl", table, "--proba", *flags)
    answers, sure = (posterior(scored) @ costs).argmin(axis=1), posterior(scored).max(axis=1) >= 0.7
    assert scored.table.prediction.astype(int).tolist() == answers.tolist()
    flags += ["--min-confidence", 0.7]
    rejected = run("predict", "model.pkl", table, *flags).table
    assert rejected.status.tolist() == np.where(sure, "ok", "uncertain").tolist()
    assert rejected.prediction.tolist() == np.where(sure, answers.astype(str), "").tolist()
    figures = run("evaluate", "model.pkl", table, "--json", *flags).json
    found = [figures[key] for key in ("mean_cost", "accuracy", "accepted_share", "accepted_accuracy")]
    assert found == pytest.approx(
        [costs[truth, answers].mean(), (answers == truth).mean(), sure.mean(), (answers == truth)[sure].mean()]
    )


@pytest.mark.parametrize(
    ("costs", "says"),
    [
        (",0,1,7\n0,0,1,1\n1,1,0,1\n2,1,1,0\n", 'classes are "0", "1", "2"'),
        (",0,1,2\n0,0,1,1\n1,1,0,1\n", 'leaves out "2"'),
        (",0,1,2\n0,0,1,1\n1,,0,1\n2,1,1,0\n", 'line 3, column "0": the cost is empty'),
    ],
)
def test_bad_costs(run, fitted, write, costs, says):
    assert says in run("predict", fitted(), TEST, "--costs", write(costs), code=1).err


@pytest.mark.parametrize("backend", EVERY)
def test_kilograms_for_grams_are_novel_and_the_column_is_named(run, fitted, write, backend):
    table = pd.read_csv(PENGUINS).dropna(subset="body_mass_g")
    result = run(
        "predict",
        fitted(backend, PENGUINS, "species"),
        write(table.assign(body_mass_g=table.body_mass_g / 1000)),
        "--novelty",
    )
    assert (result.table.status == "novel").mean() >= 0.95
    assert (result.table.prediction != "").all()
    assert result.err.count('Most responsible: "body_mass_g".') == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", [*(["--backend", name] for name in EVERY), ["--backend", "parzen", "--max-points", 150]], ids=str
)
def test_ordinary_rows_are_rarely_novel_and_sets_cover_them(run, write, flags):
    # Pasted twice, which would fool a threshold taken from leave-one-out alone.
    run("fit", write(pd.concat([frame_of(*blobs(1200, 3, apart=1.3))] * 2)), "--label", "y", *flags)
    points, truth = blobs(4000, 3, apart=1.3, seed=1)
    asked = ["model.pkl", write(frame_of(points, truth)), "--novelty", "--coverage", 0.9]
    scored, figures = run("predict", *asked), run("evaluate", *asked, "--json").json
    sets = scored.table.set.map(json.loads)
    assert figures["coverage"] == pytest.approx(np.mean([str(y) in each for y, each in zip(truth, sets, strict=True)]))
    assert figures["mean_set_size"] == pytest.approx(sets.map(len).mean())
    assert figures["coverage"] == pytest.approx(0.9, abs=0.04)
    assert 0.002 < figures["novel_share"] == pytest.approx((scored.table.status == "novel").mean())
    assert figures["novel_share"] < 0.025
    assert "novel" not in scored.err
    points[:, 2] += 8
    run("evaluate", "model.pkl", write(frame_of(points, truth)), "--novelty", "--min", "novel_share=0.95")


def test_a_level_never_met_is_novel_and_a_gap_is_not(run, fitted, write):
    table = pd.read_csv(PENGUINS).iloc[[0, 0]].assign(island=["Atlantis", None])
    assert run("predict", fitted("knn", PENGUINS, "species"), write(table), "--novelty").table.status.tolist() == [
        "novel",
        "ok",
    ]


def test_too_few_rows_for_novelty_earn_a_warning(run):
    run("fit", TEST, "--label", "y", "--backend", "knn")
    assert "needs 100" in run("predict", "model.pkl", TEST, "--novelty").err
