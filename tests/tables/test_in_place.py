"""`suggest` over its own input loses nothing, or is refused."""

import gzip
import io
import os
import zipfile

import pandas as pd
import pytest

ROWS = pd.DataFrame({"key": [f"k{row}" for row in range(24)], "x": [row * 7 % 11 + 0.5 for row in range(24)]})
CSV = ROWS.to_csv(index=False).encode()
JSON_LINES = ROWS.to_json(orient="records", lines=True).encode()
FLAGS = ("--label", "y", "--rows", 4)


def workbook():
    pytest.importorskip("python_calamine")
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine=pytest.importorskip("xlsxwriter").__name__) as writer:
        ROWS.to_excel(writer, sheet_name="rows", index=False)
        ROWS[:2].to_excel(writer, sheet_name="notes", index=False)
    return buffer.getvalue()


def parquet(frame=ROWS):
    pytest.importorskip("pyarrow")
    return frame.to_parquet()


def annotated_parquet():
    frame = ROWS.copy()
    frame.attrs["source"] = "survey"
    return parquet(frame)


def archive():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as packed:
        packed.writestr("rows.csv", CSV)
    return buffer.getvalue()


def arff():
    return b"% A remark\n@relation r\n@attribute key string\n@attribute x numeric\n@data\n" + CSV.partition(b"\n")[2]


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("export", workbook),
        ("export.csv", workbook),
        ("export.csv", parquet),
        ("export.parquet", lambda: parquet(ROWS.set_index("key"))),
        (
            "export.parquet",
            lambda: parquet(ROWS.assign(size=pd.Categorical(["s", "m"] * 12, ["s", "m"], ordered=True))),
        ),
        ("export.parquet", annotated_parquet),
        ("export.csv", arff),
        ("export.csv", archive),
        ("export", lambda: JSON_LINES),
        ("export.json", lambda: JSON_LINES),
        ("export.jsonl", lambda: JSON_LINES.replace(b'"x"', b'" x"')),
        ("export.jsonl", lambda: CSV),
        ("export.csv", lambda: gzip.compress(CSV)),
        ("export.csv.xz", lambda: gzip.compress(CSV)),
        ("export.csv.gz", lambda: gzip.compress(workbook())),
        ("export.csv.gz", lambda: CSV),
    ],
)
def test_a_file_that_would_lose_something_is_refused_by_its_content(run, write, name, make):
    content = make()
    path = write(content, name)
    assert "would be lost" in run("suggest", path, *FLAGS, "-o", path, code=2).err
    assert path.read_bytes() == content
    assert len(run("suggest", path, *FLAGS).table) == len(ROWS)


@pytest.mark.parametrize(
    ("name", "make", "read"),
    [
        ("export", lambda: CSV, pd.read_csv),
        ("export.csv.gz", lambda: gzip.compress(CSV), pd.read_csv),
        ("export.jsonl", lambda: JSON_LINES, lambda path: pd.read_json(path, lines=True)),
        ("export.parquet", parquet, pd.read_parquet),
    ],
)
def test_a_file_that_is_what_its_name_says_is_written_over(run, write, name, make, read):
    path = write(make(), name)
    for _ in range(2):
        run("suggest", path, *FLAGS, "-o", path)
    sheet = read(path)
    assert sheet.kdeclf_pick.count() == 4
    assert sheet.set_index("key").x.to_dict() == ROWS.set_index("key").x.to_dict()


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (b"Export\n" + CSV, (), "lines above its header"),
        (b"sep=,\nExport\n" + CSV, (), "lines above its header"),
        (CSV, ("--encoding", "cp1252"), "UTF-8"),
        (CSV, ("--on-bad-rows", "skip"), "Skipped rows"),
        (JSON_LINES, (), "not the one that its name says"),
    ],
    ids=["title", "title below sep", "encoding", "skipping", "format"],
)
def test_a_refusal_names_its_cause(run, write, content, flags, cause):
    path = write(content)
    assert cause in run("suggest", path, *FLAGS, *flags, "-o", path, code=2).err
    assert path.read_bytes() == content


def test_a_part_of_a_folder_is_not_replaced_by_the_whole(run, write, tmp_path):
    pytest.importorskip("pyarrow")
    (tmp_path / "parts").mkdir()
    part = write(CSV, "parts/a.csv")
    write(CSV.replace(b"\nk", b"\nm"), "parts/b.csv")
    assert "would be lost" in run("suggest", "parts", *FLAGS, "-o", part, code=2).err
    assert part.read_bytes() == CSV


def save_over(path):
    """Changes one cell, but neither the file's size nor its time."""
    status = path.stat()
    path.write_bytes(CSV.replace(b"k1,", b"j1,"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def save_by_renaming(path):
    path.with_name("saved").write_bytes(CSV + b"k99,1.5\n")
    path.with_name("saved").replace(path)


@pytest.mark.parametrize(
    ("save", "left"),
    [(save_over, [CSV.replace(b"k1,", b"j1,")]), (save_by_renaming, [CSV + b"k99,1.5\n"]), (os.unlink, [])],
    ids=["over", "by renaming", "deleted"],
)
def test_a_sheet_that_someone_saves_meanwhile_stays_theirs(run, write, tmp_path, monkeypatch, save, left):
    path = write(CSV)
    # Flushing the new file to disk is the last step before it takes the old one's place.
    monkeypatch.setattr(os, "fsync", lambda _: save(path))
    assert "changed while" in run("suggest", path, *FLAGS, "-o", path.name, code=1).err
    assert [each.read_bytes() for each in tmp_path.iterdir()] == left


def test_a_changed_input_does_not_stop_another_output(run, write, tmp_path, monkeypatch):
    path = write(CSV)
    monkeypatch.setattr(os, "fsync", lambda _: save_over(path))
    run("suggest", path, *FLAGS, "-o", "next.csv")
    assert set(pd.read_csv(tmp_path / "next.csv").key) == set(ROWS.key)
