"""`auto`'s fit as a whole command: beside the baseline release, and at the stated limits."""

import json
import os
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine

from benchmarks.measure import (
    KDECLF,
    baseline,
    command_seconds,
    header,
    in_turn,
    mixtures,
    normals,
    row,
    usage,
    write_table,
)


def training_tables(folder: Path) -> Iterator[tuple[str, Path, str]]:
    """A suite's name, a training table and its label."""
    for path in map(Path, os.environ.get("TABLES", "").split()):
        entry = json.loads(path.with_name("index.json").read_text())[path.stem]
        table = pd.read_csv(path, dtype=str, keep_default_na=False, nrows=entry["train_rows"] or None)
        table.to_csv(folder / path.name, index=False)
        yield path.parent.name, folder / path.name, entry["label"]
    if not os.environ.get("TABLES"):
        yield "generated", write_table(folder / "mixtures.csv", *mixtures(8000)), "y"
        yield "generated", write_table(folder / "wide.csv", *normals(8000, 50, classes=5)), "y"


def fitting(folder: Path) -> None:
    """auto's fit against the baseline, on generated tables or on the CSV files in $TABLES"""
    old = [*baseline(folder), "-m", "kdeclf"]
    header("table", "seconds", "baseline", "times faster")
    for suite, tables in groupby(training_tables(folder), lambda table: table[0]):
        sums = np.zeros(2)
        for _, path, label in tables:
            words = ["fit", path, "--label", label, "--quiet", "-o", folder / "model.pkl"]
            ours, theirs = (usage(*program, *words).seconds for program in (KDECLF, old))
            row(path.stem, ours, theirs, theirs / ours)
            sums += ours, theirs
        row(f"all of {suite}", *sums.tolist(), float(sums[1] / sums[0]))


def limits(folder: Path) -> None:
    """the most classes and columns against a fit of wine, and inspect on a wide table against its fit"""

    def fit(points: np.ndarray, labels: np.ndarray, rounds: int = 1) -> float:
        words = ["fit", write_table(folder / "table.csv", points, labels), "--label", "y", "--quiet", "-o", model]
        return in_turn(command_seconds(*KDECLF, *words), rounds=rounds)[0]

    model, rng = folder / "model.pkl", np.random.default_rng(0)
    wine = fit(*load_wine(return_X_y=True), rounds=3)
    header("work", "seconds", "peer", "ratio")
    labels = np.arange(5000) % 1000
    time = fit(2 * rng.normal(size=(1000, 8))[labels] + rng.normal(size=(5000, 8)), labels)
    row("fit 5,000 rows of 1,000 classes", time, "fit wine", time / wine)
    time = fit(*normals(30, 9_999))
    row("fit 30 rows of 10,000 columns", time, "fit wine", time / wine)
    labels = np.arange(189) % 7
    own = fit(0.3 * rng.normal(size=(7, 500))[labels] + rng.normal(size=(189, 500)), labels, rounds=3)
    (time,) = in_turn(command_seconds(*KDECLF, "inspect", model))
    row("inspect 189 rows of 500 columns", time, "its fit", time / own)


def gaps(folder: Path) -> None:
    """predict on 100,000 rows of 40 columns with a tenth of the cells blank, from 5,000 training rows with none"""
    (points, labels), model = normals(100_000, 40, 1, 3), folder / "model.pkl"
    train = write_table(folder / "train.csv", *normals(5000, 40, 0, 3))
    holed = np.where(np.random.default_rng(0).random(points.shape) < 0.1, np.nan, points)
    files = write_table(folder / "clean.csv", points, labels), write_table(folder / "gaps.csv", holed, labels)
    header("backend", "clean, s", "with gaps, s", "ratio")
    for backend in ("auto", "gaussian-kde", "parzen", "knn", "histogram"):
        usage(*KDECLF, "fit", train, "--label", "y", "--backend", backend, "--quiet", "-o", model)
        clean, gapped = (
            usage(*KDECLF, "predict", model, file, "--quiet", "-o", folder / "out").seconds for file in files
        )
        row(backend, clean, gapped, gapped / clean)


def history(folder: Path) -> None:
    """auto's fit of 200,000 rows of 20,000 customers with their histories, against one that ignores who they are"""
    rng = np.random.default_rng(0)
    customers = 20_000
    choices = rng.integers(3, size=customers)
    months = []
    for month in range(1, 11):
        choices = np.where(rng.random(customers) < 0.2, rng.integers(3, size=customers), choices)
        cells = pd.DataFrame(rng.normal(size=(customers, 6)) + 0.3 * choices[:, None]).round(3).add_prefix("x")
        months.append(cells.assign(customer=[f"c{n}" for n in range(customers)], day=f"2024-{month:02}-01", y=choices))
    pd.concat(months).to_csv(folder / "panel.csv", index=False)
    words = [*KDECLF, "fit", folder / "panel.csv", "--label", "y", "--quiet", "-o", folder / "model.pkl"]
    ours, ignored = (usage(*words, *flags).seconds for flags in ([], ["--ignore", "customer"]))
    header("with histories, s", "key ignored, s", "ratio")
    row(ours, ignored, ours / ignored)
