"""The learned spaces: their trainer, and the members for text and for long tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import random_array
from sklearn.metrics import log_loss

import kdeclf
from kdeclf import KDEClassifier, ModelError
from kdeclf.columns.grams import Grams
from kdeclf.densities.sample import Sample
from kdeclf.model import container
from kdeclf.model.file import parse_model
from kdeclf.model.model import FORMAT
from kdeclf.model.plain import to_plain
from kdeclf.sums.kernels import Gaussian, Student
from kdeclf.tables.cells import TextColumn, stacked
from kdeclf.training.maps import network, text
from kdeclf.training.maps.descent import loss_gradient
from kdeclf.training.members import maps
from kdeclf.training.validation import Validation, deal
from tests.support import ROOT, sample_of

LABELS, UNITS = np.array([0, 0, 0, 0, 1, 1, 1, 1, 2]), np.array([0, 0, 1, 2, 2, 3, 4, 5, 6])
COUNTS = np.array([1, 2, 0.5, 1, 3, 1, 1, 2, 1])


def loss(points, kernel):
    total = 0
    for i in range(8):
        near = COUNTS * np.exp(kernel.log_profile(np.square(points - points[i]).sum(axis=1))) * (UNITS[i] != UNITS)
        total -= COUNTS[i] * np.log(near[LABELS[i] == LABELS].sum() / near.sum())
    return total / COUNTS.sum()


def by_differences(value, weights, places):
    def at(place, step):
        weights.flat[place] += step
        result = value()
        weights.flat[place] -= step
        return result

    return [(at(place, 1e-6) - at(place, -1e-6)) / 2e-6 for place in places]


@pytest.mark.parametrize("kernel", [Gaussian(), Student(8)])
def test_the_gradient_by_the_points(kernel):
    points = np.random.default_rng(0).normal(size=(9, 3))
    expected = by_differences(lambda: loss(points, kernel), points, range(27))
    assert loss_gradient(points, LABELS, COUNTS, UNITS, kernel).ravel() == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("kind", ["text", "network"])
def test_the_gradient_by_a_maps_weights(kind):
    rng = np.random.default_rng(0)
    if kind == "text":
        trained = text.TextMap(random_array((9, 12), density=1).tocsr(), rng)
        weights = [trained.vectors]
    else:
        points = np.column_stack([rng.normal(size=(9, 2)), np.arange(9) % 3])
        sample = Sample(points, LABELS, COUNTS, COUNTS, np.array([0, 0, 3]))
        trained = network.Network(network.untrained(sample, rng), sample, np.float64)
        weights = trained.settings.layers

    def forward():
        return trained.forward(np.arange(9), np.random.default_rng(1))

    points, backward = forward()
    for own, found in zip(weights, backward(loss_gradient(points, LABELS, COUNTS, UNITS, trained.kernel)), strict=True):
        places = rng.integers(own.size, size=8)
        expected = by_differences(lambda: loss(forward()[0], trained.kernel), own, places)
        assert found.flat[places] == pytest.approx(expected, rel=1e-4, abs=1e-6)


def messages(classes, each, seed, first=0x61, space=" "):
    """Two long words of the class among filler. Each has a letter wrong, so that hardly a word recurs."""
    rng, labels = np.random.default_rng(seed), np.arange(classes * each) % classes
    words = np.random.default_rng(9).integers(26, size=(2 * classes + 20, 9))

    def message(label):
        letters = words[[2 * label, 2 * label + 1, *(-1 - rng.integers(20, size=2))]]
        letters[np.arange(4), rng.integers(9, size=4)] = rng.integers(26, size=4)
        return space.join(["the", *("".join(map(chr, first + word)) for word in rng.permutation(letters))])

    return pd.DataFrame({"note": [message(label) for label in labels]}), labels


def members(model):
    return [member["name"] for member in model.describe()["members"]]


@pytest.fixture(scope="module")
def model():
    X, y = messages(12, 25, 0)
    return KDEClassifier(text=["note", "more"]).fit(X.assign(more=messages(12, 25, 5)[0].note, x=np.sin(X.index)), y)


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "first", "space"), [(20, 0x61, " "), (20, 0xE01, ""), (120, 0x61, " ")])
def test_mistyped_text_with_ten_rows_a_class(classes, first, space):
    model = KDEClassifier(text="note").fit(*messages(classes, 10, 0, first, space))
    assert model.score(*messages(classes, 5, 1, first, space)) > 0.95


@pytest.mark.slow
def test_a_missing_text_leaves_the_other_to_decide_and_strange_ones_give_the_priors(model):
    X, y = messages(12, 10, 1)
    assert "text map" in members(model)
    assert model.score(X.assign(more=None, x=0.0), y) > 0.9
    strange = pd.DataFrame({"note": ["ßßßß"], "more": ["щщщ"], "x": [np.nan]})
    assert model.predict_proba(strange) == pytest.approx(np.full((1, 12), 1 / 12))


@pytest.mark.slow
def test_a_saved_model_answers_each_row_as_in_its_batch(model, tmp_path):
    X = messages(12, 2, 1)[0].assign(more=messages(12, 2, 2)[0].note[::-1].to_numpy(), x=0.5)
    model.save(tmp_path / "model.pkl")
    loaded = kdeclf.load(tmp_path / "model.pkl")
    alone = np.vstack([loaded.predict_proba(X[i : i + 1]) for i in range(len(X))])
    assert alone == pytest.approx(model.predict_proba(X), abs=1e-9)


@pytest.mark.parametrize("part", ["weights", "steps", "scales"])
def test_a_map_that_does_not_fit_its_grams_is_refused(model, part, tmp_path):
    feature = next(each for each in model._model.schema.features if each.role == "text")
    broken = replace(feature, grams=replace(feature.grams, **{part: getattr(feature.grams, part)[1:]}))
    with open(tmp_path / "model.pkl", "wb") as stream:
        damaged = replace(model._model, schema=model._model.schema.with_columns([broken]))
        container.dump({"format": FORMAT} | to_plain(damaged), stream)
    with pytest.raises(ModelError, match="inconsistent"):
        parse_model((tmp_path / "model.pkl").read_bytes(), "model.pkl")


@pytest.mark.slow
def test_the_same_bytes_for_any_jobs_and_order_of_rows(run, write, tmp_path):
    X, y = messages(5, 30, 0)
    run("fit", write(X.assign(y=y)), "--label", "y", "--jobs", 1, "-o", "a.pkl")
    run("fit", write(X.assign(y=y)), "--label", "y", "--jobs", 3, "-o", "b.pkl")
    assert (tmp_path / "a.pkl").read_bytes() == (tmp_path / "b.pkl").read_bytes()
    new, backward = messages(5, 4, 1)[0], KDEClassifier().fit(X[::-1], y[::-1])
    assert backward.predict_proba(new) == pytest.approx(kdeclf.load("a.pkl").predict_proba(new), abs=1e-6)


def test_reasons_name_the_words(run):
    run("fit", ROOT / "sample_data/questions.csv", "--label", "topic")
    out = run("predict", "model.pkl", "-", "--reasons", 1, stdin="question\nhello there my password is gone\n").table
    assert (out.prediction[0], out.reason_1[0].split(",")[0]) == ("login", "question=password")


@pytest.fixture
def only_maps(monkeypatch):
    """On tables short enough for a test."""
    monkeypatch.setattr("kdeclf.training.members.lineup.AUTO", [maps.LEARNED_MAP, maps.TEXT_MAP])
    monkeypatch.setattr(maps, "FEW_ROWS", 500)


@pytest.mark.slow
def test_on_random_labels_the_held_out_estimate_is_chance(only_maps, monkeypatch):
    monkeypatch.setattr("kdeclf.training.encoding.LEAST_Z", -np.inf)
    rng = np.random.default_rng(0)
    for X in (messages(2, 200, 0)[0], pd.DataFrame(rng.normal(size=(600, 12)))):
        told = pd.DataFrame(
            KDEClassifier().fit(X, rng.permutation(len(X)) % 2).describe()["held_out"] for _ in range(3)
        )
        assert (told.accuracy.mean(), told.log_loss.mean()) == pytest.approx((0.5, np.log(2)), abs=0.06)


@pytest.mark.slow
def test_a_map_cannot_vouch_for_a_group_that_it_saw(only_maps, monkeypatch):
    monkeypatch.setattr("kdeclf.training.encoding.LEAST_Z", -np.inf)
    X, customer = messages(100, 4, 0)
    y = np.random.default_rng(0).permutation(100)[customer] % 2
    told = [KDEClassifier().fit(X, y, **how).describe()["held_out"]["accuracy"] for how in ({}, {"groups": customer})]
    assert told[0] > 0.8 > 0.65 > told[1]


def fine_combination(rows, seed):
    """The class depends on a small difference between two columns."""
    size, shape, *noise = np.random.default_rng(seed).normal(size=(6, rows))
    return pd.DataFrame(np.transpose([size, size + shape / 30, *noise])), np.abs(shape) > 0.67


@pytest.fixture
def trainings(monkeypatch):
    """The kinds of network that have been trained so far."""
    kinds = set()

    def watch(name):
        train = getattr(network, name)

        def watched(*arguments):
            kinds.add(name)
            return train(*arguments)

        monkeypatch.setattr(network, name, watched)

    watch("sketched")
    watch("trained")
    return kinds


def test_a_short_table_has_no_trial(trainings):
    KDEClassifier().fit(*fine_combination(400, 0))
    assert not trainings


@pytest.mark.slow
@pytest.mark.parametrize("slope", [0, 2])
def test_no_map_is_trained_on_noise_or_on_what_the_others_already_know(trainings, slope):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 6))
    KDEClassifier().fit(X, slope * X[:, 0] > rng.logistic(size=len(X)))
    assert trainings == {"sketched"}


@pytest.mark.slow
def test_a_trial_that_shows_promise_gives_the_same_map_for_any_jobs():
    X, y = fine_combination(2000, 0)
    alone = KDEClassifier(jobs=1).fit(X, y)
    together = KDEClassifier(jobs=3).fit(X, y)
    assert "learned map" in members(alone)
    np.testing.assert_array_equal(alone.predict_proba(X), together.predict_proba(X))


@pytest.mark.parametrize("grouped", [False, True])
def test_the_small_network_never_sees_the_rows_that_judge_it(grouped, monkeypatch):
    rng = np.random.default_rng(0)
    numbers = np.arange(1200)
    sample = sample_of(numbers[:, None] * 1.0, numbers // 600)
    if grouped:
        sample = replace(sample, groups=sample.points[:, 0].astype(int) // 10)
    validation = Validation.of(sample, rng)
    seen = []
    monkeypatch.setattr(network, "sketched", lambda rows, *_: seen.append(rows))
    maps.LEARNED_MAP.start(validation, rng)
    judges = deal(validation.fold_ids, maps.FOLDS)[0]
    assert len(judges)
    assert not np.isin(validation.points[judges], seen[0].points).any()


@pytest.mark.slow
def test_the_network_finds_a_fine_combination_and_copes_with_gaps(only_maps, tmp_path):
    KDEClassifier().fit(*fine_combination(2000, 0)).save(tmp_path / "model.pkl")
    model = kdeclf.load(tmp_path / "model.pkl")
    X, y = fine_combination(1000, 1)
    assert members(model) == ["learned map"]
    assert model.score(X, y) == pytest.approx(model.describe()["held_out"]["accuracy"], abs=0.05)
    assert model.score(X, y) > 0.85
    X[3] = np.nan
    assert log_loss(y, model.predict_proba(X)) < 0.35


@pytest.mark.parametrize("sizes", [(5000, 5000), (5001, 4999), (19_600, 400), (20_000, 20_000)])
def test_no_map_learns_from_a_row_that_it_will_score(sizes):
    labels = np.repeat([0, 1], sizes)
    validation = Validation.of(sample_of(np.arange(len(labels))[:, None] * 1.0, labels), np.random.default_rng(0))
    rests = validation.rests_to_learn_on(maps.FOLDS, maps.ENOUGH)
    for share, rest in zip(deal(validation.fold_ids, len(rests)), rests, strict=True):
        assert len(share) and not np.isin(validation.points[share], rest.points).any()
        assert (np.bincount(rest.labels) >= np.array(sizes) / 2).all()


def test_a_blank_text_is_not_novel_where_blanks_were_common():
    X, y = messages(2, 100, 0)
    X.iloc[::8, 0] = None
    assert (KDEClassifier().fit(X, y).decide(X[::8], novelty=True).status == "ok").all()


def test_unlabelled_texts_teach_the_map_words_that_no_labelled_one_has():
    topics = [["aaa", "bbb", "ccc", "ddd", "eee", "fff"], ["ggg", "hhh", "iii", "jjj", "kkk", "lll"]]

    def texts(rows, seed, words):
        rng = np.random.default_rng(seed)
        labels = rng.integers(2, size=rows)
        return TextColumn.of([" ".join(rng.choice(topics[label][words], 3)) for label in labels]), labels

    (known, labels), (pool, _), (test, truth) = (
        texts(20, 0, slice(3)),
        texts(400, 1, slice(6)),
        texts(200, 2, slice(3, 6)),
    )
    _, (inputs,) = Grams.of([stacked([known[order := labels.argsort()], pool, test])])
    sample, rng = (
        Sample(np.empty((20, 0)), labels[order], np.ones(20), np.ones(20), np.empty(0, int)),
        np.random.default_rng(0),
    )
    plain = text.learned_vectors(inputs[:20], sample, rng)
    taught = text.self_trained(plain, inputs[:20], sample, inputs[20:420], rng)
    right = [(text.guesses(each, inputs[:20], sample, inputs[420:])[0] == truth).mean() for each in (plain, taught)]
    assert right[0] < 0.8 and right[1] > 0.95


def test_the_mean_of_turned_copies_of_a_map_keeps_its_angles():
    rng = np.random.default_rng(0)
    vectors, inputs = rng.normal(size=(30, 8)), rng.random((50, 30))
    mean = text.mean_map([vectors, 3 * vectors @ np.linalg.qr(rng.normal(size=(8, 8)))[0]], inputs)
    np.testing.assert_allclose(mean, vectors, atol=1e-9)
