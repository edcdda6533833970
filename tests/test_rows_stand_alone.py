"""A row's answer depends on the row and the model alone: not on its neighbours, nor on what holds it."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from kdeclf import KDEClassifier
from kdeclf.tables import content
from tests.encoders import quantise, requests, write_encoder

ROWS = 12
HOLDERS = {
    "pandas": lambda rows: rows,
    "records": lambda rows: rows.to_dict("records"),
    "array": lambda rows: rows.to_numpy(object),
    "arrow": lambda rows: pa.Table.from_pandas(rows, preserve_index=False),
    "polars": lambda rows: pl.from_arrow(pa.Table.from_pandas(rows, preserve_index=False)),
}
WRITERS = {
    "csv": lambda rows, path: rows.to_csv(path, index=False),
    "jsonl": lambda rows, path: rows.to_json(path, orient="records", lines=True),
    "parquet": lambda rows, path: rows.to_parquet(path, index=False),
    "xlsx": lambda rows, path: rows.to_excel(path, index=False),
}


def every_kind(rows, seed):
    rng, texts = np.random.default_rng(seed), requests(rows, 0, seed)
    label = np.arange(rows) % 3

    def near(step):
        return (step * (label + rng.uniform(0, 3, rows))).astype(int)

    table = pd.DataFrame(
        {
            "number": rng.normal(label).round(3),
            "amount": [f"${n:,}.50" for n in near(900)],
            "town": np.array(["Ayr", "Ely", "Rye", "Wem", "Usk"])[near(1)],
            "code": [f"{'ABCDE'[n // 20]}{n:02}.{n % 7}" for n in near(20)],
            "tags": [";".join(["red", "big", "old", "wet", "new", "raw", "hot"][n : n + 1 + n % 3]) for n in near(1)],
            "when": (pd.Timestamp("2024-01-01") + pd.to_timedelta(near(2000), "h")).strftime("%Y-%m-%d %H:%M:%S"),
            "time": [f"{n // 60:02}:{n % 60:02}" for n in near(280)],
            "duration": [f"{n // 60}:{n % 60:02}:00" for n in near(900)],
            "message": texts.message.where(rng.random(rows) < 0.7, texts.message[::-1].to_numpy()),
            "vector": rng.normal(label[:, None] / 3, size=(rows, 6)).round(3).tolist(),
        }
    )
    return table.mask(rng.random(table.shape) < 0.05), texts.y


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    encoder = quantise(write_encoder(tmp_path_factory.mktemp("encoder")))
    model = KDEClassifier(encoder=encoder, text=["message"]).fit(*every_kind(120, 0))
    rows = every_kind(ROWS, 1)[0]
    rows.loc[0, ["number", "town", "message"]] = [1e6, "Oban", "xax xex xix xox"]
    return model, rows, model.predict_proba(rows)


@pytest.mark.parametrize("size", [1, 5, ROWS])
@pytest.mark.parametrize("holder", HOLDERS)
def test_in_any_batch_of_any_type(scored, holder, size):
    model, rows, expected = scored
    order = np.random.default_rng(size).permutation(ROWS)
    found = [model.predict_proba(HOLDERS[holder](rows.iloc[order[at : at + size]])) for at in range(0, ROWS, size)]
    np.testing.assert_allclose(np.vstack(found), expected[order], atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", WRITERS)
def test_in_any_file(scored, run, monkeypatch, suffix):
    model, rows, expected = scored
    model.save("model.pkl")
    monkeypatch.setattr(content, "BLOCK", 1024)
    for some in (slice(None, None, -1), slice(1)):
        WRITERS[suffix](rows[some], f"rows.{suffix}")
        found = run("predict", "model.pkl", f"rows.{suffix}", "--proba").table.filter(like="p_").astype(float)
        np.testing.assert_allclose(found, expected[some], atol=1e-5)
