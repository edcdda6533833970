"""What a list of the best rows costs, beside answering every row."""

import resource
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import KDECLF, header, in_turn, normals, row, usage, write_table

ROWS = 1_000_000
RUNS = {
    "plain": [],
    "--best 500": ["--best", 500, "--positive", 1],
    "--best 100000": ["--best", 100_000, "--positive", 1],
    "--best 500 --value, as 1234.5": ["--best", 500, "--positive", 1, "--value", "number"],
    "--best 500 --value, as $1,234.50": ["--best", 500, "--positive", 1, "--value", "dollars"],
}


def _cpu_seconds_and_megabytes(*words: object) -> tuple[float, float]:
    """Return the CPU time and the peak memory of a command."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    megabytes = usage(*words).megabytes
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, megabytes


def best(folder: Path) -> None:
    """predict --keep id on a million rows of 8 features, with a model so small that the list's cost shows most"""
    model = folder / "model.pkl"
    train = write_table(folder / "train.csv", *normals(100, 8))
    usage(*KDECLF, "fit", train, "--label", "y", "--backend", "gaussian-kde", "--quiet", "-o", model)
    amounts = np.random.default_rng(0).lognormal(5, 1, ROWS).round(2)
    table = pd.DataFrame(normals(ROWS, 8, 1)[0].round(6)).add_prefix("x")
    table = table.assign(id=np.arange(ROWS), number=amounts, dollars=[f"${amount:,.2f}" for amount in amounts])
    table.to_csv(folder / "new.csv", index=False)
    predict = [*KDECLF, "predict", model, folder / "new.csv", "--keep", "id", "--quiet", "-o", folder / "out.csv"]
    measured = in_turn(*(partial(_cpu_seconds_and_megabytes, *predict, *flags) for flags in RUNS.values()))
    header("flags", "CPU seconds", "ratio to plain", "peak MB")
    for name, (seconds, megabytes) in zip(RUNS, measured, strict=True):
        row(name, seconds, seconds / measured[0][0], megabytes)
