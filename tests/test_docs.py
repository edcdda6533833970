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


@pytest.mark.parametrize(("fault", "code"), [("labels", 3), ("units", 4)])
def test_the_nightly_script_stops_on_a_bad_model_and_alerts_on_drift(fault, code, tmp_path):
    script = next(text for _, text in blocks(ROOT / "docs/batch-jobs.md") if "ALERT" in text)
    test = pd.read_csv(TEST)
    test.assign(y=(test.y + 1) % 3).to_csv(tmp_path / "labels", index=False)
    test.assign(proline=test.proline * 1000).to_csv(tmp_path / "units", index=False)
    (tmp_path / "model.pkl").write_text("last night's")
    checks, new = (fault, TEST) if fault == "labels" else (TEST, fault)
    result = execute("sh", f'set -- "{TRAIN}" "{checks}" "{new}"\n{script}', tmp_path)
    assert result.returncode == code, result.stderr
    assert ((tmp_path / "model.pkl").read_bytes() == b"last night's") == (fault == "labels")
    assert ("ALERT" in result.stderr and "1,000 times larger" in result.stderr) == (fault == "units")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.latest
def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text("utf-8") == reference(), "run make docs"


def test_the_nightly_gate_stops_a_model_that_never_answers_a_rare_class(tmp_path):
    script = next(text for _, text in blocks(ROOT / "docs/batch-jobs.md") if "ALERT" in text)
    rng = np.random.default_rng(0)
    bad = rng.random(600) < 0.05
    frame_of(rng.normal(size=(600, 2)) + 0.5 * bad[:, None], bad).to_csv(tmp_path / "loans", index=False)
    result = execute("sh", f"set -- loans loans loans\n{script}", tmp_path)
    assert (result.returncode, "balanced_accuracy" in result.stderr) == (3, True)
