"""Groups, time and leaks."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss

import kdeclf
from kdeclf import KDEClassifier
from kdeclf.infer.copies import distinct_sample
from kdeclf.training.validation import Validation
from tests.plugin.kdeclf_laplace import Laplace
from tests.support import PENGUINS, blobs, frame_of


def animals(groups, seed=0, apart=0.0):
    """Ten near-identical rows to a group, with one label."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=groups)
    centres = rng.normal(size=(groups, 4)) + apart * labels[:, None]
    table = frame_of(centres.repeat(10, 0) + 0.03 * rng.normal(size=(10 * groups, 4)), labels.repeat(10))
    return table.assign(animal=[f"a{seed}-{i // 10}" for i in range(10 * groups)])


MODELS = ["", "--max-points 200", "--backend parzen", "--backend parzen --bandwidth learned", "--backend histogram"]
MODELS += ["--backend histogram --bandwidth learned --calibrate", "--backend parzen --bandwidth adaptive"]
MODELS += ["--backend knn --calibrate", "--backend gaussian-kde --calibrate", "--backend parzen --max-points 200"]


@pytest.mark.slow
@pytest.mark.parametrize("flags", MODELS)
def test_labels_drawn_per_group_teach_nothing(run, write, flags):
    train, new = animals(100), animals(400, 1).drop(columns="animal")
    result = run("fit", write(train), "--label", "y", "--group", "animal", "--json", *flags.split())
    assert result.json["held_out"]["accuracy"] < 0.68
    figures = run("evaluate", "model.pkl", write(new), "--json", "--novelty", "--coverage", 0.9).json
    assert figures["log_loss"] < log_loss(new.y, np.full(len(new), train.y.mean())) + 0.05
    assert figures["novel_share"] < 0.05
    assert figures["coverage"] > 0.8


@pytest.mark.parametrize("flags", [[], ["--ignore", "animal"], ["--group", "animal"], ["--categorical", "animal"]])
@pytest.mark.slow
def test_cv_tells_the_truth_with_no_flag(run, write, flags):
    words = ["cv", write(animals(150)), "--label", "y", "--backend", "knn", *flags]
    honest, familiar = run(*words, "--json").json, run(*words, "--json", "--random-folds").json
    assert honest["accuracy"] == pytest.approx(0.5, abs=0.1)
    assert (honest["validation"]["scheme"], honest["validation"]["group"]) == ("groups", "animal")
    assert honest["validation"]["found"] == ["group"] * ("--group" not in flags)
    assert familiar["validation"]["scheme"] == "random"
    assert familiar["accuracy"] > 0.95 or "--group" in flags
    assert 'in whole groups of "animal"' in run(*words, "--min", "accuracy=0.9", code=3).out


@pytest.mark.slow
def test_signal_across_groups_is_learned_and_a_code_for_the_group_does_not_leak():
    train, new = animals(80, apart=1.5), animals(200, 1, 1.5)
    model = KDEClassifier().fit(train.drop(columns="y"), train.y, groups=train.animal)
    assert model.describe()["held_out"]["accuracy"] < 0.99
    assert model.score(new.drop(columns="y"), new.y) > 0.88


def test_a_plug_in_is_refitted_without_the_group():
    table = animals(12)
    points = table.iloc[:, :4].to_numpy()
    sample = distinct_sample(
        points, table.y.to_numpy(), np.ones(120), np.zeros(4, int), np.ones(120), np.arange(120) // 10
    )[0]
    validation = Validation.of(sample)
    for row, found in zip(validation.rows, validation.held_out(Laplace(1.0)), strict=True):
        rest = sample.rows(sample.groups % 6 != sample.groups[row] % 6)
        assert found == pytest.approx(Laplace(1.0).fit(rest).log_density(sample.points[[row]])[0])


@pytest.mark.slow
def test_python_and_the_command_agree_whatever_the_order(run, write):
    table = animals(30, apart=1)
    figures = run("cv", write(table), "--label", "y", "--group", "animal", "--backend", "knn", "--json").json
    table = table.sample(frac=1, random_state=0)
    for X, groups in ((table.iloc[:, :4], table.animal), (table.drop(columns="y"), "animal")):
        found = kdeclf.cross_validate(KDEClassifier("knn"), X, table.y, groups=groups)
        assert (found["confusion"], found["log_loss"]) == (figures["confusion"], pytest.approx(figures["log_loss"]))


def test_each_fold_trains_on_the_past_alone(run, write):
    points, labels = blobs(240, 2, 2, 3)
    labels[160:] = 1 - labels[160:]
    table = frame_of(points, labels).assign(day=pd.date_range("2024-01-01", periods=240).strftime("%d/%m/%Y"))
    words = [
        "cv",
        write(table.sample(frac=1, random_state=0)),
        "--label",
        "y",
        "--time",
        "day",
        "--backend",
        "gaussian-kde",
    ]
    folds = run(*words, "--json").json["by_fold"]
    for fold, end in zip(folds, range(40, 240, 40), strict=True):
        by_hand = KDEClassifier("gaussian-kde").fit(points[:end], labels[:end])
        assert (fold["training_rows"], fold["accuracy"]) == (
            end,
            by_hand.score(points[end : end + 40], labels[end : end + 40]),
        )
    assert (folds[0]["from"], folds[3]["accuracy"] < 0.1) == ("2024-02-10", True)
    assert "2024-02-10" in run(*words).out


def test_fit_holds_out_stretches_of_time():
    table = animals(120)
    held = [
        KDEClassifier("knn").fit(table.iloc[:, :4], table.y, groups="none", times=times).describe()["held_out"]
        for times in (None, np.arange(1200))
    ]
    assert held[0]["accuracy"] > 0.95 > 0.65 > held[1]["accuracy"]


@pytest.mark.parametrize(
    ("flags", "role", "warns"),
    [
        ([], "id", True),
        (["--backend", "knn"], "numeric", True),
        (["--features", "sno,x0"], "numeric", False),
        (["--ignore", "x0"], "numeric", True),
    ],
)
def test_a_row_counter(run, write, flags, role, warns):
    table = frame_of(*blobs(60, 1, 2, 0)).sort_values("y").assign(sno=range(101, 161))
    result = run("fit", write(table), "--label", "y", "--json", *flags)
    assert (result.json["columns"][1]["role"], '"sno" looks like a row counter' in result.err) == (role, warns)


@pytest.mark.parametrize(
    "leak",
    [
        lambda y, x: y * 7 % 3,
        lambda y, x: np.array(list("uvw"))[y],
        lambda y, x: y + x / 100,
        lambda y, x: np.where(y, y + x / 100, np.nan),
    ],
)
def test_a_column_that_gives_the_label_away(heard, leak):
    points, labels = blobs(90, 2, apart=1)
    KDEClassifier("knn").fit(pd.DataFrame({"x": points[:, 0], "outcome": leak(labels, points[:, 1])}), labels)
    assert [text for text in heard.warnings if text.startswith('"outcome" gives the label away')]


@pytest.mark.slow
def test_easy_classes_get_no_warning(heard):
    table = pd.read_csv(PENGUINS)
    KDEClassifier().fit(table.drop(columns="species"), table.species)
    KDEClassifier().fit(*load_iris(return_X_y=True))
    assert not heard.warnings


@pytest.mark.slow
@pytest.mark.parametrize("respelled", ["{}.0", "{:03}"])
def test_a_group_is_one_however_its_number_is_spelled(run, write, respelled):
    table = animals(60).assign(animal=np.arange(600) // 10)
    mixed = table.assign(animal=[(respelled if row % 2 else "{}").format(row // 10) for row in range(600)])
    flags = ["--label", "y", "--group", "animal", "--backend", "knn", "--json"]
    assert run("cv", write(mixed), *flags).json == run("cv", write(table), *flags).json


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["auto", "parzen"])
def test_importance_after_condensing_is_as_on_fresh_rows(backend):
    rng = np.random.default_rng(2)
    X, new = (animals(150, seed).iloc[:, :4].to_numpy().repeat(2, 0) for seed in (0, 1))
    X[:, 0], new[:, 0] = rng.normal(size=(2, 3000))
    y, truth = (points[:, 0] + 1.5 * rng.logistic(size=3000) > 0 for points in (X, new))
    model = KDEClassifier(backend, max_points=300).fit(X, y, groups=np.arange(3000) // 20)
    shuffled = np.column_stack([rng.permutation(new[:, 0]), new[:, 1:]])
    before, after = (2 * np.square(model.predict_proba(rows)[:, 1] - truth).mean() for rows in (new, shuffled))
    assert model.feature_importances_ == pytest.approx([after - before, 0, 0, 0], abs=0.025)


def test_a_serial_number_is_found_under_any_name():
    table = animals(60).drop(columns="animal").assign(plot=np.arange(600) // 10 + 101)
    X, y = table.drop(columns="y"), table.y
    assert KDEClassifier("knn").fit(X, y).describe()["validation"]["group"] == "plot"


def test_a_known_animals_nearest_rows_are_its_own():
    train = animals(100)
    model = KDEClassifier().fit(train.drop(columns="y"), train.y, groups="animal")
    for row in range(0, 1000, 250):
        nearest = model.explain(train, row)["nearest"]
        assert {each["values"]["animal"] for each in nearest} == {train.animal[row]}
