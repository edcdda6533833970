"""Encoding rows under a schema that is already fitted."""

from collections import Counter
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from kdeclf.columns.choices import ColumnChoices
from kdeclf.columns.dataset import read_dataset
from kdeclf.tables.frames import FrameTable
from kdeclf.training.encoding import encode_training, encode_with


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


def dataset_of(frame, auto=True, **choices):
    return read_dataset(FrameTable(frame, list(frame)), ColumnChoices("y", text=("note",), **choices), auto)


@pytest.mark.parametrize("auto", [True, False])
@pytest.mark.parametrize(
    ("telling", "classes", "choices"),
    [(True, 2, {}), (False, 2, {"weight": "n"}), (False, 3, {"group": "site"}), (True, 40, {"time": "at"})],
)
def test_a_schemas_own_rows_are_encoded_as_in_training(auto, telling, classes, choices):
    data = dataset_of(table_of(0, telling, classes), auto, **choices)
    schema, sample = encode_training(data, auto, 3)
    again, resample = encode_with(schema, data, 3, auto)
    np.testing.assert_equal(asdict(again), asdict(schema))
    np.testing.assert_equal(asdict(resample), asdict(sample))


@pytest.mark.parametrize(("telling", "classes"), [(True, 2), (False, 2), (True, 40)])
def test_other_rows_are_counted_anew_and_decide_nothing(telling, classes):
    schema = encode_training(dataset_of(table_of(0, telling, classes)), True, 0)[0]
    data = dataset_of(other := table_of(1, not telling, classes, rows=300))
    kept, sample = encode_with(schema, data, 0, True)
    old, new, fresh = ({c.name: c for c in each.columns} for each in (schema, kept, encode_training(data, True, 0)[0]))
    assert (new["note"].informative, new["at"].idle) == (old["note"].informative, old["at"].idle)
    if classes == 2:
        assert old["note"].informative != fresh["note"].informative
        assert old["at"].idle != fresh["at"].idle
    else:
        assert (old["note"].directions != fresh["note"].directions).any()
    assert new["shop"].every_level == old["shop"].every_level != fresh["shop"].every_level
    assert (new["note"].directions == old["note"].directions).all()
    words = Counter(word for note in other.note for word in [*note.split(), f"={note}"])
    assert dict(zip(new["note"].vocabulary, new["note"].token_counts.sum(axis=1), strict=True)) == words
    assert new["note"].priors == pytest.approx(np.bincount(other.y) / 300)
    assert sample.counts.sum() == 300
    assert np.isfinite(sample.points).all()
