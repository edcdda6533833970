"""Tables as other programs write them are read in full and exactly."""

import io
import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import kdeclf
from kdeclf.errors import DataError
from kdeclf.tables import jsonl
from kdeclf.tables.frames import as_frame, cells_of
from tests.support import csv_of, read_table

QUICK = ["--label", "y", "--backend", "parzen", "--bandwidth", 0.3]


@pytest.mark.parametrize("sep", "\t,;")
@pytest.mark.parametrize("last", ['screen 27"', 'a 27" screen', "no quote"])
def test_a_quote_that_would_join_whole_rows_is_text(write, heard, sep, last):
    notes = ["one", '"two', "three", "four", last, "six"]
    path = write(f"n{sep}note\n" + "".join(f"{n}{sep}{note}\n" for n, note in enumerate(notes)))
    assert read_table(path, ["n"], ["note"]) == ({"n": [*range(6)], "note": notes}, [*range(2, 8)])
    assert len(heard.warnings) == 1
    assert "line 3: a quote" in heard.warnings[0]


def test_prose_with_a_comma_on_each_line_stays_one_cell(write):
    path = write('note,n\n"Well, yes\nand, no\nbye",1\nx,2\n')
    assert read_table(path, ["n"], ["note"])[0]["note"] == ["Well, yes\nand, no\nbye", "x"]


@pytest.mark.parametrize(
    ("cells", "notes"),
    [
        (
            [r'"say \"hi\", twice"', r'"27\", wide"', r'"C:\\"', r'"5\""'],
            ['say "hi", twice', '27", wide', "C:\\", '5"'],
        ),
        ([r'"C:\"', '", and"', r'"a\""b"'], ["C:\\", ", and", r"a\"b"]),
    ],
)
def test_backslashes_escape_quotes_only_where_nothing_else_makes_sense(write, cells, notes):
    path = write("note,n\n" + "".join(f"{cell},1\n" for cell in cells))
    assert read_table(path, ["n"], ["note"])[0]["note"] == notes


def test_respelled_timestamps_give_the_same_answers(run, write):
    at = pd.Series(pd.date_range("2025-01-02 06:10", periods=60, freq="31h"))
    table = pd.DataFrame({"at": at, "y": ["early"] * 30 + ["late"] * 30})
    run("fit", write(table), *QUICK, "--dates", "at")

    def answers(cells, *flags, code=0):
        return run("predict", "model.pkl", write(pd.DataFrame({"at": cells})), "--proba", *flags, code=code)

    expected, serial = answers(at).out, (at - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
    for cells in (at.dt.strftime("%d/%m/%Y %H:%M"), at.dt.strftime("%m/%d/%y %I:%M %p"), serial.round(6)):
        assert answers(cells).out == expected
    assert "--date-order" in answers(["02/01/2025 06:10"], code=None).err
    assert answers(["02/01/2025 06:10"], "--date-order", "dmy").out == answers(at[:1]).out


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def test_a_currency_in_text_among_typed_numbers(run, write):
    typed = [[1000.25 + 100 * n, "ab"[n > 19]] for n in range(40)]
    mixed = [["€ 1.000,25", "a"], *typed[1:25], ["€ 3.500,25", "b"], *typed[26:]]

    def answers(rows):
        run("fit", path := write(workbook([["amount", "y"], *rows]), "t.xlsx"), *QUICK)
        return run("predict", "model.pkl", path, "--proba").out

    assert answers(mixed) == answers(typed)


@pytest.mark.parametrize("stale", [True, False])
def test_placeholder_zeros_of_formulas_are_missing(write, heard, stale):
    source = zipfile.ZipFile(io.BytesIO(workbook([["a", "b"], [1, "=A2*2"], [2, 5]])))
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as target:
        for name in source.namelist():
            data = source.read(name).replace(b"<v />", b"<v>0</v>").replace(b"<v></v>", b"<v>0</v>")
            data = data.replace(b"<v/>", b"<v>0</v>")
            target.writestr(name, data if stale else data.replace(b'fullCalcOnLoad="1"', b""))
    values = read_table(write(stream.getvalue(), "t.xlsx"), ["a", "b"], [])[0]["b"]
    np.testing.assert_equal(values, [np.nan if stale else 0, 5])
    assert ["B2" in warning for warning in heard.warnings] == [True] * stale


@pytest.mark.parametrize("kind", [pa.record_batch, pa.table, pl.DataFrame])
def test_other_frames_keep_their_names_and_long_ids(kind):
    frame = as_frame(kind({"id": [2**60 + 1, None], "x": [0.5, 1.5], "__null_dask_index__": [0, 1]}))
    assert list(frame) == ["id", "x"]
    assert cells_of(frame["id"], verbatim=True).map(str, object).tolist() == [str(2**60 + 1), ""]


def test_the_index_that_dask_writes_is_no_column(tmp_path):
    pd.DataFrame({"x": [1, 2, 3]}, pd.Index([4, 9, 5], name="__null_dask_index__")).to_parquet(tmp_path / "t.parquet")
    assert list(kdeclf.read_table(tmp_path / "t.parquet")) == ["x"]


@pytest.mark.parametrize("named", ["", "delta", "delta/k=1", "delta/k=1/part.parquet"])
def test_any_part_of_a_delta_table_is_refused(tmp_path, named):
    for folder in ("_delta_log", "k=1"):
        (tmp_path / "delta" / folder).mkdir(parents=True)
    pd.DataFrame({"x": [1]}).to_parquet(tmp_path / "delta/k=1/part.parquet")
    with pytest.raises(DataError, match="delta is a Delta table"):
        kdeclf.read_table(tmp_path / named)


@pytest.mark.parametrize("source", ["t.parquet", "t.jsonl"])
def test_kept_vectors_stay_lists_and_may_be_null(run, write, tmp_path, source):
    vectors = [[0.5, 1.25], None, [2.5, 3.0]]
    run("fit", write("x,y\n1,a\n2,a\n5,b\n6,b\n"), *QUICK)
    table = pa.table({"x": [1, 2, 5], "v": pa.array(vectors, pa.list_(pa.float32(), 2))})
    pq.write_table(table, tmp_path / "t.parquet")
    write("\n".join(map(json.dumps, table.to_pylist())), "t.jsonl")
    run("predict", "model.pkl", source, "--keep", "v", "-o", "out.jsonl")
    assert [json.loads(line)["v"] for line in (tmp_path / "out.jsonl").read_text().splitlines()] == vectors
    assert kdeclf.read_table(source)["v"].isna().tolist() == [False, True, False]


def test_a_late_key_is_a_column_or_from_a_pipe_an_error(run, write, monkeypatch):
    monkeypatch.setattr(jsonl, "PARSED_AT_ONCE", 4)
    records = [{"x": n, "y": "ab"[n % 2]} | ({"late": n / 2} if n > 7 else {}) for n in range(12)]
    path = write("\n".join(map(json.dumps, records)), "t.jsonl")
    np.testing.assert_equal(kdeclf.read_table(path)["late"].tolist(), [np.nan] * 8 + [4, 4.5, 5, 5.5])
    assert "a pipe cannot be read again" in run("fit", "-", *QUICK, stdin=path.read_bytes(), code=None).err
    run("fit", path, *QUICK)
    assert csv_of(run("predict", "model.pkl", path, "--keep", "late").out)["late"].iloc[-1] == "5.5"


def test_dates_that_an_update_read_by_a_flag_keep_their_meaning(run, write):
    at = pd.Series(pd.date_range("2025-01-01", periods=40))
    table = pd.DataFrame({"at": at, "y": ["early"] * 20 + ["late"] * 20})

    def answers(spelling):
        run("fit", write(table[:32]), *QUICK, "--dates", "at")
        new = table[32:].assign(at=at.dt.strftime(spelling))
        run("update", "model.pkl", write(new), "--date-order", "mdy", "-o", "second.pkl")
        run("update", "second.pkl", write(table[:2]), "-o", "third.pkl")
        return run("predict", "third.pkl", write(table), "--proba").out

    assert answers("%m/%d/%Y") == answers("%Y-%m-%d")


def test_no_break_spaces_between_thousands_prove_a_decimal_comma(write):
    assert read_table(write("a;b\n1\u00a0336,08;x\n2\u202f000,50;y\n"), ["a"], ["b"])[0]["a"] == [1336.08, 2000.5]
