"""A typed value keeps its type, on the way in and through --keep."""

import tracemalloc
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import kdeclf
from kdeclf import KDEClassifier
from kdeclf.tables import writers
from tests.formats import csv, jsonl, records, through
from tests.support import csv_of

QUICK = ["--label", "y", "--backend", "parzen", "--bandwidth", 1]
MASSES = np.arange(1, 31) / 4


def parquet(columns, **options):
    return through(lambda buffer: pq.write_table(pa.table(columns), buffer, **options))


def xlsx(frame, number_format=None):
    sheet = (book := openpyxl.Workbook()).active
    for row in [list(frame), *(list(record.values()) for record in records(frame))]:
        sheet.append(row)
    if number_format:
        sheet["A2"].number_format = number_format
    return through(book.save)


def answers(run, write, data, *flags):
    return run("predict", "model.pkl", write(data, "new"), "--proba", *flags).out


def fit_amounts(run, write, unit, mark):
    cells = [f"{mass:.2f}{unit}".replace(".", mark) for mass in MASSES]
    run("fit", write(pd.DataFrame({"m": cells, "y": MASSES > 4})), *QUICK)


def seeded_table(seed, rows=40):
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % 2
    columns = {
        "mass": np.append(2.5, rng.integers(1000, 5000, rows - 1) / 1000),
        "gappy": np.where(np.arange(rows) % 7 == 3, np.nan, rng.integers(-99, 99, rows) / 10),
        "digits": rng.integers(100, 150, rows).astype(str),
        "code": rng.choice(["007", "012"], rows),
        "on": rng.random(rows) < 0.3 + 0.4 * labels,
        "at": pd.Timestamp("2021-06-01") + pd.to_timedelta(rng.integers(10**6, size=rows), "m"),
        "wait": pd.to_timedelta(rng.integers(2000, size=rows) + 900 * labels, "m"),
    }
    return pd.DataFrame(columns).sample(frac=1, axis=1, random_state=seed).assign(y=np.array([0.1, 0.7])[labels])


SAVED = {
    "csv": csv,
    "german": lambda t: t.assign(mass=[f"{m} kg".replace(".", ",") for m in t.mass]).to_csv(sep=";", index=False),
    "jsonl": jsonl,
    "xlsx": xlsx,
    "parquet": parquet,
    "narrow parquet": lambda t: parquet(
        t.astype({"gappy": "float32", "y": "float32"}).assign(mass=[Decimal(str(m)) for m in t.mass]),
        use_deprecated_int96_timestamps=True,
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("fitted_from", SAVED)
@pytest.mark.parametrize("seed", range(2))
def test_any_format_at_fit_and_any_other_at_scoring_give_the_same_answers(run, write, seed, fitted_from):
    train, new, flags = seeded_table(seed), seeded_table(seed + 9), [*QUICK, "--dates", "at,wait"]
    run("fit", write(train), *flags)
    expected = answers(run, write, new)
    run("fit", write(SAVED[fitted_from](train), "train"), *flags)
    # Only a model that met the unit accepts it.
    for name in SAVED.keys() - ({"german"} - {fitted_from}):
        marks = ["--decimal", "."] * ((fitted_from, name) == ("german", "csv"))
        assert answers(run, write, SAVED[name](new), *marks) == expected, name
    columns = {name: new[name].astype(object).where(new[name].notna(), None).tolist() for name in new}
    for frame in (new, pa.table(new), pl.DataFrame(columns), pa.table(new).to_pandas(types_mapper=pd.ArrowDtype)):
        found = kdeclf.load("model.pkl").predict_proba(frame)
        np.testing.assert_allclose(found, csv_of(expected).iloc[:, 1:].astype(float), atol=1e-10)


def test_a_typed_number_among_amounts_is_that_number(run, write):
    fit_amounts(run, write, " kg", ",")
    mixed, expected = pd.DataFrame({"m": ["1,5 kg", 3.375]}), answers(run, write, "m\n1.5\n3.3750\n")
    for data in (jsonl(mixed), xlsx(mixed)):
        assert answers(run, write, data) == expected
        assert kdeclf.load("model.pkl").predict(kdeclf.read_table("new")).tolist() == ["False", "False"]


@pytest.mark.parametrize(("trained", "scored"), [".,", ",."])
def test_a_column_that_proves_the_other_mark_is_not_misread(run, write, trained, scored):
    fit_amounts(run, write, " kg", trained)
    path = write('m\n"3.375 kg"\n"1.5 kg"\n'.replace(".", scored), "other.csv")
    assert f"Pass --decimal '{scored}'" in run("predict", "model.pkl", path, code=1).err
    assert answers(run, write, path.read_bytes(), "--decimal", scored) == answers(run, write, "m\n3.3750\n1.5\n")


def test_a_workbooks_percent_cell_is_not_taken_for_a_hundredth_of_itself(run, write):
    fit_amounts(run, write, "%", ".")
    path = write(xlsx(pd.DataFrame({"m": [0.06]}), "0%"), "shown.xlsx")
    assert "stores 70% as 0.7" in run("predict", "model.pkl", path, code=1).err
    assert answers(run, write, xlsx(pd.DataFrame({"m": [6]}))) == answers(run, write, "m\n6%\n")


@pytest.mark.parametrize("saved", [parquet, lambda t: csv(t.assign(wait=[f"{w.seconds // 60} min" for w in t.wait]))])
def test_durations_are_read_in_any_format(run, write, saved):
    table = pd.DataFrame({"wait": pd.to_timedelta([5, 10, 70, 90] * 5, "m"), "y": list("aabb") * 5})
    run("fit", write(saved(table), "train"), *QUICK)
    for data in (parquet(table), csv(table), xlsx(table)):
        assert csv_of(answers(run, write, data)).prediction.tolist() == table.y.tolist()


@pytest.mark.parametrize(
    "classes",
    [
        pd.to_datetime(["2022-05-01", "2022-06-01"]).as_unit("ns"),
        pd.to_datetime(["2022-05-01 10:00", "2022-06-01 00:00"]).tz_localize("Asia/Tokyo"),
        pd.to_timedelta([1, 36], "h"),
    ],
)
def test_dates_and_durations_are_labels(classes):
    X, y = MASSES[:, None], pd.Series(classes[(MASSES > 4).astype(int)])
    model = KDEClassifier("knn", k=1).fit(X, y)
    assert pd.Series(model.predict(X)).tolist() == model.decide(X, costs=1 - np.eye(2)).prediction.tolist() == list(y)
    assert model.score(X, y) == 1


def test_arrow_dates_and_other_frames_are_matched_by_name():
    days = pd.date_range("2022-01-01", periods=30).date.tolist()
    columns = {"m": MASSES.tolist(), "day": days, "kind": ["u", "v", None] * 10}
    model = KDEClassifier("parzen", bandwidth=1, dates="day").fit(pl.DataFrame(columns), MASSES > 4)
    table = pa.table(dict(reversed(columns.items())))
    for frame in (table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        np.testing.assert_allclose(model.predict_proba(frame), model.predict_proba(pd.DataFrame(columns)))


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (
            lambda: parquet({"c": np.array(["9999-12-31", "1500-01-02"], "M8[us]"), "m": [1, 2]}, flavor="spark"),
            ["9999-12-31 00:00:00.000000", "1500-01-02 00:00:00.000000"],
        ),
        *(
            (
                lambda encoding=encoding: parquet(
                    {"c": ["u", None], "m": [1, 2]}, use_dictionary=False, column_encoding={"c": encoding}
                ),
                ["u", ""],
            )
            for encoding in ("DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY")
        ),
        (lambda: through(pl.DataFrame({"c": ["u", None], "m": [1, 2]}).write_parquet), ["u", ""]),
        pytest.param(
            lambda: parquet({"c": pa.array(["u", None], pa.string_view()), "m": [1, 2]}),
            ["u", ""],
            marks=pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 21, reason="it cannot write such a file"),
        ),
        (lambda: parquet({"c": pa.array([0.3, None], pa.float32()), "m": [1, 2]}), ["0.3", ""]),
        (lambda: parquet(pd.DataFrame({"c": pd.PeriodIndex(["2023-04", None], freq="M"), "m": 1})), ["2023-04", ""]),
        (lambda: parquet(pd.DataFrame({"m": 1}, pd.RangeIndex(5, 9, 2, name="c"))), ["5", "7"]),
    ],
)
def test_parquet_as_other_programs_write_it(run, write, data, expected):
    fit_amounts(run, write, "", ".")
    assert csv_of(answers(run, write, data(), "--keep", "c")).c.tolist() == expected


def test_na_values_match_a_float32(run, write):
    fit_amounts(run, write, "", ".")
    data = parquet({"m": pa.array([-99.9, 1], pa.float32())})
    assert answers(run, write, data, "--na-values=-99.9") == answers(run, write, "m\nNA\n1\n")


def test_a_key_that_every_record_omits_is_missing_if_it_had_gaps(run, write):
    run(
        "fit",
        write(pd.DataFrame({"m": MASSES, "g": np.where(MASSES > 5, np.nan, MASSES % 1), "y": MASSES > 4})),
        *QUICK,
    )
    result = run("predict", "model.pkl", write('{"m": 4}\n', "one"), "--proba")
    assert (result.out, 'no key "g"' in result.err) == (answers(run, write, "m,g\n4,\n"), True)
    assert 'no column "m"' in run("predict", "model.pkl", write('{"g": 1}\n', "one"), code=1).err


def test_kept_values_are_unchanged(run, write, tmp_path):
    fit_amounts(run, write, "", ".")
    lines = ['{"m": 1, "a": 8, "b": true, "c": 2.50, "d": ""', '{"m": 2, "a": "8", "b": false, "c": null, "d": "x"']
    path = write("".join(line + "}\n" for line in lines), "in.jsonl")
    for paths in ([path], [path, path]):
        run("predict", "model.pkl", *paths, "--keep-all", "-o", "out.jsonl")
        written = (tmp_path / "out.jsonl").read_text().splitlines()
        assert [line.partition(', "prediction"')[0] for line in written] == lines * len(paths)
    assert run("predict", "model.pkl", path, "--keep", "b,c").out.splitlines()[1].startswith("true,2.50,")
    run("predict", "model.pkl", path, "--keep-all", "-o", "out.parquet")
    assert pq.read_table("out.parquet").to_pylist()[0].items() >= {"m": 1, "a": "8", "b": True, "c": 2.5}.items()
    for data in (parquet({"m": [1.5, np.nan], "b": [True, None]}), xlsx(pd.DataFrame({"m": [1.5, "NA"], "b": True}))):
        run("predict", "model.pkl", write(data, "new"), "--keep-all", "-o", "out.jsonl")
        assert (tmp_path / "out.jsonl").read_text().startswith('{"m": 1.5, "b": true')


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ([1.5, 2, None], [1.5, 2.0, None]),
        ([None, 1, 2], [None, 1, 2]),
        ([1, 1.5], [1.0, 1.5]),
        ([1, "2"], ["1", "2"]),
        ([1, True], ["1", "true"]),
        ([2**60 + 1, 1.5], [str(2**60 + 1), "1.5"]),
    ],
)
def test_a_kept_column_has_the_type_that_holds_all_its_rows(run, write, monkeypatch, given, kept):
    fit_amounts(run, write, "", ".")
    monkeypatch.setattr("kdeclf.tables.jsonl.PARSED_AT_ONCE", 1)
    data = jsonl(pd.DataFrame({"m": 1, "a": given}, dtype=object))
    run("predict", "model.pkl", "-", "--keep", "a", "-o", "out.parquet", stdin=data)
    assert repr(pq.read_table("out.parquet")["a"].to_pylist()) == repr(kept)


def test_columns_kept_from_several_files_keep_the_types_that_they_share(run, write):
    fit_amounts(run, write, "", ".")
    first = write(parquet({"m": [1.0], "price": [Decimal("1.50")], "code": [7], "gap": [None]}), "a")
    second = write(parquet({"m": [2.0], "price": [Decimal("2.25")], "code": ["x"], "gap": [3]}), "b")
    run("predict", "model.pkl", first, second, "--keep-all", "-o", "out.parquet")
    kept = pq.read_table("out.parquet", columns=["price", "code", "gap"]).to_pydict()
    assert kept == {"price": [Decimal("1.50"), Decimal("2.25")], "code": ["7", "x"], "gap": [None, 3]}


def test_a_kept_cell_of_line_breaks(run, write):
    fit_amounts(run, write, "", ".")
    cell = "u" + "\n" * 300_000 + "v"
    assert cell in answers(run, write, f'm,c\n1,"{cell}"\n', "--keep", "c")


@pytest.mark.slow
@pytest.mark.parametrize("output", ["out.csv", "out.jsonl"])
def test_a_long_text_that_recurs_is_written_in_pieces(run, write, monkeypatch, tmp_path, output):
    fit_amounts(run, write, "", ".")
    path = write(parquet({"m": np.arange(1000), "c": ["w" * 20_000] * 1000}), "new")
    monkeypatch.setattr(writers, "PIECE", 2**18)
    tracemalloc.start()
    run("predict", "model.pkl", path, "--keep", "m,c", "-o", output)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7 < (tmp_path / output).stat().st_size
    found = pd.read_csv(output) if "csv" in output else pd.read_json(output, lines=True)
    assert found.m.tolist() == list(range(1000))


@pytest.mark.parametrize("cell", ["(1.5)", "1.5-"])
def test_an_accountants_negative_is_not_said_to_have_a_unit(run, write, cell):
    fit_amounts(run, write, "", ".")
    assert "leading minus" in run("predict", "model.pkl", write(f"m\n2\n{cell}\n", "new"), code=1).err


def test_parquet_of_many_batches_reads_back(run, write, monkeypatch):
    fit_amounts(run, write, "", ".")
    monkeypatch.setattr(writers, "PIECE", 2**12)
    ids = [f"row {i}" for i in range(5000)]
    run("predict", "model.pkl", write(pd.DataFrame({"m": 1, "id": ids}), "new"), "--keep", "id", "-o", "out.parquet")
    assert pq.ParquetFile("out.parquet").num_row_groups > 5
    assert pq.read_table("out.parquet")["id"].to_pylist() == ids


def test_a_typed_number_in_a_category_keeps_its_point():
    model = KDEClassifier("knn").fit(pd.DataFrame({"w": [f"{m:.2f} kg".replace(".", ",") for m in MASSES]}), MASSES > 4)
    assert not model.predict(pd.DataFrame({"w": [2.125]}).astype("category"))[0]


@pytest.mark.parametrize("spell", ["{} min".format, lambda minutes: f"{minutes // 60:02}:{minutes % 60:02}:00"])
def test_a_typed_duration_is_the_one_that_was_spelled(spell):
    minutes = np.arange(10, 600, 10)
    spelled, typed = pd.DataFrame({"d": map(spell, minutes)}), pd.DataFrame({"d": pd.to_timedelta(minutes, "min")})
    model = KDEClassifier().fit(spelled, minutes > 300)
    np.testing.assert_allclose(model.predict_proba(typed), model.predict_proba(spelled))


@pytest.mark.parametrize("kind", [str, "m8[s]"])
def test_a_short_duration_is_ambiguous_where_training_had_none(kind):
    minutes = np.arange(10, 600, 10)
    model = KDEClassifier().fit(pd.DataFrame({"d": pd.to_timedelta(minutes, "min")}).astype(kind), minutes > 300)
    assert model.predict({"d": "8:30:00"})[0]
    with pytest.raises(kdeclf.DataError, match="hours or with minutes"):
        model.predict({"d": "8:30"})


def test_a_level_that_arff_declares_is_not_missing(run, write):
    header = "@relation r\n@attribute c {NA,EU}\n@attribute y {a,b}\n@data\n"
    run("fit", write(header + "NA,a\n" * 10 + "EU,b\n" * 30, "table"), *QUICK)
    found = run("predict", "model.pkl", write(header + "NA,a\n?,b\n", "table"), "--proba").table
    assert (found.prediction[0], float(found.p_a[1])) == ("a", pytest.approx(0.25))
