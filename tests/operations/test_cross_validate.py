import numpy as np
import pandas as pd
import pytest

from kdeclf import KDEClassifier
from tests.support import EVERY, TRAIN, blobs, frame_of


@pytest.mark.slow
def test_a_fold_per_row_equals_refitting_by_hand(run, write):
    points, labels = blobs(24, 2, apart=1.5)
    points[:, 1] *= 100
    fits = [KDEClassifier("parzen").fit(np.delete(points, i, 0), np.delete(labels, i)) for i in range(24)]
    own = [model.predict_proba(points[[i]])[0, labels[i]] for i, model in enumerate(fits)]
    figures = run(
        "cv", write(frame_of(points, labels)), "--label", "y", "--backend", "parzen", "--folds", 24, "--json"
    ).json
    assert figures["log_loss"] == pytest.approx(-np.log(own).mean())


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["auto", "knn"])
def test_noise_is_chance_even_when_pasted_three_times(run, write, backend):
    table = write(pd.concat([frame_of(*blobs(200, 10, 2, apart=0))] * 3))
    figures = run("cv", table, "--label", "y", "--backend", backend, "--json", "--folds", 3).json
    assert figures["rows"] == 600
    assert figures["accuracy"] == pytest.approx(0.5, abs=0.09)


def test_counted_cells_are_split_between_folds(run, write):
    table = write("a,b,n,y\nu,u,50,p\nu,v,50,q\nv,u,50,q\nv,v,50,p\n")
    figures = run("cv", table, "--label", "y", "--weight", "n", "--backend", "parzen", "--json").json
    assert figures["confusion"] == [[100, 0], [0, 100]]


def test_small_classes_work_with_a_note(run, write):
    points, labels = blobs(60, 2, 2, 6)
    labels[:3] = [2, 3, 3]
    flags = ["--backend", "knn", "--json", "--priors", "uniform", "--coverage", 0.9, "--novelty"]
    result = run("cv", write(frame_of(points, labels)), "--label", "y", *flags)
    assert np.sum(result.json["confusion"], axis=1).tolist() == np.bincount(labels).tolist()
    assert '"2", "3"' in result.err


def test_the_spread_and_the_gate(run):
    result = run("cv", TRAIN, "--label", "y", "--backend", "knn", "--min", "accuracy=0.999", "--json", code=3)
    spread = result.json["spread"]["accuracy"]
    assert spread["min"] < result.json["accuracy"] < spread["max"]
    assert "fold sd" in run("cv", TRAIN, "--label", "y", "--backend", "knn").out


@pytest.mark.slow
def test_all_backends_are_ranked(run):
    words = ["cv", TRAIN, "--label", "y", "--backend", "all", "--folds", 2]
    ranking = run(*words, "--json").json["backends"]
    losses = [figures["log_loss"] for figures in ranking.values()]
    assert (set(ranking), losses) == (
        {*EVERY, "histogram-learned", "parzen-adaptive"},
        sorted(losses),
    )
    assert [line.split()[0] for line in run(*words).out.splitlines()[5:-1]] == [*ranking, "majority"]


@pytest.mark.parametrize("weights", [(1, 1), (1, 3), (0.8, 1.3)])
def test_natural_repeats_are_dealt_out_whole_and_still_learned(run, write, weights):
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=(400, 3))
    table = pd.DataFrame(np.array(list("uvw"))[codes], columns=list("abc"))
    table = table.assign(y=codes.sum(axis=1) % 2, n=rng.choice(weights, 400))
    figures = run("cv", write(table), "--label", "y", "--weight", "n", "--backend", "parzen", "--json").json
    assert figures["accuracy"] > 0.99
    assert figures["rows"] == (table.n.sum() if weights[0] == 1 else 400)


def test_rows_that_suggest_chose_are_learned_and_answered_but_not_scored(run, write, tmp_path):
    points, labels = blobs(60, 2, 2, 10)
    labels[20:25] = 1 - labels[20:25]
    table = frame_of(points, labels).assign(kdeclf_draw=["random 1"] * 3 + ["chosen 1"] * 57)
    words = ("--label", "y", "--backend", "gaussian-kde", "--json")
    figures = run("cv", write(table), *words, "-o", "out.csv").json
    assert (figures["rows"], figures["accuracy"]) == (3, 1)
    assert set(pd.read_csv(tmp_path / "out.csv").doubt.nlargest(5).index) == set(range(20, 25))
    assert "none is a fair test" in run("cv", write(table[3:]), *words, code=1).err


def test_folds_too_small_to_flag_novelty_say_so(run, write):
    table = write(frame_of(*blobs(120, 2)))
    assert "no row can be flagged" in run("cv", table, "--label", "y", "--backend", "knn", "--novelty").err


@pytest.mark.slow
@pytest.mark.parametrize("heaviest", [10, 50, 10**9])
def test_weighted_rows_of_rounded_noise_are_not_tested_on_themselves(run, write, heaviest):
    points, labels = blobs(1000, 3, 2, apart=0)
    table = frame_of(points.round(1), labels).assign(n=np.random.default_rng(1).integers(1, heaviest, 1000))
    figures = run("cv", write(table), "--label", "y", "--weight", "n", "--backend", "parzen", "--json").json
    assert figures["accuracy"] == pytest.approx(0.5, abs=0.06)
    assert figures["log_loss"] == pytest.approx(np.log(2), abs=0.03)


def test_a_fold_per_row_leaves_the_baseline_at_chance(run, write):
    figures = run("cv", write(frame_of(*blobs(12))), "--label", "y", "--backend", "knn", "--folds", 12, "--json").json
    assert figures["baseline_accuracy"] == pytest.approx(1 / 3)


def test_figures_are_weighted_to_stated_priors(run, write):
    words = ["--backend", "gaussian-kde", "--label", "y", "--calibrate"]
    goal = ["--priors", "0=0.95,1=0.05", "--positive", 1, "--precision", 0.5, "--json"]
    balanced = write(frame_of(*blobs(2000, 2, 2, 1.4)))
    told = run("cv", balanced, *words, *goal).json
    run("fit", balanced, *words)
    population = frame_of(*blobs(19_000, 2, 2, 1.4, seed=1)).query("y == 0 or index < 1000")
    delivered = run("evaluate", "model.pkl", write(population, "new.csv"), *goal).json
    assert told["per_class"]["1"]["precision"] == pytest.approx(delivered["per_class"]["1"]["precision"], abs=0.08)
    assert told["accuracy"] == pytest.approx(delivered["accuracy"], abs=0.015)
    assert (told["rows"], told["baseline_accuracy"]) == (2000, pytest.approx(0.95))
    (in_use,) = (each for each in told["thresholds"] if each["threshold"] == told["threshold"])
    assert [in_use[key] for key in ("recall", "precision")] == [
        told["per_class"]["1"][key] for key in ("recall", "precision")
    ]


def test_counts_stay_observations_under_priors(run, write):
    table = write("a,n,y\nu,4000,p\nu,1000,q\nv,1000,p\nv,4000,q\n")
    flags = ["--weight", "n", "--backend", "parzen", "--priors", "p=0.6,q=0.4", "--json"]
    figures = run("cv", table, "--label", "y", *flags).json
    ends = figures["intervals"]["accuracy"]
    assert figures["rows"] == 10_000
    assert ends["high"] - ends["low"] == pytest.approx(2 * 1.96 * np.sqrt(0.16 * (0.6**2 + 0.4**2) / 5000), rel=0.02)


def test_no_threshold_is_in_use_where_costs_decide(run, write):
    costs = write("true,0,1\n0,0,1\n1,9,0\n", "costs.csv")
    flags = ["--label", "y", "--backend", "knn", "--positive", 1, "--costs", costs, "--json"]
    assert run("cv", write(frame_of(*blobs(60, 2, 2))), *flags).json["threshold"] is None
