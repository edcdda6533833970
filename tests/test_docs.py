"""A page's `sh` and `python` blocks are run in order, in a folder that holds the sample data.

Blocks marked `shell` install things or start servers: .ci/install and test_cluster.py run their like.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kdeclf
from tests.reference import reference
from tests.support import ROOT, SAMPLES, TEST, TRAIN, frame_of

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def execute(language, code, folder):
    program = ["bash", "-euo", "pipefail"] if language == "sh" else [sys.executable]
    return subprocess.run([*program, "-c", code], cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    shutil.copytree(SAMPLES, tmp_path / "sample_data")
    for language, code in blocks(page):
        result = execute(language, code, tmp_path)
        assert result.returncode == 0, code + result.stderr


@pytest.mark.slow
def test_a_models_year(tmp_path):
    script = next(text for _, text in blocks(ROOT / "docs/batch-jobs.md") if "ALERT" in text)
    train, model = pd.read_csv(TRAIN), tmp_path / "nightly.pkl"
    # These are other wines, since an update without ids refuses to relabel the same ones.
    wrong = (train * 1.001).assign(y=(train.y + 1) % 3)
    tables = {"first": train[::2], "more": train[1::2], "wrong": wrong}
    for name, table in (tables | {"units": train.assign(proline=train.proline * 1000)}).items():
        table.to_csv(tmp_path / name, index=False)

    def night(labelled, new=TEST):
        result = execute("sh", f'set -- {labelled} "{TEST}" "{new}"\n{script}', tmp_path)
        return result.returncode, kdeclf.load(model).describe()["rows"], "ALERT" in result.stderr

    assert night("first") == (0, len(tables["first"]), False)
    assert night("more") == (0, len(train), False)
    assert len(pd.read_csv(tmp_path / "scored.csv")) == len(pd.read_csv(TEST))
    assert night("wrong") == (3, len(train), False)
    assert night("more", "units") == (4, len(train), True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.latest
def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text("utf-8") == reference(), "run make docs"


@pytest.mark.slow
def test_the_nightly_gate_stops_a_model_that_never_answers_a_rare_class(tmp_path):
    script = next(text for _, text in blocks(ROOT / "docs/batch-jobs.md") if "ALERT" in text)
    rng = np.random.default_rng(0)
    bad = rng.random(600) < 0.05
    frame_of(rng.normal(size=(600, 2)) + 0.5 * bad[:, None], bad).to_csv(tmp_path / "loans", index=False)
    result = execute("sh", f"set -- loans loans loans\n{script}", tmp_path)
    assert (result.returncode, "balanced_accuracy" in result.stderr) == (3, True)
