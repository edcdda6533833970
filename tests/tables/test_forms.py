"""Files as people save them give the clean file's values, or a message that names the cause."""

import gzip
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_equal

from kdeclf import DataError
from kdeclf.tables import content
from kdeclf.tables.csv.parsing import Parser
from tests.support import read_table

FILES = Path(__file__).parent / "files"
CLEAN = {"length": [1.5, -0.25, 7], "mass": [3750, 12, np.nan], "kind": ["red fox", "owl", "owl"]}
CAUSES = {
    "boolean_among_numbers": 'line 3, column "mass": "True" is not a number',
    "choices_beside_thousands": 'line 2, column "length".*--thousands',
    "comma_or_thousands": 'line 2, column "mass": "1,234" is ambiguous.*--decimal.*--thousands',
    "cp1252": "line 3.*--encoding",
    "cut_gzip": "cut gzip",
    "empty": "is empty",
    "header_only": "no data rows",
    "infinity": 'line 3, column "mass": "inf" is infinite',
    "long_row": "line 2: 4 fields where the header has 3",
    "no_header": "line 1 looks like data.*--no-header",
    "no_label": 'no column "kind".*"length", "mass", "type"',
    "one_class": 'only one class, "fox"',
    "open_quote": "line 3: a quote opens and never closes",
    "overflow": 'line 3, column "mass": "1e999" is infinite',
    "point_or_thousands": 'line 2, column "mass": "1.234" is ambiguous',
    "reordered_header": "line 3: the header is repeated with its columns in another order",
    "short_row": "line 3: 2 fields where the header has 3",
    "spreadsheet_error": 'line 3, column "mass": "#DIV/0!" is a spreadsheet error',
    "spreadsheet_error_label": 'line 3, column "kind": "#REF!" is a spreadsheet error',
    "stray_quotes": "line 2: a stray quote",
    "thousands": 'line 2, column "mass".*thousands separator.*--thousands',
    "totals_row": "line 5: this looks like a totals row",
    "totals_row_unnamed": "line 5: this looks like a totals row",
    "two_header_rows": "lines 1 and 2 look like two header rows.*--skip-rows 1",
    "units_in_cells": 'line 3, column "mass": "12 lb" is in "lb", but the column is in "kg"',
    "units_row": "line 2.*units row",
    "utf16": "--encoding",
    "word_among_numbers": 'line 5, column "mass": "12o.5" is not a number.*--na-values.*--on-bad-rows skip',
    "workbook": "damaged or cut Excel",
}


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted((FILES / "same").iterdir()), ids=lambda path: path.name)
def test_same_values_as_the_clean_file(path, run):
    assert_equal(read_table(path, ["length", "mass"], ["kind"])[0], CLEAN)
    run("fit", FILES / "same/clean.csv", "--label", "kind", "--backend", "parzen", "--bandwidth", 1)
    piped = run("predict", "model.pkl", "-", "--proba", stdin=path.read_bytes())
    assert piped.out == run("predict", "model.pkl", FILES / "same/clean.csv", "--proba").out


@pytest.mark.parametrize("path", sorted((FILES / "refused").iterdir()), ids=lambda path: path.stem)
def test_refused_with_the_cause(path, run):
    message = run("fit", path, "--label", "kind", "--backend", "knn", code=1).err
    assert message.startswith(f"error: {path}")
    assert message.count("\n") <= 2
    assert re.search(CAUSES[path.stem], message.replace("\n", " ")), message


@pytest.mark.parametrize(
    ("name", "options", "masses"),
    [
        ("comma_or_thousands", {"decimal": ","}, [1.234, 12]),
        ("comma_or_thousands", {"thousands": ","}, [1234, 12]),
        ("point_or_thousands", {"thousands": "."}, [1234, 12]),
        ("point_or_thousands", {"decimal": "."}, [1.234, 12]),
        ("thousands", {"thousands": ","}, [1234, 12]),
        ("two_header_rows", {"skip_rows": 1}, [37, 12]),
        ("cp1252", {"encoding": "cp1252"}, [37, 12]),
        ("utf16", {"encoding": "utf-16"}, CLEAN["mass"]),
        ("spreadsheet_error", {"na_values": ("#DIV/0!", "37")}, [np.nan, np.nan]),
    ],
)
def test_the_named_flag_settles_it(name, options, masses):
    assert_equal(read_table(FILES / f"refused/{name}.csv", ["length", "mass"], ["kind"], **options)[0]["mass"], masses)


def test_a_thousands_separator_must_group_digits(write):
    with pytest.raises(DataError, match='"1,2"'):
        read_table(write('a,b\n"1,2",1\n'), ["a"], [], thousands=",")


def test_numbers_may_be_column_names(write):
    assert read_table(write("0,1,2\n0.5,1,a\n0.25,1,b\n"), ["0"], ["2"])[0] == {"0": [0.5, 0.25], "2": ["a", "b"]}


def test_a_class_called_total_is_not_a_totals_row(write):
    path = write("a,b,loss\n1,2,total\n2,4,partial\n9,7,partial\n5,,total\n")
    assert read_table(path, ["a", "b"], ["loss"])[1] == [2, 3, 4, 5]


def test_a_column_is_typed_on_the_whole_file(write, monkeypatch):
    monkeypatch.setattr(content, "BLOCK", 64)
    path = write("a;b\n" + "1;01\n" * 300 + "1,500;1.0\n" + "1;NA\n" * 300 + "2,5;1\n")
    columns, _ = read_table(path, ["a"], ["b"])
    assert columns["a"][300] == 1.5
    assert set(columns["b"]) == {"01", "1.0", "NA", "1"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (lambda: ",".join(f"c{i}" for i in range(10_001)) + "\n" + "1," * 10_000 + "1\n", "10,000 columns"),
        (lambda: "a," * 3_000_000 + "\n", "10,000 columns"),
        (lambda: "a,b\n1," + "x" * 1_100_000 + "\n", "line 2.*1 MB"),
        (lambda: "a,b\n1,2\n1," + "x" * 30_000_000, "line 3.*16 MB"),
        (lambda: "a" + "," * 17 + "\n" + ",".join(["x" * 980_000] * 18) + "\n", "line 2.*16 MB"),
    ],
)
def test_limits(write, text, limit):
    with pytest.raises(DataError, match=limit):
        read_table(write(text()), ["a"], [])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(150))
def test_a_random_mix_of_forms(seed, write, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(content, "BLOCK", int(rng.choice([7, 200, 2**22])))
    rows, width = int(rng.integers(1, 200)), int(rng.integers(1, 5))
    numbers = {f"size {j}": rng.normal(size=rows) * 10.0 ** rng.integers(-7, 7) for j in range(width)}
    words = rng.choice(["owl", "red fox", 'a "b"', "x,y;z|w", "two\nlines", "NA", "007", "héron"], rows).tolist()
    path, lines = write_untidily(rng, write, {name: values.tolist() for name, values in numbers.items()}, words)
    assert_equal(read_table(path, list(numbers), ["kind"]), (numbers | {"kind": words}, lines))


def write_untidily(rng, write, numbers, words):
    def sometimes():
        return rng.random() < 0.35

    sep, end = rng.choice(list(",;\t|")), rng.choice(["\n", "\r\n", "\r"])
    mark = "," if sep in ";\t" and sometimes() else "."
    columns = [[name, *(repr(value).replace(".", mark) for value in values)] for name, values in numbers.items()]
    columns += [["kind", *words]] + [["extra", *["?"] * len(words)]] * sometimes()
    columns = [["", *map(str, range(len(words)))]] * sometimes() + [columns[j] for j in rng.permutation(len(columns))]
    quote_all, pad, tail, upper = sometimes(), " " * sometimes(), sep * sometimes(), sometimes()

    def field(cell):
        return '"' + cell.replace('"', '""') + '"' if quote_all or set(cell) & {sep, '"', "\n"} else cell

    text = f"sep={sep}{end}" * sometimes() + f"Survey of owls{end}Exported: 2024-03-01{end}{end}" * sometimes()
    lines = []
    for index, row in enumerate(zip(*columns, strict=True)):
        lines.append(len(text.splitlines()) + 1)
        text += sep.join(pad + field(cell.upper() if upper and not index else cell) + pad for cell in row) + tail + end
        text += (rng.choice(["", " ", sep * (len(row) - 1)]) + end) * (rng.random() < 0.05)
    data = ("\ufeff" * sometimes() + text.removesuffix(end * sometimes())).encode()
    return write(gzip.compress(data) if sometimes() else data), lines[1:]


@pytest.mark.parametrize("rows", [10, 300])
def test_nameless_last_columns_may_fill_late(write, rows):
    assert len(read_table(write("x,y,,\n" + "1,a,,\n" * rows + "2,b,p,q\n"), ["x"], ["y"])[1]) == rows + 1


def test_a_decimal_comma_is_not_a_row_name(run, write):
    assert "3 fields" in run("fit", write("x,y\n3,5,a\n7,25,b\n1,5,a\n"), "--label", "y", code=1).err


@pytest.mark.parametrize(
    ("last", "refused"), [("Average,2024,2", False), ("Average,2022,3", False), ("Average,2021.5,2", True)]
)
def test_a_level_called_average(run, write, last, refused):
    table = write("rating,year,n\n" + "Good,2020,1\nPoor,2023,3\n" * 6 + last + "\n")
    assert (
        "totals row" in run("fit", table, "--label", "rating", "--backend", "knn", code=int(refused)).err
    ) == refused


def test_a_short_line_under_a_wide_header_stops_the_reading(run, write, monkeypatch):
    parsed, parse = [], Parser.parse
    monkeypatch.setattr(Parser, "parse", lambda self, data: parsed.append(len(data)) or parse(self, data))
    table = write(",".join(f"c{i}" for i in range(500)) + "\n" + "1,2\n" * 200_000)
    assert "line 2: 2 fields" in run("fit", table, "--label", "c0", "--jobs", 1, code=1).err
    assert sum(parsed) < 2e7


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_long_runs_of_blank_lines(write, end):
    gap = end * 3_000_000
    assert read_table(write(f"{gap}a,b{end}1,2{gap}3,4{end}"), ["a"], []) == ({"a": [1, 3]}, [3_000_002, 6_000_002])
