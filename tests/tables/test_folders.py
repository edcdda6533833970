"""A folder is the table that was written to it."""

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import kdeclf

QUICK = ["--label", "y", "--backend", "parzen", "--bandwidth", 1]
TABLE = pd.DataFrame(
    {
        "x": [i * 0.37 % 3 for i in range(48)],
        "y": ["a", "a", "b", "a"] * 6 + ["b", "b", "a", "b"] * 6,
        "site": ["north/east = 1"] * 24 + ["süd"] * 12 + [None] * 12,
        "year": [2021] * 12 + [2022] * 12 + [2023] * 24,
    }
)


def partitioned(folder, keys=("site", "year"), form="parquet"):
    ds.write_dataset(pa.table(TABLE), folder, format=form, partitioning=list(keys), partitioning_flavor="hive")
    files = sorted(folder.rglob("part*"))
    (folder / "_SUCCESS").touch()
    (folder / ".part.crc").write_bytes(b"\0")
    return files


@pytest.mark.slow
@pytest.mark.parametrize("form", ["parquet", "csv"])
@pytest.mark.parametrize("keys", [("site", "year"), ("y", "site")])
@pytest.mark.parametrize("one_by_one", [False, True])
def test_keys_are_columns(run, write, tmp_path, form, keys, one_by_one):
    files = partitioned(tmp_path / "set", keys, form)

    def answers(*paths):
        run("fit", *paths, *QUICK)
        table = run("predict", "model.pkl", *paths, "--keep", "y,site,year", "--proba").table
        return sorted(map(str, table.round(9).to_numpy().tolist()))

    assert answers(*files if one_by_one else ["set"]) == answers(write(TABLE))


def test_every_command_and_python(run, tmp_path):
    files = partitioned(tmp_path / "set")
    run("fit", "set/", *QUICK)
    assert run("evaluate", "model.pkl", "set", "--json").json["rows"] == 48
    assert "site" in run("drift", "model.pkl", "set", "--json").out
    assert "site" in run("explain", "model.pkl", "set", "--row", 40).out
    run("cv", "set", *QUICK, "--group", "year", "--folds", 3)
    run("fit", "set", *QUICK, "--features", "site")
    assert len(run("predict", "model.pkl", files[0]).table) == 12
    read = kdeclf.read_table(tmp_path / "set").sort_values("x", ignore_index=True).fillna("")
    assert read.to_dict("list") == TABLE.sort_values("x", ignore_index=True).fillna("").to_dict("list")


def test_a_folder_that_only_looks_like_a_key_adds_nothing(tmp_path):
    (folder := tmp_path / "rate=0.1").mkdir()
    TABLE.to_csv(folder / "a.csv", index=False)
    assert list(kdeclf.read_table(folder / "a.csv")) == list(kdeclf.read_table(folder)) == list(TABLE)


def test_refusals(run, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "no table in it" in run("fit", "empty", *QUICK, code=1).err
    files = partitioned(tmp_path / "set")
    assert "would be lost" in run("fit", "set", *QUICK, "-o", files[0], code=2).err
    (tmp_path / "set" / "_delta_log").mkdir()
    assert "Delta table" in run("fit", "set", *QUICK, code=1).err


def test_a_file_of_json_lines_may_omit_an_optional_key(run, write, tmp_path):
    table = TABLE[["x", "y", "year"]].assign(extra=[i % 7 + 0.5 if i < 24 else None for i in range(48)])
    for year, rows in table.groupby("year"):
        (folder := tmp_path / "lines" / f"year={year}").mkdir(parents=True)
        rows.drop(columns="year").dropna(axis=1).to_json(folder / "part", orient="records", lines=True)
    run("fit", write(table), *QUICK, "-o", "flat.pkl")
    assert 'no key "extra"' in run("fit", "lines", *QUICK).err
    flags = ["--proba", "--keep", "extra,year"]
    expected = run("predict", "flat.pkl", "table.csv", *flags).table
    pd.testing.assert_frame_equal(run("predict", "model.pkl", "lines", *flags).table, expected)
