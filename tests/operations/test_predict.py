import json

import numpy as np
import pandas as pd
import pytest

from kdeclf.scoring import reading
from tests.support import EVERY, PENGUINS, TEST, TRAIN, blobs, frame_of

PAIR = "x,y\n0,a\n1,a\n9,b\n10,b\n"


@pytest.mark.parametrize("backend", EVERY)
def test_the_main_job(run, backend):
    assert run("fit", TRAIN, "--label", "y", "--backend", backend).out == ""
    answers = run("predict", "model.pkl", TEST)
    assert list(answers.table) == ["prediction"]
    accuracy = (answers.table.prediction == pd.read_csv(TEST, dtype=str).y).mean()
    assert run("evaluate", "model.pkl", TEST, "--json").json["accuracy"] == pytest.approx(accuracy)
    assert accuracy >= (0.4 if backend == "histogram" else 0.9)


def test_every_column_in_order(run, fitted, tmp_path):
    flags = ["--keep", "Y,ash", "--proba", "--log-density", "--novelty", "--coverage", 0.9, "-o", "out.csv"]
    assert run("predict", fitted(), TEST, *flags).out == ""
    header = "y,ash,prediction,p_0,p_1,p_2,logdens_0,logdens_1,logdens_2,typicality,set,status"
    assert (tmp_path / "out.csv").read_text().splitlines()[0] == header


def test_kept_cells_and_labels_come_out_as_typed(run, write):
    run("fit", write('x,y\n0,01\n1,01\n9,"N,A"\n10,"N,A"\n'), "--label", "y", "--backend", "knn")
    rows = ['007,0.50,"a\r\nb"', 'NA,9e0," ""q"" "', ", 1 ,None", '1e5,10,"\r"']
    result = run("predict", "model.pkl", "-", "--keep-all", stdin="\n".join(["id,x,note", *rows]).encode())
    labels = ["01", '"N,A"'] * 2
    assert result.out == "id,x,note,prediction\n" + "".join(f"{row},{y}\n" for row, y in zip(rows, labels, strict=True))


def test_a_header_alone_gives_a_header(run, fitted):
    assert (
        run("predict", fitted(), "-", "--proba", stdin=TEST.read_text().split("\n")[0]).out
        == "prediction,p_0,p_1,p_2\n"
    )


def test_a_missing_column_lists_what_the_file_has(run, fitted, write):
    result = run("predict", fitted(), write(pd.read_csv(TEST).drop(columns="hue")), code=1)
    assert 'no column "hue"' in result.err
    assert '"proline"' in result.err
    assert result.out == ""


def test_names_that_differ_only_in_case_are_not_confused(run, write):
    run("fit", write("a,A,y\n0,9,p\n1,8,p\n9,0,q\n8,1,q\n"), "--label", "y", "--backend", "knn")
    assert run("predict", "model.pkl", "-", stdin="A,a\n9,0\n").table.prediction[0] == "p"
    assert 'no column "A"' in run("predict", "model.pkl", "-", stdin="a,b\n9,0\n", code=1).err


def test_a_kept_column_may_not_collide(run, fitted, write):
    table = write(pd.read_csv(TEST).assign(prediction=1))
    assert '"prediction" collides' in run("predict", fitted(), table, "--keep-all", code=1).err


@pytest.mark.parametrize("rows", ["0,9\n9,0\n", "?,0,9\n?,9,0\n"])
def test_without_a_header_the_label_may_be_absent(run, write, rows):
    run("fit", write("p,0,9\np,1,8\nq,9,0\nq,8,1\n"), "--no-header", "--label", 1, "--backend", "knn")
    assert run("predict", "model.pkl", "-", "--no-header", stdin=rows).table.prediction.tolist() == ["p", "q"]
    assert run("evaluate", "model.pkl", "table.csv", "--no-header", "--json").json["accuracy"] == 1


def test_bad_rows_can_be_skipped_everywhere(run, write):
    table = write('id,x,y\n"r\n1",0,a\nr2,1,a\n\nr3,oops,a\nr4,9\nr5,9,b\nr6,10,b,extra\nr7,10,b\n')
    skip = ["--on-bad-rows", "skip"]
    results = [
        run("fit", table, "--label", "y", "--backend", "knn", "--json", *skip),
        run("evaluate", "model.pkl", table, "--json", *skip),
    ]
    assert [result.json["rows"] for result in results] == [4, 4]
    scored = run("predict", "model.pkl", table, "--keep", "id", "--proba", *skip)
    assert scored.table.status.tolist() == ["ok", "ok", "bad-row", "bad-row", "ok", "bad-row", "ok"]
    assert scored.table.iloc[3].tolist() == ["r4", "", "", "", "bad-row"]
    for result in [*results, scored]:
        assert "3 bad rows (lines 6, 7, 9)" in result.err


def test_a_file_of_only_bad_rows_is_an_error(run, fitted):
    header = TEST.read_text().split("\n")[0]
    flags = ["--on-bad-rows", "skip", "--proba", "--novelty", "--coverage", 0.9]
    assert "every row is bad" in run("predict", fitted("auto"), "-", *flags, stdin=f"{header}\n1,2\n", code=1).err


def test_an_empty_row_is_data_only_where_a_real_row_could_look_like_it(run, write):
    run("fit", write("a,b,y\n" + "u,u,p\n,u,p\nv,v,q\nv,,q\n" * 3), "--label", "y", "--backend", "knn")
    result = run("predict", "model.pkl", "-", stdin="a,b\nu,u\n,\nv,v\n")
    assert len(result.table) == 3
    assert "1 row had no usable cell to go by (line 3)" in result.err
    assert len(run("predict", "model.pkl", "-", stdin="id,a,b\n1,u,u\n,,\n2,v,v\n").table) == 2


def test_formulas_are_escaped_unless_declined(run, write):
    run("fit", write(PAIR), "--label", "y", "--backend", "knn")
    formulas = [
        "=1+1",
        "@SUM(A1)",
        "-2+3",
        " +cmd",
        "-A1!B2",
        "-1+cmd|' /C x'!A",
        "+1234567+SUM(A1)",
        "\t=1",
        "-5 F(1)",
    ]
    formulas += ["\uff1d1+1", "\uff0bF(1)", "\uff0d2+3", "\uff20SUM(A1)", "=A1"]
    data = ["-3", "+1e5", "-1,234.50", "-$5", "-5 EUR", "-12%", "-3 °C", "+44 20 7946 0958", "+1 (555) 123-4567"]
    data += ["+", "-", "--", "A+", "+/-", "a=b", "-Kq9_z.2", "+ve", "@ana"]
    words = [
        "predict",
        "model.pkl",
        write(pd.DataFrame({"x": [0, 1, 9, 10] * 8, "=note": formulas + data}), "new.csv"),
        "--keep-all",
    ]
    escaped, plain = run(*words), run(*words, "--no-escape-formulas")
    assert (plain.table["=note"].tolist(), plain.err) == (formulas + data, "")
    assert (escaped.table["'=note"].tolist(), escaped.err) == (["'" + cell for cell in formulas] + data, "")


def test_a_cell_is_quoted_where_a_spreadsheet_might_split_it(run, write):
    run("fit", write(PAIR), "--label", "y", "--backend", "knn")
    table = write(pd.DataFrame({"x": 0, "note": ["a;=1+1", "b\t=2", "c"]}), "new.csv")
    assert run("predict", "model.pkl", table, "--keep", "note").out == 'note,prediction\n"a;=1+1",a\n"b\t=2",a\nc,a\n'


@pytest.mark.parametrize("rows", [0, 5])
def test_json_is_one_array_of_records(run, write, monkeypatch, tmp_path, rows):
    run("fit", write(PAIR), "--label", "y", "--backend", "knn")
    monkeypatch.setattr(reading, "MOST_ROWS", 2)
    run("predict", "model.pkl", write("x,note\n" + "0,=1\n" * rows, "new.csv"), "--keep", "note", "-o", "p.json")
    assert json.loads((tmp_path / "p.json").read_text()) == [{"note": "=1", "prediction": "a"}] * rows


@pytest.mark.slow
def test_batches_do_not_show_in_the_output(run, fitted, monkeypatch):
    words = ["predict", fitted("auto", PENGUINS, "species"), PENGUINS, "--proba", "--keep-all"]
    whole = run(*words)
    monkeypatch.setattr(reading, "MOST_ROWS", 50)
    pieces = run(*words)
    assert pieces.table.iloc[:, :9].equals(whole.table.iloc[:, :9])
    assert np.allclose(pieces.table.iloc[:, 9:].astype(float), whole.table.iloc[:, 9:].astype(float), atol=1e-10)


@pytest.mark.slow
def test_the_same_bytes_whatever_the_jobs(run, write, tmp_path):
    table = write(frame_of(*blobs(1300, 3, 2)))
    outputs = set()
    for jobs in (1, 3):
        run("fit", table, "--label", "y", "--jobs", jobs)
        outputs.add(
            ((tmp_path / "model.pkl").read_bytes(), run("predict", "model.pkl", table, "--proba", "--jobs", jobs).out)
        )
    assert len(outputs) == 1


def test_a_date_named_as_a_feature_is_elapsed_time(run, write):
    run(
        "fit",
        write("day,y\n2020-01-01,a\n2020-02-01,a\n2023-01-01,b\n2023-03-01,b\n"),
        "--label",
        "y",
        "--features",
        "day",
    )
    assert run("predict", "model.pkl", "-", stdin="day\n25/12/2022\n2020-03-01\n").out == "prediction\nb\na\n"


def test_a_headerless_row_that_ends_in_a_separator_is_not_shifted(run, write):
    run("fit", write("0,1,2\n0,2,1\n1,8,9\n1,9,7\n"), "--no-header", "--label", 1, "--backend", "knn", "--k", 1)
    assert "write NA" in run("predict", "model.pkl", "--no-header", stdin="1,8,\n0,1,\n", code=1).err
    assert run("predict", "model.pkl", "--no-header", stdin="0,8,NA\n1,1,\n").out == "prediction\n1\n0\n"


def test_years_in_any_order_are_a_header_when_the_model_names_them(run, write):
    run("fit", write("2023,2021,2022,y\n1,2,3,a\n7,8,9,b\n"), "--label", "y", "--backend", "knn")
    assert run("predict", "model.pkl", stdin="2023,2021,2022\n7,8,8\n").out == "prediction\nb\n"


def test_a_last_row_that_only_starts_with_total_is_data(run, write):
    run("fit", write("a,y\n1,p\n5,q\n"), "--label", "y", "--backend", "knn")
    assert run("predict", "model.pkl", stdin="a,name,note\n1,x,\n6,Total Wine,\n").out == "prediction\np\nq\n"
    assert "totals row" in run("predict", "model.pkl", stdin="a,name,note\n1,x,\n6,Total:,\n", code=1).err


@pytest.mark.parametrize("end", ["", ","])
def test_a_headerless_tick_box_may_be_blank_for_long(run, write, end):
    rows = [f"a,{i % 7}," for i in range(200)] + [f"b,{i % 7},1" for i in range(20)]
    run("fit", write("".join(f"{row}{end}\n" for row in rows)), "--no-header", "--label", 1, "--backend", "parzen")
    assert run("predict", "model.pkl", "--no-header", stdin="3,\n").out == "prediction\na\n"
    assert run("predict", "model.pkl", "--no-header", stdin="a,3,1\n").out == "prediction\nb\n"
    assert run("evaluate", "model.pkl", "-", "--no-header", "--json", stdin="a,3,\n").json["accuracy"] == 1
