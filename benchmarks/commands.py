"""Whole commands, with their start-up, reading and writing."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import (
    KDECLF,
    command_seconds,
    header,
    in_turn,
    mixtures,
    normals,
    row,
    seconds,
    usage,
    write_table,
)
from benchmarks.scoring import scipy_micros
from kdeclf.model.file import read_model
from kdeclf.numerics.threads import threads
from kdeclf.options.columns import ColumnOptions
from kdeclf.options.reading import ReadOptions
from kdeclf.scoring.diagnostics import Diagnostics
from kdeclf.tables.batch import Batch, Origin
from kdeclf.tables.keys import Key
from kdeclf.tables.sources import open_table
from kdeclf.training.reading import read_training_table

SAMPLES = Path(__file__).parents[1] / "sample_data"


def _fit(folder: Path, table: Path, backend: str = "gaussian-kde") -> Path:
    usage(*KDECLF, "fit", table, "--label", "y", "--backend", backend, "--quiet", "-o", folder / "model.pkl")
    return folder / "model.pkl"


def _read(path: Path) -> None:
    with open_table(str(path), ReadOptions()) as table:
        read_training_table(table, ColumnOptions("y"), auto=False)


def reading(folder: Path) -> None:
    """a clean file of 1,000,000 x 8 numbers, read as fit reads it, roles and labels included"""
    path = write_table(folder / "table.csv", *normals(10**6, 8))
    with threads(None):
        ours, theirs = in_turn(
            partial(seconds, _read, path),
            partial(seconds, pd.read_csv, path),
            rounds=7,
        )
    header("seconds", "pandas.read_csv", "ratio")
    row(ours, theirs, ours / theirs)


def start(folder: Path) -> None:
    """small jobs against python -c "import pandas\""""
    header("command", "seconds", "ratio")
    jobs = {"--help": ["--help"]}
    for backend in ("gaussian-kde", "auto"):
        model = _fit(folder, SAMPLES / "train.csv", backend).rename(folder / backend)
        jobs[f"predict, {backend}"] = ["predict", str(model), str(SAMPLES / "test.csv")]
    for name, words in jobs.items():
        ours, theirs = in_turn(
            command_seconds(*KDECLF, *words), command_seconds(sys.executable, "-c", "import pandas"), rounds=9
        )
        row(name, ours, ours / theirs)


def command(folder: Path) -> None:
    """predict --proba, CSV to CSV, against gaussian_kde.evaluate alone, which is timed on 2,000 rows"""
    header("training rows", "scored rows", "features", "seconds", "times evaluate", "peak MB")
    for size, width in ((40_000, 8), (20_000, 2), (20_000, 8), (20_000, 32)):
        (points, labels), new = normals(size, width), normals(100_000, width, 1)
        model = _fit(folder, write_table(folder / "train.csv", points, labels))
        words = [*KDECLF, "predict", model, write_table(folder / "new.csv", *new), "--proba", "-o", folder / "out"]
        ours, theirs = in_turn(command_seconds(*words), scipy_micros(points, labels, new[0][:2000]))
        row(size, 100_000, width, ours, theirs * 100_000 / 1e6 / ours, usage(*words).megabytes)


def watching(folder: Path) -> None:
    """predict on 100,000 rows of 8 features: what --reasons 3 and the default warning cost"""
    points, labels = mixtures(100_000, 1)
    new = write_table(folder / "new.csv", points, labels)
    columns = {f"x{j}": points[:, j] for j in range(8)}
    batch = Batch(Origin("new"), np.arange(len(points)), {Key(name): values for name, values in columns.items()})
    header("model", "predict, s", "with reasons, ratio", "share spent on the warning")
    for backend, size in (("auto", 5000), ("gaussian-kde", 30)):
        model = _fit(folder, write_table(folder / "train.csv", *mixtures(size)), backend)
        words = [*KDECLF, "predict", model, new, "-o", folder / "out"]
        plain, reasons = in_turn(command_seconds(*words), command_seconds(*words, "--reasons", 3))
        diagnostics = Diagnostics(read_model(str(model)))
        watched = seconds(diagnostics.watch, batch, columns, points) + seconds(diagnostics._gross_changes)
        row(backend, plain, reasons / plain, watched / plain)


def formats(folder: Path) -> None:
    """predict --proba with a model of 30 rows x 8 features, by the format of the table"""
    model = _fit(folder, write_table(folder / "train.csv", *normals(30, 8)))
    table = pd.read_csv(write_table(folder / "new.csv", *normals(10**6, 8, 1)))
    table.to_parquet(folder / "new.parquet")
    pd.concat([table] * 10).to_parquet(folder / "long.parquet")
    (folder / "new.jsonl").write_text(lines := table.to_json(orient="records", lines=True))
    with open(folder / "long.jsonl", "w") as long:
        long.writelines([lines] * 10)
    header("table", "seconds", "ratio to CSV, a row", "peak MB")
    names = {"new.csv": 1, "new.parquet": 1, "long.parquet": 10, "new.jsonl": 1, "long.jsonl": 10}
    runs = [usage(*KDECLF, "predict", model, folder / name, "--proba", "-o", folder / "out") for name in names]
    for (name, millions), used in zip(names.items(), runs, strict=True):
        row(
            f"{Path(name).suffix}, {millions} million rows",
            used.seconds,
            used.seconds / runs[0].seconds / millions,
            used.megabytes,
        )


def streaming(folder: Path) -> None:
    """a model of 30 rows x 4 features, against pandas' read_csv plus to_csv of the same file"""
    model = _fit(folder, write_table(folder / "train.csv", *normals(30, 4)))
    first, _, body = write_table(folder / "new.csv", *normals(10**6, 4, 1)).read_bytes().partition(b"\n")
    copy = "import sys, pandas; pandas.read_csv(sys.argv[1]).to_csv(sys.argv[2], index=False)"
    header("rows", "predict --proba, s", "ratio to pandas", "peak MB", "pandas' peak MB", "evaluate's peak MB")
    for millions in (1, 10):
        (folder / "new.csv").write_bytes(first + b"\n" + body * millions)
        ours = usage(*KDECLF, "predict", model, folder / "new.csv", "--proba", "-o", folder / "out")
        theirs = usage(sys.executable, "-c", copy, folder / "new.csv", folder / "out")
        scoring = usage(*KDECLF, "evaluate", model, folder / "new.csv")
        row(
            millions * 10**6,
            ours.seconds,
            ours.seconds / theirs.seconds,
            ours.megabytes,
            theirs.megabytes,
            scoring.megabytes,
        )
