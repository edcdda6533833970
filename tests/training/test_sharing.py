"""A shared model of a table with several rows for each person holds nothing that is one person's."""

import string

import joblib
import numpy as np
import pandas as pd
import pytest

from kdeclf import KDEClassifier, ModelError, OptionError
from kdeclf.infer.people import without_names
from kdeclf.model.container import unpack_array
from kdeclf.model.file import read_model

pytestmark = pytest.mark.filterwarnings("ignore::kdeclf.KdeclfWarning")
MOODS = {"stay": ["calm", "settled", "cheerful"], "leave": ["restless", "tired", "angry"]}
FILLERS = ["today", "again", "lately", "briefly", "at lunch", "by phone", "in person", "as usual"]


def visits(people=40, rows=8, by_person=True, seed=0):
    """Returns some rows for each person, in no order. The first person has eight times as many."""
    rng = np.random.default_rng(seed)
    names = ["".join(rng.choice(list(string.ascii_lowercase), 9)) for _ in range(people)]
    who = rng.permutation(np.append(np.arange(people).repeat(rows), np.zeros(7 * rows, int)))
    leaves = rng.random(people)[who] < 0.5 if by_person else rng.random(len(who)) < 0.5
    table = pd.DataFrame(
        {
            "name": np.array(names)[who],
            "salary": rng.uniform(30_000, 90_000, people).round(2)[who],
            "hours": (rng.normal(size=len(who)) + leaves).round(1),
            "y": np.where(leaves, "leave", "stay"),
        }
    )
    moods = [rng.choice(MOODS[y if rng.random() < 0.85 else rng.choice(list(MOODS))]) for y in table.y]
    fillers = rng.choice(FILLERS, (len(table), 2))
    parts = zip(table.name, moods, fillers, strict=True)
    table["note"] = [f"{when} met {name.title()} who seems {mood} {how}" for name, mood, (when, how) in parts]
    table["email"] = table.name + "@example.org"
    # Too few cells are missing to get a mark, so they are filled with a median.
    table.loc[:5, "salary"] = np.nan
    return table


def contents(value):
    """Yields every text and every number of a decoded model file."""
    if isinstance(value, dict) and "bytes" in value:
        yield from unpack_array(value).ravel().astype(float).tolist()
    elif isinstance(value, dict | list | tuple):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from contents(part)
    elif isinstance(value, str | float | int):
        yield value


def leaked(path, table):
    """Returns the people whose name, and those whose salary, the file holds."""
    stored = list(contents(joblib.load(path)))
    texts = " ".join(each for each in stored if isinstance(each, str)).lower()
    numbers = np.array([each for each in stored if not isinstance(each, str)], float)
    # The text map holds the runs of four letters that a word starts with.
    names = {name for name in set(table.name) if name in texts or f"# {name[:3]}" in texts}
    return names, {salary for salary in set(table.salary.dropna()) if (np.abs(numbers - salary) < 0.004).any()}


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["auto", "histogram"])
@pytest.mark.parametrize(
    ("by_person", "left_out", "flags"),
    [
        pytest.param(True, [], ["--group", "name"], id="named"),
        pytest.param(True, ["name"], [], id="found"),
        pytest.param(False, ["name"], [], id="not found"),
        pytest.param(True, ["name", "email"], ["--group", "none"], id="absent"),
        pytest.param(False, ["name", "email", "salary"], [], id="only in the text"),
    ],
)
def test_no_name_address_or_salary_is_shared(run, write, backend, by_person, left_out, flags):
    table = visits(by_person=by_person)
    run("fit", write(table.drop(columns=left_out)), "--label", "y", "--text", "note", "--backend", backend, *flags)
    run("share", "model.pkl", "-o", "shared.pkl")
    names, salaries = leaked("model.pkl", table)
    assert len(names) == 40
    assert len(salaries) == 40 or "salary" in left_out
    assert leaked("shared.pkl", table) == (set(), set())
    assert {"restless", "calm"} <= set(contents(joblib.load("shared.pkl")))


@pytest.mark.slow
def test_a_name_in_lower_case_is_not_shared_either(run, write):
    table = visits(by_person=False)
    table = table[table.name != table.name.mode()[0]]
    run("fit", write(table[["hours", "y"]].assign(note=table.note.str.lower())), "--label", "y")
    run("share", "model.pkl", "-o", "shared.pkl")
    assert len(leaked("model.pkl", table)[0]) == 39
    assert leaked("shared.pkl", table)[0] == set()


@pytest.mark.slow
def test_a_person_who_was_taken_for_the_placeholder_is_not_shared(run, write):
    table = visits()
    run("fit", write(table[["email", "hours", "y"]]), "--label", "y")
    run("share", "model.pkl", "-o", "shared.pkl")
    assert read_model("model.pkl").schema.roles.placeholder == table.email.mode()[0]
    assert leaked("shared.pkl", table)[0] == set()


@pytest.mark.slow
def test_tags_share_no_name(run, write):
    table = visits()
    table["y"] += np.where(table.hours > 0.5, "|busy", "")
    run("fit", write(table.drop(columns="name")), "--label", "y", "--label-sep", "|")
    run("share", "model.pkl", "-o", "shared.pkl")
    assert leaked("shared.pkl", table) == (set(), set())


@pytest.mark.slow
def test_no_date_of_birth_is_shared(run, write):
    table = visits(by_person=False)
    days = table.name.map(dict(zip(sorted(set(table.name)), np.random.default_rng(1).permutation(9000), strict=False)))
    born = pd.to_datetime(days, unit="D").mask(table.salary.isna())
    run("fit", write(table[["hours", "y"]].assign(born=born)), "--label", "y", "--features", "hours,born")
    run("share", "model.pkl", "-o", "shared.pkl")
    found = [set(days) & {*contents(joblib.load(name))} for name in ("model.pkl", "shared.pkl")]
    assert len(found[0]) == 40
    # The smaller numbers may be counts of rows.
    assert not {day for day in found[1] if day > len(table)}


def test_every_centre_rests_on_five_people():
    table = visits()
    table = table[table.name != table.name.mode()[0]]
    shared = KDEClassifier("parzen").fit(table[["salary"]], table.y, groups=table.name).share()
    assert shared._model.sample.counts.min() >= 5 * 8


@pytest.mark.parametrize(("people", "rows"), [(40, 8), (20, 60)])
def test_blurred_salaries_drift_only_when_they_change(people, rows):
    table = visits(people, rows, by_person=False)
    X = table[["salary", "hours"]]
    shared = KDEClassifier("parzen").fit(X, table.y).share()
    assert shared.drift(X)["drifted_columns"] == 0
    assert shared.drift(X.assign(salary=2 * X.salary))["columns"]["salary"]["drifted"]


def test_copies_that_differ_in_a_timestamp_are_one():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=100), "w": rng.normal(size=100), "y": ["a", "b"] * 49 + ["c"] * 2})
    table = pd.concat([table, *[table[-2:]] * 6], ignore_index=True)
    table["at"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(len(table)), "D")
    model = KDEClassifier("parzen", features=["x", "w", "at"]).fit(table.drop(columns="y"), table.y)
    with pytest.raises(ModelError, match='under 5 distinct rows of "c"'):
        model.share()


def test_a_class_needs_five_people_however_few_of_their_rows_it_has():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=240), "who": np.arange(240) // 40, "y": np.arange(240) % 8})
    model = KDEClassifier("parzen").fit(table[["x", "who"]], table.y, groups="who")
    assert len(model.share().classes_) == 8
    with pytest.raises(ModelError, match=r"""(?s)under 7 values of "who".*keep='who'"""):
        model.share(7)
    assert len(model.share(7, keep="who").classes_) == 8


def orders(seed):
    rng = np.random.default_rng(seed)
    product = rng.integers(40, size=600)
    returned = (product * 7 % 5 < 2) != (rng.random(600) < 0.05)
    return pd.DataFrame({"product": [f"P{each}" for each in product], "mass": rng.normal(size=600), "y": returned})


@pytest.mark.slow
def test_the_cost_of_a_withheld_column_is_told_with_the_flag_that_keeps_it(run, write):
    run("fit", write(orders(0)), "--label", "y")
    test = write(orders(1), "test.csv")
    found = run("share", "model.pkl", "-o", "shared.pkl", "--json", "--quiet").json
    [message] = (each["message"] for each in found["warnings"] if each["code"] == "withheld")
    before = found["full_familiar"]["accuracy"]
    after = found["validation"]["accuracy"]
    assert f"from {before:.3f} to {after:.3f}" in message
    assert "--keep product" in message
    assert before > 0.9
    assert after < 0.65  # The commoner class is about 0.6 of the rows.

    assert run("share", "model.pkl", "--keep", "product", "-o", "kept.pkl", "--json").json["warnings"] == []
    assert run("evaluate", "kept.pkl", test, "--json").json["accuracy"] > 0.9


def test_a_model_of_nothing_but_names_is_not_shared_unasked():
    table = orders(0)
    model = KDEClassifier("parzen").fit(table[["product"]], table.y)
    with pytest.raises(ModelError, match='no feature but "product"'):
        model.share()
    with pytest.raises(OptionError, match=r'"prodcut".*Choose among "product"'):
        model.share(keep=["prodcut"])


@pytest.mark.slow
def test_a_text_of_nothing_but_names_leaves_a_model_that_scores():
    table = visits(by_person=False)
    X = table[["hours"]].assign(note=table.note.str.upper())
    shared = KDEClassifier().fit(X, table.y).share()
    assert shared.score(X, table.y) > 0.6


def test_names_numbers_and_addresses_are_hidden():
    text = "ask Émile at e.roux@example.org about 45,126.18 or https://example.org/roux soon"
    assert [word for word in without_names(text).split() if word.isalpha()] == ["ask", "at", "about", "or", "soon"]
