"""Roles, levels, gaps and labels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from kdeclf import DataError, KDEClassifier
from kdeclf.numerics.scaling import quantiles
from kdeclf.reports.summary import fit_summary
from kdeclf.rows.split import RowKind
from tests.support import EVERY, SAMPLES, blobs, frame_of

ROWS = 60
SERIES = range(ROWS)


def cycle(*cells):
    return [cells[i % len(cells)] for i in SERIES]


def fit(run, write, name, cells, *flags, code=0):
    table = frame_of(*blobs(ROWS, 2)).assign(**{name: cells})
    return run("fit", write(table), "--label", "y", "--backend", "knn", "--k", 3, "--json", *flags, code=code)


@pytest.mark.parametrize(
    ("name", "cells", "flags", "role"),
    [
        ("c", cycle("1", "2.5", "NA", "?", "#N/A", "null", "N/A", "NaN", ""), [], "numeric"),
        ("c", cycle("red", " Red", "blue"), [], "categorical"),
        ("c", cycle("1", ""), [], "categorical"),
        ("c", cycle("5", ""), [], "constant"),
        ("c", cycle("1.1", "1.10"), ["--categorical", "c"], "categorical"),
        ("c", cycle("Jan 2024", "Feb 2024"), [], "date"),
        ("c", cycle("TRUE", "false"), [], "categorical"),
        ("c", cycle("36 months", "60 months"), [], "categorical"),
        ("c", cycle(*"0001122"[:] * 2, "3+"), [], "categorical"),
        ("c", cycle("1", "2", "A", "B"), [], "categorical"),
        ("c", cycle("1", "2", "3"), ["--categorical", "C"], "categorical"),
        ("c", [f"user-{i}" for i in SERIES], [], "id"),
        ("PassengerId", SERIES, [], "id"),
        ("customer_id", [7 * i for i in SERIES], [], "id"),
        ("Unnamed: 0", SERIES, [], "id"),
        ("", SERIES, [], "unnamed"),
        ("paid", [7 * i for i in SERIES], [], "numeric"),
        ("shop_id", cycle(1, 2, 3), [], "numeric"),
        ("id", SERIES, ["--features", "id,x0"], "numeric"),
        ("c", cycle("2024-01-05", "2024-02-06"), [], "date"),
        ("c", cycle("01/05/2024", "02/06/2024"), [], "date"),
        ("c", cycle("01/05/2024", "22/06/2024"), ["--features", "c"], "elapsed time"),
        ("c", cycle("Jan-23", "Feb-23"), [], "date"),
        ("c", cycle(20230105, 20230110), [], "date"),
        ("c", cycle(20230105, 20234567), [], "numeric"),
        ("c", cycle("2024-01-05", "9999-12-31"), ["--features", "c"], "elapsed time"),
        ("c", cycle("2.1.10", "2.2.11"), [], "categorical"),
        ("c", cycle("Marketing 2020", "Marketing 2021"), [], "categorical"),
        ("c", cycle("02134", "10115", "00501"), [], "categorical"),
        ("c", [f"{i:05}" for i in SERIES], [], "id"),
        ("c", cycle(10**18, 10**18 + 1, 10**18 + 2), [], "categorical"),
        ("c", [10**18 + i for i in SERIES], [], "id"),
        ("c", [10**18 * i for i in SERIES], [], "numeric"),
        ("c", [f"fine day number {i}" for i in SERIES], [], "id"),
        ("c", cycle(0.1), [], "constant"),
        ("c", cycle("yes", "Yes "), [], "constant"),
        ("c", cycle("", "NA"), [], "empty"),
        ("c", cycle("#REF!", "1"), ["--ignore", "c"], "ignored"),
    ],
)
def test_role(run, write, name, cells, flags, role):
    result = fit(run, write, name, cells, *flags)
    assert result.json["columns"][-1]["role"] == role
    assert (name or "(column 4)") in result.err


def test_a_few_recurring_amounts_beside_a_common_word_are_levels():
    table = pd.DataFrame({"years": ["0.5", "1", "2", "5", "some", "some"] * 50})
    assert KDEClassifier("knn").fit(table, table.years == "some").predict(table[3:5]).tolist() == [False, True]


@pytest.mark.parametrize(
    ("cells", "flags", "cause"),
    [
        ([*"01" * 29, "1", "yes"], [], 'line 61, column "c": "yes" is not a number'),
        ([i / 7 if i % 3 else "n.d." for i in SERIES], [], "--na-values"),
        ([i % 13 if i % 7 else "-" for i in SERIES], [], '"-" is not a number'),
        ([i if i % 6 else f"reason {'abcdefg'[i % 7]}" for i in SERIES], [], "--categorical or --ignore"),
        ([f"{'$$€'[i % 3]}{i}.50" for i in SERIES], [], '"€2.50" is in "€", but the column is in "$"'),
        ([*map(str, range(59)), "3 kg"], [], "unit or symbol"),
        (cycle("red", "blue", "#VALUE!"), [], "spreadsheet error"),
        (cycle("01/05/2024", "02/06/2024"), ["--features", "c"], "order of day and month"),
    ],
)
def test_doubtful_columns_are_refused(run, write, cells, flags, cause):
    assert cause in fit(run, write, "c", cells, *flags, code=1).err


@pytest.mark.slow
@pytest.mark.parametrize("backend", EVERY)
def test_the_raw_penguins_need_only_a_label(run, backend):
    raw = SAMPLES / "penguins-raw.csv"
    model = run("fit", raw, "--label", "Species", "--backend", backend, "--json").json
    roles = {column["name"]: column["role"] for column in model["columns"]}
    assert [roles[name] for name in ("Individual ID", "Date Egg", "Region", "Sex")] == [
        "categorical" if backend == "auto" else "id",
        "timestamp" if backend == "auto" else "date",
        "constant",
        "categorical",
    ]
    assert model["rows"] == run("evaluate", "model.pkl", raw, "--json").json["rows"] == 344
    assert model["held_out"]["accuracy"] > (0.7 if backend == "histogram" else 0.95)


def test_a_long_list_of_columns_is_counted_and_cut(run, write):
    result = run("fit", write(frame_of(*blobs(30, 500))), "--label", "y", "--backend", "knn", "--json")
    assert "numeric (500): " + ", ".join(f"x{j}" for j in range(34)) + " and 466 more" in result.err
    assert len(result.json["columns"]) == 500
    assert len(fit_summary(result.json, "model.pkl", terminal=True)) < 600


def test_roles_are_not_guessed_again(run, write):
    run("fit", write("code,y\n" + "1,a\n2,b\nx,a\nz,b\n" * 5), "--label", "y", "--backend", "knn")
    assert run("predict", "model.pkl", write("code\n2.0\n1\n", "new.csv")).table.prediction.tolist() == ["b", "a"]


@pytest.mark.parametrize("backend", EVERY)
def test_an_unseen_level_or_a_new_gap_favours_no_class(backend, heard):
    table = pd.DataFrame(
        {"colour": ["red"] * 30 + ["blue"] * 10, "size": [*np.linspace(0, 1, 30), *np.linspace(5, 6, 10)]}
    )
    model = KDEClassifier(backend).fit(table, ["a"] * 30 + ["b"] * 10)
    new = pd.DataFrame({"colour": ["green", "green", "blue", "pink"], "size": [None, 5.5, None, 0.5]})
    assert model.predict_proba(new)[0] == pytest.approx([0.75, 0.25])
    assert sum("unseen" in text and '3 rows in "colour" (such as "green")' in text for text in heard.warnings) == 1
    assert model.predict(new).tolist() == ["a", "b", "b", "a"]


@pytest.mark.parametrize("backend", EVERY)
@pytest.mark.parametrize("filled", [np.random.default_rng(0).normal(size=100), ["u", "v"] * 50])
def test_a_gap_can_be_the_signal(backend, filled):
    table = pd.DataFrame({"c": [*filled, *[None] * 100]})
    assert KDEClassifier(backend).fit(table, [0] * 100 + [1] * 100).predict(table.iloc[[3, 150]]).tolist() == [0, 1]


def test_na_beside_blanks_is_a_level_of_its_own(run, write):
    run("fit", write("country,y\n" + "NA,a\n,b\nZA,c\n" * 5), "--label", "y", "--backend", "knn")
    assert run("predict", "model.pkl", "table.csv").table.prediction.tolist() == list("abc") * 5


def test_thousands_of_levels_keep_their_signal_at_a_bounded_width():
    codes = np.arange(9000) % 1500
    table = pd.DataFrame({"shop": [f"s{code}" for code in codes]})
    model = KDEClassifier("parzen", bandwidth=0.2).fit(table, codes % 7 < 3)
    assert model.score(table[:1500], codes[:1500] % 7 < 3) == 1
    (parzen,) = model._model.head.blend_for(RowKind.FAMILIAR).densities
    assert len(parzen.density.shapes[0].whitening) == 32


def test_labels_are_text(run, write):
    rows = "".join(
        f"{10 * i + j},{label}\n" for i, label in enumerate(["NA", "None", "01", "1", " e\u0301"]) for j in range(2)
    )
    result = run("fit", write(f"x,y\n{rows}5,\n"), "--label", "y", "--backend", "knn", "--k", 1, "--json")
    assert result.json["classes"] == ["01", "1", "NA", "None", "é"]
    assert '"01", "1" are spellings of one value' in result.err
    assert "1 row with an empty label (line 12)" in result.err


def test_classes_sort_by_number(run, write):
    rows = "".join(f"{i},{label}\n" for i, label in enumerate(["10", "9", "-1"] * 2))
    assert run("fit", write(f"x,y\n{rows}"), "--label", "y", "--backend", "knn", "--json").json["classes"] == [
        "-1",
        "9",
        "10",
    ]


@pytest.mark.parametrize(
    ("labels", "reason"),
    [
        (np.linspace(0, 1, 3003), "continuous"),
        (np.arange(3003) % 40 / 8, "continuous"),
        ([f"row{i}" for i in range(3003)], "like an id"),
        ([f"c{i % 1001}" for i in range(3003)], "limit is 1,000"),
    ],
)
def test_a_label_that_holds_no_classes_is_refused(labels, reason):
    with pytest.raises(DataError, match=reason):
        KDEClassifier().fit(blobs(3003)[0], labels)


def test_weighted_quantiles_are_numpys_on_repeated_values():
    rng = np.random.default_rng(0)
    values, counts, shares = rng.normal(size=30), rng.integers(1, 5, 30), np.linspace(0, 1, 23)
    assert quantiles(values, counts * 1.0, shares) == pytest.approx(np.quantile(values.repeat(counts), shares))


def test_a_tick_box_is_learned(run, write):
    table = write(frame_of(*blobs(ROWS, 1, 2, apart=0)).assign(ticked=cycle("1", ""), y=cycle("a", "b")))
    run("fit", table, "--label", "y", "--backend", "parzen")
    assert run("evaluate", "model.pkl", table, "--json").json["accuracy"] == 1
    run("fit", table, "--label", "y", "--backend", "parzen", "--features", "ticked")
    assert run("predict", "model.pkl", table).err == ""


def test_one_blank_category_in_training_does_not_teach_what_a_blank_means():
    points, labels = blobs(ROWS, 1, 2)
    table = pd.DataFrame({"x": points[:, 0], "c": [None, *cycle("u", "u", "v")[1:]]})
    both, alone = (KDEClassifier("parzen", bandwidth=0.5).fit(part, labels) for part in (table, table[["x"]]))
    assert both.predict_proba(table.assign(c=None)) == pytest.approx(alone.predict_proba(table))


@pytest.mark.parametrize("levels", [("250.0", "250.00"), ("10", "10,000")])
def test_levels_stay_as_spelled(levels):
    table = pd.DataFrame({"code": levels * 5})
    model = KDEClassifier("knn", k=1, categorical="code").fit(table, ["a", "b"] * 5)
    assert model.predict(table[:2]).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("trained", "scored"),
    [
        ((True, False), (1, 0)),
        ((True, False), (1.0, 0.0)),
        ((1, 0), (True, False)),
        ((1, 0), ("TRUE", "false")),
        (("yes", "no"), (True, False)),
        (("007", "012"), (7, 12.0)),
    ],
)
def test_another_spelling_of_one_known_level_is_that_level(trained, scored, heard):
    model = KDEClassifier("knn", k=1).fit(pd.DataFrame({"c": trained * 5}), ["a", "b"] * 5)
    assert model.predict(pd.DataFrame({"c": scored})).tolist() == ["a", "b"]
    assert not heard.warnings


@pytest.mark.parametrize(("trained", "scored"), [(("f", "m"), "0"), (("1.0", "1.00"), "1"), (("10", "x"), "10,000")])
def test_a_doubtful_spelling_is_unseen(trained, scored, heard):
    model = KDEClassifier("knn", k=1, categorical="c").fit(pd.DataFrame({"c": trained * 5}), ["a", "b"] * 5)
    assert model.predict_proba(pd.DataFrame({"c": [scored]}))[0] == pytest.approx([0.5, 0.5])
    assert "unseen" in heard.warnings[0]


@pytest.mark.slow
@pytest.mark.parametrize("levels", [4, 60])
def test_renaming_levels_changes_no_answer(levels):
    rng = np.random.default_rng(0)
    codes = rng.integers(levels, size=(300, 2))
    labels = (codes[:, 0] % 2) ^ (rng.random(300) < 0.2)
    answers = []
    for names in (np.arange(levels), rng.permutation(levels)):
        table = pd.DataFrame(names[codes], columns=["a", "b"]).map("v{}".format)
        answers.append(KDEClassifier().fit(table, labels).predict_proba(table))
    assert_allclose(*answers, atol=1e-9)


def test_na_values_apply_to_labels_and_are_offered(run, write):
    words = ["fit", write("x,y\n0,a\n1,a\n5,NA\n8,b\n9,b\n"), "--label", "y", "--backend", "knn", "--json"]
    assert "pass --na-values NA" in run(*words).err
    assert run(*words, "--na-values", "NA").json["classes"] == ["a", "b"]
    assert run("evaluate", "model.pkl", "table.csv", "--na-values", "NA", "--json").json["rows"] == 4


@pytest.mark.parametrize(
    ("trained", "scored", "accuracy"),
    [
        (("<=5", ">5"), ("'<=5'", "'>5'."), 1),
        ((True, False), (1, 0), 1),
        ((0, 1), ("False", "True"), 1),
        (("A", "B"), ("A+", "B-"), 0),
    ],
)
def test_labels_that_plainly_match(trained, scored, accuracy, heard):
    assert KDEClassifier("knn").fit([[0], [9]], trained).score([[0], [9]], scored) == accuracy
    assert ("Took" if accuracy else "never saw") in heard.warnings[0]
