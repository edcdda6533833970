import numpy as np
import pandas as pd
import pytest

VALUES = (np.random.default_rng(0).normal(size=40) * 2000).round(2)
LABELS = np.where(VALUES > 300, "a", "b")
DRESSES = {
    "dollars": lambda v: f"{'-' * (v < 0)}${abs(v):,.2f}",
    "accounts": lambda v: f"({-v:,.2f})" if v < 0 else f"{v:,.2f}",
    "bracketed dollars": lambda v: f"(${-v:,.2f})" if v < 0 else f"${v:,.2f}",
    "per cent": lambda v: f"{v}%",
    "kilograms": lambda v: f"{v} kg",
    "german": lambda v: f"{v:,.2f}".translate(str.maketrans(",.", ".,")),
    "french": lambda v: f"{v:,.2f} €".translate(str.maketrans(",.", "\u202f,")),
    "swiss": lambda v: f"CHF {v:,.2f}".replace(",", "'"),
}


def fit(run, write, cells):
    return run("fit", write(pd.DataFrame({"c": cells, "y": LABELS})), "--label", "y", "--backend", "parzen", "--json")


@pytest.mark.slow
@pytest.mark.parametrize("dress", DRESSES)
def test_the_same_answers_as_plain_numbers(run, write, dress):
    fit(run, write, VALUES)
    plain = run("predict", "model.pkl", "table.csv", "--proba").out
    result = fit(run, write, list(map(DRESSES[dress], VALUES.tolist())))
    assert result.json["columns"][0]["role"] == "numeric"
    assert 'note: read as amounts: "c"' in result.err
    assert run("predict", "model.pkl", "table.csv", "--proba").out == plain
    bare = run("predict", "model.pkl", write(pd.DataFrame({"c": VALUES})), "--proba")
    assert (bare.out, "has no unit" in bare.err) == (plain, dress == "per cent")


def test_another_unit_is_an_error_that_names_both(run, write):
    fit(run, write, [f"{value} kg" for value in VALUES])
    assert '"3 lb" is in "lb", but the column is in "kg"' in run("predict", "model.pkl", stdin="c\n3 lb\n", code=1).err


@pytest.mark.parametrize(("dress", "cell"), [("german", "1.812"), ("accounts", '"1,812"')])
def test_the_stored_marks_settle_a_doubtful_cell(run, write, dress, cell):
    fit(run, write, list(map(DRESSES[dress], VALUES.tolist())))
    doubtful, clear = (run("predict", "model.pkl", "--proba", stdin=f"c\n{text}\n").out for text in (cell, "1812"))
    assert doubtful == clear


def test_the_tables_decimal_mark_settles_a_column_of_thousands(run, write):
    table = pd.DataFrame({"x": VALUES, "c": np.arange(1000, 5000, 100), "y": LABELS})
    answers = []
    for cells in (table.c, table.c.map("{:,}".format)):
        run("fit", write(table.assign(c=cells)), "--label", "y", "--backend", "knn")
        answers.append(run("predict", "model.pkl", "table.csv", "--proba").out)
    assert answers[0] == answers[1]


def test_a_decimal_comma_that_only_other_columns_prove(run, write):
    masses = np.arange(2, 42) / 2 + 0.125
    table = pd.DataFrame({"c": masses, "z": VALUES, "y": np.where(masses > 10, "heavy", "light")})
    first = write(table.assign(c=table.c.map("{:.2f} kg".format)), "first")
    second = write(table.assign(c=table.c.map("{} kg".format)).to_csv(index=False, sep=";").replace(".", ","), "second")
    run("fit", first, "--label", "y", "--backend", "parzen")
    assert "other columns" in run("predict", "model.pkl", second, code=1).err
    assert run("evaluate", "model.pkl", second, "--decimal", ",", "--json").json["accuracy"] > 0.9
    both = run("fit", first, second, "--label", "y", "--backend", "parzen", "--json").json
    assert both["held_out"]["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("form", "last", "role"),
    [("[{}, 2, 3]", "[4, 5]", "id"), ("[{}, 2, 3]", "[]", "vector"), ("({}.5, -73.1)", "(None, None)", "id")],
)
def test_which_short_lists_are_vectors(run, write, form, last, role):
    lists = [*map(form.format, range(39)), last]
    table = pd.DataFrame({"c": lists, "z": VALUES, "y": LABELS})
    assert run("fit", write(table), "--label", "y", "--backend", "knn", "--json").json["columns"][0]["role"] == role


def test_a_mix_of_marks_that_training_had_is_no_fault(run, write):
    rows = [f"${1000 + 37 * row:,};{row},5;{'ab'[row % 2]}\n" for row in range(40)]
    run("fit", write("".join(["c;z;y\n", *rows, "$12.50;1,5;a\n"])), "--label", "y", "--backend", "knn")
    assert len(run("predict", "model.pkl", write("".join(["c;z;y\n", *rows[:5]]))).table) == 5


def test_levels_with_a_unit_keep_their_spelling_among_several_files(run, write):
    first = write("c,z,y\n" + '"0,5 L",0.5,a\n"1,5 L",2.5,b\n' * 9, "first")
    second = write("c;z;y\n" + "0,5 L;0,25;a\n1,5 L;2,25;b\n" * 9, "second")
    assert run("fit", first, second, "--label", "y", "--backend", "knn", "--json").json["columns"][0]["levels"] == 2


@pytest.mark.parametrize(
    ("dress", "meant"),
    [
        (lambda v: f"{abs(v):,.2f} {'DR' if v < 0 else 'CR'}", lambda v: v),
        (lambda v: f"${abs(v):,.2f}{'Dr' if v < 0 else 'Cr'}", lambda v: v),
        (lambda v: f"{-v} CR" if v < 0 else v, lambda v: v),
        (lambda v: "<250" if v < 250 else v, lambda v: max(v, 250)),
        (lambda v: "< 0.5 mg/L" if v < 0.5 else f"{v} mg/L", lambda v: max(v, 0.5)),
        (lambda v: "900+" if v > 900 else v, lambda v: min(v, 900)),
    ],
)
def test_sides_and_limits_give_the_answers_of_their_numbers(run, write, dress, meant):
    answers = []
    for spell in (meant, dress):
        assert fit(run, write, list(map(spell, VALUES.tolist()))).json["rows"] == len(VALUES)
        answers.append(run("predict", "model.pkl", "table.csv", "--proba").out)
    assert answers[0] == answers[1]


@pytest.mark.parametrize("unit", ["Cr", "dB"])
def test_a_unit_among_bare_numbers_is_no_side(run, write, unit):
    cells = [f"{-value} {unit}" if value < 0 else value for value in VALUES]
    assert f'read as amounts: "c" ({unit}).' in fit(run, write, cells).err


def test_a_side_beside_a_sign_and_a_limit_among_exact_numbers_are_refused(run, write):
    fit(run, write, [f"{abs(value)} {'DR' if value < 0 else 'CR'}" for value in VALUES])
    assert '"-5 DR"' in run("predict", "model.pkl", stdin="c\n-5 DR\n", code=1).err
    fit(run, write, VALUES)
    assert '"<5" is a limit' in run("predict", "model.pkl", stdin="c\n<5\n", code=1).err


def test_a_column_of_days_converts_other_durations(run, write):
    fit(run, write, ["1 day", *(f"{value:.0f} days" for value in VALUES[1:])])
    spelled = run("predict", "model.pkl", "--proba", stdin="c\n00:00:00\n1 year 18:00:00\n")
    assert spelled.out == run("predict", "model.pkl", "--proba", stdin="c\n0\n366\n").out
