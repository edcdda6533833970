"""Encoding rows under a schema that is already fitted."""

from collections import Counter
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from kdeclf.training.encoding import encode
from kdeclf.training.splits import whole_units
from tests.support import planned_rows


def table_of(seed, telling, classes=2, rows=400):
    """If `telling`, the note, the shop and the hour follow the label. Otherwise they are noise."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(rows) % classes if telling else np.arange(rows) % (classes + 1) % classes)
    cause = labels if telling else rng.integers(classes, size=rows)
    hours = 24 * rng.integers(60, size=rows) + 12 * (cause % 2) + rng.integers(12, size=rows)
    return pd.DataFrame(
        {
            "x": rng.normal(labels),
            "colour": rng.choice(["red", "green", "blue"], rows),
            "note": [f"w{c} s{seed} f{rng.integers(20)}" for c in cause],
            "shop": [f"s{2 * rng.integers(20) + c % 2}" for c in cause],
            "at": (pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h")).astype(str),
            "site": rng.integers(30, size=rows),
            "n": rng.integers(1, 4, size=rows),
            "y": labels,
        }
    )


def encoding_of(frame, auto=True, **choices):
    table = planned_rows(frame, auto, text=("note",), categorical=("shop",), dates=("at",), **choices)
    return encode(table, whole_units(table.rows, 3, "time" in choices), auto)[0]


@pytest.mark.parametrize("auto", [True, False])
@pytest.mark.parametrize(
    ("telling", "classes", "choices"),
    [(True, 2, {}), (False, 2, {"weight": "n"}), (False, 3, {"group": "site"}), (True, 40, {"time": "at"})],
)
def test_a_schemas_own_rows_are_encoded_as_in_training(auto, telling, classes, choices):
    encoding = encoding_of(table_of(0, telling, classes), auto, **choices)
    again, resample = encoding.part(encoding.rows.counts, encoding.split)
    np.testing.assert_equal(asdict(again), asdict(encoding.schema))
    np.testing.assert_equal(asdict(resample), asdict(encoding.sample))


@pytest.mark.parametrize("classes", [2, 40])
def test_a_part_is_counted_anew_and_decides_nothing(classes):
    other = table_of(1, False, classes, rows=300)
    encoding = encoding_of(pd.concat([table_of(0, True, classes, rows=1200), other], ignore_index=True))
    weights = 1.0 * (np.arange(1500) >= 1200)
    kept, sample = encoding.part(weights, whole_units(encoding.rows.counted_as(weights), 0, False))
    old, new, fresh = ({c.name: c for c in each.columns} for each in (encoding.schema, kept, encoding_of(other).schema))
    assert (new["note"].informative, new["at"].idle) == (old["note"].informative, old["at"].idle)
    if classes == 2:
        assert old["note"].informative != fresh["note"].informative
        assert old["at"].idle != fresh["at"].idle
    else:
        assert (old["note"].directions != fresh["note"].directions).any()
    assert new["shop"].every_level == old["shop"].every_level != fresh["shop"].every_level
    assert (new["note"].directions == old["note"].directions).all()
    notes = Counter(other.note)
    words = Counter({f"={note}": rows for note, rows in notes.items()})
    for note, rows in notes.items():
        # A stock phrase counts once for its words.
        words.update(dict.fromkeys(note.split(), 1 if rows >= 10 else rows))
    counts = zip(new["note"].vocabulary, new["note"].token_counts.sum(axis=1), strict=True)
    without_pairs = {token: count for token, count in counts if token.startswith("=") or " " not in token}
    assert without_pairs == pytest.approx(words)
    assert new["note"].priors == pytest.approx(np.bincount(other.y) / 300)
    assert (sample.counts.sum(), sample.origins.min()) == (300, 1200)
    assert np.isfinite(sample.points).all()
