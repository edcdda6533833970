"""Rows written as an Excel workbook."""

import tempfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from kdeclf.scoring import reading
from kdeclf.tables import workbook_writer
from tests.support import TEST, TRAIN

NOTES = ["=1+1", "https://example.com", "<r><t>a & b</t></r>", "{=A1}"]


def test_numbers_are_numbers_and_ids_and_formulas_are_text(run, write, fitted):
    added = {"zip": ["02134", "90210", "1", "2"], "long": str(10**15 + 1), "n": ["7", "-1.5", "", "1e-05"]}
    table = write(pd.read_csv(TEST)[:4].assign(**added, note=NOTES))
    for name in ("out.xlsx", "out.csv"):
        run("predict", fitted(), table, "--keep", "zip,long,n,note", "--proba", "-o", name)
    sheet = openpyxl.load_workbook("out.xlsx").active
    found = {name: list(cells) for name, *cells in zip(*sheet.values, strict=True)}
    assert (found["zip"], found["long"][0], found["n"]) == (added["zip"], added["long"], [7, -1.5, None, 1e-5])
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in sheet["D"][1:]] == [(n, "s", None) for n in NOTES]
    last = pd.read_csv("out.csv").iloc[:, -1]
    assert found[last.name] == pytest.approx(last.tolist())
    assert sheet.freeze_panes == "A2"


@pytest.mark.parametrize("limit", ["MOST_ROWS", "MOST_COLUMNS", "LONGEST_CELL"])
def test_a_refusal_leaves_the_old_file_and_no_other(run, write, fitted, monkeypatch, tmp_path, limit):
    model, old = fitted(), write("old", "out.xlsx")
    monkeypatch.setattr(workbook_writer, limit, 2)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert "Excel holds at most 2 " in run("predict", model, TEST, "--proba", "-o", old, code=1).err
    assert (old.read_text(), list(tmp_path.iterdir())) == ("old", [old])


def test_cv_and_suggest_write_workbooks_but_not_over_their_input(run):
    table = pd.read_csv(TRAIN)
    run("cv", TRAIN, "--label", "y", "--backend", "knn", "--folds", "2", "-o", "cv.xlsx")
    assert pd.read_excel("cv.xlsx", engine="openpyxl")["y"].tolist() == table["y"].tolist()
    table.drop(columns="y").to_excel("in.xlsx", index=False)
    run("suggest", "in.xlsx", "--label", "y", "--rows", "3", "-o", "out.xlsx")
    sheet = pd.read_excel("out.xlsx", dtype=object, engine="openpyxl")
    assert sheet["kdeclf_pick"].dropna().tolist() == [1, 2, 3]
    assert sorted(sheet.iloc[:, 0]) == sorted(table.drop(columns="y").iloc[:, 0])
    assert "is also an input" in run("suggest", "in.xlsx", "--label", "y", "-o", "in.xlsx", code=2).err


def kept_cells(run, write, model, texts):
    """The workbook's cells for a kept column of these texts."""
    table = write(pd.read_csv(TEST)[: len(texts)].assign(kept=texts))
    run("predict", model, table, "--keep", "kept", "-o", "out.xlsx")
    return openpyxl.load_workbook("out.xlsx").active["A"][1:]


@pytest.mark.parametrize(
    "texts",
    [
        ["1.1", "1.1", "1.10", "1.10"],
        ["2.8", "2.9", "2.10"],
        ["4", "5", "4.0"],
        ["1.25", "2.25", "88888888888888.81"],
        ["7", "8", "007"],
        ["7", "8", "1234567890123456"],
        ["250.1", "401.9", "E11.9"],
        ["1.234", "12", "5.678"],
    ],
)
def test_one_cell_that_a_number_would_change_keeps_its_column_text(run, write, fitted, monkeypatch, texts):
    monkeypatch.setattr(reading, "MOST_ROWS", 2)
    assert [cell.value for cell in kept_cells(run, write, fitted(), texts)] == texts


@pytest.mark.parametrize(
    ("texts", "shown"),
    [
        (["2", "2.5", "NA", "-0.125"], "General"),
        (["0.30000000000000004", "1e-07"], "General"),
        (["12.50", "3.00", "9999999999999.99"], "0.00"),
        (["2.0", "2.25"], "0.0##############"),
    ],
)
def test_numbers_are_exact_and_shown_as_they_were_spelled(run, write, fitted, texts, shown):
    cells = kept_cells(run, write, fitted(), texts)
    assert [cell.value for cell in cells] == [text if text == "NA" else float(text) for text in texts]
    assert cells[0].number_format == shown


def test_a_workbook_does_not_say_when_it_was_written(run, fitted):
    for name in ("one.xlsx", "two.xlsx"):
        run("predict", fitted(), TEST, "--proba", "-o", name)
    assert Path("one.xlsx").read_bytes() == Path("two.xlsx").read_bytes()
    properties = openpyxl.load_workbook("one.xlsx").properties
    assert (properties.created.year, properties.modified.year) == (2000, 2000)
