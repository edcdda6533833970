"""Writes the current format's models and their answers: python -m tests.compatibility.make

Run it when the format is released. It adds the models that the folder lacks: a file that is there must never change.
"""

import shlex
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from kdeclf.model.model import FORMAT
from tests.encoders import requests
from tests.support import SAMPLES, process

HERE = Path(__file__).parent
ROWS = HERE / "rows.csv"
ASKED = ["--proba", "--novelty", "--coverage", "0.9"]
MODELS = {
    "auto": "",
    "auto-condensed": "--max-points 40",
    "gaussian-kde": "--backend gaussian-kde",
    "gaussian-kde-naive": "--backend gaussian-kde --naive --priors uniform",
    "parzen": "--backend parzen --kernel epanechnikov --scale robust",
    "parzen-learned": "--backend parzen --bandwidth learned --scale rank --calibrate",
    "histogram": "--backend histogram",
    "knn": "--backend knn",
    "histogram-learned": "--backend histogram --bandwidth learned",
    "parzen-adaptive": "--backend parzen --bandwidth adaptive",
    "auto-groups": "--group 'Sample Number'",
    "auto-groups-condensed": "--group 'Sample Number' --max-points 40",
    "histogram-learned-groups": "--backend histogram --bandwidth learned --group 'Sample Number'",
}
# Numbers, gaps, a date, and categories with few and with many levels.
FEATURES = "Island,Individual ID,Date Egg,Culmen Length (mm),Culmen Depth (mm),Body Mass (g),Sex,Delta 15 N (o/oo)"


TICKETS = HERE / "tickets.csv"
# Amounts, timestamps and text, and a stored decision.
TICKET_MODELS = {
    "auto-tickets": "--positive repair --recall 0.9",
    "parzen-tickets": "--backend parzen --text message --dates opened --time opened",
}
UPDATED, ENCODED = "auto-updated", "auto-encoder"
LONG = HERE / "long.csv"
# Numbers, vectors, times of day and durations, on so many generated rows. The last is long enough to be sampled.
LONG_MODELS = {
    "auto-vectors": ("", 150),
    "knn-vectors": ("--backend knn", 150),
    "auto-map": ("--ignore v,at,took --max-points 500", 12_000),
    "histogram-log": ("--ignore v,at,took --backend histogram --scale log", 150),
    "parzen-sampled": ("--ignore v,at,took --backend parzen --max-points 100", 1_300_000),
}


def long_table(rows, seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(rows, 6))
    points[:, 1] = points[:, 0] + points[:, 1] / 30
    labels = np.sin(60 * (points[:, 1] - points[:, 0])) + points[:, 3] * points[:, 4] > 0
    table = pd.DataFrame(np.exp(points / 4).round(4)).add_prefix("x").assign(y=labels)
    vectors = (rng.normal(size=(min(rows, 200), 24)) + labels[:200, None] / 2).round(2)
    drawn = {
        "at": rng.integers([24, 60], size=(len(vectors), 2)),
        "took": rng.integers([99, 60], size=(len(vectors), 2)),
    }
    times = {name: [f"{hours}:{minutes:02}:00" for hours, minutes in pairs] for name, pairs in drawn.items()}
    return table.join(pd.DataFrame({"v": vectors.tolist(), **times})).to_csv(index=False)


def rows_of(model):
    if model.stem == ENCODED:
        return HERE / "requests.csv"
    return LONG if model.stem in LONG_MODELS else TICKETS if model.stem in (*TICKET_MODELS, UPDATED) else ROWS


def encoder_of(model):
    return ["--encoder", HERE / "tiny"] * (model.stem == ENCODED)


def asked_of(model):
    return [*ASKED, *["--log-density"] * (not model.name.startswith("auto")), *encoder_of(model)]


def half_of(source, start=1):
    header, *lines = (SAMPLES / source).read_text().splitlines(keepends=True)
    return header + "".join(lines[start::2])


def write(name, table, *words):
    if not (model := HERE / f"format-{FORMAT}" / f"{name}.pkl").exists():
        model.parent.mkdir(exist_ok=True)
        # A model records its encoder's full path, which should say nothing of the machine.
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(HERE / "tiny", Path(folder, "tiny"))
            process(*words, "-", "-o", model, input=table, check=True, cwd=folder)
        process("predict", model, rows_of(model), *asked_of(model), "-o", model.with_suffix(".csv"), check=True)


if __name__ == "__main__":
    for name, flags in MODELS.items():
        write(
            name, half_of("penguins-raw.csv"), "fit", "--label", "Species", "--features", FEATURES, *shlex.split(flags)
        )
    for name, flags in TICKET_MODELS.items():
        write(name, half_of("tickets.csv"), "fit", "--label", "team", *shlex.split(flags))
    for name, (flags, rows) in LONG_MODELS.items():
        write(name, long_table(rows, 0), "fit", "--label", "y", *shlex.split(flags))
    flags = shlex.split("--label y --id id --text message --encoder tiny")
    write(ENCODED, requests(90, 0).to_csv(index=False), "fit", *flags)
    more = "".join(half_of("tickets.csv", 0).splitlines(keepends=True)[:20])
    write(UPDATED, more, "update", HERE / f"format-{FORMAT}/auto-tickets.pkl")
