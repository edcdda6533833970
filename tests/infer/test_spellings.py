"""One rule says whether two spellings are one label, tag, level, id or group."""

import numpy as np
import pandas as pd
import pytest

import kdeclf
from kdeclf import KDEClassifier
from kdeclf.errors import DataError
from kdeclf.rows.groups import group_keys
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.spellings import typing_key

pytestmark = pytest.mark.usefixtures("heard")
QUICK = ["--label", "y", "--backend", "parzen", "--bandwidth", 0.5]


def classes_at(seed=0, **classes):
    """A table with so many rows of each class, around its centre."""
    centres, sizes = zip(*classes.values(), strict=True)
    x = np.repeat(centres, sizes) + np.random.default_rng(seed).normal(size=sum(sizes))
    return pd.DataFrame({"x": x, "y": np.repeat(list(classes), sizes)})


def fit(table, **keywords):
    return KDEClassifier("parzen", bandwidth=0.5).fit(table.drop(columns="y"), table.y, **keywords)


def mistyped(words, seed=1):
    styles = np.random.default_rng(seed).choice([str, str, str, str.lower, str.upper, "{} ".format], len(words))
    return [style(word) for style, word in zip(styles, words, strict=True)]


def test_which_spellings_are_lookalikes():
    alike = ["Not sure", " not  SURE ", "not_sure", "Not-sure.", "\uff2e\uff4f\uff54 sure"]
    assert set(map(typing_key, alike)) == {"not sure"}
    apart = ["01", "1", "1.1", "1.10", "A+", "A-", "A", "-1", "1-2", "1 2", "x -1", "x 1", ".", ".."]
    assert len(set(map(typing_key, apart))) == len(apart)


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        ({"Pa": (0, 200), "PA": (9, 8), "bar": (18, 200)}, ["PA", "Pa", "bar"]),
        ({"Pa": (0, 200), "PA": (0, 8), "bar": (18, 200)}, ["Pa", "bar"]),
        ({"Pa": (0, 20), "PA": (0, 15), "bar": (18, 20)}, ["PA", "Pa", "bar"]),
        ({"Pa": (0, 90), "PA": (0, 70), "bar": (18, 20)}, ["Pa", "bar"]),
        ({"bit": (0, 70), "bIt": (0.2, 70), "bat": (3, 70)}, ["bIt", "bat", "bit"]),
        ({"Pa": (0, 60), "PA": (5, 60), "Mg": (10, 60), "mg": (10, 3)}, ["Mg", "PA", "Pa", "mg"]),
        ({"Yes": (0, 4), "yes": (0, 3), "No": (5, 4), "NO": (5, 3)}, ["No", "Yes"]),
    ],
    ids=["rare and unlike", "rare", "too few", "alike", "inner capital", "one pair decides", "truth values"],
)
def test_classes_are_merged_only_if_rare_or_shown_alike(run, write, classes, expected):
    found = run("fit", write(classes_at(**classes)), *QUICK, "--json", "--quiet").json
    assert list(kdeclf.load("model.pkl").classes_) == expected
    assert ("merged-spellings" in [each["code"] for each in found["warnings"]]) == (len(expected) < len(classes))


def test_words_tell_classes_apart():
    rng = np.random.default_rng(0)
    topics = {"Polish": ["warsaw", "zloty"], "polish": ["shoe", "wax"], "other": ["rain", "bus"]}
    labels = [*topics] * 60
    texts = [" ".join([*rng.choice(["it", "was", "so", "then"], 4), rng.choice(topics[each])]) for each in labels]
    assert len(KDEClassifier("knn", text="t").fit(pd.DataFrame({"t": texts}), labels).classes_) == 3


@pytest.mark.parametrize(("centre", "new"), [(9, ["PA"]), (0, [])])
def test_an_update_judges_a_lookalike_by_its_rows(centre, new):
    model = fit(classes_at(Pa=(0, 100), bar=(18, 100)))
    later = classes_at(1, PA=(centre, 15))
    assert model.partial_fit(later[["x"]], later.y).update_["new_classes"] == new


def test_a_new_lookalike_is_unknown_where_case_matters():
    table = classes_at(Pa=(0, 50), PA=(9, 50), Mg=(18, 50))
    assert fit(table).score(pd.DataFrame({"x": [18, 18]}), ["Mg", "mg"]) == 0.5


@pytest.mark.parametrize("updated", [False, True])
@pytest.mark.parametrize(("centre", "tags"), [(9, ["PA", "Pa", "bar"]), (0, ["Pa", "bar"])])
def test_tags_follow_the_rule(run, write, updated, centre, tags):
    first = classes_at(**{"Pa": (0, 50), "Pa|bar": (1, 50), "bar": (18, 50)})
    later = classes_at(1, **{"PA|bar": (centre, 15)})
    run("fit", write(first if updated else pd.concat([first, later])), *QUICK, "--label-sep", "|")
    if updated:
        run("update", "model.pkl", write(later, "later.csv"), "-o", "model.pkl")
    assert sorted(kdeclf.load("model.pkl").classes_) == tags


def test_a_file_as_people_type_it_gives_the_model_of_a_clean_one():
    clean = classes_at(Spam=(0, 150), Ham=(2, 150))
    clean["town"] = np.random.default_rng(2).choice(["New York", "Oslo", "Lima"], 300)
    typed = clean.assign(y=mistyped(clean.y), town=mistyped(clean.town, 3))
    typed.loc[typed.town == "new york", "town"] = "new_york"
    np.testing.assert_allclose(fit(typed).predict_proba(typed), fit(clean).predict_proba(clean))


@pytest.mark.parametrize("backend", ["knn", pytest.param("auto", marks=pytest.mark.slow)])
def test_levels_that_differ_in_case_and_in_label_stay_apart(tmp_path, heard, backend):
    table = pd.DataFrame({"gene": ["RR", "Rr", "rr", "SS"] * 30})
    labels = ["red", "pink", "white", "red"] * 30
    KDEClassifier(backend).fit(table, labels).partial_fit(table[:3], labels[:3]).save(tmp_path / "model")
    model = kdeclf.load(tmp_path / "model")
    assert model.score(table, labels) == 1
    model.predict(pd.DataFrame({"gene": ["ss"]}))
    assert any("unseen" in warning for warning in heard.warnings)


def test_levels_that_only_matter_together_stay_apart():
    table = pd.DataFrame({"first": [*"AAaa"] * 60, "second": [*"BbBb"] * 60})
    labels = ["same", "mixed", "mixed", "same"] * 60
    assert KDEClassifier("knn").fit(table, labels).score(table, labels) == 1


def test_versions_that_differ_by_a_last_zero_are_levels(run, write):
    versions = ["4.1", "4.2", "4.9", "4.10", "4.11"] * 30
    table = write(pd.DataFrame({"release": versions, "y": ["old", "old", "old", "new", "new"] * 30}))
    run("fit", table, *QUICK)
    assert run("evaluate", "model.pkl", table, "--json").json["accuracy"] == 1
    assert kdeclf.read_table(table).release.tolist() == versions


def test_measurements_in_two_widths_stay_numbers(run, write):
    table = classes_at(low=(5, 300), high=(6, 300))
    table["x"] = [f"{x:.1f}" + "0" * (y == "high") for x, y in zip(table.x, table.y, strict=True)]
    assert run("fit", write(table), *QUICK, "--json").json["columns"][0]["role"] == "numeric"


def test_groups_that_may_be_one_are_held_out_together():
    keys = group_keys(TextColumn.of(["P-01", "p_01", "P 01 ", "P-02", ""]))
    assert pd.factorize(keys)[0].tolist() == [0, 0, 0, 1, 2]


def test_a_list_without_leading_zeros_is_forgotten_and_may_be_given_again(run, write):
    table = classes_at(a=(0, 20), b=(4, 20))
    run("fit", write(table.assign(id=[f"{row:04}" for row in range(40)])), *QUICK, "--id", "id")
    words = ["update", "model.pkl", "-o", "model.pkl", "--json"]
    assert [run(*words, "--forget", write("3\n31\n", "ids")).json["forgotten"] for _ in range(2)] == [2, 0]
    found = run(*words, write(table.assign(id=range(40)))).json
    assert (found["added"], found["unchanged"], found["kept_out"]) == (0, 38, 2)
    assert "none of the ids" in run(*words, "--forget", write("77\n", "ids"), code=1).err


def test_forgetting_an_id_again_spares_its_lookalike():
    model = fit(classes_at(a=(0, 10), b=(4, 10)), ids=["k1", "K1", *(f"m{row}" for row in range(18))])
    assert [model.forget("k1").update_["forgotten"] for _ in range(2)] == [1, 0]
    with pytest.raises(DataError, match="none of the ids"):
        model.forget("k2")
