"""Small builders that the tests share."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from kdeclf.densities.sample import Sample
from kdeclf.messages import notices
from kdeclf.model import container
from kdeclf.options.columns import ColumnOptions
from kdeclf.options.reading import ReadOptions
from kdeclf.tables.batch import BadRows
from kdeclf.tables.frames import FrameTable
from kdeclf.tables.keys import Key
from kdeclf.tables.parsers import parse_numbers
from kdeclf.tables.sources import open_table
from kdeclf.tables.table import Request
from kdeclf.training.learning import learn_columns
from kdeclf.training.reading import read_training_table
from kdeclf.training.structure import find_structure

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "sample_data"
TRAIN, TEST = SAMPLES / "train.csv", SAMPLES / "test.csv"
TICKETS = SAMPLES / "tickets.csv"
PENGUINS = SAMPLES / "penguins.csv"
COMMAND = [sys.executable, "-m", "kdeclf"]
NAMED = ["gaussian-kde", "parzen", "histogram", "knn"]
EVERY = [*NAMED, "auto"]


def blobs(rows=120, features=3, classes=3, apart=2.0, seed=0):
    """Normal classes whose means lie along the diagonal of the first two features."""
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    points = rng.normal(size=(rows, features))
    points[:, :2] += apart * labels[:, None]
    return points, labels


def frame_of(points, labels):
    return pd.DataFrame(points, columns=[f"x{j}" for j in range(points.shape[1])]).assign(y=labels)


def sample_of(points, labels, counts=None, levels=None):
    counts = np.ones(len(labels)) if counts is None else np.asarray(counts, float)
    levels = np.zeros(points.shape[1], int) if levels is None else np.array(levels)
    return Sample.merged(np.asarray(points, float), np.asarray(labels), counts, levels)[0]


def planned_rows(frame, auto=True, **choices):
    """The training table of a frame whose label is y, with its columns fitted and its structure found."""
    table = read_training_table(FrameTable(frame, list(frame)), ColumnOptions("y", **choices), auto)
    return find_structure(learn_columns(table, auto), auto)


def csv_of(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


def process(*words, **options):
    """Run the real program."""
    options = {"capture_output": "stdout" not in options, "text": True, "timeout": 120} | options
    return subprocess.run([*COMMAND, *map(str, words)], **options)


def read_table(path, numbers, words, **options):
    """Columns of a file as lists, and each row's line."""
    with open_table(str(path), ReadOptions(**options), [*numbers, *words]) as table:
        inferred = {Key(name): place for name, place in table.locate(numbers, "here").items()}
        verbatim = {Key(name): place for name, place in table.locate(words, "here").items()}
        batch = table.whole(Request(inferred, verbatim))
    columns = {key.name: batch.accept(parse_numbers(batch, key), key).tolist() for key in inferred}
    BadRows(skip=False).settle(batch)
    columns |= {key.name: batch.text(key).map(str.strip, object).tolist() for key in verbatim}
    return columns, batch.lines.tolist()


def sealed(content):
    """A model file with a valid checksum, whatever it holds."""
    container.dump(content, stream := io.BytesIO())
    return stream.getvalue()


class Heard(notices.Listener):
    def __init__(self):
        self.notes, self.warnings = [], []

    def note(self, text):
        self.notes.append(text)

    def warn(self, code, text):
        self.warnings.append(text)
