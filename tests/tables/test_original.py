"""`suggest` gives a CSV file's own cells and dialect back."""

import pandas as pd
import pytest

FLAGS = ("--label", "y", "--rows", 4)
NEW = ["y", "kdeclf_pick", "kdeclf_suggestion", "kdeclf_draw"]


@pytest.mark.parametrize("output", ["sheet", "other"])
@pytest.mark.parametrize(
    ("top", "header", "row", "sep", "end"),
    [
        ("", "key,x,note", "=k{0},{1},@desk +1", ",", "\n"),
        ("\ufeff", "key;x;note", "-k{0};{1},50;Åre", ";", "\r\n"),
        ("", "key\tx\tnote", 'k{0}\t{1}\t5" pipe, bent', "\t", "\r"),
        ("\ufeffsep=|\r\n", "key|x|note", "k{0}|{1}|a,b", "|", "\r\n"),
        ("\n\n", " key ,x,x,,X ", "k{0},{1},007, a ,1.10", ",", "\r\r\n"),
        ("", 'key,"x, in\nmm",note', '"k{0}",{1},"a ""b"",\r\nc"', ",", "\n"),
        ("", "key,x,note", r'k{0},{1},"a \"b\", c\\d"', ",", "\n"),
        ("", "key, x, note", 'k{0}, {1}, "a, b"', ", ", "\n"),
    ],
)
def test_every_row_comes_back_as_it_was(run, write, tmp_path, output, top, header, row, sep, end):
    rows = [row.format(number, number * 7 % 11) for number in range(20)]
    path = write(top + end.join([header, *rows, ""]), "sheet")
    for _ in range(2):
        run("suggest", path, *FLAGS, "-o", output)
        path = tmp_path / output
        text = path.read_bytes().decode()
        start = top + sep.join([header, *NEW]) + end
        assert text.startswith(start)
        rest = text.removeprefix(start)
        left = set(rows)
        for place in range(1, 21):
            [found] = [each for each in left if rest.startswith(each + sep)]
            left.remove(found)
            added, _, rest = rest.removeprefix(found).partition(end)
            draws = ("chosen 1", "random 1") if place <= 4 else ("",)
            assert added in [sep.join(["", "", str(place) if draw else "", "", draw]) for draw in draws]
        assert not rest


def lines_after_suggest(run, write, text):
    path = write(text)
    run("suggest", path, *FLAGS, "-o", path)
    return path.read_bytes().decode().split("\n")


def test_new_cells_are_quoted_as_the_header_is_and_row_names_get_a_column(run, write):
    lines = lines_after_suggest(run, write, '"x","z"\n' + "".join(f'"{n + 1}",{n % 7},{n % 3}\n' for n in range(20)))
    assert lines[0] == ',"x","z","y","kdeclf_pick","kdeclf_suggestion","kdeclf_draw"'
    assert lines[1].split(",")[3:6] == ["", '"1"', ""]


def test_trailing_separators_and_a_missing_last_line_end_stay(run, write):
    lines = lines_after_suggest(run, write, "x,z,\n" + "\n".join(f"{n},{n % 3}," for n in range(20)))
    assert lines[0] == "x,z,y,kdeclf_pick,kdeclf_suggestion,kdeclf_draw,"
    assert len(lines) == 21 and all(line.count(",") == 6 and line.endswith(",") for line in lines)


def test_columns_stay_where_the_user_put_them(run, write):
    lines = lines_after_suggest(run, write, "kdeclf_pick,y,x\n" + "".join(f"9,,{n}.5\n" for n in range(20)))
    assert lines[0] == "kdeclf_pick,y,x,kdeclf_suggestion,kdeclf_draw"
    assert [line.split(",")[0] for line in lines[1:-1]] == ["1", "2", "3", "4", *[""] * 16]


def test_rows_with_a_stray_quote_are_not_reordered_in_place(run, write):
    text = "x,note\n" + "".join(f"{n},{'ab'[n % 2]}\n" for n in range(20)).replace("\n3,b", '\n3,"b')
    path = write(text)
    assert "would be lost" in run("suggest", path, *FLAGS, "-o", path, code=2).err
    assert path.read_text() == text


SIGNED = pd.DataFrame(
    {
        "key": [f"=k{n}" for n in range(40)],
        "pull": [f"{(-1) ** n * (n + 1.25)} m/s2" for n in range(40)],
        "y": ["+ve", "=no"] * 10 + [""] * 20,
    }
)


@pytest.mark.parametrize(("output", "sep"), [("table.csv", ","), ("other.csv", ","), ("other.tsv", "\t")])
def test_keys_join_and_the_sheet_goes_through_fit(run, write, tmp_path, output, sep):
    run("suggest", write(SIGNED), *FLAGS, "--id", "key", "-o", output)
    sheet = pd.read_csv(tmp_path / output, sep=sep, keep_default_na=False)
    assert sorted(sheet[["key", "pull", "y"]].to_numpy().tolist()) == sorted(SIGNED.to_numpy().tolist())
    assert set(sheet.kdeclf_suggestion) == {"+ve", "=no"}
    fit = run("fit", output, "--label", "y", "--id", "key", "--backend", "histogram", "--json")
    assert fit.json["classes"] == ["+ve", "=no"]


@pytest.mark.parametrize(
    "content",
    [
        SIGNED.to_json(orient="records", lines=True),
        "@relation r\n@attribute key string\n@attribute pull string\n@attribute y string\n@data\n"
        + "".join(f"'{key}','{pull}',{repr(y) if y else '?'}\n" for key, pull, y in SIGNED.to_numpy()),
    ],
    ids=["JSON Lines", "ARFF"],
)
def test_cells_of_another_format_are_escaped_and_still_go_through_fit(run, write, tmp_path, content):
    run("suggest", write(content, "rows"), *FLAGS, "--id", "key", "-o", "sheet.csv")
    sheet = pd.read_csv(tmp_path / "sheet.csv")
    assert set(sheet.key) == set("'" + SIGNED.key)
    assert "'=no" in set(sheet.kdeclf_suggestion) and "'-2.25 m/s2" in set(sheet.pull)
    fit = run("fit", "sheet.csv", "--label", "y", "--id", "key", "--backend", "histogram")
    assert 'read as amounts: "pull" (m/s2)' in fit.err
