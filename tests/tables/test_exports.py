"""Headers, workbooks, ARFF and archives as other programs write them."""

import lzma
import re
import shlex
import struct
import zipfile
import zlib
from io import BytesIO

import openpyxl
import pandas as pd
import pytest
import xlwt

from kdeclf import KDEClassifier, read_table
from kdeclf.errors import DataError, KdeclfWarning, OptionError
from kdeclf.messages.wording import option, spelling_flags
from kdeclf.tables.extras import zstd
from tests.formats import through, zipped

QUICK = ["--label", "y", "--backend", "parzen", "--bandwidth", 1]
ANSWERS = "".join(f"{['low', 'mid', 'high'][i % 3]},{'ab'[i % 2]}\n" for i in range(30))


def test_repeated_names_get_a_free_suffix(write, heard):
    frame = read_table(write("tag,tag,tag_2,tag\n1,2,3,4\n"))
    assert frame.iloc[0].to_dict() == {"tag": 1, "tag_3": 2, "tag_2": 3, "tag_4": 4}
    assert '"tag_3", "tag_4"' in heard.notes[0]


@pytest.mark.parametrize(("more", "count"), [('"How\nmuch?",Which?\n', 2), ("How much?,Which?\n{q1},{q2}\n", 3)])
def test_more_header_rows(run, write, more, count):
    path = write("x,y\n" + more + ANSWERS)
    assert f"--header-rows {count}." in run("fit", path, *QUICK).err
    assert "warning" not in run("fit", path, *QUICK, "--header-rows", count).err
    assert read_table(path, header_rows=count).equals(read_table(write("x,y\n" + ANSWERS, "clean.csv")))


@pytest.mark.parametrize("first", ["rare,a", "NA,?", "low,c"])
def test_an_unusual_first_row_is_data(write, heard, first):
    assert len(read_table(write(f"x,y\n{first}\n{ANSWERS}"))) == 31
    assert not heard.warnings


def test_header_rows_out_of_range(write):
    with pytest.raises(DataError, match="ends within its header"):
        read_table(write("x,y\n" + ANSWERS), header_rows=99)
    with pytest.raises(OptionError, match="counts from 1"):
        read_table("any.csv", header_rows=0)


def workbook(rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    return through(book.save)


def rewritten(data, old, new):
    archive = zipfile.ZipFile(BytesIO(data))
    assert any(old in archive.read(name) for name in archive.namelist())
    return zipped(**{name: archive.read(name).replace(old, new) for name in archive.namelist()})


def test_merged_cells_have_their_value_and_a_title_stays_a_title(write):
    rows = [["Stock"], ["shop", "p", "q"], ["east", 1, 2], [None, 3], ["west", 5, 6]]
    frame = read_table(write(workbook(rows, "A1:C1", "A3:A4", "B4:C4")))
    assert frame.to_dict("list") == {"shop": ["east", "east", "west"], "p": [1, 3, 5], "q": [2, 3, 6]}


def test_a_formula_with_no_stored_value(write, heard):
    data = workbook([["p", "q"], [1, "=A2*2"], [2, 4]])
    read_table(write(data))
    assert "no stored value are read as missing, in B2." in heard.warnings.pop()
    assert read_table(write(rewritten(data, b"</f><v />", b"</f><v>2</v>")))["q"].tolist() == [2, 4]
    read_table(write(rewritten(data, b'<c r="B2">', b'<c r="B2" t="str">')))
    assert not heard.warnings


def test_errors_and_merged_cells_in_xls(write):
    sheet = (book := xlwt.Workbook()).add_sheet("data")
    for row, column, value in [(0, 0, "p"), (0, 1, "q"), (1, 1, True)]:
        sheet.write(row, column, value)
    sheet.write_merge(1, 2, 0, 0, 7)
    sheet.row(2).set_cell_error(1, "#REF!")
    assert read_table(write(through(book.save))).to_dict("list") == {"p": [7, 7], "q": ["True", "#REF!"]}


def test_newer_errors_and_east_asian_date_formats(write):
    data = workbook([["p", "q"], [pd.Timestamp("2023-03-15"), "#REF!"]])
    data = rewritten(rewritten(data, b"#REF!", b"#SPILL!"), b'<xf numFmtId="164"', b'<xf numFmtId="31"')
    frame = read_table(write(data))
    assert (pd.Timestamp(frame["p"][0]), frame["q"][0]) == (pd.Timestamp("2023-03-15"), "#SPILL!")


def arff(kind, rows):
    return f"@relation r\n@attribute x {kind}\n@attribute y {{a,'b c'}}\n@data\n{rows}"


@pytest.mark.parametrize(
    ("kind", "cell", "value"),
    [
        ('date "yy-MM-dd"', "03-04-05", "05 Apr 03"),
        ("DATE \"dd/MM/yyyy'T'HH:mm\"", "03/04/2005T06:07", "2005-04-03T06:07:00"),
        ("numeric", "1.5", 1.5),
        ("string", "'p, {2}'", "p, {2}"),
    ],
)
@pytest.mark.parametrize("form", ["{},a\n", "{}  a\n", "{} 'b c' % note, {{3}}\n", "{},a,{{2}}\n", "{},a {{2}} % z\n"])
def test_arff_rows(write, heard, kind, cell, value, form):
    frame = read_table(write(arff(kind, form.format(cell))))
    assert frame.to_numpy().tolist() == [[value, "b c" if "b c" in form else "a"]]
    assert len(heard.notes) == ("{{2}}" in form)


def test_arff_weights_are_counts(run, write):
    def answers(rows, *flags):
        run("fit", write(arff("real", rows + "2,a\n3,'b c'\n5,'b c'\n")), *QUICK, *flags)
        return run("predict", "model.pkl", write("x\n2.5\n", "new.csv"), "--proba").out

    copies = answers("1,a\n" * 3)
    assert answers("% note\n\n1,a,{3}\n") == answers("1,a,{ 3 }\n", "--weight", "instance_weight") == copies
    assert answers("", write("x,y\n1,a\n1,a\n", "b.csv"), write(arff("real", "1,a\n9,a,{0}\n"), "c.arff")) == copies


def test_arff_weights_count_in_evaluate_and_update(run, write):
    run("fit", write(arff("real", "1,a,{2}\n2,a\n5,'b c'\n6,'b c'\n")), *QUICK)
    new = write(arff("real", "1.5,a,{3}\n1,'b c'\n"), "new.arff")
    assert re.search(r"accuracy +0.7500", run("evaluate", "model.pkl", new).out)
    assert "now 9 rows" in run("update", "model.pkl", new, "-o", "new.pkl").err
    assert "now 6 rows" in run("update", "model.pkl", write("x,y\n0,a\n", "plain.csv"), "-o", "new.pkl").err


def test_a_declared_level_is_not_missing(run, write):
    path = write(arff("{NA,EU}", "NA,a\n?,'b c'\nEU,a\n" * 9))
    run("fit", path, *QUICK[:-1], 0.1)
    assert run("predict", "model.pkl", path).table["prediction"].tolist() == ["a", "b c", "a"] * 9


def wide_zstd():
    library = zstd("a test")
    state = library.ZstdCompressor()
    data = bytearray(state.compress(b"x,y\n") + state.flush())
    data[5] = (31 - 10) << 3
    return bytes(data)


def wide_xz():
    data = bytearray(lzma.compress(b"x,y\n", preset=0))
    data[16] = 32
    data[20:24] = struct.pack("<I", zlib.crc32(data[12:20]))
    return bytes(data)


def deflate64():
    data = bytearray(zipped(table="x,y\n"))
    data[8] = data[data.index(b"PK\1\2") + 10] = 9
    return bytes(data)


@pytest.mark.parametrize(("make", "cause"), [(wide_zstd, "--long=31"), (wide_xz, "xz -d"), (deflate64, "Deflate64")])
def test_a_sound_archive_is_not_called_damaged(write, make, cause):
    with pytest.raises(DataError, match=cause):
        read_table(write(make()))


def test_a_name_that_promises_another_format_is_refused(run, write):
    run("fit", path := write("x,y\n" + ANSWERS), *QUICK)
    for words, names in [
        (["predict", "model.pkl", path, "-o"], ["p.XML", "p.csv.zip", "p.feather.gz", "p.pkl", "p.html"]),
        (["cv", path, *QUICK, "-o"], ["p.db"]),
        (["evaluate", "model.pkl", path, "--report"], ["p.csv", "p.pdf", "p.html.gz"]),
        (["fit", path, *QUICK, "-o"], ["m.csv", "m.csv.gz"]),
        (["update", "model.pkl", path, "-o"], ["m.parquet"]),
    ]:
        for name in names:
            old = write("old", name)
            assert "End the name in" in run(*words, name, code=2).err
            assert old.read_text() == "old"
    for name in ("p.CSV.gz", "p", "p.2024"):
        run("predict", "model.pkl", path, "-o", name)


@pytest.mark.parametrize("value", ["Two Words", "<=50K", "it's $5", "plain"])
def test_advice_can_be_pasted(value):
    with spelling_flags():
        words = shlex.shlex(option("positive", value), posix=True, punctuation_chars=True)
    assert list(words) == ["--positive", value]


def test_a_warning_points_at_the_caller(write):
    with pytest.warns(KdeclfWarning) as caught:
        read_table(write("p,p\n1,2\n"))
        KDEClassifier(backend="knn", k=1).fit([[1], [2], [3], [4]], ["NA", "NA", "b", "b"])
    assert len(caught) > 1
    assert {each.filename for each in caught} == {__file__}


GRID = "Who,Rate us,,,y\n,Speed,Price,Who,Response\n"
RATINGS = "".join(f"{i},{i % 3},{i % 4},{i % 5},{'ab'[i % 4 > 1]}\n" for i in range(40))


def test_a_column_without_a_name_takes_one_from_a_lower_header_row(write):
    assert list(read_table(write(GRID + RATINGS), header_rows=2)) == ["Who", "Rate us", "Price", "Who_2", "y"]


@pytest.mark.parametrize("title", ["", "Survey of May\n"])
@pytest.mark.parametrize("features", ["Price", "Rate us,Price,Who_2"])
def test_a_grid_is_found_by_the_names_in_its_second_row(run, write, title, features):
    path = write(title + GRID + RATINGS)
    assert run("fit", path, *QUICK, "--header-rows", 2, "--features", features, "--json").json["rows"] == 40
    assert len(run("predict", "model.pkl", path, "--header-rows", 2).table) == 40


def test_a_third_header_row_that_marks_one_column(run, write):
    path = write("x\tz\ty\nc\tc\td\n\t\tclass\n" + "".join(f"{i}.5\t{i % 7}\t{'ab'[i % 2]}\n" for i in range(30)))
    assert "Pass --header-rows 3," in run("fit", path, *QUICK, code=1).err
    assert "--header-rows 3." in run("fit", path, *QUICK, "--header-rows", 2).err
    assert run("fit", path, *QUICK, "--header-rows", 3, "--json").json["rows"] == 30


@pytest.mark.parametrize("label", ["1", "4", "y"])
def test_words_that_recur_below_are_no_header(run, write, label):
    rows = [[row + 1, "FM"[row % 2], ["north", "south", "west"][row % 3], "ab"[row % 5 > 1]] for row in range(30)]
    message = run("fit", write(workbook(rows)), "--label", label, code=1).err
    assert "line 1 looks like data" in message
    assert "--no-header" in message


def test_hidden_rows_are_read_and_counted(write, heard):
    new = openpyxl.Workbook()
    old = xlwt.Workbook()
    old.add_sheet("empty").row(1).hidden = True
    sheet = old.add_sheet("data")
    for row, value in enumerate(["x", 1, 2, 3, 4]):
        new.active.append([value])
        sheet.write(row, 0, value)
    for row in (2, 3, 9):
        new.active.row_dimensions[row + 1].hidden = True
        sheet.row(row).hidden = True
    for book in (new, old):
        assert read_table(write(through(book.save)))["x"].tolist() == [1, 2, 3, 4]
        assert "also read 2 hidden or filtered rows" in heard.notes.pop()


def test_xls_formulas_without_a_value(write, heard):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for row, column, value in [(0, 0, "p"), (0, 1, "q"), (1, 0, 2), (1, 1, xlwt.Formula("A2*2"))]:
        sheet.write(row, column, value)
    assert read_table(write(through(book.save)))["q"].isna().all()
    assert "no stored value are read as missing, in B2." in heard.warnings[0]


def test_a_workbook_with_a_password(write):
    book = xlwt.Workbook()
    book.add_sheet("data").write(0, 0, "p")
    # The record that marks an encrypted file takes the place of the code page's.
    old = through(book.save).replace(b"\x42\x00\x02\x00\xb0\x04", b"\x2f\x00\x02\x00\x01\x00")
    # An encrypted .xlsx file has the same container, with a stream of another name.
    entry = "Workbook".encode("utf-16-le").ljust(64, b"\0") + bytes([18])
    new = through(book.save).replace(entry, "EncryptedPackage".encode("utf-16-le").ljust(64, b"\0") + bytes([34]))
    for data in (old, new):
        with pytest.raises(DataError, match="with a password"):
            read_table(write(data))


def test_a_cover_sheet_leads_to_the_advice_of_another(run, write):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the data"])
    book.active.append(["Exported in May"])
    book.create_sheet("rows").append(["x", "y"])
    message = run("fit", write(through(book.save)), *QUICK, code=1).err
    assert 'pass --sheet: "rows"' in message
    assert "--sep" not in message
