"""Writes the current format's models and their answers: python -m tests.compatibility.make

Run it when the format is released. It adds the models that the folder lacks: a file that is there must never change.
"""

import io
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from kdeclf.model.model import FORMAT
from tests.encoders import requests
from tests.support import COMMAND, SAMPLES, process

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
SHARED, TAGGED, UNLABELLED = "auto-shared", "auto-tags", "auto-unlabelled"
SPLIT = "auto-split-date"
# By model: the sample that it is fitted to, and its flags. Its rows to answer are in a file of the same name.
SAMPLE_MODELS = {
    "auto-history": ("workers.csv", "--label union --time year"),
    "auto-yearly-panel": ("workers.csv", "--label union"),
    "auto-one-way": ("mortgages.csv", "--label refused --positive yes --rising debt,ltv --falling income"),
}
LONG = HERE / "long.csv"
# Numbers, vectors, times of day and durations, on so many generated rows. The last is sampled.
LONG_MODELS = {
    "auto-vectors": ("", 150),
    "knn-vectors": ("--backend knn", 150),
    "auto-map": ("--ignore v,at,took --max-points 500", 12_000),
    "auto-cheaper-forms": ("--ignore v,at,took", 4000),
    "histogram-log": ("--ignore v,at,took --backend histogram --scale log", 150),
    "parzen-sampled": ("--ignore v,at,took --backend parzen --max-points 100", 3000),
}
# A table long enough to be sampled would make a file of many megabytes.
LOW_LIMITS = """
from kdeclf.cli.main import main
from kdeclf.operations import fit
from kdeclf.training import thinning
fit.MOST_CELLS = 0
fit.FEWEST_ROWS = 500
fit.MOST_KEPT = 0
thinning.MOST_KEPT = 300
main()
"""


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
    if model.stem == SPLIT:
        return HERE / "split-dates.csv"
    if model.stem in SAMPLE_MODELS:
        return HERE / SAMPLE_MODELS[model.stem][0]
    if model.stem == ENCODED:
        return HERE / "requests.csv"
    return (
        LONG
        if model.stem in LONG_MODELS
        else TICKETS
        if model.stem in (*TICKET_MODELS, UPDATED, SHARED, TAGGED, UNLABELLED)
        else ROWS
    )


def encoder_of(model):
    return ["--encoder", HERE / "tiny"] * (model.stem == ENCODED)


def asked_of(model):
    if model.stem == TAGGED:
        return ASKED[:2]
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
            program = [sys.executable, "-c", LOW_LIMITS] if name == "parzen-sampled" else COMMAND
            words = (*words, *["-"] * bool(table), "-o", model)
            subprocess.run([*program, *words], input=table, check=True, cwd=folder, capture_output=True, text=True)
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
    for name, (source, flags) in SAMPLE_MODELS.items():
        table = pd.read_csv(SAMPLES / source, dtype=str)
        if not rows_of(Path(name)).exists():
            # The workers' last rows are moved on by up to seven years, so that their histories are of every age.
            last = table[-24:]
            last = last.assign(year=1987 + np.arange(24) % 8) if "year" in table else last
            last.to_csv(rows_of(Path(name)), index=False)
        write(name, table[-1400:-24].to_csv(index=False), "fit", *shlex.split(flags))
    flags = shlex.split("--label y --id id --text message --encoder tiny")
    write(ENCODED, requests(90, 0).to_csv(index=False), "fit", *flags)
    more = "".join(half_of("tickets.csv", 0).splitlines(keepends=True)[:20])
    write(UPDATED, more, "update", HERE / f"format-{FORMAT}/auto-tickets.pkl")

    write(SHARED, "", "share", HERE / f"format-{FORMAT}/auto-tickets.pkl")
    tickets = pd.read_csv(io.StringIO(half_of("tickets.csv")), dtype=str)
    tagged = tickets.assign(team=tickets.team + np.where(tickets.message.str.len() > 40, "|long", ""))
    write(TAGGED, tagged.to_csv(index=False), "fit", "--label", "team", "--label-sep", "|")
    few = tickets.assign(team=tickets.team.where(tickets.index % 8 == 0))
    write(UNLABELLED, few.to_csv(index=False), "fit", "--label", "team", "--id", "ticket", "--features", "message")
    opened = pd.to_datetime(tickets.pop("opened")).dt
    split = tickets.assign(year=opened.year, month=opened.month, day=opened.day).drop(columns="message")
    if not rows_of(Path(SPLIT)).exists():
        split[:20].assign(year=split.year[:20] + split.index[:20] % 2).to_csv(rows_of(Path(SPLIT)), index=False)
    write(SPLIT, split.to_csv(index=False), "fit", "--label", "team")
    birds = pd.read_csv(io.StringIO(half_of("penguins-raw.csv")), dtype=str)
    birds["Species"] = birds.Species.where(birds.index % 8 == 0)
    write("auto-few-labels", birds.to_csv(index=False), "fit", "--label", "Species", "--features", FEATURES)
