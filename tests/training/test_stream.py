"""Tables beyond memory, with the limit lowered to 500 rows."""

import numpy as np
import pandas as pd
import pytest

from kdeclf import KDEClassifier, load
from kdeclf.densities.boxes.growing import Bags
from kdeclf.densities.boxes.histogram import LearnedHistogram
from kdeclf.tables import content
from tests.encoders import requests, write_encoder
from tests.support import blobs, frame_of, sample_of

QUICK = ["--label", "y", "--backend", "parzen", "--max-points", 200]


@pytest.fixture(autouse=True)
def low_limit(monkeypatch):
    monkeypatch.setattr("kdeclf.operations.fit.MOST_CELLS", 0)
    monkeypatch.setattr("kdeclf.operations.fit.MOST_KEPT", 0)
    monkeypatch.setattr("kdeclf.operations.fit.FEWEST_ROWS", 500)
    monkeypatch.setattr(content, "BLOCK", 16384)


def long_table(rows=6000, seed=0):
    """Sorted by class, with a rare one at the very end."""
    frame = frame_of(*blobs(rows, classes=2, seed=seed)).sort_values("y", ignore_index=True).round(4)
    frame.loc[rows - 8 :, ["y", "x2"]] += [1, 9]
    frame.loc[::50, "x1"] = np.nan
    return frame


@pytest.mark.slow
def test_every_row_counts_and_the_rare_class_is_kept(run, write):
    frame = long_table().assign(w=np.arange(6000) % 4, g=np.arange(6000) % 97)
    frame["at"] = pd.Timestamp("2024") + pd.to_timedelta(np.arange(6000) * 37 % 400, "D")
    result = run("fit", write(frame), "--label", "y", "--weight", "w", "--group", "g", "--time", "at", "--json")
    totals, found = frame.groupby(frame.y.astype(str)).w.sum(), result.json
    assert "on a sample of" in result.err and found["points"] < 700 and found["condensed"]
    assert found["class_counts"] == totals.to_dict()
    assert found["priors"] == pytest.approx((totals / totals.sum()).to_dict(), rel=1e-9)
    assert found["columns"][1]["missing"] == frame.w[frame.x1.isna()].sum()
    scores = run("evaluate", "model.pkl", write(long_table(seed=1).assign(at="2024-05-05", g=5)), "--json").json
    assert scores["accuracy"] > 0.9 and scores["per_class"]["2"]["recall"] > 0.7
    assert f"--max-points {totals.sum()}" in run("predict", "model.pkl", "table.csv", "--neighbours", 1, code=1).err
    more = frame[:900].assign(x0=frame.x0 + 0.01)
    found = run("update", "model.pkl", write(more), "-o", "new", "--json").json
    assert (found["added"], found["rows"]) == ((more.w > 0).sum(), totals.sum() + more.w.sum())


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_a_few_heavy_rows_are_in_the_sample(run, write, seed):
    frame = frame_of(*blobs(6000, classes=2)).assign(w=1)
    heavy = frame.index[frame.y == 0][:5]
    frame.loc[heavy, ["y", "w"]] = 1, 5000
    found = run("fit", write(frame), "--label", "y", "--weight", "w", "--seed", seed, "--json").json
    assert found["points"] < 650 and (load("model.pkl").predict(frame.loc[heavy]) == "1").all()
    # Held-out rows have the table's shares, so the priors' own error is the lighter class's.
    held = load("model.pkl")._model.head.blends["familiar"].holdout
    assert np.average(held.labels, weights=held.counts) == pytest.approx(np.average(frame.y, weights=frame.w), abs=0.02)


def test_weights_that_are_no_counts_average_one(run, write):
    frame = long_table().assign(w=lambda rows: np.where(rows.y == 0, 0.001, 0.003))
    counts = run("fit", write(frame), *QUICK, "--weight", "w", "--json").json["class_counts"]
    assert list(counts.values()) == pytest.approx((frame.groupby("y").w.sum() / frame.w.mean()).tolist())


def test_a_file_a_pipe_a_folder_and_python_agree(run, write, tmp_path, monkeypatch):
    frame = long_table()
    monkeypatch.setattr("kdeclf.tables.frames.MOST_ROWS", 100)
    for label, part in frame.groupby("y"):
        (tmp_path / f"parts/y={label}").mkdir(parents=True)
        part.drop(columns="y").to_parquet(tmp_path / f"parts/y={label}/rows.parquet", index=False)
    found = []
    for source, piped in ((write(frame), None), ("-", frame.to_csv(index=False)), ("parts", None)):
        assert run("fit", source, *QUICK, "--json", stdin=piped).json["rows"] == 6000
        found.append(load("model.pkl").predict_proba(frame[::60]))
    for X, y in ((frame.drop(columns="y"), frame.y), ("parts", "y")):
        found.append(KDEClassifier("parzen", max_points=200).fit(X, y).predict_proba(frame[::60]))
    np.testing.assert_allclose(found, [found[0]] * 5, atol=1e-12)


def test_no_format_loses_its_rows_among_several(run, write):
    frame = long_table(900)
    frame[::3].to_excel("first.xlsx", index=False)
    frame[2::3].to_json("last.jsonl", orient="records", lines=True)
    for files in (["first.xlsx", write(frame[1::3]), "last.jsonl"], ["last.jsonl", "table.csv", "first.xlsx"]):
        assert run("fit", *files, *QUICK, "--json").json["class_counts"] == frame.y.astype(str).value_counts().to_dict()


def test_a_bad_row_outside_the_sample_is_found(run, write):
    frame = long_table().astype(object)
    frame.loc[[4000, 4001], "x0"], frame.loc[4500, "y"] = "12o.5", None
    assert 'line 4002, column "x0"' in run("fit", write(frame), *QUICK, code=1).err
    result = run("fit", "table.csv", *QUICK, "--on-bad-rows", "skip", "--json")
    assert result.json["rows"] == 5997 and result.err.count("bad row") == 1
    assert "skipped 2 bad rows (lines 4002, 4003)" in result.err and "1 row with an empty label" in result.err


def test_a_named_backend_keeps_every_row_or_says_why_not(run, write, monkeypatch):
    words = ["fit", write(long_table()), "--label", "y", "--backend", "histogram", "--json"]
    assert (result := run(*words)).json["points"] == 6000 and "--max-points" in result.err
    monkeypatch.setattr("kdeclf.operations.fit.usable_memory", lambda: 1e5)
    assert "will not fit" in (refusal := run(*words, code=1).err) and "--max-points" in refusal


def test_no_room_for_the_table(run, write, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    assert "TMPDIR" in run("fit", write(long_table()), *QUICK, code=1).err


@pytest.mark.slow
def test_text_is_embedded_for_the_sample_alone(run, write, tmp_path):
    flags = ["--label", "y", "--text", "message", "--encoder", write_encoder(tmp_path / "tiny"), "--json"]
    assert run("fit", write(requests(1500, 0)), *flags).json["class_counts"] == {"pay": 500, "repair": 500, "ship": 500}


def test_cells_count_the_rows_of_their_bags():
    first, more = sample_of(*blobs(200)), sample_of(*blobs(900, seed=1))
    grown = LearnedHistogram(count=6).learned(first, np.random.default_rng(0))
    own = grown.with_tally(grown.tally(more), np.full(3, 0.25)).partitions
    expected = np.zeros((len(own.columns), 3))
    for sample, weight in ((first, 0.25), (more, 1)):
        for row, tree in np.argwhere(Bags(grown.period, grown.seed).holds(sample.keys, np.arange(6))):
            node = own.roots[tree]
            while own.columns[node] >= 0:
                node = own.first_half[node] + (sample.points[row, own.columns[node]] > own.node_cuts[node])
            expected[node, sample.labels[row]] += weight
    assert own.is_valid(3, 3) and own.counts.sum() == pytest.approx(expected.sum())
    np.testing.assert_allclose(own.counts, expected[own.entry_nodes, own.labels])
