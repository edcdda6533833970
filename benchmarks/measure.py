"""Data, clocks and the output format."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

BASELINE = "c382340"
KDECLF = [sys.executable, "-m", "kdeclf"]
# An installed package has its bytecode, as the peers do; a checkout must be allowed to write it.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# Linux hands a parent's peak memory down to its child, so a small process has to stand in between.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
"""


@dataclass(frozen=True)
class Usage:
    seconds: float
    megabytes: float


def normals(rows: int, features: int, seed: int = 0, classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    """Overlapping standard normal classes."""
    labels = np.arange(rows) % classes
    points = np.random.default_rng(seed).normal(size=(rows, features))
    return points + 2 * labels[:, None] / (classes - 1) / features**0.5, labels


def mixtures(rows: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Three overlapping classes in eight dimensions, each made of six tilted normals."""
    shape, rng = np.random.default_rng(12345), np.random.default_rng(seed)
    centres, tilts = shape.normal(size=(18, 8)), np.eye(8) + 0.2 * shape.normal(size=(18, 8, 8))
    modes, points = rng.integers(18, size=rows), rng.normal(size=(rows, 8))
    for mode in range(18):
        points[modes == mode] = points[modes == mode] @ tilts[mode] + centres[mode]
    return points, modes % 3


def write_table(path: Path, points: np.ndarray, labels: np.ndarray) -> Path:
    table = pd.DataFrame(points.round(6)).add_prefix("x").assign(y=labels)
    table.to_csv(path, index=False)
    return path


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def in_turn(*measures: Callable[[], float], rounds: int = 3) -> list[float]:
    """The least of each measure. They take turns, so that a busy spell of the machine falls on them all."""
    return np.min([[measure() for measure in measures] for _ in range(rounds)], axis=0).tolist()


def usage(*words: object) -> Usage:
    return Usage(*map(float, subprocess.check_output([sys.executable, "-c", _METER, *map(str, words)]).split()))


def baseline(folder: Path) -> list[str]:
    """Installs the release that speed is measured against, and gives the words that start a Python which has it."""
    source, target = f"git+{Path(__file__).parents[1].as_uri()}@{BASELINE}", folder / "baseline"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target, source], check=True)
    return ["env", f"PYTHONPATH={target}", sys.executable, "-P"]


def command_seconds(*words: object) -> Callable[[], float]:
    return lambda: usage(*words).seconds


def row(*cells: object) -> None:
    shown = (f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}" for cell in cells if isinstance(cell, float | int))
    print(
        "|", " | ".join(next(shown) if isinstance(cell, float | int) else str(cell) for cell in cells), "|", flush=True
    )


def header(*names: str) -> None:
    row(*names)
    row(*["---"] * len(names))
