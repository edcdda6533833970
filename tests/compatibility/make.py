"""Writes the current format's models and their answers: python -m tests.compatibility.make

Run it when the format is released. It adds the models that the folder lacks: a file that is there must never change.
"""

import shlex
from pathlib import Path

from kdeclf.model.formats import FORMAT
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


def rows_of(model):
    return TICKETS if model.stem in TICKET_MODELS else ROWS


def asked_of(model):
    return [*ASKED, *["--log-density"] * (not model.name.startswith("auto"))]


if __name__ == "__main__":
    (folder := HERE / f"format-{FORMAT}").mkdir(exist_ok=True)
    for source, columns, models in (
        ("penguins-raw.csv", ["--label", "Species", "--features", FEATURES], MODELS),
        ("tickets.csv", ["--label", "team"], TICKET_MODELS),
    ):
        header, *lines = (SAMPLES / source).read_text().splitlines(keepends=True)
        for name, flags in models.items():
            model, table = folder / f"{name}.pkl", header + "".join(lines[1::2])
            if model.exists():
                continue
            process("fit", "-", *columns, *shlex.split(flags), "-o", model, input=table, check=True)
            process("predict", model, rows_of(model), *asked_of(model), "-o", model.with_suffix(".csv"), check=True)
