"""`predict` as a child process, and on many files in one call."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import KDECLF, header, mixtures, row, seconds, write_table
from kdeclf import KDEClassifier

TRIPS = 300
SAMPLES = Path(__file__).parents[1] / "sample_data"


def _tables(folder: Path) -> Iterator[tuple[Path, str]]:
    """Each table and its label: those in $TABLES, or else a generated one and one with text and dates."""
    paths = list(map(Path, os.environ.get("TABLES", "").split()))
    for path in paths:
        yield path, json.loads(path.with_name("index.json").read_text())[path.stem]["label"]
    if not paths:
        yield write_table(folder / "mixtures.csv", *mixtures(8000)), "y"
        yield SAMPLES / "penguins-raw.csv", "Species"


def _round_trip(words: list, above: bytes, lines: list[bytes]) -> float:
    """The median milliseconds from writing a line to reading its answer, once the first is answered."""
    trips = []
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        child.stdin.write(above)
        for line in lines:
            start = time.perf_counter()
            child.stdin.write(line)
            child.stdin.flush()
            if not child.stdout.readline():
                raise RuntimeError(f"{words} ended without an answer")
            trips.append(time.perf_counter() - start)
    return 1000 * float(np.median(trips[1:]))


def pipe(folder: Path) -> None:
    """a row's round trip through predict (wanted: under 2 ms), beside cat's and a call from Python; takes $TABLES"""
    header("table", "CSV, ms", "JSON Lines, ms", "cat, ms", "Python, ms", "CSV to Python", "JSON Lines to Python")
    for path, label in _tables(folder):
        table = pd.read_csv(path).sample(frac=1, random_state=0)
        features = table.drop(columns=label)
        trained = min(10_000, 2 * len(table) // 3)
        model = KDEClassifier().fit(features[:trained], table[label][:trained])
        model.save(folder / "model.pkl")
        new = features[trained : trained + TRIPS]
        words = [*KDECLF, "predict", folder / "model.pkl", "--proba", "--format", "jsonl"]
        csv_rows = [new[at : at + 1].to_csv(index=False, header=False).encode() for at in range(len(new))]
        records = new.to_json(orient="records", lines=True).encode().splitlines(keepends=True)
        by_csv = _round_trip(words, new[:0].to_csv(index=False).encode(), csv_rows)
        by_json = _round_trip(words, b"", records)
        echo = _round_trip(["cat"], b"", records)
        python = 1000 * float(np.median([seconds(model.predict_proba, json.loads(each)) for each in records]))
        row(path.stem, by_csv, by_json, echo, python, by_csv / python, by_json / python)


def many_files(folder: Path) -> None:
    """twenty files of 100 rows in one call with -o FOLDER/, against a call for each"""
    model = folder / "model.pkl"
    subprocess.run(
        [*KDECLF, "fit", write_table(folder / "train.csv", *mixtures(2000)), "--label", "y", "-o", model, "--quiet"],
        check=True,
    )
    files = [write_table(folder / f"day-{day}.csv", *mixtures(100, day + 1)) for day in range(20)]

    def predict(*tables: Path) -> None:
        subprocess.run([*KDECLF, "predict", model, *tables, "-o", f"{folder}/scored/"], check=True)

    together = seconds(predict, *files)
    apart = sum(seconds(predict, file) for file in files)
    header("one call, seconds", "a loop", "times faster")
    row(together, apart, apart / together)
