"""Every format gives what the CSV gives, or says what is wrong."""

import bz2
import gzip
import io
import json
import lzma
import sys
import tarfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import kdeclf
from kdeclf import KDEClassifier
from kdeclf.model.file import read_model
from kdeclf.model.plain import to_plain
from kdeclf.tables import content
from kdeclf.tables.extras import zstd
from tests.formats import FORMATS, csv, jsonl, mixed_table, through, zipped
from tests.support import TEST

QUICK = ["--label", "y", "--backend", "parzen", "--bandwidth", 1, "--dates", "at"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_one_table_gives_one_model_and_one_answer_in_every_format(run, write, seed):
    table, flags = mixed_table(seed), QUICK if seed else ["--label", "y"]

    def results(data):
        run("fit", path := write(data, "table"), *flags)
        # The rows hold their lines, and some of their cells as they were spelled.
        model = to_plain(read_model("model.pkl")) | {"rows": None}
        return model, run("predict", "model.pkl", "-", "--proba", stdin=path.read_bytes()).out

    expected = results(csv(table))
    assert [name for name, encode in FORMATS.items() if results(encode(table)) != expected] == []


def test_several_files_in_a_mix_of_formats_are_one_table(run, write, tmp_path):
    table = mixed_table(0).assign(version=["1.1", "1.10"] * 10 + ["1.1", "beta"] * 20)
    german = table[:20].assign(size=table["size"].astype(str).str.replace(".", ",")).to_csv(sep=";", index=False)
    parts = [
        german,
        FORMATS["parquet"](table[20:40].iloc[:, ::-1]),
        csv(table[:0]),
        jsonl(table[40:].rename(columns=str.upper)),
    ]
    paths, whole = [write(part, f"part{i}") for i, part in enumerate(parts)], write(table)
    outputs = []
    for tables in ([whole], paths):
        run("fit", *tables, *QUICK)
        outputs.append(
            [run(verb, "model.pkl", *tables, flag).out for verb, flag in (("predict", "--proba"), ("drift", "--json"))]
        )
        outputs[-1] += [run("cv", *tables, *QUICK, "--json").out, run("evaluate", "model.pkl", *tables).out]
    assert outputs[0][0] == outputs[1][0]
    assert outputs[0][2:] == outputs[1][2:]
    assert json.loads(outputs[1][1])["rows"] == 60


@pytest.mark.parametrize("verb", [["fit", "--label", "y"], ["evaluate", "model.pkl"], ["predict", "model.pkl"]])
def test_errors_name_the_file(run, write, verb):
    good = write("x,y\n" + "1,a\n2,a\n8,b\n9,b\n" * 5, "good.csv")
    run("fit", good, "--label", "y", "--backend", "knn")
    assert 'bad.csv, line 3, column "x"' in run(*verb, good, write("y,x\na,1\nb,oops\n", "bad.csv"), code=1).err
    assert "bad.csv, line 3" in run(*verb, good, "bad.csv", "--on-bad-rows", "skip").err
    assert 'other.csv, line 1 has no column "x"' in run(*verb, good, write("z,y\n1,a\n", "other.csv"), code=1).err


def test_types_that_a_file_carries_are_kept(run, write):
    table = pd.DataFrame(
        {
            "zip": ["10115", "80331"] * 10,
            "grade": pd.Categorical([1, 2, 3, 4] * 5),
            "n": range(0, 60, 3),
            "y": [0, 1] * 10,
        }
    )
    nominal = "@relation r\n@attribute grade {1,2,3}\n@attribute y {a,b}\n@data\n" + "1,a\n2,b\n3,a\n" * 3
    for data, roles in (
        (FORMATS["parquet"](table), ["numeric", "categorical", "numeric"]),
        (nominal, ["categorical"]),
    ):
        described = run("fit", write(data, "table"), "--label", "y", "--backend", "knn", "--json").json
        assert [column["role"] for column in described["columns"]] == roles


def test_only_the_needed_columns_of_parquet_are_read(run, write, fitted):
    data = FORMATS["parquet"](pd.read_csv(TEST).assign(extra="QQQQ"))
    assert (
        run("predict", fitted(), write(data.replace(b"QQQQ", b"ZZZZ"), "table")).out
        == run("predict", fitted(), TEST).out
    )
    assert "damaged" in run("predict", fitted(), "table", "--keep", "extra", code=1).err


def workbook(**sheets):
    (book := openpyxl.Workbook()).remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return through(book.save)


def test_sheets_titles_and_error_cells(run, write):
    rows = [
        ["Survey of owls"],
        [],
        ["note", "mass", "y"],
        ["two\nlines", 1.5, "a"],
        ["", 2.5, "a"],
        ["", 8, "b"],
        ["", 9, "b"],
    ]
    path = write(workbook(blank=[], good=rows, broken=[*rows, ["", "#DIV/0!", "b"]]), "book.xlsx")
    words = ["fit", path, "--label", "y", "--backend", "knn", "--json"]
    result = run(*words)
    assert (result.json["rows"], 'read the sheet "good"' in result.err) == (4, True)
    assert (
        'sheet "broken", cell B8 (column "mass"): "#DIV/0!" is a spreadsheet error'
        in run(*words, "--sheet", "Broken", code=1).err
    )
    assert run(*words, "--sheet", 3, "--on-bad-rows", "skip").json["rows"] == 4
    assert '"blank", "good", "broken"' in run(*words, "--sheet", "other", code=1).err


def tar(data):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        (member := tarfile.TarInfo("table.csv")).size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def far_cell():
    (book := openpyxl.Workbook()).active["XFD1048576"] = book.active["A1"] = 1
    return through(book.save)


@pytest.mark.parametrize(
    ("data", "says"),
    [
        (lambda: b"<!DOCTYPE html>\n<table>", "is HTML"),
        (lambda: b'[{"x": 1, "y": "a"}]', "is a JSON array"),
        (lambda: b'{\n "x": [1, 2]\n}', "not JSON Lines"),
        (lambda: b'{"x": {"z": 1}, "y": "a"}', 'nested values under "x"'),
        (lambda: b'{"x": 1, "y": "a"}\n{"x": 2, "y"', "line 2: this is not a whole JSON record"),
        (lambda: tar(b"x,y\n1,a\n"), "is a tar archive"),
        (lambda: zipped(a=b"x", b=b"y"), 'zip archive of 2 files: "a", "b"'),
        (lambda: b"@relation r\n@attribute x real\n@attribute y {a}\n@data\n{0 1}\n", "line 5: sparse ARFF"),
        (lambda: bz2.compress(b"x,y\n1,a\n2,b\n") + b"BZh9 damaged", "damaged or cut bzip2"),
        (lambda: gzip.compress(b"x,y\n" + b"1,a\n2,b\n" * 10**6), "expands past the limit"),
        (lambda: zipped(table=b"x,y\n" + b"1,a\n2,b\n" * 10**6), "expands past the limit"),
        (lambda: through(pd.DataFrame({"x": np.zeros(2**20), "y": 1}).to_parquet), "expands past the limit"),
        (lambda: through(pd.DataFrame({"x": [np.zeros(2**13)] * 128, "y": 1}).to_parquet), "expands past the limit"),
        (far_cell, "spans more than the limit"),
    ],
)
def test_what_is_not_a_table_is_named(run, write, monkeypatch, data, says):
    monkeypatch.setattr(content, "FREE_EXPANSION", 2**20)
    assert says in run("fit", write(data(), "table"), "--label", "y", code=1).err


@pytest.mark.parametrize("name", sorted(FORMATS.keys() - {"jsonl", "arff"}))
def test_a_cut_file_is_an_error_and_never_fewer_rows(run, write, fitted, name):
    data = FORMATS[name](pd.read_csv(TEST))
    for end in (len(data) // 2, len(data) - 600 * (name == "xls") - 1):
        result = run("predict", fitted(), write(data[:end], "table"), code=None)
        assert "damaged or cut" in result.err or len(result.table) == 45


@pytest.mark.parametrize(("name", "module"), [("parquet", "pyarrow.parquet"), ("xlsx", "python_calamine")])
def test_without_the_extra_the_error_names_the_command(run, write, monkeypatch, name, module):
    path = write(FORMATS[name](mixed_table(0)), "table")
    monkeypatch.setitem(sys.modules, module, None)
    message = run("fit", path, "--label", "y", code=1).err
    assert message.endswith('pip install ".[formats]"\n') and "pyarrow.parquet" not in message


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["out.tsv", "out.jsonl", "out.parquet", "out.csv.gz", "OUT.TSV.BZ2", "out.jsonl.xz", "out.zst", "out.txt"]
)
def test_predict_writes_what_the_name_says(run, fitted, tmp_path, name):
    words = ["predict", fitted(), TEST, "--proba", "--keep", "y", "--coverage", 0.9, "--min-confidence", 0.9999]
    expected = run(*words).table
    run(*words, "-o", name)
    data = (tmp_path / name).read_bytes()
    opener = {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": zstd("a test")}.get(name.lower().split(".")[-1])
    plain = io.BytesIO(opener.decompress(data) if opener else data)
    if "parquet" in name or "jsonl" in name:
        found = pd.read_parquet(plain) if "parquet" in name else pd.DataFrame(map(json.loads, plain))
        found = found.assign(set=[json.dumps(list(each)) for each in found.set], prediction=found.prediction.fillna(""))
    else:
        found = pd.read_csv(plain, sep="\t" if "tsv" in name.lower() else ",", dtype=str, keep_default_na=False)
    numbers = dict.fromkeys(["p_0", "p_1", "p_2"], float)
    pd.testing.assert_frame_equal(found.astype(numbers), expected.astype(numbers), check_dtype=False)
    run(*words, "-o", name)
    assert (tmp_path / name).read_bytes() == data


def test_parquet_to_parquet_keeps_the_kept_types(run, write, fitted):
    table = pd.read_csv(TEST).assign(id=10**18 + np.arange(45), day=pd.Timestamp("2024-03-04", tz="Asia/Tokyo"))
    run("predict", fitted(), write(through(table.to_parquet), "table"), "--keep", "id,day", "-o", "out.parquet")
    assert pd.read_parquet("out.parquet")[["id", "day"]].equals(pd.read_parquet("table")[["id", "day"]])
    assert "as .xls. End the name in .xlsx." in run("predict", fitted(), "table", "-o", "out.xls", code=2).err


def test_python_reads_the_same_files(run, write):
    table = mixed_table(0)
    paths = [write(FORMATS["xlsx"](table[:30]), "a"), write(FORMATS["zstd"](table[30:]), "b")]
    frame = kdeclf.read_table(*paths)
    KDEClassifier("parzen", bandwidth=1, dates="at").fit(frame.drop(columns="y"), frame.y).save("python.pkl")
    run("fit", *paths, *QUICK)
    assert run("predict", "python.pkl", *paths, "--proba").out == run("predict", "model.pkl", *paths, "--proba").out
